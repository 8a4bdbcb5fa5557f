package columnar

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/lanceql/lanceql/lance"
)

// UintBias is what a Uint is XORed with to be held in Ints, and to get it back.
const UintBias = math.MinInt64

// Span is the items of one list: from Start up to End.
type Span struct{ Start, End int }

// Values holds a run of values of one Type, whose Kind says which field holds them. It is meant to be
// loaded again and again, and then allocates nothing. What it holds for a null is arbitrary.
type Values struct {
	Valid       []uint8 // 1 for a value, 0 for a null
	Bools       []uint8 // 1 or 0
	Ints        []int64
	Floats      []float64
	Decimals    []*big.Int
	Strings     []string // they point into the array that was loaded
	Spans       []Span
	Keys, Items *Values

	decimals []big.Int
}

// Resize gives s the length n, reusing its memory. The contents are arbitrary.
func Resize[T any](s *[]T, n int) []T {
	*s = slices.Grow((*s)[:0], n)[:n]
	return *s
}

// Fill sets every element of s.
func Fill[T any](s []T, value T) {
	if len(s) == 0 {
		return
	}
	s[0] = value
	for done := 1; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

// LoadValid sets Valid alone, for the rows of a from start up to end.
func (v *Values) LoadValid(a arrow.Array, start, end int) {
	valid := Resize(&v.Valid, end-start)
	switch {
	case a.DataType().ID() == arrow.NULL:
		clear(valid)
	case len(a.NullBitmapBytes()) == 0 || a.NullN() == 0:
		Fill(valid, 1)
	default:
		unpackBits(valid, a.NullBitmapBytes(), a.Data().Offset()+start)
	}
}

func unpackBits(dst []uint8, bitmap []byte, first int) {
	i := 0
	for ; first%8 == 0 && i+8 <= len(dst); i += 8 {
		// Copy the byte eight times, keep one bit of each copy, and carry that bit to the top of its byte.
		spread := uint64(bitmap[(first+i)/8])*0x0101010101010101&0x8040201008040201 + 0x7f7f7f7f7f7f7f7f
		binary.LittleEndian.PutUint64(dst[i:], spread>>7&0x0101010101010101)
	}
	for ; i < len(dst); i++ {
		dst[i] = Bit(bitutil.BitIsSet(bitmap, first+i))
	}
}

// Bit is 1 for true. It compiles without a branch.
func Bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

// Load reads the rows of a, which has type t, from start up to end.
func (v *Values) Load(t *Type, a arrow.Array, start, end int) {
	v.LoadValid(a, start, end)
	if start == end {
		return
	}
	switch t.Kind {
	case Null, Opaque:
	case Bool:
		unpackBits(Resize(&v.Bools, end-start), a.Data().Buffers()[1].Bytes(), a.Data().Offset()+start)
	case Float:
		v.loadFloats(t.Precision, a, start, end)
	case Decimal:
		v.loadDecimals(a, start, end)
	case Text, Binary:
		v.loadStrings(a, start, end)
	case List, Map:
		v.loadLists(t, a.(array.ListLike), start, end)
	case Blob:
		v.loadBlobSizes(a.(*array.Struct), start, end)
	default:
		v.loadInts(a, start, end)
	}
}

// fixed is the value buffer of a, as stride elements to a row.
func fixed[T arrow.NumericType](a arrow.Array, start, end, stride int) []T {
	offset := a.Data().Offset()
	return arrow.GetData[T](a.Data().Buffers()[1].Bytes())[(offset+start)*stride : (offset+end)*stride]
}

func widen[From, To arrow.IntType | arrow.UintType | ~float32 | ~float64](dst []To, src []From) {
	dst = dst[:len(src)]
	for i, x := range src {
		dst[i] = To(x)
	}
}

func (v *Values) loadInts(a arrow.Array, start, end int) {
	ints := Resize(&v.Ints, end-start)
	switch a.DataType().ID() {
	case arrow.INT8:
		widen(ints, fixed[int8](a, start, end, 1))
	case arrow.UINT8:
		widen(ints, fixed[uint8](a, start, end, 1))
	case arrow.INT16:
		widen(ints, fixed[int16](a, start, end, 1))
	case arrow.UINT16:
		widen(ints, fixed[uint16](a, start, end, 1))
	case arrow.INT32, arrow.DATE32, arrow.TIME32:
		widen(ints, fixed[int32](a, start, end, 1))
	case arrow.UINT32:
		widen(ints, fixed[uint32](a, start, end, 1))
	case arrow.UINT64:
		for i, x := range fixed[int64](a, start, end, 1) {
			ints[i] = x ^ UintBias
		}
	default:
		copy(ints, fixed[int64](a, start, end, 1))
	}
}

func (v *Values) loadFloats(p Precision, a arrow.Array, start, end int) {
	floats := Resize(&v.Floats, end-start)
	switch p {
	case Float64:
		copy(floats, fixed[float64](a, start, end, 1))
	case Float32:
		widen(floats, fixed[float32](a, start, end, 1))
	case Float16:
		for i, bits := range fixed[uint16](a, start, end, 1) {
			floats[i] = fromFloat16(bits)
		}
	case BFloat16:
		for i, bits := range fixed[uint16](a, start, end, 1) {
			floats[i] = float64(math.Float32frombits(uint32(bits) << 16))
		}
	}
}

// loadDecimals reads little-endian two's complement integers of any width.
func (v *Values) loadDecimals(a arrow.Array, start, end int) {
	width := a.DataType().(arrow.FixedWidthDataType).Bytes()
	raw := fixed[uint8](a, start, end, width)
	Resize(&v.decimals, end-start)
	var scratch [32]byte
	for i := range Resize(&v.Decimals, end-start) {
		value, digits := raw[i*width:(i+1)*width], scratch[:width]
		sign := byte(int8(value[width-1]) >> 7)
		for j, b := range value {
			digits[width-1-j] = b ^ sign
		}
		v.Decimals[i] = v.decimals[i].SetBytes(digits)
		if sign != 0 {
			v.Decimals[i].Not(v.Decimals[i])
		}
	}
}

// View is b as a string, without a copy. It changes when b does.
func View(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b)) // copying each value would allocate for every row
}

