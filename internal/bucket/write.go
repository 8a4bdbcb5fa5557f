package bucket

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/lanceql/lanceql/lance"
)

var _ lance.WritableStore = (*Store)(nil)

// A writingDriver is the driver of a store that can be written to. As with reads, each call is a single attempt.
type writingDriver interface {
	// put stores a whole object, if there is none.
	put(ctx context.Context, key string, data []byte) error
	// startUpload begins an object that comes in parts.
	startUpload(ctx context.Context, key string) (partUpload, error)
	remove(ctx context.Context, key string) error
}

// A partUpload takes its parts in order. A call that failed may be repeated.
type partUpload interface {
	// putPart takes part number, from 1, which starts at offset.
	putPart(ctx context.Context, number int, offset int64, data []byte, last bool) error
	// complete makes the object appear, if there is none.
	complete(ctx context.Context) error
	abort(ctx context.Context)
}

// The stores take 10,000 parts or more, and Google's must be multiples of 256 KiB. Parts start small and
// grow by their first size after each thousand, which allows for 440 GiB.
const firstPartSize, partsOfOneSize, maxParts = 8 << 20, 1000, 10_000

var errTaken = &publicError{kind: lance.ErrExists, message: "the object already exists"}

func (s *Store) resolveForWriting(ctx context.Context, location string) (*object, writingDriver, error) {
	scheme, _, _ := strings.Cut(location, "://")
	unsupported := &publicError{kind: lance.ErrUnsupported, message: "writing to " + scheme + ":// is not supported"}
	if p := providers[scheme]; p != s3Provider && p != gcsProvider && p != azureProvider {
		return nil, nil, unsupported
	}
	o, err := s.resolve(ctx, location)
	if err != nil {
		return nil, nil, err
	}
	if o.key == "" {
		return nil, nil, invalid("a bucket itself cannot be written or removed")
	}
	d := o.driver
	if gcs, ok := d.(*gcsDriver); ok {
		if d, err = s.gcsForWriting(ctx, o, gcs); err != nil {
			return nil, nil, err
		}
	}
	writing, ok := d.(writingDriver)
	if !ok {
		return nil, nil, unsupported
	}
	return o, writing, nil
}

// retryWrite is retry, with the refusals that only writes meet.
func (s *Store) retryWrite(ctx context.Context, o *object, attempt func() error) error {
	return s.retry(ctx, o, new(retryBudget), func() error {
		err := attempt()
		refusal, ok := errors.AsType[*statusError](err)
		switch {
		case !ok:
		case refusal.status == http.StatusPreconditionFailed, refusal.code == "BlobAlreadyExists":
			return errTaken
		case refusal.status == http.StatusConflict: // Another conditional put of the key is under way.
			refusal.corrected = true
		case refusal.status == http.StatusNotImplemented:
			return &publicError{kind: lance.ErrUnsupported, message: "writing to a store without conditional puts is not supported"}
		case refusal.status == http.StatusForbidden && !refusal.corrected:
			return forbidden("%s refused to write (%v): check that the credentials may put and delete objects", o.provider.name, refusal)
		}
		return err
	})
}

// Remove implements [lance.WritableStore].
func (s *Store) Remove(ctx context.Context, location string) error {
	o, d, err := s.resolveForWriting(ctx, location)
	if err != nil {
		return err
	}
	if err := s.retryWrite(ctx, o, func() error { return d.remove(ctx, o.key) }); !errors.Is(err, lance.ErrNotFound) {
		return err
	}
	return nil
}

// Create implements [lance.WritableStore]. It holds one part in memory.
func (s *Store) Create(ctx context.Context, location string) (io.WriteCloser, error) {
	o, d, err := s.resolveForWriting(ctx, location)
	if err != nil {
		return nil, err
	}
	return &objectWriter{ctx: ctx, store: s, location: location, object: o, driver: d}, nil
}

type objectWriter struct {
	ctx      context.Context
	store    *Store
	location string
	object   *object
	driver   writingDriver

	part     []byte
	upload   partUpload // nil until there is more than one part
	parts    int
	sent     int64
	checksum uint32 // of all that was written
	err      error
}

func (w *objectWriter) Write(p []byte) (n int, err error) {
	for n < len(p) && w.err == nil {
		room := firstPartSize*(1+w.parts/partsOfOneSize) - len(w.part)
		if room == 0 {
			w.err = w.sendPart(false)
			continue
		}
		next := p[n:min(len(p), n+room)]
		w.part, w.checksum, n = append(w.part, next...), crc32.Update(w.checksum, crc32.IEEETable, next), n+len(next)
	}
	return n, w.err
}

func (w *objectWriter) retry(attempt func() error) error {
	return w.store.retryWrite(w.ctx, w.object, attempt)
}

func (w *objectWriter) sendPart(last bool) (err error) {
	if w.parts == maxParts {
		return &publicError{kind: lance.ErrTooLarge, message: "the file is too large for one object"}
	}
	if w.upload == nil {
		err = w.retry(func() (err error) {
			w.upload, err = w.driver.startUpload(w.ctx, w.object.key)
			return err
		})
		if err != nil {
			return err
		}
	}
	attempts := 0
	err = w.retry(func() error {
		attempts++
		return w.upload.putPart(w.ctx, w.parts+1, w.sent, w.part, last)
	})
	w.parts, w.sent, w.part = w.parts+1, w.sent+int64(len(w.part)), w.part[:0]
	if attempts > 1 || err != nil { // The transport may still be reading the bytes of an attempt that failed.
		w.part = nil
	}
	return err
}

func (w *objectWriter) Close() error {
	err := w.err
	if err == nil {
		err = w.ctx.Err()
	}
	if err == nil {
		err = w.finish()
	}
	if err != nil && w.upload != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), 10*time.Second)
		defer cancel()
		w.upload.abort(ctx)
	}
	w.err, w.part, w.upload = invalid("the file is closed"), nil, nil
	return err
}

func (w *objectWriter) finish() (err error) {
	size, attempts := w.sent+int64(len(w.part)), 0
	if w.upload == nil {
		err = w.retry(func() error {
			attempts++
			return w.driver.put(w.ctx, w.object.key, w.part)
		})
	} else if err = w.sendPart(true); err == nil {
		err = w.retry(func() error {
			attempts++
			return w.upload.complete(w.ctx)
		})
	}
	// The store may have taken an attempt whose answer was lost, and have refused the next because of it.
	if err != nil && attempts != 1 && w.isStored(size) {
		return nil
	}
	return err
}

// isStored reports whether the object holds what was written: by its bytes if they are at hand, or else by their checksum.
func (w *objectWriter) isStored(size int64) bool {
	if info, err := w.store.Stat(w.ctx, w.location); err != nil || info.Size != size {
		return false
	}
	stored, err := w.store.Open(w.ctx, w.location, 0, -1)
	if err != nil {
		return false
	}
	defer func() { _ = stored.Close() }()
	if w.upload == nil {
		data, err := io.ReadAll(stored)
		return err == nil && bytes.Equal(data, w.part)
	}
	checksum := crc32.NewIEEE()
	_, err = io.Copy(checksum, stored)
	return err == nil && checksum.Sum32() == w.checksum
}

// discardReply takes the result of send, for a request whose status says all.
func discardReply(response *http.Response, err error) error {
	if err == nil {
		_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 64<<10)) // so that the connection is used again
		_ = response.Body.Close()
	}
	return err
}
