package resolvers

import (
	"context"
	"encoding/json"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
)

// ExtensionName implements graphql.HandlerExtension.
func (*Root) ExtensionName() string { return "LanceQL" }

// Validate implements graphql.HandlerExtension.
func (*Root) Validate(graphql.ExecutableSchema) error { return nil }

// InterceptOperation gives each response its own deadline, loaders and cost.
func (r *Root) InterceptOperation(ctx context.Context, next graphql.OperationHandler) graphql.ResponseHandler {
	if graphql.GetOperationContext(ctx).Operation.Operation == ast.Subscription {
		return r.subscribe(ctx, next)
	}
	execute, answered := next(ctx), false
	return func(ctx context.Context) *graphql.Response {
		if answered {
			return nil
		}
		answered = true
		return r.respond(ctx, func(q *request) *graphql.Response { return execute(q.ctx) })
	}
}

func (r *Root) respond(ctx context.Context, execute func(*request) *graphql.Response) *graphql.Response {
	q, err := r.startRequest(ctx)
	if err != nil {
		return Refusal(PresentError(ctx, err))
	}
	defer q.cancel()
	delivery, _ := ctx.Value(deliveryKey{}).(*Delivery)
	if delivery == nil {
		defer q.meter.Finish()
	} else {
		delivery.meter, q.pooledBytes = q.meter, true
	}

	response := execute(q)
	if err := q.meter.Refusal(); err != nil && errcode.Of(err) == errcode.Unavailable {
		q.fail(err)
	}
	if response == nil { // gqlgen does not start once the time is up
		q.fail(q.ctx.Err())
	} else if delivery != nil {
		delivery.data = response.Data
	}
	if failure := q.failure.Load(); failure != nil {
		response = Refusal(present(q, &gqlerror.Error{Err: *failure}))
	}
	response.Extensions = map[string]any{"cost": q.meter.Report()}
	return response
}

// Refusal is the response to a query that did not run.
func Refusal(errs ...*gqlerror.Error) *graphql.Response {
	return &graphql.Response{Errors: errs, Extensions: map[string]any{"cost": cost.Report{}}}
}

// InterceptField counts what gqlgen resolves, and passes it the writers of the fields that yield rows.
func (*Root) InterceptField(ctx context.Context, next graphql.Resolver) (any, error) {
	q := requestOf(ctx)
	if q == nil { // a subscription's own field, before any event
		return next(ctx)
	}
	field := graphql.GetFieldContext(ctx)
	if q.spend(1, len(field.Field.Alias)); q.hasFailed() {
		return nil, errAbandoned
	}
	result, err := next(ctx)
	if rows, ok := field.Result.(*rowsField); ok {
		return rows, err
	}
	if text, ok := result.(json.RawMessage); ok {
		q.spend(0, len(text))
	}
	return result, err
}

// Delivery keeps a query's memory reserved until its response has been sent, and then lets the next one reuse it.
type Delivery struct {
	meter *cost.Meter
	data  []byte
}

type deliveryKey struct{}

// WithDelivery prepares ctx for one query. The caller must call Done.
func WithDelivery(ctx context.Context) (context.Context, *Delivery) {
	delivery := new(Delivery)
	return context.WithValue(ctx, deliveryKey{}, delivery), delivery
}

// Done says that the response's data is no longer in use.
func (d *Delivery) Done() {
	if d.meter != nil {
		d.meter.Finish()
	}
	recycle(d.data)
}