func (v *Values) loadStrings(a arrow.Array, start, end int) {
	strings := Resize(&v.Strings, end-start)
	switch a := a.(type) {
	case *array.String:
		cut(strings, a.ValueOffsets()[start:end+1], a)
	case *array.LargeString:
		cut(strings, a.ValueOffsets()[start:end+1], a)
	case interface{ Value(int) string }:
		for i := range strings {
			strings[i] = a.Value(start + i)
		}
	case interface{ Value(int) []byte }:
		for i := range strings {
			strings[i] = View(a.Value(start + i))
		}
	}
}

func cut[Offset int32 | int64](dst []string, offsets []Offset, a arrow.Array) {
	var data string
	if buffer := a.Data().Buffers()[2]; buffer != nil {
		data = View(buffer.Bytes())
	}
	from := offsets[0]
	for i, to := range offsets[1:] {
		dst[i], from = data[from:to], to
	}
}

func (v *Values) loadLists(t *Type, a array.ListLike, start, end int) {
	first, _ := a.ValueOffsets(start)
	_, last := a.ValueOffsets(end - 1)
	for i := range Resize(&v.Spans, end-start) {
		from, to := a.ValueOffsets(start + i)
		v.Spans[i] = Span{int(from - first), int(to - first)}
	}
	if v.Items == nil {
		v.Keys, v.Items = new(Values), new(Values)
	}
	items := a.ListValues()
	if t.Kind == Map {
		entries := items.(*array.Struct)
		v.Keys.Load(t.Key, entries.Field(0), int(first), int(last))
		items = entries.Field(1)
	}
	v.Items.Load(t.Item, items, int(first), int(last))
}

// loadBlobSizes reads the descriptors' fields kind and size. An external blob of size 0 is a whole object.
func (v *Values) loadBlobSizes(descriptors *array.Struct, start, end int) {
	const kindField, sizeField = 0, 2
	v.Ints = append(v.Ints[:0], fixed[int64](descriptors.Field(sizeField), start, end, 1)...)
	for i, kind := range fixed[uint8](descriptors.Field(kindField), start, end, 1) {
		if lance.Placement(kind) == lance.External && v.Ints[i] == 0 {
			v.Ints[i] = -1
		}
	}
}

// LoadSizes reads the sizes in bytes of blobs or binary values into Ints. A size that is not known is null.
// a is descriptors, or else values that have none, being of one width.
func (v *Values) LoadSizes(a arrow.Array, start, end int) {
	if _, described := a.(*array.Struct); !described {
		v.Load(&Type{Kind: Binary}, a, start, end)
		for i := range Resize(&v.Ints, end-start) {
			v.Ints[i] = int64(len(v.Strings[i]))
		}
		return
	}
	v.Load(&Type{Kind: Blob}, a, start, end)
	for i := range v.Valid {
		v.Valid[i] &= Bit(v.Ints[i] >= 0)
	}
}

// ItemBytes is about the memory that Load takes for the items of lists and maps, of which a few rows can have any number.
func ItemBytes(a arrow.Array, start, end int) (bytes int64) {
	const bytesPerItem = 1 + 16 // its validity, and a string or a span
	for start < end {
		lists, ok := a.(array.ListLike)
		if !ok {
			break
		}
		first, _ := lists.ValueOffsets(start)
		_, last := lists.ValueOffsets(end - 1)
		a, start, end = lists.ListValues(), int(first), int(last)
		if entries, isMap := a.(*array.Struct); isMap && lists.DataType().ID() == arrow.MAP {
			a, bytes = entries.Field(1), bytes+bytesPerItem*(last-first)
		}
		bytes += bytesPerItem * (last - first)
	}
	return bytes
}
