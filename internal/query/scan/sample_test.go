package scan

import (
	"math"
	"slices"
	"testing"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func TestAShuffleIsAPermutationInBothDirections(t *testing.T) {
	for _, size := range []uint64{1, 2, 255, 256, 257, 1023, 5000} {
		s := newShuffle(size, size)
		for place, offset := range s.offsets(0, size) {
			if offset >= size || s.place(offset) != uint64(place) {
				t.Fatalf("of %d: place %d holds %d, whose place is %d", size, place, offset, s.place(offset))
			}
		}
	}
}

// The chi-squared statistic of k cells has the mean k - 1, and twice that as its variance.
func TestNeighbouringSeedsDrawEveryPairEquallyOften(t *testing.T) {
	const bins, perCell = 8, 200
	for _, size := range []uint64{bins, 304, 1 << 40} {
		var counts [bins][bins]float64
		const draws = bins * bins * perCell
		for seed := range uint64(draws) {
			pair := newShuffle(size, seed).offsets(0, 2)
			counts[pair[0]/(size/bins)][pair[1]/(size/bins)]++
		}
		var statistic float64
		for i := range bins {
			for j, count := range counts[i] {
				others := float64(size / bins)
				if i == j {
					others--
				}
				if expected := draws / bins * others / float64(size-1); expected > 0 {
					statistic += (count - expected) * (count - expected) / expected
				}
			}
		}
		if freedom := float64(bins*bins - 1); math.Abs(statistic-freedom) > 4*math.Sqrt(2*freedom) {
			t.Errorf("of %d rows: chi-squared is %.0f", size, statistic)
		}
	}
}

func TestASampleIsTheSameHoweverItsRowsAreFound(t *testing.T) {
	table := testtables.OpenAt(t, "../testdata/steps.lance")
	rowCount := uint64(table.RowCount())
	order := newShuffle(rowCount, 5).offsets(0, rowCount)
	for where, mostScanned := range map[string]int64{"step < 90": 500, "step < 30": 2 * int64(rowCount), "id % 5000 = 1": 2 * int64(rowCount), "id < 0": 2 * int64(rowCount)} {
		condition, err := expr.Compile(table, where, nil, 64)
		if err != nil {
			t.Fatal(err)
		}
		byCondition := Selection{Table: table, Condition: condition}
		mask, err := byCondition.Collect(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		want := slices.DeleteFunc(slices.Clone(order), func(offset uint64) bool { return !mask.Contains(offset) })
		for _, n := range []int{0, 1, 20, 1000} {
			for _, rows := range []Selection{byCondition, {Table: table, Mask: mask}} {
				ctx, meter, _ := cost.Start(t.Context(), cost.Hooks{})
				got, err := rows.Sample(ctx, n, 5, nil)
				if err != nil || !slices.Equal(got, want[:min(n, len(want))]) {
					t.Errorf("%d where %s: got %d other rows, and %v", n, where, len(got), err)
				}
				if scanned := meter.Report().RowsScanned; n <= 20 && scanned > mostScanned || rows.Condition == nil && scanned > 0 {
					t.Errorf("%d where %s: %d rows were scanned", n, where, scanned)
				}
			}
		}
	}
}
