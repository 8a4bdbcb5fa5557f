package response

import (
	"context"

	"github.com/lanceql/lanceql/internal/query"
)

// FoundRows is Rows for a list whose rows are known to be there, and so may not be null.
func FoundRows(ctx context.Context, view *query.View, keys query.Keys) *Field {
	set := newRowSet(ctx, view, keys)
	row := set.compileRow(ctx, currentField(ctx))
	return newField(ctx, set, func(o *output) error { return o.list(len(keys.Values), true, row) })
}
