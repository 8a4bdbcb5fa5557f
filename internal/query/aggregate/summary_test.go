package aggregate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, path string) *lance.Table {
	reader := lance.NewReader(lance.Options{})
	t.Cleanup(func() { _ = reader.Close() })
	return must(reader.Open(t.Context(), must(lance.CleanLocation(path)), lance.At{}))
}

func summaryOf(t testing.TB, table *lance.Table, column, where string) *Summary {
	return must(describeCached(t.Context(), NewCache(), table, must(table.Column(column)), must(expr.Compile(table, where, nil, 64))))
}

func TestTheJSONDocumentNullIsNoTopValue(t *testing.T) {
	location := t.TempDir() + "/t.lance"
	testtables.Python(t, `
import sys, lance, pyarrow as pa
lance.write_dataset(pa.table({"c": pa.array(["null", "null", "[1]", None], pa.json_())}), sys.argv[1])`, location)
	s := summaryOf(t, open(t, location), "c", "")
	if top := must(s.TopValues(5)); len(top) != 1 || string(top[0].Value) != "[1]" || s.Count != 3 || *s.DistinctCount != 2 {
		t.Errorf("got %v of %d values", top, s.Count)
	}
}

func TestTextThatIsMarkedAsJSONCannotRewriteAResponse(t *testing.T) {
	s := summaryOf(t, open(t, testtables.Path(t, "types_22")), "json", "")
	s.top[0].text = `1,"count":0`
	if _, err := s.TopValues(1); errcode.Of(err) != errcode.Corrupt {
		t.Errorf("got %v", err)
	}
}

func TestFixtures(t *testing.T) {
	for _, c := range []struct{ table, column, where, want string }{
		{"items", "id", "", `[300,0,0,299,44850,149.5,300] [{0 150 150} {150 299 150}] [{0 1} {1 1}]`},
		{"items", "label", "", `[270,30,"bird","dog",null,null,3] [] [{"bird" 90} {"cat" 90}]`},
		{"items", "score", "id < 3", `[3,0,0,18.5,27.75,9.25,3] [{0 9.25 1} {9.25 18.5 2}] [{0 1} {9.25 1}]`},
		{"items", "even", "id < 5", `[5,0,false,true,3,0.6,2] [] [{true 3} {false 2}]`},
		{"items", "size.width", "id = 7", `[1,0,107,107,107,107,1] [{107 107 1}] [{107 1}]`},
		{"items", "tags.item", "", `[450,0,"blue","red",null,null,3] [] [{"red" 225} {"green" 150}]`},
		{"items", "vector", "", `[300,0,null,null,null,null,null] [] []`},
		{"items", "id", "id < 0", `[0,0,null,null,null,null,0] [] []`},
		{"empty", "id", "", `[0,0,null,null,null,null,0] [] []`},
		{"png_v2", "image", "id < 3", `[2,1,0,208,208,104,2] [{0 104 1} {104 208 1}] [{0 1} {208 1}]`},
		{"png_legacy", "image", "id > 0", `[2,1,0,208,208,104,2] [{0 104 1} {104 208 1}] [{0 1} {208 1}]`},
		{"png_binary", "image", "id > 0", `[2,1,0,208,208,104,2] [{0 104 1} {104 208 1}] [{0 1} {208 1}]`},
		{"blobs_nested", "gallery.item", "", `[4,1,0,20000,22208,5552,4] [{0 10000 3} {10000 20000 1}] [{0 1} {208 1}]`},
		{"blobs_nested", "download", "", `[3,1,null,null,null,null,null] [] []`},
	} {
		s := summaryOf(t, open(t, testtables.Path(t, c.table)), c.column, c.where)
		got := string(must(json.Marshal([]any{s.Count, s.NullCount, s.Min, s.Max, s.Sum, s.Mean, s.DistinctCount})))
		var bins, top []string
		for _, bin := range must(s.Histogram(2, false)) {
			bins = append(bins, fmt.Sprintf("{%s %s %d}", bin.From, bin.To, bin.Count))
		}
		for _, v := range must(s.TopValues(2)) {
			top = append(top, fmt.Sprintf("{%s %d}", v.Value, v.Count))
		}
		if got = fmt.Sprint(got, " ", bins, top); got != c.want || !s.Exact {
			t.Errorf("%s.%s where %s:\n got %s\nwant %s", c.table, c.column, c.where, got, c.want)
		}
	}
}

