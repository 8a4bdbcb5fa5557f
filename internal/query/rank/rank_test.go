package rank

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestPagesListEveryFiniteScoreOnceInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		choices := []float64{-2, 0, 0.5, 1, 7, math.MaxFloat64, math.NaN(), math.Inf(1), math.Inf(-1)}
		scores := rapid.SliceOfN(rapid.SampledFrom(choices), rapid.IntRange(0, 200).Draw(t, "rows"), 200).Draw(t, "scores")
		direction := rapid.SampledFrom([]Direction{LowestFirst, HighestFirst}).Draw(t, "direction")
		size := rapid.IntRange(1, 30).Draw(t, "size")

		var want []Match
		for i, score := range scores {
			if !math.IsNaN(score) && !math.IsInf(score, 0) {
				want = append(want, Match{int64(i), score})
			}
		}
		slices.SortStableFunc(want, func(a, b Match) int { return int(direction) * cmp.Compare(a.Score, b.Score) })

		var got []Match
		var after *Match
		for {
			tops := []*Top{NewTop(direction, size, after), NewTop(direction, size, after)}
			for i, score := range slices.Backward(scores) {
				tops[i%2].Offer(int64(i), score)
			}
			tops[0].Merge(tops[1])
			page := tops[0].Page()
			got = append(got, page.Matches...)
			if page.HasMore != (len(got) < len(want)) {
				t.Fatalf("HasMore is %v after %d of %d", page.HasMore, len(got), len(want))
			}
			if !page.HasMore {
				break
			}
			after = &got[len(got)-1]
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestMemoryFollowsThePage(t *testing.T) {
	top := NewTop(HighestFirst, 10, nil)
	for i := range 100_000 {
		top.Offer(int64(i), float64(i))
	}
	if cap(top.entries) > 128 {
		t.Errorf("holds room for %d entries", cap(top.entries))
	}
}
