package columnar

import (
	"math"
	"math/big"
)

// Precision is a floating-point format.
type Precision uint8

// The formats, widest first.
const (
	Float64 Precision = iota
	Float32
	Float16
	BFloat16
)

// Round gives the nearest value of the format, ties to even, or an infinity beyond its range.
func (p Precision) Round(x float64) float64 {
	switch p {
	case Float32:
		return float64(float32(x))
	case Float16:
		return roundTo(x, 11, -24, 0x1p16)
	case BFloat16:
		return roundTo(x, 8, -133, 0x1p128)
	default:
		return x
	}
}

// roundTo keeps that many significant bits, none of them below 2^lowest.
func roundTo(x float64, bits, lowest int, overflow float64) float64 {
	_, exponent := math.Frexp(x)
	step := max(exponent-bits, lowest)
	x = math.Ldexp(math.RoundToEven(math.Ldexp(x, -step)), step)
	if math.Abs(x) >= overflow {
		return math.Copysign(math.Inf(1), x)
	}
	return x
}

// Bits encodes x, which the format must hold exactly.
func (p Precision) Bits(x float64) uint64 {
	single := math.Float32bits(float32(x))
	switch p {
	case Float32:
		return uint64(single)
	case BFloat16:
		return uint64(single >> 16)
	case Float16:
		// Scaling moves a half's exponent, subnormals too, to the bottom of a single's range.
		return uint64(single>>16&0x8000 | math.Float32bits(float32(x)*0x1p-112)>>13&0x7fff)
	default:
		return math.Float64bits(x)
	}
}

func fromFloat16(bits uint16) float64 {
	single := uint32(bits&0x8000)<<16 | uint32(bits&0x7fff)<<13
	if bits&0x7c00 == 0x7c00 {
		return float64(math.Float32frombits(single | 0x7f800000))
	}
	return float64(math.Float32frombits(single)) * 0x1p112
}

// FloatRank maps floats to integers of the same order, in which the zeros are equal and every NaN
// is one value above infinity. Lance compares them so.
func FloatRank(x float64) int64 {
	switch bits := int64(math.Float64bits(math.Abs(x))); {
	case math.IsNaN(x):
		return math.MaxInt64
	case x < 0:
		return -bits
	default:
		return bits
	}
}

// FloatOfRank undoes FloatRank.
func FloatOfRank(rank int64) float64 {
	if rank < 0 {
		return -math.Float64frombits(uint64(-rank))
	}
	return math.Float64frombits(uint64(rank))
}

// DecimalToFloat is an unscaled decimal's value, to within a rounding or two.
func DecimalToFloat(x *big.Int, scale int) float64 {
	unscaled, _ := x.Float64()
	if scale < 0 {
		return unscaled * math.Pow10(-scale)
	}
	return unscaled / math.Pow10(scale)
}
