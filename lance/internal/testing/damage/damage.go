// Package damage is for fuzz tests. It turns a fuzzer's bytes into edits of real Lance files.
//
// A changed byte mostly breaks the framing of the metadata, which the first check refuses. These edits
// change the parsed metadata and write it back, so that a count can become 2^63, or a codec another,
// in a file that is otherwise sound.
package damage

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
)

// An edit is
//
//	u8 file | u8 kind | u16 place | u8 operation | u24 operand
const editSize = 8

// maxEdits is small because each edit is likely to be fatal, and then hides the later ones.
const maxEdits = 4

// Seed returns a few random edits, since a fuzzer seldom makes its input that much longer.
func Seed(random *rand.Rand) (edits []byte) {
	for range 1 + random.IntN(maxEdits-1) {
		edits = binary.LittleEndian.AppendUint64(edits, random.Uint64())
	}
	return edits
}

// change is what an edit does at its place.
type change struct{ operation, operand int }

// Apply returns the edited ones among files, which are by name and are left as they are.
func (s *Spares) Apply(files map[string][]byte, edits []byte) map[string][]byte {
	names, parsed := slices.Sorted(maps.Keys(files)), map[string]*file{}
	open := func(name string) *file {
		if parsed[name] == nil {
			parsed[name] = parse(name, files[name])
		}
		return parsed[name]
	}
	edits = slices.Concat(edits, make([]byte, max(0, editSize-len(edits))))
	for edit := range slices.Chunk(edits[:min(len(edits)/editSize, maxEdits)*editSize], editSize) {
		f, kind, place := open(names[int(edit[0])%len(names)]), edit[1]%8, int(binary.LittleEndian.Uint16(edit[2:]))
		c := change{int(edit[4]), int(binary.LittleEndian.Uint32(edit[4:]) >> 8)}
		slots := f.slots()
		switch {
		case kind < 2 || len(slots) == 0:
			c.overwrite(pick(f.buffers, place%256), place/256)
		case kind == 2: // counts are stated several times, and a change to one alone stops at their comparison
			var all []slot
			for _, name := range names {
				all = append(all, open(name).slots()...)
			}
			c.everywhere(slots, place, all)
		default:
			s.edit(pick(slots, place), c)
		}
	}
	edited := make(map[string][]byte, len(parsed))
	for name, f := range parsed {
		edited[name] = f.bytes()
	}
	return edited
}

// pick returns the zero value if there is no choice.
func pick[T any](choices []T, number int) (chosen T) {
	if len(choices) == 0 {
		return chosen
	}
	return choices[number%len(choices)]
}

// number favours the values at which checks go wrong.
func (c change) number(old uint64) uint64 {
	small, shift := uint64(c.operand&0xFF), c.operand%64
	switch c.operation % 8 {
	case 0:
		return small % 18
	case 1:
		return old + small%17 - 8
	case 2:
		return old << (small % 4) >> (small / 4 % 4)
	case 3:
		return 1<<shift + uint64(c.operand/64%3) - 1
	case 4:
		return -(small % 18)
	case 5:
		return old ^ 1<<shift
	case 6:
		return 8 * small
	}
	return uint64(c.operand)
}

// overwrite changes a word of 1, 2, 4 or 8 bytes. Most land near an end, where headers and last offsets are.
func (c change) overwrite(buffer []byte, place int) {
	if len(buffer) == 0 {
		return
	}
	width, at := 1<<(c.operation/8%4), place%16
	switch c.operation / 32 {
	case 0, 1, 2:
	case 3:
		at = max(0, len(buffer)/width-1-at)
	case 4, 5:
		at = place
	default:
		at = place<<8 | c.operand>>16
	}
	var word [8]byte
	target := buffer[at*width%len(buffer):]
	copy(word[:width], target)
	binary.LittleEndian.PutUint64(word[:], c.number(binary.LittleEndian.Uint64(word[:])))
	copy(target, word[:width])
}
