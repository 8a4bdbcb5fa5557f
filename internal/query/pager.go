package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/lance"
)

// Connection is the arguments of a field that gives a sequence of rows a page at a time.
type Connection struct {
	Table string
	At    lance.At
	// Branch is At.Branch, unless a tag leads to another.
	Branch string

	// Field, the conditions and Question are all that decides which rows come, and in what order.
	Field    string
	Where    string
	Filter   expr.Filter
	Question []any

	Paging
}

// Paging says which part of a sequence is wanted. What was not given is nil.
type Paging struct {
	First, Last   *int
	After, Before *string
	Offset        *int64
	// DefaultSize stands for a First or a Last that was not given.
	DefaultSize int
}

// Pager is a Connection whose version is open, and whose cursor is understood.
type Pager struct {
	// View is the version that is read, and Matching its rows that meet the conditions.
	View, Matching *View
	Scope          Scope
	Range
	// Skip is how many rows to pass over.
	Skip int64
	// Order is that of a page of rows. It is empty for the table's own.
	Order []sort.Order
	// Carried are the columns whose values a cursor holds, so that it outlives its version.
	Carried []string

	isRanking bool
}

// NewRanking opens a connection whose rows are ranked by a search.
func (tx *Tx) NewRanking(ctx context.Context, c Connection) (*Pager, error) {
	p := &Pager{isRanking: true}
	return p, p.open(ctx, tx, c)
}

// NewPager opens a connection of rows in some order. With the columns of a key, those break the order's ties, and
// a cursor whose version was cleaned up carries on in the latest.
func (tx *Tx) NewPager(ctx context.Context, c Connection, order []sort.Order, key []string) (*Pager, error) {
	p := &Pager{Order: order, Carried: key}
	if c.Question = []any{order}; key != nil {
		c.Question = append(c.Question, key)
	}
	if key != nil && len(order) > 0 {
		p.Order, p.Carried = slices.Clone(order), nil
		for _, by := range order {
			p.Carried = append(p.Carried, by.Column)
		}
		for _, column := range key {
			if !slices.Contains(p.Carried, column) {
				p.Order, p.Carried = append(p.Order, sort.Order{Column: column}), append(p.Carried, column)
			}
		}
	}
	return p, p.open(ctx, tx, c)
}

func (p *Pager) open(ctx context.Context, tx *Tx, c Connection) (err error) {
	if err := p.setRange(tx, c.Paging); err != nil {
		return err
	}
	if len(c.Filter) == 0 {
		c.Filter = nil
	}
	scopeOf := func(table string) Scope { return NewScope(table, c.Branch, c.Field, c.Where, c.Filter, c.Question) }
	p.Scope = scopeOf(c.Table)
	text := cmp.Or(c.After, c.Before)
	if text == nil {
		return p.narrow(ctx, tx, c, c.At)
	}
	cursor, err := p.Scope.Parse(*text)
	if folder := tx.config.Catalog.FolderName(c.Table); err != nil && folder != "" {
		cursor, err = scopeOf(folder).Parse(*text)
	}
	if err != nil {
		return p.aboutCursor(err)
	}
	if tx.user.Role != nil {
		return p.resumeInLatest(ctx, tx, c, cursor)
	}
	return p.resume(ctx, tx, c, cursor)
}

func (p *Pager) setRange(tx *Tx, a Paging) error {
	p.Backward = a.Last != nil || a.Before != nil
	switch {
	case p.Backward && (a.First != nil || a.After != nil || a.Offset != nil):
		return errcode.New(errcode.BadInput, "last and before page backwards, and first, after and offset forwards; give those of one direction")
	case a.Offset != nil && *a.Offset < 0:
		return errcode.New(errcode.BadInput, "offset must not be negative")
	case a.Offset != nil && a.After != nil:
		return errcode.New(errcode.BadInput, "give after or offset, not both")
	case a.Offset != nil:
		p.Skip = *a.Offset
	}
	if p.First = *cmp.Or(a.First, a.Last, new(min(a.DefaultSize, tx.config.Limits.MaxPageSize))); p.Backward {
		return tx.config.Limits.CheckPageSize("last", p.First)
	}
	return tx.config.Limits.CheckFirst(p.First)
}

// The fields of a request that ask the same share one scan.
type (
	scopeKey struct {
		view  *View
		scope Scope
	}
	pageKey struct {
		scopeKey
		after                      Position
		first                      int
		skip                       int64
		hasAfter, backward, counts bool
	}
	countKey struct{ scopeKey }
)

func (p *Pager) narrow(ctx context.Context, tx *Tx, c Connection, at lance.At) (err error) {
	if p.View, err = tx.Open(ctx, c.Table, at); err == nil {
		p.Matching, err = Once(tx, scopeKey{p.View, p.Scope}, func() (*View, error) { return p.View.Where(ctx, c.Where, c.Filter) })
	}
	return err
}

// resume opens the cursor's version, unless the query has pinned one.
func (p *Pager) resume(ctx context.Context, tx *Tx, c Connection, cursor Cursor) error {
	at, isPinned := c.At, c.At != lance.At{Branch: c.At.Branch}
	if !isPinned {
		at.Version = cursor.Version
	}
	view, err := tx.Open(ctx, c.Table, at)
	switch code := errcode.Of(err); {
	case err == nil:
		if err := cursor.Check(view.table); err != nil {
			return p.aboutCursor(err)
		}
		p.After = &cursor.Position
		return p.narrow(ctx, tx, c, at)
	case code == errcode.NotFound: // a table created again has not reached that version
		return p.aboutCursor(errcode.New(errcode.Gone, "table %q no longer has this cursor's version; start again without it", c.Table))
	case code != errcode.Gone || isPinned || cursor.Values == "" || p.Carried == nil:
		return err
	}
	if err := p.narrow(ctx, tx, c, c.At); err != nil {
		return err
	}
	return p.aboutCursor(p.carryOn(ctx, cursor))
}

// aboutCursor names the argument that err is about.
func (p *Pager) aboutCursor(err error) error {
	switch {
	case err == nil:
		return nil
	case p.Backward:
		return fmt.Errorf("before: %w", err)
	default:
		return fmt.Errorf("after: %w", err)
	}
}

// Find runs search, unless another field of the request has asked for the same page. counts is true for a search
// that also counts its matches.
func (p *Pager) Find(counts bool, search func() (Page, error)) (Page, error) {
	key := pageKey{scopeKey{p.View, p.Scope}, *cmp.Or(p.After, new(Position)), p.First, p.Skip, p.After != nil, p.Backward, counts}
	return Once(p.View.tx, key, search)
}

// Rows finds the page of a pager that NewPager gave.
func (p *Pager) Rows(ctx context.Context) (Page, error) {
	return p.Find(false, func() (Page, error) { return p.Matching.Rows(ctx, p.Order, p.Range, p.Skip) })
}

// Count is the number of rows on all pages.
func (p *Pager) Count(ctx context.Context) (int64, error) {
	return Once(p.View.tx, countKey{scopeKey{p.View, p.Scope}}, func() (int64, error) { return p.Matching.Count(ctx) })
}
