package resolvers

import (
	"context"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/response"
	"github.com/lanceql/lanceql/internal/typed"
)

// queryField resolves a field of the typed schema's Query, through the resolvers of /graphql.
func (e typedExecutable) queryField(ctx context.Context, name string) (graphql.Marshaler, error) {
	switch name {
	case "__schema", "__type":
		return e.introspect(ctx), nil
	case "node":
		return e.node(ctx)
	}
	t := e.schema.TableAt(name)
	a := response.ArgumentsOf(ctx, t)
	version, asOf := response.Optional(a, "version", response.UnmarshalLong), response.Optional(a, "asOf", response.UnmarshalDateTime)
	tag, branch := a.Text("tag"), a.Text("branch")
	if a.Err != nil {
		return nil, a.Err
	}
	table, err := e.Query().Table(ctx, t.Name, version, tag, asOf, branch)
	if err != nil {
		return nil, err
	}
	return e.table(ctx, t, table), nil
}

func (e typedExecutable) node(ctx context.Context) (graphql.Marshaler, error) {
	a := response.ArgumentsOf(ctx, nil)
	id := response.Required(a, typed.NodeID, graphql.UnmarshalID)
	if a.Err != nil {
		return nil, a.Err
	}
	node, err := e.Query().Node(ctx, id)
	if err != nil {
		return nil, err
	}
	table, isTable := node.(*graph.Table)
	if !isTable {
		return node.(graph.RowNode).Field, nil
	}
	t, err := e.schema.Describe(ctx, table.Name)
	if err != nil {
		return nil, err
	}
	return e.table(ctx, t, table), nil
}

// subscribeTyped starts to watch a table, and returns what resolves the field for each event. That is nil after an error.
func (e typedExecutable) subscribeTyped(ctx context.Context, selections ast.SelectionSet) fieldResolver {
	operation := graphql.GetOperationContext(ctx)
	fields := graphql.CollectFields(operation, selections, []string{"Subscription"})
	if len(fields) != 1 || e.schema.TableAt(fields[0].Name) == nil {
		graphql.AddError(ctx, errcode.New(errcode.BadInput, "a subscription selects exactly one table"))
		return nil
	}
	t := e.schema.TableAt(fields[0].Name)
	ctx = graphql.WithFieldContext(ctx, &graphql.FieldContext{Object: "Subscription", Field: fields[0], Args: map[string]any{}})
	events, err := e.Subscription().TableChanged(ctx, t.Name, response.ArgumentsOf(ctx, t).Text("branch"))
	if err != nil {
		graphql.AddError(ctx, err)
		return nil
	}
	return func(ctx context.Context, _ string) (graphql.Marshaler, error) { return e.table(ctx, t, <-events), nil }
}
