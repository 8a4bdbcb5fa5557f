package datafile

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// fullZipPage holds large values, each with its levels, so that a row is one run of bytes:
//
//	control word: repetition << definition bits | definition, in 0, 1, 2 or 4 bytes
//	fixed width:     the value, also for a null; nothing for a null or empty list
//	variable width:  length | value; nothing for any null
//
// Unless all rows are one size, a second buffer has each row's offset and then the end, in words of
// 1, 2, 4 or 8 bytes.
type fullZipPage struct {
	layers layers
	values encoding.ValueCodec

	controlSize, definitionBits int
	// lengthSize is 0 for values of one width.
	width, lengthSize int

	rows        int64
	data, index store.Range
	indexWidth  int // 0 without an index
}

func (*fullZipPage) size() int { return 200 }

func (r *leafReading) newFullZipPage(stored *page, layout *pb.PageLayout_FullZip) (_ *fullZipPage, err error) {
	p := &fullZipPage{
		rows:           stored.rows,
		definitionBits: int(layout.GetDefinitionBits()),
		width:          int(layout.GetBitsPerValue() / 8),
		lengthSize:     int(layout.GetBitsPerLength() / 8),
	}
	if p.layers, err = newLayers(layout.GetLayers()); err != nil {
		return nil, err
	}
	if p.values, err = encoding.NewValueCodec(layout.GetValues()); err != nil {
		return nil, err
	}
	if p.data, err = stored.buffer(0); err != nil {
		return nil, err
	}
	if p.controlSize = (int(layout.GetRepetitionBits()) + p.definitionBits + 7) / 8; p.controlSize == 3 {
		p.controlSize = 4
	}
	if len(stored.buffers) > 1 {
		p.index = stored.buffers[1]
		p.indexWidth = int(p.index.Length / (stored.rows + 1))
	}
	isWord := func(size int) bool { return size <= 8 && size&(size-1) == 0 }
	hasLists := p.layers.maxRepetition > 0
	switch {
	case layout.GetBitsPerValue()%8 != 0:
		return nil, fault.Unsupported("full-zip values of %d bits are not supported", layout.GetBitsPerValue())
	case layout.GetRepetitionBits() > 16 || p.definitionBits > 16 || hasLists != (layout.GetRepetitionBits() > 0),
		!isWord(p.lengthSize) || !isWord(p.indexWidth),
		p.indexWidth == 0 && (hasLists || p.lengthSize > 0):
		return nil, fault.Corrupt("a full-zip page's description contradicts itself")
	}
	if p.controlSize == 0 && p.layers.maxDefinition > 0 && stored.rows > 0 {
		if err := p.findUndeclaredControl(r, stored.rows); err != nil {
			return nil, err
		}
	}
	if stride := int64(p.controlSize + p.width); !hasLists && p.lengthSize == 0 && !isProduct(p.data.Length, stored.rows, stride) {
		return nil, fault.Corrupt("a page of %d values of %d bytes is %d bytes long", stored.rows, stride, p.data.Length)
	}
	return p, nil
}

// isProduct is total == count*size, without an overflow.
func isProduct(total, count, size int64) bool {
	return total == 0 && size == 0 || size > 0 && total%size == 0 && total/size == count
}

// findUndeclaredControl is for a page that could have nulls and has none. Writers up to Lance 11 may
// put a zero byte before each of its values, and still say that it has no control words.
func (p *fullZipPage) findUndeclaredControl(r *leafReading, rows int64) error {
	if p.lengthSize == 0 {
		if isProduct(p.data.Length, rows, int64(1+p.width)) {
			p.controlSize = 1
		}
		return nil
	}
	first, err := p.locate(r, []builder.Span{{End: 1}})
	if err != nil || first[0].Length <= int64(p.lengthSize) {
		return err
	}
	head, err := r.bytes.Read(r.ctx, store.Range{Offset: first[0].Offset, Length: int64(p.lengthSize)})
	if err == nil && encoding.Word(head, 0, p.lengthSize) != uint64(first[0].Length)-uint64(p.lengthSize) {
		p.controlSize = 1
	}
	return err
}

func (p *fullZipPage) structure() layers { return p.layers }

