package aggregate

import (
	"encoding/json"
	"iter"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// Bin counts the values from From up to To. Only the last bin includes its To.
type Bin struct {
	From, To json.RawMessage
	Count    int64
}

// Histogram divides the range of the finite values into bins of equal width. There are fewer than asked for
// when the type has fewer values in that range. With round the edges are multiples of a round width.
func (s *Summary) Histogram(bins int, round bool) ([]Bin, error) {
	if err := checkRange("bins", bins, 1, maxBins); err != nil || !s.domain.hasAxis() {
		return nil, err
	}
	if !s.finite.isSet {
		return []Bin{}, nil
	}
	divide := s.starts
	if round {
		divide = s.roundStarts
	}
	starts := slices.Compact(divide(int64(bins)))
	histogram := make([]Bin, len(starts))
	to, err := s.domain.json(s.finite.greatest)
	for i, above := len(starts)-1, s.total; i >= 0 && err == nil; i-- {
		below := s.below(starts[i])
		histogram[i] = Bin{To: to, Count: above - below}
		histogram[i].From, err = s.domain.json(starts[i])
		to, above = histogram[i].From, below
	}
	return histogram, err
}

// starts gives each bin's lower edge, as a value of the column's type so that a filter can select the bin.
func (s *Summary) starts(bins int64) []value {
	d, starts := &s.domain, []value{s.finite.least}
	if d.Kind == columnar.Float {
		low, high := columnar.FloatOfRank(s.finite.least.rank), columnar.FloatOfRank(s.finite.greatest.rank)
		halfWidth := (high/2 - low/2) / float64(bins) // the whole range may overflow
		for i := int64(1); i < bins; i++ {
			edge := d.Precision.Round(min(max(2*(low/2+float64(float64(i)*halfWidth)), low), high))
			starts = append(starts, value{rank: columnar.FloatRank(edge)})
		}
		return starts
	}
	step := big.NewInt(1)
	if d.Kind == columnar.Date { // a date64 counts milliseconds
		step.SetInt64(columnar.Day / d.Unit)
	}
	low := d.steps(new(big.Int), s.finite.least)
	span := d.steps(new(big.Int), s.finite.greatest)
	span.Quo(span.Sub(span, low), step)
	for i := int64(1); i < bins; i++ {
		edge := big.NewInt(i) // i × span / bins, rounded up
		edge.Quo(edge.Add(edge.Mul(edge, span), big.NewInt(bins-1)), big.NewInt(bins))
		starts = append(starts, d.ofSteps(edge.Add(low, edge.Mul(edge, step))))
	}
	return starts
}

// below counts the finite values that are less than v.
func (s *Summary) below(v value) int64 {
	i, _ := slices.BinarySearchFunc(s.points[:len(s.points)-1], v, point.compare)
	if s.origin == nil {
		return s.points[i].below
	}
	return s.points[i].below + s.grid.below(s.domain.position(v, s.origin, new(big.Int)))
}

// roundStarts is starts for the narrowest round width that gives at most bins.
func (s *Summary) roundStarts(bins int64) []value {
	d, starts := &s.domain, []value{s.finite.least}
	if bins == 1 || s.finite.least == s.finite.greatest {
		return starts
	}
	low, high := d.exactly(s.finite.least), d.exactly(s.finite.greatest)
	for width := range d.roundWidths(new(big.Rat).Sub(high, low)) {
		first, last := floor(new(big.Rat).Quo(low, width)), floor(new(big.Rat).Quo(high, width))
		edgeOf := func(multiple *big.Int) *big.Rat { return new(big.Rat).Mul(new(big.Rat).SetInt(multiple), width) }
		// Where values are not counted in whole numbers, a bin of only the greatest would be a sliver.
		isCounted := d.Kind == columnar.Int || d.Kind == columnar.Uint || d.Kind == columnar.Date
		if !isCounted && d.nearest(edgeOf(last)) == s.finite.greatest {
			last.Sub(last, big.NewInt(1))
		}
		if new(big.Int).Sub(last, first).Cmp(big.NewInt(bins)) >= 0 {
			continue
		}
		for first.Add(first, big.NewInt(1)).Cmp(last) <= 0 {
			starts = append(starts, d.nearest(edgeOf(first)))
		}
		break
	}
	return starts
}

func floor(x *big.Rat) *big.Int { return new(big.Int).Div(x.Num(), x.Denom()) }

// exactly is a float's value, or another type's number of steps from zero.
func (d *domain) exactly(v value) *big.Rat {
	switch d.Kind {
	case columnar.Float:
		return new(big.Rat).SetFloat64(columnar.FloatOfRank(v.rank))
	case columnar.Uint:
		return new(big.Rat).SetUint64(uint64(v.rank ^ columnar.UintBias))
	default:
		return new(big.Rat).SetInt(d.steps(new(big.Int), v))
	}
}

// nearest undoes exactly.
func (d *domain) nearest(x *big.Rat) value {
	switch d.Kind {
	case columnar.Float:
		approximate, _ := x.Float64()
		return value{rank: columnar.FloatRank(d.Precision.Round(approximate))}
	case columnar.Uint:
		return value{rank: int64(x.Num().Uint64()) ^ columnar.UintBias}
	default:
		return d.ofSteps(x.Num())
	}
}

var clockWidths = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

// roundWidths ascend without end. They are 1, 2 or 5 times a power of ten, and for time, parts of a day and then such numbers of days.
func (d *domain) roundWidths(span *big.Rat) iter.Seq[*big.Rat] {
	return func(yield func(*big.Rat) bool) {
		power := big.NewRat(1, 1)
		switch {
		case d.Kind == columnar.Float: // start below a width that would give more than maxBins
			digits := int64(float64(span.Num().BitLen()-span.Denom().BitLen())*math.Log10(2)) - 5
			if power.SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(max(digits, -digits)), nil)); digits < 0 {
				power.Inv(power)
			}
		case d.IsTemporal():
			for _, width := range d.partsOfADay() {
				if !yield(big.NewRat(int64(width), d.Unit)) {
					return
				}
			}
			power.SetFrac64(columnar.Day, d.Unit)
		}
		for ; ; power.Mul(power, big.NewRat(10, 1)) {
			for _, factor := range [...]int64{1, 2, 5} {
				if !yield(new(big.Rat).Mul(power, big.NewRat(factor, 1))) {
					return
				}
			}
		}
	}
}

func (d *domain) partsOfADay() (widths []time.Duration) {
	if d.Kind == columnar.Date {
		return nil
	}
	for power := time.Duration(d.Unit); power < time.Second; power *= 10 {
		widths = append(widths, power, 2*power, 5*power)
	}
	return append(widths, clockWidths...)
}
