package query

import (
	"context"
	"errors"
	"slices"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/lance"
)

// sortedPage finds a page in some order. A BTREE on the first column narrows the rows to a few that hold the
// page. Those are then sorted as any others are, with the rows that the index does not cover.
func (v *View) sortedPage(ctx context.Context, order []sort.Order, r scan.PageRequest) (scan.Page, error) {
	if err := v.CheckOrder(order); err != nil {
		return scan.Page{}, err
	}
	w, err := v.newWalk(ctx, order, r)
	if err != nil {
		return scan.Page{}, err
	}
	if w != nil {
		page, err := w.page(ctx, order)
		if !errors.Is(err, errSortInstead) {
			return page, err
		}
		if len(w.columnTerms) == 0 {
			return sort.Page(ctx, w.rows, order, r)
		}
	}
	rows, err := v.plan(ctx)
	if err != nil {
		return scan.Page{}, err
	}
	return sort.Page(ctx, rows, order, r)
}

var errSortInstead = errors.New("the index does not help this sort")

// sortCost is the nanoseconds that a sort takes for each row, beyond reading it, and stepCost what a walk takes for each step.
const sortCost, stepCost = 15, 5_000

// walk goes through the values of a column in order, a range and then a single value in turn, until it has passed
// enough selected rows.
type walk struct {
	index      *index.Order
	column     *lance.Column
	descending bool
	// onlyColumn says that rows of the same value are in the table's order.
	onlyColumn bool
	// The selected rows are those of rows that meet columnTerms, which are true for values.
	rows        scan.Selection
	columnTerms []expr.Term
	values      index.Values
	uncovered   *scan.Mask
	// request has its Skip lowered by the rows that were passed over and not kept.
	request   scan.PageRequest
	cursorKey string

	kept *scan.Mask
	// needed is how many more rows must be kept, beyond those to skip.
	needed int64
	// listed counts the rows that the index gave, and selected those of them that were selected.
	listed, selected float64
	// budget is the nanoseconds that sorting every row would take, less what the walk has taken.
	budget float64
}

// newWalk returns nil if the first column has no BTREE that can be used.
func (v *View) newWalk(ctx context.Context, order []sort.Order, r scan.PageRequest) (*walk, error) {
	column, err := v.table.Column(order[0].Column)
	if err != nil { // it is an expression
		return nil, nil
	}
	segments := v.segments(ctx, column)
	if !slices.ContainsFunc(segments, func(s *lance.IndexSegment) bool { return s.Type == "BTREE" }) {
		return nil, nil
	}
	w := &walk{column: column, request: r, kept: new(scan.Mask), needed: int64(r.First) + 1}
	w.descending, w.onlyColumn = order[0].Descending != r.Backward, len(order) == 1 && !r.Backward
	var others []expr.Term
	var sets []index.Values
	for _, term := range v.terms {
		if own, values := index.ValuesOf(term, true); own != nil && own.Path == column.Path {
			w.columnTerms, sets = append(w.columnTerms, term), append(sets, values)
		} else {
			others = append(others, term)
		}
	}
	w.values = index.Intersection(sets...)
	jobs := []func(context.Context) error{
		func(ctx context.Context) error { return w.open(ctx, segments) },
		func(ctx context.Context) error { return w.readCursor(ctx, v.table) },
		func(ctx context.Context) error {
			c, err := v.conjunction(ctx, others)
			if err == nil { // no term is evaluated yet if one on the column, which may guard it, was left out
				w.rows, err = c.selection(ctx, len(w.columnTerms) == 0)
			}
			return err
		},
	}
	err = index.EachJob(ctx, v.hasRemoteIndex(ctx), len(jobs), func(ctx context.Context, i int) error { return jobs[i](ctx) })
	if err != nil || w.index == nil {
		return nil, err
	}
	w.uncovered = index.Uncovered(v.table, w.index.Segments...)
	tableRows := float64(v.table.RowCount())
	candidates := tableRows
	if w.rows.Mask != nil {
		w.uncovered.And(w.rows.Mask)
		candidates = float64(w.rows.Mask.GetCardinality())
	}
	w.listed, w.selected = 1, max(candidates, 1)/max(tableRows, 1)
	w.budget = smallCost + w.readCost(int64(candidates)) + candidates*sortCost
	return w, nil
}

// open also fetches the page that a walk without a cursor starts at, so that a bucket is not waited for twice.
func (w *walk) open(ctx context.Context, segments []*lance.IndexSegment) (err error) {
	if w.index, err = index.OpenOrder(ctx, segments); w.index != nil && err == nil && w.request.After == nil && len(w.valuesButNull()) > 0 {
		_, _ = w.index.Next(ctx, w.valuesButNull(), w.descending, 0) // the walk meets any failure again
	}
	return err
}

func (w *walk) valuesButNull() index.Values {
	return index.Intersection(w.values, index.Values{index.LeastKey})
}

func (w *walk) readCursor(ctx context.Context, table *lance.Table) error {
	if w.request.After == nil {
		return nil
	}
	record, err := table.Take(ctx, lance.Offsets(*w.request.After), w.column)
	if err == nil {
		w.cursorKey, err = index.KeyOf(w.column, record.Column(0))
	}
	return err
}

// readCost is for reading a value from each of some scattered rows.
func (w *walk) readCost(rows int64) float64 {
	return min(float64(rows)*index.TakeCost, float64(w.rows.Table.RowCount())*index.ScanCost(w.column))
}

