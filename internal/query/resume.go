package query

import (
	"context"
	"slices"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/sort"
)

// carryOn finds where a cursor of a version that was cleaned up stands in the pager's own, from the values that it holds.
func (p *Pager) carryOn(ctx context.Context, cursor Cursor) (err error) {
	values, ok := cursor.Values.operands(len(p.Carried))
	if !ok {
		return errNotCursor
	}
	if len(p.Order) == 0 {
		return p.carryOnUnsorted(ctx, cursor, values)
	}
	// The page starts from the nearest row that earlier pages have passed, if any is left.
	passed := expr.Filter{"or": []any{beyond(p.Order, values, !p.Backward), equalTo(p.Carried, values)}}
	p.After, err = p.Matching.endRow(ctx, passed, p.Order, !p.Backward)
	return err
}

// carryOnUnsorted has only the key to go by. A row never moves towards the end unless it is written again, and
// then it says nothing of its old neighbours.
func (p *Pager) carryOnUnsorted(ctx context.Context, cursor Cursor, key []any) error {
	same, err := p.View.endRow(ctx, equalTo(p.Carried, key), nil, false)
	if p.After = same; err != nil || same != nil && same.Offset <= cursor.Offset {
		return err
	}
	// Without that row, the place is still known if all lower keys come ahead of all higher ones.
	order := make([]sort.Order, len(key))
	for i, column := range p.Carried {
		order[i].Column = column
	}
	lower, err := p.View.endRow(ctx, beyond(order, key, true), nil, true)
	if err != nil {
		return err
	}
	higher, err := p.View.endRow(ctx, beyond(order, key, false), nil, false)
	switch {
	case err != nil:
		return err
	case lower == nil || higher == nil || lower.Offset > higher.Offset:
		return errcode.New(errcode.Gone,
			"this cursor's version was cleaned up, and its row has since been deleted or moved; start again without it, and use orderBy for a feed that always carries on")
	case p.Backward:
		p.After = higher
	default:
		p.After = lower
	}
	return nil
}

// endRow finds the first row that meets a filter, or the last. It is nil if none does.
func (v *View) endRow(ctx context.Context, filter expr.Filter, order []sort.Order, last bool) (*Position, error) {
	meeting, err := v.Where(ctx, "", filter)
	if err != nil {
		return nil, err
	}
	page, err := meeting.Rows(ctx, order, Range{First: 1, Backward: last}, 0)
	if err != nil || len(page.Offsets) == 0 {
		return nil, err
	}
	return &Position{Offset: page.Offsets[0]}, nil
}

// equalTo is the filter for the rows whose columns hold these values.
func equalTo(columns []string, values []any) expr.Filter {
	terms := make([]any, len(columns))
	for i, column := range columns {
		if terms[i] = (expr.Filter{"column": column, "eq": values[i]}); values[i] == nil {
			terms[i] = expr.Filter{"column": column, "isNull": true}
		}
	}
	return expr.Filter{"and": terms}
}

// beyond is the filter for the rows that sort after these values, or before them. Nulls sort last.
func beyond(order []sort.Order, values []any, before bool) expr.Filter {
	ways, tied := []any{}, []string{}
	for i, by := range order {
		operator := "gt"
		if by.Descending != before {
			operator = "lt"
		}
		past := []any{}
		if values[i] != nil {
			past = append(past, expr.Filter{"column": by.Column, operator: values[i]})
		}
		if (values[i] == nil) == before {
			past = append(past, expr.Filter{"column": by.Column, "isNull": !before})
		}
		ways = append(ways, expr.Filter{"and": []any{equalTo(slices.Clone(tied), values), expr.Filter{"or": past}}})
		tied = append(tied, by.Column)
	}
	return expr.Filter{"or": ways}
}
