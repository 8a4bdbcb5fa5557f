package aggregate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// record is a group, or the share of one that a grouper has seen. In a run it is
//
//	count   a uvarint
//	key     a part that holds a part for each key
//	states  a part that holds a part for each measure
//
// A part is its length plus 1 as a uvarint, and then its bytes. A length of 0 is a null, which is read as nil.
// The bytes of a value compare as the values do: a text or a decimal's key, or else a rank as 8 big-endian bytes,
// offset by 2^63.
type record struct {
	count       int64
	key, states []byte
}

func (r record) size() int64 {
	const overhead = 128
	return int64(overhead + len(r.key) + len(r.states))
}

func (r record) appendTo(dst []byte) []byte {
	return appendPart(appendPart(binary.AppendUvarint(dst, uint64(r.count)), r.key), r.states)
}

func cutRecord(data []byte) (r record, rest []byte) {
	count, rest := cutUvarint(data)
	r.count = int64(count)
	r.key, rest = cutPart(rest)
	r.states, rest = cutPart(rest)
	return r, rest
}

// compare orders groups as an Aggregation has them.
func (r record) compare(other record) int {
	if r.count != other.count {
		return cmp.Compare(other.count, r.count)
	}
	for a, b := r.key, other.key; len(a) > 0; {
		var x, y []byte
		x, a = cutPart(a)
		y, b = cutPart(b)
		if (x == nil) != (y == nil) {
			return cmp.Compare(columnar.Bit(x == nil), columnar.Bit(y == nil))
		}
		if order := bytes.Compare(x, y); order != 0 {
			return order
		}
	}
	return 0
}

func appendPart[Bytes string | []byte](dst []byte, part Bytes) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(part))+1), part...)
}

func appendNullPart(dst []byte) []byte { return append(dst, 0) }

func appendRankPart(dst []byte, rank int64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, 8+1), uint64(rank^columnar.UintBias))
}

func rankOfPart(part []byte) int64 { return int64(binary.BigEndian.Uint64(part)) ^ columnar.UintBias }

func cutPart(data []byte) (part, rest []byte) {
	length, rest := cutUvarint(data)
	if length == 0 {
		return nil, rest
	}
	return rest[:length-1], rest[length-1:]
}

func cutUvarint(data []byte) (uint64, []byte) {
	if data[0] < 0x80 {
		return uint64(data[0]), data[1:]
	}
	x, n := binary.Uvarint(data)
	return x, data[n:]
}

// partJSON writes the value in a part as a cell is written.
func (d *domain) partJSON(part []byte) (json.RawMessage, error) {
	switch {
	case part == nil:
		return nil, nil
	case d.isHeldAsText():
		return d.json(value{text: columnar.View(part)})
	default:
		return d.json(value{rank: rankOfPart(part)})
	}
}
