package resolvers

import (
	"context"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/aggregate"
	"github.com/lanceql/lanceql/internal/response"
)

// What first means when a client sends null for it.
const defaultSampleRows, defaultGroups = 50, 100

func (tableResolver) Sample(ctx context.Context, table *graph.Table, first, seed *int, where *string, filter map[string]any) (*response.Field, error) {
	view, matching, err := openWhere(ctx, table, where, filter)
	if err != nil {
		return nil, err
	}
	keys, err := matching.Sample(ctx, orDefault(first, defaultSampleRows), seed)
	if err != nil {
		return nil, err
	}
	return response.Rows(ctx, view, keys), nil
}

func (tableResolver) Aggregate(ctx context.Context, table *graph.Table, groupBy []string, where *string, filter map[string]any,
	minCount *int64, first *int,
) (*aggregate.Aggregation, error) {
	_, matching, err := openWhere(ctx, table, where, filter)
	if err != nil {
		return nil, err
	}
	return matching.Aggregate(ctx, aggregate.Request{
		GroupBy: groupBy, Measures: selectedMeasures(ctx), MinCount: orZero(minCount), First: orDefault(first, defaultGroups),
	})
}

// openWhere opens a table, and narrows it to the rows that meet the conditions.
func openWhere(ctx context.Context, table *graph.Table, where *string, filter map[string]any) (view, matching *query.View, err error) {
	if view, err = open(ctx, table); err == nil {
		matching, err = view.Where(ctx, orZero(where), filter)
	}
	return view, matching, err
}

// selectedMeasures lists what the query selects of the groups, so that the scan computes that and no more.
func selectedMeasures(ctx context.Context) (measures []aggregate.Measure) {
	operation := graphql.GetOperationContext(ctx)
	for _, groups := range graphql.CollectFieldsCtx(ctx, []string{"Aggregation"}) {
		for _, field := range graphql.CollectFields(operation, groups.Selections, []string{"Group"}) {
			function, isMeasure := aggregate.Functions[field.Name]
			if column, given := field.ArgumentMap(operation.Variables)["column"].(string); isMeasure && given {
				measures = append(measures, aggregate.Measure{Function: function, Column: column})
			}
		}
	}
	return measures
}

func orDefault[T any](pointer *T, value T) T {
	if pointer != nil {
		return *pointer
	}
	return value
}