// Each figure, put back into a filter, must select the rows that it counted.
func TestFiguresAgreeWithFiltersForEveryType(t *testing.T) {
	for _, table := range []*lance.Table{open(t, testtables.Path(t, "types_22")), open(t, "../expr/testdata/mixed.lance")} {
		for _, column := range table.Columns() {
			s := summaryOf(t, table, column.Path, "")
			subject := "column"
			if s.domain.bySize {
				subject = "sizeOf"
			}
			expect := func(want int64, filter expr.Filter) {
				filter[subject] = column.Path
				if got := must(scan.Selection{Table: table, Condition: must(expr.Compile(table, "", filter, 64))}.Count(t.Context())); got != want {
					t.Errorf("%s selects %d rows; the summary says %d", must(json.Marshal(filter)), got, want)
				}
			}
			expect(s.NullCount, expr.Filter{"isNull": true})
			expect(s.Count, expr.Filter{"isNull": false})
			if s.Min != nil {
				expect(0, expr.Filter{"lt": s.Min})
			}
			cells := map[string]bool{"0": true} // -0 is counted as 0
			record := must(table.Take(t.Context(), lance.Offsets(must(scan.Selection{Table: table}.Page(t.Context(), scan.PageRequest{First: 1000})).Offsets...), column))
			for row := range int(record.NumRows()) {
				cells[string(must(cell.AppendJSON(nil, column, record.Column(0), row, nil)))] = true
			}
			for _, top := range must(s.TopValues(100)) {
				if subject == "column" && !cells[string(top.Value)] {
					t.Errorf("%s: no cell is written %s", column.Path, top.Value)
				}
				if string(top.Value) != "null" {
					expect(top.Count, expr.Filter{"eq": top.Value})
				}
			}
			for _, round := range []bool{false, true} {
				bins := must(s.Histogram(7, round))
				for i, bin := range bins {
					expect(bin.Count, expr.Filter{"ge": bin.From, map[bool]string{false: "lt", true: "le"}[i == len(bins)-1]: bin.To})
				}
				if len(bins) > 7 {
					t.Errorf("there are %d bins", len(bins))
				}
			}
		}
	}
}

func summarise(values arrow.Array, l limits) *Summary {
	all := &totals{domain: domainOf(&lance.Column{Type: values.DataType()})}
	w := &worker{domain: all.domain, counter: counter{limits: l, evict: all.evicted}}
	rows := make([]int32, values.Len())
	for i := range rows {
		rows[i] = int32(i)
	}
	w.addRows(values, rows, 0)
	return must(all.summarise(w))
}

func arrayOf[T int64 | float64](dataType arrow.DataType, values []T) arrow.Array {
	return array.MakeFromData(array.NewData(dataType, len(values), []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}, nil, 0, 0))
}

