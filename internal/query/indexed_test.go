package query

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// indexedTable opens a table that testdata/scripts/scalar_indices.py wrote.
func indexedTable(t testing.TB, name string, at lance.At) *lance.Table {
	reader := lance.NewReader(lance.Options{Allow: func(string) bool { return true }})
	t.Cleanup(func() { _ = reader.Close() })
	return must(reader.Open(t.Context(), testtables.Testdata(t, "scalar_indices", name+".lance"), at))
}

// viewWith is a view that knows only these segments.
func viewWith(t testing.TB, table *lance.Table, segments []*lance.IndexSegment, sql string) *View {
	t.Helper()
	tx := Begin(Config{Limits: limits.Default()}, role.User{})
	v, err := must(tx.OpenWith(t.Context(), "table", lance.At{}, func() (*lance.Table, error) { return table, nil })).Where(t.Context(), sql, nil)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	v.listed.Do(func() { v.indexSegments = segments })
	return v
}

func costOf(t testing.TB, job func(context.Context)) cost.Report {
	ctx, meter, _ := cost.Start(t.Context(), cost.Hooks{})
	job(ctx)
	return meter.Report()
}

// drawTerm draws a test of a column that suits its type.
func drawTerm(r *rand.Rand, column *lance.Column) string {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	t, name := columnar.TypeOf(column), column.Path
	if t.Kind == columnar.List {
		t = *t.Item
	}
	value := func() string {
		switch t.Kind {
		case columnar.Bool:
			return pick("true", "false")
		case columnar.Text:
			return pick("''", "'a'", "'ab'", "'abc'", "'cat'", "'Cat'", "'b'", "'żółć'")
		case columnar.Binary:
			return pick("X'0000'", "X'6162'", "X'ff'", "X'ff00'", "X'ffff'")
		case columnar.Date, columnar.Timestamp:
			return pick("'1970-01-01'", "'1970-01-02'", "'1970-01-01 00:00:00.0015Z'", "'1970-01-01 00:00:01Z'", "'1969-12-31 12:00'")
		default:
			return pick("0", "-0.0", "0.1", "2", "2.25", "2.5", "3", "-1.5", "-200", "11", "22", "40", "9223372036854775808", "1e300", "CAST('NaN' AS DOUBLE)")
		}
	}
	forms := []string{"%[1]s IS NULL", "%[1]s IS NOT NULL"}
	if columnar.TypeOf(column).Kind == columnar.List {
		forms = append(forms, "array_has(%[1]s, %[2]s)", "array_has_any(%[1]s, [%[2]s, %[3]s])", "array_has_all(%[1]s, [%[2]s, %[3]s])",
			"array_has(%[1]s, %[3]s)", "array_has_any(%[1]s, [%[2]s, NULL])", "array_length(%[1]s) = 1")
	} else {
		forms = append(forms, "%[1]s = %[2]s", "%[1]s != %[2]s", "%[1]s < %[2]s", "%[1]s <= %[2]s", "%[2]s < %[1]s", "%[1]s >= %[2]s",
			"%[1]s BETWEEN %[2]s AND %[3]s", "%[1]s IN (%[2]s, %[3]s)", "%[1]s NOT IN (%[2]s, %[3]s)", "%[1]s IN (%[2]s, %[3]s, NULL)")
	}
	switch columnar.TypeOf(column).Kind {
	case columnar.Bool:
		forms = append(forms, "%[1]s", "%[1]s IS FALSE", "%[1]s IS NOT TRUE")
	case columnar.Text:
		forms = append(forms, "starts_with(%[1]s, %[2]s)", "ends_with(%[1]s, %[2]s)", "contains(%[1]s, %[2]s)", "%[1]s LIKE %[2]s", "lower(%[1]s) = %[2]s",
			"%[1]s LIKE 'ca%%log'", "%[1]s LIKE 'a_%%'", "%[1]s ILIKE '%%kiss%%'", "%[1]s ILIKE 'CAT%%'", "contains(%[1]s, 'xyz9')", "contains(%[1]s, 'é llo')")
	}
	return fmt.Sprintf(pick(forms...), name, value(), value())
}

