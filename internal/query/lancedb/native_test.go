//go:build lancedb

package lancedb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// people writes a table in format 2.0 with scalar indices and deletions. The first integer column tells no rows apart.
const people = `
import sys, lance, pyarrow as pa
rows = range(int(sys.argv[2]))
table = pa.table({"kind": [i % 2 for i in rows], "n": rows, "name": [f"name {i % 7}" for i in rows]})
dataset = lance.write_dataset(table, sys.argv[1] + "/plain.lance", data_storage_version="2.0", max_rows_per_file=len(rows) // 3)
dataset.create_scalar_index("n", "BTREE")
dataset.create_scalar_index("name", "BITMAP")
dataset.delete("n % 10 = 3")
dataset.update({"name": "'renamed'"}, "n = 21")`

func writePeople(t *testing.T, rows int) string {
	t.Helper()
	database := t.TempDir()
	testtables.Python(t, people, database, fmt.Sprint(rows))
	return database
}

// offsetsWhere asks the engine, whether or not the server could answer by itself.
func offsetsWhere(t *testing.T, table *lance.Table, where string, filter expr.Filter) []uint64 {
	t.Helper()
	matches, err := Match(t.Context(), table, where)
	if matches == nil {
		t.Fatalf("%s: the engine declined: %v", where, err)
	}
	return offsetsWithin(t, scan.Selection{Table: table, Mask: matches}, "", filter)
}

func offsetsWithin(t *testing.T, rows scan.Selection, where string, filter expr.Filter) []uint64 {
	t.Helper()
	var err error
	rows.Condition, err = expr.Compile(rows.Table, where, filter, 64)
	if err != nil {
		t.Fatalf("%s: %v", where, err)
	}
	page, err := rows.Page(t.Context(), scan.PageRequest{First: 1000})
	if err != nil {
		t.Fatal(err)
	}
	return page.Offsets
}

func wantDeclined(t *testing.T, table *lance.Table, where string) {
	t.Helper()
	if matches, err := Match(t.Context(), table, where); matches != nil || err != nil {
		t.Errorf("%.80s: got %v, %v; want the engine to decline", where, matches, err)
	}
}

func listFiles(t *testing.T, folder string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			files[path] = fmt.Sprint(info.Size(), info.ModTime())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestTheEngineAgreesWithTheServer(t *testing.T) {
	database := writePeople(t, 300)
	before := listFiles(t, database)
	filter := expr.Filter{"column": "n", "ge": 20}
	table := testtables.OpenAt(t, filepath.Join(database, "plain.lance"))
	for theirs, ours := range map[string]string{
		"gcd(n, 15) = 15":                       "n % 15 = 0",
		"reverse(name) = '2 eman' AND n < 100":  "name = 'name 2' AND n < 100",
		"gcd(n, 1) = 1 AND name = 'renamed'":    "n = 21",
		"gcd(n, 2) = 3":                         "n < 0",
		"gcd(n, 2) = 2 AND kind = 0 AND n < 50": "kind = 0 AND n < 50",
	} {
		for _, f := range []expr.Filter{nil, filter} {
			if got, want := offsetsWhere(t, table, theirs, f), offsetsWithin(t, scan.Selection{Table: table}, ours, f); !slices.Equal(got, want) {
				t.Errorf("%s: got %v, want %v", theirs, got, want)
			}
		}
	}
	for _, where := range []string{"no_such_function(n) = 1", "gcd(m, 2) = 2", `reverse("name") = 'eman'`, "gcd(n, 2) = 2 LIMIT 1"} {
		wantDeclined(t, table, where)
	}
	if !maps.Equal(listFiles(t, database), before) {
		t.Error("the engine wrote to the database")
	}
}

func TestTheDeepestSQLAllowedIsSurvived(t *testing.T) {
	table := testtables.OpenAt(t, filepath.Join(writePeople(t, 30), "plain.lance"))
	const depth = safeTokens - 3
	if got := offsetsWhere(t, table, fmt.Sprintf("gcd(n, 0)%s = %d", strings.Repeat("+1", depth), depth+2), nil); !slices.Equal(got, []uint64{2}) {
		t.Errorf("got %v", got)
	}
	wantDeclined(t, table, "gcd(n, 0)"+strings.Repeat("+1", 500)+" = 0")
}

func TestTooManyMatches(t *testing.T) {
	table := testtables.OpenAt(t, filepath.Join(writePeople(t, maxMatches*6/5), "plain.lance"))
	if _, err := Match(t.Context(), table, "gcd(n, 1) = 1"); errcode.Of(err) != errcode.LimitExceeded {
		t.Errorf("got %v", err)
	}
}

func TestRowsThatNoColumnTellsApartAreRefused(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, `
import sys, lance, pyarrow as pa
table = pa.table({"id": [2**53, 2**53 + 1], "label": ["same", "same"], "x": pa.array([1, 2], pa.int8())})
lance.write_dataset(table, sys.argv[1] + "/t.lance", data_storage_version="2.0")`, database)
	table := testtables.OpenAt(t, filepath.Join(database, "t.lance"))
	wantDeclined(t, table, "gcd(x, 2) = 2")
	if got := offsetsWhere(t, table, "gcd(x, 1) = 1", nil); len(got) != 2 {
		t.Errorf("got %v", got)
	}
}

