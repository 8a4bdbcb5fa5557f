package query

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/query/sort"
)

// Tuple is a value for each of some columns, as a JSON array of cells.
type Tuple string

// TupleOf encodes the operands of a Filter.
func TupleOf(operands ...any) (Tuple, error) {
	text, err := json.Marshal(operands)
	if err != nil {
		return "", errcode.New(errcode.BadInput, "a key has a value that JSON cannot hold: %w", err)
	}
	return Tuple(text), nil
}

// operands decodes a tuple, and reports whether it has n values.
func (t Tuple) operands(n int) (values []any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(string(t)))
	decoder.UseNumber()
	err := decoder.Decode(&values)
	return values, err == nil && len(values) == n
}

// Lookup asks for the rows whose Columns equal a tuple, and for one page of them.
type Lookup struct {
	Columns []string
	Order   []sort.Order
	Range
	Skip int64
}

// Found is the page for one tuple, or why that tuple cannot be looked for.
type Found struct {
	scan.Page
	Err error
}

// Lookup answers all the tuples together, with one visit to an index or one scan. A null equals nothing.
func (v *View) Lookup(ctx context.Context, l Lookup, tuples []Tuple) ([]Found, error) {
	request, err := v.pageRequest(l.Range, l.Skip)
	if err != nil {
		return nil, err
	}
	wide := v
	if v.wider != nil {
		wide = v.wider
	}
	found, groupOf := make([]Found, len(tuples)), make([]int, len(tuples))
	groups, wanted := sort.Groups{Columns: l.Columns, Numbers: map[string]int{}}, make([][]any, len(l.Columns))
	for i, tuple := range tuples {
		groupOf[i] = -1
		values, ok := tuple.operands(len(l.Columns))
		if !ok {
			found[i].Err = errcode.New(errcode.BadInput, "the key must have a value for each of %s", strings.Join(l.Columns, ", "))
			continue
		}
		var keys [][]byte
		if keys, found[i].Err = wide.keysOf(l.Columns, values); keys != nil {
			groupOf[i] = groups.Add(keys)
			for c, value := range values {
				wanted[c] = append(wanted[c], value)
			}
		}
	}
	if len(groups.Numbers) == 0 {
		return found, v.CheckOrder(l.Order)
	}

	terms := make([]any, len(l.Columns))
	for c, column := range l.Columns {
		terms[c] = expr.Filter{"column": column, "in": wanted[c]}
	}
	related, err := wide.Where(ctx, "", expr.Filter{"and": terms})
	if err != nil {
		return nil, err
	}
	// The user's own terms come last, so that they are evaluated for related rows alone.
	related.mask, related.terms = v.mask, append(related.terms, v.terms[len(wide.terms):]...)
	pages, err := scanning(ctx, related, func(rows scan.Selection) ([]scan.Page, error) {
		return groups.Pages(ctx, rows, l.Order, request)
	})
	if err != nil {
		return nil, err
	}
	if l.Backward {
		for i := range pages {
			pages[i] = reversed(pages[i])
		}
	}
	for i, group := range groupOf {
		if group >= 0 {
			found[i].Page = pages[group]
		}
	}
	return found, nil
}

// keysOf gives each value as its column would hold it, in the form of columnar.Values.AppendKey. It is nil if no
// row can hold them all.
func (v *View) keysOf(columns []string, values []any) ([][]byte, error) {
	if slices.Contains(values, nil) {
		return nil, nil
	}
	keys := make([][]byte, len(columns))
	for i, column := range columns {
		condition, err := expr.Compile(v.table, "", expr.Filter{"column": column, "in": values[i : i+1], expr.Argument: "the key's " + column}, v.tx.config.Limits.MaxDepth)
		if err != nil {
			return nil, err
		}
		terms := condition.Conjuncts()
		if len(terms) != 1 || terms[0].Op() != expr.Compare && terms[0].Op() != expr.Constant {
			return nil, errcode.New(errcode.BadInput, "rows cannot be looked up by column %q, because of its type", column)
		}
		if terms[0].Op() == expr.Constant || len(terms[0].Comparison().Keys) == 0 {
			return nil, nil
		}
		keys[i] = terms[0].Comparison().Keys[0]
	}
	return keys, nil
}
