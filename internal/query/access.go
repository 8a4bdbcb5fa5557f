package query

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// match is what is known of a term without a scan. The zero value knows nothing. Its masks are the receiver's to change.
type match struct {
	// rows includes every row for which the term has the wanted value.
	rows *scan.Mask
	// exact says that it holds no others, except among the rows in unsure, which may be nil.
	exact  bool
	unsure *scan.Mask
}

// access is a way to find a term's match.
type access struct {
	// rows is an estimate of the match, and cost of the nanoseconds that find takes. scanCost is what evaluating the
	// term for one row takes instead.
	rows, cost, scanCost float64
	find                 func(context.Context) (match, error)
}

// operand is one term of an AND or an OR, or all of them that compare the same column with constants.
type operand struct {
	// places are those of its terms.
	places []int
	column *lance.Column
	values []index.Values
	// access is nil if only a scan can answer.
	*access
}

// operands groups terms, of which all or any must have the wanted value, and finds each group's access.
func (v *View) operands(ctx context.Context, terms []expr.Term, wanted, all bool) ([]operand, error) {
	var operands []operand
	byColumn, hasIndices := map[string]int{}, len(terms) > 0 && len(v.allSegments(ctx)) > 0
	for place, term := range terms {
		var column *lance.Column
		var values index.Values
		if hasIndices {
			column, values = index.ValuesOf(term, wanted)
		}
		if column == nil || len(v.segments(ctx, column)) == 0 {
			operands = append(operands, operand{places: []int{place}})
			continue
		}
		at, known := byColumn[column.Path]
		if !known {
			at, byColumn[column.Path], operands = len(operands), len(operands), append(operands, operand{column: column})
		}
		o := &operands[at]
		o.places, o.values = append(o.places, place), append(o.values, values)
	}
	return operands, index.EachJob(ctx, hasIndices && v.hasRemoteIndex(ctx), len(operands), func(ctx context.Context, i int) (err error) {
		switch o := &operands[i]; {
		case o.column == nil:
			o.access, err = v.access(ctx, terms[o.places[0]], wanted)
		case all:
			o.access, err = v.accessByIndex(ctx, o.column, index.Question{Values: index.Intersection(o.values...)})
		default:
			o.access, err = v.accessByIndex(ctx, o.column, index.Question{Values: index.Union(o.values...)})
		}
		return err
	})
}

// access looks for a way to the rows for which term is true, or for which it is false, and gives nil if there is
// none. A term can also be null, so the one is not the complement of the other.
func (v *View) access(ctx context.Context, term expr.Term, wanted bool) (*access, error) {
	switch op := term.Op(); op {
	case expr.Not:
		return v.accessToJunction(ctx, term.Terms(), !wanted, true)
	case expr.And, expr.Or:
		return v.accessToJunction(ctx, term.Terms(), wanted, (op == expr.And) == wanted)
	case expr.IsTrue:
		a, err := v.accessToJunction(ctx, term.Terms(), true, true)
		if !wanted {
			a = v.accessToOthers(a)
		}
		return a, err
	case expr.Constant:
		if term.Is(wanted) {
			return nil, nil
		}
		return &access{find: func(context.Context) (match, error) { return match{rows: new(scan.Mask), exact: true}, nil }}, nil
	case expr.Compare:
		return v.accessByKeys(term.Comparison(), wanted), nil
	}
	if len(v.allSegments(ctx)) == 0 || term.Column() == nil {
		return nil, nil
	}
	return v.accessByIndex(ctx, term.Column(), index.Question{Term: term, Wanted: wanted, MayEvaluate: !v.restricted})
}

func (v *View) accessToJunction(ctx context.Context, terms []expr.Term, wanted, all bool) (*access, error) {
	switch operands, err := v.operands(ctx, terms, wanted, all); {
	case err != nil:
		return nil, err
	case len(operands) == 1:
		return operands[0].access, nil
	case all:
		return v.accessToAll(operands), nil
	default:
		return v.accessToAny(ctx, operands), nil
	}
}

// narrowest gives the access that should find the fewest rows, or nil, and what a scan for all the accesses takes.
func narrowest(operands []operand) (fewest *access, scanCost float64) {
	for _, o := range operands {
		if o.access != nil {
			if scanCost += o.scanCost; fewest == nil || o.rows < fewest.rows {
				fewest = o.access
			}
		}
	}
	return fewest, scanCost
}

