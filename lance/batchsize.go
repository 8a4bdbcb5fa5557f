package lance

import (
	"context"
	"errors"
	"math"
	"sync/atomic"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/datafile"
	"github.com/lanceql/lanceql/lance/internal/fault"
)

// batchSizer cuts a scan into batches of about one size in bytes, before any is read.
//
// Most pages say exactly how large their rows are. A dictionary, FSST and compressed frames give
// only an estimate, which the batches that were read correct.
type batchSizer struct {
	table *Table
	// rowBytes is a row of the columns of fixed width, and variable the other columns.
	rowBytes int64
	variable []*Column
	target   int64
	// guess is the count that is tried first.
	guess, maxRows int64
	// correction is how much larger than measured the last batch was, and at least 1.
	correction float64
	// Before the offset denseEnd lie rows that overflowed a batch, so a batch has at most denseRows.
	denseEnd, denseRows int64
}

func newBatchSizer(t *Table, columns []*Column, maxRows int64) batchSizer {
	s := batchSizer{table: t, target: max(1, min(threshold.TargetBatch, t.reader.options.MaxReadBytes/4)), correction: 1}
	for _, c := range columns {
		if size, fixed := c.arrayField().RowSize(); fixed {
			s.rowBytes += size
		} else {
			s.variable = append(s.variable, c)
		}
	}
	s.maxRows = max(1, min(maxRows, s.target/max(s.rowBytes, 1)))
	s.guess = s.maxRows
	return s
}

// plan returns up to count windows from offset on, and fewer where single rows are large.
func (s *batchSizer) plan(ctx context.Context, offset, end int64, count int) (windows []*window, err error) {
	defer fault.Recover(&err)
	if count > 1 && s.table.remote && len(s.variable) > 0 {
		s.prefetch(ctx, offset, end, count)
	}
	for total := int64(0); offset < end && len(windows) < count && total < int64(count)*s.target; {
		w := s.longestWindow(offset, end)
		if err := s.fit(ctx, w); err != nil {
			if len(windows) > 0 { // the rows before the failure are still delivered
				break
			}
			return nil, err
		}
		if total += w.measured; len(windows) > 0 && total > 2*int64(count)*s.target {
			break
		}
		windows, offset = append(windows, w), offset+w.rows
	}
	return windows, nil
}

func (s *batchSizer) longestWindow(offset, end int64) *window {
	f := &s.table.fragments[s.table.fragmentOfOffset(offset)]
	w := &window{fragment: f, offset: offset, rows: min(s.maxRows, end-offset, f.firstOffset+f.rows-f.deleted-offset)}
	if offset < s.denseEnd {
		w.rows = min(w.rows, s.denseRows)
	}
	return w
}

// prefetch loads the metadata of the next remote windows at once, which plan would wait for in turn.
func (s *batchSizer) prefetch(ctx context.Context, offset, end int64, count int) {
	var likely []*window
	for offset < end && len(likely) < count {
		w := s.longestWindow(offset, end)
		w.rows = min(w.rows, s.guess)
		likely, offset = append(likely, w), offset+w.rows
	}
	_ = fault.InParallel(ctx, len(likely), count, func(_ context.Context, i int) error { // plan meets any failure again
		_, err := s.measure(ctx, likely[i], likely[i].rows)
		return err
	})
}

// fit shortens a window until it is within a quarter over the target, or is one row. It bisects, so
// that one giant among tiny rows gets a batch of its own and leaves the others large.
func (s *batchSizer) fit(ctx context.Context, w *window) error {
	target := float64(s.target) / s.correction
	fitting, tooMany := int64(0), w.rows+1
	for rows, first := min(s.guess, w.rows), true; ; first = false {
		size, err := s.measure(ctx, w, rows)
		if _, tooLarge := errors.AsType[*builder.LimitError](err); tooLarge && rows > 1 {
			size, err = math.MaxInt64, nil
		}
		if err != nil {
			return err
		}
		if float64(size) <= 1.25*target || rows == 1 {
			fitting, w.measured = rows, size
		} else {
			tooMany = rows
		}
		if fitting+1 == tooMany || float64(w.measured) >= target/2 {
			break
		}
		if first {
			rows = max(fitting+1, min(scaleRows(rows, size, target), tooMany-1))
		} else {
			rows = (fitting + tooMany) / 2
		}
	}
	w.rows, s.guess = fitting, min(scaleRows(fitting, w.measured, target), s.maxRows)
	return nil
}

// scaleRows is how many rows come to a little under target, if they are like those that came to size.
func scaleRows(rows, size int64, target float64) int64 {
	return int64(max(1, min(0.9*target*float64(rows)/float64(max(size, 1)), 1<<40)))
}

// measure estimates the first rows of a window. Deleted rows among them count as the others do.
func (s *batchSizer) measure(ctx context.Context, w *window, rows int64) (int64, error) {
	t, f := s.table, w.fragment
	if len(s.variable) == 0 {
		return rows * s.rowBytes, nil
	}
	deleted, err := t.deletionsBeforeReading(ctx, f, s.variable)
	if err != nil {
		return 0, err
	}
	first := w.offset - f.firstOffset
	span := builder.Span{Start: deleted.LiveSpans(first, 1)[0].Start, End: deleted.LiveSpans(first+rows-1, 1)[0].End}
	budget := t.newScratchBudget(ctx)
	defer budget.Reservation.Release()
	var total atomic.Int64
	err = fault.InParallel(ctx, len(s.variable), t.workers(), func(_ context.Context, i int) error {
		c := s.variable[i]
		for _, d := range f.files {
			if !d.contents.Holds(c.stored) {
				continue
			}
			err := t.withDataFile(ctx, d, func(file *datafile.File) error {
				size, err := file.Measure(ctx, &d.contents, c.stored, span, 2*s.target*int64(span.Len())/rows, budget)
				total.Add(size)
				return err
			})
			if err != nil {
				return c.inError(err)
			}
		}
		return nil
	})
	return rows*s.rowBytes + int64(float64(total.Load())*float64(rows)/float64(span.Len())), err
}

// peakBytes is what reading a window is expected to take: buffers that the pool rounds up, and the
// stored bytes on their way. A window that needs more reserves the rest as it goes.
func (s *batchSizer) peakBytes(w *window) int64 {
	size := min(int64(float64(w.measured)*s.correction), s.table.reader.options.MaxReadBytes)
	buffer := threshold.LocalMerge
	if s.table.remote {
		buffer = threshold.RemoteStream
	}
	return size + min(size/2, s.target) + min(size, buffer) + 16<<10
}

func (s *batchSizer) observe(w *window) {
	if w.decoded > s.target/8 || w.measured > s.target/8 || s.correction > 1 {
		s.correction = max(1, float64(w.decoded)/float64(max(w.measured, 1)))
	}
}

// overflowed notes a window that decoded to far more than its pages promised.
func (s *batchSizer) overflowed(w *window) {
	s.denseEnd, s.denseRows = w.offset+w.rows, max(1, w.rows/8)
}
