package admission

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/lanceql/lanceql/internal/errcode"
)

// limiter is a semaphore whose queue is bounded in time and in length.
type limiter struct {
	flag         string
	size         int64
	timeout      time.Duration
	free         *semaphore.Weighted
	used, queued atomic.Int64
}

func newLimiter(flag string, size int64, timeout time.Duration) *limiter {
	return &limiter{flag: flag, size: size, timeout: timeout, free: semaphore.NewWeighted(size)}
}

func (l *limiter) acquire(ctx context.Context, n int64) error {
	if !l.free.TryAcquire(n) && !l.wait(ctx, n) {
		return cmp.Or(ctx.Err(), tooBusy(l.flag))
	}
	l.used.Add(n)
	return nil
}

func (l *limiter) wait(ctx context.Context, n int64) (acquired bool) {
	defer l.queued.Add(-1)
	if l.queued.Add(1) > maxQueued {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	return l.free.Acquire(ctx, n) == nil
}

func (l *limiter) release(n int64) {
	l.used.Add(-n)
	l.free.Release(n)
}

func tooBusy(flag string) error {
	return errcode.New(errcode.Unavailable, "the server is too busy (--%s); try again shortly", flag).With("limit", flag)
}
