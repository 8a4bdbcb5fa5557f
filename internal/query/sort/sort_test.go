package sort

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func steps(t *testing.T, where string) scan.Selection {
	table := testtables.OpenAt(t, "../testdata/steps.lance")
	return scan.Selection{Table: table, Condition: must(expr.Compile(table, where, nil, 64))}
}

func collect(t *testing.T, job *sortJob) (all []uint64) {
	t.Helper()
	for part, err := range job.stream(t.Context(), job.rows.Table.RowCount()) {
		all = append(all, must(part, err)...)
	}
	return all
}

// Tiny limits force spills and thinned samples, and no margin makes the sample miss. Package query checks the
// answers under the default limits.
func TestLimitsChangeNoAnswer(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	spills := t.TempDir()
	t.Setenv("TMPDIR", spills)
	random := rand.New(rand.NewPCG(1, 2))
	for _, where := range []string{"", "step < 50", "id % 500 = 7", "id > 39990 OR id = 12345", "id < 0", "false"} {
		for _, order := range [][]Order{{{"id", true}}, {{"step", false}}, {{"name", true}, {"step", false}}} {
			job := must(newSortJob(steps(t, where), order))
			want := collect(t, job)
			for _, job.sortLimits = range []sortLimits{{30_000, 1, 4000, 4}, {1 << 20, 1, 500, 0}} {
				skip := random.IntN(len(want) + 1)
				end := min(skip+100, len(want))
				page := must(job.page(t.Context(), scan.PageRequest{Skip: int64(skip), First: 100}))
				if !slices.Equal(page.Offsets, want[skip:end]) || page.HasNext != (end < len(want)) || page.HasPrevious != (skip > 0) || page.Total != int64(len(want)) {
					t.Errorf("%q %v %v: the page from %d differs", where, order, job.sortLimits, skip)
				}
				if !slices.Equal(collect(t, job), want) {
					t.Errorf("%q %v %v: the stream differs", where, order, job.sortLimits)
				}
			}
		}
	}
	if left := must(os.ReadDir(spills)); len(left) > 0 {
		t.Errorf("%d temporary files are left", len(left))
	}
}

func TestADeepPageNeedsNoTemporaryFileButALargeStreamDoes(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	t.Setenv("TMPDIR", absent)
	t.Setenv("TMP", absent)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	job := must(newSortJob(steps(t, ""), []Order{{"step", false}}))
	job.sortLimits = sortLimits{memory: 400_000, deepRank: 1000, sampleRows: 4000, deviations: 4}
	if page, err := job.page(t.Context(), scan.PageRequest{Skip: 36_000, First: 10}); err != nil || len(page.Offsets) != 10 {
		t.Errorf("got %d rows, %v", len(page.Offsets), err)
	}
	for _, err := range job.stream(t.Context(), job.rows.Table.RowCount()) {
		if errcode.Of(err) != errcode.Unavailable || strings.Contains(err.Error(), absent) {
			t.Errorf("got %v; want UNAVAILABLE without the path", err)
		}
	}
}
