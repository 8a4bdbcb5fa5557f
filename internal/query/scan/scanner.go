package scan

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/lance"
)

// Chosen rows are taken one by one when they lie this many rows or bytes apart. Closer than that, it is cheaper
// to read the rows between them too.
const (
	sparseGapRows  = 64
	sparseGapBytes = 16 << 10
)

// scanner holds one goroutine's buffers.
type scanner struct {
	Selection
	batch                Batch
	chosenRows, metRows  []int32
	candidates, matches  []uint64
	condition, remainder Taker // for the condition's columns, and for the others
}

func newScanner(s Selection) *scanner {
	return &scanner{Selection: s, condition: Taker{Table: s.Table, Columns: s.Condition.Columns()}, remainder: Taker{Table: s.Table}}
}

// scan yields the selected rows of w, with columns.
func (s *scanner) scan(ctx context.Context, w window, columns []*lance.Column, visit func(*Batch) error) error {
	s.remainder.Columns = columns
	if s.Condition == nil {
		return s.readCandidates(ctx, w, &s.remainder, visit)
	}
	if places, ok := placesIn(s.Condition.Columns(), columns); ok {
		arrays := make([]arrow.Array, len(places))
		return s.match(ctx, w, func(b *Batch) error {
			for i, place := range places {
				arrays[i] = b.Columns[place]
			}
			b.Columns = arrays
			return visit(b)
		})
	}
	s.matches = s.matches[:0]
	err := s.match(ctx, w, func(b *Batch) error {
		s.matches = b.appendOffsets(s.matches)
		return nil
	})
	if err != nil {
		return err
	}
	return s.readChosen(ctx, s.matches, &s.remainder, visit)
}

func (b *Batch) appendOffsets(dst []uint64) []uint64 {
	dst = slices.Grow(dst, len(b.Rows))
	for _, row := range b.Rows {
		dst = append(dst, b.Offset(row))
	}
	return dst
}

// match yields the rows of w that meet the condition, with the condition's own columns.
func (s *scanner) match(ctx context.Context, w window, visit func(*Batch) error) error {
	return s.readCandidates(ctx, w, &s.condition, func(b *Batch) (err error) {
		s.metRows, err = s.Condition.Select(ctx, b.Columns, b.Rows, s.metRows[:0])
		if err != nil || len(s.metRows) == 0 {
			return err
		}
		b.Rows = s.metRows
		return visit(b)
	})
}

// readCandidates yields every row of w, with the taker's columns.
func (s *scanner) readCandidates(ctx context.Context, w window, taker *Taker, visit func(*Batch) error) error {
	if s.Mask == nil {
		return s.readRange(ctx, uint64(w.start), w.rows(), taker.Columns, visit)
	}
	s.candidates = s.appendCandidates(s.candidates[:0], w)
	return s.readChosen(ctx, s.candidates, taker, visit)
}

// appendCandidates appends the offsets of w.
func (s Selection) appendCandidates(dst []uint64, w window) []uint64 {
	if w.rows() <= 0 {
		return dst
	}
	dst = slices.Grow(dst, int(w.rows()))
	if s.Mask == nil {
		for offset := w.start; offset < w.end; offset++ {
			dst = append(dst, uint64(offset))
		}
		return dst
	}
	first, _ := s.Mask.Select(uint64(w.start)) // it fails only past the last candidate
	offsets := s.Mask.Iterator()
	offsets.AdvanceIfNeeded(first)
	for range w.rows() {
		dst = append(dst, offsets.Next())
	}
	return dst
}

// readRange yields count rows from first on. Without columns it reads nothing.
func (s *scanner) readRange(ctx context.Context, first uint64, count int64, columns []*lance.Column, visit func(*Batch) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(columns) == 0 {
		s.batch = Batch{Rows: everyRow()[:count], first: first}
		return visit(&s.batch)
	}
	for record, err := range s.Table.Scan(ctx, lance.ScanOptions{Columns: columns, Offset: int64(first), Limit: count}) {
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		cost.ScannedRows(ctx, record.NumRows())
		s.batch = Batch{Columns: record.Columns(), Rows: everyRow()[:record.NumRows()], first: first}
		if first += uint64(record.NumRows()); record.NumRows() == 0 {
			continue
		}
		if err := visit(&s.batch); err != nil {
			return err
		}
	}
	return nil
}

// readChosen yields the rows at ascending offsets, with the taker's columns.
func (s *scanner) readChosen(ctx context.Context, offsets []uint64, taker *Taker, visit func(*Batch) error) error {
	if len(offsets) > 0 && len(taker.Columns) == 0 {
		s.batch = Batch{Rows: everyRow()[:len(offsets)], offsets: offsets}
		return visit(&s.batch)
	}
	for len(offsets) > 0 && isSparse(offsets, taker.rowBytes) {
		taken, err := taker.Next(ctx, offsets, func(record arrow.RecordBatch) error {
			n := record.NumRows()
			s.batch = Batch{Columns: record.Columns(), Rows: everyRow()[:n], offsets: offsets[:n]}
			return visit(&s.batch)
		})
		if err != nil {
			return err
		}
		offsets = offsets[taken:]
	}
	if len(offsets) == 0 {
		return nil
	}
	return s.readRange(ctx, offsets[0], spanOf(offsets), taker.Columns, func(b *Batch) error {
		end := b.first + uint64(len(b.Rows))
		s.chosenRows = s.chosenRows[:0]
		for ; len(offsets) > 0 && offsets[0] < end; offsets = offsets[1:] {
			s.chosenRows = append(s.chosenRows, int32(offsets[0]-b.first))
		}
		if b.Rows = s.chosenRows; len(b.Rows) == 0 {
			return nil
		}
		return visit(b)
	})
}

func spanOf(offsets []uint64) int64 { return int64(offsets[len(offsets)-1]-offsets[0]) + 1 }

// isSparse says whether to take rows. While their width is unknown, a first small take finds it out.
func isSparse(offsets []uint64, rowBytes int64) bool {
	gap := spanOf(offsets)/int64(len(offsets)) - 1
	return gap >= sparseGapRows || gap > 0 && (rowBytes == 0 || gap*rowBytes >= sparseGapBytes)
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
