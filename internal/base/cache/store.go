package cache

import (
	"math"
	"time"

	"github.com/maypok86/otter/v2"
)

// store holds a cache's items by the hash of their keys, and evicts them.
//
// It is an interface without type parameters so that otter's types appear in nothing that this package
// exports. The compiler instantiates a generic type's methods again in every package that can reach it,
// even through an unexported field, and otter's are about 900 functions.
type store interface {
	get(hash uint64) (item any)
	set(hash uint64, item any, size int)
	remove(hash uint64)
	size() uint64
	close()
}

type sizedItem struct {
	item any
	size uint32
}

type otterStore struct {
	items *otter.Cache[uint64, sizedItem]
}

// newStore must not be inlined, which would bring otter's types into the caller's package.
//
//go:noinline
func newStore(capacity int64, maxIdle time.Duration) store {
	options := &otter.Options[uint64, sizedItem]{
		MaximumWeight: uint64(max(capacity, 1)),
		Weigher:       func(_ uint64, s sizedItem) uint32 { return s.size },
	}
	if maxIdle > 0 {
		options.ExpiryCalculator = otter.ExpiryAccessing[uint64, sizedItem](maxIdle)
	}
	return otterStore{otter.Must(options)}
}

func (s otterStore) get(hash uint64) any {
	found, _ := s.items.GetIfPresent(hash)
	return found.item
}

// set counts an empty item as 1, because otter never evicts an item of weight 0.
func (s otterStore) set(hash uint64, item any, size int) {
	s.items.Set(hash, sizedItem{item, uint32(min(max(int64(size), 1), math.MaxUint32))})
}

func (s otterStore) remove(hash uint64) { s.items.Invalidate(hash) }
func (s otterStore) size() uint64       { return s.items.WeightedSize() }

func (s otterStore) close() {
	s.items.InvalidateAll()
	s.items.StopAllGoroutines()
}
