package webp

import (
	"cmp"
	"image"
	"math/bits"
	"slices"
)

// encodeAlpha writes the body of an ALPH chunk: `reserved:2b reduced:2b filter:2b compressed:2b`, and the plane as the
// green of a lossless picture. Hard edges compress best as they are, and soft ones as differences, so both are tried.
func encodeAlpha(picture *image.NRGBA) []byte {
	const compressed, gradientFilter = 1, 3 << 2
	width, height := picture.Rect.Dx(), picture.Rect.Dy()
	alpha := make([]uint8, width*height)
	for i := range alpha {
		alpha[i] = picture.Pix[i/width*picture.Stride+i%width*4+3]
	}
	plain := compressPlane(compressed, alpha, width)
	for i := len(alpha) - 1; i > 0; i-- {
		switch {
		case i < width:
			alpha[i] -= alpha[i-1]
		case i%width == 0:
			alpha[i] -= alpha[i-width]
		default:
			alpha[i] -= uint8(clamp(int32(alpha[i-1]) + int32(alpha[i-width]) - int32(alpha[i-width-1])))
		}
	}
	if filtered := compressPlane(compressed|gradientFilter, alpha, width); len(filtered) < len(plain) {
		return filtered
	}
	return plain
}

// The lossless format's codes for two distances.
const fromAbove, fromLeft = 0, 1

// eachToken splits a plane into literals, and copies of the row above or of the last value. A copy's symbol is 256
// plus the top two bits of its length less 1, and the remaining bits follow it.
func eachToken(plane []uint8, width int, use func(symbol, extra, extraBits, from int)) {
	const minCopy, maxCopy = 4, 4096
	for at := 0; at < len(plane); {
		length, from := 0, 0
		for code, distance := range [...]int{fromAbove: width, fromLeft: 1} {
			n := 0
			for at >= distance && n < maxCopy && at+n < len(plane) && plane[at+n] == plane[at+n-distance] {
				n++
			}
			if n > length {
				length, from = n, code
			}
		}
		if length < minCopy {
			use(int(plane[at]), 0, 0, -1)
			at++
			continue
		}
		extraBits := bits.Len(uint(length-1)) - 2
		use(256+2*extraBits+(length-1)>>extraBits, (length-1)&(1<<extraBits-1), extraBits, from)
		at += length
	}
}

func compressPlane(opening byte, plane []uint8, width int) []byte {
	counts := make([]int, 256+24)
	eachToken(plane, width, func(symbol, _, _, _ int) { counts[symbol]++ })
	green := newPrefixCode(counts, 15)

	w := bitWriter{out: []byte{opening}}
	w.put(0, 3) // no transform, no colour cache, and one set of codes
	w.putCode(green)
	for range 3 {
		w.put(0b0001, 4) // Red, blue and alpha each have a simple code of the one symbol 0.
	}
	w.put(fromLeft<<4|fromAbove<<3|0b011, 12) // The distances have a simple code of two symbols.
	eachToken(plane, width, func(symbol, extra, extraBits, from int) {
		if w.put(green.codes[symbol], green.lengths[symbol]); from >= 0 {
			w.put(from<<extraBits|extra, extraBits+1)
		}
	})
	w.put(0, 7)
	return w.out
}

// bitWriter fills bytes from their low bit.
type bitWriter struct {
	out     []byte
	bits    uint64
	pending int
}

func (w *bitWriter) put(value, length int) {
	w.bits |= uint64(value) << w.pending
	for w.pending += length; w.pending >= 8; w.pending -= 8 {
		w.out, w.bits = append(w.out, uint8(w.bits)), w.bits>>8
	}
}

// putCode writes a code's lengths, in a code of their own.
func (w *bitWriter) putCode(c prefixCode) {
	order := []int{17, 18, 0, 1, 2, 3, 4, 5, 16, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	counts := make([]int, len(order))
	for _, length := range c.lengths {
		counts[length]++
	}
	ofLengths := newPrefixCode(counts, 7)
	w.put((len(order)-4)<<1, 5) // not a simple code
	for _, symbol := range order {
		w.put(ofLengths.lengths[symbol], 3)
	}
	w.put(0, 1) // Every symbol has its length written.
	for _, length := range c.lengths {
		w.put(ofLengths.codes[length], ofLengths.lengths[length])
	}
}

// prefixCode is a canonical Huffman code. Its codes are reversed, ready for bitWriter.
type prefixCode struct{ lengths, codes []int }

func newPrefixCode(counts []int, maxLength int) prefixCode {
	counts[0], counts[1] = max(counts[0], 1), max(counts[1], 1) // A code of one symbol would have no bits.
	c := prefixCode{huffmanLengths(counts, 1), make([]int, len(counts))}
	for floor := 2; slices.Max(c.lengths) > maxLength; floor *= 2 {
		c.lengths = huffmanLengths(counts, floor)
	}
	next := 0
	for length := 1; length <= maxLength; length, next = length+1, next*2 {
		for symbol := range counts {
			if c.lengths[symbol] == length {
				c.codes[symbol] = int(bits.Reverse16(uint16(next)) >> (16 - length))
				next++
			}
		}
	}
	return c
}

// huffmanLengths counts each symbol that occurs at least floor times, which makes the tree shallower.
func huffmanLengths(counts []int, floor int) []int {
	type tree struct{ weight, node int }
	byWeight := func(a, b tree) int { return cmp.Compare(a.weight, b.weight) }
	trees, parents := make([]tree, 0, len(counts)), make([]int, len(counts), 2*len(counts))
	for symbol, count := range counts {
		if count > 0 {
			trees = append(trees, tree{max(count, floor), symbol})
		}
	}
	for slices.SortStableFunc(trees, byWeight); len(trees) > 1; {
		joined := tree{trees[0].weight + trees[1].weight, len(parents)}
		parents[trees[0].node], parents[trees[1].node] = joined.node, joined.node
		parents, trees = append(parents, 0), slices.Delete(trees, 0, 2)
		at, _ := slices.BinarySearchFunc(trees, joined, byWeight)
		trees = slices.Insert(trees, at, joined)
	}
	lengths := make([]int, len(counts))
	for symbol := range lengths {
		for node := symbol; parents[node] != 0; node = parents[node] {
			lengths[symbol]++
		}
	}
	return lengths
}
