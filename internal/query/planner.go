package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/scan"
)

// smallCost is the nanoseconds below which an index is asked even if a scan might be faster. Little is lost, and
// the index spares reads that the estimates do not count.
const smallCost = 200_000

// plan answers the terms of the view's predicate that need no scan, and leaves the others to one.
func (v *View) plan(ctx context.Context) (scan.Selection, error) {
	c, err := v.conjunction(ctx, v.terms)
	if err != nil {
		return scan.Selection{}, err
	}
	return c.selection(ctx, true)
}

// conjunction is terms that must all be true, with the ways to find their rows.
type conjunction struct {
	*View
	terms    []expr.Term
	operands []operand
}

func (v *View) conjunction(ctx context.Context, terms []expr.Term) (conjunction, error) {
	operands, err := v.operands(ctx, terms, true, true)
	return conjunction{v, terms, operands}, err
}

// selection runs the look-ups that repay their cost. If the caller will visit every row, it also settles each term
// for the rows that its index does not cover, so that the term's columns are read for no others.
func (c conjunction) selection(ctx context.Context, everyRow bool) (scan.Selection, error) {
	rows := scan.Selection{Table: c.table}
	matches, mask, err := c.intersect(ctx, c.operands, c.mask)
	if err != nil {
		return rows, err
	}
	answered, firstOpen := make([]bool, len(c.terms)), len(c.terms)
	for i, o := range c.operands {
		m := matches[i]
		if m.exact && m.unsure != nil && m.unsure.Intersects(mask) {
			// A term must not see rows that an earlier one guards it from, unless it is a plain comparison.
			if m.exact = everyRow && (firstOpen > slices.Max(o.places) || o.values != nil); m.exact {
				if err := c.settle(ctx, mask, m.unsure, o); err != nil {
					return rows, err
				}
			}
		}
		for _, place := range o.places {
			if answered[place] = m.exact; !m.exact {
				firstOpen = min(firstOpen, place)
			}
		}
	}
	var remaining []expr.Term
	for place, term := range c.terms {
		if !answered[place] {
			remaining = append(remaining, term)
		}
	}
	if rows.Mask, rows.Condition = mask, expr.Join(remaining...); mask != c.mask {
		err = cost.Reserve(ctx, int64(mask.GetSizeInBytes()))
	}
	return rows, err
}

// settle scans the rows that are unsure, and takes those out of mask that do not meet the operand's terms.
func (c conjunction) settle(ctx context.Context, mask, unsure *scan.Mask, o operand) error {
	terms := make([]expr.Term, len(o.places))
	for i, place := range o.places {
		terms[i] = c.terms[place]
	}
	met, err := scan.Selection{Table: c.table, Mask: mask, Condition: expr.Join(terms...)}.Within(unsure).Collect(ctx)
	if err == nil {
		mask.AndNot(unsure)
		mask.Or(met)
	}
	return err
}

// intersect asks for the operands' rows, the fewest first, and returns those of within that all may hold. It passes
// over an operand whose look-up costs more than evaluating it for the rows that are left. within is nil for every
// row, and is returned itself if nothing was asked.
func (v *View) intersect(ctx context.Context, operands []operand, within *scan.Mask) ([]match, *scan.Mask, error) {
	var order []int
	for i, o := range operands {
		if o.access != nil {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(operands[a].rows, operands[b].rows) })
	matches, rows, tableRows := make([]match, len(operands)), within, float64(v.table.RowCount())
	for len(order) > 0 {
		left, narrowed := tableRows, rows != nil
		if narrowed {
			left = float64(rows.GetCardinality())
		}
		// Waiting for each answer would take a bucket too many round trips, so there the estimates decide.
		var chosen []int
		for ; len(order) > 0 && (len(chosen) == 0 || v.hasRemoteIndex(ctx)); order = order[1:] {
			a := operands[order[0]].access
			if a.cost < max(smallCost, tableRows*a.scanCost) && (!narrowed || a.cost <= left*index.TakeCost) {
				chosen, left, narrowed = append(chosen, order[0]), min(left, a.rows), true
			}
		}
		err := index.EachJob(ctx, len(chosen) > 1, len(chosen), func(ctx context.Context, i int) (err error) {
			matches[chosen[i]], err = operands[chosen[i]].find(ctx)
			return err
		})
		if err != nil {
			return nil, nil, err
		}
		for _, i := range chosen {
			if found := matches[i].rows; found != nil {
				if rows != nil {
					found.And(rows)
				}
				rows, matches[i].rows = found, nil
			}
		}
	}
	return matches, rows, nil
}

// trialRows says how many rows to scan for a page that needs this many, before asking an index. It is 0 unless the
// page is likely to be full by then. The trial costs no more than the look-up, so a wrong guess at most doubles the time.
func (c conjunction) trialRows(need int64) int64 {
	first, scanCost := narrowest(c.operands)
	if first == nil || first.cost < smallCost {
		return 0
	}
	tableRows, share := float64(c.table.RowCount()), 1.0
	for _, o := range c.operands {
		if o.access != nil {
			share *= o.rows / tableRows
		}
	}
	if rows := first.cost / scanCost; rows < tableRows && rows*share > 2*float64(need) {
		return int64(rows)
	}
	return 0
}
