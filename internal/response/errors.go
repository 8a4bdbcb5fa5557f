package response

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/lanceql/lanceql/internal/errcode"
)

// maxErrors bounds a response's list of errors, which one bad column on a large page would otherwise dwarf.
const maxErrors = 10_000

// errAbandoned nulls a field whose error has been reported already, or whose whole query has failed.
var errAbandoned = errcode.New(errcode.Unavailable, "the query was stopped")

// PresentError is gqlgen's error presenter. It gives every error a code and a message that is safe to show.
func PresentError(ctx context.Context, err error) *gqlerror.Error {
	shown, ok := errors.AsType[*gqlerror.Error](err)
	if !ok {
		shown = &gqlerror.Error{Err: err}
	}
	if field := graphql.GetFieldContext(ctx); field != nil && field.Args == nil && field.Field.Field != nil && len(field.Field.Arguments) > 0 {
		shown = argumentError(field, shown)
	}
	q := RequestOf(ctx)
	if q != nil {
		switch n := q.errorCount.Add(1); {
		case n > maxErrors+1 || q.hasFailed():
			return nil
		case n > maxErrors:
			shown = &gqlerror.Error{Err: errcode.New(errcode.LimitExceeded, "more than %d fields failed; the rest are null without an error of their own", maxErrors)}
		}
	}
	return present(q, shown)
}

// argumentError moves an argument's name from the end of an error's path, where gqlgen puts it, into the message.
func argumentError(field *graphql.FieldContext, shown *gqlerror.Error) *gqlerror.Error {
	path := field.Path()
	if len(shown.Path) <= len(path) {
		return shown
	}
	return &gqlerror.Error{
		Err:       errcode.New(errcode.BadInput, "%s: %s", shown.Path[len(path):], shown.Message),
		Path:      path,
		Locations: locationsOf(field.Field.Field),
	}
}

// present fills in shown's code and message from its cause. q is nil before a query runs.
func present(q *Request, shown *gqlerror.Error) *gqlerror.Error {
	if shown.Extensions["code"] != nil {
		return shown
	}
	cause := shown.Err
	if cause == nil { // gqlgen's own: about the request, or else about a null that the schema forbids
		cause = errors.New(shown.Message)
		if q == nil {
			cause = errcode.New(errcode.BadInput, "%s", shown.Message)
		}
	}
	if q != nil && errors.Is(cause, context.DeadlineExceeded) && !time.Now().Before(q.deadline) {
		cause = errcode.New(errcode.Timeout, "the query took more than %s; ask for less at once (limit --query-timeout)",
			q.Limits.QueryTimeout).With("limit", "query-timeout")
	}
	code := errcode.Of(cause)
	if code == errcode.Internal {
		slog.Error("query failed", "path", shown.Path.String(), "error", cause)
	}
	shown.Message, shown.Extensions = errcode.Message(cause), map[string]any{"code": string(code)}
	if coded, ok := errors.AsType[*errcode.Error](cause); ok {
		maps.Copy(shown.Extensions, coded.Details)
	}
	return shown
}

// Recover is gqlgen's recover function. The stack goes to the log, and the client sees INTERNAL.
func Recover(_ context.Context, panicked any) error {
	return fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
}

// inColumn says which column err is about, by the name that the query gave it.
func inColumn(name string, err error) error {
	if errors.Is(err, errAbandoned) {
		return err
	}
	tagged := errcode.New(errcode.Of(err), "%w", err)
	if coded, ok := errors.AsType[*errcode.Error](err); ok { // the reader's own errors name the column already
		tagged = errcode.New(coded.Code, "column %q: %w", name, err)
		tagged.Details = maps.Clone(coded.Details)
	}
	return tagged.With("column", name)
}
