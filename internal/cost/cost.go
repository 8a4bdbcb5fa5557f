// Package cost counts what one query takes from storage and memory.
package cost

import (
	"context"
	"sync/atomic"

	"github.com/lanceql/lanceql/lance"
)

// Report is a response's extensions.cost.
type Report struct {
	Reads     int64 `json:"reads"`
	BytesRead int64 `json:"bytesRead"`
	// BlobBytesRead is the part of BytesRead that was blob payloads.
	BlobBytesRead int64 `json:"blobBytesRead"`
	// HeadBytesRead is the part of BytesRead that was the first bytes of blobs.
	HeadBytesRead int64 `json:"headBytesRead"`
	// Batches counts calls to dataloader batch functions.
	Batches int64 `json:"batches"`
}

// Lease is one query's share of the server's memory.
type Lease interface {
	// Reserve adds to the share, and may wait for room. It is called from several goroutines.
	Reserve(ctx context.Context, bytes int64) error
	// Release gives the whole share back. It is called once.
	Release()
}

// Hooks let the server bound and observe all queries. Each may be nil.
type Hooks struct {
	// Admit is called before a query, or an event of a subscription, runs. It may wait. An UNAVAILABLE
	// error from it, or from its Lease, fails the whole query, with status 503.
	Admit func(ctx context.Context) (Lease, error)
	// Batch is called for each dataloader batch. The loaders are "rows", "payloads" and "heads".
	Batch func(loader string, keys int)
	// Done is called once for each admitted query or event.
	Done func(Report)
}

// Meter is the lance.Meter of one query. It is safe for concurrent use.
type Meter struct {
	hooks   Hooks
	reserve func(bytes int64) error
	lease   Lease
	refusal atomic.Pointer[error]

	reads, bytes, blobBytes, headBytes, batches atomic.Int64
}

// Start admits a query, and returns a context whose reads its Meter counts. The caller must call Finish.
func Start(ctx context.Context, hooks Hooks) (context.Context, *Meter, error) {
	m := &Meter{hooks: hooks}
	if hooks.Admit != nil {
		lease, err := hooks.Admit(ctx)
		if err != nil {
			return nil, nil, err
		}
		m.lease = lease
		m.reserve = func(bytes int64) error { return lease.Reserve(ctx, bytes) }
	}
	return context.WithValue(lance.WithMeter(ctx, m), meterKey{}, m), m, nil
}

type meterKey struct{}

// Reserve charges memory that a job is about to take to the query that ctx belongs to, if there is one.
func Reserve(ctx context.Context, bytes int64) error {
	if m, ok := ctx.Value(meterKey{}).(*Meter); ok {
		return m.Reserve(bytes)
	}
	return nil
}

// Transient returns a context whose reads count as before, but reserve no memory. It is for a job
// that reads in bounded parts, and drops each before the next.
func Transient(ctx context.Context) context.Context {
	if m, ok := ctx.Value(meterKey{}).(*Meter); ok {
		return lance.WithMeter(ctx, transient{m})
	}
	return ctx
}

type transient struct{ *Meter }

func (transient) Reserve(int64) error { return nil }

// Read implements lance.Meter.
func (m *Meter) Read(bytes int64) {
	m.reads.Add(1)
	m.bytes.Add(bytes)
}

// Reserve implements lance.Meter.
func (m *Meter) Reserve(bytes int64) error {
	if m.reserve == nil {
		return nil
	}
	err := m.reserve(bytes)
	if err != nil {
		refusal := err
		m.refusal.Store(&refusal)
	}
	return err
}

// Refusal is the last error that Reserve returned, or nil.
func (m *Meter) Refusal() error {
	if err := m.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

// Payloads returns a context whose reads also count as blob payloads.
func (m *Meter) Payloads(ctx context.Context) context.Context {
	return lance.WithMeter(ctx, part{m, &m.blobBytes})
}

// Heads returns a context whose reads also count as the heads of blobs.
func (m *Meter) Heads(ctx context.Context) context.Context {
	return lance.WithMeter(ctx, part{m, &m.headBytes})
}

type part struct {
	*Meter
	subtotal *atomic.Int64
}

func (p part) Read(bytes int64) {
	p.Meter.Read(bytes)
	p.subtotal.Add(bytes)
}

// Batch counts one call to a dataloader's batch function.
func (m *Meter) Batch(loader string, keys int) {
	m.batches.Add(1)
	if m.hooks.Batch != nil {
		m.hooks.Batch(loader, keys)
	}
}

// Report is the cost so far.
func (m *Meter) Report() Report {
	return Report{m.reads.Load(), m.bytes.Load(), m.blobBytes.Load(), m.headBytes.Load(), m.batches.Load()}
}

// Finish gives the query's memory back and reports its cost to the hooks.
func (m *Meter) Finish() {
	if m.lease != nil {
		m.lease.Release()
	}
	if m.hooks.Done != nil {
		m.hooks.Done(m.Report())
	}
}
