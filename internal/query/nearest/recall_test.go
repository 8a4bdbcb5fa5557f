package nearest

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/query/nearest/ivf"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// recorded is one of the indices that testdata/indices.py wrote, with the rows that pylance found through it.
type recorded struct {
	Label, Kind string
	Metric      Metric
	Version     int64
	Found       []struct {
		Probes, Refine int
		IDs            [][]int64 // for each query; a row's id is its offset
	}

	path    string
	queries [][]float64
}

func readRecorded(t testing.TB, folder string) (all []recorded) {
	t.Helper()
	var tables []struct {
		Table   string
		Queries [][]float64
		Indices []recorded
	}
	text, err := os.ReadFile(filepath.Join(folder, "answers.json"))
	if err = errors.Join(err, json.Unmarshal(text, &tables)); err != nil || len(tables) == 0 {
		t.Fatalf("%d tables: %v", len(tables), err)
	}
	for _, table := range tables {
		for _, r := range table.Indices {
			r.Label, r.path, r.queries = table.Table+" "+r.Label, filepath.Join(folder, table.Table+".lance"), table.Queries
			all = append(all, r)
		}
	}
	return all
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r recorded) open(t testing.TB) *lance.Table {
	reader := lance.NewReader(lance.Options{})
	t.Cleanup(func() { _ = reader.Close() })
	return must(reader.Open(t.Context(), must(lance.CleanLocation(r.path)), lance.At{Version: r.Version}))
}

// indexed lets a request use the table's indices.
func indexed(t testing.TB, table *lance.Table, r Request) Request {
	r.Segments = must(table.IndexSegments(t.Context()))
	return r
}

func (r recorded) isLegacy() bool { return strings.Contains(r.Label, "legacy") }

// checkRecall allows each index to miss slack rows that pylance finds, and all of them together none.
func checkRecall(t *testing.T, folder string, slack int) {
	lead := 0
	defer func() {
		if lead < 0 {
			t.Errorf("in all, pylance finds %d more", -lead)
		}
	}()
	for _, r := range readRecorded(t, folder) {
		if r.isLegacy() {
			continue
		}
		table := r.open(t)
		d := must(ivf.Describe(t.Context(), must(table.IndexSegments(t.Context()))[0]))
		if d.Kind != r.Kind || Metric(d.Metric) != r.Metric || d.UnusedBecause != "" {
			t.Errorf("%s is described as %+v", r.Label, d)
			continue
		}
		for _, setting := range r.Found {
			var ours, theirs int
			for i, query := range r.queries {
				request := Request{Column: "vector", Vector: query, Metric: Auto, First: int(table.RowCount())}
				all := mustFind(t, table, request).Matches
				request.First, request.Probes, request.Refine = 10, &setting.Probes, &setting.Refine
				page := mustFind(t, table, indexed(t, table, request))
				if page.Exact || !page.HasMore || len(page.Matches) != 10 {
					t.Fatalf("%s: got %+v", r.Label, page)
				}
				for _, match := range page.Matches {
					if !slices.Contains(all, match) {
						t.Fatalf("%s: %+v is not a row with its exact distance", r.Label, match)
					}
				}
				// A row that ties with the tenth is as good as it.
				for _, match := range slices.DeleteFunc(slices.Clone(all), func(m rank.Match) bool { return m.Score > all[9].Score }) {
					if slices.Contains(page.Matches, match) {
						ours++
					}
					if slices.Contains(setting.IDs[i], match.Offset) {
						theirs++
					}
				}
			}
			report := t.Logf
			if lead += ours - theirs; ours+slack < theirs {
				report = t.Errorf
			}
			report("%s, %d probes, refined %d times: found %d of %d, and pylance %d", r.Label, setting.Probes, setting.Refine, ours, 10*len(r.queries), theirs)
		}
	}
}

func TestRecallIsAtLeastThatRecorded(t *testing.T) {
	for _, release := range []string{"0.38", "4", "15"} {
		t.Run(release, func(t *testing.T) { checkRecall(t, filepath.Join("testdata/indexed", release), 0) })
	}
}

func TestRecallIsAtLeastPylances(t *testing.T) {
	folder := t.TempDir()
	testtables.Python(t, "testdata/indices.py", folder, "full")
	checkRecall(t, folder, 2) // The writer trains with a seed of its own, and rounds its estimates, so it may be lucky.
}
