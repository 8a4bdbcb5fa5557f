package response

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/lance"
)

// takenColumn is one array, or, where damage forced reading in parts, a cell for each row.
type takenColumn struct {
	whole arrow.Array
	cells []takenCell
	// err is why none of the rows could be read.
	err error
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
func take(ctx context.Context, view *query.View, keys query.Keys, columns []*lance.Column) []takenColumn {
	taken := make([]takenColumn, len(columns))
	batch, err := view.Take(ctx, keys, columns...)
	if err != nil && isLocalFault(err) {
		if err = salvage(ctx, view, keys, columns, taken); err == nil {
			return taken
		}
	}
	for i := range taken {
		if taken[i].err = err; err == nil {
			taken[i].whole = batch.Column(i)
		}
	}
	return taken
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
	view   *query.View
	column *lance.Column
	kind   query.KeyKind
	keys   []uint64
	cells  []takenCell
	splits int
}

// salvage fills in taken cell by cell. It first finds the rows' addresses, which say what fragment each is in.
func salvage(ctx context.Context, view *query.View, rows query.Keys, columns []*lance.Column, taken []takenColumn) error {
	keys := rows.Values
	addresses := &salvager{view: view, column: lance.RowAddress, kind: rows.Kind, keys: keys, cells: make([]takenCell, len(keys))}
	all := make([]int, len(keys))
	for row := range all {
		all[row] = row
	}
	addresses.bisect(ctx, addresses.sorted(all))

	var present []int
	found := make([]uint64, len(keys))
	for row, address := range addresses.cells {
		if numbers, ok := address.values.(*array.Uint64); ok && numbers.IsValid(address.index) {
			present, found[row] = append(present, row), numbers.Value(address.index)
		}
	}
	return inParallel(ctx, len(columns), func(i int) {
		// A row that is absent, or cannot be found, keeps the cell of its address.
		if taken[i].cells = slices.Clone(addresses.cells); columns[i] != lance.RowAddress {
			s := &salvager{view: view, column: columns[i], kind: query.ByAddress, keys: found, cells: taken[i].cells}
			s.byFragment(ctx, s.sorted(present))
		}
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
	batch, err := s.view.Take(ctx, query.Keys{Kind: s.kind, Values: keys}, s.column)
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
