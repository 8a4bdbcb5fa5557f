package aggregate

import (
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// A dictionary numbers distinct values from 1, in the order that they come. The id 0 stands for null.
// Both kinds are open-addressed tables of ids, at most half full, that the garbage collector need not look into.

// minSlots keeps a few labels from colliding, since each collision is a branch that cannot be predicted.
const minSlots = 1 << 10

// slotsFor is the size of a table that holds this many values, and the shift that turns a hash into a slot.
func slotsFor(values int) (size int, shift uint8) {
	width := bits.Len(uint(max(2*values, minSlots) - 1))
	return 1 << width, uint8(64 - width)
}

// wordDictionary numbers 64-bit values.
type wordDictionary struct {
	slots []uint32
	shift uint8
	words []uint64 // by id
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
func slotOf(word uint64, shift uint8) uint64 {
	return (word + word>>32*0x2545f491) * 0x9e3779b97f4a7c15 >> (shift & 63)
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
func (d *wordDictionary) number(ids []uint32, words []uint64) {
	if most := len(d.words) + len(words); 2*most > len(d.slots) {
		d.index(most)
	}
	slots, known, shift, mask := d.slots, reserve(d.words, len(words)), d.shift, uint64(len(d.slots)-1)
	ids = ids[:len(words)]
	for i, word := range words {
		slot := slotOf(word, shift)
		id := slots[slot]
		for id != 0 && known[id] != word {
			slot = (slot + 1) & mask
			id = slots[slot]
		}
		if id == 0 {
			id = uint32(len(known))
			slots[slot], known = id, append(known, word)
		}
		ids[i] = id
	}
	d.words = known
}

// textDictionary numbers strings.
type textDictionary struct {
	slots   []uint32
	shift   uint8
	entries []textEntry // by id
	arena   []byte
}

// textEntry is a text's hash, and where in the arena it ends. It starts where the one before it ends.
type textEntry struct {
	hash uint64
	end  int
}

// reset forgets every value, and makes room for as many as there were.
func (d *textDictionary) reset() {
	expected := len(d.entries)
	d.entries, d.arena = append(d.entries[:0], textEntry{}), d.arena[:0]
	d.index(expected)
}

func (d *textDictionary) size() int64 { return int64(24*len(d.entries) + len(d.arena)) }

func (d *textDictionary) text(id uint32) []byte {
	return d.arena[d.entries[id-1].end:d.entries[id].end]
}

func (d *textDictionary) index(values int) {
	size, shift := slotsFor(values)
	slots := columnar.Resize(&d.slots, size)
	clear(slots)
	for id := 1; id < len(d.entries); id++ {
		slot := d.entries[id].hash >> shift
		for slots[slot] != 0 {
			slot = (slot + 1) & uint64(size-1)
		}
		slots[slot] = uint32(id)
	}
	d.shift = shift
}

func (d *textDictionary) id(text string) uint32 { return d.idOfHashed(text, xxh3.HashString(text)) }

// idOfHashed takes a hash whose high bits are evenly spread.
func (d *textDictionary) idOfHashed(text string, hash uint64) uint32 {
	slot := hash >> (d.shift & 63)
	for ; d.slots[slot] != 0; slot = (slot + 1) & uint64(len(d.slots)-1) {
		if id := d.slots[slot]; d.entries[id].hash == hash && string(d.text(id)) == text {
			return id
		}
	}
	id := uint32(len(d.entries))
	d.arena = append(reserve(d.arena, len(text)), text...)
	d.slots[slot], d.entries = id, append(reserve(d.entries, 1), textEntry{hash, len(d.arena)})
	if 2*len(d.entries) > len(d.slots) {
		d.index(len(d.entries))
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
