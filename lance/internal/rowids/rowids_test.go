package rowids_test

import (
	"math"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/rowids"
	"github.com/lanceql/lanceql/lance/internal/testing/damage"
)

func everyKind(t testing.TB) (data []byte, ids []uint64) {
	array := func(base uint64, deltas ...byte) *pb.IdArray {
		return &pb.IdArray{Width: &pb.IdArray_U16{U16: &pb.IdArray_Deltas{Base: base, Values: deltas}}}
	}
	data, err := proto.Marshal(&pb.RowIdSequence{Segments: []*pb.RowIdSegment{
		{Kind: &pb.RowIdSegment_Range_{Range: &pb.RowIdSegment_Range{Start: 50, End: 52}}},
		{Kind: &pb.RowIdSegment_RangeWithHoles_{RangeWithHoles: &pb.RowIdSegment_RangeWithHoles{Start: 10, End: 14, Holes: array(11, 0, 0, 1, 0)}}},
		{Kind: &pb.RowIdSegment_RangeWithBitmap_{RangeWithBitmap: &pb.RowIdSegment_RangeWithBitmap{Start: 20, End: 30, Bitmap: []byte{0b101, 0b1111_1110}}}},
		{Kind: &pb.RowIdSegment_SortedArray{SortedArray: array(100, 0, 0, 0, 1)}},
		{Kind: &pb.RowIdSegment_Array{Array: array(0, 7, 0, 3, 0)}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return data, []uint64{50, 51, 10, 13, 20, 22, 29, 100, 356, 7, 3}
}

func TestEveryKindOfSegment(t *testing.T) {
	data, ids := everyKind(t)
	sequence, err := rowids.Decode(data, int64(len(ids)))
	if err != nil {
		t.Fatal(err)
	}
	got := make([]uint64, len(ids)-1)
	if sequence.Fill(got, 1); !slices.Equal(got, ids[1:]) {
		t.Errorf("got %v, want %v", got, ids[1:])
	}
	for id := range uint64(400) {
		want := slices.Index(ids, id)
		if position, found := sequence.Position(id); found != (want >= 0) || found && int(position) != want {
			t.Errorf("id %d is at %d (%t), want %d", id, position, found, want)
		}
	}
	if _, err := rowids.Decode(data, int64(len(ids))+1); err == nil {
		t.Error("too few ids for the rows were accepted")
	}
}

func TestARepeatedIDHidesNoOther(t *testing.T) {
	ids := []uint64{5, 6, 7, 8, 6, 0, 8, 9}
	sequence, err := rowids.FromIDs(ids)
	if err != nil {
		t.Fatal(err)
	}
	checkPositions(t, sequence, int64(len(ids)))
}

// FuzzRowIDs tries every small row count, since all but one are refused.
func FuzzRowIDs(f *testing.F) {
	data, _ := everyKind(f)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		damage.Bounded(t, func() {
			for rows := range int64(24) {
				if sequence, err := rowids.Decode(data, rows); !damage.Refused(t, err) {
					checkPositions(t, sequence, rows)
				}
			}
			_, err := rowids.Decode(data, math.MaxUint32)
			damage.Refused(t, err)
		})
	})
}

func checkPositions(t *testing.T, sequence *rowids.Sequence, rows int64) {
	ids := make([]uint64, rows)
	sequence.Fill(ids, 0)
	for _, id := range ids {
		if position, found := sequence.Position(id); id < sequence.Lowest || id > sequence.Highest || !found || ids[position] != id {
			t.Fatalf("id %d of %v is at %d (%t)", id, ids, position, found)
		}
	}
}
