// Package scan reads the selected rows of a table a batch at a time, on all cores. A row is known by its offset.
package scan

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

// Mask is a set of row offsets. One that a Selection holds must not be changed.
type Mask = roaring64.Bitmap

// Selection is the rows of a table that are in Mask and meet Condition.
type Selection struct {
	Table *lance.Table
	// Mask is nil for every row. The rows in it are the candidates, and no others are evaluated.
	Mask *Mask
	// Condition is nil for every row.
	Condition *expr.Condition
}

// IsWholeTable reports whether nothing narrows the selection.
func (s Selection) IsWholeTable() bool { return s.Mask == nil && s.Condition == nil }

// Within returns the rows of s that are also in mask.
func (s Selection) Within(mask *Mask) Selection {
	if s.Mask != nil {
		mask = roaring64.And(s.Mask, mask)
	}
	s.Mask = mask
	return s
}

// Batch is some selected rows. Its memory is reused once the visitor returns.
type Batch struct {
	// Columns holds one array for each column asked for. They may also hold rows that are not selected.
	Columns []arrow.Array
	// Rows indexes the selected rows in Columns, ascending. It is never empty, and it is read-only.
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

// Workers is the most goroutines that one scan uses.
func Workers() int { return runtime.GOMAXPROCS(0) }

// Each visits every selected row. It reads the condition's columns first, and columns only where rows match. Calls
// with the same worker, which is below Workers(), never overlap and come in offset order. The first error stops it.
func (s Selection) Each(ctx context.Context, columns []*lance.Column, visit func(worker int, b *Batch) error) error {
	candidates, size := s.candidateCount(), s.windowSize()
	workers := int(min(int64(Workers()), (candidates+size-1)/size))
	var next atomic.Int64
	return parallel.Each(ctx, workers, workers, func(ctx context.Context, worker int) error {
		scanner := newScanner(s)
		for {
			start := next.Add(size) - size
			if start >= candidates {
				return nil
			}
			err := scanner.scan(ctx, window{start, min(start+size, candidates)}, columns, func(b *Batch) error { return visit(worker, b) })
			if err != nil {
				return err
			}
		}
	})
}

// Count is the number of selected rows.
func (s Selection) Count(ctx context.Context) (int64, error) {
	if s.Condition == nil {
		return s.candidateCount(), nil
	}
	var total atomic.Int64
	err := s.Each(ctx, nil, func(_ int, b *Batch) error {
		total.Add(int64(len(b.Rows)))
		return nil
	})
	return total.Load(), err
}

func (s Selection) candidateCount() int64 {
	if s.Mask == nil {
		return s.Table.RowCount()
	}
	return int64(s.Mask.GetCardinality())
}

// window is a worker's unit of work: the candidates from start up to end. Without a mask, those numbers are offsets.
type window struct{ start, end int64 }

func (w window) rows() int64 { return w.end - w.start }

// A window of fewer rows and bytes than these does not repay starting a scan.
const (
	minWindowRows  = 4 << 10
	minWindowBytes = 4 << 20
	maxWindowRows  = 128 << 10
)

// windowSize gives each worker a few windows, so that all finish together.
func (s Selection) windowSize() int64 {
	windows := 4 * int64(Workers())
	size := (s.candidateCount() + windows - 1) / windows
	if size >= minWindowRows {
		return min(size, maxWindowRows)
	}
	if s.Mask != nil {
		return minWindowRows
	}
	var stored int64
	for _, fragment := range s.Table.Fragments() {
		for _, file := range fragment.Files {
			stored += file.Size
		}
	}
	return max(1, size, min(minWindowRows, minWindowBytes*s.Table.RowCount()/max(stored, 1)))
}
