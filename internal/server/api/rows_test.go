package api_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func TestEveryTypeAsJSON(t *testing.T) {
	s := serveFixtures(t)
	for column, want := range map[string]string{
		"bool":            `[true, null, false, true, false]`,
		"int8":            `[42, null, -128, 127, 0]`,
		"int64":           `[42, null, "-9223372036854775808", "9223372036854775807", 0]`,
		"uint64":          `[42, null, 0, "18446744073709551615", 0]`,
		"float16":         `[0.1, null, "-Infinity", "NaN", 0]`,
		"float32":         `[0.1, null, "-Infinity", "NaN", 0]`,
		"bfloat16":        `[0.5, null, -2, 256, 0]`,
		"decimal128":      `["12.50", null, "-99999999.99", "99999999.99", "0.00"]`,
		"large_string":    `["cat", null, "a \"quote\"\n\\", "żółć 猫 🐈", ""]`,
		"binary":          `["AAE=", null, "/w==", "aGVsbG8=", ""]`,
		"fixed_binary":    `["AAE=", null, "//4=", "aGk=", "AAA="]`,
		"date64":          `["2024-02-29", null, "1969-12-31", "9999-12-31", "1970-01-01"]`,
		"time_ms":         `["12:00:00.250", null, "00:00:00.001", "23:59:59.999", "00:00:00.000"]`,
		"timestamp_s":     `["2024-02-29T12:00:00", null, "1969-12-31T23:59:59", "2100-01-01T00:00:00", "1970-01-01T00:00:00"]`,
		"timestamp_zoned": `["2024-02-29T12:00:00.000000Z", null, "1969-12-31T23:59:59.999999Z", "2100-01-01T00:00:00.000000Z", "1970-01-01T00:00:00.000000Z"]`,
		"duration_ns":     `[1500, null, -1, "9223372036854775807", 0]`,
		"dictionary":      `["cat", null, "dog", "cat", ""]`,
		"list_of_lists":   `[[[1], [2, 3]], null, [null], [[], [null]], []]`,
		"vector":          `[[0.1, 0.2, 0.3], null, [-1, -2, -2], ["Infinity", 1, 2], [0, 0, 0]]`,
		"struct.w":        `[640, null, null, 1, 0]`,
		"struct":          `[{"w": 640, "unit": "px"}, null, {"w": null, "unit": null}, {"w": 1, "unit": null}, {"w": 0, "unit": ""}]`,
		"map":             `[[{"key": "b", "value": 1}, {"key": "a", "value": 2}], null, [{"key": "k", "value": null}], [{"key": "", "value": 0}], []]`,
		"json":            `[{"a": [1]}, null, null, "text", {}]`,
		"null":            `[null, null, null, null, null]`,

		"list_of_structs.w": `[[1, 2], null, [null], [3], []]`,
	} {
		s.on("types_22", fmt.Sprintf(`rows { nodes { value(column: %q) } }`, column)).succeeds().has("rows.nodes.*.value", want)
	}
}

func TestTypedFields(t *testing.T) {
	s := serveFixtures(t)
	cells := func(field string) *reply { return s.on("types_22", "take(offsets: [0, 1, 3]) { v: "+field+" }") }
	cells(`string(column: "uint64")`).succeeds().has("take.*.v", `["42", null, "18446744073709551615"]`)
	cells(`string(column: "json")`).succeeds().has("take.*.v", `["{\"a\":[1]}", null, "\"text\""]`)
	cells(`boolean(column: "bool")`).succeeds().has("take.*.v", `[true, null, true]`)
	cells(`number(column: "decimal128")`).succeeds().has("take.*.v", `[12.50, null, 99999999.99]`)
	for _, column := range []string{"int64", "float64"} {
		cells(`number(column: "`+column+`")`).fails("BAD_INPUT", column, "cannot hold").errorPaths("[[table take 2 v]]")
	}
	for _, field := range []string{`number(column: "string")`, `boolean(column: "int8")`, `string(column: "list")`, `vector(column: "int8") { norm }`,
		`blob(column: "string") { __typename }`, `number(column: "list_of_structs.w")`} {
		cells(field).fails("BAD_INPUT", "select").has("take.*.v", `[null, null, null]`)
	}
	s.on("types_22", `take(offsets: [1, 2, 3]) { vector(column: "vector") { dimension values(first: 2) norm min max } }`).succeeds().has("take.*.vector", `[null,
		{"dimension": 3, "values": [-1, -2], "norm": 3, "min": -2, "max": -1},
		{"dimension": 3, "values": [null, 1], "norm": 2.23606797749979, "min": 1, "max": 2}]`)
}

