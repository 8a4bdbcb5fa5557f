package cell

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance"
)

// Kind says how a column is best selected. It is spelled as in the GraphQL enum ColumnKind.
type Kind string

// The kinds.
const (
	KindScalar Kind = "SCALAR"
	KindVector Kind = "VECTOR"
	KindBinary Kind = "BINARY"
	KindBlob   Kind = "BLOB"
	KindStruct Kind = "STRUCT"
	KindList   Kind = "LIST"
	KindMap    Kind = "MAP"
)

// KindOf classifies a column by the type of one of its values.
func KindOf(c *lance.Column) Kind {
	if c.Blob != lance.NotBlob {
		return KindBlob
	}
	switch t := c.Type.(type) {
	case *arrow.StructType:
		return KindStruct
	case *arrow.MapType:
		return KindMap
	case *arrow.FixedSizeListType:
		element := t.Elem().ID()
		if arrow.IsFloating(element) || element == arrow.UINT8 || element == arrow.INT8 || extensionOf(t.ElemField()) == lance.ExtensionBFloat16 {
			return KindVector
		}
		return KindList
	case arrow.ListLikeType:
		return KindList
	case *arrow.BinaryType, *arrow.LargeBinaryType, *arrow.FixedSizeBinaryType:
		if c.Extension != lance.ExtensionBFloat16 {
			return KindBinary
		}
	}
	return KindScalar
}

// InnermostElement is column itself, unless that is a list.
func InnermostElement(column *lance.Column) *lance.Column {
	for KindOf(column) == KindList && len(column.Children) == 1 {
		column = column.Children[0]
	}
	return column
}

// TypeName spells a field's type much as pyarrow does, with floats named by their width.
func TypeName(field arrow.Field) string {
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
		return fmt.Sprintf("map<%s, %s>", TypeName(t.KeyField()), TypeName(t.ItemField()))
	case *arrow.FixedSizeListType:
		return fmt.Sprintf("fixed_size_list<%s>[%d]", TypeName(t.ElemField()), t.Len())
	case arrow.ListLikeType:
		return fmt.Sprintf("%s<%s>", t.Name(), TypeName(t.ElemField()))
	case *arrow.StructType:
		fields := make([]string, t.NumFields())
		for i, field := range t.Fields() {
			fields[i] = field.Name + ": " + TypeName(field)
		}
		return "struct<" + strings.Join(fields, ", ") + ">"
	default:
		return t.String()
	}
}
