package datafile

import (
	"cmp"
	"context"
	"sort"
	"sync/atomic"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// Measure estimates the bytes that rows of a top-level field decode to, from offsets, row indices,
// chunk tables and a few frame headers. It may stop counting once it has passed limit.
func (f *File) Measure(ctx context.Context, contents *Contents, field *schema.Field, rows builder.Span, limit int64, budget *builder.Budget) (int64, error) {
	contents, err := f.correctedContents(ctx, contents)
	if err != nil {
		return 0, err
	}
	m := measuring{reading: reading{f, ctx, contents}, budget: budget, limit: limit}
	switch f.format {
	case formatBatches:
		err = m.addBatches(field, rows)
	case formatArrays:
		err = m.addArray(field, rows)
	default:
		err = m.addStructural(field, rows)
	}
	return m.total.Load(), err
}

type measuring struct {
	reading
	budget *builder.Budget
	limit  int64
	total  atomic.Int64
}

func (m *measuring) add(bytes float64) { m.total.Add(int64(min(max(bytes, 0), maxValues))) }

// eachPart is the package's eachPart for one span, which skips what follows the limit.
func (m *measuring) eachPart(starts []int64, rows builder.Span, visit func(part int, rows builder.Span) error) error {
	return eachPart(starts, builder.AddSpan(nil, rows.Start, rows.End), func(part int, rows []builder.Span) error {
		if m.total.Load() > m.limit {
			return nil
		}
		return visit(part, rows[0])
	})
}

func (m *measuring) eachChild(field *schema.Field, visit func(*schema.Field) error) error {
	return fault.InParallel(m.ctx, len(field.Children), m.bytes.Workers(), func(_ context.Context, i int) error { return visit(field.Children[i]) })
}

// slotSize is what a value takes apart from its bytes or its items.
func slotSize(field *schema.Field) float64 {
	size, _ := field.RowSize()
	return float64(size)
}

// share is the part of a page that rows are.
func share(rows builder.Span, pageRows int64) float64 { return float64(rows.Len()) / float64(pageRows) }

func (r reading) evenPage() int64 {
	if r.bytes.Remote() {
		return threshold.EvenRemotePage
	}
	return threshold.EvenLocalPage
}

func (m *measuring) addStructural(field *schema.Field, rows builder.Span) error {
	if m.contents.holdsChild(field) {
		if field.Kind == schema.FixedList {
			items, err := multiply([]builder.Span{rows}, field.Dimension, m.budget)
			if err != nil {
				return err
			}
			rows = items[0]
		}
		return m.eachChild(field, func(child *schema.Field) error { return m.addStructural(child, rows) })
	}
	index := m.contents.column(field)
	if index < 0 || !field.IsLeaf() && field.Kind != schema.Struct || field.Kind == schema.Struct && len(field.Children) == 0 {
		return nil
	}
	c, err := m.column(m.ctx, index)
	if err == nil && !field.IsLeaf() {
		field, err = m.asPacked(field)
	}
	if err != nil {
		return err
	}
	leaf := m.startLeaf(path{{field: field, out: builder.New(field, m.budget), stride: 1}})
	defer leaf.release()
	return m.eachPart(c.starts, rows, func(i int, rows builder.Span) error {
		p, err := leaf.page(c, i)
		if err != nil {
			return err
		}
		size, err := p.measure(leaf, rows)
		m.add(size)
		return err
	})
}

func (m *measuring) addArray(field *schema.Field, rows builder.Span) error {
	if m.add(float64(rows.Len()) * 4); field.ByReference {
		m.add(float64(rows.Len()) * slotSize(field))
	}
	if field.Kind == schema.Struct && field.Blob == schema.NotBlob && m.contents.holdsChild(field) {
		return m.eachChild(field, func(child *schema.Field) error { return m.addArray(child, rows) })
	}
	index := m.contents.column(field)
	if _, fixed := field.RowSize(); fixed || index < 0 || field.Kind == schema.Struct {
		m.add(float64(rows.Len()) * (slotSize(field) - 4))
		return nil
	}
	c, err := m.arrayColumn(index)
	if err != nil {
		return err
	}
	return m.eachPart(c.starts, rows, func(i int, rows builder.Span) error {
		p := arrayPage{reading: m.reading, stored: &c.pages[i], source: m.bytes}
		list := c.encodings[i].GetList()
		if list == nil {
			size, err := p.measure(c.encodings[i], field, rows, m.budget)
			m.add(size)
			return err
		}
		items, err := p.itemsOf(list.GetEnds(), list.GetNullAdjustment(), rows)
		if err != nil || field.Kind != schema.List {
			m.add(float64(items.Len()))
			return err
		}
		return m.addArray(field.Children[0], builder.Span{Start: c.firstItems[i] + items.Start, End: c.firstItems[i] + items.End})
	})
}

// measure counts the bytes of strings.
func (p arrayPage) measure(e *pb.ArrayEncoding, field *schema.Field, rows builder.Span, budget *builder.Budget) (float64, error) {
	switch kind := e.GetKind().(type) {
	case *pb.ArrayEncoding_Nullable_:
		return p.measure(cmp.Or(kind.Nullable.GetNone().GetValues(), kind.Nullable.GetSome().GetValues()), field, rows, budget)
	case *pb.ArrayEncoding_Binary_:
		// The adjustment for nulls is one more than the page's bytes.
		total := kind.Binary.GetNullAdjustment()
		if field.ByReference {
			return 0, nil
		}
		if total <= uint64(p.evenPage()) {
			return float64(total) * share(rows, p.stored.rows), nil
		}
		bytes, err := p.itemsOf(kind.Binary.GetEnds(), total, rows)
		return float64(bytes.Len()), err
	case *pb.ArrayEncoding_FixedSizeBinary_:
		return float64(rows.Len()) * float64(kind.FixedSizeBinary.GetByteWidth()), nil
	case *pb.ArrayEncoding_Fsst_:
		if field.ValidityOnly {
			return 0, nil
		}
		size, err := p.measure(kind.Fsst.GetBinary(), field.ByValue(), rows, budget)
		return size * encoding.FSSTExpansion, err
	case *pb.ArrayEncoding_Dictionary_:
		entries := float64(kind.Dictionary.GetItems().GetBinary().GetNullAdjustment())
		return float64(rows.Len()) * sharedSize(field, entries/float64(max(kind.Dictionary.GetItemCount(), 1))), nil
	case *pb.ArrayEncoding_PackedStruct_: // legacy blobs that are read as bytes
		stored := builder.New(schema.StoredLegacyDescriptor, budget.Scratch())
		err := p.appendPacked(kind.PackedStruct, []builder.Span{rows}, stored)
		return payloadBytes(stored), err
	}
	return 0, nil
}

func payloadBytes(descriptors *builder.Array) (total float64) {
	for _, size := range builder.View[uint64](descriptors.Children[1].Data) {
		total += float64(size)
	}
	return total
}

// itemsOf reads where the items of rows start and end.
func (p arrayPage) itemsOf(ends *pb.ArrayEncoding, nullAdjustment uint64, rows builder.Span) (_ builder.Span, err error) {
	if int64(rows.Len()) == p.stored.rows && nullAdjustment <= maxValues {
		return builder.Span{End: max(int64(nullAdjustment)-1, 0)}, nil
	}
	if buffers := p.stored.buffers; p.bytes.Remote() && len(buffers) > 0 && buffers[0].Length <= threshold.RemoteMerge {
		// The cache keeps this one request for all the batches of the page.
		if p.source, err = p.bytes.Hold(p.ctx, buffers[0]); err != nil {
			return builder.Span{}, err
		}
	}
	last := builder.AddSpan(builder.AddSpan(nil, max(rows.Start-1, 0), rows.Start), rows.End-1, rows.End)
	stored := builder.New(schema.Unsigned(8), p.cacheBudget()) // two words are not worth a reservation
	if err := p.append(ends, last, stored); err != nil {
		return builder.Span{}, err
	}
	var bounds [2]uint64
	copy(bounds[2-len(stored.Data)/8:], builder.View[uint64](stored.Data))
	for i := range bounds {
		if bounds[i] >= nullAdjustment {
			bounds[i] -= nullAdjustment
		}
	}
	return spanBetween(bounds[0], bounds[1])
}

func spanBetween(start, end uint64) (builder.Span, error) {
	if start > end || end > maxValues {
		return builder.Span{}, errEnds
	}
	return builder.Span{Start: int64(start), End: int64(end)}, nil
}

func (m *measuring) addBatches(field *schema.Field, rows builder.Span) error {
	var jobs []func() error
	err := m.eachPart(m.batchStarts, rows, func(batch int, rows builder.Span) error {
		jobs = append(jobs, func() error { return m.addBatch(batch, field, rows) })
		return nil
	})
	if err != nil {
		return err
	}
	return fault.InParallel(m.ctx, len(jobs), m.bytes.Workers(), func(_ context.Context, i int) error { return jobs[i]() })
}

func (m *measuring) addBatch(batch int, field *schema.Field, rows builder.Span) error {
	switch _, fixed := field.RowSize(); {
	case m.total.Load() > m.limit:
		return nil
	case fixed || !m.contents.Holds(field) || field.ByReference:
		m.add(float64(rows.Len()) * slotSize(field))
		return nil
	case field.Kind == schema.Struct:
		return m.eachChild(field, func(child *schema.Field) error { return m.addBatch(batch, child, rows) })
	case field.IsDictionary:
		m.add(float64(rows.Len()) * entrySize(field, m.contents.Dictionaries[field.ID]))
		return nil
	case field.Kind == schema.FixedList:
		return nil
	}
	pages, err := m.batchPages(field)
	if err != nil {
		return err
	}
	width := 8
	if field.Kind == schema.List {
		width = offsetWidth(field)
	}
	bounds := builder.New(schema.Unsigned(width), m.cacheBudget())
	both := []builder.Span{{Start: rows.Start, End: rows.Start + 1}, {Start: rows.End, End: rows.End + 1}}
	if err := m.appendFlat(m.bytes, m.restOfFile(pages[batch]), width, both, bounds); err != nil {
		return err
	}
	items, err := spanBetween(encoding.Word(bounds.Data, 0, width), encoding.Word(bounds.Data, 1, width))
	if m.add(float64(rows.Len()) * slotSize(field)); err != nil || items.Len() == 0 {
		return err
	}
	if field.Kind == schema.List {
		return m.addBatch(batch, field.Children[0], items)
	}
	m.add(float64(items.Len()))
	return nil
}

// entrySize is the mean size of a value from a dictionary, which may be nil.
func entrySize(field *schema.Field, dictionary *builder.Array) float64 {
	if dictionary == nil || field.Kind != schema.Bytes {
		return slotSize(field)
	}
	return slotSize(field) + sharedSize(field, float64(len(dictionary.Data))/float64(max(dictionary.Len, 1)))
}

// sharedSize is what a row takes of a value of a dictionary or a constant page.
func sharedSize(field *schema.Field, size float64) float64 {
	if field.ByReference {
		return min(size, float64(threshold.SmallValue))
	}
	return size
}

func (p *legacyBlobPage) measure(r *leafReading, rows builder.Span) (float64, error) {
	outer, out := r.path, r.path.leaf()
	if out.Field.Kind != schema.Bytes || out.Field.ByReference {
		return float64(rows.Len()) * slotSize(out.Field), nil
	}
	stored := scratch(schema.StoredLegacyDescriptor, out)
	r.path = path{{field: out.Field, out: stored, stride: 1}}
	err := r.path.check(p.descriptors.structure())
	if err == nil {
		err = p.descriptors.read(r, []builder.Span{rows})
	}
	r.path = outer
	return payloadBytes(stored), err
}

func (p *constantPage) measure(r *leafReading, rows builder.Span) (float64, error) {
	field, values := r.path.leaf().Field, rows
	if p.checkpoints != nil {
		cursor := p.checkpoints[rows.Start/checkpointRows]
		_, values = cursor.take(rows)
	}
	size := slotSize(field)
	if p.reference != nil {
		size += sharedSize(field, float64(p.reference.Size))
	} else if field.Kind == schema.Bytes {
		size += sharedSize(field, float64(len(p.value)))
	}
	return float64(values.Len()) * size, nil
}

func (p *miniBlockPage) measure(r *leafReading, rows builder.Span) (float64, error) {
	count := len(p.chunks) - 1
	first := p.chunks[sort.Search(count, func(i int) bool { return p.chunks[i+1].firstRow > rows.Start })]
	following := p.chunks[sort.Search(count, func(i int) bool { return p.chunks[i].lowestRow() >= rows.End })]
	field := r.path.leaf().Field
	size := float64(following.firstValue-first.firstValue) * entrySize(field, p.dictionary)
	if _, fixed := field.RowSize(); !fixed && p.dictionary == nil {
		size += float64(following.offset-first.offset) * encoding.Expansion(p.values)
	}
	// Rows that only start or end in these chunks count for little, which errs towards too large.
	return size * min(1, share(rows, max(following.lowestRow()-first.firstRow, 1))), nil
}

func (p *fullZipPage) measure(r *leafReading, rows builder.Span) (float64, error) {
	field := r.path.leaf().Field
	slots := float64(rows.Len()) * slotSize(field)
	refers := p.canRefer(field)
	if !p.hasIndex() || refers && p.layers.maxRepetition == 0 && !p.readsThrough(r) {
		return slots, nil
	}
	stored, err := p.locate(r, []builder.Span{rows})
	if err != nil {
		return 0, err
	}
	expansion := encoding.Expansion(p.values)
	if refers {
		expansion = 1
	} else if encoding.IsFramed(p.values) {
		expansion, err = p.sampleExpansion(r)
	}
	return slots + float64(stored[0].Length)*expansion, err
}

// frameSamples is how many frame headers stand for their page. All of them would cost a read a value.
const frameSamples = 4

func (p *fullZipPage) sampleExpansion(r *leafReading) (float64, error) {
	return cache.Load(r.ctx, r.bytes.Cache, r.key(cache.Expansion, p.data.Offset, p.data.Length), func() (float64, int, error) {
		var rows []builder.Span
		for i, count := int64(0), min(frameSamples, p.rows); i < count; i++ {
			row := (2*i + 1) * p.rows / (2 * count)
			rows = append(rows, builder.Span{Start: row, End: row + 1})
		}
		heads, err := p.locate(r, rows)
		if err != nil {
			return 0, 0, err
		}
		for i := range heads {
			heads[i].Length = min(heads[i].Length, p.headSize())
		}
		stored, decoded := 1.0, 1.0
		err = r.bytes.Visit(r.ctx, heads, func(_ int, head []byte) error {
			if int64(len(head)) == p.headSize() {
				length := encoding.Word(head[p.controlSize:], 0, p.lengthSize)
				if frame, ok := encoding.FrameOf(head[p.controlSize+p.lengthSize:], 0, int64(min(length, maxValues))); ok {
					stored, decoded = stored+float64(length), decoded+float64(frame.Size)
				}
			}
			return nil
		})
		return max(decoded/stored, 1), 8, err
	})
}
