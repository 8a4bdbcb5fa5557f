package compatibility

// This file lists what the next release is asked when it is recorded. Earlier releases keep their own lists, in their
// folders. The tables are described in testdata/README.md.

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
)

func authorized(headers map[string]string) map[string]string {
	all := map[string]string{"Authorization": "Bearer " + token}
	maps.Copy(all, headers)
	return all
}

func graphQL(name, query string) request {
	return request{
		Name: name, Path: "/graphql", Body: object{"query": strings.Join(strings.Fields(query), " ")},
		Headers: authorized(map[string]string{"Content-Type": "application/json"}),
	}
}

func (r request) with(header, value string) request {
	headers := map[string]string{}
	maps.Copy(headers, r.Headers)
	headers[header] = value
	r.Headers = headers
	return r
}

// inTable wraps a selection in the field of a table.
func inTable(name, selection string) string {
	return fmt.Sprintf("{ table(name: %q) { %s } }", name, selection)
}

func commandCases() []invocation {
	count := inTable("items", `rows(where: "even") { totalCount }`)
	return []invocation{
		{Name: "query", Args: []string{"query", "$TABLES", count, "--log-level", "warn", "--log-format", "json"}},
		{Name: "query with variables", Args: []string{
			"query", "$TABLES", "query A { __typename } query B($n: String!) { table(name: $n) { rowCount } }",
			"--operation", "B", "--variables", `{"n": "items"}`, "--pretty",
		}},
		{Name: "inspect", Args: []string{"inspect", "$TABLES", "history", "--tag", "first", "--json"}},
		{Name: "version", Args: []string{"--version"}},
		{Name: "a mistake in the arguments", Args: []string{"query", "$TABLES", "--no-such-flag"}},
		{Name: "TIMEOUT", Args: []string{"query", "$TABLES", count, "--query-timeout", "1ns"}},
		{Name: "UNAVAILABLE", Args: []string{
			"query", "s3://bucket/db", count, "--storage-option", "endpoint=$FAILING_STORE", "--storage-option", "region=us-east-1",
			"--storage-option", "aws_access_key_id=id", "--storage-option", "aws_secret_access_key=secret",
			"--storage-option", "client_max_retries=0",
		}},
	}
}

func routeCases() []request {
	query := inTable("items", "rowCount")
	withSlash := graphQL("POST with a slash", query)
	withSlash.Path += "/"
	cases := []request{
		{Name: "explorer", Path: "/"},
		{Name: "playground", Path: "/playground"},
		{Name: "healthz", Path: "/healthz"},
		{Name: "metrics without the token", Path: "/metrics"},
		{Name: "no such route", Path: "/no-such-route"},
		{Name: "GET", Path: "/graphql?query=" + url.QueryEscape(query), Headers: authorized(nil)},
		{Name: "preflight", Method: http.MethodOptions, Path: "/graphql", Headers: map[string]string{
			"Origin": "http://localhost:3000", "Access-Control-Request-Method": http.MethodPost,
		}},
		withSlash,
		graphQL("server-sent events", query).with("Accept", "text/event-stream"),
		graphQL("refused whole", "{ nonsense }").with("Accept", "application/graphql-response+json"),
	}
	for _, protocol := range []string{"graphql-transport-ws", "graphql-ws"} {
		cases = append(cases, request{Name: protocol, Path: "/graphql", Headers: map[string]string{
			"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
			"Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==", "Sec-WebSocket-Protocol": protocol,
		}})
	}
	return cases
}

func queryCases() []request {
	return []request{
		graphQL("default limits", `{ server { inlineMaxBytes inlineCeilingBytes maxPageSize maxTakeKeys urlLifetimeSeconds maxUrlLifetimeSeconds } }`),
		graphQL("every type", inTable("types_22", `columns { name type kind } rows { nodes { values } }`)),
		graphQL("inline blobs", inTable("blobs_v2", `take(offsets: [0, 1, 2, 10]) { blob(column: "blob") {
			__typename ... on Media { size mimeType width } ... on InlineMedia { dataUri } ... on BlobRef { placement } } }`)),
		graphQL("statistics", inTable("items", `column(path: "score") { statistics(where: "even") { count nullCount min max distinctCount } }`)),
		graphQL("history", inTable("history", `versions { version operation rowCount } tags { name version branch } branches`)),
	}
}

