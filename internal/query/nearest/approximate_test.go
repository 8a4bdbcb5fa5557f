package nearest

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/nearest/ivf"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

const committed = "testdata/indexed/15"

func history(t *testing.T) *lance.Table { return testtables.OpenAt(t, committed+"/history.lance") }

func named(t *testing.T, label string) recorded {
	all := readRecorded(t, committed)
	return all[slices.IndexFunc(all, func(r recorded) bool { return strings.Contains(r.Label, label) })]
}

func selection(table *lance.Table, where string) scan.Selection {
	return scan.Selection{Table: table, Condition: must(expr.Compile(table, where, nil, 64))}
}

// eachWayOfTesting runs a test with conditions scanned first, and with conditions tested on the candidates.
func eachWayOfTesting(t *testing.T, test func(t *testing.T)) {
	t.Run("scanned", test)
	defer func(usual int64) { conditionRowsPerTake = usual }(conditionRowsPerTake)
	conditionRowsPerTake = 1
	t.Run("on candidates", test)
}

// A flat index loses nothing when every partition is searched, so its answers must be the scan's.
func TestAFlatIndexSearchedWhollyIsExactAfterAnyChange(t *testing.T) {
	table := history(t)
	if segments := must(table.IndexSegments(t.Context())); len(segments) != 2 {
		t.Fatalf("the table has %d segments", len(segments))
	}
	eachWayOfTesting(t, func(t *testing.T) {
		for _, where := range []string{"", "id % 2 = 0", "id > 400", "id % 3 = 1 OR id > 850"} {
			rows := selection(table, where)
			// Row 601 has a copy among the updated rows, whose old vectors the index still holds.
			for _, rowID := range []uint64{1, 101 + 2<<32, 240, 3 + 1<<32} {
				request := Request{Column: "vector", LikeRowID: &rowID, Metric: L2, First: 8, Probes: new(8)}
				for range 3 {
					want, got := mustFindIn(t, rows, request), mustFindIn(t, rows, indexed(t, table, request))
					if !slices.Equal(got.Matches, want.Matches) || !got.HasMore || got.Exact {
						t.Fatalf("%q, like %d: got %+v, want %+v", where, rowID, got, want)
					}
					request.After = &got.Matches[7]
				}
			}
		}
	})
}

func TestSelectiveConditionsAreAnsweredExactly(t *testing.T) {
	table := history(t)
	eachWayOfTesting(t, func(t *testing.T) {
		for _, where := range []string{"id < 5", "id % 40 = 1", "id >= 800", "id < 0", "vector IS NULL"} {
			request := Request{Column: "vector", Vector: make([]float64, 8), Metric: L2, First: 10, Probes: new(1)}
			rows := selection(table, where)
			want, got := mustFindIn(t, rows, request), mustFindIn(t, rows, indexed(t, table, request))
			if !slices.Equal(got.Matches, want.Matches) || got.HasMore != want.HasMore || !got.Exact {
				t.Errorf("%q: got %+v, want %+v", where, got, want)
			}
		}
	})
}

func TestAPageIsFullThoughTheAllowedRowsAreFarAway(t *testing.T) {
	r := named(t, "IVF_PQ l2")
	table := r.open(t)
	request := Request{Column: "vector", Vector: r.queries[0], Metric: L2, First: 600}
	far := mustFind(t, table, request).Matches[440:]
	rows := scan.Selection{Table: table, Mask: new(scan.Mask)}
	for _, match := range far {
		rows.Mask.Add(uint64(match.Offset))
	}
	request.First, request.Probes, request.Refine = 10, new(1), new(3)
	page := mustFindIn(t, rows, indexed(t, table, request))
	if len(page.Matches) != 10 || page.Exact || slices.ContainsFunc(page.Matches, func(m rank.Match) bool { return !slices.Contains(far, m) }) {
		t.Errorf("got %+v", page)
	}
}

