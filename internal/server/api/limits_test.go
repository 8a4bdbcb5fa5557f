package api_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func nested(depth int, opening, innermost, closing string) string {
	return strings.Repeat(opening, depth) + innermost + strings.Repeat(closing, depth)
}

func TestQueriesPastALimitAreRefusedBeforeAnyRead(t *testing.T) {
	s := serveFixtures(t)
	items := func(selection string) string { return `{ table(name: "items") { ` + selection + ` } }` }
	bomb := items("...F0") + " fragment F40 on Table { name }"
	for i := range 40 {
		bomb += fmt.Sprintf(" fragment F%d on Table { ...F%d ...F%[2]d }", i, i+1)
	}
	for name, c := range map[string]struct{ flag, query, variables string }{
		"aliased pages": {"max-fields", items(repeat(100, `p%[1]d: rows(first: 1000) { nodes { ...R } }`)) + `fragment R on Row {` + repeat(10, `f%[1]d: rowId`) + `}`, "null"},
		"aliased nodes": {"max-fields", `query($n: Int!) ` + items(`rows(first: $n) {`+repeat(1001, `n%[1]d: nodes { rowId }`)+`}`), `{"n": 1000}`},
		"aliased takes": {"max-fields", `query($k: [Long!]) ` + items(repeat(101, `t%[1]d: take(offsets: $k) { rowId }`)), `{"k": [` + strings.Repeat("1,", 9999) + `1]}`},
		"aliased lists": {"max-fields", `query($c: [String!]) ` + items(repeat(101, `e%[1]d: exportUrl(columns: $c)`)), `{"c": [` + strings.Repeat(`"id",`, 9999) + `"id"]}`},
		"aliased scans": {"max-scans", "{" + repeat(11, `t%[1]d: table(name: "items") { ...S }`) + `} fragment S on Table {` + repeat(10, `s%[1]d: rows(where: "id > 0") { totalCount }`) + `}`, "null"},
		"fragment bomb": {"max-selections", bomb, "null"},
		"one key again": {"max-selections", items(strings.Repeat("name ", 5000)), "null"},
		"many spreads":  {"max-selections", items(repeat(2000, "...F%[1]d")) + repeat(2000, "fragment F%[1]d on Table { f%[1]d: name }"), "null"},
		"many aliases":  {"max-selections", items(repeat(20000, "f%[1]d: name")), "null"},
		"deep fields":   {"max-depth", items("columns {" + nested(62, "children {", "name", "}") + "}"), "null"},
		"deep brackets": {"max-depth", items("take(offsets: " + nested(400_000, "[", "1", "]") + ") { rowId }"), "null"},
		"deep filter":   {"max-depth", items("rows(filter: " + nested(64, "{not: ", `{column: "id", eq: 1}`, "}") + ") { totalCount }"), "null"},
		"deep variable": {"max-depth", `query($f: Filter) ` + items("rows(filter: $f) { totalCount }"), `{"f": ` + nested(1000, `{"and": [`, `{}`, "]}") + `}`},
		"large body":    {"max-body-bytes", items("name" + strings.Repeat(" ", 1<<20)), "null"},
	} {
		t.Run(name, func(t *testing.T) {
			r := (&server{TB: t, url: s.url}).ask(c.query, c.variables).exceeds(c.flag)
			equal(t, "cost", fmt.Sprint(r.cost()), fmt.Sprint(cost.Report{}))
			equal(t, "data", string(r.Data), "")
		})
	}
}

func TestQueriesWithinTheLimitsRun(t *testing.T) {
	s := serveFixtures(t)
	s.on("items", "columns {"+nested(61, "children {", "name", "}")+"}").succeeds()
	s.on("items", "rows(filter: "+nested(63, "{and: [", `{column: "id", eq: 1}`, "]}")+") { totalCount }").succeeds().has("rows.totalCount", "1")
	s.on("items", repeat(2000, "r%[1]d: row(rowId: %[1]d) { rowId offset }")).succeeds().has("r99.offset", "99")
	s.on("items", "take(offsets: ["+strings.Repeat("7,", 10000)+"]) { offset }").succeeds().has("take.9999.offset", "7")
	s.on("items", "rows(first: 1000) {"+repeat(1001, `n%[1]d: nodes @skip(if: true) { rowId }`)+"}").succeeds()
}

func TestAnArgumentPastItsLimitNullsOnlyItsField(t *testing.T) {
	s := serveFixtures(t)
	for field, flag := range map[string]string{
		`rows(first: 1001) { totalCount }`:                                                "max-page-size",
		`rows(first: 2000000000) { nodes { rowId } }`:                                     "max-page-size",
		`search(text: "a", first: 1001) { exact }`:                                        "max-page-size",
		`versions(first: 1001) { version }`:                                               "max-page-size",
		`take(offsets: [` + strings.Repeat("0,", 10001) + `]) { rowId }`:                  "max-take-keys",
		`row(rowId: 0) { blob(column: "image", inlineMaxBytes: 8388609) { __typename } }`: "inline-ceiling-bytes",
	} {
		s.on("png_v2", "rowCount "+field).exceeds(flag).has("rowCount", "4")
	}
}

