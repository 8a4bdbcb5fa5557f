package encoding

import (
	"errors"
	"sort"
)

// FrameBlock is a raw or run-length block whose place in the decoded bytes is known, so that reading
// can start there.
type FrameBlock struct {
	// Offset is its header's in the file, and Start its first byte's among the decoded ones.
	Offset, Start, Size int64
}

// Blocks lists, in order, the blocks of a frame at which reading can start.
//
// Until it has saved a byte, the compressor writes full blocks, whose places follow from the frame's
// length. After that it cuts even noise into blocks of 8 KiB, and every header must be read.
func (f Frame) Blocks(source Source) ([]FrameBlock, error) {
	r := FrameReader{source: source, frame: f}
	header, err := r.readHeader()
	if err != nil || header.HasCheckSum {
		return nil, err
	}
	at, end := f.Offset+int64(header.HeaderSize), f.Offset+f.Length
	var blocks []FrameBlock
	if count := (f.Size + maxBlockSize - 1) / maxBlockSize; end-at == f.Size+count*blockHeaderSize {
		for i := range count { // StartAt checks the one that it enters
			blocks = append(blocks, FrameBlock{at + i*(blockHeaderSize+maxBlockSize), i * maxBlockSize, min(maxBlockSize, f.Size-i*maxBlockSize)})
		}
		return blocks, nil
	}
	var block blockHeader
	for ; !block.last && len(blocks) < maxListedBlocks; at += block.stored() {
		source.MoveTo(at)
		if block, err = r.peekBlock(); err != nil {
			return nil, err
		}
		if blocks = append(blocks, FrameBlock{Offset: at, Size: block.size}); block.needsDecoder() {
			blocks[len(blocks)-1].Size = unknownSize
		}
	}
	return f.place(blocks, block.last && at == end), nil
}

// maxListedBlocks is enough for 2 GiB.
const maxListedBlocks = 1 << 18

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
	length := maxFrameHeader + end - start + (blockHeaderSize+1)*(2+(end-start)/(8<<10))
	if !f.SavesNothing() { // a compressed block is read whole
		length += maxBlockSize
	}
	return min(length, f.Length)
}
