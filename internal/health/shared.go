package health

import (
	"context"
	"time"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/lance"
)

const (
	// cachedFiles bounds one cache by the files that its values name, at about 200 bytes each.
	cachedFiles  = 500_000
	parallelJobs = 8
	jobTimeout   = 10 * time.Minute
	// restFactor keeps a slow result for that many times its cost, so that a huge table is not walked without pause.
	restFactor = 10
)

// shared computes one value per version, once for all who ask at the same time, and keeps it for a while.
//
// A job outlives the requests that wait for it. A walk may take longer than any one query is
// allowed, and stopping with the query would mean that it never finished.
type shared[V any] struct {
	life     context.Context // ends the jobs when the Inspector is closed
	lifetime time.Duration
	now      func() time.Time
	results  *cache.Cache[catalog.Snapshot, jobResult[V]]
}

type jobResult[V any] struct {
	value   V
	expires time.Time
}

func newShared[V any](life context.Context, lifetime time.Duration, files func(V) int) *shared[V] {
	s := &shared[V]{life: life, lifetime: lifetime, now: time.Now}
	s.results = cache.New(cache.Options[catalog.Snapshot, jobResult[V]]{
		Capacity: cachedFiles,
		// Capped, so that the tables that are dearest to walk are not the ones that never fit.
		Size:     func(_ catalog.Snapshot, r jobResult[V]) int { return min(files(r.value)+16, cachedFiles/2) },
		Stale:    func(r jobResult[V]) bool { return !s.now().Before(r.expires) },
		MaxLoads: parallelJobs,
	})
	return s
}

// get charges the job's reads to the meter of the caller that starts it.
func (s *shared[V]) get(ctx context.Context, t *lance.Table, compute func(context.Context) (V, error)) (V, error) {
	result, err := s.results.LoadDetached(ctx, catalog.SnapshotOf(t.Dir(), t), func() (jobResult[V], error) {
		return s.run(context.WithoutCancel(ctx), compute)
	})
	return result.value, err
}

func (s *shared[V]) run(ctx context.Context, compute func(context.Context) (V, error)) (result jobResult[V], err error) {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	began := s.now()
	err = parallel.Guarded(func() (err error) {
		result.value, err = compute(ctx)
		return err
	})
	ended := s.now()
	result.expires = ended.Add(max(s.lifetime, restFactor*ended.Sub(began)))
	return result, err
}
