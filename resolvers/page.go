package resolvers

import (
	"cmp"
	"context"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/response"
	"github.com/lanceql/lanceql/lance"
)

// pager is the arguments that every connection has, resolved.
type pager struct {
	// view is the version that is read, and matching its rows that meet the conditions.
	view, matching *query.View
	scope          query.Scope
	query.Range
	// counts is true for a search that must also count its matches.
	counts bool
}

// scopeKey and pageKey let the fields that ask the same share one scan.
type (
	scopeKey struct {
		view  *query.View
		scope query.Scope
	}
	pageKey struct {
		scopeKey
		after    query.Position
		hasAfter bool
		first    int
		skip     int64
		counts   bool
	}
	countKey struct{ scopeKey }
)

// newPager opens the version that a page reads: its cursor's, if it has one. question is
// whatever else decides which rows come, and in what order.
func newPager(ctx context.Context, table *graph.Table, first int, after, where *string, filter map[string]any, question ...any) (*pager, error) {
	request := response.RequestOf(ctx)
	if err := request.Limits.CheckFirst(first); err != nil {
		return nil, err
	}
	if len(filter) == 0 {
		filter = nil
	}
	p := &pager{Range: query.Range{First: first}}
	p.scope = query.NewScope(table.Name, orZero(table.Branch), graphql.GetFieldContext(ctx).Field.Name, orZero(where), filter, question)
	var err error
	if after == nil {
		p.view, err = open(ctx, table)
	} else {
		err = p.resume(ctx, table, *after)
	}
	if err != nil {
		return nil, err
	}
	p.matching, err = query.Once(request.Tx, scopeKey{p.view, p.scope}, func() (*query.View, error) { return p.view.Where(ctx, orZero(where), filter) })
	return p, err
}

func (p *pager) resume(ctx context.Context, table *graph.Table, after string) error {
	cursor, err := p.scope.Parse(after)
	if err != nil {
		return err
	}
	at := table.At
	if !table.IsPinned() {
		at = lance.At{Branch: at.Branch, Version: cursor.Version}
	}
	if p.view, err = txOf(ctx).Open(ctx, table.Name, at); err != nil {
		if errcode.Of(err) == errcode.NotFound { // a table created again has not reached that version
			err = errcode.New(errcode.Gone, "after: table %q no longer has this cursor's version; start again without after", table.Name)
		}
		return err
	}
	p.After = &cursor.Position
	return cursor.Check(p.view.Lance())
}

// find runs search, unless another field of the request has asked for the same page.
func (p *pager) find(ctx context.Context, skip int64, search func() (query.Page, error)) (*response.Page, error) {
	found, err := query.Once(txOf(ctx), pageKey{scopeKey{p.view, p.scope}, orZero(p.After), p.After != nil, p.First, skip, p.counts}, search)
	return &response.Page{Page: found, View: p.view, Scope: p.scope}, err
}

func orders(arguments []*sort.Order) (order []sort.Order) {
	for _, argument := range arguments {
		order = append(order, *argument)
	}
	return order
}

func (tableResolver) Rows(ctx context.Context, table *graph.Table, first *int, after *string, _ *int, _ *string, offset *int64,
	where *string, filter map[string]any, orderBy []*sort.Order,
) (*response.Field, error) {
	switch {
	case orZero(offset) < 0:
		return nil, errcode.New(errcode.BadInput, "offset must not be negative")
	case offset != nil && after != nil:
		return nil, errcode.New(errcode.BadInput, "give after or offset, not both")
	}
	order := orders(orderBy)
	p, err := newPager(ctx, table, *cmp.Or(first, new(50)), after, where, filter, order)
	if err != nil {
		return nil, err
	}
	page := &response.Page{View: p.view}
	if selectsOnly(ctx, "totalCount", "version", "__typename") {
		page.Total, err = -1, p.view.CheckOrder(order)
	} else {
		page, err = p.find(ctx, orZero(offset), func() (query.Page, error) { return p.matching.Rows(ctx, order, p.Range, orZero(offset)) })
	}
	if err != nil {
		return nil, err
	}
	field := response.Connection(ctx, page)
	if page.Total < 0 && graphql.FieldRequested(ctx, "totalCount") {
		page.Total, page.TotalErr = query.Once(txOf(ctx), countKey{scopeKey{p.view, p.scope}}, func() (int64, error) { return p.matching.Count(ctx) })
	}
	return field, nil
}
