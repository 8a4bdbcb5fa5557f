package lance

import "github.com/lanceql/lanceql/lance/internal/fault"

// Every error wraps one of these, or the context's error, or a [Meter]'s. Its message names the
// table, the column and the file, and never an absolute path.
var (
	// ErrInvalid is a mistake in the call.
	ErrInvalid = fault.ErrInvalid
	// ErrNotFound is a table, tag, branch, column or version that does not exist.
	ErrNotFound = fault.ErrNotFound
	// ErrGone is a version that was cleaned up, perhaps in the middle of a read.
	ErrGone = fault.ErrGone
	// ErrCorrupt is a damaged, short or missing file of a version that still exists.
	ErrCorrupt = fault.ErrCorrupt
	// ErrUnsupported is a feature, type or encoding that this package does not read.
	ErrUnsupported = fault.ErrUnsupported
	// ErrForbidden is a file that [Options.Allow] or the store refuses.
	ErrForbidden = fault.ErrForbidden
	// ErrNotAllowed is the ErrForbidden of [Options.Allow].
	ErrNotAllowed = fault.New(ErrForbidden, "it is outside the folders that may be read")
	// ErrUnavailable is a failure of the disk or the store, which may pass.
	ErrUnavailable = fault.ErrUnavailable
	// ErrTooLarge is a call that would decode more than [Options.MaxReadBytes].
	ErrTooLarge = fault.ErrTooLarge
)
