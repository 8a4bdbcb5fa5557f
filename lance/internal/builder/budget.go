package builder

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/lanceql/lanceql/internal/base/pool"
	"github.com/lanceql/lanceql/lance/internal/fault"
)

// Budget bounds the memory of one read. Every allocation whose size comes from a file goes through
// it. A value that takes no memory is charged a byte, since it still takes time. It is safe for concurrent use.
type Budget struct {
	// Limit is below 2 GiB, so that 32-bit offsets suffice.
	Limit int64
	// Context, if set, ends the loops that one large value could keep running.
	Context context.Context
	// Reserve, if set, is told of each charge, and may refuse it. It is for a meter that cannot release.
	Reserve func(bytes int64) error
	// Reservation, if set, covers what is borrowed as well as what is charged.
	Reservation *Reservation
	// Pooled takes buffers from the pool. Releasing the Arrow arrays gives them back.
	Pooled bool
	// Carry is the largest value that is read although its field is read by reference.
	Carry int64

	used atomic.Int64
}

// Used is the sum of the charges.
func (b *Budget) Used() int64 { return b.used.Load() }

// Err is the context's error.
func (b *Budget) Err() error {
	if b.Context == nil {
		return nil
	}
	return b.Context.Err()
}

// Scratch returns a budget for what is decoded on the way to the result.
func (b *Budget) Scratch() *Budget {
	return &Budget{Limit: b.Limit, Context: b.Context, Reservation: b.Reservation}
}

// Fits checks that short-lived bytes would fit, and charges nothing.
func (b *Budget) Fits(bytes int64) error {
	if bytes < 0 || bytes > b.Limit-b.used.Load() {
		return b.exceeded(bytes)
	}
	return nil
}

// Borrow accounts for a buffer from the pool, until Return.
func (b *Budget) Borrow(bytes int64) error {
	if err := b.Fits(bytes); err != nil || bytes == 0 {
		return err
	}
	return b.Reservation.Use(pool.Capacity(bytes))
}

// Return undoes a Borrow of the same size.
func (b *Budget) Return(bytes int64) {
	if bytes > 0 {
		b.Reservation.Free(pool.Capacity(bytes))
	}
}

// Charge accounts for bytes that last as long as the read's result.
func (b *Budget) Charge(bytes int64) error {
	if bytes < 0 || bytes > b.Limit {
		return b.exceeded(bytes)
	}
	if b.used.Add(bytes) > b.Limit {
		return b.exceeded(0)
	}
	if b.Reserve != nil {
		return b.Reserve(bytes)
	}
	return b.Reservation.Use(bytes)
}

// LimitError is a budget's own refusal, which a smaller read may avoid. A meter's refusal never is one.
type LimitError struct {
	// Wanted is the least limit under which the read would have gone on.
	Limit, Wanted int64
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the read would decode more than the limit of %d bytes; ask for fewer rows or columns", e.Limit)
}

func (*LimitError) Unwrap() error { return fault.ErrTooLarge }

func (b *Budget) exceeded(more int64) error {
	return &LimitError{b.Limit, b.Used() + min(max(more, 0), math.MaxInt32)}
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
