package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
)

var errPastEnd = fmt.Errorf("the object ends before the range does: %w", io.ErrUnexpectedEOF)

// Open streams length bytes (-1: to the end) from offset. A transfer that breaks is resumed where
// it stopped, provided that the object is still the same.
func (s *Store) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	if offset < 0 || length > math.MaxInt64-offset {
		return nil, invalid("no object has %d bytes at offset %d", length, offset)
	}
	if length == 0 {
		return s.openEmpty(ctx, location, offset)
	}
	o, err := s.resolve(ctx, location)
	if err != nil {
		return nil, err
	}
	r := &rangeReader{ctx: ctx, store: s, object: o, start: offset, position: offset, end: -1}
	if length > 0 {
		r.end = offset + length
	}
	err = r.request()
	if length < 0 && errors.Is(err, errPastEnd) {
		return s.openEmpty(ctx, location, offset)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// openEmpty serves the ranges that HTTP cannot express.
func (s *Store) openEmpty(ctx context.Context, location string, offset int64) (io.ReadCloser, error) {
	info, err := s.Stat(ctx, location)
	if err != nil {
		return nil, err
	}
	if offset > info.Size {
		return nil, errPastEnd
	}
	return http.NoBody, nil
}

type rangeReader struct {
	ctx    context.Context // io.Reader has no other way to take one
	store  *Store
	object *object

	start, position, end int64 // end is -1 until the store tells the size
	identity             string
	patience             patience
	body                 io.ReadCloser
	err                  error
}

// request asks for what remains.
func (r *rangeReader) request() error {
	return r.store.retry(r.ctx, r.object, &r.patience, func(ctx context.Context, x *exchange) error {
		length := int64(-1)
		if r.end >= 0 {
			length = r.end - r.position
		}
		body, err := r.object.NewRangeReader(ctx, r.object.key, r.position, length, nil)
		if err != nil {
			if x.status == http.StatusRequestedRangeNotSatisfiable && r.position > r.start {
				return r.changed()
			}
			return err
		}
		if err := r.accept(x, body.Size()); err != nil {
			_ = body.Close()
			return err
		}
		r.body = body
		return nil
	})
}

// accept checks that an answer continues the bytes delivered so far.
func (r *rangeReader) accept(x *exchange, size int64) error {
	identity := x.identity(size)
	switch {
	case r.position > r.start && (identity != r.identity || identity == ""):
		return r.changed()
	case size < 0:
		return r.object.provider.unavailable("did not say how long the object is")
	case r.end > size || r.position > size:
		return &failure{kind: errPastEnd, message: errPastEnd.Error()}
	case x.firstByte() != r.position:
		return r.object.provider.unavailable("answered with another range than was asked for")
	}
	r.identity = identity
	if r.end < 0 {
		r.end = size
	}
	return nil
}

func (r *rangeReader) changed() error {
	return r.object.provider.unavailable("broke off a transfer, and the object may have been replaced since; try again")
}

func (r *rangeReader) Read(p []byte) (int, error) {
	for r.err == nil {
		if r.position == r.end {
			return 0, io.EOF
		}
		n, err := r.body.Read(p[:min(int64(len(p)), r.end-r.position)])
		r.position += int64(n)
		if n > 0 {
			r.patience = patience{}
		}
		// A body that failed while yielding bytes fails again on the next call.
		if n > 0 || err == nil {
			return n, nil
		}
		r.err = r.resume()
	}
	return 0, r.err
}

func (r *rangeReader) resume() error {
	_ = r.body.Close()
	r.body = nil
	if err := r.patience.wait(r.ctx, r.object.client, r.object.provider.unavailable("kept breaking off a transfer")); err != nil {
		return err
	}
	return r.request()
}

func (r *rangeReader) Close() error {
	r.err = fs.ErrClosed
	if r.body != nil {
		_ = r.body.Close()
		r.body = nil
	}
	return nil
}
