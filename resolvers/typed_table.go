package resolvers

import (
	"context"
	"encoding/json"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/aggregate"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/response"
	"github.com/lanceql/lanceql/internal/typed"
)

// typedTable is one field of a table's own type. Each method decodes the field's arguments, and calls its
// counterpart in /graphql.
type typedTable struct {
	generic tableResolver
	table   *graph.Table
	*response.Arguments
}

func (e typedExecutable) table(ctx context.Context, t *typed.Table, table *graph.Table) graphql.Marshaler {
	return resolveObject(ctx, selectionOf(ctx), []string{t.TypeName("Table"), "Node"}, func(ctx context.Context, name string) (graphql.Marshaler, error) {
		return typedTable{tableResolver{e.Root}, table, response.ArgumentsOf(ctx, t)}.resolve(ctx, name)
	})
}

func (f typedTable) resolve(ctx context.Context, name string) (graphql.Marshaler, error) {
	switch name {
	case typed.NodeID:
		return graphql.MarshalID(f.table.ID()), nil
	case "version":
		return marshalWith(response.MarshalLong)(f.generic.Version(ctx, f.table))
	case "rowCount":
		return marshalWith(response.MarshalLong)(f.generic.RowCount(ctx, f.table))
	case "rows":
		return f.rows(ctx)
	case "row":
		return f.row(ctx)
	case "nearest":
		return f.nearest(ctx)
	case "search":
		return f.search(ctx)
	case "hybrid":
		return f.hybrid(ctx)
	case "sample":
		return f.sample(ctx)
	case "aggregate":
		return f.aggregate(ctx)
	case "exportUrl":
		return marshalWith(graphql.MarshalString)(f.exportURL(ctx))
	}
	panic("the typed schema has no resolver for " + name)
}

// marshalWith turns a resolver's results into a field's.
func marshalWith[T any](marshal func(T) graphql.Marshaler) func(*T, error) (graphql.Marshaler, error) {
	return func(value *T, err error) (graphql.Marshaler, error) {
		if value == nil || err != nil {
			return nil, err
		}
		return marshal(*value), nil
	}
}

func (f typedTable) rows(ctx context.Context) (*response.Field, error) {
	c, order := connectionOf(ctx, f.table, nil, nil), f.Order()
	if f.FillConnection(&c); f.Err != nil {
		return nil, f.Err
	}
	return pageOfRows(ctx, c, order, f.Table.Key)
}

func (f typedTable) row(ctx context.Context) (*response.Field, error) {
	rowID, key := response.Optional(f.Arguments, typed.RowID, response.UnmarshalUInt64), f.Key()
	view, err := open(ctx, f.table)
	switch {
	case f.Err != nil:
		return nil, f.Err
	case err != nil:
		return nil, err
	case rowID != nil && len(f.Table.Key) <= 1:
		return response.Row(ctx, view, query.ByRowID, *rowID), nil
	}
	return response.RowByKey(ctx, view, f.Table.Key, key), nil
}

// vectorSearch is the arguments that nearest and hybrid share.
type vectorSearch struct {
	column         string
	vector         []float64
	metric         graph.Metric
	approximate    bool
	probes, refine *int
}

func (f typedTable) vectorSearch() vectorSearch {
	columns := f.Paths("column")
	if columns == nil {
		columns = f.Table.Vectors
	}
	if len(columns) != 1 && f.Err == nil {
		f.Err = errcode.New(errcode.BadInput, "column is needed, since the table has several vector columns: %q", columns)
	}
	return vectorSearch{
		append(columns[:len(columns):len(columns)], "")[0], response.List(f.Arguments, "vector", graphql.UnmarshalFloat), enum[graph.Metric](f, "metric"),
		f.flag("approximate"), f.Int("probes"), f.Int("refine"),
	}
}

func (f typedTable) flag(name string) bool {
	return response.Required(f.Arguments, name, graphql.UnmarshalBoolean)
}

func enum[T any, P interface {
	*T
	graphql.Unmarshaler
}](f typedTable, name string) T {
	return response.Required(f.Arguments, name, func(given any) (value T, err error) {
		err = P(&value).UnmarshalGQL(given)
		return value, err
	})
}

func (f typedTable) nearest(ctx context.Context) (*response.Field, error) {
	s, like := f.vectorSearch(), response.Optional(f.Arguments, "likeRowId", response.UnmarshalUInt64)
	first, after, where, filter := f.Int("first"), f.Text("after"), f.Text("where"), f.Filter()
	if f.Err != nil {
		return nil, f.Err
	}
	return f.generic.Nearest(ctx, f.table, s.column, s.vector, like, first, after, s.metric, where, filter, s.approximate, s.probes, s.refine)
}

