package filewriter

import (
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// arrayEncoder writes a top-level field of format 2.0. All its columns end their pages at the same
// row, so no page of items is shared by two pages of lists.
type arrayEncoder struct {
	w       *Writer
	columns []*arrayColumn // the top-level field's is first
	leaves  int

	firstRow, rows uint64
}

// arrayColumn is the page that one field is filling.
type arrayColumn struct {
	*column
	children []*arrayColumn
	values   values
	valid    []bool
	hasNulls bool
	ends     []int64 // of lists, among the page's items
}

func newArrayEncoder(w *Writer, f *field) *arrayEncoder {
	e := &arrayEncoder{w: w}
	e.add(f)
	return e
}

func (e *arrayEncoder) add(f *field) *arrayColumn {
	c := &arrayColumn{column: e.w.addColumn(f), values: newValues(e.w, f)}
	e.columns = append(e.columns, c)
	if f.IsLeaf() {
		e.leaves++
	} else if f.Kind == schema.Struct {
		// Lance wants exactly one page for a struct, which counts its rows and has no buffers.
		encoding := &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Struct_{Struct: &pb.ArrayEncoding_Struct{}}}
		c.pages = []*pb.ColumnMetadata_Page{{Encoding: e.w.out.slot(arrayEncodingName, encoding)}}
	}
	for _, child := range f.children {
		c.children = append(c.children, e.add(child))
	}
	return c
}

const arrayEncodingName = "/lance.encodings.ArrayEncoding"

func (e *arrayEncoder) appendRow(in *input, row int) error {
	e.rows++
	return e.columns[0].append(in, row)
}

func (c *arrayColumn) append(in *input, i int) error {
	if c.field.Kind == schema.Struct && !c.field.IsLeaf() {
		c.pages[0].Rows++
		for at, child := range c.children {
			if err := child.append(in.children[at], i); err != nil {
				return err
			}
		}
		return nil
	}
	null, memory := in.isNull(i), c.values.w.memory
	c.hasNulls = c.hasNulls || null
	if err := push(memory, &c.valid, !null); err != nil {
		return err
	}
	switch {
	case c.field.Kind == schema.List:
		items := lastOf(c.ends)
		for item, end := in.extent(i); item < end && !null; item++ {
			if err := c.children[0].append(in.children[0], item); err != nil {
				return err
			}
			items++
		}
		return push(memory, &c.ends, items)
	case null:
		return c.values.appendNull()
	}
	return c.values.append(in, i)
}

func lastOf(ends []int64) int64 {
	if len(ends) == 0 {
		return 0
	}
	return ends[len(ends)-1]
}

func (e *arrayEncoder) pending() (size int) {
	for _, c := range e.columns {
		size += c.values.size() + len(c.valid) + 8*len(c.ends)
	}
	return size
}

func (e *arrayEncoder) isFull() bool { return e.pending() >= e.leaves*e.w.pageSize }

func (e *arrayEncoder) flush() error {
	for _, c := range e.columns {
		if len(c.valid) == 0 {
			continue
		}
		p := arrayPage{&e.w.out, &pb.ColumnMetadata_Page{Rows: uint64(len(c.valid)), FirstRow: e.firstRow}}
		p.page.Encoding = p.out.slot(arrayEncodingName, p.write(c))
		if err := e.w.addPage(c.column, p.page); err != nil {
			return err
		}
		c.values.reset()
		c.valid, c.ends, c.hasNulls = c.valid[:0], c.ends[:0], false
	}
	e.firstRow = e.rows
	return nil
}

// arrayPage writes a page's buffers. Each method returns the encoding of what it wrote.
type arrayPage struct {
	out  *output
	page *pb.ColumnMetadata_Page
}

func (p arrayPage) write(c *arrayColumn) *pb.ArrayEncoding {
	v := &c.values
	switch {
	case c.field.Blob == schema.BlobLegacy:
		return p.writeDescriptors(c)
	case c.field.Kind == schema.List:
		ends, adjustment := p.writeEnds(c.ends, c.valid)
		list := &pb.ArrayEncoding_List{Ends: ends, NullAdjustment: adjustment, ItemCount: uint64(lastOf(c.ends))}
		return &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_List_{List: list}}
	case c.field.Kind == schema.Bytes:
		ends, adjustment := p.writeEnds(v.ends, c.valid)
		binary := &pb.ArrayEncoding_Binary{Ends: ends, NullAdjustment: adjustment, Bytes: p.writeFlat(8, func() { p.out.write(v.data) })}
		return &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Binary_{Binary: binary}}
	}
	var validity, itemValidity *pb.ArrayEncoding
	if c.hasNulls {
		validity = p.writeFlat(1, func() { p.out.bitmap(v.count, func(i int) bool { return c.valid[i] }) })
	}
	if v.hasNullItems {
		itemValidity = p.writeFlat(1, func() { v.writeItemValidity(0, v.count) })
	}
	encoding := p.writeFlat(v.itemBits(), func() { v.writePlain(0, v.count) })
	if c.field.Kind == schema.FixedList {
		vectors := &pb.ArrayEncoding_FixedSizeList{Dimension: uint32(c.field.Dimension), Items: nullable(itemValidity, encoding)}
		encoding = &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_FixedSizeList_{FixedSizeList: vectors}}
	}
	return nullable(validity, encoding)
}

func (p arrayPage) writeFlat(bits int, write func()) *pb.ArrayEncoding {
	return flatArray(bits, p.out.buffer(p.page, write))
}

// writeEnds marks a null by adding a number that is above every end.
func (p arrayPage) writeEnds(ends []int64, valid []bool) (_ *pb.ArrayEncoding, nullAdjustment uint64) {
	nullAdjustment = uint64(lastOf(ends)) + 1
	return nullable(nil, p.writeFlat(64, func() {
		for i, end := range ends {
			if valid[i] {
				p.out.word(uint64(end), 8)
			} else {
				p.out.word(uint64(end)+nullAdjustment, 8)
			}
		}
	})), nullAdjustment
}

func (p arrayPage) writeDescriptors(c *arrayColumn) *pb.ArrayEncoding {
	for i, valid := range c.valid {
		if !valid {
			c.values.markLegacyNull(i, 1)
		}
	}
	member := nullable(nil, flatArray(64, 0))
	packed := &pb.ArrayEncoding_PackedStruct{
		Fields: []*pb.ArrayEncoding{member, member},
		Buffer: &pb.ArrayEncoding_Buffer{Index: p.out.buffer(p.page, func() { p.out.write(c.values.data) })},
	}
	return &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_PackedStruct_{PackedStruct: packed}}
}

func flatArray(bits int, buffer uint32) *pb.ArrayEncoding {
	flat := &pb.ArrayEncoding_Flat{BitsPerValue: uint64(bits), Buffer: &pb.ArrayEncoding_Buffer{Index: buffer}}
	return &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Flat_{Flat: flat}}
}

// nullable takes a nil validity for values without nulls.
func nullable(validity, values *pb.ArrayEncoding) *pb.ArrayEncoding {
	n := &pb.ArrayEncoding_Nullable{Nulls: &pb.ArrayEncoding_Nullable_None_{None: &pb.ArrayEncoding_Nullable_None{Values: values}}}
	if validity != nil {
		n.Nulls = &pb.ArrayEncoding_Nullable_Some_{Some: &pb.ArrayEncoding_Nullable_Some{Validity: validity, Values: values}}
	}
	return &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Nullable_{Nullable: n}}
}