func errorCases(from issuer) []request {
	const image = `row(rowId: 0) { blob(column: "image") { ... on Media { %s } } }`
	valid := from.issue(inTable("png_binary", fmt.Sprintf(image, "url")))
	persisted := graphQL("PERSISTED_QUERY_NOT_FOUND", "")
	persisted.Body = object{"extensions": object{"persistedQuery": object{"version": 1, "sha256Hash": digest(nil)}}}
	return []request{
		graphQL("BAD_INPUT", inTable("items", `rows(where: "label > 1") { totalCount }`)),
		graphQL("NOT_FOUND", inTable("absent", "rowCount")),
		graphQL("LIMIT_EXCEEDED", inTable("items", "rows(first: 1001) { totalCount }")),
		graphQL("UNSUPPORTED", inTable("format_23", "rows(first: 1) { nodes { values } }")),
		graphQL("CORRUPT", inTable("damaged", "rowCount")),
		graphQL("UNAUTHENTICATED", "{ __typename }").with("Authorization", "Bearer wrong"),
		graphQL("GRAPHQL_PARSE_FAILED", "{"),
		graphQL("GRAPHQL_VALIDATION_FAILED", "{ nonsense }"),
		persisted,
		{Name: "FORBIDDEN, changed", Path: valid[:len(valid)-4]},
		{Name: "FORBIDDEN, expired", Path: from.issue(inTable("png_binary", fmt.Sprintf(image, "url(expiresInSeconds: 1)")))},
		{Name: "GONE", Path: from.issue(inTable(droppedTable, fmt.Sprintf(image, "url")))},
	}
}

func blobCases(from issuer) []request {
	blob := func(name, table string, row int, column, field string) request {
		path := from.issue(inTable(table, fmt.Sprintf(`row(rowId: %d) { blob(column: %q) { ... on Media { %s } } }`, row, column, field)))
		return request{Name: "URL of " + name, Path: path, Thumbnail: strings.HasPrefix(field, "thumbnailUrl")}
	}
	head := blob("a blob, by HEAD", "blobs_v2", 4, "blob", "url")
	head.Method = http.MethodHead
	return []request{
		blob("Blob v2 in the data file", "blobs_v2", 0, "blob", "url"),
		blob("Blob v2 in a packed file", "blobs_v2", 4, "blob", "url"),
		blob("Blob v2 in a dedicated file", "blobs_v2", 5, "blob", "url"),
		blob("an empty blob", "blobs_v2", 2, "blob", "url"),
		blob("an external object", "blobs_external", 0, "blob", "url"),
		blob("a range of an external object", "blobs_external", 1, "blob", "url"),
		blob("a legacy blob in format 2.0", "blobs_legacy_20", 4, "blob", "url"),
		blob("a legacy blob in format 2.1", "blobs_legacy_21", 10, "blob", "url"),
		blob("ordinary binary", "png_binary", 3, "image", "url"),
		blob("a blob in a struct", "blobs_nested", 3, "download.image_bytes", "url"),
		{Name: "URL of a blob in a list", Path: from.issue(inTable("blobs_nested", `row(rowId: 3) { blobs(column: "gallery") { ... on Media { url } } }`))},
		blob("a window", "blobs_v2", 5, "blob", "url(offset: 1000, length: 300)"),
		blob("a window of ordinary binary", "png_binary", 0, "image", "url(offset: 8, length: 100)"),
		blob("a window, by range", "blobs_v2", 5, "blob", "url(offset: 1000, length: 300)").with("Range", "bytes=10-19"),
		blob("a download", "blobs_v2", 8, "blob", "url(download: true)"),
		blob("a scaled thumbnail", "blobs_v2", 9, "blob", "thumbnailUrl(size: 100)"),
		blob("an unscaled thumbnail", "png_binary", 3, "image", "thumbnailUrl"),
		head,
	}
}

