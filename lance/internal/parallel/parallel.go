// Package parallel runs numbered jobs on a bounded number of goroutines.
package parallel

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

// Each runs job for 0..n-1, and starts no more after one fails. The caller's goroutine is one of
// the workers, so a single job costs no goroutine.
func Each(ctx context.Context, n, workers int, job func(i int) error) error {
	if n == 1 || workers <= 1 {
		for i := range n {
			if err := run(ctx, job, i); err != nil {
				return err
			}
		}
		return nil
	}
	var (
		next   atomic.Int64
		failed atomic.Pointer[error]
		group  sync.WaitGroup
	)
	work := func() {
		for failed.Load() == nil {
			i := int(next.Add(1)) - 1
			if i >= n {
				return
			}
			if err := run(ctx, job, i); err != nil {
				failed.CompareAndSwap(nil, new(err))
			}
		}
	}
	for range min(n, workers) - 1 {
		group.Go(work)
	}
	work()
	group.Wait()
	if err := failed.Load(); err != nil {
		return *err
	}
	return nil
}

func run(ctx context.Context, job func(int) error, i int) (err error) {
	defer fault.Recover(&err)
	if err := ctx.Err(); err != nil {
		return err
	}
	return job(i)
}
