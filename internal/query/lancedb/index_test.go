//go:build lancedb

package lancedb_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/lancedb"
	"github.com/lanceql/lanceql/internal/query/nearest"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// indexed writes a table for each name, such as IVF_PQ-l2.
func indexed(t testing.TB, rows, dimension string, names ...string) map[string]*lance.Table {
	t.Helper()
	database := t.TempDir()
	testtables.Python(t, "testdata/indexed.py", append([]string{database, rows, dimension}, names...)...)
	tables := map[string]*lance.Table{}
	for _, name := range names {
		tables[name] = testtables.OpenAt(t, filepath.Join(database, name+".lance"))
	}
	return tables
}

// like asks for the ten rows nearest to one of the first fragment's.
func like(name string, number int) nearest.Request {
	_, metric, _ := strings.Cut(name, "-")
	return nearest.Request{Column: "vector", LikeRowID: new(uint64(number % 200 * 2)), Metric: nearest.Metric(strings.ToUpper(metric)), First: 10}
}

func find(t testing.TB, table *lance.Table, r nearest.Request, approximate bool) rank.Page {
	t.Helper()
	return findIn(t, scan.Selection{Table: table}, r, approximate)
}

func findIn(t testing.TB, rows scan.Selection, r nearest.Request, approximate bool) rank.Page {
	t.Helper()
	if approximate {
		r.Candidates = lancedb.Candidates
	}
	page, err := nearest.Find(t.Context(), rows, r)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

// recall is the share of approximate matches that are as near as the exact tenth.
func recall(t testing.TB, table *lance.Table, name string, queries int) float64 {
	t.Helper()
	found := 0
	for number := range queries {
		exact, rough := find(t, table, like(name, number), false), find(t, table, like(name, number), true)
		if !exact.Exact || rough.Exact || len(rough.Matches) != 10 {
			t.Fatalf("%s: without the index %+v, and with it %+v", name, exact, rough)
		}
		for _, match := range rough.Matches {
			if match.Score <= exact.Matches[9].Score {
				found++
			}
		}
	}
	return float64(found) / float64(10*queries)
}

func TestRecallAtTen(t *testing.T) {
	for name, table := range indexed(t, "4000", "32",
		"IVF_FLAT-l2", "IVF_FLAT-dot", "IVF_FLAT-hamming", "IVF_PQ-l2", "IVF_PQ-cosine", "IVF_SQ-l2",
		"IVF_HNSW_FLAT-l2", "IVF_HNSW_PQ-l2", "IVF_HNSW_SQ-cosine") {
		got := recall(t, table, name, 10)
		t.Logf("%s: %.2f", name, got)
		if got < 0.9 {
			t.Errorf("%s: recall is %.2f", name, got)
		}
	}
}

// With 15 partitions the engine looks in all, and a flat index loses nothing, so the answers must be exact.
func TestConditionsAndPagesThroughAnIndex(t *testing.T) {
	const name = "IVF_FLAT-l2"
	table := indexed(t, "1000", "16", name)[name]
	for where, usesIndex := range map[string]bool{"": true, "id % 10 != 0": true, "id >= 100": true, "id < 5": false} {
		request := like(name, 1)
		condition, err := expr.Compile(table, where, nil, 64)
		if err != nil {
			t.Fatal(err)
		}
		rows := scan.Selection{Table: table, Condition: condition}
		for range 3 {
			exact, rough := findIn(t, rows, request, false), findIn(t, rows, request, true)
			if !slices.Equal(rough.Matches, exact.Matches) || rough.HasMore != exact.HasMore || rough.Exact == usesIndex {
				t.Fatalf("%q: got %+v, want %+v", where, rough, exact)
			}
			request.After = &exact.Matches[0]
		}
	}
}

func TestFallsBackToTheExactSearch(t *testing.T) {
	tables := indexed(t, "400", "16", "IVF_FLAT-cosine", "IVF_RQ-l2")
	tables["format 2.2, indexed"] = testtables.OpenAt(t, testtables.Path(t, "indexed"))
	tables["Blob v2"] = testtables.OpenAt(t, testtables.Path(t, "videos"))
	for name, table := range tables {
		request := like("-l2", 1)
		exact, asked := find(t, table, request, false), find(t, table, request, true)
		if !asked.Exact || len(exact.Matches) == 0 || !slices.Equal(asked.Matches, exact.Matches) {
			t.Errorf("%s: got %+v, want %+v", name, asked, exact)
		}
	}
}

func BenchmarkNearest(b *testing.B) {
	const name, queries = "IVF_PQ-l2", 50
	table := indexed(b, "100000", "128", name)[name]
	found := recall(b, table, name, queries)
	for _, way := range []string{"exact", "index"} {
		b.Run(way, func(b *testing.B) {
			// The fastest of many is the figure that other work on the machine disturbs least.
			fastest := time.Hour
			for number := 0; b.Loop(); number++ {
				start := time.Now()
				find(b, table, like(name, number%queries), way == "index")
				fastest = min(fastest, time.Since(start))
			}
			b.ReportMetric(fastest.Seconds()*1000, "fastest-ms")
			if way == "index" {
				b.ReportMetric(found, "recall@10")
			}
		})
	}
}