func (p *fullZipPage) read(r *leafReading, rows []builder.Span) (err error) {
	out := r.path.leaf()
	if p.lengthSize == 0 && p.controlSize == 0 && encoding.IsPlain(p.values) {
		if err := r.path.unravel(p.layers, levels{count: builder.Count(rows)}, out.Len); err != nil {
			return err
		}
		return r.appendFlat(r.bytes, p.data, p.width, rows, out)
	}
	if p.canRefer(out.Field) {
		return p.describe(r, rows)
	}
	var ranges []store.Range
	if p.hasIndex() {
		if ranges, err = p.locate(r, rows); err != nil {
			return err
		}
	} else {
		ranges = scaled(p.data, p.controlSize+p.width, rows)
	}
	var stored int64
	for _, part := range ranges {
		stored += part.Length
	}
	if err := p.makeRoom(r, stored); err != nil {
		return err
	}
	streamed := threshold.LocalMerge
	if r.bytes.Remote() {
		streamed = threshold.RemoteStream
	}
	for len(ranges) > 0 && err == nil {
		n := slices.IndexFunc(ranges, func(part store.Range) bool { return part.Length > streamed })
		switch {
		case n == 0:
			n, err = 1, p.stream(r, ranges[0], rows[0].Len())
		case n < 0:
			n = len(ranges)
			fallthrough
		default:
			err = r.visitReserved(r.bytes, ranges[:n], out.Budget, func(i int, data []byte) error {
				cursor := r.bytes.Cursor(r.ctx, ranges[i], data)
				return p.unzip(r, &cursor, rows[i].Len())
			})
		}
		ranges, rows = ranges[n:], rows[n:]
	}
	return err
}

// hasIndex says that rows differ in size.
func (p *fullZipPage) hasIndex() bool { return p.lengthSize > 0 || p.layers.maxRepetition > 0 }

// headSize is how much of a row says how large its first value is, once decoded.
func (p *fullZipPage) headSize() int64 {
	return int64(p.controlSize + p.lengthSize + encoding.FramePrefix)
}

// makeRoom refuses stored bytes that are over the budget, and sizes the result for the others.
func (p *fullZipPage) makeRoom(r *leafReading, stored int64) (err error) {
	out := r.path.leaf()
	if err := out.Budget.Fits(max(0, stored-int64(out.Size()-out.Filled()))); err != nil || !p.hasIndex() {
		return err
	}
	expansion := 1.0
	if out.Budget.Pooled { // a scan, which has measured the page
		if expansion = encoding.Expansion(p.values); encoding.IsFramed(p.values) {
			expansion, err = p.sampleExpansion(r)
		}
	}
	if err != nil {
		return err
	}
	return out.Hint(int64(float64(stored) * expansion))
}

// stream unzips a long run of rows without holding it.
func (p *fullZipPage) stream(r *leafReading, stored store.Range, rows int) error {
	cursor := r.bytes.Cursor(r.ctx, stored, nil)
	defer cursor.Close()
	if cursor.ReadAhead = threshold.LocalMerge / 2; r.bytes.Remote() {
		cursor.Stream(stored.Length)
	} else if stored.Length/int64(rows) >= threshold.DirectRead && p.layers.maxRepetition == 0 {
		cursor.ReadAhead = 64 // the headers alone, so that the values bypass the buffer
	}
	reservation := r.path.leaf().Budget.Reservation
	if err := reservation.Use(threshold.LocalMerge); err != nil {
		return err
	}
	defer reservation.Free(threshold.LocalMerge)
	return p.unzip(r, &cursor, rows)
}

