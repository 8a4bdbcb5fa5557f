package api_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func TestLookupsByKeyAreOneBatch(t *testing.T) {
	s := serveDemo(t, func(c *api.Config) { c.Limits.MaxScans = 1 }).typed()
	r := s.ask(`{ pictures { `+repeat(120, `r%[1]d: row(id: %[1]d) { id }`)+` again: row(id: "007") { id } none: row(id: 9999) { id } } }`).succeeds().
		has("pictures.r119.id", "119").has("pictures.again.id", "7").has("pictures.none", "null")
	equal(t, "batches", r.cost().Batches, 1)
	if scanned := r.cost().RowsScanned; scanned > 2*300 {
		t.Errorf("%d rows were scanned, of 300", scanned)
	}
	s.ask(`{ pictures { good: row(id: 1) { id } bad: row(id: "x") { id } } }`).fails("BAD_INPUT").has("pictures", `{"good": {"id": 1}, "bad": null}`)
	s.ask(`{ documents { row(_rowid: 1) { id } } }`).succeeds().has("documents.row.id", "1")
}

func TestAKeyOfEveryType(t *testing.T) {
	for _, column := range []string{
		"bool", "int8", "int64", "uint64", "decimal128", "large_string", "binary", "fixed_binary", "date64", "time_ms", "timestamp_s",
		"timestamp_zoned", "duration_ns", "dictionary", "struct.unit",
	} {
		s := serveFixtures(t, configured(t, fmt.Sprintf("tables: {types_22: {key: [%[1]s, id], relations: {same: {table: types_22, match: {%[1]s: %[1]s}, many: true}}}}", column)))
		cells := get[[]json.RawMessage](s.on("types_22", fmt.Sprintf(`rows { nodes { value(column: %q) } }`, column)), "rows.nodes.*.value")
		r := s.typed().ask(`{ types_22 { rows { nodes { nodeId id same { nodes { id } } } } } }`).succeeds()
		ids := get[[]int](r, "types_22.rows.nodes.*.id")
		for row, cell := range cells {
			same := []int{}
			for other := range cells {
				if string(cell) != "null" && string(cell) == string(cells[other]) {
					same = append(same, ids[other])
				}
			}
			equal(t, fmt.Sprintf("rows with the %s %s", column, cell), get[[]int](r, fmt.Sprintf("types_22.rows.nodes.%d.same.nodes.*.id", row)), same)
			s.typed().ask(fmt.Sprintf(`{ node(nodeId: %s) { ... on Types_22Row { id } } }`, r.raw(fmt.Sprintf("types_22.rows.nodes.%d.nodeId", row)))).
				succeeds().has("node.id", fmt.Sprint(ids[row]))
			if string(cell) != "null" {
				s.typed().ask(fmt.Sprintf(`{ types_22 { row(%s: %s, id: %d) { id } } }`, strings.ReplaceAll(column, ".", "__"), cell, ids[row])).
					succeeds().has("types_22.row.id", fmt.Sprint(ids[row]))
			}
		}
	}
}

func TestTwoRowsWithOneKeyAreAnError(t *testing.T) {
	s := serveFixtures(t, configured(t, "tables: {items: {key: label, relations: {one: {table: items, match: {even: even}}}}}")).typed()
	s.ask(`{ items { row(label: "cat") { id } } }`).fails("BAD_INPUT", "90 rows", "cat").has("items.row", "null")
	s.ask(`{ items { rows(first: 1) { nodes { id one { id } } } } }`).fails("BAD_INPUT", "150 rows").has("items.rows.nodes", `[{"id": 0, "one": null}]`)
}

// A relation's page must be the page of the other table under the same condition.
func TestEachParentGetsItsOwnPage(t *testing.T) {
	s := serveDemo(t).typed()
	const page = `{ totalCount pageInfo { hasNextPage hasPreviousPage } edges { node { id image { size } } } }`
	for _, arguments := range []string{
		`first: 3`, `last: 2`, `first: 0`, `first: 2, offset: 4`, `first: 200`, `first: 4, orderBy: [{column: palette}, {column: width, descending: true}]`,
		`last: 3, orderBy: {column: palette, descending: true}`, `first: 3, where: "width > 300"`, `where: "id < 0"`,
	} {
		r := s.ask(`{ videos { rows { nodes { label pictures(` + arguments + `) ` + page + ` } } } }`).succeeds()
		for i, label := range get[[]string](r, "videos.rows.nodes.*.label") {
			want := s.ask(fmt.Sprintf(`{ pictures { rows(filter: {label: {eq: %q}}, %s) %s } }`, label, arguments, page)).succeeds()
			r.has(fmt.Sprintf("videos.rows.nodes.%d.pictures", i), string(want.raw("pictures.rows")))
		}
	}
	s.ask(`{ videos { row(id: 0) { id pictures(first: 1001) { totalCount } } } }`).exceeds("max-page-size").has("videos.row", `{"id": 0, "pictures": null}`)
	s.ask(`{ pictures { rows(first: 1000) { nodes { videos(first: 1000) { nodes { id title } } } } } }`).exceeds("max-fields")
}

