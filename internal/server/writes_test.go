package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

const arrowContent = "application/vnd.apache.arrow.stream"

func allowingWrites(s *setup) {
	s.Settings.Writes = WriteSettings{AllowWrites: true, MaxConcurrentWrites: 2, MaxUploadBatchBytes: 1 << 20}
}

// arrowStream has a batch for each JSON text, of a uint64 column and a text column.
func arrowStream(t testing.TB, first, second string, batches ...string) string {
	t.Helper()
	schema := arrow.NewSchema([]arrow.Field{
		{Name: first, Type: arrow.PrimitiveTypes.Uint64, Nullable: true}, {Name: second, Type: arrow.BinaryTypes.String, Nullable: true},
	}, nil)
	var stream bytes.Buffer
	w := ipc.NewWriter(&stream, ipc.WithSchema(schema))
	for _, text := range batches {
		batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(text))
		must(t, err)
		must(t, w.Write(batch))
	}
	must(t, w.Close())
	return stream.String()
}

func twoRows(t testing.TB) string {
	return arrowStream(t, "id", "note", `[{"id": 1, "note": "one"}]`, `[{"id": 2}]`)
}

func (s *running) uploadURL(field string) string {
	return s.URL() + api.UploadRoute + "?query=" + url.QueryEscape("mutation { result: "+field+" }")
}

func (s *running) upload(field, stream string, headers ...string) reply {
	s.t.Helper()
	r, err := try(s.t.Context(), http.MethodPost, s.uploadURL(field), stream, append(headers, "Content-Type", arrowContent)...)
	must(s.t, err)
	return r
}

func (r reply) wantError(t testing.TB, code, text string) {
	t.Helper()
	if r.code() != code || !strings.Contains(r.at("errors.0.message"), text) {
		t.Errorf("got %.400s, want %s with %q", r.body, code, text)
	}
}

func (r reply) wantAt(t testing.TB, path, want string) {
	t.Helper()
	if got := r.at(path); got != want {
		t.Fatalf("%s is %s, want %s, in %.400s", path, got, want, r.body)
	}
}

func postTo(t testing.TB, handler http.Handler, query string) reply {
	body, _ := json.Marshal(map[string]string{"query": query})
	request, recorder := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/graphql", bytes.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	handler.ServeHTTP(recorder, request)
	return reply{recorder.Code, recorder.Header(), recorder.Body.Bytes()}
}

func wantEmpty(t testing.TB, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("%s holds %v (%v)", dir, entries, err)
	}
}

const (
	createT = `createTable(name: "t") { version }`
	appendT = `appendRows(table: "t") { version }`
	dropT   = `mutation { dropColumns(table: "t", columns: ["note"]) { version } }`
)

var everyMutation = []string{
	createT, appendT, `addColumns(table: "t") { version }`, `dropColumns(table: "t", columns: ["note"]) { version }`,
	`startBackfill(table: "t", column: "note") { id }`, `stagedRows(backfill: "x", fragmentId: 0)`, `stageValues(backfill: "x")`,
	`commitFragment(backfill: "x", fragmentId: 0) { version }`,
}

func TestEveryMutationNeedsTheFlagAndNoRole(t *testing.T) {
	dir := t.TempDir()
	s := start(t, dir)
	s.query(`{ __type(name: "Mutation") { fields { name } } }`).wantAt(t, fmt.Sprintf("data.__type.fields.%d.name", len(everyMutation)-1), "commitFragment")
	open := start(t, dir, allowingWrites)
	generic := open.newAPI(nil, nil)
	asRole := open.newWrites().allow(false, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := role.WithUser(r.Context(), role.User{Role: &role.Role{Name: "user"}})
		generic.ServeHTTP(w, r.WithContext(ctx))
	}))
	for _, field := range everyMutation {
		s.upload(field, twoRows(t)).wantError(t, "FORBIDDEN", "--allow-writes")
		s.post("mutation { "+field+" }").wantError(t, "FORBIDDEN", "--allow-writes")
		postTo(t, asRole, "mutation { "+field+" }").wantError(t, "FORBIDDEN", "a role may not write")
	}
	wantEmpty(t, dir)
}

