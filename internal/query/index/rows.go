package index

import (
	"context"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// collector turns the row ids in a segment's files into a mask. It lists a few, and for many it keeps a bit
// for each row of the table.
type collector struct {
	segment  *lance.IndexSegment
	pending  []uint64
	listed   scan.Mask
	marks    []uint64
	seen     int64
	reserved cost.Reservation
}

const (
	// Past one id in this many rows, a bit for each row is faster than sorting the ids.
	rowsPerListedID = 1024
	maxPendingIDs   = 64 << 10
)

// expect is told of ids before they are added.
func (c *collector) expect(ctx context.Context, ids int64) error {
	rows := c.segment.Table().RowCount()
	if c.seen += ids; c.marks != nil || c.seen <= rows/rowsPerListedID || rows > math.MaxUint32 {
		return c.reserved.Raise(ctx, 8*(int64(len(c.marks))+min(c.seen, 2*maxPendingIDs)))
	}
	words := (rows + 63) / 64
	if err := c.reserved.Raise(ctx, 8*words); err != nil {
		return err
	}
	c.marks = make([]uint64, words)
	return nil
}

func (c *collector) addIDs(ctx context.Context, ids []uint64) error {
	if err := c.expect(ctx, int64(len(ids))); err != nil {
		return err
	}
	if c.pending = append(c.pending, ids...); len(c.pending) >= maxPendingIDs {
		return c.flush(ctx)
	}
	return nil
}

// addWords takes count ids in the form of lance.IndexSegment.MarkOffsets.
func (c *collector) addWords(ctx context.Context, words iter.Seq2[uint64, uint64], count int64) error {
	if err := c.expect(ctx, count); err != nil {
		return err
	}
	if c.marks != nil {
		return c.segment.MarkOffsets(ctx, words, c.marks)
	}
	for first, word := range words {
		for ; word != 0; word &= word - 1 {
			c.pending = append(c.pending, first+uint64(bits.TrailingZeros64(word)))
		}
		if len(c.pending) >= maxPendingIDs {
			if err := c.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collector) flush(ctx context.Context) error {
	offsets := c.pending
	if c.pending = c.pending[:0]; len(offsets) == 0 {
		return nil
	}
	if err := c.segment.Offsets(ctx, offsets); err != nil {
		return err
	}
	if c.marks == nil {
		offsets = slices.DeleteFunc(offsets, func(offset uint64) bool { return offset == lance.NoRow })
		slices.Sort(offsets)
		c.listed.AddMany(offsets)
		return ctx.Err()
	}
	for _, offset := range offsets {
		if offset != lance.NoRow {
			c.marks[offset/64] |= 1 << (offset % 64)
		}
	}
	return ctx.Err()
}

// collect runs add, and returns the rows that it added.
func collect(ctx context.Context, s *lance.IndexSegment, add func(*collector) error) (*scan.Mask, error) {
	c := &collector{segment: s}
	defer c.reserved.Release(ctx)
	if err := add(c); err != nil {
		return nil, err
	}
	if err := c.flush(ctx); err != nil {
		return nil, err
	}
	if c.marks == nil {
		return &c.listed, nil
	}
	dense := roaring.FromDense(c.marks, false)
	if dense.IsEmpty() { // a 64-bit bitmap must not hold an empty 32-bit one
		return &c.listed, nil
	}
	rows := roaring64.Roaring32AsRoaring64(dense)
	rows.Or(&c.listed)
	return rows, nil
}

// mostIDs bounds what is worth listing, since a few bytes can claim billions of rows.
func mostIDs(s *lance.IndexSegment) int64 { return 64*s.Table().RowCount() + 1<<22 }

var errTooManyIDs = Unsupported("it names far more rows than the table has")

// others gives the rows of a segment that are not among rows.
func others(s *lance.IndexSegment, rows *scan.Mask) *scan.Mask {
	covered := Covered(s)
	covered.AndNot(rows)
	return covered
}

// coveredRows counts the rows that a segment speaks for.
func coveredRows(s *lance.IndexSegment) (rows int64) {
	for _, r := range s.Covered() {
		rows += r.End - r.Start
	}
	return rows
}
