// Package aggregate describes a column in one pass of bounded memory.
//
// Each worker counts the distinct values that it meets. When it has too many, it evicts the rarest into
// totals and sketches. So most columns are described exactly, and the rest with a known kind of error.
package aggregate

import (
	"context"
	"crypto/sha256"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

const (
	cacheBytes = 64 << 20
	// maxPasses bounds memory when one query asks about every column. Each pass uses all cores.
	maxPasses = 4
)

// key names a summary by the content of its version, so a table that is dropped and created again gets new ones.
type key struct {
	location    string
	fingerprint [16]byte
	column      string
	condition   [sha256.Size]byte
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

// Describe summarises column over the rows that meet cond (nil: all rows). The pass runs under its caller's
// context, and is charged to it. If that caller leaves or fails, those who waited start again.
func (c *Cache) Describe(ctx context.Context, t *lance.Table, column *lance.Column, cond *expr.Condition) (*Summary, error) {
	k := key{t.Location(), t.Fingerprint(), column.Path, sha256.Sum256([]byte(cond.Key()))}
	return c.summaries.Load(ctx, k, func() (*Summary, error) { return describe(ctx, t, column, cond, defaultLimits) })
}
