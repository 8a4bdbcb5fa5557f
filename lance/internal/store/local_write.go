package store

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

// Writable is what lance.WritableStore, which documents the methods, adds to a Backend.
type Writable interface {
	Create(ctx context.Context, location string) (io.WriteCloser, error)
	Remove(ctx context.Context, location string) error
}

// Put creates a file that holds data.
func Put(ctx context.Context, to Writable, location string, data []byte) error {
	ctx, discard := context.WithCancel(ctx)
	defer discard()
	file, err := to.Create(ctx, location)
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		discard()
		_ = file.Close()
		return err
	}
	return file.Close()
}

// Disk is the Writable of this machine's files.
type Disk struct{}

// writeError classifies an operating system error and drops the absolute paths from its text.
func writeError(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkErr.Err
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrExist):
		return fault.New(fault.ErrExists, "the file already exists")
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.ErrForbidden, "permission to write there is denied, or the file system has no hard links")
	case errors.Is(err, errors.ErrUnsupported):
		return fault.Unsupported("a file system without hard links cannot be written to, since commits depend on them")
	}
	return fault.New(fault.ErrUnavailable, "a file cannot be written: %v", err)
}

// Create writes under a temporary name. Close links the file to its own name, which unlike a rename fails if that is taken.
func (Disk) Create(ctx context.Context, location string) (io.WriteCloser, error) {
	dir := filepath.Dir(location)
	if err := makeDir(dir); err != nil {
		return nil, writeError(err)
	}
	file, err := os.OpenFile(filepath.Join(dir, ".tmp"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, writeError(err)
	}
	return &newFile{ctx: ctx, location: location, file: file, buffer: bufio.NewWriterSize(file, 64<<10)}, nil
}

// Remove implements Writable.
func (Disk) Remove(_ context.Context, location string) error {
	if err := os.Remove(location); !errors.Is(err, fs.ErrNotExist) {
		return writeError(err)
	}
	return nil
}

// makeDir makes a folder and those above it, each durably.
func makeDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

// syncDir makes a folder's entries durable. Windows has no call for that.
func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return file.Sync()
}

type newFile struct {
	ctx      context.Context
	location string
	file     *os.File
	buffer   *bufio.Writer // keeps its first error, so that a file with a gap is never linked
}

func (f *newFile) Write(p []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := f.buffer.Write(p)
	return n, writeError(err)
}

func (f *newFile) Close() error {
	err := f.link()
	_ = os.Remove(f.file.Name())
	if err != nil {
		return err
	}
	return writeError(syncDir(filepath.Dir(f.location)))
}

func (f *newFile) link() error {
	defer func() { _ = f.file.Close() }()
	if err := f.ctx.Err(); err != nil {
		return err
	}
	for _, step := range []func() error{f.buffer.Flush, f.file.Sync, f.file.Close} {
		if err := step(); err != nil {
			return writeError(err)
		}
	}
	return writeError(os.Link(f.file.Name(), f.location))
}
