package indexed

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/lanceql/lanceql/internal/query"
)

// A textSearch holds all the rows that pylance finds, best first. Where the table's index and a new
// one find different rows, IDs are the new one's and have no scores, and StaleIDs are the table's.
type textSearch struct {
	Column, Text, Where string
	IDs, StaleIDs       []int64
	Scores              []float64
}

// pages asks for all matches, or only for the first page.
func (s textSearch) pages(size int, all bool) question {
	return question{s.Where, func(ctx context.Context, v *query.View) (query.Page, error) {
		page := func(r query.Range) (query.Page, error) {
			return v.Search(ctx, query.TextSearch{Text: s.Text, Columns: []string{s.Column}}, r)
		}
		if all {
			return allPages(size, page)
		}
		return page(query.Range{First: size})
	}}
}

// scoreTolerance allows for float32 sums that are taken in another order.
const scoreTolerance = 1e-4

// difference is empty if ids are pylance's first n rows, in its order up to ties.
func (s textSearch) difference(ids []int64, n int) string {
	places := map[int64]int{}
	for place, id := range s.IDs {
		places[id] = place
	}
	for i, id := range ids {
		place, found := places[id]
		switch delete(places, id); {
		case !found:
			return fmt.Sprintf("row %d is repeated, or is not among pylance's %d", id, len(s.IDs))
		case s.Scores != nil && !near(s.Scores[place], s.Scores[i], scoreTolerance):
			return fmt.Sprintf("row %d is in place %d, where pylance has a score of %g; it gives that row %g, and place %d", id, i, s.Scores[i], s.Scores[place], place)
		}
	}
	if want := min(n, len(s.IDs)); len(ids) != want {
		return fmt.Sprintf("%d rows, where pylance has %d, such as %v", len(ids), want, head(slices.DeleteFunc(slices.Clone(s.IDs), func(id int64) bool { return slices.Contains(ids, id) })))
	}
	return ""
}

func (c *comparison) checkTextSearches(t *testing.T) {
	for _, s := range c.snapshot.Texts {
		if c.usableRows[c.snapshot.column(s.Column).Index] == 0 {
			continue // a scan has the server's own rules for words
		}
		// Short pages let the search skip postings, and a long run of them tests the cursors.
		for _, paging := range []struct{ size, rows int }{{3, 3}, {10, 10}, {len(s.IDs)/5 + 1, maxRows}} {
			got, err := c.ask(t, s.pages(min(paging.size, 1000), paging.rows == maxRows))
			if err != nil {
				t.Fatalf("%q in %s where %q: %v", s.Text, s.Column, s.Where, err)
			}
			ids := c.idsOf(got.Offsets)
			// An older release may have split words in another way, which its index still holds.
			if c.olderWriter && s.StaleIDs != nil && (textSearch{IDs: s.StaleIDs}).difference(ids, paging.rows) == "" {
				continue
			}
			if d := s.difference(ids, paging.rows); d != "" {
				t.Errorf("%q in %s where %q, in pages of %d: %s", s.Text, s.Column, s.Where, paging.size, d)
				break
			}
		}
	}
}
