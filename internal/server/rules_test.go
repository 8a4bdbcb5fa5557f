package server

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

const jwtSecret = "a secret of thirty-two bytes or more"

func withSecret(s *setup) { s.Settings.JWT.JWTSecret, s.Settings.Token = jwtSecret, "admin" }

func withConfig(t *testing.T, text string) func(*setup) {
	file := filepath.Join(t.TempDir(), "lanceql.yaml")
	must(t, os.WriteFile(file, []byte(text), 0o600))
	return func(s *setup) { s.configFile = file }
}

// sign gives a token that lasts an hour, unless the claims say otherwise.
func sign(t testing.TB, claims map[string]any) string {
	all := jwt.MapClaims{"exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, all).SignedString([]byte(jwtSecret))
	must(t, err)
	return token
}

func bearer(token string) []string {
	if token == "" {
		return []string{"Content-Type", "application/json"}
	}
	return []string{"Content-Type", "application/json", "Authorization", "Bearer " + token}
}

// as posts a query with a token, which may be empty.
func (s *running) as(token, path, format string, args ...any) reply {
	s.t.Helper()
	body, err := json.Marshal(map[string]string{"query": fmt.Sprintf(format, args...)})
	must(s.t, err)
	return s.postBody(token, path, string(body))
}

func (s *running) postBody(token, path, body string) reply {
	s.t.Helper()
	r, err := try(s.t.Context(), http.MethodPost, s.URL()+path, body, bearer(token)...)
	must(s.t, err)
	return r
}

func (r reply) has(t *testing.T, path, want string) reply {
	t.Helper()
	if got := r.at(path); got != want {
		t.Errorf("%s is %s, want %s, in %.500s", path, got, want, r.body)
	}
	return r
}

func (r reply) fails(t *testing.T, code string) reply {
	t.Helper()
	return r.has(t, "errors.0.extensions.code", code)
}

// keyID makes by hand the id of a row with a key.
func keyID(table, columns, values string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(strings.Join([]string{"2", table, "", columns, values}, "\x00")))
}

// diaries has ann's rows at the even ids and bob's at the odd.
const diaries = `
import sys, lance, pyarrow as pa
path, step = sys.argv[1] + "/diaries.lance", sys.argv[2]
def rows(ids):
    return pa.table({"id": list(ids), "owner": ["bob" if i % 2 else "ann" for i in ids], "text": [f"entry {i}" for i in ids], "pin": [i * 7 for i in ids]})
if step == "write":
    table = lance.write_dataset(rows(range(int(sys.argv[3]))), path)
    table.create_scalar_index("owner", "BITMAP")
    table.create_scalar_index("pin", "BTREE")
    table.tags.create("old", 1)
    table.create_branch("side")
else:
    table = lance.dataset(path)
    exec(step)
`

const ownDiaries = `
tables: {diaries: {key: id}}
roles:
  user: {diaries: {columns: [id, owner, text], filter: {column: owner, eq: {claim: sub}}}}
  pinned: {diaries: {columns: [text], filter: {column: pin, in: [{claim: pin}, 7]}}}
`

// serveDiaries also gives ann's and bob's tokens, and what runs Python on the table.
func serveDiaries(t *testing.T, rows int) (s *running, ann, bob string, commit func(string)) {
	folder := t.TempDir()
	testtables.Python(t, diaries, folder, "write", fmt.Sprint(rows))
	s = start(t, folder, withSecret, withKeys("k"), withConfig(t, ownDiaries))
	return s, sign(t, map[string]any{"sub": "ann"}), sign(t, map[string]any{"sub": "bob"}), func(step string) { testtables.Python(t, diaries, folder, step) }
}

const diaryPage = `{ table(name: "diaries") { rows(first: 2, %s) { pageInfo { endCursor } nodes { id n: value(column: "id") } } } }`

