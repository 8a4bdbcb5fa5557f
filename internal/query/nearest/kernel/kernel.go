// Package kernel holds the inner loops of vector search. Those that repay it have an AVX2 form beside the portable
// one, and the tag purego leaves that out.
package kernel

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Float is a type in which distances are summed.
type Float interface{ float32 | float64 }

// Set is the loops over two vectors of one length.
type Set[T Float] struct {
	SquaredL2 func(query, vector []T) T
	Dot       func(query, vector []T) T
	// DotAndSquare gives query·vector and vector·vector from one pass.
	DotAndSquare func(query, vector []T) (T, T)
}

// Portable returns the loops that run on any processor.
func Portable[T Float]() Set[T] {
	return Set[T]{squaredL2[T], dot[T], dotAndSquare[T]}
}

// The portable loops keep several sums, so that an addition need not wait for the one before.

func squaredL2[T Float](query, vector []T) T {
	var s0, s1, s2, s3 T
	for ; len(query) >= 4 && len(vector) >= 4; query, vector = query[4:], vector[4:] {
		d0, d1, d2, d3 := query[0]-vector[0], query[1]-vector[1], query[2]-vector[2], query[3]-vector[3]
		s0, s1, s2, s3 = s0+d0*d0, s1+d1*d1, s2+d2*d2, s3+d3*d3
	}
	for i, q := range query {
		s0 += (q - vector[i]) * (q - vector[i])
	}
	return (s0 + s1) + (s2 + s3)
}

func dot[T Float](query, vector []T) T {
	var s0, s1, s2, s3 T
	for ; len(query) >= 4 && len(vector) >= 4; query, vector = query[4:], vector[4:] {
		s0, s1, s2, s3 = s0+query[0]*vector[0], s1+query[1]*vector[1], s2+query[2]*vector[2], s3+query[3]*vector[3]
	}
	for i, q := range query {
		s0 += q * vector[i]
	}
	return (s0 + s1) + (s2 + s3)
}

func dotAndSquare[T Float](query, vector []T) (T, T) {
	return dot(query, vector), dot(vector, vector)
}

// DifferingBits is the Hamming distance.
func DifferingBits(query, vector []byte) int {
	count := 0
	for ; len(query) >= 8 && len(vector) >= 8; query, vector = query[8:], vector[8:] {
		count += bits.OnesCount64(binary.LittleEndian.Uint64(query) ^ binary.LittleEndian.Uint64(vector))
	}
	for i, q := range query {
		count += bits.OnesCount8(q ^ vector[i])
	}
	return count
}

// Convert fills to with the numbers of from, and returns it.
func Convert[To, From Float | int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64](to []To, from []From) []To {
	for i, x := range from {
		to[i] = To(x)
	}
	return to
}

// widenFloat16Portable decodes IEEE half floats: a sign, 5 bits of exponent and 10 of fraction.
func widenFloat16Portable(to []float32, from []byte) {
	for i := range to {
		half := uint32(binary.LittleEndian.Uint16(from[2*i:]))
		magnitude := half & 0x7fff << 13
		if half&0x7c00 == 0x7c00 {
			magnitude |= 0x7f800000 // an infinity or NaN
		} else {
			// The product moves the exponent's bias from 15 to 127, and is right for subnormals too.
			magnitude = math.Float32bits(math.Float32frombits(magnitude) * 0x1p112)
		}
		to[i] = math.Float32frombits(half&0x8000<<16 | magnitude)
	}
}

// widenBFloat16Portable decodes bfloat16, which is the upper half of a float32.
func widenBFloat16Portable(to []float32, from []byte) {
	for i := range to {
		to[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(from[2*i:])) << 16)
	}
}

// RoundToFloat16 gives the nearest half float, ties to even, or an infinity beyond their range.
func RoundToFloat16(x float64) float64 {
	const largest, precision, leastExponent = 65504, 11, -24
	_, exponent := math.Frexp(x)
	step := math.Ldexp(1, max(exponent-precision, leastExponent))
	rounded := math.RoundToEven(x/step) * step
	if math.Abs(rounded) > largest {
		return math.Copysign(math.Inf(1), x)
	}
	return rounded
}
