// Package admission shares the server's memory, query slots and cores among requests.
//
// Every request starts as small. It becomes large once it holds, or has worked through, more than a few megabytes.
// Small requests have memory and slots that large ones cannot take, and never wait for a core.
package admission

import (
	"container/list"
	"context"
	"sync"
	"time"
)

const (
	// MinMemoryBytes is the least budget that an Account works with.
	MinMemoryBytes = 1 << 20
	// queryBaseBytes stands for what any query takes without reserving it.
	queryBaseBytes = 64 << 10
	// maxSmallBytes is the most that a small request holds, and maxSmallWorkBytes the most that it reserves in all.
	maxSmallBytes, maxSmallWorkBytes = 2 << 20, 4 << 20
	// A small download holds up to locateBytes to find its value, or up to maxWindowBytes to decompress it.
	locateBytes, maxWindowBytes = 256 << 10, 4 << 20
	// maxQueued bounds each queue.
	maxQueued = 2048

	memoryFlag, queriesFlag = "max-memory-bytes", "max-concurrent-queries"
)

// Config is the flags that an Account enforces.
type Config struct {
	MemoryBytes  int64
	Queries      int
	QueueTimeout time.Duration
}

// Account is the memory, slots and cores that requests share. Reservations never total more than twice
// Config.MemoryBytes. It is safe for concurrent use.
type Account struct {
	config                 Config
	smallBytes             int64
	smallSlots, largeSlots *limiter
	bodies, largeBodies    *limiter
	cores                  scheduler

	mu sync.Mutex
	// queries and downloads hold small requests, and waiting holds what a request had before it became large,
	// until there is room for it in large.
	queries, downloads, waiting, large pool
	// overdrawer is the one request that may take the large pool past its size. overdraftFrom is what it held before.
	overdrawer    *Lease
	overdraftFrom int64
	waiters       list.List // of *waiter, oldest first
	// grants counts the waiters that have been served, which shows whether the queue moves.
	grants uint64
}

// pool is a part of the budget.
type pool struct{ size, used int64 }

func (p *pool) fits(bytes int64) bool { return bytes <= p.size-p.used }

// New takes a budget of at least MinMemoryBytes.
func New(c Config) *Account {
	sixteenth := c.MemoryBytes / 16
	return &Account{
		config:      c,
		smallBytes:  min(maxSmallBytes, 2*sixteenth),
		smallSlots:  newLimiter(queriesFlag, int64(c.Queries), c.QueueTimeout),
		largeSlots:  newLimiter(queriesFlag, int64(c.Queries), c.QueueTimeout),
		cores:       scheduler{busy: coresAreBusy},
		bodies:      newLimiter(memoryFlag, sixteenth, c.QueueTimeout),
		largeBodies: newLimiter(memoryFlag, sixteenth/4*3, c.QueueTimeout),
		downloads:   pool{size: sixteenth},
		queries:     pool{size: 2 * sixteenth},
		waiting:     pool{size: 2 * sixteenth},
		large:       pool{size: 10 * sixteenth},
	}
}

// Query waits for a slot, and returns the lease of a query. The caller must close it.
func (a *Account) Query(ctx context.Context) (*Lease, error) {
	if err := a.smallSlots.acquire(ctx, 1); err != nil {
		return nil, err
	}
	l := &Lease{account: a, kind: query, pool: &a.queries, slot: a.smallSlots}
	if err := l.Reserve(ctx, queryBaseBytes); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Download returns the lease of a request for a value or a thumbnail. The caller must close it.
func (a *Account) Download() *Lease { return &Lease{account: a, kind: download, pool: &a.downloads} }

// Export returns the lease of an export. The caller must close it.
func (a *Account) Export() *Lease { return &Lease{account: a, kind: export, pool: &a.downloads} }

// Body waits until there is room for a request's body. Bodies have a pool of their own: in the large pool, they
// could take the room that their own queries need in order to finish. Large bodies leave a quarter of it to the
// others, such as a search with its vector.
func (a *Account) Body(ctx context.Context, bytes int64) (release func(), err error) {
	var large int64
	if bytes = min(bytes, a.largeBodies.size); bytes > a.smallBytes {
		large = bytes
		if err := a.largeBodies.acquire(ctx, large); err != nil {
			return nil, err
		}
	}
	if err := a.bodies.acquire(ctx, bytes); err != nil {
		a.largeBodies.release(large)
		return nil, err
	}
	return func() {
		a.bodies.release(bytes)
		a.largeBodies.release(large)
	}, nil
}

// ReservedBytes is the memory that requests hold now.
func (a *Account) ReservedBytes() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.queries.used + a.downloads.used + a.waiting.used + a.large.used + a.bodies.used.Load()
}

// Queued is how many wait for a slot or for memory.
func (a *Account) Queued() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return int64(a.waiters.Len()) + a.smallSlots.queued.Load() + a.largeSlots.queued.Load() + a.bodies.queued.Load() + a.largeBodies.queued.Load()
}
