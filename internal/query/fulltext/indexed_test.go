package fulltext

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/fulltext/inverted"
	"github.com/lanceql/lanceql/internal/query/rank"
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

// withIndices lets a request use the table's indices, and asks for every match unless it says otherwise.
func withIndices(t testing.TB, table *lance.Table, r Request) Request {
	all := must(table.IndexSegments(t.Context()))
	r.Segments = func(column *lance.Column) []*lance.IndexSegment {
		return slices.DeleteFunc(slices.Clone(all), func(s *lance.IndexSegment) bool { return len(s.Covered()) == 0 || s.Column.Path != column.Path })
	}
	if r.First == 0 {
		r.First = int(table.RowCount())
	}
	return r
}

// idsOf lists the column id, by offset.
func idsOf(t testing.TB, table *lance.Table) (ids []int64) {
	for batch, err := range table.Scan(t.Context(), lance.ScanOptions{Columns: []*lance.Column{must(table.Column("id"))}}) {
		ids = append(ids, must(batch, err).Column(0).(*array.Int64).Values()...)
	}
	return ids
}

// checkIndexedAnswers holds each table in a folder to what indexed.py recorded.
func checkIndexedAnswers(t *testing.T, folder string) {
	records := must(filepath.Glob(filepath.Join(folder, "*.json")))
	if len(records) == 0 {
		t.Fatal("nothing is recorded")
	}
	for _, record := range records {
		t.Run(filepath.Base(record), func(t *testing.T) {
			var recorded struct {
				Columns []string
				Scores  map[string]map[int64]float64
			}
			if err := json.Unmarshal(must(os.ReadFile(record)), &recorded); err != nil {
				t.Fatal(err)
			}
			table := testtables.OpenAt(t, strings.TrimSuffix(record, "json")+"lance")
			ids := idsOf(t, table)
			for text, want := range recorded.Scores {
				request := withIndices(t, table, Request{Text: text, Columns: recorded.Columns})
				page := mustSearch(t, table, request)
				if len(page.Matches) != len(want) || page.Exact {
					t.Errorf("%s: %d matches (exact: %t), want %d", text, len(page.Matches), page.Exact, len(want))
					continue
				}
				for _, m := range page.Matches {
					if score := want[ids[m.Offset]]; math.Abs(m.Score-score) > 1e-6*score {
						t.Errorf("%s: id %d scores %v, want %v", text, ids[m.Offset], m.Score, score)
						break
					}
				}
				checkSelections(t, table, ids, request, page.Matches)
			}
			for _, text := range []string{"q", "q12", "r", "runni", "cat univ", `"new yo`, `"dog o`, `"not dog"`, `"dog of run" "york n`} {
				checkAgainstText(t, table, withIndices(t, table, Request{Text: text, Prefix: true, Columns: recorded.Columns[:1]}))
			}
		})
	}
}

// checkAgainstText holds the rows that an index finds to those that its analyser finds in their text.
func checkAgainstText(t *testing.T, table *lance.Table, request Request) {
	t.Helper()
	ctx, whole := t.Context(), scan.Selection{Table: table}
	columns := must(findColumns(table, request.Columns))
	c := must((&search{request, whole, parse(request.Text), 0}).openIndexed(ctx, columns[0]))
	byWorker := make([][]int64, scan.Workers())
	err := newTextScan(columns, c.vocabulary).count(ctx, whole, false, func(worker int, hits []hit) error {
		byWorker[worker] = append(byWorker[worker], int64(hits[0].offset))
		return nil
	})
	got, want := offsetsOf(mustSearch(t, table, request)), slices.Concat(byWorker...)
	slices.Sort(got)
	if slices.Sort(want); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s: the index finds %d rows, and the text has %d (%v)", request.Text, len(got), len(want), err)
	}
}

// checkSelections holds pages, counts, masks and conditions to the whole ranking.
func checkSelections(t *testing.T, table *lance.Table, ids []int64, request Request, whole []rank.Match) {
	t.Helper()
	evenOffsets := new(scan.Mask)
	for offset := 0; offset < len(ids); offset += 2 {
		evenOffsets.Add(uint64(offset))
	}
	for name, selection := range map[string]struct {
		where string
		mask  *scan.Mask
		holds func(offset int64) bool
	}{
		"all":       {holds: func(int64) bool { return true }},
		"mask":      {mask: evenOffsets, holds: func(offset int64) bool { return offset%2 == 0 }},
		"selective": {where: "id % 101 = 1", holds: func(offset int64) bool { return ids[offset]%101 == 1 }},
		"both":      {"id % 3 > 0", evenOffsets, func(offset int64) bool { return offset%2 == 0 && ids[offset]%3 > 0 }},
	} {
		rows := scan.Selection{Table: table, Mask: selection.mask, Condition: must(expr.Compile(table, selection.where, nil, 64))}
		want := slices.DeleteFunc(slices.Clone(whole), func(m rank.Match) bool { return !selection.holds(m.Offset) })
		request.First, request.After = 5, nil
		for from := 0; from < min(len(want)+1, 15); from += request.First {
			request.Count = from == 5
			page, end := must(Search(t.Context(), rows, request)), min(from+request.First, len(want))
			if !slices.Equal(page.Matches, want[from:end]) || page.HasMore != (end < len(want)) || request.Count && page.Total != int64(len(want)) {
				t.Fatalf("%s, %s, from %d: got %+v, want %v of %d", request.Text, name, from, page, want[from:end], len(want))
			}
			if end > from {
				request.After = &want[end-1]
			}
		}
	}
}

