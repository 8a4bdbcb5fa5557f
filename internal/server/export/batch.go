package export

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// part is some consecutive elements of an array. start counts from the beginning of its buffers.
type part struct {
	data          arrow.ArrayData
	start, length int
}

func partOf(data arrow.ArrayData, start, length int) part {
	return part{data, data.Offset() + start, length}
}

// bytes is one of the array's buffers, whole.
func (p part) bytes(buffer int) []byte {
	if b := p.data.Buffers()[buffer]; b != nil {
		return b.Bytes()
	}
	return nil
}

// validity is nil when no element can be null.
func (p part) validity() []byte {
	if p.data.NullN() == 0 {
		return nil
	}
	return p.bytes(0)
}

func (p part) isNull(i int) bool {
	validity := p.validity()
	return len(validity) > 0 && bitutil.BitIsNotSet(validity, p.start+i)
}

// bits copies the part's bits of a bitmap, so that they start a byte.
func (p part) bits(bitmap []byte) []byte {
	bits := make([]byte, bitutil.BytesForBits(int64(p.length)))
	bitutil.CopyBitmap(bitmap, p.start, p.length, bits, 0)
	return bits
}

// addNode starts an array that has the part's length and nulls.
func (m *message) addNode(p part) {
	var bits []byte
	nulls := 0
	if validity := p.validity(); len(validity) > 0 && p.length > 0 {
		if nulls = p.length - bitutil.CountSetBits(validity, p.start, p.length); nulls > 0 {
			bits = p.bits(validity)
		}
	}
	m.nodes = append(m.nodes, node{p.length, nulls})
	m.addBuffer(bits)
}

// addOffsets adds the part's offsets, made to start at zero, and returns the range that they spanned.
func addOffsets[T int32 | int64](m *message, p part) (start, end int) {
	if p.length == 0 {
		m.addBuffer(arrow.GetBytes([]T{0}))
		return 0, 0
	}
	offsets := arrow.GetData[T](p.bytes(1))[p.start : p.start+p.length+1]
	first, last := offsets[0], offsets[p.length]
	if first != 0 {
		shifted := make([]T, len(offsets))
		for i, offset := range offsets {
			shifted[i] = offset - first
		}
		offsets = shifted
	}
	m.addBuffer(arrow.GetBytes(offsets))
	return int(first), int(last)
}

// batch lays out some rows for writing. Wherever it can, it points into the arrays that were read.
type batch struct {
	*exporter
	record       message
	dictionaries []*message
	// firstRow is where it starts in the batch that was read.
	firstRow  int
	blobCount int
	blobBytes int64
}

// add appends an array and its children. If the field holds links, rowStarts has the index in p at which
// each row begins, and the end of the last.
func (b *batch) add(ctx context.Context, f *field, p part, rowStarts []int) error {
	if f.blob != nil {
		return b.addBlobs(ctx, f, p, rowStarts)
	}
	if f.Type.ID() == arrow.NULL {
		b.record.nodes = append(b.record.nodes, node{p.length, p.length})
		return nil
	}
	b.record.addNode(p)
	switch t := f.Type.(type) {
	case *arrow.DictionaryType:
		return b.addDictionary(f, t, p)
	case *arrow.BooleanType:
		b.record.addBuffer(p.bits(p.bytes(1)))
	case arrow.FixedWidthDataType:
		b.record.addBuffer(p.bytes(1)[p.start*t.Bytes() : (p.start+p.length)*t.Bytes()])
	case *arrow.StringType, *arrow.BinaryType:
		start, end := addOffsets[int32](&b.record, p)
		b.record.addBuffer(p.bytes(2)[start:end])
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		start, end := addOffsets[int64](&b.record, p)
		b.record.addBuffer(p.bytes(2)[start:end])
	case *arrow.ListType, *arrow.MapType:
		return addList[int32](ctx, b, f, p, rowStarts)
	case *arrow.LargeListType:
		return addList[int64](ctx, b, f, p, rowStarts)
	case *arrow.FixedSizeListType:
		size := int(t.Len())
		elements := partOf(p.data.Children()[0], p.start*size, p.length*size)
		return b.add(ctx, f.children[0], elements, descend(f, rowStarts, func(list int) int { return list * size }))
	case *arrow.StructType:
		for i, child := range f.children {
			if err := b.add(ctx, child, partOf(p.data.Children()[i], p.start, p.length), rowStarts); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("export: no layout for %s", f.Type)
	}
	return nil
}

func addList[T int32 | int64](ctx context.Context, b *batch, f *field, p part, rowStarts []int) error {
	start, end := addOffsets[T](&b.record, p)
	offsets := arrow.GetData[T](b.record.buffers[len(b.record.buffers)-1].bytes)
	elements := partOf(p.data.Children()[0], start, end-start)
	return b.add(ctx, f.children[0], elements, descend(f, rowStarts, func(list int) int { return int(offsets[list]) }))
}

// descend turns the rows' starts among the lists of f into their starts among its elements.
func descend(f *field, rowStarts []int, firstElement func(list int) int) []int {
	if !f.hasLink {
		return nil
	}
	starts := make([]int, len(rowStarts))
	for row, list := range rowStarts {
		starts[row] = firstElement(list)
	}
	return starts
}
