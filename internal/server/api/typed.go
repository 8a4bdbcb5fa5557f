package api

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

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
	documents := newTextCache(documentCacheBytes, func(query string, _ *typedDocument) int { return len(query) * referenceBytesPerByte })
	other := *h
	other.executor = typedExecutor{h.executor, h, documents}
	return &other
}

const referenceBytesPerByte = 16

// typedExecutor runs each document against a schema of the tables that it refers to.
type typedExecutor struct {
	graphql.GraphExecutor
	handler   *Handler
	documents textCache[*typedDocument]
}

// typedDocument is what is kept of a query's text.
type typedDocument struct {
	references *typed.References
	last       atomic.Pointer[boundExecutor]
}

// boundExecutor runs the schema that a role has for a document.
type boundExecutor struct {
	graphql.GraphExecutor
	role *role.Role
}

// executorFreshness is how long a document runs without a look at its tables' columns. Its executor is then dropped,
// since a schema is too large for the cache of documents.
const executorFreshness = 250 * time.Millisecond

// executorName is the key under which an operation keeps the executor of its schema.
const executorName = "executor"

func (e typedExecutor) CreateOperationContext(ctx context.Context, params *graphql.RawParams) (*graphql.OperationContext, gqlerror.List) {
	// A persisted query must be looked up before there is a schema, and so an executor to do it.
	unready := new(graphql.OperationContext)
	if err := e.handler.persisted.MutateOperationParameters(graphql.WithOperationContext(ctx, unready), params); err != nil {
		return unready, gqlerror.List{err}
	}
	executor, err := e.executorOf(ctx, params.Query)
	if err != nil {
		return unready, gqlerror.List{gqlerror.WrapIfUnwrapped(err)}
	}
	operation, errs := executor.CreateOperationContext(ctx, params)
	operation.Stats.SetExtension(executorName, executor)
	return operation, errs
}

func (typedExecutor) DispatchOperation(ctx context.Context, operation *graphql.OperationContext) (graphql.ResponseHandler, context.Context) {
	return operation.Stats.GetExtension(executorName).(graphql.GraphExecutor).DispatchOperation(ctx, operation)
}

func (e typedExecutor) executorOf(ctx context.Context, query string) (graphql.GraphExecutor, error) {
	limits := e.handler.config.Limits
	kept, known := e.documents.Get(ctx, query)
	if !known {
		if err := checkText(limits, query); err != nil {
			return nil, err
		}
		document, err := parser.ParseQuery(&ast.Source{Input: query})
		if err != nil { // reported, with its position, by gqlgen
			document = new(ast.QueryDocument)
		}
		kept = &typedDocument{references: typed.ReferencesOf(document)}
		e.documents.Add(ctx, query, kept)
	}
	own := role.UserOf(ctx).Role
	if last := kept.last.Load(); last != nil && last.role == own {
		return last.GraphExecutor, nil
	}
	ctx, cancel := context.WithTimeout(ctx, limits.QueryTimeout)
	defer cancel()
	schema, err := e.handler.config.Typed.For(own).Schema(ctx, kept.references)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errcode.New(errcode.Timeout, "opening the query's tables took more than %s (limit --query-timeout)", limits.QueryTimeout).With("limit", "query-timeout")
	}
	if err != nil {
		return nil, err
	}
	bound := &boundExecutor{e.handler.newExecutor(e.handler.root.Typed(schema), schema.Serial), own}
	kept.last.Store(bound)
	time.AfterFunc(executorFreshness, func() { kept.last.CompareAndSwap(bound, nil) })
	return bound.GraphExecutor, nil
}
