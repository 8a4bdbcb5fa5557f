package query

import (
	"math"
	"slices"
	"testing"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func searchCaptions(t *testing.T, s TextSearch) (Page, cost.Report) {
	ctx, meter, err := cost.Start(t.Context(), cost.Hooks{})
	defer must(meter, err).Finish()
	return must(viewOf(testtables.OpenAt(t, "testdata/captions.lance")).Search(ctx, s, Range{First: 10})), meter.Report()
}

func TestSearchFollowsTheIndex(t *testing.T) {
	for _, c := range []struct {
		search  TextSearch
		want    []uint64
		scanned bool
	}{
		{search: TextSearch{Text: "dog"}, want: []uint64{0, 1}},
		{search: TextSearch{Text: "run"}, want: []uint64{0, 1}},
		{search: TextSearch{Text: "beaches"}, want: []uint64{0, 7}},
		{search: TextSearch{Text: "the beach"}, want: []uint64{0, 7}},
		{search: TextSearch{Text: "the"}},
		{search: TextSearch{Text: `"new york"`}, want: []uint64{3}},
		{search: TextSearch{Text: `“new york” cats`}, want: []uint64{2, 3}},
		{search: TextSearch{Text: `"kings of spain`}, want: []uint64{5}},
		{search: TextSearch{Text: `"king spain"`}},
		{search: TextSearch{Text: `"like beach"`}, want: []uint64{7}},
		{search: TextSearch{Text: "mountai"}},
		{search: TextSearch{Text: "mountai", Prefix: true}, want: []uint64{5}},
		{search: TextSearch{Text: "runni", Prefix: true}, want: []uint64{0, 1}},
		{search: TextSearch{Text: `"new yo`, Prefix: true}, want: []uint64{3, 7}},
		{search: TextSearch{Text: `"king o`, Prefix: true}, want: []uint64{5}},
		{search: TextSearch{Text: "タワー"}, want: []uint64{6}, scanned: true},
		{search: TextSearch{Text: "🎉"}, want: []uint64{6}, scanned: true},
		{search: TextSearch{Text: "dog the", NoIndex: true}, want: []uint64{1, 2, 5}, scanned: true},
	} {
		for _, column := range []string{"positions", "plain"} {
			c.search.Columns, c.search.Count = []string{column}, true
			page, report := searchCaptions(t, c.search)
			slices.Sort(page.Offsets)
			if !slices.Equal(page.Offsets, c.want) || page.Total != int64(len(c.want)) {
				t.Errorf("%+v finds %v and counts %d, want %v", c.search, page.Offsets, page.Total, c.want)
			}
			if page.Exact != c.scanned || slices.Equal(report.Indices, []string{column + "_idx"}) == c.scanned {
				t.Errorf("%+v: exact is %t, and the indices are %v", c.search, page.Exact, report.Indices)
			}
		}
	}
}

func TestAPrefixRanksTheWordItselfFirst(t *testing.T) {
	for _, column := range []string{"plain", "unindexed"} {
		page, _ := searchCaptions(t, TextSearch{Text: "york", Prefix: true, Columns: []string{column}})
		if len(page.Offsets) != 3 || page.Offsets[2] != 7 || page.Total != -1 {
			t.Errorf("%s: got %+v", column, page)
		}
	}
}

func TestScannedColumnsAddToAnIndexedOne(t *testing.T) {
	scores := func(columns ...string) (byOffset [8]float64) {
		page, _ := searchCaptions(t, TextSearch{Text: "dogs the", Columns: columns, Count: true})
		if page.Total != int64(len(page.Offsets)) {
			t.Errorf("%v: %d rows are counted as %d", columns, len(page.Offsets), page.Total)
		}
		for i, offset := range page.Offsets {
			byOffset[offset] = page.Scores[i]
		}
		return byOffset
	}
	indexed, scanned, all := scores("plain"), scores("unindexed"), scores("unindexed", "plain", "dutch")
	if dutch := scores("dutch"); dutch != scanned || indexed[1] == 0 || scanned[2] == 0 {
		t.Fatalf("indexed %v, scanned %v, and in a language without a stemmer %v", indexed, scanned, dutch)
	}
	for offset, score := range all {
		if want := indexed[offset] + 2*scanned[offset]; math.Abs(score-want) > 1e-12 {
			t.Errorf("row %d scores %v, want %v", offset, score, want)
		}
	}
}
