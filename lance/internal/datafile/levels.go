package datafile

import (
	"math"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// From format 2.1 only leaves have columns, and two levels per entry carry the structure above them.
//
// The repetition level is how many lists start at the entry, counted from the innermost; a row
// starts where all do. The definition level is 0 for a value, and otherwise names the layer that is
// null or empty, numbered from the leaf outwards. For list<struct<a>> with nulls everywhere:
//
//	[{a: 7}, {a: null}, null]   null   []
//	repetition  1    0    0       1     1
//	definition  0    1    2       3     4
//
// An entry whose list is null or empty has no value; any other null has a placeholder.

// layer is how one level of nesting shows in the levels.
type layer struct {
	isList bool
	// An entry is one of this layer's values if its repetition is at least lists and its
	// definition at most visible. That value is null if the definition is above base, unless it is empty.
	lists, visible, base, empty uint16
}

// layers runs from the leaf outwards.
type layers struct {
	each                         []layer
	maxRepetition, maxDefinition uint16
}

func newLayers(stored []pb.Layer) (layers, error) {
	if len(stored) == 0 || len(stored) > 1000 {
		return layers{}, fault.Corrupt("a page has %d layers", len(stored))
	}
	l := layers{each: make([]layer, len(stored))}
	enclosed := 0 // the layers before this one have met their nearest list
	for i, kind := range stored {
		current := layer{base: l.maxDefinition, visible: math.MaxUint16, isList: true}
		switch kind {
		case pb.Layer_VALID_ITEM:
			current.isList = false
		case pb.Layer_NULLABLE_ITEM:
			current.isList = false
			l.maxDefinition++
		case pb.Layer_VALID_LIST:
		case pb.Layer_NULLABLE_LIST:
			l.maxDefinition++
		case pb.Layer_EMPTYABLE_LIST:
			l.maxDefinition++
			current.empty = l.maxDefinition
		case pb.Layer_NULLABLE_EMPTYABLE_LIST:
			l.maxDefinition += 2
			current.empty = l.maxDefinition
		default:
			return l, fault.Unsupported("structural layers of kind %d are not supported", kind)
		}
		if current.isList {
			l.maxRepetition++
			for ; enclosed < i; enclosed++ {
				l.each[enclosed].visible = current.base
			}
		}
		current.lists = l.maxRepetition
		l.each[i] = current
	}
	return l, nil
}

// hasValue reports whether an entry has a value or a placeholder in the leaf.
func (l layers) hasValue(definition uint16) bool { return definition <= l.each[0].visible }

// levels is a run of entries. A slice is nil where all its levels are 0.
type levels struct {
	count                  int
	repetition, definition []uint16
}

func (l levels) slice(start, end int) levels {
	l.count = end - start
	if l.repetition != nil {
		l.repetition = l.repetition[start:end]
	}
	if l.definition != nil {
		l.definition = l.definition[start:end]
	}
	return l
}

// step is one field on the way from a top-level field down to a leaf.
type step struct {
	field *schema.Field
	// out is nil where an earlier leaf has supplied this field's structure.
	out *builder.Array
	// A fixed-size list of structs repeats every entry of the fields above it, and of its own, once
	// for each item. Of each stride entries only the first counts.
	stride, skipped int
}

// path runs from the top-level field to the leaf.
type path []step

func (p path) leaf() *builder.Array { return p[len(p)-1].out }

var errLevels = fault.Corrupt("a page's repetition or definition levels are malformed")

// fit returns the path that a page's layers describe. Some writers give a Blob v2 leaf two layers.
func (p path) fit(l layers) (path, error) {
	if last := len(p) - 1; len(l.each) == len(p)+1 && p[last].field.Blob == schema.BlobV2 {
		p = append(p[:last:last], step{field: p[last].field}, p[last])
	}
	return p, p.check(l)
}

func (p path) check(l layers) error {
	if len(l.each) != len(p) {
		return fault.Corrupt("a page has %d layers for a field %d deep", len(l.each), len(p))
	}
	for i, s := range p {
		if l.each[len(p)-1-i].isList != (s.field.Kind == schema.List) {
			return fault.Corrupt("a page's layers do not fit the field's type")
		}
	}
	return nil
}

// unravel appends the structure that entries describe. Their values are the leaf's from firstValue
// on, whether or not they have been appended yet.
func (p path) unravel(l layers, entries levels, firstValue int) error {
	if entries.definition != nil {
		leaf, visible := p.leaf(), l.each[0].visible
		for _, definition := range entries.definition {
			if definition > l.maxDefinition {
				return errLevels
			}
			if definition > visible {
				continue
			}
			if definition > 0 {
				leaf.SetNull(firstValue)
			}
			firstValue++
		}
	}
	for i := range p[:len(p)-1] {
		if p[i].out != nil {
			if err := p[i].unravel(l.each[len(p)-1-i], entries); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *step) unravel(l layer, entries levels) error {
	out := s.out
	if entries.repetition == nil && entries.definition == nil && s.stride == 1 {
		out.Len += entries.count
		return nil
	}
	// Entries below this level continue a list further in.
	lowest := l.lists
	if l.isList {
		lowest--
	}
	for i := range entries.count {
		var repetition, definition uint16
		if entries.repetition != nil {
			repetition = entries.repetition[i]
		}
		if entries.definition != nil {
			definition = entries.definition[i]
		}
		if repetition < lowest {
			continue
		}
		if s.skipped > 0 {
			s.skipped--
			continue
		}
		if s.skipped = s.stride - 1; definition > l.visible {
			continue
		}
		if repetition >= l.lists {
			if definition > l.base && definition != l.empty {
				out.SetNull(out.Len)
			}
			if !l.isList {
				out.Len++
			} else if err := out.AppendEnd(out.LastEnd()); err != nil {
				return err
			}
		}
		if l.isList && definition <= l.base {
			if out.Len == 0 {
				return errLevels
			}
			out.Ends[out.Len]++
		}
	}
	return nil
}

// levelCursor moves forwards through entries that have repetition levels.
type levelCursor struct {
	layers  layers
	entries levels
	entry   int
	value   int64
	// nextRow is the row that the next row start begins.
	nextRow int64
}

// seek moves to the start of a row. It stays if that row started before the cursor.
func (c *levelCursor) seek(row int64) {
	if row < c.nextRow {
		return
	}
	for ; c.entry < c.entries.count; c.entry++ {
		if c.entries.repetition[c.entry] == c.layers.maxRepetition {
			if c.nextRow == row {
				return
			}
			c.nextRow++
		}
		if c.entries.definition == nil || c.layers.hasValue(c.entries.definition[c.entry]) {
			c.value++
		}
	}
}

// take returns the entries and the values of rows.
func (c *levelCursor) take(rows builder.Span) (levels, builder.Span) {
	c.seek(rows.Start)
	entry, value := c.entry, c.value
	c.seek(rows.End)
	return c.entries.slice(entry, c.entry), builder.Span{Start: value, End: c.value}
}
