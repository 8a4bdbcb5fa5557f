package columnar

import (
	"encoding/binary"
	"math/big"
	"slices"
	"strings"
)

// AppendKey appends value i, which is not null, as bytes that compare as the values do. No key is a
// prefix of another, so keys can be joined, and inverting every bit reverses their order.
//
//	Bool             one byte
//	Ints and Floats  8 bytes, big-endian, offset by 2^63 (a float by its FloatRank)
//	Decimal          128 ± the magnitude's length, then the magnitude, big-endian, inverted if negative
//	Text and Binary  the bytes, with 00 written 00 FF, then 00 00
func (v *Values) AppendKey(dst []byte, kind Kind, i int) []byte {
	switch kind {
	case Bool:
		return append(dst, v.Bools[i])
	case Float:
		return binary.BigEndian.AppendUint64(dst, uint64(FloatRank(v.Floats[i])^UintBias))
	case Decimal:
		return AppendDecimalKey(dst, v.Decimals[i])
	case Text, Binary:
		for rest := v.Strings[i]; ; {
			zero := strings.IndexByte(rest, 0)
			if zero < 0 {
				return append(append(dst, rest...), 0, 0)
			}
			dst, rest = append(append(dst, rest[:zero]...), 0, 0xff), rest[zero+1:]
		}
	default:
		return binary.BigEndian.AppendUint64(dst, uint64(v.Ints[i]^UintBias))
	}
}

// AppendDecimalKey appends the key of an unscaled decimal of at most 127 bytes.
func AppendDecimalKey(dst []byte, x *big.Int) []byte {
	length := (x.BitLen() + 7) / 8
	dst = append(dst, byte(128+x.Sign()*length))
	dst = slices.Grow(dst, length)[:len(dst)+length]
	magnitude := x.FillBytes(dst[len(dst)-length:])
	if x.Sign() < 0 {
		Invert(magnitude)
	}
	return dst
}

// DecimalOfKey sets x to the value that AppendDecimalKey encoded.
func DecimalOfKey(x *big.Int, key string) *big.Int {
	magnitude := append(make([]byte, 0, 32), key[1:]...)
	if key[0] >= 128 {
		return x.SetBytes(magnitude)
	}
	Invert(magnitude)
	return x.Neg(x.SetBytes(magnitude))
}

// Invert flips every bit of b.
func Invert(b []byte) {
	for ; len(b) >= 8; b = b[8:] {
		binary.LittleEndian.PutUint64(b, ^binary.LittleEndian.Uint64(b))
	}
	for i := range b {
		b[i] = ^b[i]
	}
}

// Mix scrambles x so that every bit of the result depends on every bit of x. Distinct values stay distinct.
func Mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15 // the constants are SplitMix64's
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
