package schema

import (
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

// Lance spells a type as text, with colons between its parameters: "timestamp:us:Europe/Paris",
// "decimal:128:10:2", "dict:string:int32:false", "fixed_size_list:float:128".

var plainTypes = map[string]arrow.DataType{
	"null": arrow.Null, "bool": arrow.FixedWidthTypes.Boolean,
	"int8": arrow.PrimitiveTypes.Int8, "uint8": arrow.PrimitiveTypes.Uint8,
	"int16": arrow.PrimitiveTypes.Int16, "uint16": arrow.PrimitiveTypes.Uint16,
	"int32": arrow.PrimitiveTypes.Int32, "uint32": arrow.PrimitiveTypes.Uint32,
	"int64": arrow.PrimitiveTypes.Int64, "uint64": arrow.PrimitiveTypes.Uint64,
	"halffloat": arrow.FixedWidthTypes.Float16, "float": arrow.PrimitiveTypes.Float32, "double": arrow.PrimitiveTypes.Float64,
	"string": arrow.BinaryTypes.String, "large_string": arrow.BinaryTypes.LargeString,
	"binary": arrow.BinaryTypes.Binary, "large_binary": arrow.BinaryTypes.LargeBinary, "json": arrow.BinaryTypes.LargeBinary,
	"date32:day": arrow.FixedWidthTypes.Date32, "date64:ms": arrow.FixedWidthTypes.Date64,
	"time32:s": arrow.FixedWidthTypes.Time32s, "time32:ms": arrow.FixedWidthTypes.Time32ms,
	"time64:us": arrow.FixedWidthTypes.Time64us, "time64:ns": arrow.FixedWidthTypes.Time64ns,
	"duration:s": arrow.FixedWidthTypes.Duration_s, "duration:ms": arrow.FixedWidthTypes.Duration_ms,
	"duration:us": arrow.FixedWidthTypes.Duration_us, "duration:ns": arrow.FixedWidthTypes.Duration_ns,
	ExtensionBFloat16: &arrow.FixedSizeBinaryType{ByteWidth: 2},
}

var timeUnits = map[string]arrow.TimeUnit{
	"s": arrow.Second, "ms": arrow.Millisecond, "us": arrow.Microsecond, "ns": arrow.Nanosecond,
}

// maxTypeLength bounds the recursion over a type's text.
const maxTypeLength = 1000

// typed returns a nameless field of a logical type.
func typed(logical string, children []*Field) *Field {
	head, parameters, _ := strings.Cut(logical, ":")
	var f *Field
	switch {
	case len(logical) > maxTypeLength:
		return unsupported("a type with so long a name")
	case head == "fixed_size_list":
		f = fixedList(parameters, children)
	case head == "dict":
		f = dictionary(parameters)
	default:
		if f = nested(logical, children); f == nil {
			f = scalar(scalarType(logical))
		}
	}
	if f == nil {
		return unsupported("the type " + strconv.Quote(logical))
	}
	return f
}

func unsupported(what string) *Field {
	f := scalar(arrow.Null)
	f.Unsupported = fault.Unsupported("%s is not supported", what)
	return f
}

func scalar(dataType arrow.DataType) *Field {
	if dataType == nil {
		return nil
	}
	f := &Field{}
	f.Declared.Type, f.Read.Type = dataType, dataType
	switch t := dataType.(type) {
	case *arrow.NullType:
		f.Kind = Null
	case *arrow.BooleanType:
		f.Kind, f.Width = Bool, 1
	case arrow.FixedWidthDataType:
		f.Kind, f.Width = Fixed, t.Bytes()
	default:
		f.Kind = Bytes
	}
	return f
}

func scalarType(logical string) arrow.DataType {
	if dataType, ok := plainTypes[logical]; ok {
		return dataType
	}
	head, parameters, _ := strings.Cut(logical, ":")
	switch head {
	case "fixed_size_binary":
		if width, ok := count(parameters); ok {
			return &arrow.FixedSizeBinaryType{ByteWidth: width}
		}
	case "timestamp":
		name, zone, _ := strings.Cut(parameters, ":")
		if zone == "-" {
			zone = ""
		}
		if unit, ok := timeUnits[name]; ok {
			return &arrow.TimestampType{Unit: unit, TimeZone: zone}
		}
	case "decimal":
		return decimalType(strings.Split(parameters, ":"))
	}
	return nil
}

func count(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	return int(n), err == nil
}

func decimalType(parts []string) arrow.DataType {
	if len(parts) != 3 {
		return nil
	}
	precision, ok := count(parts[1])
	scale, err := strconv.ParseInt(parts[2], 10, 8)
	switch {
	case !ok || err != nil || precision == 0:
	case parts[0] == "128" && precision <= 38:
		return &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}
	case parts[0] == "256" && precision <= 76:
		return &arrow.Decimal256Type{Precision: int32(precision), Scale: int32(scale)}
	}
	return nil
}

