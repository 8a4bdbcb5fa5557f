package expr_test

import (
	"reflect"
	"testing"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
)

func TestTextOperatorsTakeTheirOperandAsText(t *testing.T) {
	for _, c := range []struct {
		operator, operand, text string
		want                    bool
	}{
		{"icontains", "ÉCOLE", "une école", true},
		{"icontains", "οδόσ", "Η ΟΔΌΣ ΜΑΣ", true},
		{"icontains", "ΟΔΌΣ", "οδός", true},
		{"icontains", "кошка", "КОШКА", true},
		{"icontains", "ecole", "école", false},
		{"icontains", "", "", true},
		{"icontains", "5%", "50", false},
		{"icontains", "5%", "a 5% cut", true},
		{"icontains", "a_c", "abc", false},
		{"icontains", `\d\`, `C:\D\`, true},
		{"startsWith", "ca", "cat", true},
		{"startsWith", "Ca", "cat", false},
		{"startsWith", "at", "cat", false},
		{"startsWith", "%", "cat", false},
		{"startsWith", `_\`, `_\x`, true},
	} {
		got, err := filterText(t.Context(), t, "", expr.Filter{"column": "text", c.operator: c.operand}, c.text)
		if got != c.want || err != nil {
			t.Errorf("%q %s %q: got %t, %v", c.text, c.operator, c.operand, got, err)
		}
	}
}

// The planner sees only terms, so operators with the terms of ILIKE and LIKE use the same indices.
func TestTextOperatorsGiveTheTermsOfTheirSQL(t *testing.T) {
	table := fixture(t, "items")
	pattern := func(where string, filter expr.Filter) expr.Pattern {
		cond, err := expr.Compile(table, where, filter, 64)
		if err != nil || cond.Conjuncts()[0].Op() != expr.Like {
			t.Fatalf("%s%v is not a pattern: %v", where, filter, err)
		}
		return cond.Conjuncts()[0].Pattern()
	}
	for operator, where := range map[string]string{"icontains": `text ILIKE '%Gar\%den%'`, "startsWith": `text LIKE 'Gar\%den%'`} {
		if got, want := pattern("", expr.Filter{"column": "text", operator: "Gar%den"}), pattern(where, nil); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %v; want %v", operator, got, want)
		}
		if _, err := expr.Compile(table, "", expr.Filter{"column": "tags", operator: "a"}, 64); errcode.Of(err) != errcode.BadInput {
			t.Errorf("%s of a list: got %v", operator, err)
		}
	}
}
