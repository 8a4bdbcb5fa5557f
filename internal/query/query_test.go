package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func open(t testing.TB, path string) *lance.Table {
	t.Helper()
	reader := lance.NewReader(lance.Options{})
	t.Cleanup(func() { _ = reader.Close() })
	return must(reader.Open(t.Context(), must(lance.CleanLocation(path)), lance.At{}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// row is what testdata/write_steps.py put in the row with that id.
type row struct {
	offset   uint64
	id, step int
	name     *string
}

// steps opens a table that is many windows long, and gives its rows as worked out here.
func steps(t testing.TB) (*lance.Table, []row) {
	var rows []row
	for id := range 40_000 {
		if r := (row{offset: uint64(len(rows)), id: id, step: id * 7919 % 101}); id%1000 != 5 {
			if id%13 != 0 {
				r.name = new(strings.Repeat("long ", 4) + fmt.Sprint(id%37))
			}
			rows = append(rows, r)
		}
	}
	return open(t, "testdata/steps.lance"), rows
}

var stepConditions = map[string]func(row) bool{
	"":                         func(row) bool { return true },
	"step < 50":                func(r row) bool { return r.step < 50 },
	"id % 500 = 7":             func(r row) bool { return r.id%500 == 7 },
	"id > 39990 OR id = 12345": func(r row) bool { return r.id > 39990 || r.id == 12345 },
	"id < 0":                   func(row) bool { return false },
	"false":                    func(row) bool { return false },
}

var stepOrders = []struct {
	order   []Order
	compare func(a, b row) int
}{
	{nil, func(row, row) int { return 0 }},
	{[]Order{{"id", true}}, func(a, b row) int { return b.id - a.id }},
	{[]Order{{"step", false}}, func(a, b row) int { return a.step - b.step }},
	{[]Order{{"name", true}, {"step", false}}, func(a, b row) int {
		if a.name == nil || b.name == nil {
			nulls := map[bool]int{true: 1}
			return cmp.Or(nulls[a.name == nil]-nulls[b.name == nil], a.step-b.step)
		}
		return cmp.Or(strings.Compare(*b.name, *a.name), a.step-b.step)
	}},
}

// eachQuestion gives every pairing of a condition and an order, with the offsets that answer it.
func eachQuestion(t *testing.T, check func(t *testing.T, table *lance.Table, cond *expr.Condition, order []Order, want []uint64)) {
	table, rows := steps(t)
	for where, matches := range stepConditions {
		for _, o := range stepOrders {
			kept := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !matches(r) })
			slices.SortStableFunc(kept, o.compare)
			var want []uint64
			for _, r := range kept {
				want = append(want, r.offset)
			}
			t.Run(fmt.Sprint(where, o.order), func(t *testing.T) { check(t, table, must(expr.Compile(table, where, nil)), o.order, want) })
		}
	}
}

func checkPage(t *testing.T, page Page, want []uint64, skip, first int) {
	t.Helper()
	from, to := min(skip, len(want)), min(skip+first, len(want))
	if !slices.Equal(page.Offsets, want[from:to]) || page.HasNext != (to < len(want)) || page.HasPrevious != (from > 0) ||
		page.Total != -1 && page.Total != int64(len(want)) {
		t.Errorf("%d rows from %d: got %d rows, next %t, previous %t, total %d; the whole answer has %d",
			first, skip, len(page.Offsets), page.HasNext, page.HasPrevious, page.Total, len(want))
	}
}

func TestPagesByOffsetAndByCursor(t *testing.T) {
	eachQuestion(t, func(t *testing.T, table *lance.Table, cond *expr.Condition, order []Order, want []uint64) {
		if n := must(Count(t.Context(), table, cond)); n != int64(len(want)) {
			t.Errorf("count = %d; want %d", n, len(want))
		}
		for _, at := range [][2]int{{0, 0}, {0, 10}, {len(want) / 2, 1000}, {max(len(want)-5, 0), 5}, {len(want), 3}, {1 << 60, 3}} {
			skip, first := at[0], at[1]
			r := PageRequest{Condition: cond, Order: order, Skip: int64(skip), First: first}
			checkPage(t, must(Rows(t.Context(), table, r)), want, skip, first)
			if 0 < skip && skip <= len(want) {
				r.Skip, r.After = 0, &Position{Offset: want[skip-1]}
				checkPage(t, must(Rows(t.Context(), table, r)), want, skip, first)
			}
		}
	})
}

func collect(t *testing.T, parts func(func([]uint64, error) bool)) (all []uint64) {
	t.Helper()
	for part, err := range parts {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, part...)
	}
	return all
}

func TestStream(t *testing.T) {
	eachQuestion(t, func(t *testing.T, table *lance.Table, cond *expr.Condition, order []Order, want []uint64) {
		for limit, rows := range map[int64]int{-1: len(want), 0: 0, 5000: min(5000, len(want))} {
			if got := collect(t, Stream(t.Context(), table, cond, order, limit)); !slices.Equal(got, want[:rows]) {
				t.Errorf("limit %d: got %d rows, not the first %d", limit, len(got), rows)
			}
		}
	})
}

