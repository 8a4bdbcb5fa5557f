package expr

import (
	"github.com/lanceql/lanceql/internal/query/columnar"
)

var listType = columnar.Type{Kind: columnar.List, Item: &columnar.Type{}}

func listValue(items []*node) (*node, error) {
	for _, item := range items {
		if item.constant == nil {
			return nil, unsupported("a list that holds %s", describe(item)).suggest("list constants only, with text in single quotes")
		}
	}
	return constantNode(listType, constant{items: items}), nil
}

func typedList(*node) (*node, error) { return nil, unsupported("a constant list as a value") }

// itemOf stands for the items of list when a constant is adapted to them.
func itemOf(list *node) *node { return &node{Type: *list.Item, column: list.column} }

// perList computes one value from each live list of a, into row i of out. It starts as null.
func perList(t columnar.Type, a, b *node, fn func(f *frame, out, lists, other *columnar.Values, i int)) (*node, error) {
	if a.constant != nil {
		return nil, unsupported("this use of a constant list").suggest("give a list column as the first argument")
	}
	return &node{Type: t, eval: func(f *frame) *slot {
		lists := a.eval(f)
		other := lists
		if b != nil {
			other = b.eval(f)
			defer f.release(other)
		}
		out := f.borrow()
		prepare(&out.Values, t.Kind, f.rows())
		clear(out.Valid)
		for i, valid := range lists.Valid {
			if valid&other.Valid[i]&f.live[i] != 0 {
				fn(f, &out.Values, &lists.Values, &other.Values, i)
			}
		}
		f.release(lists)
		return out
	}}, nil
}

// testLists answers yes or no for each list of a.
func testLists(a *node, fn func(f *frame, items *columnar.Values, span columnar.Span) bool) (*node, error) {
	return perList(boolType, a, nil, func(f *frame, out, lists, _ *columnar.Values, i int) {
		out.Valid[i], out.Bools[i] = 1, columnar.Bit(fn(f, lists.Items, lists.Spans[i]))
	})
}

func listLength(args []*node) (*node, error) {
	return perList(intType, args[0], nil, func(_ *frame, out, lists, _ *columnar.Values, i int) {
		out.Valid[i], out.Ints[i] = 1, int64(lists.Spans[i].End-lists.Spans[i].Start)
	})
}

func cardinality(args []*node) (*node, error) {
	if a := args[0]; a.Kind == columnar.List && a.Item.Kind == columnar.List {
		return nil, unsupported("the cardinality of nested lists").suggest("array_length counts the outer list")
	}
	return listLength(args)
}

func listIsEmpty(args []*node) (*node, error) {
	return testLists(args[0], func(_ *frame, _ *columnar.Values, span columnar.Span) bool { return span.Start == span.End })
}

// listElement counts from 1, or back from -1. Beyond either end it is null.
func listElement(args []*node) (*node, error) {
	item := *args[0].Item
	return perList(item, args[0], args[1], func(_ *frame, out, lists, indexes *columnar.Values, i int) {
		span, index := lists.Spans[i], indexes.Ints[i]
		size := int64(span.End - span.Start)
		if index < 0 {
			index += size + 1
		}
		if 1 <= index && index <= size {
			copyValue(out, i, lists.Items, span.Start+int(index)-1, item.Kind)
		}
	})
}

// mapValue looks key up in each map.
func mapValue(a, key *node) (*node, error) {
	if key.constant == nil {
		return nil, unsupported("a map key that is not a constant")
	}
	keys, err := newSet(&node{Type: *a.Key}, []*node{key})
	if err != nil {
		return nil, err
	}
	return perList(*a.Item, a, nil, func(_ *frame, out, maps, _ *columnar.Values, i int) {
		for j := maps.Spans[i].Start; j < maps.Spans[i].End; j++ {
			if maps.Keys.Valid[j] != 0 && keys.find(maps.Keys, j) >= 0 {
				copyValue(out, i, maps.Items, j, a.Item.Kind)
				return
			}
		}
	})
}

