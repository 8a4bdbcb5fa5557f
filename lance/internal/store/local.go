package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

// local is the Backend of this machine's files.
type local struct{ handles *handles }

var errMissing = fault.New(fault.ErrNotFound, "it does not exist")

// localError classifies an operating system error and drops the absolute path from its text.
func localError(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF):
		return errShort
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ELOOP),
		errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.EINVAL):
		return errMissing
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.ErrForbidden, "permission to read it is denied")
	}
	return fault.New(fault.ErrUnavailable, "it cannot be read: %v", err)
}

func localInfo(location string, info fs.FileInfo) Info {
	return Info{Location: location, Size: info.Size(), Modified: info.ModTime(), IsDir: info.IsDir()}
}

func (local) Stat(_ context.Context, location string) (Info, error) {
	info, err := os.Stat(location)
	if err != nil {
		return Info{}, localError(err)
	}
	return localInfo(location, info), nil
}

// openRegular refuses pipes and devices, and O_NONBLOCK keeps opening a pipe from hanging.
func openRegular(location string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(location, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, localError(err)
	}
	info, err := file.Stat()
	if err = localError(err); err == nil && !info.Mode().IsRegular() {
		err = fault.Corrupt("it is not a regular file")
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// Open gives each stream a descriptor to itself, because sendfile moves the file's position.
func (l local) Open(_ context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	file, info, err := l.handles.borrow(location)
	if err != nil {
		return nil, err
	}
	if length < 0 {
		length = info.Size() - offset
	}
	if offset < 0 || length < 0 || length > info.Size()-offset {
		err = io.ErrUnexpectedEOF
	} else {
		_, err = file.Seek(offset, io.SeekStart)
		err = localError(err)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &section{from: opened{file: file, location: location, info: info}, handles: l.handles, rest: io.LimitedReader{R: file, N: length}}, nil
}

// section streams part of a file, and fails if the file shrinks meanwhile.
type section struct {
	from    opened
	handles *handles // nil once it is closed
	rest    io.LimitedReader
}

func (s *section) Read(p []byte) (int, error) {
	n, err := s.rest.Read(p)
	switch {
	case !errors.Is(err, io.EOF):
		return n, localError(err)
	case s.rest.N > 0:
		return n, io.ErrUnexpectedEOF
	}
	return n, io.EOF
}

// WriteTo hands w a limited *os.File, the one form that the net package gives to sendfile.
func (s *section) WriteTo(w io.Writer) (int64, error) {
	n, err := io.Copy(w, &s.rest)
	if err == nil && s.rest.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// Close keeps the descriptor for the file's next stream, of which this one must then read nothing.
func (s *section) Close() error {
	if s.handles != nil {
		s.handles.add(s.from)
		s.handles, s.rest.R = nil, (*os.File)(nil)
	}
	return nil
}

func readNames(dir string) ([]string, error) {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	var names []string
	if err == nil {
		names, err = file.Readdirnames(-1)
		_ = file.Close()
	}
	if err = localError(err); errors.Is(err, fault.ErrNotFound) {
		return nil, nil
	}
	return names, err
}

func listNames(dir string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		names, err := readNames(dir)
		if err != nil {
			yield(Info{}, err)
			return
		}
		for _, name := range names {
			if !yield(Info{Location: dir + "/" + name}, nil) {
				return
			}
		}
	}
}

func (local) List(ctx context.Context, dir string, recursive bool) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		w := walker{ctx: ctx, recursive: recursive, yield: yield}
		if info, err := os.Stat(dir); err == nil {
			w.ancestors = append(w.ancestors, info)
		}
		w.walk(dir)
	}
}

// walker follows symbolic links, and keeps the folders above it to notice a cycle.
type walker struct {
	ctx       context.Context
	recursive bool
	yield     func(Info, error) bool
	ancestors []fs.FileInfo
}

func (w walker) walk(dir string) (more bool) {
	names, err := readNames(dir)
	if err == nil {
		err = w.ctx.Err()
	}
	if err != nil {
		w.yield(Info{}, err)
		return false
	}
	slices.Sort(names)
	for _, name := range names {
		location := strings.TrimSuffix(dir, "/") + "/" + name
		info, err := os.Stat(location)
		switch err = localError(err); {
		case errors.Is(err, fault.ErrNotFound): // a dangling link, or removed since the listing
		case err != nil:
			w.yield(Info{}, err)
			return false
		case !info.IsDir() || !w.recursive:
			if !w.yield(localInfo(location, info), nil) {
				return false
			}
		case !slices.ContainsFunc(w.ancestors, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
			below := w
			below.ancestors = append(w.ancestors[:len(w.ancestors):len(w.ancestors)], info)
			if !below.walk(location) {
				return false
			}
		}
	}
	return true
}
