package expr

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/float16"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// exported converts an expression's values to its Arrow type, and describes that. A value that the type
// cannot hold is an error, where Lance would wrap it around.
func exported(n *node) (*node, arrow.Field, error) {
	if !isComputable(n.Type) {
		if n.column == nil {
			return nil, arrow.Field{}, notComputable(n)
		}
		return n, arrow.Field{Type: n.column.Type, Nullable: true}, nil
	}
	field := arrow.Field{Type: arrowTypeOf(n), Nullable: true}
	switch {
	case n.JSON:
		field.Metadata = arrow.NewMetadata([]string{"ARROW:extension:name"}, []string{lance.ExtensionJSON})
	case n.UUID:
		field.Metadata = arrow.NewMetadata([]string{"ARROW:extension:name"}, []string{cell.ExtensionUUID})
	}
	if n.column != nil && n.declared == nil {
		return n, field, nil
	}
	return inArrowType(n, field.Type), field, nil
}

// inArrowType converts n to a type that declare has accepted.
func inArrowType(n *node, t arrow.DataType) *node {
	switch to := targetOf(t); {
	case n.isNull() || n.Kind == columnar.Null:
		return n
	case n.Kind == columnar.List:
		converted, _ := mapItems(n, func(item *node) (*node, error) { return inArrowType(item, t.(arrow.ListLikeType).Elem()), nil })
		return converted
	case n.IsTemporal():
		return inUnit(n, to.Type)
	case n.IsNumber():
		to.otherwise = badInput("a result is out of the range of its type, %s", t).suggest("convert first, as in CAST(n AS bigint) * 2")
		return castNumber(n, to)
	default:
		return n
	}
}

func isComputable(t columnar.Type) bool {
	if t.Kind == columnar.List || t.Kind == columnar.Map {
		return isComputable(*t.Item) && (t.Key == nil || isComputable(*t.Key))
	}
	return t.Kind != columnar.Blob && t.Kind != columnar.Opaque
}

func notComputable(n *node) *mistake {
	return unsupported("a computed value that is or holds a struct or a blob").suggest("%s", usage(n))
}

// targetOf is what a cast to an Arrow type converts to.
func targetOf(t arrow.DataType) target {
	to := target{Type: columnar.TypeOfArrow(t)}
	switch decimal, isDecimal := t.(arrow.DecimalType); {
	case isDecimal:
		to.digits = int(decimal.GetPrecision())
	case to.Kind == columnar.Int && arrow.IsSignedInteger(t.ID()):
		to = signed(bitsOf(t))
	case to.Kind == columnar.Int:
		to = unsigned(bitsOf(t))
	}
	to.declared = t
	return to
}

func bitsOf(t arrow.DataType) int { return t.(arrow.FixedWidthDataType).BitWidth() }

// arrowTypeOf is the type that Lance gives n's values.
func arrowTypeOf(n *node) arrow.DataType {
	switch {
	case n.declared != nil:
		return n.declared
	case n.column == nil || !isComputable(n.Type):
		return widestArrowType(n.Type)
	}
	t := computedForm(arrow.Field{Type: n.column.Type}, n.column.Extension)
	for range n.column.ListDepth {
		t = arrow.ListOf(t)
	}
	return t
}

// computedForm leaves out the names and the metadata of a type's children, and widens what only an extension can hold.
func computedForm(field arrow.Field, extension string) arrow.DataType {
	child := func(field arrow.Field) arrow.DataType {
		extension, _ := field.Metadata.GetValue("ARROW:extension:name")
		return computedForm(field, extension)
	}
	switch t := field.Type.(type) {
	case *arrow.MapType:
		return arrow.MapOf(child(t.KeyField()), child(t.ItemField()))
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOf(t.Len(), child(t.ElemField()))
	case *arrow.LargeListType:
		return arrow.LargeListOf(child(t.ElemField()))
	case arrow.ListLikeType:
		return arrow.ListOf(child(t.ElemField()))
	case *arrow.Decimal32Type, *arrow.Decimal64Type:
		decimal := t.(arrow.DecimalType)
		return decimalType(int(decimal.GetPrecision()), int(decimal.GetScale()))
	}
	if extension == lance.ExtensionBFloat16 {
		return arrow.PrimitiveTypes.Float32
	}
	return field.Type
}

const decimal128Digits, decimal256Digits = 38, 76

func decimalType(digits, scale int) arrow.DataType {
	if digits = max(digits, scale); digits > decimal128Digits {
		return &arrow.Decimal256Type{Precision: int32(min(digits, decimal256Digits)), Scale: int32(min(scale, decimal256Digits))}
	}
	return &arrow.Decimal128Type{Precision: int32(digits), Scale: int32(scale)}
}

var plainArrowTypes = map[columnar.Kind]arrow.DataType{
	columnar.Bool: arrow.FixedWidthTypes.Boolean, columnar.Int: arrow.PrimitiveTypes.Int64, columnar.Uint: arrow.PrimitiveTypes.Uint64,
	columnar.Text: arrow.BinaryTypes.String, columnar.Binary: arrow.BinaryTypes.Binary, columnar.Date: arrow.FixedWidthTypes.Date32,
	columnar.Null: arrow.Null, columnar.Blob: arrow.Null, columnar.Opaque: arrow.Null,
}

