package lance_test

import (
	"path/filepath"
	"testing"

	"github.com/lanceql/lanceql/internal/testtables"
	"github.com/lanceql/lanceql/lance"
)

// pylance misreads tables of these kinds, so the differential test cannot hold us to its answers.
func TestReadsWhatWasWrittenWherePylanceDoesNot(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"the first field of a format 0.1 file was replaced": {`
rows = pa.table({"first": [{"x": 1}, {"x": 2}], "a": [10, 20], "b": [30, 40]})
lance.write_dataset(rows, sys.argv[1], data_storage_version="0.1").alter_columns({"path": "first.x", "data_type": pa.int32()})
`, "[10 20]\n[30 40]"},
		"a field was dropped from a packed struct": {`
packed = pa.field("b", pa.struct({"x": pa.int64(), "y": pa.int64(), "z": pa.int64()}), metadata={"lance-encoding:packed": "true"})
rows = pa.table([[10, 20], [{"x": 1, "y": 2, "z": 3}, {"x": 4, "y": 5, "z": 6}]], pa.schema([("a", pa.int64()), packed]))
lance.write_dataset(rows, sys.argv[1]).drop_columns(["b.x"])
`, "[10 20]\n{[2 5] [3 6]}"},
	} {
		t.Run(name, func(t *testing.T) {
			location := filepath.Join(t.TempDir(), "t.lance")
			testtables.Python(t, "import sys, lance, pyarrow as pa"+c.script, location)
			if got := must(takeText(t.Context(), testtables.OpenAt(t, location), lance.Offsets(0, 1), "a", "b"))(t); got != c.want {
				t.Errorf("got\n%s\nwant\n%s", got, c.want)
			}
		})
	}
}
