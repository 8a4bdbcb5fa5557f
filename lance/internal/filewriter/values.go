package filewriter

import (
	"encoding/binary"
	"reflect"

	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// reserve makes room in a slice for more elements, and tells the meter first.
func reserve[T any](r *builder.Reservation, s *[]T, more int) error {
	if more <= cap(*s)-len(*s) {
		return nil
	}
	size, capacity := int64(reflect.TypeFor[T]().Size()), max(len(*s)+more, cap(*s)+cap(*s)/2, 256)
	if err := r.Use(int64(capacity) * size); err != nil {
		return err
	}
	r.Free(int64(cap(*s)) * size)
	*s = append(make([]T, 0, capacity), *s...)
	return nil
}

func push[T any](r *builder.Reservation, s *[]T, element T) error {
	if len(*s) == cap(*s) {
		if err := reserve(r, s, 1); err != nil {
			return err
		}
	}
	*s = append(*s, element)
	return nil
}

// The bytes of a stored descriptor:
//
//	legacy:   u64 position | u64 size
//	Blob v2:  u8 kind | u64 position | u64 size | u32 side file | u32 length of the URI, which is 0
const legacyDescriptorSize, descriptorSize = 16, 25

// values holds a leaf's values until they make a page. A null has a placeholder: zeros, or an empty string.
type values struct {
	field *field
	w     *Writer
	// width is the bytes of each value in data, or 0 for strings and binary. A boolean takes a byte.
	width, count int
	data         []byte

	ends    []int64 // of strings and binary
	longest int

	// itemValidity has a bitmap of whole bytes for each vector.
	itemValidity []byte
	hasNullItems bool
}

func newValues(w *Writer, f *field) values {
	v := values{field: f, w: w, width: f.Width}
	switch f.Blob {
	case schema.BlobLegacy:
		v.width = legacyDescriptorSize
	case schema.BlobV2:
		v.width = descriptorSize
	case schema.NotBlob:
	}
	return v
}

func (v *values) size() int { return len(v.data) + 8*len(v.ends) + len(v.itemValidity) }

func (v *values) reset() {
	v.data, v.ends, v.itemValidity = v.data[:0], v.ends[:0], v.itemValidity[:0]
	v.count, v.longest, v.hasNullItems = 0, 0, false
	if cap(v.data) > 2*v.w.pageSize { // a large row made it grow
		v.w.memory.Free(int64(cap(v.data)))
		v.data = nil
	}
}

// offset is where value i starts in data.
func (v *values) offset(i int) int {
	if v.width > 0 || i == 0 {
		return i * v.width
	}
	return int(v.ends[i-1])
}

func (v *values) between(start, end int) []byte { return v.data[v.offset(start):v.offset(end)] }

func (v *values) bitmapSize() int { return (v.field.Dimension + 7) / 8 }

// writeItemValidity writes one bitmap for the items of the vectors from start to end.
func (v *values) writeItemValidity(start, end int) {
	dimension := v.field.Dimension
	v.w.out.bitmap((end-start)*dimension, func(i int) bool {
		return bitutil.BitIsSet(v.itemValidity[(start+i/dimension)*v.bitmapSize():], i%dimension)
	})
}

// writePlain writes fixed-width values as Arrow holds them.
func (v *values) writePlain(start, end int) {
	if v.field.Kind == schema.Bool {
		v.w.out.bitmap(end-start, func(i int) bool { return v.data[start+i] != 0 })
	} else {
		v.w.out.write(v.between(start, end))
	}
}

// itemBits is the width of a plain value, or of a vector's item.
func (v *values) itemBits() int {
	if v.field.Kind == schema.Bool {
		return 1
	}
	return 8 * v.width / max(v.field.Dimension, 1)
}

func (v *values) appendBytes(value []byte) error {
	if err := reserve(v.w.memory, &v.data, len(value)); err != nil {
		return err
	}
	v.data = append(v.data, value...)
	if v.count++; v.width > 0 {
		return nil
	}
	v.longest = max(v.longest, len(value))
	return push(v.w.memory, &v.ends, int64(len(v.data)))
}

func (v *values) appendNull() error {
	if v.width == 0 {
		return v.appendBytes(nil)
	}
	if err := reserve(v.w.memory, &v.data, v.width); err != nil {
		return err
	}
	v.data = v.data[:len(v.data)+v.width]
	clear(v.data[len(v.data)-v.width:])
	v.count++
	return v.appendValidItems()
}

func (v *values) appendValidItems() error {
	if err := reserve(v.w.memory, &v.itemValidity, v.bitmapSize()); err != nil {
		return err
	}
	for range v.bitmapSize() {
		v.itemValidity = append(v.itemValidity, 0xff)
	}
	return nil
}

// append takes value i, which is not null. A blob's payload is written at once, and only its descriptor is held.
func (v *values) append(in *input, i int) error {
	switch f := v.field; {
	case f.Kind == schema.Fixed:
		return v.appendBytes(in.fixed(i, 1, v.width))
	case f.Kind == schema.Bytes:
		return v.appendBytes(in.bytes(i))
	case f.Kind == schema.Bool:
		return v.appendBytes([]byte{in.data[(in.offset+i)/8] >> ((in.offset + i) % 8) & 1})
	case f.Kind == schema.FixedList:
		return v.appendVector(in.members[0], (in.offset+i)*f.Dimension)
	case f.Blob == schema.BlobLegacy:
		var stored [legacyDescriptorSize]byte
		if payload := in.payload(i); len(payload) > 0 { // a size of 0 at any other position means null
			binary.LittleEndian.PutUint64(stored[:], uint64(v.w.out.offset))
			binary.LittleEndian.PutUint64(stored[8:], uint64(len(payload)))
			v.w.out.write(payload)
		}
		return v.appendBytes(stored[:])
	}
	d, err := v.w.placeBlob(in, i)
	if err != nil {
		return err
	}
	stored := [descriptorSize]byte{d.kind}
	binary.LittleEndian.PutUint64(stored[1:], d.position)
	binary.LittleEndian.PutUint64(stored[9:], d.size)
	binary.LittleEndian.PutUint32(stored[17:], d.id)
	return v.appendBytes(stored[:])
}

func (v *values) appendVector(items *input, first int) error {
	dimension := v.field.Dimension
	if err := v.appendValidItems(); err != nil {
		return err
	}
	if items.validity != nil && bitutil.CountSetBits(items.validity, items.offset+first, dimension) < dimension {
		bitutil.CopyBitmap(items.validity, items.offset+first, dimension, v.itemValidity[v.count*v.bitmapSize():], 0)
		v.hasNullItems = true
	}
	return v.appendBytes(items.fixed(first, dimension, v.width/dimension))
}

// markLegacyNull sets the position of a null legacy blob, which is what tells it from an empty one.
func (v *values) markLegacyNull(i int, position uint64) {
	binary.LittleEndian.PutUint64(v.data[i*legacyDescriptorSize:], position)
}
