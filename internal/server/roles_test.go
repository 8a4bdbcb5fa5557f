package server

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/internal/typed"
)

var roleSeeds = flag.Int("role-seeds", 2, "how many random databases roles are tried on")

// treatments says what a role gets of each field of both schemas. A field that is not here fails the test.
var treatments = map[string]map[string]string{
	// The same as from a database of only its rows and columns.
	"same": {
		"Query": "tables table node server", "Subscription": "tableChanged",
		"Server":           "version inlineMaxBytes inlineCeilingBytes maxPageSize maxTakeKeys urlLifetimeSeconds maxUrlLifetimeSeconds",
		"Table":            "name typedName branch formatVersion rowCount hasStableRowIds metadata columns column blobColumns rows row take sample aggregate nearest indices",
		"Column":           "name path type kind nullable blobEncoding dimension metadata children labels statistics",
		"ColumnStatistics": "count nullCount min max sum mean distinctCount exact histogram topValues", "Bin": "from to count", "ValueCount": "value count",
		"Aggregation": "groupCount groups", "Group": "key count sum mean min max", "Index": "name type columns kind metric",
		"Row": "offset value values excerpts string number boolean vector blob blobs blobCount", "Vector": "dimension values norm min max mean",
		"RowConnection": "nodes edges pageInfo totalCount", "RowEdge": "node", "PageInfo": "hasNextPage hasPreviousPage",
		"MatchConnection": "nodes edges pageInfo totalCount", "MatchEdge": "node", "Match": "row score",
		"Media": "size mimeType width height duration image base64 dataUri placement externalUri", "Image": "width height",
	},
	// The same but for order and scores, since BM25 weighs words over all rows.
	"ranked": {"Table": "search hybrid"},
	// A URL that gives the same bytes.
	"fetched": {"Table": "exportUrl", "Media": "url thumbnailUrl", "Image": "url"},
	// An identity or a place, which tells of no value.
	"ignored": {
		"Server": "role", "Table": "id nodeId version", "Row": "id nodeId version rowId _rowid address", "RowConnection": "version", "MatchConnection": "version exact",
		"RowEdge": "cursor", "MatchEdge": "cursor", "PageInfo": "startCursor endCursor", "Media": "position blobId urlExpiresAt srcset", "Index": "unusedBecause",
	},
	"null":      {"Index": "unindexedRowCount"},
	"forbidden": {"Table": "storage findings fragmentCount fragments versions tags branches", "Column": "storedBytes"},
}

// The types of a typed table go by the names that they have in /graphql.
var genericNames = strings.NewReplacer(
	"PhotosConnection", "RowConnection", "NotesConnection", "RowConnection", "PhotosEdge", "RowEdge", "NotesEdge", "RowEdge", "Photos", "", "Notes", "",
	"InlineMedia", "Media", "BlobRef", "Media", "LegacyBlob", "Media")

// side is one of the two servers that are compared, and what it calls each photo.
type side struct {
	*running
	token                  string
	rowIDs, addresses, ids map[int]string
}

func newSide(s *running, token string) side {
	own := side{s, token, map[int]string{}, map[int]string{}, map[int]string{}}
	var page struct {
		Data struct {
			Table struct {
				Rows struct {
					Nodes []struct {
						Key                int
						RowID, Address, ID string
					}
				}
			}
		}
	}
	must(s.t, json.Unmarshal(s.query(`{ table(name: "photos") { rows(first: 100) { nodes { key: value(column: "id") rowId address id } } } }`).body, &page))
	for _, row := range page.Data.Table.Rows.Nodes {
		own.rowIDs[row.Key], own.addresses[row.Key], own.ids[row.Key] = row.RowID, row.Address, row.ID
	}
	return own
}

// walker writes a query that selects every field. One seed gives both sides the same query, but for the identities of rows.
type walker struct {
	side
	*rand.Rand
	schema  *ast.Schema
	isTyped bool
	// visible are the photos that both sides have.
	visible []int
	inNotes bool
}

func (w *walker) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

// identity is that of any photo. One that the side lacks gets one that no row has.
func (w *walker) identity(of map[int]string) string {
	return strconv.Quote(append(strings.Fields(of[w.IntN(70)]), "4000000000")[0])
}

func (w *walker) column() string {
	return strconv.Quote(w.pick("id", "owner", "public", "n", "n", "caption", "tags", "meta", "meta.width", "meta.place", "image", "vector", "ownr", "Owner"))
}

