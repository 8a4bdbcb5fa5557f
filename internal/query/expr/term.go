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
	// Constant is the same for every row; see Term.Is.
	Constant
	// IsTrue is false where its operand is false or null.
	IsTrue
	// IsNull tests the Column of Term.Comparison, and is never null.
	IsNull
	// HasAny and HasAll look for the Keys of Term.Comparison among the items of a list column. They are null
	// for a null list.
	HasAny
	HasAll
	// Like tests a column of text against Term.Pattern.
	Like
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
	pattern    *Pattern
}

// Pattern is true for text that starts with the first of Pieces, ends with the last, and has the others in between,
// in order. A single piece is the whole text. It is null for a null.
type Pattern struct {
	Column     *lance.Column
	Pieces     []string
	IgnoreCase bool
}

// Comparison is true for a value that stands in Relation to any of Keys, and null for a null.
type Comparison struct {
	Column   *lance.Column
	Relation Relation
	// Keys are constants of the column's type, as columnar.Values.AppendKey writes them.
	Keys [][]byte
}

// Op says what the term is.
func (t Term) Op() Op {
	switch {
	case t.node.constant != nil:
		return Constant
	case t.node.column != nil: // a boolean column by itself
		return Compare
	default:
		return t.node.shape.op
	}
}

// Is reports whether a Constant has that value. A null has neither.
func (t Term) Is(value bool) bool { return !t.node.isNull() && t.node.constant.truth == value }

// Pattern describes a term whose Op is Like.
func (t Term) Pattern() Pattern { return *t.node.shape.pattern }

// Column is the only column that the term may read, or nil.
func (t Term) Column() *lance.Column {
	if len(t.places) == 0 || slices.ContainsFunc(t.places, func(place int) bool { return place != t.places[0] }) {
		return nil
	}
	return t.inputs[t.places[0]]
}

// Negated is true where the term is false.
func (t Term) Negated() Term { return Term{not(t.node), t.inputs, t.places} }

// Terms are the operands of an And, an Or, a Not or an IsTrue.
func (t Term) Terms() []Term {
	terms := make([]Term, len(t.node.shape.args))
	for i, arg := range t.node.shape.args {
		if terms[i] = (Term{arg, t.inputs, arg.places}); arg.places == nil {
			terms[i].places = t.places
		}
	}
	return terms
}

// Comparison describes a term whose Op is Compare, IsNull, HasAny or HasAll.
func (t Term) Comparison() Comparison {
	if t.node.column != nil {
		return Comparison{t.node.column, Equal, [][]byte{{1}}}
	}
	return t.node.shape.comparison()
}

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

// nullTest is IS NULL.
func nullTest(a *node) *node {
	if a.column == nil {
		return isNull(a)
	}
	return shaped(isNull(presence(a)), shape{op: IsNull, comparison: func() Comparison { return Comparison{Column: a.column} }})
}

// searched marks n as a search of a for the members of s, if a is a column and every constant is a member.
func searched(n, a *node, op Op, s *set) *node {
	if n == nil || a.column == nil || s.hasNull || s.hasStranger {
		return n
	}
	return shaped(n, shape{op: op, comparison: func() Comparison { return Comparison{a.column, Equal, s.keys()} }})
}

// patterned marks n as a test of a against a pattern, if a is a column.
func patterned(n, a *node, pieces []string, ignoreCase bool) *node {
	if a.column == nil || a.JSON {
		return n
	}
	return shaped(n, shape{op: Like, pattern: &Pattern{a.column, pieces, ignoreCase}})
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
