package scan

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// steps has the ids below 40,000 in order, less those that end in 005.
func steps(t *testing.T) (table *lance.Table, ids []int) {
	for id := range 40_000 {
		if id%1000 != 5 {
			ids = append(ids, id)
		}
	}
	return testtables.OpenAt(t, "../testdata/steps.lance"), ids
}

// Masks of every density cross the thresholds between taking rows and reading past them.
func TestEveryWayToReadASelectionAgrees(t *testing.T) {
	table, ids := steps(t)
	random := rand.New(rand.NewPCG(3, 4))
	for _, oneIn := range []int{0, 1, 2, 10, 70, 5000, 1 << 30} {
		var mask *Mask
		if oneIn > 0 {
			mask = new(Mask)
			for offset := range ids {
				if random.IntN(oneIn) == 0 {
					mask.Add(uint64(offset))
				}
			}
		}
		for where, meets := range map[string]func(int) bool{
			"":             func(int) bool { return true },
			"id % 3 = 1":   func(id int) bool { return id%3 == 1 },
			"id % 500 = 7": func(id int) bool { return id%500 == 7 },
			"false":        func(int) bool { return false },
		} {
			s := Selection{table, mask, must(expr.Compile(table, where, nil, 64))}
			var want []uint64
			for offset, id := range ids {
				if meets(id) && (mask == nil || mask.Contains(uint64(offset))) {
					want = append(want, uint64(offset))
				}
			}
			t.Run(fmt.Sprint(oneIn, where), func(t *testing.T) { checkSelection(t, s, ids, want) })
		}
	}
}

func checkSelection(t *testing.T, s Selection, ids []int, want []uint64) {
	for _, names := range [][]string{{"id"}, {"id", "step"}} {
		var mutex sync.Mutex
		var visited []uint64
		err := s.Each(t.Context(), must(s.Table.Select(names...)), func(_ int, b *Batch) error {
			mutex.Lock()
			defer mutex.Unlock()
			for _, row := range b.Rows {
				if id := b.Columns[0].(*array.Int32).Value(int(row)); int(id) != ids[b.Offset(row)] {
					return fmt.Errorf("offset %d has the id %d", b.Offset(row), id)
				}
			}
			visited = b.appendOffsets(visited)
			return nil
		})
		if slices.Sort(visited); err != nil || !slices.Equal(visited, want) {
			t.Errorf("Each visited %d rows of %d: %v", len(visited), len(want), err)
		}
	}
	if n := must(s.Count(t.Context())); n != int64(len(want)) {
		t.Errorf("Count gave %d, want %d", n, len(want))
	}
	if got := must(s.Collect(t.Context())).ToArray(); !slices.Equal(got, want) {
		t.Errorf("Collect gave %d rows, want %d", len(got), len(want))
	}
	if len(want) > 0 {
		from := len(want)/2 + 1
		for _, r := range []PageRequest{{Skip: int64(from), First: 7}, {After: &want[from-1], First: 7}} {
			if page := must(s.Page(t.Context(), r)); !slices.Equal(page.Offsets, want[from:min(from+7, len(want))]) || page.HasNext != (from+7 < len(want)) {
				t.Errorf("%+v gave %+v", r, page)
			}
		}
	}
}

func TestAConditionIsNotEvaluatedOutsideTheMask(t *testing.T) {
	table, ids := steps(t)
	mask := new(Mask)
	mask.AddRange(0, uint64(len(ids)))
	mask.Remove(uint64(slices.Index(ids, 30_000)))
	s := Selection{Table: table, Condition: must(expr.Compile(table, "100 / (id - 30000) < 1", nil, 64))}
	if _, err := s.Count(t.Context()); errcode.Of(err) != errcode.BadInput {
		t.Errorf("without the mask: %v", err)
	}
	if _, err := s.Within(mask).Count(t.Context()); err != nil {
		t.Errorf("with the mask: %v", err)
	}
}

func TestCancellingStopsAScan(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	table, _ := steps(t)
	ctx, cancel := context.WithCancel(t.Context())
	var visits atomic.Int64
	err := Selection{Table: table}.Each(ctx, must(table.Select("id")), func(int, *Batch) error {
		cancel()
		visits.Add(1)
		return nil
	})
	if !errors.Is(err, context.Canceled) || visits.Load() > 2 {
		t.Errorf("got %v after %d batches", err, visits.Load())
	}
}
