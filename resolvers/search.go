package resolvers

import (
	"context"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/nearest"
	"github.com/lanceql/lanceql/internal/response"
)

func (tableResolver) Nearest(ctx context.Context, table *graph.Table, column string, vector []float64, likeRowID *uint64,
	first *int, after *string, metric graph.Metric, where *string, filter map[string]any, approximate bool, probes, refine *int,
) (*response.Field, error) {
	question := []any{column, vector, likeRowID, metric, approximate}
	if probes != nil || refine != nil { // without them, the cursors of earlier releases still fit
		question = append(question, probes, refine)
	}
	p, err := newRanking(ctx, table, first, after, where, filter, question...)
	if err != nil {
		return nil, err
	}
	search := query.VectorSearch{
		Column: column, Vector: vector, LikeRowID: likeRowID, Metric: nearest.Metric(metric), Approximate: approximate, Probes: probes, Refine: refine,
	}
	return matches(ctx, p, false, func() (query.Page, error) { return p.Matching.Nearest(ctx, search, p.Range) })
}

func (tableResolver) Search(ctx context.Context, table *graph.Table, text string, columns []string,
	first *int, after, where *string, filter map[string]any, prefix, useIndex bool,
) (*response.Field, error) {
	question := []any{text, columns}
	if prefix || !useIndex { // likewise
		question = append(question, prefix, useIndex)
	}
	p, err := newRanking(ctx, table, first, after, where, filter, question...)
	if err != nil {
		return nil, err
	}
	counts := graphql.FieldRequested(ctx, "totalCount")
	// A cursor's score means nothing under another ranking, so one that a scan gave is continued by a scan.
	scanned := p.After != nil && p.After.Ranking == 0
	search := query.TextSearch{Text: text, Columns: columns, Prefix: prefix, NoIndex: !useIndex || scanned, Count: counts}
	return matches(ctx, p, counts, func() (query.Page, error) {
		page, err := p.Matching.Search(ctx, search, p.Range)
		if err == nil && p.After != nil && page.Exact != scanned {
			err = errcode.New(errcode.Gone, "after: the index that ranked this cursor's page can no longer be used; start again without after")
		}
		return page, err
	})
}

func (tableResolver) Hybrid(ctx context.Context, table *graph.Table, text string, columns []string, column string, vector []float64,
	metric graph.Metric, approximate bool, first *int, after, where *string, filter map[string]any, probes, refine *int,
) (*response.Field, error) {
	words := query.TextSearch{Text: text, Columns: columns}
	near := query.VectorSearch{Column: column, Vector: vector, Metric: nearest.Metric(metric), Approximate: approximate, Probes: probes, Refine: refine}
	p, err := newRanking(ctx, table, first, after, where, filter, text, columns, column, vector, metric, approximate, probes, refine)
	if err != nil {
		return nil, err
	}
	return matches(ctx, p, false, func() (query.Page, error) { return p.Matching.Hybrid(ctx, words, near, p.Range) })
}

// defaultMatches is the schema's size of a page of matches, for a first that is null.
const defaultMatches = 10

// newRanking opens a search. question is whatever else decides which rows come, and in what order.
func newRanking(ctx context.Context, table *graph.Table, first *int, after, where *string, filter map[string]any, question ...any) (*query.Pager, error) {
	c := connectionOf(ctx, table, where, filter)
	c.Question, c.Paging = question, query.Paging{First: first, After: after, DefaultSize: defaultMatches}
	return txOf(ctx).NewRanking(ctx, c)
}

func matches(ctx context.Context, p *query.Pager, counts bool, search func() (query.Page, error)) (*response.Field, error) {
	page, err := p.Find(counts, search)
	if err != nil {
		return nil, err
	}
	return response.MatchConnection(ctx, p, &response.Page{Page: page}), nil
}
