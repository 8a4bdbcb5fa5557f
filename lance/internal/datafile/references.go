package datafile

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// This file finds ordinary values without reading them, for fields that are read by reference.

// byteBuffer is where the bytes are that a page's offsets point into.
type byteBuffer struct {
	store.Range
	// verbatim is false where the bytes are compressed, or spread over another column.
	verbatim bool
}

func (b byteBuffer) reference(start, end uint64) (builder.Reference, error) {
	reference := builder.Reference{Form: builder.InRow, Size: int64(end - start)}
	if !b.verbatim {
		return reference, nil
	}
	if end > uint64(b.Length) {
		return reference, errEnds
	}
	reference.Form, reference.Position = builder.InFile, b.Offset+int64(start)
	return reference, nil
}

// byteBuffer looks at the encoding of the bytes of strings.
func (p arrayPage) byteBuffer(e *pb.ArrayEncoding) (_ byteBuffer, err error) {
	flat := cmp.Or(e.GetNullable().GetNone().GetValues(), e).GetFlat()
	if flat == nil || isCompressed(flat) || flat.GetBitsPerValue() != 8 {
		return byteBuffer{}, nil
	}
	buffer, err := p.buffer(flat.GetBuffer())
	return byteBuffer{buffer, true}, err
}

// referToEqualStrings is for strings of one width that are too long to carry.
func referToEqualStrings(buffer byteBuffer, width uint64, spans []builder.Span, out *builder.Array) error {
	if spans[len(spans)-1].End > maxValues/int64(width) {
		return errShortBuffer
	}
	for _, span := range spans {
		for row := uint64(span.Start); row < uint64(span.End); row++ {
			if _, err := addItems(nil, row*width, (row+1)*width, buffer, out); err != nil {
				return err
			}
		}
	}
	return nil
}

// isLargeShared says that a buffer of so many values is better referred to than read.
func isLargeShared(field *schema.Field, buffer store.Range, values uint64) bool {
	return field.ByReference && values > 0 && uint64(buffer.Length)/values > uint64(threshold.CarriedRemote)
}

// referToDictionary reads only the offsets of a dictionary that is not compressed.
func (r reading) referToDictionary(buffer store.Range, count uint64, out *builder.Array) error {
	head := store.Range{Offset: buffer.Offset, Length: min(buffer.Length, encoding.StringsHeadSize(count))}
	if err := out.Budget.Fits(head.Length); err != nil {
		return err
	}
	data, err := r.bytes.Read(r.ctx, head)
	if err != nil {
		return err
	}
	return encoding.EachExtent(data, int(count), func(start, end uint64) error {
		_, err := addItems(nil, start, end, byteBuffer{buffer, true}, out)
		return err
	})
}

// referToScalar reads only the header of a constant page's value.
func (r reading) referToScalar(buffer store.Range) (*builder.Reference, error) {
	head, err := r.bytes.Read(r.ctx, store.Range{Offset: buffer.Offset, Length: min(buffer.Length, scalarHeadSize)})
	if err != nil {
		return nil, err
	}
	value, err := scalarExtent(head, buffer.Length)
	return &builder.Reference{Form: builder.InFile, Position: buffer.Offset + value.Offset, Size: value.Length}, err
}

// canRefer says that the page's values can be found, and sized, by their headers.
func (p *fullZipPage) canRefer(field *schema.Field) bool {
	return field.ByReference && p.lengthSize > 0 && (p.lengthSuffices(field) || encoding.IsFramed(p.values))
}

// lengthSuffices says that a value's stored length is all that is wanted of it.
func (p *fullZipPage) lengthSuffices(field *schema.Field) bool {
	return field.ValidityOnly || encoding.IsVerbatim(p.values)
}

// indexSuffices says that a row's length is all there is to know of it.
func (p *fullZipPage) indexSuffices(r *leafReading) bool {
	return p.layers.maxRepetition == 0 && p.lengthSuffices(r.path.leaf().Field)
}

// readsThrough says that a scan had better read the rows than ask a remote store for each header.
func (p *fullZipPage) readsThrough(r *leafReading) bool {
	return r.bytes.Remote() && !p.indexSuffices(r) && p.data.Length <= p.rows*threshold.RequestWorth
}

