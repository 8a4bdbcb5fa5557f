package datafile

import (
	"slices"

	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/vector"
)

// Contents is what a table's manifest says about one of its data files.
type Contents struct {
	FieldIDs []int32
	// Columns has each field's column, or -1. Format 0.1 has none: there a field's id is its column.
	Columns []int32
	Rows    int64
	// Ordinal goes into each blob descriptor, to say which file it came from.
	Ordinal uint32
	// Dictionaries are format 0.1's, which live in the manifest, by field id.
	Dictionaries map[int32]*vector.Vector
	// MaxBytes bounds what is decoded whole and cached, such as a dictionary.
	MaxBytes int64
}

// column returns the field's column, or -1.
func (c *Contents) column(field *schema.Field) int {
	at := slices.Index(c.FieldIDs, field.ID)
	switch {
	case at < 0:
		return -1
	case len(c.Columns) == 0:
		return int(field.ID)
	case at < len(c.Columns):
		return int(c.Columns[at])
	}
	return -1
}

// Holds reports whether the file has any part of a field.
func (c *Contents) Holds(field *schema.Field) bool {
	return c.column(field) >= 0 || c.holdsChild(field)
}

func (c *Contents) holdsChild(field *schema.Field) bool {
	return !field.IsLeaf() && slices.ContainsFunc(field.Children, c.Holds)
}

func (c *Contents) cacheBudget() *vector.Budget { return &vector.Budget{Limit: c.MaxBytes} }

// Mend corrects what a compaction by copying in Lance 4 listed for a file of format 2.1 or later: a
// column for each field of a packed struct, which has none, and so the wrong one for all that follows.
func (c *Contents) Mend(packed *schema.Field) {
	own := c.column(packed)
	if own < 0 || len(c.Columns) == 0 || !c.holdsChild(packed) {
		return
	}
	c.Columns = slices.Clone(c.Columns)
	var phantoms int32
	for _, child := range packed.Children {
		if at := slices.Index(c.FieldIDs, child.ID); at >= 0 && at < len(c.Columns) && int(c.Columns[at]) == own+1+int(phantoms) {
			c.Columns[at], phantoms = -1, phantoms+1
		}
	}
	for i := range c.Columns {
		if int(c.Columns[i]) > own {
			c.Columns[i] -= phantoms
		}
	}
}
