package expr_test

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

// evaluate computes an expression for some rows among those at offsets.
func evaluate(t testing.TB, table *lance.Table, text string, offsets []uint64, rows []int32) (arrow.Array, error) {
	t.Helper()
	e, err := expr.CompileExpression(table, "columns", text, 64)
	if err != nil {
		return nil, err
	}
	record, err := table.Take(t.Context(), lance.Offsets(offsets...), e.Columns()...)
	if err != nil {
		t.Fatal(err)
	}
	return e.Evaluate(t.Context(), record.Columns(), rows)
}

// computed gives the type and the values of an expression for some of the table's first four rows.
func computed(t testing.TB, table *lance.Table, text string, rows ...int32) (string, error) {
	t.Helper()
	values, err := evaluate(t, table, text, []uint64{0, 1, 2, 3}, rows)
	if err != nil {
		return "", err
	}
	return fmt.Sprint(values.DataType(), " ", values), nil
}

func TestExpressionsGiveArrays(t *testing.T) {
	table := fixture(t, "items")
	for text, want := range map[string]string{
		"id * 2":                       "int64 [2 6]",
		"6 / id":                       "int64 [6 2]", // row 0 is not asked for
		"size.width + 1":               "int64 [102 104]",
		"upper(label)":                 `utf8 ["DOG" "CAT"]`,
		"id > 1":                       "bool [false true]",
		"7":                            "int64 [7 7]",
		"_rowoffset + 1":               "uint64 [2 4]",
		"CAST(created AS date)":        "date32 [2024-01-02 2024-01-04]",
		"nullif(id, 1)":                "int64 [(null) 3]",
		"tags":                         `list<item: utf8, nullable> [["red"] ["red" "green" "blue"]]`,
		"CAST(id AS decimal(5, 1))> 1": "bool [false true]",
	} {
		if got, err := computed(t, table, text, 1, 3); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]errcode.Code{
		"lable": errcode.NotFound, "no such name": errcode.NotFound, "lower(lable)": errcode.NotFound, `"lable"`: errcode.NotFound,
		"lower(": errcode.BadInput, "6 / id": errcode.BadInput, "size": errcode.BadInput,
	} {
		if got, err := computed(t, table, text); errcode.Of(err) != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}
