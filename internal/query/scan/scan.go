// Package query finds the rows of a table that meet a condition: a page of them, their count, or all
// of them, in any order. It returns row offsets, and leaves reading the other columns to its caller.
package query

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

const (
	// A window is a worker's unit of work.
	minWindowRows = 4 << 10
	maxWindowRows = 128 << 10
	// Below one match in this many rows, taking the matches is cheaper than scanning past the others.
	sparseRatio = 64
	// Takes start small, and then follow the width of the rows.
	firstTakeRows, takeBytes = 32, 4 << 20
)

// Batch is some matching rows. Its memory is reused once the visitor returns.
type Batch struct {
	// Columns holds one array for each column asked for. They may also hold rows that do not match.
	Columns []arrow.Array
	// Rows indexes the matching rows in Columns, ascending. It is never empty, and it is read-only.
	Rows []int32

	first   uint64
	offsets []uint64 // set when the rows were taken, and so are not consecutive
}

// Offset is the place in the table of an element of Rows.
func (b *Batch) Offset(row int32) uint64 {
	if b.offsets != nil {
		return b.offsets[row]
	}
	return b.first + uint64(row)
}

// Workers is the most goroutines that one Scan uses.
func Workers() int { return runtime.GOMAXPROCS(0) }

// Scan visits every row that meets cond (nil: every row), on all cores. It reads the condition's columns
// first, and columns only where rows match. Calls with the same worker, which is below Workers(), never
// overlap and come in offset order. The first error stops the scan.
func Scan(ctx context.Context, t *lance.Table, cond *expr.Condition, columns []*lance.Column, visit func(worker int, b *Batch) error) error {
	scanners := make([]scanner, Workers())
	for worker := range scanners {
		scanners[worker] = scanner{table: t, cond: cond}
	}
	return eachWindow(ctx, t.RowCount(), func(ctx context.Context, worker int, w window) error {
		return scanners[worker].scan(ctx, w, columns, func(b *Batch) error { return visit(worker, b) })
	})
}

// Count is the number of rows that meet cond.
func Count(ctx context.Context, t *lance.Table, cond *expr.Condition) (int64, error) {
	if cond == nil {
		return t.RowCount(), nil
	}
	var total atomic.Int64
	err := Scan(ctx, t, cond, nil, func(_ int, b *Batch) error {
		total.Add(int64(len(b.Rows)))
		return nil
	})
	return total.Load(), err
}

// window is the live rows from start up to end.
type window struct{ start, end int64 }

func (w window) rows() int64 { return w.end - w.start }

// eachWindow shares out the rows of a table, a few windows to each worker so that all finish together.
func eachWindow(ctx context.Context, rows int64, work func(ctx context.Context, worker int, w window) error) error {
	workers := int64(Workers())
	size := min(max((rows+4*workers-1)/(4*workers), minWindowRows), maxWindowRows)
	var next atomic.Int64
	return parallel.Each(ctx, int(min(workers, (rows+size-1)/size)), int(workers), func(ctx context.Context, worker int) error {
		for {
			start := next.Add(size) - size
			if start >= rows {
				return nil
			}
			if err := work(ctx, worker, window{start, min(start+size, rows)}); err != nil {
				return err
			}
		}
	})
}

// scanner holds one goroutine's buffers.
type scanner struct {
	table    *lance.Table
	cond     *expr.Condition
	batch    Batch
	rows     []int32
	matches  []uint64
	takeRows int
}

// read yields every row of w. Without columns it reads nothing.
func (s *scanner) read(ctx context.Context, w window, columns []*lance.Column, visit func(*Batch) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(columns) == 0 {
		s.batch = Batch{Rows: everyRow()[:w.rows()], first: uint64(w.start)}
		return visit(&s.batch)
	}
	first := uint64(w.start)
	for record, err := range s.table.Scan(ctx, lance.ScanOptions{Columns: columns, Offset: w.start, Limit: w.rows()}) {
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if record.NumRows() == 0 {
			continue
		}
		s.batch = Batch{Columns: record.Columns(), Rows: everyRow()[:record.NumRows()], first: first}
		if err := visit(&s.batch); err != nil {
			return err
		}
		first += uint64(record.NumRows())
	}
	return nil
}

