package api_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func TestListingTablesOpensNone(t *testing.T) {
	database := testtables.Copy(t, "empty", "items")
	damage(t, database, "empty.lance/_versions/*.manifest", 0)
	s := serve(t, database)
	r := s.ask(`{ tables { id name branch } }`).succeeds().has("tables.*.name", `["empty", "items"]`)
	equal(t, "bytes read", r.cost().BytesRead, 0)
	s.ask(`{ tables { name rowCount } }`).fails("CORRUPT", "empty").errorPaths("[[tables 0 rowCount]]").has("tables.*.rowCount", `[null, 300]`)
	s.on("empty", "name rowCount").fails("CORRUPT").has("", `{"name": "empty", "rowCount": null}`)
}

// damage cuts short the nth file that matches pattern.
func damage(t *testing.T, database, pattern string, nth int) {
	t.Helper()
	if err := os.Truncate(must(filepath.Glob(filepath.Join(database, pattern)))[nth], 10); err != nil {
		t.Fatal(err)
	}
}

func TestHistoryOutlastsTheLatestVersion(t *testing.T) {
	database := testtables.Copy(t, "history")
	damage(t, database, "history.lance/_versions/*.manifest", 0)
	r := serve(t, database).on("history", "versions { version rowCount } tags { name } branches").fails("CORRUPT")
	r.errorPaths("[[table versions 0 rowCount]]").has("versions.*.rowCount", `[null, 5, 6, 3]`).has("tags.*.name", `["first", "tried", "v1.0"]`)
}

func TestTypedName(t *testing.T) {
	s := serveFixtures(t)
	name := get[string](s.on("names v1.2 #猫", "typedName").succeeds(), "typedName")
	s.typed().ask(fmt.Sprintf(`{ found: %s { version } }`, name)).succeeds().has("found.version", "1")
}

func TestPickingAVersion(t *testing.T) {
	s := serveFixtures(t)
	for arguments, want := range map[string]string{
		``:                                  `{"version": 4, "rowCount": 5, "branch": null}`,
		`version: 2`:                        `{"version": 2, "rowCount": 6, "branch": null}`,
		`version: "1", branch: "main"`:      `{"version": 1, "rowCount": 3, "branch": null}`,
		`tag: "v1.0"`:                       `{"version": 2, "rowCount": 6, "branch": null}`,
		`tag: "tried"`:                      `{"version": 3, "rowCount": 8, "branch": "experiment"}`,
		`branch: "experiment"`:              `{"version": 3, "rowCount": 8, "branch": "experiment"}`,
		`asOf: "2999-01-01T00:00:00+02:00"`: `{"version": 4, "rowCount": 5, "branch": null}`,
	} {
		table := `name: "history.lance", ` + arguments
		s.on(table, "version rowCount branch").succeeds().has("", want)
		id := get[string](s.on(table, "id"), "id")
		s.ask(fmt.Sprintf(`{ node(id: %q) { ... on Table { version rowCount branch } } }`, id)).succeeds().has("node", want)
	}
	for arguments, code := range map[string]string{
		`version: 99`: "NOT_FOUND", `tag: "none"`: "NOT_FOUND", `branch: "none"`: "NOT_FOUND", `asOf: "0001-01-01T00:00:00Z"`: "NOT_FOUND",
		`version: 0`: "BAD_INPUT", `version: 1.5`: "BAD_INPUT", `tag: ""`: "BAD_INPUT", `version: 1, tag: "first"`: "BAD_INPUT", `asOf: "today"`: "BAD_INPUT",
	} {
		s.on(`name: "history", `+arguments, "name").fails(code).errorPaths("[[table]]").has("", "null")
	}
	s.on("histroy", "name").fails("NOT_FOUND", "history")
	s.on(`name: "lifecycle_cleaned", version: 1`, "name").fails("GONE")
}

func TestNodeIDs(t *testing.T) {
	database := testtables.Copy(t, "items", "history")
	s := serve(t, database)
	// Clients store ids, so their form is pinned.
	s.on(`name: "items", version: 1`, "id").has("id", `"MQBpdGVtcwAAdgAx"`)

	ids := get[[]string](s.on("items", "take(offsets: [2, 150]) { id }"), "take.*.id")
	query := fmt.Sprintf(`{ a: node(id: %q) { __typename ...R } b: node(id: %q) { ... on Node { ...R } } } fragment R on Row { value(column: "id") }`, ids[0], ids[1])
	r := s.ask(query).succeeds().has("", `{"a": {"__typename": "Row", "value": 2}, "b": {"value": 150}}`)
	equal(t, "batches", r.cost().Batches, 1)
	for _, id := range []string{"", "items", ids[0][:12]} {
		s.ask(fmt.Sprintf(`{ node(id: %q) { id } }`, id)).fails("BAD_INPUT")
	}

	replace(t, database, "items", "history")
	s.ask(query).fails("GONE", "replaced")
}

// replace drops a table, and gives its name to another.
func replace(t *testing.T, database, name, with string) {
	t.Helper()
	dir := filepath.Join(database, name+".lance")
	if err := cmp.Or(os.RemoveAll(dir), os.Rename(filepath.Join(database, with+".lance"), dir)); err != nil {
		t.Fatal(err)
	}
}

