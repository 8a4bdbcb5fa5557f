// Package lancedb offers two things that LanceDB's own engine has and this server lacks: search through a
// vector index, and all of DataFusion's SQL. Only a build with the tag lancedb links that engine; in any
// other, these functions give the server's own answers. The engine only ever picks rows.
// See docs/search.md.
package lancedb

import (
	"context"
	"errors"
	"log/slog"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

// maxMatches bounds an answer, which the binding builds whole, as JSON.
const maxMatches = 100_000

var errTooManyMatches = errors.New("too many matches")

// question is one call to the engine. It has either where or vector.
type question struct {
	where        string
	vectorColumn string
	vector       []float32
	limit        int
}

// Compile is expr.CompileContext, except that SQL which expr does not support goes to the engine, if that is
// linked and can answer for this table. If not, the error is expr's.
func Compile(ctx context.Context, t *lance.Table, where string, filter expr.Filter) (*expr.Condition, error) {
	condition, ownErr := expr.CompileContext(ctx, t, where, filter)
	if !linked || !expr.IsUnsupported(ownErr) {
		return condition, ownErr
	}
	if _, err := expr.CompileContext(ctx, t, "", filter); err != nil {
		return nil, err
	}
	matches, err := matchSQL(ctx, t, where)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, errTooManyMatches):
		return nil, errcode.New(errcode.LimitExceeded,
			"where: SQL that only LanceDB's engine supports may match at most %d rows; narrow it with AND", maxMatches).With("limit", maxMatches)
	case err != nil:
		logDeclined(ctx, t, err)
		return nil, ownErr
	case len(filter) > 0:
		matches["and"] = []any{filter}
	}
	return expr.CompileContext(ctx, t, "", matches)
}

func matchSQL(ctx context.Context, t *lance.Table, where string) (expr.Filter, error) {
	if err := checkSQL(where); err != nil {
		return nil, err
	}
	if err := checkTable(t); err != nil {
		return nil, err
	}
	// The engine ignores what follows a complete expression, and trusts scalar indices from any later writer.
	// Inside this, the first is an error and the second are not consulted.
	return pick(ctx, t, question{where: "(" + where + ") IS TRUE", limit: maxMatches + 1})
}

// Candidates asks a vector index for the offsets of about count rows near vector, in no order. metric is
// "l2", "cosine", "dot" or "hamming". It reports false when no index can answer for this version of t.
func Candidates(ctx context.Context, t *lance.Table, column *lance.Column, metric string, vector []float32, count int) ([]uint64, bool) {
	if !linked {
		return nil, false
	}
	offsets, err := searchIndex(ctx, t, column, metric, question{vectorColumn: column.Path, vector: vector, limit: count})
	if err != nil {
		logDeclined(ctx, t, err)
	}
	return offsets, err == nil
}

func searchIndex(ctx context.Context, t *lance.Table, column *lance.Column, metric string, q question) ([]uint64, error) {
	if err := checkTable(t); err != nil {
		return nil, err
	}
	if err := checkIndex(ctx, t, column, metric); err != nil {
		return nil, err
	}
	matches, err := pick(ctx, t, q)
	if err != nil {
		return nil, err
	}
	condition, err := expr.Compile(t, "", matches)
	if err != nil {
		return nil, err
	}
	page, err := query.Rows(ctx, t, query.PageRequest{Condition: condition, First: q.limit})
	return page.Offsets, err
}

// logDeclined is the only trace of the reason, since the engine's messages hold server paths.
func logDeclined(ctx context.Context, t *lance.Table, reason error) {
	slog.DebugContext(ctx, "LanceDB's engine did not answer", "table", t.Location(), "version", t.Version(), "reason", reason)
}
