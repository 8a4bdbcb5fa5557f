package api

import (
	"context"
	"errors"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/typed"
)

// NewRegistry gives the typed schemas of a catalog, after it has checked the configuration against the tables.
func NewRegistry(ctx context.Context, tables *catalog.Catalog, c *config.Config, roles role.Set) (*typed.Registry, error) {
	registry := typed.NewRegistry(tables, genericSchema())
	return registry, registry.Configure(ctx, c, roles)
}

// Typed returns the handler of /graphql/typed. It shares this one's limits and persisted queries.
func (h *Handler) Typed() *Handler {
	references := newTextCache(documentCacheBytes, func(query string, _ *typed.References) int { return len(query) * referenceBytesPerByte })
	other := *h
	other.executor = typedExecutor{h.executor, h, references}
	return &other
}

const referenceBytesPerByte = 16

// typedExecutor runs each document against a schema of the tables that it refers to.
type typedExecutor struct {
	graphql.GraphExecutor
	handler    *Handler
	references textCache[*typed.References]
}

// executorName is the key under which an operation keeps the executor of its schema.
const executorName = "executor"

func (e typedExecutor) CreateOperationContext(ctx context.Context, params *graphql.RawParams) (*graphql.OperationContext, gqlerror.List) {
	// A persisted query must be looked up before there is a schema, and so an executor to do it.
	unready := new(graphql.OperationContext)
	if err := e.handler.persisted.MutateOperationParameters(graphql.WithOperationContext(ctx, unready), params); err != nil {
		return unready, gqlerror.List{err}
	}
	schema, err := e.schemaOf(ctx, params.Query)
	if err != nil {
		return unready, gqlerror.List{gqlerror.WrapIfUnwrapped(err)}
	}
	executor := e.handler.newExecutor(e.handler.root.Typed(schema), schema.Serial)
	operation, errs := executor.CreateOperationContext(ctx, params)
	operation.Stats.SetExtension(executorName, executor)
	return operation, errs
}

func (typedExecutor) DispatchOperation(ctx context.Context, operation *graphql.OperationContext) (graphql.ResponseHandler, context.Context) {
	return operation.Stats.GetExtension(executorName).(graphql.GraphExecutor).DispatchOperation(ctx, operation)
}

func (e typedExecutor) schemaOf(ctx context.Context, query string) (*typed.Schema, error) {
	limits := e.handler.config.Limits
	references, known := e.references.Get(ctx, query)
	if !known {
		if err := checkText(limits, query); err != nil {
			return nil, err
		}
		document, err := parser.ParseQuery(&ast.Source{Input: query})
		if err != nil { // reported, with its position, by gqlgen
			document = new(ast.QueryDocument)
		}
		references = typed.ReferencesOf(document)
		e.references.Add(ctx, query, references)
	}
	ctx, cancel := context.WithTimeout(ctx, limits.QueryTimeout)
	defer cancel()
	schema, err := e.handler.config.Typed.For(role.UserOf(ctx).Role).Schema(ctx, references)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errcode.New(errcode.Timeout, "opening the query's tables took more than %s (limit --query-timeout)", limits.QueryTimeout).With("limit", "query-timeout")
	}
	return schema, err
}