func TestValues(t *testing.T) {
	s := serveFixtures(t)
	keys := slices.Sorted(maps.Keys(get[map[string]any](s.on("types_22", `row(rowId: 0) { values }`).succeeds(), "row.values")))
	for name, cheap := range map[string]bool{"id": true, "map": true, "bfloat16": true, "list": true, "vector": false, "multivector": false, "binary": false} {
		equal(t, name+" is there by default", slices.Contains(keys, name), cheap)
	}
	r := s.on("names v1.2 #猫", "row(rowId: 0) { values(columns: [\"only\", \"outer.`a.b`\", \"nmae\", \"only\"]) one: values(columns: \"Name\") none: values(columns: []) }").
		fails("NOT_FOUND", "nmae").errorPaths("[[table row values]]").
		has("row", "{\"values\": {\"only\": 1, \"outer.`a.b`\": 4, \"nmae\": null}, \"one\": {\"Name\": \"upper\"}, \"none\": {}}")
	equal(t, "extensions.column", r.Errors[0].Extensions["column"], "nmae")
}

func TestTakeAnswersEachKey(t *testing.T) {
	s := serveFixtures(t)
	const selection = `{ rowId address offset n: value(column: "id") }`
	const seven, five = `{"rowId": "7", "address": "7", "offset": 4, "n": 7}`, `"address": "12884901888", "offset": 25, "n": 5}`
	s.on("deletions", `take(rowIds: [7, 3, "12884901888", 7, 5, "18446744073709551615"]) `+selection).succeeds().
		has("take", `[`+seven+`, null, {"rowId": "12884901888", `+five+`, `+seven+`, null, null]`)
	s.on("deletions_stable", `take(rowIds: [7, 3, 5, 7, 999]) `+selection).succeeds().
		has("take", `[`+seven+`, null, {"rowId": "5", `+five+`, `+seven+`, null]`)
	s.on("deletions_stable", `a: take(addresses: [5, 7]) `+selection+` b: take(offsets: [26, 4]) `+selection+` c: take(offsets: []) { rowId } row(rowId: 3) { rowId }`).
		succeeds().has("", `{"a": [null, `+seven+`], "b": [null, `+seven+`], "c": [], "row": null}`)
	for _, arguments := range []string{"", "(rowIds: [1], offsets: [1])", "(offsets: [-1])", "(rowIds: [-1])", `(rowIds: ["x"])`} {
		s.on("deletions", "rowCount take"+arguments+" { rowId }").fails("BAD_INPUT").errorPaths("[[table take]]").has("rowCount", "26")
	}
}

func TestBigIntegersMustBeStrings(t *testing.T) {
	s := serveFixtures(t)
	for _, number := range []string{"9007199254740992", "18446744073709551615", "-99999999999999999999999"} {
		s.on("items", "row(rowId: "+number+") { rowId }").fails("BAD_INPUT", "string")
		s.on("items", `rows(filter: {column: "id", eq: `+number+`}) { totalCount }`).fails("BAD_INPUT", "string")
		s.ask(`query($n: UInt64!) { table(name: "items") { row(rowId: $n) { rowId } } }`, `{"n": `+number+`}`).fails("BAD_INPUT", "string")
		s.ask(`query($n: JSON) { table(name: "items") { rows(filter: {column: "id", eq: $n}) { totalCount } } }`, `{"n": `+number+`}`).fails("BAD_INPUT", "string")
	}
	s.on("items", `nearest(column: "vector", vector: [1e999]) { exact }`).fails("BAD_INPUT")
	s.on("items", "row(rowId: 9007199254740991) { rowId }").succeeds().has("row", "null")
}

