package rowids

import (
	"cmp"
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
	for i, n := range numbers {
		if n-run.from >= run.count {
			if after := sort.Search(len(m.runs), func(j int) bool { return m.runs[j].from > n }); after > 0 {
				run = m.runs[after-1]
			}
		}
		if n-run.from < run.count {
			numbers[i] = run.to + n - run.from
		} else if missing != nil {
			numbers[i] = *missing
		}
	}
}
