package store

import (
	"context"
	"io"

	"github.com/lanceql/lanceql/internal/base/pool"
	"github.com/lanceql/lanceql/internal/base/threshold"
)

// Cursor reads a range of a file piece by piece, through a small buffer that large reads bypass.
// It must be closed.
type Cursor struct {
	// ReadAhead is how much a read into the buffer asks for at least.
	ReadAhead int64

	ctx  context.Context
	file *File
	// buffered is the bytes from offset on that are at hand.
	offset, end       int64
	buffered, storage []byte

	// A streaming cursor reads from one request for as long as it moves forwards.
	stream                           io.ReadCloser
	streamAt, streamEnd, requestSize int64
}

// Cursor starts at r, of which head is already read.
func (f *File) Cursor(ctx context.Context, r Range, head []byte) Cursor {
	return Cursor{ctx: ctx, file: f, offset: r.Offset, end: r.End(), buffered: head}
}

// Stream makes the cursor read from requests of its own: the first for size bytes, and each further
// one for twice the last. A local file then has a descriptor of its own, which outlives its removal.
func (c *Cursor) Stream(size int64) { c.requestSize = max(size, 1) }

// Offset is the cursor's place in the file.
func (c *Cursor) Offset() int64 { return c.offset }

// Remaining is what is left of the range.
func (c *Cursor) Remaining() int64 { return c.end - c.offset }

// MoveTo moves to an offset in the file, which is within the range.
func (c *Cursor) MoveTo(offset int64) {
	if step := offset - c.offset; step >= 0 && step <= int64(len(c.buffered)) {
		c.buffered = c.buffered[step:]
	} else {
		c.buffered = nil
	}
	c.offset = offset
}

// Peek returns the next n bytes, which are valid until the next Peek or Read.
func (c *Cursor) Peek(n int64) ([]byte, error) {
	if n > int64(len(c.buffered)) {
		if err := c.fill(n); err != nil {
			return nil, err
		}
	}
	return c.buffered[:n], nil
}

// Next is Peek, and moves past the bytes.
func (c *Cursor) Next(n int64) ([]byte, error) {
	data, err := c.Peek(n)
	if err == nil {
		c.buffered, c.offset = c.buffered[n:], c.offset+n
	}
	return data, err
}

// Buffered is how many of the next bytes are at hand.
func (c *Cursor) Buffered() int64 { return int64(len(c.buffered)) }

func (c *Cursor) fill(n int64) error {
	if n > c.Remaining() {
		return errShort
	}
	n = min(max(n, c.ReadAhead), c.Remaining())
	storage := c.storage
	if int64(cap(storage)) < n {
		storage = pool.Get(int(n))
		defer pool.Put(c.storage)
	}
	kept := copy(storage[:n], c.buffered)
	c.storage, c.buffered = storage, storage[:kept]
	if err := c.readAt(storage[kept:n], c.offset+int64(kept)); err != nil {
		return err
	}
	c.buffered = storage[:n]
	return nil
}

// Read implements io.Reader.
func (c *Cursor) Read(p []byte) (int, error) {
	if c.Remaining() == 0 {
		return 0, io.EOF
	}
	n := min(int64(len(p)), c.Remaining(), threshold.Uninterrupted)
	if len(c.buffered) == 0 && n >= c.ReadAhead {
		if err := c.readAt(p[:n], c.offset); err != nil {
			return 0, err
		}
		c.offset += n
		return int(n), nil
	}
	if len(c.buffered) > 0 {
		n = min(n, c.Buffered())
	}
	data, err := c.Next(n)
	if err == nil && n == threshold.Uninterrupted {
		err = c.ctx.Err()
	}
	return copy(p, data), err
}

func (c *Cursor) readAt(p []byte, offset int64) error {
	if c.requestSize == 0 || c.file.fs == nil {
		return c.file.ReadInto(c.ctx, p, offset)
	}
	for len(p) > 0 {
		if err := c.streamFrom(offset, int64(len(p))); err != nil {
			return Classify(err)
		}
		n, err := io.ReadFull(c.stream, p[:min(int64(len(p)), c.streamEnd-offset)])
		if c.streamAt += int64(n); err != nil {
			return Classify(err)
		}
		p, offset = p[n:], c.streamAt
	}
	return nil
}

// streamFrom leaves the stream at offset, with something to read.
func (c *Cursor) streamFrom(offset, wanted int64) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	if skip := offset - c.streamAt; c.stream != nil && skip >= 0 && skip <= threshold.LocalMerge && offset < c.streamEnd {
		n, err := io.CopyN(io.Discard, c.stream, skip)
		c.streamAt += n
		return err
	}
	c.closeStream()
	length := min(max(c.requestSize, wanted), c.end-offset)
	stream, err := c.file.fs.Open(c.ctx, c.file.location, offset, length)
	if err == nil {
		c.stream, c.streamAt, c.streamEnd, c.requestSize = stream, offset, offset+length, 2*length
	}
	return err
}

func (c *Cursor) closeStream() {
	if c.stream != nil {
		_ = c.stream.Close()
		c.stream = nil
	}
}

// Close gives back the buffer and ends the request.
func (c *Cursor) Close() {
	c.closeStream()
	pool.Put(c.storage)
	c.storage, c.buffered = nil, nil
}
