package aggregate

import (
	"cmp"
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
)

const (
	maxTopValues = 1000
	maxBins      = 1000
)

// Summary describes a column's values, or the sizes of its blobs. It is read-only. A figure that does not
// apply to the column's type, or for which there are no values, is nil.
type Summary struct {
	// Count is of the values that are not null.
	Count, NullCount int64
	// Min and Max are written as cells are. They leave out NaN.
	Min, Max json.RawMessage
	// Sum and Mean leave out NaN and the infinities. A boolean counts as 0 or 1.
	Sum, Mean     *float64
	DistinctCount *int64
	// Exact is false when there were too many distinct values to count them all. Then DistinctCount is an
	// estimate, the counts of TopValues are lower bounds, and a value may be counted in a neighbouring bin.
	Exact bool

	domain domain
	top    []counted // most frequent first
	// The histogram is made from points, which are exact, and the grid of the values that were evicted.
	finite extent
	points []point
	grid   grid
	origin *big.Int
	total  int64
}

// point is a distinct finite value, and how many of the points' values are less.
type point struct {
	value
	below int64
}

// ValueCount is how often a value occurs.
type ValueCount struct {
	Value json.RawMessage
	Count int64
}

func (t *totals) summarise(w *worker) (*Summary, error) {
	s := &Summary{Count: w.count, NullCount: w.nulls, Exact: t.distinct == nil, domain: t.domain}
	if !t.isScalar() {
		return s, nil
	}
	t.include(w.each(w.tallies))
	distinct := int64(len(w.tallies))
	if !s.Exact {
		distinct = min(max(t.distinct.estimate(), distinct), s.Count)
	}
	s.DistinctCount = &distinct
	if total := t.sum.value(); t.hasSum() && t.finiteCount > 0 && cell.IsFinite(total) {
		s.Sum, s.Mean = &total, new(total/float64(t.finiteCount))
	}
	values := slices.SortedFunc(w.each(w.tallies), func(a, b counted) int { return a.compare(b.value) })
	if t.hasAxis() {
		s.keepPoints(t, values)
	}
	if t.JSON { // in GraphQL the document null is no value
		values = slices.DeleteFunc(values, func(c counted) bool { return strings.TrimSpace(c.text) == "null" })
	}
	slices.SortFunc(values, func(a, b counted) int {
		if a.count != b.count {
			return cmp.Compare(b.count, a.count)
		}
		return a.compare(b.value)
	})
	s.top = slices.Clone(values[:min(len(values), maxTopValues)])
	for i := range s.top {
		s.top[i].text = strings.Clone(s.top[i].text)
	}
	if !t.extent.isSet || t.JSON {
		return s, nil
	}
	var err error
	if s.Min, err = t.json(t.extent.least); err == nil {
		s.Max, err = t.json(t.extent.greatest)
	}
	return s, err
}

func (s *Summary) keepPoints(t *totals, ascending []counted) {
	t.grid.accumulate()
	s.finite, s.grid, s.origin, s.total = t.finite, t.grid, t.origin, t.finiteCount
	var below int64
	for _, c := range ascending {
		if t.isFinite(c.value) {
			s.points = append(s.points, point{value{c.rank, strings.Clone(c.text)}, below})
			below += c.count
		}
	}
	s.points = append(s.points, point{below: below}) // stands after the last
}

// size is about the bytes that s keeps.
func (s *Summary) size() int {
	const fixed, perValue = 1024, 48
	size := fixed + len(s.Min) + len(s.Max) + 8*len(s.grid.counts) + perValue*(len(s.points)+len(s.top))
	for _, c := range s.top {
		size += len(c.text)
	}
	return size
}

// TopValues lists the most frequent values, and among equally frequent ones the least first.
func (s *Summary) TopValues(first int) ([]ValueCount, error) {
	if err := checkRange("first", first, 0, maxTopValues); err != nil || !s.domain.isScalar() {
		return nil, err
	}
	top := make([]ValueCount, min(first, len(s.top)))
	for i := range top {
		value, err := s.domain.json(s.top[i].value)
		if err != nil {
			return nil, err
		}
		top[i] = ValueCount{value, s.top[i].count}
	}
	return top, nil
}

func checkRange(argument string, n, least, most int) error {
	switch {
	case n < least:
		return errcode.New(errcode.BadInput, "%s must be at least %d", argument, least)
	case n > most:
		return errcode.New(errcode.LimitExceeded, "%s must be at most %d", argument, most)
	default:
		return nil
	}
}
