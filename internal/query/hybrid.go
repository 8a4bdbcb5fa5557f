package query

import (
	"context"
	"slices"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/rank"
)

const (
	// fusionConstant is the k of reciprocal rank fusion, in which a rank from 1 is worth 1 / (k + rank). LanceDB uses 60.
	fusionConstant = 60
	// maxHybridRank bounds paging, since each page ranks all the rows before it again.
	maxHybridRank = 10_000
)

// Hybrid merges a text search and a vector search by reciprocal rank.
//
// LanceDB fuses the first `limit` rows of each search, so its scores depend on the limit. A first page is the same
// here. Its size then stays the depth of the fusion for the pages that follow, and a row that is below that depth in
// both searches scores by its better rank alone. So later pages go on downwards, and repeat no row.
func (v *View) Hybrid(ctx context.Context, text TextSearch, vector VectorSearch, r Range) (Page, error) {
	if err := v.tx.config.Limits.CheckFirst(r.First); err != nil {
		return Page{}, err
	}
	depth, wanted := max(r.First, 1), max(r.First, 1)
	if r.After != nil {
		// The score says how far down the searches the earlier pages reached. They had at most twice that many rows.
		passed := min(max(1/r.After.Score-fusionConstant, float64(r.After.Ranking)), maxHybridRank+1)
		if !(passed >= 1) {
			return Page{}, errcode.New(errcode.BadInput, "after: this cursor names no place in the ranking")
		}
		depth, wanted = int(min(r.After.Ranking, maxHybridRank)), 2*(int(passed)+1)+r.First
		if passed > maxHybridRank {
			return Page{}, errcode.New(errcode.LimitExceeded,
				"hybrid: paging stops at rank %d of each search; narrow it with where or filter", maxHybridRank).With("limit", maxHybridRank)
		}
	}
	searches := [...]func(context.Context, Range) (Page, error){
		func(ctx context.Context, r Range) (Page, error) { return v.Search(ctx, text, r) },
		func(ctx context.Context, r Range) (Page, error) { return v.Nearest(ctx, vector, r) },
	}
	var rankings [len(searches)]Page
	err := parallel.Each(ctx, len(searches), len(searches), func(ctx context.Context, i int) (err error) {
		rankings[i], err = v.firstRows(ctx, searches[i], depth, wanted)
		return err
	})
	if err != nil {
		return Page{}, err
	}

	top := rank.NewTop(rank.HighestFirst, r.First, r.afterMatch())
	for offset, score := range fuse(rankings[:], depth) {
		top.Offer(int64(offset), score)
	}
	fused := top.Page()
	fused.Exact = !slices.ContainsFunc(rankings[:], func(p Page) bool { return !p.Exact })
	fused.HasMore = fused.HasMore || slices.ContainsFunc(rankings[:], func(p Page) bool { return p.HasNext })
	page := pageOfMatches(fused, r)
	page.depth = uint64(depth)
	return page, nil
}

// firstRows pages through a search. Its first page has depth rows every time, so that an index chooses the same ones.
func (v *View) firstRows(ctx context.Context, search func(context.Context, Range) (Page, error), depth, wanted int) (Page, error) {
	all, err := search(ctx, Range{First: depth})
	for last := all; err == nil && last.HasNext && len(all.Offsets) < wanted; {
		last, err = search(ctx, Range{After: new(last.Position(len(last.Offsets) - 1)), First: min(wanted-len(all.Offsets), v.tx.config.Limits.MaxPageSize)})
		all.Offsets, all.HasNext, all.Exact = append(all.Offsets, last.Offsets...), last.HasNext, all.Exact && last.Exact
	}
	return all, err
}

// fuse gives each row's score, by its offset.
func fuse(rankings []Page, depth int) map[uint64]float64 {
	scores := map[uint64]float64{}
	for _, ranking := range rankings {
		for i, offset := range ranking.Offsets[:min(depth, len(ranking.Offsets))] {
			scores[offset] += 1 / float64(fusionConstant+i+1)
		}
	}
	for _, ranking := range rankings {
		for i := depth; i < len(ranking.Offsets); i++ { // each of these is worth less than any rank within the depth
			offset := ranking.Offsets[i]
			scores[offset] = max(scores[offset], 1/float64(fusionConstant+i+1))
		}
	}
	return scores
}
