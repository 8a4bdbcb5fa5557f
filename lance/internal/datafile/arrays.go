package datafile

import (
	"context"
	"math"
	"slices"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// In format 2.0 every field has a column, laid out much as in Arrow. A struct's is empty, so a struct
// is never null. A list's holds where each list ends among the rows of its child's column.

// unknownRows is the row count of a column under a list.
const unknownRows = -1

// arrayColumn is a column with its pages' encodings parsed.
type arrayColumn struct {
	*column
	encodings []*pb.ArrayEncoding
	// firstItems has, for each page of lists, the number of items before it.
	firstItems []int64
}

func (r reading) arrayColumn(index int) (*arrayColumn, error) {
	return cache.Load(r.ctx, r.bytes.Cache, r.key(cache.Column, int64(index), 1), func() (*arrayColumn, int, error) {
		stored, err := r.column(r.ctx, index)
		if err != nil {
			return nil, 0, err
		}
		c, size, items := &arrayColumn{column: stored}, 0, uint64(0)
		for _, p := range stored.pages {
			encoding := &pb.ArrayEncoding{}
			if err := pb.DecodeStrict(p.encoding, encoding); err != nil {
				return nil, 0, err
			}
			c.encodings, c.firstItems = append(c.encodings, encoding), append(c.firstItems, int64(items))
			if items += min(encoding.GetList().GetItemCount(), maxValues); items >= maxValues {
				return nil, 0, fault.Corrupt("a column's lists have too many items")
			}
			size += 2*len(p.encoding) + 1000
		}
		return c, size, nil
	})
}

func (c *arrayColumn) isList() bool { return len(c.pages) > 0 && c.encodings[0].GetList() != nil }

func (r reading) readArray(rows []builder.Span, out *builder.Array, rowCount int64) error {
	field := out.Field
	if out.Absent = !r.contents.Holds(field); out.Absent {
		return nil
	}
	if field.Kind == schema.Struct && field.Blob == schema.NotBlob && r.contents.holdsChild(field) {
		out.Len = builder.Count(rows)
		return fault.InParallel(r.ctx, len(out.Children), r.bytes.Workers(), func(_ context.Context, i int) error {
			return r.readArray(rows, &out.Children[i], rowCount)
		})
	}
	index := r.contents.column(field)
	if index < 0 {
		return fault.Corrupt("it holds the items of %q and not the list", field.Name)
	}
	c, err := r.arrayColumn(index)
	switch {
	case err != nil:
		return err
	case rowCount != unknownRows && c.rows() != rowCount:
		return errRowCount(c.rows(), rowCount)
	case field.Blob != schema.NotBlob:
		return r.readLegacyBlobs(c, rows, out)
	case field.Kind == schema.Struct:
		return r.readChildlessStruct(c, rows, out)
	case field.Kind == schema.List, field.Kind == schema.Bytes && c.isList():
		return r.readList(c, rows, out)
	}
	return r.readValues(c, rows, out)
}

// readChildlessStruct reads a struct that is packed, or none of whose wanted fields is in this file.
func (r reading) readChildlessStruct(c *arrayColumn, rows []builder.Span, out *builder.Array) error {
	if slices.ContainsFunc(c.encodings, func(e *pb.ArrayEncoding) bool { return e.GetStruct() == nil }) {
		return r.readPacked(out, func() error { return r.readValues(c, rows, out) })
	}
	for i := range out.Children {
		out.Children[i].Absent = true
	}
	out.Len = builder.Count(rows)
	return out.Budget.Charge(int64(out.Len))
}

func (r reading) readLegacyBlobs(c *arrayColumn, rows []builder.Span, out *builder.Array) error {
	return r.readDescriptors(out, schema.BlobLegacy, func() error {
		err := r.readValues(c, rows, out)
		eachLegacyNull(out, 0, func(i int, _ uint16) { out.SetNull(i) })
		return err
	})
}

func (r reading) readValues(c *arrayColumn, rows []builder.Span, out *builder.Array) error {
	if err := out.Expect(builder.Count(rows)); err != nil {
		return err
	}
	return eachPart(c.starts, rows, func(i int, rows []builder.Span) error {
		p, err := r.arrayPage(c, i)
		if err != nil {
			return err
		}
		return p.append(c.encodings[i], rows, out)
	})
}

func (r reading) readList(c *arrayColumn, rows []builder.Span, out *builder.Array) error {
	var items []builder.Span
	err := eachPart(c.starts, rows, func(i int, rows []builder.Span) error {
		list := c.encodings[i].GetList()
		if list == nil {
			return fault.Corrupt("a page of %q does not hold lists", out.Field.Name)
		}
		p, err := r.arrayPage(c, i)
		if err != nil {
			return err
		}
		spans, err := p.appendEnds(list.GetEnds(), list.GetNullAdjustment(), rows, byteBuffer{}, out)
		for _, span := range spans {
			if uint64(span.End) > list.GetItemCount() {
				return errEnds
			}
			items = builder.AddSpan(items, c.firstItems[i]+span.Start, c.firstItems[i]+span.End)
		}
		return err
	})
	if err != nil {
		return err
	}
	if out.Field.Kind == schema.List {
		return r.readArray(items, &out.Children[0], unknownRows)
	}
	// The first 2.0 writers stored a string as a list of bytes, in the next column.
	bytes, err := r.arrayColumn(c.index + 1)
	if err != nil {
		return err
	}
	return fillBytes(out, func(data *builder.Array) error { return r.readValues(bytes, items, data) })
}

var errEnds = fault.Corrupt("a page's offsets are out of order or out of bounds")

// addItems records the next items of a list or of strings, which must come after the earlier ones.
// A string that is left unread is found in buffer.
func addItems(items []builder.Span, start, end uint64, buffer byteBuffer, out *builder.Array) ([]builder.Span, error) {
	if start > end || end > maxValues || (len(items) > 0 && int64(start) < items[len(items)-1].End) {
		return nil, errEnds
	}
	if out.Refers(int64(end - start)) {
		reference, err := buffer.reference(start, end)
		if err != nil {
			return nil, err
		}
		return items, out.AppendReference(reference)
	}
	total := int64(out.LastEnd()) + int64(end-start)
	if total > math.MaxInt32 {
		return nil, out.Budget.Fits(total)
	}
	return builder.AddSpan(items, int64(start), int64(end)), out.AppendEnd(int(total))
}

// fillBytes lets read append the bytes of strings whose ends out already has.
func fillBytes(out *builder.Array, read func(data *builder.Array) error) error {
	data := builder.Array{Field: schema.Unsigned(1), Data: out.Data, Len: len(out.Data), Budget: out.Budget}
	if err := read(&data); err != nil {
		return err
	}
	if out.Data = data.Data; len(out.Data) != out.LastEnd() {
		return errEnds
	}
	return nil
}

func (r reading) arrayPage(c *arrayColumn, i int) (p arrayPage, err error) {
	p = arrayPage{reading: r, stored: &c.pages[i], source: r.bytes}
	if buffers := p.stored.buffers; r.bytes.Remote() && len(buffers) > 1 {
		whole := store.Range{Offset: buffers[0].Offset, Length: buffers[len(buffers)-1].End() - buffers[0].Offset}
		if whole.Length > 0 && whole.Length <= threshold.WholeRemotePage {
			p.source, err = r.bytes.Hold(r.ctx, whole)
		}
	}
	return p, err
}