func TestLookAhead(t *testing.T) {
	s := serveFixtures(t)
	const query = `query($c: String = "label", $more: Boolean!) { table(name: "items") { rows(first: 1, offset: 4) {
			nodes { a: value(column: "id") ... on Row { b: value(column: $c) ...More @include(if: $more) } a: value(column: "id") }
			nodes { __typename c: value(column: "text") @skip(if: true) }
			edges { node { value(column: "size.width") } }
		} } }
		fragment More on Row { vector(column: "vector_f64") { dimension } }`
	more := s.ask(query, `{"more": true, "c": "even"}`).succeeds().has("table.rows.nodes.0", `{"a": 4, "b": true, "vector": {"dimension": 8}, "__typename": "Row"}`)
	more.has("table.rows.edges", `[{"node": {"value": 104}}]`)
	s.ask(query, `{"more": false}`).succeeds().has("table.rows.nodes.0", `{"a": 4, "b": "dog", "__typename": "Row"}`)
}

// Every field under a row is written by hand, so the schema cannot make the compiler ask for one.
func TestEveryFieldOfARowHasAWriter(t *testing.T) {
	schema := graph.NewExecutableSchema(graph.Config{}).Schema()
	columns := map[string]string{"blobs": "gallery", "blobCount": "gallery", "blob": "download.image_bytes", "vector": "id"}
	var everything func(typeName string) string
	everything = func(typeName string) string {
		var selection strings.Builder
		for _, member := range schema.Types[typeName].Types {
			selection.WriteString("... on " + member + everything(member))
		}
		for _, field := range schema.Types[typeName].Fields {
			selection.WriteString(" " + field.Name)
			if field.Arguments.ForName("column") != nil {
				fmt.Fprintf(&selection, "(column: %q)", cmp.Or(columns[field.Name], "id"))
			}
			if field.Name == "srcset" {
				selection.WriteString("(widths: [8])")
			}
			if schema.Types[field.Type.Name()].IsCompositeType() {
				selection.WriteString(everything(field.Type.Name()))
			}
		}
		return "{" + selection.String() + "}"
	}
	s := serveFixtures(t, func(c *api.Config) { c.Pictures.FFmpeg = "ffmpeg" }) // which issuing a URL never runs
	check := func(table, field string) {
		r := s.on(table, field).fails("BAD_INPUT", "select") // only the fields that do not fit their column
		equal(t, table+" has data", len(r.Data) > 500, true)
	}
	check("blobs_nested", "rows"+everything("RowConnection"))
	columns["blob"] = "blob"
	columns["blobs"], columns["blobCount"] = "id", "id"
	check("blobs_v2", "rows"+everything("RowConnection"))
	check("blobs_legacy_21", "rows"+everything("RowConnection"))
	columns["blob"], columns["vector"] = "video", "vector"
	check("videos", `search(text: "fox")`+everything("MatchConnection"))
}

func TestOnlySelectedColumnsAreRead(t *testing.T) {
	s := serveFixtures(t)
	bytesRead := func(selection string) int64 {
		s.on("blobs_many", selection).succeeds() // the second time, metadata is cached
		return s.on("blobs_many", selection).cost().BytesRead
	}
	light, heavy := bytesRead(`rows(first: 120) { nodes { value(column: "id") } }`), bytesRead(`rows(first: 120) { nodes { values(columns: ["id", "raw"]) } }`)
	if heavy < light+2000 {
		t.Errorf("read %d bytes without the binary column, and %d with it", light, heavy)
	}
	equal(t, "with the binary column skipped", bytesRead(`rows(first: 120) { nodes { value(column: "id") raw: value(column: "raw") @skip(if: true) } }`), light)
}

