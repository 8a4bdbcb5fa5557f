// Package pool reuses byte buffers, which spares large reads the zeroing and the page faults of
// fresh memory.
package pool

import (
	"math/bits"
	"sync"
	"unsafe"
)

// Capacities are powers of two from 4 KiB to 16 MiB.
const minShift, maxShift = 12, 24

// A class holds pointers to first bytes: a slice would cost an allocation on every Put.
var classes [maxShift + 1]sync.Pool

// Get returns n bytes of arbitrary content.
func Get(n int) []byte {
	shift := max(bits.Len(uint(max(n, 1)-1)), minShift)
	if shift > maxShift {
		return make([]byte, n)
	}
	if first, ok := classes[shift].Get().(*byte); ok {
		return unsafe.Slice(first, 1<<shift)[:n]
	}
	return make([]byte, n, 1<<shift)
}

// Put takes a buffer that nothing uses any more.
func Put(buffer []byte) {
	shift := bits.Len(uint(cap(buffer))) - 1
	if shift >= minShift && shift <= maxShift && cap(buffer) == 1<<shift {
		classes[shift].Put(unsafe.SliceData(buffer))
	}
}

// Capacity is the memory that Get takes for n bytes.
func Capacity(n int64) int64 {
	if n > 1<<maxShift {
		return n
	}
	return 1 << max(bits.Len64(uint64(max(n, 1)-1)), minShift)
}
