package cell

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
)

// digitPairs holds the two base64 digits of every 12-bit group, the first in the low byte.
var digitPairs = func() (pairs [1 << 12]uint16) {
	const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	for group := range pairs {
		pairs[group] = uint16(digits[group>>6]) | uint16(digits[group&63])<<8
	}
	return pairs
}()

// AppendBase64 appends data as standard base64. Inline media is most of the bytes of a response,
// so it encodes a word at a time, where encoding/base64 takes three bytes.
func AppendBase64(dst, data []byte) []byte {
	dst = slices.Grow(dst, base64.StdEncoding.EncodedLen(len(data)))
	out := dst[len(dst):cap(dst)]
	for len(data) >= 26 && len(out) >= 32 { // the last load reads two bytes past its six
		binary.LittleEndian.PutUint64(out, encodeSix(binary.BigEndian.Uint64(data)))
		binary.LittleEndian.PutUint64(out[8:], encodeSix(binary.BigEndian.Uint64(data[6:])))
		binary.LittleEndian.PutUint64(out[16:], encodeSix(binary.BigEndian.Uint64(data[12:])))
		binary.LittleEndian.PutUint64(out[24:], encodeSix(binary.BigEndian.Uint64(data[18:])))
		data, out = data[24:], out[32:]
	}
	return base64.StdEncoding.AppendEncode(dst[:cap(dst)-len(out)], data)
}

// encodeSix turns the top six bytes of word into eight digits.
func encodeSix(word uint64) uint64 {
	return uint64(digitPairs[word>>52]) | uint64(digitPairs[word>>40&0xfff])<<16 |
		uint64(digitPairs[word>>28&0xfff])<<32 | uint64(digitPairs[word>>16&0xfff])<<48
}
