package admission

import (
	"context"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/lanceql/lanceql/internal/errcode"
)

type kind int

const (
	query kind = iota
	download
	export
)

// Lease is one request's share of an Account. It implements cost.Lease, and is safe for concurrent use.
type Lease struct {
	account *Account
	kind    kind
	task    task

	promotion    sync.Once
	promotionErr error

	// These are guarded by account.mu.
	pool *pool    // where held is counted
	slot *limiter // nil when it has none
	// held is what is reserved now, and work is all that has ever been.
	held, work int64
	isLarge    bool
	// sending is set during a write to the client, and begun from the first such write on.
	sending, begun bool
	ended          bool
}

// Reserve adds to the share. A large request may wait here for a slot, for a core and for memory.
func (l *Lease) Reserve(ctx context.Context, bytes int64) error {
	if done, err := l.reserveSmall(bytes); done {
		return err
	}
	l.promotion.Do(func() { l.promotionErr = l.promote(ctx) })
	if l.promotionErr != nil {
		return l.promotionErr
	}
	// A download is paced by its client, and a busy API must not stall a video.
	if l.kind != download {
		if err := l.account.cores.yield(ctx, &l.task); err != nil {
			return err
		}
	}
	return l.account.reserveLarge(ctx, l, bytes)
}

// reserveSmall is not done if the request is large, or must now become so.
func (l *Lease) reserveSmall(bytes int64) (done bool, err error) {
	a := l.account
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := l.check(bytes); err != nil {
		return true, err
	}
	if l.kind != download {
		l.work += bytes
	}
	if l.isLarge = l.isLarge || !l.staysSmall(bytes); l.isLarge {
		return false, nil
	}
	l.resize(l.held + bytes)
	return true, nil
}

func (l *Lease) staysSmall(bytes int64) bool {
	switch held := l.held + bytes; {
	case l.kind != download:
		return held <= l.account.smallBytes && l.work <= maxSmallWorkBytes && l.pool.fits(bytes)
	case held > locateBytes:
		// Half of the pool is kept for downloads that need no window.
		return held <= maxWindowBytes && l.pool.fits(bytes+l.pool.size/2)
	default:
		return l.pool.fits(bytes)
	}
}

// check returns the error of a reservation that no wait would help.
func (l *Lease) check(bytes int64) error {
	switch budget := l.account.config.MemoryBytes; {
	case l.ended: // A read that outlives its request must not leak a share.
		return context.Canceled
	case bytes > budget-l.held:
		return errcode.New(errcode.LimitExceeded,
			"this request needs more than the %s that the server has for requests (--%s); ask for fewer rows or columns",
			humanize.IBytes(uint64(budget)), memoryFlag).With("limit", memoryFlag)
	}
	return nil
}

// promote gives up the memory and the slot that are kept for small requests, and waits for a large query's slot.
func (l *Lease) promote(ctx context.Context) error {
	a := l.account
	if err := l.leaveSmallPool(); err != nil || l.kind != query {
		return err
	}
	if err := a.largeSlots.acquire(ctx, 1); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if l.slot = a.largeSlots; l.ended {
		l.releaseSlot()
	}
	return nil
}

func (l *Lease) leaveSmallPool() error {
	a := l.account
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case l.pool == &a.large, a.large.fits(l.held):
		l.moveTo(&a.large)
	case a.waiting.fits(l.held):
		l.moveTo(&a.waiting)
	case !l.begun:
		return tooBusy(memoryFlag)
	}
	l.releaseSlot()
	return nil
}

// Release gives a part of the share back.
func (l *Lease) Release(bytes int64) {
	a := l.account
	a.mu.Lock()
	defer a.mu.Unlock()
	if !l.ended {
		l.resize(max(l.held-bytes, 0))
		l.wakeWaiters()
	}
}

// Retain gives back the slot, and sets the share to the bytes of a reply, which are held until Close.
func (l *Lease) Retain(bytes int64) {
	a := l.account
	a.mu.Lock()
	l.ended = true
	l.resize(bytes)
	l.releaseSlot()
	l.endOverdraft()
	l.vacateSmallPool()
	l.wakeWaiters()
	isLarge := l.isLarge
	a.mu.Unlock()
	if isLarge {
		a.cores.leave(&l.task)
	}
}

// Close gives the whole share back.
func (l *Lease) Close() { l.Retain(0) }

// SetSending marks the start and the end of a write to the client, which may last as long as the client likes.
// Meanwhile another request may overdraw.
func (l *Lease) SetSending(sending bool) {
	a := l.account
	a.mu.Lock()
	defer a.mu.Unlock()
	l.sending, l.begun = sending, true
	l.vacateSmallPool()
	if a.overdrawer == l {
		l.endOverdraft()
		l.wakeWaiters()
	}
}

// The methods below need account.mu.

func (l *Lease) resize(held int64) {
	l.pool.used += held - l.held
	l.held = held
}

func (l *Lease) moveTo(p *pool) {
	l.pool.used -= l.held
	l.pool = p
	p.used += l.held
}

// vacateSmallPool keeps clients that read slowly from filling what is kept for small requests.
func (l *Lease) vacateSmallPool() {
	if a := l.account; l.held > queryBaseBytes && l.mayStartOverdraft(a.large.used+l.held) {
		l.moveTo(&a.large)
		l.isLarge = true
	}
}

func (l *Lease) releaseSlot() {
	if l.slot != nil {
		l.slot.release(1)
		l.slot = nil
	}
}

func (l *Lease) endOverdraft() {
	if l.account.overdrawer == l {
		l.account.overdrawer = nil
	}
}

// wakeWaiters costs a small request nothing, since nobody waits for its pool.
func (l *Lease) wakeWaiters() {
	if l.isLarge {
		l.account.serveWaiters()
	}
}
