package cell

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// MaxSafeInteger is the largest integer that JavaScript tells from its neighbours.
const MaxSafeInteger = 1<<53 - 1

// number is an integer or a float of any width.
type number struct {
	kind numberKind
	bits uint64 // the integer, or the float's own bit pattern
}

type numberKind uint8

const (
	signed numberKind = iota
	unsigned
	float16Bits
	bfloat16Bits
	float32Bits
	float64Bits
)

func numberAt(values arrow.Array, i int, extension string) (number, bool) {
	switch a := values.(type) {
	case *array.Float32:
		return number{float32Bits, uint64(math.Float32bits(a.Value(i)))}, true
	case *array.Float64:
		return number{float64Bits, math.Float64bits(a.Value(i))}, true
	case *array.Int64:
		return number{signed, uint64(a.Value(i))}, true
	case *array.Int32:
		return number{signed, uint64(a.Value(i))}, true
	case *array.Int16:
		return number{signed, uint64(a.Value(i))}, true
	case *array.Int8:
		return number{signed, uint64(a.Value(i))}, true
	case *array.Duration:
		return number{signed, uint64(a.Value(i))}, true
	case *array.Uint64:
		return number{unsigned, a.Value(i)}, true
	case *array.Uint32:
		return number{unsigned, uint64(a.Value(i))}, true
	case *array.Uint16:
		return number{unsigned, uint64(a.Value(i))}, true
	case *array.Uint8:
		return number{unsigned, uint64(a.Value(i))}, true
	case *array.Float16:
		return number{float16Bits, uint64(a.Value(i).Uint16())}, true
	case *array.FixedSizeBinary:
		if data := a.Value(i); extension == lance.ExtensionBFloat16 && len(data) == 2 {
			return number{bfloat16Bits, uint64(binary.LittleEndian.Uint16(data))}, true
		}
	}
	return number{}, false
}

func (n number) float() float64 {
	switch n.kind {
	case signed:
		return float64(int64(n.bits))
	case unsigned:
		return float64(n.bits)
	case float16Bits:
		return halfToFloat(uint16(n.bits))
	case bfloat16Bits:
		return float64(math.Float32frombits(uint32(n.bits) << 16))
	case float32Bits:
		return float64(math.Float32frombits(uint32(n.bits)))
	default:
		return math.Float64frombits(n.bits)
	}
}

// halfToFloat decodes IEEE binary16: 1 sign bit, 5 of exponent (bias 15) and 10 of fraction.
func halfToFloat(bits uint16) float64 {
	sign := 1 - 2*float64(bits>>15)
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return sign * math.Inf(1)
	default:
		return math.NaN()
	}
}

// fitsJSON reports whether a JavaScript client reads n back from a JSON number.
func (n number) fitsJSON() bool {
	if n.kind <= unsigned {
		return math.Abs(n.float()) <= MaxSafeInteger
	}
	return IsFinite(n.float())
}

// IsFinite reports whether f is neither NaN nor an infinity.
func IsFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func (n number) appendJSON(dst []byte) []byte {
	if n.fitsJSON() {
		return n.appendText(dst)
	}
	return append(n.appendText(append(dst, '"')), '"')
}

func (n number) appendText(dst []byte) []byte {
	switch n.kind {
	case signed:
		return strconv.AppendInt(dst, int64(n.bits), 10)
	case unsigned:
		return strconv.AppendUint(dst, n.bits, 10)
	case float64Bits:
		return AppendFloat(dst, n.float(), 64)
	case float32Bits:
		return AppendFloat(dst, n.float(), 32)
	default:
		return AppendFloat(dst, n.shortestHalf(), 64)
	}
}

// AppendFloat appends the shortest text that reads back as f at a width of 32 or 64 bits.
// It is a JSON number if f is finite, and otherwise NaN, Infinity or -Infinity.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case size >= 1e-6 && size <= MaxSafeInteger:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	case f == 0 && math.Signbit(f):
		return append(dst, "-0.0"...) // Python reads -0 as the integer 0
	case f == 0:
		return append(dst, '0')
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	default:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
}

// shortestHalves remembers shortestHalf's search, for each positive float16 and bfloat16. 0 is "not yet".
var shortestHalves [2][1 << 15]atomic.Uint64

