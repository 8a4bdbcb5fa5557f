package header

import "encoding/binary"

const tagWidth, tagHeight, tagOrientation = 256, 257, 274

// Directory is the first directory of a TIFF structure. BigTIFF has 8 bytes for each field marked *.
//
//	opening    "II"|"MM" 42:u16 directory:u32, or "II"|"MM" 43:u16 8:u16 0:u16 directory:u64
//	directory  count:u16* entries
//	entry      tag:u16 type:u16 count:u32* value:4*       the value is an offset if the items do not fit in it
type Directory struct {
	Order binary.ByteOrder

	source  *Source
	start   int64
	word    int
	entries []byte
}

// ReadDirectory gives a Directory with no tags if the file is damaged.
func ReadDirectory(s *Source) Directory { return readDirectory(s, 0, s.total) }

func readDirectory(s *Source, start, end int64) Directory {
	d := Directory{Order: little, source: s, start: start, word: 4}
	opening := s.Bytes(start, 8)
	if opening == nil {
		return d
	}
	if opening[0] == 'M' {
		d.Order = big
	}
	countBytes := int64(2)
	switch d.Order.Uint16(opening[2:]) {
	case 42:
	case 43:
		d.word, countBytes = 8, 8
	default:
		return d
	}
	at := start + d.number(s.Bytes(start+int64(d.word), int64(d.word)))
	if at <= start || at > end-countBytes {
		return d
	}
	entryBytes := int64(4 + 2*d.word)
	count := min(d.number(s.Bytes(at, countBytes)), (end-at-countBytes)/entryBytes)
	d.entries = s.Bytes(at+countBytes, max(count, 0)*entryBytes)
	return d
}

func (d Directory) number(b []byte) int64 {
	if d.Order == binary.ByteOrder(big) {
		return (&fields{rest: b}).big(len(b))
	}
	return (&fields{rest: b}).little(len(b))
}

// Items are the whole numbers or bytes of one tag.
type Items struct {
	Bytes     []byte
	directory Directory
	width     int
}

// Len is the number of items.
func (v Items) Len() int { return len(v.Bytes) / max(v.width, 1) }

// At takes an index below Len.
func (v Items) At(i int) int64 { return v.directory.number(v.Bytes[i*v.width:][:v.width]) }

// itemBytes is by type: BYTE, SHORT, LONG, UNDEFINED and LONG8.
var itemBytes = map[uint16]int{1: 1, 3: 2, 4: 4, 7: 1, 16: 8}

// Items is empty if the tag is absent, of another type, or out of bounds.
func (d Directory) Items(tag uint16) Items {
	for entry := d.entries; len(entry) > 0; entry = entry[4+2*d.word:] {
		if d.Order.Uint16(entry) != tag {
			continue
		}
		width, count, value := itemBytes[d.Order.Uint16(entry[2:])], d.number(entry[4:][:d.word]), entry[4+d.word:][:d.word]
		switch length := count * int64(width); {
		case count < 0 || count > d.source.total:
			return Items{}
		case length <= int64(d.word):
			return Items{value[:length], d, width}
		default:
			return Items{d.source.Bytes(d.start+d.number(value), length), d, width}
		}
	}
	return Items{}
}

// Value is a tag's first item.
func (d Directory) Value(tag uint16, otherwise int64) int64 {
	if items := d.Items(tag); items.Len() > 0 {
		return items.At(0)
	}
	return otherwise
}

func tiffHeader(s *Source) Header {
	d := ReadDirectory(s)
	return Header{
		Format:      TIFF,
		Stored:      Size{int(d.Value(tagWidth, 0)), int(d.Value(tagHeight, 0))},
		Orientation: exifOrientations[d.Value(tagOrientation, 1)],
	}
}
