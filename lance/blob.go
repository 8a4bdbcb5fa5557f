package lance

import (
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// Placement is the kind of file that holds a blob's bytes.
type Placement int

// The placements.
const (
	// InDataFile is outside the column's pages. Every legacy blob is here.
	InDataFile Placement = iota
	// Packed is in a side file that is shared with other values.
	Packed
	// Dedicated is in a side file of its own.
	Dedicated
	// External is in an object that the table refers to and does not own.
	External
	// Managed is in a side file under _blobs/, shared or not, that belongs to no one data file.
	Managed
	// managedInBase is the descriptor kind of a managed blob under one of the table's base paths.
	managedInBase
	// InColumn is an ordinary value in the column's own pages; see [Column.AsBlob].
	InColumn Placement = schema.KindInColumn
)

// Blob is where a value's bytes are.
type Blob struct {
	Placement Placement
	// Location is the file.
	Location string
	// Offset is in the file, except for a blob that is [InColumn]. Its bytes may be compressed, or
	// already read, so only [Table.OpenBlob] and [Table.ReadBlobs] can find them.
	Offset int64
	// Size is -1 for a whole external object, until [Table.SizeBlob] fills it in.
	Size int64
	// ID is the descriptor's blob_id: a side file's number, or a base path's.
	ID uint32
	// URI is an external blob's, as the descriptor spells it.
	URI string

	value columnValue
}

// Slice returns the part of b that starts offset bytes in and is at most length long. The size of
// b must be known.
func (b Blob) Slice(offset, length int64) Blob {
	if b.Size >= 0 {
		offset = max(0, min(offset, b.Size))
		b.Offset, b.Size = b.Offset+offset, max(0, min(length, b.Size-offset))
	}
	return b
}

// Blob resolves element i, which must not be null, of a blob column that was read from t. It reads
// nothing. The array is a struct of
//
//	kind uint8, position uint64, size uint64, blob_id uint32, blob_uri utf8, data_file uint32
//
// of which size may be used directly, except that 0 for an external blob means the whole object.
// The descriptors of [Column.AsBlob] have further fields after those, which are the reader's own.
func (t *Table) Blob(descriptors arrow.Array, i int) (Blob, error) {
	b, err := t.blob(descriptors, i)
	if err != nil {
		return Blob{}, inTable(t.root, err)
	}
	return b, nil
}

func (t *Table) blob(descriptors arrow.Array, i int) (Blob, error) {
	fields, ok := descriptors.(*array.Struct)
	is := func(want *schema.Field) bool {
		return ok && fields.NumField() == len(want.Children) && (fields.DataType() == want.Read.Type || arrow.TypeEqual(fields.DataType(), want.Read.Type))
	}
	inColumn := is(schema.ColumnDescriptor)
	if !inColumn && !is(schema.Descriptor) || i < 0 || i >= fields.Len() || fields.IsNull(i) {
		return Blob{}, fault.New(ErrInvalid, "element %d is not a blob's descriptor", i)
	}
	position := fields.Field(schema.DescriptorPosition).(*array.Uint64).Value(i)
	size := fields.Field(schema.DescriptorSize).(*array.Uint64).Value(i)
	ordinal := fields.Field(schema.DescriptorDataFile).(*array.Uint32).Value(i)
	if int64(ordinal) >= int64(len(t.files)) {
		return Blob{}, fault.New(ErrInvalid, "the descriptor was read from another table")
	}
	if size > math.MaxInt64/2 || position > math.MaxInt64/2 && !inColumn {
		return Blob{}, fault.Corrupt("a blob's descriptor has the position %d and the size %d", position, size)
	}
	b := Blob{
		Placement: Placement(fields.Field(schema.DescriptorKind).(*array.Uint8).Value(i)),
		Offset:    int64(position), Size: int64(size),
		ID: fields.Field(schema.DescriptorBlobID).(*array.Uint32).Value(i),
	}
	if inColumn {
		return t.columnBlob(b, fields, i, ordinal)
	}
	return t.place(b, t.files[ordinal], fields.Field(schema.DescriptorURI).(*array.String).Value(i))
}

func (t *Table) place(b Blob, from *dataFile, uri string) (Blob, error) {
	switch b.Placement {
	case InDataFile:
		b.Location = from.location
	case Packed, Dedicated:
		b.Location = sideFile(from.location, b.ID)
	case External:
		if b.URI = strings.Clone(uri); b.Size == 0 {
			b.Size = -1
		}
		b.Location = t.locateExternal(b)
	case Managed:
		b.Location = t.locate(from.message.BaseId, "", uri)
	case managedInBase:
		b.Placement, b.Location = Managed, t.locate(&b.ID, "", uri)
	default:
		return Blob{}, fault.Unsupported("blobs of kind %d are not supported", b.Placement)
	}
	return b, nil
}

// sideFile locates a data file's side file, whose name is its id in binary, lowest bit first.
func sideFile(dataFile string, id uint32) string {
	var digits [32]byte
	for i := range digits {
		digits[i] = '0' + byte(id>>i&1)
	}
	return strings.TrimSuffix(dataFile, ".lance") + "/" + string(digits[:]) + ".blob"
}

// locateExternal resolves a URI, which is relative to a base path unless the id is 0.
func (t *Table) locateExternal(b Blob) string {
	switch {
	case b.ID != 0:
		return t.locate(&b.ID, "", b.URI)
	case !store.IsAbsolute(b.URI):
		return store.Join(t.root, b.URI)
	}
	location, _ := store.Clean(b.URI)
	if store.IsRemote(location) {
		location, _ = store.Clean(store.Unescape(b.URI))
	}
	return location
}