// scroll follows a connection to its end, or backwards to its start, and returns the ids in the connection's order.
// between runs after each page. query has $first, $after, $last and $before, and calls the connection c.
func (s *server) scroll(query, path string, size int, backward bool, between func(page int)) (ids []int) {
	s.Helper()
	count, from, next, more := "first", "after", "endCursor", "hasNextPage"
	if backward {
		count, from, next, more = "last", "before", "startCursor", "hasPreviousPage"
	}
	query = `query($first: Int, $after: String, $last: Int, $before: String) ` + strings.NewReplacer("PAGING", "first: $first, after: $after, last: $last, before: $before",
		"PAGE", "{ nodes { id } pageInfo { startCursor endCursor hasNextPage hasPreviousPage } }").Replace(query)
	for page, cursor := 0, json.RawMessage("null"); ; page++ {
		r := s.ask(query, fmt.Sprintf(`{"first": null, %q: %d, %q: %s}`, count, size, from, cursor)).succeeds()
		if found := get[[]int](r, path+".nodes.*.id"); backward {
			ids = append(found, ids...)
		} else {
			ids = append(ids, found...)
		}
		if cursor = r.raw(path + ".pageInfo." + next); !get[bool](r, path+".pageInfo."+more) {
			return ids
		}
		between(page)
	}
}

func TestScrollingBothWays(t *testing.T) {
	s := serveDemo(t)
	for _, c := range []struct {
		on          *server
		query, path string
	}{
		{s, `{ table(name: "pictures") { rows(PAGING) { ...Page } } }`, "table.rows"},
		{s, `{ table(name: "pictures") { rows(PAGING, where: "width > 300", orderBy: {column: "palette"}) { ...Page } } }`, "table.rows"},
		{s.typed(), `{ pictures { rows(PAGING, filter: {label: {ne: "planet"}}) PAGE } }`, "pictures.rows"},
		{s.typed(), `{ videos { row(id: 1) { pictures(PAGING, orderBy: {column: height, descending: true}) PAGE } } }`, "videos.row.pictures"},
	} {
		if c.on == s {
			c.query += `fragment Page on RowConnection { nodes { id: value(column: "id") } pageInfo { startCursor endCursor hasNextPage hasPreviousPage } }`
		}
		all := c.on.scroll(c.query, c.path, 1000, false, nil)
		if len(all) < 20 {
			t.Fatalf("%s has only %d rows", c.query, len(all))
		}
		equal(t, "forwards", c.on.scroll(c.query, c.path, 17, false, func(int) {}), all)
		equal(t, "backwards", c.on.scroll(c.query, c.path, 17, true, func(int) {}), all)
	}
	s.on("pictures", `rows(first: 1, last: 1) { totalCount }`).fails("BAD_INPUT", "direction")
	s.on("pictures", `rows(last: 1, offset: 1) { totalCount }`).fails("BAD_INPUT", "direction")
	s.on("pictures", `rows(last: 1001) { totalCount }`).exceeds("max-page-size").fails("LIMIT_EXCEEDED", "last is")
	s.on("pictures", `rows(before: "x") { totalCount }`).fails("BAD_INPUT", "before: ")
}

const writeAlbum = `
import sys
import lance, pyarrow as pa
folder, photos = sys.argv[1], int(sys.argv[2])
key = pa.field("id", pa.string(), nullable=False, metadata={"lance-schema:unenforced-primary-key": "true"})
lance.write_dataset(pa.table({"id": [f"p{i}" for i in range(photos)], "search": range(photos), "rows": [[i] for i in range(photos)]},
    schema=pa.schema([key, ("search", pa.int32()), ("rows", pa.list_(pa.int64()))])), folder + "/photos.lance")
notes = range(5 * photos)
lance.write_dataset(pa.table({"id": notes, "photo_id": [f"p{i % photos}" for i in notes], "author_id": pa.array([i % 7 or None for i in notes], pa.int8())}),
    folder + "/notes.lance", max_rows_per_file=photos).create_scalar_index("photo_id", "BTREE")
lance.write_dataset(pa.table({"id": pa.array(range(6), pa.uint64()), "name": list("abcdef")}), folder + "/authors.lance")
`

const albumConfig = `
tables:
  photos:
    relations:
      nearest: {table: notes, match: {id: photo_id}, many: true}
  notes:
    relations:
      author: {table: authors, match: {author_id: id}}
`

