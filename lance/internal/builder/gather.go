package builder

import (
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// AppendRange appends the values from start up to end of a consistent array of the same shape.
func (v *Array) AppendRange(source *Array, start, end int) error {
	first := v.Len
	childStart, childEnd := start, end
	var err error
	switch v.Field.Kind {
	case schema.Bool, schema.Fixed:
		var room []byte
		room, err = v.Extend(end-start, v.Field.Width)
		copy(room, source.Data[start*v.Field.Width:])
	case schema.Bytes, schema.List:
		childStart, childEnd = int(source.Ends[start]), int(source.Ends[end])
		err = v.appendVariable(source, start, end)
	case schema.FixedList:
		childStart, childEnd = start*v.Field.Dimension, end*v.Field.Dimension
		v.Len += end - start
	case schema.Null:
		err = v.Budget.Charge(int64(end - start))
		v.Len += end - start
	case schema.Struct:
		err = v.AddStructs(end - start)
	}
	for i := 0; i < len(v.Children) && err == nil; i++ {
		err = v.Children[i].AppendRange(&source.Children[i], childStart, childEnd)
	}
	if source.HasNulls() && err == nil {
		for i := start; i < end; i++ {
			if source.IsNull(i) {
				v.SetNull(first + i - start)
			}
		}
	}
	return err
}

func (v *Array) appendVariable(source *Array, start, end int) error {
	if err := v.RoomForEnds(end - start); err != nil {
		return err
	}
	shift := int32(v.LastEnd()) - source.Ends[start]
	if v.Field.Kind == schema.Bytes {
		values := source.Data[source.Ends[start]:source.Ends[end]]
		if err := v.Room(len(values)); err != nil {
			return err
		}
		v.Data = append(v.Data, values...)
	}
	for _, reference := range source.referencesIn(start, end) {
		if err := v.addReference(reference, v.Len+int(reference.index)-start); err != nil {
			return err
		}
	}
	for _, e := range source.Ends[start+1 : end+1] {
		v.Ends = append(v.Ends, e+shift)
	}
	v.Len += end - start
	return nil
}

// Gather appends the dictionary's entry for each of the unsigned integers in indices. An index may be
// anything where v is already marked null.
func (v *Array) Gather(dictionary, indices *Array) error {
	switch indices.Field.Width {
	case 1:
		return gather(v, dictionary, indices.Data)
	case 2:
		return gather(v, dictionary, View[uint16](indices.Data))
	case 4:
		return gather(v, dictionary, View[uint32](indices.Data))
	default:
		return gather(v, dictionary, View[uint64](indices.Data))
	}
}

func gather[T uint8 | uint16 | uint32 | uint64](v, dictionary *Array, indices []T) error {
	var largest T
	for _, index := range indices {
		largest = max(largest, index)
	}
	if uint64(largest) < uint64(dictionary.Len) && !v.Field.ByReference {
		for i := 0; i < len(indices) && dictionary.HasNulls(); i++ {
			if dictionary.IsNull(int(indices[i])) {
				v.SetNull(v.Len + i)
			}
		}
		switch {
		case v.Field.Kind == schema.Bytes:
			return gatherBytes(v, dictionary, indices)
		case v.Field.Kind == schema.Fixed && v.Field.Width == 8:
			return gatherWords[uint64](v, dictionary, indices)
		case v.Field.Kind == schema.Fixed && v.Field.Width == 4:
			return gatherWords[uint32](v, dictionary, indices)
		}
	}
	for _, index := range indices {
		var err error
		switch {
		case v.IsNull(v.Len):
			err = v.AppendBlanks(1)
		case uint64(index) < uint64(dictionary.Len):
			err = v.appendEntry(dictionary, int(index))
		default:
			err = fault.Corrupt("index %d is outside a dictionary of %d values", index, dictionary.Len)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func gatherWords[W uint32 | uint64, T uint8 | uint16 | uint32 | uint64](v, dictionary *Array, indices []T) error {
	room, err := v.Extend(len(indices), v.Field.Width)
	if err != nil {
		return err
	}
	entries, out := View[W](dictionary.Data), View[W](room)
	for i, index := range indices {
		out[i] = entries[index]
	}
	return nil
}

// shortValue is the length up to which one fixed-size move beats a call to copy.
const shortValue = 16

func gatherBytes[T uint8 | uint16 | uint32 | uint64](v, dictionary *Array, indices []T) error {
	bounds, entries := dictionary.Ends, dictionary.Data[:cap(dictionary.Data)]
	// Most values of a tiny dictionary lie too near its end for a fixed-size move.
	var padded [8 * shortValue]byte
	if len(dictionary.Data) <= len(padded)-shortValue {
		copy(padded[:], dictionary.Data)
		entries = padded[:]
	}
	total := 0
	for _, index := range indices {
		total += int(bounds[int(index)+1] - bounds[index])
	}
	if err := v.Room(total + shortValue); err != nil {
		return err
	}
	if err := v.RoomForEnds(len(indices)); err != nil {
		return err
	}
	at, out := len(v.Data), v.Data[:cap(v.Data)]
	ends := v.Ends[len(v.Ends) : len(v.Ends)+len(indices)]
	for i := 0; i < len(indices); i++ {
		var moved int
		moved, at = moveShort(out, at, ends[i:], entries, bounds, indices[i:])
		if i += moved; i < len(indices) {
			at += copy(out[at:], entries[bounds[indices[i]]:bounds[int(indices[i])+1]])
			ends[i] = int32(at)
		}
	}
	v.Data, v.Ends = out[:at], v.Ends[:len(v.Ends)+len(indices)]
	v.Len += len(indices)
	return nil
}

// moveShort writes entries at out[at:] up to the first that a fixed-size move cannot take, and returns how many it
// wrote and where they end. It calls nothing, so that its variables stay in registers.
func moveShort[T uint8 | uint16 | uint32 | uint64](out []byte, at int, ends []int32, entries []byte, bounds []int32, indices []T) (moved, end int) {
	ends = ends[:len(indices)]
	for i, index := range indices {
		start := int(bounds[index])
		length := int(bounds[int(index)+1]) - start
		if length > shortValue || start+shortValue > len(entries) {
			return i, at
		}
		*(*[shortValue]byte)(out[at : at+shortValue]) = [shortValue]byte(entries[start : start+shortValue])
		at += length
		ends[i] = int32(at)
	}
	return len(indices), at
}

// ExpectAll sizes an empty array for n values that are mostly those of parts.
func (v *Array) ExpectAll(parts []*Array, n int) error {
	bytes := 0
	for _, part := range parts {
		bytes += len(part.Data)
	}
	if err := v.Room(bytes); err != nil {
		return err
	}
	return v.Expect(n)
}
