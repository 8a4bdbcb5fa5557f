package query

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// work is what one request should take: the indices that answer, and a range for the rows whose columns are read.
type work struct {
	sql         string
	order       []sort.Order
	page        bool
	skip        int64
	indices     string
	least, most int64
}

func (w work) check(t *testing.T, table *lance.Table) {
	t.Helper()
	answer := func(ctx context.Context, v *View) []uint64 {
		if w.page || w.order != nil {
			return must(v.Rows(ctx, w.order, Range{First: 10}, w.skip)).Offsets
		}
		return []uint64{uint64(must(v.Count(ctx)))}
	}
	want := answer(t.Context(), viewWith(t, table, nil, w.sql))
	report := costOf(t, func(ctx context.Context) {
		if got := answer(ctx, where(t, table, w.sql)); !slices.Equal(got, want) {
			t.Errorf("%+v: got %v, and a scan %v", w, got, want)
		}
	})
	if strings.Join(report.Indices, " ") != w.indices || report.RowsScanned < w.least || report.RowsScanned > w.most {
		t.Errorf("%+v: %v answered, and %d rows were scanned", w, report.Indices, report.RowsScanned)
	}
}

func TestIndicesSpareTheScan(t *testing.T) {
	covered, appended := indexedTable(t, "history", lance.At{Version: 8}), indexedTable(t, "history", lance.At{Version: 9})
	for _, w := range []work{
		{sql: "score BETWEEN 10 AND 20", indices: "score_btree"},
		{sql: "label NOT IN ('a', 'cat')", indices: "label_bitmap"},
		{sql: "lower(label) = 'cat'", indices: "label_bitmap"},
		{sql: "NOT (array_has(tags, 'a') OR label IS NULL)", indices: "label_bitmap tags_label_list"},
		{sql: "zoned = 3", indices: "zoned_zonemap", least: 1, most: 40},
		{sql: "text LIKE '%catalog%'", indices: "text_ngram", least: 1, most: covered.RowCount() + 32},
		{sql: "score = 2 OR id = 7", least: covered.RowCount(), most: covered.RowCount()},
		{sql: "label = 'none' AND score > 0", indices: "label_bitmap"},
	} {
		w.check(t, covered)
	}
	work{sql: "label = 'a'", indices: "label_bitmap", least: 30, most: 30}.check(t, appended)
}

func TestARangeReadsOnlyItsPages(t *testing.T) {
	cached := func(sql string) int {
		table := indexedTable(t, "history", lance.At{Version: 8})
		must(where(t, table, sql).Count(t.Context()))
		segments, pages := must(table.IndexSegments(t.Context())), 0
		for i := range int64(2 * 15) {
			if _, ok := lance.Cached[any](segments[0], lance.IndexKey{Name: []string{"page", "ids"}[i%2], A: i / 2}); ok {
				pages++
			}
		}
		return pages
	}
	for _, sql := range []string{"score BETWEEN 30 AND 31", "score > 30 AND id > 0 AND score < 31", "NOT (score < 30 OR score > 31)"} {
		if pages := cached(sql); pages < 1 || pages > 2 {
			t.Errorf("%s read %d of the 15 pages", sql, pages)
		}
	}
}