// textSearch gives the words and their columns, which by default are those with a text index, if there are any.
func (f typedTable) textSearch(ctx context.Context) (text string, columns []string) {
	text, columns = response.Required(f.Arguments, "text", graphql.UnmarshalString), f.Paths("columns")
	if view, err := open(ctx, f.table); columns == nil && err == nil { // the search meets that error again
		columns = view.IndexedTextColumns(ctx)
	}
	return text, columns
}

func (f typedTable) search(ctx context.Context) (*response.Field, error) {
	text, columns := f.textSearch(ctx)
	first, after, where, filter, prefix, useIndex := f.Int("first"), f.Text("after"), f.Text("where"), f.Filter(), f.flag("prefix"), f.flag("useIndex")
	if f.Err != nil {
		return nil, f.Err
	}
	return f.generic.Search(ctx, f.table, text, columns, first, after, where, filter, prefix, useIndex)
}

func (f typedTable) hybrid(ctx context.Context) (*response.Field, error) {
	text, columns := f.textSearch(ctx)
	s, first, after, where, filter := f.vectorSearch(), f.Int("first"), f.Text("after"), f.Text("where"), f.Filter()
	if f.Err != nil {
		return nil, f.Err
	}
	return f.generic.Hybrid(ctx, f.table, text, columns, s.column, s.vector, s.metric, s.approximate, first, after, where, filter, s.probes, s.refine)
}

func (f typedTable) sample(ctx context.Context) (*response.Field, error) {
	first, seed, where, filter := f.Int("first"), f.Int("seed"), f.Text("where"), f.Filter()
	if f.Err != nil {
		return nil, f.Err
	}
	return f.generic.Sample(ctx, f.table, first, seed, where, filter)
}

func (f typedTable) aggregate(ctx context.Context) (graphql.Marshaler, error) {
	groupBy, minCount := response.List(f.Arguments, "groupBy", graphql.UnmarshalString), response.Optional(f.Arguments, "minCount", response.UnmarshalLong)
	first, where, filter := f.Int("first"), f.Text("where"), f.Filter()
	if f.Err != nil {
		return nil, f.Err
	}
	found, err := f.generic.Aggregate(ctx, f.table, groupBy, where, filter, minCount, first)
	if err != nil {
		return nil, err
	}
	return resolveObject(ctx, selectionOf(ctx), []string{"Aggregation"}, func(ctx context.Context, name string) (graphql.Marshaler, error) {
		if name == "groupCount" {
			return response.MarshalLong(found.GroupCount), nil
		}
		groups, selections := make(graphql.Array, len(found.Groups)), selectionOf(ctx)
		for i, group := range found.Groups {
			groups[i] = resolveObject(graphql.WithFieldContext(ctx, &graphql.FieldContext{Index: &i}), selections, []string{"Group"}, groupResolver(group))
		}
		return groups, nil
	}), nil
}

func groupResolver(group *aggregate.Group) fieldResolver {
	asJSON := func(value json.RawMessage, err error) (graphql.Marshaler, error) {
		return response.MarshalRawJSON(value), err
	}
	return func(ctx context.Context, name string) (graphql.Marshaler, error) {
		switch column := orZero(response.ArgumentsOf(ctx, nil).Text("column")); name {
		case "key":
			return asJSON(json.Marshal(append([]json.RawMessage{}, group.Key...)))
		case "count":
			return response.MarshalLong(group.Count), nil
		case "sum":
			return marshalWith(graphql.MarshalFloat)(group.Sum(column))
		case "mean":
			return marshalWith(graphql.MarshalFloat)(group.Mean(column))
		case "min":
			return asJSON(group.Min(column))
		case "max":
			return asJSON(group.Max(column))
		}
		panic("the typed schema has no resolver for Group." + name)
	}
}

func (f typedTable) exportURL(ctx context.Context) (*string, error) {
	var orderBy []*sort.Order
	for _, by := range f.Order() {
		orderBy = append(orderBy, &by)
	}
	computed := response.List(f.Arguments, "computed", func(given any) (*query.ComputedColumn, error) {
		object, _ := given.(map[string]any)
		name, _ := object["name"].(string)
		expression, _ := object["expression"].(string)
		return &query.ComputedColumn{Name: name, Expression: expression}, nil
	})
	columns, where, filter, first := f.Paths("columns"), f.Text("where"), f.Filter(), response.Optional(f.Arguments, "first", response.UnmarshalLong)
	blobs, format, binary, rowID := enum[graph.BlobExport](f, "blobs"), enum[graph.ExportFormat](f, "format"), enum[graph.BlobExport](f, "binary"), f.flag("rowId")
	if f.Err != nil {
		return nil, f.Err
	}
	return f.generic.ExportURL(ctx, f.table, columns, where, filter, orderBy, first, blobs, format, binary, rowID, computed)
}
