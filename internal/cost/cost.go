// Package cost counts what one query takes from storage and memory.
package cost

import (
	"context"
	"slices"
	"sync"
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
	// RowsScanned counts the rows whose columns were read for a condition, an order, a search or statistics.
	RowsScanned int64 `json:"rowsScanned"`
	// Indices are the sorted names of the indices that answered. It is never nil.
	Indices []string `json:"indices"`
}

// Lease is one query's share of the server's memory.
type Lease interface {
	// Reserve adds to the share, and may wait for room. It is called from several goroutines.
	Reserve(ctx context.Context, bytes int64) error
	// Release gives a part of the share back.
	Release(bytes int64)
	// Retain ends the query's turn, and sets the share to the bytes of its reply.
	Retain(bytes int64)
	// Close gives the whole share back. It is called once.
	Close()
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

	reads, bytes, blobBytes, headBytes, batches, rowsScanned atomic.Int64

	indices sync.Map // whose keys are names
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
	return m.Context(ctx), m, nil
}

// Context returns a context whose work m counts.
func (m *Meter) Context(ctx context.Context) context.Context {
	return lance.WithMeter(context.WithValue(ctx, meterKey{}, m), m)
}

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

// Release gives back bytes that were reserved.
func (m *Meter) Release(bytes int64) {
	if m.lease != nil {
		m.lease.Release(bytes)
	}
}

// Retain says that the query has finished computing. It gives back the query's turn, and all its memory but the
// bytes of its reply, which stay reserved until Finish. It never waits, and nothing can be reserved after it.
func (m *Meter) Retain(bytes int64) {
	if m.lease != nil {
		m.lease.Retain(bytes)
	}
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
	return lance.WithMeter(ctx, part{lance.MeterOf(ctx), &m.blobBytes})
}

// Heads returns a context whose reads also count as the heads of blobs.
func (m *Meter) Heads(ctx context.Context) context.Context {
	return lance.WithMeter(ctx, part{lance.MeterOf(ctx), &m.headBytes})
}

// part wraps the meter of a context that derives from the query's, which may be a scope.
type part struct {
	lance.Meter
	subtotal *atomic.Int64
}

func (p part) Release(bytes int64) { release(p.Meter, bytes) }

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
	indices := []string{}
	for name := range m.indices.Range {
		indices = append(indices, name.(string))
	}
	slices.Sort(indices)
	return Report{m.reads.Load(), m.bytes.Load(), m.blobBytes.Load(), m.headBytes.Load(), m.batches.Load(), m.rowsScanned.Load(), indices}
}

// Finish gives the query's memory back and reports its cost to the hooks.
func (m *Meter) Finish() {
	if m.lease != nil {
		m.lease.Close()
	}
	if m.hooks.Done != nil {
		m.hooks.Done(m.Report())
	}
}
