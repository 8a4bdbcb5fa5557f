package lance

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/vector"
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
}

const (
	defaultBatchRows = 16 << 10
	// Batches are sized towards targetBatchBytes, and read again with fewer rows above maxBatchBytes.
	targetBatchBytes, maxBatchBytes = 4 << 20, 32 << 20
	// maxReadAhead is how many batches of a remote table are fetched at once.
	maxReadAhead = 8
)

// Scan yields the rows in order. A batch's memory is reused once the loop's body returns, unless the
// batch or one of its arrays is retained; strings taken from it must be cloned. An error ends the scan.
//
// A scan of a local table runs on the calling goroutine. Starting one is cheap, so to use more
// cores, scan disjoint ranges at once.
func (t *Table) Scan(ctx context.Context, options ScanOptions) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		s, err := t.newScanner(options)
		for readAhead := 1; err == nil && s.offset < s.end; {
			var batches []arrow.RecordBatch
			batches, err = s.next(ctx, readAhead)
			for _, batch := range batches {
				more := yield(batch, nil)
				if batch.Release(); !more {
					return
				}
			}
			if t.remote {
				readAhead = min(2*readAhead, maxReadAhead)
			}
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
	// rows is the size of the next batch, which follows the width of the last one's rows.
	rows, maxRows int64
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
	s.maxRows = int64(cmp.Or(options.BatchRows, defaultBatchRows))
	width := 0
	for _, c := range s.columns {
		width += c.vectorField().Width
	}
	s.resize(1, int64(width))
	return s, nil
}

func (s *scanner) resize(rows, bytes int64) {
	s.rows = max(1, min(s.maxRows, rows*targetBatchBytes/max(bytes, 1)))
}

// window is the rows of one batch, and what came of reading them.
type window struct {
	fragment     *fragment
	offset, rows int64
	budget       vector.Budget
	batch        arrow.RecordBatch
	err          error
}

// next reads up to count batches. It may return none, having learned that they must be smaller.
func (s *scanner) next(ctx context.Context, count int) (batches []arrow.RecordBatch, err error) {
	t := s.table
	var windows []*window
	for at := s.offset; at < s.end && len(windows) < count; {
		f := &t.fragments[t.fragmentOfOffset(at)]
		w := &window{fragment: f, offset: at, rows: min(s.rows, s.end-at, f.firstOffset+f.rows-f.deleted-at)}
		w.budget.Pooled, w.budget.Limit = true, t.reader.options.MaxReadBytes
		if w.rows > 1 {
			w.budget.Limit = min(w.budget.Limit, maxBatchBytes)
		}
		windows, at = append(windows, w), at+w.rows
	}
	err = fault.InParallel(ctx, len(windows), count, func(_ context.Context, i int) error {
		windows[i].batch, windows[i].err = s.read(ctx, windows[i])
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, w := range windows {
		if errors.Is(w.err, ErrTooLarge) && w.rows > 1 {
			s.rows = max(1, w.rows/8)
			return batches, nil
		}
		if w.err != nil {
			return batches, w.err
		}
		batches, s.offset = append(batches, w.batch), w.offset+w.rows
		if w.rows == s.rows { // a fragment's last few rows say little
			s.resize(w.rows, w.budget.Used())
		}
	}
	return batches, nil
}

func (s *scanner) read(ctx context.Context, w *window) (arrow.RecordBatch, error) {
	deleted, err := s.table.deletionsBeforeReading(ctx, w.fragment, s.columns)
	if err != nil {
		return nil, err
	}
	rows := deleted.LiveSpans(w.offset-w.fragment.firstOffset, w.rows)
	vectors := make([]*vector.Vector, len(s.columns))
	err = fault.InParallel(ctx, len(vectors), s.table.workers(), func(_ context.Context, i int) (err error) {
		vectors[i], err = s.table.readColumn(ctx, w.fragment, s.columns[i], rows, &w.budget)
		return err
	})
	if err != nil {
		return nil, err
	}
	return newBatch(s.schema, s.columns, vectors, int(w.rows)), nil
}
