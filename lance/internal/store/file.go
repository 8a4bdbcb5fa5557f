package store

import (
	"context"
	"io"
	"math"

	"github.com/lanceql/lanceql/internal/base/pool"
	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
)

// Range is a run of bytes in a file.
type Range struct{ Offset, Length int64 }

// End is the offset after the range.
func (r Range) End() int64 { return r.Offset + r.Length }

// UnknownSize is the Size of a remote file that was opened without asking for it.
const UnknownSize = math.MaxInt64

// File is an immutable file. It is safe for concurrent use, and needs no Close.
type File struct {
	Size  int64
	Cache *cache.Cache
	// Owner keys the cache entries that are derived from this file.
	Owner uint64

	fs       *FS
	location string
	handle   *handle // nil for a remote or an in-memory file
	held     []byte  // bytes at heldAt, which are served without a read
	heldAt   int64
}

// File opens a file. A remote one costs no request, and has the size given; a local one has its real size.
func (fs *FS) File(location string, size int64) (*File, error) {
	if _, err := fs.backend(location); err != nil {
		return nil, err
	}
	f := &File{Size: size, Cache: fs.Cache, Owner: cache.NewOwner(), fs: fs, location: location}
	if !IsRemote(location) {
		var err error
		if f.handle, err = fs.handles.open(location); err != nil {
			return nil, err
		}
		f.Size = f.handle.size
	}
	return f, nil
}

// InMemory makes a File of bytes that are at hand.
func InMemory(data []byte, c *cache.Cache) *File {
	return &File{Size: int64(len(data)), Cache: c, Owner: cache.NewOwner(), held: data}
}

// Remote reports whether a read is a network round trip.
func (f *File) Remote() bool { return f.handle == nil && f.fs != nil }

// Workers is how many reads of this file are worth running at once.
func (f *File) Workers() int {
	if f.Remote() {
		return RemoteWorkers
	}
	return 1
}

// Contains reports whether r is a range of the file.
func (f *File) Contains(r Range) bool {
	return r.Offset >= 0 && r.Length >= 0 && r.Offset <= f.Size && r.Length <= f.Size-r.Offset
}

// Hold returns a view of the file that serves r from memory.
func (f *File) Hold(ctx context.Context, r Range) (*File, error) {
	if _, ok := f.fromHeld(r); ok {
		return f, nil
	}
	data, err := f.Read(ctx, r)
	view := *f
	view.held, view.heldAt = data, r.Offset
	return &view, err
}

// HeldBytes is the size of what Hold keeps.
func (f *File) HeldBytes() int { return len(f.held) }

func (f *File) fromHeld(r Range) ([]byte, bool) {
	if r.Length == 0 {
		return nil, true
	}
	start := r.Offset - f.heldAt
	if start < 0 || r.Length < 0 || r.Length > int64(len(f.held))-start {
		return nil, false
	}
	return f.held[start : start+r.Length : start+r.Length], true
}

// Read returns read-only bytes that the caller may keep.
func (f *File) Read(ctx context.Context, r Range) ([]byte, error) {
	if !f.Contains(r) {
		return nil, errShort
	}
	if data, ok := f.fromHeld(r); ok {
		return data, nil
	}
	if !f.Remote() {
		data := make([]byte, r.Length)
		return data, f.ReadInto(ctx, data, r.Offset)
	}
	if r.Length > threshold.RemoteMerge {
		return f.fs.ReadRange(ctx, f.location, r)
	}
	key := cache.Key{Kind: cache.Bytes, Owner: f.Owner, A: r.Offset, B: r.Length}
	return cache.Load(ctx, f.Cache, key, func() ([]byte, int, error) {
		data, err := f.fs.ReadRange(ctx, f.location, r)
		return data, len(data), err
	})
}

// ReadRange reads with one request and no cache. The caller has bounded the length.
func (fs *FS) ReadRange(ctx context.Context, location string, r Range) ([]byte, error) {
	stream, err := fs.Open(ctx, location, r.Offset, r.Length)
	if err != nil {
		return nil, Classify(err)
	}
	data := make([]byte, r.Length)
	if err := drain(ctx, stream, data); err != nil {
		return nil, err
	}
	return data, nil
}

// drain fills p from a stream, and closes it.
func drain(ctx context.Context, stream io.ReadCloser, p []byte) error {
	defer func() { _ = stream.Close() }()
	return inPieces(ctx, p, func(piece []byte, _ int64) error {
		_, err := io.ReadFull(stream, piece)
		return Classify(err)
	})
}

