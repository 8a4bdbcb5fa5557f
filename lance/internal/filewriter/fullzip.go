package filewriter

import (
	"math/bits"

	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// fullZip is the sizes of the parts of a full-zip entry.
type fullZip struct {
	*leafPage
	definitionBits, controlSize int
	// lengthSize is 0 for values of one width, and bitmapSize for all but vectors with null items.
	lengthSize, bitmapSize int
}

// wordFor returns the smallest of 0, 1, 2, 4 and 8 bytes that holds so many bits.
func wordFor(width int) int {
	if width == 0 {
		return 0
	}
	return 1 << bits.Len(uint(width-1)/8)
}

func (p *leafPage) writeFullZip() *pb.PageLayout {
	out, f := &p.w.out, p.column.field
	z := fullZip{leafPage: p, definitionBits: bits.Len16(p.maxDefinition)}
	z.controlSize = wordFor(bits.Len16(p.lists) + z.definitionBits)
	if p.values.hasNullItems {
		z.bitmapSize = p.values.bitmapSize()
	}
	layout := &pb.PageLayout_FullZip{
		RepetitionBits: uint32(bits.Len16(p.lists)), DefinitionBits: uint32(z.definitionBits),
		LevelCount: uint32(p.entries.len()), ValueCount: uint32(p.valueRange.len()), Values: p.values.codec(), Layers: p.layers,
		Width: &pb.PageLayout_FullZip_BitsPerValue{BitsPerValue: uint32(8 * (z.bitmapSize + p.values.width))},
	}
	if f.Kind == schema.Bytes || f.Blob == schema.BlobV2 {
		z.lengthSize = f.offsetSize()
		layout.Width = &pb.PageLayout_FullZip_BitsPerLength{BitsPerLength: uint32(8 * z.lengthSize)}
	}
	out.buffer(p.page, z.writeEntries)
	if z.lengthSize > 0 || p.lists > 0 {
		out.buffer(p.page, z.writeRowOffsets)
	}
	return &pb.PageLayout{Kind: &pb.PageLayout_FullZip_{FullZip: layout}}
}

// each visits the entries. The value is -1 for an entry that is only a control word.
func (z fullZip) each(visit func(entry, value int)) {
	next := z.valueRange.start
	for entry := z.entries.start; entry < z.entries.end; entry++ {
		value := -1
		if z.hasValue(entry) {
			if z.lengthSize == 0 || z.definition[entry] == 0 {
				value = next
			}
			next++
		}
		visit(entry, value)
	}
}

func (z fullZip) writeEntries() {
	out := &z.w.out
	z.each(func(entry, value int) {
		control := uint64(z.stored[z.definition[entry]])
		if z.lists > 0 {
			control |= uint64(z.repetition[entry]) << z.definitionBits
		}
		out.word(control, z.controlSize)
		if value >= 0 {
			data := z.values.between(value, value+1)
			out.word(uint64(len(data)), z.lengthSize)
			out.write(z.values.itemValidity[value*z.bitmapSize:][:z.bitmapSize])
			out.write(data)
		}
	})
}

func (z fullZip) writeRowOffsets() {
	total := z.page.GetBufferSizes()[0]
	size, offset := wordFor(bits.Len64(total)), 0
	z.each(func(entry, value int) {
		if z.startsRow(entry) {
			z.w.out.word(uint64(offset), size)
		}
		if offset += z.controlSize; value >= 0 {
			offset += z.lengthSize + z.bitmapSize + len(z.values.between(value, value+1))
		}
	})
	z.w.out.word(total, size)
}
