package export

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func (s *server) post(t *testing.T, contentType, body string) (status int, answer string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.base+PostRoute, strings.NewReader(body))
	must(t, err)
	r.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

// hashes are n of them, which DEFLATE can no more than halve.
func hashes(n int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i))))
	}
	return texts
}

func TestPostedExports(t *testing.T) {
	s := serve(t, testtables.Dir(t), tinyLimits)
	long := `"filter": {"or": [{"column": "id", "eq": 7}, {"column": "label", "in": ["` + strings.Join(hashes(10_000), `","`) + `"]}]}`
	for arguments, want := range map[string]string{
		`"where": "id < 3", "orderBy": [{"column": "id", "descending": true}], "first": 2`: "id 2 1",
		`"offsets": [250, 3, 250, "0"]`: "id 250 3 250 0",
		`"rowIds": ["4294967297", 2]`:   "id 101 2",
		`"addresses": [4294967297]`:     "id 101",
		`"offsets": []`:                 "id",
		long:                            "id 7",
	} {
		status, got := s.post(t, "application/json", `{"table": "items", "format": "CSV", "columns": ["id"], "rowId": false, `+arguments+`}`)
		if got = strings.Join(strings.Fields(got), " "); status != http.StatusOK || got != want {
			t.Errorf("%.80s: %d %.200s, want %s", arguments, status, got, want)
		}
	}
}

func TestBadPostsAreRefused(t *testing.T) {
	s := serve(t, testtables.Dir(t), defaultLimits)
	const items = `{"table": "items", `
	for body, says := range map[string]string{
		``:                          "must be a JSON object",
		`[]`:                        "must be a JSON object",
		`{}`:                        "names no table",
		`{"table": "items"} {}`:     "text after",
		`{"table": "absent"}`:       "NOT_FOUND",
		items + `"version": 99}`:    "NOT_FOUND",
		items + `"were": "id = 1"}`: `unknown field \"were\"`,
		items + `"where": 1}`:       "where cannot be a JSON number",
		items + `"computed": [{"name": "a", "expression": "idd * 2"}]}`:                              "idd",
		items + `"computed": [{"name": "a", "expression": "id"}, {"name": "a", "expression": "1"}]}`: "name of its own",
		items + `"format": "XLS"}`:                                     "must be one of",
		items + `"binary": "x"}`:                                       "must be one of",
		items + `"offsets": [-1]}`:                                     "whole number",
		items + `"offsets": [null]}`:                                   "whole number",
		items + `"offsets": [1, 300]}`:                                 "none whose _rowoffset is 300",
		items + `"rowIds": [1000]}`:                                    "none whose _rowid is 1000",
		items + `"rowIds": [], "offsets": []}`:                         "only one of",
		items + `"offsets": [1], "first": 1}`:                          "cannot also have",
		items + `"columns": [], "rowId": false}`:                       "no column",
		items + `"filter": {"column": "id", "equals": 1}}`:             "not an operator",
		items + `"where": "` + strings.Repeat("NOT ", 200) + `true"}`:  "max-depth",
		items + `"offsets": [` + strings.Repeat("0,", 10_000) + `0]}`:  "max-take-keys",
		items + `"where": "` + strings.Repeat(" ", 1<<20) + `id = 1"}`: "max-body-bytes",
	} {
		if status, got := s.post(t, "application/json", body); status/100 != 4 || !strings.Contains(got, says) {
			t.Errorf("%.80s: %d %.200s, want it to say %s", body, status, got, says)
		}
	}
	if status, _ := s.post(t, "text/plain", `{"table": "items"}`); status != http.StatusUnsupportedMediaType {
		t.Errorf("a form's post got %d", status)
	}
	wantError(t, s.base+PostRoute, http.StatusMethodNotAllowed, "POST")
}
