package encoding

import (
	"encoding/binary"
	"math"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
)

// Labels and keys are a few codes each, so that a call for each value would cost more than its codes do. As many
// of them as have fsstStep codes are decoded together, if those are at least minShortValues.
const minShortValues, maxShortValues = 16, 256

var errFSSTCode = fault.Corrupt("an FSST value has an unknown code")

// appendShort appends some values from start on, and returns how many. That is 0 if they are not short.
func (t *symbolTable) appendShort(out *builder.Array, s strings, start, end int) (int, error) {
	if !t.enabled || s.width != 4 || end-start < minShortValues {
		return 0, nil
	}
	offsets := s.offsets[4*start : 4*min(end, start+maxShortValues)+4]
	first := binary.LittleEndian.Uint32(offsets)
	if binary.LittleEndian.Uint32(offsets[4*minShortValues:])-first > fsstStep {
		return 0, nil
	}
	// A value whose offsets are out of order ends the group, and is refused when its turn comes.
	var codeEnds [maxShortValues]uint16
	count, length := 0, uint32(0)
	for offsets = offsets[4:]; len(offsets) >= 4; offsets = offsets[4:] {
		next := binary.LittleEndian.Uint32(offsets) - first
		if next > fsstStep || next < length {
			break
		}
		codeEnds[count], count, length = uint16(next), count+1, next
	}
	codes, err := s.between(start, start+count)
	if err == nil {
		err = out.Room(len(fsstWindow{}))
	}
	if err == nil {
		err = out.RoomForEnds(count)
	}
	if err != nil {
		return 0, err
	}
	var textEnds [fsstStep + 1]uint16
	base := len(out.Data)
	if !t.expandEach((*fsstWindow)(out.Data[base:cap(out.Data)]), &textEnds, codes) {
		return 0, errFSSTCode
	}
	ends := out.Ends[len(out.Ends) : len(out.Ends)+count]
	for i := range ends {
		textEnd := textEnds[codeEnds[i]]
		if textEnd == insideEscape {
			return 0, errFSSTCode
		}
		ends[i] = int32(base + int(textEnd))
	}
	out.Data, out.Ends, out.Len = out.Data[:base+int(textEnds[length])], out.Ends[:len(out.Ends)+count], out.Len+count
	return count, nil
}

// insideEscape stands where no value may end: between an escape and its byte.
const insideEscape = math.MaxUint16

// expandEach decodes at most fsstStep codes, and sets ends[i] to the length of the text of the first i of them.
// It reports whether all are known.
func (t *symbolTable) expandEach(text *fsstWindow, ends *[fsstStep + 1]uint16, codes []byte) bool {
	at := 0
	for i := 0; i < len(codes); i++ {
		code := codes[i]
		length := int(t.lengths[code])
		binary.LittleEndian.PutUint64(text[at&(8*fsstStep-1):], t.symbols[code])
		if length == 0 {
			if i++; code != escapeCode || i == len(codes) {
				return false
			}
			text[at], ends[i], length = codes[i], insideEscape, 1
		}
		at += length
		ends[i&(fsstStep-1)+1] = uint16(at)
	}
	return true
}