func TestAWriteNeedsTheTokenAndAPost(t *testing.T) {
	s := start(t, t.TempDir(), allowingWrites, func(s *setup) { s.Settings.Token = "secret" })
	token := []string{"Authorization", "Bearer secret"}
	s.upload(createT, twoRows(t)).want(t, http.StatusUnauthorized)
	s.upload(createT, twoRows(t), token...).wantAt(t, "data.result.version", "1")
	s.post(dropT).want(t, http.StatusUnauthorized)
	get(t, s.URL()+"/graphql?query="+url.QueryEscape(dropT), token...).wantError(t, "BAD_INPUT", "POST")
	get(t, s.uploadURL(appendT), token...).want(t, http.StatusMethodNotAllowed)
	form, err := try(t.Context(), http.MethodPost, s.uploadURL(appendT), twoRows(t), append(token, "Content-Type", "text/plain")...)
	must(t, err)
	form.want(t, http.StatusUnsupportedMediaType)
	s.post("mutation { "+appendT+" }", token...).wantError(t, "BAD_INPUT", api.UploadRoute)
	s.post(dropT, token...).wantAt(t, "data.dropColumns.version", "2")
}

func TestANewTableStaysInsidePath(t *testing.T) {
	outer, outside := t.TempDir(), t.TempDir()
	dir := filepath.Join(outer, "db")
	must(t, os.Mkdir(dir, 0o755))
	s := start(t, dir, allowingWrites)
	s.upload(createT, twoRows(t)).wantAt(t, "data.result.version", "1")
	must(t, os.Rename(filepath.Join(dir, "t.lance"), filepath.Join(dir, "bare")))
	names := map[string]string{"bare": "CONFLICT", "bare/data/x": "BAD_INPUT"}
	for _, name := range []string{"", "..", "../x", "a/../../x", outside + "/x", "a//b", "a/", ".hidden", "a\x00", "t.lance/x", "a/_versions/x", "0123abcd_a$b", strings.Repeat("x", 300)} {
		names[name] = "BAD_INPUT"
	}
	if os.Symlink(outside, filepath.Join(dir, "link")) == nil {
		names["link/x"], names["link/a/b"] = "FORBIDDEN", "FORBIDDEN"
	}
	for name, code := range names {
		quoted, _ := json.Marshal(name)
		s.upload(fmt.Sprintf("createTable(name: %s) { version }", quoted), twoRows(t)).wantError(t, code, "")
	}
	start(t, filepath.Join(dir, "bare"), allowingWrites).upload(createT, twoRows(t)).wantError(t, "UNSUPPORTED", "one table")
	wantEmpty(t, outside)
	if entries, _ := os.ReadDir(outer); len(entries) != 1 {
		t.Errorf("beside PATH there is now %v", entries)
	}
}

func TestABodyThatIsCutOrDamagedCommitsNothingWrong(t *testing.T) {
	s := start(t, t.TempDir(), allowingWrites)
	whole := twoRows(t)
	s.upload(createT, whole).wantAt(t, "data.result.version", "1")
	for cut := 0; cut < len(whole); cut += 4 {
		s.upload(appendT, whole[:cut]).wantError(t, "BAD_INPUT", "end marker")
	}
	s.upload(appendT, strings.Replace(whole, "one", "o\xffe", 1)).wantError(t, "BAD_INPUT", "valid Arrow")
	s.upload(appendT, strings.Replace(whole, "\x03\x00\x00\x00one", "\x63\x00\x00\x00one", 1)).wantError(t, "BAD_INPUT", "valid Arrow")
	large := arrowStream(t, "id", "note", fmt.Sprintf(`[{"note": "%s"}]`, strings.Repeat("x", 1<<20)))
	s.upload(appendT, large).wantError(t, "LIMIT_EXCEEDED", "--max-upload-batch-bytes")
	s.query(`{ table(name: "t") { version } }`).wantAt(t, "data.table.version", "1")
	eventually(t, "all memory is released", func() bool { return s.account.ReservedBytes() == 0 })
}

func TestAnUploadMayOutlastAQueryAndTheMemoryButNotStall(t *testing.T) {
	s := start(t, t.TempDir(), allowingWrites, func(s *setup) {
		s.Limits.QueryTimeout, s.Settings.ClientTimeout, s.Settings.MaxMemoryBytes = 200*time.Millisecond, time.Second, 24<<20
	})
	slowly := func(field string, write func(io.Writer)) reply {
		body, sender := io.Pipe()
		defer sender.Close()
		go write(sender)
		response, err := client.Post(s.uploadURL(field), arrowContent, body)
		must(t, err)
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		must(t, err)
		return reply{response.StatusCode, response.Header, content}
	}
	const endMarkerBytes = 8
	empty := arrowStream(t, "id", "note")
	one := arrowStream(t, "id", "note", fmt.Sprintf(`[{"note": "%s"}]`, strings.Repeat("x", 900<<10)))
	schema, batch := empty[:len(empty)-endMarkerBytes], one[len(empty)-endMarkerBytes:len(one)-endMarkerBytes]
	slowly(createT, func(w io.Writer) {
		_, _ = io.WriteString(w, schema)
		for range 60 {
			_, _ = io.WriteString(w, batch)
			time.Sleep(20 * time.Millisecond)
		}
		_, _ = io.WriteString(w, empty[len(schema):])
	}).wantAt(t, "data.result.version", "1")
	slowly(appendT, func(w io.Writer) { _, _ = io.WriteString(w, schema+batch) }).wantError(t, "BAD_INPUT", "stalled")
}