func listHas(args []*node) (*node, error) {
	a, wanted := args[0], args[1]
	switch {
	case a.constant != nil:
		return isIn(wanted, a.constant.items)
	case wanted.constant != nil:
		return hasAny(a, []*node{wanted})
	case !wanted.IsOrdered() || wanted.Type != *a.Item && (wanted.Kind != columnar.Binary || a.Item.Kind != columnar.Binary):
		return nil, unsupported("looking for %s among items that are %s", describe(wanted), a.Item).suggest("CAST it to the items' type")
	}
	return perList(boolType, a, wanted, func(f *frame, out, lists, values *columnar.Values, i int) {
		f.source = values.AppendKey(f.source[:0], wanted.Kind, i)
		out.Valid[i] = 1
		for j, size := lists.Spans[i].Start, len(f.source); j < lists.Spans[i].End && out.Bools[i] == 0; j++ {
			if lists.Items.Valid[j] != 0 {
				f.source = lists.Items.AppendKey(f.source[:size], wanted.Kind, j)
				out.Bools[i] = columnar.Bit(string(f.source[:size]) == string(f.source[size:]))
			}
		}
	})
}

func listHasAny(args []*node) (*node, error) {
	a, wanted := args[0], args[1]
	if a.constant != nil {
		a, wanted = wanted, a
	}
	if wanted.constant == nil {
		return nil, unsupported("array_has_any of two columns")
	}
	return hasAny(a, wanted.constant.items)
}

// hasAny lets a null among wanted find a null item, as Lance does.
func hasAny(a *node, wanted []*node) (*node, error) {
	s, err := newSet(itemOf(a), wanted)
	if err != nil {
		return nil, err
	}
	n, err := testLists(a, func(_ *frame, items *columnar.Values, span columnar.Span) bool {
		for j := span.Start; j < span.End; j++ {
			if s.has(items, j) {
				return true
			}
		}
		return false
	})
	return searched(n, a, HasAny, s), err
}

// has reports whether value i of v, null or not, is in the set.
func (s *set) has(v *columnar.Values, i int) bool {
	if v.Valid[i] == 0 {
		return s.hasNull
	}
	return s.find(v, i) >= 0
}

func listHasAll(args []*node) (*node, error) {
	a, wanted := args[0], args[1]
	switch {
	case a.constant != nil && wanted.constant == nil:
		return hasOnly(wanted, a.constant.items)
	case wanted.constant == nil:
		return nil, unsupported("array_has_all of two columns")
	case len(wanted.constant.items) == 0:
		return boolean(true), nil // of a null list too, as in Lance
	}
	s, err := newSet(itemOf(a), wanted.constant.items)
	if err != nil {
		return nil, err
	}
	n, err := testLists(a, func(f *frame, items *columnar.Values, span columnar.Span) bool {
		if s.hasStranger || span.End-span.Start < s.size() {
			return false
		}
		// Place 0 takes the items that were not asked for.
		seen, sawNull := columnar.Resize(&f.source, 1+s.size()), false
		columnar.Fill(seen, 1)
		for j := span.Start; j < span.End; j++ {
			if items.Valid[j] == 0 {
				sawNull = true
			} else {
				seen[1+s.find(items, j)] = 0
			}
		}
		return none(seen[1:]) && (sawNull || !s.hasNull)
	})
	return searched(n, a, HasAll, s), err
}

func hasOnly(a *node, allowed []*node) (*node, error) {
	s, err := newSet(itemOf(a), allowed)
	if err != nil {
		return nil, err
	}
	return testLists(a, func(_ *frame, items *columnar.Values, span columnar.Span) bool {
		for j := span.Start; j < span.End; j++ {
			if !s.has(items, j) {
				return false
			}
		}
		return true
	})
}

// listEquals compares each list of a with a constant one, item by item. Null items are equal.
func listEquals(a, c *node) (*node, error) {
	same, err := sameItems(a, c)
	if err != nil {
		return nil, err
	}
	return testLists(a, func(_ *frame, items *columnar.Values, span columnar.Span) bool { return same(items, span) })
}

func sameItems(a, c *node) (func(*columnar.Values, columnar.Span) bool, error) {
	tests := make([]func(*columnar.Values, int) bool, len(c.constant.items))
	for i, item := range c.constant.items {
		if a.Item.Kind == columnar.List && item.Kind == columnar.List {
			inner, err := sameItems(itemOf(a), item)
			if err != nil {
				return nil, err
			}
			tests[i] = func(v *columnar.Values, j int) bool { return v.Valid[j] != 0 && inner(v.Items, v.Spans[j]) }
			continue
		}
		s, err := newSet(itemOf(a), []*node{item})
		if err != nil {
			return nil, err
		}
		tests[i] = s.has
	}
	return func(items *columnar.Values, span columnar.Span) bool {
		same := span.End-span.Start == len(tests)
		for i := 0; same && i < len(tests); i++ {
			same = tests[i](items, span.Start+i)
		}
		return same
	}, nil
}
