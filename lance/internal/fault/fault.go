// Package fault classifies the reader's errors, so that callers never match message text.
package fault

import (
	"errors"
	"fmt"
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
