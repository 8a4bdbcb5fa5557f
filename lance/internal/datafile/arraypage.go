package datafile

import (
	"bytes"
	"cmp"

	"github.com/lanceql/lanceql/internal/base/pool"
	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// arrayPage reads one page of format 2.0, whose encoding is a tree with buffers at its leaves.
type arrayPage struct {
	reading
	stored *page
	source *store.File
	// inDictionary is set while a dictionary loads, when another would wait for that one for ever.
	inDictionary bool
}

func (p arrayPage) append(e *pb.ArrayEncoding, spans []builder.Span, out *builder.Array) error {
	if len(spans) == 0 {
		return nil
	}
	switch kind := e.GetKind().(type) {
	case *pb.ArrayEncoding_Flat_:
		return p.appendBuffer(kind.Flat, spans, out)
	case *pb.ArrayEncoding_Nullable_:
		return p.appendNullable(kind.Nullable, spans, out)
	case *pb.ArrayEncoding_FixedSizeList_:
		return p.appendFixedLists(kind.FixedSizeList, spans, out)
	case *pb.ArrayEncoding_Binary_:
		if out.Field == schema.StoredLegacyDescriptor {
			return p.describeBinary(kind.Binary, spans, out)
		}
		return p.appendBinary(kind.Binary, spans, out)
	case *pb.ArrayEncoding_FixedSizeBinary_:
		return p.appendEqualStrings(kind.FixedSizeBinary, spans, out)
	case *pb.ArrayEncoding_Dictionary_:
		return p.appendDictionary(kind.Dictionary, spans, out)
	case *pb.ArrayEncoding_Fsst_:
		return p.appendFSST(kind.Fsst, spans, out)
	case *pb.ArrayEncoding_PackedStruct_:
		if out.Field.Kind == schema.Bytes {
			return p.appendBlobsAsBytes(kind.PackedStruct, spans, out)
		}
		return p.appendPacked(kind.PackedStruct, spans, out)
	}
	return fault.Corrupt("a page's encoding does not fit the type %s", out.Field.Read.Type)
}

func (p arrayPage) buffer(reference *pb.ArrayEncoding_Buffer) (store.Range, error) {
	if reference.GetOwner() != 0 {
		return store.Range{}, fault.Unsupported("buffers that pages share are not supported")
	}
	return p.stored.buffer(int(reference.GetIndex()))
}

func (p arrayPage) appendBuffer(flat *pb.ArrayEncoding_Flat, spans []builder.Span, out *builder.Array) error {
	buffer, err := p.buffer(flat.GetBuffer())
	if err != nil {
		return err
	}
	codec, err := encoding.NewFlat(flat.GetBitsPerValue())
	if err != nil {
		return err
	}
	source := p.source
	if isCompressed(flat) {
		if source, err = p.inflate(buffer, flat.GetCompression().GetScheme(), out.Budget); err != nil {
			return err
		}
		buffer = store.Range{Length: source.Size}
	}
	if flat.GetBitsPerValue() == 1 {
		return p.appendBitmap(source, buffer, spans, out)
	}
	return p.appendFlat(source, buffer, codec.Width(), spans, out)
}

func isCompressed(flat *pb.ArrayEncoding_Flat) bool {
	scheme := flat.GetCompression().GetScheme()
	return scheme != "" && scheme != "none"
}

// inflate caches a buffer that was compressed whole, since any one value needs all of it.
func (p arrayPage) inflate(buffer store.Range, scheme string, budget *builder.Budget) (*store.File, error) {
	compression, ok := map[string]encoding.Compression{"zstd": encoding.Zstandard, "lz4": encoding.LZ4}[scheme]
	if !ok {
		return nil, fault.Unsupported("the compression scheme %q is not supported", scheme)
	}
	return loadReserved(p.reading, p.key(cache.Inflated, buffer.Offset, buffer.Length), budget, func(r reading) (inflated *store.File, size int, err error) {
		budget := r.cacheBudget()
		if !p.source.Remote() || buffer.Length > threshold.RemoteMerge { // which the cache would not keep for a second try
			head, err := p.source.Read(p.ctx, store.Range{Offset: buffer.Offset, Length: min(buffer.Length, encoding.FramePrefix)})
			if err = cmp.Or(err, budget.Fits(compression.StatedSize(head, buffer.Length))); err != nil {
				return nil, 0, err
			}
		}
		err = p.visit(p.source, []store.Range{buffer}, budget, func(_ int, data []byte) error {
			plain, err := compression.Inflate(data, budget)
			if size = len(plain); size < cap(plain) { // the cache keeps no spare room
				defer pool.Put(plain)
				plain = bytes.Clone(plain)
			}
			inflated = store.InMemory(plain, p.bytes.Cache)
			return err
		})
		return inflated, size, err
	})
}

// scratch returns an array for what is decoded on the way to out.
func scratch(field *schema.Field, out *builder.Array) *builder.Array {
	return builder.New(field, out.Budget.Scratch())
}

func (p arrayPage) appendNullable(nullable *pb.ArrayEncoding_Nullable, spans []builder.Span, out *builder.Array) error {
	if nullable.GetAll() != nil {
		return out.AppendNulls(builder.Count(spans))
	}
	some := nullable.GetSome()
	if some == nil {
		return p.append(nullable.GetNone().GetValues(), spans, out)
	}
	validity := scratch(schema.Unsigned(1), out)
	if err := p.append(some.GetValidity(), spans, validity); err != nil {
		return err
	}
	for i, valid := range validity.Data {
		if valid == 0 {
			out.SetNull(out.Len + i)
		}
	}
	return p.append(some.GetValues(), spans, out)
}

func (p arrayPage) appendFixedLists(list *pb.ArrayEncoding_FixedSizeList, spans []builder.Span, out *builder.Array) error {
	if out.Field.Kind != schema.FixedList || out.Field.Dimension != int(list.GetDimension()) {
		return fault.Corrupt("it holds vectors of %d for the type %s", list.GetDimension(), out.Field.Read.Type)
	}
	items, err := multiply(spans, out.Field.Dimension, out.Budget)
	if err != nil {
		return err
	}
	out.Len += builder.Count(spans)
	return p.append(list.GetItems(), items, &out.Children[0])
}

// appendEnds appends lists or strings without their items, and returns where those are. The page has
// a u64 end for each, with nullAdjustment added for a null.
func (p arrayPage) appendEnds(e *pb.ArrayEncoding, nullAdjustment uint64, spans []builder.Span, buffer byteBuffer, out *builder.Array) (items []builder.Span, err error) {
	withPrevious := make([]builder.Span, len(spans))
	for i, span := range spans {
		withPrevious[i] = builder.Span{Start: max(span.Start-1, 0), End: span.End}
	}
	stored := scratch(schema.Unsigned(8), out)
	if err := p.append(e, withPrevious, stored); err != nil {
		return nil, err
	}
	ends := builder.View[uint64](stored.Data)
	if len(ends) != builder.Count(withPrevious) {
		return nil, errEnds
	}
	next := func() (end uint64, null bool) {
		end, ends = ends[0], ends[1:]
		if end >= nullAdjustment {
			return end - nullAdjustment, true
		}
		return end, false
	}
	for _, span := range spans {
		var start uint64
		if span.Start > 0 {
			start, _ = next()
		}
		for range span.Len() {
			end, null := next()
			if null {
				out.SetNull(out.Len)
			}
			if items, err = addItems(items, start, end, buffer, out); err != nil {
				return nil, err
			}
			start = end
		}
	}
	return items, nil
}

func (p arrayPage) appendBinary(binary *pb.ArrayEncoding_Binary, spans []builder.Span, out *builder.Array) error {
	if err := out.Require(schema.Bytes); err != nil {
		return err
	}
	buffer, err := p.byteBuffer(binary.GetBytes())
	if err != nil {
		return err
	}
	items, err := p.appendEnds(binary.GetEnds(), binary.GetNullAdjustment(), spans, buffer, out)
	if err != nil {
		return err
	}
	return fillBytes(out, func(data *builder.Array) error { return p.append(binary.GetBytes(), items, data) })
}

// appendEqualStrings reads strings that all have one length, and so need no offsets.
func (p arrayPage) appendEqualStrings(fixed *pb.ArrayEncoding_FixedSizeBinary, spans []builder.Span, out *builder.Array) error {
	width := int(fixed.GetByteWidth())
	if err := out.Require(schema.Bytes); err != nil {
		return err
	}
	if flat := fixed.GetBytes().GetFlat(); out.Refers(int64(width)) && flat.GetBitsPerValue() == 8*uint64(width) {
		buffer, err := p.buffer(flat.GetBuffer())
		if err != nil {
			return err
		}
		return referToEqualStrings(byteBuffer{buffer, !isCompressed(flat)}, uint64(width), spans, out)
	}
	values := scratch(&schema.Field{Kind: schema.Fixed, Width: width, Read: out.Field.Read}, out)
	err := p.append(fixed.GetBytes(), spans, values)
	for i := 0; i < values.Len && err == nil; i++ {
		if values.IsNull(i) {
			out.SetNull(out.Len)
		}
		if err = out.AppendBytes(values.Data[i*width:][:width]); err == nil {
			err = out.DropLarge()
		}
	}
	return err
}

func (p arrayPage) appendFSST(fsst *pb.ArrayEncoding_Fsst, spans []builder.Span, out *builder.Array) error {
	if out.Field.ValidityOnly {
		return p.append(fsst.GetBinary(), spans, out)
	}
	table, err := encoding.NewFSST(fsst.GetSymbolTable())
	if err == nil {
		err = out.Require(schema.Bytes)
	}
	if err != nil {
		return err
	}
	codes := scratch(out.Field.ByValue(), out)
	if err = p.append(fsst.GetBinary(), spans, codes); err == nil {
		err = out.Hint(int64(float64(len(codes.Data)) * encoding.FSSTExpansion))
	}
	for i := 0; i < codes.Len && err == nil; i++ {
		if codes.IsNull(i) {
			out.SetNull(out.Len)
		}
		if err = table.AppendValue(out, codes.Value(i)); err == nil {
			err = out.DropLarge()
		}
	}
	return err
}

// appendDictionary reads indices into a page's own dictionary. Where the writer chose to make one,
// and the column's type did not ask for it, index 0 is null and the values count from 1.
func (p arrayPage) appendDictionary(e *pb.ArrayEncoding_Dictionary, spans []builder.Span, out *builder.Array) error {
	indexField := schema.Unsigned(int(flatBits(e.GetIndices()) / 8))
	if indexField == nil || len(p.stored.buffers) == 0 || p.inDictionary {
		return fault.Corrupt("a page's dictionary is malformed")
	}
	key := p.key(cache.Page, p.stored.buffers[0].Offset, int64(out.Field.ID))
	dictionary, err := loadReserved(p.reading, key, out.Budget, func(r reading) (*builder.Array, int, error) {
		reserved := 1
		if out.Field.IsDictionary {
			reserved = 0
		}
		decoded, err := r.decodeDictionary(out.Field.ByValue(), uint64(e.GetItemCount())+uint64(reserved), func(entries *builder.Array) error {
			if err := entries.AppendNulls(reserved); err != nil {
				return err
			}
			items := p
			items.reading, items.inDictionary = r, true
			return items.append(e.GetItems(), builder.AddSpan(nil, 0, int64(e.GetItemCount())), entries)
		})
		if err != nil {
			return nil, 0, err
		}
		return decoded, decoded.Size(), nil
	})
	if err != nil {
		return err
	}
	if !dictionary.Field.SameShape(out.Field) {
		return fault.Corrupt("a page's dictionary does not fit the type %s", out.Field.Read.Type)
	}
	indices := scratch(indexField, out)
	if err := p.append(e.GetIndices(), spans, indices); err != nil {
		return err
	}
	for i := 0; i < indices.Len && indices.HasNulls(); i++ {
		if indices.IsNull(i) {
			out.SetNull(out.Len + i)
		}
	}
	return out.Gather(dictionary, indices)
}

// flatBits finds the width of integers that may be wrapped as nullable.
func flatBits(e *pb.ArrayEncoding) uint64 {
	switch nullable := e.GetNullable(); {
	case nullable == nil:
		return e.GetFlat().GetBitsPerValue()
	case nullable.GetSome() != nil:
		return flatBits(nullable.GetSome().GetValues())
	case nullable.GetNone() != nil:
		return flatBits(nullable.GetNone().GetValues())
	}
	return 8 // all null, so any width will do
}

func (p arrayPage) appendPacked(packed *pb.ArrayEncoding_PackedStruct, spans []builder.Span, out *builder.Array) error {
	buffer, err := p.buffer(packed.GetBuffer())
	if err != nil {
		return err
	}
	widths, stride := make([]int, len(out.Children)), 0
	for i := range out.Children {
		widths[i] = out.Children[i].Field.Width
		stride += widths[i]
	}
	if len(packed.GetFields()) != len(widths) || stride == 0 || spans[len(spans)-1].End > buffer.Length/int64(stride) {
		return fault.Corrupt("a page of packed structs does not fit the type %s", out.Field.Read.Type)
	}
	return p.visit(p.source, scaled(buffer, stride, spans), out.Budget, func(i int, rows []byte) error {
		return encoding.AppendPackedRows(out, widths, rows, spans[i].Len())
	})
}
