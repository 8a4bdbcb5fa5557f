// Package parallel runs numbered jobs on goroutines that no request's recovery covers.
package parallel

import (
	"context"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// Each calls job for 0 to n-1, at most limit at a time. It starts no more once one fails or ctx ends,
// so it returns nil only if all have run. A single job costs no goroutine.
func Each(ctx context.Context, n, limit int, job func(ctx context.Context, i int) error) error {
	if n == 1 {
		return Guarded(func() error { return job(ctx, 0) })
	}
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i := range n {
		if inner.Err() != nil {
			group.Go(ctx.Err) // nil if it was a job that failed
			break
		}
		group.Go(func() error { return Guarded(func() error { return job(inner, i) }) })
	}
	return group.Wait()
}

// Guarded turns a panic, which would end the process, into an error.
func Guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}
