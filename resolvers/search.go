package resolvers

import (
	"context"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/nearest"
	"github.com/lanceql/lanceql/internal/response"
)

func (tableResolver) Nearest(ctx context.Context, table *graph.Table, column string, vector []float64, likeRowID *uint64,
	first int, after *string, metric graph.Metric, where *string, filter map[string]any, approximate bool,
) (*response.Field, error) {
	p, err := newPager(ctx, table, first, after, where, filter, column, vector, likeRowID, metric, approximate)
	if err != nil {
		return nil, err
	}
	search := query.VectorSearch{Column: column, Vector: vector, LikeRowID: likeRowID, Metric: nearest.Metric(metric), Approximate: approximate}
	return p.matches(ctx, func() (query.Page, error) { return p.matching.Nearest(ctx, search, p.Range) })
}

func (tableResolver) Search(ctx context.Context, table *graph.Table, text string, columns []string,
	first int, after, where *string, filter map[string]any,
) (*response.Field, error) {
	p, err := newPager(ctx, table, first, after, where, filter, text, columns)
	if err != nil {
		return nil, err
	}
	search := query.TextSearch{Text: text, Columns: columns}
	return p.matches(ctx, func() (query.Page, error) { return p.matching.Search(ctx, search, p.Range) })
}

func (p *pager) matches(ctx context.Context, search func() (query.Page, error)) (*response.Field, error) {
	page, err := p.find(ctx, 0, search)
	if err != nil {
		return nil, err
	}
	return response.MatchConnection(ctx, page), nil
}
