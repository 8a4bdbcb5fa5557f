package resolvers

import (
	"context"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/lance"
)

// describe opens table, for a field that needs nothing more than its manifest.
func describe[T any](ctx context.Context, table *graph.Table, field func(*lance.Table) T) (value T, err error) {
	s, err := open(ctx, table)
	if err != nil {
		return value, err
	}
	return field(s.table), nil
}

func (tableResolver) Version(ctx context.Context, table *graph.Table) (*int64, error) {
	return describe(ctx, table, func(t *lance.Table) *int64 { return new(t.Version()) })
}

func (tableResolver) FormatVersion(ctx context.Context, table *graph.Table) (*string, error) {
	return describe(ctx, table, func(t *lance.Table) *string { return nilIfZero(t.FormatVersion()) })
}

func (tableResolver) RowCount(ctx context.Context, table *graph.Table) (*int64, error) {
	return describe(ctx, table, func(t *lance.Table) *int64 { return new(t.RowCount()) })
}

func (tableResolver) HasStableRowIds(ctx context.Context, table *graph.Table) (*bool, error) { // gqlgen's spelling
	return describe(ctx, table, func(t *lance.Table) *bool { return new(t.HasStableRowIDs()) })
}

func (tableResolver) Metadata(ctx context.Context, table *graph.Table) (any, error) {
	return describe(ctx, table, func(t *lance.Table) any { return graph.MetadataJSON(t.Metadata()) })
}

func (tableResolver) Columns(ctx context.Context, table *graph.Table) ([]*graph.Column, error) {
	return describe(ctx, table, func(t *lance.Table) []*graph.Column { return graph.ColumnsOf(t, t.Columns()) })
}

func (tableResolver) Column(ctx context.Context, table *graph.Table, path string) (*graph.Column, error) {
	s, err := open(ctx, table)
	if err != nil {
		return nil, err
	}
	column, err := s.table.Column(path)
	if err != nil {
		return nil, err
	}
	return &graph.Column{Table: s.table, Source: column, Path: column.Path}, nil
}

func (tableResolver) BlobColumns(ctx context.Context, table *graph.Table) ([]*graph.Column, error) {
	return describe(ctx, table, func(t *lance.Table) []*graph.Column { return appendBlobColumns([]*graph.Column{}, t, t.Columns()) })
}

func appendBlobColumns(found []*graph.Column, t *lance.Table, columns []*lance.Column) []*graph.Column {
	for _, column := range columns {
		// A list of blobs goes by its own path, which is what Row.blobs is given.
		if element := innermostElement(column); element.Blob != lance.NotBlob {
			found = append(found, &graph.Column{Table: t, Source: element, Path: column.Path})
		} else {
			found = appendBlobColumns(found, t, element.Children)
		}
	}
	return found
}

// innermostElement is column itself, unless that is a list.
func innermostElement(column *lance.Column) *lance.Column {
	for graph.KindOf(column) == graph.ColumnKindList && len(column.Children) == 1 {
		column = column.Children[0]
	}
	return column
}
