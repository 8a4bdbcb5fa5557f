package fault

import "errors"

// The kinds of error that only writing gives.
var (
	ErrExists   = errors.New("already exists")
	ErrConflict = errors.New("conflict")
)

// Conflict reports a write that another writer's commit has made void.
func Conflict(format string, args ...any) error { return New(ErrConflict, format, args...) }
