package datafile

import (
	"context"
	"errors"

	"github.com/lanceql/lanceql/internal/base/pool"
	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// reading is one call's view of a file.
type reading struct {
	*File
	ctx      context.Context
	contents *Contents
}

// visit reads ranges, once it is sure that they fit in memory.
func (r reading) visit(bytes *store.File, ranges []store.Range, budget *builder.Budget, visit func(int, []byte) error) error {
	var total int64
	for _, part := range ranges {
		total += part.Length
	}
	if err := budget.Fits(total); err != nil {
		return err
	}
	return r.visitReserved(bytes, ranges, budget, visit)
}

// visitReserved is visit for ranges whose size the caller has checked.
func (r reading) visitReserved(bytes *store.File, ranges []store.Range, budget *builder.Budget, visit func(int, []byte) error) error {
	if budget.Reservation != nil {
		held := bytes.VisitBytes(ranges)
		if !bytes.Remote() {
			held = pool.Capacity(held)
		}
		if err := budget.Reservation.Use(held); err != nil {
			return err
		}
		defer budget.Reservation.Free(held)
	}
	return bytes.Visit(r.ctx, ranges, func(i int, data []byte) error {
		if err := r.ctx.Err(); err != nil { // a few bytes can take long to decompress
			return err
		}
		return visit(i, data)
	})
}

// cacheBudget bounds what is decoded for the cache.
func (r reading) cacheBudget() *builder.Budget {
	return &builder.Budget{Limit: r.contents.MaxBytes, Context: r.ctx}
}

// loadReserved is cache.Load for what may be large, such as a dictionary. Others may be waiting for
// the load, so it never waits for memory itself: it runs under a limit that was reserved beforehand,
// and starts again with a higher one if that is too low.
func loadReserved[V any](r reading, key cache.Key, budget *builder.Budget, load func(reading) (V, int, error)) (V, error) {
	if value, ok := cache.Get[V](r.bytes.Cache, key); ok {
		return value, nil
	}
	most, limited := r.contents.MaxBytes, *r.contents
	if r.contents = &limited; budget.Reservation != nil {
		limited.MaxBytes = min(most, threshold.UnreservedLoad)
	}
	for reserved := int64(0); ; {
		value, err := cache.Load(r.ctx, r.bytes.Cache, key, func() (V, int, error) { return load(r) })
		budget.Reservation.Free(reserved)
		exceeded, ok := errors.AsType[*builder.LimitError](err)
		if !ok || limited.MaxBytes == most || exceeded.Wanted > most {
			if ok {
				err = &builder.LimitError{Limit: most, Wanted: exceeded.Wanted}
			}
			return value, err
		}
		limited.MaxBytes = min(most, max(2*limited.MaxBytes, exceeded.Wanted+exceeded.Wanted/4))
		reserved = 2 * limited.MaxBytes // the stored bytes, and what they decode to
		if err := budget.Reservation.Use(reserved); err != nil {
			return value, err
		}
	}
}

// appendFlat appends values of width bytes that stand side by side in a buffer.
func (r reading) appendFlat(bytes *store.File, buffer store.Range, width int, spans []builder.Span, out *builder.Array) error {
	if len(spans) == 0 {
		return nil
	}
	if width > 0 && spans[len(spans)-1].End > buffer.Length/int64(width) {
		return errShortBuffer
	}
	room, err := out.Extend(builder.Count(spans), width)
	if err != nil {
		return err
	}
	if len(spans) == 1 {
		return bytes.ReadInto(r.ctx, room, buffer.Offset+spans[0].Start*int64(width))
	}
	ranges, direct := scaled(buffer, width, spans), threshold.DirectRead
	if bytes.Remote() {
		direct = threshold.RemoteMerge
	}
	if int64(len(room)) >= direct*int64(len(ranges)) {
		rooms := make([][]byte, len(ranges))
		for i, part := range ranges {
			rooms[i], room = room[:part.Length], room[part.Length:]
		}
		return fault.InParallel(r.ctx, len(ranges), bytes.Workers(), func(_ context.Context, i int) error { return bytes.ReadInto(r.ctx, rooms[i], ranges[i].Offset) })
	}
	return r.visitReserved(bytes, ranges, out.Budget, func(_ int, data []byte) error {
		room = room[copy(room, data):]
		return nil
	})
}

var errShortBuffer = fault.Corrupt("a page's buffer is too short for its values")

// scaled gives the bytes of spans of values of one width.
func scaled(buffer store.Range, width int, spans []builder.Span) []store.Range {
	ranges := make([]store.Range, len(spans))
	for i, span := range spans {
		ranges[i] = store.Range{Offset: buffer.Offset + span.Start*int64(width), Length: int64(span.Len()) * int64(width)}
	}
	return ranges
}

// appendBitmap appends booleans that are stored as bits.
func (r reading) appendBitmap(bytes *store.File, buffer store.Range, spans []builder.Span, out *builder.Array) error {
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
func multiply(spans []builder.Span, dimension int, budget *builder.Budget) ([]builder.Span, error) {
	if dimension == 1 {
		return spans, nil
	}
	items := make([]builder.Span, len(spans))
	for i, span := range spans {
		if span.End > maxValues/int64(dimension) {
			return nil, errShortBuffer
		}
		items[i] = builder.Span{Start: span.Start * int64(dimension), End: span.End * int64(dimension)}
	}
	return items, budget.Fits(int64(builder.Count(items)))
}

// maxValues bounds the values of a column, so that no arithmetic on their positions overflows.
const maxValues = 1 << 46
