// Package encoding decodes Lance's compressed values. It knows nothing of files: a codec gets the
// bytes of one block, and appends only the values that are wanted from it.
//
// Every integer is little-endian. https://lance.org/format/file/encoding/
package encoding

import (
	"encoding/binary"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// Block is Count values, compressed together into one or more buffers.
type Block struct {
	Buffers [][]byte
	Count   int
}

// Codec decodes blocks. It is immutable, and its methods check every length that they use.
type Codec interface {
	// Append decodes the values in spans, which lie within the block's count, onto out.
	Append(out *builder.Array, block Block, spans []builder.Span) error
	// Width is the bytes of one decoded value, or 0 unless the values are plain and of one size.
	Width() int
}

// Framing is where a block is stored, which changes how some codecs lay it out.
type Framing bool

// The framings.
const (
	// Chunked is the values of a mini-block chunk, which may have several buffers.
	Chunked Framing = false
	// Standalone is levels or a dictionary, which have one.
	Standalone Framing = true
)

// maxBits bounds the width of a value, so that products of widths and counts cannot overflow.
const maxBits = 1 << 31

// NewCodec builds the codec that a page's metadata describes.
func NewCodec(description *pb.Codec, framing Framing) (Codec, error) {
	switch kind := description.GetKind().(type) {
	case *pb.Codec_Flat_:
		return NewFlat(kind.Flat.GetBitsPerValue())
	case *pb.Codec_Variable_:
		width, err := wordWidth(kind.Variable.GetOffsets())
		if err == nil && width < 4 {
			err = fault.Corrupt("it has offsets of %d bytes", width)
		}
		return variable{width, framing}, err
	case *pb.Codec_InlineBitpacking_:
		width, err := bitsToWord(kind.InlineBitpacking.GetUnpackedBits())
		return inlineBitpacking{width}, err
	case *pb.Codec_OutOfLineBitpacking_:
		return newOutOfLineBitpacking(kind.OutOfLineBitpacking)
	case *pb.Codec_RunLength_:
		return newRunLength(kind.RunLength, framing)
	case *pb.Codec_ByteStreamSplit_:
		width, err := wordWidth(kind.ByteStreamSplit.GetValues())
		return byteStreamSplit{width}, err
	case *pb.Codec_Fsst_:
		return newFSST(kind.Fsst, framing)
	case *pb.Codec_General_:
		return newGeneral(kind.General, framing)
	case *pb.Codec_FixedSizeList_:
		return newFixedList(kind.FixedSizeList)
	case *pb.Codec_PackedStruct_:
		return newPackedStruct(kind.PackedStruct)
	case *pb.Codec_Constant_:
		return constant{kind.Constant.GetValue()}, nil
	}
	return nil, misplaced(description, "a block")
}

// misplaced names a codec that is used where we do not know its layout.
func misplaced(description *pb.Codec, place string) error {
	if description.GetKind() == nil {
		return fault.Corrupt("the codec of %s is missing", place)
	}
	message := description.ProtoReflect()
	return fault.Unsupported("the codec %s is not supported for %s", message.WhichOneof(message.Descriptor().Oneofs().Get(0)).Name(), place)
}

// wordWidth reads a nested codec that must be plain integers.
func wordWidth(description *pb.Codec) (int, error) {
	if description.GetFlat() == nil {
		return 0, misplaced(description, "the parts of another codec")
	}
	return bitsToWord(description.GetFlat().GetBitsPerValue())
}

func bitsToWord(bits uint64) (int, error) {
	if bits != 8 && bits != 16 && bits != 32 && bits != 64 {
		return 0, fault.Unsupported("words of %d bits are not supported", bits)
	}
	return int(bits / 8), nil
}

// only returns the block's one buffer, which must hold at least size bytes.
func (b Block) only(size int) ([]byte, error) {
	if len(b.Buffers) != 1 {
		return nil, fault.Corrupt("a block has %d buffers where one belongs", len(b.Buffers))
	}
	if len(b.Buffers[0]) < size {
		return nil, errTruncated
	}
	return b.Buffers[0], nil
}

var errTruncated = fault.Corrupt("a block is too short for its values")

// Word reads integer i from integers of 1, 2, 4 or 8 bytes.
func Word(data []byte, i, width int) uint64 {
	switch width {
	case 1:
		return uint64(data[i])
	case 2:
		return uint64(binary.LittleEndian.Uint16(data[2*i:]))
	case 4:
		return uint64(binary.LittleEndian.Uint32(data[4*i:]))
	default:
		return binary.LittleEndian.Uint64(data[8*i:])
	}
}

// Capacity is the values in a standalone block, or up to 16 groups of bit-packing more. It is 0 for a
// codec that cannot tell.
func Capacity(codec Codec, data []byte) int {
	switch c := codec.(type) {
	case runLength:
		if _, lengths, err := c.split(Block{Buffers: [][]byte{data}}); err == nil {
			return int(c.total(lengths))
		}
	case outOfLineBitpacking:
		if c.bits > 0 {
			return 8 * len(data) / c.bits
		}
	}
	return 0
}

// DecodeAll decodes a whole standalone block.
func DecodeAll(codec Codec, out *builder.Array, data []byte, count uint64) error {
	if err := out.Budget.Fits(int64(count)); err != nil {
		return err
	}
	return codec.Append(out, Block{[][]byte{data}, int(count)}, builder.AddSpan(nil, 0, int64(count)))
}
