// Package bitmap reads portable Roaring bitmaps that may be damaged. The library trusts what it parses, and
// its own check takes quadratic time on runs, so the bytes are checked here, in one pass.
//
// https://github.com/RoaringBitmap/RoaringFormatSpec
package bitmap

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

// ErrMalformed is bytes that are not a bitmap.
var ErrMalformed = errors.New("it is not a valid Roaring bitmap")

// Bitmap is a set of 32-bit numbers, read in place. The zero value is empty.
type Bitmap struct{ containers []container }

// container holds the numbers that share their high 16 bits. data is u16 values, 1024 u64 words, or
// pairs of a u16 start and a u16 length less one.
type container struct {
	base   uint64
	count  int
	isRuns bool
	data   []byte
}

const (
	cookie, cookieWithRuns = 12346, 12347
	maxArray               = 4096
)

var le = binary.LittleEndian

// Parse reads the bitmap at the start of data, and returns what follows it. The layout is
//
//	u32 cookie | u32 containers,  or  u16 cookie | u16 containers less one | a bit for each that holds runs
//	u16 high bits | u16 count less one, for each container
//	u32 position of each, unless there are runs and under four containers
//	the containers
func Parse(data []byte) (b Bitmap, rest []byte, err error) {
	short := false
	take := func(n int) (part []byte) {
		if short = short || n > len(data); short {
			return make([]byte, min(n, 4))
		}
		part, data = data[:n], data[n:]
		return part
	}
	var count int
	var hasRuns []byte
	switch head := le.Uint32(take(4)); {
	case head == cookie:
		count = int(min(le.Uint32(take(4)), 1<<17))
	case uint16(head) == cookieWithRuns:
		count = int(head>>16) + 1
		hasRuns = take((count + 7) / 8)
	default:
		return b, nil, ErrMalformed
	}
	headers := take(4 * count)
	if hasRuns == nil || count >= 4 {
		take(4 * count)
	}
	if short {
		return b, nil, ErrMalformed
	}
	b.containers = make([]container, count)
	for i := range b.containers {
		c := &b.containers[i]
		c.base, c.count = uint64(le.Uint16(headers[4*i:]))<<16, int(le.Uint16(headers[4*i+2:]))+1
		if c.isRuns = hasRuns != nil && hasRuns[i/8]>>(i%8)&1 != 0; c.isRuns {
			c.data = take(4 * int(le.Uint16(take(2))))
		} else {
			c.data = take(2 * min(c.count, maxArray))
		}
		if short || i > 0 && c.base <= b.containers[i-1].base || !c.isValid() {
			return Bitmap{}, nil, ErrMalformed
		}
	}
	return b, data, nil
}

func (c *container) isWords() bool { return !c.isRuns && c.count > maxArray }

func (c *container) isValid() bool {
	count, reached := 0, 0
	switch {
	case c.isWords():
		for at := 0; at < len(c.data); at += 8 {
			count += bits.OnesCount64(le.Uint64(c.data[at:]))
		}
	default:
		for start, end := range c.listed {
			if start < reached {
				return false
			}
			count, reached = count+end-start, end
		}
	}
	return count == c.count && reached <= 1<<16
}

// listed yields the runs, or each value as a run of one.
func (c *container) listed(yield func(start, end int) bool) {
	for at := 0; at < len(c.data); at += 2 {
		start, length := int(le.Uint16(c.data[at:])), 1
		if c.isRuns {
			at += 2
			length += int(le.Uint16(c.data[at:]))
		}
		if !yield(start, start+length) {
			return
		}
	}
}

// Count is the number of members.
func (b Bitmap) Count() (count int64) {
	for i := range b.containers {
		count += int64(b.containers[i].count)
	}
	return count
}

// Words yields, ascending, the members as bits of words, each with the number of its lowest bit, a multiple
// of 64. No word is zero.
func (b Bitmap) Words(yield func(first, word uint64) bool) { b.words(0, yield) }

