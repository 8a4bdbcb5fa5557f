// Package store reads bytes from local files and remote objects: it merges ranges, bounds open
// files, caches what is remote and counts what goes to storage.
package store

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
)

// Info describes a file or a folder. It converts to and from lance.FileInfo.
type Info struct {
	Location string
	Size     int64
	Modified time.Time
	ETag     string
	IsDir    bool
}

// Backend is lance.Store, which documents the methods.
type Backend interface {
	Stat(ctx context.Context, location string) (Info, error)
	Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error)
	List(ctx context.Context, dir string, recursive bool) iter.Seq2[Info, error]
}

// Meter is lance.Meter.
type Meter interface {
	Read(bytes int64)
	Reserve(bytes int64) error
}

type meterKey struct{}

type unmetered struct{}

func (unmetered) Read(int64)          {}
func (unmetered) Reserve(int64) error { return nil }

// WithMeter attaches a meter to a context.
func WithMeter(ctx context.Context, m Meter) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

// MeterOf returns the context's meter, or one that does nothing.
func MeterOf(ctx context.Context) Meter {
	if m, ok := ctx.Value(meterKey{}).(Meter); ok {
		return m
	}
	return unmetered{}
}

// RemoteWorkers is how many requests one step of a read keeps in flight: enough for a page of
// scattered rows to take one round trip.
const RemoteWorkers = 128

// FS routes each location to the local disk or to the remote backend.
type FS struct {
	Cache   *cache.Cache
	remote  Backend
	handles handles
}

// New returns an FS that keeps at most maxOpenFiles local files open. remote may be nil.
func New(remote Backend, c *cache.Cache, maxOpenFiles int) *FS {
	return &FS{Cache: c, remote: remote, handles: handles{limit: maxOpenFiles}}
}

// Close closes the local files. Later reads open them again.
func (fs *FS) Close() { fs.handles.closeOlderThan(0) }

func (fs *FS) backend(location string) (Backend, error) {
	switch {
	case !IsRemote(location):
		return local{&fs.handles}, nil
	case fs.remote == nil:
		return nil, fault.Unsupported("no store is configured for %s:// locations", scheme(location))
	}
	return fs.remote, nil
}

// Stat implements Backend.
func (fs *FS) Stat(ctx context.Context, location string) (Info, error) {
	backend, err := fs.backend(location)
	if err != nil {
		return Info{}, err
	}
	if IsRemote(location) {
		MeterOf(ctx).Read(0)
	}
	return backend.Stat(ctx, location)
}

// Open implements Backend. A stream of known length is counted in full when it is opened.
func (fs *FS) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	backend, err := fs.backend(location)
	if err != nil {
		return nil, err
	}
	stream, err := backend.Open(ctx, location, offset, length)
	if err == nil {
		MeterOf(ctx).Read(max(length, 0))
	}
	return stream, err
}

// List implements Backend.
func (fs *FS) List(ctx context.Context, dir string, recursive bool) iter.Seq2[Info, error] {
	backend, err := fs.backend(dir)
	if err != nil {
		return func(yield func(Info, error) bool) { yield(Info{}, err) }
	}
	if IsRemote(dir) {
		MeterOf(ctx).Read(0)
	}
	return backend.List(ctx, dir, recursive)
}

// ListNames is List without recursion, where a local entry has only its Location: that spares a
// folder of 10,000 manifests as many stats.
func (fs *FS) ListNames(ctx context.Context, dir string) iter.Seq2[Info, error] {
	if IsRemote(dir) {
		return fs.List(ctx, dir, false)
	}
	return listNames(dir)
}

// ReadAll reads a whole file of at most limit bytes.
func (fs *FS) ReadAll(ctx context.Context, location string, limit int64) ([]byte, error) {
	backend, err := fs.backend(location)
	if err != nil {
		return nil, err
	}
	stream, err := backend.Open(ctx, location, 0, -1)
	if err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }()
	data, err := io.ReadAll(io.LimitReader(stream, limit+1))
	MeterOf(ctx).Read(int64(len(data)))
	if err == nil && int64(len(data)) > limit {
		err = fault.New(fault.ErrTooLarge, "it is larger than %d bytes", limit)
	}
	return data, Classify(err)
}

// errShort is a read past the end of a file.
var errShort = fault.Corrupt("it is shorter than its metadata says")

// Classify gives a kind to the one error that a Backend leaves without one.
func Classify(err error) error {
	if errors.Is(err, fault.ErrUnavailable) {
		return err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errShort
	}
	return err
}
