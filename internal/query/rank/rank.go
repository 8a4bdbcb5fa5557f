// Package rank keeps the best rows of a scan, a page at a time. Vector search and text search share it.
package rank

import (
	"cmp"
	"math"
	"slices"
)

// Match is a row and its score, which is finite. It is also a position to page from.
type Match struct {
	Offset int64
	Score  float64
}

// Page is a run of matches, best first. Rows with equal scores are in table order.
type Page struct {
	Matches []Match
	HasMore bool
	// Exact is false when an index chose the candidates.
	Exact bool
	// Total is how many rows match, on all pages, or -1 if they were not counted.
	Total int64
}

// Direction says which scores are best.
type Direction float64

// A score times its direction is a cost, of which less is always better.
const (
	LowestFirst  Direction = 1
	HighestFirst Direction = -1
)

type entry struct {
	cost   float64
	offset int64
}

func compare(a, b entry) int {
	return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(a.offset, b.offset))
}

// Top collects one page in memory that follows the page's size. It is for one goroutine: see Merge.
type Top struct {
	direction Direction
	size      int
	after     entry
	worst     entry // no row that ranks below it can be on the page
	entries   []entry
}

// NewTop collects the size best rows that rank below after, or the very best if after is nil.
func NewTop(direction Direction, size int, after *Match) *Top {
	t := &Top{direction: direction, size: size, after: entry{cost: math.Inf(-1)}, worst: entry{math.MaxFloat64, math.MaxInt64}}
	if after != nil {
		t.after = entry{after.Score * float64(direction), after.Offset}
	}
	return t
}

// Offer considers a row. It ignores a score that is not finite, which has no rank and no JSON form.
func (t *Top) Offer(offset int64, score float64) {
	if cost := score * float64(t.direction); cost <= t.worst.cost {
		t.keep(entry{cost, offset})
	}
}

func (t *Top) keep(e entry) {
	if math.IsInf(e.cost, 0) || compare(e, t.after) <= 0 || compare(e, t.worst) > 0 {
		return
	}
	t.entries = append(t.entries, e)
	// Sorting once the list has doubled costs what a heap would.
	if len(t.entries)/2 > t.size+16 {
		t.trim()
	}
}

// trim keeps one entry more than the page holds, which tells whether another page follows.
func (t *Top) trim() {
	slices.SortFunc(t.entries, compare)
	if len(t.entries) > t.size {
		t.entries = t.entries[:t.size+1]
		t.worst = t.entries[t.size]
	}
}

// Cutoff is a score such that no worse one can be on the page. It tightens as rows are offered.
func (t *Top) Cutoff() float64 {
	if len(t.entries) > t.size+1+t.size/4 {
		t.trim()
	}
	return t.worst.cost * float64(t.direction)
}

// Merge adds the rows that other collected.
func (t *Top) Merge(other *Top) {
	t.entries = append(t.entries, other.entries...)
	t.trim()
}

// Page is the result so far.
func (t *Top) Page() Page {
	t.trim()
	page := Page{Matches: make([]Match, min(t.size, len(t.entries))), HasMore: len(t.entries) > t.size, Exact: true, Total: -1}
	for i := range page.Matches {
		page.Matches[i] = Match{t.entries[i].offset, t.entries[i].cost * float64(t.direction)}
	}
	return page
}
