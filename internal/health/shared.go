package health

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/lanceql/lanceql/internal/parallel"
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

// snapshot identifies a version. The fingerprint tells a re-created table from its namesake.
type snapshot struct {
	dir         string
	fingerprint [16]byte
}

// shared computes one value per version, once for all who ask at the same time, and keeps it for a while.
//
// A job outlives the requests that wait for it. A walk may take longer than any one query is
// allowed, and stopping with the query would mean that it never finished.
type shared[V any] struct {
	life     context.Context // ends the jobs when the Inspector is closed
	lifetime time.Duration
	now      func() time.Time
	kept     *otter.Cache[snapshot, *job[V]]
	slots    chan struct{}

	mu      sync.Mutex
	running map[snapshot]*job[V]
}

type job[V any] struct {
	done    chan struct{}
	value   V
	err     error
	expires time.Time
}

func newShared[V any](life context.Context, lifetime time.Duration, files func(V) int) *shared[V] {
	return &shared[V]{
		life:     life,
		lifetime: lifetime,
		now:      time.Now,
		slots:    make(chan struct{}, parallelJobs),
		running:  map[snapshot]*job[V]{},
		kept: otter.Must(&otter.Options[snapshot, *job[V]]{
			MaximumWeight: cachedFiles,
			// Capped, so that the tables that are dearest to walk are not the ones that never fit.
			Weigher: func(_ snapshot, j *job[V]) uint32 {
				return uint32(min(files(j.value)+16, cachedFiles/2) & math.MaxInt32)
			},
		}),
	}
}

func (s *shared[V]) get(ctx context.Context, t *lance.Table, compute func(context.Context) (V, error)) (none V, err error) {
	key := snapshot{t.Dir(), t.Fingerprint()}
	s.mu.Lock()
	j := s.find(key)
	s.mu.Unlock()
	if j == nil {
		select {
		case s.slots <- struct{}{}:
		case <-ctx.Done():
			return none, ctx.Err()
		}
		j = s.start(ctx, key, compute)
	}
	select {
	case <-j.done:
		return j.value, j.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (s *shared[V]) find(key snapshot) *job[V] {
	if j, ok := s.kept.GetIfPresent(key); ok && s.now().Before(j.expires) {
		return j
	}
	return s.running[key]
}

// start takes over the caller's slot. The job's reads are charged to the caller's meter.
func (s *shared[V]) start(ctx context.Context, key snapshot, compute func(context.Context) (V, error)) *job[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.find(key); j != nil {
		<-s.slots
		return j
	}
	j := &job[V]{done: make(chan struct{})}
	s.running[key] = j
	go s.run(context.WithoutCancel(ctx), key, j, compute)
	return j
}

func (s *shared[V]) run(ctx context.Context, key snapshot, j *job[V], compute func(context.Context) (V, error)) {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	began := s.now()
	j.err = parallel.Guarded(func() (err error) {
		j.value, err = compute(ctx)
		return err
	})
	ended := s.now()
	j.expires = ended.Add(max(s.lifetime, restFactor*ended.Sub(began)))

	s.mu.Lock()
	defer s.mu.Unlock()
	if j.err == nil {
		s.kept.Set(key, j)
	}
	delete(s.running, key)
	<-s.slots
	close(j.done)
}
