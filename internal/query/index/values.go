package index

import (
	"slices"
	"sort"
	"strings"

	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

// A value's key is what columnar.Values.AppendKey writes, so keys compare as a scan compares values. No value
// has an empty key, so that one stands for null.
const (
	// NullKey is below the key of every value.
	NullKey = ""
	// LeastKey is above NullKey, and no value's key is below it.
	LeastKey = "\x00"
)

// Above gives the least key that is greater than key.
func Above(key string) string { return key + "\x00" }

// Values is a set of a column's values, perhaps with null. It lists, ascending, the keys at which the set starts
// and stops in turn: a start is inside, a stop is outside, and the last start needs no stop.
type Values []string

// Only is the set of one key.
func Only(key string) Values { return Values{key, Above(key)} }

// Not is every other value, and null if the set lacks it.
func (v Values) Not() Values {
	if len(v) > 0 && v[0] == NullKey {
		return v[1:]
	}
	return append(Values{NullKey}, v...)
}

// Union is the values that are in any of the sets.
func Union(sets ...Values) Values {
	if len(sets) == 1 {
		return sets[0]
	}
	type edge struct {
		key   string
		depth int
	}
	var edges []edge
	for _, set := range sets {
		for i, key := range set {
			edges = append(edges, edge{key, 1 - i%2*2})
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return strings.Compare(a.key, b.key) })
	union, depth := Values{}, 0
	for i, e := range edges {
		depth += e.depth
		if isLast := i+1 == len(edges) || edges[i+1].key != e.key; isLast && (depth > 0) != (len(union)%2 == 1) {
			union = append(union, e.key)
		}
	}
	return union
}

// Intersection is the values that are in all of the sets.
func Intersection(sets ...Values) Values {
	if len(sets) == 1 {
		return sets[0]
	}
	outside := make([]Values, len(sets))
	for i, set := range sets {
		outside[i] = set.Not()
	}
	return Union(outside...).Not()
}

// passed counts the starts and stops at or below key.
func (v Values) passed(key string) int {
	return sort.Search(len(v), func(i int) bool { return v[i] > key })
}

func (v Values) has(key string) bool { return v.passed(key)%2 == 1 }

// hasAny and hasAll look at the keys from low to high, both included.
func (v Values) hasAny(low, high string) bool { return v.has(low) || v.passed(high) > v.passed(low) }
func (v Values) hasAll(low, high string) bool { return v.has(low) && v.passed(high) == v.passed(low) }

// among yields the runs of n ascending keys that are in the set.
func (v Values) among(n int, key func(int) string) func(yield func(start, end int) bool) {
	return func(yield func(start, end int) bool) {
		first := func(from int, bound string) int {
			return from + sort.Search(n-from, func(i int) bool { return key(from+i) >= bound })
		}
		for at := 0; at < n; {
			passed, end := v.passed(key(at)), n
			if passed < len(v) {
				end = first(at+1, v[passed])
			}
			if passed%2 == 1 && !yield(at, end) {
				return
			}
			at = end
		}
	}
}

// ValuesOf gives the values for which a term is true, or for which it is false. The column is nil unless the term
// depends on one column alone, and in a way that keys can express.
func ValuesOf(term expr.Term, wanted bool) (*lance.Column, Values) {
	if column, values, ok := valuesOf(term, wanted); ok {
		return column, values
	}
	return nil, nil
}

// valuesOf gives no column for a constant.
func valuesOf(term expr.Term, wanted bool) (column *lance.Column, values Values, ok bool) {
	switch op := term.Op(); op {
	case expr.Constant:
		return nil, Values{}.notIf(term.Is(wanted)), true
	case expr.Not:
		return valuesOf(term.Terms()[0], !wanted)
	case expr.IsTrue:
		column, values, ok = valuesOf(term.Terms()[0], true)
		return column, values.notIf(!wanted), ok
	case expr.IsNull:
		return term.Comparison().Column, Only(NullKey).notIf(!wanted), true
	case expr.And, expr.Or:
		return joinedValues(term.Terms(), wanted, (op == expr.And) == wanted)
	case expr.Compare:
		c := term.Comparison()
		column, values = c.Column, comparedValues(c)
	case expr.Like:
		p := term.Pattern()
		if p.IgnoreCase || len(p.Pieces) > 2 || len(p.Pieces) == 2 && p.Pieces[1] != "" {
			return nil, nil, false
		}
		column, values = p.Column, patternValues(p)
	default:
		return nil, nil, false
	}
	if !wanted {
		values = Union(values, Only(NullKey)).Not()
	}
	return column, values, true
}

func (v Values) notIf(negate bool) Values {
	if negate {
		return v.Not()
	}
	return v
}

func joinedValues(terms []expr.Term, wanted, all bool) (column *lance.Column, _ Values, ok bool) {
	sets := make([]Values, len(terms))
	for i, term := range terms {
		var own *lance.Column
		if own, sets[i], ok = valuesOf(term, wanted); !ok || own != nil && column != nil && own.Path != column.Path {
			return nil, nil, false
		}
		if own != nil {
			column = own
		}
	}
	if all {
		return column, Intersection(sets...), true
	}
	return column, Union(sets...), true
}

func comparedValues(c expr.Comparison) Values {
	var sets []Values
	for _, bytes := range c.Keys {
		key := string(bytes)
		if c.Relation&expr.Less != 0 && key > LeastKey {
			sets = append(sets, Values{LeastKey, key})
		}
		if c.Relation&expr.Equal != 0 {
			sets = append(sets, Only(key))
		}
		if c.Relation&expr.Greater != 0 {
			sets = append(sets, Values{Above(key)})
		}
	}
	return Union(sets...)
}

// patternValues gives the text that is a pattern's only piece, or else starts with its first.
func patternValues(p expr.Pattern) Values {
	key := string((&columnar.Values{Strings: p.Pieces}).AppendKey(nil, columnar.Text, 0))
	if len(p.Pieces) == 1 {
		return Only(key)
	}
	prefix := strings.TrimSuffix(key, "\x00\x00")
	for last := len(prefix) - 1; last >= 0; last-- {
		if prefix[last] < 0xff {
			return Values{prefix, prefix[:last] + string([]byte{prefix[last] + 1})}
		}
	}
	return Values{max(prefix, LeastKey)}
}
