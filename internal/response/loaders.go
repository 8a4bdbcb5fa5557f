package resolvers

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/graph-gophers/dataloader/v7"

	"github.com/lanceql/lanceql/internal/base/parallel"
)

// load runs the request's dataloaders, when every resolver has returned and so every key is known.
func (q *request) load() {
	if q.loaded = true; q.hasFailed() {
		return
	}
	sortRowSets(q.rowSets)
	err := q.loadRows()
	if err == nil {
		err = q.loadBlobs()
	}
	if err != nil {
		q.fail(err)
	}
}

// dispatch sends distinct keys through a dataloader as one batch, and returns a function that waits for
// its results. The loader's capacity is the number of keys, so the last one dispatches it: no timer is
// involved, and a loaded machine cannot split the batch. fetch gives one value for each key, in order.
func dispatch[K comparable, V any](q *request, name string, keys []K, fetch func([]K) ([]V, error)) func(use func(K, V)) error {
	if len(keys) == 0 {
		return func(func(K, V)) error { return nil }
	}
	batch := func(ctx context.Context, keys []K) []*dataloader.Result[V] {
		q.meter.Batch(name, len(keys))
		values, err := func() (_ []V, err error) {
			defer recoverInto(ctx, &err)
			return fetch(keys)
		}()
		results := make([]dataloader.Result[V], len(keys))
		for i := range results {
			if results[i].Error = err; err == nil {
				results[i].Data = values[i]
			}
		}
		return pointersTo(results)
	}
	loader := dataloader.NewBatchedLoader(batch,
		dataloader.WithBatchCapacity[K, V](len(keys)),
		dataloader.WithInputCapacity[K, V](len(keys)),
		dataloader.WithWait[K, V](time.Hour),
		dataloader.WithCache[K, V](&dataloader.NoCache[K, V]{})) // a cached key would not count towards the capacity
	thunks := make([]dataloader.Thunk[V], len(keys))
	for i, key := range keys {
		thunks[i] = loader.Load(q.ctx, key)
	}
	return func(use func(K, V)) error {
		for i, thunk := range thunks {
			value, err := thunk()
			if err != nil {
				return err
			}
			use(keys[i], value)
		}
		return nil
	}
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

// groupBy returns the places in items of each group that shares a key, in order of first appearance.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]int) {
	known := map[K]int{}
	for i, item := range items {
		k := key(item)
		group, ok := known[k]
		if !ok {
			group = len(groups)
			known[k], groups = group, append(groups, nil)
		}
		groups[group] = append(groups[group], i)
	}
	return groups
}

// loadedRows is where one lookup's rows are.
type loadedRows struct {
	rows  *takenRows
	start int
}

// loadRows answers every row, take and node field of the query in one batch. Pages have their rows already.
func (q *request) loadRows() error {
	var lookups []*rowSet
	for _, set := range q.rowSets {
		if set.rows == nil {
			lookups = append(lookups, set)
		}
	}
	wait := dispatch(q, "rows", lookups, q.fetchRows)
	return wait(func(set *rowSet, loaded loadedRows) { set.rows, set.start = loaded.rows, loaded.start })
}

// fetchRows joins the lookups that want the same columns of one version into one take.
func (q *request) fetchRows(lookups []*rowSet) ([]loadedRows, error) {
	type shape struct {
		snapshot *snapshot
		kind     keyKind
		columns  string
	}
	groups := groupBy(lookups, func(set *rowSet) shape {
		var columns strings.Builder
		for _, column := range set.columns {
			fmt.Fprintf(&columns, "%p", column) // a path alone does not tell a column from a pruned copy
		}
		return shape{set.snapshot, set.kind, columns.String()}
	})
	loaded := make([]loadedRows, len(lookups))
	return loaded, inParallel(q.ctx, len(groups), func(g int) {
		var keys []uint64
		for _, i := range groups[g] {
			loaded[i].start, keys = len(keys), append(keys, lookups[i].keys...)
		}
		first := lookups[groups[g][0]]
		rows := take(q.ctx, first.table, first.kind, keys, first.columns)
		for _, i := range groups[g] {
			loaded[i].rows = rows
		}
	})
}

// loadBlobs reads, side by side, one batch of payloads and one of the heads of the blobs that need no more.
func (q *request) loadBlobs() error {
	payloads, heads := newContents(), newContents()
	var fields []*blobField
	for _, set := range q.rowSets {
		if set.rows.err == nil {
			fields = append(fields, set.blobs...)
		}
	}
	for _, field := range fields {
		field.locate(payloads)
	}
	if q.hasFailed() {
		return nil
	}
	var unmeasured []*content
	for _, field := range fields {
		unmeasured = field.queueHeads(payloads, heads, unmeasured)
	}
	headCtx := q.meter.Heads(q.ctx)
	waitForPayloads := dispatch(q, "payloads", payloads.list, readContents(q.meter.Payloads(q.ctx)))
	waitForHeads := dispatch(q, "heads", heads.list, readContents(headCtx))
	if err := cmp.Or(waitForPayloads((*content).fill), waitForHeads((*content).fill)); err != nil {
		return err
	}
	return measure(headCtx, unmeasured)
}
