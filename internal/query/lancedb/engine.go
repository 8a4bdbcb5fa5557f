// Package lancedb asks LanceDB's own engine for what this server lacks: all of DataFusion's SQL, and a search through
// a vector index that package ivf cannot read. Only a build with the tag lancedb links that engine; in any
// other, these functions decline, and the planner scans. The engine only ever picks rows.
// See docs/search.md.
package lancedb

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/scan"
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

// Match returns the rows of t that meet where. It returns nil if the engine is not linked, or cannot answer for t.
func Match(ctx context.Context, t *lance.Table, where string) (*scan.Mask, error) {
	if !linked {
		return nil, nil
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
	}
	return matches, nil
}

func matchSQL(ctx context.Context, t *lance.Table, where string) (*scan.Mask, error) {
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

// Source is Candidates, or nil in a build without the engine.
func Source() func(context.Context, *lance.Table, *lance.Column, string, []float32, int) *scan.Mask {
	if !linked {
		return nil
	}
	return Candidates
}

// Candidates asks a vector index for about count rows near vector. metric is L2, COSINE, DOT or HAMMING.
// It returns nil when no index can answer for this version of t.
func Candidates(ctx context.Context, t *lance.Table, column *lance.Column, metric string, vector []float32, count int) *scan.Mask {
	candidates, err := searchIndex(ctx, t, column, strings.ToLower(metric), question{vectorColumn: column.Path, vector: vector, limit: count})
	if err != nil {
		logDeclined(ctx, t, err)
	}
	return candidates
}

func searchIndex(ctx context.Context, t *lance.Table, column *lance.Column, metric string, q question) (*scan.Mask, error) {
	if err := checkTable(t); err != nil {
		return nil, err
	}
	if err := checkIndex(ctx, t, column, metric); err != nil {
		return nil, err
	}
	return pick(ctx, t, q)
}

// logDeclined is the only trace of the reason, since the engine's messages hold server paths.
func logDeclined(ctx context.Context, t *lance.Table, reason error) {
	slog.DebugContext(ctx, "LanceDB's engine did not answer", "table", t.Location(), "version", t.Version(), "reason", reason)
}
