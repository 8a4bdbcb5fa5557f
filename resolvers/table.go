package resolvers

import (
	"context"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/response"
	"github.com/lanceql/lanceql/lance"
)

// describe opens table, for a field that needs nothing more than its manifest.
func describe[T any](ctx context.Context, table *graph.Table, field func(*query.View) T) (value T, err error) {
	view, err := open(ctx, table)
	if err != nil {
		return value, err
	}
	return field(view), nil
}

func (r tableResolver) TypedName(ctx context.Context, table *graph.Table) (*string, error) {
	described, err := r.config.Typed.For(roleOf(ctx)).Table(ctx, table.Name)
	if err != nil {
		return nil, err
	}
	return &described.Field, nil
}

func (tableResolver) Version(ctx context.Context, table *graph.Table) (*int64, error) {
	return describe(ctx, table, func(v *query.View) *int64 { return new(v.Version) })
}

func (tableResolver) FormatVersion(ctx context.Context, table *graph.Table) (*string, error) {
	return describe(ctx, table, func(v *query.View) *string { return nilIfZero(v.Lance().FormatVersion()) })
}

func (tableResolver) RowCount(ctx context.Context, table *graph.Table) (*int64, error) {
	return describe(ctx, table, func(v *query.View) *int64 { return new(v.RowCount()) })
}

func (tableResolver) HasStableRowIds(ctx context.Context, table *graph.Table) (*bool, error) { // gqlgen's spelling
	return describe(ctx, table, func(v *query.View) *bool { return new(v.Lance().HasStableRowIDs()) })
}

func (tableResolver) Metadata(ctx context.Context, table *graph.Table) (any, error) {
	return describe(ctx, table, func(v *query.View) any { return response.MetadataJSON(v.Metadata()) })
}

func (tableResolver) Columns(ctx context.Context, table *graph.Table) ([]*graph.Column, error) {
	view, err := open(ctx, table)
	if err != nil {
		return nil, err
	}
	return graph.ColumnsOf(view, view.Lance().Columns()), nil
}

func (tableResolver) Column(ctx context.Context, table *graph.Table, path string) (*graph.Column, error) {
	view, err := open(ctx, table)
	if err != nil {
		return nil, err
	}
	column, err := view.Lance().Column(path)
	if err != nil {
		return nil, err
	}
	return &graph.Column{View: view, Source: column, Path: column.Path}, nil
}

func (tableResolver) BlobColumns(ctx context.Context, table *graph.Table) ([]*graph.Column, error) {
	view, err := open(ctx, table)
	if err != nil {
		return nil, err
	}
	return appendBlobColumns([]*graph.Column{}, view, view.Lance().Columns()), nil
}

func appendBlobColumns(found []*graph.Column, view *query.View, columns []*lance.Column) []*graph.Column {
	for _, column := range columns {
		// A list of blobs goes by its own path, which is what Row.blobs is given.
		if element := cell.InnermostElement(column); element.Blob != lance.NotBlob {
			found = append(found, &graph.Column{View: view, Source: element, Path: column.Path})
		} else {
			found = appendBlobColumns(found, view, element.Children)
		}
	}
	return found
}
