package lance_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// testdata/scripts/old_faults.py says what each table holds.
func TestFaultsOfOldWriters(t *testing.T) {
	long := make([]int, 2048)
	for i := range long {
		long[i] = i
	}
	for _, c := range []struct {
		table, column string
		rows          []uint64
		want          string
	}{
		{"wrapped_bit_packing_by_6.0.1", "lists", []uint64{7, 8, 70_007, 70_008}, fmt.Sprintf("[%v (null) (null) %[1]v]", long)},
		{"wrapped_runs_by_6.0.1", "nested", []uint64{1, 2}, "[[[2]" + strings.Repeat(" []", 70_000) + "] [[7] []]]"},
		{"wide_indices_by_10.0.0", "word", []uint64{0, 99, 100, 199}, `["a0" "a99" "b0" "b99"]`},
		{"strings_as_lists_by_0.13.0", "text", []uint64{0, 1, 2, 3}, `["one" (null) "" "żółć"]`},
		{"strings_as_lists_by_0.13.0", "after", []uint64{3}, "[3]"},
		{"packed_struct_dropped_by_3.0.2", "a", []uint64{0, 3}, "[10 13]"},
		{"packed_struct_dropped_by_4.0.2", "a", []uint64{0, 1}, "[10 11]"},
		{"packed_struct_dropped_by_4.0.2", "d", []uint64{0, 1}, "[40 41]"},
	} {
		t.Run(c.table+" "+c.column, func(t *testing.T) {
			table := testtables.OpenAt(t, testtables.Testdata(t, "old_faults", c.table+".lance"))
			if got := must(takeText(t.Context(), table, lance.Offsets(c.rows...), c.column))(t); got != c.want {
				t.Errorf("got %d bytes, %.100s; want %d, %.100s", len(got), got, len(c.want), c.want)
			}
		})
	}
}

func TestLostLevelsAreNotGuessed(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Testdata(t, "old_faults", "lost_levels_by_3.0.2.lance"))
	_, err := takeText(t.Context(), table, lance.Offsets(0), "struct")
	wantError(t, err, lance.ErrCorrupt, "lost_levels", "lost the levels")
	must(takeText(t.Context(), table, lance.Offsets(0), "id"))(t)
}

func TestRepeatedFragmentIDIsRefused(t *testing.T) {
	location := testtables.Testdata(t, "old_faults", "repeated_fragment_id_by_4.0.2.lance")
	reader := newReader(t, lance.Options{})
	_, err := reader.Open(t.Context(), location, lance.At{})
	wantError(t, err, lance.ErrCorrupt, "repeated_fragment_id", "manifest of version 2", "two fragments have the id 1")
	must(reader.Open(t.Context(), location, lance.At{Version: 1}))(t)
}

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
