// Package sort orders the rows of a selection, in bounded memory.
package sort

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/scan"
)

// sortLimits are the sizes at which sorting changes method. They never change an answer.
type sortLimits struct {
	// memory is what all workers together hold before they spill.
	memory int
	// deepRank is the rank from which a page is first located by a sample.
	deepRank int64
	// sampleRows is about how many keys that sample has.
	sampleRows int64
	// deviations is the margin left around the estimate, in standard deviations.
	deviations float64
}

var defaultLimits = sortLimits{memory: 48 << 20, deepRank: 50_000, sampleRows: 64 << 10, deviations: 4}

const (
	minWorkerMemory = 2 << 20
	streamPartRows  = 64 << 10
)

// Page finds one page of the rows in that order.
func Page(ctx context.Context, rows scan.Selection, order []Order, r scan.PageRequest) (scan.Page, error) {
	job, err := newSortJob(rows, order)
	if err != nil {
		return scan.Page{}, err
	}
	ctx, release := cost.Scope(ctx)
	defer release()
	return job.page(ctx, r)
}

// Offsets yields the first limit rows in that order, a part at a time. Each part is valid until the next.
// A large sort spills to a temporary file.
func Offsets(ctx context.Context, rows scan.Selection, order []Order, limit int64) iter.Seq2[[]uint64, error] {
	job, err := newSortJob(rows, order)
	if err != nil {
		return func(yield func([]uint64, error) bool) { yield(nil, err) }
	}
	return job.stream(ctx, limit)
}

// sortJob orders the rows of a selection.
type sortJob struct {
	*ordering
	sortLimits
	rows scan.Selection
}

func newSortJob(rows scan.Selection, order []Order) (*sortJob, error) {
	o, err := newOrdering(rows.Table, order)
	limits := defaultLimits
	limits.memory = max(limits.memory, scan.Workers()*minWorkerMemory)
	return &sortJob{ordering: o, sortLimits: limits, rows: rows}, err
}

// bounds confine a sort to the keys above low and below high. Either may be nil.
type bounds struct{ low, high []byte }

// sorted is the outcome of one pass: the first keys within its bounds, and how the rest fell.
type sorted struct {
	sorters      []*sorter
	total, below int64
}

func (s *sorted) close() {
	for _, sorter := range s.sorters {
		sorter.close()
	}
}

// pass scans once, and keeps the first limit keys within b. The caller closes the result.
func (j *sortJob) pass(ctx context.Context, b bounds, limit int64) (*sorted, error) {
	s := new(sorted)
	encoders := make([]*encoder, scan.Workers())
	for worker := range encoders {
		encoders[worker] = j.newEncoder()
		s.sorters = append(s.sorters, &sorter{limit: limit, memory: j.memory / len(encoders), bounds: b})
	}
	err := j.rows.Each(ctx, j.columns, func(worker int, batch *scan.Batch) error {
		if err := s.sorters[worker].addBatch(ctx, encoders[worker], batch); err != nil {
			return err
		}
		return s.sorters[worker].reserved.Raise(ctx, s.sorters[worker].capacity())
	})
	if err == nil {
		err = parallel.Each(ctx, len(s.sorters), len(s.sorters), func(_ context.Context, worker int) error {
			s.sorters[worker].sort()
			return nil
		})
	}
	for _, sorter := range s.sorters {
		s.total, s.below = s.total+sorter.total, s.below+sorter.below
	}
	return s, err
}

func (j *sortJob) page(ctx context.Context, r scan.PageRequest) (scan.Page, error) {
	var b bounds
	var err error
	switch j.backward = r.Backward; {
	case r.After != nil:
		b.low, err = j.keyAt(ctx, j.rows.Table, *r.After)
	case r.Skip >= j.deepRank:
		b, err = j.locate(ctx, r.Skip, int64(r.First))
	}
	if err != nil {
		return scan.Page{}, err
	}
	page, err := j.pageWithin(ctx, r, b)
	if errors.Is(err, errMissed) {
		return j.pageWithin(ctx, r, bounds{})
	}
	return page, err
}

var errMissed = errors.New("the page lies outside the bounds that the sample gave")

func (j *sortJob) pageWithin(ctx context.Context, r scan.PageRequest, b bounds) (scan.Page, error) {
	s, err := j.pass(ctx, b, r.Skip+min(int64(r.First), j.rows.Table.RowCount()))
	defer s.close()
	if err != nil {
		return scan.Page{}, err
	}
	return s.page(ctx, r)
}

