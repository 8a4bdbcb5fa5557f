package expr_test

import (
	"compress/gzip"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

// valuesOfPylance has a column for each expression, named by its SQL, over the first rows of the table.
func valuesOfPylance(t *testing.T, path string) arrow.RecordBatch {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	inflated, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := ipc.NewReader(inflated)
	if err != nil || !reader.Next() {
		t.Fatalf("%s has no batch: %v", path, err)
	}
	return reader.RecordBatch()
}

func computeAsPylance(t *testing.T, table *lance.Table, path string) {
	recorded := valuesOfPylance(t, path)
	offsets := make([]uint64, recorded.NumRows())
	for i := range offsets {
		offsets[i] = uint64(i)
	}
	for k, want := range recorded.Columns() {
		sql := recorded.ColumnName(k)
		got, err := evaluate(t, table, sql, offsets, nil)
		if err != nil {
			t.Errorf("%s: %v", sql, err)
			continue
		}
		if !arrow.TypeEqual(got.DataType(), want.DataType()) {
			t.Errorf("%s: the type is %s; want %s", sql, got.DataType(), want.DataType())
			continue
		}
		for i := range want.Len() {
			if !sameValue(got, want, i) {
				t.Errorf("%s: row %d is %q; want %q", sql, i, got.ValueStr(i), want.ValueStr(i))
				break
			}
		}
	}
}

// sameValue lets floats differ in their last few bits, which depend on the maths library.
func sameValue(a, b arrow.Array, i int) bool {
	x, y, tolerance := 0.0, 0.0, 1e-14
	switch a := a.(type) {
	case *array.Float64:
		x, y = a.Value(i), b.(*array.Float64).Value(i)
	case *array.Float32:
		x, y, tolerance = float64(a.Value(i)), float64(b.(*array.Float32).Value(i)), 3e-7
	case *array.Float16:
		return a.ValueStr(i) == b.ValueStr(i)
	default:
		return array.SliceApproxEqual(a, int64(i), int64(i+1), b, int64(i), int64(i+1), array.WithNaNsEqual(true), array.WithAbsTolerance(0))
	}
	if a.IsNull(i) || b.IsNull(i) {
		return a.IsNull(i) == b.IsNull(i)
	}
	return x == y || math.IsNaN(x) && math.IsNaN(y) || math.Abs(x-y) <= tolerance*math.Abs(x) && !math.IsInf(x, 0)
}

func TestEveryFunctionIsHeldToPylanceAndDocumented(t *testing.T) {
	var recorded strings.Builder
	for _, field := range valuesOfPylance(t, "testdata/expressions.arrow.gz").Schema().Fields() {
		recorded.WriteString(field.Name + "\n")
	}
	conditions, err := os.ReadFile("testdata/conditions.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	docs, err := os.ReadFile("../../../docs/queries.md")
	if err != nil {
		t.Fatal(err)
	}
	notInLance := map[string]bool{"blob_size": true, "trim": true, "year": true, "month": true, "day": true, "hour": true}
	for _, name := range expr.FunctionNames() {
		if !notInLance[name] && !regexp.MustCompile(`\b`+name+`\(`).MatchString(recorded.String()+string(conditions)) {
			t.Errorf("testdata/functions.py has no form of %s that pylance answered", name)
		}
		if !regexp.MustCompile("`" + name + "[`(]").Match(docs) {
			t.Errorf("the docs do not name %s", name)
		}
	}
}
