package resolvers

import (
	"context"
	"errors"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/lance"
)

// pollInterval is how often a subscription looks for a commit. Neither a folder on a network
// share nor a bucket can be relied on to announce one.
const pollInterval = 250 * time.Millisecond

// lastingLooks is how many looks must find a bad manifest before it is reported.
const lastingLooks = 4

// watch is one subscription. It has no goroutine: the transport's own call for the next event does
// the waiting, so nothing is left running once that returns.
type watch struct {
	catalog *catalog.Catalog
	timeout time.Duration
	field   *graphql.FieldContext
	table   *graph.Table
	last    *lance.Table
	// unreadable is why the latest version could not be opened, from when that is reported until one can.
	unreadable error
	events     chan *graph.Table // to gqlgen, which resolves the selection
}

type watchKey struct{}

// subscribe runs the subscription's resolver, and then makes a response of its own for each event.
func (r *Root) subscribe(ctx context.Context, next graphql.OperationHandler) graphql.ResponseHandler {
	most := r.config.Limits.MaxSubscriptions
	if r.subscriptions.Add(1) > most {
		r.subscriptions.Add(-1)
		return graphql.OneShot(Refusal(PresentError(ctx, limits.Exceeded("max-subscriptions", "the server has %d subscriptions open; try again later", most))))
	}
	context.AfterFunc(ctx, func() { r.subscriptions.Add(-1) })

	w := &watch{catalog: r.config.Catalog, timeout: r.config.Limits.QueryTimeout, events: make(chan *graph.Table, 1)}
	execute := next(context.WithValue(ctx, watchKey{}, w))
	if w.last == nil {
		return graphql.OneShot(Refusal(execute(ctx).Errors...))
	}
	return func(ctx context.Context) *graphql.Response {
		if !w.awaitCommit(ctx) {
			return nil
		}
		return r.respond(ctx, func(q *request) *graphql.Response {
			committed, err := newSnapshot(w.table.Name, w.last), w.unreadable
			if err != nil {
				committed = nil
			}
			q.snapshots[snapshotKey{w.table.Name, w.table.At}] = func() (*snapshot, error) { return committed, err }
			select {
			case w.events <- w.table:
			default: // still there from an event that ran out of time
			}
			return execute(graphql.WithFieldContext(q.ctx, &graphql.FieldContext{Object: w.field.Object, Field: w.field.Field, Args: w.field.Args}))
		})
	}
}

func (r subscriptionResolver) TableChanged(ctx context.Context, typedName string, branch *string) (<-chan *graph.Table, error) {
	w, _ := ctx.Value(watchKey{}).(*watch)
	name, _, err := r.config.Catalog.Resolve(ctx, typedName)
	if err != nil {
		return nil, err
	}
	w.field = graphql.GetFieldContext(ctx)
	w.table = &graph.Table{Name: name, At: lance.At{Branch: branchName(branch)}, Branch: nilIfZero(branchName(branch))}
	if w.last, err = w.open(ctx, 0); err != nil {
		return nil, err
	}
	return w.events, nil
}

func (w *watch) open(ctx context.Context, version int64) (*lance.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	return w.catalog.Open(ctx, w.table.Name, lance.At{Branch: w.table.At.Branch, Version: version})
}

// awaitCommit moves last on to the next version or sets unreadable, or returns false when ctx ends. It
// waits out a failure to look, because a table that is being replaced is briefly absent, and reports a
// bad manifest only if it lasts, because one that is being copied is briefly short.
func (w *watch) awaitCommit(ctx context.Context) bool {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for badLooks := 0; ; {
		switch latest, err := w.open(ctx, 0); {
		case err == nil && latest.Fingerprint() != w.last.Fingerprint():
			w.last, w.unreadable = w.successor(ctx, latest), nil
			return true
		case errors.Is(err, lance.ErrCorrupt) || errors.Is(err, lance.ErrUnsupported):
			if badLooks++; badLooks >= lastingLooks && w.unreadable == nil {
				w.unreadable = err
				return true
			}
		case err == nil:
			badLooks, w.unreadable = 0, nil
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return false
		}
	}
}

// successor is the version after last, so that commits in quick succession each get an event.
// If that has been cleaned up, it is latest.
func (w *watch) successor(ctx context.Context, latest *lance.Table) *lance.Table {
	if following := w.last.Version() + 1; following < latest.Version() {
		if t, err := w.open(ctx, following); err == nil {
			return t
		}
	}
	return latest
}
