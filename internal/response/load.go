package response

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/media"
)

// load is the second step. It reads what the fields need, in a wave of rows for each depth of relations, and one of blobs.
func (q *Request) load(ctx context.Context) {
	wave := make([]*rowSet, 0, len(q.fields))
	for _, field := range q.fields {
		wave = append(append(wave, field.rows), field.nested...)
	}
	sets, err := q.loadRows(ctx, wave)
	if err == nil {
		err = q.sizeExternals(ctx, sets)
	}
	if err == nil {
		err = q.loadBlobs(ctx, sets)
	}
	q.failOn(err)
}

// loadRows answers every page, row, take and node of the query in one batch, and then their relations likewise.
// It returns the sets that have rows.
func (q *Request) loadRows(ctx context.Context, wave []*rowSet) (loaded []*rowSet, err error) {
	rows, lookups := newLoader(q.fetchColumns), newLoader(fetchLookups)
	for len(wave) > 0 {
		q.finding(func() { err = findRows(ctx, lookups, wave) })
		if err := cmp.Or(err, q.Tx.Err()); err != nil {
			return nil, err
		}
		for _, set := range wave {
			if len(set.keys.Values) > 0 {
				list := rowListOf(set.view, set.keys)
				set.loaded = make([]loadedColumn, len(set.columns))
				for slot, column := range set.columns {
					rows.add(columnKey{list, column}, &set.loaded[slot])
				}
			}
		}
		if err := rows.dispatch(ctx)(); err != nil {
			return nil, err
		}
		parents := slices.DeleteFunc(wave, func(set *rowSet) bool { return len(set.loaded) == 0 || set.err() != nil })
		loaded, wave = append(loaded, parents...), nil
		for _, set := range parents {
			for _, relation := range set.relations {
				relation.gather()
				wave = append(wave, relation.related)
			}
		}
	}
	return loaded, nil
}

// loadBlobs reads, side by side, one batch of payloads and one of the heads of the blobs that need no more.
func (q *Request) loadBlobs(ctx context.Context, sets []*rowSet) error {
	var fields []*blobField
	var binaries []*binaryField
	for _, set := range sets {
		fields, binaries = append(fields, set.blobs...), append(binaries, set.binaries...)
	}
	if len(fields)+len(binaries) == 0 {
		return nil
	}
	payloads, heads := newLoader(q.contentFetcher("payloads", math.MaxInt64)), newLoader(q.contentFetcher("heads", media.HeadBytes))
	for _, field := range fields { // in the order of the query, so that it always spends its inline budget on the same values
		field.locate(payloads)
	}
	for _, field := range binaries {
		field.locate(payloads)
	}
	if q.hasFailed() {
		return nil
	}
	for _, field := range fields {
		field.addHeads(payloads, heads)
	}
	headCtx := q.meter.Heads(ctx)
	waitForPayloads, waitForHeads := payloads.dispatch(q.meter.Payloads(ctx)), heads.dispatch(headCtx)
	if err := cmp.Or(waitForPayloads(), waitForHeads()); err != nil {
		return err
	}
	var described []*content
	for _, field := range fields {
		described = field.appendDescribed(described)
	}
	return q.loadFacts(headCtx, described)
}

// concurrentReads bounds the calls to the reader that one batch has under way.
const concurrentReads = 32

// inParallel calls job for 0 to n-1. Each keeps its own error, also when ctx has ended, so the only one here is a panic.
func inParallel(ctx context.Context, n int, job func(i int)) error {
	return parallel.Each(context.WithoutCancel(ctx), n, concurrentReads, func(_ context.Context, i int) error {
		job(i)
		return nil
	})
}

// groupBy returns the numbers below n that share each key, in order of first appearance.
func groupBy[K comparable](n int, key func(i int) K) (groups [][]int) {
	known := map[K]int{}
	for i := range n {
		k := key(i)
		group, ok := known[k]
		if !ok {
			group = len(groups)
			known[k], groups = group, append(groups, nil)
		}
		groups[group] = append(groups[group], i)
	}
	return groups
}
