// Package fault classifies the reader's errors, so that callers never match message text.
package fault

import (
	"context"
	"errors"
	"fmt"

	"github.com/lanceql/lanceql/internal/base/parallel"
)

// The kinds of error. Package lance exports and documents them.
var (
	ErrInvalid     = errors.New("invalid argument")
	ErrNotFound    = errors.New("not found")
	ErrGone        = errors.New("gone")
	ErrCorrupt     = errors.New("corrupt")
	ErrUnsupported = errors.New("unsupported")
	ErrForbidden   = errors.New("forbidden")
	ErrUnavailable = errors.New("unavailable")
	ErrTooLarge    = errors.New("too large")
)

type classified struct {
	kind    error
	message string
}

func (e *classified) Error() string { return e.message }
func (e *classified) Unwrap() error { return e.kind }

// New makes an error of a kind, whose own text stays out of the message.
func New(kind error, format string, args ...any) error {
	return &classified{kind, fmt.Sprintf(format, args...)}
}

// Corrupt reports bytes that no writer produces.
func Corrupt(format string, args ...any) error { return New(ErrCorrupt, format, args...) }

// Unsupported reports bytes that a writer may produce and this reader does not understand.
func Unsupported(format string, args ...any) error { return New(ErrUnsupported, format, args...) }

// ErrPanic marks a failure that a decoder should have reported itself. Tests treat it as a bug.
var ErrPanic = New(ErrCorrupt, "the data made the reader fail unexpectedly")

// Recover, when deferred, turns a panic into ErrPanic. It is the last line of defence.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v", ErrPanic, cause)
	}
}

// InParallel runs the reader's jobs through parallel.Each, and reports a panic in one as ErrPanic.
func InParallel(ctx context.Context, n, workers int, job func(ctx context.Context, i int) error) error {
	err := parallel.Each(ctx, n, workers, job)
	if panicked, ok := errors.AsType[*parallel.PanicError](err); ok {
		return fmt.Errorf("%w: %v", ErrPanic, panicked.Value)
	}
	return err
}
