package query

import (
	"context"

	"github.com/lanceql/lanceql/internal/query/fulltext"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// TextSearch asks for the rows that best match some words, and phrases in double quotes.
type TextSearch struct {
	Text string
	// Columns is nil for every string column.
	Columns []string
	// Prefix lets the last word be the start of a longer one.
	Prefix bool
	// NoIndex scans every column, with the server's own word rules.
	NoIndex bool
	// Count makes the page's Total the number of rows that match. Without it, Total is -1.
	Count bool
}

// Search ranks the rows by BM25.
func (v *View) Search(ctx context.Context, s TextSearch, r Range) (Page, error) {
	request := fulltext.Request{Text: s.Text, Prefix: s.Prefix, Columns: s.Columns, First: r.First, After: r.afterMatch(), Count: s.Count}
	if !s.NoIndex {
		request.Segments = func(column *lance.Column) []*lance.IndexSegment { return v.segments(ctx, column) }
	}
	return v.ranked(ctx, r, func(rows scan.Selection) (rank.Page, error) { return fulltext.Search(ctx, rows, request) })
}