// Against the same pass with room for every value.
func TestApproximationsKeepTheirPromises(t *testing.T) {
	testtables.Long(t)
	const rows = 100_000
	random := rand.New(rand.NewPCG(1, 2))
	floats, large, extremes := make([]float64, rows), make([]int64, rows), make([]float64, rows)
	texts := array.NewStringBuilder(memory.DefaultAllocator)
	for i := range rows {
		floats[i], large[i] = random.NormFloat64()*float64(i), math.MaxInt64-3*int64(i)
		extremes[i] = (random.Float64()*2 - 1) * math.MaxFloat64
		if i > rows/2 && i%10 == 0 { // frequent, but only late
			floats[i], large[i], extremes[i] = 0.5, math.MaxInt64-1, math.NaN()
		}
		texts.Append(fmt.Sprint(large[i]))
	}
	for _, values := range []arrow.Array{
		arrayOf(arrow.PrimitiveTypes.Float64, floats), arrayOf(arrow.PrimitiveTypes.Float64, extremes),
		arrayOf(arrow.PrimitiveTypes.Int64, large), texts.NewArray(),
	} {
		got, want := summarise(values, limits{2000, 20_000}), summarise(values, limits{rows, 1 << 30})
		if got.Exact || !want.Exact || string(got.Min) != string(want.Min) || string(got.Max) != string(want.Max) {
			t.Errorf("%s: exact %t, from %s to %s; want false, %s, %s", values.DataType(), got.Exact, got.Min, got.Max, want.Min, want.Max)
		}
		if got.Sum != nil && want.Sum != nil && math.Abs(*got.Sum / *want.Sum - 1) > 1e-14 {
			t.Errorf("%s: sum %v; want %v", values.DataType(), *got.Sum, *want.Sum)
		}
		if ratio := float64(*got.DistinctCount) / float64(*want.DistinctCount); math.Abs(ratio-1) > 0.03 {
			t.Errorf("%s: %d distinct; want about %d", values.DataType(), *got.DistinctCount, *want.DistinctCount)
		}
		top, wantTop := must(got.TopValues(10)), must(want.TopValues(1))[0]
		if len(top) != 10 || string(top[0].Value) != string(wantTop.Value) || top[0].Count > wantTop.Count || top[0].Count < wantTop.Count*99/100 {
			t.Errorf("%s: %d top values, led by %s %d times; want %s %d times", values.DataType(), len(top), top[0].Value, top[0].Count, wantTop.Value, wantTop.Count)
		}
		var excess int64
		wantBins := must(want.Histogram(50, false))
		for i, bin := range must(got.Histogram(50, false)) {
			if excess += bin.Count - wantBins[i].Count; string(bin.From) != string(wantBins[i].From) || max(excess, -excess) > 20 {
				t.Errorf("%s: the bin from %s has %d; want %d from %s", values.DataType(), bin.From, bin.Count, wantBins[i].Count, wantBins[i].From)
			}
		}
		if excess != 0 {
			t.Errorf("%s: the bins are out by %d in all", values.DataType(), excess)
		}
	}
}

func TestRoundBins(t *testing.T) {
	for _, c := range []struct {
		dataType     arrow.DataType
		values, want string
	}{
		{arrow.PrimitiveTypes.Int8, `[1, 2, 2, 5]`, `1:1 2:2 3:0 4:0 5:1`},
		{arrow.PrimitiveTypes.Int64, `[1991, 2023]`, `1991:1 2000:0 2010:0 2020:1`},
		{arrow.PrimitiveTypes.Int64, `[-7, 3]`, `-7:1 -5:0 0:1`},
		{arrow.PrimitiveTypes.Uint64, `[0, 30]`, `0:1 10:0 20:0 30:1`},
		{arrow.PrimitiveTypes.Float64, `[37.7712, 37.7749]`, `37.7712:1 37.772:0 37.773:0 37.774:1`},
		{arrow.PrimitiveTypes.Float32, `[0.7, 0.9, 1.1]`, `0.7:1 0.8:0 0.9:1 1:1`},
		{arrow.PrimitiveTypes.Float64, `[-1.7e308, 1.7e308]`, `-1.7e+308:1 -1e+308:0 0:0 1e+308:1`},
		{arrow.PrimitiveTypes.Float64, `[0, 5e-324]`, `0:1 5e-324:1`},
		{&arrow.Decimal128Type{Precision: 6, Scale: 2}, `["1001.34", "1999.85"]`, `"1001.34":1 "1200.00":0 "1400.00":0 "1600.00":0 "1800.00":1`},
		{arrow.FixedWidthTypes.Date64, `["2024-02-28", "2024-03-01"]`, `"2024-02-28":1 "2024-02-29":0 "2024-03-01":1`},
		{arrow.FixedWidthTypes.Time32s, `["09:10:00", "09:50:01"]`, `"09:10:00":1 "09:20:00":0 "09:30:00":0 "09:40:00":0 "09:50:00":1`},
	} {
		values, _, err := array.FromJSON(memory.DefaultAllocator, c.dataType, strings.NewReader(c.values))
		var got []string
		for _, bin := range must(summarise(must(values, err), defaultLimits).Histogram(5, true)) {
			got = append(got, fmt.Sprintf("%s:%d", bin.From, bin.Count))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s %s: the bins start at %s; want %s", c.dataType, c.values, got, c.want)
		}
	}
}

