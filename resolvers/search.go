package resolvers

import (
	"context"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/fulltext"
	"github.com/lanceql/lanceql/internal/query/lancedb"
	"github.com/lanceql/lanceql/internal/query/nearest"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/server/export"
)

func (tableResolver) Nearest(ctx context.Context, table *graph.Table, column string, vector []float64, likeRowID *uint64,
	first int, after *string, metric graph.Metric, where *string, filter map[string]any, approximate bool,
) (*graph.MatchConnection, error) {
	p, err := startPage(ctx, table, first, after, where, filter, column, vector, likeRowID, metric, approximate)
	if err != nil {
		return nil, err
	}
	return nil, p.answerRanked(ctx, where, filter, func(condition *expr.Condition, after *rank.Match) (rank.Page, error) {
		return nearest.Find(ctx, p.table, nearest.Request{
			Column: column, Vector: vector, LikeRowID: likeRowID, Metric: nearest.Metric(metric), Approximate: approximate,
			Condition: condition, First: first, After: after,
		})
	})
}

func (tableResolver) Search(ctx context.Context, table *graph.Table, text string, columns []string,
	first int, after, where *string, filter map[string]any,
) (*graph.MatchConnection, error) {
	p, err := startPage(ctx, table, first, after, where, filter, text, columns)
	if err != nil {
		return nil, err
	}
	return nil, p.answerRanked(ctx, where, filter, func(condition *expr.Condition, after *rank.Match) (rank.Page, error) {
		return fulltext.Search(ctx, p.table, fulltext.Request{Text: text, Columns: columns, Condition: condition, First: first, After: after})
	})
}

// answerRanked fills the page with the matches that find ranks next.
func (p *page) answerRanked(ctx context.Context, where *string, filter expr.Filter, find func(*expr.Condition, *rank.Match) (rank.Page, error)) error {
	condition, err := lancedb.Compile(ctx, p.table, orZero(where), filter)
	if err != nil {
		return err
	}
	var after *rank.Match
	if p.after != nil {
		after = &rank.Match{Offset: int64(p.after.Offset), Score: p.after.Score}
	}
	found, err := scan(ctx, func() (rank.Page, error) { return find(condition, after) })
	if err != nil {
		return err
	}
	p.hasNext, p.hasPrevious, p.exact = found.HasMore, after != nil, found.Exact
	for _, match := range found.Matches {
		p.offsets, p.scores = append(p.offsets, uint64(match.Offset)), append(p.scores, match.Score)
	}
	return p.answer(ctx, matchConnection)
}

func (r tableResolver) ExportURL(ctx context.Context, table *graph.Table, columns []string, where *string, filter map[string]any,
	orderBy []*query.Order, first *int64, blobs graph.BlobExport,
) (*string, error) {
	s, err := open(ctx, table)
	if err != nil {
		return nil, err
	}
	request := export.Request{Columns: columns, Where: orZero(where), Filter: filter, OrderBy: orders(orderBy), First: first, Blobs: export.Blobs(blobs)}
	url, err := export.URL(ctx, r.config.Signer, s.Snapshot, s.table, request, r.config.Signer.Expiry(r.config.Limits.DefaultURLLifetime()))
	return &url, err
}
