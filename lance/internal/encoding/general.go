package encoding

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/pool"
	"github.com/lanceql/lanceql/lance/internal/vector"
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

var errCompressed = fault.Corrupt("compressed data is malformed")

// Inflate decompresses data into a buffer from the pool, if the result fits the budget.
func (c Compression) Inflate(data []byte, budget *vector.Budget) ([]byte, error) {
	const zstdMagic = "\x28\xB5\x2F\xFD"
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

func outputFor(data []byte, size, maxRatio uint64, budget *vector.Budget) ([]byte, error) {
	if size > uint64(len(data))*maxRatio {
		return nil, errCompressed
	}
	if err := budget.Fits(int64(size)); err != nil {
		return nil, err
	}
	return pool.Get(int(size)), nil
}

func inflateLZ4(data []byte, size uint64, budget *vector.Budget) ([]byte, error) {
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
func InflateZstd(frame []byte, size uint64, budget *vector.Budget) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	out, err := outputFor(frame, size, maxZstdRatio, budget)
	if err != nil {
		return nil, err
	}
	if out, err = decoder.DecodeAll(frame, out[:0]); err != nil || uint64(len(out)) != size {
		return nil, errCompressed
	}
	return out, nil
}

func inflateUnsizedZstd(frame []byte, budget *vector.Budget) ([]byte, error) {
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
		if pool.Put(out); !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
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

func (g general) Append(out *vector.Vector, block Block, spans []vector.Span) error {
	if len(block.Buffers) == 0 {
		return errTruncated
	}
	plain, err := g.compression.Inflate(block.Buffers[0], out.Budget)
	if err != nil {
		return err
	}
	defer pool.Put(plain)
	block.Buffers = slices.Clone(block.Buffers)
	block.Buffers[0] = plain
	return g.inner.Append(out, block, spans)
}

// generalValue compresses each value of another codec by itself.
type generalValue struct {
	compression Compression
	inner       ValueCodec
}

func (g generalValue) AppendValue(out *vector.Vector, value []byte) error {
	plain, err := g.compression.Inflate(value, out.Budget)
	if err != nil {
		return err
	}
	defer pool.Put(plain)
	return g.inner.AppendValue(out, plain)
}