// conditions may fail on a photo that is hidden. Whether one that fails on a visible row is run there depends on the plan.
func (w *walker) conditions() string {
	n, hidden := w.IntN(30), w.IntN(70)
	if slices.Contains(w.visible, hidden) || w.inNotes {
		hidden = -1
	}
	where := w.pick("", "", fmt.Sprintf("n > %d", n), fmt.Sprintf("100 / (id - %d) > 0", hidden), fmt.Sprintf("n = %d OR public", n), "owner = 'bob'",
		"owner IS NULL OR id < 30", "array_has(tags, 'sea')", "meta.place != 'sky'", "blob_size(image) > 70", fmt.Sprintf("NOT (n < %d) AND 1 / (id - %d) < 2", n, hidden))
	filter := w.pick("null", "null", `{column: "id", ge: 20}`, `{not: {column: "owner", eq: "ann"}}`)
	if w.isTyped {
		filter = w.pick("null", "{id: {lt: 50}}")
	}
	return fmt.Sprintf("where: %q, filter: %s", where, filter)
}

func (w *walker) order() string {
	column := w.column()
	if w.isTyped {
		column = "id"
	}
	return w.pick("", fmt.Sprintf("orderBy: [{column: %s, descending: %t}]", column, w.IntN(2) == 0))
}

func (w *walker) arguments(typeName string, f *ast.FieldDefinition) string {
	column := func(name string) string { return map[bool]string{true: name, false: strconv.Quote(name)}[w.isTyped] }
	w.inNotes = f.Name == "notes"
	switch typeName + "." + f.Name {
	case "Query.table":
		return "name: " + w.pick(`"photos"`, `"photos"`, `"photos"`, `"photos.lance"`, `"photons"`)
	case "Subscription.tableChanged":
		return `name: "photos"`
	case "Query.node":
		id := "bad"
		if len(w.visible) > 0 && !w.isTyped {
			id = w.ids[w.visible[w.IntN(len(w.visible))]]
		} else if w.isTyped { // an id with a key is the same on both sides
			id = keyID("photos", `["id"]`, fmt.Sprintf("[%d]", w.IntN(70)))
		}
		return fmt.Sprintf("%s: %q", f.Arguments[0].Name, id)
	case "Table.rows", "Row.notes":
		return w.pick("first: 4", "last: 3", fmt.Sprintf("first: 3, offset: %d", w.IntN(20))) + " " + w.conditions() + " " + w.order()
	case "Table.row":
		if f.Arguments.ForName("id") != nil {
			return fmt.Sprintf("id: %d", w.IntN(70))
		}
		return f.Arguments[0].Name + ": " + w.identity(w.rowIDs)
	case "Table.take":
		return w.pick(fmt.Sprintf("rowIds: [%s, %s]", w.identity(w.rowIDs), w.identity(w.rowIDs)), "addresses: "+w.identity(w.addresses), fmt.Sprintf("offsets: [0, %d, 3]", w.IntN(40)))
	case "Table.sample":
		return fmt.Sprintf("first: 3, seed: %d, %s", w.IntN(99), w.conditions())
	case "Table.aggregate":
		return fmt.Sprintf("groupBy: [%s], %s", w.column(), w.conditions())
	case "Table.nearest":
		return fmt.Sprintf("first: 3, column: %s, %s, %s", column("vector"), w.pick("vector: [0.3, 0.6]", "likeRowId: "+w.identity(w.rowIDs)), w.conditions())
	case "Table.search":
		return fmt.Sprintf("first: 70, text: %q, %s", w.pick("sea", "red tree", "ann"), w.conditions())
	case "Table.hybrid":
		return fmt.Sprintf(`first: 70, text: "sea", column: %s, vector: [0.5, 0.5], %s`, column("vector"), w.conditions())
	case "Table.exportUrl":
		return "format: JSONL, blobs: BYTES, rowId: false, " + w.conditions() + " " + w.order()
	case "Column.statistics":
		return w.conditions()
	case "Row.blob":
		return `column: "image", inlineMaxBytes: ` + w.pick("0", "1000")
	case "Row.blobs", "Row.blobCount":
		return `column: "frames"`
	case "Row.vector":
		if !w.isTyped {
			return `column: "vector"`
		}
	case "Media.srcset":
		return "widths: [2]"
	}
	if f.Arguments.ForName("column") != nil || f.Arguments.ForName("path") != nil {
		return f.Arguments[0].Name + ": " + w.column()
	}
	return ""
}

