package resolvers

import (
	"context"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/response"
)

// ExtensionName implements graphql.HandlerExtension.
func (*Root) ExtensionName() string { return "LanceQL" }

// Validate implements graphql.HandlerExtension.
func (*Root) Validate(graphql.ExecutableSchema) error { return nil }

// InterceptField implements graphql.FieldInterceptor.
func (*Root) InterceptField(ctx context.Context, next graphql.Resolver) (any, error) {
	return response.InterceptField(ctx, next)
}

type clientKey struct{}

// WithClient carries what a transport knows of its client through gqlgen's executor, which passes on only a context.
func WithClient(ctx context.Context, client response.Client) context.Context {
	return context.WithValue(ctx, clientKey{}, client)
}

// InterceptOperation gives each response its own deadline, loaders and cost. A response stays valid, and its memory
// reserved, until the handler is called again, so a transport must call it until it returns nil.
func (r *Root) InterceptOperation(ctx context.Context, next graphql.OperationHandler) graphql.ResponseHandler {
	var await func(context.Context) graphql.ResponseHandler // gives the first step of the next response, or nil
	if graphql.GetOperationContext(ctx).Operation.Operation == ast.Subscription {
		var refusal *graphql.Response
		if await, refusal = r.subscribe(ctx, next); refusal != nil {
			return graphql.OneShot(refusal)
		}
	} else {
		pending := next(ctx)
		await = func(context.Context) (compile graphql.ResponseHandler) {
			compile, pending = pending, nil
			return compile
		}
	}

	client, _ := ctx.Value(clientKey{}).(response.Client)
	client.User = role.UserOf(ctx)
	var done func()
	return func(ctx context.Context) (answer *graphql.Response) {
		if done != nil {
			done()
			done = nil
		}
		if compile := await(ctx); compile != nil {
			answer, done = response.Run(ctx, &r.config.Config, client, compile)
		}
		return answer
	}
}
