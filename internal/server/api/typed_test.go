package api_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/internal/typed"
)

// typed is the same server, asked at /graphql/typed.
func (s *server) typed() *server {
	return &server{TB: s.TB, url: s.url + "/typed", handler: s.handler.Typed()}
}

// configured gives the server a configuration file with this text.
func configured(t testing.TB, text string) func(*api.Config) {
	return func(c *api.Config) {
		t.Helper()
		file := filepath.Join(t.TempDir(), "lanceql.yaml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		c.Typed = must(api.NewRegistry(t.Context(), c.Catalog, must(config.Load(file)), nil))
	}
}

func serveDemo(t testing.TB, adjust ...func(*api.Config)) *server {
	t.Helper()
	return serve(t, testtables.Demo(t), append(adjust, configured(t, string(must(os.ReadFile(testtables.Testdata(t, "demo.yaml"))))))...)
}

// printedSchema is a database's typed schema after it was printed, parsed and validated.
func printedSchema(t *testing.T, database string) *ast.Schema {
	t.Helper()
	tables := must(catalog.New(database, catalog.Options{}))
	defer tables.Close()
	var text bytes.Buffer
	must(must(api.NewRegistry(t.Context(), tables, new(config.Config), nil)).Schema(t.Context(), typed.Everything)).Print(&text)
	schema, err := gqlparser.LoadSchema(&ast.Source{Input: text.String()})
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

// realName is the name of a table or a column, as its field's description gives it.
func realName(f *ast.FieldDefinition) string {
	for _, prefix := range []string{`The table "`, `The column "`} {
		if rest, ok := strings.CutPrefix(f.Description, prefix); ok {
			return rest[:strings.LastIndex(rest, `"`)]
		}
	}
	return f.Name
}

// selectAll selects every column under a type.
func selectAll(schema *ast.Schema, t *ast.Type) string {
	switch definition := schema.Types[t.Name()]; {
	case definition.Name == "Media":
		return "{ size ... on InlineMedia { base64 } }"
	case definition.Kind == ast.Object:
		var selection strings.Builder
		for _, f := range definition.Fields {
			if f.Type.Name() == "Media" {
				fmt.Fprintf(&selection, "%s(inlineMaxBytes: 8000000)%s ", f.Name, selectAll(schema, f.Type))
			} else {
				fmt.Fprintf(&selection, "%s%s ", f.Name, selectAll(schema, f.Type))
			}
		}
		return "{ " + selection.String() + "}"
	}
	return ""
}

// sameCell reports whether a typed value says what the generic JSON form does.
func sameCell(schema *ast.Schema, t *ast.Type, got, want any) bool {
	list, _ := got.([]any)
	object, _ := got.(map[string]any)
	switch text, isText := want.(string); {
	case want == nil || got == nil:
		return got == want || got == nil && (t.Name() == "Float" && isText || t.Name() == "JSON" && want == nil || !t.NonNull && holdsNonFinite(want))
	case t.Elem != nil:
		return slices.EqualFunc(list, want.([]any), func(a, b any) bool { return sameCell(schema, t.Elem, a, b) })
	case t.Name() == "Media" && isText:
		return object["base64"] == text
	case t.Name() == "Media":
		return object["size"] == want.(map[string]any)["size"]
	case t.Name() == "UUID":
		return strings.Count(got.(string), "-") == 4
	case schema.Types[t.Name()].Kind == ast.Object:
		return !slices.ContainsFunc(schema.Types[t.Name()].Fields, func(f *ast.FieldDefinition) bool {
			return !sameCell(schema, f.Type, object[f.Name], want.(map[string]any)[realName(f)])
		})
	}
	return fmt.Sprint(got) == fmt.Sprint(want)
}

// holdsNonFinite is true of a cell that a Float which may not be null can turn to null as a whole.
func holdsNonFinite(cell any) bool {
	text := string(must(json.Marshal(cell)))
	return strings.Contains(text, `"NaN"`) || strings.Contains(text, `Infinity"`)
}

func exactly(r *reply, path string) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(r.raw(path)))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

// checkTypedCells compares the first rows of every table in both schemas, and returns how many tables there were.
func checkTypedCells(t *testing.T, database string) int {
	t.Helper()
	schema, s := printedSchema(t, database), serve(t, database)
	tables := slices.DeleteFunc(slices.Clone(schema.Query.Fields), func(f *ast.FieldDefinition) bool { return f.Arguments.ForName("asOf") == nil })
	for _, table := range tables {
		row := schema.Types[table.Type.Name()].Fields.ForName("row").Type
		for _, column := range schema.Types[row.Name()].Fields[2:] {
			arguments := map[bool]string{true: "(inlineMaxBytes: 8000000)"}[column.Type.Name() == "Media"]
			got := s.typed().ask(fmt.Sprintf(`{ t: %s { rows(first: 30) { nodes { v: %s%s%s } } } }`, table.Name, column.Name, arguments, selectAll(schema, column.Type)))
			want := s.on(realName(table), fmt.Sprintf(`rows(first: 30) { nodes { v: value(column: %s) } }`, must(json.Marshal(realName(column)))))
			cells := exactly(want, "rows.nodes.*.v")
			if len(want.Errors) > 0 && len(got.Errors) > 0 {
				continue
			}
			if len(got.Errors) > 0 && !holdsNonFinite(cells) || !sameCell(schema, &ast.Type{Elem: column.Type}, exactly(got, "t.rows.nodes.*.v"), cells) {
				t.Errorf("%s.%s, a %s:\n got %.600s\nwant %.600s\n%.300v", table.Name, column.Name, column.Type, got.raw("t.rows.nodes.*.v"), want.raw("rows.nodes.*.v"), got.Errors)
			}
		}
	}
	return len(tables)
}

func TestTypedCellsAreThoseOfTheGenericSchema(t *testing.T) {
	testtables.Long(t)
	databases := []string{testtables.Dir(t), testtables.Demo(t), testtables.Testdata(t, "corpus")}
	if extra := os.Getenv("LANCEQL_TEST_DATABASE"); extra != "" {
		databases = []string{extra}
	}
	for _, database := range databases {
		listed := get[[]json.RawMessage](serve(t, database).ask(`{ tables { name } }`), "tables")
		if compared := checkTypedCells(t, database); compared < len(listed)*9/10 {
			t.Errorf("%s has %d tables, and only %d are typed", database, len(listed), compared)
		}
	}
}

func copyTable(t *testing.T, database, name, fixture string) {
	t.Helper()
	if err := os.CopyFS(filepath.Join(database, name+".lance"), os.DirFS(testtables.Path(t, fixture))); err != nil {
		t.Fatal(err)
	}
}

func TestTablesOfAnyNameAreTypedSideBySide(t *testing.T) {
	database := t.TempDir()
	names := []string{"media", "node", "query", "2024/train", "foo-bar", "foo_bar", "fooBar", "foo_bar_match", "string", "page_info", "猫", "__x", "node_", "train_2024"}
	for i, name := range names {
		copyTable(t, database, name, []string{"history", "deletions"}[i%2])
	}
	// This one takes the name that foo-bar would have.
	names = append(names, fmt.Sprintf("foo_bar_%.3x", sha256.Sum256([]byte("foo-bar"))))
	copyTable(t, database, names[len(names)-1], "empty")
	equal(t, "typed tables", checkTypedCells(t, database), len(names))

	schema := printedSchema(t, database)
	for _, f := range schema.Query.Fields[:len(names)] {
		// A fresh server has to find each table from a type's name alone.
		s, row := serve(t, database), schema.Types[f.Type.Name()].Fields.ForName("row").Type.Name()
		id := s.on(realName(f), "id").raw("id")
		s.typed().ask(fmt.Sprintf(`{ node(nodeId: %s) { __typename ... on %s { version } ... on %s { _rowid } } }`, id, f.Type.Name(), row)).
			succeeds().has("node.__typename", fmt.Sprintf("%q", f.Type.Name()))
	}
	for field, typeName := range map[string]string{"media": "MediaTable", "foo_bar": "FooBarTable", "fooBar": "fooBar_Table", "string": "string_Table", "train_2024": "Train_2024Table"} {
		equal(t, "the type of "+field, schema.Query.Fields.ForName(field).Type.Name(), typeName)
	}
}

func TestTypedFilters(t *testing.T) {
	s := serveFixtures(t)
	for filter, where := range map[string]string{
		`{label: {eq: "cat"}, id: {ge: 10, lt: 200}}`:                                        "label = 'cat' AND id >= 10 AND id < 200",
		`{or: [{label: {in: "dog"}}, {not: {score: {gt: 3}}}]}`:                              "label = 'dog' OR NOT score > 3",
		`{size: {width: {le: 150}}, tags: {contains: "red"}}`:                                "size.width <= 150 AND array_has(tags, 'red')",
		`{label: {icontains: "AT"}, even: {eq: true}}`:                                       "label = 'cat' AND even",
		`{label: {startsWith: "b"}, created: {gt: "2024-03-01T00:00:00Z"}}`:                  "label = 'bird' AND created > timestamp '2024-03-01 00:00:00'",
		`{size: {isNull: false}, vector: {isNull: false}, and: [], label: {isNull: true}}`:   "size IS NOT NULL AND vector IS NOT NULL AND label IS NULL",
		`{id: {in: ["7", 8]}, not: {tags: {eq: ["x"]}}, or: [{}, {label: {contains: "%"}}]}`: "id IN (7, 8) AND tags IS NOT NULL",
	} {
		want := s.on("items", fmt.Sprintf(`rows(first: 300, where: %q) { nodes { rowId } }`, where)).succeeds().raw("rows.nodes.*.rowId")
		s.typed().ask(`{ items { rows(first: 300, filter: `+filter+`) { nodes { _rowid } } } }`).succeeds().has("items.rows.nodes.*._rowid", string(want))
	}
	s = s.typed()
	s.ask(`{ types_22 { rows(filter: {binary: {size: {ge: 2}, ne: "AAE="}}) { nodes { binary { size } } } } }`).succeeds().has("types_22.rows.nodes.*.binary.size", "[5]")

	const byVariable = `query($f: ItemsFilter, $label: String) { items { a: rows(filter: $f) { totalCount } b: rows(filter: {label: {eq: $label}}) { totalCount } } }`
	s.ask(byVariable, `{"f": {"or": {"id": {"in": 3}}}, "label": "cat"}`).succeeds().has("items", `{"a": {"totalCount": 1}, "b": {"totalCount": 90}}`)
	s.ask(byVariable, `{"f": {"label": {}}}`).fails("BAD_INPUT", "filter.label has no operator").has("items", `{"a": null, "b": null}`)
	s.ask(byVariable, `{"f": {"label": null}, "label": null}`).fails("BAD_INPUT", "cannot be null", "isNull").has("items", `{"a": null, "b": null}`)
	s.ask(`{ items { rows(filter: {size: {}}) { totalCount } } }`).fails("BAD_INPUT", "filter.size has no operator")
	s.ask(`query($o: [ItemsOrder!]) { items { rows(orderBy: $o) { totalCount } } }`, `{"o": {"column": "ID"}}`).fails("BAD_INPUT", "ItemsColumn")
}

func TestTypedFieldsAnswerAsTheGenericOnes(t *testing.T) {
	s := serveDemo(t)
	vector := s.on("pictures", `row(rowId: 3) { value(column: "vector") }`).raw("row.value")
	for typedField, genericField := range map[string]string{
		`version`:  `version`,
		`rowCount`: `rowCount`,
		`rows(last: 3, orderBy: [{column: image}]) { totalCount nodes { id } }`:                                                    `rows(last: 3, orderBy: [{column: "blob_size(image)"}]) { totalCount nodes { ID } }`,
		`nearest(likeRowId: 3, first: 4) { exact nodes { score row { id } } }`:                                                     `nearest(column: "vector", likeRowId: 3, first: 4, approximate: true, metric: AUTO) { exact nodes { score row { ID } } }`,
		`search(text: "moon", columns: caption, filter: {id: {gt: 9}}) { totalCount edges { node { row { id } } } }`:               `search(text: "moon", columns: "caption", where: "id > 9") { totalCount edges { node { row { ID } } } }`,
		`hybrid(text: "moon", columns: [caption], vector: VECTOR) { nodes { score row { id } } }`:                                  `hybrid(text: "moon", columns: ["caption"], column: "vector", vector: VECTOR) { nodes { score row { ID } } }`,
		`sample(first: 5, seed: 1, filter: {label: {eq: "planet"}}) { id }`:                                                        `sample(first: 5, seed: 1, where: "label = 'planet'") { ID }`,
		`aggregate(groupBy: ["label"], first: 2) { GROUPS }`:                                                                       `aggregate(groupBy: ["label"], first: 2) { GROUPS }`,
		`exportUrl(columns: [id, caption], orderBy: {column: width}, format: CSV, computed: {name: "w", expression: "width * 2"})`: `exportUrl(columns: ["id", "caption"], orderBy: {column: "width"}, format: CSV, computed: {name: "w", expression: "width * 2"})`,
	} {
		fill := strings.NewReplacer("VECTOR", string(vector), " ID ", ` id: value(column: "id") `,
			"GROUPS", `__typename groupCount groups { key count sum(column: "width") mean(column: "brightness") min(column: "created") max(column: "caption") }`)
		want := s.on("pictures", "f: "+fill.Replace(genericField)).succeeds().raw("f")
		s.typed().ask(`{ pictures { f: `+fill.Replace(typedField)+` } }`).succeeds().has("pictures.f", string(want))
	}
	schema := printedSchema(t, testtables.Demo(t))
	equal(t, "the fields of a table, all asked above or below", len(schema.Types["PicturesTable"].Fields), 11)
	equal(t, "nearest without a vector column", schema.Types["DocumentsTable"].Fields.ForName("nearest"), nil)
}

func TestTypedSearchTakesTheIndexedColumns(t *testing.T) {
	s := serve(t, testtables.Testdata(t, "indexed", "text-by-0.38")).typed() // t0 has an index, and t1 none
	count := func(columns string) int {
		return get[int](s.ask(`{ table { search(text: "canciones dogs"`+columns+`) { totalCount } } }`).succeeds(), "table.search.totalCount")
	}
	equal(t, "matches", count(""), count(", columns: t0"))
	if count("") == count(", columns: [t0, t1]") {
		t.Error("the column without an index makes no difference")
	}
}

func TestOnlyTheSelectedFieldsOfAStructAreRead(t *testing.T) {
	read := func(selection string) int64 {
		return serveFixtures(t).typed().ask(`{ items { rows(first: 300) { nodes { size { ` + selection + ` } } } } }`).succeeds().cost().BytesRead
	}
	if one, both := read("width"), read("width height"); one >= both {
		t.Errorf("one field takes %d bytes, and both %d", one, both)
	}
	serveFixtures(t).typed().ask(`{ types_22 { rows { nodes { a: struct { unit } b: struct { __typename } } } } }`).succeeds().
		has("types_22.rows.nodes.*.a.unit", `["px", null, null, null, ""]`).has("types_22.rows.nodes.1.b", "null").has("types_22.rows.nodes.2.b.__typename", `"Types_22Row_struct"`)
}

func TestAFloatThatIsNotFiniteIsNullWithAnError(t *testing.T) {
	serveFixtures(t).typed().ask(`{ types_22 { rows { nodes { float32 } } } }`).fails("BAD_INPUT", "float32").
		has("types_22.rows.nodes.*.float32", `[0.1, null, null, null, 0]`).errorPaths(`[[types_22 rows nodes 2 float32] [types_22 rows nodes 3 float32]]`)
}

func TestTypedMistakesAreRefusedBeforeAnyRead(t *testing.T) {
	s := serveFixtures(t, func(c *api.Config) { c.Limits.MaxScans = 2 }).typed()
	s.ask(`{ items { rows { nodes { lable } } } }`).fails("GRAPHQL_VALIDATION_FAILED", "lable", "label")
	s.ask(`{ itms { rowCount } }`).fails("GRAPHQL_VALIDATION_FAILED", "itms", "items")
	s.ask(`{ items { rows { nodes { ... on NoSuchRow { id } } } } }`).fails("GRAPHQL_VALIDATION_FAILED")
	s.ask(`{ items { `).fails("GRAPHQL_PARSE_FAILED")
	s.ask(`mutation { items }`).fails("GRAPHQL_VALIDATION_FAILED")
	s.ask(`{ items { ` + repeat(3, `r%[1]d: rows(where: "id > %[1]d") { totalCount }`) + ` } }`).exceeds("max-scans")
	s.ask(`{ items { rows(last: 1000) { nodes { ` + repeat(1001, `i%[1]d: id`) + ` } } } }`).exceeds("max-fields")
	s.ask(`{ items { nearest(likeRowId: 1) { exact } } }`).fails("BAD_INPUT", "several vector columns")
	s.ask(`query($m: Metric) { items { nearest(column: vector, likeRowId: 1, metric: $m) { exact } } }`, `{"m": null}`).fails("BAD_INPUT", "metric")
}

func TestTypedMessagesNameWhatWasWritten(t *testing.T) {
	s := serveDemo(t).typed()
	s.ask(`{ videos { rows(filter: {not: {id: {eq: "abc"}}}) { totalCount } } }`).fails("BAD_INPUT", "filter.not.id.eq: ")
	s.ask(`{ videos { row(id: "abc") { title } } }`).fails("BAD_INPUT", "the key's id: ")
}

func TestANodeNeedsNoTableInTheDocument(t *testing.T) {
	s := serveDemo(t).typed()
	id := string(s.ask(`{ videos { rows(first: 1) { nodes { nodeId } } } }`).raw("videos.rows.nodes.0.nodeId"))
	s.ask(`{ node(nodeId: `+id+`) { ...N } } fragment N on Node { __typename nodeId }`).succeeds().has("node.nodeId", id)
}

func TestTypedIntrospectionAndPersistedQueries(t *testing.T) {
	s := serveDemo(t).typed()
	r := s.ask(`{ __typename s: __schema { subscriptionType { name } } __type(name: "Picture") { ...F } none: __type(name: "X") { name } videos { rowCount } }
		fragment F on __Type { interfaces { name } fields { name } }`).succeeds().
		has("__typename", `"Query"`).has("s.subscriptionType.name", `"Subscription"`).has("none", "null").has("videos.rowCount", "6").has("__type.interfaces", `[{"name": "Node"}]`)
	if fields := get[[]string](r, "__type.fields.*.name"); fields[0] != "nodeId" || fields[len(fields)-1] != "videos" {
		t.Errorf("a picture has %v", fields)
	}

	const query = `{ videos { rowCount } }`
	extension := fmt.Sprintf(`"extensions": {"persistedQuery": {"version": 1, "sha256Hash": "%x"}}`, sha256.Sum256([]byte(query)))
	s.send(http.MethodPost, s.url, "{"+extension+"}").fails("PERSISTED_QUERY_NOT_FOUND")
	s.send(http.MethodPost, s.url, fmt.Sprintf(`{"query": %q, %s}`, query, extension)).succeeds()
	s.send(http.MethodPost, s.url, "{"+extension+"}").succeeds().has("videos.rowCount", "6")
}

// eventually asks until there is no error.
func (s *server) eventually(query string) *reply {
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		if r := s.ask(query); len(r.Errors) == 0 || time.Now().After(deadline) {
			return r
		}
	}
}

