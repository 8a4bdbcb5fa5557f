package query

import (
	"context"
	"iter"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

// PageRequest asks for a page of rows.
type PageRequest struct {
	Condition *expr.Condition // nil: every row
	Order     []Order         // empty: the table's own order
	After     *Position       // nil: from the start
	Skip      int64           // matching rows to pass over
	First     int
}

// Page is the rows found, in order. A row's cursor is made from its offset alone.
type Page struct {
	Offsets     []uint64
	HasNext     bool
	HasPrevious bool
	// Total is what Count would return, or -1 if finding the page did not reveal it.
	Total int64
}

// Rows finds one page. Without an order it stops reading when the page is full.
func Rows(ctx context.Context, t *lance.Table, r PageRequest) (Page, error) {
	switch {
	case r.First < 0:
		return Page{}, errcode.New(errcode.BadInput, "first must not be negative")
	case r.Skip < 0:
		return Page{}, errcode.New(errcode.BadInput, "offset must not be negative")
	case r.After != nil && r.Skip > 0:
		return Page{}, errcode.New(errcode.BadInput, "after and offset cannot be used together; drop one of the two")
	case r.After != nil && r.After.Offset >= uint64(t.RowCount()):
		return Page{}, errcode.New(errcode.BadInput, "after: this cursor names no row of the table")
	}
	r.Skip = min(r.Skip, t.RowCount())
	if len(r.Order) > 0 {
		job, err := newSortJob(t, r.Condition, r.Order)
		if err != nil {
			return Page{}, err
		}
		return job.page(ctx, r)
	}
	var start int64
	if r.After != nil {
		start = int64(r.After.Offset) + 1
	}
	if r.Condition == nil {
		return plainPage(start+r.Skip, int64(r.First), t.RowCount()), nil
	}
	return filteredPage(ctx, t, r, start)
}

func plainPage(start, first, rows int64) Page {
	page := Page{Offsets: make([]uint64, min(first, rows-start)), HasNext: first < rows-start, HasPrevious: start > 0, Total: rows}
	for i := range page.Offsets {
		page.Offsets[i] = uint64(start) + uint64(i)
	}
	return page
}

func filteredPage(ctx context.Context, t *lance.Table, r PageRequest, start int64) (Page, error) {
	page := Page{HasPrevious: r.After != nil, Total: -1}
	var seen int64
	for offsets, err := range matchesFrom(ctx, t, r.Condition, start) {
		if err != nil {
			return Page{}, err
		}
		skipped := min(max(r.Skip-seen, 0), int64(len(offsets)))
		seen += int64(len(offsets))
		page.HasPrevious = page.HasPrevious || skipped > 0
		offsets = offsets[skipped:]
		room := r.First - len(page.Offsets)
		page.Offsets = append(page.Offsets, offsets[:min(room, len(offsets))]...)
		if len(offsets) > room {
			page.HasNext = true
			return page, nil
		}
	}
	if r.After == nil {
		page.Total = seen
	}
	return page, nil
}

// matchesFrom yields the matching offsets from start on, ascending. It begins with one small window, which
// fills most pages, and widens to all cores, so it never reads much more than its caller turns out to need.
func matchesFrom(ctx context.Context, t *lance.Table, cond *expr.Condition, start int64) iter.Seq2[[]uint64, error] {
	return func(yield func([]uint64, error) bool) {
		scanners := make([]scanner, Workers())
		for i := range scanners {
			scanners[i] = scanner{table: t, cond: cond}
		}
		failures := make([]error, len(scanners))
		rows, size, workers := t.RowCount(), int64(minWindowRows), int64(1)
		for start < rows {
			workers = min(workers, (rows-start+size-1)/size)
			err := parallel.Each(ctx, int(workers), int(workers), func(ctx context.Context, i int) error {
				from := start + int64(i)*size
				// A failure counts only once the rows before it have proved too few.
				_, failures[i] = scanners[i].offsets(ctx, window{from, min(from+size, rows)})
				return nil
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range workers {
				if found := scanners[i].matches; len(found) > 0 && !yield(found, nil) {
					return
				}
				if failures[i] != nil {
					yield(nil, failures[i])
					return
				}
			}
			start += workers * size
			size, workers = min(2*size, maxWindowRows), min(2*workers, int64(len(scanners)))
		}
	}
}

// Stream yields the offsets of the first limit matching rows (negative: all of them), in order, a part at a time.
// Each part is valid until the next. Memory is bounded: a large sort spills to a temporary file.
func Stream(ctx context.Context, t *lance.Table, cond *expr.Condition, order []Order, limit int64) iter.Seq2[[]uint64, error] {
	if limit < 0 || limit > t.RowCount() {
		limit = t.RowCount()
	}
	return func(yield func([]uint64, error) bool) {
		parts, left := matchesFrom(ctx, t, cond, 0), limit
		if len(order) > 0 {
			job, err := newSortJob(t, cond, order)
			if err != nil {
				yield(nil, err)
				return
			}
			parts = job.stream(ctx, limit)
		}
		if left == 0 {
			return
		}
		for part, err := range parts {
			part = part[:min(int64(len(part)), left)]
			left -= int64(len(part))
			if !yield(part, err) || left == 0 {
				return
			}
		}
	}
}
