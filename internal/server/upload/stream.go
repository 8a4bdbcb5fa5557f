// Package upload reads the Arrow IPC stream in a request's body, a batch at a time, and trusts none of it.
package upload

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lanceql/lanceql/internal/base/pool"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
)

const (
	// maxMetadataBytes bounds a schema, and the description of a batch's buffers.
	maxMetadataBytes = 4 << 20
	// maxBatchRows bounds a batch whose rows take few bytes, or none.
	maxBatchRows = 1 << 24
)

// stream is an array.RecordReader of valid batches. It fails unless the body has Arrow's end marker, so a body that
// was cut between two batches is never taken for all the rows.
type stream struct {
	*ipc.Reader
	ctx           context.Context
	body          io.Reader
	maxBatchBytes int64

	mu sync.Mutex
	// err is the first failure. Arrow's reader would report one of ours as text, without its code.
	err error
}

// Open reads the schema. The memory of each batch is reserved under ctx until the batch is released.
func Open(ctx context.Context, body io.Reader, maxBatchBytes int64) (array.RecordReader, error) {
	s := &stream{ctx: ctx, body: body, maxBatchBytes: maxBatchBytes}
	var err error
	s.Reader, err = ipc.NewReader(bodyReader{s}, ipc.WithAllocator(allocator{s}), ipc.WithMetadataSizeLimit(maxMetadataBytes), ipc.WithBodySizeLimit(0))
	if err != nil {
		return nil, s.fail(invalid(err))
	}
	return s, nil
}

func invalid(cause error) error {
	return errcode.New(errcode.BadInput, "the body is not a valid Arrow IPC stream: %.200s", cause.Error())
}

// fail keeps the first error, and returns it.
func (s *stream) fail(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
	}
	return s.err
}

func (s *stream) Err() error { return s.fail(nil) }

func (s *stream) Next() bool {
	if s.Err() != nil {
		return false
	}
	if !s.Reader.Next() {
		if err := s.Reader.Err(); err != nil {
			_ = s.fail(invalid(err))
		}
		return false
	}
	return s.fail(s.validate()) == nil
}

func (s *stream) validate() (err error) {
	defer func() {
		if recover() != nil {
			err = invalid(errors.New("a batch's buffers do not fit its lengths"))
		}
	}()
	batch := s.RecordBatch()
	if rows := batch.NumRows(); rows > maxBatchRows {
		return errcode.New(errcode.LimitExceeded, "a batch has %d rows, and may have at most %d; send smaller batches", rows, maxBatchRows)
	}
	if err := array.ValidateRecordFull(batch); err != nil {
		return invalid(err)
	}
	return nil
}

type bodyReader struct{ *stream }

// Read never gives io.EOF: Arrow's reader stops at the end marker, so it meets the body's end only if that is missing.
func (r bodyReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	if n > 0 || err == nil {
		return n, nil
	}
	return 0, r.fail(errcode.New(errcode.BadInput, "the body stalled, or ended before its Arrow stream's end marker"))
}

// allocator can refuse only by a panic, which Arrow's reader recovers from.
type allocator struct{ *stream }

func (a allocator) Allocate(size int) []byte {
	if size < 0 || int64(size) > a.maxBatchBytes {
		panic(a.fail(limits.Exceeded("max-upload-batch-bytes",
			"a batch needs %d bytes, and may have at most %d; send smaller batches", size, a.maxBatchBytes)))
	}
	if err := cost.Reserve(a.ctx, pool.Capacity(int64(size))); err != nil {
		panic(a.fail(err))
	}
	return pool.Get(size)
}

func (a allocator) Reallocate(size int, old []byte) []byte {
	grown := a.Allocate(size)
	copy(grown, old)
	a.Free(old)
	return grown
}

func (a allocator) Free(buffer []byte) {
	cost.Release(a.ctx, int64(cap(buffer)))
	pool.Put(buffer)
}
