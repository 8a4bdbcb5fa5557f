package webp

import (
	"encoding/binary"
	"slices"
	"sync"
)

// frame writes a key frame: `tag:u24le 9D 01 2A width:u16le height:u16le`, a partition with the header and the modes,
// and one with the levels. The tag is `not_key:1 version:3 shown:1 first_partition_bytes:19`.
func (e *encoder) frame() []byte {
	first := newBoolWriter()
	first.putNumber(0, 4) // colour space, clamping, segments, simple filter
	first.putNumber(e.filterLevel(), 6)
	first.putNumber(0, 6) // filter sharpness (3 bits), filter adjustments, more partitions (2 bits)
	first.putNumber(e.quantiser, 7)
	first.putNumber(0, 6) // five adjustments of the quantiser, and whether later frames keep these probabilities

	tokens := new(tokenCoder)
	tokens.all(e.macroblocks, e.across)
	tokens.adapt(first)
	e.putModes(first)
	tokens.writer = newBoolWriter()
	tokens.all(e.macroblocks, e.across)

	modes := first.finish()
	const shown = 1 << 4
	opening := append(binary.LittleEndian.AppendUint32(nil, uint32(shown|len(modes)<<5))[:3], 0x9D, 0x01, 0x2A)
	opening = binary.LittleEndian.AppendUint32(opening, uint32(e.width|e.height<<16))
	return slices.Concat(opening, modes, tokens.writer.finish())
}

// filterLevel smooths the edges of blocks in proportion to the error that quantising leaves there.
func (e *encoder) filterLevel() int { return min(int(e.lumaSteps[1])/4, 63) }

// putModes follows the trees of section 11.2, whose probabilities are fixed in a key frame.
func (e *encoder) putModes(w *boolWriter) {
	empty := 0
	for i := range e.macroblocks {
		if e.macroblocks[i].isEmpty() {
			empty++
		}
	}
	emptyOdds := probabilityOf(len(e.macroblocks)-empty, empty)
	w.putNumber(1<<8|int(emptyOdds), 9)
	for i := range e.macroblocks {
		m := &e.macroblocks[i]
		w.put(m.isEmpty(), emptyOdds)
		w.put(!m.split, 145)
		switch whole := m.modes[0]; {
		case m.split:
			for k, own := range m.modes {
				above, left := e.neighbourModes(i, &m.modes, k)
				putSubblockMode(w.put, own, above, left)
			}
		case whole == modeDC || whole == modeVertical:
			w.put(false, 156)
			w.put(whole == modeVertical, 163)
		default:
			w.put(true, 156)
			w.put(whole == modeTrueMotion, 128)
		}
		for node, candidate := range [...]mode{modeDC, modeVertical, modeHorizontal} {
			if w.put(m.chromaMode != candidate, [...]uint8{142, 114, 183}[node]); m.chromaMode == candidate {
				break
			}
		}
	}
}

// subblockModePaths has the nodes that lead to each mode, each doubled, plus the bit taken there.
var subblockModePaths = [modeCount][]uint8{
	modeDC:             {0},
	modeTrueMotion:     {1, 2},
	modeVertical:       {1, 3, 4},
	modeHorizontal:     {1, 3, 5, 6, 8},
	modeRightDown:      {1, 3, 5, 6, 9, 10},
	modeVerticalRight:  {1, 3, 5, 6, 9, 11},
	modeLeftDown:       {1, 3, 5, 7, 12},
	modeVerticalLeft:   {1, 3, 5, 7, 13, 14},
	modeHorizontalDown: {1, 3, 5, 7, 13, 15, 16},
	modeHorizontalUp:   {1, 3, 5, 7, 13, 15, 17},
}

func putSubblockMode(put func(bit bool, probability uint8), m, above, left mode) {
	for _, step := range subblockModePaths[m] {
		put(step&1 != 0, subblockModeProbabilities[above][left][step/2])
	}
}

// subblockModeBits is by the mode above, the mode to the left, and the mode itself.
var subblockModeBits = sync.OnceValue(func() *[modeCount][modeCount][modeCount]float32 {
	var table [modeCount][modeCount][modeCount]float32
	for above := range modeCount {
		for left := range modeCount {
			for m := range modeCount {
				putSubblockMode(func(bit bool, p uint8) { table[above][left][m] += bitCost(bit, p) }, m, above, left)
			}
		}
	}
	return &table
})
