package expr

import (
	"math/big"
	"slices"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// members holds distinct values. A few are searched faster in a row than by their hash.
type members[T comparable] struct {
	few    []T
	places map[T]int
}

const fewMembers = 8

func (m *members[T]) add(x T) {
	if m.places == nil {
		m.places = map[T]int{}
	}
	if _, present := m.places[x]; !present {
		m.places[x] = len(m.few)
		m.few = append(m.few, x)
	}
}

// find gives the place of x, or -1.
func (m *members[T]) find(x T) int {
	if len(m.few) <= fewMembers {
		return slices.Index(m.few, x)
	}
	if place, present := m.places[x]; present {
		return place
	}
	return -1
}

// set is constants in the form that vectors of one type hold them.
type set struct {
	kind    columnar.Kind
	ints    members[int64]
	strings members[string]
	hasNull bool
	// hasStranger is set by a constant that the type cannot hold, such as 2.5 for integers.
	hasStranger bool
}

// newSet reads constants as values of like's type.
func newSet(like *node, constants []*node) (*set, error) {
	s := &set{kind: like.Kind}
	for _, c := range constants {
		if c.isNull() {
			s.hasNull = true
			continue
		}
		if like.Kind == columnar.Null {
			s.hasStranger = true
			continue
		}
		c, err := adapt(c, like)
		if err == nil && c.Kind == columnar.List {
			err = mismatch(like, c)
		} else if err == nil {
			err = checkWidth(like, c)
		}
		if err != nil {
			return nil, err
		}
		s.add(like, c)
	}
	return s, nil
}

func (s *set) add(like, c *node) {
	switch s.kind {
	case columnar.Bool:
		s.ints.add(int64(columnar.Bit(c.constant.truth)))
	case columnar.Float:
		s.ints.add(columnar.FloatRank(floatFor(like, c)))
	case columnar.Text, columnar.Binary:
		s.strings.add(c.constant.text)
	default:
		switch r, steps := inSteps(Equal, like.Type, c); {
		case r != Equal || steps.BitLen() > maxDecimalBits:
			s.hasStranger = true
		case s.kind == columnar.Decimal:
			s.strings.add(string(columnar.AppendDecimalKey(nil, steps)))
		default:
			s.ints.add(steps.Int64())
		}
	}
}

// size counts the members that are not null.
func (s *set) size() int { return len(s.ints.few) + len(s.strings.few) }

// find gives the place in the set of value i of v, which is not null, or -1.
func (s *set) find(v *columnar.Values, i int) int {
	if s.size() == 0 { // which is so for every type that has no values to look at
		return -1
	}
	switch s.kind {
	case columnar.Bool:
		return s.ints.find(int64(v.Bools[i]))
	case columnar.Float:
		return s.ints.find(columnar.FloatRank(v.Floats[i]))
	case columnar.Text, columnar.Binary:
		return s.strings.find(v.Strings[i])
	case columnar.Decimal:
		return s.findDecimal(v.Decimals[i])
	default:
		return s.ints.find(v.Ints[i])
	}
}

func (s *set) findDecimal(x *big.Int) int {
	var key [1 + maxDecimalBits/8]byte
	if x.BitLen() > maxDecimalBits {
		return -1
	}
	if place, present := s.strings.places[string(columnar.AppendDecimalKey(key[:0], x))]; present {
		return place
	}
	return -1
}

// isIn is SQL's IN for a list of constants: with a null among them it is never false.
func isIn(a *node, constants []*node) (*node, error) {
	if len(constants) == 0 {
		return boolean(false), nil
	}
	if isComputedText(a) && slices.ContainsFunc(constants, func(c *node) bool { return c.IsNumber() }) {
		return testAsNumber(a, func(a *node) (*node, error) { return isIn(a, constants) })
	}
	if len(constants) == 1 || a.Kind == columnar.List {
		terms := make([]*node, len(constants))
		for i, c := range constants {
			var err error
			if terms[i], err = compare(Equal, a, c); err != nil {
				return nil, err
			}
		}
		return anyOf(terms...), nil
	}
	s, err := newSet(a, constants)
	if err != nil {
		return nil, err
	}
	found := test(a, func(out []uint8, v *columnar.Values) {
		for i, valid := range v.Valid {
			out[i] = columnar.Bit(valid != 0 && s.find(v, i) >= 0)
		}
	})
	if found = compared(found, a, Equal, s.keys); s.hasNull {
		return anyOf(found, nullOf(boolType)), nil
	}
	return found, nil
}
