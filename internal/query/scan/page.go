package scan

import (
	"context"
	"errors"
	"iter"

	"github.com/lanceql/lanceql/internal/base/parallel"
)

// PageRequest asks for some rows of a sequence. It has After or Skip, and not both.
type PageRequest struct {
	// After is the offset of the row that comes before the page, or nil.
	After *uint64
	// Skip is how many rows to pass over.
	Skip  int64
	First int
	// Backward reverses the sequence. Only a sort heeds it.
	Backward bool
}

// Page is the rows found, in order.
type Page struct {
	Offsets     []uint64
	HasNext     bool
	HasPrevious bool
	// Total is what Count would return, or -1 if finding the page did not reveal it.
	Total int64
}

// Page finds rows in the table's own order. It stops reading when the page is full.
func (s Selection) Page(ctx context.Context, r PageRequest) (Page, error) {
	var start int64
	switch {
	case r.After != nil && s.Mask != nil:
		start = int64(s.Mask.Rank(*r.After))
	case r.After != nil:
		start = int64(*r.After) + 1
	}
	total := s.candidateCount()
	first := min(int64(r.First), total)
	if s.Condition == nil {
		start = min(start+r.Skip, total)
		offsets := s.appendCandidates([]uint64{}, window{start, min(start+first, total)})
		return Page{Offsets: offsets, HasNext: first < total-start, HasPrevious: start > 0 || r.After != nil, Total: total}, nil
	}

	page := Page{HasPrevious: r.After != nil, Total: -1}
	var seen int64
	for offsets, err := range s.offsetsFrom(ctx, start, r.Skip+first+1) {
		if err != nil {
			return Page{}, err
		}
		skipped := min(max(r.Skip-seen, 0), int64(len(offsets)))
		seen += int64(len(offsets))
		page.HasPrevious = page.HasPrevious || skipped > 0
		offsets = offsets[skipped:]
		room := r.First - len(page.Offsets)
		page.Offsets = append(page.Offsets, offsets[:min(room, len(offsets))]...)
		if len(offsets) > room {
			page.HasNext = true
			return page, nil
		}
	}
	if r.After == nil {
		page.Total = seen
	}
	return page, nil
}

// Offsets yields the first limit selected rows, ascending, a part at a time. Each part is valid until the next.
func (s Selection) Offsets(ctx context.Context, limit int64) iter.Seq2[[]uint64, error] {
	return s.offsetsFrom(ctx, 0, limit)
}

// offsetsFrom is Offsets from one of the candidates on. It begins with one small window, which fills most
// pages, and widens to all cores, so it never reads much more than its caller turns out to need.
func (s Selection) offsetsFrom(ctx context.Context, start, limit int64) iter.Seq2[[]uint64, error] {
	return func(yield func([]uint64, error) bool) {
		scanners, found, failures := make([]*scanner, Workers()), make([][]uint64, Workers()), make([]error, Workers())
		candidates, size, workers := s.candidateCount(), int64(minWindowRows), int64(1)
		for start < candidates && limit > 0 {
			workers = min(workers, (candidates-start+size-1)/size)
			err := parallel.Each(ctx, int(workers), int(workers), func(ctx context.Context, i int) error {
				if scanners[i] == nil {
					scanners[i] = newScanner(s)
				}
				from := start + int64(i)*size
				// A failure counts only once the rows before it have proved too few.
				found[i], failures[i] = scanners[i].appendOffsets(ctx, found[i][:0], window{from, min(from+size, candidates)}, limit)
				return nil
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range workers {
				part := found[i][:min(int64(len(found[i])), limit)]
				if limit -= int64(len(part)); len(part) > 0 && !yield(part, nil) || limit == 0 {
					return
				}
				if failures[i] != nil {
					yield(nil, failures[i])
					return
				}
			}
			start += workers * size
			size, workers = min(2*size, maxWindowRows), min(2*workers, int64(len(scanners)))
		}
	}
}

var errEnough = errors.New("enough rows were found")

// appendOffsets appends the selected rows of w, and reads no further batch once it has enough of them.
func (s *scanner) appendOffsets(ctx context.Context, dst []uint64, w window, enough int64) ([]uint64, error) {
	err := s.scan(ctx, w, nil, func(b *Batch) error {
		if dst = b.appendOffsets(dst); int64(len(dst)) >= enough {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return dst, nil
	}
	return dst, err
}

// Collect returns the selected rows as a mask.
func (s Selection) Collect(ctx context.Context) (*Mask, error) {
	mask := new(Mask)
	for offsets, err := range s.Offsets(ctx, s.candidateCount()) {
		if err != nil {
			return nil, err
		}
		mask.AddMany(offsets)
	}
	return mask, nil
}
