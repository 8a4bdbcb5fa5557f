package expr

import (
	"bytes"
	"encoding/binary"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// Masks hold 0 or 1 in each byte, so these work on eight rows at a time.
const eightOnes = 0x0101010101010101

// both sets dst to a AND b.
func both(dst, a, b []uint8) { combine(dst, a, b, 0, 0) }

// without sets dst to a AND NOT b.
func without(dst, a, b []uint8) { combine(dst, a, b, eightOnes, 0) }

// notBoth sets dst to NOT (a AND b).
func notBoth(dst, a, b []uint8) { combine(dst, a, b, 0, eightOnes) }

func invert(dst, a []uint8) { notBoth(dst, a, a) }

func combine(dst, a, b []uint8, flipB, flipResult uint64) {
	i := 0
	for ; i+8 <= len(dst); i += 8 {
		word := binary.LittleEndian.Uint64(a[i:]) & (binary.LittleEndian.Uint64(b[i:]) ^ flipB)
		binary.LittleEndian.PutUint64(dst[i:], word^flipResult)
	}
	for ; i < len(dst); i++ {
		dst[i] = a[i]&(b[i]^uint8(flipB)) ^ uint8(flipResult)
	}
}

func none(mask []uint8) bool { return bytes.IndexByte(mask, 1) < 0 }

func not(a *node) *node {
	return shaped(test(a, func(out []uint8, v *columnar.Values) { invert(out, v.Bools) }), shape{op: Not, args: []*node{a}})
}

// definite applies a kernel whose answer is never null.
func definite(a *node, kernel func(out []uint8, v *columnar.Values)) *node {
	return folded(&node{Type: boolType, eval: func(f *frame) *slot {
		x := a.eval(f)
		out, truth := result[uint8](f)
		columnar.Fill(out.Valid, 1)
		kernel(truth, &x.Values)
		f.release(x)
		return out
	}}, a)
}

func isNull(a *node) *node {
	return definite(a, func(out []uint8, v *columnar.Values) { invert(out, v.Valid) })
}

func isTrue(a *node) *node {
	return shaped(definite(a, func(out []uint8, v *columnar.Values) { both(out, v.Valid, v.Bools) }), shape{op: IsTrue, args: []*node{a}})
}

// allOf is AND, and true for no terms.
func allOf(terms ...*node) *node { return junction(terms, false) }

// anyOf is OR, and false for no terms.
func anyOf(terms ...*node) *node { return junction(terms, true) }

// junction gives decisive where a term has that value, else null where a term is null, else the opposite.
// Each term sees only the rows that those before it left open.
func junction(terms []*node, decisive bool) *node {
	if len(terms) == 1 {
		return terms[0]
	}
	op := And
	if decisive {
		op = Or
	}
	return folded(&node{Type: boolType, shape: shape{op: op, args: terms}, eval: func(f *frame) *slot {
		out, open := result[uint8](f)
		masks, decided := result[uint8](f)
		outer, before := f.live, f.mark()
		columnar.Fill(out.Valid, 1)
		copy(open, outer)
		f.live = open
		for _, term := range terms {
			if none(open) || f.stopped() {
				break
			}
			x := term.eval(f)
			if decisive {
				both(decided, x.Valid, x.Bools)
			} else {
				without(decided, x.Valid, x.Bools)
			}
			without(open, open, decided)
			both(out.Valid, out.Valid, x.Valid)
			f.release(x)
			f.forget(before)
		}
		f.live = outer
		// A row is null if it is still open and met a null.
		combine(out.Valid, open, out.Valid, eightOnes, eightOnes)
		if decisive {
			invert(open, open)
		}
		f.release(masks)
		return out
	}}, terms...)
}

// branch is a value, and when to choose it. With no condition it is chosen where it is not null.
type branch struct{ when, value *node }

// choose gives each row the value of its first branch that applies. It is both CASE and coalesce.
func choose(t columnar.Type, branches []branch) *node {
	var args []*node
	for _, b := range branches {
		if args = append(args, b.value); b.when != nil {
			args = append(args, b.when)
		}
	}
	return folded(&node{Type: t, eval: func(f *frame) *slot {
		out := f.borrow()
		prepare(&out.Values, t.Kind, f.rows())
		clear(out.Valid)
		masks, chosen := result[uint8](f)
		outer, open := f.live, masks.Valid
		copy(open, outer)
		for _, b := range branches {
			if none(open) || f.stopped() {
				break
			}
			copy(chosen, open)
			if f.live = open; b.when != nil {
				x := b.when.eval(f)
				both(chosen, chosen, x.Valid)
				both(chosen, chosen, x.Bools)
				f.release(x)
			}
			f.live = chosen
			x := b.value.eval(f)
			if b.when == nil {
				both(chosen, chosen, x.Valid)
			}
			for i, take := range chosen {
				if take != 0 {
					f.setValue(&out.Values, i, &t, value{&x.Values, i})
				}
			}
			without(open, open, chosen)
			f.release(x)
		}
		f.live = outer
		f.release(masks)
		return out
	}}, args...)
}
