package filewriter

import (
	"context"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/lance/internal/schema"
)

// spilledBlob is a Blob v2 after Spill. It has data only if the payload belongs in the data file.
var spilledBlob = arrow.StructOf(
	arrow.Field{Name: "data", Type: arrow.BinaryTypes.LargeBinary, Nullable: true},
	arrow.Field{Name: "kind", Type: arrow.PrimitiveTypes.Uint8, Nullable: true},
	arrow.Field{Name: "blob_id", Type: arrow.PrimitiveTypes.Uint32, Nullable: true},
	arrow.Field{Name: "position", Type: arrow.PrimitiveTypes.Uint64, Nullable: true},
	arrow.Field{Name: "size", Type: arrow.PrimitiveTypes.Uint64, Nullable: true},
)

func (in *input) spilledDescriptor(i int) descriptor {
	return descriptor{
		kind:     in.members[1].fixed(i, 1, 1)[0],
		id:       binary.LittleEndian.Uint32(in.members[2].fixed(i, 1, 4)),
		position: binary.LittleEndian.Uint64(in.members[3].fixed(i, 1, 8)),
		size:     binary.LittleEndian.Uint64(in.members[4].fixed(i, 1, 8)),
	}
}

// Spill checks a batch as Write does, and writes the payloads that belong in side files. It returns
// the same rows with descriptors in their place, for Writer.WriteSpilled. Once sides is closed, that
// batch can be kept as a checkpoint. It shares memory with the given one, except that it copies the
// Blob v2 payloads that belong in the data file. The caller releases it.
func (s *Schema) Spill(ctx context.Context, batch arrow.RecordBatch, sides *SideFiles) (arrow.RecordBatch, error) {
	inputs, err := s.bind(ctx, batch, false, 0)
	if err != nil {
		return nil, err
	}
	fields, columns, err := spiller{ctx, sides, int(batch.NumRows())}.spillAll(inputs, nil)
	defer releaseAll(columns)
	if err != nil {
		return nil, err
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, batch.NumRows()), nil
}

func releaseAll(arrays []arrow.Array) {
	for _, a := range arrays {
		a.Release()
	}
}

// spiller works on arrays with one value for each row, since no blob is inside a list.
type spiller struct {
	ctx   context.Context
	sides *SideFiles
	rows  int
}

// spillAll takes the fields of a struct with its validity, which is nil at the top level. It returns
// the arrays that it made even with an error.
func (s spiller) spillAll(inputs []*input, above []byte) (fields []arrow.Field, arrays []arrow.Array, err error) {
	for _, in := range inputs {
		spilled, err := s.spill(in, above)
		if err != nil {
			return nil, arrays, err
		}
		fields = append(fields, arrow.Field{Name: in.field.Name, Type: spilled.DataType(), Nullable: true})
		arrays = append(arrays, spilled)
	}
	return fields, arrays, nil
}

func (s spiller) spill(in *input, above []byte) (arrow.Array, error) {
	if !in.field.hasBlobV2 {
		return array.NewSlice(in.array, 0, int64(s.rows)), nil
	}
	validity, nulls := make([]byte, (s.rows+7)/8), s.rows
	for i := range s.rows {
		if (above == nil || bitutil.BitIsSet(above, i)) && !in.lacksValue(i) {
			bitutil.SetBit(validity, i)
			nulls--
		}
	}
	if in.field.Blob == schema.BlobV2 {
		return s.spillBlobs(in, validity)
	}
	fields, children, err := s.spillAll(in.children, validity)
	defer releaseAll(children)
	if err != nil {
		return nil, err
	}
	childData := make([]arrow.ArrayData, len(children))
	for i, child := range children {
		childData[i] = child.Data()
	}
	data := array.NewData(arrow.StructOf(fields...), s.rows, []*memory.Buffer{memory.NewBufferBytes(validity)}, childData, nulls, 0)
	defer data.Release()
	return array.NewStructData(data), nil
}

func (s spiller) spillBlobs(in *input, validity []byte) (arrow.Array, error) {
	blobs := array.NewStructBuilder(memory.DefaultAllocator, spilledBlob)
	defer blobs.Release()
	data, inline := blobs.FieldBuilder(0).(*array.BinaryBuilder), 0
	for i := range s.rows {
		if bitutil.BitIsSet(validity, i) && in.field.limits.isInline(len(in.payload(i))) {
			inline += len(in.payload(i))
		}
	}
	data.ReserveData(inline)
	for i := range s.rows {
		if bitutil.BitIsNotSet(validity, i) {
			blobs.AppendNull()
			continue
		}
		d, err := s.sides.put(s.ctx, in.field, in.payload(i))
		if err != nil {
			return nil, err
		}
		blobs.Append(true)
		if d.kind == kindInline {
			data.Append(in.payload(i))
		} else {
			data.AppendNull()
		}
		blobs.FieldBuilder(1).(*array.Uint8Builder).Append(d.kind)
		blobs.FieldBuilder(2).(*array.Uint32Builder).Append(d.id)
		blobs.FieldBuilder(3).(*array.Uint64Builder).Append(d.position)
		blobs.FieldBuilder(4).(*array.Uint64Builder).Append(d.size)
	}
	return blobs.NewArray(), nil
}
