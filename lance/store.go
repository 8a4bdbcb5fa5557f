package lance

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/lanceql/lanceql/lance/internal/store"
)

// CleanLocation turns what people type, such as a relative path, a trailing slash or a file:// URL,
// into a location: an absolute local path with forward slashes, or a URL such as s3://bucket/key
// whose key is not percent-encoded.
func CleanLocation(typed string) (string, error) { return store.Clean(typed) }

// IsRemote reports whether a clean location is a URL, and so for [Options.Remote] to serve.
func IsRemote(location string) bool { return store.IsRemote(location) }

// Within reports whether location is dir or lies under it. Both must be clean.
func Within(location, dir string) bool { return store.Within(location, dir) }

// FileInfo describes a file or a folder.
type FileInfo struct {
	Location string
	Size     int64
	Modified time.Time
	// ETag is empty where the store has none.
	ETag  string
	IsDir bool
}

// Store is read-only access to files. Its errors wrap [ErrNotFound], [ErrForbidden] or
// [ErrUnavailable]. It does its own retries and bounds its own concurrency; merging ranges, reading
// in parallel and caching are done above it.
type Store interface {
	Stat(ctx context.Context, location string) (FileInfo, error)
	// Open streams length bytes from offset, or to the end if length is -1. If the file ends
	// before the range does, Open or Read gives [io.ErrUnexpectedEOF].
	Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error)
	// List yields what is in dir, in the order of the names, and nothing if dir is missing. With
	// recursive it yields the files at every depth, and no folders.
	List(ctx context.Context, dir string, recursive bool) iter.Seq2[FileInfo, error]
}

// fileInfo is either of the two identical structs on the two sides of the package's boundary.
type fileInfo interface{ FileInfo | store.Info }

// adapter presents a store that speaks From as one that speaks To.
type adapter[From, To fileInfo] struct {
	inner interface {
		Stat(context.Context, string) (From, error)
		Open(context.Context, string, int64, int64) (io.ReadCloser, error)
		List(context.Context, string, bool) iter.Seq2[From, error]
	}
}

func (a adapter[From, To]) Stat(ctx context.Context, location string) (To, error) {
	info, err := a.inner.Stat(ctx, location)
	return To(info), err
}

func (a adapter[From, To]) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	return a.inner.Open(ctx, location, offset, length)
}

func (a adapter[From, To]) List(ctx context.Context, dir string, recursive bool) iter.Seq2[To, error] {
	return func(yield func(To, error) bool) {
		for info, err := range a.inner.List(ctx, dir, recursive) {
			if !yield(To(info), err) {
				return
			}
		}
	}
}

// Meter observes the work done under a context. It is called from several goroutines.
type Meter interface {
	// Read is called once for each request that went to storage, and not for what a cache answered.
	Read(bytes int64)
	// Reserve is called before [Table.Take] or [Table.ReadBlobs] takes that much more memory for its
	// result, and an error stops the call. [Table.Scan] reserves only from a [ReleasingMeter].
	Reserve(bytes int64) error
}

// ReleasingMeter is a [Meter] that accounts for all the memory that grows with the data: results,
// batches, read-ahead, read buffers and what decompression needs. Its Reserve may wait for room, and
// is called seldom, for large amounts. An error from it ends the call.
//
// A batch of [Table.Scan] is released when the loop's body returns, even if the body retained it,
// and a stream of [Table.OpenBlob] releases at Close. What [Table.Take] and [Table.ReadBlobs] return
// stays reserved, for the meter's owner to release. A call that fails leaves nothing reserved.
type ReleasingMeter interface {
	Meter
	// Release gives back bytes that were reserved.
	Release(bytes int64)
}

// WithMeter returns a context whose reads are reported to m.
func WithMeter(ctx context.Context, m Meter) context.Context { return store.WithMeter(ctx, m) }

// MeterOf returns the context's Meter, or one that does nothing. A Meter that replaces it can pass reports on.
func MeterOf(ctx context.Context) Meter { return store.MeterOf(ctx) }
