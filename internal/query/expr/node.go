package expr

import (
	"context"
	"math/big"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// node is a typed expression. Both where and filter compile to a tree of them.
type node struct {
	columnar.Type
	// eval gives a value for each row of the frame. The caller reads it, and then releases it.
	eval func(*frame) *slot

	constant *constant     // set when the value is the same for every row
	column   *lance.Column // set when it is a column, untouched
	weight   int           // how many terms it counts as, beyond one
	shape    shape
	// places lists the inputs that a whole term may read, with repeats. It is nil for a part of a term.
	places []int

	knownSteps atomic.Pointer[big.Int]
}

var (
	boolType  = columnar.Type{Kind: columnar.Bool}
	intType   = columnar.Type{Kind: columnar.Int}
	floatType = columnar.Type{Kind: columnar.Float}
	textType  = columnar.Type{Kind: columnar.Text}
)

// slot is a vector that the frame lends out.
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
	source       []byte // text on its way through a caser
}

func (f *frame) rows() int { return f.end - f.start }

// moveTo makes the rows from start up to end the frame's, and all of them live.
func (f *frame) moveTo(start, end int) {
	f.start, f.end = start, end
	columnar.Fill(columnar.Resize(&f.live, f.rows()), 1)
}

// run evaluates root for the frame's rows.
func (f *frame) run(root *node) *slot {
	f.bytes, f.decimalsUsed = f.bytes[:0], 0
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
	return f.err == nil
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

// element is what a vector can hold; a uint8 is a boolean.
type element interface {
	uint8 | int64 | float64 | string | *big.Int
}

// field is where v holds elements of type T.
func field[T element](v *columnar.Values) *[]T {
	for _, candidate := range [...]any{&v.Bools, &v.Ints, &v.Floats, &v.Strings} {
		if values, ok := candidate.(*[]T); ok {
			return values
		}
	}
	return any(&v.Decimals).(*[]T)
}

func valuesOf[T element](s *slot) []T { return *field[T](&s.Values) }

// result borrows a slot for values of type T.
func result[T element](f *frame) (*slot, []T) {
	s := f.borrow()
	return s, columnar.Resize(field[T](&s.Values), f.rows())
}

// map1 applies fn to each live value of a. A null gives a null, and so does fn's returning false.
func map1[A, R element](t columnar.Type, a *node, fn func(*frame, A) (R, bool)) *node {
	return folded(&node{Type: t, eval: func(f *frame) *slot {
		x := a.eval(f)
		out, values := result[R](f)
		clear(values)
		both(out.Valid, x.Valid, f.live)
		for i, value := range valuesOf[A](x) {
			if out.Valid[i] != 0 {
				var ok bool
				values[i], ok = fn(f, value)
				out.Valid[i] = columnar.Bit(ok)
			}
		}
		f.release(x)
		return out
	}}, a)
}

// map2 is map1 for two arguments.
func map2[A, B, R element](t columnar.Type, a, b *node, fn func(*frame, A, B) (R, bool)) *node {
	return folded(&node{Type: t, eval: func(f *frame) *slot {
		x, y := a.eval(f), b.eval(f)
		out, values := result[R](f)
		clear(values)
		both(out.Valid, x.Valid, y.Valid)
		both(out.Valid, out.Valid, f.live)
		if !f.stopped() {
			others := valuesOf[B](y)
			for i, value := range valuesOf[A](x) {
				if out.Valid[i] != 0 {
					var ok bool
					values[i], ok = fn(f, value, others[i])
					out.Valid[i] = columnar.Bit(ok)
				}
			}
		} else {
			clear(out.Valid)
		}
		f.release(x)
		f.release(y)
		return out
	}}, a, b)
}

// test applies a kernel that fills in a boolean for every row of a, null or not.
func test(a *node, kernel func(out []uint8, v *columnar.Values)) *node {
	return folded(&node{Type: boolType, eval: func(f *frame) *slot {
		x := a.eval(f)
		out, truth := result[uint8](f)
		copy(out.Valid, x.Valid)
		kernel(truth, &x.Values)
		f.release(x)
		return out
	}}, a)
}

// retyped is a with the same values read as another type.
func retyped(t columnar.Type, a *node) *node { return folded(&node{Type: t, eval: a.eval}, a) }

// prepare sizes the field of v that holds values of that kind.
func prepare(v *columnar.Values, kind columnar.Kind, rows int) {
	switch kind {
	case columnar.Bool:
		clear(columnar.Resize(&v.Bools, rows))
	case columnar.Float:
		columnar.Resize(&v.Floats, rows)
	case columnar.Decimal:
		columnar.Resize(&v.Decimals, rows)
	case columnar.Text, columnar.Binary:
		clear(columnar.Resize(&v.Strings, rows))
	case columnar.List, columnar.Map:
		clear(columnar.Resize(&v.Spans, rows))
	default:
		columnar.Resize(&v.Ints, rows)
	}
}

// copyValue sets row i of a prepared dst to row j of src.
func copyValue(dst *columnar.Values, i int, src *columnar.Values, j int, kind columnar.Kind) {
	if dst.Valid[i] = src.Valid[j]; src.Valid[j] == 0 {
		return
	}
	switch kind {
	case columnar.Null, columnar.Opaque:
	case columnar.Bool:
		dst.Bools[i] = src.Bools[j]
	case columnar.Float:
		dst.Floats[i] = src.Floats[j]
	case columnar.Decimal:
		dst.Decimals[i] = src.Decimals[j]
	case columnar.Text, columnar.Binary:
		dst.Strings[i] = src.Strings[j]
	case columnar.List, columnar.Map:
		dst.Spans[i], dst.Keys, dst.Items = src.Spans[j], src.Keys, src.Items
	default:
		dst.Ints[i] = src.Ints[j]
	}
}