// When this fails, the binding has learnt uint64, and keys.go can give way to _rowid.
func TestTheBindingCannotReturnRowIDs(t *testing.T) {
	rows, err := ask(t.Context(), testtables.OpenAt(t, testtables.Path(t, "types_20")), question{limit: 1}, "_rowid")
	if err != nil || rows[0]["_rowid"] != "Unsupported type: UInt64" {
		t.Errorf("got %v, %v", rows, err)
	}
}

func TestAnswersBelongToTheVersionBeingRead(t *testing.T) {
	location := filepath.Join(writePeople(t, 30), "plain.lance")
	const where = "gcd(n, 4) = 4"
	commit := func(deleted string) *lance.Table {
		testtables.Python(t, "import sys, lance\nlance.dataset(sys.argv[1]).delete(sys.argv[2])", location, deleted)
		return testtables.OpenAt(t, location)
	}
	neverOpened := testtables.OpenAt(t, location)
	opened := commit("n = 0")
	before := offsetsWhere(t, opened, where, nil)
	latest := commit("n = 4")

	wantDeclined(t, neverOpened, where)
	if after := offsetsWhere(t, opened, where, nil); len(before) != 7 || !slices.Equal(after, before) {
		t.Errorf("one version gave %v, then %v", before, after)
	}
	if got := offsetsWhere(t, latest, where, nil); len(got) != 6 {
		t.Errorf("the latest gave %v", got)
	}

	// Another table of the same name and version.
	if err := errors.Join(os.RemoveAll(location), os.Rename(filepath.Join(writePeople(t, 60), "plain.lance"), location)); err != nil {
		t.Fatal(err)
	}
	wantDeclined(t, neverOpened, where)
	if got := offsetsWhere(t, testtables.OpenAt(t, location), where, nil); len(got) != 15 {
		t.Errorf("the new table gave %v", got)
	}
}

func TestNewerTablesNeverReachTheEngine(t *testing.T) {
	for _, name := range []string{"types_21", "types_22", "blobs_v2"} {
		table := testtables.OpenAt(t, testtables.Path(t, name))
		wantDeclined(t, table, "gcd(id, 2) = 2")
		if _, opened := handles.Get(snapshot{table.Location(), table.Fingerprint()}); opened {
			t.Errorf("the engine opened %s", name)
		}
	}
}

func TestCancellationIsNotMistakenForBadSQL(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Match(ctx, testtables.OpenAt(t, testtables.Path(t, "types_20")), "gcd(id, 2) = 2"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// LANCEQL_TEST_DATABASE puts any folder of tables in place of the fixtures.
func TestAgreesWithOurReaderOnEverySafeTable(t *testing.T) {
	locations, _ := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("LANCEQL_TEST_DATABASE"), testtables.Dir(t)), "*.lance"))
	tables, cells := 0, 0
	for _, location := range locations {
		table := testtables.OpenAt(t, location)
		if checkTable(table) != nil {
			continue
		}
		tables++
		rows, err := ask(t.Context(), table, question{limit: int(table.RowCount()) + 1})
		if err != nil || int64(len(rows)) != table.RowCount() {
			t.Errorf("%s: %d rows of %d: %v", location, len(rows), table.RowCount(), err)
			continue
		}
		cells += compareCells(t, table, rows)
	}
	if tables < 2 || cells == 0 {
		t.Errorf("compared only %d cells of %d tables", cells, tables)
	}
	t.Logf("compared %d cells of %d tables", cells, tables)
}

func compareCells(t *testing.T, table *lance.Table, rows []map[string]any) (compared int) {
	t.Helper()
	for record, err := range table.Scan(t.Context(), lance.ScanOptions{Columns: table.Columns()}) {
		if err != nil {
			t.Fatal(err)
		}
		for i, column := range table.Columns() {
			for row := range int(record.NumRows()) {
				theirs := rows[row][column.Name]
				// JSON is stored in binary, and each side spells its numbers in its own way.
				if strings.Contains(fmt.Sprint(theirs), "Unsupported type") || column.Extension == lance.ExtensionJSON {
					continue
				}
				if ours := asTheBinding(record.Column(i), row); fmt.Sprint(ours) != fmt.Sprint(theirs) {
					t.Errorf("%s.%s: ours is %.80v, and theirs %.80v", filepath.Base(table.Location()), column.Name, ours, theirs)
					break
				}
				compared++
			}
		}
		rows = rows[record.NumRows():]
	}
	return compared
}

// asTheBinding gives a value as it comes through the binding's JSON.
func asTheBinding(values arrow.Array, i int) any {
	if values.IsNull(i) || values.DataType().ID() == arrow.NULL {
		return nil
	}
	var number float64
	switch values := values.(type) {
	case *array.Int32:
		number = float64(values.Value(i))
	case *array.Int64:
		number = float64(values.Value(i))
	case *array.Float32:
		number = float64(values.Value(i))
	case *array.Float64:
		number = values.Value(i)
	case *array.FixedSizeList:
		var list []any
		for element, end := values.ValueOffsets(i); element < end; element++ {
			list = append(list, asTheBinding(values.ListValues(), int(element)))
		}
		return list
	default:
		return values.ValueStr(i)
	}
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return nil
	}
	return number
}
