package schema

// The children of a blob descriptor. A Blob v2 page stores the first five, and a legacy page
// only the position and the size. The last is the reader's own: which data file the row is in.
const (
	DescriptorKind = iota
	DescriptorPosition
	DescriptorSize
	DescriptorBlobID
	DescriptorURI
	DescriptorDataFile
)

var (
	// Descriptor is what a blob of either encoding is read as.
	Descriptor = structOf(
		Primitive("kind", "uint8"), Primitive("position", "uint64"), Primitive("size", "uint64"),
		Primitive("blob_id", "uint32"), Primitive("blob_uri", "string"), Primitive("data_file", "uint32"))
	// StoredV2Descriptor and StoredLegacyDescriptor are what pages hold.
	StoredV2Descriptor     = structOf(Descriptor.Children[:DescriptorDataFile]...)
	StoredLegacyDescriptor = structOf(Descriptor.Children[DescriptorPosition : DescriptorSize+1]...)

	unsigned = map[int]*Field{
		1: Primitive("", "uint8"), 2: Primitive("", "uint16"), 4: Primitive("", "uint32"), 8: Primitive("", "uint64"),
	}
)

// Unsigned returns the field of integers of width bytes, or nil if there are none.
func Unsigned(width int) *Field { return unsigned[width] }

// Primitive makes a field that is not part of any table.
func Primitive(name, logicalType string) *Field {
	f := typed(logicalType, nil)
	f.ID, f.Name = -1, name
	f.Read.Name, f.Read.Nullable = name, true
	f.Declared = f.Read
	return f
}

func structOf(children ...*Field) *Field {
	f := typed("struct", children)
	f.Whole = true
	return f
}

func (f *Field) becomeBlob(encoding BlobEncoding) {
	f.Blob, f.Kind, f.Whole, f.Unsupported = encoding, Struct, true, nil
	f.Children, f.Read.Type = Descriptor.Children, Descriptor.Read.Type
}
