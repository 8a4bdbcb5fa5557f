package query

import (
	"context"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/fulltext"
	"github.com/lanceql/lanceql/internal/query/lancedb"
	"github.com/lanceql/lanceql/internal/query/nearest"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/query/sort"
)

// Page is the rows that were found, in order. It names them by their offsets, and holds none of their columns.
type Page struct {
	scan.Page
	// Scores has one for each row of a ranking.
	Scores []float64
	// Exact is false for a ranking whose candidates an index chose.
	Exact bool
}

// Position is where the page stands after one of its rows.
func (p Page) Position(row int) Position {
	position := Position{Offset: p.Offsets[row]}
	if p.Scores != nil {
		position.Score = p.Scores[row]
	}
	return position
}

// Range says which rows of a sequence are wanted.
type Range struct {
	// After is nil for the start.
	After *Position
	First int
}

// Rows finds a page, in the table's own order if order is empty. skip is how many rows to pass over.
func (v *View) Rows(ctx context.Context, order []sort.Order, r Range, skip int64) (page Page, err error) {
	request := scan.PageRequest{Skip: min(skip, v.table.RowCount()), First: r.First}
	switch err := v.tx.config.Limits.CheckFirst(r.First); {
	case err != nil:
		return page, err
	case skip < 0:
		return page, errcode.New(errcode.BadInput, "offset must not be negative")
	case r.After == nil:
	case skip > 0:
		return page, errcode.New(errcode.BadInput, "after and offset cannot be used together; drop one of the two")
	case r.After.Offset >= uint64(v.table.RowCount()):
		return page, errcode.New(errcode.BadInput, "after: this cursor names no row of the table")
	default:
		request.After = &r.After.Offset
	}
	if len(order) == 0 && v.isWholeTable() {
		page.Page, err = scan.Selection{Table: v.table}.Page(ctx, request)
		return page, err
	}
	page.Page, err = scanning(ctx, v, func(rows scan.Selection) (scan.Page, error) {
		if len(order) == 0 {
			return rows.Page(ctx, request)
		}
		return sort.Page(ctx, rows, order, request)
	})
	return page, err
}

// CheckOrder reports, without reading, whether the rows can be sorted that way.
func (v *View) CheckOrder(order []sort.Order) error { return sort.Check(v.table, order) }

// VectorSearch asks for the rows nearest to Vector, or to the row LikeRowID.
type VectorSearch struct {
	Column string
	// Vector may hold several vectors, end to end, for a multivector column.
	Vector    []float64
	LikeRowID *uint64
	Metric    nearest.Metric
	// Approximate lets a vector index choose the candidates.
	Approximate bool
}

// Nearest ranks the rows by their distance. The row that they are to be like need not meet the condition of Where.
func (v *View) Nearest(ctx context.Context, s VectorSearch, r Range) (Page, error) {
	request := nearest.Request{Column: s.Column, Vector: s.Vector, LikeRowID: s.LikeRowID, Metric: s.Metric, First: r.First, After: r.afterMatch()}
	if s.Approximate {
		request.Candidates = lancedb.Candidates
	}
	if s.LikeRowID != nil && v.restricted {
		allowed := v
		for allowed.wider != nil {
			allowed = allowed.wider
		}
		keys, err := allowed.visibleKeys(ctx, Keys{ByRowID, []uint64{*s.LikeRowID}})
		if err != nil {
			return Page{}, err
		}
		if keys.Values[0] == absentKey {
			return Page{}, nearest.NoSuchRow(v.table, *s.LikeRowID)
		}
	}
	return v.ranked(ctx, r, func(rows scan.Selection) (rank.Page, error) { return nearest.Find(ctx, rows, request) })
}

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

func (r Range) afterMatch() *rank.Match {
	if r.After == nil {
		return nil
	}
	return &rank.Match{Offset: int64(r.After.Offset), Score: r.After.Score}
}

func (v *View) ranked(ctx context.Context, r Range, find func(scan.Selection) (rank.Page, error)) (Page, error) {
	if err := v.tx.config.Limits.CheckFirst(r.First); err != nil {
		return Page{}, err
	}
	found, err := scanning(ctx, v, find)
	page := Page{Page: scan.Page{HasNext: found.HasMore, HasPrevious: r.After != nil, Total: -1}, Exact: found.Exact}
	for _, match := range found.Matches {
		page.Offsets, page.Scores = append(page.Offsets, uint64(match.Offset)), append(page.Scores, match.Score)
	}
	return page, err
}
