package query

import (
	"context"

	"github.com/lanceql/lanceql/internal/query/lancedb"
	"github.com/lanceql/lanceql/internal/query/nearest"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
)

// VectorSearch asks for the rows nearest to Vector, or to the row LikeRowID.
type VectorSearch struct {
	Column string
	// Vector may hold several vectors, end to end, for a multivector column.
	Vector    []float64
	LikeRowID *uint64
	Metric    nearest.Metric
	// Approximate lets a vector index choose the candidates.
	Approximate bool
	// Probes is the least number of the index's partitions to search, and Refine how many times the page to measure
	// exactly. Each is nil for a default that suits the index.
	Probes, Refine *int
}

// Nearest ranks the rows by their distance. The row that they are to be like need not meet the condition of Where.
func (v *View) Nearest(ctx context.Context, s VectorSearch, r Range) (Page, error) {
	request := nearest.Request{Column: s.Column, Vector: s.Vector, LikeRowID: s.LikeRowID, Metric: s.Metric, First: r.First, After: r.afterMatch()}
	request.Probes, request.Refine, request.Visible = s.Probes, s.Refine, v.allowed
	if column, err := v.table.Column(s.Column); err == nil && s.Approximate && !v.tx.config.NoIndices {
		request.Segments, request.Candidates = v.segments(ctx, column), lancedb.Source()
	}
	defer nearest.Prefetch(ctx, v.table, request, !v.isWholeTable())()
	return v.ranked(ctx, r, func(rows scan.Selection) (rank.Page, error) { return nearest.Find(ctx, rows, request) })
}
