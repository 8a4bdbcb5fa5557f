package datafile

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// A format 0.1 file holds batches of rows, with a page per field and batch:
//
//	pages | page table | u32 size, metadata message | i64 its position | u16 major | u16 minor | "LANC"
//
// The page table has an i64 position and an i64 count for each field id from the file's first, and
// within a field for each batch. A page is
//
//	numbers, vectors   the values; booleans as bits
//	strings            count+1 i64 positions in the file, after the bytes that they point to
//	list               offsets into the child's page of the same batch, 64-bit for a large list
//	dictionary         indices into values that the manifest holds
//	struct             nothing
//
// There are no nulls, except that an empty string in a nullable field stands for one.

func (f *File) readBatchMetadata(ctx context.Context, position int64) error {
	data, err := f.readMetadata(ctx, store.Range{Offset: position, Length: f.bytes.Size - position})
	if err != nil {
		return err
	}
	var message pb.BatchMetadata
	if err := pb.DecodePrefixed(data, 0, &message); err != nil {
		return err
	}
	f.pageTable, f.batchStarts = int64(message.GetPageTablePosition()), []int64{0}
	f.ownManifest = int64(message.GetManifestPosition())
	for i, start := range message.GetBatchOffsets() {
		if int64(start) < f.batchStarts[len(f.batchStarts)-1] || (i == 0 && start != 0) {
			return fault.Corrupt("its batches are out of order")
		}
		if i > 0 {
			f.batchStarts = append(f.batchStarts, int64(start))
		}
	}
	return nil
}

// readOwnManifest returns the copy of the schema that a file has, which is empty if it has none.
func (f *File) readOwnManifest(ctx context.Context) (*pb.Manifest, error) {
	own := &pb.Manifest{}
	if f.ownManifest == 0 {
		return own, nil
	}
	data, err := f.readMetadata(ctx, store.Range{Offset: f.ownManifest, Length: f.bytes.Size - f.ownManifest})
	if err != nil {
		return nil, err
	}
	return own, pb.DecodePrefixed(data, 0, own)
}

// batchPage is an entry of the page table.
type batchPage struct{ position, count int64 }

// firstFieldID is where the page table starts. Once that field is replaced, the table's manifest has
// a negative mark in place of its id, and only the file's own schema still has it.
func (r reading) firstFieldID() (int32, error) {
	if first := r.contents.FieldIDs[0]; first >= 0 {
		return first, nil
	}
	return cache.Load(r.ctx, r.bytes.Cache, r.key(cache.FileSchema, 0, 0), func() (int32, int, error) {
		own, err := r.readOwnManifest(r.ctx)
		if err == nil && len(own.GetFields()) != len(r.contents.FieldIDs) {
			err = fault.Unsupported("a format 0.1 file whose first field was replaced is not supported without its own schema")
		}
		if err != nil {
			return 0, 0, err
		}
		return slices.MinFunc(own.GetFields(), func(a, b *pb.Field) int { return cmp.Compare(a.GetId(), b.GetId()) }).GetId(), 0, nil
	})
}

func (r reading) batchPages(field *schema.Field) ([]batchPage, error) {
	first, err := r.firstFieldID()
	if err != nil {
		return nil, err
	}
	size := 16 * int64(len(r.batchStarts)-1)
	entries := store.Range{Offset: r.pageTable + (int64(field.ID)-int64(first))*size, Length: size}
	if entries.Offset < r.pageTable {
		return nil, fault.Corrupt("the manifest lists its fields out of order")
	}
	return cache.Load(r.ctx, r.bytes.Cache, r.key(cache.Column, entries.Offset, 0), func() ([]batchPage, int, error) {
		data, err := r.readMetadata(r.ctx, entries)
		if err != nil {
			return nil, 0, err
		}
		pages := make([]batchPage, size/16)
		for i := range pages {
			pages[i] = batchPage{int64(binary.LittleEndian.Uint64(data[16*i:])), int64(binary.LittleEndian.Uint64(data[16*i+8:]))}
			if !r.bytes.Contains(store.Range{Offset: pages[i].position}) || pages[i].count < 0 || pages[i].count > maxValues {
				return nil, 0, fault.Corrupt("its page table points outside the file")
			}
		}
		return pages, len(data), nil
	})
}

func (r reading) readBatches(rows []builder.Span, out *builder.Array) error {
	if stored := r.batchStarts[len(r.batchStarts)-1]; stored != r.contents.Rows {
		return errRowCount(stored, r.contents.Rows)
	}
	return eachPart(r.batchStarts, rows, func(batch int, rows []builder.Span) error { return r.readBatch(batch, rows, out) })
}

func (r reading) readBatch(batch int, spans []builder.Span, out *builder.Array) error {
	field := out.Field
	switch out.Absent = !r.contents.Holds(field); {
	case out.Absent:
		return nil
	case field.Kind == schema.Null:
		return out.AppendNulls(builder.Count(spans))
	case field.Kind == schema.Struct:
		if err := out.AddStructs(builder.Count(spans)); err != nil {
			return err
		}
		return fault.InParallel(r.ctx, len(out.Children), r.bytes.Workers(), func(_ context.Context, i int) error {
			return r.readBatch(batch, spans, &out.Children[i])
		})
	}
	pages, err := r.batchPages(field)
	if err != nil {
		return err
	}
	page := pages[batch]
	if len(spans) > 0 && spans[len(spans)-1].End > page.count {
		return errShortBuffer
	}
	switch {
	case field.IsDictionary:
		return r.readBatchIndices(page, spans, out)
	case field.Kind == schema.List:
		items, err := r.appendBatchEnds(page, offsetWidth(field), spans, out)
		if err != nil {
			return err
		}
		return r.readBatch(batch, items, &out.Children[0])
	}
	return r.appendPlain(page, spans, field.Declared.Nullable, out)
}

