// Package cache keeps values within a bound on their total size, and loads each once however many
// callers want it.
package cache

import (
	"hash/maphash"
	"sync"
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
	slots   chan struct{} // nil without MaxLoads

	mutex   sync.Mutex
	flights map[K]*flight[V]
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
		flights: map[K]*flight[V]{},
	}
	if options.MaxLoads > 0 {
		c.slots = make(chan struct{}, options.MaxLoads)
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

// Delete drops a value.
func (c *Cache[K, V]) Delete(key K) { c.store.remove(maphash.Comparable(c.seed, key)) }

// Size is the sum of the sizes of the values held now.
func (c *Cache[K, V]) Size() uint64 { return c.store.size() }

// Close drops every value, and stops looking for idle ones in the background.
func (c *Cache[K, V]) Close() { c.store.close() }
