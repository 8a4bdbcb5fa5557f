package resolvers

import (
	"context"
	"encoding/json"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/response"
	"github.com/lanceql/lanceql/internal/signing"
)

// ExportURL checks the request before it signs it, so that a mistake is the query's error and not the download's.
func (r tableResolver) ExportURL(ctx context.Context, table *graph.Table, columns []string, where *string, filter map[string]any,
	orderBy []*sort.Order, first *int64, blobs graph.BlobExport, _ graph.ExportFormat, _ graph.BlobExport, _ bool,
) (*string, error) {
	view, err := open(ctx, table)
	if err != nil {
		return nil, err
	}
	request := query.ExportRequest{Columns: columns, Where: orZero(where), Filter: filter, OrderBy: orders(orderBy), First: first, Blobs: query.BlobForm(blobs)}
	if _, err := view.Export(ctx, request); err != nil {
		return nil, err
	}
	base, err := response.RequestOf(ctx).BaseURL()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, errcode.New(errcode.BadInput, "exportUrl: filter has an operand that JSON cannot hold: %w", err)
	}
	expires := r.config.Signer.Expiry(r.config.Limits.DefaultURLLifetime())
	url, err := r.config.Signer.ExportURL(base, signing.ExportClaim{Snapshot: view.Snapshot, Query: encoded, Expires: expires})
	return &url, err
}