func (v *View) accessToAll(operands []operand) *access {
	fewest, scanCost := narrowest(operands)
	if fewest == nil {
		return nil
	}
	return &access{fewest.rows, fewest.cost, scanCost, func(ctx context.Context) (match, error) {
		matches, rows, err := v.intersect(ctx, operands, nil)
		all := match{rows: rows, exact: true}
		for _, m := range matches {
			all.learn(m)
		}
		return all, err
	}}
}

// learn notes what a match lacks for being made from another.
func (m *match) learn(from match) {
	if m.exact = m.exact && from.exact; m.unsure == nil {
		m.unsure = from.unsure
	} else if from.unsure != nil {
		m.unsure.Or(from.unsure)
	}
}

// operandsAtOnce bounds the masks that an OR holds.
const operandsAtOnce = 16

func (v *View) accessToAny(ctx context.Context, operands []operand) *access {
	union := new(access)
	for _, o := range operands {
		if o.access == nil {
			return nil
		}
		union.rows, union.cost, union.scanCost = min(union.rows+o.rows, float64(v.table.RowCount())), union.cost+o.cost, union.scanCost+o.scanCost
	}
	remote := v.hasRemoteIndex(ctx)
	union.find = func(ctx context.Context) (match, error) {
		found := match{rows: new(scan.Mask), exact: true}
		for some := range slices.Chunk(operands, operandsAtOnce) {
			matches := make([]match, len(some))
			err := index.EachJob(ctx, remote, len(some), func(ctx context.Context, i int) (err error) {
				matches[i], err = some[i].find(ctx)
				return err
			})
			for _, m := range matches {
				if err != nil || m.rows == nil {
					return match{}, err
				}
				found.rows.Or(m.rows)
				found.learn(m)
			}
		}
		return found, nil
	}
	return union
}

// accessToOthers finds the rows that a does not.
func (v *View) accessToOthers(a *access) *access {
	if a == nil {
		return nil
	}
	return &access{float64(v.table.RowCount()) - a.rows, a.cost, a.scanCost, func(ctx context.Context) (match, error) {
		m, err := a.find(ctx)
		if err != nil || !m.exact {
			return match{}, err
		}
		if m.unsure != nil {
			m.rows.AndNot(m.unsure)
		}
		others := index.Uncovered(v.table)
		others.AndNot(m.rows)
		return match{others, true, m.unsure}, nil
	}}
}

// accessByIndex picks the index on a column that leaves the least to do.
func (v *View) accessByIndex(ctx context.Context, column *lance.Column, q index.Question) (*access, error) {
	lookups, err := index.Plan(ctx, v.segments(ctx, column), q)
	if err != nil || len(lookups) == 0 {
		return nil, err
	}
	scanCost := index.ScanCost(column)
	work := func(l *index.Lookup) float64 {
		if l.Exact {
			return l.Cost + l.Uncovered*scanCost
		}
		return l.Cost + min(l.Rows*index.TakeCost, float64(v.table.RowCount())*scanCost)
	}
	best := lookups[0]
	for _, l := range lookups[1:] {
		if work(l) < work(best) {
			best = l
		}
	}
	return &access{best.Rows, best.Cost, scanCost, func(ctx context.Context) (match, error) {
		rows, uncovered, err := best.Find(ctx)
		return match{rows, best.Exact && rows != nil, uncovered}, err
	}}, nil
}

// accessByKeys answers = and IN on the system columns, whose rows the table finds by itself.
func (v *View) accessByKeys(c expr.Comparison, wanted bool) *access {
	for _, kind := range [...]KeyKind{ByRowID, ByAddress, ByOffset} {
		if c.Column != kind.Column() || c.Relation != expr.Equal || !wanted {
			continue
		}
		keys := Keys{kind, make([]uint64, len(c.Keys))}
		for i, key := range c.Keys {
			keys.Values[i] = binary.BigEndian.Uint64(key)
		}
		return &access{rows: float64(len(c.Keys)), find: func(ctx context.Context) (match, error) {
			rows, _, err := v.maskOf(ctx, keys)
			return match{rows: rows, exact: true}, err
		}}
	}
	return nil
}