func drawCondition(r *rand.Rand, columns []*lance.Column, depth int) string {
	if depth == 0 || r.IntN(3) == 0 {
		return drawTerm(r, columns[r.IntN(len(columns))])
	}
	forms := []string{"(%s AND %s)", "(%s OR %s)", "(%s AND %s)", "(%s OR %s)", "NOT (%[1]s)", "(%[1]s) IS NOT TRUE", "(%[1]s) IS TRUE"}
	return fmt.Sprintf(forms[r.IntN(len(forms))], drawCondition(r, columns, depth-1), drawCondition(r, columns, depth-1))
}

// agreesWithTheScan compares counts and pages with and without the segments, and returns the indices that answered.
func agreesWithTheScan(t *testing.T, table *lance.Table, segments []*lance.IndexSegment, rounds int) []string {
	t.Helper()
	var columns, ordered []*lance.Column
	for _, s := range segments {
		if columns = append(columns, s.Column); s.Type == "BTREE" {
			ordered = append(ordered, s.Column)
		}
	}
	r := rand.New(rand.NewPCG(uint64(table.Version()), uint64(len(segments))))
	return costOf(t, func(ctx context.Context) {
		for round := range rounds {
			sql := drawCondition(r, columns, round%4)
			var order []sort.Order
			if len(ordered) > 0 && r.IntN(2) == 0 {
				order = []sort.Order{{Column: ordered[r.IntN(len(ordered))].Path, Descending: r.IntN(2) == 0}, {Column: "_rowoffset", Descending: true}}[:1+r.IntN(3)/2]
				sql = []string{"", sql}[r.IntN(2)]
			}
			indexed, scanned := viewWith(t, table, segments, sql), viewWith(t, table, nil, sql)
			all := must(scanned.Rows(ctx, order, Range{First: 1000}, 0)).Offsets
			if got := must(indexed.Count(ctx)); got != int64(len(all)) {
				t.Fatalf("%s: the count is %d, and a scan's %d", sql, got, len(all))
			}
			for try := range 5 {
				page, skip := Range{First: []int{1000, 3, r.IntN(20), r.IntN(20), r.IntN(20)}[try], Backward: try > 2}, int64(0)
				if try == 1 {
					skip = int64(r.IntN(len(all) + 2))
				}
				if (try == 2 || try == 4) && len(all) > 0 {
					page.After = &Position{Offset: all[r.IntN(len(all))]}
				}
				got, want := must(indexed.Rows(ctx, order, page, skip)), must(scanned.Rows(ctx, order, page, skip))
				if !slices.Equal(got.Offsets, want.Offsets) || got.HasNext != want.HasNext || got.HasPrevious != want.HasPrevious || got.Total >= 0 && got.Total != int64(len(all)) {
					t.Fatalf("%s, by %v, %+v, skip %d:\n got %+v\nwant %+v", sql, order, page, skip, got, want)
				}
			}
		}
	}).Indices
}

func TestEachIndexOfEachTypeAgreesWithTheScan(t *testing.T) {
	testtables.Long(t)
	table := indexedTable(t, "types", lance.At{})
	for _, s := range must(table.IndexSegments(t.Context())) {
		t.Run(s.Name, func(t *testing.T) {
			used, unusedBecause := agreesWithTheScan(t, table, []*lance.IndexSegment{s}, 50), must(index.Describe(t.Context(), s)).UnusedBecause
			// The writer gives fixed-size binary no bounds, so its zones are seldom ruled out.
			if unread := s.Type == "BLOOMFILTER"; unread != (len(used) == 0) && s.Name != "bytes_zonemap" || unread != strings.Contains(unusedBecause, "BLOOMFILTER") {
				t.Errorf("%v answered, and the reason for not using it is %q", used, unusedBecause)
			}
		})
	}
	agreesWithTheScan(t, table, must(table.IndexSegments(t.Context())), 300)
}