// shortestHalf is the decimal of fewest digits that rounds to the 16-bit float n.
func (n number) shortestHalf() float64 {
	exact := n.float()
	if exact == 0 || !IsFinite(exact) {
		return exact
	}
	positive := n.bits & 0x7fff
	known := &shortestHalves[n.kind-float16Bits][positive]
	if known.Load() == 0 {
		known.Store(math.Float64bits(number{n.kind, positive}.searchShortest()))
	}
	return math.Copysign(math.Float64frombits(known.Load()), exact)
}

func (n number) searchShortest() float64 {
	exact := n.float()
	below, above := number{n.kind, n.bits - 1}.float(), number{n.kind, n.bits + 1}.float()
	if math.IsInf(above, 1) {
		above = 2*exact - below
	}
	low, high := (below+exact)/2, (exact+above)/2
	roundsBack := func(f float64) bool { return low < f && f < high || n.bits%2 == 0 && (f == low || f == high) }
	for decimals := range 5 {
		// At a power of two the interval is lopsided, so its middle may round to a decimal that exact does not.
		for _, from := range [...]float64{exact, (low + high) / 2} {
			candidate, _ := strconv.ParseFloat(strconv.FormatFloat(from, 'e', decimals, 64), 64)
			// Readers round to 16 bits either directly or by way of float32.
			if roundsBack(candidate) && roundsBack(float64(float32(candidate))) {
				return candidate
			}
		}
	}
	return exact
}

// AppendNumber appends the non-null values[i] as a JSON number. It is an error if values is not
// numeric, or if a float64 cannot hold the value.
func AppendNumber(dst []byte, values arrow.Array, i int, extension string) ([]byte, error) {
	start := len(dst)
	if n, ok := numberAt(values, i, extension); ok {
		if dst = n.appendText(dst); n.fitsJSON() {
			return dst, nil
		}
	} else if _, ok := values.DataType().(arrow.DecimalType); ok {
		if dst, _ = appendText(dst, values, i, ""); survivesFloat(string(dst[start:])) {
			return dst, nil
		}
	} else {
		return dst, errcode.New(errcode.BadInput, "it is not numeric; select value or string")
	}
	return dst, errcode.New(errcode.BadInput, "a Float cannot hold %s; in /graphql, select value or string", dst[start:])
}

// survivesFloat reports whether a decimal is still the same number once read as a float64 and printed.
func survivesFloat(decimal string) bool {
	f, _ := strconv.ParseFloat(decimal, 64)
	before, _ := new(big.Rat).SetString(decimal)
	after, ok := new(big.Rat).SetString(strconv.FormatFloat(f, 'g', -1, 64))
	return ok && before.Cmp(after) == 0
}

// Vector is one non-null list of numbers.
type Vector struct {
	elements   arrow.Array
	extension  string
	start, end int
}

// VectorAt returns the non-null values[i], and false if values is not a list.
func VectorAt(values arrow.Array, i int) (Vector, bool) {
	list, ok := values.(array.ListLike)
	if !ok {
		return Vector{}, false
	}
	listType, _ := list.DataType().(arrow.ListLikeType)
	start, end := list.ValueOffsets(i)
	return Vector{list.ListValues(), extensionOf(listType.ElemField()), int(start), int(end)}, true
}

// IsNumber reports whether AppendNumber takes values of type t.
func IsNumber(t arrow.DataType, extension string) bool {
	id := t.ID()
	return arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id) || id == arrow.DURATION || extension == lance.ExtensionBFloat16
}

// IsNumberList reports whether t is a list, of any kind, of integers or floats.
func IsNumberList(t arrow.DataType) bool {
	list, ok := t.(arrow.ListLikeType)
	if !ok {
		return false
	}
	element := list.Elem().ID()
	return arrow.IsInteger(element) || arrow.IsFloating(element) || extensionOf(list.ElemField()) == lance.ExtensionBFloat16
}

// Len is the number of components.
func (v Vector) Len() int { return v.end - v.start }

// Float is component k, and false if that is null or not finite.
func (v Vector) Float(k int) (float64, bool) {
	if v.elements.IsNull(v.start + k) {
		return 0, false
	}
	n, ok := numberAt(v.elements, v.start+k, v.extension)
	f := n.float()
	return f, ok && IsFinite(f)
}

// AppendComponent appends component k as a JSON number, or null if it is null or not finite.
func (v Vector) AppendComponent(dst []byte, k int) []byte {
	n, ok := numberAt(v.elements, v.start+k, v.extension)
	if !ok || v.elements.IsNull(v.start+k) || !IsFinite(n.float()) {
		return append(dst, "null"...)
	}
	return n.appendText(dst)
}