func TestPagesAscendAndEndWithTheLastRow(t *testing.T) {
	for _, r := range readRecorded(t, committed) {
		table := r.open(t)
		request := Request{Column: "vector", Vector: r.queries[0], Metric: r.Metric, First: 600}
		all := mustFind(t, table, request).Matches
		request.First, request.Probes, request.Refine = 20, new(1), new(2)
		place, seen := -1, 0
		for more := true; more; request.After = &all[place] {
			page := mustFind(t, table, indexed(t, table, request))
			if more = page.HasMore; len(page.Matches) != min(20, len(all)-1-place) {
				t.Fatalf("%s: after %d of %d rows, got %+v", r.Label, place+1, len(all), page)
			}
			for _, match := range page.Matches {
				next := slices.Index(all, match)
				if next <= place {
					t.Fatalf("%s: after row %d comes %+v, which is row %d", r.Label, place, match, next)
				}
				place, seen = next, seen+1
			}
		}
		if place != len(all)-1 || seen < len(all)*3/4 {
			t.Errorf("%s: the pages hold %d of %d rows, and end with row %d", r.Label, seen, len(all), place)
		}
	}
}

func TestTheIndexAnswersOnlyForItsMetric(t *testing.T) {
	r := named(t, "IVF_SQ dot")
	table := r.open(t)
	for metric, want := range map[Metric][]string{Dot: {"vector_idx"}, Auto: {"vector_idx"}, L2: nil, Cosine: nil} {
		ctx, meter, err := cost.Start(t.Context(), cost.Hooks{})
		page := must(Find(must(ctx, err), scan.Selection{Table: table}, indexed(t, table, Request{Column: "vector", Vector: r.queries[0], Metric: metric, First: 5})))
		if report := meter.Report(); page.Exact != (want == nil) || !slices.Equal(report.Indices, want) || page.Exact != (report.RowsScanned == 600) {
			t.Errorf("%s: exact is %t, at the cost %+v", metric, page.Exact, report)
		}
	}
}

func TestAutoIsTheMetricOfTheIndexOrElseL2(t *testing.T) {
	none := named(t, "IVF_SQ dot")
	none.Label, none.Version, none.Metric = "no index", 1, L2
	for _, r := range slices.Concat(readRecorded(t, committed), readRecorded(t, "testdata/indexed/0.38"), []recorded{none}) {
		table := r.open(t)
		request := Request{Column: "vector", Vector: r.queries[0], Metric: r.Metric, First: 5}
		want := mustFind(t, table, request)
		if request.Metric = Auto; !slices.Equal(mustFind(t, table, request).Matches, want.Matches) {
			t.Errorf("%s: AUTO is not %s", r.Label, r.Metric)
		}
	}
}

func TestALegacyIndexIsSkippedWithAReason(t *testing.T) {
	r := named(t, "legacy")
	table := r.open(t)
	request := indexed(t, table, Request{Column: "vector", Vector: r.queries[0], Metric: r.Metric, First: 5})
	d := must(ivf.Describe(t.Context(), request.Segments[0]))
	if page := mustFind(t, table, request); !page.Exact || len(page.Matches) != 5 || !strings.Contains(d.UnusedBecause, "legacy") || d.Metric != "DOT" {
		t.Errorf("got %+v, from %+v", page, d)
	}
}

func TestProbesAndRefineAreBounded(t *testing.T) {
	r := named(t, "IVF_PQ l2")
	table := r.open(t)
	for _, c := range []struct {
		probes, refine int
		says           string
	}{{0, 1, "probes is 0"}, {maxProbes + 1, 1, "from 1 to 1048576"}, {1, -1, "refine is -1"}, {1, maxRefine + 1, "from 1 to 1000"}, {maxProbes, 1, ""}, {1, maxRefine, ""}} {
		request := indexed(t, table, Request{Column: "vector", Vector: r.queries[0], Metric: L2, First: 5, Probes: &c.probes, Refine: &c.refine})
		page, err := Find(t.Context(), scan.Selection{Table: table}, request)
		if c.says == "" && len(page.Matches) != 5 || c.says != "" && (errcode.Of(err) != errcode.BadInput || !strings.Contains(err.Error(), c.says)) {
			t.Errorf("%+v: got %+v, %v", c, page, err)
		}
	}
}

