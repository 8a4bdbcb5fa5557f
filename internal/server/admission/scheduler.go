package admission

import (
	"context"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"time"
)

const (
	// timeSlice is how long a large request runs before it makes way for the next.
	timeSlice = 25 * time.Millisecond
	// maxPause is the longest that no paused request is resumed, however busy the cores are.
	maxPause     = 250 * time.Millisecond
	pollInterval = time.Millisecond
)

// scheduler keeps Go's run queue short, by making large requests take turns while the cores are busy. Go itself
// gives every goroutine an equal share, so a one-row query would wait behind hundreds of them at each step.
//
// It watches the run queue and does not count requests, because one that waits for a bucket takes no core.
type scheduler struct {
	busy func() bool

	mu     sync.Mutex
	paused []*task // oldest first
	// latest is the task that was resumed last, until it pauses or ends. When it is nil, the next is resumed at
	// once, so that small requests cannot starve the large ones.
	latest    *task
	resumedAt time.Time
	polling   bool
}

// task is the scheduler's record of one request. It is guarded by scheduler.mu.
type task struct {
	sliceEnd time.Time
	resumed  chan struct{} // nil unless it is paused
}

// yield returns when t may go on. Each of a request's goroutines pauses at its own next call.
func (s *scheduler) yield(ctx context.Context, t *task) error {
	resumed := s.pauseIfDue(t)
	if resumed == nil {
		return nil
	}
	select {
	case <-resumed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *scheduler) pauseIfDue(t *task) (resumed <-chan struct{}) {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.resumed != nil || now.Before(t.sliceEnd) {
		return t.resumed
	}
	if !s.busy() {
		t.sliceEnd = now.Add(timeSlice)
		return nil
	}
	if s.latest == t {
		s.latest = nil
	}
	if len(s.paused) == 0 && s.latest == nil {
		s.start(t)
		return nil
	}
	t.resumed = make(chan struct{})
	s.paused = append(s.paused, t)
	if s.latest == nil {
		s.resumeNext()
	}
	if !s.polling {
		s.polling = true
		go s.poll()
	}
	return t.resumed
}

// leave forgets a request that has finished computing.
func (s *scheduler) leave(t *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.resumed != nil {
		s.paused = slices.DeleteFunc(s.paused, func(other *task) bool { return other == t })
		t.wake()
	}
	if s.latest == t {
		if s.latest = nil; len(s.paused) > 0 {
			s.resumeNext()
		}
	}
}

// poll resumes tasks while the cores have room, and returns when none is paused.
func (s *scheduler) poll() {
	for {
		s.mu.Lock()
		if len(s.paused) == 0 {
			s.polling = false
			s.mu.Unlock()
			return
		}
		resume := !s.busy() || time.Since(s.resumedAt) >= maxPause
		if resume {
			s.resumeNext()
		}
		s.mu.Unlock()
		if resume {
			runtime.Gosched() // The task gets to show whether it needs a core.
		} else {
			time.Sleep(pollInterval)
		}
	}
}

func (s *scheduler) resumeNext() {
	t := s.paused[0]
	s.paused = slices.Delete(s.paused, 0, 1)
	t.wake()
	s.start(t)
}

func (s *scheduler) start(t *task) {
	s.latest, s.resumedAt = t, time.Now()
	t.sliceEnd = s.resumedAt.Add(timeSlice)
}

func (t *task) wake() {
	close(t.resumed)
	t.resumed = nil
}

// coresAreBusy reports whether every core has a goroutine waiting for it.
func coresAreBusy() bool {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64() >= uint64(runtime.GOMAXPROCS(0))
}
