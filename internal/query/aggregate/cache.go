// Package aggregate describes a column in one pass of bounded memory.
//
// Each worker counts the distinct values that it meets. When it has too many, it evicts the rarest into
// totals and sketches. So most columns are described exactly, and the rest with a known kind of error.
package aggregate

import (
	"context"
	"crypto/sha256"
	"sync"

	"github.com/maypok86/otter/v2"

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
	summaries *otter.Cache[key, *Summary]
	passes    chan struct{}

	mutex   sync.Mutex
	running map[key]chan struct{} // closed when the pass ends
}

// NewCache makes an empty cache.
func NewCache() *Cache {
	return &Cache{
		summaries: otter.Must(&otter.Options[key, *Summary]{
			MaximumWeight: cacheBytes,
			Weigher:       func(_ key, s *Summary) uint32 { return uint32(min(s.size(), cacheBytes+1)) },
		}),
		passes:  make(chan struct{}, maxPasses),
		running: map[key]chan struct{}{},
	}
}

// Describe summarises column over the rows that meet cond (nil: all rows). The pass runs under its caller's
// context, and is charged to it. If that caller leaves or fails, one of those who waited starts again.
func (c *Cache) Describe(ctx context.Context, t *lance.Table, column *lance.Column, cond *expr.Condition) (*Summary, error) {
	k := key{t.Location(), t.Fingerprint(), column.Path, sha256.Sum256([]byte(cond.Key()))}
	for {
		c.mutex.Lock()
		summary, cached := c.summaries.GetIfPresent(k)
		done, isRunning := c.running[k]
		if !cached && !isRunning {
			c.running[k] = make(chan struct{})
		}
		c.mutex.Unlock()
		switch {
		case cached:
			return summary, nil
		case !isRunning:
			return c.run(ctx, k, func() (*Summary, error) { return describe(ctx, t, column, cond, defaultLimits) })
		}
		select {
		case <-done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *Cache) run(ctx context.Context, k key, pass func() (*Summary, error)) (*Summary, error) {
	defer func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		close(c.running[k])
		delete(c.running, k)
	}()
	select {
	case c.passes <- struct{}{}:
		defer func() { <-c.passes }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	summary, err := pass()
	if err == nil {
		c.summaries.Set(k, summary)
	}
	return summary, err
}
