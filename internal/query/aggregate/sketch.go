package aggregate

import (
	"math"
	"math/bits"
)

// distinctSketch is a HyperLogLog, whose standard error is 1.04 / √registers, or 0.8%.
type distinctSketch [1 << registerBits]uint8

const registerBits = 14

func (s *distinctSketch) add(hash uint64) {
	register := &s[hash>>(64-registerBits)]
	*register = max(*register, uint8(bits.LeadingZeros64(hash<<registerBits|1<<(registerBits-1)))+1)
}

func (s *distinctSketch) estimate() int64 {
	const registers = float64(len(s))
	var sum, empty float64
	for _, register := range s {
		sum += math.Ldexp(1, -int(register))
		if register == 0 {
			empty++
		}
	}
	estimate := 0.7213 / (1 + 1.079/registers) * registers * registers / sum
	if estimate < 3*registers && empty > 0 { // few values: the empty registers say more
		estimate = registers * math.Log(registers/empty)
	}
	return int64(math.Round(estimate))
}

// gridCells makes a cell at most 1/32,768 of the range of the values.
const gridCells = 1 << 16

// grid is a fine histogram over a range that is not known in advance. Its cells are 2^exponent wide and
// aligned to that, so widening them adds whole cells together.
type grid struct {
	counts    []int64
	exponent  int
	first     float64 // the number of the first cell
	low, high float64 // the range that it covers
}

func (g *grid) cellOf(x float64) float64 { return math.Floor(math.Ldexp(x, -g.exponent)) }

// cover makes room for the values from low to high.
func (g *grid) cover(low, high float64) {
	old := *g
	if g.counts == nil {
		// Start no finer than the floats around the values are, which keeps cell numbers exact.
		_, magnitude := math.Frexp(max(math.Abs(low), math.Abs(high), math.SmallestNonzeroFloat64))
		g.exponent = magnitude - 53
	} else {
		low, high = min(low, g.low), max(high, g.high)
	}
	for !(g.cellOf(high)-g.cellOf(low) < gridCells) {
		g.exponent++
	}
	g.low, g.high, g.first = low, high, g.cellOf(low)
	if old.counts != nil && g.exponent == old.exponent && g.first == old.first {
		return
	}
	g.counts = make([]int64, gridCells)
	for i, count := range old.counts {
		if count != 0 {
			g.add(math.Ldexp(old.first+float64(i), old.exponent), count)
		}
	}
}

func (g *grid) add(x float64, count int64) {
	g.counts[int(min(max(g.cellOf(x)-g.first, 0), gridCells-1))] += count
}

// accumulate turns the counts into running totals, after which only below may be called.
func (g *grid) accumulate() {
	for i := 1; i < len(g.counts); i++ {
		g.counts[i] += g.counts[i-1]
	}
}

// below estimates how many values are less than x, taking those in x's cell to be spread evenly.
func (g *grid) below(x float64) int64 {
	switch {
	case g.counts == nil || x <= g.low:
		return 0
	case x > g.high:
		return g.counts[gridCells-1]
	}
	cell := g.cellOf(x)
	i, before := int(cell-g.first), int64(0)
	if i > 0 {
		before = g.counts[i-1]
	}
	return before + int64(math.Round(float64(g.counts[i]-before)*(math.Ldexp(x, -g.exponent)-cell)))
}

// sum adds floats with a running correction, so that their order hardly matters.
type sum struct{ total, correction float64 }

func (s *sum) add(x float64, times int64) {
	product := float64(x * float64(times))
	s.addOnce(product)
	s.correction += math.FMA(x, float64(times), -product)
}

// addOnce finds what the addition rounds away without a branch (Knuth's two-sum).
func (s *sum) addOnce(x float64) {
	total := s.total + x
	kept := total - s.total
	s.correction += s.total - (total - kept) + (x - kept)
	s.total = total
}

func (s *sum) value() float64 { return s.total + s.correction }
