package resolvers

import (
	"context"
	"slices"

	"github.com/99designs/gqlgen/graphql"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance"
)

// rowSet is the rows of one field, with what its selection needs of them. Its writers take a row's place in keys.
type rowSet struct {
	*snapshot
	request *request
	field   *graphql.FieldContext
	kind    keyKind
	keys    []uint64

	// columns is what to read. Once a Row is selected, lance.RowAddress comes first.
	columns []*lance.Column
	slots   map[*lance.Column]int
	blobs   []*blobField

	// rows holds those columns, for this set's rows from start on. Other sets may share it.
	rows  *takenRows
	start int
}

func newRowSet(ctx context.Context, s *snapshot, kind keyKind, keys []uint64) *rowSet {
	return &rowSet{snapshot: s, request: requestOf(ctx), field: graphql.GetFieldContext(ctx), kind: kind, keys: keys, slots: map[*lance.Column]int{}}
}

// need adds a column to those that are read, and returns its place among them.
func (s *rowSet) need(column *lance.Column) int {
	slot, known := s.slots[column]
	if !known {
		slot = len(s.columns)
		s.slots[column], s.columns = slot, append(s.columns, column)
	}
	return slot
}

// answerWith queues the set for the request's loaders, and makes write the value of the field being resolved.
func (s *rowSet) answerWith(ctx context.Context, write func(*output) error) {
	if len(s.columns) > 0 && len(s.keys) > 0 {
		s.request.mu.Lock()
		s.request.rowSets = append(s.request.rowSets, s)
		s.request.mu.Unlock()
	}
	answerWith(ctx, func(o *output) error {
		if s.rows != nil && s.rows.err != nil {
			return s.rows.err
		}
		return write(o)
	})
}

// cell is the array and index that hold one value.
func (s *rowSet) cell(slot, row int) (arrow.Array, int, error) {
	return s.rows.columns[slot].at(s.start + row)
}

// systemValue reads lance.RowAddress, RowID or RowOffset. It gives false for an absent or deleted row.
func (s *rowSet) systemValue(slot, row int) (uint64, bool, error) {
	values, i, err := s.cell(slot, row)
	numbers, _ := values.(*array.Uint64)
	if err != nil || numbers.IsNull(i) {
		return 0, false, err
	}
	return numbers.Value(i), true, nil
}

// address is that of a row known to be there.
func (s *rowSet) address(row int) uint64 {
	address, _, _ := s.systemValue(addressSlot, row)
	return address
}

// sortRowSets puts sets, which resolvers queue concurrently, in the order of their fields in the query.
// The same query then always spends its inline budget on the same values.
func sortRowSets(sets []*rowSet) {
	if len(sets) < 2 {
		return
	}
	places := make(map[*rowSet][]int, len(sets))
	for _, set := range sets {
		var place []int
		for field := set.field; field != nil; field = field.Parent {
			if field.Index != nil {
				place = append(place, *field.Index)
			} else if field.Field.Field != nil {
				place = append(place, field.Field.Position.Start)
			}
		}
		slices.Reverse(place)
		places[set] = place
	}
	slices.SortFunc(sets, func(a, b *rowSet) int { return slices.Compare(places[a], places[b]) })
}
