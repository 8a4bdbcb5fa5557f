// Package columnar reads Arrow arrays into a few plain forms, so that conditions, sorting and statistics
// each need one kernel for a family of types and not one for every type.
package columnar

import (
	"time"
	_ "time/tzdata" // a column's zone must resolve on machines that have no zone database

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/lance"
)

// Kind is a family of Arrow types.
type Kind uint8

// The kinds, with the field of Values that holds each.
const (
	Null      Kind = iota
	Bool           // Bools
	Int            // Ints: every integer type but uint64
	Uint           // Ints, less 2^63, which keeps their order
	Float          // Floats
	Decimal        // Decimals, unscaled
	Text           // Strings
	Binary         // Strings
	Date           // Ints, in Units since 1970
	Timestamp      // Ints, in Units since 1970
	Time           // Ints, in Units since midnight
	Duration       // Ints, in Units
	List           // Spans of Items
	Map            // Spans of Keys and Items
	Blob           // Ints: the size, or -1 where the descriptor does not give it
	Opaque         // nothing but Valid: a struct, or a type that has no order
)

// Day is the Unit of a date32.
const Day = int64(24 * time.Hour)

// UnknownZone stands for a zone that the zone database lacks.
var UnknownZone = time.FixedZone("unknown", 0)

// Type is a Kind with its parameters.
type Type struct {
	Kind      Kind
	Precision Precision      // of a Float
	JSON      bool           // Text that is a JSON document
	UUID      bool           // Binary that is a UUID
	Width     int            // of Binary or Text whose values all have that many bytes, and otherwise 0
	Scale     int            // of a Decimal
	Unit      int64          // nanoseconds in one step of a temporal kind
	Zone      *time.Location // of a Timestamp; nil when it is a wall-clock time
	Key, Item *Type          // of a Map or List
}

// TypeOf is the type of the arrays that reading column gives.
func TypeOf(column *lance.Column) Type {
	t := typeOf(column.Type, column.Extension)
	for range column.ListDepth {
		item := t
		t = Type{Kind: List, Item: &item}
	}
	return t
}

// TypeOfArrow is the type of an array that has no extension.
func TypeOfArrow(t arrow.DataType) Type { return typeOf(t, "") }

// TypeOfField is the type of a field's arrays.
func TypeOfField(field arrow.Field) Type { return *typeOfField(field) }

func typeOfField(field arrow.Field) *Type {
	extension, _ := field.Metadata.GetValue("ARROW:extension:name")
	return new(typeOf(field.Type, extension))
}

func typeOf(dataType arrow.DataType, extension string) Type {
	switch extension {
	case lance.ExtensionBlob:
		return Type{Kind: Blob}
	case lance.ExtensionBFloat16:
		return Type{Kind: Float, Precision: BFloat16}
	case lance.ExtensionJSON:
		return Type{Kind: Text, JSON: true}
	}
	switch t := dataType.(type) {
	case *arrow.FixedSizeBinaryType:
		return Type{Kind: Binary, Width: t.ByteWidth, UUID: extension == cell.ExtensionUUID && t.ByteWidth == 16}
	case arrow.DecimalType:
		return Type{Kind: Decimal, Scale: int(t.GetScale())}
	case *arrow.TimestampType:
		return Type{Kind: Timestamp, Unit: int64(t.Unit.Multiplier()), Zone: zoneOf(t)}
	case *arrow.DurationType:
		return Type{Kind: Duration, Unit: int64(t.Unit.Multiplier())}
	case arrow.TemporalWithUnit:
		return Type{Kind: Time, Unit: int64(t.TimeUnit().Multiplier())}
	case *arrow.MapType:
		return Type{Kind: Map, Key: typeOfField(t.KeyField()), Item: typeOfField(t.ItemField())}
	case arrow.ListLikeType:
		return Type{Kind: List, Item: typeOfField(t.ElemField())}
	}
	if t, ok := plainTypes[dataType.ID()]; ok {
		return t
	}
	return Type{Kind: Opaque}
}

var plainTypes = map[arrow.Type]Type{
	arrow.NULL: {Kind: Null}, arrow.BOOL: {Kind: Bool},
	arrow.INT8: {Kind: Int}, arrow.INT16: {Kind: Int}, arrow.INT32: {Kind: Int}, arrow.INT64: {Kind: Int},
	arrow.UINT8: {Kind: Int}, arrow.UINT16: {Kind: Int}, arrow.UINT32: {Kind: Int}, arrow.UINT64: {Kind: Uint},
	arrow.FLOAT16: {Kind: Float, Precision: Float16}, arrow.FLOAT32: {Kind: Float, Precision: Float32}, arrow.FLOAT64: {Kind: Float},
	arrow.STRING: {Kind: Text}, arrow.LARGE_STRING: {Kind: Text}, arrow.STRING_VIEW: {Kind: Text},
	arrow.BINARY: {Kind: Binary}, arrow.LARGE_BINARY: {Kind: Binary}, arrow.BINARY_VIEW: {Kind: Binary},
	arrow.DATE32: {Kind: Date, Unit: Day}, arrow.DATE64: {Kind: Date, Unit: int64(time.Millisecond)},
}

func zoneOf(t *arrow.TimestampType) *time.Location {
	if t.TimeZone == "" {
		return nil
	}
	zone, err := t.GetZone()
	if err != nil {
		return UnknownZone
	}
	return zone
}

// IsNumber reports whether arithmetic applies.
func (t Type) IsNumber() bool { return t.Kind >= Int && t.Kind <= Decimal }

// IsTemporal reports whether values count Units.
func (t Type) IsTemporal() bool { return t.Kind >= Date && t.Kind <= Duration }

// IsInstant reports whether t is a date or a timestamp.
func (t Type) IsInstant() bool { return t.Kind == Date || t.Kind == Timestamp }

// IsString reports whether values are held in Strings.
func (t Type) IsString() bool { return t.Kind == Text || t.Kind == Binary }

// IsOrdered reports whether one value can be less than another.
func (t Type) IsOrdered() bool { return t.Kind < List && !t.JSON }

// String names the type in a message.
func (t Type) String() string {
	if t.JSON {
		return "JSON"
	}
	if t.UUID {
		return "a UUID"
	}
	return [...]string{
		"null", "a boolean", "an integer", "an integer", "a number", "a decimal", "text", "binary",
		"a date", "a timestamp", "a time", "a duration", "a list", "a map", "a blob", "a struct",
	}[t.Kind]
}

// PresenceOf returns the cheapest column that is null where this one is. For a struct that is one small field, if it has one.
func PresenceOf(column *lance.Column) *lance.Column {
	var kept *lance.Column
	for _, child := range column.Children {
		t := typeOf(child.Type, child.Extension)
		if column.Type.ID() == arrow.STRUCT && t.IsOrdered() && t.Kind != Binary && t.Kind != Null && (kept == nil || t.Kind != Text) {
			kept = child
		}
	}
	if kept == nil {
		return column.Validity()
	}
	return column.Without(func(c *lance.Column) bool { return c.Parent == column && c != kept })
}
