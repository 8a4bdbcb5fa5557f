package expr

import (
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// sortedList is a list with the indexes of its items in ascending order, and equal items in their own.
type sortedList struct {
	list
	order []int
}

// sorted uses one of the frame's two spaces for orders.
func (f *frame) sorted(l list, space int) sortedList {
	if !f.hasRoomFor(int64(l.len()), 8) {
		return sortedList{list: l}
	}
	order := columnar.Resize(&f.orders[space], l.len())
	for j := range order {
		order[j] = j
	}
	slices.SortFunc(order, func(a, b int) int {
		if !f.spend(1) {
			return 0
		}
		if order := f.compare(l.itemType, l.at(a), l.at(b)); order != 0 {
			return order
		}
		return a - b
	})
	return sortedList{l, order}
}

// indexOfItem gives the index of the first item that equals v, or -1.
func (f *frame) indexOfItem(s sortedList, v value) int {
	at, found := slices.BinarySearchFunc(s.order, v, func(j int, v value) int { return f.compare(s.itemType, s.at(j), v) })
	if !found {
		return -1
	}
	return s.order[at]
}

// comparableLists gives lists whose items have one comparable type.
func comparableLists(args []*node) ([]*node, error) {
	lists, err := unify(args...)
	if err == nil && !isComparable(lists[0].Type) {
		err = noOrder(itemOf(args[0]))
	}
	return lists, err
}

func listSort(args []*node) (*node, error) {
	options := [2]string{"asc", "nulls first"}
	for i, arg := range args[1:] {
		options[i] = strings.ToLower(arg.constant.text)
	}
	descending, nullsLast := options[0] == "desc", options[1] == "nulls last"
	if !descending && options[0] != "asc" || !nullsLast && options[1] != "nulls first" {
		return nil, badInput("array_sort was given an unknown order").suggest("write it as in array_sort(list, 'DESC', 'NULLS LAST')")
	}
	lists, err := comparableLists(args[:1])
	if err != nil {
		return nil, err
	}
	return mapLists(*lists[0].Item, lists, func(r *row, w listWriter) bool {
		s, nulls := r.sorted(r.list(0), 0), 0
		for nulls < len(s.order) && s.at(s.order[nulls]).isNull() {
			nulls++
		}
		if descending {
			slices.Reverse(s.order[nulls:])
		}
		for j := range s.order {
			if nullsLast {
				j = (j + nulls) % len(s.order)
			}
			w.add(s.at(s.order[j]))
		}
		return true
	}), nil
}

// addDistinct appends the first of each value in l that keep accepts.
func (w listWriter) addDistinct(l list, keep func(value) bool) {
	s := w.f.sorted(l, 0)
	for j := 0; j < l.len() && w.f.spend(1); j++ {
		if item := l.at(j); w.f.indexOfItem(s, item) == j && keep(item) {
			w.add(item)
		}
	}
}

// setFunction builds a function of lists in which a null item equals a null item.
func setFunction(compute func(r *row, w listWriter)) builder {
	return func(args []*node) (*node, error) {
		lists, err := comparableLists(args)
		if err != nil {
			return nil, err
		}
		return mapLists(*lists[0].Item, lists, func(r *row, w listWriter) bool { compute(r, w); return true }), nil
	}
}

func everyItem(value) bool { return true }

var (
	distinctItems = setFunction(func(r *row, w listWriter) { w.addDistinct(r.list(0), everyItem) })
	listUnion     = setFunction(func(r *row, w listWriter) {
		first := r.sorted(r.list(0), 1)
		w.addDistinct(first.list, everyItem)
		w.addDistinct(r.list(1), func(item value) bool { return r.indexOfItem(first, item) < 0 })
	})
	listDifference = setFunction(func(r *row, w listWriter) {
		unwanted := r.sorted(r.list(1), 1)
		w.addDistinct(r.list(0), func(item value) bool { return r.indexOfItem(unwanted, item) < 0 })
	})
	// As in Lance, the items of an intersection come in the order of the longer list.
	listIntersection = setFunction(func(r *row, w listWriter) {
		long, short := r.list(0), r.list(1)
		if long.len() < short.len() {
			long, short = short, long
		}
		wanted := r.sorted(short, 1)
		w.addDistinct(long, func(item value) bool { return r.indexOfItem(wanted, item) >= 0 })
	})
)

// sharesItems tests whether the first list has any of the second's items, or all of them.
func sharesItems(args []*node, all bool) (*node, error) {
	lists, err := comparableLists(args)
	if err != nil {
		return nil, err
	}
	return mapRows(boolType, lists, func(r *row) (uint8, bool) {
		have := r.sorted(r.list(0), 0)
		decided := r.indexIn(r.list(1), 0, func(item value) bool { return r.indexOfItem(have, item) >= 0 != all }) >= 0
		return columnar.Bit(decided != all), true
	}), nil
}
