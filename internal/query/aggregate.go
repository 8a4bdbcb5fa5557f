package query

import (
	"context"

	"github.com/lanceql/lanceql/internal/query/aggregate"
	"github.com/lanceql/lanceql/internal/query/scan"
)

// Aggregate groups the rows, and computes the request's measures in the same scan.
func (v *View) Aggregate(ctx context.Context, r aggregate.Request) (*aggregate.Aggregation, error) {
	if err := v.tx.config.Limits.CheckFirst(r.First); err != nil {
		return nil, err
	}
	grouping, err := aggregate.Compile(v.table, r, v.tx.config.Limits.MaxDepth)
	if err != nil {
		return nil, err
	}
	return scanning(ctx, v, func(rows scan.Selection) (*aggregate.Aggregation, error) { return grouping.Run(ctx, rows) })
}
