package response

import (
	"context"
	"math"

	"github.com/graph-gophers/dataloader/v7"

	"github.com/lanceql/lanceql/internal/base/parallel"
)

// loader is one of a request's dataloaders. Its cache is on, so a key that is asked for twice is fetched once.
//
// It is dispatched in waves, by count and never by a timer: each wave sets the batch's capacity to its number of
// new keys, so the last one starts the batch, and a busy machine cannot split it.
type loader[K comparable, V any] struct {
	loader *dataloader.Loader[K, V]
	cache  thunkCache[K, V]

	// The wave that is being gathered.
	keys    []K
	targets []*V
	newKeys int
}

// newLoader makes a loader whose fetch gives one value for each key, in order.
func newLoader[K comparable, V any](fetch func(context.Context, []K) ([]V, error)) *loader[K, V] {
	batch := func(ctx context.Context, keys []K) []*dataloader.Result[V] {
		var values []V
		err := parallel.Guarded(func() (err error) {
			values, err = fetch(ctx, keys)
			return err
		})
		results, pointers := make([]dataloader.Result[V], len(keys)), make([]*dataloader.Result[V], len(keys))
		for i := range results {
			if pointers[i], results[i].Error = &results[i], err; err == nil {
				results[i].Data = values[i]
			}
		}
		return pointers
	}
	cache := thunkCache[K, V]{}
	return &loader[K, V]{
		loader: dataloader.NewBatchedLoader(batch, dataloader.WithCache[K, V](cache), dataloader.WithWait[K, V](math.MaxInt64)),
		cache:  cache,
	}
}

// add puts a key in the next wave. Its value will be stored in target.
func (l *loader[K, V]) add(key K, target *V) {
	if !l.has(key) {
		l.cache[key] = nil
		l.newKeys++
	}
	l.keys, l.targets = append(l.keys, key), append(l.targets, target)
}

// has reports whether the key was added, to this wave or an earlier one.
func (l *loader[K, V]) has(key K) bool {
	_, known := l.cache[key]
	return known
}

// dispatch starts the wave as one batch, and returns a function that waits for it and fills its targets.
func (l *loader[K, V]) dispatch(ctx context.Context) (wait func() error) {
	dataloader.WithBatchCapacity[K, V](l.newKeys)(l.loader)
	dataloader.WithInputCapacity[K, V](l.newKeys)(l.loader)
	thunks, targets := make([]dataloader.Thunk[V], len(l.keys)), l.targets
	for i, key := range l.keys {
		thunks[i] = l.loader.Load(ctx, key)
	}
	l.keys, l.targets, l.newKeys = nil, nil, 0
	return func() (err error) {
		for i := 0; i < len(thunks) && err == nil; i++ {
			*targets[i], err = thunks[i]()
		}
		return err
	}
}

// thunkCache is a dataloader.Cache for one goroutine. A nil thunk marks a key whose wave has not started.
type thunkCache[K comparable, V any] map[K]dataloader.Thunk[V]

func (c thunkCache[K, V]) Get(_ context.Context, key K) (dataloader.Thunk[V], bool) {
	thunk := c[key]
	return thunk, thunk != nil
}

func (c thunkCache[K, V]) Set(_ context.Context, key K, thunk dataloader.Thunk[V]) { c[key] = thunk }

func (c thunkCache[K, V]) Delete(_ context.Context, key K) bool {
	_, known := c[key]
	delete(c, key)
	return known
}

func (c thunkCache[K, V]) Clear() { clear(c) }