func TestTheTypedSchemaFollowsTheTables(t *testing.T) {
	database, commit := withheld(t)
	s := serve(t, database).typed()
	next, _ := s.events(`subscription { history { version rowCount } }`)
	const withNewColumn = `{ history { rows(first: 1) { nodes { double } } } }`
	s.ask(withNewColumn).fails("GRAPHQL_VALIDATION_FAILED")
	for version := 2; version <= 4; version++ {
		commit()
		next().succeeds().has("history.version", fmt.Sprint(version))
	}
	s.eventually(withNewColumn).succeeds()
	s.ask(`{ history(version: 1) { rows(first: 1) { nodes { id double } } } }`).fails("NOT_FOUND", "version 1", "double").has("history.rows.nodes", `[{"id": 0, "double": null}]`)

	copyTable(t, database, "new-one", "empty")
	copyTable(t, database, "broken", "empty")
	if err := os.RemoveAll(filepath.Join(database, "broken.lance", "_versions")); err != nil {
		t.Fatal(err)
	}
	field := fmt.Sprintf("new_one_%.3x", sha256.Sum256([]byte("new-one")))
	s.eventually(`{ `+field+` { rowCount } }`).succeeds().has(field+".rowCount", "0")
	s.ask(`{ __schema { queryType { fields { name } } } }`).succeeds().has("__schema.queryType.fields.*.name", fmt.Sprintf(`["history", %q, "node"]`, field))
	if r := s.ask(`{ broken { rowCount } }`); r.Data != nil {
		t.Errorf("a broken table answers %s", r.Data)
	}
}

func TestATypedQueryOpensOnlyTheTablesThatItNames(t *testing.T) {
	var opened sync.Map
	s, _ := serveBucket(t, testtables.Demo(t), func(_ context.Context, location string) error {
		opened.Store(strings.Split(location, "/")[3], true)
		return nil
	})
	s.typed().ask(`{ videos { rows { nodes { title } } } }`).succeeds()
	opened.Range(func(table, _ any) bool {
		equal(t, "a table that was read", table, any("videos.lance"))
		return true
	})
}