// words adds high to each number, and reports whether yield asked for more.
func (b Bitmap) words(high uint64, yield func(first, word uint64) bool) bool {
	for i := range b.containers {
		if c := &b.containers[i]; !c.words(high|c.base, yield) {
			return false
		}
	}
	return true
}

func (c *container) words(base uint64, yield func(first, word uint64) bool) bool {
	if c.isWords() {
		for at := 0; at < len(c.data); at += 8 {
			if word := le.Uint64(c.data[at:]); word != 0 && !yield(base+8*uint64(at), word) {
				return false
			}
		}
		return true
	}
	var first int
	var word uint64
	for start, end := range c.listed {
		for start < end {
			if start&^63 != first {
				if word != 0 && !yield(base+uint64(first), word) {
					return false
				}
				first, word = start&^63, 0
			}
			n := min(end-start, 64-start&63)
			word |= ^uint64(0) >> ((64 - n) & 63) << (start & 63)
			start += n
		}
	}
	return yield(base+uint64(first), word)
}

// Runs yields, ascending, each longest run of members, from start up to end.
func (b Bitmap) Runs(yield func(start, end uint64) bool) {
	var start, end uint64
	for first, word := range b.Words {
		for word != 0 {
			low := bits.TrailingZeros64(word)
			length := bits.TrailingZeros64(^(word >> low))
			if at := first + uint64(low); at != end {
				if end > start && !yield(start, end) {
					return
				}
				start, end = at, at
			}
			end += uint64(length)
			word &^= ^uint64(0) >> (64 - length) << low
		}
	}
	if end > start {
		yield(start, end)
	}
}

// Tree is a set of 64-bit numbers: a Bitmap for each high half, ascending.
type Tree []Branch

// Branch is the members of a Tree that share their high half.
type Branch struct {
	High uint64
	Bitmap
}

// ParseTree reads Roaring's 64-bit form: a u64 count of bitmaps, each after its u32 high half.
func ParseTree(data []byte) (Tree, error) { return parseTree(data, 8, 4) }

// ParseSizedTree reads Lance's own form: a u32 count of bitmaps, each after its u32 high half and its u32 size.
func ParseSizedTree(data []byte) (Tree, error) { return parseTree(data, 4, 8) }

func parseTree(data []byte, countBytes, headerBytes int) (tree Tree, err error) {
	if len(data) < countBytes {
		return nil, ErrMalformed
	}
	count := le.Uint32(data)
	for data = data[countBytes:]; count > 0; count-- {
		if len(data) < headerBytes {
			return nil, ErrMalformed
		}
		b := Branch{High: uint64(le.Uint32(data))}
		if b.Bitmap, data, err = Parse(data[headerBytes:]); err != nil || len(tree) > 0 && b.High <= tree[len(tree)-1].High {
			return nil, ErrMalformed
		}
		tree = append(tree, b)
	}
	if len(data) > 0 {
		return nil, ErrMalformed
	}
	return tree, nil
}

// Under returns the low halves of the members that have a high half.
func (t Tree) Under(high uint64) Bitmap {
	if at, found := slices.BinarySearchFunc(t, high, func(b Branch, high uint64) int { return cmp.Compare(b.High, high) }); found {
		return t[at].Bitmap
	}
	return Bitmap{}
}

// Count is the number of members.
func (t Tree) Count() (count int64) {
	for _, b := range t {
		count += b.Count()
	}
	return count
}

// Size is about the memory that the tree holds, with the bytes that it was read from.
func (t Tree) Size() (size int) {
	for _, b := range t {
		size += 48
		for _, c := range b.containers {
			size += 56 + len(c.data)
		}
	}
	return size
}

// Words is Bitmap.Words.
func (t Tree) Words(yield func(first, word uint64) bool) {
	for _, b := range t {
		if !b.words(b.High<<32, yield) {
			return
		}
	}
}
