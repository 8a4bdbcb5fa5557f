package fulltext

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func mustSearch(t *testing.T, table *lance.Table, r Request) rank.Page {
	t.Helper()
	page, err := Search(t.Context(), scan.Selection{Table: table}, r)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func offsetsOf(page rank.Page) []int64 {
	var offsets []int64
	for _, match := range page.Matches {
		offsets = append(offsets, match.Offset)
	}
	return offsets
}

// checkAnswers holds both ways of scoring to what reference.py recorded. A row's id is its offset.
func checkAnswers(t *testing.T, folder string) {
	t.Helper()
	var cases []struct {
		Text, Where string
		Scores      map[int64]float64
	}
	recorded, err := os.ReadFile(filepath.Join(folder, "answers.json"))
	if err = errors.Join(err, json.Unmarshal(recorded, &cases)); err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	table := testtables.OpenAt(t, filepath.Join(folder, "texts.lance"))
	for _, c := range cases {
		condition, err := expr.Compile(table, c.Where, nil, 64)
		if err != nil {
			t.Fatal(err)
		}
		request := Request{Text: c.Text, Columns: []string{"body"}, First: int(table.RowCount())}
		rows := scan.Selection{Table: table, Condition: condition}
		page, err := Search(t.Context(), rows, request)
		if err != nil {
			t.Fatal(err)
		}
		if len(page.Matches) != len(c.Scores) {
			t.Fatalf("%q: %d matches, want %d", c.Text, len(page.Matches), len(c.Scores))
		}
		for _, match := range page.Matches {
			if want := c.Scores[match.Offset]; math.Abs(match.Score-want) > 1e-4*want {
				t.Fatalf("%q: row %d scores %v, want %v", c.Text, match.Offset, match.Score, want)
			}
		}
		rescanned, err := searchKeeping(t.Context(), rows, request, 4)
		if err != nil || !slices.Equal(rescanned.Matches, page.Matches) {
			t.Fatalf("%q: a second scan ranks differently (%v)", c.Text, err)
		}
	}
}

func TestScoresEqualRecordedPylance(t *testing.T) { checkAnswers(t, "testdata") }

func TestScoresEqualPylance(t *testing.T) {
	folder := t.TempDir()
	testtables.Python(t, "testdata/reference.py", folder, "12000", "16")
	checkAnswers(t, folder)
}

func TestPagesJoinIntoTheRankingDespiteTies(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Path(t, "items"))
	whole := mustSearch(t, table, Request{Text: "red cat", First: 1000})
	var joined []rank.Match
	for request := (Request{Text: "red cat", First: 7}); ; request.After = &joined[len(joined)-1] {
		page := mustSearch(t, table, request)
		if joined = append(joined, page.Matches...); !page.HasMore {
			break
		}
	}
	if len(joined) < 100 || !slices.Equal(joined, whole.Matches) {
		t.Errorf("pages hold %d matches, and the whole ranking %d", len(joined), len(whole.Matches))
	}
}

func TestFindsWordsOfAnyScript(t *testing.T) {
	table := testtables.OpenAt(t, "testdata/texts.lance")
	for text, want := range map[string][]int64{
		"タワー": {0}, "猫": {1}, "可爱": {1}, "SCHONER strasse": {2}, "학교": {3}, "ไทย": {4}, "京都": nil, "?!": nil,
	} {
		if got := offsetsOf(mustSearch(t, table, Request{Text: text, First: 10})); !slices.Equal(got, want) {
			t.Errorf("%q finds %v, want %v", text, got, want)
		}
	}
}

func TestColumnsAddTheirScores(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Path(t, "items"))
	scores := func(columns ...string) map[int64]float64 {
		byOffset := map[int64]float64{}
		for _, match := range mustSearch(t, table, Request{Text: "blue dog", Columns: columns, First: 300}).Matches {
			byOffset[match.Offset] = match.Score
		}
		return byOffset
	}
	label, tags, both := scores("label"), scores("tags"), scores("tags", "label", "tags")
	if len(tags) != 75 || tags[3] == 0 {
		t.Errorf("%d rows have the tag blue, want every fourth", len(tags))
	}
	for offset := range table.RowCount() {
		if want := label[offset] + tags[offset]; math.Abs(both[offset]-want) > 1e-12 {
			t.Fatalf("row %d scores %v, want %v", offset, both[offset], want)
		}
	}
}

func TestSearchesInsideStructs(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Path(t, "blobs_nested"))
	for _, columns := range [][]string{nil, {"download"}, {"download.error"}} {
		if got := offsetsOf(mustSearch(t, table, Request{Text: "404", Columns: columns, First: 5})); !slices.Equal(got, []int64{2}) {
			t.Errorf("%v: found %v", columns, got)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Path(t, "items"))
	var many strings.Builder
	for i := range maxTerms + 1 {
		fmt.Fprintf(&many, "w%d ", i)
	}
	for _, test := range []struct {
		request Request
		code    errcode.Code
		says    string
	}{
		{Request{Text: " "}, errcode.BadInput, "empty"},
		{Request{Text: "cat", First: -1}, errcode.BadInput, "negative"},
		{Request{Text: "cat", Columns: []string{}}, errcode.BadInput, "columns is empty"},
		{Request{Text: "cat", Columns: []string{"text", "size"}}, errcode.BadInput, `"size" holds no strings`},
		{Request{Text: "cat", Columns: []string{"lable"}}, errcode.NotFound, "label"},
		{Request{Text: many.String()}, errcode.LimitExceeded, "1024"},
		{Request{Text: `"` + strings.Repeat("a ", maxTerms+1)}, errcode.LimitExceeded, "in quotes"},
	} {
		_, err := Search(t.Context(), scan.Selection{Table: table}, test.request)
		if err == nil || errcode.Of(err) != test.code || !strings.Contains(err.Error(), test.says) {
			t.Errorf("got %v, want %s saying %q", err, test.code, test.says)
		}
	}
}

func TestCancellationStopsTheSearch(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Path(t, "items"))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Search(ctx, scan.Selection{Table: table}, Request{Text: "cat", First: 1}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
