package expr

import (
	"context"
	"errors"
	"math/big"
	"slices"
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

// Bounds on the values that one predicate computes at once. A run of rows that passes one is tried again in
// smaller runs, so only a single row can fail by them.
const (
	maxRunBytes         = 16 << 20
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
	// variables has the values of the parameters of the lambdas that are being evaluated.
	variables map[*variable]*slot
	// Computed strings, decimals and items last until the predicate that holds them has its answer.
	bytes    []byte
	decimals []*big.Int
	items    []*columnar.Values
	taken
	maxBytes int
	// steps counts the work of kernels that loop within one value. maxSteps is 0 where the context alone limits it.
	steps, nextCheck, maxSteps int64

	orders    [2][]int // scratch space for sorting the items of two lists
	remainder big.Int
	caser     casers
	source    []byte // a kernel's scratch space

	// loaded is the memory that the frame's lists take, and reserved is the most that they and its bytes have taken.
	loaded   int64
	reserved cost.Reservation
}

// taken is how much of a frame's decimals and items is in use.
type taken struct{ decimalsUsed, itemsUsed, itemBytes int }

// mark is a point to which a frame's computed values can be cut back.
type mark struct {
	taken
	bytes int
}

func (f *frame) mark() mark { return mark{f.taken, len(f.bytes)} }

// forget frees what was computed since m.
func (f *frame) forget(m mark) { f.taken, f.bytes = m.taken, f.bytes[:m.bytes] }

func (f *frame) rows() int { return f.end - f.start }

// moveTo makes the rows from start up to end the frame's, and all of them live.
func (f *frame) moveTo(start, end int) {
	f.start, f.end = start, end
	columnar.Fill(columnar.Resize(&f.live, f.rows()), 1)
}

// eachRun moves to each run of rows in turn, and calls evaluate, which must have no effect if it fails.
func (f *frame) eachRun(rows []int32, evaluate func(run []int32)) {
	for span := frameRows; len(rows) > 0 && !f.stopped(); {
		n := f.moveToRows(rows, span)
		if f.maxBytes = maxRunBytes; n == 1 {
			f.maxBytes = maxComputedBytes
		}
		if evaluate(rows[:n]); n > 1 && errors.Is(f.err, errTooLarge) {
			f.err, span = nil, max(f.rows()/8, 1)
		} else {
			rows = rows[n:]
		}
	}
}

// moveToRows makes live the first of rows and those within span of it, and returns how many those are.
func (f *frame) moveToRows(rows []int32, span int) int {
	first := rows[0]
	n, _ := slices.BinarySearch(rows[:min(len(rows), span)], first+int32(span))
	if f.moveTo(int(first), int(rows[n-1])+1); n < f.rows() {
		clear(f.live)
		for _, row := range rows[:n] {
			f.live[row-first] = 1
		}
	}
	return n
}

// run evaluates root for the frame's rows.
func (f *frame) run(root *node) *slot {
	f.forget(mark{})
	f.loaded = 0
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
		s.Keys, s.Items = nil, nil // they were a column's, or the frame's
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

// stepsPerCheck is the work between two looks at the context. A step is about a byte, or an item.
const stepsPerCheck = 16 << 10

// spend counts work that is about to be done, and reports whether to go on.
func (f *frame) spend(steps int) bool {
	if f.steps += int64(steps); f.steps >= f.nextCheck {
		f.checkSteps()
	}
	return f.err == nil
}

func (f *frame) checkSteps() {
	if f.nextCheck = f.steps + stepsPerCheck; !f.stopped() && f.maxSteps > 0 && f.steps > f.maxSteps {
		f.fail(overLimit("a constant takes too long to compute"))
	}
}

var errTooLarge = overLimit("the values computed for one row are too large").suggest("text and lists may take %d MiB", maxComputedBytes>>20)

// hasRoom reports whether n more bytes of values may be computed.
func (f *frame) hasRoom(n int) bool {
	return f.require(n <= f.maxBytes-len(f.bytes)-f.itemBytes, errTooLarge) && f.reserveText(n)
}

// hasRoomFor is hasRoom for count values of a size, whose product may overflow.
func (f *frame) hasRoomFor(count int64, size int) bool {
	return f.hasRoom(int(min(max(count, 0), maxComputedBytes+1)) * size)
}

// appendText appends to text, which extends f.bytes, as far as there is room.
func (f *frame) appendText(text []byte, parts ...string) []byte {
	for _, part := range parts {
		if f.hasRoom(len(text) - len(f.bytes) + len(part)) {
			text = append(text, part...)
		}
	}
	return text
}

// reserveText reports whether the request has the memory for n more bytes of text.
func (f *frame) reserveText(n int) bool {
	// Whole steps spare most values a call to the meter, and small frames all of them.
	if bytes := (f.loaded + int64(len(f.bytes)+f.itemBytes+n)) / reserveStep * reserveStep; bytes > 0 && f.err == nil {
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
		f.fail(errTooLarge)
		return f.decimals[0]
	}
	if f.decimalsUsed == len(f.decimals) {
		f.decimals = append(f.decimals, new(big.Int))
	}
	f.decimalsUsed++
	return f.decimals[f.decimalsUsed-1]
}

// newItems lends empty values, to append the items of computed lists to.
func (f *frame) newItems() *columnar.Values {
	if f.itemsUsed == len(f.items) {
		f.items = append(f.items, new(columnar.Values))
	}
	v := f.items[f.itemsUsed]
	f.itemsUsed++
	*v = columnar.Values{
		Valid: v.Valid[:0], Bools: v.Bools[:0], Ints: v.Ints[:0], Floats: v.Floats[:0], Decimals: v.Decimals[:0], Strings: v.Strings[:0], Spans: v.Spans[:0],
	}
	return v
}
