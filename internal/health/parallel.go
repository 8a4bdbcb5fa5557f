package health

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// inParallel calls do for 0 to n-1, parallelReads at a time, and stops at the first error.
func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i := 0; i < n && inner.Err() == nil; i++ {
		group.Go(func() error { return guarded(func() error { return do(inner, i) }) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
