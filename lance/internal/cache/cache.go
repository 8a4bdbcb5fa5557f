// Package cache keeps immutable values within one bound on their total size, and loads each once
// however many callers want it.
package cache

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

// Kind separates the key spaces of the cache's users.
type Kind uint8

// The kinds of value.
const (
	Look Kind = iota
	Table
	Commit
	DataFile
	SideFile
	FileSchema
	Column
	Page
	RowIndexBlock
	Inflated
	Deletions
	RowIDs
	Bytes
)

// Key identifies a value. What is derived from a file or a table has that object's NewOwner number,
// so that forgetting the object makes all of it unreachable.
type Key struct {
	Kind  Kind
	Owner uint64
	A, B  int64
	Name  string
}

var owners atomic.Uint64

// NewOwner returns a number that no other object has.
func NewOwner() uint64 { return owners.Add(1) }

type entry struct {
	value  any
	weight uint32
}

// entryOverhead stands for the key, the map slot and the eviction list's node.
const entryOverhead = 200

// maxIdle lets go of the versions and files that a busy writer leaves behind. They would otherwise
// fill the whole bound, however little is in use.
const maxIdle = 2 * time.Minute

type flight struct {
	done  chan struct{}
	value any // nil if the load failed
}

// Cache is safe for concurrent use.
type Cache struct {
	entries      *otter.Cache[Key, entry]
	hits, misses atomic.Uint64

	mutex   sync.Mutex
	flights map[Key]*flight
}

// New returns a cache of about maxBytes.
func New(maxBytes int64) *Cache {
	return &Cache{
		entries: otter.Must(&otter.Options[Key, entry]{
			MaximumWeight:    uint64(maxBytes),
			Weigher:          func(_ Key, e entry) uint32 { return e.weight },
			ExpiryCalculator: otter.ExpiryAccessing[Key, entry](maxIdle),
		}),
		flights: map[Key]*flight{},
	}
}

// Get returns the value if it is cached.
func Get[V any](c *Cache, key Key) (value V, ok bool) {
	e, ok := c.entries.GetIfPresent(key)
	if !ok {
		return value, false
	}
	c.hits.Add(1)
	return e.value.(V), true
}

// Put stores a value of about size bytes.
func (c *Cache) Put(key Key, value any, size int) {
	c.entries.Set(key, entry{value, uint32(min(int64(size+len(key.Name)+entryOverhead), math.MaxUint32))})
}

// Load returns the cached value, or calls load for it and its size. A failure is neither cached nor
// shared, because it may be the loading caller's own: its deadline or its memory budget.
func Load[V any](ctx context.Context, c *Cache, key Key, load func() (V, int, error)) (V, error) {
	if value, ok := Get[V](c, key); ok {
		return value, nil
	}
	own, other := c.join(key)
	if other != nil {
		select {
		case <-other.done:
		case <-ctx.Done():
			return *new(V), ctx.Err()
		}
		if other.value != nil {
			c.hits.Add(1)
			return other.value.(V), nil
		}
	} else {
		defer c.finish(key, own)
	}
	c.misses.Add(1)
	value, size, err := load()
	if err != nil {
		return *new(V), err
	}
	c.Put(key, value, size)
	if own != nil {
		own.value = value
	}
	return value, nil
}

func (c *Cache) join(key Key) (own, other *flight) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if other = c.flights[key]; other != nil {
		return nil, other
	}
	own = &flight{done: make(chan struct{})}
	c.flights[key] = own
	return own, nil
}

func (c *Cache) finish(key Key, f *flight) {
	c.mutex.Lock()
	delete(c.flights, key)
	c.mutex.Unlock()
	close(f.done)
}

// Forget drops one value.
func (c *Cache) Forget(key Key) { c.entries.Invalidate(key) }

// Close drops every value, and stops looking for idle ones in the background.
func (c *Cache) Close() {
	c.entries.InvalidateAll()
	c.entries.StopAllGoroutines()
}

// Stats counts look-ups since New, and the bytes held now.
func (c *Cache) Stats() (hits, misses, bytes uint64) {
	return c.hits.Load(), c.misses.Load(), c.entries.WeightedSize()
}
