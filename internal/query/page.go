package query

import (
	"context"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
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
	// depth is that of a hybrid search.
	depth uint64
}

// Position is where the page stands after one of its rows.
func (p Page) Position(row int) Position {
	position := Position{Offset: p.Offsets[row]}
	if p.Scores != nil {
		if position.Score, position.Ranking = p.Scores[row], p.depth; p.depth == 0 && !p.Exact {
			position.Ranking = 1
		}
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
	page.Page, err = asScan(ctx, v, func() (scan.Page, error) {
		if len(order) == 0 {
			return v.unsortedPage(ctx, request)
		}
		return v.sortedPage(ctx, order, request)
	})
	return page, err
}

// unsortedPage tries the next few rows first if matches are so common that they should fill the page.
func (v *View) unsortedPage(ctx context.Context, r scan.PageRequest) (scan.Page, error) {
	c, err := v.conjunction(ctx, v.terms)
	if err != nil {
		return scan.Page{}, err
	}
	if count := c.trialRows(r.Skip + int64(r.First) + 1); count > 0 {
		var start uint64
		if r.After != nil {
			start = *r.After + 1
		}
		next := new(scan.Mask)
		next.AddRange(start, min(start+uint64(count), uint64(v.table.RowCount())))
		page, err := scan.Selection{Table: v.table, Mask: v.mask, Condition: expr.Join(v.terms...)}.Within(next).Page(ctx, r)
		if err != nil || page.HasNext {
			return page, err
		}
	}
	rows, err := c.selection(ctx, false)
	if err != nil {
		return scan.Page{}, err
	}
	return rows.Page(ctx, r)
}

// CheckOrder reports, without reading, whether the rows can be sorted that way.
func (v *View) CheckOrder(order []sort.Order) error {
	return sort.Check(v.table, order, v.tx.config.Limits.MaxDepth)
}