// cutLast splits at the last colon, since the part before it may hold more.
func cutLast(text string) (before, after string) {
	i := strings.LastIndexByte(text, ':')
	return text[:max(i, 0)], text[i+1:]
}

// dictionary parses "<value type>:<index type>:<ordered>".
func dictionary(parameters string) *Field {
	types, _ := cutLast(parameters)
	values, indices := cutLast(types)
	f, indexType := typed(values, nil), plainTypes[indices]
	if f.Unsupported != nil || !f.IsLeaf() || f.Kind == Struct || indexType == nil || !arrow.IsInteger(indexType.ID()) {
		return nil
	}
	f.IsDictionary = true
	f.Declared.Type = &arrow.DictionaryType{IndexType: indexType, ValueType: f.Read.Type}
	return f
}

// fixedList parses "<item type>:<dimension>". Only a list of structs has its item in the schema.
func fixedList(parameters string, children []*Field) *Field {
	itemType, size := cutLast(parameters)
	dimension, ok := count(size)
	if !ok || dimension == 0 {
		return nil
	}
	f := &Field{Kind: FixedList, Dimension: dimension, Children: children}
	if len(children) != 1 || children[0].IsLeaf() && children[0].Kind != Struct {
		item := Primitive("item", itemType)
		if item.Width == 0 && item.Kind != Null || int64(item.Width)*int64(dimension) > math.MaxInt32 {
			return nil
		}
		if itemType == ExtensionBFloat16 {
			item.Read.Metadata = sorted(map[string]string{ExtensionKey: itemType, "ARROW:extension:metadata": ""})
			item.Declared = item.Read
		}
		f.Children, f.Whole, f.Width = []*Field{item}, true, item.Width*dimension
	}
	f.deriveNested()
	return f
}

func nested(logical string, children []*Field) *Field {
	f := &Field{Kind: List, Children: children}
	switch name := strings.TrimSuffix(logical, ".struct"); {
	case name == "struct":
		f.Kind = Struct
	case len(children) != 1:
		return nil
	case name == "list":
		f.Read.Type = &arrow.ListType{}
	case name == "large_list":
		f.Read.Type = &arrow.LargeListType{}
	case name == "map" && children[0].Kind == Struct && len(children[0].Children) == 2:
		f.Read.Type = &arrow.MapType{}
	default:
		return nil
	}
	f.deriveNested()
	return f
}

// deriveNested computes a nested field's types from its children's.
func (f *Field) deriveNested() {
	declared, read := make([]arrow.Field, len(f.Children)), make([]arrow.Field, len(f.Children))
	f.Unsupported, f.HasReferences = nil, false
	for i, child := range f.Children {
		f.HasReferences = f.HasReferences || child.HasReferences
		declared[i], read[i] = child.Declared, child.Read
		if child.Unsupported != nil {
			f.Unsupported = child.Unsupported
		}
	}
	f.Declared.Type, f.Read.Type = f.nestedType(declared), f.nestedType(read)
}

func (f *Field) nestedType(children []arrow.Field) arrow.DataType {
	switch f.Kind {
	case Struct:
		return arrow.StructOf(children...)
	case FixedList:
		return arrow.FixedSizeListOfField(int32(f.Dimension), children[0])
	}
	switch f.Read.Type.ID() {
	case arrow.LARGE_LIST:
		return arrow.LargeListOfField(children[0])
	case arrow.MAP:
		// A map that has lost its keys or its values to a projection is a plain list.
		if entry, ok := children[0].Type.(*arrow.StructType); ok && entry.NumFields() == 2 {
			key := entry.Field(0)
			key.Nullable = false
			return arrow.MapOfFields(key, entry.Field(1))
		}
	}
	return arrow.ListOfField(children[0])
}
