package query

import (
	"context"
	"encoding/binary"

	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
)

// match is what is known of a term without a scan. The zero value knows nothing.
type match struct {
	// rows includes every row for which the term has the wanted value.
	rows *scan.Mask
	// exact says that it holds no others, so that the term need not be evaluated.
	exact bool
}

// plan answers the terms of the view's predicate that need no scan, and leaves the others to one.
func (v *View) plan(ctx context.Context) (scan.Selection, error) {
	rows := scan.Selection{Table: v.table, Mask: v.mask}
	var remaining []expr.Term
	for _, term := range v.terms {
		found, err := v.match(ctx, term, true)
		if err != nil {
			return rows, err
		}
		if found.rows != nil {
			rows = rows.Within(found.rows)
		}
		if !found.exact {
			remaining = append(remaining, term)
		}
	}
	rows.Condition = expr.Join(remaining...)
	return rows, nil
}

// match looks for the rows for which term is true, or for which it is false. A term can also be null, so the
// one is not the complement of the other.
func (v *View) match(ctx context.Context, term expr.Term, wanted bool) (match, error) {
	switch op := term.Op(); op {
	case expr.Not:
		return v.match(ctx, term.Terms()[0], !wanted)
	case expr.And, expr.Or:
		if (op == expr.And) == wanted {
			return v.matchAll(ctx, term.Terms(), wanted)
		}
		return v.matchAny(ctx, term.Terms(), wanted)
	case expr.Compare:
		return v.matchKeys(ctx, term.Comparison(), wanted)
	default:
		return match{}, nil
	}
}

func (v *View) matchAll(ctx context.Context, terms []expr.Term, wanted bool) (match, error) {
	all := match{exact: true}
	for _, term := range terms {
		found, err := v.match(ctx, term, wanted)
		switch all.exact = all.exact && found.exact; {
		case err != nil:
			return match{}, err
		case all.rows == nil:
			all.rows = found.rows
		case found.rows != nil:
			all.rows.And(found.rows)
		}
	}
	return all, nil
}

func (v *View) matchAny(ctx context.Context, terms []expr.Term, wanted bool) (match, error) {
	union := match{rows: new(scan.Mask), exact: true}
	for _, term := range terms {
		found, err := v.match(ctx, term, wanted)
		if err != nil || found.rows == nil {
			return match{}, err
		}
		union.rows.Or(found.rows)
		union.exact = union.exact && found.exact
	}
	return union, nil
}

// matchKeys answers = and IN on the system columns, whose rows the table finds by itself.
func (v *View) matchKeys(ctx context.Context, c expr.Comparison, wanted bool) (match, error) {
	for _, kind := range [...]KeyKind{ByRowID, ByAddress, ByOffset} {
		if c.Column != kind.Column() || c.Relation != expr.Equal || !wanted {
			continue
		}
		keys := Keys{kind, make([]uint64, len(c.Keys))}
		for i, key := range c.Keys {
			keys.Values[i] = binary.BigEndian.Uint64(key)
		}
		rows, _, err := v.maskOf(ctx, keys)
		return match{rows, true}, err
	}
	return match{}, nil
}
