package query

import (
	"context"
	"slices"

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
	// Backward goes through the sequence from its end. The page itself is in the usual order.
	Backward bool
}

// Rows finds a page, in the table's own order if order is empty. skip is how many rows to pass over.
func (v *View) Rows(ctx context.Context, order []sort.Order, r Range, skip int64) (page Page, err error) {
	request, err := v.pageRequest(r, skip)
	switch {
	case err != nil:
	case len(order) > 0:
		page.Page, err = asScan(ctx, v, func() (scan.Page, error) { return v.sortedPage(ctx, order, request) })
	case v.needsNoScan():
		page.Page, err = pageOf(ctx, scan.Selection{Table: v.table, Mask: v.mask}, request)
	default:
		page.Page, err = asScan(ctx, v, func() (scan.Page, error) { return v.unsortedPage(ctx, request) })
	}
	if r.Backward {
		page.Page = reversed(page.Page)
	}
	return page, err
}

func (v *View) pageRequest(r Range, skip int64) (scan.PageRequest, error) {
	request := scan.PageRequest{Skip: min(skip, v.table.RowCount()), First: r.First, Backward: r.Backward}
	switch err := v.tx.config.Limits.CheckFirst(r.First); {
	case err != nil:
		return request, err
	case skip < 0:
		return request, errcode.New(errcode.BadInput, "offset must not be negative")
	case skip > 0 && (r.After != nil || r.Backward):
		return request, errcode.New(errcode.BadInput, "offset goes with neither a cursor nor last; drop one of the two")
	case r.After == nil:
	case !v.allows(r.After.Offset): // a page after a hidden row would tell where its values sort
		return request, errcode.New(errcode.BadInput, "this cursor names no row of the table")
	default:
		request.After = &r.After.Offset
	}
	return request, nil
}

// reversed turns a page of the reversed sequence into one of the sequence.
func reversed(page scan.Page) scan.Page {
	slices.Reverse(page.Offsets)
	page.HasNext, page.HasPrevious = page.HasPrevious, page.HasNext
	return page
}

// firstSpanRows is how many rows a backward page evaluates at first.
const firstSpanRows = 4 << 10

// pageOf finds a page in the table's order, or in its reverse. A scan only goes forwards, so a backward page
// collects ever longer spans of rows, each ahead of the last.
func pageOf(ctx context.Context, rows scan.Selection, r scan.PageRequest) (scan.Page, error) {
	if !r.Backward {
		return rows.Page(ctx, r)
	}
	page, end, size := scan.Page{HasPrevious: r.After != nil, Total: -1}, uint64(rows.Table.RowCount()), uint64(r.First)+1
	if r.After != nil {
		end = *r.After
	}
	if rows.Condition != nil {
		size = max(size, firstSpanRows)
	}
	for ; end > 0; size *= 2 {
		start, span := end-min(size, end), new(scan.Mask)
		span.AddRange(start, end)
		met, err := rows.Within(span).Collect(ctx)
		if err != nil {
			return scan.Page{}, err
		}
		for offsets := met.ReverseIterator(); offsets.HasNext(); {
			if page.HasNext = len(page.Offsets) == r.First; page.HasNext {
				return page, nil
			}
			page.Offsets = append(page.Offsets, offsets.Next())
		}
		end = start
	}
	return page, nil
}

// unsortedPage tries the next few rows first if matches are so common that they should fill the page.
func (v *View) unsortedPage(ctx context.Context, r scan.PageRequest) (scan.Page, error) {
	c, err := v.conjunction(ctx, v.terms)
	if err != nil {
		return scan.Page{}, err
	}
	if count := c.trialRows(r.Skip + int64(r.First) + 1); count > 0 && !r.Backward {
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
	return pageOf(ctx, rows, r)
}

// CheckOrder reports, without reading, whether the rows can be sorted that way.
func (v *View) CheckOrder(order []sort.Order) error {
	return sort.Check(v.table, order, v.tx.config.Limits.MaxDepth)
}