func TestTheDepthFlagReachesWhere(t *testing.T) {
	s := serveFixtures(t, func(c *api.Config) { c.Limits.MaxDepth = 8 })
	r := s.on("items", `rows(where: "`+nested(10, "(", "id = 1", ")")+`") { totalCount }`).fails("LIMIT_EXCEEDED")
	equal(t, "extensions.limit", r.Errors[0].Extensions["limit"], "max-depth")
}

func TestLimitsHoldWhereTheEstimateCannotSee(t *testing.T) {
	s := serveFixtures(t, func(c *api.Config) { c.Limits.MaxFields, c.Limits.MaxResponseBytes = 500, 20_000 })
	s.ask(`{ tables { columns { name type kind nullable } } }`).exceeds("max-fields").errorPaths("[[]]")
	s.ask(`{ tables { rows { nodes { offset rowId address } } } }`).exceeds("max-fields").errorPaths("[[]]")
	r := s.on("items", `rows(first: 300) { nodes { values } }`).exceeds("max-response-bytes")
	equal(t, "data", string(r.Data), "")
	s.on("items", `rows(first: 10) { nodes { values } }`).succeeds()
}

func TestPastTheInlineBudgetURLsStillWork(t *testing.T) {
	s := serveFixtures(t, func(c *api.Config) { c.Limits.MaxResponseInlineBytes = 500 })
	for _, column := range []string{"image", "raw"} {
		r := s.on("blobs_many", `rows(first: 3) { nodes { blob(column: "`+column+`") { ... on InlineMedia { base64 url mimeType } } } }`).
			exceeds("max-response-inline-bytes").errorPaths("[[table rows nodes 2 blob base64]]").has("rows.nodes.2.blob.mimeType", `"image/png"`)
		equal(t, "bytes by URL", len(s.download(get[string](r, "rows.nodes.2.blob.url"))), 208)
	}
	s.on("blobs_many", repeat(3, `r%[1]d: row(rowId: 0) { blob(column: "image") { ... on InlineMedia { base64 } } }`)).
		exceeds("max-response-inline-bytes").errorPaths("[[table r2 blob base64]]")
	s.on("blobs_many", `row(rowId: 0) { value(column: "raw") string(column: "raw") values(columns: ["raw", "id"]) }`).
		exceeds("max-response-inline-bytes").has("row.values", `{"raw": null, "id": 0}`)
}

func TestErrorsAreBounded(t *testing.T) {
	r := serveFixtures(t).on("items", `rows(first: 300) { nodes {`+repeat(40, `v%[1]d: value(column: "absent")`)+`} }`)
	equal(t, "errors", len(r.Errors), 10_001)
	equal(t, "the last says so", r.Errors[10_000].Extensions["code"], "LIMIT_EXCEEDED")
}

