package datafile

import (
	"context"
	"slices"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// Leaf names a field by where a file stores it. Names and ids would not do: a table renames its
// fields, and a file that was written apart from the table numbers them itself. It converts to and
// from lance.StoredField, which documents it.
type Leaf struct {
	Column, LastColumn int32
	IsMember           bool
	StructID, MemberID int32
	MemberName         string
}

// Leaf says where the file stores a field, whose parent may be nil. It gives false if the file alone
// is not enough to read the field.
func (c *Contents) Leaf(field, parent *schema.Field) (Leaf, bool) {
	if len(c.Columns) == 0 { // format 0.1, whose page table is in the order of the ids
		at := slices.Index(c.FieldIDs, field.ID)
		return Leaf{Column: int32(at), LastColumn: int32(len(c.FieldIDs) - 1)}, at >= 0 && !field.IsDictionary && c.idsAscend()
	}
	leaf := Leaf{Column: int32(c.column(field)), LastColumn: slices.Max(c.Columns)}
	if parent != nil && parent.Kind == schema.Struct && (leaf.Column < 0 || parent.IsPacked()) && c.column(parent) >= 0 {
		leaf.Column, leaf.IsMember = int32(c.column(parent)), true
		leaf.StructID, leaf.MemberID, leaf.MemberName = parent.ID, field.ID, field.Name
	}
	return leaf, leaf.Column >= 0
}

// idsAscend passes over the negative marks of replaced fields.
func (c *Contents) idsAscend() bool {
	last := int32(-1)
	for _, id := range c.FieldIDs {
		if id >= 0 && id <= last {
			return false
		}
		last = max(last, id)
	}
	return true
}

var errNoLeaf = fault.Corrupt("its own schema lacks a field that the manifest lists")

// Find returns the field of the file's own schema that leaf names.
func (s *Standalone) Find(ctx context.Context, leaf Leaf) (*schema.Field, error) {
	ids, at := s.contents.FieldIDs, leaf.Column
	if s.file.format == formatBatches {
		if len(ids) != int(leaf.LastColumn)+1 {
			return nil, errNoLeaf
		}
	} else {
		corrected, err := s.file.correctedContents(ctx, &Contents{Columns: []int32{leaf.Column, leaf.LastColumn}})
		if err != nil {
			return nil, err
		}
		if at = corrected.Columns[0]; len(ids) != len(s.file.columnTable)/16 {
			return nil, fault.Corrupt("its own schema does not fit its columns")
		}
	}
	if at < 0 || int(at) >= len(ids) {
		return nil, errNoLeaf
	}
	var found *schema.Field
	for _, top := range s.Fields {
		top.Walk(func(field *schema.Field) {
			if field.ID == ids[at] {
				found = field
			}
		})
	}
	if !leaf.IsMember {
		return found, nil
	}
	member := slices.IndexFunc(found.Children, func(child *schema.Field) bool {
		if found.ID == leaf.StructID {
			return child.ID == leaf.MemberID
		}
		return child.Name == leaf.MemberName
	})
	if member < 0 {
		return nil, errNoLeaf
	}
	return found.Children[member], nil
}

// Contents is what a manifest would say of the file.
func (s *Standalone) Contents() Contents { return s.contents }
