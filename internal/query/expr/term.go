package expr

import (
	"encoding/binary"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// Op says what a Term is.
type Op uint8

// The kinds of term. As in SQL, each is true, false or null for a row.
const (
	// Other is a test that has no structure to show. It can only be evaluated.
	Other Op = iota
	And
	Or
	Not
	// Compare tests a column against constants; see Term.Comparison.
	Compare
)

// Term is a part of a condition. A planner walks the terms, answers some of them without a scan, and
// makes a condition of the rest with Join.
type Term struct {
	node *node
	// inputs are the columns of the whole compiled condition, and places index those that this term may read.
	inputs []*lance.Column
	places []int
}

// shape is what a boolean node shows of itself as a Term.
type shape struct {
	op   Op
	args []*node
	// comparison is a function because most conditions are never asked.
	comparison func() Comparison
}

// Comparison is true for a value that stands in Relation to any of Keys, and null for a null.
type Comparison struct {
	Column   *lance.Column
	Relation Relation
	// Keys are constants of the column's type, as columnar.Values.AppendKey writes them.
	Keys [][]byte
}

// Op says what the term is.
func (t Term) Op() Op { return t.node.shape.op }

// Terms are the operands of an And, an Or or a Not.
func (t Term) Terms() []Term {
	terms := make([]Term, len(t.node.shape.args))
	for i, arg := range t.node.shape.args {
		if terms[i] = (Term{arg, t.inputs, arg.places}); arg.places == nil {
			terms[i].places = t.places
		}
	}
	return terms
}

// Comparison describes a term whose Op is Compare.
func (t Term) Comparison() Comparison { return t.node.shape.comparison() }

// Conjuncts lists the terms that must all be true, in the order of their evaluation. None is an And.
func (c *Condition) Conjuncts() []Term {
	if c == nil {
		return nil
	}
	var conjuncts []Term
	var add func(Term)
	add = func(t Term) {
		if t.Op() != And {
			conjuncts = append(conjuncts, t)
			return
		}
		for _, operand := range t.Terms() {
			add(operand)
		}
	}
	for _, p := range c.parts {
		add(p.Term)
	}
	return conjuncts
}

// Join returns the condition that all the terms are true, or nil for no terms. They may come from several
// conditions on one table. A term is evaluated only for the rows that those before it let through.
func Join(terms ...Term) *Condition {
	if len(terms) == 0 {
		return nil
	}
	c := &Condition{parts: make([]part, len(terms)), key: "#" + strconv.FormatUint(joins.Add(1), 10)}
	known := map[*lance.Column]int{}
	for i, t := range terms {
		p := part{Term: t}
		for _, place := range slices.Compact(slices.Sorted(slices.Values(t.places))) {
			column := t.inputs[place]
			index, ok := known[column]
			if !ok {
				index, known[column], c.columns = len(c.columns), len(c.columns), append(c.columns, column)
			}
			p.bindings = append(p.bindings, binding{place, index})
		}
		c.parts[i] = p
	}
	return c
}

// joins numbers the joined conditions, which have no text to make a Key from.
var joins atomic.Uint64

// shaped gives n a shape, unless it was folded to a constant.
func shaped(n *node, s shape) *node {
	if n.constant == nil {
		n.shape = s
	}
	return n
}

// compared marks n as a test of a against constants, if a is a column.
func compared(n, a *node, r Relation, keys func() [][]byte) *node {
	if a.column == nil || a.JSON {
		return n
	}
	return shaped(n, shape{op: Compare, comparison: func() Comparison { return Comparison{a.column, r, keys()} }})
}

// keyOf gives the key of the one constant in v.
func keyOf(kind columnar.Kind, v columnar.Values) [][]byte {
	return [][]byte{v.AppendKey(nil, kind, 0)}
}

// keys lists the members that are not null.
func (s *set) keys() (keys [][]byte) {
	for _, x := range s.ints.few {
		if s.kind == columnar.Bool {
			keys = append(keys, []byte{byte(x)})
		} else { // a float is held as its rank, which is what its key is made from
			keys = append(keys, binary.BigEndian.AppendUint64(nil, uint64(x^columnar.UintBias)))
		}
	}
	for _, x := range s.strings.few {
		if s.kind == columnar.Decimal {
			keys = append(keys, []byte(x))
		} else {
			keys = append(keys, keyOf(s.kind, columnar.Values{Strings: []string{x}})...)
		}
	}
	return keys
}
