package query

import (
	"context"
	"slices"

	"github.com/lanceql/lanceql/internal/query/fulltext/inverted"
	"github.com/lanceql/lanceql/lance"
)

// allSegments lists the table's index segments. If the list cannot be read, there are none.
func (v *View) allSegments(ctx context.Context) []*lance.IndexSegment {
	if v.tx.config.NoIndices {
		return nil
	}
	v.listed.Do(func() { v.indexSegments, _ = v.table.IndexSegments(ctx) })
	return v.indexSegments
}

// segments lists the index segments on a column that cover any row.
func (v *View) segments(ctx context.Context, column *lance.Column) (found []*lance.IndexSegment) {
	for _, s := range v.allSegments(ctx) {
		if len(s.Covered()) > 0 && s.Column.Path == column.Path {
			found = append(found, s)
		}
	}
	return found
}

func (v *View) hasRemoteIndex(ctx context.Context) bool {
	return slices.ContainsFunc(v.allSegments(ctx), (*lance.IndexSegment).Remote)
}

// IndexedTextColumns lists the columns that have a text index, whether or not it may be used.
func (v *View) IndexedTextColumns(ctx context.Context) (paths []string) {
	segments, _ := v.table.IndexSegments(ctx) // if the list cannot be read, there are none
	for _, s := range segments {
		if s.Type == inverted.Type && v.shows(s.Column) && !slices.Contains(paths, s.Column.Path) {
			paths = append(paths, s.Column.Path)
		}
	}
	return paths
}
