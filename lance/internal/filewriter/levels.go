package filewriter

import (
	"slices"

	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// leafEncoder writes one leaf's column of format 2.1 or 2.2. While a page fills, its definition
// levels are numbered as if every field had nulls and every list were at times empty. The page keeps
// only the levels that it needs.
type leafEncoder struct {
	w      *Writer
	column *column
	// path runs from the top-level field to the leaf.
	path []step
	// lists is the highest repetition level. An entry has a value if its definition is at most visible.
	lists, visible uint16

	repetition, definition []uint16 // repetition is empty without lists
	values                 values
	firstRow               uint64
}

type step struct {
	field *field
	// child is which of the field's children is next on the path.
	child int
	// null is the definition level of a null here. That of an empty list is one more.
	null uint16
	// inner is the repetition level of a list's items after its first.
	inner uint16
}

// newLeafEncoders appends an encoder for each leaf under f.
func newLeafEncoders(w *Writer, f *field, above []step, encoders []encoder) []encoder {
	for i, child := range f.children {
		encoders = newLeafEncoders(w, child, append(slices.Clip(above), step{field: f, child: i}), encoders)
	}
	if !f.IsLeaf() {
		return encoders
	}
	e := &leafEncoder{w: w, column: w.addColumn(f), path: append(slices.Clone(above), step{field: f}), values: newValues(w, f)}
	var level uint16
	for i := range slices.Backward(e.path) {
		s := &e.path[i]
		level++
		s.null, s.inner = level, e.lists
		if s.field.Kind == schema.List {
			level++
			e.lists++
		} else if e.lists == 0 {
			e.visible = level
		}
	}
	return append(encoders, e)
}

func (e *leafEncoder) appendRow(in *input, row int) error { return e.append(e.path, in, row, e.lists) }

// append adds the entries of value i of the path's first field. The first of them has the given repetition level.
func (e *leafEncoder) append(path []step, in *input, i int, repetition uint16) error {
	s := &path[0]
	switch {
	case in.lacksValue(i):
		if err := e.appendLevels(repetition, s.null); err != nil || s.null > e.visible {
			return err
		}
		return e.values.appendNull()
	case len(path) == 1:
		if err := e.appendLevels(repetition, 0); err != nil {
			return err
		}
		return e.values.append(in, i)
	case s.field.Kind == schema.Struct:
		return e.append(path[1:], in.children[s.child], i, repetition)
	}
	item, end := in.extent(i)
	if item == end {
		return e.appendLevels(repetition, s.null+1)
	}
	for ; item < end; item++ {
		if err := e.append(path[1:], in.children[0], item, repetition); err != nil {
			return err
		}
		repetition = s.inner
	}
	return nil
}

func (e *leafEncoder) appendLevels(repetition, definition uint16) error {
	if e.lists > 0 {
		if err := push(e.w.memory, &e.repetition, repetition); err != nil {
			return err
		}
	}
	return push(e.w.memory, &e.definition, definition)
}

func (e *leafEncoder) pending() int {
	return e.values.size() + 2*(len(e.repetition)+len(e.definition))
}

func (e *leafEncoder) isFull() bool { return e.pending() >= e.w.pageSize }

func (e *leafEncoder) flush() error {
	if len(e.definition) == 0 {
		return nil
	}
	err := e.writePages(span{0, len(e.definition)}, 0)
	e.repetition, e.definition = e.repetition[:0], e.definition[:0]
	e.values.reset()
	return err
}

// span is the entries or values from start up to end.
type span struct{ start, end int }

func (s span) len() int { return s.end - s.start }

func (e *leafEncoder) startsRow(entry int) bool {
	return e.lists == 0 || e.repetition[entry] == e.lists
}

func (e *leafEncoder) hasValue(entry int) bool { return e.definition[entry] <= e.visible }

// leafPage is whole rows of a leafEncoder, on their way to one page.
type leafPage struct {
	*leafEncoder
	page                *pb.ColumnMetadata_Page
	entries, valueRange span
	// layers run from the leaf outwards.
	layers []pb.Layer
	// stored maps the encoder's definition levels to the page's, of which maxDefinition is the highest.
	stored        []uint16
	maxDefinition uint16
}

func (e *leafEncoder) newPage(entries span, firstValue int) *leafPage {
	p := &leafPage{
		leafEncoder: e, page: &pb.ColumnMetadata_Page{FirstRow: e.firstRow},
		entries: entries, valueRange: span{firstValue, firstValue}, stored: make([]uint16, e.path[0].null+2),
	}
	used := make([]bool, len(p.stored))
	for i := entries.start; i < entries.end; i++ {
		used[e.definition[i]] = true
		if e.hasValue(i) {
			p.valueRange.end++
		}
		if e.startsRow(i) {
			p.page.Rows++
		}
	}
	// Releases up to at least 10 fail on a batch of lists that spans pages with different layers, so
	// a column of lists has every level that its type allows.
	for i := 0; e.lists > 0 && i < len(e.path); i++ {
		s := e.path[i]
		used[s.null] = s.field.Declared.Nullable
		if s.field.Kind == schema.List {
			used[s.null+1] = true
		}
	}
	// As in Lance's own pages, the fields of a struct that has nulls are nullable too.
	for i, s := range e.path[1:] {
		if parent := e.path[i]; parent.field.Kind == schema.Struct && used[parent.null] {
			used[s.null] = true
		}
	}
	for level := 1; level < len(used); level++ {
		if used[level] {
			p.maxDefinition++
			p.stored[level] = p.maxDefinition
		}
	}
	for _, s := range slices.Backward(e.path) {
		p.layers = append(p.layers, layerOf(s.field.Kind == schema.List, used[s.null], used[s.null+1]))
	}
	return p
}

func layerOf(isList, hasNulls, hasEmpty bool) pb.Layer {
	switch {
	case !isList && hasNulls:
		return pb.Layer_NULLABLE_ITEM
	case !isList:
		return pb.Layer_VALID_ITEM
	case hasNulls && hasEmpty:
		return pb.Layer_NULLABLE_EMPTYABLE_LIST
	case hasNulls:
		return pb.Layer_NULLABLE_LIST
	case hasEmpty:
		return pb.Layer_EMPTYABLE_LIST
	}
	return pb.Layer_VALID_LIST
}

// writeRepetition and writeDefinition write a 16-bit level for each entry.
func (p *leafPage) writeRepetition(entries span) {
	for _, level := range p.repetition[entries.start:entries.end] {
		p.w.out.word(uint64(level), 2)
	}
}

func (p *leafPage) writeDefinition(entries span) {
	for _, level := range p.definition[entries.start:entries.end] {
		p.w.out.word(uint64(p.stored[level]), 2)
	}
}
