package ivf

import (
	"context"
	"slices"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/rank"
)

// vectorsPerRow is how many vectors are looked up, for each vector of the query and each wanted row.
const vectorsPerRow = 16

// nearestMultivectors ranks the rows of an index that has an entry for each of a row's vectors. A row's distance is the
// sum, over the query's vectors, of the distance to its closest. Where a row is not among a vector's hits, the furthest
// hit stands in for it. So the rows are ranked by how much nearer than those they are, in all.
func nearestMultivectors(ctx context.Context, segments []*Segment, q Query, f *filter) ([]rank.Match, error) {
	const entryBytes = 96
	ctx, release := cost.Scope(ctx)
	defer release()
	type entry struct {
		score      float64
		lastVector int // counted from 1
	}
	rows, one, number := map[int64]entry{}, q, 0
	one.Count = q.Count * vectorsPerRow
	for one.Vector = range slices.Chunk(q.Vector, segments[0].dimension) {
		hits, err := nearestVectors(ctx, segments, one, f)
		if err != nil {
			return nil, err
		}
		number++
		before := len(rows)
		for _, hit := range hits {
			if e := rows[hit.Offset]; e.lastVector != number { // A row's first hit is its closest.
				rows[hit.Offset] = entry{e.score + hit.Score - hits[len(hits)-1].Score, number}
			}
		}
		if err := cost.Reserve(ctx, int64(len(rows)-before)*entryBytes); err != nil {
			return nil, err
		}
	}
	top := rank.NewTop(rank.LowestFirst, q.Count, nil)
	for offset, e := range rows {
		top.Offer(offset, e.score)
	}
	return top.Page().Matches, nil
}
