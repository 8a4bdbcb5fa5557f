package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/query/aggregate"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// viewOf is a view of t in a transaction of its own.
func viewOf(t *lance.Table) *View {
	tx := Begin(Config{Limits: limits.Default(), Statistics: aggregate.NewCache()}, role.User{})
	return must(tx.OpenWith(context.Background(), "table", lance.At{}, func() (*lance.Table, error) { return t, nil }))
}

func where(t testing.TB, table *lance.Table, sql string) *View {
	t.Helper()
	return must(viewOf(table).Where(t.Context(), sql, nil))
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
	return testtables.OpenAt(t, "testdata/steps.lance"), rows
}

var stepConditions = map[string]func(row) bool{
	"":                         func(row) bool { return true },
	"step < 50":                func(r row) bool { return r.step < 50 },
	"id % 500 = 7":             func(r row) bool { return r.id%500 == 7 },
	"id > 39990 OR id = 12345": func(r row) bool { return r.id > 39990 || r.id == 12345 },
	"_rowoffset IN (7, 9000, 39000, 50000) OR NOT _rowoffset != 8 OR _rowoffset = 8": func(r row) bool { return slices.Contains([]uint64{7, 8, 9000, 39000}, r.offset) },
	"_rowoffset IN (7, 8, 9, 9000, 39000, 50000)":                                    func(r row) bool { return slices.Contains([]uint64{7, 8, 9, 9000, 39000}, r.offset) },
	"_rowoffset IN (7, 8, 9, 9000, 39000) AND id % 2 = 0":                            func(r row) bool { return slices.Contains([]uint64{7, 8, 9, 9000, 39000}, r.offset) && r.id%2 == 0 },
	"id < 0": func(row) bool { return false },
	"false":  func(row) bool { return false },
}

var stepOrders = []struct {
	order   []sort.Order
	compare func(a, b row) int
}{
	{nil, func(row, row) int { return 0 }},
	{[]sort.Order{{Column: "id", Descending: true}}, func(a, b row) int { return b.id - a.id }},
	{[]sort.Order{{Column: "step"}}, func(a, b row) int { return a.step - b.step }},
	{[]sort.Order{{Column: "name", Descending: true}, {Column: "step"}}, func(a, b row) int {
		if a.name == nil || b.name == nil {
			nulls := map[bool]int{true: 1}
			return cmp.Or(nulls[a.name == nil]-nulls[b.name == nil], a.step-b.step)
		}
		return cmp.Or(strings.Compare(*b.name, *a.name), a.step-b.step)
	}},
}

// eachQuestion gives every pairing of a condition and an order, with the offsets that answer it.
func eachQuestion(t *testing.T, check func(t *testing.T, view *View, order []sort.Order, want []uint64)) {
	table, rows := steps(t)
	for sql, matches := range stepConditions {
		for _, o := range stepOrders {
			kept := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !matches(r) })
			slices.SortStableFunc(kept, o.compare)
			var want []uint64
			for _, r := range kept {
				want = append(want, r.offset)
			}
			t.Run(fmt.Sprint(sql, o.order), func(t *testing.T) { check(t, where(t, table, sql), o.order, want) })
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
	testtables.Long(t)
	eachQuestion(t, func(t *testing.T, view *View, order []sort.Order, want []uint64) {
		if n := must(view.Count(t.Context())); n != int64(len(want)) {
			t.Errorf("count = %d; want %d", n, len(want))
		}
		for _, at := range [][2]int{{0, 0}, {0, 10}, {len(want) / 2, 1000}, {max(len(want)-5, 0), 5}, {len(want), 3}, {1 << 60, 3}} {
			skip, first := at[0], at[1]
			checkPage(t, must(view.Rows(t.Context(), order, Range{First: first}, int64(skip))), want, skip, first)
			if 0 < skip && skip <= len(want) {
				checkPage(t, must(view.Rows(t.Context(), order, Range{After: &Position{Offset: want[skip-1]}, First: first}, 0)), want, skip, first)
			}
			if back := (Range{First: first, Backward: true}); skip <= len(want) {
				if skip < len(want) {
					back.After = &Position{Offset: want[skip]}
				}
				checkPage(t, must(view.Rows(t.Context(), order, back, 0)), want, max(skip-first, 0), min(first, skip))
			}
		}
	})
}

