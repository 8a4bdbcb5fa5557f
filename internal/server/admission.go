package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"

	"github.com/lanceql/lanceql/internal/errcode"
)

const (
	// queryBaseBytes stands for what any query takes without reserving it.
	queryBaseBytes = 256 << 10
	// maxQueued bounds the waiting requests, each of which holds its parsed body.
	maxQueued = 2048
)

// queue makes requests wait for a bounded time, and in bounded numbers.
type queue struct {
	timeout time.Duration
	waiting atomic.Int64
}

// wait runs block, which returns when it has what it needs or when its context ends.
func (q *queue) wait(ctx context.Context, flag string, block func(context.Context) error) error {
	defer q.waiting.Add(-1)
	if q.waiting.Add(1) <= maxQueued {
		patience, cancel := context.WithTimeout(ctx, q.timeout)
		defer cancel()
		if block(patience) == nil {
			return nil
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return errcode.New(errcode.Unavailable, "the server is too busy (--%s); try again shortly", flag).With("limit", flag)
}

// turns bounds how many requests of one kind run at once. They are served in order.
type turns struct {
	queue *queue
	flag  string
	free  *semaphore.Weighted
}

func newTurns(q *queue, flag string, count int) *turns {
	return &turns{q, flag, semaphore.NewWeighted(int64(count))}
}

func (t *turns) take(ctx context.Context) error {
	if t.free.TryAcquire(1) {
		return nil
	}
	return t.queue.wait(ctx, t.flag, func(ctx context.Context) error { return t.free.Acquire(ctx, 1) })
}

// memory is the budget that running requests share.
//
// A request learns what it needs as it goes, so all of them could hold a part and wait for more. To break that tie,
// one request at a time may overdraw. It finishes, and the rest follow.
type memory struct {
	queue *queue
	total int64

	mu        sync.Mutex
	used      int64
	overdrawn *lease
	released  chan struct{} // closed at the next release; nil while nobody waits
}

func (m *memory) reserved() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used
}

// lease is one request's share of the memory. It implements cost.Lease.
type lease struct {
	memory *memory

	// These are guarded by memory.mu.
	turn  *turns // nil once it has been given back
	held  int64
	ended bool
}

// admit waits for a turn, and then until the budget has room for one more query.
func (m *memory) admit(ctx context.Context, t *turns) (*lease, error) {
	if err := t.take(ctx); err != nil {
		return nil, err
	}
	l := &lease{memory: m, turn: t}
	if err := l.reserve(ctx, queryBaseBytes, false); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Reserve adds to the share, waiting for room if it must.
func (l *lease) Reserve(ctx context.Context, bytes int64) error {
	return l.reserve(ctx, bytes, true)
}

const memoryFlag = "max-memory-bytes"

func (l *lease) reserve(ctx context.Context, bytes int64, mayOverdraw bool) error {
	retry, refusal := l.try(bytes, mayOverdraw)
	if retry == nil {
		return refusal
	}
	err := l.memory.queue.wait(ctx, memoryFlag, func(ctx context.Context) error {
		for retry != nil {
			select {
			case <-retry:
				retry, refusal = l.try(bytes, mayOverdraw)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return refusal
}

// try reserves, refuses for good, or returns a channel that closes when another try may succeed.
func (l *lease) try(bytes int64, mayOverdraw bool) (retry <-chan struct{}, refusal error) {
	m := l.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case l.ended: // a read that outlived its request must not leak a share
		return nil, context.Canceled
	case bytes > m.total-l.held:
		return nil, errcode.New(errcode.LimitExceeded,
			"this request needs more than the %s that the server has for queries (--%s); ask for fewer rows or columns",
			humanize.IBytes(uint64(m.total)), memoryFlag).With("limit", memoryFlag)
	case m.used+bytes <= m.total:
	case mayOverdraw && (m.overdrawn == nil || m.overdrawn == l):
		m.overdrawn = l
	default:
		if m.released == nil {
			m.released = make(chan struct{})
		}
		return m.released, nil
	}
	m.used += bytes
	l.held += bytes
	return nil, nil
}

// Release gives a part of the share back.
func (l *lease) Release(bytes int64) {
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	if !l.ended {
		l.resize(max(l.held-bytes, 0))
	}
}

// Retain ends the turn, and keeps the bytes of the reply.
func (l *lease) Retain(bytes int64) {
	m := l.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	l.ended = true
	if m.overdrawn == l {
		m.overdrawn = nil
	}
	l.resize(bytes)
	l.giveBackTurn()
}

// Close gives the whole share back.
func (l *lease) Close() { l.Retain(0) }

func (l *lease) resize(bytes int64) {
	m := l.memory
	m.used += bytes - l.held
	l.held = bytes
	if m.released != nil {
		close(m.released)
		m.released = nil
	}
}

// endTurn lets another query run, and keeps the memory.
func (l *lease) endTurn() {
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	l.giveBackTurn()
}

func (l *lease) giveBackTurn() {
	if l.turn != nil {
		l.turn.free.Release(1)
		l.turn = nil
	}
}