func TestThePlannerWeighsAnIndexAgainstAScan(t *testing.T) {
	location := filepath.Join(t.TempDir(), "large.lance")
	testtables.Python(t, `
import sys, lance, numpy as np, pyarrow as pa
n = np.arange(300_000)
rows = pa.table({"n": n * 7919 % len(n), "tie": n % 3, "label": (n % 50).astype(str), "late": (n // 100_000 * 100 + n % 40).astype(str)})
dataset = lance.write_dataset(rows, sys.argv[1], max_rows_per_file=70_000)
for column, kind in {"n": "BTREE", "tie": "BTREE", "label": "BITMAP", "late": "BITMAP"}.items():
    dataset.create_scalar_index(column, kind)
dataset.delete("n % 101 = 0")`, location)
	table := testtables.OpenAt(t, location)
	all, byN, byTie := table.RowCount(), []sort.Order{{Column: "n", Descending: true}}, []sort.Order{{Column: "tie"}}
	for _, w := range []work{
		{sql: "n < 5000", indices: "n_idx"},
		{sql: "n > 5000", indices: "n_idx"},
		{sql: "n < 150000", least: all, most: all},
		{sql: "label < '3'", indices: "label_idx"},
		{sql: "label < '3'", page: true, least: 10, most: 4096},
		{sql: "late >= '200' AND late < '3' AND length(late) = 3", page: true, indices: "late_idx", least: 1, most: all / 4},
		{sql: "n = 77 AND label > '0'", indices: "n_idx", least: 1, most: 1},
		{order: byN, indices: "n_idx", most: 50},
		{order: byN, skip: 100_000, indices: "n_idx", most: 50},
		{order: byN, sql: "n < 1000 AND label = '7'", indices: "label_idx n_idx", most: 50},
		{order: byN, sql: "n % 2 = 0", indices: "n_idx", most: 200},
		{order: byTie, indices: "tie_idx", most: 50},
		{order: byTie, skip: 100_000, indices: "tie_idx", most: 50},
		{order: byN, sql: "n % 100000 = 1", least: all, most: 2 * all},
	} {
		w.check(t, table)
	}
}

func TestADamagedIndexMeansAScan(t *testing.T) {
	root := t.TempDir()
	if err := os.CopyFS(root, os.DirFS(testtables.Testdata(t, "scalar_indices", "history.lance"))); err != nil {
		t.Fatal(err)
	}
	for _, file := range must(filepath.Glob(root + "/_indices/*/*")) {
		if err := os.Truncate(file, 100); err != nil {
			t.Fatal(err)
		}
	}
	table := testtables.OpenAt(t, root)
	segments := must(table.IndexSegments(t.Context()))
	if used := agreesWithTheScan(t, table, segments, 20); len(used) > 0 {
		t.Errorf("%v answered", used)
	}
	for _, s := range segments {
		if reason := must(index.Describe(t.Context(), s)).UnusedBecause; !strings.Contains(reason, "truncated") {
			t.Errorf("the reason for not using %s is %q", s.Name, reason)
		}
	}
}

func TestARuleOnAnIndexedColumnHoldsForTakesAndExports(t *testing.T) {
	table := indexedTable(t, "history", lance.At{Version: 10})
	var ruled *View
	want := must(viewWith(t, table, nil, "label = 'cat' AND score > 0").Rows(t.Context(), nil, Range{First: 1000}, 0)).Offsets
	var got []uint64
	report := costOf(t, func(ctx context.Context) {
		ruled = must(viewOf(table).Restrict(ctx, Rule{Filter: expr.Filter{"column": "label", "eq": "cat"}}))
		export := must(ruled.Export(ctx, ExportRequest{Columns: []string{"_rowoffset"}, Where: "score > 0"}))
		err := export.Each(ctx, BatchSize{}, func(batch arrow.RecordBatch) error {
			got = append(got, arrow.GetValues[uint64](batch.Column(0).Data(), 1)...)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
	if !slices.Equal(got, want) || !slices.Contains(report.Indices, "label_bitmap") {
		t.Errorf("%v exported the rows %v, and a scan gives %v", report.Indices, got, want)
	}
	hidden := must(viewWith(t, table, nil, "label = 'a'").Rows(t.Context(), nil, Range{First: 1}, 0)).Offsets[0]
	if taken := must(ruled.Take(t.Context(), Keys{ByOffset, []uint64{want[0], hidden}}, lance.RowID)).Column(0); taken.IsNull(0) || !taken.IsNull(1) {
		t.Errorf("a take of a row within the rule, and of one outside, gave %v", taken)
	}
}
