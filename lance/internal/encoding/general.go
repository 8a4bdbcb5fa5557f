package encoding

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/lanceql/lanceql/internal/base/pool"
	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// Compression is a general-purpose compressor.
//
//	LZ4:        u32 size | one LZ4 block
//	Zstandard:  u64 size | one frame; early writers leave the size out
type Compression uint32

// The compressors, numbered as in a page's metadata.
const (
	LZ4       Compression = 1
	Zstandard Compression = 2
)

// No input can grow by more than these factors, so a larger stated size is damage.
const maxLZ4Ratio, maxZstdRatio = 255, 32 << 10

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

const zstdMagic = "\x28\xB5\x2F\xFD"

var errCompressed = fault.Corrupt("compressed data is malformed")

// Inflate decompresses data into a buffer from the pool, if the result fits the budget. The caller
// passes the buffer to Recycle.
func (c Compression) Inflate(data []byte, budget *builder.Budget) ([]byte, error) {
	switch {
	case len(data) == 0:
		return nil, nil
	case c == LZ4 && len(data) >= 4:
		return inflateLZ4(data[4:], uint64(binary.LittleEndian.Uint32(data)), budget)
	case c == Zstandard && len(data) >= 12 && string(data[8:12]) == zstdMagic:
		return InflateZstd(data[8:], binary.LittleEndian.Uint64(data), budget)
	case c == Zstandard:
		return inflateUnsizedZstd(data, budget)
	}
	return nil, errCompressed
}

// StatedSize is what length bytes that start with head say they decompress to, or 0.
func (c Compression) StatedSize(head []byte, length int64) int64 {
	if c == LZ4 && len(head) >= 4 {
		return min(int64(binary.LittleEndian.Uint32(head)), length*maxLZ4Ratio)
	}
	if frame, ok := FrameOf(head, 0, length); ok {
		return frame.Size
	}
	return 0
}

func outputFor(data []byte, size, maxRatio uint64, budget *builder.Budget) ([]byte, error) {
	if size > uint64(len(data))*maxRatio {
		return nil, errCompressed
	}
	if err := budget.Borrow(int64(size)); err != nil {
		return nil, err
	}
	if size == 0 {
		return nil, nil
	}
	return pool.Get(int(size)), nil
}

// Recycle gives back what Inflate returned.
func Recycle(plain []byte, budget *builder.Budget) {
	budget.Return(int64(cap(plain)))
	pool.Put(plain)
}

func inflateLZ4(data []byte, size uint64, budget *builder.Budget) ([]byte, error) {
	out, err := outputFor(data, size, maxLZ4Ratio, budget)
	if err != nil || size == 0 {
		return out, err
	}
	if n, err := lz4.UncompressBlock(data, out); err != nil || n != len(out) {
		return nil, errCompressed
	}
	return out, nil
}

// InflateZstd decompresses a frame of a known size.
func InflateZstd(frame []byte, size uint64, budget *builder.Budget) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	out, err := outputFor(frame, size, maxZstdRatio, budget)
	if err != nil {
		return nil, err
	}
	if int64(size) > threshold.Uninterrupted {
		return out, inflateInSteps(frame, out, budget)
	}
	if out, err = decoder.DecodeAll(frame, out[:0]); err != nil || uint64(len(out)) != size {
		return nil, errCompressed
	}
	return out, nil
}

// inflateInSteps can be cancelled, which one call of the decoder cannot.
func inflateInSteps(frame, out []byte, budget *builder.Budget) error {
	stream := NewFrameReader(&memorySource{data: frame}, Frame{0, int64(len(frame)), int64(len(out))}, int64(len(out)), budget)
	defer stream.Close()
	err := stream.Start(0)
	if err == nil {
		_, err = io.ReadFull(stream, out)
	}
	return err
}

// memorySource is a Source of bytes that are at hand.
type memorySource struct {
	data   []byte
	offset int64
}

func (s *memorySource) Peek(n int64) ([]byte, error) { return s.data[s.offset:][:n], nil }
func (s *memorySource) MoveTo(offset int64)          { s.offset = offset }
func (s *memorySource) Offset() int64                { return s.offset }

func (s *memorySource) Read(p []byte) (int, error) {
	n := copy(p, s.data[s.offset:])
	s.offset += int64(n)
	return n, nil
}

func inflateUnsizedZstd(frame []byte, budget *builder.Budget) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	for size := uint64(4 * len(frame)); ; size *= 4 {
		out, err := outputFor(frame, size, 4*maxZstdRatio, budget)
		if err != nil {
			return nil, err
		}
		result, err := decoder.DecodeAll(frame, out[:0])
		if err == nil {
			return result, nil
		}
		if Recycle(out, budget); !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			return nil, errCompressed
		}
	}
}

func compressionOf(description *pb.Codec_General) (Compression, error) {
	c := Compression(description.GetCompression().GetScheme())
	if c != LZ4 && c != Zstandard {
		return 0, fault.Unsupported("compression scheme %d is not supported", c)
	}
	if description.GetValues().GetGeneral().GetValues().GetGeneral() != nil { // each round may take a whole budget
		return 0, fault.Unsupported("values that are compressed three times over are not supported")
	}
	return c, nil
}

// general compresses the first buffer of another codec's block.
type general struct {
	compression Compression
	inner       Codec
}

func newGeneral(description *pb.Codec_General, framing Framing) (Codec, error) {
	compression, err := compressionOf(description)
	if err != nil {
		return nil, err
	}
	inner, err := NewCodec(description.GetValues(), framing)
	return general{compression, inner}, err
}

func (g general) Width() int { return g.inner.Width() }

func (g general) Append(out *builder.Array, block Block, spans []builder.Span) error {
	if len(block.Buffers) == 0 {
		return errTruncated
	}
	plain, err := g.compression.Inflate(block.Buffers[0], out.Budget)
	if err != nil {
		return err
	}
	defer Recycle(plain, out.Budget)
	block.Buffers = slices.Clone(block.Buffers)
	block.Buffers[0] = plain
	return g.inner.Append(out, block, spans)
}

// generalValue compresses each value of another codec by itself.
type generalValue struct {
	compression Compression
	inner       ValueCodec
}

// IsFramed reports whether each value of a codec is a string in a Zstandard frame of its own.
func IsFramed(codec ValueCodec) bool {
	g, ok := codec.(generalValue)
	return ok && g.compression == Zstandard && IsVerbatim(g.inner)
}

// appendFrame decodes a frame straight into out.
func appendFrame(out *builder.Array, frame []byte, size int) error {
	decoder, err := zstdDecoder()
	if err == nil {
		err = out.Room(size)
	}
	if err != nil {
		return err
	}
	// With a little room to spare, the decoder may copy in whole words.
	start := len(out.Data)
	room := out.Data[start:start:min(cap(out.Data), start+size+64)]
	plain, err := decoder.DecodeAll(frame, room)
	if err != nil || len(plain) != size {
		return errCompressed
	}
	if out.Data = out.Data[:start+size]; size > 0 && &plain[0] != &out.Data[start] {
		copy(out.Data[start:], plain)
	}
	return out.EndValue()
}

func (g generalValue) AppendValue(out *builder.Array, value []byte) error {
	if frame, ok := FrameOf(value, 0, int64(len(value))); ok && IsFramed(g) && out.Field.Kind == schema.Bytes {
		return appendFrame(out, value[frame.Offset:], int(frame.Size))
	}
	plain, err := g.compression.Inflate(value, out.Budget)
	if err != nil {
		return err
	}
	defer Recycle(plain, out.Budget)
	return g.inner.AppendValue(out, plain)
}