func TestOneBatchEveryTime(t *testing.T) {
	s := serveFixtures(t)
	const base64 = `blob(column: "image") { ... on InlineMedia { base64 mimeType } }`
	var wg sync.WaitGroup
	for selection, batches := range map[string]int64{
		`rows(first: 100) { nodes { ` + base64 + ` } }`:                                      2,
		`rows(first: 100) { edges { node { a: ` + base64 + ` b: ` + base64 + ` } } }`:        2,
		repeat(100, `r%[1]d: row(rowId: %[1]d) { value(column: "id") }`):                     1,
		repeat(100, `r%[1]d: row(rowId: 1) { `+base64+` } t%[1]d: take(offsets: 2) { id }`):  2,
		`rows(first: 100) { nodes { blob(column: "image") { ... on Media { size url } } } }`: 1,
	} {
		s.on("blobs_many", selection)
		want := s.on("blobs_many", selection).succeeds().cost()
		equal(t, "batches", want.Batches, batches)
		for range 3 {
			wg.Go(func() {
				for range 10 {
					equal(t, "cost among concurrent queries", s.on("blobs_many", selection).cost(), want)
				}
			})
		}
	}
	wg.Wait()
	r := s.ask("{"+repeat(50, `t%[1]d: table(name: "items") { row(rowId: %[1]d) { value(column: "id") } }`)+"}").succeeds().has("t49.row.value", "49")
	equal(t, "batches across aliased tables", r.cost().Batches, 1)
}

func TestPaging(t *testing.T) {
	s := serveFixtures(t)
	for _, field := range []string{
		`rows(first: %d %s)`, `rows(first: %d %s where: "label = 'cat'", orderBy: {column: "score", descending: true})`,
		`nearest(first: %d %s column: "vector", likeRowId: 3, metric: COSINE)`, `search(first: %d %s text: "red cat", filter: {column: "even", eq: true})`,
	} {
		node, path := "{ rowId }", ".*.rowId"
		if !strings.HasPrefix(field, "rows") {
			node, path = "{ row { rowId } }", ".*.row.rowId"
		}
		page := func(first int, after string) *reply {
			return s.on("items", "p: "+fmt.Sprintf(field, first, after)+"{ nodes "+node+" edges { cursor } pageInfo { hasNextPage hasPreviousPage endCursor } }").succeeds()
		}
		want := get[[]string](page(1000, ""), "p.nodes"+path)
		var got []string
		for after, more := "", true; more; {
			r := page(17, after).has("p.pageInfo.hasPreviousPage", fmt.Sprint(after != ""))
			cursors := get[[]string](r, "p.edges.*.cursor")
			equal(t, "endCursor", get[string](r, "p.pageInfo.endCursor"), cursors[len(cursors)-1])
			got, after, more = append(got, get[[]string](r, "p.nodes"+path)...), fmt.Sprintf("after: %q", cursors[len(cursors)-1]), get[bool](r, "p.pageInfo.hasNextPage")
		}
		if len(want) < 18 || !slices.Equal(got, want) {
			t.Errorf("%s: paging gave %v, want %v", field, got, want)
		}
	}
	s.on("empty", `rows { nodes { rowId } totalCount pageInfo { hasNextPage startCursor } }`).succeeds().
		has("rows", `{"nodes": [], "totalCount": 0, "pageInfo": {"hasNextPage": false, "startCursor": null}}`)
	s.on("items", `rows(first: 0) { nodes { rowId } totalCount pageInfo { hasNextPage } }`).succeeds().
		has("rows", `{"nodes": [], "totalCount": 300, "pageInfo": {"hasNextPage": true}}`)
}

func TestACursorKeepsItsVersion(t *testing.T) {
	database := testtables.Copy(t, "history", "empty")
	s := serve(t, database)
	after := fmt.Sprintf("after: %q", get[string](s.on(`name: "history", version: 2`, `rows(first: 1) { pageInfo { endCursor } }`), "rows.pageInfo.endCursor"))
	next := `version rows(first: 1, ` + after + `) { version totalCount nodes { version value(column: "id") } }`
	s.on("history", next).succeeds().has("", `{"version": 4, "rows": {"version": 2, "totalCount": 6, "nodes": [{"version": 2, "value": 1}]}}`)
	s.on(`name: "history", version: 3`, next).fails("BAD_INPUT", "version")
	s.on(`name: "history", branch: "experiment"`, next).fails("BAD_INPUT")
	for _, arguments := range []string{after + `offset: 1`, after + `where: "id > 0"`, after + `orderBy: {column: "id"}`, `after: "x"`, `first: -1`, `offset: -1`} {
		s.on("history", `rows(`+arguments+`) { totalCount }`).fails("BAD_INPUT")
	}
	replace(t, database, "history", "empty")
	s.on("history", next).fails("GONE")
}

