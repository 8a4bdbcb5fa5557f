package resolvers

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

type keyKind int

const (
	byRowID keyKind = iota
	byAddress
	byOffset
)

func (k keyKind) keys(values []uint64) lance.Keys {
	switch k {
	case byRowID:
		return lance.RowIDs(values...)
	case byAddress:
		return lance.Addresses(values...)
	default:
		return lance.Offsets(values...)
	}
}

// addressSlot is the place of lance.RowAddress among the columns of every take. It is null for an absent row.
const addressSlot = 0

// takenRows is some columns of some rows, or the reason that none could be read.
type takenRows struct {
	columns []takenColumn
	err     error
	// externals holds the rows' external blobs, once a field has needed the size of one.
	externals map[lance.Blob]sizedBlob
}

// takenColumn is one array, or, where damage forced reading in parts, a cell for each row.
type takenColumn struct {
	whole arrow.Array
	cells []takenCell
}

type takenCell struct {
	values arrow.Array
	index  int
	err    error
}

func (c *takenColumn) at(row int) (arrow.Array, int, error) {
	if c.whole != nil {
		return c.whole, row, nil
	}
	found := c.cells[row]
	return found.values, found.index, found.err
}

// take reads everything in one call. If the table's contents make that fail, it reads again in
// parts, so that a bad column, fragment or cell spoils no other.
func take(ctx context.Context, t *lance.Table, kind keyKind, keys []uint64, columns []*lance.Column) *takenRows {
	rows := &takenRows{columns: make([]takenColumn, len(columns))}
	if len(keys) == 0 {
		return rows
	}
	batch, err := t.Take(ctx, kind.keys(keys), columns...)
	switch {
	case err == nil:
		for i := range columns {
			rows.columns[i].whole = batch.Column(i)
		}
	case isLocalFault(err):
		rows.salvage(ctx, t, kind, keys, columns)
	default:
		rows.err = err
	}
	return rows
}

// isLocalFault tells an error that reading less can avoid from one, such as a store that is down, that it would only repeat.
func isLocalFault(err error) bool {
	switch errcode.Of(err) {
	case errcode.Corrupt, errcode.Unsupported, errcode.Forbidden, errcode.LimitExceeded, errcode.Internal:
		return true
	default:
		return false
	}
}

// maxSplits bounds the further reads spent on finding the bad cells of one column.
const maxSplits = 64

// salvager reads one column in ever smaller parts.
type salvager struct {
	table  *lance.Table
	column *lance.Column
	kind   keyKind
	keys   []uint64
	cells  []takenCell
	splits int
}

func (r *takenRows) salvage(ctx context.Context, t *lance.Table, kind keyKind, keys []uint64, columns []*lance.Column) {
	addresses := &salvager{table: t, column: lance.RowAddress, kind: kind, keys: keys, cells: make([]takenCell, len(keys))}
	all := make([]int, len(keys))
	for row := range all {
		all[row] = row
	}
	addresses.bisect(ctx, addresses.sorted(all))
	r.columns[addressSlot].cells = addresses.cells

	var present []int
	found := make([]uint64, len(keys))
	for row, address := range addresses.cells {
		if numbers, ok := address.values.(*array.Uint64); ok && numbers.IsValid(address.index) {
			present, found[row] = append(present, row), numbers.Value(address.index)
		}
	}
	r.err = inParallel(ctx, len(columns)-1, func(i int) {
		s := &salvager{table: t, column: columns[i+1], kind: byAddress, keys: found, cells: make([]takenCell, len(keys))}
		s.byFragment(ctx, s.sorted(present))
		r.columns[i+1].cells = s.cells
	})
}

// sorted orders rows by key, which puts those of one fragment, and of one page, together.
func (s *salvager) sorted(rows []int) []int {
	return slices.SortedFunc(slices.Values(rows), func(a, b int) int { return cmp.Compare(s.keys[a], s.keys[b]) })
}

func (s *salvager) read(ctx context.Context, rows []int) error {
	keys := make([]uint64, len(rows))
	for i, row := range rows {
		keys[i] = s.keys[row]
	}
	batch, err := s.table.Take(ctx, s.kind.keys(keys), s.column)
	for i, row := range rows {
		if s.cells[row] = (takenCell{index: i, err: err}); err == nil {
			s.cells[row].values = batch.Column(0)
		}
	}
	return err
}

func (s *salvager) byFragment(ctx context.Context, rows []int) {
	// Reading in parts must not get round a limit on memory.
	if err := s.read(ctx, rows); err == nil || !isLocalFault(err) || errcode.Of(err) == errcode.LimitExceeded {
		return
	}
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && s.keys[rows[n]]>>32 == s.keys[rows[0]]>>32 {
			n++
		}
		s.bisect(ctx, rows[:n])
		rows = rows[n:]
	}
}

// bisect goes breadth first, so that a long run of bad cells cannot use up the splits that its good neighbours need.
func (s *salvager) bisect(ctx context.Context, rows []int) {
	for parts := [][]int{rows}; len(parts) > 0; parts = parts[1:] {
		part := parts[0]
		if err := s.read(ctx, part); err != nil && errcode.Of(err) == errcode.Corrupt && len(part) > 1 && s.splits < maxSplits {
			s.splits++
			parts = append(parts, part[:len(part)/2], part[len(part)/2:])
		}
	}
}
