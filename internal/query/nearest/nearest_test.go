package nearest

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func mustFind(t testing.TB, table *lance.Table, r Request) rank.Page {
	t.Helper()
	return mustFindIn(t, scan.Selection{Table: table}, r)
}

func mustFindIn(t testing.TB, rows scan.Selection, r Request) rank.Page {
	t.Helper()
	page, err := Find(t.Context(), rows, r)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func rowIDOf(t *testing.T, table *lance.Table, match rank.Match) uint64 {
	t.Helper()
	row, err := table.Take(t.Context(), lance.Offsets(uint64(match.Offset)), lance.RowID)
	if err != nil {
		t.Fatal(err)
	}
	return row.Column(0).(*array.Uint64).Value(0)
}

// checkAnswers holds Find to what reference.py recorded: the 40 nearest rows of each query.
func checkAnswers(t *testing.T, folder string, first int) {
	t.Helper()
	var cases []struct {
		Column, Where string
		Metric        Metric
		Vector        []float64
		RowIDs        []uint64
		Distances     []float64
	}
	recorded, err := os.ReadFile(filepath.Join(folder, "answers.json"))
	if err = errors.Join(err, json.Unmarshal(recorded, &cases)); err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	table := testtables.OpenAt(t, filepath.Join(folder, "vectors.lance"))
	for _, c := range cases {
		condition, err := expr.Compile(table, c.Where, nil, 64)
		if err != nil {
			t.Fatal(err)
		}
		page := mustFindIn(t, scan.Selection{Table: table, Condition: condition}, Request{Column: c.Column, Vector: c.Vector, Metric: c.Metric, First: first})
		if len(page.Matches) != min(first, len(c.RowIDs)) || page.HasMore != (len(c.RowIDs) > first) || !page.Exact {
			t.Fatalf("%s by %s: %+v, but pylance has %d rows", c.Column, c.Metric, page, len(c.RowIDs))
		}
		// Sums of float32 in another order differ in the last digits of their terms, which a dot product can cancel.
		near := func(a, b float64) bool { return math.Abs(a-b) <= 2e-6*max(1, -c.Distances[0], slices.Max(c.Distances)) }
		for i, match := range page.Matches {
			// Rows at one distance may come in any order, so each is looked up.
			theirs := slices.Index(c.RowIDs, rowIDOf(t, table, match))
			if theirs < 0 || !near(match.Score, c.Distances[theirs]) || !near(match.Score, c.Distances[i]) {
				t.Fatalf("%s by %s: match %d is %+v, and pylance's number %d of %v", c.Column, c.Metric, i, match, theirs, c.Distances)
			}
		}
	}
}

func TestEqualsRecordedPylance(t *testing.T) { checkAnswers(t, "testdata", 40) }

func TestEqualsPylance(t *testing.T) {
	for _, format := range []string{"2.0", "2.2"} {
		t.Run(format, func(t *testing.T) {
			folder := t.TempDir()
			testtables.Python(t, "testdata/reference.py", folder, "10000", "43", "3", format)
			checkAnswers(t, folder, 10)
		})
	}
}

func TestPagesJoinIntoTheRankingDespiteTies(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Path(t, "items"))
	request := Request{Column: "vector_u8", Vector: make([]float64, 8), Metric: Hamming, First: 300}
	whole := mustFind(t, table, request)
	var joined []rank.Match
	for request.First = 7; ; request.After = &joined[len(joined)-1] {
		page := mustFind(t, table, request)
		if joined = append(joined, page.Matches...); !page.HasMore {
			break
		}
	}
	if len(joined) != 300 || !slices.Equal(joined, whole.Matches) {
		t.Errorf("pages hold %d matches, and the whole ranking %d", len(joined), len(whole.Matches))
	}
}

func TestLikeRowLeavesOutOnlyThatRow(t *testing.T) {
	table := testtables.OpenAt(t, "testdata/vectors.lance")
	twin := mustFind(t, table, Request{Column: "f32", LikeRowID: new(uint64(7)), Metric: Cosine, First: 1}).Matches
	if want := []rank.Match{{Offset: 6}}; !slices.Equal(twin, want) {
		t.Errorf("row 7 is most like %v, want its copy %v", twin, want)
	}
	// The second fragment's first row. One before it is deleted, so its id, place and offset all differ.
	const rowID, offset = 1 << 32, 19
	for column, twin := range map[string]string{"bf16": "bf16_twin", "i8": "integer_twin", "u8": "integer_twin"} {
		got := mustFind(t, table, Request{Column: column, LikeRowID: new(uint64(rowID)), Metric: L2, First: 40}).Matches
		want := mustFind(t, table, Request{Column: twin, LikeRowID: new(uint64(rowID)), Metric: L2, First: 40}).Matches
		const liveRows, nullRows = 37, 1
		if !slices.Equal(got, want) || len(got) != liveRows-nullRows-1 || slices.ContainsFunc(got, func(m rank.Match) bool { return m.Offset == offset }) {
			t.Errorf("%s: got %v, want %v without row %d", column, got, want, offset)
		}
	}
}

