package typed

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/lance"
)

// Kind is the sort of GraphQL type that a value has.
type Kind uint8

// The kinds. A map is a list of structs of a key and a value.
const (
	Scalar Kind = iota
	Media
	List
	Struct
)

// Cell describes the values at one place in a column's type.
type Cell struct {
	// Column is nil inside a vector, which is read whole.
	Column *lance.Column
	// Name is the place's own, among the fields of its struct.
	Name      string
	Type      arrow.DataType
	Extension string
	Nullable  bool
}

// CellOf describes a column's own values.
func CellOf(c *lance.Column) Cell {
	return Cell{Column: c, Name: c.Name, Type: c.Type, Extension: c.Extension, Nullable: c.Declared.Nullable || c.Type.ID() == arrow.NULL}
}

// Kind says which of Element, Fields and Scalar describes the values further.
func (c Cell) Kind() Kind {
	_, isList := c.Type.(arrow.ListLikeType)
	switch id := c.Type.ID(); {
	case isList:
		return List
	case c.Column == nil:
		return Scalar
	case c.Column.Blob != lance.NotBlob, c.Scalar() == "Base64":
		return Media
	case id == arrow.STRUCT && len(c.Column.Children) > 0:
		return Struct
	}
	return Scalar
}

// Element describes the elements of a List.
func (c Cell) Element() Cell {
	if c.Column != nil && len(c.Column.Children) == 1 {
		element := CellOf(c.Column.Children[0])
		element.Nullable = element.Nullable && c.Type.ID() != arrow.MAP
		return element
	}
	field := c.Type.(arrow.ListLikeType).ElemField()
	extension, _ := field.Metadata.GetValue("ARROW:extension:name")
	return Cell{Name: field.Name, Type: field.Type, Extension: extension, Nullable: field.Nullable || field.Type.ID() == arrow.NULL}
}

// Fields describes the fields of a Struct. Those of a map's entry are key and value, whatever the writer called them.
func (c Cell) Fields() []Cell {
	fields := cellsOf(c.Column.Children)
	if parent := c.Column.Parent; parent != nil && parent.Type.ID() == arrow.MAP && len(fields) == 2 {
		fields[0].Name, fields[1].Name = "key", "value"
	}
	return fields
}

func cellsOf(columns []*lance.Column) []Cell {
	cells := make([]Cell, len(columns))
	for i, column := range columns {
		cells[i] = CellOf(column)
	}
	return cells
}

// Scalar names the GraphQL scalar that holds the values' JSON form.
func (c Cell) Scalar() string {
	switch id := c.Type.ID(); {
	case c.Extension == lance.ExtensionJSON:
		return "JSON"
	case c.Extension == cell.ExtensionUUID && arrow.TypeEqual(c.Type, &arrow.FixedSizeBinaryType{ByteWidth: 16}):
		return "UUID"
	case c.Extension == lance.ExtensionBFloat16, arrow.IsFloating(id):
		return "Float"
	case id == arrow.UINT32, id == arrow.INT64, id == arrow.UINT64, id == arrow.DURATION:
		return "Int64"
	case arrow.IsInteger(id):
		return "Int"
	case arrow.IsDecimal(id):
		return "Decimal"
	case id == arrow.BOOL:
		return "Boolean"
	case id == arrow.STRING, id == arrow.LARGE_STRING:
		return "String"
	case id == arrow.BINARY, id == arrow.LARGE_BINARY, id == arrow.FIXED_SIZE_BINARY:
		return "Base64"
	case id == arrow.DATE32, id == arrow.DATE64:
		return "Date"
	case id == arrow.TIME32, id == arrow.TIME64:
		return "Time"
	case id == arrow.TIMESTAMP && c.Type.(*arrow.TimestampType).TimeZone == "":
		return "LocalDateTime"
	case id == arrow.TIMESTAMP:
		return "DateTime"
	}
	return "JSON"
}
