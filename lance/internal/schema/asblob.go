package schema

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// The children that the descriptor of an ordinary value has after those of Descriptor.
const (
	// DescriptorForm says how position and blob_id find the value. For a frame, blob_id is its length.
	// For a value in a row, blob_id is the field's id and position is row << 32 | index within the row.
	DescriptorForm = DescriptorDataFile + 1 + iota
	// DescriptorValue has the bytes of a value that the descriptor carries.
	DescriptorValue
)

// KindInColumn is the kind of every ColumnDescriptor. The kinds below it are Lance's own.
const KindInColumn = 6

// ColumnDescriptor is what an ordinary value is read as, where it is read as a blob.
var ColumnDescriptor = structOf(append(slices.Clone(Descriptor.Children), Primitive("form", "uint8"), Primitive("value", "binary"))...)

// AsBlob returns f with descriptors in place of its binary values at any depth, and of its strings
// unless they are inside a struct. It returns f if there are none.
func (f *Field) AsBlob() *Field { return f.asBlob(true) }

func (f *Field) asBlob(withStrings bool) *Field {
	if f.Kind != Bytes {
		return f.mapChildren(func(child *Field) *Field { return child.asBlob(withStrings && f.Kind != Struct) })
	}
	if id := f.Read.Type.ID(); f.JSON || !withStrings && (id == arrow.STRING || id == arrow.LARGE_STRING) {
		return f
	}
	stored, described := *f, *f
	stored.ByReference = true
	described.stored, described.HasReferences = &stored, true
	described.Kind, described.Whole, described.Children = Struct, true, ColumnDescriptor.Children
	metadata := f.Read.Metadata.ToMap()
	metadata[ExtensionKey] = ExtensionBlob
	described.Read.Type, described.Read.Metadata = ColumnDescriptor.Read.Type, sorted(metadata)
	return &described
}

// Validity returns a field of booleans that stands for a Bytes field, and any other field as it is.
func (f *Field) Validity() *Field {
	if f.Kind != Bytes {
		return f
	}
	stored, flags := *f, *f
	stored.ByReference, stored.ValidityOnly = true, true
	flags.stored, flags.HasReferences, flags.JSON = &stored, true, false
	flags.Kind, flags.Width, flags.Read.Type, flags.Read.Metadata = Bool, 1, arrow.FixedWidthTypes.Boolean, arrow.Metadata{}
	return &flags
}

// AsStored returns the field that data files are asked for in place of a result of AsBlob or Validity.
func (f *Field) AsStored() *Field {
	switch {
	case !f.HasReferences:
		return f
	case f.stored != nil:
		return f.stored
	}
	return f.mapChildren((*Field).AsStored)
}

// mapChildren returns f itself if no child changes.
func (f *Field) mapChildren(change func(*Field) *Field) *Field {
	if f.IsLeaf() {
		return f
	}
	children := make([]*Field, len(f.Children))
	for i, child := range f.Children {
		children[i] = change(child)
	}
	if slices.Equal(children, f.Children) {
		return f
	}
	return f.WithChildren(children)
}

// ByValue undoes ByReference.
func (f *Field) ByValue() *Field {
	if !f.ByReference {
		return f
	}
	plain := *f
	plain.ByReference, plain.ValidityOnly = false, false
	return &plain
}