// exported gives the offsets of the rows that an export has.
func exported(t *testing.T, view *View, r ExportRequest) (all []uint64) {
	t.Helper()
	r.Columns = []string{"_rowoffset"}
	err := must(view.Export(t.Context(), r)).Each(t.Context(), BatchSize{}, func(record arrow.RecordBatch) error {
		all = append(all, record.Column(0).(*array.Uint64).Uint64Values()...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestExportsHaveTheFirstRowsInOrder(t *testing.T) {
	eachQuestion(t, func(t *testing.T, view *View, order []sort.Order, want []uint64) {
		for _, limit := range []int64{1 << 40, 0, 5000} {
			rows := min(int(limit), len(want))
			if got := exported(t, view, ExportRequest{OrderBy: order, First: &limit}); !slices.Equal(got, want[:rows]) {
				t.Errorf("limit %d: got %d rows, not the first %d", limit, len(got), rows)
			}
		}
	})
}

func TestAFullPageReadsNoFurther(t *testing.T) {
	table, _ := steps(t)
	view := where(t, table, "100 / (id - 30000) < 1") // fails at one late row
	if _, err := view.Rows(t.Context(), nil, Range{First: 10}, 20_000); err != nil {
		t.Errorf("the page met a row after it: %v", err)
	}
	if _, err := view.Count(t.Context()); errcode.Of(err) != errcode.BadInput {
		t.Errorf("counting gave %v", err)
	}
}

func TestCancellingStopsAPage(t *testing.T) {
	table, _ := steps(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, order := range [][]sort.Order{nil, {{Column: "id", Descending: true}}} {
		if _, err := where(t, table, "id < 0").Rows(ctx, order, Range{First: 1}, 0); !errors.Is(err, context.Canceled) {
			t.Errorf("%v: got %v", order, err)
		}
	}
}

func TestOrderByBlobSize(t *testing.T) {
	for _, name := range []string{"png_v2", "png_legacy", "png_binary"} {
		table := testtables.OpenAt(t, testtables.Path(t, name))
		page := must(viewOf(table).Rows(t.Context(), []sort.Order{{Column: "blob_size(image)"}}, Range{First: 9}, 0))
		if want := []uint64{2, 0, 3, 1}; !slices.Equal(page.Offsets, want) {
			t.Errorf("%s: got %v; want %v", name, page.Offsets, want)
		}
	}
}

func TestBadRequests(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Path(t, "items"))
	for _, c := range []struct {
		orderBy string
		Range
		skip int64
		want errcode.Code
	}{
		{Range: Range{First: -1}, want: errcode.BadInput},
		{Range: Range{First: 1001}, want: errcode.LimitExceeded},
		{skip: -1, want: errcode.BadInput},
		{skip: 1, Range: Range{After: &Position{}}, want: errcode.BadInput},
		{Range: Range{After: &Position{Offset: 300}}, want: errcode.BadInput},
		{orderBy: "vector", want: errcode.BadInput},
		{orderBy: "size", want: errcode.BadInput},
		{orderBy: "blob_size(label)", want: errcode.BadInput},
		{orderBy: "lable", want: errcode.NotFound},
	} {
		var order []sort.Order
		if c.orderBy != "" {
			order = []sort.Order{{Column: c.orderBy}}
		}
		if _, err := viewOf(table).Rows(t.Context(), order, c.Range, c.skip); errcode.Of(err) != c.want {
			t.Errorf("%+v: got %v; want %s", c, err, c.want)
		}
	}
}
