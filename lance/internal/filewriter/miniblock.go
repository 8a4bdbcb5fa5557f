package filewriter

import (
	"math/bits"

	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

const (
	// A take reads a whole chunk, so one is filled to chunkTarget. Only a chunk of two values may be
	// larger, up to what format 2.1 can describe.
	chunkTarget, maxChunkSize = 8<<10 + 64, 32 << 10
	maxChunkValues            = 4096
	chunkAlignment            = 8
)

// chunk has a power of two of values, and at least two, unless it is the page's last. Null and empty
// lists belong to the chunk of the next value, or else to the last.
type chunk struct {
	entries, values span
	size            int
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// planChunks returns nil if the page cannot be cut into chunks.
func (p *leafPage) planChunks() []chunk {
	var chunks []chunk
	next := chunk{entries: span{p.entries.start, p.entries.start}, values: span{p.valueRange.start, p.valueRange.start}}
	for next.values.end < p.valueRange.end {
		best := p.extend(next, 2)
		if best.size > maxChunkSize {
			return nil
		}
		for best.values.end < p.valueRange.end && best.values.len() < maxChunkValues {
			larger := p.extend(best, 2*best.values.len())
			if larger.size > chunkTarget {
				break
			}
			best = larger
		}
		chunks = append(chunks, best)
		next = chunk{entries: span{best.entries.end, best.entries.end}, values: span{best.values.end, best.values.end}}
	}
	return chunks
}

// extend returns the chunk with count values, or with all that are left.
func (p *leafPage) extend(c chunk, count int) chunk {
	switch end := c.values.start + count; {
	case end >= p.valueRange.end:
		c.entries.end, c.values.end = p.entries.end, p.valueRange.end
	case p.lists == 0:
		c.entries.end, c.values.end = end, end
	default:
		for ; c.values.end < end; c.entries.end++ {
			if p.hasValue(c.entries.end) {
				c.values.end++
			}
		}
	}
	validity, data := p.bufferSizes(c.values)
	c.size = roundUp(2+2*p.levelKinds()+p.wordSize()*p.bufferCount(), chunkAlignment) +
		p.levelKinds()*roundUp(2*c.entries.len(), chunkAlignment) + roundUp(validity, chunkAlignment) + roundUp(data, chunkAlignment)
	return c
}

func (p *leafPage) levelKinds() int { return int(min(p.lists, 1) + min(p.maxDefinition, 1)) }

func (p *leafPage) wordSize() int {
	if p.w.schema.version == v21 {
		return 2
	}
	return 4
}

func (p *leafPage) bufferCount() int {
	if p.values.hasNullItems {
		return 2
	}
	return 1
}

// bufferSizes returns the size of a chunk's bitmap of vector items, if it has one, and of its values.
func (p *leafPage) bufferSizes(values span) (validity, data int) {
	f := p.column.field
	if p.values.hasNullItems {
		validity = (values.len()*f.Dimension + 7) / 8
	}
	data = len(p.values.between(values.start, values.end))
	switch f.Kind {
	case schema.Bool:
		data = (data + 7) / 8
	case schema.Bytes: // Lance casts the whole buffer to offsets, so it is a whole number of them
		data = roundUp((values.len()+1)*f.offsetSize()+data, f.offsetSize())
	}
	return validity, data
}

func (p *leafPage) writeMiniBlocks(chunks []chunk) *pb.PageLayout {
	out := &p.w.out
	out.buffer(p.page, func() {
		for i, c := range chunks {
			word := uint64(c.size/chunkAlignment-1) << 4
			if i < len(chunks)-1 {
				word |= uint64(bits.TrailingZeros(uint(c.values.len())))
			}
			out.word(word, p.wordSize())
		}
	})
	out.buffer(p.page, func() {
		for _, c := range chunks {
			p.writeChunk(c)
		}
	})
	layout := &pb.PageLayout_MiniBlock{
		Values: p.values.codec(), Layers: p.layers, BufferCount: uint64(p.bufferCount()),
		ValueCount: uint64(p.valueRange.len()), LargeChunks: p.wordSize() == 4,
	}
	if p.maxDefinition > 0 {
		layout.Definition = flatCodec(16)
	}
	if p.lists > 0 {
		layout.Repetition, layout.RepetitionIndexDepth = flatCodec(16), 1
		out.buffer(p.page, func() { p.writeRowIndex(chunks) })
	}
	return &pb.PageLayout{Kind: &pb.PageLayout_MiniBlock_{MiniBlock: layout}}
}

func (p *leafPage) writeChunk(c chunk) {
	out, v := &p.w.out, &p.values
	validity, data := p.bufferSizes(c.values)
	out.word(uint64(c.entries.len()*min(p.levelKinds(), 1)), 2)
	for range p.levelKinds() {
		out.word(uint64(2*c.entries.len()), 2)
	}
	if v.hasNullItems {
		out.word(uint64(validity), p.wordSize())
	}
	out.word(uint64(data), p.wordSize())
	out.align(chunkAlignment)
	if p.lists > 0 {
		p.writeRepetition(c.entries)
		out.align(chunkAlignment)
	}
	if p.maxDefinition > 0 {
		p.writeDefinition(c.entries)
		out.align(chunkAlignment)
	}
	if v.hasNullItems {
		v.writeItemValidity(c.values.start, c.values.end)
		out.align(chunkAlignment)
	}
	if v.field.Kind == schema.Bytes {
		size := v.field.offsetSize()
		shift := (c.values.len()+1)*size - v.offset(c.values.start)
		for i := c.values.start; i <= c.values.end; i++ {
			out.word(uint64(v.offset(i)+shift), size)
		}
	}
	v.writePlain(c.values.start, c.values.end)
	out.align(chunkAlignment)
}

// writeRowIndex writes, for each chunk, the rows that end in it and the entries of a row that goes on.
func (p *leafPage) writeRowIndex(chunks []chunk) {
	for _, c := range chunks {
		var ended, unfinished uint64
		for i := c.entries.start; i < c.entries.end; i++ {
			if unfinished++; i+1 == p.entries.end || p.startsRow(i+1) {
				ended, unfinished = ended+1, 0
			}
		}
		p.w.out.word(ended, 8)
		p.w.out.word(unfinished, 8)
	}
}
