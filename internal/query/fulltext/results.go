package fulltext

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
)

// results collects a page, and counts the rows that it is given. It is for one goroutine.
type results struct {
	*rank.Top
	total int64
	// The count changes with every row, so two workers' must not share a cache line.
	_ [112]byte
}

func newResults(first int, after *rank.Match) *results {
	return &results{Top: rank.NewTop(rank.HighestFirst, first, after)}
}

func (r *results) add(offset int64, score float64) {
	r.total++
	r.Offer(offset, score)
}

// addSelected adds those of the matches that are among rows. It may reorder them.
func (r *results) addSelected(ctx context.Context, rows scan.Selection, matches []rank.Match) error {
	if rows.Condition == nil {
		for _, m := range matches {
			if rows.Mask == nil || rows.Mask.Contains(uint64(m.Offset)) {
				r.add(m.Offset, m.Score)
			}
		}
		return nil
	}
	sortByOffset(matches)
	candidates := new(scan.Mask)
	for _, m := range matches {
		candidates.Add(uint64(m.Offset))
	}
	var mutex sync.Mutex
	return rows.Within(candidates).Each(ctx, nil, func(_ int, b *scan.Batch) error {
		mutex.Lock()
		defer mutex.Unlock()
		for _, row := range b.Rows {
			m := matchAt(matches, b.Offset(row))
			r.add(m.Offset, m.Score)
		}
		return nil
	})
}

func sortByOffset(matches []rank.Match) {
	slices.SortFunc(matches, func(a, b rank.Match) int { return cmp.Compare(a.Offset, b.Offset) })
}

// matchAt finds a row among matches that are sorted by offset, or returns nil.
func matchAt(matches []rank.Match, offset uint64) *rank.Match {
	low, high := 0, len(matches)
	for low < high { // it reads no score, which another worker may be changing
		if middle := (low + high) / 2; matches[middle].Offset < int64(offset) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if low == len(matches) || matches[low].Offset != int64(offset) {
		return nil
	}
	return &matches[low]
}

// bestOfEachRow sorts matches by offset, and keeps one for each row.
func bestOfEachRow(matches []rank.Match) []rank.Match {
	sortByOffset(matches)
	best := matches[:0]
	for _, m := range matches {
		if last := len(best) - 1; last >= 0 && best[last].Offset == m.Offset {
			best[last].Score = max(best[last].Score, m.Score)
		} else {
			best = append(best, m)
		}
	}
	return best
}