func (p *fullZipPage) locate(r *leafReading, rows []builder.Span) ([]store.Range, error) {
	blockSize := threshold.LocalIndexBlock
	if r.bytes.Remote() {
		blockSize = threshold.RemoteIndexBlock
	}
	perBlock := blockSize / int64(p.indexWidth)
	r.chunks = r.chunks[:0]
	for _, span := range rows {
		for _, row := range [...]int64{span.Start, span.End} {
			if block := int(row / perBlock); len(r.chunks) == 0 || r.chunks[len(r.chunks)-1] != block {
				r.chunks = append(r.chunks, block)
			}
		}
	}
	blocks := make([][]byte, len(r.chunks))
	err := fault.InParallel(r.ctx, len(blocks), r.bytes.Workers(), func(_ context.Context, i int) (err error) {
		start := int64(r.chunks[i]) * blockSize
		block := store.Range{Offset: p.index.Offset + start, Length: min(blockSize, p.index.Length-start)}
		blocks[i], err = cache.Load(r.ctx, r.bytes.Cache, r.key(cache.RowIndexBlock, block.Offset, block.Length), func() ([]byte, int, error) {
			data, err := r.bytes.Read(r.ctx, block)
			return data, len(data), err
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	block := 0
	offsetOf := func(row int64) uint64 {
		if r.chunks[block] != int(row/perBlock) {
			block++
		}
		return encoding.Word(blocks[block], int(row%perBlock), p.indexWidth)
	}
	ranges := make([]store.Range, len(rows))
	for i, span := range rows {
		start, end := offsetOf(span.Start), offsetOf(span.End)
		if start > end || end > uint64(p.data.Length) {
			return nil, fault.Corrupt("a page's row index points outside it")
		}
		ranges[i] = store.Range{Offset: p.data.Offset + int64(start), Length: int64(end - start)}
	}
	return ranges, nil
}

// unzip appends the rows that a cursor has left, which must be exactly that many.
func (p *fullZipPage) unzip(r *leafReading, cursor *store.Cursor, rows int) error {
	out := r.path.leaf()
	firstValue, entries := out.Len, levels{}
	r.repetition.Reset()
	r.definition.Reset()
	for started := 0; cursor.Remaining() > 0 || started < rows; entries.count++ {
		var repetition, definition uint16
		if p.controlSize > 0 {
			control, err := nextWord(cursor, p.controlSize)
			if err != nil {
				return err
			}
			repetition, definition = uint16(control>>p.definitionBits), uint16(control&(1<<p.definitionBits-1))
			r.repetition.Data = binary.LittleEndian.AppendUint16(r.repetition.Data, repetition)
			r.definition.Data = binary.LittleEndian.AppendUint16(r.definition.Data, definition)
		}
		if repetition == p.layers.maxRepetition {
			started++
		}
		if started == 0 || started > rows {
			return errLevels
		}
		if p.layers.hasValue(definition) {
			if err := p.appendValue(out, cursor, definition); err != nil {
				return err
			}
		}
	}
	if p.layers.maxRepetition > 0 {
		entries.repetition = builder.View[uint16](r.repetition.Data)
	}
	entries.definition = builder.View[uint16](r.definition.Data)
	return r.path.unravel(p.layers, entries, firstValue)
}

func nextWord(cursor *store.Cursor, size int) (uint64, error) {
	if cursor.Remaining() < int64(size) {
		return 0, errShortBuffer
	}
	data, err := cursor.Next(int64(size))
	if err != nil {
		return 0, err
	}
	return encoding.Word(data, 0, size), nil
}

func (p *fullZipPage) appendValue(out *builder.Array, cursor *store.Cursor, definition uint16) (err error) {
	length := uint64(p.width)
	if p.lengthSize > 0 {
		if definition > 0 {
			return out.AppendBlanks(1)
		}
		if length, err = nextWord(cursor, p.lengthSize); err != nil {
			return err
		}
	}
	if length > uint64(cursor.Remaining()) {
		return errShortBuffer
	}
	if p.canRefer(out.Field) {
		if done, err := p.referToValue(out, cursor, int64(length)); done || err != nil {
			return err
		}
	}
	if err := p.decodeValue(out, cursor, int64(length)); err != nil {
		return err
	}
	return out.DropLarge()
}

// decodeValue reads a large value straight into out where it can.
func (p *fullZipPage) decodeValue(out *builder.Array, cursor *store.Cursor, length int64) error {
	if encoding.IsVerbatim(p.values) {
		return out.AppendFrom(cursor, length)
	}
	frame, framed, err := p.frameAt(cursor, length)
	if err != nil {
		return err
	}
	unread := length > cursor.Buffered()
	if framed && (frame.Size > threshold.Uninterrupted || unread && frame.SavesNothing() && length >= threshold.DirectRead) {
		if before := cursor.ReadAhead; !frame.SavesNothing() { // its blocks may be small
			cursor.ReadAhead = threshold.LocalMerge / 2
			defer func() { cursor.ReadAhead = before }()
		}
		stream := encoding.NewFrameReader(cursor, frame, frame.Size, out.Budget)
		defer stream.Close()
		if err := stream.Start(0); err != nil {
			return err
		}
		err := out.AppendFrom(stream, frame.Size)
		cursor.MoveTo(frame.Offset + frame.Length)
		return err
	}
	if unread && length > threshold.LocalMerge {
		if err := out.Budget.Borrow(length); err != nil {
			return err
		}
		defer out.Budget.Return(length)
	}
	value, err := cursor.Next(length)
	if err != nil {
		return err
	}
	return p.values.AppendValue(out, value)
}

// frameAt looks at the value of length bytes that is next.
func (p *fullZipPage) frameAt(cursor *store.Cursor, length int64) (frame encoding.Frame, ok bool, err error) {
	if length < encoding.FramePrefix || !encoding.IsFramed(p.values) {
		return frame, false, nil
	}
	head, err := cursor.Peek(encoding.FramePrefix)
	frame, ok = encoding.FrameOf(head, cursor.Offset(), length)
	return frame, ok, err
}
