// Package cache keeps values within a bound on their total size, and loads each once however many
// callers want it.
package cache

import (
	"context"
	"hash/maphash"
	"time"
)

// Options configure a Cache. Only Capacity is required.
type Options[K comparable, V any] struct {
	// Capacity bounds the sum of the values' sizes.
	Capacity int64
	// Size measures an entry, in Capacity's unit. Without it, each counts as 1.
	Size func(K, V) int
	// MaxIdle drops a value that has not been used for so long.
	MaxIdle time.Duration
	// Stale reports that a cached value must no longer be returned.
	Stale func(V) bool
	// MaxLoads bounds the loads in progress. Further callers wait, for as long as their contexts allow.
	MaxLoads int
}

// Cache is safe for concurrent use. A hit allocates nothing.
type Cache[K comparable, V any] struct {
	options Options[K, V]
	seed    maphash.Seed
	store   store
	flights flights
}

// item keeps its key, so two keys with the same hash displace each other and are never confused.
type item[K comparable, V any] struct {
	key   K
	value V
}

// New returns an empty cache.
func New[K comparable, V any](options Options[K, V]) *Cache[K, V] {
	c := &Cache[K, V]{
		options: options,
		seed:    maphash.MakeSeed(),
		store:   newStore(options.Capacity, options.MaxIdle),
		flights: flights{running: map[any]*flight{}},
	}
	if options.MaxLoads > 0 {
		c.flights.slots = make(chan struct{}, options.MaxLoads)
	}
	return c
}

// Get returns the value if it is cached.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	found, ok := c.store.get(maphash.Comparable(c.seed, key)).(*item[K, V])
	if !ok || found.key != key || c.options.Stale != nil && c.options.Stale(found.value) {
		return value, false
	}
	return found.value, true
}

// Set stores a value.
func (c *Cache[K, V]) Set(key K, value V) {
	size := 1
	if c.options.Size != nil {
		size = c.options.Size(key, value)
	}
	c.store.set(maphash.Comparable(c.seed, key), &item[K, V]{key, value}, size)
}

// Load returns the cached value, or else calls load and caches its result. Concurrent callers wait for
// one load, which runs on its caller's goroutine. A failure is neither cached nor shared, because it may
// be that caller's own: its deadline or its memory budget.
func (c *Cache[K, V]) Load(ctx context.Context, key K, load func() (V, error)) (V, error) {
	if value, ok := c.Get(key); ok {
		return value, nil
	}
	loaded, err := c.flights.do(ctx, key, func() (any, error) { return c.loadIfAbsent(key, load) })
	value, _ := loaded.(V)
	return value, err
}

// LoadDetached is Load for work that must finish even if every caller leaves. The load runs on a goroutine
// of its own, so it must not panic. Its failure goes to all who waited, and is not cached.
func (c *Cache[K, V]) LoadDetached(ctx context.Context, key K, load func() (V, error)) (V, error) {
	if value, ok := c.Get(key); ok {
		return value, nil
	}
	loaded, err := c.flights.doDetached(ctx, key, func() (any, error) { return c.loadIfAbsent(key, load) })
	value, _ := loaded.(V)
	return value, err
}

// loadIfAbsent looks again first, since another load may have ended after the caller's miss.
func (c *Cache[K, V]) loadIfAbsent(key K, load func() (V, error)) (any, error) {
	if value, ok := c.Get(key); ok {
		return value, nil
	}
	value, err := load()
	if err != nil {
		return nil, err
	}
	c.Set(key, value)
	return value, nil
}

// Delete drops a value.
func (c *Cache[K, V]) Delete(key K) { c.store.remove(maphash.Comparable(c.seed, key)) }

// Size is the sum of the sizes of the values held now.
func (c *Cache[K, V]) Size() uint64 { return c.store.size() }

// Close drops every value, and stops looking for idle ones in the background.
func (c *Cache[K, V]) Close() { c.store.close() }
