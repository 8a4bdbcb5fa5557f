package bucket

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// retry runs attempt until it succeeds, fails for good, or has used up the budget.
func (s *Store) retry(ctx context.Context, o *object, budget *retryBudget, attempt func() error) error {
	for {
		outages := o.client.tokenOutages.Load()
		err := s.attemptInSlot(ctx, budget, attempt)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		refusal, _ := errors.AsType[*statusError](err)
		retryable, err := o.provider.classify(err, o.client.tokenOutages.Load() > outages)
		if !retryable {
			return err
		}
		if err := budget.wait(ctx, o.client, refusal, err); err != nil {
			return err
		}
	}
}

func (s *Store) attemptInSlot(ctx context.Context, budget *retryBudget, attempt func() error) error {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if budget.since.IsZero() {
		budget.since = time.Now()
	}
	return attempt()
}

// A retryBudget counts the retries and the time since the last progress.
type retryBudget struct {
	retries int
	since   time.Time
}

// wait pauses before a retry, or returns last if none is left. refusal is the store's answer, if it gave one.
func (b *retryBudget) wait(ctx context.Context, c *client, refusal *statusError, last error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	left := c.retryTimeout
	if !b.since.IsZero() {
		left -= time.Since(b.since)
	}
	mostRetries, asked := c.maxRetries, time.Duration(0)
	if refusal != nil {
		if asked = refusal.retryAfter; refusal.throttled() {
			mostRetries = c.maxThrottledRetries
		}
	}
	// A wait that cannot end in time is not begun, so that the caller learns the cause and not just of a timeout.
	deadline, limited := ctx.Deadline()
	if b.retries >= mostRetries || left <= asked || limited && asked > time.Until(deadline) {
		return last
	}
	ceiling := min(20*time.Millisecond<<min(b.retries, 8), 2*time.Second)
	b.retries++
	select {
	case <-time.After(min(asked+ceiling/2+rand.N(ceiling/2), left)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
