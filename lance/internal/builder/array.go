// Package builder holds arrays while they are built: Arrow's layout, but appendable,
// and with structure and values written independently.
package builder

import (
	"io"
	"math"
	"slices"
	"unsafe"

	"github.com/lanceql/lanceql/internal/base/pool"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// Span is the rows or values from Start up to End. Lists of spans are sorted and disjoint.
type Span struct{ Start, End int64 }

// Len is the number of rows in the span.
func (s Span) Len() int { return int(s.End - s.Start) }

// Count adds up the spans' lengths.
func Count(spans []Span) (n int) {
	for _, s := range spans {
		n += s.Len()
	}
	return n
}

// AddSpan appends a span, joining it to the last where they touch, and skips an empty one.
func AddSpan(spans []Span, start, end int64) []Span {
	if start >= end {
		return spans
	}
	if last := len(spans) - 1; last >= 0 && spans[last].End == start {
		spans[last].End = end
		return spans
	}
	return append(spans, Span{start, end})
}

// Array is the values of one field.
type Array struct {
	Field *schema.Field
	Len   int
	// Data is the values of a Fixed or Bytes field. A Bool takes a byte.
	Data []byte
	// Ends is where each value of a Bytes or List field ends, after a leading 0.
	Ends     []int32
	Children []Array
	// Absent marks a field that a data file does not hold.
	Absent bool
	Budget *Budget

	nulls      []byte      // a bit per value, set for null; may be shorter than Len
	references []Reference // in the order of their values
}

var noEnds = []int32{0}

// New returns an empty array.
func New(field *schema.Field, budget *Budget) *Array {
	v := &Array{}
	v.Init(field, budget)
	return v
}

// Init makes v an empty array.
func (v *Array) Init(field *schema.Field, budget *Budget) {
	*v = Array{Field: field, Budget: budget}
	if field.Kind == schema.Bytes || field.Kind == schema.List {
		v.Ends = noEnds // it has no spare capacity, so the first append copies it
	}
	if len(field.Children) > 0 {
		v.Children = make([]Array, len(field.Children))
		for i, child := range field.Children {
			v.Children[i].Init(child, budget)
		}
	}
}

// Reset empties v and keeps its memory.
func (v *Array) Reset() {
	v.Len, v.Data, v.nulls, v.references = 0, v.Data[:0], v.nulls[:0], nil
	if v.Ends != nil {
		v.Ends = v.Ends[:1]
	}
	for i := range v.Children {
		v.Children[i].Reset()
	}
}

// Size is about the bytes that v holds.
func (v *Array) Size() int {
	size := cap(v.Data) + 4*cap(v.Ends) + cap(v.nulls) + referenceSize*cap(v.references)
	for i := range v.Children {
		size += v.Children[i].Size()
	}
	return size
}

// Filled is Size without the spare room.
func (v *Array) Filled() int {
	size := len(v.Data) + 4*len(v.Ends)
	for i := range v.Children {
		size += v.Children[i].Filled()
	}
	return size
}

// SetNull marks value i, which need not have been appended yet.
func (v *Array) SetNull(i int) {
	if missing := i/8 + 1 - len(v.nulls); missing > 0 {
		v.nulls = append(v.nulls, make([]byte, missing)...)
	}
	v.nulls[i/8] |= 1 << (i % 8)
}

// IsNull reports whether value i was marked.
func (v *Array) IsNull(i int) bool { return i/8 < len(v.nulls) && v.nulls[i/8]>>(i%8)&1 != 0 }

// HasNulls reports whether any value was marked.
func (v *Array) HasNulls() bool { return len(v.nulls) > 0 }

// SetNullsFrom marks count values from at, for the bits of a validity bitmap that are clear from bit first.
func (v *Array) SetNullsFrom(at int, validity []byte, first, count int) {
	for i := 0; i < count; i++ {
		bit := first + i
		if bit%8 == 0 && validity[bit/8] == 0xFF {
			i += 7
		} else if validity[bit/8]>>(bit%8)&1 == 0 {
			v.SetNull(at + i)
		}
	}
}

// Value returns value i of a Bytes field.
func (v *Array) Value(i int) []byte { return v.Data[v.Ends[i]:v.Ends[i+1]] }

// View reads bytes as little-endian integers, which is the order of every platform that Go
// releases for and Lance runs on. The bytes need no alignment there.
func View[T uint8 | uint16 | uint32 | uint64](data []byte) []T {
	n := len(data) / int(unsafe.Sizeof(T(0)))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), n)
}

