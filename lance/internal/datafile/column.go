package datafile

import (
	"context"
	"slices"
	"sort"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// column is the pages of one column of a 2.x file.
type column struct {
	index  int
	pages  []page
	starts []int64 // each page's first row, and then the row count
}

type page struct {
	rows     int64
	buffers  []store.Range
	encoding []byte // parsed only when the page is read
}

func (p *page) buffer(i int) (store.Range, error) {
	if i < 0 || i >= len(p.buffers) {
		return store.Range{}, fault.Corrupt("a page has %d buffers where buffer %d is wanted", len(p.buffers), i)
	}
	return p.buffers[i], nil
}

func (p *page) hasLargeBuffer() bool {
	return slices.ContainsFunc(p.buffers, func(buffer store.Range) bool { return buffer.Length > threshold.CarriedRemote })
}

func (c *column) rows() int64 { return c.starts[len(c.pages)] }

func (f *File) key(kind cache.Kind, a, b int64) cache.Key {
	return cache.Key{Kind: kind, Owner: f.bytes.Owner, A: a, B: b}
}

func (f *File) column(ctx context.Context, index int) (*column, error) {
	return cache.Load(ctx, f.bytes.Cache, f.key(cache.Column, int64(index), 0), func() (*column, int, error) {
		data, err := f.readListed(ctx, f.columnTable, index)
		if err != nil {
			return nil, 0, err
		}
		var message pb.ColumnMetadata
		if err := pb.Decode(data, &message); err != nil {
			return nil, 0, err
		}
		c := &column{index: index, starts: []int64{0}}
		for _, described := range message.GetPages() {
			p, err := f.parsePage(described)
			if err != nil {
				return nil, 0, err
			}
			if p.rows > maxValues-c.rows() {
				return nil, 0, fault.Corrupt("a column has too many rows")
			}
			c.starts, c.pages = append(c.starts, c.rows()+p.rows), append(c.pages, p)
		}
		return c, len(data) + 100*len(c.pages), nil
	})
}

func (f *File) parsePage(message *pb.ColumnMetadata_Page) (page, error) {
	p := page{rows: int64(message.GetRows()), encoding: message.GetEncoding().GetDirect().GetEncoding().GetValue()}
	if p.rows < 0 || len(message.GetBufferOffsets()) != len(message.GetBufferSizes()) {
		return p, fault.Corrupt("a page's description is malformed")
	}
	for i, offset := range message.GetBufferOffsets() {
		buffer := store.Range{Offset: int64(offset), Length: int64(message.GetBufferSizes()[i])}
		if !f.bytes.Contains(buffer) {
			return p, fault.Corrupt("a page's buffer lies outside the file")
		}
		p.buffers = append(p.buffers, buffer)
	}
	return p, nil
}

// eachPart visits each part that spans touch, with the spans made relative to it. starts has each
// part's first row and then the row count. The slice is reused between visits.
func eachPart(starts []int64, spans []builder.Span, visit func(part int, spans []builder.Span) error) error {
	if len(spans) == 0 {
		return nil
	}
	if last := spans[len(spans)-1].End; last > starts[len(starts)-1] {
		return fault.Corrupt("a column has %d values where %d are wanted", starts[len(starts)-1], last)
	}
	if len(starts) == 2 {
		return visit(0, spans)
	}
	var within []builder.Span
	for at := spans[0].Start; len(spans) > 0; {
		at = max(at, spans[0].Start)
		part := sort.Search(len(starts), func(i int) bool { return starts[i] > at }) - 1
		start, end := starts[part], starts[part+1]
		for within = within[:0]; len(spans) > 0 && spans[0].Start < end; spans = spans[1:] {
			within = builder.AddSpan(within, max(spans[0].Start, start)-start, min(spans[0].End, end)-start)
			if spans[0].End > end {
				break
			}
		}
		if err := visit(part, within); err != nil {
			return err
		}
		at = end
	}
	return nil
}

// PageStarts returns the rows at which any page of a top-level field starts, unsorted. The rows
// between two of them can be read without waiting for another page.
func (f *File) PageStarts(ctx context.Context, contents *Contents, field *schema.Field) ([]int64, error) {
	if f.format == formatBatches {
		return f.batchStarts, nil
	}
	var starts []int64
	err := f.eachColumn(ctx, contents, field, func(c *column) {
		if c.rows() == contents.Rows { // else its rows are the items of a list
			starts = append(starts, c.starts...)
		}
	})
	return starts, err
}

func (f *File) eachColumn(ctx context.Context, contents *Contents, field *schema.Field, visit func(*column)) error {
	contents, err := f.correctedContents(ctx, contents)
	if err != nil {
		return err
	}
	var indices []int
	field.Walk(func(part *schema.Field) {
		if index := contents.column(part); index >= 0 && !slices.Contains(indices, index) {
			indices = append(indices, index)
		}
	})
	for _, index := range indices {
		c, err := f.column(ctx, index)
		if err != nil {
			return err
		}
		visit(c)
	}
	return nil
}

// StoredBytes adds up the pages of a field and its descendants.
func (f *File) StoredBytes(ctx context.Context, contents *Contents, field *schema.Field) (total int64, err error) {
	if f.format == formatBatches {
		return reading{f, ctx, contents}.batchBytes(field)
	}
	err = f.eachColumn(ctx, contents, field, func(c *column) {
		for _, p := range c.pages {
			for _, buffer := range p.buffers {
				total += buffer.Length
			}
		}
	})
	return total, err
}

// description is what a file says of itself.
type description struct {
	fields   []*schema.Field
	metadata map[string][]byte
	rows     int64
}

func (f *File) describe(ctx context.Context) (*description, error) {
	return cache.Load(ctx, f.bytes.Cache, f.key(cache.FileSchema, 0, 0), func() (*description, int, error) {
		data, err := f.readListed(ctx, f.globalTable, 0)
		if err != nil {
			return nil, 0, err
		}
		var message pb.FileDescriptor
		if err := pb.Decode(data, &message); err != nil {
			return nil, 0, err
		}
		// The fields of a blob's descriptor have no ids.
		numbered := slices.DeleteFunc(message.GetSchema().GetFields(), func(field *pb.Field) bool { return field.GetId() < 0 })
		fields, err := schema.Parse(numbered, schema.Options{OfDataFile: true})
		return &description{fields, message.GetSchema().GetMetadata(), int64(message.GetRows())}, 20 * len(data), err
	})
}

// Rows is the file's own count of its rows, for manifests that lack it.
func (f *File) Rows(ctx context.Context) (int64, error) {
	if f.format == formatBatches {
		return f.batchStarts[len(f.batchStarts)-1], nil
	}
	described, err := f.describe(ctx)
	if err != nil {
		return 0, err
	}
	return described.rows, nil
}

// asPacked returns a packed struct with every field that this file stores, in order: a projection
// may want fewer, and the table may have dropped some since.
func (r reading) asPacked(wanted *schema.Field) (*schema.Field, error) {
	described, err := r.describe(r.ctx)
	if err != nil {
		return nil, err
	}
	// A file that was written apart from the table numbers its fields itself, so names come second.
	for _, same := range []func(a, b *schema.Field) bool{
		func(a, b *schema.Field) bool { return a.ID == b.ID },
		func(a, b *schema.Field) bool { return a.Name == b.Name },
	} {
		var stored *schema.Field
		for _, top := range described.fields {
			top.Walk(func(field *schema.Field) {
				if stored == nil && field.Kind == schema.Struct && same(field, wanted) {
					stored = field
				}
			})
		}
		if stored == nil {
			continue
		}
		children := slices.Clone(stored.Children)
		for i, child := range children {
			if at := slices.IndexFunc(wanted.Children, func(w *schema.Field) bool { return same(child, w) }); at >= 0 {
				children[i] = wanted.Children[at]
			} else {
				children[i] = child.Anonymous()
			}
		}
		return wanted.WithChildren(children), nil
	}
	return nil, fault.Corrupt("its schema lacks the packed struct %q", wanted.Name)
}

// readPacked reads a packed struct as the file stores it, and reshapes it to what out wants.
func (r reading) readPacked(out *builder.Array, read func() error) error {
	wanted := out.Field
	stored, err := r.asPacked(wanted)
	if err != nil {
		return err
	}
	out.Init(stored, out.Budget)
	if err := read(); err != nil {
		return err
	}
	out.Project(wanted)
	return nil
}
