package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// Kernels compute in a few wide types. This file works out the Arrow type that Lance would have given the same
// result, which matters only when the values leave as an array.

// declare gives n an Arrow type, if its values convert to that.
func declare(n *node, t arrow.DataType) *node {
	if n != nil && t != nil && convertsTo(n.Type, columnar.TypeOfArrow(t)) && !arrow.TypeEqual(t, arrowTypeOf(n)) {
		n.declared = t
	}
	return n
}

func convertsTo(from, to columnar.Type) bool {
	if from.Kind == columnar.List && to.Kind == columnar.List {
		return convertsTo(*from.Item, *to.Item)
	}
	return from.Kind == to.Kind && isComputable(from) || from.IsNumber() && to.IsNumber() || from.IsInstant() && to.IsInstant()
}

// asDeclaredFloat converts an exact result that Lance has as a float, so that floor(n) / 2 keeps its half.
func asDeclaredFloat(a *node) *node {
	if a.Kind != columnar.Float && a.declared != nil && arrow.IsFloating(a.declared.ID()) {
		return toFloat(a, floatType)
	}
	return a
}

// resultType gives a function's Arrow type from its arguments, or nil for the kernel's own.
type resultType func(args []*node) arrow.DataType

func always(t arrow.DataType) resultType { return func([]*node) arrow.DataType { return t } }

var (
	int32Result  = always(arrow.PrimitiveTypes.Int32)
	uint64Result = always(arrow.PrimitiveTypes.Uint64)
	uint64List   = always(arrow.ListOf(arrow.PrimitiveTypes.Uint64))
	stringResult = always(arrow.BinaryTypes.String)
)

func isLarge(a *node) bool { return arrow.IsLargeBinaryLike(arrowTypeOf(a).ID()) }

// textResult is large text if the first argument is. It is the default, and does nothing to other results.
func textResult(args []*node) arrow.DataType {
	if len(args) > 0 && isLarge(args[0]) {
		return arrow.BinaryTypes.LargeString
	}
	return nil
}

// joinedResult is large if any argument is, and binary if any is.
func joinedResult(args []*node) arrow.DataType {
	switch {
	case !slices.ContainsFunc(args, isLarge):
		return nil
	case slices.ContainsFunc(args, isBytes):
		return arrow.BinaryTypes.LargeBinary
	default:
		return arrow.BinaryTypes.LargeString
	}
}

func textList(args []*node) arrow.DataType { return listType(textResult(args)) }

// offsetResult is as wide as the offsets of the first argument.
func offsetResult(args []*node) arrow.DataType {
	switch {
	case args[0].Item != nil:
		return arrow.PrimitiveTypes.Uint64
	case isLarge(args[0]):
		return arrow.PrimitiveTypes.Int64
	default:
		return arrow.PrimitiveTypes.Int32
	}
}

func firstResult(args []*node) arrow.DataType { return arrowTypeOf(args[0]) }
func itemResult(args []*node) arrow.DataType  { return itemArrowType(args[0]) }

func firstList(args []*node) arrow.DataType { return listLike(args[0], arrowTypeOf(args[0])) }

// listLike is a list of item that is large if a is a large list.
func listLike(a *node, item arrow.DataType) arrow.DataType {
	if item != nil && arrowTypeOf(a).ID() == arrow.LARGE_LIST {
		return arrow.LargeListOf(item)
	}
	return listType(item)
}

// itemsResult is a list that holds the items of the first argument, and the values or the items of some others.
func itemsResult(others ...int) resultType {
	return func(args []*node) arrow.DataType {
		item := itemArrowType(args[0])
		for _, i := range others {
			if i < len(args) {
				item = commonArrowType(item, arrowTypeOf(args[i]))
			}
		}
		return listLike(args[0], item)
	}
}

// commonResult holds the values of all the arguments.
func commonResult(args []*node) arrow.DataType {
	t := arrow.Null
	for _, a := range args {
		t = commonArrowType(t, arrowTypeOf(a))
	}
	return t
}

// commonList is commonResult for lists whose lengths may change.
func commonList(args []*node) arrow.DataType {
	if t, ok := commonResult(args).(*arrow.FixedSizeListType); ok {
		return arrow.ListOf(t.Elem())
	}
	return commonResult(args)
}

func listType(item arrow.DataType) arrow.DataType {
	if item == nil {
		return nil
	}
	return arrow.ListOf(item)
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
	case arrow.IsListLike(a.ID()) && arrow.IsListLike(b.ID()):
		item := commonArrowType(a.(arrow.ListLikeType).Elem(), b.(arrow.ListLikeType).Elem())
		if item != nil && (a.ID() == arrow.LARGE_LIST || b.ID() == arrow.LARGE_LIST) {
			return arrow.LargeListOf(item)
		}
		return listType(item)
	}
	p1, s1, ok1 := digitsOf(a)
	p2, s2, ok2 := digitsOf(b)
	if !ok1 || !ok2 {
		return nil
	}
	return decimalType(max(p1-s1, p2-s2)+max(s1, s2), max(s1, s2))
}

// arithmeticType is the type of a op b for integers and decimals, and otherwise nil.
func arithmeticType(op string, a, b *node) arrow.DataType {
	x, y := arrowTypeOf(a), arrowTypeOf(b)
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

// inColumnType gives a literal the type of the column beside it, if that holds it. Lance does so only for the
// outermost operator of an expression, so width * 2 is as narrow as width, and abs(width * 2) is not.
func inColumnType(a, other *node) *node {
	if a.constant == nil || a.constant.exact == nil || !a.IsNumber() || other.column == nil || !other.IsNumber() {
		return a
	}
	if other.Kind == columnar.Float {
		return toFloat(a, other.Type)
	}
	to := targetOf(arrowTypeOf(other))
	to.lenient = true
	if _, exact := stepsOf(to.Type, a.constant.exact); exact && !castNumber(a, to).isNull() {
		declare(a, to.declared)
	}
	return a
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