func TestAnotherUsersCursorsIdsAndQueriesShowNothing(t *testing.T) {
	t.Parallel()
	s, ann, bob, _ := serveDiaries(t, 10)
	for _, order := range []string{"", `orderBy: {column: "text"}`} {
		bobs := s.as(bob, "/graphql", diaryPage, order).has(t, "data.table.rows.nodes.1.n", "3")
		s.as(ann, "/graphql", diaryPage, fmt.Sprintf("after: %q, %s", bobs.at("data.table.rows.pageInfo.endCursor"), order)).fails(t, "BAD_INPUT")
		s.as(ann, "/graphql", `{ node(id: %q) { id } }`, bobs.at("data.table.rows.nodes.0.id")).has(t, "data.node", "<nil>").has(t, "errors", "<nil>")
	}
	s.as(ann, "/graphql/typed", `{ node(nodeId: %q) { ... on DiariesRow { text } } }`, keyID("diaries", `["id"]`, "[2]")).has(t, "data.node.text", "entry 2")
	s.as(ann, "/graphql/typed", `{ node(nodeId: %q) { nodeId } }`, keyID("diaries", `["id"]`, "[3]")).has(t, "data.node", "<nil>")
	s.as(ann, "/graphql/typed", `{ node(nodeId: %q) { nodeId } }`, keyID("diaries", `["pin"]`, "[14]")).has(t, "data.node", "<nil>").fails(t, "NOT_FOUND")

	persisted := func(token, query string, withText bool) reply {
		text := map[bool]string{true: query}[withText]
		return s.postBody(token, "/graphql/typed", fmt.Sprintf(`{"query": %q, "extensions": {"persistedQuery": {"version": 1, "sha256Hash": %q}}}`, text, digest([]byte(query))))
	}
	const texts, pins = `{ diaries { rows(first: 1) { nodes { text } } } }`, `{ diaries { rows(first: 1) { nodes { pin } } } }`
	persisted(bob, texts, true).has(t, "data.diaries.rows.nodes.0.text", "entry 1")
	persisted(ann, texts, false).has(t, "data.diaries.rows.nodes.0.text", "entry 0")
	persisted("admin", pins, true).has(t, "data.diaries.rows.nodes.0.pin", "0")
	persisted(ann, pins, false).fails(t, "GRAPHQL_VALIDATION_FAILED")

	for _, user := range [][2]string{{ann, "8"}, {bob, "9"}, {ann, "8"}} {
		s.as(user[0], "/graphql", `{ table(name: "diaries") { column(path: "id") { statistics { max } } } }`).has(t, "data.table.column.statistics.max", user[1])
	}
	// Without its key's column, a role's rows have ids that hold no value.
	pinned := s.as(sign(t, map[string]any{"role": "pinned"}), "/graphql/typed", `{ diaries { rows { nodes { nodeId text } } } }`).has(t, "data.diaries.rows.nodes.0.text", "entry 1")
	if id, _ := base64.RawURLEncoding.DecodeString(pinned.at("data.diaries.rows.nodes.0.nodeId")); id[0] != '1' {
		t.Errorf("the id is %q", id)
	}
}

func TestNothingLeadsARoleToAnOlderVersion(t *testing.T) {
	t.Parallel()
	s, ann, _, commit := serveDiaries(t, 10)
	first := s.as(ann, "/graphql", diaryPage, "")
	after := fmt.Sprintf("after: %q", first.at("data.table.rows.pageInfo.endCursor"))
	const typedPage = `{ diaries { rows(first: 2, orderBy: {column: text}, after: %s) { pageInfo { endCursor } nodes { id } } } }`
	typedAfter := fmt.Sprintf("%q", s.as(ann, "/graphql/typed", typedPage, "null").at("data.diaries.rows.pageInfo.endCursor"))
	const search = `{ table(name: "diaries") { search(text: "entry", first: 1, after: %s) { pageInfo { endCursor } } } }`
	searchAfter := fmt.Sprintf("%q", s.as(ann, "/graphql", search, "null").at("data.table.search.pageInfo.endCursor"))
	next := s.listen(ann, "/graphql", `subscription { tableChanged(name: "diaries") { rowCount } }`)

	commit(`table.update({"owner": "'bob'"}, "id = 0 OR id = 4")`)
	reply{body: next()}.has(t, "data.tableChanged.rowCount", "3")
	s.as(ann, "/graphql", diaryPage, after).has(t, "data.table.rows.nodes.0.n", "6")
	s.as(ann, "/graphql", search, searchAfter).fails(t, "GONE")
	s.as(ann, "/graphql", `{ node(id: %q) { id } }`, first.at("data.table.rows.nodes.0.id")).fails(t, "FORBIDDEN")
	for _, at := range []string{"version: 1", `tag: "old"`, `branch: "side"`, `asOf: "2999-01-01T00:00:00Z"`} {
		s.as("admin", "/graphql", `{ table(name: "diaries", %s) { rowCount } }`, at).has(t, "data.table.rowCount", "10")
		s.as(ann, "/graphql", `{ table(name: "diaries", %s) { rowCount } }`, at).fails(t, "FORBIDDEN")
		s.as(ann, "/graphql/typed", `{ diaries(%s) { rowCount } }`, at).fails(t, "FORBIDDEN")
	}
	reply{body: s.listen(ann, "/graphql", `subscription { tableChanged(name: "diaries", branch: "side") { name } }`)()}.fails(t, "FORBIDDEN")
	s.postBody(ann, "/graphql/export", `{"table": "diaries", "version": 1}`).want(t, http.StatusForbidden)

	commit(`table.delete("id = 2")`)
	s.as(ann, "/graphql", diaryPage, after).fails(t, "GONE")
	s.as(ann, "/graphql/typed", typedPage, typedAfter).has(t, "data.diaries.rows.nodes", "[map[id:6] map[id:8]]")
	commit(`lance.write_dataset(rows(range(100, 110)), path, mode="overwrite")`)
	s.as(ann, "/graphql", diaryPage, after).fails(t, "GONE")
}