func (w *walk) page(ctx context.Context, order []sort.Order) (scan.Page, error) {
	skip, after := w.request.Skip, w.request.After
	err := w.run(ctx)
	if index.IsUnusable(ctx, err) { // if the fault is the table's, the sort meets it again
		err = errSortInstead
	}
	if err != nil {
		return scan.Page{}, err
	}
	w.kept.Or(w.uncovered)
	if after != nil && (w.rows.Mask == nil || w.rows.Mask.Contains(*after)) {
		w.kept.Add(*after) // its row shows that there is a previous page
	}
	rows := scan.Selection{Table: w.rows.Table, Mask: w.kept}
	if after != nil || !w.uncovered.IsEmpty() {
		rows.Condition = expr.Join(append(w.columnTerms, w.rows.Condition.Conjuncts()...)...)
	}
	page, err := sort.Page(ctx, rows, order, w.request)
	if err == nil && after != nil && !page.HasPrevious {
		return page, errSortInstead
	}
	page.HasPrevious, page.Total = page.HasPrevious || w.request.Skip < skip, -1
	cost.UsedIndex(ctx, w.index.Segments[0].Name)
	return page, err
}

func (w *walk) run(ctx context.Context) error {
	// Nulls come last, and so first on the way back.
	rest, nulls, after, backward := w.valuesButNull(), index.Only(index.NullKey), w.request.After, w.request.Backward
	switch {
	case after != nil && w.cursorKey != index.NullKey:
		if err := w.pass(ctx, index.Only(w.cursorKey), true, after); err != nil {
			return err
		}
		_, rest = w.split(rest, w.cursorKey)
	case after != nil || backward:
		if err := w.pass(ctx, nulls, true, after); err != nil || !backward {
			return err
		}
	}
	for stretch := 1.0; w.needed > 0 && len(rest) > 0; stretch *= 2 {
		// Rows that can be passed over are aimed short of, and those that are needed beyond.
		rows := float64(w.needed+w.request.Skip) * stretch
		if spare := w.spare(); spare > w.needed {
			rows, stretch = float64(spare)*0.95, 0.5
		}
		key, err := w.index.Next(ctx, rest, w.descending, int64(min(rows*w.listed/w.selected, float64(w.rows.Table.RowCount())*2)))
		if err != nil {
			return err
		}
		before, single := rest, index.Values{}
		if rest = nil; key != index.NullKey {
			single = index.Intersection(before, index.Only(key))
			before, rest = w.split(before, key)
		}
		if err := w.pass(ctx, before, false, nil); err != nil {
			return err
		}
		if err := w.pass(ctx, single, true, nil); err != nil {
			return err
		}
	}
	if backward {
		return nil
	}
	return w.pass(ctx, nulls, true, nil)
}

// split gives the values that come before a key, and those after it.
func (w *walk) split(values index.Values, key string) (before, after index.Values) {
	before, after = index.Intersection(values, index.Values{index.NullKey, key}), index.Intersection(values, index.Values{index.Above(key)})
	if w.descending {
		return after, before
	}
	return before, after
}

// spare is how many of the next selected rows come before the page, wherever the uncovered rows may fall.
func (w *walk) spare() int64 {
	if !w.kept.IsEmpty() {
		return 0
	}
	return max(w.request.Skip-int64(w.uncovered.GetCardinality()), 0)
}

// pass goes over the rows of the next values. With a cursor, they are those that tie with it.
func (w *walk) pass(ctx context.Context, values index.Values, isSingle bool, after *uint64) error {
	if values = index.Intersection(values, w.values); len(values) == 0 || w.needed <= 0 {
		return nil
	}
	if w.budget -= w.index.Cost(values) + stepCost; w.budget < 0 {
		return errSortInstead
	}
	listed, err := w.index.Find(ctx, values)
	if err != nil {
		return err
	}
	inOrder := isSingle && w.onlyColumn
	if inOrder && after != nil {
		listed.RemoveRange(0, *after+1)
	}
	toKeep := w.request.Skip - min(w.request.Skip, int64(w.kept.GetCardinality())) + w.needed
	found, err := w.selectedOf(ctx, listed, inOrder, toKeep)
	if err != nil {
		return err
	}
	count, spare := int64(found.GetCardinality()), w.spare()
	w.listed, w.selected = w.listed+float64(listed.GetCardinality()), w.selected+float64(count)
	if count <= spare {
		w.request.Skip -= count
		return nil
	}
	if inOrder {
		if end, err := found.Select(uint64(toKeep)); err == nil {
			found.RemoveRange(end, uint64(w.rows.Table.RowCount()))
		}
		start, _ := found.Select(uint64(spare)) // there are more than spare
		found.RemoveRange(0, start)
		w.request.Skip -= spare
	}
	if w.kept.Or(found); after == nil || inOrder { // else any of them may come before the cursor
		w.needed -= max(count-(toKeep-w.needed), 0)
	}
	return nil
}

// selectedOf gives the selected rows among some. Where they are in order, it may stop at the limit.
func (w *walk) selectedOf(ctx context.Context, listed *scan.Mask, inOrder bool, limit int64) (*scan.Mask, error) {
	rows := w.rows.Within(listed)
	if rows.Condition == nil {
		return rows.Mask, nil
	}
	candidates := int64(rows.Mask.GetCardinality())
	if !inOrder {
		limit = candidates
	}
	if w.budget -= w.readCost(min(candidates, limit)); w.budget < 0 {
		return nil, errSortInstead
	}
	found := new(scan.Mask)
	for offsets, err := range rows.Offsets(ctx, limit) {
		if err != nil {
			return nil, err
		}
		found.AddMany(offsets)
	}
	return found, nil
}
