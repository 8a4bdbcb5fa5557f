package datafile

import (
	"context"
	"slices"
	"sync"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// structuralPage is a page of format 2.1 or 2.2, with the metadata that finding its rows takes.
type structuralPage interface {
	// read appends rows, which are relative to the page and within it.
	read(r *leafReading, rows []builder.Span) error
	// measure estimates what read would decode.
	measure(r *leafReading, rows builder.Span) (float64, error)
	structure() layers
	size() int
}

// leafReading is the reading of one leaf column, with buffers that last from chunk to chunk.
type leafReading struct {
	reading
	path path

	scratch                         builder.Budget
	repetition, definition, indices builder.Array
	ranges                          []store.Range
	chunks                          []int
	spans                           []builder.Span
	buffers                         [][]byte
}

var leafReadings = sync.Pool{New: func() any {
	r := &leafReading{}
	for _, v := range []*builder.Array{&r.repetition, &r.definition, &r.indices} {
		v.Init(schema.Unsigned(2), &r.scratch)
	}
	return r
}}

func (r reading) startLeaf(p path) *leafReading {
	leaf := leafReadings.Get().(*leafReading)
	leaf.reading, leaf.path, leaf.scratch.Limit = r, p, r.contents.MaxBytes
	return leaf
}

func (r *leafReading) release() {
	const worthKeeping = 1 << 20
	if r.scratch.Used() < worthKeeping {
		r.reading, r.path = reading{}, nil
		clear(r.buffers[:cap(r.buffers)])
		leafReadings.Put(r)
	}
}

func (r reading) readStructural(rows []builder.Span, out *builder.Array) error {
	if out.Field.IsLeaf() {
		return r.readLeaf(rows, path{{field: out.Field, out: out, stride: 1}})
	}
	leaves, err := r.findLeaves(nil, nil, out)
	if err != nil {
		return err
	}
	return fault.InParallel(r.ctx, len(leaves), r.bytes.Workers(), func(_ context.Context, i int) error { return r.readLeaf(rows, leaves[i]) })
}

// findLeaves collects the paths to the columns under out. The first path through a field gets to
// write its structure, so paths can be read concurrently.
func (r reading) findLeaves(leaves []path, above path, out *builder.Array) ([]path, error) {
	field := out.Field
	here := append(slices.Clip(above), step{field: field, out: out, stride: 1})
	if !r.contents.holdsChild(field) {
		if out.Absent = r.contents.column(field) < 0 || (!field.IsLeaf() && field.Kind != schema.Struct); out.Absent {
			return leaves, nil
		}
		return append(leaves, here), nil
	}
	first := len(leaves)
	for i := range out.Children {
		var err error
		if leaves, err = r.findLeaves(leaves, here, &out.Children[i]); err != nil {
			return nil, err
		}
	}
	out.Absent = len(leaves) == first
	for i, leaf := range leaves[first:] {
		if i > 0 {
			leaf[len(above)].out = nil
		}
		if field.Kind == schema.FixedList {
			if err := leaf[:len(here)].repeat(field.Dimension); err != nil {
				return nil, err
			}
		}
	}
	return leaves, nil
}

// repeat notes that the last step is a fixed-size list of structs.
func (p path) repeat(dimension int) error {
	for i := range p {
		if p[i].stride *= dimension; p[i].stride > 1<<30 {
			return errShortBuffer
		}
	}
	return nil
}

func (r reading) readLeaf(rows []builder.Span, p path) error {
	out := p.leaf()
	c, err := r.column(r.ctx, r.contents.column(out.Field))
	if err != nil {
		return err
	}
	if c.rows() != r.contents.Rows*int64(p[0].stride) {
		return errRowCount(c.rows(), r.contents.Rows*int64(p[0].stride))
	}
	if rows, err = multiply(rows, p[0].stride, out.Budget); err != nil {
		return err
	}
	leaf := r.startLeaf(p)
	defer leaf.release()
	if out.Field.IsLeaf() {
		return leaf.readColumn(c, rows)
	}
	return r.readPacked(out, func() error { return leaf.readColumn(c, rows) })
}

func errRowCount(stored, wanted int64) error {
	return fault.Corrupt("it has %d rows where the manifest says %d", stored, wanted)
}

func (r *leafReading) readColumn(c *column, rows []builder.Span) error {
	whole, out := r.path, r.path.leaf()
	if err := out.Expect(builder.Count(rows)); err != nil {
		return err
	}
	return eachPart(c.starts, rows, func(i int, rows []builder.Span) error {
		p, err := r.page(c, i)
		if err != nil {
			return err
		}
		if r.path, err = whole.fit(p.structure()); err != nil {
			return err
		}
		if out.Field.Blob == schema.NotBlob {
			return p.read(r, rows)
		}
		encoding := schema.BlobV2
		if _, ok := p.(*legacyBlobPage); ok {
			encoding = schema.BlobLegacy
		}
		return r.readDescriptors(out, encoding, func() error { return p.read(r, rows) })
	})
}

func (r *leafReading) page(c *column, i int) (structuralPage, error) {
	unlimited := r.reading
	defer func() { r.reading = unlimited }()
	key := r.key(cache.Page, int64(c.index), int64(i))
	if r.path.leaf().Field.ByReference && c.pages[i].hasLargeBuffer() { // its dictionary or its constant may stay unread
		key.Kind = cache.PageOfReferences
	}
	return loadReserved(r.reading, key, r.path.leaf().Budget, func(limited reading) (structuralPage, int, error) {
		r.reading = limited
		return r.loadPage(&c.pages[i])
	})
}

func (r *leafReading) loadPage(stored *page) (structuralPage, int, error) {
	var layout pb.PageLayout
	if err := pb.DecodeStrict(stored.encoding, &layout); err != nil {
		return nil, 0, err
	}
	p, err := r.newPage(stored, &layout)
	if err != nil {
		return nil, 0, err
	}
	return p, p.size() + 2*len(stored.encoding), nil
}

func (r *leafReading) newPage(stored *page, layout *pb.PageLayout) (structuralPage, error) {
	switch kind := layout.GetKind().(type) {
	case *pb.PageLayout_MiniBlock_:
		return r.newMiniBlockPage(stored, kind.MiniBlock)
	case *pb.PageLayout_FullZip_:
		return r.newFullZipPage(stored, kind.FullZip)
	case *pb.PageLayout_Constant_:
		return r.newConstantPage(stored, kind.Constant)
	case *pb.PageLayout_Blob_:
		l, err := newLayers(kind.Blob.GetLayers())
		if err != nil {
			return nil, err
		}
		if l.maxRepetition > 0 { // the writer loses where the lists start, and cannot read them itself
			return nil, fault.Unsupported("legacy blobs inside a list are not supported from format 2.1")
		}
		descriptors, err := r.newPage(stored, kind.Blob.GetDescriptors())
		return &legacyBlobPage{descriptors, l}, err
	}
	return nil, fault.Corrupt("a page has no layout")
}

// legacyBlobPage is a page of positions and sizes, which has no levels: nulls hide in the positions.
type legacyBlobPage struct {
	descriptors structuralPage
	layers      layers
}

func (p *legacyBlobPage) size() int { return p.descriptors.size() }

func (p *legacyBlobPage) structure() layers { return p.layers }

func (p *legacyBlobPage) read(r *leafReading, rows []builder.Span) error {
	outer, out := r.path, r.path.leaf()
	stored, first := out, out.Len
	if out.Field.Kind == schema.Bytes {
		stored = scratch(schema.StoredLegacyDescriptor, out)
	} else if out.Field != schema.StoredLegacyDescriptor {
		return fault.Corrupt("it holds blobs for the type %s", out.Field.Read.Type)
	}
	firstStored := stored.Len
	r.path = path{outer[len(outer)-1]}
	r.path[0].out = stored
	err := r.path.check(p.descriptors.structure())
	if err == nil {
		err = p.descriptors.read(r, rows)
	}
	if r.path = outer; err == nil && stored != out {
		err = r.appendPayloads(stored, out)
	}
	if err != nil {
		return err
	}
	definition := make([]uint16, out.Len-first)
	eachLegacyNull(stored, firstStored, func(i int, level uint16) {
		// Some writers describe the layers by the first batch alone, so a null can have a level
		// that they do not list. It is then the blob's own.
		i -= firstStored
		if out.SetNull(first + i); level <= p.layers.maxDefinition && i < len(definition) {
			definition[i] = level
		}
	})
	return outer.unravel(p.layers, levels{count: len(definition), definition: definition}, first)
}
