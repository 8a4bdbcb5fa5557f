package indexed

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/nearest"
)

const (
	neighbours        = 10
	distanceTolerance = 1e-5
)

// A vectorSearch holds the rows that pylance finds with some settings.
type vectorSearch struct {
	Column, Where string
	Vector        []float64
	Probes        int
	Refine        int
	IDs           []int64
}

func (s vectorSearch) request(c column) query.VectorSearch {
	return query.VectorSearch{Column: s.Column, Vector: s.Vector, Metric: nearest.Metric(c.Options.Metric), Approximate: true, Probes: &s.Probes, Refine: &s.Refine}
}

func (s vectorSearch) firstPage(c column) question {
	return question{s.Where, func(ctx context.Context, v *query.View) (query.Page, error) {
		return v.Nearest(ctx, s.request(c), query.Range{First: neighbours})
	}}
}

func (s vectorSearch) everyRow(c column) question {
	return question{s.Where, func(ctx context.Context, v *query.View) (query.Page, error) {
		return allPages(1000, func(r query.Range) (query.Page, error) { return v.Nearest(ctx, s.request(c), r) })
	}}
}

func near(a, b, tolerance float64) bool { return math.Abs(a-b) <= tolerance*max(1, math.Abs(a)) }

func (c *comparison) checkVectorSearches(t *testing.T) {
	ours, theirs := map[string]int{}, map[string]int{}
	for i, s := range c.snapshot.Vectors {
		column := c.snapshot.column(s.Column)
		exact := must(c.source.withoutIndices().ask(t, s.everyRow(column)))(t)
		distances := map[int64]float64{}
		for place, id := range c.idsOf(exact.Offsets) {
			distances[id] = exact.Scores[place]
		}
		// A row counts towards recall if it is as near as the last of the true neighbours.
		full := min(neighbours, len(exact.Scores))
		hits := func(ids []int64) (count int) {
			for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
				if distance, found := distances[id]; found && distance <= exact.Scores[full-1] {
					count++
				}
			}
			return count
		}
		got := must(c.ask(t, s.firstPage(column)))(t)
		ids := c.idsOf(got.Offsets)
		ours[s.Column] += hits(ids)
		theirs[s.Column] += hits(s.IDs)
		if len(ids) != full || !slices.IsSorted(got.Scores) || (got.Exact && hits(ids) != full) {
			t.Fatalf("search %d, of %s where %q: %d of %d rows, with exact %t, at %v", i, s.Column, s.Where, len(ids), full, got.Exact, got.Scores)
		}
		for place, id := range ids {
			if distance, found := distances[id]; !found || !near(distance, got.Scores[place], distanceTolerance) || slices.Index(ids, id) != place {
				t.Fatalf("search %d, of %s where %q: %v has row %d at %g; the scan finds it (%t) at %g", i, s.Column, s.Where, ids, id, got.Scores[place], found, distance)
			}
		}
	}
	for name, count := range theirs {
		if column := c.snapshot.column(name); ours[name] < count {
			t.Errorf("%s, with %s under %s: we find %d true neighbours, and pylance %d", name, column.Kind, column.Options.Metric, ours[name], count)
		}
	}
}