// Room makes sure that Data can take bytes more without moving.
func (v *Array) Room(bytes int) error {
	if bytes >= 0 && bytes <= cap(v.Data)-len(v.Data) {
		return nil
	}
	return v.grow(bytes)
}

// Hint is Room for an estimate, and does nothing if that is over the budget.
func (v *Array) Hint(bytes int64) error {
	if v.Field.Kind != schema.Bytes && v.Field.Kind != schema.Fixed || v.Field.ByReference || bytes > (v.Budget.Limit-v.Budget.Used())/2 {
		return nil
	}
	return v.Room(int(bytes))
}

func (v *Array) grow(bytes int) error {
	budget, old := v.Budget, int64(cap(v.Data))
	if bytes < 0 || bytes > math.MaxInt32-len(v.Data) {
		return budget.exceeded(int64(bytes))
	}
	if err := budget.Err(); err != nil {
		return err
	}
	// Where doubling does not fit, half of what is left does. Either way the copies stay few.
	needed, most := int64(len(v.Data)+bytes), old+budget.Limit-budget.Used()
	size := max(needed, 2*old)
	if size > most {
		size = max(needed, (needed+most)/2)
	}
	size = (size + 7) &^ 7 // so that the allocation is aligned for any View
	if err := budget.Charge(size - old); err != nil {
		return err
	}
	taken := size
	if budget.Pooled {
		taken = pool.Capacity(size)
	}
	// The old buffer lives until it is copied.
	if err := budget.Reservation.Use(taken - size + old); err != nil {
		return err
	}
	defer budget.Reservation.Free(old)
	if !budget.Pooled {
		v.Data = append(make([]byte, 0, size), v.Data...)
		return nil
	}
	grown := append(pool.Get(int(size))[:0], v.Data...)
	pool.Put(v.Data)
	v.Data = grown
	return nil
}

// RoomForEnds makes sure that Ends can take n more without moving.
func (v *Array) RoomForEnds(n int) error {
	if n <= cap(v.Ends)-len(v.Ends) {
		return nil
	}
	n = max(n, len(v.Ends))
	if err := v.Budget.Charge(4 * int64(n)); err != nil {
		return err
	}
	v.Ends = slices.Grow(v.Ends, n)
	return nil
}

// Expect sizes an empty array for n values, where their size is known.
func (v *Array) Expect(n int) error {
	switch v.Field.Kind {
	case schema.Bool, schema.Fixed:
		return v.Room(n * v.Field.Width)
	case schema.Bytes, schema.List:
		return v.RoomForEnds(n)
	case schema.FixedList:
		if err := v.Budget.Fits(int64(n) * int64(v.Field.Dimension)); err != nil {
			return err
		}
		n *= v.Field.Dimension
	case schema.Null, schema.Struct:
	}
	for i := range v.Children {
		if err := v.Children[i].Expect(n); err != nil {
			return err
		}
	}
	return nil
}

// Extend appends n values of width bytes each, and returns them for the caller to fill.
func (v *Array) Extend(n, width int) ([]byte, error) {
	if width != v.Field.Width || v.Field.Kind == schema.Bytes || v.Field.Kind == schema.List || v.Field.Kind == schema.Struct {
		return nil, fault.Corrupt("it holds values of %d bytes for the type %s", width, v.Field.Read.Type)
	}
	if n < 0 || n > math.MaxInt32 {
		return nil, v.Budget.exceeded(int64(n))
	}
	v.Len += n
	if v.Field.Kind == schema.FixedList {
		return v.Children[0].Extend(n*v.Field.Dimension, v.Children[0].Field.Width)
	}
	if width == 0 {
		return nil, v.Budget.Charge(int64(n))
	}
	if err := v.Room(n * width); err != nil {
		return nil, err
	}
	start := len(v.Data)
	v.Data = v.Data[:start+n*width]
	return v.Data[start:], nil
}

