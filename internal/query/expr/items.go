package expr

import (
	"cmp"
	"strings"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// value is one of some values. The zero value is a null.
type value struct {
	*columnar.Values
	i int
}

func (v value) isNull() bool { return v.Values == nil || v.Valid[v.i] == 0 }

// list reads a value of t, which is a list or a map. It is empty for a null.
func (v value) list(t *columnar.Type) list {
	if v.isNull() {
		return list{itemType: t.Item}
	}
	return list{t.Item, v.Items, v.Spans[v.i]}
}

// list is the items of one list, or the values of one map.
type list struct {
	itemType *columnar.Type
	items    *columnar.Values
	columnar.Span
}

func (l list) len() int         { return l.End - l.Start }
func (l list) at(j int) value   { return value{l.items, l.Start + j} }
func (l list) inner(j int) list { return l.at(j).list(l.itemType) }

// hasInnerList reports whether the first item is a list.
func (l list) hasInnerList() bool { return l.itemType.Kind == columnar.List && l.len() > 0 }

// indexIn gives the index of the first item, from an index on, that is wanted, or -1.
func (f *frame) indexIn(l list, from int, wanted func(value) bool) int {
	for j := from; j < l.len() && f.spend(1); j++ {
		if wanted(l.at(j)) {
			return j
		}
	}
	return -1
}

// isComparable is true of ordered types, and of lists of them.
func isComparable(t columnar.Type) bool {
	return t.IsOrdered() || t.Kind == columnar.List && isComparable(*t.Item)
}

func noOrder(a *node) *mistake {
	return badInput("cannot compare values of %s", describe(a)).suggest("%s", usage(a))
}

// compare orders two values of a comparable type, with nulls first and equal. Once the frame is stopped, all are equal.
func (f *frame) compare(t *columnar.Type, a, b value) int {
	if a.isNull() || b.isNull() {
		return int(columnar.Bit(b.isNull())) - int(columnar.Bit(a.isNull()))
	}
	switch t.Kind {
	case columnar.Bool:
		return cmp.Compare(a.Bools[a.i], b.Bools[b.i])
	case columnar.Float:
		return cmp.Compare(columnar.FloatRank(a.Floats[a.i]), columnar.FloatRank(b.Floats[b.i]))
	case columnar.Decimal:
		return a.Decimals[a.i].Cmp(b.Decimals[b.i])
	case columnar.Text, columnar.Binary:
		x, y := a.Strings[a.i], b.Strings[b.i]
		if !f.spend(1 + min(len(x), len(y))/8) {
			return 0
		}
		return strings.Compare(x, y)
	case columnar.List:
		x, y := a.list(t), b.list(t)
		for j := 0; j < min(x.len(), y.len()) && f.spend(1); j++ {
			if order := f.compare(t.Item, x.at(j), y.at(j)); order != 0 {
				return order
			}
		}
		return cmp.Compare(x.len(), y.len())
	default:
		return cmp.Compare(a.Ints[a.i], b.Ints[b.i])
	}
}

// listWriter appends the items of computed lists, for as long as the frame has room. Text is not copied.
type listWriter struct {
	f        *frame
	itemType *columnar.Type
	items    *columnar.Values
}

// writerOf appends to *items, which it borrows from the frame if that is nil.
func (f *frame) writerOf(items **columnar.Values, t *columnar.Type) listWriter {
	if *items == nil {
		*items = f.newItems()
	}
	return listWriter{f, t, *items}
}

func (w listWriter) len() int { return len(w.items.Valid) }

// itemSize is the memory of an item's validity, and of its number, or of its string's or span's two words.
func (w listWriter) itemSize() int {
	if w.itemType.IsString() || w.itemType.Item != nil {
		return 1 + 16
	}
	return 1 + 8
}

// hasRoomFor reports whether that many more items would fit.
func (w listWriter) hasRoomFor(count int64) bool { return w.f.hasRoomFor(count, w.itemSize()) }

// begin appends an item's validity, if there is room for the item.
func (w listWriter) begin(valid bool) bool {
	if !w.f.spend(1) || !w.f.hasRoom(w.itemSize()) {
		return false
	}
	w.f.itemBytes += w.itemSize()
	w.items.Valid = append(w.items.Valid, columnar.Bit(valid))
	return true
}

func (w listWriter) addInt(x int64) {
	if w.begin(true) {
		w.items.Ints = append(w.items.Ints, x)
	}
}

func (w listWriter) addFloat(x float64, valid bool) {
	if w.begin(valid) {
		w.items.Floats = append(w.items.Floats, x)
	}
}

func (w listWriter) addText(x string, valid bool) {
	if w.begin(valid) {
		w.items.Strings = append(w.items.Strings, x)
	}
}

func (w listWriter) add(v value) {
	if !w.begin(!v.isNull()) {
		return
	}
	switch out := w.items; w.itemType.Kind {
	case columnar.Null, columnar.Opaque:
	case columnar.Bool:
		appendElement(&out.Bools, v)
	case columnar.Float:
		appendElement(&out.Floats, v)
	case columnar.Decimal:
		appendElement(&out.Decimals, v)
	case columnar.Text, columnar.Binary:
		appendElement(&out.Strings, v)
	case columnar.List, columnar.Map:
		out.Spans = append(out.Spans, w.f.copyItems(out, w.itemType, v))
	default:
		appendElement(&out.Ints, v)
	}
}

func appendElement[T element](dst *[]T, v value) {
	var x T
	if !v.isNull() {
		x = (*field[T](v.Values))[v.i]
	}
	*dst = append(*dst, x)
}

func (w listWriter) addAll(l list) {
	for j := 0; j < l.len() && w.f.err == nil; j++ {
		w.add(l.at(j))
	}
}

// copyItems appends what is in v, a list or a map of type t, to the items and keys of dst, and says where it is.
func (f *frame) copyItems(dst *columnar.Values, t *columnar.Type, v value) columnar.Span {
	w, items := f.writerOf(&dst.Items, t.Item), v.list(t)
	start := w.len()
	if w.addAll(items); t.Key != nil && items.len() > 0 {
		f.writerOf(&dst.Keys, t.Key).addAll(list{t.Key, v.Keys, items.Span})
	}
	if f.err != nil { // the keys may be fewer
		return columnar.Span{}
	}
	return columnar.Span{Start: start, End: w.len()}
}

// setValue is copyValue for rows that come from several sources, whose items must be brought together.
func (f *frame) setValue(dst *columnar.Values, i int, t *columnar.Type, v value) {
	if t.Item == nil {
		copyValue(dst, i, v.Values, v.i, t.Kind)
	} else {
		dst.Valid[i], dst.Spans[i] = v.Valid[v.i], f.copyItems(dst, t, v)
	}
}
