package encoding

import (
	"unsafe"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// Bit-packing uses the FastLanes layout, on groups of 1,024 integers. With words of T bits, a group
// is a grid of T rows by 1024/T lanes. Each lane packs its T values, lowest bit first, into `bits`
// words, and word k of every lane comes before word k+1 of any.
//
// The value at (row, lane) is number 128*(row%8) + 16*reverse3(row/8) + lane of the group, where
// reverse3 mirrors three bits.
const groupSize = 1024

var reverse3 = [8]int{0, 4, 2, 6, 1, 5, 3, 7}

type word interface {
	uint8 | uint16 | uint32 | uint64
}

func wordBits[T word]() int { return 8 * int(unsafe.Sizeof(T(0))) }

func unpackGroup[T word](out, packed []T, bits int) {
	size := wordBits[T]()
	lanes, mask := groupSize/size, T(1)<<bits-1
	for row := range size {
		target := out[128*(row%8)+16*reverse3[row/8]:][:lanes]
		first, shift := row*bits/size, uint(row*bits%size)
		low := packed[first*lanes:][:len(target)]
		if int(shift)+bits <= size {
			for lane := range target {
				target[lane] = low[lane] >> (shift & 63) & mask
			}
			continue
		}
		high, rest := packed[(first+1)*lanes:][:len(target)], uint(size)-shift
		for lane := range target {
			target[lane] = (low[lane]>>(shift&63) | high[lane]<<(rest&63)) & mask
		}
	}
}

func unpackOne[T word](packed []T, bits, i int) T {
	size := wordBits[T]()
	lanes := groupSize / size
	lane := i % lanes
	row := 8*reverse3[(i%128-lane)/16] + i/128
	first, shift := row*bits/size, row*bits%size
	value := packed[first*lanes+lane] >> shift
	if shift+bits > size {
		value |= packed[(first+1)*lanes+lane] << (size - shift)
	}
	return value & (T(1)<<bits - 1)
}

// fewValues is the count below which picking values one by one beats unpacking their group.
const fewValues = 128

// unpackSpans fills out with the values in spans, which lie in one group that starts at value base.
func unpackSpans[T word](out, packed []T, bits int, spans []builder.Span, base int) {
	switch {
	case bits == 0:
		clear(out)
	case len(out) == groupSize:
		unpackGroup(out, packed, bits)
	case len(out) < fewValues:
		for _, span := range spans {
			for i := range span.Len() {
				out[i] = unpackOne(packed, bits, int(span.Start)-base+i)
			}
			out = out[span.Len():]
		}
	default:
		var group [groupSize]T
		unpackGroup(group[:], packed, bits)
		for _, span := range spans {
			out = out[copy(out, group[int(span.Start)-base:int(span.End)-base]):]
		}
	}
}

func appendPacked(out *builder.Array, packed []byte, width, bits int, spans []builder.Span, base int) error {
	if len(packed) < bits*groupSize/8 {
		return errTruncated
	}
	room, err := out.Extend(builder.Count(spans), width)
	if err != nil {
		return err
	}
	switch width {
	case 1:
		unpackSpans(room, packed, bits, spans, base)
	case 2:
		unpackSpans(builder.View[uint16](room), builder.View[uint16](packed), bits, spans, base)
	case 4:
		unpackSpans(builder.View[uint32](room), builder.View[uint32](packed), bits, spans, base)
	default:
		unpackSpans(builder.View[uint64](room), builder.View[uint64](packed), bits, spans, base)
	}
	return nil
}

// inlineBitpacking is one group, after a word that gives its bits per value.
type inlineBitpacking struct{ width int }

func (p inlineBitpacking) Width() int { return p.width }

func (p inlineBitpacking) Append(out *builder.Array, block Block, spans []builder.Span) error {
	if len(spans) == 0 {
		return nil
	}
	data, err := block.only(p.width)
	if err != nil {
		return err
	}
	bits := Word(data, 0, p.width)
	if bits > uint64(8*p.width) || block.Count > groupSize {
		return fault.Corrupt("a bit-packed block has %d values of %d bits", block.Count, bits)
	}
	return appendPacked(out, data[p.width:], p.width, int(bits), spans, 0)
}

// outOfLineBitpacking is any number of groups of one width. A last, partial group is padded, or
// left unpacked when that is shorter; the block's size tells which.
type outOfLineBitpacking struct{ width, bits int }

func newOutOfLineBitpacking(description *pb.Codec_OutOfLineBitpacking) (Codec, error) {
	width, err := bitsToWord(description.GetUnpackedBits())
	if err != nil {
		return nil, err
	}
	packed := description.GetPacked().GetFlat()
	if packed == nil {
		return nil, misplaced(description.GetPacked(), "bit-packed words")
	}
	if packed.GetBitsPerValue() > uint64(8*width) {
		return nil, fault.Corrupt("it packs %d bits into %d", 8*width, packed.GetBitsPerValue())
	}
	return outOfLineBitpacking{width, int(packed.GetBitsPerValue())}, nil
}

func (p outOfLineBitpacking) Width() int { return p.width }

func (p outOfLineBitpacking) Append(out *builder.Array, block Block, spans []builder.Span) error {
	groupBytes, whole := p.bits*groupSize/8, block.Count/groupSize
	data, err := block.only(whole * groupBytes)
	if err != nil {
		return err
	}
	rawTail := len(data) == whole*groupBytes+block.Count%groupSize*p.width
	return eachPart(spans, groupSize, func(group int, part []builder.Span) error {
		if group < whole || !rawTail {
			return appendPacked(out, data[group*groupBytes:], p.width, p.bits, part, group*groupSize)
		}
		for _, span := range part {
			values := data[group*groupBytes+(int(span.Start)-group*groupSize)*p.width:]
			if err := out.AppendFixed(values[:span.Len()*p.width], p.width); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachPart cuts spans at the multiples of size, and visits the spans of each part that has any.
func eachPart(spans []builder.Span, size int64, visit func(part int, spans []builder.Span) error) error {
	var current []builder.Span
	for _, span := range spans {
		for span.Start < span.End {
			if len(current) > 0 && current[0].Start/size != span.Start/size {
				if err := visit(int(current[0].Start/size), current); err != nil {
					return err
				}
				current = current[:0]
			}
			end := min(span.End, (span.Start/size+1)*size)
			current, span.Start = append(current, builder.Span{Start: span.Start, End: end}), end
		}
	}
	if len(current) == 0 {
		return nil
	}
	return visit(int(current[0].Start/size), current)
}
