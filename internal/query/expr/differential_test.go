package expr_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

var (
	seed       = flag.Int("seed", 2, "seed of the conditions that pylance is asked")
	conditions = flag.Int("conditions", 2000, "how many conditions pylance is asked")
	rounds     = flag.Int("rounds", 2, "how many calls of each function pylance is asked")
)

func open(t testing.TB, path string) *lance.Table {
	t.Helper()
	reader := lance.NewReader(lance.Options{})
	t.Cleanup(func() { _ = reader.Close() })
	location, err := lance.CleanLocation(path)
	if err != nil {
		t.Fatal(err)
	}
	table, err := reader.Open(t.Context(), location, lance.At{})
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// idsAt reads the column id.
func idsAt(t testing.TB, table *lance.Table, offsets []uint64) []int64 {
	t.Helper()
	columns, err := table.Select("id")
	if err != nil {
		t.Fatal(err)
	}
	record, err := table.Take(t.Context(), lance.Offsets(offsets...), columns...)
	if err != nil {
		t.Fatal(err)
	}
	return record.Column(0).(*array.Int64).Int64Values()
}

func matchingIDs(t testing.TB, table *lance.Table, where string, filter expr.Filter) ([]int64, error) {
	t.Helper()
	cond, err := expr.Compile(table, where, filter, 64)
	if err != nil {
		return nil, err
	}
	page, err := scan.Selection{Table: table, Condition: cond}.Page(t.Context(), scan.PageRequest{First: int(table.RowCount())})
	if err != nil || len(page.Offsets) == 0 {
		return nil, err
	}
	return idsAt(t, table, page.Offsets), nil
}

func readCases[Case any](t testing.TB, path string) []Case {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var cases []Case
	for line := range bytes.Lines(data) {
		var c Case
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		t.Fatalf("%s is empty", path)
	}
	return cases
}

type conditionCase struct {
	Where  string
	Filter expr.Filter
	IDs    string // hexadecimal; bit i is id i
}

func (c conditionCase) check(t *testing.T, table *lance.Table, where string, filter expr.Filter) {
	t.Helper()
	ids, err := matchingIDs(t, table, where, filter)
	if err != nil {
		t.Errorf("%s %v: %v", c.Where, filter, err)
		return
	}
	differing, _ := new(big.Int).SetString(c.IDs, 16)
	for _, id := range ids {
		differing.SetBit(differing, int(id), differing.Bit(int(id))^1)
	}
	if differing.Sign() != 0 {
		t.Errorf("%s %v: selects %d rows, and disagrees with pylance first on id %d", c.Where, filter, len(ids), differing.TrailingZeroBits())
	}
}

func agreeWithPylance(t *testing.T, folder string) {
	table := open(t, filepath.Join(folder, "mixed.lance"))
	for _, c := range readCases[conditionCase](t, filepath.Join(folder, "conditions.jsonl")) {
		if c.check(t, table, c.Where, nil); c.Filter != nil {
			c.check(t, table, "", c.Filter)
		}
	}
	computeAsPylance(t, table, filepath.Join(folder, "expressions.arrow.gz"))
	for _, c := range readCases[struct {
		Where string
		Order []sort.Order
		IDs   []int64
	}](t, filepath.Join(folder, "orders.jsonl")) {
		cond, err := expr.Compile(table, c.Where, nil, 64)
		if err != nil {
			t.Fatal(err)
		}
		page, err := sort.Page(t.Context(), scan.Selection{Table: table, Condition: cond}, c.Order, scan.PageRequest{First: int(table.RowCount())})
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(idsAt(t, table, page.Offsets), c.IDs) {
			t.Errorf("%v: the order differs from pylance's", c.Order)
		}
	}
}

func TestRecordedAnswersOfPylance(t *testing.T) { agreeWithPylance(t, "testdata") }

func TestLiveAnswersOfPylance(t *testing.T) {
	folder := t.TempDir()
	// Its first fragment is longer than one run of the evaluator.
	t.Log(testtables.Python(t, "testdata/differential.py", folder,
		"--rows", "3500", "--seed", strconv.Itoa(*seed), "--conditions", strconv.Itoa(*conditions), "--rounds", strconv.Itoa(*rounds)))
	agreeWithPylance(t, folder)
}
