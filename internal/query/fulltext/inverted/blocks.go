package inverted

import (
	"encoding/binary"
	"math"

	"github.com/lanceql/lanceql/internal/query/index"
)

// blockSize is how many numbers are packed together.
const blockSize = 128

var (
	errPostings  = index.Damaged("a list of postings is not valid")
	errPositions = index.Damaged("a list of positions is not valid")
)

// unpack reads a block of numbers, and returns what follows it:
//
//	u8 width in bits | width × 4 u32
//
// The u32 are dealt in turn to four lanes. Number i is in lane i%4, which holds its numbers from the lowest bit up.
func unpack(data []byte, numbers *[blockSize]uint32) (rest []byte, ok bool) {
	if len(data) == 0 || data[0] > 32 || len(data) <= int(data[0])*blockSize/8 {
		return nil, false
	}
	width, packed := uint(data[0]), data[1:]
	for lane := range 4 {
		var buffer uint64
		var buffered uint
		for i, next := lane, 4*lane; i < blockSize; i += 4 {
			if buffered < width {
				buffer |= uint64(binary.LittleEndian.Uint32(packed[next:])) << buffered
				buffered, next = buffered+32, next+16
			}
			numbers[i] = uint32(buffer & (1<<width - 1))
			buffer, buffered = buffer>>width, buffered-width
		}
	}
	return packed[width*blockSize/8:], true
}

// readVarints fills numbers, and returns what follows them.
func readVarints(data []byte, numbers []uint32) (rest []byte, ok bool) {
	for i := range numbers {
		value, size := binary.Uvarint(data)
		if size <= 0 || value > math.MaxUint32 {
			return nil, false
		}
		numbers[i], data = uint32(value), data[size:]
	}
	return data, true
}

// addUp turns differences into the numbers that they lead to from start.
func addUp(differences []uint32, start uint32) {
	for i, difference := range differences {
		start += difference
		differences[i] = start
	}
}

// decodePostings fills docs and counts from one block of a term's postings. After an f32, which is the block's best
// score at the time of writing, a full block and a list's shorter last one are:
//
//	full         u32 first doc | packed differences of docs | packed counts
//	varint tail  varint differences of docs, the first from 0 | varint counts
//	fixed tail   u32 docs | u32 counts
func decodePostings(block []byte, docs, counts []uint32, varintTail bool) bool {
	const scoreBytes = 4
	if len(block) < scoreBytes {
		return false
	}
	data, ok := block[scoreBytes:], false
	switch {
	case len(docs) == blockSize && len(data) > 4:
		first := binary.LittleEndian.Uint32(data)
		data, _ = unpack(data[4:], (*[blockSize]uint32)(docs))
		data, ok = unpack(data, (*[blockSize]uint32)(counts))
		addUp(docs, first)
	case varintTail:
		data, _ = readVarints(data, docs)
		data, ok = readVarints(data, counts)
		addUp(docs, 0)
	case len(data) == 8*len(docs):
		for i := range docs {
			docs[i], counts[i] = binary.LittleEndian.Uint32(data[4*i:]), binary.LittleEndian.Uint32(data[4*(len(docs)+i):])
		}
		return true
	}
	return ok && len(data) == 0
}

// decodePositions gives, end to end, the positions of a term in the docs of one block of postings. Each doc's are
// stored as differences, the first from 0, and all of them together as packed blocks and then as varints.
func decodePositions(data []byte, counts, positions []uint32) bool {
	rest, ok := positions, true
	for ; ok && len(rest) >= blockSize; rest = rest[blockSize:] {
		data, ok = unpack(data, (*[blockSize]uint32)(rest))
	}
	if !ok {
		return false
	}
	if data, ok = readVarints(data, rest); !ok || len(data) > 0 {
		return false
	}
	for _, count := range counts {
		addUp(positions[:count], 0)
		positions = positions[count:]
	}
	return true
}
