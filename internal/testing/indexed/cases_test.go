package indexed

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/lance"
)

// description is a case.json: see generator/searches.py.
type description struct {
	Seed           uint64
	Table, Format  string
	Writers, Steps []string
	Snapshots      []snapshot
}

type snapshot struct {
	At lance.At
	// Reader is the release of pylance that answered.
	Reader  string
	Columns []column
	Texts   []textSearch
	Vectors []vectorSearch
}

type column struct {
	Name, Type string
	// Literals are values in SQL, for a column that conditions may name.
	Literals []string
	// Index is the name of its index, or empty if it has none in this version.
	Index, Kind string
	Options     struct {
		Metric        string
		Tokenizer     string `json:"base_tokenizer"`
		Language      string
		BlockSize     int `json:"block_size"`
		FormatVersion int `json:"format_version"`
		RowsPerZone   int `json:"rows_per_zone"`
	}
}

func (s snapshot) column(name string) column {
	return s.Columns[slices.IndexFunc(s.Columns, func(c column) bool { return c.Name == name })]
}

func (s snapshot) isSearched(c column) bool {
	return slices.ContainsFunc(s.Texts, func(search textSearch) bool { return search.Column == c.Name }) ||
		slices.ContainsFunc(s.Vectors, func(search vectorSearch) bool { return search.Column == c.Name })
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// eachCase runs a parallel subtest for each case in a folder.
func eachCase(t *testing.T, root string, test func(t *testing.T, folder string, described description)) {
	files := must(filepath.Glob(filepath.Join(root, "*", "case.json")))(t)
	if len(files) == 0 {
		t.Fatalf("no cases in %s", root)
	}
	for _, file := range files {
		folder := filepath.Dir(file)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			var d description
			must(true, json.Unmarshal(must(os.ReadFile(file))(t), &d))(t)
			t.Logf("%s: format %s by pylance %v, then %v", folder, d.Format, d.Writers, d.Steps)
			test(t, folder, d)
		})
	}
}

// A source asks questions of one version of a table, each in a transaction of its own.
type source struct {
	config query.Config
	table  string
	at     lance.At
}

func openSource(t *testing.T, root string, options catalog.Options, table string, at lance.At) source {
	tables := must(catalog.New(root, options))(t)
	t.Cleanup(func() { _ = tables.Close() })
	return source{query.Config{Catalog: tables, Limits: limits.Default()}, table, at}
}

func (s source) withoutIndices() source {
	s.config.NoIndices = true
	return s
}

// A question is asked of the rows that meet its condition.
type question struct {
	where string
	find  func(context.Context, *query.View) (query.Page, error)
}

type answer struct {
	query.Page
	cost cost.Report
}

// hang is the time after which a question is taken to have no end.
const hang = 2 * time.Minute

func (s source) ask(t *testing.T, q question) (a answer, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), hang)
	defer cancel()
	ctx, meter, err := cost.Start(ctx, cost.Hooks{})
	if err != nil {
		return a, err
	}
	defer meter.Finish()
	view, err := query.Begin(s.config, role.User{}).Open(ctx, s.table, s.at)
	if err == nil {
		view, err = view.Where(ctx, q.where, expr.Filter{})
	}
	if err == nil {
		a.Page, err = q.find(ctx, view)
	}
	if ctx.Err() != nil {
		t.Fatalf("where %q: no answer within %v", q.where, hang)
	}
	a.cost = meter.Report()
	return a, err
}

func (s source) view(t *testing.T) *query.View {
	return must(query.Begin(s.config, role.User{}).Open(t.Context(), s.table, s.at))(t)
}

// ids returns the column id, by which pylance's answers name rows.
func (s source) ids(t *testing.T) []int64 {
	view := s.view(t)
	offsets := make([]uint64, view.Lance().RowCount())
	for i := range offsets {
		offsets[i] = uint64(i)
	}
	rows := must(view.Take(t.Context(), query.Keys{Kind: query.ByOffset, Values: offsets}, must(view.Lance().Select("id"))(t)...))(t)
	return rows.Column(0).(*array.Int64).Int64Values()
}

// allPages follows a sequence to its end, in pages of some size, and joins them.
func allPages(size int, page func(query.Range) (query.Page, error)) (all query.Page, err error) {
	for r := (query.Range{First: size}); ; {
		next, err := page(r)
		all.Offsets, all.Scores = append(all.Offsets, next.Offsets...), append(all.Scores, next.Scores...)
		if err != nil || !next.HasNext || len(next.Offsets) == 0 || len(all.Offsets) > maxRows {
			return all, err
		}
		r.After = new(next.Position(len(next.Offsets) - 1))
	}
}

// maxRows is more than any case has. It ends a sequence of pages that goes round in a circle.
const maxRows = 100_000
