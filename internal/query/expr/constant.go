package expr

import (
	"context"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"sync"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// constant is a value known before any row is read. It is kept exact until it meets a column, whose
// type then decides how it is read.
type constant struct {
	null  bool
	truth bool
	// exact is a number, or a temporal value in nanoseconds. It is nil for NaN and the infinities.
	exact  *big.Rat
	float  float64 // of a Float
	months int     // of an interval, beside its nanoseconds
	text   string
	items  []*node // of a list
	// values gives the items as the list's type holds them. Most lists are only read as a set, which needs none.
	values func() (*columnar.Values, error)

	// misread is set for "text" in double quotes, and is the error of looking it up as a column.
	misread error
	// err is why it could not be computed, such as a division by zero.
	err error
}

func constantNode(t columnar.Type, c constant) *node {
	n := &node{Type: t, constant: &c}
	n.eval = func(f *frame) *slot {
		f.fail(c.err)
		out := f.borrow()
		prepare(&out.Values, t.Kind, f.rows())
		columnar.Fill(out.Valid, columnar.Bit(!c.null))
		if !c.null {
			broadcast(f, n, &out.Values)
		}
		return out
	}
	return n
}

func broadcast(f *frame, n *node, out *columnar.Values) {
	switch c := n.constant; n.Kind {
	case columnar.Bool:
		columnar.Fill(out.Bools, columnar.Bit(c.truth))
	case columnar.Float:
		columnar.Fill(out.Floats, c.float)
	case columnar.Text, columnar.Binary:
		columnar.Fill(out.Strings, c.text)
	case columnar.List:
		items, err := c.values()
		if f.fail(err); err != nil {
			clear(out.Valid)
		}
		out.Items = items
		columnar.Fill(out.Spans, columnar.Span{End: len(c.items)})
	case columnar.Decimal:
		columnar.Fill(out.Decimals, n.steps())
	default:
		steps := n.steps()
		if !steps.IsInt64() || c.months != 0 {
			f.fail(badInput("a constant cannot be held as %s", n.Type).suggest("it is out of range, or counts months, which have no fixed length"))
		}
		columnar.Fill(out.Ints, steps.Int64())
	}
}

// steps is a constant as a vector holds it. Most constants never go into one, so it is worked out on demand.
func (n *node) steps() *big.Int {
	if n.knownSteps.Load() == nil {
		steps, _ := stepsOf(n.Type, n.constant.exact)
		n.knownSteps.Store(steps)
	}
	return n.knownSteps.Load()
}

func nullOf(t columnar.Type) *node { return constantNode(t, constant{null: true}) }
func boolean(truth bool) *node     { return constantNode(boolType, constant{truth: truth}) }
func textValue(text string) *node  { return constantNode(textType, constant{text: text}) }
func integer(x int64) *node        { return constantNode(intType, constant{exact: new(big.Rat).SetInt64(x)}) }

func floatValue(t columnar.Type, x float64) *node {
	c := constant{float: x}
	if !math.IsNaN(x) && !math.IsInf(x, 0) {
		// The shortest decimal, so that 0.1 computed equals 0.1 in a decimal column.
		if c.exact = new(big.Rat).SetFloat64(x); !c.exact.IsInt() {
			c.exact.SetString(strconv.FormatFloat(x, 'g', -1, 64))
		}
	}
	return constantNode(t, c)
}

// maxDigits bounds a number's length and exponent, well beyond any column's.
const maxDigits = 400

// number reads a numeric literal. Digits alone are an integer of any size; anything else is a float
// that remembers its exact value.
func number(text string) (*node, error) {
	if x, err := strconv.ParseInt(text, 10, 64); err == nil {
		return integer(x), nil
	}
	unsigned := text
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		unsigned = text[1:]
	}
	switch strings.ToLower(unsigned) {
	case "nan", "inf", "infinity":
		x, _ := strconv.ParseFloat(unsigned, 64)
		if text[0] == '-' {
			x = -x
		}
		return floatValue(floatType, x), nil
	}
	if !isDigit(strings.TrimPrefix(unsigned, "."), 0) || numberLength(unsigned) != len(unsigned) {
		return nil, badInput("%s is not a number", excerpt(text)).suggest("write it as in 42, -0.5 or 1e6")
	}
	_, exponent, _ := strings.Cut(strings.ToLower(unsigned), "e")
	if power, _ := strconv.Atoi(exponent); len(text) > maxDigits || power > maxDigits || power < -maxDigits {
		return nil, badInput("the number %s is out of range", excerpt(text)).suggest("a number has at most %d digits", maxDigits)
	}
	exact, _ := new(big.Rat).SetString(text)
	if skipDigits(unsigned, 0) == len(unsigned) {
		return wholeNumber(exact), nil
	}
	x, _ := strconv.ParseFloat(text, 64) // an infinity when out of range
	return constantNode(floatType, constant{exact: exact, float: x}), nil
}

func wholeNumber(exact *big.Rat) *node {
	if exact.Num().IsInt64() {
		return constantNode(intType, constant{exact: exact})
	}
	return constantNode(columnar.Type{Kind: columnar.Decimal}, constant{exact: exact})
}

