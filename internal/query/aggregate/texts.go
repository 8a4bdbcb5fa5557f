package aggregate

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// textDictionary numbers strings, as wordDictionary does words.
type textDictionary struct {
	slots   []uint32
	shift   uint8
	entries []textEntry // by id
	// arena has the long texts, each as a part.
	arena   []byte
	scratch [textEntryBytes]byte
}

// textEntry holds a short text whole, so that labels are hashed and compared without a loop or a branch.
//
//	         low                    high, bits 0 to 55         bits 56 to 63
//	short    bytes 0 to 7           bytes 8 to 14              the length
//	long     the text's hash        its place in the arena     all ones
type textEntry struct{ low, high uint64 }

const (
	textEntryBytes = 16
	maxShortText   = textEntryBytes - 1
	lengthShift    = 56
	longText       = 0xff << lengthShift
)

// textMasks keeps, of two words, the bytes of a text of each length.
var textMasks = func() (masks [textEntryBytes]textEntry) {
	for length := range masks {
		masks[length] = textEntry{1<<(8*length) - 1, 1<<(8*max(length-8, 0)) - 1}
	}
	return masks
}()

// shortEntry is that of the text at the start of bytes.
func shortEntry(bytes *[textEntryBytes]byte, length int) textEntry {
	mask := &textMasks[length&maxShortText]
	return textEntry{
		binary.LittleEndian.Uint64(bytes[:]) & mask.low,
		binary.LittleEndian.Uint64(bytes[8:])&mask.high | uint64(length)<<lengthShift,
	}
}

// slot is where the search for a short text starts. A long one starts at that of its hash and longText.
func (e textEntry) slot(shift uint8) uint64 {
	x := e.low*0x2545f4914f6cdd1d + e.high
	return (x ^ x>>32) * 0x9e3779b97f4a7c15 >> (shift & 63)
}

// reset forgets every value, and makes room for as many as there were.
func (d *textDictionary) reset() {
	expected := len(d.entries)
	d.entries, d.arena = append(d.entries[:0], textEntry{}), d.arena[:0]
	d.index(expected)
}

func (d *textDictionary) size() int64 { return int64((textEntryBytes+8)*len(d.entries) + len(d.arena)) }

// text is valid until the next call.
func (d *textDictionary) text(id uint32) []byte {
	e := d.entries[id]
	if e.high >= longText {
		text, _ := cutPart(d.arena[e.high-longText:])
		return text
	}
	binary.LittleEndian.PutUint64(d.scratch[:], e.low)
	binary.LittleEndian.PutUint64(d.scratch[8:], e.high)
	return d.scratch[:e.high>>lengthShift]
}

func (d *textDictionary) index(values int) {
	size, shift := slotsFor(values)
	slots := columnar.Resize(&d.slots, size)
	clear(slots)
	for id := 1; id < len(d.entries); id++ {
		e := d.entries[id]
		slot := textEntry{e.low, min(e.high, longText)}.slot(shift)
		for slots[slot] != 0 {
			slot = (slot + 1) & uint64(size-1)
		}
		slots[slot] = uint32(id)
	}
	d.shift = shift
}

// numberKnown is wordDictionary.numberKnown for the short texts of an Arrow array.
func numberKnown[Offset int32 | int64](d *textDictionary, ids []uint32, offsets []Offset, data []byte) int {
	slots, entries, shift, start := d.slots, d.entries, d.shift, uint(offsets[0])
	for i, end := range offsets[1:][:len(ids)] {
		length := uint(end) - start
		if length > maxShortText || start+textEntryBytes > uint(len(data)) {
			return i
		}
		entry := shortEntry((*[textEntryBytes]byte)(data[start:start+textEntryBytes]), int(length))
		id := slots[entry.slot(shift)]
		if id == 0 || entries[id] != entry {
			return i
		}
		ids[i], start = id, uint(end)
	}
	return len(ids)
}

// idAt is id for a text in a buffer, from which a short one can be read without a copy.
func (d *textDictionary) idAt(data []byte, start, end int) uint32 {
	if end-start > maxShortText || start+textEntryBytes > len(data) {
		return d.id(columnar.View(data[start:end]))
	}
	return d.idOfShort(shortEntry((*[textEntryBytes]byte)(data[start:]), end-start))
}

func (d *textDictionary) id(text string) uint32 {
	if len(text) <= maxShortText {
		return d.idOfHashed(text, 0)
	}
	return d.idOfHashed(text, xxh3.HashString(text))
}

// idOfHashed takes the hash of a text, which only a long one needs.
func (d *textDictionary) idOfHashed(text string, hash uint64) uint32 {
	if len(text) <= maxShortText {
		var bytes [textEntryBytes]byte
		return d.idOfShort(shortEntry(&bytes, copy(bytes[:], text)))
	}
	slot := textEntry{hash, longText}.slot(d.shift)
	for ; d.slots[slot] != 0; slot = (slot + 1) & uint64(len(d.slots)-1) {
		if id := d.slots[slot]; d.entries[id].low == hash && string(d.text(id)) == text {
			return id
		}
	}
	entry := textEntry{hash, longText + uint64(len(d.arena))}
	d.arena = appendPart(reserve(d.arena, binary.MaxVarintLen64+len(text)), text)
	return d.add(slot, entry)
}

func (d *textDictionary) idOfShort(entry textEntry) uint32 {
	slot := entry.slot(d.shift)
	for ; d.slots[slot] != 0; slot = (slot + 1) & uint64(len(d.slots)-1) {
		if id := d.slots[slot]; d.entries[id] == entry {
			return id
		}
	}
	return d.add(slot, entry)
}

func (d *textDictionary) add(slot uint64, entry textEntry) uint32 {
	id := uint32(len(d.entries))
	d.slots[slot], d.entries = id, append(reserve(d.entries, 1), entry)
	if slotsNeeded(len(d.entries)) > len(d.slots) {
		d.index(len(d.entries))
	}
	return id
}
