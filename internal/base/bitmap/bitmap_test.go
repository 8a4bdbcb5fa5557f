package bitmap_test

import (
	"math/rand/v2"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lanceql/lanceql/internal/base/bitmap"
)

// drawn has containers of all three forms.
func drawn(seed uint64) *roaring64.Bitmap {
	r, set := rand.New(rand.NewPCG(seed, 0)), roaring64.New()
	for range r.IntN(8) {
		base := r.Uint64N(3)<<32 | r.Uint64N(6)<<16
		for range []int{1, 50, 6000}[r.IntN(3)] {
			set.Add(base + r.Uint64N(1<<16))
		}
		set.AddRange(base+65_000, base+65_000+r.Uint64N(2)*r.Uint64N(70_000))
	}
	if seed%2 == 0 {
		set.RunOptimize()
	}
	return set
}

// members also checks that runs are ascending and apart.
func members(t *testing.T, tree bitmap.Tree) *roaring64.Bitmap {
	set := roaring64.New()
	for _, branch := range tree {
		reached := int64(-1)
		for start, end := range branch.Runs {
			if int64(start) <= reached || end <= start || end > 1<<32 {
				t.Fatalf("the run from %d to %d follows %d", start, end, reached)
			}
			reached = int64(end)
			set.AddRange(branch.High<<32+start, branch.High<<32+end)
		}
	}
	return set
}

func TestReadsWhatTheLibraryWrites(t *testing.T) {
	for seed := range uint64(12) {
		want := drawn(seed)
		data, _ := want.ToBytes()
		tree, err := bitmap.ParseTree(data)
		if err != nil || tree.Count() != int64(want.GetCardinality()) || !members(t, tree).Equals(want) {
			t.Errorf("seed %d: read %d of %d members, and %v", seed, tree.Count(), want.GetCardinality(), err)
		}
		if _, err := bitmap.ParseTree(data[:len(data)-1]); err == nil {
			t.Errorf("seed %d: a short bitmap was read", seed)
		}
	}
}

func FuzzBitmap(f *testing.F) {
	for seed := range uint64(6) {
		data, _ := drawn(seed).ToBytes()
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if tree, err := bitmap.ParseTree(data); err == nil && int64(members(t, tree).GetCardinality()) != tree.Count() {
			t.Errorf("the count of %d is not that of the members", tree.Count())
		}
	})
}
