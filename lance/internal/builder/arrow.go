package builder

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/lance/internal/schema"
)

func (v *Array) nullCount() (n int) {
	if v.Field.Kind == schema.Null { // marked or not
		return v.Len
	}
	for _, b := range v.nulls {
		n += bits.OnesCount8(b)
	}
	return n
}

func (v *Array) validity() (*memory.Buffer, int) {
	nulls := v.nullCount()
	if nulls == 0 {
		return nil, 0
	}
	bitmap := make([]byte, (v.Len+7)/8)
	copy(bitmap, v.nulls)
	for i := range bitmap {
		bitmap[i] = ^bitmap[i]
	}
	return memory.NewBufferBytes(bitmap), nulls
}

func (v *Array) offsets(dataType arrow.DataType) *memory.Buffer {
	switch dataType.ID() {
	case arrow.LARGE_STRING, arrow.LARGE_BINARY, arrow.LARGE_LIST:
		wide := make([]int64, len(v.Ends))
		for i, end := range v.Ends {
			wide[i] = int64(end)
		}
		return memory.NewBufferBytes(arrow.GetBytes(wide))
	default:
		return memory.NewBufferBytes(arrow.GetBytes(v.Ends))
	}
}

func (v *Array) values() *memory.Buffer {
	if v.Field.Kind == schema.Bool {
		packed := make([]byte, (v.Len+7)/8)
		for i, value := range v.Data {
			packed[i/8] |= (value & 1) << (i % 8)
		}
		return memory.NewBufferBytes(packed)
	}
	if v.Budget.Pooled {
		return memory.NewBufferWithAllocator(v.Data, recycler{})
	}
	return memory.NewBufferBytes(v.Data)
}

// ArrowOverhead is what Arrow adds to Size: bitmaps, and offsets in their wide form.
func (v *Array) ArrowOverhead() int {
	size := v.Len / 8
	if id := v.Field.Read.Type.ID(); id == arrow.LARGE_STRING || id == arrow.LARGE_BINARY || id == arrow.LARGE_LIST {
		size += 8 * len(v.Ends)
	}
	for i := range v.Children {
		size += v.Children[i].ArrowOverhead()
	}
	return size
}

// Arrow hands the memory of a completed array over to Arrow.
func (v *Array) Arrow() arrow.ArrayData { return v.arrowAs(v.Field.Read.Type) }

// arrowAs takes each child's type from its parent's, because Arrow renames a map's keys and values.
func (v *Array) arrowAs(dataType arrow.DataType) arrow.ArrayData {
	if v.Field.Kind == schema.Null {
		return array.NewData(dataType, v.Len, []*memory.Buffer{nil}, nil, v.Len, 0)
	}
	validity, nulls := v.validity()
	buffers := append(make([]*memory.Buffer, 0, 3), validity)
	if v.Ends != nil {
		buffers = append(buffers, v.offsets(dataType))
	}
	if kind := v.Field.Kind; kind == schema.Bool || kind == schema.Fixed || kind == schema.Bytes {
		values := v.values()
		defer values.Release()
		buffers = append(buffers, values)
	}
	children := make([]arrow.ArrayData, len(v.Children))
	if nested, ok := dataType.(arrow.NestedType); ok {
		for i, field := range nested.Fields() {
			children[i] = v.Children[i].arrowAs(field.Type)
		}
	}
	data := array.NewData(dataType, v.Len, buffers, children, nulls, 0)
	for _, child := range children {
		child.Release()
	}
	return data
}

// ArrowAt is Arrow for the field depth levels below v, where each level has one child: structs on
// the way pass their nulls down and vanish, and each kind of list becomes a plain list.
func (v *Array) ArrowAt(depth int) arrow.ArrayData {
	if depth == 0 {
		return v.Arrow()
	}
	child := &v.Children[0]
	if v.Field.Kind == schema.Struct {
		child.InheritNulls(v)
		return child.ArrowAt(depth - 1)
	}
	if v.Field.Kind == schema.FixedList {
		v.Ends = make([]int32, v.Len+1)
		for i := range v.Ends {
			v.Ends[i] = int32(i * v.Field.Dimension)
		}
	}
	items := child.ArrowAt(depth - 1)
	defer items.Release()
	dataType := ListOf(items.DataType(), v.fieldAt(depth))
	validity, nulls := v.validity()
	return array.NewData(dataType, v.Len, []*memory.Buffer{validity, v.offsets(dataType)}, []arrow.ArrayData{items}, nulls, 0)
}

func (v *Array) fieldAt(depth int) *schema.Field {
	field := v.Field
	for range depth {
		field = field.Children[0]
	}
	return field
}

// ListOf is the type that ArrowAt gives a list of items on the way to target. The innermost list's
// element carries the target's metadata, which names its extension.
func ListOf(items arrow.DataType, target *schema.Field) arrow.DataType {
	element := arrow.Field{Name: "item", Type: items, Nullable: true}
	if items == target.Read.Type {
		element.Metadata = target.Read.Metadata
	}
	return arrow.ListOfField(element)
}