func TestReplicasShareABackfillAndVerifyWhatIsHandedBack(t *testing.T) {
	dir := t.TempDir()
	a, b := start(t, dir, allowingWrites), start(t, dir, allowingWrites)
	a.upload(createT, twoRows(t)).wantAt(t, "data.result.version", "1")
	id := a.post(`mutation { startBackfill(table: "t", column: "note") { id } }`).at("data.startBackfill.id")
	stage := func(id, rows string) reply {
		return b.upload(fmt.Sprintf("stageValues(backfill: %q)", id), arrowStream(t, "_rowaddr", "value", rows))
	}
	stage(id, `[{"_rowaddr": 2}]`).wantError(t, "BAD_INPUT", "position 2")
	stage(id, `[{"_rowaddr": 4294967296}]`).wantError(t, "NOT_FOUND", "fragment 1")
	stage(id, `[{"_rowaddr": 0}, {"_rowaddr": 4294967296}]`).wantError(t, "BAD_INPUT", "one fragment")
	stage(id, `[{"value": "nowhere"}]`).wantError(t, "BAD_INPUT", "one fragment")
	stage(id[1:], `[{"_rowaddr": 1}]`).wantError(t, "BAD_INPUT", "startBackfill")
	stage(id, `[{"_rowaddr": 1, "value": "two"}]`).wantAt(t, "data.result", "1")
	a.query(`mutation { stagedRows(backfill: %q, fragmentId: 0) }`, id).wantAt(t, "data.stagedRows.0.0", "1")
	commit := fmt.Sprintf(`mutation { commitFragment(backfill: %q, fragmentId: 0) { version } }`, id)
	a.post(commit).wantAt(t, "data.commitFragment.version", "2")
	b.post(commit).wantError(t, "CONFLICT", "")
	rows := b.query(`{ table(name: "t") { rows { nodes { value(column: "note") } } } }`)
	rows.wantAt(t, "data.table.rows.nodes.0.value", "one")
	rows.wantAt(t, "data.table.rows.nodes.1.value", "two")

	must(t, os.RemoveAll(filepath.Join(dir, "t.lance")))
	a.upload(createT, twoRows(t)).wantAt(t, "data.result.version", "1")
	stage(id, `[{"_rowaddr": 1, "value": "stale"}]`).wantError(t, "GONE", "replaced")
}

func TestEachWriteToABucketIsSeenAtOnce(t *testing.T) {
	buckettest.EachWritable(t, func(t *testing.T, b *buckettest.Bucket) {
		s := start(t, b.Upload(testtables.Copy(t, "empty"), "db"), withStore(b.Store()), allowingWrites)
		wantNotes := func(want string) {
			t.Helper()
			rows := s.query(`{ table(name: "t") { rows { nodes { n: value(column: "note") } } } }`)
			if !strings.Contains(string(rows.body), want) {
				t.Errorf("got %s; want %s", rows.body, want)
			}
		}
		s.upload(createT, twoRows(t)).wantAt(t, "data.result.version", "1")
		s.query(`{ tables { name } }`).wantAt(t, "data.tables.1.name", "t")
		wantNotes(`[{"n":"one"},{"n":null}]`)
		s.upload(appendT, twoRows(t)).wantAt(t, "data.result.version", "2")
		id := s.post(`mutation { startBackfill(table: "t", column: "note") { id } }`).at("data.startBackfill.id")
		s.upload(fmt.Sprintf("stageValues(backfill: %q)", id), arrowStream(t, "_rowaddr", "value", `[{"_rowaddr": 1, "value": "two"}]`)).wantAt(t, "data.result", "1")
		s.query(`mutation { commitFragment(backfill: %q, fragmentId: 0) { version } }`, id).wantAt(t, "data.commitFragment.version", "3")
		wantNotes(`[{"n":"one"},{"n":"two"},{"n":"one"},{"n":null}]`)
	})
}
