package filewriter

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lanceql/lanceql/lance/internal/pb"
)

const (
	// Readers of format 2.1 insist that a page's buffers start at a multiple of bufferAlignment.
	bufferAlignment = 64
	outputBuffer    = 256 << 10
	// bytesPerContextCheck is the most that one call of the destination's Write is given.
	bytesPerContextCheck = 8 << 20
)

// output counts what it writes. It keeps its first error, and writes nothing after that.
type output struct {
	buffered *bufio.Writer
	offset   int64
	err      error
}

// cancellable writes a large slice in parts, and stops between them when its context ends.
type cancellable struct {
	ctx context.Context
	to  io.Writer
}

func (c cancellable) Write(data []byte) (written int, err error) {
	for part := range slices.Chunk(data, bytesPerContextCheck) {
		if err := c.ctx.Err(); err != nil {
			return written, err
		}
		n, err := c.to.Write(part)
		if written += n; err != nil {
			return written, err
		}
		if n < len(part) {
			return written, io.ErrShortWrite
		}
	}
	return written, nil
}

func (o *output) write(data []byte) {
	if o.err == nil {
		_, o.err = o.buffered.Write(data)
	}
	o.offset += int64(len(data))
}

// word writes the low size bytes of a number, least significant first.
func (o *output) word(value uint64, size int) {
	if o.err == nil && o.buffered.Available() < 8 {
		o.err = o.buffered.Flush()
	}
	o.write(binary.LittleEndian.AppendUint64(o.buffered.AvailableBuffer(), value)[:size])
}

// bitmap writes count bits, lowest first.
func (o *output) bitmap(count int, isSet func(i int) bool) {
	for first := 0; first < count; first += 8 {
		var bits uint64
		for i := range min(8, count-first) {
			if isSet(first + i) {
				bits |= 1 << i
			}
		}
		o.word(bits, 1)
	}
}

var padding [bufferAlignment]byte

func (o *output) align(multiple int) { o.write(padding[:-o.offset&int64(multiple-1)]) }

// buffer adds what write writes to a page, as its next buffer, and returns that buffer's index.
func (o *output) buffer(page *pb.ColumnMetadata_Page, write func()) uint32 {
	o.align(bufferAlignment)
	start := o.offset
	write()
	page.BufferOffsets = append(page.BufferOffsets, uint64(start))
	page.BufferSizes = append(page.BufferSizes, uint64(o.offset-start))
	return uint32(len(page.GetBufferSizes()) - 1)
}

func (o *output) marshal(message proto.Message) []byte {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	if o.err == nil {
		o.err = err
	}
	return data
}

// slot wraps an encoding under the name that Lance knows its message by.
func (o *output) slot(name string, encoding proto.Message) *pb.EncodingSlot {
	return &pb.EncodingSlot{Direct: &pb.EncodingSlot_Direct{Encoding: &pb.Typed{TypeUrl: name, Value: o.marshal(encoding)}}}
}
