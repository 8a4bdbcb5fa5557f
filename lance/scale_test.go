package lance_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

const tenMillionRows = `
import sys, lance, numpy as np, pyarrow as pa, pyarrow.compute as pc
def batches():
    for start in range(0, 10_000_000, 500_000):
        ids = np.arange(start, start + 500_000)
        yield pa.record_batch({"id": ids, "half": ids / 2, "name": pc.cast(pa.array(ids * 7919), pa.string())})
schema = pa.schema({"id": pa.int64(), "half": pa.float64(), "name": pa.string()})
lance.write_dataset(batches(), sys.argv[1], schema=schema, data_storage_version=sys.argv[2])
`

func TestOneRowOfTenMillion(t *testing.T) {
	for _, version := range []string{"2.0", "2.2"} {
		location := filepath.Join(t.TempDir(), "large.lance")
		testtables.Python(t, tenMillionRows, location, version)
		reader := newReader(t, lance.Options{})
		cost := func(first, count uint64) int64 {
			ctx, m := metered(t)
			offsets := make([]uint64, count)
			for i := range offsets {
				offsets[i] = first + uint64(i)
			}
			table := must(reader.Open(ctx, location, lance.At{}))(t)
			batch := must(table.Take(ctx, lance.Offsets(offsets...), table.Columns()...))(t)
			if got := batch.Column(2).ValueStr(0); got != fmt.Sprint(first*7919) {
				t.Errorf("row %d is named %s", first, got)
			}
			return m.bytes.Load()
		}
		cold, warm := cost(7_654_320, 1), cost(7_600_000, 1)
		firstPage, deepPage := cost(0, 100), cost(9_000_000, 100)
		t.Logf("format %s: %d bytes cold, %d warm; a page at the start %d, at 9,000,000 %d", version, cold, warm, firstPage, deepPage)
		if cold >= 1<<20 || warm >= 64<<10 || deepPage > 2*firstPage {
			t.Error("that is too much")
		}
	}
}

// Each commit rewrites the whole manifest, so the two tables are large in one way each.
const tenThousand = `
import sys, lance, pyarrow as pa
lance.write_dataset(pa.table({"id": range(20_000)}), sys.argv[1] + "/fragments.lance", max_rows_per_file=2, enable_stable_row_ids=True)
table = lance.write_dataset(pa.table({"id": [7]}), sys.argv[1] + "/versions.lance")
for version in range(2, 10_001):
    table.update_config({"step": str(version)})
`

func TestTenThousandFragmentsAndVersions(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, tenThousand, database)
	reader := newReader(t, lance.Options{})
	for name, want := range map[string]string{"fragments": "[0 19999]", "versions": "[7 (null)]"} {
		ctx, m := metered(t)
		table := must(reader.Open(ctx, database+"/"+name+".lance", lance.At{}))(t)
		got := must(takeText(ctx, table, lance.RowIDs(0, 19_999), "id"))(t)
		t.Logf("%s: version %d, %d reads of %d bytes", name, table.Version(), m.reads.Load(), m.bytes.Load())
		if got != want || m.reads.Load() > 12 {
			t.Errorf("%s gave %s in %d reads", name, got, m.reads.Load())
		}
	}
	must(readAll(t.Context(), reader, database+"/fragments.lance"))(t)
	if open, err := os.ReadDir("/proc/self/fd"); err == nil && len(open) > 300 {
		t.Errorf("%d files are open after reading every fragment", len(open))
	}
}
