// Package parallel runs numbered jobs on a bounded number of goroutines.
package parallel

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Each calls job for 0 to n-1, at most limit at a time, and returns the first error. It starts no more
// once one fails or ctx ends, so it returns nil only if all have run. A failure cancels the context of the
// jobs still running, and a panic becomes a *PanicError. The caller's goroutine is one of the workers, so a
// single job or worker costs no goroutine.
func Each(ctx context.Context, n, limit int, job func(ctx context.Context, i int) error) error {
	if workers := min(n, limit); workers > 1 {
		return eachConcurrently(ctx, n, workers, job)
	}
	for i := range n {
		if err := run(ctx, job, i); err != nil {
			return err
		}
	}
	return nil
}

func eachConcurrently(ctx context.Context, n, workers int, job func(context.Context, int) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var state struct {
		next     atomic.Int64
		firstErr atomic.Pointer[error]
		group    sync.WaitGroup
	}
	work := func() {
		for state.firstErr.Load() == nil {
			i := int(state.next.Add(1)) - 1
			if i >= n {
				return
			}
			if err := run(ctx, job, i); err != nil {
				state.firstErr.CompareAndSwap(nil, new(err))
				cancel()
			}
		}
	}
	for range workers - 1 {
		state.group.Go(work)
	}
	work()
	state.group.Wait()
	if err := state.firstErr.Load(); err != nil {
		return *err
	}
	return nil
}

func run(ctx context.Context, job func(context.Context, int) error, i int) (err error) {
	defer recoverInto(&err)
	if err := ctx.Err(); err != nil {
		return err
	}
	return job(ctx, i)
}

// Guarded turns a panic into a *PanicError. On a goroutine that no request's recovery covers, it would end the process.
func Guarded(work func() error) (err error) {
	defer recoverInto(&err)
	return work()
}

// PanicError is a panic that was recovered.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v\n%s", e.Value, e.Stack) }

func recoverInto(err *error) {
	if value := recover(); value != nil {
		*err = &PanicError{value, debug.Stack()}
	}
}
