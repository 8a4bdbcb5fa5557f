package nearest

import (
	"context"
	"sync"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/nearest/ivf"
	"github.com/lanceql/lanceql/internal/query/nearest/kernel"
	"github.com/lanceql/lanceql/lance"
)

// maxPrefetchedFragments is the most whose footers are read ahead. Of more, the candidates would need only some.
const maxPrefetchedFragments = 64

// Prefetch starts to cache what Find will need of an index in a bucket, so that those round trips overlap others: the
// footers of the column's files and, while a condition is planned, the index's nearest partitions. The caller must call
// stop after Find. Errors are dropped, since Find meets them again.
func Prefetch(ctx context.Context, t *lance.Table, r Request, hasCondition bool) (stop func()) {
	if len(r.Segments) == 0 || !r.Segments[0].Remote() {
		return func() {}
	}
	ctx, release := cost.Scope(ctx)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	start := func(read func() error) { running.Go(func() { _ = parallel.Guarded(read) }) }
	if len(t.Fragments()) <= maxPrefetchedFragments {
		start(func() error {
			_, err := t.StoredBytes(ctx, r.Segments[0].Column)
			return err
		})
	}
	if hasCondition {
		start(func() error { return prefetchPartitions(ctx, t, r) })
	}
	return func() {
		cancel()
		running.Wait()
		release()
	}
}

func prefetchPartitions(ctx context.Context, t *lance.Table, r Request) error {
	column, err := findColumn(t, r.Column)
	if err == nil && r.Metric == Auto {
		r.Metric, err = metricOfIndex(ctx, t, column)
	}
	if err != nil {
		return err
	}
	segments, err := openIndex(ctx, r)
	if len(segments) == 0 {
		return err
	}
	vector := kernel.Convert(make([]float32, len(r.Vector)), r.Vector)
	return ivf.Prefetch(ctx, segments, ivf.Query{Vector: vector, Count: r.First, Probes: valueOr(r.Probes, 0)})
}