// Tiny limits force spills and thinned samples, and no margin makes the sample miss.
func TestSortLimitsChangeNoAnswer(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	spills := t.TempDir()
	t.Setenv("TMPDIR", spills)
	random := rand.New(rand.NewPCG(1, 2))
	eachQuestion(t, func(t *testing.T, table *lance.Table, cond *expr.Condition, order []Order, want []uint64) {
		if order == nil {
			return
		}
		job := must(newSortJob(table, cond, order))
		for _, job.sortLimits = range []sortLimits{{30_000, 1, 4000, 4}, {1 << 20, 1, 500, 0}} {
			skip := random.IntN(len(want) + 1)
			checkPage(t, must(job.page(t.Context(), PageRequest{Skip: int64(skip), First: 100})), want, skip, 100)
			if got := collect(t, job.stream(t.Context(), table.RowCount())); !slices.Equal(got, want) {
				t.Errorf("%v: the stream differs", job.sortLimits)
			}
		}
	})
	if left := must(os.ReadDir(spills)); len(left) > 0 {
		t.Errorf("%d temporary files are left", len(left))
	}
}

func TestADeepPageNeedsNoTemporaryFileButALargeStreamDoes(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	t.Setenv("TMPDIR", absent)
	t.Setenv("TMP", absent)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	table, _ := steps(t)
	job := must(newSortJob(table, nil, []Order{{"step", false}}))
	job.sortLimits = sortLimits{memory: 400_000, deepRank: 1000, sampleRows: 4000, deviations: 4}
	if page, err := job.page(t.Context(), PageRequest{Skip: 36_000, First: 10}); err != nil || len(page.Offsets) != 10 {
		t.Errorf("got %d rows, %v", len(page.Offsets), err)
	}
	for _, err := range job.stream(t.Context(), table.RowCount()) {
		if errcode.Of(err) != errcode.Unavailable || strings.Contains(err.Error(), absent) {
			t.Errorf("got %v; want UNAVAILABLE without the path", err)
		}
	}
}

func TestScanGivesOtherColumnsOfTheMatchingRows(t *testing.T) {
	table, rows := steps(t)
	for where, matches := range stepConditions {
		var mutex sync.Mutex
		got := map[uint64]int{}
		err := Scan(t.Context(), table, must(expr.Compile(table, where, nil)), must(table.Select("step", "id")), func(_ int, b *Batch) error {
			mutex.Lock()
			defer mutex.Unlock()
			for _, row := range b.Rows {
				got[b.Offset(row)] += 1 + int(b.Columns[1].(*array.Int32).Value(int(row)))
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range rows {
			if id, visited := got[r.offset]; visited != matches(r) || visited && id != 1+r.id {
				t.Fatalf("%s: id %d: visited %t, as id %d", where, r.id, visited, id-1)
			}
		}
	}
}

func TestAFullPageReadsNoFurther(t *testing.T) {
	table, _ := steps(t)
	cond := must(expr.Compile(table, "100 / (id - 30000) < 1", nil)) // fails at one late row
	if _, err := Rows(t.Context(), table, PageRequest{Condition: cond, Skip: 20_000, First: 10}); err != nil {
		t.Errorf("the page met a row after it: %v", err)
	}
	if _, err := Count(t.Context(), table, cond); errcode.Of(err) != errcode.BadInput {
		t.Errorf("counting gave %v", err)
	}
}

func TestCancellingStopsAScan(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	table, _ := steps(t)
	ctx, cancel := context.WithCancel(t.Context())
	var visits atomic.Int64
	err := Scan(ctx, table, nil, must(table.Select("id")), func(int, *Batch) error {
		cancel()
		visits.Add(1)
		return nil
	})
	if !errors.Is(err, context.Canceled) || visits.Load() > 2 {
		t.Errorf("got %v after %d batches", err, visits.Load())
	}
	for _, order := range [][]Order{nil, {{"id", true}}} {
		r := PageRequest{Condition: must(expr.Compile(table, "id < 0", nil)), Order: order, First: 1}
		if _, err := Rows(ctx, table, r); !errors.Is(err, context.Canceled) {
			t.Errorf("%v: got %v", order, err)
		}
	}
}

func TestOrderByBlobSize(t *testing.T) {
	for _, name := range []string{"png_v2", "png_legacy", "png_binary"} {
		table := open(t, testtables.Path(t, name))
		page := must(Rows(t.Context(), table, PageRequest{Order: []Order{{"blob_size(image)", false}}, First: 9}))
		if want := []uint64{2, 0, 3, 1}; !slices.Equal(page.Offsets, want) {
			t.Errorf("%s: got %v; want %v", name, page.Offsets, want)
		}
	}
}

func TestBadRequests(t *testing.T) {
	table := open(t, testtables.Path(t, "items"))
	for _, c := range []struct {
		request PageRequest
		want    errcode.Code
	}{
		{PageRequest{First: -1}, errcode.BadInput},
		{PageRequest{Skip: -1}, errcode.BadInput},
		{PageRequest{Skip: 1, After: &Position{}}, errcode.BadInput},
		{PageRequest{After: &Position{Offset: 300}}, errcode.BadInput},
		{PageRequest{Order: []Order{{Column: "vector"}}}, errcode.BadInput},
		{PageRequest{Order: []Order{{Column: "size"}}}, errcode.BadInput},
		{PageRequest{Order: []Order{{Column: "blob_size(label)"}}}, errcode.BadInput},
		{PageRequest{Order: []Order{{Column: "lable"}}}, errcode.NotFound},
	} {
		if _, err := Rows(t.Context(), table, c.request); errcode.Of(err) != c.want {
			t.Errorf("%+v: got %v; want %s", c.request, err, c.want)
		}
	}
}
