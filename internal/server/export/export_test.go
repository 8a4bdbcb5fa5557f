package export

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// comparePylance exports every table of a database whole, filtered and sorted.
func comparePylance(t *testing.T, database string, l batchLimits) {
	t.Helper()
	testtables.Interpreter(t)
	s := serve(t, database, l)
	names, err := s.Catalog.Names(t.Context())
	must(t, err)
	var cases []map[string]string
	for _, name := range names {
		table := s.table(t, name)
		add := func(where, order string, r query.ExportRequest) {
			cases = append(cases, map[string]string{"location": table.Location(), "url": s.url(t, name, r), "where": where, "order": order})
		}
		add("", "", query.ExportRequest{})
		if _, err := table.Column("id"); err == nil {
			add("id % 3 <> 1", "", query.ExportRequest{Where: "id % 3 <> 1"})
			add("", "id", query.ExportRequest{OrderBy: []sort.Order{{Column: "id", Descending: true}}})
		}
	}
	encoded, err := json.Marshal(cases)
	must(t, err)
	file := filepath.Join(t.TempDir(), "cases.json")
	must(t, os.WriteFile(file, encoded, 0o600))
	if differences := testtables.Python(t, "testdata/compare.py", file); differences != "" || len(cases) == 0 {
		t.Errorf("in %d exports:\n%s", len(cases), differences)
	}
	t.Logf("%d exports of %d tables", len(cases), len(names))
}

// LANCEQL_TEST_DATABASE puts any folder of tables in place of the fixtures.
func TestEqualsPylance(t *testing.T) {
	database := cmp.Or(os.Getenv("LANCEQL_TEST_DATABASE"), testtables.Dir(t))
	t.Run("default limits", func(t *testing.T) { comparePylance(t, database, defaultLimits) })
	t.Run("tiny limits", func(t *testing.T) { comparePylance(t, database, tinyLimits) })
}

// Each fragment fills its int8 dictionary, and the order interleaves them.
func TestSplitsABatchThatWouldOverflowADictionary(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, `
import sys, lance, pyarrow as pa
for part in range(3):
    words = pa.array([f"{part}-{i}" for i in range(100)]).dictionary_encode().cast(pa.dictionary(pa.int8(), pa.string()))
    lance.write_dataset(pa.table({"id": range(part, 300, 3), "word": words}), sys.argv[1] + "/t.lance", mode="append")`, database)
	url := serve(t, database, defaultLimits).url(t, "t", query.ExportRequest{OrderBy: []sort.Order{{Column: "id"}}})
	testtables.Python(t, `
import sys, urllib.request, pyarrow as pa
words = pa.ipc.open_stream(urllib.request.urlopen(sys.argv[1])).read_all()["word"]
assert words.type == pa.dictionary(pa.int8(), pa.string())
assert words.to_pylist() == [f"{i % 3}-{i // 3}" for i in range(300)]`, url)
}

// The manifest is changed to declare narrower indices than the row was written with.
func TestARowThatOverflowsItsDictionaryIsCorrupt(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, `
import pathlib, sys, lance, pyarrow as pa
words = pa.array([str(i) for i in range(300)]).dictionary_encode().cast(pa.dictionary(pa.int16(), pa.string()))
lance.write_dataset(pa.table({"tags": pa.ListArray.from_arrays([0, 300], words)}), sys.argv[1] + "/t.lance")
[manifest] = pathlib.Path(sys.argv[1]).glob("t.lance/_versions/*.manifest")
manifest.write_bytes(manifest.read_bytes().replace(b"dict:string:int16", b"dict:string:uint8"))`, database)
	url := serve(t, database, defaultLimits).url(t, "t", query.ExportRequest{})
	for _, says := range []string{"CORRUPT", `table \"t\", column \"tags\"`} {
		wantError(t, url, errcode.Corrupt.HTTPStatus(), says)
	}
}

func TestEveryTypeReadsBack(t *testing.T) {
	for _, l := range []batchLimits{defaultLimits, tinyLimits} {
		s := serve(t, testtables.Dir(t), l)
		for _, name := range []string{"types_20", "types_21", "types_22", "deletions_stable", "items"} {
			table := s.table(t, name)
			got, _ := s.export(t, name, query.ExportRequest{})
			offsets := make([]uint64, table.RowCount())
			for i := range offsets {
				offsets[i] = uint64(i)
			}
			columns := append(slices.Clone(table.Columns()), lance.RowID)
			want, err := table.Take(t.Context(), lance.Offsets(offsets...), columns...)
			must(t, err)
			for i, column := range columns {
				values := got.Column(i)
				if extension, ok := values.(array.ExtensionArray); ok {
					values = extension.Storage()
				}
				if !arrow.TypeEqual(values.DataType(), column.Declared.Type) {
					t.Errorf("%s.%s is %s, want %s", name, column.Name, values.DataType(), column.Declared.Type)
				} else if !sameValues(values, want.Column(i)) {
					t.Errorf("%s.%s is %v, want %v", name, column.Name, values, want.Column(i))
				}
			}
		}
	}
}