func cursorCases(from issuer) (cases []request) {
	const row, match = `rowId values(columns: ["id"])`, "row { rowId }"
	for _, c := range []struct{ name, table, field, arguments, node string }{
		{"a plain page", "items", "rows", "", row},
		{"stable row ids", "deletions_stable", "rows", "", row},
		{"where", "items", "rows", `where: "label = 'dog' AND score > 5"`, row},
		{"filter", "items", "rows", `filter: {or: [{column: "label", in: ["cat"]}, {column: "size.width", gt: 350}]}`, row},
		{"an order", "items", "rows", `orderBy: [{column: "label"}, {column: "score", descending: true}]`, row},
		{"a condition and an order", "items", "rows", `where: "even", orderBy: [{column: "created", descending: true}]`, row},
		{"nearest to a vector", "items", "nearest", `column: "vector", vector: [1, 0, 0.5, 0, 0, -1, 0, 0]`, match},
		{"nearest to a row", "items", "nearest", `column: "vector", likeRowId: 7, metric: COSINE, where: "even"`, match},
		{"search", "items", "search", `text: "red cat", columns: ["text"]`, match},
		{"search with a condition", "items", "search", `text: "garden dog", filter: {column: "even", eq: true}`, match},
	} {
		cursor := from.issue(inTable(c.table, fmt.Sprintf("%s(first: 5 %s) { pageInfo { endCursor } }", c.field, c.arguments)))
		cases = append(cases, graphQL("cursor of "+c.name, inTable(c.table, fmt.Sprintf(
			"%s(first: 4 after: %q %s) { version pageInfo { hasNextPage hasPreviousPage } nodes { %s } }", c.field, cursor, c.arguments, c.node))))
	}
	older := from.issue(`{ table(name: "history", version: 2) { rows(first: 1) { edges { cursor } } } }`)
	return append(cases, graphQL("cursor of an older version",
		inTable("history", fmt.Sprintf("rows(after: %q) { version nodes { %s } }", older, row))))
}

func idCases(from issuer) (cases []request) {
	for _, at := range []string{
		`name: "history"`, `name: "history", version: 2`, `name: "history", tag: "first"`, `name: "history", branch: "experiment"`,
		`name: "deletions_stable"`,
	} {
		for _, of := range [][2]string{{"table", "id"}, {"row", "take(offsets: [2]) { id }"}} {
			id := from.issue(fmt.Sprintf("{ table(%s) { %s } }", at, of[1]))
			cases = append(cases, graphQL(fmt.Sprintf("id of a %s, %s", of[0], strings.ReplaceAll(at, `"`, "")), fmt.Sprintf(
				`{ node(id: %q) { id ... on Table { name branch tableVersion: version rowCount } ... on Row { version rowId values } } }`, id)))
		}
	}
	return cases
}

func exportCases(from issuer) []request {
	export := func(name, query string) request { return request{Name: "export of " + name, Path: from.issue(query)} }
	return []request{
		export("a whole table", inTable("history", "exportUrl")),
		export("a branch", `{ table(name: "history", branch: "experiment") { exportUrl } }`),
		export("chosen rows in order", inTable("items", `exportUrl(columns: ["id", "size.width", "tags"], where: "score > 10",
			filter: {column: "label", in: ["cat", "dog"]}, orderBy: [{column: "score", descending: true}], first: 6)`)),
		export("blobs as URLs", inTable("blobs_v2", `exportUrl(columns: ["name", "blob"], first: 4)`)),
		export("blobs as bytes", inTable("blobs_legacy_21", `exportUrl(columns: ["blob"], first: 3, blobs: BYTES)`)),
	}
}