func (w *walker) treatment(definition *ast.Definition, typeName string, f *ast.FieldDefinition) string {
	for treatment, fields := range treatments {
		isColumn := w.isTyped && typeName == "Row" && f.Name == "id"
		if slices.Contains(strings.Fields(fields[typeName]), f.Name) && !isColumn {
			return treatment
		}
	}
	// The fields that are a table, a relation or a column are the table's own.
	if w.isTyped && (strings.HasSuffix(f.Type.Name(), "Table") || strings.Contains(definition.Name, "sRow")) {
		return "same"
	}
	w.t.Fatalf("add %s.%s to treatments, once you know what a role gets of it", definition.Name, f.Name)
	return ""
}

// selection names each field by its treatment. above has the types on the way here, which bounds recursion.
func (w *walker) selection(definition *ast.Definition, above ...string) string {
	if definition.IsLeafType() {
		return ""
	}
	parts := []string{"__typename"}
	if definition.IsAbstractType() {
		for _, member := range w.schema.GetPossibleTypes(definition) {
			if !strings.HasSuffix(member.Name, "Table") && member.Name != "NotesRow" {
				parts = append(parts, "... on "+member.Name+w.selection(member, above...))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	typeName := genericNames.Replace(definition.Name)
	for _, f := range definition.Fields {
		isRepeated := slices.Contains(above, f.Type.Name()) || f.Type.Name() == "NotesTable"
		if strings.HasPrefix(f.Name, "__") || isRepeated {
			continue
		}
		treatment, arguments, under := w.treatment(definition, typeName, f), w.arguments(typeName, f), "{ __typename }"
		if arguments != "" {
			arguments = "(" + arguments + ")"
		}
		switch target := w.schema.Types[f.Type.Name()]; {
		case target.IsLeafType():
			under = ""
		case treatment == "ranked":
			under = map[bool]string{true: "{ totalCount nodes { row { id } } }", false: "{ totalCount nodes { row { offset } } }"}[w.isTyped]
		case typeName == "Query" && f.Name == "tables":
			under = "{ name rowCount }"
		case treatment != "forbidden":
			under = w.selection(target, append(above, definition.Name)...)
		}
		parts = append(parts, fmt.Sprintf("%s_%s_%s: %s%s%s", treatment, definition.Name, f.Name, f.Name, arguments, under))
	}
	if definition == w.schema.Subscription {
		parts = parts[1:]
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// identities matches the versions and row ids that messages name.
var identities = regexp.MustCompile(`(version|the id|row) \d+`)

// comparable reduces a response to what both sides must agree on, and checks what only a role's must hold.
func (s side) comparable(body []byte) any {
	var response struct {
		Data   any
		Errors []struct {
			Message    string
			Path       []any
			Extensions map[string]any
		}
	}
	must(s.t, json.Unmarshal(body, &response))
	if response.Data == nil {
		s.t.Fatalf("the query was refused: %.2000s", body)
	}
	errs := []string{}
	for _, e := range response.Errors {
		if path := fmt.Sprint(e.Path); !strings.Contains(path, "forbidden_") {
			errs = append(errs, fmt.Sprint(path, e.Extensions, identities.ReplaceAllString(e.Message, "$1 N")))
		} else if s.token != "" && e.Extensions["code"] != "FORBIDDEN" {
			s.t.Errorf("%s: %s", path, e.Message)
		}
	}
	slices.Sort(errs)
	return []any{s.reduce("", response.Data), errs}
}

func (s side) reduce(treatment string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			own, _, _ := strings.Cut(key, "_")
			if (own == "forbidden" || own == "null") && s.token != "" && inner != nil {
				s.t.Errorf("a role got %s: %v", key, inner)
			}
			switch own {
			case "ignored", "forbidden", "null":
				delete(value, key)
			case "same", "ranked", "fetched":
				value[key] = s.reduce(own, inner)
			default:
				value[key] = s.reduce(treatment, inner)
			}
		}
	case []any:
		for i := range value {
			value[i] = s.reduce(treatment, value[i])
		}
		if treatment == "ranked" {
			slices.SortFunc(value, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	case string:
		if strings.HasPrefix(value, s.URL()) {
			r, err := try(s.t.Context(), http.MethodGet, value, "")
			if err != nil || r.status != http.StatusOK {
				s.t.Errorf("a URL gave %d, %.300s: %v", r.status, r.body, err)
			}
			return digest(r.body)
		}
	case float64:
		return float32(value) // sums depend on the order of their terms
	}
	return value
}

// pages lists the photos of a feed, a few at a time.
func (s side) pages(order string, backward bool) (keys []string) {
	size, from, next, more := "first", "after", "endCursor", "hasNextPage"
	if backward {
		size, from, next, more = "last", "before", "startCursor", "hasPreviousPage"
	}
	for cursor := "null"; ; {
		r := s.as(s.token, "/graphql", `{ table(name: "photos") { rows(%s: 7, %s: %s, orderBy: [%s]) { pageInfo { %s %s } nodes { offset values(columns: ["id"]) } } } }`, size, from, cursor, order, next, more)
		if keys = append(keys, r.at("data.table.rows.nodes"), r.code()); r.at("data.table.rows.pageInfo."+more) != "true" {
			return keys
		}
		cursor = strconv.Quote(r.at("data.table.rows.pageInfo." + next))
	}
}

func TestARoleAnswersAsADatabaseOfOnlyItsOwn(t *testing.T) {
	for seed := range *roleSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			const roles, queries = 4, 6
			folder := t.TempDir()
			var users []map[string]any
			must(t, json.Unmarshal([]byte(testtables.Python(t, "testdata/write_roles.py", folder, fmt.Sprint(seed), fmt.Sprint(roles))), &users))
			open := func(name string, changes ...func(*setup)) *running {
				return start(t, filepath.Join(folder, name), append(changes, func(s *setup) { s.configFile = filepath.Join(folder, name, "lanceql.yaml") })...)
			}
			whole := open("whole", withSecret)
			var events []func() []byte
			var listeners []side
			for number, claims := range users {
				name := fmt.Sprint("role", number)
				sides := [2]side{newSide(whole, sign(t, claims)), newSide(open(name), "")}
				var visible []int
				for key := range 70 {
					if sides[1].ids[key] != "" {
						visible = append(visible, key)
					}
				}
				var printed [2]bytes.Buffer
				var typedSchema *typed.Schema
				for i, s := range sides {
					var err error
					typedSchema, err = s.config.Typed.For(s.config.Roles.Find(name)).Schema(t.Context(), typed.Everything)
					must(t, err)
					typedSchema.Print(&printed[i])
				}
				agree := func(what string, got, want any) {
					if difference := cmp.Diff(want, got); difference != "" {
						t.Fatalf("%s, with the claims %v, differs in %.300s:\n%.4000s", name, claims, what, difference)
					}
				}
				agree("its typed schema", printed[0].String(), printed[1].String())
				for _, order := range []string{"", `{column: "n", descending: true}`} {
					agree("its pages", sides[0].pages(order, false), sides[1].pages(order, false))
					agree("its pages backwards", sides[0].pages(order, true), sides[1].pages(order, true))
				}
				for path, schema := range map[string]*ast.Schema{"/graphql": graph.NewExecutableSchema(graph.Config{}).Schema(), "/graphql/typed": typedSchema.AST} {
					write := func(s side, root *ast.Definition, n int) string {
						w := walker{s, rand.New(rand.NewPCG(uint64(seed*roles+number), uint64(n))), schema, path != "/graphql", visible, false}
						return w.selection(root)
					}
					for n := range queries {
						var answers [2]any
						for i, s := range sides {
							answers[i] = s.comparable(s.as(s.token, path, "%s", write(s, schema.Query, n)).body)
						}
						agree(fmt.Sprintf("query %d of %s", n, path), answers[0], answers[1])
					}
					for _, s := range sides {
						events, listeners = append(events, s.listen(s.token, path, "subscription "+write(s, schema.Subscription, queries))), append(listeners, s)
					}
				}
			}
			testtables.Python(t, "testdata/write_roles.py", folder, "commit")
			for i := 0; i < len(events); i += 2 {
				if difference := cmp.Diff(listeners[i+1].comparable(events[i+1]()), listeners[i].comparable(events[i]())); difference != "" {
					t.Fatalf("event %d differs:\n%.4000s", i, difference)
				}
			}
		})
	}
}

// listen subscribes, and gives what waits for each event. That is nil once the stream has ended.
func (s *running) listen(token, path, query string) (next func() []byte) {
	body, err := json.Marshal(map[string]string{"query": query})
	must(s.t, err)
	response, err := begin(s.t.Context(), http.MethodPost, s.URL()+path, string(body), append(bearer(token), "Accept", "text/event-stream")...) //nolint:bodyclose // The test's context ends it.
	must(s.t, err)
	lines := bufio.NewReader(response.Body)
	return func() []byte {
		for {
			line, err := lines.ReadBytes('\n')
			if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok || err != nil {
				return bytes.TrimSpace(data)
			}
		}
	}
}