// sameValues compares text, by which NaN equals NaN and a dictionary equals its values.
func sameValues(a, b arrow.Array) bool {
	if a.Len() != b.Len() {
		return false
	}
	for i := range a.Len() {
		if a.ValueStr(i) != b.ValueStr(i) {
			return false
		}
	}
	return true
}

func TestChoosesRowsAndColumns(t *testing.T) {
	s := serve(t, testtables.Dir(t), tinyLimits)
	id := []string{"id"}
	for want, r := range map[string]query.ExportRequest{
		"id [0 1 2 3] _rowid [0 1 2 3]": {Columns: []string{"id", "ID"}, First: new(int64(4))},
		"id [] _rowid []":               {Columns: id, First: new(int64(0))},
		"_rowid []":                     {Columns: []string{}, Where: "id < 0"},
		"_rowid [4294967296] id [100]":  {Columns: []string{"_rowid", "id"}, Where: "id = 100"},
		"size.width [102] _rowid [2]":   {Columns: []string{"size.width"}, Filter: expr.Filter{"column": "id", "eq": 2}},
		"id [15 12 6] _rowid [15 12 6]": {
			Columns: id, Where: "id < 17", Filter: expr.Filter{"column": "label", "eq": "cat"},
			OrderBy: []sort.Order{{Column: "id", Descending: true}}, First: new(int64(3)),
		},
	} {
		record, _ := s.export(t, "items", r)
		var got []string
		for i, column := range record.Columns() {
			got = append(got, record.ColumnName(i), column.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestOperandsKeepEveryDigit(t *testing.T) {
	filter := expr.Filter{"column": "uint64", "eq": "18446744073709551615"}
	record, _ := serve(t, testtables.Dir(t), defaultLimits).export(t, "types_22", query.ExportRequest{Columns: []string{"uint64"}, Filter: filter})
	if got := record.Column(0).String(); got != "[18446744073709551615]" {
		t.Errorf("got %s", got)
	}
}

// URLs that were issued must go on meaning the same.
func TestRequestEncodingIsPinned(t *testing.T) {
	encoded, err := json.Marshal(query.ExportRequest{
		Columns: []string{}, Where: "a", Filter: expr.Filter{"eq": 1}, OrderBy: []sort.Order{{Column: "b", Descending: true}},
		First: new(int64(0)), Blobs: query.BlobBytes,
	})
	must(t, err)
	const want = `{"columns":[],"where":"a","filter":{"eq":1},"orderBy":[{"column":"b","descending":true}],"first":0,"blobs":"BYTES"}`
	if string(encoded) != want {
		t.Errorf("got %s", encoded)
	}
}

func TestMistakesFailBeforeAURLIsIssued(t *testing.T) {
	s := serve(t, testtables.Dir(t), defaultLimits)
	for _, test := range []struct {
		request query.ExportRequest
		code    errcode.Code
	}{
		{query.ExportRequest{Columns: []string{"lable"}}, errcode.NotFound},
		{query.ExportRequest{Where: "id >"}, errcode.BadInput},
		{query.ExportRequest{OrderBy: []sort.Order{{Column: "vector"}}}, errcode.BadInput},
		{query.ExportRequest{First: new(int64(-1))}, errcode.BadInput},
		{query.ExportRequest{Blobs: "BASE64"}, errcode.BadInput},
		{query.ExportRequest{Filter: expr.Filter{"column": "label", "in": hashes(25_000)}}, errcode.LimitExceeded},
	} {
		if _, err := s.sign(t, "items", test.request, time.Now()); err == nil || errcode.Of(err) != test.code {
			t.Errorf("%.80s: got %v, want %s", fmt.Sprint(test.request), err, test.code)
		}
	}
}

func BenchmarkExport(b *testing.B) {
	database := b.TempDir()
	testtables.Python(b, `
import sys, lance, numpy as np, pyarrow as pa
random, ids = np.random.default_rng(0), np.arange(1_000_000)
table = pa.table({"id": ids, "name": pa.array(ids).cast(pa.string()), "score": random.random(len(ids))})
lance.write_dataset(table, sys.argv[1] + "/t.lance")`, database)
	s := serve(b, database, defaultLimits)
	for name, r := range map[string]query.ExportRequest{"whole": {}, "filtered": {Where: "score > 0.5"}, "sorted": {OrderBy: []sort.Order{{Column: "score"}}}} {
		b.Run(name, func(b *testing.B) {
			url := s.url(b, "t", r)
			for b.Loop() {
				b.SetBytes(discard(b, url))
			}
		})
	}
}
