package expr

import (
	"cmp"
	"math"
	"math/big"
	"strings"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// Relation is the set of outcomes for which a comparison holds.
type Relation uint8

// The outcomes.
const (
	Less Relation = 1 << iota
	Equal
	Greater
	anyOrder = Less | Equal | Greater
)

var relations = map[string]Relation{
	"=": Equal, "!=": Less | Greater, "<": Less, "<=": Less | Equal, ">": Greater, ">=": Greater | Equal,
}

// holds takes the result of a three-way comparison.
func (r Relation) holds(order int) (uint8, bool) { return uint8(r) >> (order + 1) & 1, true }

func (r Relation) mirrored() Relation { return r&Equal | r&Less<<2 | r&Greater>>2 }

func (r Relation) isEquality() bool { return r == Equal || r == Less|Greater }

func compare(r Relation, a, b *node) (*node, error) {
	pair := asBooleans(a, b)
	if a, b = pair[0], pair[1]; a.constant != nil && (b.constant == nil || a.Kind == columnar.Text && b.Kind != columnar.Text) {
		r, a, b = r.mirrored(), b, a
	}
	switch {
	case a.isNull() || b.isNull() || a.Kind == columnar.Null || b.Kind == columnar.Null:
		return folded(&node{Type: boolType, eval: nullOf(boolType).eval}, a, b), nil
	case isComputedText(b) && (a.IsNumber() || a.IsTemporal()):
		return compare(r.mirrored(), b, a)
	case isComputedText(a) && b.IsNumber():
		return testAsNumber(a, func(a *node) (*node, error) { return compare(r, a, b) })
	case isComputedText(a) && b.IsTemporal() && b.Kind != columnar.Duration:
		parsed, err := cast(a, target{Type: b.Type})
		if err != nil {
			return nil, err
		}
		return compare(r, parsed, b)
	case b.constant != nil && (a.Kind != columnar.List || r.isEquality()):
		return compareWithConstant(r, a, b)
	case a.IsString() && b.IsString() && a.Kind != b.Kind:
		a, b = inWidthOf(r, a, b), inWidthOf(r, b, a)
	}
	if a.Kind == columnar.Float || b.Kind == columnar.Float {
		a, b = widened(a), widened(b)
	}
	operands, err := unify(a, b)
	if err != nil {
		return nil, err
	}
	return comparePairs(r, operands[0], operands[1])
}

// isComputedText is true of text that is read as a number or a time beside one, as in Lance. A column is not.
func isComputedText(a *node) bool {
	return a.Kind == columnar.Text && !a.JSON && a.constant == nil && a.column == nil
}

// testAsNumber applies a test to text as an integer, which keeps every digit, or failing that as a float.
func testAsNumber(text *node, test func(*node) (*node, error)) (*node, error) {
	whole, real := signed(64), plain(columnar.Float)
	whole.lenient = true
	real.otherwise = badInput("text that is compared with a number is not one").suggest("TRY_CAST(… AS double) gives null for such text")
	notNull := map1(textType, text, func(_ *frame, x string) (string, bool) { return x, x != "null" }) // JSON's
	exact, err := test(castString(text, whole))
	if err != nil {
		return nil, err
	}
	inexact, err := test(castString(notNull, real))
	if err != nil {
		return nil, err
	}
	return choose(boolType, []branch{{value: exact}, {value: inexact}}), nil
}

// widened keeps a narrow float from narrowing the other side of a comparison.
func widened(a *node) *node {
	if a.Kind != columnar.Float || a.Type == floatType {
		return a
	}
	return retyped(floatType, a)
}

func comparePairs(r Relation, a, b *node) (*node, error) {
	switch {
	case a.Kind == columnar.List && isComparable(a.Type):
		return mapRows(boolType, []*node{a, b}, func(row *row) (uint8, bool) {
			return r.holds(row.compare(&a.Type, row.value(0), row.value(1)))
		}), nil
	case !a.IsOrdered():
		return nil, mismatch(a, b)
	case a.Kind == columnar.Bool:
		return map2(boolType, a, b, func(_ *frame, x, y uint8) (uint8, bool) { return r.holds(int(x) - int(y)) }), nil
	case a.Kind == columnar.Float:
		return map2(boolType, a, b, func(_ *frame, x, y float64) (uint8, bool) {
			return r.holds(cmp.Compare(columnar.FloatRank(x), columnar.FloatRank(y)))
		}), nil
	case a.Kind == columnar.Decimal:
		return map2(boolType, a, b, func(_ *frame, x, y *big.Int) (uint8, bool) { return r.holds(x.Cmp(y)) }), nil
	case a.IsString():
		return map2(boolType, a, b, func(_ *frame, x, y string) (uint8, bool) { return r.holds(strings.Compare(x, y)) }), nil
	default:
		return map2(boolType, a, b, func(_ *frame, x, y int64) (uint8, bool) { return r.holds(cmp.Compare(x, y)) }), nil
	}
}

func compareWithConstant(r Relation, a, c *node) (*node, error) {
	if a.Kind == columnar.List && c.Kind == columnar.List && r.isEquality() {
		same, err := listEquals(a, c)
		if err != nil || r == Equal {
			return same, err
		}
		return not(same), nil
	}
	if a.Kind == columnar.List {
		return nil, mismatch(a, c)
	}
	c, err := adapt(c, a)
	if err == nil && r.isEquality() {
		err = checkWidth(a, c)
	}
	if err != nil {
		return nil, err
	}
	if a.constant != nil && (a.constant.misread != nil || c.constant.misread != nil) {
		return nil, firstError(a.constant.misread, c.constant.misread)
	}
	var n *node
	var operand columnar.Values
	switch {
	case a.Kind == columnar.Bool:
		operand.Bools = []uint8{columnar.Bit(c.constant.truth)}
		n, err = comparePairs(r, a, c)
	case a.IsString():
		operand.Strings = []string{c.constant.text}
		n = test(a, func(out []uint8, v *columnar.Values) { compareStrings(out, v.Strings, r, c.constant.text) })
	case a.Kind == columnar.Float:
		x := floatFor(a, c)
		if operand.Floats = []float64{x}; math.IsNaN(x) {
			n, err = comparePairs(r, a, floatValue(floatType, x))
		} else {
			n = test(a, func(out []uint8, v *columnar.Values) { compareEach(out, v.Floats, r, x) })
		}
	case a.Kind == columnar.Decimal:
		var steps *big.Int
		r, steps = inSteps(r, a.Type, c)
		n = map1(boolType, a, func(_ *frame, x *big.Int) (uint8, bool) { return r.holds(x.Cmp(steps)) })
		if operand.Decimals = []*big.Int{steps}; steps.BitLen() > maxDecimalBits { // it has no key
			return n, nil
		}
	default:
		var steps *big.Int
		r, steps = inSteps(r, a.Type, c)
		x := steps.Int64()
		operand.Ints = []int64{x}
		n = test(a, func(out []uint8, v *columnar.Values) { compareEach(out, v.Ints, r, x) })
	}
	if err != nil {
		return nil, err
	}
	return compared(n, a, r, func() [][]byte { return keyOf(a.Kind, operand) }), nil
}

// floatFor rounds a constant as the column's writer did, so that 0.1 finds the float32 nearest to it.
func floatFor(a, c *node) float64 {
	x := c.asFloat()
	if rounded := a.Precision.Round(x); a.column != nil && !math.IsInf(rounded, 0) {
		return rounded
	}
	return x
}

// inSteps restates a comparison with c as one with a whole number that type t can hold: n < 2.5 becomes
// n <= 2, and a constant beyond the type's range gives a relation that always holds, or never.
func inSteps(r Relation, t columnar.Type, c *node) (Relation, *big.Int) {
	always := func(outcome Relation) (Relation, *big.Int) {
		if r&outcome != 0 {
			return anyOrder, new(big.Int)
		}
		return 0, new(big.Int)
	}
	if c.constant.exact == nil {
		if math.IsInf(c.constant.float, -1) {
			return always(Greater)
		}
		return always(Less)
	}
	steps, exact := stepsOf(t, c.constant.exact)
	switch {
	case t.Kind != columnar.Decimal && !steps.IsInt64() && steps.Sign() < 0:
		return always(Greater)
	case t.Kind != columnar.Decimal && !steps.IsInt64():
		return always(Less)
	case !exact:
		return r&^Equal | r&Less<<1, steps
	default:
		return r, steps
	}
}

// compareEach is the hot loop. Greater is computed as the opposite of at most, which puts NaN above every number.
func compareEach[T cmp.Ordered](out []uint8, values []T, r Relation, c T) {
	flip := columnar.Bit(r&Greater != 0)
	if flip != 0 {
		r ^= anyOrder
	}
	out = out[:len(values)]
	switch r {
	case Equal:
		for i, x := range values {
			out[i] = columnar.Bit(x == c) ^ flip
		}
	case Less:
		for i, x := range values {
			out[i] = columnar.Bit(x < c) ^ flip
		}
	case Less | Equal:
		for i, x := range values {
			out[i] = columnar.Bit(x <= c) ^ flip
		}
	default:
		columnar.Fill(out, flip)
	}
}

// compareStrings looks at the length and the last byte first, which tell most labels apart without a call.
func compareStrings(out []uint8, values []string, r Relation, c string) {
	if !r.isEquality() || c == "" {
		compareEach(out, values, r, c)
		return
	}
	out = out[:len(values)]
	last, flip := c[len(c)-1], columnar.Bit(r != Equal)
	for i, x := range values {
		out[i] = columnar.Bit(len(x) == len(c) && x[len(x)-1] == last && x == c) ^ flip
	}
}
