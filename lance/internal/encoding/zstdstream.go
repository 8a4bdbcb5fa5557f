package encoding

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
)

// A Zstandard frame (RFC 8878) is a header of 6 to 18 bytes and then blocks, each of which starts with
//
//	u24: size << 3 | type << 1 | last
//
// A raw block has that many bytes as they are, and a run-length block one byte to repeat that often.
// Only a compressed block needs a decoder, and the window of what came before it.
const (
	maxFrameHeader, blockHeaderSize = 18, 3
	maxBlockSize                    = 128 << 10

	rawBlock, runBlock = 0, 1
)

// Frame is a Zstandard frame in a file.
type Frame struct {
	Offset, Length int64
	// Size is what it decodes to.
	Size int64
}

// FramePrefix is how much of a value FrameOf needs.
const FramePrefix = 12

// FrameOverhead is the most that a frame of one block adds to its value.
const FrameOverhead = maxFrameHeader + blockHeaderSize

// FrameOf finds the frame in a value of length bytes at offset, from its first bytes. It fails for
// a value that does not state a size that it could have.
func FrameOf(head []byte, offset, length int64) (_ Frame, ok bool) {
	if len(head) < FramePrefix || string(head[8:12]) != zstdMagic {
		return Frame{}, false
	}
	size := binary.LittleEndian.Uint64(head)
	return Frame{offset + 8, length - 8, int64(size)}, size <= uint64(length-8)*maxZstdRatio
}

// SavesNothing says that the frame very likely has no compressed block.
func (f Frame) SavesNothing() bool { return f.Length > f.Size }

// Source is where a FrameReader finds the frame: a store.Cursor.
type Source interface {
	io.Reader
	Peek(n int64) ([]byte, error)
	MoveTo(offset int64)
	Offset() int64
}

type blockHeader struct {
	kind int
	size int64
	last bool
}

func parseBlockHeader(data []byte) blockHeader {
	word := int64(data[0]) | int64(data[1])<<8 | int64(data[2])<<16
	return blockHeader{int(word >> 1 & 3), word >> 3, word&1 != 0}
}

func (h blockHeader) needsDecoder() bool { return h.kind > runBlock }

// stored is the length of the block in the file.
func (h blockHeader) stored() int64 {
	if h.kind == runBlock {
		return blockHeaderSize + 1
	}
	return blockHeaderSize + h.size
}

// FrameReader streams what a frame decodes to. It copies raw blocks straight from the source, and
// starts a decoder only when it meets a compressed one. It must be closed.
type FrameReader struct {
	source Source
	frame  Frame
	end    int64
	budget *builder.Budget

	position int64 // in the decoded bytes
	// block is the current one, with the size that is left of it.
	block    blockHeader
	repeated byte

	decoder  *zstd.Decoder
	input    recordingReader
	borrowed int64
}

// NewFrameReader returns a reader on which Start must be called first. It will be read no further
// than the position end.
func NewFrameReader(source Source, frame Frame, end int64, budget *builder.Budget) *FrameReader {
	return &FrameReader{source: source, frame: frame, end: end, budget: budget}
}

func (r *FrameReader) readHeader() (header zstd.Header, err error) {
	r.source.MoveTo(r.frame.Offset)
	data, err := r.source.Peek(min(maxFrameHeader+blockHeaderSize, r.frame.Length))
	if err == nil && (header.Decode(data) != nil || header.Skippable || header.HasFCS && header.FrameContentSize != uint64(r.frame.Size)) {
		err = errCompressed
	}
	return header, err
}

// Start moves to a position in the decoded bytes.
func (r *FrameReader) Start(position int64) error {
	header, err := r.readHeader()
	if err != nil {
		return err
	}
	if header.HasCheckSum || !header.FirstBlock.OK || header.FirstBlock.Compressed {
		return r.startDecoder(position)
	}
	r.source.MoveTo(r.frame.Offset + int64(header.HeaderSize))
	return r.skipTo(position)
}

func (r *FrameReader) skipTo(position int64) error {
	for r.position < position {
		if r.block.size == 0 {
			if err := r.nextBlock(position); err != nil {
				return err
			}
			continue
		}
		step := min(r.block.size, position-r.position)
		if r.position, r.block.size = r.position+step, r.block.size-step; r.block.kind == rawBlock {
			r.source.MoveTo(r.source.Offset() + step)
		}
	}
	return nil
}

func (r *FrameReader) peekBlock() (blockHeader, error) {
	left := r.frame.Offset + r.frame.Length - r.source.Offset()
	if left < blockHeaderSize {
		return blockHeader{}, errCompressed
	}
	data, err := r.source.Peek(min(blockHeaderSize+1, left))
	if err != nil {
		return blockHeader{}, err
	}
	header := parseBlockHeader(data)
	if r.repeated = data[len(data)-1]; header.stored() > left {
		err = errCompressed
	}
	return header, err
}