func TestAFurtherSourceAnswersWhereTheIndexDoesNot(t *testing.T) {
	r := named(t, "legacy")
	table := r.open(t)
	request := Request{Column: "vector", Vector: r.queries[0], Metric: r.Metric, First: 600}
	all := mustFind(t, table, request).Matches
	request.First = 5
	request.Candidates = func(_ context.Context, _ *lance.Table, _ *lance.Column, _ string, _ []float32, count int) *scan.Mask {
		rows := new(scan.Mask)
		for _, match := range all[1:][:count] { // It misses the nearest.
			rows.Add(uint64(match.Offset))
		}
		return rows
	}
	if page := mustFind(t, table, indexed(t, table, request)); page.Exact || !slices.Equal(page.Matches, all[1:6]) {
		t.Errorf("got %+v, want %v", page, all[1:6])
	}
}

func TestAnIndexedSearchReleasesItsMemoryAndSeesCancellation(t *testing.T) {
	for _, r := range []recorded{named(t, "IVF_RQ l2"), named(t, "multi")} {
		table := r.open(t)
		request := indexed(t, table, Request{Column: "vector", Vector: r.queries[0], Metric: r.Metric, First: 5})
		ctx, meter := testtables.Metered(t)
		must(Find(ctx, scan.Selection{Table: table}, request))
		if usage := meter.Usage(); usage.Held != 0 || usage.Peak == 0 {
			t.Errorf("%s: %+v", r.Label, usage)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := Find(ctx, scan.Selection{Table: table}, request); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", r.Label, err)
		}
	}
}

func TestAScanAnswersIfThePartitionsDoNotFitInMemory(t *testing.T) {
	r := named(t, "IVF_FLAT cosine")
	table := r.open(t)
	request := indexed(t, table, Request{Column: "vector", Vector: r.queries[0], Metric: Cosine, First: 5})
	ctx, meter := testtables.Metered(t)
	meter.Refuse = func(_ testtables.Usage, bytes int64) error {
		if bytes > 600*24*4 { // The partitions hold the vectors as float32, and the table as float16.
			return errcode.New(errcode.LimitExceeded, "too much")
		}
		return nil
	}
	if page, err := Find(ctx, scan.Selection{Table: table}, request); err != nil || !page.Exact || len(page.Matches) != 5 {
		t.Errorf("got %+v, %v", page, err)
	}
}

// The files have no checksums, so a changed code goes unnoticed, and may only cost recall.
func TestADamagedIndexNeverGivesAWrongRow(t *testing.T) {
	folder, random := t.TempDir(), rand.New(rand.NewPCG(5, 6))
	if err := os.CopyFS(folder, os.DirFS(committed)); err != nil {
		t.Fatal(err)
	}
	for _, r := range readRecorded(t, folder) {
		whole := r.open(t)
		request := Request{Column: "vector", Vector: r.queries[0], Metric: r.Metric, First: 600}
		all := mustFind(t, whole, request).Matches
		request.First = 5
		for _, path := range must(filepath.Glob(filepath.Join(r.path, "_indices", must(whole.IndexSegments(t.Context()))[0].UUID, "*"))) {
			original := must(os.ReadFile(path))
			for trial := range 16 {
				damaged := slices.Clone(original)
				if trial == 0 {
					damaged = damaged[:len(damaged)/2]
				} else { // The odd trials aim at the metadata, which is at the end.
					damaged[len(damaged)-1-random.IntN(min(len(damaged), []int{1 << 30, 1500}[trial%2]))] ^= 1 << random.IntN(8)
				}
				writeFile(t, path, damaged)
				table := r.open(t)
				page, err := Find(t.Context(), scan.Selection{Table: table}, indexed(t, table, request))
				isWrong := func(m rank.Match) bool { return !slices.Contains(all, m) }
				if err != nil || len(page.Matches) != 5 || slices.ContainsFunc(page.Matches, isWrong) ||
					page.Exact && !slices.Equal(page.Matches, all[:5]) || trial == 0 && !page.Exact {
					t.Fatalf("%s, trial %d on %s: got %+v, %v", r.Label, trial, filepath.Base(path), page, err)
				}
			}
			writeFile(t, path, original)
		}
	}
}

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}
