package resolvers

import (
	"context"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/query/aggregate"
	"github.com/lanceql/lanceql/internal/response"
)

func (columnResolver) StoredBytes(ctx context.Context, column *graph.Column) (*int64, error) {
	whole, err := column.View.Whole()
	if err != nil {
		return nil, err
	}
	bytes, err := whole.StoredBytes(ctx, column.Source)
	return &bytes, err
}

func (columnResolver) Statistics(ctx context.Context, column *graph.Column, where *string, filter map[string]any) (*aggregate.Summary, error) {
	matching, err := column.View.Where(ctx, orZero(where), filter)
	if err != nil {
		return nil, err
	}
	return matching.Statistics(ctx, column.Source)
}

func (statisticsResolver) Histogram(_ context.Context, summary *aggregate.Summary, bins int, round bool) ([]*aggregate.Bin, error) {
	histogram, err := summary.Histogram(bins, round)
	return pointersTo(histogram), err
}

func (statisticsResolver) TopValues(ctx context.Context, summary *aggregate.Summary, first int) ([]*aggregate.ValueCount, error) {
	if err := response.RequestOf(ctx).Limits.CheckFirst(first); err != nil {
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
