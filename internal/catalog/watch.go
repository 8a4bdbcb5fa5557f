package catalog

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lanceql/lanceql/lance"
)

const (
	// pollInterval is how often a watched table is checked for a commit. Neither a folder on a network
	// share nor a bucket can be relied on to announce one.
	pollInterval = 250 * time.Millisecond
	// pollsBeforeDamage is how many polls must find a bad manifest before it is reported, since one that is being
	// copied is briefly short.
	pollsBeforeDamage = 4
)

// Watch follows the commits to one branch of a table. All the watches of a branch share one poller, and sleep
// until that finds a change. A Watch is for one goroutine.
type Watch struct {
	// OnlyLatest passes over the versions that a later one has already replaced.
	OnlyLatest bool

	poller *poller
	last   *lance.Table
	// seen is the number of the last poll that has been dealt with.
	seen int64
	// damageReported is true from when a bad manifest is reported until a good one is found.
	damageReported bool
}

type watchKey struct{ name, branch string }

// poller polls one branch for as long as it has watches.
type poller struct {
	open func(ctx context.Context, version int64) (*lance.Table, error)
	stop context.CancelFunc
	// watches is guarded by the catalog's watchMutex.
	watches int

	mu      sync.Mutex
	started int64 // polls so far
	result  pollResult
	changed chan struct{} // closed when result is replaced
	// publishFrom is a poll whose result a new watch needs, even if nothing has changed.
	publishFrom int64
}

// pollResult has the latest version, or the reason that it is unreadable.
type pollResult struct {
	number int64
	latest *lance.Table
	err    error
}

// Watch starts at the latest version of the table that Names calls name, and ends with ctx. timeout bounds each poll.
func (c *Catalog) Watch(ctx context.Context, name, branch string, timeout time.Duration) (*Watch, error) {
	open := func(ctx context.Context, version int64) (*lance.Table, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return c.Open(ctx, name, lance.At{Branch: branch, Version: version})
	}
	latest, err := open(ctx, 0)
	if err != nil {
		return nil, err
	}
	key := watchKey{name, branch}
	c.watchMutex.Lock()
	defer c.watchMutex.Unlock()
	p := c.pollers[key]
	if p == nil {
		polling, stop := context.WithCancel(context.Background())
		p = &poller{open: open, stop: stop, changed: make(chan struct{})}
		c.pollers[key] = p
		go p.run(polling)
	}
	p.watches++
	context.AfterFunc(ctx, func() {
		c.watchMutex.Lock()
		defer c.watchMutex.Unlock()
		if p.watches--; p.watches == 0 {
			p.stop()
			delete(c.pollers, key)
		}
	})

	// A poll that has started already may find an older version than the watch did.
	p.mu.Lock()
	defer p.mu.Unlock()
	p.publishFrom = p.started + 1
	return &Watch{poller: p, last: latest, seen: p.started}, nil
}

// run ignores every failure but a damaged manifest, because a table that is being replaced is briefly absent.
func (p *poller) run(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for badPolls := 0; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		p.mu.Lock()
		p.started++
		result := pollResult{number: p.started}
		p.mu.Unlock()
		switch result.latest, result.err = p.open(ctx, 0); {
		case result.err == nil:
			badPolls = 0
			p.publish(result)
		case errors.Is(result.err, lance.ErrCorrupt) || errors.Is(result.err, lance.ErrUnsupported):
			if badPolls++; badPolls >= pollsBeforeDamage {
				p.publish(result)
			}
		}
	}
}

func (p *poller) publish(result pollResult) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.result
	unchanged := result.err != nil && old.err != nil ||
		result.latest != nil && old.latest != nil && result.latest.Fingerprint() == old.latest.Fingerprint()
	if unchanged && old.number >= p.publishFrom {
		return
	}
	p.result = result
	close(p.changed)
	p.changed = make(chan struct{})
}

// Next waits for the next commit and returns its version. It also returns, once, the error of a latest version that
// stays unreadable, and the watch goes on after that. It returns ctx's error when that ends.
func (w *Watch) Next(ctx context.Context) (*lance.Table, error) {
	for ctx.Err() == nil {
		w.poller.mu.Lock()
		result, changed := w.poller.result, w.poller.changed
		w.poller.mu.Unlock()
		switch {
		case result.number <= w.seen:
		case result.err != nil && !w.damageReported:
			w.damageReported = true
			return nil, result.err
		case result.err != nil:
		case result.latest.Fingerprint() != w.last.Fingerprint():
			w.last, w.damageReported = w.successor(ctx, result.latest), false
			return w.last, nil
		default:
			w.damageReported = false
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// successor is the version after last, so that commits in quick succession each get an event.
// If that has been cleaned up, it is latest.
func (w *Watch) successor(ctx context.Context, latest *lance.Table) *lance.Table {
	if following := w.last.Version() + 1; following < latest.Version() && !w.OnlyLatest {
		if t, err := w.poller.open(ctx, following); err == nil {
			return t
		}
	}
	return latest
}
