// Package fulltext ranks rows by BM25 over their string columns. A column with an inverted index is split into
// terms and scored as the index says. Any other is scanned, by the server's own word rules.
package fulltext

import (
	"context"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// Request is one page of a search.
type Request struct {
	Text string
	// Prefix lets the last word be the start of a longer one.
	Prefix bool
	// Columns is nil for every string column.
	Columns []string
	// Segments lists the index segments on a column. It is nil to use no index.
	Segments func(*lance.Column) []*lance.IndexSegment
	First    int
	After    *rank.Match
	// Count asks for the page's Total.
	Count bool
}

// Search ranks the selected rows that hold any word or phrase of the text. Words are weighed over the
// whole table, so a selection removes rows and changes no score.
func Search(ctx context.Context, rows scan.Selection, r Request) (rank.Page, error) {
	return searchKeeping(ctx, rows, r, maxKeptHits)
}

// search is a checked request.
type search struct {
	Request
	rows     scan.Selection
	clauses  []clause
	keptHits int
}

func searchKeeping(ctx context.Context, rows scan.Selection, r Request, keptHits int) (rank.Page, error) {
	if r.First < 0 {
		return rank.Page{}, errcode.New(errcode.BadInput, "search: first must not be negative")
	}
	if strings.TrimSpace(r.Text) == "" {
		return rank.Page{}, errcode.New(errcode.BadInput, "search: text is empty; give one or more words")
	}
	columns, err := findColumns(rows.Table, r.Columns)
	if err != nil {
		return rank.Page{}, err
	}
	ctx, release := cost.Scope(ctx)
	defer release()
	s := &search{r, rows, parse(r.Text), keptHits}
	indexed, scanned, err := s.openColumns(ctx, columns)
	if err != nil {
		return rank.Page{}, err
	}
	var found *results
	if len(indexed) == 1 && len(scanned) == 0 {
		found, err = s.rankIndexed(ctx, indexed[0])
	} else {
		found, err = s.rankColumns(ctx, indexed, scanned)
	}
	if err != nil {
		return rank.Page{}, err
	}
	page := found.Page()
	if r.Count {
		page.Total = found.total
	}
	for _, c := range indexed {
		cost.UsedIndex(ctx, c.name)
		page.Exact = false
	}
	return page, nil
}

// concurrentColumns bounds the columns whose indices are read at once.
const concurrentColumns = 4

// openColumns parts the columns whose indices answer from those that are scanned.
func (s *search) openColumns(ctx context.Context, columns []*lance.Column) (indexed []*indexedColumn, scanned []*lance.Column, err error) {
	if s.Segments == nil {
		return nil, columns, nil
	}
	indexed = make([]*indexedColumn, len(columns))
	err = parallel.Each(ctx, len(columns), concurrentColumns, func(ctx context.Context, i int) (err error) {
		indexed[i], err = s.openIndexed(ctx, columns[i])
		return err
	})
	for i, c := range indexed {
		if c == nil {
			scanned = append(scanned, columns[i])
		}
	}
	return slices.DeleteFunc(indexed, func(c *indexedColumn) bool { return c == nil }), scanned, err
}

// rankIndexed ranks by one index alone, and so can pass over the rows that cannot reach the page.
func (s *search) rankIndexed(ctx context.Context, c *indexedColumn) (*results, error) {
	found := newResults(s.First, s.After)
	if s.rows.Condition == nil {
		return found, c.rank(ctx, s.rows.Mask, found, s.Count)
	}
	if !s.Count {
		// Most conditions leave a page of the best few matches, and then no other row need be read.
		best := newResults(4*s.First+256, s.After)
		if err := c.rank(ctx, s.rows.Mask, best, false); err != nil {
			return nil, err
		}
		candidates := best.Page()
		if err := found.addSelected(ctx, s.rows, candidates.Matches); err != nil || !candidates.HasMore || found.Page().HasMore {
			return found, err
		}
		found = newResults(s.First, s.After)
	}
	matches, err := c.appendMatches(ctx, s.rows.Mask, nil)
	if err != nil {
		return nil, err
	}
	return found, found.addSelected(ctx, s.rows, matches)
}

// rankColumns gives a row the score of its best indexed column, as LanceDB does, plus those of the scanned ones.
func (s *search) rankColumns(ctx context.Context, indexed []*indexedColumn, scanned []*lance.Column) (found *results, err error) {
	var matches []rank.Match
	for _, c := range indexed {
		c.isOneOfSeveral = len(indexed) > 1
		if matches, err = c.appendMatches(ctx, s.rows.Mask, matches); err != nil {
			return nil, err
		}
	}
	matches, found = bestOfEachRow(matches), newResults(s.First, s.After)
	if len(scanned) > 0 {
		if err := s.addScanned(ctx, scanned, matches, found); err != nil {
			return nil, err
		}
	}
	return found, found.addSelected(ctx, s.rows, matches)
}

// addScanned scores columns by the server's own rules. A row's score is added to its match, or else goes to found.
func (s *search) addScanned(ctx context.Context, columns []*lance.Column, matches []rank.Match, found *results) error {
	v, err := newVocabulary(ctx, s.clauses, s.Prefix, nil)
	if err != nil || len(v.parts) == 0 {
		return err
	}
	text, room := newTextScan(columns, v), s.keptHits
	if !s.rows.IsWholeTable() {
		room = 0 // which of them are selected is only known in the second scan
	}
	stats, err := text.weigh(ctx, scan.Selection{Table: s.rows.Table}, room)
	if err != nil {
		return err
	}
	weights, others := stats.model(v.parts), make([]*results, scan.Workers())
	for i := range others {
		others[i] = newResults(s.First, s.After)
	}
	err = text.each(ctx, s.rows, func(worker int, hits []hit) error {
		if m := matchAt(matches, hits[0].offset); m != nil {
			m.Score += weights.score(hits)
		} else {
			others[worker].add(int64(hits[0].offset), weights.score(hits))
		}
		return nil
	})
	for _, other := range others {
		found.Merge(other.Top)
		found.total += other.total
	}
	return err
}
