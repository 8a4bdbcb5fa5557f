package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"strconv"
	"strings"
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
	if o.key == "" {
		return nil, invalid("a bucket is not an object")
	}
	r := &rangeReader{ctx: ctx, store: s, object: o, start: offset, position: offset, end: -1}
	if length > 0 {
		r.end = offset + length
	}
	err = r.requestRest()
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
	budget               retryBudget
	body                 io.ReadCloser
	err                  error
}

// requestRest asks for what remains.
func (r *rangeReader) requestRest() error {
	get := request{method: http.MethodGet, key: r.object.key}
	if r.end >= 0 {
		get.header = http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", r.position, r.end-1)}}
	} else if r.position > 0 {
		get.header = http.Header{"Range": {fmt.Sprintf("bytes=%d-", r.position)}}
	}
	return r.store.retry(r.ctx, r.object, &r.budget, func() error {
		response, err := r.object.driver.send(r.ctx, get)
		if err != nil {
			refusal, ok := errors.AsType[*statusError](err)
			if ok && refusal.status == http.StatusRequestedRangeNotSatisfiable && r.position > r.start {
				return r.changed()
			}
			return err
		}
		if err := r.accept(response); err != nil {
			_ = response.Body.Close()
			return err
		}
		r.body = response.Body
		return nil
	})
}

// contentRange gives the offset at which a body starts and the whole object's size, or -1 for either.
func contentRange(response *http.Response) (first, size int64) {
	if response.StatusCode != http.StatusPartialContent {
		return 0, response.ContentLength
	}
	parse := func(text string) int64 {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		return -1
	}
	span, total, _ := strings.Cut(strings.TrimPrefix(response.Header.Get("Content-Range"), "bytes "), "/")
	start, _, _ := strings.Cut(span, "-")
	return parse(start), parse(total)
}

// identityOf differs between two versions of an object. It is empty if the store gave nothing to go by.
func identityOf(header http.Header, size int64) string {
	tag := header.Get("X-Goog-Generation") + header.Get("Etag")
	if tag == "" {
		return ""
	}
	return tag + "/" + strconv.FormatInt(size, 10)
}

// accept checks that an answer continues the bytes delivered so far.
func (r *rangeReader) accept(response *http.Response) error {
	first, size := contentRange(response)
	identity := identityOf(response.Header, size)
	switch {
	case r.position > r.start && (identity != r.identity || identity == ""):
		return r.changed()
	case size < 0:
		return r.object.provider.unavailable("did not say how long the object is")
	case r.end > size || r.position > size:
		return &publicError{kind: errPastEnd, message: errPastEnd.Error()}
	case first != r.position:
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
			r.budget = retryBudget{}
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
	if err := r.budget.wait(r.ctx, r.object.client, nil, r.object.provider.unavailable("kept breaking off a transfer")); err != nil {
		return err
	}
	return r.requestRest()
}

func (r *rangeReader) Close() error {
	r.err = fs.ErrClosed
	if r.body != nil {
		_ = r.body.Close()
		r.body = nil
	}
	return nil
}
