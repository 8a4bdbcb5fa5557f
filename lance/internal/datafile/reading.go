package datafile

import (
	"context"

	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/store"
	"github.com/lanceql/lanceql/lance/internal/vector"
)

// reading is one call's view of a file.
type reading struct {
	*File
	ctx      context.Context
	contents *Contents
}

// visit reads ranges, once it is sure that they fit in memory.
func (r reading) visit(bytes *store.File, ranges []store.Range, budget *vector.Budget, visit func(int, []byte) error) error {
	var total int64
	for _, part := range ranges {
		total += part.Length
	}
	if err := budget.Fits(total); err != nil {
		return err
	}
	return bytes.Visit(r.ctx, ranges, func(i int, data []byte) error {
		if err := r.ctx.Err(); err != nil { // a few bytes can take long to decompress
			return err
		}
		return visit(i, data)
	})
}

// appendFlat appends values of width bytes that stand side by side in a buffer.
func (r reading) appendFlat(bytes *store.File, buffer store.Range, width int, spans []vector.Span, out *vector.Vector) error {
	if len(spans) == 0 {
		return nil
	}
	if width > 0 && spans[len(spans)-1].End > buffer.Length/int64(width) {
		return errShortBuffer
	}
	room, err := out.Extend(vector.Count(spans), width)
	if err != nil {
		return err
	}
	if len(spans) == 1 {
		return bytes.ReadInto(r.ctx, room, buffer.Offset+spans[0].Start*int64(width))
	}
	return bytes.Visit(r.ctx, scaled(buffer, width, spans), func(_ int, data []byte) error {
		room = room[copy(room, data):]
		return nil
	})
}

var errShortBuffer = fault.Corrupt("a page's buffer is too short for its values")

// scaled gives the bytes of spans of values of one width.
func scaled(buffer store.Range, width int, spans []vector.Span) []store.Range {
	ranges := make([]store.Range, len(spans))
	for i, span := range spans {
		ranges[i] = store.Range{Offset: buffer.Offset + span.Start*int64(width), Length: int64(span.Len()) * int64(width)}
	}
	return ranges
}

// appendBitmap appends booleans that are stored as bits.
func (r reading) appendBitmap(bytes *store.File, buffer store.Range, spans []vector.Span, out *vector.Vector) error {
	ranges := make([]store.Range, len(spans))
	for i, span := range spans {
		if (span.End+7)/8 > buffer.Length {
			return errShortBuffer
		}
		ranges[i] = store.Range{Offset: buffer.Offset + span.Start/8, Length: (span.End+7)/8 - span.Start/8}
	}
	return r.visit(bytes, ranges, out.Budget, func(i int, data []byte) error {
		return encoding.AppendBits(out, data, int(spans[i].Start%8), spans[i].Len())
	})
}

// multiply turns spans of lists into spans of their items.
func multiply(spans []vector.Span, dimension int, budget *vector.Budget) ([]vector.Span, error) {
	if dimension == 1 {
		return spans, nil
	}
	items := make([]vector.Span, len(spans))
	for i, span := range spans {
		if span.End > maxValues/int64(dimension) {
			return nil, errShortBuffer
		}
		items[i] = vector.Span{Start: span.Start * int64(dimension), End: span.End * int64(dimension)}
	}
	return items, budget.Fits(int64(vector.Count(items)))
}

// maxValues bounds the values of a column, so that no arithmetic on their positions overflows.
const maxValues = 1 << 46
