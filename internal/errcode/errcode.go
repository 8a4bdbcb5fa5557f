// Package errcode gives every failure one of the API's codes and a message that is safe to show.
package errcode

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/lanceql/lanceql/lance"
)

// Code is the value of an error's extensions.code.
type Code string

// The codes. Clients match on them, so none may be renamed.
const (
	BadInput        Code = "BAD_INPUT"
	NotFound        Code = "NOT_FOUND"
	Gone            Code = "GONE"
	Conflict        Code = "CONFLICT"
	LimitExceeded   Code = "LIMIT_EXCEEDED"
	Unsupported     Code = "UNSUPPORTED"
	Corrupt         Code = "CORRUPT"
	Unauthenticated Code = "UNAUTHENTICATED"
	Forbidden       Code = "FORBIDDEN"
	Unavailable     Code = "UNAVAILABLE"
	Timeout         Code = "TIMEOUT"
	Internal        Code = "INTERNAL"
)

// Error is a failure whose message was written for the client.
type Error struct {
	Code Code
	// Details join the code in the error's extensions, such as "position" or "limit".
	Details map[string]any
	cause   error
}

// New formats a coded error. As with fmt.Errorf, %w wraps.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, cause: fmt.Errorf(format, args...)}
}

// With adds a detail and returns e.
func (e *Error) With(key string, value any) *Error {
	if e.Details == nil {
		e.Details = map[string]any{}
	}
	e.Details[key] = value
	return e
}

func (e *Error) Error() string { return e.cause.Error() }
func (e *Error) Unwrap() error { return e.cause }

var sentinels = []struct {
	err  error
	code Code
}{
	{context.DeadlineExceeded, Timeout},
	{context.Canceled, Unavailable},
	{lance.ErrInvalid, BadInput},
	{lance.ErrGone, Gone},
	{lance.ErrConflict, Conflict},
	{lance.ErrExists, Conflict},
	{lance.ErrCorrupt, Corrupt},
	{lance.ErrUnsupported, Unsupported},
	{lance.ErrForbidden, Forbidden},
	{lance.ErrUnavailable, Unavailable},
	{lance.ErrTooLarge, LimitExceeded},
	{lance.ErrNotFound, NotFound},
}

// Of classifies err. What it does not recognise is Internal.
func Of(err error) Code {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	for _, s := range sentinels {
		if errors.Is(err, s.err) {
			return s.code
		}
	}
	return Internal
}

// Message is what a client may see of err. An unrecognised error can hold paths, so it is for the log alone.
func Message(err error) string {
	if Of(err) == Internal {
		return "internal error; the server's log has the cause"
	}
	if errors.Is(err, lance.ErrNotAllowed) {
		return err.Error() + "; to serve it, start the server with --allow-external PREFIX"
	}
	return err.Error()
}

// HTTPStatus is the status that a route other than /graphql answers with.
func (c Code) HTTPStatus() int {
	switch c {
	case BadInput:
		return http.StatusBadRequest
	case NotFound:
		return http.StatusNotFound
	case Gone:
		return http.StatusGone
	case Conflict:
		return http.StatusConflict
	case LimitExceeded:
		return http.StatusRequestEntityTooLarge
	case Unsupported:
		return http.StatusNotImplemented
	case Unauthenticated:
		return http.StatusUnauthorized
	case Forbidden:
		return http.StatusForbidden
	case Unavailable:
		return http.StatusServiceUnavailable
	case Timeout:
		return http.StatusGatewayTimeout
	default:
		return http.StatusInternalServerError
	}
}
