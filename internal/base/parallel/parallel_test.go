package parallel_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/base/parallel"
)

func TestAPanicIsAnErrorAndStopsTheRest(t *testing.T) {
	for _, jobs := range []int{1, 100} {
		started := 0
		err := parallel.Each(t.Context(), jobs, 1, func(context.Context, int) error {
			started++
			panic("broken")
		})
		if err == nil || !strings.Contains(err.Error(), "broken") || started > 2 {
			t.Errorf("%d of %d jobs started, and gave %v", started, jobs, err)
		}
	}
}

func TestJobsThatNeverRanAreAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := parallel.Each(ctx, 100, 1, func(context.Context, int) error {
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAFailureCancelsTheJobsStillRunning(t *testing.T) {
	broken := errors.New("broken")
	err := parallel.Each(t.Context(), 3, 3, func(ctx context.Context, i int) error {
		if i == 2 {
			return broken
		}
		<-ctx.Done()
		return ctx.Err()
	})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
