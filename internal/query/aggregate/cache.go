// Package aggregate describes a column, or groups rows, in one scan of bounded memory.
//
// For a Summary, each worker counts the distinct values that it meets. When it has too many, it evicts the rarest into
// totals and sketches. So most columns are described exactly, and the rest with a known kind of error.
// An Aggregation is always exact; groups.go says how.
package aggregate

import (
	"context"
	"crypto/sha256"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

const (
	cacheBytes = 64 << 20
	// maxPasses bounds memory when one query asks about every column. Each pass uses all cores.
	maxPasses = 4
)

// Key names the rows that a summary describes.
type Key struct {
	catalog.Snapshot
	// Rows is equal only for selections of the same rows of that version.
	Rows string
}

// key holds a hash, since a condition can be long.
type key struct {
	catalog.Snapshot
	rows   [sha256.Size]byte
	column string
}

// Cache keeps summaries, and lets concurrent callers share one pass. It is safe for concurrent use.
type Cache struct {
	summaries *cache.Cache[key, *Summary]
}

// NewCache makes an empty cache.
func NewCache() *Cache {
	return &Cache{cache.New(cache.Options[key, *Summary]{
		Capacity: cacheBytes,
		Size:     func(_ key, s *Summary) int { return s.size() },
		MaxLoads: maxPasses,
	})}
}

// Describe summarises column over rows, which k names. The pass runs under its caller's context, and is
// charged to it. If that caller leaves or fails, those who waited start again.
func (c *Cache) Describe(ctx context.Context, k Key, rows scan.Selection, column *lance.Column) (*Summary, error) {
	return c.summaries.Load(ctx, key{k.Snapshot, sha256.Sum256([]byte(k.Rows)), column.Path}, func() (*Summary, error) {
		return describe(ctx, rows, column, defaultLimits)
	})
}
