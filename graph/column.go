package graph

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance"
)

// Column is a column, at any depth, of an open table.
type Column struct {
	Table  *lance.Table
	Source *lance.Column
	Path   string
}

// ColumnsOf describes some columns of t.
func ColumnsOf(t *lance.Table, sources []*lance.Column) []*Column {
	columns := make([]*Column, len(sources))
	for i, source := range sources {
		columns[i] = &Column{t, source, source.Path}
	}
	return columns
}

// Name is the last part of the path.
func (c *Column) Name() string { return c.Source.Name }

// Type is the Arrow type as the writer declared it.
func (c *Column) Type() string { return fieldTypeName(c.Source.Declared) }

// Kind says how the column is best selected.
func (c *Column) Kind() ColumnKind { return KindOf(c.Source) }

// Nullable reports whether the schema allows nulls.
func (c *Column) Nullable() bool { return c.Source.Declared.Nullable }

// Metadata is the field's metadata.
func (c *Column) Metadata() any { return MetadataJSON(c.Source.Declared.Metadata.ToMap()) }

// Children are a struct's fields, a list's element or a map's entries.
func (c *Column) Children() []*Column { return ColumnsOf(c.Table, c.Source.Children) }

// BlobEncoding is nil unless the column is a blob.
func (c *Column) BlobEncoding() *BlobEncoding {
	switch c.Source.Blob {
	case lance.BlobLegacy:
		return new(BlobEncodingLegacy)
	case lance.BlobV2:
		return new(BlobEncodingV2)
	default:
		return nil
	}
}

// Dimension is nil unless the column is a vector.
func (c *Column) Dimension() *int {
	if list, ok := c.Source.Type.(*arrow.FixedSizeListType); ok && c.Kind() == ColumnKindVector {
		return new(int(list.Len()))
	}
	return nil
}

// KindOf classifies a column by the type of one of its values.
func KindOf(c *lance.Column) ColumnKind {
	if c.Blob != lance.NotBlob {
		return ColumnKindBlob
	}
	switch t := c.Type.(type) {
	case *arrow.StructType:
		return ColumnKindStruct
	case *arrow.MapType:
		return ColumnKindMap
	case *arrow.FixedSizeListType:
		element := t.Elem().ID()
		if arrow.IsFloating(element) || element == arrow.UINT8 || element == arrow.INT8 || extensionOf(t.ElemField()) == lance.ExtensionBFloat16 {
			return ColumnKindVector
		}
		return ColumnKindList
	case arrow.ListLikeType:
		return ColumnKindList
	case *arrow.BinaryType, *arrow.LargeBinaryType, *arrow.FixedSizeBinaryType:
		if c.Extension != lance.ExtensionBFloat16 {
			return ColumnKindBinary
		}
	}
	return ColumnKindScalar
}

func extensionOf(field arrow.Field) string {
	name, _ := field.Metadata.GetValue("ARROW:extension:name")
	return name
}

// fieldTypeName spells types much as pyarrow does, with floats named by their width.
func fieldTypeName(field arrow.Field) string {
	switch extension := extensionOf(field); extension {
	case lance.ExtensionBFloat16:
		return "bfloat16"
	case lance.ExtensionJSON, "lance.json":
		return "json"
	case "lance.blob.v2":
		return "extension<" + extension + ">"
	default:
		return typeName(field.Type)
	}
}

func typeName(t arrow.DataType) string {
	switch t := t.(type) {
	case *arrow.StringType:
		return "string"
	case *arrow.LargeStringType:
		return "large_string"
	case arrow.DecimalType:
		return fmt.Sprintf("decimal%d(%d, %d)", t.BitWidth(), t.GetPrecision(), t.GetScale())
	case *arrow.DictionaryType:
		return fmt.Sprintf("dictionary<values=%s, indices=%s>", typeName(t.ValueType), typeName(t.IndexType))
	case *arrow.MapType:
		return fmt.Sprintf("map<%s, %s>", fieldTypeName(t.KeyField()), fieldTypeName(t.ItemField()))
	case *arrow.FixedSizeListType:
		return fmt.Sprintf("fixed_size_list<%s>[%d]", fieldTypeName(t.ElemField()), t.Len())
	case arrow.ListLikeType:
		return fmt.Sprintf("%s<%s>", t.Name(), fieldTypeName(t.ElemField()))
	case *arrow.StructType:
		fields := make([]string, t.NumFields())
		for i, field := range t.Fields() {
			fields[i] = field.Name + ": " + fieldTypeName(field)
		}
		return "struct<" + strings.Join(fields, ", ") + ">"
	default:
		return t.String()
	}
}