// page cuts a page from the keys that were kept.
func (s *sorted) page(ctx context.Context, r scan.PageRequest) (scan.Page, error) {
	rank, first := r.Skip, min(int64(r.First), s.total)
	if r.After != nil {
		rank = s.below
	}
	page := scan.Page{Total: s.total, HasPrevious: min(rank, s.total) > 0, HasNext: rank+first < s.total}
	wanted, skip := min(first, s.total-rank), rank-s.below
	if wanted <= 0 {
		return page, nil
	}
	if skip < 0 {
		return scan.Page{}, errMissed
	}
	for offset, err := range merge(ctx, s.sorters) {
		if err != nil {
			return scan.Page{}, err
		}
		if skip--; skip >= 0 {
			continue
		}
		if r.Backward {
			offset = ^offset
		}
		if page.Offsets = append(page.Offsets, offset); int64(len(page.Offsets)) == wanted {
			return page, nil
		}
	}
	return scan.Page{}, errMissed
}

// locate estimates, from a sample of the keys, bounds that hold the rows from rank on. So a deep page
// takes two passes, and memory for the rows between the bounds alone.
func (j *sortJob) locate(ctx context.Context, rank, rows int64) (bounds, error) {
	samples := make([]sample, scan.Workers())
	encoders := make([]*encoder, len(samples))
	for worker := range samples {
		samples[worker] = sample{stride: uint64(max(j.rows.Table.RowCount()/j.sampleRows, 1)), memory: j.memory / len(samples)}
		encoders[worker] = j.newEncoder()
	}
	err := j.rows.Each(ctx, j.columns, func(worker int, batch *scan.Batch) error {
		s := &samples[worker]
		if err := encoders[worker].load(ctx, batch.Columns, batch.Rows); err != nil {
			return err
		}
		s.addBatch(encoders[worker], batch)
		return s.reserved.Raise(ctx, s.capacity())
	})
	if err != nil {
		return bounds{}, err
	}
	var all sample
	for _, s := range samples {
		all.stride, all.total = max(all.stride, s.stride), all.total+s.total
	}
	var keys [][]byte
	for _, s := range samples {
		for _, e := range s.entries {
			if key := s.key(e); all.picks(offsetOf(key)) {
				keys = append(keys, key)
			}
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	// The share of a sample that falls below a given row has a standard deviation of at most √n / 2 keys.
	size := float64(len(keys))
	margin, perRow := j.deviations*math.Sqrt(size)/2, size/float64(max(all.total, 1))
	var b bounds
	if low := int(float64(min(rank, all.total))*perRow-margin) - 1; low >= 0 {
		b.low = slices.Clone(keys[low])
	}
	if high := (float64(rank)+float64(rows))*perRow + margin + 1; high < size {
		b.high = slices.Clone(keys[int(high)])
	}
	return b, nil
}

// sample holds the keys of about one row in stride, chosen by a hash so that no pattern in the data shows.
type sample struct {
	keyBuffer
	stride   uint64
	memory   int
	total    int64
	reserved cost.Reservation
}

// picks is true for a subset of the rows that it is true for at half the stride.
func (s *sample) picks(offset uint64) bool {
	return columnar.Mix(offset) <= math.MaxUint64/s.stride
}

func (s *sample) addBatch(e *encoder, b *scan.Batch) {
	s.total += int64(len(b.Rows))
	for _, row := range b.Rows {
		if offset := b.Offset(row); s.picks(offset) {
			s.add(e.encode(row, offset))
		}
	}
	for s.size() > s.memory && s.stride < 1<<62 {
		s.stride *= 2
		s.entries = slices.DeleteFunc(s.entries, func(e entry) bool { return !s.picks(offsetOf(s.key(e))) })
		s.compact()
	}
}

func (j *sortJob) stream(ctx context.Context, limit int64) iter.Seq2[[]uint64, error] {
	return func(yield func([]uint64, error) bool) {
		if limit == 0 {
			return
		}
		ctx, release := cost.Scope(ctx)
		defer release()
		s, err := j.pass(ctx, bounds{}, limit)
		defer s.close()
		if err != nil {
			yield(nil, err)
			return
		}
		part := make([]uint64, 0, min(streamPartRows, limit))
		left := limit
		for offset, err := range merge(ctx, s.sorters) {
			if err != nil {
				yield(nil, err)
				return
			}
			if left--; left < 0 {
				break
			}
			if part = append(part, offset); len(part) == cap(part) {
				if !yield(part, nil) {
					return
				}
				part = part[:0]
			}
		}
		if len(part) > 0 {
			yield(part, nil)
		}
	}
}