func TestARuleThatNoLongerFitsDenies(t *testing.T) {
	t.Parallel()
	s, ann, _, commit := serveDiaries(t, 4)
	for _, step := range []string{
		`table.alter_columns({"path": "owner", "name": "Owner"})`,
		`table.drop_columns(["Owner"])`,
		`table.add_columns({"owner": "id"})`,
	} {
		commit(step)
		r := s.as(ann, "/graphql", `{ table(name: "diaries") { rowCount } }`).fails(t, "FORBIDDEN")
		if strings.Contains(string(r.body), "owner") {
			t.Errorf("the error names the column: %s", r.body)
		}
	}
	eventually(t, "the typed API to deny it", func() bool { return s.as(ann, "/graphql/typed", `{ diaries { rowCount } }`).code() == "FORBIDDEN" })
}

func TestAnExportIsUnderItsRule(t *testing.T) {
	t.Parallel()
	s, ann, _, _ := serveDiaries(t, 6)
	const want = "id,owner,text\r\n0,ann,entry 0\r\n2,ann,entry 2\r\n4,ann,entry 4\r\n"
	url := s.as(ann, "/graphql", `{ table(name: "diaries") { exportUrl(format: CSV, rowId: false) } }`).at("data.table.exportUrl")
	for _, r := range []reply{get(t, url), s.postBody(ann, "/graphql/export", `{"table": "diaries.lance", "format": "CSV", "rowId": false}`)} {
		if !strings.HasSuffix(string(r.want(t, http.StatusOK).body), want) {
			t.Errorf("got %q", r.body)
		}
	}
	s.postBody(ann, "/graphql/export", `{"table": "diaries", "format": "JSONL", "columns": ["id"], "offsets": [2]}`).has(t, "id", "4")
	s.postBody(ann, "/graphql/export", `{"table": "diaries", "rowIds": [1]}`).want(t, http.StatusNotFound)
	s.postBody(ann, "/graphql/export", `{"table": "diaries", "columns": ["pin"]}`).want(t, http.StatusNotFound)

	withoutRoles := start(t, s.config.Catalog.Root(), withKeys("k"))
	get(t, strings.Replace(url, s.URL(), withoutRoles.URL(), 1)).want(t, http.StatusForbidden)
}

func TestARuleUsesTheIndices(t *testing.T) {
	t.Parallel()
	s, ann, _, _ := serveDiaries(t, 200_000)
	for range 2 {
		s.as(ann, "/graphql/typed", `{ diaries { rowCount rows(last: 1) { nodes { id } } } }`).has(t, "data.diaries.rowCount", "100000").
			has(t, "data.diaries.rows.nodes.0.id", "199998").has(t, "extensions.cost.rowsScanned", "0").has(t, "extensions.cost.indices", "[owner_idx]")
	}
	// An index holds the values of hidden rows too.
	s.as(ann, "/graphql/typed", `{ diaries { rows(where: "1 / (strpos(owner, 'bob') - 1) < 0") { totalCount } } }`).has(t, "data.diaries.rows.totalCount", "100000")
	s.as(sign(t, map[string]any{"role": "pinned", "pin": 70}), "/graphql/typed", `{ diaries { rowCount } }`).has(t, "data.diaries.rowCount", "2").
		has(t, "extensions.cost.rowsScanned", "0").has(t, "extensions.cost.indices", "[]").has(t, "extensions.cost.bytesRead", "0")
}

func TestAClaimIsData(t *testing.T) {
	const rules = `
roles:
  user: {items: {filter: {column: label, eq: {claim: sub}}}}
  others: {items: {filter: {not: {column: label, in: [{claim: sub}, dog]}}}}
  prefix: {items: {filter: {column: label, startsWith: {claim: "https://example.com/prefix"}}}}
  one: {items: {filter: {column: id, eq: {claim: app.id}}}}
`
	s := start(t, testtables.Dir(t), withSecret, withConfig(t, rules))
	count := func(where string) string {
		return s.query(`{ table(name: "items") { rows(where: %q) { totalCount } } }`, where).at("data.table.rows.totalCount")
	}
	for claims, want := range map[string]string{
		`{"sub": "cat"}`: count("label = 'cat'"), `{"sub": "cat' OR '1'='1"}`: "0", `{}`: "0", `{"sub": null}`: "0", `{"sub": ["cat"]}`: "0",
		`{"sub": {"ne": "x"}}`: "0", `{"sub": 7}`: "0", `{"sub": true}`: "0",
		`{"role": "others", "sub": "cat"}`: count("label NOT IN ('cat', 'dog')"), `{"role": "others"}`: "0", `{"role": "others", "sub": [null]}`: "0",
		`{"role": ["unknown", "prefix"], "https://example.com/prefix": "c"}`: count("label LIKE 'c%'"),
		`{"role": "prefix", "https://example.com/prefix": ""}`:               "0", `{"role": "prefix", "https://example.com/prefix": "%"}`: "0",
		`{"role": "one", "app": {"id": 5}}`: "1", `{"role": "one", "app": {"id": "5"}}`: "1", `{"role": "one", "app": {"id": "five"}}`: "0", `{"role": "one", "app": 5}`: "0",
	} {
		var parsed map[string]any
		must(t, json.Unmarshal([]byte(claims), &parsed))
		if r := s.as(sign(t, parsed), "/graphql", `{ table(name: "items") { rowCount } }`); r.at("data.table.rowCount") != want {
			t.Errorf("%s: %s, want %s rows", claims, r.body, want)
		}
	}
}
