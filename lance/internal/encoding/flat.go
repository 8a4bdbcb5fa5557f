package encoding

import (
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// NewFlat returns the codec of values that stand side by side: whole bytes each, or single bits
// from the lowest of each byte.
func NewFlat(bits uint64) (Codec, error) {
	switch {
	case bits == 1:
		return bitmap{}, nil
	case bits%8 != 0 || bits > maxBits:
		return nil, fault.Unsupported("flat values of %d bits are not supported", bits)
	}
	return flat{int(bits / 8)}, nil
}

type flat struct{ width int }

func (f flat) Width() int { return f.width }

func (f flat) Append(out *builder.Array, block Block, spans []builder.Span) error {
	data, err := block.only(block.Count * f.width)
	if err != nil {
		return err
	}
	for _, span := range spans {
		room, err := out.Extend(span.Len(), f.width)
		if err != nil {
			return err
		}
		copy(room, data[int(span.Start)*f.width:])
	}
	return nil
}

type bitmap struct{}

func (bitmap) Width() int { return 0 }

func (bitmap) Append(out *builder.Array, block Block, spans []builder.Span) error {
	data, err := block.only((block.Count + 7) / 8)
	for i := 0; i < len(spans) && err == nil; i++ {
		err = AppendBits(out, data, int(spans[i].Start), spans[i].Len())
	}
	return err
}

// AppendBits appends count booleans from bit first of data, which holds them.
func AppendBits(out *builder.Array, data []byte, first, count int) error {
	room, err := out.Extend(count, 1)
	for i := range room {
		room[i] = data[(first+i)/8] >> ((first + i) % 8) & 1
	}
	return err
}

// byteStreamSplit holds byte 0 of every value, then byte 1 of every value, and so on.
type byteStreamSplit struct{ width int }

func (s byteStreamSplit) Width() int { return s.width }

func (s byteStreamSplit) Append(out *builder.Array, block Block, spans []builder.Span) error {
	data, err := block.only(block.Count * s.width)
	if err != nil {
		return err
	}
	for _, span := range spans {
		room, err := out.Extend(span.Len(), s.width)
		if err != nil {
			return err
		}
		for place := range s.width {
			for i, b := range data[place*block.Count:][span.Start:span.End] {
				room[i*s.width+place] = b
			}
		}
	}
	return nil
}

// constant stores nothing: its one value is in the metadata, and without one every value is null.
type constant struct{ value []byte }

func (c constant) Width() int { return len(c.value) }

func (c constant) Append(out *builder.Array, _ Block, spans []builder.Span) error {
	return c.repeat(out, builder.Count(spans))
}

func (c constant) AppendValue(out *builder.Array, _ []byte) error { return c.repeat(out, 1) }

func (c constant) repeat(out *builder.Array, n int) error {
	if c.value == nil {
		return out.AppendNullItems(n)
	}
	return Repeat(out, c.value, n)
}

// Repeat appends one value n times.
func Repeat(out *builder.Array, value []byte, n int) error {
	if out.Field.Kind != schema.Bytes {
		room, err := out.Extend(n, len(value))
		fill(room, value)
		return err
	}
	if !out.Field.ByReference {
		if err := out.Room(n * len(value)); err != nil {
			return err
		}
	}
	for range n {
		if err := out.AppendShared(value); err != nil {
			return err
		}
	}
	return nil
}

// fill repeats a pattern by doubling what is already there.
func fill(room, pattern []byte) {
	for done := copy(room, pattern); done > 0 && done < len(room); {
		done += copy(room[done:], room[:done])
	}
}

// fixedList is vectors, flattened. Where items may be null, a validity bitmap of the items comes
// first: in a block as a buffer of its own, and in a single value padded to a whole byte.
//
//	block: [validity of level 0] [validity of level 1] ... [items]
type fixedList struct {
	levels   []listLevel // outermost first
	itemBits int         // 0 where every item is null, and none is stored
}

type listLevel struct {
	dimension   int
	hasValidity bool
}

func newFixedList(description *pb.Codec_FixedSizeList) (fixedList, error) {
	var l fixedList
	for items := uint64(1); ; description = description.GetItems().GetFixedSizeList() {
		if description.GetDimension() == 0 || description.GetDimension() > maxBits/items {
			return l, fault.Corrupt("it has a vector of dimension %d", description.GetDimension())
		}
		items *= description.GetDimension()
		l.levels = append(l.levels, listLevel{int(description.GetDimension()), description.GetHasValidity()})
		if inner := description.GetItems(); inner.GetFixedSizeList() == nil {
			if inner.GetConstant() != nil && inner.GetConstant().Value == nil {
				return l, nil
			}
			if inner.GetFlat() == nil {
				return l, misplaced(inner, "the items of a vector")
			}
			bits := inner.GetFlat().GetBitsPerValue()
			if bits > maxBits/items {
				return l, fault.Corrupt("it has a vector of %d items of %d bits", items, bits)
			}
			l.itemBits = int(bits)
			_, err := NewFlat(bits)
			return l, err
		}
	}
}

func (fixedList) Width() int { return 0 }

func (l fixedList) Append(out *builder.Array, block Block, spans []builder.Span) error {
	for _, span := range spans {
		buffers := block.Buffers
		next := func(int) (buffer []byte) {
			if len(buffers) > 0 {
				buffer, buffers = buffers[0], buffers[1:]
			}
			return buffer
		}
		if err := l.appendRange(out, int(span.Start), span.Len(), next); err != nil {
			return err
		}
	}
	return nil
}

func (l fixedList) AppendValue(out *builder.Array, value []byte) error {
	return l.appendRange(out, 0, 1, func(size int) (part []byte) {
		size = min(size, len(value))
		part, value = value[:size], value[size:]
		return part
	})
}

// appendRange appends count vectors from first. next returns each part in turn, given its least size.
func (l fixedList) appendRange(out *builder.Array, first, count int, next func(size int) []byte) error {
	for _, level := range l.levels {
		if out.Field.Kind != schema.FixedList || out.Field.Dimension != level.dimension {
			return fault.Corrupt("it holds vectors of %d for the type %s", level.dimension, out.Field.Read.Type)
		}
		out.Len += count
		out, first, count = &out.Children[0], first*level.dimension, count*level.dimension
		if level.hasValidity {
			size := (first + count + 7) / 8
			validity := next(size)
			if len(validity) < size {
				return errTruncated
			}
			out.SetNullsFrom(out.Len, validity, first, count)
		}
	}
	if l.itemBits == 0 {
		return out.AppendNulls(count)
	}
	size := ((first+count)*l.itemBits + 7) / 8
	items := next(size)
	if len(items) < size {
		return errTruncated
	}
	if l.itemBits == 1 {
		return AppendBits(out, items, first, count)
	}
	room, err := out.Extend(count, l.itemBits/8)
	copy(room, items[first*l.itemBits/8:])
	return err
}

// isPlain reports whether the vectors are just their items' bytes.
func (l fixedList) isPlain() bool {
	for _, level := range l.levels {
		if level.hasValidity {
			return false
		}
	}
	return l.itemBits > 1
}