func TestIndexedScoresEqualRecordedPylance(t *testing.T) { checkIndexedAnswers(t, "testdata/indexed") }

func TestIndexedScoresEqualPylance(t *testing.T) {
	folder := t.TempDir()
	testtables.Python(t, "testdata/indexed.py", folder, "5500")
	checkIndexedAnswers(t, folder)
	segment := must(testtables.OpenAt(t, filepath.Join(folder, "partitions.lance")).IndexSegments(t.Context()))[0]
	if partitions := must(inverted.Open(t.Context(), segment)).Partitions(); len(partitions) < 2 {
		t.Errorf("the table that should have several partitions has %d", len(partitions))
	}
}

func TestAQueryOfTooManyNGramsIsScanned(t *testing.T) {
	table := testtables.OpenAt(t, "testdata/indexed/ngram.lance")
	page := mustSearch(t, table, withIndices(t, table, Request{Text: strings.Repeat("york ", maxIndexTokens)}))
	if want := mustSearch(t, table, Request{Text: "york", First: 1000}); !page.Exact || len(want.Matches) == 0 || !slices.Equal(page.Matches, want.Matches) {
		t.Errorf("got %d matches, want the scan's %d", len(page.Matches), len(want.Matches))
	}
}

func TestADamagedIndexGivesWayToTheScan(t *testing.T) {
	const original = "testdata/indexed/pylance-10.0.0.lance"
	request := Request{Text: `dogs "new york"`, First: 1000}
	scanned := mustSearch(t, testtables.OpenAt(t, original), request)
	for _, file := range must(filepath.Glob(original + "/_indices/*/*")) {
		for name, damage := range map[string]func([]byte) []byte{
			"cut":    func(data []byte) []byte { return data[:len(data)/2] },
			"zeroed": func(data []byte) []byte { return append(make([]byte, len(data)-8), data[len(data)-8:]...) },
		} {
			folder := filepath.Join(t.TempDir(), "t.lance")
			if err := os.CopyFS(folder, os.DirFS(original)); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(folder+strings.TrimPrefix(file, original), damage(must(os.ReadFile(file))), 0o600); err != nil {
				t.Fatal(err)
			}
			table := testtables.OpenAt(t, folder)
			if page := mustSearch(t, table, withIndices(t, table, request)); !page.Exact || !slices.Equal(page.Matches, scanned.Matches) {
				t.Errorf("%s, %s: got %d matches, want the scan's %d", file, name, len(page.Matches), len(scanned.Matches))
			}
			if d := must(inverted.Describe(t.Context(), must(table.IndexSegments(t.Context()))[0])); !strings.Contains(d.UnusedBecause, filepath.Base(file)) {
				t.Errorf("%s, %s: described as %+v", file, name, d)
			}
		}
	}
}

func TestAWarmSearchReadsNothingAndGivesItsMemoryBack(t *testing.T) {
	table := testtables.OpenAt(t, "testdata/indexed/pylance-10.0.0.lance")
	request := withIndices(t, table, Request{Text: `"new york" mount`, Prefix: true})
	for _, warm := range []bool{false, true} {
		ctx, meter := testtables.Metered(t)
		page := must(Search(ctx, scan.Selection{Table: table}, request))
		if usage := meter.Usage(); len(page.Matches) == 0 || usage.Held != 0 || usage.Peak == 0 || (usage.Reads == 0) != warm {
			t.Errorf("warm: %t: %d matches took %+v", warm, len(page.Matches), usage)
		}
	}
}

func TestAnIndexThatKeptOldWordsLendsOnlyItsRules(t *testing.T) {
	table := testtables.OpenAt(t, "testdata/stale.lance")
	for text, want := range map[string][]int64{"dog": {0, 1, 5, 6, 7, 8, 9}, "cat": {2, 3, 4}} {
		if got := offsetsOf(mustSearch(t, table, withIndices(t, table, Request{Text: text}))); !slices.Equal(got, want) {
			t.Errorf("%s finds %v, want %v", text, got, want)
		}
	}
	if d := must(inverted.Describe(t.Context(), must(table.IndexSegments(t.Context()))[0])); !strings.Contains(d.UnusedBecause, "old values") {
		t.Errorf("described as %+v", d)
	}
}
