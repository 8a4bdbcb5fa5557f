package expr

import (
	"slices"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// row is what a kernel of any number of arguments sees: those arguments at one row of a frame.
type row struct {
	*frame
	nodes []*node
	args  []*slot
	i     int
	few   [4]*slot // the memory of args, for most functions
}

func (r *row) isNull(k int) bool   { return r.args[k].Valid[r.i] == 0 }
func (r *row) int(k int) int64     { return r.args[k].Ints[r.i] }
func (r *row) float(k int) float64 { return r.args[k].Floats[r.i] }
func (r *row) value(k int) value   { return value{&r.args[k].Values, r.i} }

// text counts as a pass over the text.
func (r *row) text(k int) string {
	x := r.args[k].Strings[r.i]
	r.steps += int64(len(x))
	return x
}

// list is empty for a null.
func (r *row) list(k int) list { return r.value(k).list(&r.nodes[k].Type) }

// anyArgument, among the nullable arguments of a kernel, stands for all of them.
const anyArgument = -1

// eachRow has compute set row r.i of out, or return false for a null. A null argument gives a null without a
// call, unless its place is among nullable.
func eachRow(t columnar.Type, args []*node, nullable []int, compute func(r *row, out *columnar.Values) bool) *node {
	return folded(&node{Type: t, eval: func(f *frame) *slot {
		r := &row{frame: f, nodes: args}
		r.args = r.few[:0]
		for _, arg := range args {
			r.args = append(r.args, arg.eval(f))
		}
		out := f.borrow()
		prepare(&out.Values, t.Kind, f.rows())
		copy(out.Valid, f.live)
		for k, arg := range r.args {
			if !slices.Contains(nullable, k) && !slices.Contains(nullable, anyArgument) {
				both(out.Valid, out.Valid, arg.Valid)
			}
		}
		for i, valid := range out.Valid {
			if r.i = i; valid != 0 {
				out.Valid[i] = columnar.Bit(f.spend(len(args)) && compute(r, &out.Values))
			}
		}
		for _, arg := range r.args {
			f.release(arg)
		}
		return out
	}}, args...)
}

// mapRows is eachRow for a kernel that returns a plain value.
func mapRows[R element](t columnar.Type, args []*node, compute func(*row) (R, bool), nullable ...int) *node {
	return eachRow(t, args, nullable, func(r *row, out *columnar.Values) (ok bool) {
		(*field[R](out))[r.i], ok = compute(r)
		return ok
	})
}

// mapLists is eachRow for a kernel that writes the items of a list.
func mapLists(item columnar.Type, args []*node, compute func(*row, listWriter) bool, nullable ...int) *node {
	return eachRow(listOfType(item), args, nullable, func(r *row, out *columnar.Values) bool {
		w := r.writerOf(&out.Items, &item)
		start := w.len()
		ok := compute(r, w)
		out.Spans[r.i] = columnar.Span{Start: start, End: w.len()}
		return ok && r.err == nil
	})
}

// pickItem gives the item of each list of args[0] whose index pick returns, or null if there is none there.
func pickItem(args []*node, pick func(*row, list) int) *node {
	t := *args[0].Item
	return eachRow(t, args, nil, func(r *row, out *columnar.Values) bool {
		list := r.list(0)
		j := pick(r, list)
		if j < 0 || j >= list.len() {
			return false
		}
		copyValue(out, r.i, list.items, list.Start+j, t.Kind)
		return out.Valid[r.i] != 0
	})
}
