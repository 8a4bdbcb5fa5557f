package vector

import (
	"sync/atomic"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pool"
)

// Budget bounds the memory of one read. Every allocation whose size comes from a file goes through
// it. A value that takes no memory is charged a byte, since it still takes time. It is safe for concurrent use.
type Budget struct {
	// Limit is below 2 GiB, so that 32-bit offsets suffice.
	Limit int64
	// Reserve, if set, is told of each charge, and may refuse it.
	Reserve func(bytes int64) error
	// Pooled takes buffers from the pool. Releasing the Arrow arrays gives them back.
	Pooled bool

	used atomic.Int64
}

// Used is the sum of the charges.
func (b *Budget) Used() int64 { return b.used.Load() }

// Fits checks that short-lived bytes would fit, and charges nothing.
func (b *Budget) Fits(bytes int64) error {
	if bytes < 0 || bytes > b.Limit-b.used.Load() {
		return b.exceeded()
	}
	return nil
}

// Charge accounts for bytes that last as long as the read's result.
func (b *Budget) Charge(bytes int64) error {
	if bytes < 0 || bytes > b.Limit || b.used.Add(bytes) > b.Limit {
		return b.exceeded()
	}
	if b.Reserve != nil {
		return b.Reserve(bytes)
	}
	return nil
}

func (b *Budget) exceeded() error {
	return fault.New(fault.ErrTooLarge, "the read would decode more than the limit of %d bytes; ask for fewer rows or columns", b.Limit)
}

// recycler is the allocator of pooled Arrow buffers, which are never resized.
type recycler struct{}

func (recycler) Allocate(size int) []byte { return pool.Get(size) }
func (recycler) Reallocate(size int, old []byte) []byte {
	grown := pool.Get(size)
	copy(grown, old)
	return grown
}
func (recycler) Free(buffer []byte) { pool.Put(buffer) }
