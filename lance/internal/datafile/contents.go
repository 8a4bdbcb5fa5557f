package datafile

import (
	"context"
	"slices"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/schema"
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
	Dictionaries map[int32]*builder.Array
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

// correctedContents repairs the column numbers that a compaction by copying in Lance 3 to 7 wrote.
// It numbered each field of a packed struct, which has no column, so all later numbers are too high.
// The repair goes by the file's own schema, since the table may have dropped the struct since.
func (f *File) correctedContents(ctx context.Context, listed *Contents) (*Contents, error) {
	columns := len(f.columnTable) / 16
	if f.format == formatBatches || len(listed.Columns) == 0 || int(slices.Max(listed.Columns)) < columns {
		return listed, nil
	}
	described, err := f.describe(ctx)
	if err != nil {
		return nil, err
	}
	var actual []int32 // by the listed column
	var next int32
	var number func(fields []*schema.Field, inPacked bool)
	number = func(fields []*schema.Field, inPacked bool) {
		for _, field := range fields {
			switch {
			case f.format == formatStructural && !field.IsLeaf() && !field.IsPacked(): // it has no column
			case inPacked:
				actual = append(actual, -1)
			default:
				actual, next = append(actual, next), next+1
			}
			if !field.IsLeaf() {
				number(field.Children, inPacked || field.IsPacked())
			}
		}
	}
	if number(described.fields, false); int(next) != columns || len(actual) != int(slices.Max(listed.Columns))+1 {
		return listed, nil // other damage, which fails the columns that it touches
	}
	corrected := *listed
	corrected.Columns = slices.Clone(listed.Columns)
	for i, column := range listed.Columns {
		if column >= 0 {
			corrected.Columns[i] = actual[column]
		}
	}
	return &corrected, nil
}
