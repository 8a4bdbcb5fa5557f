package cache

import "context"

// flight is a load in progress. Its other fields may be read once done is closed.
type flight[V any] struct {
	done    chan struct{}
	outcome outcome
	value   V
	err     error
}

// outcome tells those who waited for a flight what to do next.
type outcome uint8

const (
	abandoned outcome = iota // The loading caller left, so one of the others takes over.
	failed                   // The error may be the loading caller's own, so each of the others loads for itself.
	shared                   // The value and error hold for everyone.
)

// Load returns the cached value, or else calls load and caches its result. Concurrent callers wait for
// one load, which runs on its caller's goroutine. A failure is neither cached nor shared, because it may
// be that caller's own: its deadline or its memory budget.
func (c *Cache[K, V]) Load(ctx context.Context, key K, load func() (V, error)) (V, error) {
	for {
		if value, ok := c.Get(key); ok {
			return value, nil
		}
		f, leads := c.join(key)
		if leads {
			return c.lead(ctx, key, f, load)
		}
		if err := f.wait(ctx); err != nil {
			return *new(V), err
		}
		switch f.outcome {
		case shared:
			return f.value, f.err
		case failed:
			return c.loadInSlot(ctx, key, load)
		}
	}
}

// LoadDetached is Load for work that must finish even if every caller leaves. The load runs on a goroutine
// of its own, so it must not panic. Its failure goes to all who waited, and is not cached.
func (c *Cache[K, V]) LoadDetached(ctx context.Context, key K, load func() (V, error)) (V, error) {
	for {
		if value, ok := c.Get(key); ok {
			return value, nil
		}
		f, leads := c.join(key)
		if leads {
			if err := c.acquireSlot(ctx); err != nil {
				c.finish(key, f)
				return *new(V), err
			}
			go func() {
				defer c.finish(key, f)
				defer c.releaseSlot()
				f.value, f.err = c.loadIfAbsent(key, load)
				f.outcome = shared
			}()
		}
		if err := f.wait(ctx); err != nil {
			return *new(V), err
		}
		if f.outcome == shared {
			return f.value, f.err
		}
	}
}

// join returns the key's flight, and whether the caller began it and so must finish it.
func (c *Cache[K, V]) join(key K) (f *flight[V], leads bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if f = c.flights[key]; f != nil {
		return f, false
	}
	f = &flight[V]{done: make(chan struct{})}
	c.flights[key] = f
	return f, true
}

func (c *Cache[K, V]) finish(key K, f *flight[V]) {
	c.mutex.Lock()
	delete(c.flights, key)
	c.mutex.Unlock()
	close(f.done)
}

func (f *flight[V]) wait(ctx context.Context) error {
	select {
	case <-f.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Cache[K, V]) lead(ctx context.Context, key K, f *flight[V], load func() (V, error)) (V, error) {
	defer c.finish(key, f)
	value, err := c.loadInSlot(ctx, key, load)
	if err == nil {
		f.outcome, f.value = shared, value
	} else if ctx.Err() == nil {
		f.outcome = failed
	}
	return value, err
}

func (c *Cache[K, V]) loadInSlot(ctx context.Context, key K, load func() (V, error)) (V, error) {
	if err := c.acquireSlot(ctx); err != nil {
		return *new(V), err
	}
	defer c.releaseSlot()
	return c.loadIfAbsent(key, load)
}

// loadIfAbsent looks again first, since another load may have ended after the caller's miss.
func (c *Cache[K, V]) loadIfAbsent(key K, load func() (V, error)) (V, error) {
	if value, ok := c.Get(key); ok {
		return value, nil
	}
	value, err := load()
	if err != nil {
		return *new(V), err
	}
	c.Set(key, value)
	return value, nil
}

func (c *Cache[K, V]) acquireSlot(ctx context.Context) error {
	if c.slots == nil {
		return nil
	}
	select {
	case c.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Cache[K, V]) releaseSlot() {
	if c.slots != nil {
		<-c.slots
	}
}