func TestUnusualCells(t *testing.T) {
	folder := t.TempDir()
	testtables.Python(t, `
import sys, math, lance, pyarrow as pa
vector = pa.list_(pa.float32(), 2)
lance.write_dataset(pa.table({
    "plain": pa.array([[1, None], [math.inf, 0], [2, 2], None], vector),
    "outer": pa.array([{"v": [3, 0]}, None, {"v": [1, 0]}, {"v": None}], pa.struct([("v", vector)])),
    "frames": pa.array([[{"v": [9, 0]}, {"v": [math.nan, 0]}, {"v": [2, 0]}], [], None, [None, {"v": [1, 0]}]],
                       pa.list_(pa.struct([("v", vector)]))),
}), sys.argv[1], mode="overwrite")`, folder)
	table := testtables.OpenAt(t, folder)
	for column, want := range map[string][]rank.Match{
		"plain":    {{Offset: 0, Score: 1}, {Offset: 2, Score: 8}},
		"outer.v":  {{Offset: 2, Score: 1}, {Offset: 0, Score: 9}},
		"frames.v": {{Offset: 3, Score: 1}, {Offset: 0, Score: 4}},
	} {
		if got := mustFind(t, table, Request{Column: column, Vector: []float64{0, 0}, Metric: L2, First: 9}).Matches; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", column, got, want)
		}
	}
	like := mustFind(t, table, Request{Column: "frames.v", LikeRowID: new(uint64(3)), Metric: L2, First: 9}).Matches
	if want := []rank.Match{{Offset: 0, Score: 1}}; !slices.Equal(like, want) {
		t.Errorf("like a multivector: got %v, want %v", like, want)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	table := testtables.OpenAt(t, "testdata/vectors.lance")
	filled := func(x float64) []float64 { return slices.Repeat([]float64{x}, 11) }
	for says, request := range map[string]Request{
		"either vector or likeRowId": {Column: "f32", Metric: L2},
		"not both":                   {Column: "f32", Metric: L2, Vector: filled(1), LikeRowID: new(uint64(0))},
		"has 0 components":           {Column: "f32", Metric: L2, Vector: []float64{}},
		"has dimension 11":           {Column: "f32", Metric: L2, Vector: slices.Repeat(filled(1), 2)},
		"end to end":                 {Column: "multi", Metric: L2, Vector: []float64{1}},
		"use one of f32, f16":        {Column: "id", Metric: L2, Vector: filled(1)},
		"HAMMING needs uint8":        {Column: "f32", Metric: Hamming, Vector: filled(1)},
		"from 0 to 255":              {Column: "bits", Metric: Hamming, Vector: filled(256)},
		"whole numbers":              {Column: "bits", Metric: Hamming, Vector: filled(0.5)},
		`range of column "f16"`:      {Column: "f16", Metric: L2, Vector: filled(1e5)},
		`range of column "f32"`:      {Column: "f32", Metric: L2, Vector: filled(1e39)},
		"all zeros":                  {Column: "f32", Metric: Cosine, Vector: filled(0)},
		"row 3 has no vector":        {Column: "f32", Metric: L2, LikeRowID: new(uint64(3))},
		"1 of the vector of row 4":   {Column: "f32", Metric: L2, LikeRowID: new(uint64(4))},
		"not one of":                 {Column: "f32", Metric: "L1", Vector: filled(1)},
		"negative":                   {Column: "f32", Metric: L2, Vector: filled(1), First: -1},
	} {
		if _, err := Find(t.Context(), scan.Selection{Table: table}, request); err == nil || errcode.Of(err) != errcode.BadInput || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want BAD_INPUT saying %q", err, says)
		}
	}
	for name, request := range map[string]Request{
		"a deleted row":     {Column: "f32", Metric: L2, LikeRowID: new(uint64(10))},
		"an unknown column": {Column: "f33", Metric: L2, Vector: filled(1)},
	} {
		if _, err := Find(t.Context(), scan.Selection{Table: table}, request); errcode.Of(err) != errcode.NotFound {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCancellationStopsTheSearch(t *testing.T) {
	table := testtables.OpenAt(t, "testdata/vectors.lance")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Find(ctx, scan.Selection{Table: table}, Request{Column: "f32", Metric: L2, Vector: make([]float64, 11), First: 1}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkFind(b *testing.B) {
	const rows, dimension = 100_000, 128
	folder := b.TempDir()
	testtables.Python(b, `
import sys, lance, numpy as np, pyarrow as pa
values = np.random.default_rng(0).normal(size=100_000 * 128)
columns = {name: pa.FixedSizeListArray.from_arrays(values.astype(name), 128) for name in ("float32", "float16", "float64")}
lance.write_dataset(pa.table(columns), sys.argv[1], mode="overwrite", max_rows_per_file=10_000)`, folder)
	table := testtables.OpenAt(b, folder)
	for _, column := range table.Columns() {
		for _, metric := range []Metric{L2, Cosine} {
			b.Run(column.Name+"/"+string(metric), func(b *testing.B) {
				request := Request{Column: column.Name, Vector: slices.Repeat([]float64{1}, dimension), Metric: metric, First: 10}
				b.ReportAllocs()
				for b.Loop() {
					mustFind(b, table, request)
				}
				b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
			})
		}
	}
}
