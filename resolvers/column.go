package resolvers

import (
	"context"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/query/aggregate"
	"github.com/lanceql/lanceql/internal/query/lancedb"
)

func (columnResolver) StoredBytes(ctx context.Context, column *graph.Column) (*int64, error) {
	bytes, err := column.Table.StoredBytes(ctx, column.Source)
	return &bytes, err
}

func (r columnResolver) Statistics(ctx context.Context, column *graph.Column, where *string, filter map[string]any) (*aggregate.Summary, error) {
	condition, err := lancedb.Compile(ctx, column.Table, orZero(where), filter)
	if err != nil {
		return nil, err
	}
	return scan(ctx, func() (*aggregate.Summary, error) {
		return r.statistics.Describe(ctx, column.Table, column.Source, condition)
	})
}

func (statisticsResolver) Histogram(_ context.Context, summary *aggregate.Summary, bins int) ([]*aggregate.Bin, error) {
	histogram, err := summary.Histogram(bins)
	return pointersTo(histogram), err
}

func (statisticsResolver) TopValues(ctx context.Context, summary *aggregate.Summary, first int) ([]*aggregate.ValueCount, error) {
	if err := requestOf(ctx).Limits.CheckFirst(first); err != nil {
		return nil, err
	}
	values, err := summary.TopValues(first)
	return pointersTo(values), err
}

// pointersTo keeps nil, which is null, apart from an empty list.
func pointersTo[T any](values []T) []*T {
	if values == nil {
		return nil
	}
	pointers := make([]*T, len(values))
	for i := range values {
		pointers[i] = &values[i]
	}
	return pointers
}