func TestTheBatchesOfRelationsDoNotGrowWithTheRows(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, writeAlbum, database, "5000")
	s := serve(t, database, configured(t, albumConfig), func(c *api.Config) { c.Limits.MaxScans = 2 }).typed()
	for _, photos := range []int{1, 100, 1000} {
		r := s.ask(fmt.Sprintf(`{ photos { rows(first: %d) { nodes { search rows nearest(first: 3) { totalCount nodes { id author { name } } } } } } }`, photos)).succeeds()
		for _, photo := range []int{0, photos - 1} {
			var notes []string
			for id := photo; id < 3*5000; id += 5000 {
				author := "null"
				if n := id % 7; 0 < n && n < 6 {
					author = fmt.Sprintf(`{"name": "%c"}`, 'a'+n)
				}
				notes = append(notes, fmt.Sprintf(`{"id": %d, "author": %s}`, id, author))
			}
			r.has(fmt.Sprint("photos.rows.nodes.", photo), fmt.Sprintf(`{"search": %d, "rows": [%[1]d], "nearest": {"totalCount": 5, "nodes": [%s]}}`, photo, strings.Join(notes, ",")))
		}
		equal(t, "batches", r.cost().Batches, 3)
		if photos <= 100 {
			equal(t, "indices", r.cost().Indices, []string{"photo_id_idx"})
		}
	}
	s.ask(`{ photos { row(id: "p7") { search } } }`).succeeds().has("photos.row.search", "7")
}

const writeFeeds = `
import sys
import lance, pyarrow as pa
for name in sys.argv[2:]:
    lance.write_dataset(pa.table({"id": range(60), "score": [i % 7 / 2 or None for i in range(60)], "note": ["old"] * 60}),
        f"{sys.argv[1]}/{name}.lance", max_rows_per_file=20, enable_stable_row_ids=name == "stable")
`

// rewriteFeeds takes a table's name, a condition for the rows to delete and one for those to update, any number of times.
const rewriteFeeds = `
import datetime, sys
import lance
for name, deleted, updated in zip(*[iter(sys.argv[2:])] * 3):
    table = lance.dataset(f"{sys.argv[1]}/{name}.lance")
    table.delete(deleted)
    table.update({"note": "'new'"}, updated)
    table.optimize.compact_files()
    table.cleanup_old_versions(datetime.timedelta(0), delete_unverified=True)
`

func TestAFeedOutlivesItsVersion(t *testing.T) {
	type feed struct {
		name, order      string
		backward         bool
		deleted, updated string // %d is the id of the cursor's row
		query, cursor    string
		rest             []int
	}
	feeds := []*feed{
		{name: "sorted", order: "{column: score}", deleted: "id = %d", updated: "id %% 3 = 0 + 0 * %d"},
		{name: "stable", order: "{column: score, descending: true}", deleted: "id < 0 * %d", updated: "id <= %d"},
		{name: "back", order: "{column: score}", backward: true, deleted: "id = %d", updated: "id %% 2 = 0 * %d"},
		{name: "plain", deleted: "id < %d", updated: "id < 0 * %d"},
		{name: "gap", deleted: "id = %d", updated: "id < 0 * %d"},
		{name: "gap_back", backward: true, deleted: "id = %d", updated: "id < 0 * %d"},
		{name: "moved", deleted: "id < 0 * %d", updated: "id <= %d AND id > 2"},
		{name: "keyless", order: "{column: score}", deleted: "id = %d", updated: "id < 0 * %d"},
	}
	database, settings := t.TempDir(), "tables:\n"
	arguments := []string{database}
	for _, f := range feeds {
		if arguments = append(arguments, f.name); f.name != "stable" && f.name != "keyless" {
			settings += "  " + f.name + ": {key: id}\n"
		}
	}
	testtables.Python(t, writeFeeds, arguments...)
	s := serve(t, database, configured(t, settings)).typed()
	arguments = []string{database}
	for _, f := range feeds {
		size, from, end := "first", "after", "endCursor"
		if f.backward {
			size, from, end = "last", "before", "startCursor"
		}
		f.query = fmt.Sprintf(`query($n: Int, $c: String) { t: %s { rows(%s: $n, %s: $c, orderBy: [%s]) { nodes { id } pageInfo { c: %s } } } }`, f.name, size, from, f.order, end)
		all, page := get[[]int](s.ask(f.query, `{"n": 60}`), "t.rows.nodes.*.id"), s.ask(f.query, `{"n": 5}`)
		if f.cursor = string(page.raw("t.rows.pageInfo.c")); f.backward {
			slices.Reverse(all)
		}
		if f.rest = all[5:]; f.backward {
			slices.Reverse(f.rest)
		}
		arguments = append(arguments, f.name, fmt.Sprintf(f.deleted, all[4]), fmt.Sprintf(f.updated, all[4]))
	}
	before := s.ask(`{ sorted { row(id: 3) { nodeId note } } }`).has("sorted.row.note", `"old"`).raw("sorted.row.nodeId")

	testtables.Python(t, rewriteFeeds, arguments...)
	for _, f := range feeds {
		if r := s.ask(f.query, `{"n": 60, "c": `+f.cursor+`}`); f.name == "moved" || f.name == "keyless" {
			r.fails("GONE")
		} else {
			equal(t, "the rest of "+f.name, get[[]int](r.succeeds(), "t.rows.nodes.*.id"), f.rest)
		}
	}
	s.ask(fmt.Sprintf(`{ node(nodeId: %s) { nodeId ... on SortedRow { note } } }`, before)).succeeds().has("node", fmt.Sprintf(`{"nodeId": %s, "note": "new"}`, before))
}
