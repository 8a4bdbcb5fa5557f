package ivf

import "encoding/binary"

// unpackSigns gives each row's code in one piece. The writer packs every 32 rows of a partition together, with 32
// bytes for each byte of a code, and transposes the rows that are left over. Of those 32 bytes,
//
//	byte j       has the low halves of row r (in its own low half) and row r+16 (in its high half)
//	byte j+16    has the high halves of the same rows
//
// where r is j/2 for an even j, and j/2+8 for an odd one.
func unpackSigns(packed []byte, width int) []byte {
	codes, group := make([]byte, len(packed)), 32*width
	whole := len(packed) / group * group
	for start := 0; start < whole; start += group {
		rows := codes[start:][:group]
		for at := range width {
			from := packed[start+32*at:][:32]
			for j := range 16 {
				row, low, high := j/2+j%2*8, from[j], from[j+16]
				rows[row*width+at], rows[(row+16)*width+at] = low&0x0f|high<<4, low>>4|high&0xf0
			}
		}
	}
	untranspose(codes[whole:], packed[whole:], width)
	return codes
}

// blockSize is how many components' extra bits are packed together.
const blockSize = 64

func wholeBlocks(dimension int) int { return (dimension + blockSize - 1) / blockSize * blockSize }

// everyByte times a byte is that byte eight times over.
const everyByte = 0x0101010101010101

// unpackBlocks gives each component's extra bits a byte. A block is as many little-endian words as a component has bits.
// Below, a word of the result is eight components, and these are the bits that word w takes from each byte of the block's.
//
//	2 bits   from word w%2, the pair at 2(w/2)
//	4 bits   from word w/2, the half at 4(w%2)
//	6 bits   from word w, the low six; for w = 6 and 7, the top pairs of words w%2, 2+w%2 and 4+w%2, lowest first
//	8 bits   word w
//	3, 7     as for 2 and 6, and on top of those, bit w from the last word
//	5 bits   from word 2(w/4)+w%2, the half at 4(w/2%2), and on top of that, bit w from the last word
//
// A single bit is stored as a stream.
func unpackBlocks(values, code []byte, bits int) {
	switch bits {
	case 1:
		unpackStream(values, code, 1)
		return
	case 4: // This is the writer's default, so it has a loop of its own.
		for ; len(values) >= 16 && len(code) >= 8; values, code = values[16:], code[8:] {
			word := binary.LittleEndian.Uint64(code)
			binary.LittleEndian.PutUint64(values, word&(0x0f*everyByte))
			binary.LittleEndian.PutUint64(values[8:], word>>4&(0x0f*everyByte))
		}
		return
	}
	for ; len(values) > 0; values, code = values[blockSize:], code[8*bits:] {
		var in [8]uint64
		for i := range bits {
			in[i] = binary.LittleEndian.Uint64(code[8*i:])
		}
		for w := range uint(8) {
			var out uint64
			switch {
			case bits <= 3:
				out = in[w%2] >> (w / 2 * 2) & (0x03 * everyByte)
			case bits == 5:
				out = in[w/4*2+w%2] >> (w / 2 % 2 * 4) & (0x0f * everyByte)
			case bits == 8:
				out = in[w]
			case w < 6:
				out = in[w] & (0x3f * everyByte)
			default:
				const top = 0xc0 * everyByte
				out = in[w%2]&top>>6 | in[2+w%2]&top>>4 | in[4+w%2]&top>>2
			}
			if bits%2 == 1 {
				out |= in[bits-1] >> w & everyByte << (bits - 1)
			}
			binary.LittleEndian.PutUint64(values[8*w:], out)
		}
	}
}

// unpackStream is unpackBlocks for values that follow one another, lowest bit first. Their number is a multiple of 8.
func unpackStream(values, code []byte, bits int) {
	for ; len(values) > 0; values, code = values[8:], code[bits:] {
		var word uint64
		for i, b := range code[:bits] {
			word |= uint64(b) << (8 * i)
		}
		for i := range values[:8] {
			values[i], word = byte(word&(1<<bits-1)), word>>bits
		}
	}
}
