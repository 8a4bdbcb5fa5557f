package rowids

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
	"sort"
)

// Map takes ids or addresses to addresses, by runs of consecutive ones. Add to it, and then Sort it.
type Map struct{ runs []mappedRun }

type mappedRun struct{ from, to, count uint64 }

// Add maps count numbers, starting at from, to as many starting at to.
func (m *Map) Add(from, to, count uint64) {
	if n := len(m.runs) - 1; n >= 0 && m.runs[n].from+m.runs[n].count == from && m.runs[n].to+m.runs[n].count == to {
		m.runs[n].count += count
	} else if count > 0 {
		m.runs = append(m.runs, mappedRun{from, to, count})
	}
}

// Sort makes the map ready for use. It reports false if a number was mapped twice.
func (m *Map) Sort() bool {
	slices.SortFunc(m.runs, func(a, b mappedRun) int { return cmp.Compare(a.from, b.from) })
	for i := 1; i < len(m.runs); i++ {
		if m.runs[i].from-m.runs[i-1].from < m.runs[i-1].count {
			return false
		}
	}
	return true
}

// Size is about the bytes that the map holds.
func (m *Map) Size() int { return 24 * cap(m.runs) }

// Apply replaces each number that the map has. The others become *missing, or stay if that is nil.
func (m *Map) Apply(numbers []uint64, missing *uint64) {
	var run mappedRun // neighbours are often in the same one
	var isGap bool
	for i, n := range numbers {
		if n-run.from >= run.count {
			run, isGap = m.around(n)
		}
		if numbers[i] = run.to + n - run.from; isGap && missing != nil {
			numbers[i] = *missing
		}
	}
}

// ApplyToWords is Apply for numbers that are the bits of words, each with the number of its lowest bit. Those
// that the map lacks stay only with keepMissing.
func (m *Map) ApplyToWords(words iter.Seq2[uint64, uint64], keepMissing bool) iter.Seq2[uint64, uint64] {
	return func(yield func(first, word uint64) bool) {
		var run mappedRun // or the gap between two, mapped to itself
		var isGap bool
		for first, word := range words {
			for word != 0 {
				low := bits.TrailingZeros64(word)
				if first, word = first+uint64(low), word>>low; first-run.from >= run.count {
					run, isGap = m.around(first)
				}
				part := word
				if left := run.count - (first - run.from); left < 64 {
					part &= 1<<left - 1
				}
				if word &^= part; (keepMissing || !isGap) && !yield(run.to+first-run.from, part) {
					return
				}
			}
		}
	}
}

// around returns the run that has n, or else the numbers from n up to the next run.
func (m *Map) around(n uint64) (_ mappedRun, isGap bool) {
	after := sort.Search(len(m.runs), func(j int) bool { return m.runs[j].from > n })
	switch {
	case after > 0 && n-m.runs[after-1].from < m.runs[after-1].count:
		return m.runs[after-1], false
	case after < len(m.runs):
		return mappedRun{n, n, m.runs[after].from - n}, true
	default:
		return mappedRun{n, n, max(^n, 1)}, true
	}
}
