package resolvers

import (
	"context"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/response"
	"github.com/lanceql/lanceql/lance"
)

// subscription has no goroutine: the transport's own call for the next event does the waiting.
type subscription struct {
	field  *graphql.FieldContext
	table  *graph.Table
	watch  *catalog.Watch
	events chan *graph.Table // to gqlgen, which resolves the selection
}

type subscriptionKey struct{}

// subscribe runs the subscription's resolver. await then waits for each commit, and returns nil once its context ends.
func (r *Root) subscribe(ctx context.Context, next graphql.OperationHandler) (await func(context.Context) graphql.ResponseHandler, refusal *graphql.Response) {
	most := r.config.Limits.MaxSubscriptions
	if r.subscriptions.Add(1) > most {
		r.subscriptions.Add(-1)
		return nil, response.Refusal(response.PresentError(ctx, limits.Exceeded("max-subscriptions", "the server has %d subscriptions open; try again later", most)))
	}
	context.AfterFunc(ctx, func() { r.subscriptions.Add(-1) })

	s := &subscription{events: make(chan *graph.Table, 1)}
	execute := next(context.WithValue(ctx, subscriptionKey{}, s))
	if s.watch == nil {
		return nil, response.Refusal(execute(ctx).Errors...)
	}
	return func(ctx context.Context) graphql.ResponseHandler {
		committed, err := s.watch.Next(ctx)
		if ctx.Err() != nil {
			return nil
		}
		return func(ctx context.Context) *graphql.Response {
			// The event's fields read this version, and get its error, however far the table has moved on.
			_, _ = txOf(ctx).OpenWith(ctx, s.table.Name, s.table.At, func() (*lance.Table, error) { return committed, err })
			select {
			case s.events <- s.table:
			default: // still there from an event that ran out of time
			}
			return execute(graphql.WithFieldContext(ctx, &graphql.FieldContext{Object: s.field.Object, Field: s.field.Field, Args: s.field.Args}))
		}
	}, nil
}

func (r subscriptionResolver) TableChanged(ctx context.Context, typedName string, branch *string) (<-chan *graph.Table, error) {
	s, _ := ctx.Value(subscriptionKey{}).(*subscription)
	name, err := roleOf(ctx).Resolve(ctx, r.config.Catalog, typedName)
	if err != nil {
		return nil, err
	}
	if roleOf(ctx) != nil && branchName(branch) != "" {
		return nil, query.ErrNotForRoles
	}
	s.field = graphql.GetFieldContext(ctx)
	s.table = &graph.Table{Name: name, At: lance.At{Branch: branchName(branch)}, Branch: nilIfZero(branchName(branch))}
	if s.watch, err = r.config.Catalog.Watch(ctx, name, s.table.At.Branch, r.config.Limits.QueryTimeout); err != nil {
		return nil, err
	}
	s.watch.OnlyLatest = roleOf(ctx) != nil
	return s.events, nil
}
