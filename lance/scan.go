package lance

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// ScanOptions choose what [Table.Scan] reads.
type ScanOptions struct {
	Columns []*Column
	// Offset is the first row.
	Offset int64
	// Limit is the most rows to read; 0 reads to the end.
	Limit int64
	// BatchRows is the most rows in a batch; the default is 16,384. A batch has fewer at the end of a
	// fragment, and where rows are wide.
	BatchRows int
	// Parallel is how many batches are read at once, at most 8, for a caller that cannot split its scan. The default
	// is 1, and from a bucket it rises to 8 as the scan goes on.
	Parallel int
}

const (
	defaultBatchRows = 16 << 10
	// maxReadAhead is how many batches of a remote table are fetched at once.
	maxReadAhead = 8
)

// Scan yields the rows in order, in batches of about 4 MiB or else of one row. A batch's memory is
// reused once the loop's body returns, unless the batch or one of its arrays is retained; strings
// taken from it must be cloned. An error ends the scan.
//
// By default, a scan of a local table runs on the calling goroutine. Starting one is cheap, so to use more
// cores, scan disjoint ranges at once.
func (t *Table) Scan(ctx context.Context, options ScanOptions) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		s, err := t.newScanner(options)
		if err == nil {
			err = s.run(ctx, yield)
		}
		if err != nil {
			yield(nil, inTable(t.root, err))
		}
	}
}

type scanner struct {
	table       *Table
	columns     []*Column
	schema      *arrow.Schema
	offset, end int64
	parallel    int
	sizer       batchSizer
	// windows have been planned, and are not yet released.
	windows []*window
}

func (t *Table) newScanner(options ScanOptions) (*scanner, error) {
	if options.Offset < 0 || options.Limit < 0 || options.BatchRows < 0 {
		return nil, fault.New(ErrInvalid, "a scan's offset, limit and batch size must not be negative")
	}
	if err := t.checkColumns(options.Columns); err != nil {
		return nil, err
	}
	s := &scanner{table: t, columns: options.Columns, schema: schemaOf(options.Columns), offset: options.Offset, end: t.rowCount}
	if options.Limit > 0 && options.Limit < s.end-s.offset {
		s.end = s.offset + options.Limit
	}
	s.parallel = min(max(options.Parallel, 1), maxReadAhead)
	s.sizer = newBatchSizer(t, s.columns, int64(cmp.Or(options.BatchRows, defaultBatchRows)))
	return s, nil
}

// window is the rows of one batch, and what came of reading them.
type window struct {
	fragment     *fragment
	offset, rows int64
	// measured is the size that the pages promise, and decoded what the rows came to.
	measured, decoded int64
	reservation       *builder.Reservation
	batch             arrow.RecordBatch
	err               error
}

func (w *window) release() {
	if w.batch != nil {
		w.batch.Release()
		w.batch = nil
	}
	w.reservation.Release()
}

func (s *scanner) releaseWindows() {
	for _, w := range s.windows {
		w.release()
	}
	s.windows = s.windows[:0]
}

func (s *scanner) run(ctx context.Context, yield func(arrow.RecordBatch, error) bool) error {
	defer s.releaseWindows()
	for readAhead := s.parallel; s.offset < s.end; s.releaseWindows() {
		if err := s.readWindows(ctx, readAhead); err != nil {
			return err
		}
		for _, w := range s.windows {
			if _, tooLarge := errors.AsType[*builder.LimitError](w.err); tooLarge && w.rows > 1 {
				s.sizer.overflowed(w)
				readAhead = 1
				break
			}
			if err := cmp.Or(w.err, ctx.Err()); err != nil {
				return err
			}
			s.sizer.observe(w)
			if s.offset = w.offset + w.rows; !yield(w.batch, nil) {
				return nil
			}
			if w.release(); s.table.remote {
				readAhead = min(readAhead+1, maxReadAhead)
			} else {
				readAhead = s.parallel
			}
		}
	}
	return nil
}

// readWindows plans up to count batches, reserves for all of them at once, and reads them.
func (s *scanner) readWindows(ctx context.Context, count int) error {
	windows, err := s.sizer.plan(ctx, s.offset, s.end, count)
	if err != nil {
		return err
	}
	s.windows = windows
	all, total := builder.NewReservation(store.MeterOf(ctx)), int64(0)
	for _, w := range windows {
		total += s.sizer.peakBytes(w)
	}
	if err := all.Expect(total); err != nil {
		return err
	}
	for _, w := range windows {
		w.reservation = all.Split(s.sizer.peakBytes(w))
	}
	return fault.InParallel(ctx, len(windows), count, func(_ context.Context, i int) error {
		windows[i].err = s.read(ctx, windows[i])
		return nil
	})
}

func (s *scanner) read(ctx context.Context, w *window) error {
	t := s.table
	deleted, err := t.deletionsBeforeReading(ctx, w.fragment, s.columns)
	if err != nil {
		return err
	}
	budget := &builder.Budget{Context: ctx, Limit: t.reader.options.MaxReadBytes, Reservation: w.reservation, Pooled: true}
	if w.rows > 1 {
		budget.Limit = min(budget.Limit, threshold.MaxBatch)
	}
	rows := deleted.LiveSpans(w.offset-w.fragment.firstOffset, w.rows)
	built := make([]*builder.Array, len(s.columns))
	err = fault.InParallel(ctx, len(built), t.workers(), func(_ context.Context, i int) (err error) {
		built[i], err = t.readColumn(ctx, w.fragment, s.columns[i], rows, budget)
		return err
	})
	if err != nil {
		return err
	}
	for _, v := range built {
		w.decoded += int64(v.Filled())
	}
	w.batch, err = newBatch(s.schema, s.columns, built, int(w.rows), w.reservation)
	return err
}
