package filewriter

import (
	"math"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

const (
	// A page with a value of fullZipFrom bytes is full-zip, as it is in Lance.
	fullZipFrom = 256
	// maxValuelessEntries bounds a page that has only levels, since a reader loads those whole.
	maxValuelessEntries = 4096
)

// writePages writes whole rows, nearly always as one page.
//
// Small values go in mini-blocks, unless long runs of null or empty lists would overfill a chunk.
// Full-zip takes anything else but booleans, which are split into pages until each part fits.
func (e *leafEncoder) writePages(entries span, firstValue int) error {
	if entries.len() > math.MaxInt32 {
		return fault.New(fault.ErrTooLarge, "column %q: a row has over %d items", e.column.field.path, math.MaxInt32)
	}
	p, f := e.newPage(entries, firstValue), e.column.field
	if f.Blob == schema.BlobLegacy {
		return p.finish(p.writeLegacyBlobs())
	}
	if f.Blob == schema.NotBlob && max(e.values.width, e.values.longest) < fullZipFrom {
		if chunks := p.planChunks(); chunks != nil {
			return p.finish(p.writeMiniBlocks(chunks))
		}
	}
	switch {
	case f.Kind != schema.Bool:
		return p.finish(p.writeFullZip())
	case p.valueRange.len() == 0 && (entries.len() <= maxValuelessEntries || p.page.GetRows() == 1):
		return p.finish(p.writeLevelsAlone())
	case p.page.GetRows() == 1:
		return unsupported(f.path, "row %d has thousands of null or empty lists in succession among its booleans, which cannot be written", e.firstRow)
	}
	middle, middleValue := entries.start, firstValue
	for rows := uint64(0); ; middle++ {
		if e.startsRow(middle) {
			if rows++; rows > p.page.GetRows()/2 {
				break
			}
		}
		if e.hasValue(middle) {
			middleValue++
		}
	}
	if err := e.writePages(span{entries.start, middle}, firstValue); err != nil {
		return err
	}
	return e.writePages(span{middle, entries.end}, middleValue)
}

func (p *leafPage) finish(layout *pb.PageLayout) error {
	p.page.Encoding = p.w.out.slot("/lance.encodings21.PageLayout", layout)
	p.firstRow += p.page.GetRows()
	return p.w.addPage(p.column, p.page)
}

// writeLevelsAlone writes a constant page without a value, for lists that are all null or empty.
func (p *leafPage) writeLevelsAlone() *pb.PageLayout {
	p.w.out.buffer(p.page, func() { p.writeRepetition(p.entries) })
	p.w.out.buffer(p.page, func() { p.writeDefinition(p.entries) })
	return &pb.PageLayout{Kind: &pb.PageLayout_Constant_{Constant: &pb.PageLayout_Constant{Layers: p.layers}}}
}

// writeLegacyBlobs writes descriptors that have no levels. A null's level goes in its position, from bit 16.
func (p *leafPage) writeLegacyBlobs() *pb.PageLayout {
	for i := p.entries.start; i < p.entries.end; i++ {
		if level := p.stored[p.definition[i]]; level > 0 {
			p.values.markLegacyNull(i, uint64(level)<<16)
		}
	}
	descriptors := *p
	descriptors.layers, descriptors.maxDefinition = []pb.Layer{pb.Layer_VALID_ITEM}, 0
	blob := &pb.PageLayout_Blob{Descriptors: descriptors.writeMiniBlocks(descriptors.planChunks()), Layers: p.layers}
	return &pb.PageLayout{Kind: &pb.PageLayout_Blob_{Blob: blob}}
}

// codec describes the values, in either layout.
func (v *values) codec() *pb.Codec {
	switch f := v.field; {
	case f.Blob == schema.BlobLegacy:
		packed := &pb.Codec_PackedStruct{FieldBits: []uint64{64, 64}, Values: flatCodec(8 * legacyDescriptorSize)}
		return &pb.Codec{Kind: &pb.Codec_PackedStruct_{PackedStruct: packed}}
	case f.Blob == schema.BlobV2:
		return descriptorCodec()
	case f.Kind == schema.Bytes:
		return variableCodec(f.offsetSize())
	case f.Kind == schema.FixedList:
		vectors := &pb.Codec_FixedSizeList{Dimension: uint64(f.Dimension), Items: flatCodec(v.itemBits()), HasValidity: v.hasNullItems}
		return &pb.Codec{Kind: &pb.Codec_FixedSizeList_{FixedSizeList: vectors}}
	}
	return flatCodec(v.itemBits())
}

func flatCodec(bits int) *pb.Codec {
	return &pb.Codec{Kind: &pb.Codec_Flat_{Flat: &pb.Codec_Flat{BitsPerValue: uint64(bits)}}}
}

func variableCodec(offsetSize int) *pb.Codec {
	return &pb.Codec{Kind: &pb.Codec_Variable_{Variable: &pb.Codec_Variable{Offsets: flatCodec(8 * offsetSize)}}}
}

func descriptorCodec() *pb.Codec {
	packed := &pb.Codec_VariablePackedStruct{}
	for _, child := range schema.StoredV2Descriptor.Children {
		member := &pb.Codec_VariablePackedStruct_Member{
			Value: flatCodec(8 * child.Width),
			Width: &pb.Codec_VariablePackedStruct_Member_BitsPerValue{BitsPerValue: uint64(8 * child.Width)},
		}
		if child.Kind == schema.Bytes {
			member.Value, member.Width = variableCodec(4), &pb.Codec_VariablePackedStruct_Member_BitsPerLength{BitsPerLength: 32}
		}
		packed.Fields = append(packed.Fields, member)
	}
	return &pb.Codec{Kind: &pb.Codec_VariablePackedStruct_{VariablePackedStruct: packed}}
}
