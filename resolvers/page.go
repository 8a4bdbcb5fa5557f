package resolvers

import (
	"context"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/response"
)

// connectionOf starts the arguments of the connection whose resolver was given ctx.
func connectionOf(ctx context.Context, table *graph.Table, where *string, filter map[string]any) query.Connection {
	return query.Connection{
		Table: table.Name, At: table.At, Branch: orZero(table.Branch),
		Field: graphql.GetFieldContext(ctx).Field.Name, Where: orZero(where), Filter: filter,
	}
}

func orders(arguments []*sort.Order) (order []sort.Order) {
	for _, argument := range arguments {
		order = append(order, *argument)
	}
	return order
}

func (tableResolver) Rows(ctx context.Context, table *graph.Table, first *int, after *string, last *int, before *string, offset *int64,
	where *string, filter map[string]any, orderBy []*sort.Order,
) (*response.Field, error) {
	c := connectionOf(ctx, table, where, filter)
	c.Paging = query.Paging{Last: last, After: after, Before: before, Offset: offset, DefaultSize: response.DefaultRows}
	if response.IsGiven(ctx, "first") { // its default must not clash with last
		c.First = first
	}
	return pageOfRows(ctx, c, orders(orderBy), nil)
}

func pageOfRows(ctx context.Context, c query.Connection, order []sort.Order, key []string) (*response.Field, error) {
	pager, err := txOf(ctx).NewPager(ctx, c, order, key)
	if err != nil {
		return nil, err
	}
	page := new(response.Page)
	if selectsOnly(ctx, "totalCount", "version", "__typename") {
		page.Total, err = -1, pager.View.CheckOrder(order)
	} else {
		page.Page, err = pager.Rows(ctx)
	}
	if err != nil {
		return nil, err
	}
	field := response.Connection(ctx, pager, page)
	if page.Total < 0 && graphql.FieldRequested(ctx, "totalCount") {
		page.Total, page.TotalErr = pager.Count(ctx)
	}
	return field, nil
}
