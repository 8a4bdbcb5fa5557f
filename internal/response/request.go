package resolvers

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// concurrentScans bounds the memory that one query's scans take. Each already uses every core.
const concurrentScans = 4

// request is the state of one response: to a query, or to one event of a subscription.
type request struct {
	*Config
	ctx    context.Context // rows are read and written after their resolver has returned
	cancel context.CancelFunc
	meter  *cost.Meter
	scans  chan struct{}

	fields, bytes, errors atomic.Int64
	failure               atomic.Pointer[error]

	mu        sync.Mutex
	snapshots map[snapshotKey]func() (*snapshot, error)
	expiries  map[time.Duration]time.Time
	rowSets   []*rowSet

	// The rest is used only while the response is written, which one goroutine does.
	loaded      bool
	inlined     int64
	pooledBytes bool // a Delivery will recycle the response's buffer
}

type requestKey struct{}

func requestOf(ctx context.Context) *request {
	q, _ := ctx.Value(requestKey{}).(*request)
	return q
}

func (r *Root) startRequest(ctx context.Context) (*request, error) {
	ctx, cancel := context.WithTimeout(expr.WithMaxDepth(ctx, r.config.Limits.MaxDepth), r.config.Limits.QueryTimeout)
	ctx, meter, err := cost.Start(ctx, r.config.Hooks)
	if err != nil {
		cancel()
		return nil, err
	}
	q := &request{
		Config: &r.config, cancel: cancel, meter: meter,
		scans:     make(chan struct{}, concurrentScans),
		snapshots: map[snapshotKey]func() (*snapshot, error){},
		expiries:  map[time.Duration]time.Time{},
	}
	q.ctx = context.WithValue(ctx, requestKey{}, q)
	return q, nil
}

// fail stops the query. Its response will hold the first such error, and no data.
func (q *request) fail(err error) {
	q.failure.CompareAndSwap(nil, &err)
	q.cancel()
}

func (q *request) hasFailed() bool { return q.failure.Load() != nil }

// spend counts fields resolved and bytes written, and fails the query if either is past its limit.
func (q *request) spend(fields, bytes int) {
	if q.fields.Add(int64(fields)) > q.Limits.MaxFields {
		q.fail(q.Limits.TooManyFields())
	}
	if q.bytes.Add(int64(bytes)) > q.Limits.MaxResponseBytes {
		q.fail(limits.Exceeded("max-response-bytes",
			"the response would be more than %d bytes; ask for fewer rows or columns, or use exportUrl", q.Limits.MaxResponseBytes))
	}
}

// inline takes bytes from the response's budget for blobs and binary.
func (q *request) inline(bytes int64) error {
	if bytes > q.Limits.MaxResponseInlineBytes-q.inlined {
		return limits.Exceeded("max-response-inline-bytes",
			"the response would inline more than %d bytes; fetch this value from its url, or ask for fewer rows", q.Limits.MaxResponseInlineBytes)
	}
	q.inlined += bytes
	return nil
}

// scan runs a job that reads a whole column, when the query has room for another.
func scan[T any](ctx context.Context, job func() (T, error)) (result T, err error) {
	q := requestOf(ctx)
	select {
	case q.scans <- struct{}{}:
		defer func() { <-q.scans }()
		return job()
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

// snapshot is an open version of a table.
type snapshot struct {
	catalog.Snapshot
	table *lance.Table
	// cheapColumns is what Row.values holds by default.
	cheapColumns func() []*lance.Column
}

type snapshotKey struct {
	name string
	at   lance.At
}

func newSnapshot(name string, t *lance.Table) *snapshot {
	return &snapshot{catalog.SnapshotOf(name, t), t, sync.OnceValue(func() []*lance.Column { return cheapColumns(t) })}
}

// open gives one answer for the whole response, so that every field reads one version while a writer commits.
func (q *request) open(name string, at lance.At) (*snapshot, error) {
	key := snapshotKey{name, at}
	q.mu.Lock()
	opened := q.snapshots[key]
	if opened == nil {
		opened = sync.OnceValues(func() (*snapshot, error) {
			t, err := q.Catalog.Open(q.ctx, name, at)
			if err != nil {
				return nil, err
			}
			return newSnapshot(name, t), nil
		})
		q.snapshots[key] = opened
	}
	q.mu.Unlock()
	return opened()
}

func open(ctx context.Context, table *graph.Table) (*snapshot, error) {
	return requestOf(ctx).open(table.Name, table.At)
}