// AddStructs appends n structs, whose fields the caller appends.
func (v *Array) AddStructs(n int) error {
	if v.Len += n; len(v.Children) > 0 {
		return nil
	}
	return v.Budget.Charge(int64(n))
}

// AppendFixed appends whole values of width bytes.
func (v *Array) AppendFixed(values []byte, width int) error {
	if width == 0 {
		return fault.Corrupt("it holds values of no width")
	}
	room, err := v.Extend(len(values)/width, width)
	copy(room, values)
	return err
}

// Require checks that the file and the schema agree on the kind of value.
func (v *Array) Require(kind schema.Kind) error {
	if v.Field.Kind != kind {
		return fault.Corrupt("its encoding does not fit the type %s", v.Field.Read.Type)
	}
	return nil
}

// AppendBytes appends one value to a Bytes field.
func (v *Array) AppendBytes(value []byte) error {
	if err := v.Room(len(value)); err != nil {
		return err
	}
	v.Data = append(v.Data, value...)
	return v.EndValue()
}

// AppendFrom appends one value of size bytes to a Bytes field, straight from a reader.
func (v *Array) AppendFrom(source io.Reader, size int64) error {
	if err := v.Require(schema.Bytes); err != nil {
		return err
	}
	if err := v.Room(int(size)); err != nil {
		return err
	}
	end := len(v.Data) + int(size)
	if _, err := io.ReadFull(source, v.Data[len(v.Data):end]); err != nil {
		return err
	}
	v.Data = v.Data[:end]
	return v.EndValue()
}

// EndValue ends a value of a Bytes field that was written straight into Data.
func (v *Array) EndValue() error { return v.AppendEnd(len(v.Data)) }

// AppendEnd appends a value of a Bytes or List field by its end alone.
func (v *Array) AppendEnd(end int) error {
	if len(v.Ends) == cap(v.Ends) {
		if err := v.RoomForEnds(1); err != nil {
			return err
		}
	}
	v.Ends = append(v.Ends, int32(end))
	v.Len++
	return nil
}

// LastEnd is the end of the last value of a Bytes or List field.
func (v *Array) LastEnd() int { return int(v.Ends[len(v.Ends)-1]) }

// AppendNulls appends n nulls.
func (v *Array) AppendNulls(n int) error { return v.appendBlanks(n, true) }

// AppendBlanks appends n zero or empty values, and leaves their validity alone.
func (v *Array) AppendBlanks(n int) error { return v.appendBlanks(n, false) }

// AppendNullItems appends n values that hold nothing. A vector stays valid, since its levels say
// whether it is null, and has null items.
func (v *Array) AppendNullItems(n int) error {
	if v.Field.Kind != schema.FixedList {
		return v.AppendNulls(n)
	}
	v.Len += n
	return v.Children[0].AppendNulls(n * v.Field.Dimension)
}

func (v *Array) appendBlanks(n int, null bool) error {
	first, perChild := v.Len, n
	var err error
	switch v.Field.Kind {
	case schema.Bool, schema.Fixed:
		var room []byte
		room, err = v.Extend(n, v.Field.Width)
		clear(room)
	case schema.Bytes, schema.List:
		perChild, err = 0, v.RoomForEnds(n)
		for i := 0; i < n && err == nil; i++ {
			err = v.AppendEnd(v.LastEnd())
		}
	case schema.FixedList:
		perChild = n * v.Field.Dimension
		fallthrough
	case schema.Null, schema.Struct:
		err = v.Budget.Charge(int64(n))
		v.Len += n
	}
	for i := 0; i < len(v.Children) && err == nil; i++ {
		err = v.Children[i].appendBlanks(perChild, null)
	}
	for i := 0; i < n && null && err == nil; i++ {
		v.SetNull(first + i)
	}
	return err
}
