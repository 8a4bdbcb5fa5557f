package deletion

import (
	"encoding/binary"
	"slices"

	"github.com/lanceql/lanceql/internal/base/pool"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
)

// FromArrow reads an Arrow IPC file with one column of at most limit 32-bit positions, in any order.
//
// It does not use arrow-go's reader, which sizes allocations by lengths in the file that it has not
// checked. The few FlatBuffers fields needed are
//
//	file:         "ARROW1" | messages | footer | i32 footer size | "ARROW1"
//	footer:       3: blocks of (i64 offset, i32 metadata size, padding, i64 body size)
//	message:      [i32 -1] | i32 size | table with 2: record batch | body
//	record batch: 0: rows, 2: buffers of (i64 offset, i64 size), 3: compression with 0: codec
//
// and a compressed buffer is an i64 size, or -1 if it was left alone, and then the data.
func FromArrow(data []byte, limit int64) (Set, error) {
	file := &flatbuffer{data: data}
	end := int64(len(data)) - 10
	if end < 8 || string(data[:6]) != "ARROW1" || string(data[end+4:]) != "ARROW1" {
		return nil, errArrow
	}
	blocks, count := file.vector(file.follow(end-file.int(end, 4)), 3)
	var set Set
	for i := int64(0); i < count && !file.failed; i++ {
		positions, err := file.batch(file.int(blocks+24*i, 8), file.int(blocks+24*i+8, 4), limit-int64(len(set)))
		if err != nil {
			return nil, err
		}
		set = append(set, positions...)
	}
	if file.failed {
		return nil, errArrow
	}
	slices.Sort(set)
	return slices.Compact(set), nil
}

var errArrow = fault.Corrupt("it is not a valid Arrow file of row positions")

func (f *flatbuffer) batch(start, metadataSize, limit int64) ([]uint32, error) {
	message := start + 4
	if f.int(start, 4) == -1 {
		message += 4
	}
	batch := f.follow(f.field(f.follow(message), 2))
	var rows int64
	if at := f.field(batch, 0); at != 0 {
		rows = f.int(at, 8)
	}
	buffers, count := f.vector(batch, 2)
	values := f.bytes(start+metadataSize+f.int(buffers+16, 8), f.int(buffers+24, 8))
	switch {
	case f.failed || count != 2 || rows < 0:
		return nil, errArrow
	case rows > limit:
		return nil, errTooMany
	case rows == 0:
		return nil, nil
	}
	if compression := f.field(batch, 3); compression != 0 {
		const zstd = 1
		if codec := f.field(f.follow(compression), 0); codec == 0 || f.int(codec, 1) != zstd {
			return nil, fault.Unsupported("deletion files that are compressed other than by Zstandard are not supported")
		}
		if len(values) < 8 {
			return nil, errArrow
		}
		size := int64(binary.LittleEndian.Uint64(values))
		if values = values[8:]; size != -1 {
			var err error
			if values, err = encoding.InflateZstd(values, uint64(size), &builder.Budget{Limit: 4*rows + 64}); err != nil {
				return nil, errArrow
			}
			defer pool.Put(values)
		}
	}
	if int64(len(values))/4 < rows {
		return nil, errArrow
	}
	return slices.Clone(builder.View[uint32](values)[:rows]), nil
}

// flatbuffer reads by position. A read outside the data gives 0 and sets failed.
type flatbuffer struct {
	data   []byte
	failed bool
}

func (f *flatbuffer) bytes(at, size int64) []byte {
	if at < 0 || size < 0 || at > int64(len(f.data)) || size > int64(len(f.data))-at {
		f.failed = true
		return nil
	}
	return f.data[at : at+size]
}

// int reads a signed integer.
func (f *flatbuffer) int(at int64, size int) int64 {
	data := f.bytes(at, int64(size))
	if data == nil {
		return 0
	}
	unused := 64 - 8*size
	return int64(encoding.Word(data, 0, size)<<unused) >> unused
}

// follow resolves the relative offset at a position.
func (f *flatbuffer) follow(at int64) int64 { return at + f.int(at, 4) }

// field returns the position of a table's field, or 0 if it is absent.
func (f *flatbuffer) field(table, number int64) int64 {
	vtable := table - f.int(table, 4)
	if 4+2*number >= f.int(vtable, 2) {
		return 0
	}
	if offset := f.int(vtable+4+2*number, 2); offset != 0 {
		return table + offset
	}
	return 0
}

func (f *flatbuffer) vector(table, number int64) (first, count int64) {
	at := f.field(table, number)
	if at == 0 {
		f.failed = true
		return 0, 0
	}
	at = f.follow(at)
	return at + 4, f.int(at, 4)
}
