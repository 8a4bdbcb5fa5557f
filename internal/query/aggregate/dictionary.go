package aggregate

import (
	"math/bits"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// A dictionary numbers distinct values from 1, in the order that they come. The id 0 stands for null.
// Both kinds are open-addressed tables of ids, at most half full, that the garbage collector need not look into.

// slotsNeeded keeps a table that fits the processor's cache sparse, since there a collision, which is a branch that
// cannot be predicted, costs more than a look-up.
func slotsNeeded(values int) int {
	const sparseSlots = 1 << 16
	return max(2*values, min(16*values, sparseSlots))
}

// slotsFor is the size of a table that holds this many values, and the shift that turns a hash into a slot.
func slotsFor(values int) (size int, shift uint8) {
	width := bits.Len(uint(slotsNeeded(max(values, 16)) - 1))
	return 1 << width, uint8(64 - width)
}

// wordDictionary numbers 64-bit values.
type wordDictionary struct {
	slots []uint32
	shift uint8
	words []int64 // by id
}

// reset forgets every value, and makes room for as many as there were.
func (d *wordDictionary) reset() {
	expected := len(d.words)
	d.words = append(d.words[:0], 0)
	d.index(expected)
}

func (d *wordDictionary) size() int64 { return 16 * int64(len(d.words)) }

// slotOf is Fibonacci hashing, which gives neighbouring integers different slots. The fold brings down the high half,
// where a pair of ids or a round float has its bits.
func slotOf(word int64, shift uint8) uint64 {
	return uint64(word+word>>32*0x2545f491) * 0x9e3779b97f4a7c15 >> (shift & 63)
}

func (d *wordDictionary) index(values int) {
	size, shift := slotsFor(values)
	slots := columnar.Resize(&d.slots, size)
	clear(slots)
	for id := 1; id < len(d.words); id++ {
		slot := slotOf(d.words[id], shift)
		for slots[slot] != 0 {
			slot = (slot + 1) & uint64(size-1)
		}
		slots[slot] = uint32(id)
	}
	d.shift = shift
}

// number sets ids to those of words.
func (d *wordDictionary) number(ids []uint32, words []int64) {
	for i := 0; i < len(words); i++ {
		if i += d.numberKnown(ids[i:], words[i:]); i < len(words) {
			ids[i] = d.id(words[i])
		}
	}
}

// numberKnown sets ids up to the first word that is not in its own slot, and returns how many it set. It calls
// nothing, so that its variables stay in registers.
func (d *wordDictionary) numberKnown(ids []uint32, words []int64) int {
	slots, known, shift := d.slots, d.words, d.shift
	ids = ids[:len(words)]
	for i, word := range words {
		id := slots[slotOf(word, shift)]
		if id == 0 || known[id] != word {
			return i
		}
		ids[i] = id
	}
	return len(words)
}

func (d *wordDictionary) id(word int64) uint32 {
	slot := slotOf(word, d.shift)
	for ; d.slots[slot] != 0; slot = (slot + 1) & uint64(len(d.slots)-1) {
		if id := d.slots[slot]; d.words[id] == word {
			return id
		}
	}
	id := uint32(len(d.words))
	d.slots[slot], d.words = id, append(reserve(d.words, 1), word)
	if slotsNeeded(len(d.words)) > len(d.slots) {
		d.index(len(d.words))
	}
	return id
}

// reserve makes room for n more elements. It doubles, which leaves a third of the garbage that append's growth does.
func reserve[T any](s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	return append(make([]T, 0, max(2*cap(s), len(s)+n)), s...)
}

// extend lengthens s to n elements, with zero values.
func extend[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	longer := reserve(s, n-len(s))[:n]
	clear(longer[len(s):])
	return longer
}
