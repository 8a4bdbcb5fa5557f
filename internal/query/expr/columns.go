package expr

import (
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
	// uses has a place for each use of a column, in the order of binding, so that those of a term lie together.
	uses []int
}

// place gives the index of column in Columns. Columns that share a key are read once.
func (in *inputs) place(key string, column *lance.Column) int {
	place, known := in.places[key]
	if !known {
		if in.places == nil {
			in.places = map[string]int{}
		}
		place, in.places[key], in.columns = len(in.columns), len(in.columns), append(in.columns, column)
	}
	in.uses = append(in.uses, place)
	return place
}

// term binds a condition or a part of one, and records which inputs that reads.
func (in *inputs) term(bind func() (*node, error)) (*node, error) {
	first := len(in.uses)
	n, err := bind()
	if err == nil {
		n.places = in.uses[first:]
	}
	return n, err
}

// values is the node for a column's values.
func (in *inputs) values(column *lance.Column) (*node, error) {
	n := &node{Type: columnar.TypeOf(column), column: column}
	if n.Zone == columnar.UnknownZone {
		return nil, unsupported("the time zone of column %s", excerpt(column.Path))
	}
	read := column
	if n.Kind == columnar.Opaque {
		read = columnar.CheapestPart(column)
	}
	place := in.place(column.Path, read)
	n.eval = func(f *frame) *slot {
		s := &f.columns[place]
		if !s.loaded {
			s.Load(&n.Type, f.arrays[place], f.start, f.end)
			s.loaded = true
		}
		return s
	}
	return n, nil
}

// presence is a column's nulls without its values, which for a vector are many.
func (in *inputs) presence(a *node) *node {
	if a.column == nil {
		return a
	}
	place := in.places[a.column.Path]
	return &node{Type: columnar.Type{Kind: columnar.Opaque}, eval: func(f *frame) *slot {
		s := f.borrow()
		s.LoadValid(f.arrays[place], f.start, f.end)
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
