package lance_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

const rowVersionsScript = `
import sys
import lance, pyarrow as pa
def rows(start): return pa.table({"id": range(start, start + 30), "x": [0] * 30})
d = lance.write_dataset(rows(0), sys.argv[1], enable_stable_row_ids=True)
if sys.argv[2] == "hidden":
    d.update_config({"lance.row_lineage.spill": "true", "lance.row_lineage.inline_max_bytes": "8"})
d = lance.write_dataset(rows(30), sys.argv[1], mode="append")
d.update({"x": "1"}, "id % 7 = 1")
d.optimize.compact_files()
d.update({"x": "2"}, "id % 4 = 1")
d.delete("id % 9 = 2")
print(any(-4 in file.fields for f in d.get_fragments() for file in f.data_files()))
for column in d.to_table(columns=["_row_created_at_version", "_row_last_updated_at_version"]):
    print("[" + " ".join(map(str, column.to_pylist()[::-1])) + "]")
`

func TestRowVersionsAreThoseOfPylance(t *testing.T) {
	for storage, isHidden := range map[string]string{"inline": "False", "hidden": "True"} {
		path := filepath.Join(t.TempDir(), "t.lance")
		want := strings.Split(testtables.Python(t, rowVersionsScript, path, storage), "\n")
		if want[0] != isHidden {
			t.Fatalf("the versions were not written %s", storage)
		}
		table := testtables.OpenAt(t, path)
		offsets := make([]uint64, table.RowCount())
		for i := range offsets {
			offsets[i] = uint64(len(offsets) - 1 - i)
		}
		for i, c := range []*lance.Column{lance.RowCreatedAtVersion, lance.RowLastUpdatedAtVersion} {
			if got := must(takeText(t.Context(), table, lance.Offsets(offsets...), c.Name))(t); got != want[1+i] {
				t.Errorf("%s, %s: got %s; want %s", storage, c.Name, got, want[1+i])
			}
		}
	}
}

func TestRowVersionsNeedStableRowIDs(t *testing.T) {
	table := open(t, "items")
	_, err := table.Column(lance.RowCreatedAtVersion.Name)
	wantError(t, err, lance.ErrNotFound, "stable row ids")
	_, err = table.Take(t.Context(), lance.Offsets(0), lance.RowLastUpdatedAtVersion)
	wantError(t, err, lance.ErrInvalid, "stable row ids")
}
