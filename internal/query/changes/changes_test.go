package changes

import (
	"fmt"
	"testing"

	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// histories writes, for each way to know a row, a table of 40,000 rows whose tags name its commits.
const histories = `
import sys, lance, pyarrow as pa
for name in ["plain", "stable", "keyed"]:
    key = {"lance-schema:unenforced-primary-key": "true"} if name == "keyed" else None
    schema = pa.schema([pa.field("id", pa.int64(), False, key), pa.field("v", pa.int32()), pa.field("owner", pa.string()), lance.blob_field("blob")])
    def rows(ids, v=0):
        ids = list(ids)
        return pa.table([ids, [v] * len(ids), ["me"] * len(ids), lance.blob_array([b"%06d" % i if i % 1000 == 0 else None for i in ids])], schema)
    def tag(name):
        d.checkout_latest()
        d.tags.create(name, d.version)
    def in_place(column, ids, values):
        given = pa.table([ids, values], pa.schema([schema.field("id"), d.schema.field(column)]))
        d.merge_insert("id").when_matched_update_all().write_mode("rewrite_columns").execute(given)
    d = lance.write_dataset(rows(range(40_000)), f"{sys.argv[1]}/{name}.lance", max_rows_per_file=4000,
                            enable_stable_row_ids=name == "stable", data_storage_version="2.2")
    d.insert(rows([50_000])); tag("append")
    d.delete("id IN (1, 39999)"); tag("delete")
    d.update({"v": "1"}, "id IN (2, 3)"); tag("update")
    d.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(rows([4, 60_000, 60_001], 2)); tag("upsert")
    d.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().when_not_matched_by_source_delete("id = 6").execute(rows([5, 70_000], 3)); tag("sync")
    in_place("v", [7, 8], [0, 9]); tag("in-place")
    in_place("owner", [9], ["you"]); tag("give-away")
    d.add_columns(pa.field("later", pa.int8())); tag("add")
    in_place("later", [10], [1]); tag("backfill")
    d.alter_columns({"path": "v", "data_type": pa.int64()}); tag("cast")
    d.alter_columns({"path": "later", "name": "sooner"}); tag("rename")
    d.optimize.compact_files(target_rows_per_fragment=4000, materialize_deletions=False, max_data_files_per_fragment=1); tag("repack")
    d.delete("id = 11"); d.optimize.compact_files(); tag("compact")
    d.checkout_version("rename").restore(); tag("restore")
    d = lance.write_dataset(rows([0, 1]), d.uri, mode="overwrite"); tag("overwrite")
`

func TestEachKindOfCommit(t *testing.T) {
	database := must(lance.CleanLocation(t.TempDir()))
	testtables.Python(t, histories, database)
	for _, c := range []struct {
		tag, want string
		// unknownRows is what differs for a table that has neither stable row ids nor a key.
		unknownRows string
		// mostBytes bounds what is read beyond the manifests.
		mostBytes int64
		// restricted shows only the rows of one owner, and hides that column.
		restricted bool
	}{
		{tag: "append", want: "+1 -0 ~0 {[] [] []}"},
		{tag: "delete", want: "+0 -2 ~0 {[] [] []}", mostBytes: 2 << 10},
		{tag: "update", want: "+0 -0 ~2 {[] [] []}", mostBytes: 32 << 10},
		{tag: "upsert", want: "+2 -0 ~1 {[] [] []}", mostBytes: 32 << 10},
		{tag: "sync", want: "+1 -1 ~1 {[] [] []}", unknownRows: "+0 -0 ~2 {[] [] []}", mostBytes: 32 << 10},
		{tag: "in-place", want: "+0 -0 ~1 {[] [] [v]}", mostBytes: 64 << 10},
		{tag: "give-away", want: "+0 -0 ~1 {[] [] [owner]}", mostBytes: 64 << 10},
		{tag: "give-away", restricted: true, want: "+0 -1 ~0 {[] [] []}", mostBytes: 64 << 10},
		{tag: "add", want: "+0 -0 ~0 {[later] [] []}"},
		{tag: "backfill", want: "+0 -0 ~1 {[] [] [later]}", mostBytes: 64 << 10},
		{tag: "cast", want: "+0 -0 ~0 {[] [] [v]}"},
		{tag: "rename", want: "+0 -0 ~0 {[sooner] [later] []}"},
		{tag: "repack", want: "+0 -0 ~0 {[] [] []}"},
		{tag: "compact", want: "+0 -0 ~0 {[] [] []}"},
		{tag: "restore", want: "+1 -0 ~0 {[] [] []}", mostBytes: 4 << 20},
		{tag: "overwrite", want: "+2 -40001 ~0 {[] [sooner] [v]}"},
	} {
		for _, name := range []string{"plain", "stable", "keyed"} {
			reader := lance.NewReader(lance.Options{})
			open := func(at lance.At) scan.Selection {
				table := must(reader.Open(t.Context(), database+"/"+name+".lance", at))
				if !c.restricted {
					return scan.Selection{Table: table}
				}
				hidden := func(c *lance.Column) bool { return c.Name == "owner" }
				return scan.Selection{Table: table.Without(hidden), Condition: must(expr.Compile(table, "owner = 'me'", nil, 64))}
			}
			after := open(lance.At{Tag: c.tag})
			before, commit := open(lance.At{Version: after.Table.Version() - 1}), must(after.Table.Commit(t.Context(), after.Table.Version()))
			ctx, meter := testtables.Metered(t)
			comparison := must(Compare(ctx, before, after, commit))
			rows := must(comparison.Rows(ctx))
			want := c.want
			if name == "plain" && c.unknownRows != "" {
				want = c.unknownRows
			}
			if got := fmt.Sprintf("+%d -%d ~%d %v", rows.Added(), rows.Removed(), rows.Updated, comparison.Columns); got != want {
				t.Errorf("%s of %s, a %s: got %s, want %s", c.tag, name, commit.Operation, got, want)
			}
			if usage := meter.Usage(); usage.ReadBytes > c.mostBytes || usage.Held != 0 {
				t.Errorf("%s of %s: read %d bytes, and holds %d", c.tag, name, usage.ReadBytes, usage.Held)
			}
			_ = reader.Close()
		}
	}
}
