package query

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/lance"
)

// resumeInLatest is resume for a role, which may not read the cursor's own version once there is a later one.
func (p *Pager) resumeInLatest(ctx context.Context, tx *Tx, c Connection, cursor Cursor) (err error) {
	switch err = p.narrow(ctx, tx, c, c.At); {
	case err != nil:
		return err
	case cursor.Version == p.View.Version:
		p.After, err = &cursor.Position, cursor.Check(p.View.table)
	case p.isRanking:
		err = errcode.New(errcode.Gone, "table %q has changed since this cursor was issued, and with it the ranking; start again without it", c.Table)
	case cursor.Values != "" && p.Carried != nil:
		err = p.carryOn(ctx, cursor)
	default:
		p.After, err = p.View.follow(ctx, cursor)
	}
	return p.aboutCursor(err)
}

// follow finds a cursor's row in another version, if it has not moved and may be seen. Of the cursor's own version it
// reads that row's address and nothing more.
func (v *View) follow(ctx context.Context, cursor Cursor) (*Position, error) {
	gone := errcode.New(errcode.Gone, "table %q has changed, and no longer has this cursor's row in its place; start again without it", v.Table)
	old, err := v.tx.config.Catalog.Open(ctx, v.Table, lance.At{Version: cursor.Version})
	if catalog.IsBroken(err) || err == nil && (cursor.Check(old) != nil || cursor.Offset >= uint64(old.RowCount())) {
		return nil, gone
	} else if err != nil {
		return nil, err
	}
	row, err := old.Take(ctx, lance.Offsets(cursor.Offset), lance.RowAddress)
	if err != nil {
		return nil, err
	}
	address := row.Column(0).(*array.Uint64).Value(0)
	now, err := v.Offsets(ctx, Keys{ByAddress, []uint64{address}})
	if err != nil {
		return nil, err
	}
	if !v.allows(now.Values[0]) || !sharesAFile(old, v.table, address>>32) {
		return nil, gone
	}
	return &Position{Offset: now.Values[0]}, nil
}

// sharesAFile tells one fragment in two versions from two that have the same id, as they do after an overwrite.
func sharesAFile(a, b *lance.Table, id uint64) bool {
	filesIn := func(t *lance.Table) []lance.DataFile {
		fragments := t.Fragments()
		return fragments[slices.IndexFunc(fragments, func(f lance.Fragment) bool { return f.ID == id })].Files
	}
	later := filesIn(b)
	return slices.ContainsFunc(filesIn(a), func(file lance.DataFile) bool { return slices.Contains(later, file) })
}

// carryOn finds where a cursor of a version that cannot be read stands in the pager's own, from the values that it holds.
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
