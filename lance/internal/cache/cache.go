// Package cache keeps everything that the reader has parsed, of whatever type, within one bound on memory.
package cache

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/lanceql/lanceql/internal/base/cache"
)

// Kind separates the key spaces of the cache's users.
type Kind uint8

// The kinds of value.
const (
	ManifestLookup Kind = iota
	Table
	Commit
	DataFile
	SideFile
	FileSchema
	Column
	Page
	PageOfReferences
	RowIndexBlock
	Inflated
	Expansion
	FrameBlocks
	Deletions
	RowIDs
	RowVersions
	Bytes
	IndexSegments
	IndexFile
	IndexData
	RowIDMap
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
	value any
	size  int
}

// entryOverhead stands for the key, the map slot and the eviction list's node.
const entryOverhead = 200

// maxIdle lets go of the versions and files that a busy writer leaves behind. They would otherwise
// fill the whole bound, however little is in use.
const maxIdle = 2 * time.Minute

// Cache is safe for concurrent use.
type Cache struct {
	entries      *cache.Cache[Key, entry]
	hits, misses atomic.Uint64
}

// New returns a cache of about maxBytes.
func New(maxBytes int64) *Cache {
	return &Cache{entries: cache.New(cache.Options[Key, entry]{
		Capacity: maxBytes,
		Size:     func(key Key, e entry) int { return e.size + len(key.Name) + entryOverhead },
		MaxIdle:  maxIdle,
	})}
}

// Get returns the value if it is cached.
func Get[V any](c *Cache, key Key) (value V, ok bool) {
	e, ok := c.entries.Get(key)
	if !ok {
		return value, false
	}
	c.hits.Add(1)
	return e.value.(V), true
}

// Put stores a value of about size bytes.
func (c *Cache) Put(key Key, value any, size int) { c.entries.Set(key, entry{value, size}) }

// Load returns the cached value, or calls load for it and its size. Concurrent callers share one load,
// but not its failure.
func Load[V any](ctx context.Context, c *Cache, key Key, load func() (V, int, error)) (V, error) {
	missed := false
	e, err := c.entries.Load(ctx, key, func() (entry, error) {
		missed = true
		c.misses.Add(1)
		value, size, err := load()
		return entry{value, size}, err
	})
	if err != nil {
		return *new(V), err
	}
	if !missed {
		c.hits.Add(1)
	}
	value, _ := e.value.(V) // The assertion fails only for a nil interface.
	return value, nil
}

// Forget drops one value.
func (c *Cache) Forget(key Key) { c.entries.Delete(key) }

// Close drops every value, and stops looking for idle ones in the background.
func (c *Cache) Close() { c.entries.Close() }

// Stats counts look-ups since New, and the bytes held now.
func (c *Cache) Stats() (hits, misses, bytes uint64) {
	return c.hits.Load(), c.misses.Load(), c.entries.Size()
}
