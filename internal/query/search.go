package query

import (
	"context"

	"github.com/lanceql/lanceql/internal/query/fulltext"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
)

// TextSearch asks for the rows that best match some words.
type TextSearch struct {
	Text string
	// Columns is nil for every string column.
	Columns []string
}

// Search ranks the rows by BM25.
func (v *View) Search(ctx context.Context, s TextSearch, r Range) (Page, error) {
	request := fulltext.Request{Text: s.Text, Columns: s.Columns, First: r.First, After: r.afterMatch()}
	return v.ranked(ctx, r, func(rows scan.Selection) (rank.Page, error) { return fulltext.Search(ctx, rows, request) })
}
