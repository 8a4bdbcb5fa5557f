package resolvers

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/response"
	"github.com/lanceql/lanceql/internal/typed"
)

// typedExecutable does for a typed schema what gqlgen's generated code does for /graphql. It ends where rows begin.
type typedExecutable struct {
	*Root
	schema *typed.Schema
}

// Typed returns a typed schema in the form that gqlgen's executor runs.
func (r *Root) Typed(schema *typed.Schema) graphql.ExecutableSchema {
	return typedExecutable{r, schema}
}

func (e typedExecutable) Schema() *ast.Schema { return e.schema.AST }

func (typedExecutable) Complexity(context.Context, string, string, int, map[string]any) (int, bool) {
	return 0, false
}

func (e typedExecutable) Exec(ctx context.Context) graphql.ResponseHandler {
	operation := graphql.GetOperationContext(ctx).Operation
	typeName, resolve := "Query", e.queryField
	if operation.Operation == ast.Subscription {
		if typeName, resolve = "Subscription", e.subscribeTyped(ctx, operation.SelectionSet); resolve == nil {
			return nil
		}
	}
	return func(ctx context.Context) *graphql.Response {
		response.RequestOf(ctx).Typed = e.schema
		var data bytes.Buffer
		resolveObject(graphql.WithFieldContext(ctx, &graphql.FieldContext{Object: typeName}), operation.SelectionSet, []string{typeName}, resolve).MarshalGQL(&data)
		return &graphql.Response{Data: data.Bytes()}
	}
}

// fieldResolver answers the field that ctx stands for. A nil value is null.
type fieldResolver func(ctx context.Context, name string) (graphql.Marshaler, error)

// resolveObject resolves a selection, side by side, for a type whose name comes first in types, and then its interfaces.
func resolveObject(ctx context.Context, selections ast.SelectionSet, types []string, resolve fieldResolver) graphql.Marshaler {
	operation := graphql.GetOperationContext(ctx)
	fields := graphql.CollectFields(operation, selections, types)
	out := graphql.NewFieldSet(fields)
	var failed atomic.Bool
	for i, field := range fields {
		if field.Name == "__typename" {
			out.Values[i] = graphql.MarshalString(types[0])
			continue
		}
		run := func(ctx context.Context) graphql.Marshaler {
			value := resolveField(ctx, operation, types[0], field, resolve)
			if value == graphql.Null && field.Definition.Type.NonNull {
				failed.Store(true)
			}
			return value
		}
		if len(field.Definition.Arguments) == 0 { // it reads nothing
			out.Values[i] = run(ctx)
		} else {
			out.Concurrently(i, run)
		}
	}
	if out.Dispatch(ctx); failed.Load() {
		return graphql.Null
	}
	return out
}

func resolveField(ctx context.Context, operation *graphql.OperationContext, typeName string, field graphql.CollectedField, resolve fieldResolver) graphql.Marshaler {
	place := func(context.Context, graphql.CollectedField) (*graphql.FieldContext, error) {
		return &graphql.FieldContext{Object: typeName, Field: field, Args: map[string]any{}}, nil
	}
	resolver := func(ctx context.Context) (any, error) { return resolve(ctx, field.Name) }
	marshal := func(_ context.Context, _ ast.SelectionSet, value graphql.Marshaler) graphql.Marshaler { return value }
	return graphql.ResolveField(ctx, operation, field, place, resolver, nil, marshal, true, field.Definition.Type.NonNull)
}

// selectionOf is what is selected under the field that ctx stands for.
func selectionOf(ctx context.Context) ast.SelectionSet {
	return graphql.GetFieldContext(ctx).Field.Selections
}

// introspect hands one field to the generated code, which can describe any schema.
func (e typedExecutable) introspect(ctx context.Context) graphql.Marshaler {
	outer, collected := graphql.GetOperationContext(ctx), graphql.GetFieldContext(ctx).Field
	field := *collected.Field
	field.SelectionSet = collected.Selections
	ctx = graphql.WithOperationContext(ctx, &graphql.OperationContext{
		Doc: outer.Doc, Variables: outer.Variables, Operation: &ast.OperationDefinition{Operation: ast.Query, SelectionSet: ast.SelectionSet{&field}},
		RecoverFunc: outer.RecoverFunc, ResolverMiddleware: outer.ResolverMiddleware, RootResolverMiddleware: outer.RootResolverMiddleware,
	})
	object := graph.NewExecutableSchema(graph.Config{Schema: e.schema.AST}).Exec(ctx)(ctx).Data
	value, ok := bytes.CutPrefix(object, []byte(`{"`+field.Alias+`":`))
	if !ok {
		return graphql.Null
	}
	return graphql.WriterFunc(func(w io.Writer) { _, _ = w.Write(value[:len(value)-1]) })
}