// describeStep bounds the rows whose headers, and the gaps between them, are held at once.
const describeStep = 1024

// describe is read for a field that is read by reference.
func (p *fullZipPage) describe(r *leafReading, spans []builder.Span) error {
	rows := make([]builder.Span, 0, min(builder.Count(spans), describeStep))
	for _, span := range spans {
		for row := span.Start; row < span.End; row++ {
			if len(rows) == describeStep {
				if err := p.describeRows(r, rows); err != nil {
					return err
				}
				rows = rows[:0]
			}
			rows = append(rows, builder.Span{Start: row, End: row + 1})
		}
	}
	return p.describeRows(r, rows)
}

func (p *fullZipPage) describeRows(r *leafReading, rows []builder.Span) error {
	stored, err := p.locate(r, rows)
	if err != nil {
		return err
	}
	var heads []store.Range
	var owners []int // the row of each head
	for i, row := range stored {
		if length := p.headLength(r, row.Length); length > 0 {
			heads, owners = append(heads, store.Range{Offset: row.Offset, Length: length}), append(owners, i)
		}
	}
	readAhead := threshold.SmallValue
	if r.bytes.Remote() {
		readAhead = threshold.RemoteGap
	}
	next := 0
	describeNext := func(head []byte) error {
		cursor := r.bytes.Cursor(r.ctx, stored[next], head)
		defer cursor.Close()
		cursor.ReadAhead, next = readAhead, next+1
		return p.unzip(r, &cursor, 1)
	}
	var implied [16]byte
	describeUnread := func(end int) (err error) {
		for next < end && err == nil {
			err = describeNext(p.impliedHead(implied[:], stored[next].Length))
		}
		return err
	}
	err = r.visitReserved(r.bytes, heads, r.path.leaf().Budget, func(i int, head []byte) error {
		if err := describeUnread(owners[i]); err != nil {
			return err
		}
		return describeNext(head)
	})
	if err != nil {
		return err
	}
	return describeUnread(len(stored))
}

// headLength is how much to read of a row of some length. It is 0 where impliedHead will do.
func (p *fullZipPage) headLength(r *leafReading, length int64) int64 {
	carry, prefix := r.path.leaf().Carry(), int64(p.controlSize+p.lengthSize)
	if p.indexSuffices(r) {
		isNull := length == int64(p.controlSize) && p.definitionBits == 1
		if isNull || length == prefix || length-prefix > carry {
			return 0
		}
		return length
	}
	whole := carry + p.headSize() + encoding.FrameOverhead
	if r.bytes.Remote() && p.layers.maxRepetition > 0 || carry == 0 && p.readsThrough(r) {
		whole = max(whole, 4*threshold.RequestWorth)
	}
	if length <= whole {
		return length
	}
	return min(length, p.headSize())
}

// impliedHead writes the control word and the length with which a row of one verbatim value starts.
func (p *fullZipPage) impliedHead(head []byte, length int64) []byte {
	clear(head)
	if length == int64(p.controlSize) {
		head[0] = 1
		return head[:length]
	}
	prefix := p.controlSize + p.lengthSize
	binary.LittleEndian.PutUint64(head[p.controlSize:], uint64(length-int64(prefix)))
	return head[:prefix]
}

// referToValue appends a reference to the next value, unless it is to be carried.
func (p *fullZipPage) referToValue(out *builder.Array, cursor *store.Cursor, length int64) (done bool, err error) {
	reference := builder.Reference{Form: builder.InFile, Position: cursor.Offset(), Size: length}
	if !p.lengthSuffices(out.Field) {
		frame, framed, err := p.frameAt(cursor, length)
		if err != nil || !framed || frame.Length > math.MaxUint32 {
			return false, err
		}
		reference = builder.Reference{Form: builder.InFrame, Position: frame.Offset, Length: uint32(frame.Length), Size: frame.Size}
	}
	if !out.Refers(reference.Size) {
		return false, nil
	}
	cursor.MoveTo(cursor.Offset() + length)
	return true, out.AppendReference(reference)
}