func TestColumns(t *testing.T) {
	s := serveFixtures(t)
	for path, want := range map[string][2]string{
		"string": {"string", "SCALAR"}, "decimal128": {"decimal128(10, 2)", "SCALAR"}, "json": {"json", "SCALAR"}, "bfloat16": {"bfloat16", "SCALAR"},
		"timestamp_zoned": {"timestamp[us, tz=Europe/Paris]", "SCALAR"}, "dictionary": {"dictionary<values=string, indices=int8>", "SCALAR"},
		"large_binary": {"large_binary", "BINARY"}, "vector": {"fixed_size_list<float32>[3]", "VECTOR"}, "map": {"map<string, int32>", "MAP"},
		"list_of_structs": {"list<struct<w: int32, unit: string>>", "LIST"}, "struct": {"struct<w: int32, unit: string>", "STRUCT"},
	} {
		s.on("types_22", fmt.Sprintf(`column(path: %q) { type kind }`, path)).has("column", fmt.Sprintf(`{"type": %q, "kind": %q}`, want[0], want[1]))
	}
	s.on("items", `a: column(path: "vector_bf16") { kind dimension } b: column(path: "SIZE") { dimension children { name path } }`).has("",
		`{"a": {"kind": "VECTOR", "dimension": 8}, "b": {"dimension": null, "children": [{"name": "width", "path": "size.width"}, {"name": "height", "path": "size.height"}]}}`)
	s.on("blobs_nested", `blobColumns { path }`).has("blobColumns.*.path", `["download.image_bytes", "gallery", "frames.image"]`)
	s.on("png_legacy", `formatVersion blobColumns { kind blobEncoding }`).has("blobColumns", `[{"kind": "BLOB", "blobEncoding": "LEGACY"}]`)
	s.on("items", `blobColumns { path } column(path: "lable") { name }`).fails("NOT_FOUND", "label").has("", `{"blobColumns": [], "column": null}`)
}

func TestStatistics(t *testing.T) {
	s := serveFixtures(t)
	s.on("items", `column(path: "id") { statistics(where: "id < 10", filter: {column: "even", eq: true}) { count nullCount min max sum mean exact } }`).succeeds().
		has("column.statistics", `{"count": 5, "nullCount": 0, "min": 0, "max": 8, "sum": 20, "mean": 4, "exact": true}`)
	s.on("items", `column(path: "label") { statistics { nullCount sum topValues(first: 2) { count } } }`).succeeds().
		has("column.statistics", `{"nullCount": 30, "sum": null, "topValues": [{"count": 90}, {"count": 90}]}`)
	s.on("items", `column(path: "id") { statistics { histogram(bins: 2) { count } } }`).succeeds().has("column.statistics.histogram.*.count", `[150, 150]`)
}

func TestHistoryAndHealth(t *testing.T) {
	s := serveFixtures(t)
	s.on("history", `versions(first: 2, before: 4) { version operation rowCount } tags { name version branch } branches
		fragmentCount fragments { fragmentId rowCount deletedRowCount sideFileBytes } indices { name }`).succeeds().has("", `{
		"versions": [{"version": 3, "operation": "Delete", "rowCount": 5}, {"version": 2, "operation": "Append", "rowCount": 6}],
		"tags": [{"name": "first", "version": 1, "branch": null}, {"name": "tried", "version": 3, "branch": "experiment"}, {"name": "v1.0", "version": 2, "branch": null}],
		"branches": ["experiment"], "fragmentCount": 2,
		"fragments": [{"fragmentId": 0, "rowCount": 2, "deletedRowCount": 1, "sideFileBytes": 0}, {"fragmentId": 1, "rowCount": 3, "deletedRowCount": 0, "sideFileBytes": 0}],
		"indices": []}`)
	s.on("indexed", `indices { unindexedRowCount }`).succeeds().has("indices.*.unindexedRowCount", `[16, 16, 16]`)
	codes := get[[]string](s.on("png_legacy", `findings { code severity message caveat evidence }`).succeeds(), "findings.*.code")
	equal(t, "a legacy column is a finding", slices.Contains(codes, "LEGACY_BLOB_COLUMN"), true)
}

func TestDescribingATableReadsNoPayload(t *testing.T) {
	s, store := serveBucket(t, testtables.Dir(t), nil)
	r := s.on("videos", `columns { type storedBytes } storage { trackedBytes onDisk { totalBytes sideFileCount measuredAt } } findings { code }
		fragments { dataFileBytes sideFileBytes } column(path: "video") { statistics { max } }
		rows { nodes { blob(column: "video", inlineMaxBytes: 0) { ... on BlobRef { size position placement } } } }`).succeeds()
	r.has("storage.onDisk.sideFileCount", "1").has("storage.trackedBytes", string(r.raw("fragments.0.dataFileBytes")))
	equal(t, "payload bytes", r.cost().BlobBytesRead+r.cost().HeadBytesRead, 0)
	equal(t, "reads of side files", store.sideFileReads.Load(), 0)
}