// asFloat is a numeric constant as the nearest float.
func (n *node) asFloat() float64 {
	if n.Kind == columnar.Float {
		return n.constant.float
	}
	x, _ := n.constant.exact.Float64()
	return x
}

func (n *node) isNull() bool { return n.constant != nil && n.constant.null }

var uintOffset = new(big.Int).Lsh(big.NewInt(1), 63)

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// stepOf is the value of one step of a type that is held as integers.
func stepOf(t columnar.Type) *big.Rat {
	switch {
	case t.IsTemporal():
		return big.NewRat(t.Unit, 1)
	case t.Scale < 0:
		return new(big.Rat).SetInt(powerOfTen(-t.Scale))
	default:
		return new(big.Rat).SetFrac(big.NewInt(1), powerOfTen(t.Scale))
	}
}

// stepsOf is what a vector of type t holds for x, rounded down, and whether that is x itself.
func stepsOf(t columnar.Type, x *big.Rat) (steps *big.Int, exact bool) {
	ratio := x
	if t.Scale != 0 || t.Unit > 1 {
		ratio = new(big.Rat).Quo(x, stepOf(t))
	}
	steps = new(big.Int).Div(ratio.Num(), ratio.Denom())
	if t.Kind == columnar.Uint {
		steps.Sub(steps, uintOffset)
	}
	return steps, ratio.IsInt()
}

// Bounds on what is computed before any row is read, where no meter and no context limits it.
const (
	maxConstantBytes = 1 << 20
	maxFoldingBytes  = 8 << 20
	// stepsPerTerm converts the work of folding to a weight, so that maxTerms bounds it for a whole condition.
	stepsPerTerm = 2000
)

func newFoldingFrame() *frame {
	f := &frame{ctx: context.Background(), maxBytes: maxFoldingBytes, maxSteps: maxTerms * stepsPerTerm}
	f.moveTo(0, 1)
	return f
}

// folded computes n now if its arguments are all constants.
func folded(n *node, args ...*node) *node {
	var err error
	for _, arg := range args {
		if arg.constant == nil {
			return n
		}
	}
	for _, arg := range args {
		// With no column in sight, "name" was meant as one.
		err = firstError(err, arg.constant.misread, arg.constant.err)
	}
	f := newFoldingFrame()
	result := value{&f.run(n).Values, 0}
	if errors.Is(f.err, errTooLarge) || f.err == nil && arrowBytes(&n.Type, result.Values, 0) > maxConstantBytes+maxConstantBytes/64 {
		f.err = overLimit("a constant is larger than %d MiB", maxConstantBytes>>20)
	}
	if err = firstError(err, f.err); err != nil {
		return constantNode(n.Type, constant{null: true, err: err})
	}
	c := constantOf(n.Type, result)
	c.weight = int(f.steps / stepsPerTerm)
	return c
}

// constantOf copies a computed value.
func constantOf(t columnar.Type, v value) *node {
	var c constant
	switch {
	case v.isNull():
		c.null = true
	case t.Kind == columnar.Bool:
		c.truth = v.Bools[v.i] != 0
	case t.Kind == columnar.Float:
		return floatValue(t, v.Floats[v.i])
	case t.IsString():
		c.text = strings.Clone(v.Strings[v.i])
	case t.Kind == columnar.List:
		for j := v.Spans[v.i].Start; j < v.Spans[v.i].End; j++ {
			c.items = append(c.items, constantOf(*t.Item, value{v.Items, j}))
		}
		return constantList(t, c.items)
	case t.Kind == columnar.Decimal:
		c.exact = new(big.Rat).SetInt(v.Decimals[v.i])
	case t.Kind == columnar.Uint:
		c.exact = new(big.Rat).SetUint64(uint64(v.Ints[v.i] ^ columnar.UintBias))
	default:
		c.exact = big.NewRat(v.Ints[v.i], 1)
	}
	if c.exact != nil {
		c.exact.Mul(c.exact, stepOf(t))
	}
	return constantNode(t, c)
}

// constantList is a list of type t, to whose item type each of items converts.
func constantList(t columnar.Type, items []*node) *node {
	return constantNode(t, constant{items: items, values: sync.OnceValues(func() (*columnar.Values, error) {
		f := newFoldingFrame()
		f.maxBytes = maxComputedBytes
		w := listWriter{f, t.Item, f.newItems()}
		for _, item := range items {
			s := convert(item, *t.Item).eval(f)
			w.add(value{&s.Values, 0})
			f.release(s)
		}
		return w.items, f.err
	})})
}

// size is about the memory that a constant takes beyond its node.
func (c *constant) size() int {
	const nodeBytes = 400
	size := len(c.text)
	for _, item := range c.items {
		size += nodeBytes + item.constant.size()
	}
	return size
}

func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// asInt is the value of an Int constant, or 0 if it is null.
func (n *node) asInt() int64 {
	if n.isNull() {
		return 0
	}
	return n.constant.exact.Num().Int64()
}
