package cost

import (
	"context"
	"math"
	"sync"

	"github.com/lanceql/lanceql/lance"
)

// meterKey finds the query's own Meter, which lance.MeterOf may return wrapped.
type meterKey struct{}

// UsedIndex notes that an index answered a part of the query.
func UsedIndex(ctx context.Context, name string) {
	if used, ok := ctx.Value(indicesKey{}).(func(string)); ok {
		used(name)
	} else if m, ok := ctx.Value(meterKey{}).(*Meter); ok {
		m.indices.Store(name, nil)
	}
}

type indicesKey struct{}

// DivertIndices gives a context under which UsedIndex calls used, from any goroutine, and tells the meter nothing.
func DivertIndices(ctx context.Context, used func(name string)) context.Context {
	return context.WithValue(ctx, indicesKey{}, used)
}

// ScannedRows adds to Report.RowsScanned.
func ScannedRows(ctx context.Context, rows int64) {
	if m, ok := ctx.Value(meterKey{}).(*Meter); ok {
		m.rowsScanned.Add(rows)
	}
}

// Reserve charges memory that a job is about to take to the context's meter. It may wait for room.
func Reserve(ctx context.Context, bytes int64) error { return lance.MeterOf(ctx).Reserve(bytes) }

// Release gives back memory that was reserved under ctx.
func Release(ctx context.Context, bytes int64) { release(lance.MeterOf(ctx), bytes) }

func release(meter lance.Meter, bytes int64) {
	if m, ok := meter.(interface{ Release(bytes int64) }); ok && bytes > 0 {
		m.Release(bytes)
	}
}

// Scope returns a context, and a function that releases whatever is still reserved under it. The context stays
// usable, so a loop may call the function after each step.
func Scope(ctx context.Context) (context.Context, func()) {
	s := &scope{Meter: lance.MeterOf(ctx)}
	return lance.WithMeter(ctx, s), s.releaseAll
}

type scope struct {
	lance.Meter

	mu   sync.Mutex
	held int64
}

func (s *scope) Reserve(bytes int64) error {
	if err := s.Meter.Reserve(bytes); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held += bytes
	return nil
}

// Release passes on no more than the scope holds, so that a job which outlives it cannot release twice.
func (s *scope) Release(bytes int64) {
	s.mu.Lock()
	bytes = min(bytes, s.held)
	s.held -= bytes
	s.mu.Unlock()
	release(s.Meter, bytes)
}

func (s *scope) releaseAll() { s.Release(math.MaxInt64) }

// Reservation follows a buffer that only grows. The zero value holds nothing. It is for one goroutine.
type Reservation struct{ bytes int64 }

// Raise makes sure that at least this many bytes are reserved.
func (r *Reservation) Raise(ctx context.Context, bytes int64) error {
	if bytes <= r.bytes {
		return nil
	}
	if err := Reserve(ctx, bytes-r.bytes); err != nil {
		return err
	}
	r.bytes = bytes
	return nil
}

// Release gives all of it back, and returns how much that was.
func (r *Reservation) Release(ctx context.Context) (bytes int64) {
	bytes, r.bytes = r.bytes, 0
	Release(ctx, bytes)
	return bytes
}
