// Package spill gives a job that outgrows its memory a temporary file.
package spill

import (
	"errors"
	"io/fs"
	"os"

	"github.com/lanceql/lanceql/internal/errcode"
)

// Create makes a file in TMPDIR. The caller must pass it to Discard.
func Create() (*os.File, error) {
	file, err := os.CreateTemp("", "lanceql-spill-*")
	if err == nil {
		_ = os.Remove(file.Name()) // so that a crash leaves nothing; Windows refuses, and Discard removes it
	}
	return file, err
}

// Discard closes and removes a file, which may be nil.
func Discard(file *os.File) {
	if file != nil {
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
}

// Error explains a failure of the file, and is nil for none. It keeps the cause and drops the path.
// job is the start of the message, such as "orderBy: this sort".
func Error(job string, err error) error {
	if err == nil {
		return nil
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return errcode.New(errcode.Unavailable,
		"%s needs a temporary file, which failed (%w); give the server a writable TMPDIR with free space, or ask for fewer rows", job, err)
}
