package api_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestRequestsThatDoNotRun(t *testing.T) {
	s := serveFixtures(t)
	const strict = "application/graphql-response+json"
	for _, c := range []struct {
		method, body, header, value string
		status                      int
		code                        string
	}{
		{"POST", `{"query": "{"}`, "Accept", "*/*", 200, "GRAPHQL_PARSE_FAILED"},
		{"POST", `{"query": "{"}`, "Accept", strict + ", application/json;q=0.9", 400, "GRAPHQL_PARSE_FAILED"},
		{"POST", `{"query": "{ nope }"}`, "Accept", strict, 400, "GRAPHQL_VALIDATION_FAILED"},
		{"POST", `{"query": "{ ... @defer { __typename } }"}`, "Accept", strict, 400, "GRAPHQL_VALIDATION_FAILED"},
		{"POST", `{"query": "{ ...A } fragment A on Query { ...A }"}`, "Accept", strict, 400, "GRAPHQL_VALIDATION_FAILED"},
		{"POST", `{"query": "mutation { nope }"}`, "Accept", strict, 400, "GRAPHQL_VALIDATION_FAILED"},
		{"POST", `{"query": "subscription { tableChanged(name: \"items\") { version } }"}`, "Accept", strict, 400, "BAD_INPUT"},
		{"POST", `{"query": "{ __typename }"}`, "Content-Type", "text/plain", 415, "BAD_INPUT"},
		{"POST", `{"query": 1}`, "Accept", "*/*", 400, "BAD_INPUT"},
		{"POST", `[{"query": "{ __typename }"}]`, "Accept", "*/*", 400, "BAD_INPUT"},
		{"POST", `{"query": "{ __typename }"} x`, "Accept", "*/*", 400, "BAD_INPUT"},
		{"POST", `null`, "Accept", "*/*", 400, "BAD_INPUT"},
		{"GET", ``, "Accept", "text/html", 400, "BAD_INPUT"},
		{"PUT", ``, "Accept", "*/*", 405, "BAD_INPUT"},
	} {
		r := s.send(c.method, s.url, c.body, c.header, c.value).fails(c.code)
		equal(t, c.body+" status", r.status, c.status)
		equal(t, c.body+" data", string(r.Data), "")
		equal(t, c.body+" is in the strict type", strings.HasPrefix(r.header.Get("Content-Type"), strict), strings.HasPrefix(c.value, strict))
	}
}

func TestMistakesInARequestAreNamed(t *testing.T) {
	s := serveFixtures(t)
	const query = `query($n: Int!) { table(name: "items") { rows(first: $n) { nodes { offset } } } }`
	s.ask(query, `{"n": 2.0}`).succeeds().has("table.rows.nodes.*.offset", "[0, 1]")
	s.ask(query, `{"n": 2.5}`).fails("GRAPHQL_VALIDATION_FAILED", "$n", "whole number")
	s.ask(query).fails("GRAPHQL_VALIDATION_FAILED", "$n")
	s.ask("{\n table(name: “items”) { name } }").fails("GRAPHQL_PARSE_FAILED", "U+201C")
	s.ask("{ \x1b }").fails("GRAPHQL_PARSE_FAILED", "U+001B")
}

func TestPersistedQueriesOverGET(t *testing.T) {
	s := serveFixtures(t)
	const query = `query($n: String!) { table(name: $n) { rowCount } }`
	get := func(query, hash string) *reply {
		extensions := fmt.Sprintf(`{"persistedQuery": {"version": 1, "sha256Hash": %q}}`, hash)
		return s.send(http.MethodGet, s.url+"?"+url.Values{"query": {query}, "variables": {`{"n": "items"}`}, "extensions": {extensions}}.Encode(), "")
	}
	hash := digest([]byte(query))
	get("", hash).fails("PERSISTED_QUERY_NOT_FOUND")
	get("{ __typename }", hash).fails("BAD_INPUT", "hash")
	get(query, hash).succeeds()
	get("", hash).succeeds().has("table.rowCount", "300")
}

func TestServerAndExportURL(t *testing.T) {
	s := serveFixtures(t)
	s.ask(`{ server { version inlineMaxBytes maxPageSize urlLifetimeSeconds maxUrlLifetimeSeconds } }`).succeeds().
		has("server", `{"version": "test", "inlineMaxBytes": 65536, "maxPageSize": 1000, "urlLifetimeSeconds": 21600, "maxUrlLifetimeSeconds": 604800}`)
	exported := get[string](s.on("items", `exportUrl(columns: ["id"], filter: {column: "id", in: [1, 2]}, orderBy: {column: "id"})`).succeeds(), "exportUrl")
	equal(t, exported, strings.HasPrefix(exported, strings.TrimSuffix(s.url, "graphql")+"exports/"), true)
	s.on("items", `exportUrl(where: "id >")`).fails("BAD_INPUT").has("exportUrl", "null")
}
