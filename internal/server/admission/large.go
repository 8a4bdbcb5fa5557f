package admission

import (
	"container/list"
	"context"
	"time"
)

// A request learns what it needs as it goes, so all the large ones could hold a part of their pool and wait for more.
// To break that tie, one at a time may overdraw the pool, by at most the whole budget. It gives up that right when
// it has paid the overdraft back, writes to its client, or has kept the queue still for the queue timeout.

// deadlockCheckInterval is the least time between two checks by a response that has begun.
const deadlockCheckInterval = time.Second

// waiter is a reservation in the queue for the large pool.
type waiter struct {
	lease *Lease
	bytes int64
	place *list.Element // nil once it has left the queue
	done  chan error
}

func (a *Account) reserveLarge(ctx context.Context, l *Lease, bytes int64) error {
	a.mu.Lock()
	if err := l.check(bytes); err != nil || a.grant(l, bytes, a.waiters.Len() == 0) {
		a.mu.Unlock()
		return err
	}
	if a.waiters.Len() >= maxQueued && l.kind == download && !l.begun {
		a.mu.Unlock()
		return tooBusy(memoryFlag)
	}
	w := &waiter{lease: l, bytes: bytes, done: make(chan error, 1)}
	w.place = a.waiters.PushBack(w)
	grants := a.grants
	a.mu.Unlock()

	timer := time.NewTimer(a.config.QueueTimeout)
	defer timer.Stop()
	for {
		select {
		case err := <-w.done:
			return err
		case <-ctx.Done():
		case <-timer.C:
			timer.Reset(max(a.config.QueueTimeout, deadlockCheckInterval))
		}
		a.mu.Lock()
		if a.grants == grants && ctx.Err() == nil {
			// The overdrawer may itself be waiting, for a result that it shares with a request in the queue.
			a.overdrawer = nil
			a.serveWaiters()
		}
		// A queue that moves is worth waiting in. A response that has begun can no longer be a 503.
		switch {
		case w.place == nil:
		case ctx.Err() != nil:
			a.answer(w, ctx.Err())
		case a.grants == grants && (!l.begun || l.held > 0 && a.isDeadlocked()):
			a.answer(w, tooBusy(memoryFlag))
			if l.begun {
				a.grants++ // What this one releases may be enough for the others.
			}
		}
		a.serveWaiters()
		grants = a.grants
		a.mu.Unlock()
	}
}

// The methods below need a.mu.

// grant reserves if it can. Only the first in the queue may take free room, so that a big reservation gets its turn.
func (a *Account) grant(l *Lease, bytes int64, isFirst bool) bool {
	others := a.large.used
	if l.pool == &a.large {
		others -= l.held
	}
	switch after := others + l.held + bytes; {
	case after-a.large.size > a.config.MemoryBytes:
		return false
	case a.overdrawer == l, isFirst && after <= a.large.size:
	case a.overdrawer != nil || !l.mayStartOverdraft(others):
		return false
	case !l.sending && l.kind != download: // A download reserves at its start, and then waits for others.
		a.overdrawer, a.overdraftFrom = l, l.held
	}
	l.moveTo(&a.large)
	l.resize(l.held + bytes)
	return true
}

// mayStartOverdraft leaves the overdrawer at least half the budget, whatever earlier ones still hold for their clients.
// Downloads need no token, so they stop sooner, and cannot shut large queries out.
func (l *Lease) mayStartOverdraft(heldByOthers int64) bool {
	a := l.account
	if l.kind == download {
		return heldByOthers-a.large.size <= a.config.MemoryBytes/4
	}
	return heldByOthers-a.large.size <= a.config.MemoryBytes/2
}

// serveWaiters wakes only those whose reservations it has made.
func (a *Account) serveWaiters() {
	if l := a.overdrawer; l != nil && (l.held <= a.overdraftFrom || a.large.fits(0)) {
		a.overdrawer = nil
	}
	for place := a.waiters.Front(); place != nil; {
		w := place.Value.(*waiter)
		isFirst := place == a.waiters.Front()
		place = place.Next()
		if err := w.lease.check(w.bytes); err != nil {
			a.answer(w, err)
		} else if a.grant(w.lease, w.bytes, isFirst) {
			a.grants++
			a.answer(w, nil)
		}
	}
}

func (a *Account) answer(w *waiter, err error) {
	a.waiters.Remove(w.place)
	w.place = nil
	w.done <- err
}

// isDeadlocked reports whether the whole large pool is held by requests that wait for more. That takes several
// exports which overdrew in turn, and of which one needs over half the budget.
func (a *Account) isDeadlocked() bool {
	var blocked int64
	seen := map[*Lease]bool{}
	for place := a.waiters.Front(); place != nil; place = place.Next() {
		if l := place.Value.(*waiter).lease; !seen[l] && !l.sending && l.pool == &a.large {
			seen[l] = true
			blocked += l.held
		}
	}
	return blocked == a.large.used
}
