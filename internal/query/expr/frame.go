package expr

import (
	"context"
	"math/big"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/columnar"
)

// slot holds the values of one node for the rows of a frame, which lends it out.
type slot struct {
	columnar.Values
	shared bool // a column's values, which every use of that column reads
	loaded bool
}

// Bounds on the values that one predicate computes for one run of rows.
const (
	maxComputedBytes    = 128 << 20
	maxComputedDecimals = 64 * frameRows
)

// frameRows is how many rows are evaluated together: few enough that the vectors stay in the CPU's cache.
const frameRows = 2048

// frame is one goroutine's state while it evaluates a run of rows. It is reused, so a warm one allocates nothing.
type frame struct {
	ctx        context.Context // it is set for one call of Select
	arrays     []arrow.Array
	start, end int
	// live is 1 for the rows whose value can still matter. Costly kernels skip the others, and so
	// n != 0 AND 10 / n > 1 divides by no zero.
	live []uint8
	err  error

	columns []slot
	free    []*slot
	// Computed strings and decimals last until the predicate that holds them has its answer.
	bytes        []byte
	decimals     []*big.Int
	decimalsUsed int
	remainder    big.Int
	caser        casers
	source       []byte // a kernel's scratch space

	// loaded is the memory that the frame's lists take, and reserved is the most that they and its bytes have taken.
	loaded   int64
	reserved cost.Reservation
}

func (f *frame) rows() int { return f.end - f.start }

// moveTo makes the rows from start up to end the frame's, and all of them live.
func (f *frame) moveTo(start, end int) {
	f.start, f.end = start, end
	columnar.Fill(columnar.Resize(&f.live, f.rows()), 1)
}

// run evaluates root for the frame's rows.
func (f *frame) run(root *node) *slot {
	f.bytes, f.decimalsUsed, f.loaded = f.bytes[:0], 0, 0
	for i := range f.columns {
		f.columns[i].shared, f.columns[i].loaded = true, false
	}
	return root.eval(f)
}

// borrow lends a slot whose Valid has the frame's length.
func (f *frame) borrow() *slot {
	var s *slot
	if last := len(f.free) - 1; last >= 0 {
		s, f.free = f.free[last], f.free[:last]
	} else {
		s = new(slot)
	}
	columnar.Resize(&s.Valid, f.rows())
	return s
}

func (f *frame) release(s *slot) {
	if !s.shared {
		s.Keys, s.Items = nil, nil // they were a column's
		f.free = append(f.free, s)
	}
}

// fail records the first error. Evaluation goes on to the end of the run, and its result is dropped.
func (f *frame) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

// stopped reports whether there is no point in going on.
func (f *frame) stopped() bool {
	f.fail(f.ctx.Err())
	return f.err != nil
}

// hasRoom reports whether n more bytes of text may be computed.
func (f *frame) hasRoom(n int) bool {
	if len(f.bytes)+n > maxComputedBytes && f.err == nil {
		f.err = overLimit("the condition builds more than %d MiB of text at once", maxComputedBytes>>20)
	}
	return f.reserveText(n)
}

// reserveText reports whether the request has the memory for n more bytes of text.
func (f *frame) reserveText(n int) bool {
	// Whole steps spare most values a call to the meter, and small frames all of them.
	if bytes := (f.loaded + int64(len(f.bytes)+n)) / reserveStep * reserveStep; bytes > 0 && f.err == nil {
		f.fail(f.reserved.Raise(f.ctx, bytes+reserveStep))
	}
	return f.err == nil
}

// reserve reports whether the request has the memory for values that take that many bytes.
func (f *frame) reserve(bytes int64) bool {
	f.loaded += bytes
	return bytes == 0 || f.reserveText(0)
}

const (
	reserveStep = 1 << 20
	// maxPooledBytes keeps the buffers for one giant cell from staying in memory.
	maxPooledBytes = 32 << 20
)

var frames = sync.Pool{New: func() any { return new(frame) }}

// recycle ends a call of Select.
func (f *frame) recycle() {
	if f.reserved.Release(f.ctx) > maxPooledBytes {
		return
	}
	f.ctx = nil
	clear(f.arrays[:cap(f.arrays)])
	frames.Put(f)
}

// keep returns what was appended to f.bytes to give extended.
func (f *frame) keep(extended []byte) string {
	text := columnar.View(extended[len(f.bytes):])
	f.bytes = extended
	return text
}

func (f *frame) newDecimal() *big.Int {
	if f.decimalsUsed == maxComputedDecimals {
		f.fail(errTooManyDecimals)
		return f.decimals[0]
	}
	if f.decimalsUsed == len(f.decimals) {
		f.decimals = append(f.decimals, new(big.Int))
	}
	f.decimalsUsed++
	return f.decimals[f.decimalsUsed-1]
}

var errTooManyDecimals = overLimit("one comparison takes more than %d steps of decimal arithmetic", maxComputedDecimals/frameRows)
