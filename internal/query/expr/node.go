package expr

import (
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

	constant *constant      // set when the value is the same for every row
	column   *lance.Column  // set when it is a column, untouched
	use      *use           // likewise
	declared arrow.DataType // its type in Lance, where arrowTypeOf would give another
	weight   int            // how many terms it counts as, beyond one
	// condition is what it means where a boolean is expected, if it is not one.
	condition *node
	shape     shape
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
		if both(out.Valid, x.Valid, f.live); f.stopped() {
			clear(out.Valid)
		}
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
