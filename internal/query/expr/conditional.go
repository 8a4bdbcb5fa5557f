package expr

import (
	"slices"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

func coalesce(args []*node) (*node, error) {
	values, err := unifyValues(args)
	if err != nil {
		return nil, err
	}
	branches := make([]branch, len(values))
	for i, value := range values {
		branches[i].value = value
	}
	return choose(values[0].Type, branches), nil
}

// caseOf takes condition, value, condition, value and so on, then any ELSE value.
func caseOf(args []*node) (*node, error) {
	var branches []branch
	var values []*node
	for pair := range slices.Chunk(args, 2) {
		when := boolean(true)
		if len(pair) == 2 {
			var err error
			if when, err = asCondition(pair[0]); err != nil {
				return nil, err
			}
		}
		branches, values = append(branches, branch{when: when}), append(values, pair[len(pair)-1])
	}
	declared := commonResult(values)
	values, err := unifyValues(values)
	if err != nil {
		return nil, err
	}
	for i, value := range values {
		branches[i].value = value
	}
	return declare(choose(values[0].Type, branches), declared), nil
}

// extreme builds greatest (sign is 1) and least (-1), which pass over nulls.
func extreme(sign int) builder {
	return func(args []*node) (*node, error) {
		values, err := unifyValues(args)
		if err != nil {
			return nil, err
		}
		t := values[0].Type
		if !isComparable(t) {
			return nil, noOrder(args[0])
		}
		return eachRow(t, values, []int{anyArgument}, func(r *row, out *columnar.Values) bool {
			best := r.value(0)
			for k := range values {
				if v := r.value(k); !v.isNull() && (best.isNull() || r.compare(&t, v, best) == sign) {
					best = v
				}
			}
			r.setValue(out, r.i, &t, best)
			return !best.isNull()
		}), nil
	}
}

func asCondition(a *node) (*node, error) {
	switch {
	case a.condition != nil:
		return a.condition, nil
	case a.Kind == columnar.Bool:
		return a, nil
	case a.Kind == columnar.Null:
		return nullOf(boolType), nil
	default:
		return nil, firstError(misreadOf(a), badInput("expected a condition but found %s", describe(a)).
			suggest("compare it with something, as in width > 640, label IN ('a', 'b') or label IS NOT NULL"))
	}
}