// indicesInUse asks a question of each index of a history.
func indicesInUse(t *testing.T, table *lance.Table, segments []*lance.IndexSegment) []string {
	return costOf(t, func(ctx context.Context) {
		for _, sql := range []string{"score = 2", "label = 'a'", "array_has(tags, 'a')", "zoned = 1", "contains(text, 'log')"} {
			must(viewWith(t, table, segments, sql).Count(ctx))
		}
	}).Indices
}

func TestEachVersionOfEachHistoryAgreesWithTheScan(t *testing.T) {
	testtables.Long(t)
	for _, location := range must(filepath.Glob(testtables.Testdata(t, "scalar_indices") + "/history*")) {
		name := strings.TrimSuffix(filepath.Base(location), ".lance")
		const firstWithAllIndices = 7
		for version := int64(firstWithAllIndices); version <= indexedTable(t, name, lance.At{}).Version(); version++ {
			t.Run(fmt.Sprint(name, " ", version), func(t *testing.T) {
				table := indexedTable(t, name, lance.At{Version: version})
				segments := must(table.IndexSegments(t.Context()))
				agreesWithTheScan(t, table, segments, 40)
				used := indicesInUse(t, table, segments)
				for _, s := range segments {
					reason := must(index.Describe(t.Context(), s)).UnusedBecause
					if reason != "" || len(s.Covered()) > 0 && s.Type != "ZONEMAP" && !slices.Contains(used, s.Name) {
						t.Errorf("%s did not answer: %s", s.Name, reason)
					}
				}
			})
		}
	}
}

func TestStaleEntriesOfOldWritersAreNotBelieved(t *testing.T) {
	testtables.Long(t)
	for name, wantUsed := range map[string][]string{
		"shifted_by_0.38.3": nil,
		"emptied_by_10.0.0": nil,
		"stale_by_0.38.3":   {"tags_label_list", "text_ngram"},
		"stale_by_4.0.2":    {"score_btree", "tags_label_list", "text_ngram"},
		"stale_by_10.0.0":   {"label_bitmap", "score_btree", "tags_label_list", "text_ngram"},
	} {
		table := indexedTable(t, name, lance.At{})
		segments := must(table.IndexSegments(t.Context()))
		agreesWithTheScan(t, table, segments, 150)
		if used := indicesInUse(t, table, segments); !slices.Equal(used, wantUsed) {
			t.Errorf("%s: %v answered", name, used)
		}
		for _, s := range segments {
			if reason := must(index.Describe(t.Context(), s)).UnusedBecause; s.Type != "ZONEMAP" && strings.Contains(reason, "old") == slices.Contains(wantUsed, s.Name) {
				t.Errorf("%s: the reason for not using %s is %q", name, s.Name, reason)
			}
		}
	}
}

// From a bucket, look-ups run at once and deletions are fetched ahead.
func TestIndicesInABucketAgreeWithTheScan(t *testing.T) {
	reader := lance.NewReader(lance.Options{Remote: testtables.NewFolderStore(t, testtables.Testdata(t, "scalar_indices"))})
	t.Cleanup(func() { _ = reader.Close() })
	for name, version := range map[string]int64{"history_deferred": 14, "history_stable": 10, "segments": 0} {
		table := must(reader.Open(t.Context(), testtables.Bucket+"/"+name+".lance", lance.At{Version: version}))
		if used := agreesWithTheScan(t, table, must(table.IndexSegments(t.Context())), 80); len(used) < 2 {
			t.Errorf("%s: only %v answered", name, used)
		}
	}
}

func TestSegmentsOfOneNameAnswerTogetherAlsoWhenBorrowed(t *testing.T) {
	testtables.Long(t)
	for _, table := range []*lance.Table{
		indexedTable(t, "segments", lance.At{}), indexedTable(t, "segments", lance.At{Branch: "side"}), indexedTable(t, "clone", lance.At{}),
	} {
		segments := must(table.IndexSegments(t.Context()))
		if used := agreesWithTheScan(t, table, segments, 300); len(segments) != 4 || !reflect.DeepEqual(used, []string{"label_bitmap", "score_btree"}) {
			t.Errorf("%s has %d segments, and %v answered", table.Dir(), len(segments), used)
		}
	}
}