// match yields the rows of w that meet the condition, with the condition's own columns.
func (s *scanner) match(ctx context.Context, w window, visit func(*Batch) error) error {
	return s.read(ctx, w, s.cond.Columns(), func(b *Batch) (err error) {
		s.rows, err = s.cond.Select(ctx, b.Columns, len(b.Rows), s.rows[:0])
		if err != nil || len(s.rows) == 0 {
			return err
		}
		b.Rows = s.rows
		return visit(b)
	})
}

// offsets lists the rows of w that meet the condition. The next call reuses the result.
func (s *scanner) offsets(ctx context.Context, w window) ([]uint64, error) {
	s.matches = s.matches[:0]
	err := s.scan(ctx, w, nil, func(b *Batch) error {
		for _, row := range b.Rows {
			s.matches = append(s.matches, b.first+uint64(row))
		}
		return nil
	})
	return s.matches, err
}

func (s *scanner) scan(ctx context.Context, w window, columns []*lance.Column, visit func(*Batch) error) error {
	if s.cond == nil {
		return s.read(ctx, w, columns, visit)
	}
	if places, ok := placesIn(s.cond.Columns(), columns); ok {
		arrays := make([]arrow.Array, len(places))
		return s.match(ctx, w, func(b *Batch) error {
			for i, place := range places {
				arrays[i] = b.Columns[place]
			}
			b.Columns = arrays
			return visit(b)
		})
	}
	matches, err := s.offsets(ctx, w)
	if err != nil || len(matches) == 0 {
		return err
	}
	span := window{int64(matches[0]), int64(matches[len(matches)-1]) + 1}
	if int64(len(matches))*sparseRatio < span.rows() {
		return s.take(ctx, matches, columns, visit)
	}
	return s.read(ctx, span, columns, func(b *Batch) error {
		end := b.first + uint64(len(b.Rows))
		s.rows = s.rows[:0]
		for ; len(matches) > 0 && matches[0] < end; matches = matches[1:] {
			s.rows = append(s.rows, int32(matches[0]-b.first))
		}
		if b.Rows = s.rows; len(b.Rows) == 0 {
			return nil
		}
		return visit(b)
	})
}

func (s *scanner) take(ctx context.Context, offsets []uint64, columns []*lance.Column, visit func(*Batch) error) error {
	scoped, release := cost.Scope(ctx)
	defer release()
	for len(offsets) > 0 {
		release()
		part := offsets[:min(cmp.Or(s.takeRows, firstTakeRows), len(offsets))]
		offsets = offsets[len(part):]
		record, err := s.table.Take(scoped, lance.Offsets(part...), columns...)
		if err != nil {
			return err
		}
		size := 1
		for _, column := range record.Columns() {
			size += int(column.Data().SizeInBytes())
		}
		s.takeRows = 1 + min(takeBytes*len(part)/size, 8*cmp.Or(s.takeRows, firstTakeRows), maxWindowRows)
		s.batch = Batch{Columns: record.Columns(), Rows: everyRow()[:len(part)], offsets: part}
		if err := visit(&s.batch); err != nil {
			return err
		}
	}
	return nil
}

// placesIn finds each of wanted in have.
func placesIn(have, wanted []*lance.Column) ([]int, bool) {
	places := make([]int, len(wanted))
	for i, column := range wanted {
		if places[i] = slices.Index(have, column); places[i] < 0 {
			return nil, false
		}
	}
	return places, true
}

// everyRow is 0, 1, 2 and so on, for as many rows as a window has.
var everyRow = sync.OnceValue(func() []int32 {
	rows := make([]int32, maxWindowRows)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
})
