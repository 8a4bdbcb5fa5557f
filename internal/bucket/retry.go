package bucket

import (
	"context"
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
		retryable, err := o.provider.classify(err, o.client.tokenOutages.Load() > outages)
		if !retryable {
			return err
		}
		if err := budget.wait(ctx, o.client, err); err != nil {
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

// wait pauses before a retry, or returns last if none is left.
func (b *retryBudget) wait(ctx context.Context, c *client, last error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if b.retries >= c.maxRetries || !b.since.IsZero() && time.Since(b.since) > c.retryTimeout {
		return last
	}
	ceiling := min(20*time.Millisecond<<min(b.retries, 8), 2*time.Second)
	b.retries++
	select {
	case <-time.After(ceiling/2 + rand.N(ceiling/2)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
