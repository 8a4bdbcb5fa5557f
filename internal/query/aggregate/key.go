package aggregate

import (
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// groupKey numbers the values of one of groupBy, for one goroutine.
type groupKey struct {
	items
	words wordDictionary
	texts textDictionary
	// prefixes numbers the values of all keys up to this one, as the id of those before it in the high half of a word,
	// and its own id in the low. The first key has no need of it.
	prefixes wordDictionary

	// ids has the id of each of items.at. A list's repeats are left out, and items.ends follows.
	ids []uint32
	// lastRow has, by id, the last of the rowsSeen that held it.
	lastRow  []int64
	rowsSeen int64
	present  []int64
}

func (k *groupKey) reset() {
	k.words.reset()
	k.texts.reset()
	k.prefixes.reset()
	k.lastRow = k.lastRow[:0]
}

func (k *groupKey) size() int64 {
	return k.words.size() + k.texts.size() + k.prefixes.size() + 8*int64(len(k.lastRow))
}

// idCount is one more than the highest id.
func (k *groupKey) idCount() int { return max(len(k.words.words), len(k.texts.entries)) }

// number sets ids for the items that were loaded.
func (k *groupKey) number() {
	if columnar.Resize(&k.ids, len(k.at)); k.isHeldAsText() {
		k.numberTexts()
	} else {
		k.numberRanks()
	}
	if k.lists > 0 {
		k.dropRepeats()
	}
}

func (k *groupKey) numberTexts() {
	switch a := k.unloaded.(type) {
	case *array.String:
		numberInArray(k, a.ValueOffsets()[k.first:], a.Data().Buffers()[2])
		return
	case *array.LargeString:
		numberInArray(k, a.ValueOffsets()[k.first:], a.Data().Buffers()[2])
		return
	}
	texts := k.asTexts()
	for i, place := range k.at {
		if k.ids[i] = 0; k.Valid[place] != 0 {
			k.ids[i] = k.texts.id(texts[place])
		}
	}
}

// numberInArray spares making a string of each value, and lets a short one be read as two whole words.
func numberInArray[Offset int32 | int64](k *groupKey, offsets []Offset, buffer *memory.Buffer) {
	var data []byte
	if buffer != nil {
		data = buffer.Bytes()
	}
	isDense := k.isDense()
	for i := 0; i < len(k.at); i++ {
		if isDense {
			if i += numberKnown(&k.texts, k.ids[i:], offsets[i:], data); i == len(k.at) {
				return
			}
		}
		if place := k.at[i]; k.Valid[place] == 0 {
			k.ids[i] = 0
		} else {
			k.ids[i] = k.texts.idAt(data, int(offsets[place]), int(offsets[place+1]))
		}
	}
}

// numberRanks numbers the values that are not null together, and then moves their ids to their places.
func (k *groupKey) numberRanks() {
	ranks, valid, present, n := k.asRanks(), k.Valid, columnar.Resize(&k.present, len(k.at)), 0
	if k.isDense() {
		k.words.number(k.ids, ranks)
		return
	}
	for _, place := range k.at {
		if valid[place] != 0 {
			present[n] = ranks[place]
			n++
		}
	}
	k.words.number(k.ids, present[:n])
	for i := len(k.at) - 1; i >= n; i-- {
		if valid[k.at[i]] == 0 {
			k.ids[i] = 0
		} else {
			n--
			k.ids[i] = k.ids[n]
		}
	}
}

func (k *groupKey) dropRepeats() {
	k.lastRow = extend(k.lastRow, k.idCount())
	var start, kept int32
	for row, end := range k.ends {
		k.rowsSeen++
		for _, id := range k.ids[start:end] {
			if k.lastRow[id] != k.rowsSeen {
				k.lastRow[id], k.ids[kept] = k.rowsSeen, id
				kept++
			}
		}
		start, k.ends[row] = end, kept
	}
	k.ids = k.ids[:kept]
}

func (k *groupKey) appendValue(dst []byte, id uint32) []byte {
	switch {
	case id == 0:
		return appendNullPart(dst)
	case k.isHeldAsText():
		return appendPart(dst, k.texts.text(id))
	default:
		return appendRankPart(dst, k.words.words[id])
	}
}

// appendKey appends a part for each of keys, given the id that the last of them has for them all.
func appendKey(dst []byte, keys []*groupKey, id uint32) []byte {
	if len(keys) == 0 {
		return dst
	}
	last := keys[len(keys)-1]
	if len(keys) > 1 {
		pair := last.prefixes.words[id]
		dst, id = appendKey(dst, keys[:len(keys)-1], uint32(pair>>32)), uint32(pair)
	}
	return last.appendValue(dst, id)
}
