package encoding

import (
	"errors"
	"sort"

	"github.com/klauspost/compress/zstd"
)

// FrameBlock is a raw or run-length block whose place in the decoded bytes is known, so that reading
// can start there.
type FrameBlock struct {
	// Offset is its header's in the file, and Start its first byte's among the decoded ones.
	Offset, Start, Size int64
}

// HeadReader returns up to length bytes of a frame from each offset in the file.
type HeadReader func(offsets []int64, length int64) ([][]byte, error)

// Blocks lists, in order, the blocks of a frame at which reading can start. It reads up to width
// headers at once, on the guess that the blocks between them are raw and full, and gives up on the
// rest of the frame after so many rounds.
func (f Frame) Blocks(read HeadReader, width, rounds int) ([]FrameBlock, error) {
	heads, err := read([]int64{f.Offset}, maxFrameHeader+blockHeaderSize)
	if err != nil {
		return nil, err
	}
	var header zstd.Header
	if header.Decode(heads[0]) != nil || header.Skippable || header.HasCheckSum {
		return nil, nil //nolint:nilerr // Reading from the start reports the damage.
	}
	const stride = blockHeaderSize + maxBlockSize
	at, end := f.Offset+int64(header.HeaderSize), f.Offset+f.Length
	var blocks []FrameBlock
	if count := (f.Size + maxBlockSize - 1) / maxBlockSize; end-at == f.Size+count*blockHeaderSize {
		// The frame is exactly as long as full raw blocks make it. StartAt checks the one it enters.
		for i := range count {
			blocks = append(blocks, FrameBlock{at + i*stride, i * maxBlockSize, min(maxBlockSize, f.Size-i*maxBlockSize)})
		}
		return blocks, nil
	}
	last := false
	for guesses := 1; !last && at+blockHeaderSize <= end && rounds > 0; rounds-- {
		var offsets []int64
		for next := at; len(offsets) < guesses && next+blockHeaderSize <= end; next += stride {
			offsets = append(offsets, next)
		}
		if heads, err = read(offsets, blockHeaderSize); err != nil {
			return nil, err
		}
		right := 0
		for ; right < len(offsets) && offsets[right] == at && !last; right++ {
			block := parseBlockHeader(heads[right])
			if blocks = append(blocks, FrameBlock{Offset: at, Size: block.size}); block.needsDecoder() {
				blocks[len(blocks)-1].Size = unknownSize
			}
			at, last = at+block.stored(), block.last
		}
		if guesses = 1; at == offsets[right-1]+stride {
			guesses = min(4*right, width)
		}
	}
	return f.place(blocks, last && at == end), nil
}

// unknownSize is a compressed block's, whose header gives only its length in the file.
const unknownSize = -1

// place finds where blocks start. That is sure before the first compressed block; and, once the whole
// frame is listed, after the last one, and everywhere if the frame's size leaves them all full.
func (f Frame) place(blocks []FrameBlock, whole bool) (placed []FrameBlock) {
	var most int64
	lastCompressed := -1
	for i, block := range blocks {
		if most += block.Size; block.Size == unknownSize {
			most, lastCompressed = most-unknownSize+maxBlockSize, i
		}
	}
	start, sure := int64(0), true
	for i, block := range blocks {
		switch {
		case block.Size != unknownSize:
			if block.Start, start = start, start+block.Size; sure && block.Start >= 0 && start <= f.Size {
				placed = append(placed, block)
			}
		case whole && i == lastCompressed:
			start, sure = start+maxBlockSize-(most-f.Size), true
		default:
			start, sure = start+maxBlockSize, whole && most == f.Size
		}
	}
	return placed
}

// BlockAt finds the block that holds a position.
func BlockAt(blocks []FrameBlock, position int64) (_ FrameBlock, ok bool) {
	i := sort.Search(len(blocks), func(i int) bool { return blocks[i].Start+blocks[i].Size > position })
	if i == len(blocks) || blocks[i].Start > position {
		return FrameBlock{}, false
	}
	return blocks[i], true
}

// StartAt is Start for a position within a block, and reads nothing before that block.
func (r *FrameReader) StartAt(block FrameBlock, position int64) error {
	r.source.MoveTo(block.Offset)
	header, err := r.peekBlock()
	if errors.Is(err, errCompressed) || err == nil && (header.needsDecoder() || header.size != block.Size) {
		return r.Start(position)
	}
	if err != nil {
		return err
	}
	r.position = block.Start
	return r.skipTo(position)
}

// StoredLength is about the most of the frame that reading takes, from the start of a block up to end.
func (f Frame) StoredLength(start, end int64) int64 {
	length := maxFrameHeader + end - start + (blockHeaderSize+1)*(2+(end-start)/maxBlockSize)
	if !f.SavesNothing() { // a compressed block is read whole
		length += maxBlockSize
	}
	return min(length, f.Length)
}