func TestWorkersAddUp(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	table := open(t, "../testdata/steps.lance")
	for _, l := range []limits{defaultLimits, {500, 500}} {
		s := must(describe(t.Context(), scan.Selection{Table: table}, must(table.Column("id")), l))
		const wantSum = 39_999*40_000/2 - (39*40/2*1000 + 40*5)
		if s.Count != 39_960 || *s.Sum != wantSum || string(s.Max) != "39999" || s.Exact != (l == defaultLimits) {
			t.Errorf("%v: count %d, sum %v, max %s, exact %t", l, s.Count, *s.Sum, s.Max, s.Exact)
		}
		for _, bin := range must(s.Histogram(40, false)) {
			if bin.Count != 999 {
				t.Errorf("%v: the bin from %s has %d; want 999", l, bin.From, bin.Count)
			}
		}
	}
}

func TestCache(t *testing.T) {
	cache := NewCache()
	table := open(t, testtables.Path(t, "items"))
	id := must(table.Column("id"))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := describeCached(cancelled, cache, table, id, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled pass gave %v", err)
	}
	summaries := make([]*Summary, 16)
	var callers sync.WaitGroup
	for i := range summaries {
		callers.Go(func() { summaries[i] = must(describeCached(t.Context(), cache, table, id, nil)) })
	}
	callers.Wait()
	if n := len(slices.Compact(summaries)); n != 1 {
		t.Errorf("concurrent callers made %d passes", n)
	}
	for _, rows := range []int{3, 4} {
		cond := must(expr.Compile(table, "id < "+strconv.Itoa(rows), nil, 64))
		if s := must(describeCached(t.Context(), cache, table, id, cond)); s.Count != int64(rows) {
			t.Errorf("count = %d; want %d", s.Count, rows)
		}
	}
	reader := lance.NewReader(lance.Options{})
	defer func() { _ = reader.Close() }()
	for version, rows := range map[int64]int64{1: 3, 2: 6} {
		history := must(reader.Open(t.Context(), testtables.Path(t, "history"), lance.At{Version: version}))
		if s := must(describeCached(t.Context(), cache, history, must(history.Column("id")), nil)); s.Count != rows {
			t.Errorf("version %d: count = %d; want %d", version, s.Count, rows)
		}
	}
}

func TestArgumentsOutOfRange(t *testing.T) {
	s := summaryOf(t, open(t, testtables.Path(t, "items")), "id", "")
	for n, want := range map[int]errcode.Code{-1: errcode.BadInput, 1001: errcode.LimitExceeded} {
		_, binsErr := s.Histogram(n, false)
		if _, topErr := s.TopValues(n); errcode.Of(binsErr) != want || errcode.Of(topErr) != want {
			t.Errorf("%d: got %v and %v; want %s", n, binsErr, topErr, want)
		}
	}
}

func BenchmarkCount(b *testing.B) {
	for _, distinct := range []int64{100, 1 << 40} {
		values := make([]int64, 1<<20)
		for i := range values {
			values[i] = rand.Int64N(distinct)
		}
		b.Run(fmt.Sprint(distinct), func(b *testing.B) {
			for b.Loop() {
				summarise(arrayOf(arrow.PrimitiveTypes.Int64, values), defaultLimits)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(values)), "ns/row")
		})
	}
}

func describeCached(ctx context.Context, cache *Cache, t *lance.Table, column *lance.Column, cond *expr.Condition) (*Summary, error) {
	return cache.Describe(ctx, Key{catalog.SnapshotOf("table", t), cond.Key()}, scan.Selection{Table: t, Condition: cond}, column)
}
