// Package rowids maps between a fragment's stable row ids and the positions of its rows.
package rowids

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// Sequence is the ids of a fragment's rows, deleted ones included, as runs of consecutive ids.
type Sequence struct {
	firstIDs []uint64
	starts   []uint32 // each run's first position, and then the row count
	byID     []uint32 // the runs in id order, less any that lie inside another; nil if that is all, in their own order
	// Lowest and Highest bound the ids, if there are any.
	Lowest, Highest uint64
}

var errMalformed = fault.Corrupt("its row ids are malformed")

// Decode reads the form that a manifest holds: segments that are each a range, a range less some
// holes, a range with a bit per id (lowest bit first), or an array.
func Decode(data []byte, rows int64) (*Sequence, error) {
	var message pb.RowIdSequence
	if err := pb.Decode(data, &message); err != nil {
		return nil, err
	}
	b := newBuilder(rows)
	for _, segment := range message.GetSegments() {
		if err := b.addSegment(segment); err != nil {
			return nil, err
		}
	}
	return b.finish()
}

// FromIDs builds the sequence of ids that were read from a column.
func FromIDs(ids []uint64) (*Sequence, error) {
	b := newBuilder(int64(len(ids)))
	for _, id := range ids {
		b.add(id, id+1)
	}
	return b.finish()
}

func ids(array *pb.IdArray) func(yield func(uint64) bool) {
	deltas, width := array.GetU64(), 8
	if array.GetU16() != nil {
		deltas, width = array.GetU16(), 2
	} else if array.GetU32() != nil {
		deltas, width = array.GetU32(), 4
	}
	return func(yield func(uint64) bool) {
		for i := range len(deltas.GetValues()) / width {
			if !yield(deltas.GetBase() + encoding.Word(deltas.GetValues(), i, width)) {
				return
			}
		}
	}
}

type builder struct {
	Sequence
	count, rows       uint64
	next              uint64 // the id that would extend the last run
	failed, unordered bool
}

func newBuilder(rows int64) *builder {
	return &builder{Sequence: Sequence{Lowest: math.MaxUint64}, rows: uint64(rows), failed: rows > math.MaxUint32}
}

func (b *builder) add(start, end uint64) {
	if b.failed = b.failed || start > end || end-start > b.rows-b.count; b.failed || start == end {
		return
	}
	if b.count == 0 || start != b.next {
		b.firstIDs, b.starts = append(b.firstIDs, start), append(b.starts, uint32(b.count))
	}
	b.count, b.next, b.unordered = b.count+end-start, end, b.unordered || start < b.next
	b.Lowest, b.Highest = min(b.Lowest, start), max(b.Highest, end-1)
}

func (b *builder) addSegment(segment *pb.RowIdSegment) error {
	switch kind := segment.GetKind().(type) {
	case *pb.RowIdSegment_Range_:
		b.add(kind.Range.GetStart(), kind.Range.GetEnd())
	case *pb.RowIdSegment_RangeWithHoles_:
		start := kind.RangeWithHoles.GetStart()
		for _, hole := range slices.Sorted(ids(kind.RangeWithHoles.GetHoles())) {
			b.add(start, hole)
			start = hole + 1
		}
		b.add(start, kind.RangeWithHoles.GetEnd())
	case *pb.RowIdSegment_RangeWithBitmap_:
		b.addBitmap(kind.RangeWithBitmap)
	case *pb.RowIdSegment_SortedArray, *pb.RowIdSegment_Array:
		for id := range ids(cmp.Or(segment.GetSortedArray(), segment.GetArray())) {
			b.add(id, id+1)
		}
	default:
		return fault.Unsupported("an unknown kind of row id segment is not supported")
	}
	return nil
}

func (b *builder) addBitmap(segment *pb.RowIdSegment_RangeWithBitmap) {
	for i, set := range segment.GetBitmap() {
		for ; set != 0; set &= set - 1 {
			if id := segment.GetStart() + uint64(8*i+bits.TrailingZeros8(set)); id < segment.GetEnd() {
				b.add(id, id+1)
			}
		}
	}
}

func (b *builder) finish() (*Sequence, error) {
	if b.failed || b.count != b.rows {
		return nil, errMalformed
	}
	s := b.Sequence
	s.starts = append(s.starts, uint32(b.count))
	if b.unordered {
		s.byID = make([]uint32, len(s.firstIDs))
		for i := range s.byID {
			s.byID[i] = uint32(i)
		}
		slices.SortFunc(s.byID, func(a, b uint32) int { return cmp.Compare(s.firstIDs[a], s.firstIDs[b]) })
		// If ids repeat, a short run would hide the end of a longer one from Position.
		var reached uint64
		s.byID = slices.DeleteFunc(s.byID, func(run uint32) (inside bool) {
			end := s.firstIDs[run] + uint64(s.starts[run+1]-s.starts[run])
			inside, reached = end <= reached, max(reached, end)
			return inside
		})
	}
	return &s, nil
}

// Size is about the bytes that the sequence holds.
func (s *Sequence) Size() int { return 8*cap(s.firstIDs) + 4*cap(s.starts) + 4*cap(s.byID) }

// Fill sets ids to those of the rows from position on, which the fragment has.
func (s *Sequence) Fill(ids []uint64, position uint32) {
	run := sort.Search(len(s.firstIDs), func(i int) bool { return s.starts[i+1] > position })
	for i := range ids {
		if position == s.starts[run+1] {
			run++
		}
		ids[i] = s.firstIDs[run] + uint64(position-s.starts[run])
		position++
	}
}

// Runs yields each run's first id, with the positions of its rows.
func (s *Sequence) Runs(yield func(firstID uint64, positions [2]uint32) bool) {
	for run, id := range s.firstIDs {
		if !yield(id, [2]uint32{s.starts[run], s.starts[run+1]}) {
			return
		}
	}
}

// Position finds the row that has an id.
func (s *Sequence) Position(id uint64) (position uint32, found bool) {
	runAt := func(rank int) int {
		if s.byID == nil {
			return rank
		}
		return int(s.byID[rank])
	}
	after := sort.Search(cmp.Or(len(s.byID), len(s.firstIDs)), func(rank int) bool { return s.firstIDs[runAt(rank)] > id })
	if after == 0 {
		return 0, false
	}
	run := runAt(after - 1)
	into := id - s.firstIDs[run]
	return s.starts[run] + uint32(into), into < uint64(s.starts[run+1]-s.starts[run])
}