func TestTheTimeLimitStopsReads(t *testing.T) {
	stall := func(ctx context.Context, location string) error {
		if strings.HasSuffix(location, ".blob") {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	s, _ := serveBucket(t, testtables.Dir(t), stall, func(c *api.Config) { c.Limits.QueryTimeout = 500 * time.Millisecond })
	s.on("videos", `row(rowId: 0) { blob(column: "video") { ... on InlineMedia { base64 } } }`).fails("TIMEOUT", "--query-timeout")
}

// lease refuses to grow past a size.
type lease struct {
	held *atomic.Int64
	room int64
	own  atomic.Int64
}

func (l *lease) Reserve(_ context.Context, bytes int64) error {
	l.held.Add(bytes)
	if l.own.Add(bytes) > l.room {
		return errcode.New(errcode.Unavailable, "busy")
	}
	return nil
}

func (l *lease) Release(bytes int64) {
	l.own.Add(-bytes)
	l.held.Add(-bytes)
}

func (l *lease) Retain(bytes int64) { l.Release(l.own.Load() - bytes) }

func (l *lease) Close() { l.Retain(0) }

func TestOverloadIs503(t *testing.T) {
	var held atomic.Int64
	done := make(chan cost.Report, 1)
	s := serveFixtures(t, func(c *api.Config) {
		c.Hooks.Admit = func(context.Context) (cost.Lease, error) { return &lease{held: &held, room: 20_000}, nil }
		c.Hooks.Done = func(report cost.Report) { done <- report }
	})
	r := s.on("blobs_many", `rows(first: 120) { nodes { value(column: "raw") } }`).fails("UNAVAILABLE")
	equal(t, "status", r.status, http.StatusServiceUnavailable)
	equal(t, "Retry-After", r.header.Get("Retry-After"), "1")
	equal(t, "the cost that the hook saw", <-done, r.cost())
	equal(t, "bytes still held", held.Load(), 0)
}

func TestAPanicIsInternalAndHangsNothing(t *testing.T) {
	s := serveFixtures(t, func(c *api.Config) { c.Signer = nil })
	s.on("png_v2", `rowCount exportUrl rows { nodes { value(column: "image") } }`).fails("INTERNAL", "log").has("", `{"rowCount": 4, "exportUrl": null, "rows": null}`)
}

func TestATimeoutKeepsTheFieldsThatWereFound(t *testing.T) {
	stall := func(ctx context.Context, location string) error {
		if strings.Contains(location, "items.lance/data/") {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	s, _ := serveBucket(t, testtables.Dir(t), stall, func(c *api.Config) { c.Limits.QueryTimeout = time.Second })
	const row = `{ value(column: "id") blob(column: "image") { ... on InlineMedia { base64 } } }`
	const found = `found: table(name: "blobs_many") { rows(first: 100) { nodes ` + row + ` } ` +
		`filtered: rows(where: "id > 5") { totalCount nodes ` + row + ` } row(rowId: 3) ` + row + ` ` +
		`many: rows(first: 1000) { nodes { ` + "%s" + ` } } }`
	query := fmt.Sprintf(found, repeat(100, `v%[1]d: value(column: "id")`))
	want := serveFixtures(t).ask("{" + query + "}").succeeds().raw("found")
	s.ask(`{ slow: table(name: "items") { search(text: "garden") { nodes { score } } } `+query+`}`).
		fails("TIMEOUT", "--query-timeout").errorPaths("[[slow search]]").has("found", string(want))
}

func TestScansAreCountedAsTheyRun(t *testing.T) {
	s := serve(t, testtables.Copy(t, "items", "history", "blobs_many"), func(c *api.Config) { c.Limits.MaxScans = 2 })
	for _, query := range []string{
		`{ tables { rows(where: "id > 1") { nodes { id } } } }`,
		`{ tables { rows(where: "id > 1") { totalCount } } }`,
		`{ tables { rows(orderBy: {column: "id"}) { nodes { id } } } }`,
		`{ table(name: "items") { columns { statistics { count } } } }`,
	} {
		if r := s.ask(query).exceeds("max-scans"); r.Data != nil {
			t.Errorf("%s was not refused whole", query)
		}
	}
	s.ask(`{ tables { rows { totalCount nodes { id } } findings { code } } }`).succeeds()
	s.on("items", repeat(2, `r%[1]d: rows(first: 1, where: "id > %[1]d") { totalCount nodes { id } }`)).succeeds()
}

func TestARequestGivesBackItsMemoryOnEveryTransport(t *testing.T) {
	var held, heldAtTheEnd atomic.Int64
	finished := make(chan struct{}, 1)
	s := serveFixtures(t, func(c *api.Config) {
		c.Hooks.Admit = func(context.Context) (cost.Lease, error) { return replyLease{&held, &heldAtTheEnd}, nil }
		c.Hooks.Done = func(cost.Report) { finished <- struct{}{} }
	})
	const query = `{ table(name: "blobs_many") { rows(first: 100) { nodes { blob(column: "image") { ... on InlineMedia { base64 } } } } } }`
	size := int64(len(s.ask(query).succeeds().Data))
	check := func(transport string, copies int64) {
		t.Helper()
		if <-finished; heldAtTheEnd.Load() < copies*size || held.Load() != 0 {
			t.Errorf("%s: %d bytes were reserved while a reply of %d was sent, and %d still are", transport, heldAtTheEnd.Load(), size, held.Load())
		}
	}
	check("HTTP", 1)

	next, hangUp := s.events(query)
	defer hangUp()
	equal(t, "the size of an event", int64(len(next().succeeds().Data)), size)
	check("server-sent events", 1)

	conn, _, err := websocket.Dial(t.Context(), s.url, &websocket.DialOptions{Subprotocols: []string{"graphql-transport-ws"}}) //nolint:bodyclose // Dial does
	defer must(conn, err).CloseNow()                                                                                           //nolint:errcheck // the test is over
	conn.SetReadLimit(-1)
	for _, message := range []string{`{"type": "connection_init"}`, `{"type": "subscribe", "id": "1", "payload": ` + requestBody(query) + `}`} {
		_ = conn.Write(t.Context(), websocket.MessageText, []byte(message))
		_, _, _ = conn.Read(t.Context())
	}
	check("WebSocket", 4)
}

// replyLease records what a query holds, and what it held when it was closed.
type replyLease struct{ held, heldAtTheEnd *atomic.Int64 }

func (l replyLease) Reserve(_ context.Context, bytes int64) error { l.held.Add(bytes); return nil }
func (l replyLease) Release(bytes int64)                          { l.held.Add(-bytes) }
func (l replyLease) Retain(bytes int64)                           { l.held.Store(min(bytes, l.held.Load())) }
func (l replyLease) Close()                                       { l.heldAtTheEnd.Store(l.held.Swap(0)) }
