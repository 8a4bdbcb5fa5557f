package query

import (
	"context"

	"github.com/lanceql/lanceql/lance"
)

// segments lists the index segments on a column that cover any row. If the list cannot be read, there are none.
func (v *View) segments(ctx context.Context, column *lance.Column) (found []*lance.IndexSegment) {
	if v.tx.config.NoIndices {
		return nil
	}
	all, _ := v.table.IndexSegments(ctx)
	for _, s := range all {
		if len(s.Covered()) > 0 && s.Column.Path == column.Path {
			found = append(found, s)
		}
	}
	return found
}
