package encoding

import (
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// variable is strings or bytes: count+1 offsets of 4 or 8 bytes, then the values.
//
//	chunk:       offsets from the start of the buffer | values
//	standalone:  word: offset bits | word: start of the values | offsets from there | values
//	standalone,  u8: offset bits | word: count | word: start of the values | offsets | values
//	before 0.38
type variable struct {
	width   int
	framing Framing
}

func (variable) Width() int { return 0 }

// strings is a parsed block. Its offsets are checked as they are used.
type strings struct {
	offsets, data []byte
	width         int
}

var errOffsets = fault.Corrupt("a block's offsets are out of order or out of bounds")

func (v variable) parse(block Block) (strings, error) {
	data, err := block.only(0)
	if err != nil {
		return strings{}, err
	}
	s := strings{offsets: data, data: data, width: v.width}
	if v.framing == Standalone {
		var header int
		var start uint64
		if s.width, header, start, err = parseStandalone(data); err != nil {
			return s, err
		}
		if start > uint64(len(data)) {
			return s, errOffsets
		}
		s.offsets, s.data = data[header:start], data[start:]
	}
	if len(s.offsets)/s.width <= block.Count {
		return s, errTruncated
	}
	return s, nil
}

// parseStandalone returns the width of the offsets, where they start, and where the values do.
func parseStandalone(data []byte) (width, header int, start uint64, err error) {
	if len(data) < 4 || (data[0] != 32 && data[0] != 64) {
		return 0, 0, 0, fault.Corrupt("a dictionary has a bad header")
	}
	width = int(data[0] / 8)
	if header = 2 * width; data[1]|data[2]|data[3] != 0 {
		header++
	}
	if len(data) < header {
		return 0, 0, 0, errTruncated
	}
	if start = Word(data[header-width:], 0, width); start < uint64(header) {
		err = errOffsets
	}
	return width, header, start, err
}

// StringsHeadSize is the most that comes before the values in a standalone block of count strings.
func StringsHeadSize(count uint64) int64 { return 17 + 8*(int64(count)+1) }

// EachExtent visits where each string lies in a standalone block, of which head is the start.
func EachExtent(head []byte, count int, visit func(start, end uint64) error) error {
	width, header, start, err := parseStandalone(head)
	if err != nil {
		return err
	}
	offsets := head[header:min(start, uint64(len(head)))]
	if len(offsets)/width <= count {
		return errTruncated
	}
	for i := 0; i < count && err == nil; i++ {
		err = visit(start+Word(offsets, i, width), start+Word(offsets, i+1, width))
	}
	return err
}

// between returns the bytes of the values from start up to end.
func (s strings) between(start, end int) ([]byte, error) {
	first, last := Word(s.offsets, start, s.width), Word(s.offsets, end, s.width)
	if first > last || last > uint64(len(s.data)) {
		return nil, errOffsets
	}
	return s.data[first:last], nil
}

func (v variable) Append(out *builder.Array, block Block, spans []builder.Span) error {
	if err := out.Require(schema.Bytes); err != nil {
		return err
	}
	s, err := v.parse(block)
	for i := 0; i < len(spans) && err == nil; i++ {
		err = s.appendRange(out, int(spans[i].Start), int(spans[i].End))
	}
	return err
}

func (s strings) appendRange(out *builder.Array, start, end int) error {
	values, err := s.between(start, end)
	if err != nil {
		return err
	}
	if err := out.Room(len(values)); err != nil {
		return err
	}
	if err := out.RoomForEnds(end - start); err != nil {
		return err
	}
	previous := Word(s.offsets, start, s.width)
	shift := uint64(len(out.Data)) - previous
	for i := start + 1; i <= end; i++ {
		offset := Word(s.offsets, i, s.width)
		if offset < previous {
			return errOffsets
		}
		out.Ends, previous = append(out.Ends, int32(offset+shift)), offset
	}
	out.Data = append(out.Data, values...)
	out.Len += end - start
	return nil
}

func (variable) AppendValue(out *builder.Array, value []byte) error {
	if err := out.Require(schema.Bytes); err != nil {
		return err
	}
	return out.AppendBytes(value)
}
