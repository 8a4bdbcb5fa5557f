package expr

import (
	"math"
	"slices"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

func listOfType(item columnar.Type) columnar.Type {
	return columnar.Type{Kind: columnar.List, Item: &item}
}

// listValue is [a, b] and make_array(a, b).
func listValue(items []*node) (*node, error) {
	if len(items) == 0 {
		return constantList(listOfType(columnar.Type{}), nil), nil
	}
	if !slices.ContainsFunc(items, func(item *node) bool { return item.constant == nil }) {
		t, adapted, err := commonTypeOf(items)
		if err != nil { // it can still be read as a set of values of another list's type
			return constantNode(listOfType(columnar.Type{}), constant{items: items, values: func() (*columnar.Values, error) { return nil, err }}), nil
		}
		return constantList(listOfType(t), adapted), nil
	}
	if len(items) > maxChain {
		return nil, overLimit("a list of values that are not all constants has more than %d items", maxChain)
	}
	values, err := unifyValues(items)
	if err != nil {
		return nil, err
	}
	return declare(mapLists(values[0].Type, values, func(r *row, w listWriter) bool {
		for k := range values {
			w.add(r.value(k))
		}
		return true
	}, anyArgument), listType(commonResult(items))), nil
}

// itemOf stands for the items of list when a constant is adapted to them. Its values are not to be used.
func itemOf(list *node) *node { return &node{Type: *list.Item, column: list.column} }

// testLists answers yes or no for each list of a.
func testLists(a *node, fn func(f *frame, items *columnar.Values, span columnar.Span) bool) (*node, error) {
	return eachRow(boolType, []*node{a}, nil, func(r *row, out *columnar.Values) bool {
		lists := r.args[0]
		span := lists.Spans[r.i]
		out.Bools[r.i] = columnar.Bit(r.spend(span.End-span.Start) && fn(r.frame, lists.Items, span))
		return true
	}), nil
}

// listLength takes an optional dimension. The length of a deeper one is that of the first list in it.
func listLength(args []*node) (*node, error) {
	return mapRows(intType, args, func(r *row) (int64, bool) {
		list, dimension := r.list(0), int64(1)
		if len(args) > 1 {
			dimension = r.int(1)
		}
		for ; dimension > 1 && list.hasInnerList(); dimension-- {
			list = list.inner(0)
		}
		return int64(list.len()), dimension == 1
	}), nil
}

func listDimensions(args []*node) (*node, error) {
	return mapLists(intType, args, func(r *row, w listWriter) bool {
		list := r.list(0)
		for w.addInt(int64(list.len())); list.hasInnerList(); w.addInt(int64(list.len())) {
			list = list.inner(0)
		}
		return r.list(0).len() > 0
	}), nil
}

func listDepth(args []*node) (*node, error) {
	var depth int64
	for t := &args[0].Type; t.Kind == columnar.List; t = t.Item {
		depth++
	}
	return mapRows(intType, args, func(*row) (int64, bool) { return depth, true }), nil
}

// cardinality counts the items of the innermost lists.
func cardinality(args []*node) (*node, error) {
	a := args[0]
	for a.Kind == columnar.List && a.Item.Kind == columnar.List {
		a, _ = flatten([]*node{a})
	}
	return listLength([]*node{a})
}

func listIsEmpty(args []*node) (*node, error) {
	return testLists(args[0], func(_ *frame, _ *columnar.Values, span columnar.Span) bool { return span.Start == span.End })
}

// listElement counts from 1, or back from -1. Beyond either end it is null.
func listElement(args []*node) (*node, error) {
	return pickItem(args, func(r *row, list list) int {
		index := min(max(r.int(1), -math.MaxInt32), math.MaxInt32)
		if index < 0 {
			return int(index) + list.len()
		}
		return int(index) - 1
	}), nil
}

func firstValue(args []*node) (*node, error) {
	return pickItem(args, func(r *row, list list) int {
		return r.indexIn(list, 0, func(item value) bool { return !item.isNull() })
	}), nil
}

// extremeItem builds array_max (sign is 1) and array_min (-1).
func extremeItem(sign int) builder {
	return func(args []*node) (*node, error) {
		if !isComparable(args[0].Type) {
			return nil, noOrder(itemOf(args[0]))
		}
		return pickItem(args, func(r *row, list list) int {
			best := -1
			for j := range list.len() {
				if item := list.at(j); !item.isNull() && (best < 0 || r.compare(list.itemType, item, list.at(best)) == sign) {
					best = j
				}
			}
			return best
		}), nil
	}
}

// withCommonItems converts the list at args[0], and the values at some other places, to one type of item.
func withCommonItems(args []*node, places ...int) error {
	values := []*node{{Type: *args[0].Item}}
	if args[0].constant != nil && !args[0].isNull() {
		values = append(slices.Clone(args[0].constant.items), nullOf(columnar.Type{}))
	}
	first := len(values)
	for _, place := range places {
		values = append(values, args[place])
	}
	t, adapted, err := commonTypeOf(values)
	if err != nil {
		return err
	}
	if args[0].constant != nil && !args[0].isNull() {
		args[0] = constantList(listOfType(t), adapted[:first-1])
	}
	args[0] = convert(args[0], listOfType(t))
	for i, place := range places {
		args[place] = convert(adapted[first+i], t)
	}
	return nil
}

// withSearchedItems is withCommonItems for a list in which args[1] is looked for.
func withSearchedItems(args []*node, places ...int) error {
	if !isComparable(args[0].Type) {
		return noOrder(itemOf(args[0]))
	}
	if c := args[1]; c.constant != nil && !c.isNull() && args[0].Item.Width > 0 {
		if _, err := newSet(itemOf(args[0]), []*node{c}); err != nil {
			return err
		}
	}
	return withCommonItems(args, append(places, 1)...)
}

// position finds argument 1 in the list at argument 0, from an index on. A null finds a null item.
func (r *row) position(from int) int {
	list, wanted := r.list(0), r.value(1)
	return r.indexIn(list, from, func(item value) bool { return r.compare(list.itemType, item, wanted) == 0 })
}

var errStartBeforeFirst = badInput("a search cannot start before position 1").suggest("positions count from 1")

func itemPosition(args []*node) (*node, error) {
	if err := withSearchedItems(args); err != nil {
		return nil, err
	}
	return mapRows(intType, append(args, integer(1)), func(r *row) (int64, bool) {
		if !r.require(r.int(2) >= 1, errStartBeforeFirst) {
			return 0, false
		}
		at := r.position(int(r.int(2) - 1))
		return int64(at) + 1, at >= 0
	}, 1), nil
}

func itemPositions(args []*node) (*node, error) {
	if err := withSearchedItems(args); err != nil {
		return nil, err
	}
	return mapLists(intType, args, func(r *row, w listWriter) bool {
		for at := r.position(0); at >= 0; at = r.position(at + 1) {
			w.addInt(int64(at) + 1)
		}
		return true
	}, 1), nil
}

func listHas(args []*node) (*node, error) {
	a, wanted := args[0], args[1]
	switch {
	case a.constant != nil && wanted.Kind != columnar.List:
		return isIn(wanted, a.constant.items)
	case wanted.constant != nil && wanted.Kind != columnar.List:
		return hasAny(a, []*node{wanted})
	}
	if err := withSearchedItems(args); err != nil {
		return nil, err
	}
	return mapRows(boolType, args, func(r *row) (uint8, bool) { return columnar.Bit(r.position(0) >= 0), true }), nil
}

func listHasAny(args []*node) (*node, error) {
	a, wanted := args[0], args[1]
	if a.constant != nil {
		a, wanted = wanted, a
	}
	if wanted.constant == nil || a.Item.Kind == columnar.List {
		return sharesItems(args, false)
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
	case a.constant == nil && wanted.constant == nil || a.Item.Kind == columnar.List:
		return sharesItems(args, true)
	case wanted.constant == nil:
		return hasOnly(wanted, a.constant.items)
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
