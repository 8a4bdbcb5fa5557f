package cache

import (
	"context"
	"sync"
)

// flights lets concurrent callers share a load. Like store, it has no type parameters, so it is compiled once.
type flights struct {
	slots chan struct{} // nil without MaxLoads

	mutex   sync.Mutex
	running map[any]*flight
}

// flight is a load in progress. Its other fields may be read once done is closed.
type flight struct {
	done    chan struct{}
	outcome outcome
	value   any
	err     error
}

// outcome tells those who waited for a flight what to do next.
type outcome uint8

const (
	abandoned outcome = iota // The loading caller left, so one of the others takes over.
	failed                   // The error may be the loading caller's own, so each of the others loads for itself.
	shared                   // The value and error hold for everyone.
)

// do implements Cache.Load.
func (g *flights) do(ctx context.Context, key any, load func() (any, error)) (any, error) {
	for {
		f, leads := g.join(key)
		if leads {
			return g.lead(ctx, key, f, load)
		}
		if err := f.wait(ctx); err != nil {
			return nil, err
		}
		switch f.outcome {
		case shared:
			return f.value, f.err
		case failed:
			return g.loadInSlot(ctx, load)
		}
	}
}

// doDetached implements Cache.LoadDetached.
func (g *flights) doDetached(ctx context.Context, key any, load func() (any, error)) (any, error) {
	for {
		f, leads := g.join(key)
		if leads {
			if err := g.acquireSlot(ctx); err != nil {
				g.finish(key, f)
				return nil, err
			}
			go func() {
				defer g.finish(key, f)
				defer g.releaseSlot()
				f.value, f.err = load()
				f.outcome = shared
			}()
		}
		if err := f.wait(ctx); err != nil {
			return nil, err
		}
		if f.outcome == shared {
			return f.value, f.err
		}
	}
}

// join returns the key's flight, and whether the caller began it and so must finish it.
func (g *flights) join(key any) (f *flight, leads bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if f = g.running[key]; f != nil {
		return f, false
	}
	f = &flight{done: make(chan struct{})}
	g.running[key] = f
	return f, true
}

func (g *flights) finish(key any, f *flight) {
	g.mutex.Lock()
	delete(g.running, key)
	g.mutex.Unlock()
	close(f.done)
}

func (f *flight) wait(ctx context.Context) error {
	select {
	case <-f.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *flights) lead(ctx context.Context, key any, f *flight, load func() (any, error)) (any, error) {
	defer g.finish(key, f)
	value, err := g.loadInSlot(ctx, load)
	if err == nil {
		f.outcome, f.value = shared, value
	} else if ctx.Err() == nil {
		f.outcome = failed
	}
	return value, err
}

func (g *flights) loadInSlot(ctx context.Context, load func() (any, error)) (any, error) {
	if err := g.acquireSlot(ctx); err != nil {
		return nil, err
	}
	defer g.releaseSlot()
	return load()
}

func (g *flights) acquireSlot(ctx context.Context) error {
	if g.slots == nil {
		return nil
	}
	select {
	case g.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *flights) releaseSlot() {
	if g.slots != nil {
		<-g.slots
	}
}