func (r reading) restOfFile(page batchPage) store.Range {
	return store.Range{Offset: page.position, Length: r.bytes.Size - page.position}
}

func (r reading) appendPlain(page batchPage, spans []builder.Span, emptyIsNull bool, out *builder.Array) error {
	switch out.Field.Kind {
	case schema.Bool:
		return r.appendBitmap(r.bytes, r.restOfFile(page), spans, out)
	case schema.FixedList:
		items, err := multiply(spans, out.Field.Dimension, out.Budget)
		if err != nil {
			return err
		}
		out.Len += builder.Count(spans)
		return r.appendPlain(page, items, false, &out.Children[0])
	case schema.Bytes:
		first := out.Len
		bytes, err := r.appendBatchEnds(page, 8, spans, out)
		if err != nil {
			return err
		}
		for i := first; i < out.Len && emptyIsNull; i++ {
			if out.IsEmpty(i) {
				out.SetNull(i)
			}
		}
		return fillBytes(out, func(data *builder.Array) error {
			return r.appendFlat(r.bytes, r.restOfFile(batchPage{}), 1, bytes, data)
		})
	default:
		return r.appendFlat(r.bytes, r.restOfFile(page), out.Field.Width, spans, out)
	}
}

func offsetWidth(list *schema.Field) int {
	if list.Read.Type.ID() == arrow.LARGE_LIST {
		return 8
	}
	return 4
}

func (r reading) appendBatchEnds(page batchPage, width int, spans []builder.Span, out *builder.Array) (items []builder.Span, err error) {
	withEnd := make([]builder.Span, len(spans))
	for i, span := range spans {
		withEnd[i] = builder.Span{Start: span.Start, End: span.End + 1}
	}
	offsets := scratch(schema.Unsigned(width), out)
	if err := r.appendFlat(r.bytes, r.restOfFile(page), width, withEnd, offsets); err != nil {
		return nil, err
	}
	at, file := 0, byteBuffer{r.restOfFile(batchPage{}), true}
	for _, span := range spans {
		for end := at + span.Len(); at < end; at++ {
			if items, err = addItems(items, encoding.Word(offsets.Data, at, width), encoding.Word(offsets.Data, at+1, width), file, out); err != nil {
				return nil, err
			}
		}
		at++
	}
	return items, nil
}

func indexWidth(dictionary *schema.Field) int {
	return dictionary.Declared.Type.(*arrow.DictionaryType).IndexType.(arrow.FixedWidthDataType).Bytes()
}

func (r reading) readBatchIndices(page batchPage, spans []builder.Span, out *builder.Array) error {
	dictionary := r.contents.Dictionaries[out.Field.ID]
	if dictionary == nil {
		return fault.Corrupt("the manifest lacks the dictionary of %q", out.Field.Name)
	}
	indices := scratch(schema.Unsigned(indexWidth(out.Field)), out)
	if err := r.appendPlain(page, spans, false, indices); err != nil {
		return err
	}
	return out.Gather(dictionary, indices)
}

// ReadDictionary decodes a format 0.1 dictionary, which a manifest file holds as one page.
func ReadDictionary(ctx context.Context, manifest []byte, at *pb.DictionaryPosition, field *schema.Field, budget *builder.Budget) (*builder.Array, error) {
	r := reading{File: &File{bytes: store.InMemory(manifest, nil)}, ctx: ctx}
	page := batchPage{at.GetOffset(), at.GetLength()}
	if !r.bytes.Contains(store.Range{Offset: page.position, Length: page.count}) {
		return nil, fault.Corrupt("the dictionary of %q lies outside the manifest", field.Name)
	}
	dictionary := builder.New(field, budget)
	if err := r.appendPlain(page, builder.AddSpan(nil, 0, page.count), true, dictionary); err != nil {
		return nil, err
	}
	return dictionary, dictionary.Complete(int(page.count))
}

// batchBytes is StoredBytes for format 0.1, whose page table has counts and not sizes.
func (r reading) batchBytes(top *schema.Field) (total int64, err error) {
	top.Walk(func(field *schema.Field) {
		if err != nil || r.contents.column(field) < 0 || field.Kind == schema.Struct || field.Kind == schema.Null {
			return
		}
		var pages []batchPage
		pages, err = r.batchPages(field)
		for i := 0; i < len(pages) && err == nil; i++ {
			var size int64
			if size, err = r.pageBytes(field, pages[i]); err == nil && (size < 0 || size > r.bytes.Size) {
				err = fault.Corrupt("a page is larger than the file")
			}
			total += size
		}
	})
	return total, err
}

func (r reading) pageBytes(field *schema.Field, page batchPage) (int64, error) {
	switch {
	case field.IsDictionary:
		return page.count * int64(indexWidth(field)), nil
	case field.Kind == schema.List:
		return page.count * int64(offsetWidth(field)), nil
	case field.Kind == schema.Bool:
		return (page.count + 7) / 8, nil
	case field.Kind == schema.Bytes:
		first, err := r.bytes.Read(r.ctx, store.Range{Offset: page.position, Length: 8})
		if err != nil {
			return 0, err
		}
		return page.position - int64(binary.LittleEndian.Uint64(first)) + 8*(page.count+1), nil
	}
	return page.count * int64(field.Width), nil
}
