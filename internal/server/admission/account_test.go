package admission

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lanceql/lanceql/internal/errcode"
)

const (
	budget       = 256 << 20
	queueTimeout = 10 * time.Second
)

// inBubble runs a test on a fake clock, with idle cores, and checks that it gives everything back.
func inBubble(t *testing.T, test func(*testing.T, *Account)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		a := New(Config{MemoryBytes: budget, Queries: 8, QueueTimeout: queueTimeout})
		a.cores.busy = func() bool { return false }
		t.Cleanup(func() {
			time.Sleep(time.Second) // The scheduler's goroutine sees that nothing is paused.
			if a.ReservedBytes() != 0 || a.Queued() != 0 || a.smallSlots.used.Load()+a.largeSlots.used.Load() != 0 || a.overdrawer != nil {
				t.Errorf("%d bytes, %d waiters, a slot or the overdraft are left", a.ReservedBytes(), a.Queued())
			}
		})
		test(t, a)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code errcode.Code) {
	t.Helper()
	if err == nil || errcode.Of(err) != code {
		t.Fatalf("got %v, want %s", err, code)
	}
}

func admit(t *testing.T, a *Account) *Lease {
	t.Helper()
	l, err := a.Query(t.Context())
	must(t, err)
	return hold(t, l, 0)
}

func hold(t *testing.T, l *Lease, bytes int64) *Lease {
	t.Helper()
	t.Cleanup(l.Close)
	must(t, l.Reserve(t.Context(), bytes))
	return l
}

// fill takes so much that no large request can start.
func fill(t *testing.T, a *Account) *Lease {
	t.Helper()
	hold(t, a.Download(), budget/2)
	return hold(t, a.Download(), budget)
}

// waitFor starts a reservation that must block.
func waitFor(ctx context.Context, t *testing.T, l *Lease, bytes int64) <-chan error {
	t.Helper()
	t.Cleanup(l.Close)
	done := make(chan error, 1)
	go func() { done <- l.Reserve(ctx, bytes) }()
	if synctest.Wait(); len(done) > 0 {
		t.Fatalf("a reservation of %d did not wait: %v", bytes, <-done)
	}
	return done
}

func TestEveryRequestFinishesWithinTwiceTheBudget(t *testing.T) {
	t.Run("queries of up to the budget", func(t *testing.T) { runTogether(t, 0, budget/11) })
	t.Run("queries and exports of up to half of it", func(t *testing.T) { runTogether(t, 30, budget/21) })
}

// runTogether runs 120 requests, each of which reserves ten times, up to step bytes at a time.
func runTogether(t *testing.T, exports uint64, step int64) {
	inBubble(t, func(t *testing.T, a *Account) {
		a.smallSlots.timeout, a.largeSlots.timeout = time.Hour, time.Hour
		var exceeded atomic.Bool
		var group errgroup.Group
		for seed := range uint64(120) {
			group.Go(func() (err error) {
				random := rand.New(rand.NewPCG(seed, 0))
				l := a.Export()
				if seed >= exports {
					if l, err = a.Query(t.Context()); err != nil {
						return err
					}
				}
				defer l.Close()
				var held int64
				for range 10 {
					bytes := step/2 + random.Int64N(step/2)
					if err := l.Reserve(t.Context(), bytes); err != nil {
						return err
					}
					if held += bytes; a.ReservedBytes() > 2*budget {
						exceeded.Store(true)
					}
					if l.kind == export {
						l.SetSending(true)
						time.Sleep(20 * time.Millisecond)
						l.SetSending(false)
					}
					if time.Sleep(time.Millisecond); random.IntN(4) == 0 {
						l.Release(bytes)
						held -= bytes
					}
				}
				l.Retain(held)
				time.Sleep(time.Second)
				return nil
			})
		}
		if err := group.Wait(); err != nil || exceeded.Load() {
			t.Errorf("error %v, exceeded %v", err, exceeded.Load())
		}
	})
}

func TestOneRequestMayHaveTheWholeBudgetAndNoMore(t *testing.T) {
	inBubble(t, func(t *testing.T, a *Account) {
		hold(t, a.Download(), a.large.size)
		l := hold(t, admit(t, a), budget-queryBaseBytes)
		wantCode(t, l.Reserve(t.Context(), 1), errcode.LimitExceeded)
		if l.Close(); l.Reserve(t.Context(), 1) == nil {
			t.Error("a lease reserved after its end")
		}
	})
}

func TestSmallRequestsPassAThousandLargeOnes(t *testing.T) {
	inBubble(t, func(t *testing.T, a *Account) {
		fill(t, a)
		refused := make(chan error, 1000)
		for range cap(refused) {
			l := admit(t, a)
			go func() {
				defer l.Close()
				refused <- l.Reserve(t.Context(), 8<<20)
			}()
			synctest.Wait()
		}
		began := time.Now()
		hold(t, admit(t, a), 1<<20)
		hold(t, a.Download(), 3<<20)
		if time.Since(began) != 0 {
			t.Error("a small request waited")
		}
		for range cap(refused) {
			wantCode(t, <-refused, errcode.Unavailable)
		}
	})
}

func TestManySmallReservationsMakeAQueryLarge(t *testing.T) {
	inBubble(t, func(t *testing.T, a *Account) {
		l := admit(t, a)
		for range 100 {
			must(t, l.Reserve(t.Context(), 64<<10))
			l.Release(64 << 10)
		}
		if a.smallSlots.used.Load() != 0 || a.queries.used != 0 {
			t.Error("a long scan kept what small queries need")
		}
	})
}