// widestArrowType holds any value of type t.
func widestArrowType(t columnar.Type) arrow.DataType {
	unit := arrow.Second
	for t.Unit > 0 && int64(unit.Multiplier()) > t.Unit {
		unit++
	}
	switch {
	case t.Kind == columnar.Float:
		return [...]arrow.DataType{arrow.PrimitiveTypes.Float64, arrow.PrimitiveTypes.Float32, arrow.FixedWidthTypes.Float16, arrow.PrimitiveTypes.Float32}[t.Precision]
	case t.Kind == columnar.Decimal:
		return decimalType(decimal128Digits, t.Scale)
	case t.Kind == columnar.Binary && t.Width > 0:
		return &arrow.FixedSizeBinaryType{ByteWidth: t.Width}
	case t.Kind == columnar.Date && t.Unit != columnar.Day:
		return arrow.FixedWidthTypes.Date64
	case t.Kind == columnar.Timestamp && t.Zone != nil:
		return &arrow.TimestampType{Unit: unit, TimeZone: t.Zone.String()}
	case t.Kind == columnar.Timestamp:
		return &arrow.TimestampType{Unit: unit}
	case t.Kind == columnar.Time && t.Unit >= int64(time.Millisecond):
		return &arrow.Time32Type{Unit: unit}
	case t.Kind == columnar.Time:
		return &arrow.Time64Type{Unit: unit}
	case t.Kind == columnar.Duration:
		return &arrow.DurationType{Unit: unit}
	case t.Kind == columnar.List:
		return arrow.ListOf(widestArrowType(*t.Item))
	case t.Kind == columnar.Map:
		return arrow.MapOf(widestArrowType(*t.Key), widestArrowType(*t.Item))
	default:
		return plainArrowTypes[t.Kind]
	}
}

// arrowBytes is at least the memory that value i of v takes in an array.
func arrowBytes(t *columnar.Type, v *columnar.Values, i int) int64 {
	bytes := int64(9)
	switch {
	case t.Kind == columnar.Decimal:
		bytes += 24
	case v.Valid[i] == 0:
	case t.IsString():
		bytes += int64(len(v.Strings[i]))
	case t.Item != nil:
		for j := v.Spans[i].Start; j < v.Spans[i].End; j++ {
			if bytes += arrowBytes(t.Item, v.Items, j); t.Key != nil {
				bytes += arrowBytes(t.Key, v.Keys, j)
			}
		}
	}
	return bytes
}

// appendArrow appends value i of v, which the builder's type holds.
func appendArrow(builder array.Builder, t *columnar.Type, v *columnar.Values, i int) {
	if v.Valid[i] == 0 {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		b.Append(v.Bools[i] != 0)
	case *array.Float64Builder:
		b.Append(v.Floats[i])
	case *array.Float32Builder:
		b.Append(float32(v.Floats[i]))
	case *array.Float16Builder:
		b.Append(float16.FromBits(uint16(columnar.Float16.Bits(v.Floats[i]))))
	case *array.Decimal128Builder:
		b.Append(decimal128.FromBigInt(v.Decimals[i]))
	case *array.Decimal256Builder:
		b.Append(decimal256.FromBigInt(v.Decimals[i]))
	case interface{ Append(string) }:
		b.Append(v.Strings[i])
	case interface{ Append([]byte) }:
		b.Append(bytesOf(v.Strings[i]))
	case *array.MapBuilder:
		b.Append(true)
		for j := v.Spans[i].Start; j < v.Spans[i].End; j++ {
			appendArrow(b.KeyBuilder(), t.Key, v.Keys, j)
			appendArrow(b.ItemBuilder(), t.Item, v.Items, j)
		}
	case array.ListLikeBuilder:
		b.Append(true)
		for j := v.Spans[i].Start; j < v.Spans[i].End; j++ {
			appendArrow(b.ValueBuilder(), t.Item, v.Items, j)
		}
	default:
		x := v.Ints[i]
		if t.Kind == columnar.Uint {
			x ^= columnar.UintBias
		}
		_ = appendInt[int64](b, x) || appendInt[int32](b, x) || appendInt[uint64](b, x) || appendInt[uint32](b, x) ||
			appendInt[int16](b, x) || appendInt[uint16](b, x) || appendInt[int8](b, x) || appendInt[uint8](b, x) ||
			appendInt[arrow.Timestamp](b, x) || appendInt[arrow.Date32](b, x) || appendInt[arrow.Date64](b, x) ||
			appendInt[arrow.Time32](b, x) || appendInt[arrow.Time64](b, x) || appendInt[arrow.Duration](b, x)
	}
}

// appendInt reports whether the builder is one of T.
func appendInt[T arrow.IntType | arrow.UintType](builder array.Builder, x int64) bool {
	b, ok := builder.(interface{ Append(T) })
	if ok {
		b.Append(T(x))
	}
	return ok
}
