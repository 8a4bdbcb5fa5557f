package expr

import (
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// withItem builds array_append and array_prepend from the places of the list and the item. A null list counts as empty.
func withItem(listPlace, itemPlace int) builder {
	return func(args []*node) (*node, error) {
		args = []*node{args[listPlace], args[itemPlace]}
		if err := withCommonItems(args, 1); err != nil {
			return nil, err
		}
		return mapLists(*args[0].Item, args, func(r *row, w listWriter) bool {
			if itemPlace < listPlace {
				w.add(r.value(1))
			}
			if w.addAll(r.list(0)); itemPlace > listPlace {
				w.add(r.value(1))
			}
			return true
		}, anyArgument), nil
	}
}

func prependedResult(args []*node) arrow.DataType { return itemsResult(1)([]*node{args[1], args[0]}) }

// listConcat is null only if all its lists are.
func listConcat(args []*node) (*node, error) {
	lists, err := unify(args...)
	if err != nil {
		return nil, err
	}
	return mapLists(*lists[0].Item, lists, func(r *row, w listWriter) (valid bool) {
		for k := range lists {
			w.addAll(r.list(k))
			valid = valid || !r.isNull(k)
		}
		return valid
	}, anyArgument), nil
}

func flatten(args []*node) (*node, error) {
	a := args[0]
	if a.Item.Kind != columnar.List {
		return a, nil
	}
	return declare(mapLists(*a.Item.Item, args, func(r *row, w listWriter) bool {
		for j, lists := 0, r.list(0); j < lists.len(); j++ {
			w.addAll(lists.inner(j))
		}
		return true
	}), listLike(a, itemArrowType(&node{Type: *a.Item, declared: itemArrowType(a)}))), nil
}

// selectItems keeps some of the items of each list of args[0].
func selectItems(args []*node, keeper func(*row) func(j int) bool) *node {
	return mapLists(*args[0].Item, args, func(r *row, w listWriter) bool {
		keep := keeper(r)
		for j, list := 0, r.list(0); j < list.len() && r.spend(1); j++ {
			if keep(j) {
				w.add(list.at(j))
			}
		}
		return true
	})
}

func withoutNulls(args []*node) (*node, error) {
	return selectItems(args, func(r *row) func(int) bool {
		return func(j int) bool { return !r.list(0).at(j).isNull() }
	}), nil
}

// withoutEnds builds array_pop_front and array_pop_back from how many items each end loses.
func withoutEnds(front, back int) builder {
	return func(args []*node) (*node, error) {
		return selectItems(args, func(r *row) func(int) bool {
			return func(j int) bool { return front <= j && j < r.list(0).len()-back }
		}), nil
	}
}

// removed builds the functions that remove a value some number of times, unless an argument says how many.
func removed(times int64) builder {
	return func(args []*node) (*node, error) {
		if err := withSearchedItems(args); err != nil {
			return nil, err
		}
		return selectItems(append(args, integer(times)), func(r *row) func(int) bool {
			list, left := r.list(0), r.int(2)
			return func(j int) bool {
				if left <= 0 || r.compare(list.itemType, list.at(j), r.value(1)) != 0 {
					return true
				}
				left--
				return false
			}
		}), nil
	}
}

// replaced is like removed. Either value may be null.
func replaced(times int64) builder {
	return func(args []*node) (*node, error) {
		if err := withSearchedItems(args, 2); err != nil {
			return nil, err
		}
		return mapLists(*args[0].Item, append(args, integer(times)), func(r *row, w listWriter) bool {
			list, left := r.list(0), r.int(3)
			for j := range list.len() {
				item := list.at(j)
				if left > 0 && r.compare(list.itemType, item, r.value(1)) == 0 {
					item, left = r.value(2), left-1
				}
				w.add(item)
			}
			return true
		}, 1, 2), nil
	}
}

func (w listWriter) addRepeated(v value, count int64) {
	for fits := w.hasRoomFor(count); fits && count > 0 && w.f.err == nil; count-- {
		w.add(v)
	}
}

func listRepeat(args []*node) (*node, error) {
	return mapLists(args[0].Type, args, func(r *row, w listWriter) bool {
		w.addRepeated(r.value(0), r.int(1))
		return true
	}, 0), nil
}

var errNegativeSize = badInput("array_resize was given a negative size").suggest("guard it with greatest(size, 0)")

func listResize(args []*node) (*node, error) {
	args = append(args, nullOf(columnar.Type{}))
	if err := withCommonItems(args, 2); err != nil {
		return nil, err
	}
	return mapLists(*args[0].Item, args[:3], func(r *row, w listWriter) bool {
		list, size := r.list(0), max(r.int(1), 0)
		list.End = list.Start + int(min(int64(list.len()), size))
		w.addAll(list)
		w.addRepeated(r.value(2), size-int64(list.len()))
		return r.require(r.int(1) >= 0, errNegativeSize)
	}, 2), nil
}

func listReverse(args []*node) (*node, error) {
	return mapLists(*args[0].Item, args, func(r *row, w listWriter) bool {
		list := r.list(0)
		for j := list.len() - 1; j >= 0; j-- {
			w.add(list.at(j))
		}
		return true
	}), nil
}

var errZeroStep = badInput("a step of 0 never reaches the end").suggest("step by 1, or by -1 to go backwards")

// listSlice includes both ends, which count from 1 or back from -1.
func listSlice(args []*node) (*node, error) {
	return mapLists(*args[0].Item, append(args, integer(1))[:4], func(r *row, w listWriter) bool {
		list := r.list(0)
		size := int64(list.len())
		from, to := max(r.int(1), 1)-1, min(r.int(2), size)-1
		if r.int(1) < 0 {
			from = max(r.int(1)+size, 0)
		}
		if r.int(2) < 0 {
			to = r.int(2) + size
		}
		step := min(max(r.int(3), -size), size)
		if from >= size || to < 0 || !r.require(step != 0, errZeroStep) {
			return true
		}
		for j := from; step > 0 && j <= to || step < 0 && j >= to; j += step {
			w.add(list.at(int(j)))
		}
		return true
	}), nil
}

// series builds range, and generate_series, which includes its end. A single argument is the end, from 0.
func series(inclusive bool) builder {
	return func(args []*node) (*node, error) {
		if len(args) == 1 {
			args = []*node{integer(0), args[0]}
		}
		return mapLists(intType, append(args, integer(1))[:3], func(r *row, w listWriter) bool {
			x, end, step := r.int(0), r.int(1), r.int(2)
			distance, stride := uint64(end-x), uint64(step)
			if step < 0 {
				distance, stride = -distance, -stride
			}
			if !r.require(step != 0, errZeroStep) || x != end && (x < end) != (step > 0) {
				return true
			}
			count := int64(min(distance/stride, math.MaxInt32)) + int64(columnar.Bit(inclusive || distance%stride != 0))
			for fits := w.hasRoomFor(count); fits && count > 0 && r.err == nil; count, x = count-1, x+step {
				w.addInt(x)
			}
			return true
		}), nil
	}
}

// splitText is string_to_array. A null separator splits between characters, and parts equal to a third argument are null.
func splitText(args []*node) (*node, error) {
	return mapLists(textType, append(args, nullOf(textType))[:3], func(r *row, w listWriter) bool {
		add := func(part string) { w.addText(part, r.isNull(2) || part != r.text(2)) }
		x, separator := r.text(0), ""
		if !r.isNull(1) {
			separator = r.text(1)
		}
		switch {
		case x == "":
		case separator == "" && !r.isNull(1):
			add(x)
		default:
			for part := range strings.SplitSeq(x, separator) {
				if add(part); r.err != nil {
					break
				}
			}
		}
		return true
	}, 1, 2), nil
}

// listToText joins the items of a list and of the lists in it. It leaves nulls out, unless a third argument stands for them.
func listToText(args []*node) (*node, error) {
	texts, err := itemsAsText(args[0])
	if err != nil {
		return nil, err
	}
	args = append(args, nullOf(textType))
	return mapRows(textType, []*node{texts, args[1], args[2]}, func(r *row) (string, bool) {
		text, separator := r.bytes, ""
		var write func(list)
		write = func(l list) {
			for j := 0; j < l.len() && r.spend(1); j++ {
				switch item := l.at(j); {
				case item.isNull() && r.isNull(2):
				case item.isNull():
					text, separator = r.appendText(text, separator, r.text(2)), r.text(1)
				case l.itemType.Kind == columnar.List:
					write(l.inner(j))
				default:
					text, separator = r.appendText(text, separator, item.Strings[item.i]), r.text(1)
				}
			}
		}
		write(r.list(0))
		return r.keep(text), true
	}, 2), nil
}

func itemsAsText(a *node) (*node, error) {
	if a.Item.Kind == columnar.Text {
		return a, nil
	}
	return mapItems(a, func(item *node) (*node, error) {
		switch text := toText(item); {
		case item.Kind == columnar.List:
			return itemsAsText(item)
		case item.Kind == columnar.Float: // unlike CAST it writes no exponent, and nothing after a whole number
			return written(item, func(dst []byte, x float64) []byte {
				if math.IsInf(x, 0) {
					return appendFloat(dst, x, item.Precision)
				}
				return strconv.AppendFloat(dst, x, 'f', -1, 64>>min(item.Precision, 1))
			}), nil
		case text == nil:
			return nil, badInput("cannot write items that are %s as text", item.Type).suggest("%s", usage(item))
		default:
			return text, nil
		}
	})
}
