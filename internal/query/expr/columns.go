package expr

import (
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// inputs collects the columns that a condition reads.
type inputs struct {
	table    *lance.Table
	columns  []*lance.Column
	places   map[string]int
	maxDepth int
	uses     []*use
	// usedPlaces has the place of each use, in the order of binding, so that those of a term lie together.
	usedPlaces []int
}

// need is how much of a column one use of it takes. Each includes those before it.
type need uint8

const (
	needPresence need = iota
	needSize
	needValues
)

// use is one mention of a column. It needs the values, unless what is made of it says otherwise.
type use struct {
	place int
	need  need
	table *lance.Table
}

// newUse gives the column a place among the inputs. A column that is mentioned twice is read once.
func (in *inputs) newUse(column *lance.Column) *use {
	place, known := in.places[column.Path]
	if !known {
		if in.places == nil {
			in.places = map[string]int{}
		}
		place, in.places[column.Path], in.columns = len(in.columns), len(in.columns), append(in.columns, column)
	}
	u := &use{place, needValues, in.table}
	in.uses, in.usedPlaces = append(in.uses, u), append(in.usedPlaces, place)
	return u
}

// toRead gives, for each place, the cheapest form of its column that serves all its uses.
func (in *inputs) toRead() []*lance.Column {
	needs := make([]need, len(in.columns))
	for _, u := range in.uses {
		needs[u.place] = max(needs[u.place], u.need)
	}
	columns := slices.Clone(in.columns)
	for place, column := range columns {
		switch {
		case needs[place] == needPresence || columnar.TypeOf(column).Kind == columnar.Opaque:
			columns[place] = columnar.PresenceOf(column)
		case needs[place] == needSize:
			columns[place] = column.AsBlob()
		}
	}
	return columns
}

// term binds a condition or a part of one, and records which inputs that reads.
func (in *inputs) term(bind func() (*node, error)) (*node, error) {
	first := len(in.usedPlaces)
	n, err := bind()
	if err == nil {
		n.places = in.usedPlaces[first:]
	}
	return n, err
}

// values is the node for a column's values.
func (in *inputs) values(column *lance.Column) (*node, error) {
	n := &node{Type: columnar.TypeOf(column), column: column}
	if n.Zone == columnar.UnknownZone {
		return nil, unsupported("the time zone of column %s", excerpt(column.Path))
	}
	n.use = in.newUse(column)
	place := n.use.place
	n.eval = func(f *frame) *slot {
		s := &f.columns[place]
		if s.loaded {
			return s
		}
		if s.loaded = true; f.reserve(columnar.ItemBytes(f.arrays[place], f.start, f.end)) {
			s.Load(&n.Type, f.arrays[place], f.start, f.end)
		} else {
			prepare(&s.Values, n.Kind, f.rows())
			clear(columnar.Resize(&s.Valid, f.rows()))
		}
		return s
	}
	return n, nil
}

// presence is the nulls of a without its values. If a is a column, nothing else may be made of it.
func presence(a *node) *node {
	if a.use == nil {
		return a
	}
	a.use.need = needPresence
	return &node{Type: columnar.Type{Kind: columnar.Opaque}, eval: func(f *frame) *slot {
		s := f.borrow()
		s.LoadValid(f.arrays[a.use.place], f.start, f.end)
		return s
	}}
}

// sizes is the sizes of a, a binary column of which nothing else is made, without its values.
func sizes(a *node) *node {
	a.use.need = needSize
	return &node{Type: intType, eval: func(f *frame) *slot {
		s := f.borrow()
		s.LoadSizes(f.arrays[a.use.place], f.start, f.end)
		return s
	}}
}

// lookUp finds the column that the names of a path spell.
func (in *inputs) lookUp(names []string) (*lance.Column, error) {
	if len(names) == 1 {
		return in.table.Column(names[0])
	}
	parts := make([]string, len(names))
	for i, name := range names {
		if parts[i] = name; strings.ContainsAny(name, ".`") {
			parts[i] = "`" + strings.ReplaceAll(name, "`", "``") + "`"
		}
	}
	return in.table.Column(strings.Join(parts, "."))
}
