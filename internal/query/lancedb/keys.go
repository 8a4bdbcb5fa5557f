package lancedb

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// The binding cannot return _rowid: it turns every uint64 into the text "Unsupported type: UInt64". So the
// engine names its rows by an ordinary column, the key. The rows that hold one of the returned values
// include all of the engine's; if there are no more of them than it returned, they are the same rows.

// maxKeys is how many columns are tried. Each costs a call to the engine.
const maxKeys = 3

// pick returns exactly the rows of t that the engine answers q with.
func pick(ctx context.Context, t *lance.Table, q question) (*scan.Mask, error) {
	for _, key := range likelyKeys(t) {
		rows, err := ask(ctx, t, q, key.Name)
		if err != nil {
			return nil, err
		}
		if len(rows) > maxMatches {
			return nil, errTooManyMatches
		}
		values, ok := operands(rows, key.Name)
		if !ok {
			continue
		}
		condition, err := expr.Compile(t, "", expr.Filter{"column": key.Name, "in": values}, 1)
		if err != nil {
			return nil, err
		}
		matches, err := scan.Selection{Table: t, Condition: condition}.Collect(ctx)
		if err != nil {
			return nil, err
		}
		if matches.GetCardinality() == uint64(len(rows)) {
			return matches, nil
		}
	}
	return nil, errors.New("no int32, int64 or string column tells the engine's rows from the others")
}

// likelyKeys lists columns that the binding can return, those named like an id first, then integers.
func likelyKeys(t *lance.Table) []*lance.Column {
	var keys []*lance.Column
	for _, column := range t.Columns() {
		id := column.Declared.Type.ID()
		if (id == arrow.INT32 || id == arrow.INT64 || id == arrow.STRING) && column.Extension == "" && isPlainName(column) {
			keys = append(keys, column)
		}
	}
	slices.SortStableFunc(keys, func(a, b *lance.Column) int { return cmp.Compare(unlikeliness(a), unlikeliness(b)) })
	return keys[:min(len(keys), maxKeys)]
}

func unlikeliness(key *lance.Column) int {
	switch name := strings.ToLower(key.Name); {
	case name == "id":
		return 0
	case strings.HasSuffix(name, "id"), strings.HasSuffix(name, "key"):
		return 1
	case key.Type.ID() != arrow.STRING:
		return 2
	default:
		return 3
	}
}

// operands fails on a null, and on an integer that may have been rounded: the binding gives float64.
func operands(rows []map[string]any, key string) ([]any, bool) {
	values := make([]any, len(rows))
	for i, row := range rows {
		switch value := row[key].(type) {
		case string:
			values[i] = value
		case float64:
			if math.Abs(value) >= 1<<53 {
				return nil, false
			}
			values[i] = int64(value)
		default:
			return nil, false
		}
	}
	return values, true
}
