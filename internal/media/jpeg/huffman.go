package jpeg

import (
	"bufio"
	"bytes"
	"encoding/binary"
)

const (
	bufferBytes = 32 << 10
	// maxBlockBytes is more than one block can take: 64 codes of 16 bits with 15 more each, and the 8 bytes that peek loads.
	maxBlockBytes = 320
)

// bitReader holds part of a scan with its stuffing taken out, so that the loops over coefficients check nothing.
type bitReader struct {
	in   *bufio.Reader
	data []byte
	// at counts bits, and end bytes.
	at  uint
	end int
	// stopped is set at a marker or at the end of the input. Zeros then follow the data.
	stopped bool
	marker  byte
}

func (r *bitReader) reset() { r.at, r.end, r.stopped = 0, 0, false }

// overran reports whether more has been read than there was.
func (r *bitReader) overran() bool { return r.stopped && r.at > 8*uint(r.end) }

// prepare makes sure that a whole block can be read.
func (r *bitReader) prepare() {
	if !r.stopped && r.end-int(r.at/8) < maxBlockBytes {
		r.fill()
	}
}

// fill takes any failure to read for the end. The caller, whose reader it is, can tell the two apart.
func (r *bitReader) fill() {
	r.end, r.at = copy(r.data, r.data[r.at/8:r.end]), r.at%8
	for !r.stopped && r.end < bufferBytes {
		_, _ = r.in.Peek(2)
		next, _ := r.in.Peek(min(r.in.Buffered(), bufferBytes+2-r.end))
		taken := bytes.IndexByte(next, 0xFF)
		switch {
		case len(next) == 0, taken == 0 && len(next) == 1:
			r.stopped, taken = true, len(next)
		case taken != 0:
			if taken < 0 {
				taken = len(next)
			}
			r.end += copy(r.data[r.end:], next[:taken])
		case next[1] == 0: // FF 00 stands for FF.
			r.data[r.end] = 0xFF
			r.end, taken = r.end+1, 2
		case next[1] == 0xFF:
			taken = 1
		default:
			r.stopped, r.marker, taken = true, next[1], 2
		}
		_, _ = r.in.Discard(taken)
	}
	clear(r.data[r.end:][:maxBlockBytes])
}

// peek gives at least 57 bits, at the top.
func peek(data []byte, at uint) uint64 { return binary.BigEndian.Uint64(data[at/8:at/8+8]) << (at % 8) }

func (r *bitReader) read(n uint) int32 {
	value := top(peek(r.data, r.at), n)
	r.at += n
	return value
}

// top gives the first n bits, from 0 to 16.
func top(window uint64, n uint) int32 { return int32(window >> 48 >> ((16 - n) & 31)) }

// signed reads a coefficient of n bits, which is negative if its first bit is 0.
func signed(window uint64, n uint) int32 {
	return top(window, n) - int32(int64(^window)>>63)&(1<<(n&31)-1)
}

const lookupBits = 11

// code is a symbol and the length of its code, which is 0 for bits that start no code. The symbol of a coefficient is
// `zeros_before:4b bits:4b`. With no bits it ends the block, unless it stands for 16 zeros.
type code struct{ symbol, length uint8 }

const sixteenZeros = 0xF0

// stride passes over all the coefficients whose codes lie within lookupBits.
type stride struct {
	bits, coefficients uint8
	endsBlock          bool
	_                  uint8
}

type huffman struct {
	defined bool
	short   [1 << lookupBits]code
	// limits has, for each length, the first code that is longer. offsets leads from a code to its place in symbols.
	limits, offsets [17]int32
	symbols         [256]uint8
	strides         *[1 << lookupBits]stride
}

func (h *huffman) build(counts, symbols []byte) bool {
	*h = huffman{defined: true}
	copy(h.symbols[:], symbols)
	var next, index int32
	for length := 1; length <= 16; length, next = length+1, next*2 {
		h.offsets[length] = index - next
		for range counts[length-1] {
			if next >= 1<<length {
				return false
			}
			if spare := lookupBits - length; spare >= 0 {
				for i := range int32(1) << spare {
					h.short[next<<spare+i] = code{symbols[index], uint8(length)}
				}
			}
			next, index = next+1, index+1
		}
		h.limits[length] = next
	}
	return true
}

func (h *huffman) decode(window uint64) code {
	if c := h.short[window>>(64-lookupBits)]; c.length != 0 {
		return c
	}
	return h.decodeLong(window)
}

func (h *huffman) decodeLong(window uint64) code {
	for length := uint(lookupBits + 1); length <= 16; length++ {
		if bits := top(window, length); bits < h.limits[length] {
			return code{h.symbols[uint8(bits+h.offsets[length])], uint8(length)}
		}
	}
	return code{}
}

// buildStrides lets a reduced decode pass over the coefficients that it does not need, two or three at a time.
func (h *huffman) buildStrides() {
	h.strides = new([1 << lookupBits]stride)
	for window := range h.strides {
		s := &h.strides[window]
		for s.bits < lookupBits && !s.endsBlock {
			c := h.short[window<<s.bits&(1<<lookupBits-1)]
			if c.length == 0 || s.bits+c.length > lookupBits {
				break
			}
			s.bits += c.length + c.symbol&15
			if s.endsBlock = c.symbol&15 == 0 && c.symbol != sixteenZeros; !s.endsBlock {
				s.coefficients += c.symbol>>4 + 1
			}
		}
		if s.bits == 0 {
			s.coefficients = 64 // It fits in no block, so the long code is read alone.
		}
	}
}
