package resolvers

import (
	"context"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/health"
)

func (tableResolver) Indices(ctx context.Context, table *graph.Table) ([]*graph.Index, error) {
	view, err := open(ctx, table)
	if err != nil {
		return nil, err
	}
	listed, err := health.Indices(ctx, view.Lance())
	indices := []*graph.Index{}
	for _, index := range listed {
		if roleOf(ctx) != nil { // it counts hidden rows, and an index on a hidden column has no columns here
			if index.UnindexedRowCount = nil; len(index.Columns) == 0 {
				continue
			}
		}
		indices = append(indices, &graph.Index{Index: index, View: view})
	}
	return indices, err
}

func (indexResolver) Kind(ctx context.Context, index *graph.Index) (*string, error) {
	described, err := index.View.DescribeIndex(ctx, index.Name)
	return nilIfZero(described.Kind), err
}

func (indexResolver) Metric(ctx context.Context, index *graph.Index) (*graph.Metric, error) {
	described, err := index.View.DescribeIndex(ctx, index.Name)
	return nilIfZero(graph.Metric(described.Metric)), err
}

func (indexResolver) UnusedBecause(ctx context.Context, index *graph.Index) (*string, error) {
	described, err := index.View.DescribeIndex(ctx, index.Name)
	return nilIfZero(described.UnusedBecause), err
}
