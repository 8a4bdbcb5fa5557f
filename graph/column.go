package graph

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/response"
	"github.com/lanceql/lanceql/lance"
)

// Column is a column, at any depth, of an open table.
type Column struct {
	View   *query.View
	Source *lance.Column
	Path   string
}

// ColumnsOf describes some columns of a view.
func ColumnsOf(view *query.View, sources []*lance.Column) []*Column {
	columns := make([]*Column, len(sources))
	for i, source := range sources {
		columns[i] = &Column{view, source, source.Path}
	}
	return columns
}

// Name is the last part of the path.
func (c *Column) Name() string { return c.Source.Name }

// Type is the Arrow type as the writer declared it.
func (c *Column) Type() string { return cell.TypeName(c.Source.Declared) }

// Kind says how the column is best selected.
func (c *Column) Kind() ColumnKind { return ColumnKind(cell.KindOf(c.Source)) }

// Nullable reports whether the schema allows nulls.
func (c *Column) Nullable() bool { return c.Source.Declared.Nullable }

// Metadata is the field's metadata.
func (c *Column) Metadata() any { return response.MetadataJSON(c.Source.Declared.Metadata.ToMap()) }

// Labels are the names of its integer values, or nil.
func (c *Column) Labels() []string { return c.View.Labels(c.Source) }

// Children are a struct's fields, a list's element or a map's entries.
func (c *Column) Children() []*Column { return ColumnsOf(c.View, c.Source.Children) }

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
