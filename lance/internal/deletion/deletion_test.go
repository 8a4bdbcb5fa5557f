package deletion_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lanceql/lanceql/lance/internal/deletion"
	"github.com/lanceql/lanceql/lance/internal/testing/damage"
)

func TestCountingAroundDeletedRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var set deletion.Set
		var live []int64
		for position := range 40 {
			if position < 39 && random.IntN(2) == 0 {
				set = append(set, uint32(position))
			} else {
				live = append(live, int64(position))
			}
		}
		first := random.IntN(len(live))
		want := live[first : first+random.IntN(len(live)-first+1)]
		var got []int64
		for _, span := range set.LiveSpans(int64(first), int64(len(want))) {
			for position := span.Start; position < span.End; position++ {
				got = append(got, position)
			}
		}
		if !slices.Equal(got, want) || set.Position(int64(first)) != live[first] {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func FuzzDeletionFile(f *testing.F) {
	files, _ := filepath.Glob("../../../testdata/corpus/*/*.lance/_deletions/0-*")
	if len(files) == 0 {
		f.Fatal("there are no seeds")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	runs := roaring.BitmapOf(3, 70_000)
	runs.AddRange(10, 500)
	runs.RunOptimize()
	data, err := runs.ToBytes()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 100_000
		for _, parse := range []func([]byte, int64) (deletion.Set, error){deletion.FromArrow, deletion.FromBitmap} {
			damage.Bounded(t, func() {
				if set, err := parse(data, limit); !damage.Refused(t, err) && (len(set) > limit || !slices.IsSorted(set)) {
					t.Fatalf("%d positions, or unsorted ones", len(set))
				}
			})
		}
	})
}
