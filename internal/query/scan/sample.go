package scan

import (
	"context"
	"math/bits"
	"slices"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// scannedPerTaken is about how many rows a scan reads in the time that it takes to read one by itself.
const scannedPerTaken = 256

// Sample returns the first n selected rows of the table as seed shuffles it. So the result does not depend on whether
// a mask or a condition selects them. If among is not nil, the shuffle is that of a table with only those rows.
//
// It tries rows in that order for as long as that costs less than a scan, which is enough where matches are common.
// If they are rare it finds them all, and keeps those that come first.
func (s Selection) Sample(ctx context.Context, n int, seed uint64, among *Mask) ([]uint64, error) {
	rowCount := uint64(s.Table.RowCount())
	if among != nil {
		rowCount = among.GetCardinality()
	}
	order := newShuffle(rowCount, seed)
	order.among = among
	n = int(min(int64(n), s.candidateCount()))
	if s.Condition == nil && s.Mask == among {
		return order.offsets(0, uint64(n)), nil
	}
	affordable := min(rowCount/scannedPerTaken, uint64(s.candidateCount()))
	var found []uint64
	for tried, size := uint64(0), 4*uint64(n); len(found) < n; tried, size = tried+size, min(2*size, maxWindowRows) {
		if tried+size > affordable {
			return s.firstIn(ctx, order, n)
		}
		drawn, mask := order.offsets(tried, tried+size), new(Mask)
		mask.AddMany(slices.Sorted(slices.Values(drawn)))
		met, err := s.Within(mask).Collect(ctx)
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(drawn, func(offset uint64) bool { return !met.Contains(offset) })...)
	}
	return found[:n], nil
}

// firstIn visits every selected row, and returns the n that come first in order.
func (s Selection) firstIn(ctx context.Context, order *shuffle, n int) ([]uint64, error) {
	least := func(places []uint64) []uint64 {
		slices.Sort(places)
		return places[:min(n, len(places))]
	}
	kept, bounds := make([][]uint64, Workers()), slices.Repeat([]uint64{order.size}, Workers())
	err := s.Each(ctx, nil, func(worker int, b *Batch) error {
		for _, row := range b.Rows {
			if place := order.place(b.Offset(row)); place < bounds[worker] {
				if kept[worker] = append(kept[worker], place); len(kept[worker]) == 2*n {
					kept[worker] = least(kept[worker])
					bounds[worker] = kept[worker][n-1]
				}
			}
		}
		return ctx.Err()
	})
	offsets := least(slices.Concat(kept...))
	for i, place := range offsets {
		offsets[i] = order.offset(place)
	}
	return offsets, err
}

// shuffle is a seeded order of the numbers below size that takes no memory, and can be read in both directions. It is
// a Feistel network over the next power of 4, applied again until the result is below size. A change to it changes
// the rows of every seed.
type shuffle struct {
	size     uint64
	halfBits int
	keys     [8]uint64
	// among, if not nil, has the offsets that the numbers stand for.
	among *Mask
}

// minHalfBits keeps the network of a small table wide enough to make all its orders equally likely.
const minHalfBits = 4

func newShuffle(size, seed uint64) *shuffle {
	s := &shuffle{size: size, halfBits: max((bits.Len64(size)+1)/2, minHalfBits)}
	for i := range s.keys {
		s.keys[i] = columnar.Mix(columnar.Mix(seed) + uint64(i))
	}
	return s
}

// offsets lists the numbers at the places from start up to end.
func (s *shuffle) offsets(start, end uint64) []uint64 {
	offsets := make([]uint64, end-start)
	for i := range offsets {
		offsets[i] = s.offset(start + uint64(i))
	}
	return offsets
}

// offset is the number at a place.
func (s *shuffle) offset(place uint64) uint64 {
	number := s.permute(place, 0)
	if s.among != nil {
		number, _ = s.among.Select(number) // it has size of them
	}
	return number
}

// place undoes offset.
func (s *shuffle) place(offset uint64) uint64 {
	if s.among != nil {
		offset = s.among.Rank(offset) - 1
	}
	return s.permute(offset, len(s.keys)-1)
}

// permute uses the keys in order if reverse is 0, and backwards if it is the last of their indexes.
func (s *shuffle) permute(x uint64, reverse int) uint64 {
	mask := uint64(1)<<s.halfBits - 1
	for {
		left, right := x>>s.halfBits, x&mask
		for i := range s.keys {
			left, right = right, left^columnar.Mix(right^s.keys[i^reverse])&mask
		}
		if x = right<<s.halfBits | left; x < s.size {
			return x
		}
	}
}
