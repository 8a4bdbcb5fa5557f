package cache_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/lanceql/lanceql/internal/base/cache"
)

type key struct {
	name string
	n    int
}

func newCache(maxLoads int) *cache.Cache[key, int] {
	return cache.New(cache.Options[key, int]{Capacity: 10, MaxLoads: maxLoads, Stale: func(v int) bool { return v < 0 }})
}

func TestAHitAllocatesNothing(t *testing.T) {
	c, k := newCache(0), key{"a", 1}
	c.Set(k, 1000)
	if n := testing.AllocsPerRun(100, func() {
		if v, _ := c.Load(t.Context(), k, func() (int, error) { return k.n, nil }); v != 1000 {
			t.Fatalf("got %d", v)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAStaleValueIsLoadedAgain(t *testing.T) {
	c := newCache(0)
	c.Set(key{}, -1)
	if v, err := c.Load(t.Context(), key{}, func() (int, error) { return 1, nil }); v != 1 || err != nil {
		t.Errorf("got %d, %v", v, err)
	}
}

func TestWhatWaitersDoWhenALoadEnds(t *testing.T) {
	broken := errors.New("broken")
	for name, test := range map[string]struct {
		detached, leaves bool
		first            error
		wantLoads        int64 // after the first
		wantValue        int
		wantErr          error
	}{
		"share its value":              {wantValue: 1},
		"each load after its failure":  {first: broken, wantLoads: 3, wantValue: 2},
		"one takes over if it left":    {leaves: true, first: context.Canceled, wantLoads: 1, wantValue: 2},
		"detached: outlive its caller": {detached: true, leaves: true, wantValue: 1},
		"detached: share its failure":  {detached: true, first: broken, wantErr: broken},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newCache(0)
				load := c.Load
				if test.detached {
					load = c.LoadDetached
				}
				ctx, leave := context.WithCancel(t.Context())
				defer leave()
				endFirst, endOthers := make(chan struct{}), make(chan struct{})
				go func() { _, _ = load(ctx, key{}, func() (int, error) { <-endFirst; return 1, test.first }) }()
				synctest.Wait()
				var loads atomic.Int64
				for range 3 {
					go func() {
						v, err := load(t.Context(), key{}, func() (int, error) { loads.Add(1); <-endOthers; return 2, nil })
						if v != test.wantValue || !errors.Is(err, test.wantErr) {
							t.Errorf("a waiter got %d, %v", v, err)
						}
					}()
				}
				synctest.Wait()
				if test.leaves {
					leave()
				}
				close(endFirst)
				synctest.Wait()
				close(endOthers)
				synctest.Wait()
				if _, cached := c.Get(key{}); loads.Load() != test.wantLoads || cached != (test.wantErr == nil) {
					t.Errorf("%d further loads; cached: %v", loads.Load(), cached)
				}
			})
		})
	}
}

func TestALoadPastMaxLoadsWaitsAndLeavesWithItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, end := newCache(1), make(chan struct{})
		go func() { _, _ = c.LoadDetached(t.Context(), key{n: 1}, func() (int, error) { <-end; return 1, nil }) }()
		synctest.Wait()
		ctx, leave := context.WithCancel(t.Context())
		go func() {
			if _, err := c.LoadDetached(ctx, key{n: 2}, func() (int, error) { return 2, nil }); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		}()
		synctest.Wait()
		leave()
		synctest.Wait()
		close(end)
		if v, err := c.Load(t.Context(), key{n: 2}, func() (int, error) { return 3, nil }); v != 3 || err != nil {
			t.Errorf("got %d, %v", v, err)
		}
	})
}