func inPieces(ctx context.Context, p []byte, read func(piece []byte, at int64) error) error {
	for at, size := int64(0), int64(len(p)); at < size; at += threshold.Uninterrupted {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := read(p[at:min(at+threshold.Uninterrupted, size)], at); err != nil {
			return err
		}
	}
	return nil
}

// ReadInto fills p from offset.
func (f *File) ReadInto(ctx context.Context, p []byte, offset int64) error {
	r := Range{offset, int64(len(p))}
	switch _, held := f.fromHeld(r); {
	case held || !f.Contains(r) || f.handle == nil && r.Length <= threshold.RemoteMerge:
		data, err := f.Read(ctx, r)
		copy(p, data)
		return err
	case f.handle == nil:
		stream, err := f.fs.Open(ctx, f.location, offset, r.Length)
		if err != nil {
			return Classify(err)
		}
		return drain(ctx, stream, p)
	}
	MeterOf(ctx).Read(r.Length)
	return inPieces(ctx, p, func(piece []byte, at int64) error { return f.handle.readAt(piece, offset+at) })
}

// VisitBytes is the most memory that Visit holds for ranges.
func (f *File) VisitBytes(ranges []Range) (most int64) {
	for f.fs != nil && len(ranges) > 0 {
		merged, n := Merge(ranges, threshold.LocalGap, f.Remote())
		if ranges = ranges[n:]; f.Remote() {
			most += merged.Length
		} else {
			most = max(most, merged.Length)
		}
	}
	return most
}

// Merge returns the one read that covers ranges[0] and its next n-1 neighbours. Locally it bridges
// gaps of up to gap bytes, and remotely far larger ones.
func Merge(ranges []Range, gap int64, remote bool) (merged Range, n int) {
	limit := threshold.LocalMerge
	if remote {
		gap, limit = threshold.RemoteGap, threshold.RemoteMerge
	}
	merged = ranges[0]
	for n = 1; n < len(ranges); n++ {
		next := ranges[n]
		if next.Offset < merged.Offset || next.Offset-merged.End() > gap || next.End()-merged.Offset > max(limit, merged.Length) {
			break
		}
		merged.Length = max(merged.End(), next.End()) - merged.Offset
	}
	return merged, n
}

// Visit reads ranges of one buffer, in as few reads as pay off, and calls visit for each in order.
// The bytes are valid only during the call.
func (f *File) Visit(ctx context.Context, ranges []Range, visit func(i int, data []byte) error) error {
	for _, r := range ranges {
		if !f.Contains(r) {
			return errShort
		}
	}
	if f.handle == nil {
		return f.visitConcurrently(ctx, ranges, visit)
	}
	var scratch []byte
	defer func() { pool.Put(scratch) }()
	for first := 0; first < len(ranges); {
		merged, n := Merge(ranges[first:], threshold.LocalGap, false)
		if int64(cap(scratch)) < merged.Length {
			pool.Put(scratch)
			scratch = pool.Get(int(merged.Length))
		}
		data := scratch[:merged.Length]
		if err := f.ReadInto(ctx, data, merged.Offset); err != nil {
			return err
		}
		for end := first + n; first < end; first++ {
			if err := visit(first, ranges[first].In(data, merged.Offset)); err != nil {
				return err
			}
		}
	}
	return nil
}

// In cuts r out of data, which was read at offset.
func (r Range) In(data []byte, offset int64) []byte {
	return data[r.Offset-offset : r.End()-offset : r.End()-offset]
}

func (f *File) visitConcurrently(ctx context.Context, ranges []Range, visit func(int, []byte) error) error {
	type read struct {
		Range
		count int
		data  []byte
	}
	var reads []read
	for rest := ranges; len(rest) > 0; {
		merged, n := Merge(rest, 0, f.Remote())
		reads, rest = append(reads, read{Range: merged, count: n}), rest[n:]
	}
	err := fault.InParallel(ctx, len(reads), f.Workers(), func(_ context.Context, i int) (err error) {
		reads[i].data, err = f.Read(ctx, reads[i].Range)
		return err
	})
	if err != nil {
		return err
	}
	i := 0
	for _, r := range reads {
		for end := i + r.count; i < end; i++ {
			if err := visit(i, ranges[i].In(r.data, r.Offset)); err != nil {
				return err
			}
		}
	}
	return nil
}
