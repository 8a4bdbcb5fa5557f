package datafile

import (
	"encoding/binary"
	"math"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// readDescriptors lets read see out as just the fields that a page stores, and then fills in the rest.
func (r reading) readDescriptors(out *builder.Array, kind schema.BlobEncoding, read func() error) error {
	field, children := out.Field, out.Children
	out.Field, out.Children = schema.StoredV2Descriptor, children[:schema.DescriptorDataFile]
	if kind == schema.BlobLegacy {
		out.Field, out.Children = schema.StoredLegacyDescriptor, children[schema.DescriptorPosition:schema.DescriptorSize+1]
	}
	err := read()
	out.Field, out.Children = field, children

	first := children[schema.DescriptorDataFile].Len
	for i := 0; i < len(children) && err == nil; i++ {
		if missing := out.Len - children[i].Len; missing > 0 {
			err = children[i].AppendBlanks(missing)
		}
	}
	if err != nil {
		return err
	}
	ordinals := builder.View[uint32](children[schema.DescriptorDataFile].Data)[first:]
	for i := range ordinals {
		ordinals[i] = r.contents.Ordinal
	}
	return nil
}

// describeBinary appends legacy descriptors for values that a writer from before blobs stored as ordinary binary.
func (p arrayPage) describeBinary(stored *pb.ArrayEncoding_Binary, spans []builder.Span, out *builder.Array) error {
	buffer, err := p.byteBuffer(stored.GetBytes())
	if err != nil {
		return err
	}
	if !buffer.verbatim {
		return fault.Unsupported("a blob column that its writer stored as compressed binary is not supported")
	}
	values := scratch(schema.Descriptor.Children[schema.DescriptorURI], out)
	bytes, err := p.appendEnds(stored.GetEnds(), stored.GetNullAdjustment(), spans, buffer, values)
	if len(bytes) > 0 && bytes[len(bytes)-1].End > buffer.Length {
		return errEnds
	}
	var row [16]byte
	for i := 0; i < values.Len && err == nil; i++ {
		position, size := int64(0), int64(values.Ends[i+1]-values.Ends[i])
		if size > 0 {
			position = buffer.Offset + bytes[0].Start
			if bytes[0].Start += size; bytes[0].Len() == 0 {
				bytes = bytes[1:]
			}
		}
		if values.IsNull(i) {
			out.SetNull(out.Len)
		}
		binary.LittleEndian.PutUint64(row[:], uint64(position))
		binary.LittleEndian.PutUint64(row[8:], uint64(size))
		err = encoding.AppendPackedRows(out, []int{8, 8}, row[:], 1)
	}
	return err
}

// eachLegacyNull visits the nulls among the stored legacy descriptors from first on. A null has
// size 0 and a position other than 0, which in format 2.1 holds its definition level from bit 16.
func eachLegacyNull(stored *builder.Array, first int, visit func(i int, definition uint16)) {
	positions, sizes := builder.View[uint64](stored.Children[0].Data), builder.View[uint64](stored.Children[1].Data)
	for i := first; i < min(len(positions), len(sizes)); i++ {
		if sizes[i] == 0 && positions[i] != 0 {
			visit(i, uint16(positions[i]>>16))
		}
	}
}

// appendBlobsAsBytes is appendPayloads for a page of format 2.0.
func (p arrayPage) appendBlobsAsBytes(packed *pb.ArrayEncoding_PackedStruct, spans []builder.Span, out *builder.Array) error {
	stored := scratch(schema.StoredLegacyDescriptor, out)
	if err := p.appendPacked(packed, spans, stored); err != nil {
		return err
	}
	eachLegacyNull(stored, 0, func(i int, _ uint16) { out.SetNull(out.Len + i) })
	return p.appendPayloads(stored, out)
}

// appendPayloads appends the bytes of legacy blobs to a column that is not read as blobs: it is JSON,
// or its metadata was replaced after it was written.
func (r reading) appendPayloads(stored, out *builder.Array) error {
	if err := stored.Complete(stored.Len); err != nil {
		return err
	}
	positions, sizes := builder.View[uint64](stored.Children[0].Data), builder.View[uint64](stored.Children[1].Data)
	ranges := make([]store.Range, 0, len(sizes))
	for i, size := range sizes {
		payload := store.Range{Offset: int64(positions[i]), Length: int64(size)}
		switch {
		case size == 0:
		case !r.bytes.Contains(payload):
			return fault.Corrupt("a blob lies outside the file")
		case out.Refers(payload.Length):
			if err := out.AppendReference(builder.Reference{Form: builder.InFile, Position: payload.Offset, Size: payload.Length}); err != nil {
				return err
			}
			continue
		default:
			ranges = append(ranges, payload)
		}
		end := int64(out.LastEnd()) + int64(size)
		if end > math.MaxInt32 {
			return out.Budget.Fits(end)
		}
		if err := out.AppendEnd(int(end)); err != nil {
			return err
		}
	}
	return fillBytes(out, func(data *builder.Array) error {
		return r.visit(r.bytes, ranges, out.Budget, func(_ int, payload []byte) error { return data.AppendFixed(payload, 1) })
	})
}