func TestConditions(t *testing.T) {
	s := serveFixtures(t)
	count := func(filter, variables string) *reply {
		return s.ask(`query($v: JSON) { table(name: "items") { rows(where: "id < 10", filter: `+filter+`) { totalCount } } }`, variables)
	}
	for filter, want := range map[string]string{
		`{column: "id", ge: 2, lt: $v}`: "8", `{column: "id", in: [], eq: $v}`: "0", `{or: [], eq: $v}`: "0", `{column: "id", in: 3, eq: $v}`: "1",
		`{or: [{column: "label", isNull: true}, {not: {column: "id", gt: 0, lt: $v}}]}`: "2",
	} {
		count(filter, `{}`).succeeds().has("table.rows.totalCount", want)
	}
	for _, filter := range []string{`{column: "id", eq: $v}`, `{column: "id", in: null, ne: $v}`, `{not: null, eq: $v}`} {
		count(filter, `{"v": null}`).fails("BAD_INPUT", "null")
	}
	r := s.on("items", `rowCount rows(where: "id >") { totalCount }`).fails("BAD_INPUT").has("", `{"rowCount": 300, "rows": null}`)
	equal(t, "the error has a position", r.Errors[0].Extensions["position"] != nil, true)
}

func TestOneBadFragmentSpoilsNoOther(t *testing.T) {
	database := testtables.Copy(t, "items")
	damage(t, database, "items.lance/data/*.lance", 0)
	r := serve(t, database).on("items", `rows(first: 300) { totalCount nodes { offset value(column: "id") } }`).fails("CORRUPT", "items").has("rows.totalCount", "300")
	equal(t, "errors", len(r.Errors), 100)
	equal(t, "an error shows a server path", strings.Contains(r.Errors[0].Message, database), false)
	lost := int(r.Errors[0].Path[3].(float64)) / 100
	for offset, id := range get[[]*int](r, "rows.nodes.*.value") {
		if (id == nil) != (offset/100 == lost) || id != nil && *id != offset {
			t.Fatalf("row %d is wrong, with fragment %d damaged", offset, lost)
		}
	}
}

func TestOneBadCellSpoilsNoOther(t *testing.T) {
	database := testtables.Copy(t, "deletions")
	for _, file := range must(filepath.Glob(filepath.Join(database, "deletions.lance/data/*.lance"))) {
		notText := strings.Replace(string(must(os.ReadFile(file))), "row 12", "row \xff2", 1)
		if err := os.WriteFile(file, []byte(notText), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	serve(t, database).on("deletions", `take(offsets: [8, 9, 10]) { values }`).fails("CORRUPT", "UTF-8").errorPaths("[[table take 1 values]]").
		has("take", `[{"values": {"id": 11, "name": "row 11"}}, {"values": {"id": 12, "name": null}}, {"values": {"id": 13, "name": "row 13"}}]`)
}

func TestOneBadColumnSpoilsNoOther(t *testing.T) {
	database := testtables.Copy(t, "history")
	original := map[string]bool{}
	table := must(must(catalog.New(database, catalog.Options{})).Open(t.Context(), "history", lance.At{Version: 2}))
	for _, fragment := range table.Fragments() {
		original[filepath.Base(fragment.Files[0].Location)] = true
	}
	for _, file := range must(os.ReadDir(filepath.Join(database, "history.lance/data"))) {
		if !original[file.Name()] {
			damage(t, database, "history.lance/data/"+file.Name(), 0)
		}
	}
	serve(t, database).on("history", `take(offsets: [4, 99]) { values }`).fails("CORRUPT").errorPaths("[[table take 0 values]]").
		has("take", `[{"values": {"id": 5, "name": "row 5", "double": null}}, null]`)
}
