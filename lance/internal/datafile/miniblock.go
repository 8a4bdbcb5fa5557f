package datafile

import (
	"context"
	"encoding/binary"
	"math"
	"sort"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// miniBlockPage holds small values in chunks of a few KiB, each compressed by itself. Its buffers:
//
//	0     a word per chunk: (bytes/8 - 1) << 4 | log2(values); the last chunk has the values left over
//	1     the chunks
//	2     the dictionary, if the values are indices into one
//	last  for lists, per chunk: u64 rows that end in it | u64 entries of a row that goes on | ...
//
// A chunk, with each part padded to 8 bytes:
//
//	u16 entries | u16 size of each kind of levels | word: size of each value buffer
//	repetition levels | definition levels | value buffers
//
// A word is 16 bits in format 2.1, and 32 in 2.2.
type miniBlockPage struct {
	layers                         layers
	repetition, definition, values encoding.Codec // levels are nil if absent
	bufferCount, wordSize          int
	// chunks has one more entry than there are chunks, for their ends.
	chunks     []chunk
	dictionary *builder.Array
}

type chunk struct {
	offset, firstValue int64
	// firstRow is the first row to start in this chunk or later.
	firstRow int64
	// continues says that the chunk opens with the rest of an earlier row.
	continues bool
}

func (p *miniBlockPage) size() int {
	size := 32 * len(p.chunks)
	if p.dictionary != nil {
		size += p.dictionary.Size()
	}
	return size
}

func optionalCodec(description *pb.Codec) (encoding.Codec, error) {
	if description == nil {
		return nil, nil
	}
	return encoding.NewCodec(description, encoding.Standalone)
}

func (r *leafReading) newMiniBlockPage(stored *page, layout *pb.PageLayout_MiniBlock) (_ *miniBlockPage, err error) {
	p := &miniBlockPage{bufferCount: int(min(layout.GetBufferCount(), 1<<10)), wordSize: 2}
	if layout.GetLargeChunks() {
		p.wordSize = 4
	}
	if p.layers, err = newLayers(layout.GetLayers()); err != nil {
		return nil, err
	}
	if p.repetition, err = optionalCodec(layout.GetRepetition()); err != nil {
		return nil, err
	}
	if p.definition, err = optionalCodec(layout.GetDefinition()); err != nil {
		return nil, err
	}
	if p.values, err = encoding.NewCodec(layout.GetValues(), encoding.Chunked); err != nil {
		return nil, err
	}
	dictionaryCodec, err := optionalCodec(layout.GetDictionary())
	if err != nil {
		return nil, err
	}
	hasLists := p.repetition != nil
	if len(stored.buffers) < 2 || hasLists != (p.layers.maxRepetition > 0) || hasLists != (layout.GetRepetitionIndexDepth() > 0) {
		return nil, fault.Corrupt("a mini-block page's description contradicts itself")
	}

	var sizes, dictionary, rowIndex []byte
	type part struct {
		into   *[]byte
		buffer int
	}
	parts := []part{{&sizes, 0}}
	field, entries := r.path.leaf().Field, layout.GetDictionarySize()
	unread := encoding.IsVerbatim(dictionaryCodec) && len(stored.buffers) > 2 && isLargeShared(field, stored.buffers[2], entries)
	if dictionaryCodec != nil && !unread {
		parts = append(parts, part{&dictionary, 2})
	}
	if hasLists {
		parts = append(parts, part{&rowIndex, len(stored.buffers) - 1})
	}
	err = fault.InParallel(r.ctx, len(parts), r.bytes.Workers(), func(_ context.Context, i int) (err error) {
		*parts[i].into, err = r.readBuffer(stored, parts[i].buffer)
		return err
	})
	if err == nil {
		err = p.listChunks(sizes, stored.buffers[1], int64(layout.GetValueCount()))
	}
	if err == nil && hasLists {
		err = p.indexRows(rowIndex, int(layout.GetRepetitionIndexDepth())+1)
	}
	if err == nil && p.chunks[len(p.chunks)-1].firstRow != stored.rows {
		err = fault.Corrupt("a page's chunks do not add up to its rows")
	}
	if err == nil && dictionaryCodec != nil {
		p.dictionary, err = r.decodeDictionary(field, entries, func(out *builder.Array) error {
			if unread {
				return r.referToDictionary(stored.buffers[2], entries, out)
			}
			out.Field = field.ByValue() // plain reads may share it
			return encoding.DecodeAll(dictionaryCodec, out, dictionary, entries)
		})
	}
	return p, err
}

// readBuffer reads a whole buffer of a page, to be kept with it.
func (r reading) readBuffer(stored *page, i int) ([]byte, error) {
	buffer, err := stored.buffer(i)
	if err == nil {
		err = r.cacheBudget().Fits(buffer.Length)
	}
	if err != nil {
		return nil, err
	}
	return r.bytes.Read(r.ctx, buffer)
}

func (r reading) decodeDictionary(field *schema.Field, size uint64, decode func(*builder.Array) error) (*builder.Array, error) {
	dictionary := builder.New(field, r.cacheBudget())
	if err := decode(dictionary); err != nil {
		return nil, err
	}
	err := dictionary.Complete(int(size))
	dictionary.Budget.Context = nil // the cache must not keep the request
	return dictionary, err
}

func (p *miniBlockPage) listChunks(sizes []byte, data store.Range, values int64) error {
	count := len(sizes) / p.wordSize
	if values < 0 || values > maxValues || int64(count) > data.Length/8 {
		return fault.Corrupt("a page has %d values in %d chunks", values, count)
	}
	p.chunks = make([]chunk, count+1)
	p.chunks[0].offset = data.Offset
	for i := range count {
		word := int64(encoding.Word(sizes, i, p.wordSize))
		next := &p.chunks[i+1]
		next.offset, next.firstValue = p.chunks[i].offset+(word>>4+1)*8, p.chunks[i].firstValue+1<<(word&15)
		if i == count-1 {
			next.firstValue = values
		}
		if next.firstRow = next.firstValue; next.offset > data.End() || next.firstValue > values {
			return fault.Corrupt("a page's chunks overrun it")
		}
	}
	return nil
}

func (p *miniBlockPage) indexRows(index []byte, stride int) error {
	if len(index)/8/stride != len(p.chunks)-1 {
		return fault.Corrupt("a page's row index does not match its chunks")
	}
	ended := int64(0)
	for i := range len(p.chunks) - 1 {
		rows, next := encoding.Word(index, i*stride, 8), &p.chunks[i+1]
		ended += int64(min(rows, 1<<32))
		next.firstRow, next.continues = ended, encoding.Word(index, i*stride+1, 8) > 0
		if next.continues {
			next.firstRow++
		}
		if next.firstRow < p.chunks[i].firstRow {
			return fault.Corrupt("a page's row index is out of order")
		}
	}
	return nil
}

// lowestRow is the first row that has an entry in the chunk.
func (c chunk) lowestRow() int64 {
	if c.continues {
		return c.firstRow - 1
	}
	return c.firstRow
}

func (p *miniBlockPage) structure() layers { return p.layers }

func (p *miniBlockPage) read(r *leafReading, rows []builder.Span) error {
	r.chunks, r.ranges = r.chunks[:0], r.ranges[:0]
	next, count := 0, len(p.chunks)-1
	for _, span := range rows {
		next += sort.Search(count-next, func(i int) bool { return p.chunks[next+i+1].firstRow > span.Start })
		for ; next < count && p.chunks[next].lowestRow() < span.End; next++ {
			r.chunks = append(r.chunks, next)
			r.ranges = append(r.ranges, store.Range{Offset: p.chunks[next].offset, Length: p.chunks[next+1].offset - p.chunks[next].offset})
		}
	}
	if out := r.path.leaf(); out.Budget.Pooled && len(rows) == 1 && (p.repetition != nil || out.Field.Kind == schema.Bytes) {
		size, _ := p.measure(r, rows[0])
		if err := out.Hint(int64(size)); err != nil {
			return err
		}
	}
	return r.visit(r.bytes, r.ranges, r.path.leaf().Budget, func(i int, data []byte) error {
		this, following := p.chunks[r.chunks[i]], p.chunks[r.chunks[i]+1]
		for len(rows) > 0 && rows[0].End <= this.lowestRow() {
			rows = rows[1:]
		}
		parts, err := p.split(r, data)
		if err != nil {
			return err
		}
		parts.values.Count = int(following.firstValue - this.firstValue)
		r.spans = r.spans[:0]
		if p.repetition == nil {
			err = p.selectValues(r, parts, rows, this.firstRow)
		} else {
			err = p.selectLists(r, parts, rows, this, following)
		}
		if err != nil {
			return err
		}
		return p.appendValues(r, parts.values)
	})
}

type chunkParts struct{ repetition, definition, values encoding.Block }

func (p *miniBlockPage) split(r *leafReading, data []byte) (parts chunkParts, err error) {
	levelKinds := 0
	for _, codec := range [...]encoding.Codec{p.repetition, p.definition} {
		if codec != nil {
			levelKinds++
		}
	}
	pad := func(n int) int { return (n + 7) &^ 7 }
	at := pad(2 + 2*levelKinds + p.wordSize*p.bufferCount)
	if at > len(data) {
		return parts, errShortBuffer
	}
	r.buffers = r.buffers[:0]
	for i := range levelKinds + p.bufferCount {
		size := int(encoding.Word(data[2:], min(i, levelKinds), 2))
		if i >= levelKinds {
			size = int(encoding.Word(data[2+2*levelKinds:], i-levelKinds, p.wordSize))
		}
		if size > len(data)-at {
			return parts, errShortBuffer
		}
		r.buffers, at = append(r.buffers, data[at:at+size]), pad(at+size)
	}
	entries := int(binary.LittleEndian.Uint16(data))
	if p.repetition != nil && p.definition != nil {
		// After a long run of null or empty lists, older writers let the count wrap around, and kept every level.
		held := max(encoding.Capacity(p.repetition, r.buffers[0]), encoding.Capacity(p.definition, r.buffers[1]))
		entries += max(held-entries, 0) &^ math.MaxUint16
	}
	if p.repetition != nil {
		parts.repetition = encoding.Block{Buffers: r.buffers[:1], Count: entries}
	}
	if p.definition != nil {
		parts.definition = encoding.Block{Buffers: r.buffers[levelKinds-1 : levelKinds], Count: entries}
	}
	parts.values.Buffers = r.buffers[levelKinds:]
	return parts, nil
}

// decodeLevels returns nil without a codec.
func decodeLevels(codec encoding.Codec, scratch *builder.Array, block encoding.Block, spans []builder.Span) ([]uint16, error) {
	if codec == nil {
		return nil, nil
	}
	scratch.Reset()
	if err := codec.Append(scratch, block, spans); err != nil {
		return nil, err
	}
	return builder.View[uint16](scratch.Data), nil
}

// selectValues handles a chunk without lists, where entries, values and rows are one and the same.
func (p *miniBlockPage) selectValues(r *leafReading, parts chunkParts, rows []builder.Span, firstRow int64) (err error) {
	count := int64(parts.values.Count)
	for i := 0; i < len(rows) && rows[i].Start < firstRow+count; i++ {
		r.spans = builder.AddSpan(r.spans, max(rows[i].Start-firstRow, 0), min(rows[i].End-firstRow, count))
	}
	if p.definition != nil && parts.definition.Count != parts.values.Count {
		return errLevels
	}
	entries := levels{count: builder.Count(r.spans)}
	if entries.definition, err = decodeLevels(p.definition, &r.definition, parts.definition, r.spans); err != nil {
		return err
	}
	return r.path.unravel(p.layers, entries, r.path.leaf().Len)
}

// selectLists walks a chunk's entries, unravels those of the wanted rows and notes their values.
func (p *miniBlockPage) selectLists(r *leafReading, parts chunkParts, rows []builder.Span, this, following chunk) (err error) {
	entries := levels{count: parts.repetition.Count}
	all := builder.AddSpan(nil, 0, int64(entries.count))
	if entries.repetition, err = decodeLevels(p.repetition, &r.repetition, parts.repetition, all); err != nil {
		return err
	}
	if entries.definition, err = decodeLevels(p.definition, &r.definition, parts.definition, all); err != nil {
		return err
	}
	if entries.count == 0 || (entries.repetition[0] == p.layers.maxRepetition) == this.continues {
		return errLevels
	}
	cursor := levelCursor{layers: p.layers, entries: entries, nextRow: this.firstRow}
	firstValue := r.path.leaf().Len
	for i := 0; i < len(rows) && rows[i].Start < following.firstRow; i++ {
		selected, values := cursor.take(rows[i])
		if err := r.path.unravel(p.layers, selected, firstValue); err != nil {
			return err
		}
		r.spans, firstValue = builder.AddSpan(r.spans, values.Start, values.End), firstValue+values.Len()
	}
	if cursor.seek(maxValues); cursor.nextRow != following.firstRow || cursor.value != int64(parts.values.Count) {
		return errLevels
	}
	return nil
}

func (p *miniBlockPage) appendValues(r *leafReading, block encoding.Block) error {
	out := r.path.leaf()
	if p.dictionary == nil {
		return p.values.Append(out, block, r.spans)
	}
	indexField := schema.Unsigned(p.values.Width())
	if indexField == nil || !p.dictionary.Field.SameShape(out.Field) {
		return fault.Corrupt("a page's dictionary does not fit the type %s", out.Field.Read.Type)
	}
	r.indices.Reset()
	r.indices.Field = indexField
	if err := p.values.Append(&r.indices, block, r.spans); err != nil {
		return err
	}
	return out.Gather(p.dictionary, &r.indices)
}