func TestASlowReaderDoesNotKeepTheOverdraft(t *testing.T) {
	for name, send := range map[string]func(*Lease){
		"a reply":   func(l *Lease) { l.Retain(budget / 4) },
		"an export": func(l *Lease) { l.SetSending(true) },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, a *Account) {
				hold(t, a.Download(), a.large.size)
				slow := hold(t, a.Export(), budget/4)
				next := waitFor(t.Context(), t, admit(t, a), budget/2)
				send(slow)
				if synctest.Wait(); len(next) == 0 {
					t.Fatal("the next query still waits")
				}
				must(t, <-next)
			})
		})
	}
}

func TestSlowDownloadsLeaveRoomForRangesAndLargeQueries(t *testing.T) {
	inBubble(t, func(t *testing.T, a *Account) {
		const window = 3 << 20
		for started := 0; ; started++ {
			l := a.Download()
			t.Cleanup(l.Close)
			if l.Reserve(t.Context(), window) != nil {
				break
			}
			if l.SetSending(true); started*window > 2*budget {
				t.Fatal("downloads are not bounded")
			}
		}
		hold(t, a.Download(), locateBytes)
		hold(t, admit(t, a), budget/2)
	})
}

func TestAnOverdrawerThatIsStuckFailsNobody(t *testing.T) {
	inBubble(t, func(t *testing.T, a *Account) {
		hold(t, admit(t, a), budget*3/4)
		must(t, <-waitFor(t.Context(), t, admit(t, a), budget/4))
	})
}

func TestSlowRepliesCannotPileUpPastTwiceTheBudget(t *testing.T) {
	inBubble(t, func(t *testing.T, a *Account) {
		for range 20 {
			l := admit(t, a)
			if l.Reserve(t.Context(), budget/4) != nil {
				hold(t, admit(t, a), 1<<20)
				return
			}
			if l.Retain(budget / 4); a.ReservedBytes() > 2*budget {
				break
			}
		}
		t.Errorf("%d bytes are reserved", a.ReservedBytes())
	})
}

func TestAWaiterSeesCancellation(t *testing.T) {
	inBubble(t, func(t *testing.T, a *Account) {
		first := fill(t, a)
		ctx, cancel := context.WithCancel(t.Context())
		cancelled := waitFor(ctx, t, a.Download(), budget)
		next := waitFor(t.Context(), t, a.Download(), budget/4)
		cancel()
		if err := <-cancelled; !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		first.Close()
		must(t, <-next)
	})
}

func TestAQueueThatMovesDoesNotTimeOut(t *testing.T) {
	inBubble(t, func(t *testing.T, a *Account) {
		var group errgroup.Group
		for range 10 {
			group.Go(func() error {
				l := a.Download()
				defer l.Close()
				err := l.Reserve(t.Context(), budget)
				time.Sleep(queueTimeout * 2 / 3)
				return err
			})
		}
		must(t, group.Wait())
	})
}

func TestAnExportThatHasBegunOutwaitsTheQueueTimeout(t *testing.T) {
	inBubble(t, func(t *testing.T, a *Account) {
		begun := hold(t, a.Export(), 1<<20)
		begun.SetSending(false)
		hog := fill(t, a)
		midway := waitFor(t.Context(), t, begun, 8<<20)
		wantCode(t, <-waitFor(t.Context(), t, a.Export(), 8<<20), errcode.Unavailable)
		time.Sleep(time.Hour)
		hog.Close()
		must(t, <-midway)
	})
}

func TestExportsThatWaitForEachOtherLoseOnlyOne(t *testing.T) {
	inBubble(t, func(t *testing.T, a *Account) {
		var exports []*Lease
		for range 3 {
			l := hold(t, a.Export(), budget/2)
			l.SetSending(false)
			exports = append(exports, l)
		}
		var failures atomic.Int32
		var group errgroup.Group
		for _, l := range exports {
			group.Go(func() error {
				defer l.Close()
				if l.Reserve(t.Context(), budget/2) != nil {
					failures.Add(1)
				}
				return nil
			})
		}
		if must(t, group.Wait()); failures.Load() != 1 {
			t.Errorf("%d exports failed", failures.Load())
		}
	})
}

func TestLargeRequestsTakeTurnsOnlyWhileTheCoresAreBusy(t *testing.T) {
	for _, busy := range []bool{false, true} {
		inBubble(t, func(t *testing.T, a *Account) {
			a.cores.busy = func() bool { return busy }
			var running, most atomic.Int64
			var group errgroup.Group
			for range 8 {
				l := admit(t, a)
				group.Go(func() error {
					defer l.Close()
					for range 20 {
						if err := l.Reserve(t.Context(), 3<<20); err != nil {
							return err
						}
						if n := running.Add(1); n > most.Load() {
							most.Store(n)
						}
						time.Sleep(10 * time.Millisecond)
						running.Add(-1)
						l.Release(3 << 20)
					}
					return nil
				})
			}
			if must(t, group.Wait()); busy != (most.Load() == 1) {
				t.Errorf("busy %v: %d ran at once", busy, most.Load())
			}
		})
	}
}

func BenchmarkReserveAndRelease(b *testing.B) {
	l := New(Config{MemoryBytes: 1 << 30, Queries: 1}).Export()
	for b.Loop() {
		_ = l.Reserve(b.Context(), 4<<20)
		l.Release(4 << 20)
	}
}

func TestLargeBodiesLeaveRoomForSmallOnes(t *testing.T) {
	a := New(Config{MemoryBytes: 1 << 30, Queries: 1})
	for admitted := 0; ; admitted++ {
		release, err := a.Body(t.Context(), 16<<20)
		if err != nil {
			if admitted != 3 {
				t.Errorf("%d large bodies were admitted, want 3", admitted)
			}
			break
		}
		defer release()
	}
	release, err := a.Body(t.Context(), 1<<20)
	if err != nil {
		t.Fatalf("a small body: %v", err)
	}
	release()
}
