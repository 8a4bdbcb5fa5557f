package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// Kernels compute in a few wide types. This file works out the Arrow type that Lance would have given the same
// result, which matters only when the values leave as an array.

// declare gives n an Arrow type of its own family, or of another family of numbers.
func declare(n *node, t arrow.DataType) *node {
	if n != nil && t != nil && n.Kind != columnar.Null && !arrow.TypeEqual(t, arrowTypeOf(n)) {
		n.declared = t
	}
	return n
}

var (
	signedTypes   = map[int]arrow.DataType{8: arrow.PrimitiveTypes.Int8, 16: arrow.PrimitiveTypes.Int16, 32: arrow.PrimitiveTypes.Int32, 64: arrow.PrimitiveTypes.Int64}
	unsignedTypes = map[int]arrow.DataType{8: arrow.PrimitiveTypes.Uint8, 16: arrow.PrimitiveTypes.Uint16, 32: arrow.PrimitiveTypes.Uint32, 64: arrow.PrimitiveTypes.Uint64}
	// integerDigits is the precision of the decimal that holds any integer of that many bits.
	integerDigits = map[int]int{8: 3, 16: 5, 32: 10, 64: 20}
)

// digitsOf gives the precision and the scale of an integer or a decimal.
func digitsOf(t arrow.DataType) (digits, scale int, ok bool) {
	if decimal, isDecimal := t.(arrow.DecimalType); isDecimal {
		return int(decimal.GetPrecision()), int(decimal.GetScale()), true
	}
	if !arrow.IsInteger(t.ID()) {
		return 0, 0, false
	}
	return integerDigits[bitsOf(t)], 0, true
}

// commonArrowType holds the values of both types. It is nil where the kernels' own type is the answer.
func commonArrowType(a, b arrow.DataType) arrow.DataType {
	switch {
	case a == nil || b == nil:
		return nil
	case arrow.TypeEqual(a, b) || b.ID() == arrow.NULL:
		return a
	case a.ID() == arrow.NULL:
		return b
	case arrow.IsInteger(a.ID()) && arrow.IsInteger(b.ID()):
		if arrow.IsUnsignedInteger(a.ID()) {
			a, b = b, a
		}
		if arrow.IsUnsignedInteger(a.ID()) {
			return unsignedTypes[max(bitsOf(a), bitsOf(b))]
		}
		if bits := max(bitsOf(a), bitsOf(b)<<columnar.Bit(arrow.IsUnsignedInteger(b.ID()))); bits <= 64 {
			return signedTypes[bits]
		}
	case a.ID() == arrow.LARGE_STRING && b.ID() == arrow.STRING, a.ID() == arrow.STRING && b.ID() == arrow.LARGE_STRING:
		return arrow.BinaryTypes.LargeString
	}
	p1, s1, ok1 := digitsOf(a)
	p2, s2, ok2 := digitsOf(b)
	if !ok1 || !ok2 {
		return nil
	}
	return decimalType(max(p1-s1, p2-s2)+max(s1, s2), max(s1, s2))
}

// commonArrowTypeOf takes values as they were before unify.
func commonArrowTypeOf(values []*node, unified columnar.Type) arrow.DataType {
	t := arrow.DataType(arrow.Null)
	for _, v := range values {
		if v.constant != nil && v.Kind == columnar.Text && unified.Kind != columnar.Text {
			continue // it was read as a value of the others' type
		}
		t = commonArrowType(t, arrowTypeOf(v))
	}
	if t == nil || t.ID() == arrow.NULL {
		return nil
	}
	return t
}

// arithmeticType is the type of a op b for integers and decimals, and otherwise nil.
func arithmeticType(op string, a, b *node) arrow.DataType {
	x, y := operandType(a, b), operandType(b, a)
	common := commonArrowType(x, y)
	p1, s1, ok1 := digitsOf(x)
	p2, s2, ok2 := digitsOf(y)
	switch {
	case !ok1 || !ok2:
		return nil
	case arrow.IsInteger(common.ID()):
		return common
	}
	most := decimal128Digits
	if x.ID() == arrow.DECIMAL256 || y.ID() == arrow.DECIMAL256 {
		most = decimal256Digits
	}
	digits, scale := max(p1-s1, p2-s2)+max(s1, s2)+1, max(s1, s2)
	switch op {
	case "*":
		digits, scale = p1+p2+1, s1+s2
	case "/":
		digits, scale = p1+s2+quotientDigits, s1+quotientDigits
	case "%":
		digits = min(p1-s1, p2-s2) + scale
	}
	return decimalType(min(digits, most), scale)
}

// operandType gives a literal the type of the column beside it, if that holds it.
func operandType(a, other *node) arrow.DataType {
	if t := arrowTypeOf(other); a.constant != nil && a.declared == nil && other.column != nil && other.Kind != columnar.Float && a.constant.exact != nil {
		to := targetOf(t)
		to.lenient = true
		if _, exact := stepsOf(to.Type, a.constant.exact); exact && !castNumber(a, to).isNull() {
			return t
		}
	}
	return arrowTypeOf(a)
}

// itemArrowType is the type of the items of a list, or of the values of a map.
func itemArrowType(a *node) arrow.DataType {
	switch t := arrowTypeOf(a).(type) {
	case *arrow.MapType:
		return t.ItemType()
	case arrow.ListLikeType:
		return t.Elem()
	default:
		return nil
	}
}