// nextBlock enters the next block. If that is compressed, it has a decoder go on from position.
func (r *FrameReader) nextBlock(position int64) error {
	if err := r.budget.Err(); err != nil {
		return err
	}
	if r.block.last { // another frame may follow
		return r.startDecoder(position)
	}
	header, err := r.peekBlock()
	switch rest := r.frame.Size - r.position; {
	case err != nil:
		return err
	case header.needsDecoder():
		return r.startDecoder(position)
	case header.size > rest:
		return errCompressed
	case header.kind == runBlock:
		r.source.MoveTo(r.source.Offset() + header.stored())
	default:
		r.source.MoveTo(r.source.Offset() + blockHeaderSize)
	}
	r.block = header
	return nil
}

// Decoders with a window up to pooledWindow are kept for reuse. Lance's default level needs 2 MiB.
const pooledWindow = 8 << 20

// decoderOverhead stands for a decoder's tables and its buffers for one block.
const decoderOverhead = 768 << 10

var streamDecoders sync.Pool

func (r *FrameReader) startDecoder(position int64) error {
	header, err := r.readHeader()
	if err != nil {
		return err
	}
	window := int64(header.WindowSize)
	if header.SingleSegment {
		window = r.frame.Size
	}
	input := io.LimitReader(r.source, r.frame.Length)
	if log := bits.Len64(uint64(r.end + maxBlockSize - 1)); r.end < r.frame.Size && 1<<log < window && header.DictionaryID == 0 && !header.HasCheckSum {
		// No match reaches back before the frame, so a head needs no more window than its own length.
		// The decoder is given a header that says so.
		window = 1 << log
		r.source.MoveTo(r.frame.Offset + int64(header.HeaderSize))
		shortened := append([]byte(zstdMagic), 0, byte(log-10)<<3)
		input = io.MultiReader(bytes.NewReader(shortened), io.LimitReader(r.source, r.frame.Length-int64(header.HeaderSize)))
	}
	needed := window + min(decoderOverhead, 64<<10+8*window)
	// The window is no part of the result, so it does not count towards a batch's limit.
	if window > pooledWindow {
		err = r.budget.Scratch().Fits(window)
	}
	if err == nil {
		err = r.budget.Reservation.Use(needed)
	}
	if err != nil {
		return err
	}
	if r.borrowed = needed; window <= pooledWindow {
		r.decoder, _ = streamDecoders.Get().(*zstd.Decoder)
	}
	if r.decoder == nil {
		most := uint64(max(window, pooledWindow))
		r.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(most), zstd.WithDecoderMaxMemory(most))
		if err != nil {
			return err
		}
	}
	r.input = recordingReader{reader: input}
	if err := r.decoder.Reset(&r.input); err != nil {
		return err
	}
	r.position, r.block = 0, blockHeader{}
	_, err = io.CopyN(io.Discard, r, position)
	return err
}

// recordingReader keeps the source's own failure, to tell it from the decoder's.
type recordingReader struct {
	reader io.Reader
	failed error
}

func (r *recordingReader) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.failed = err
	}
	return n, err
}

// Read implements io.Reader.
func (r *FrameReader) Read(p []byte) (n int, err error) {
	if r.position == r.frame.Size {
		return 0, io.EOF
	}
	for r.decoder == nil && r.block.size == 0 {
		if err := r.nextBlock(r.position); err != nil {
			return 0, err
		}
	}
	if r.decoder != nil {
		return r.decode(p[:min(int64(len(p)), r.frame.Size-r.position, threshold.Uninterrupted)])
	}
	if p = p[:min(int64(len(p)), r.block.size)]; r.block.kind == rawBlock {
		n, err = r.source.Read(p)
	} else {
		fill(p, []byte{r.repeated})
		n = len(p)
	}
	r.position, r.block.size = r.position+int64(n), r.block.size-int64(n)
	if err == nil && r.position == r.frame.Size && !r.block.last {
		err = r.checkEnd()
	}
	if err != nil {
		return 0, err
	}
	return n, nil
}

// checkEnd accepts the empty last block that a streaming writer may add.
func (r *FrameReader) checkEnd() error {
	header, err := r.peekBlock()
	if err == nil && (!header.last || header.size > 0) {
		err = errCompressed
	}
	return err
}

func (r *FrameReader) decode(p []byte) (int, error) {
	if err := r.budget.Err(); err != nil {
		return 0, err
	}
	n, err := io.ReadFull(r.decoder, p)
	if r.position += int64(n); err == nil && r.position == r.frame.Size {
		// Only reading on verifies the checksum, and that the stated size was all.
		if more, end := r.decoder.Read(make([]byte, 1)); more > 0 || !errors.Is(end, io.EOF) {
			err = errCompressed
		}
	}
	if err != nil {
		return 0, cmp.Or(r.input.failed, errCompressed)
	}
	return n, nil
}

// Close gives back the decoder and its window.
func (r *FrameReader) Close() {
	if r.decoder != nil && r.borrowed <= pooledWindow+decoderOverhead && r.decoder.Reset(nil) == nil {
		streamDecoders.Put(r.decoder)
	}
	r.budget.Reservation.Free(r.borrowed)
	r.decoder, r.borrowed = nil, 0
}
