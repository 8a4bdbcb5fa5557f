package resolvers

import (
	"context"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/response"
)

func (r tableResolver) ExportURL(ctx context.Context, table *graph.Table, columns []string, where *string, filter map[string]any,
	orderBy []*sort.Order, first *int64, blobs graph.BlobExport, format graph.ExportFormat, binary graph.BlobExport, rowID bool,
	computed []*query.ComputedColumn,
) (*string, error) {
	view, err := open(ctx, table)
	if err != nil {
		return nil, err
	}
	base, err := response.RequestOf(ctx).BaseURL()
	if err != nil {
		return nil, err
	}
	request := query.ExportRequest{
		Columns: columns, Where: orZero(where), Filter: filter, OrderBy: orders(orderBy), First: first,
		Format: query.ExportFormat(format), Blobs: query.BlobForm(blobs), Binary: query.BlobForm(binary), RowID: &rowID,
	}
	for _, column := range computed {
		request.Computed = append(request.Computed, *column)
	}
	url, err := view.ExportURL(ctx, request, r.config.Signer, base)
	return &url, err
}
