package response

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/typed"
	"github.com/lanceql/lanceql/lance"
)

// rowSet is the rows of one field, with what its selection needs of them. Its writers take a row's place in keys.
type rowSet struct {
	request *Request
	view    *query.View
	table   *lance.Table
	keys    query.Keys
	// typed is nil in /graphql, and typedErr says why it is nil in the typed schema.
	typed    *typed.Table
	typedErr error
	// sought is set if the keys are found only when the set is loaded.
	sought    *soughtRows
	relations []*relationField

	// columns is what to read. Once a Row is selected, lance.RowAddress comes first.
	columns  []*lance.Column
	slots    map[*lance.Column]int
	blobs    []*blobField
	binaries []*binaryField
	// sizedSlots are the columns, written as JSON, whose external blobs come with their sizes.
	sizedSlots []int
	// writtenSlots has a column for each field that writes its whole cell.
	writtenSlots []int

	// loaded has an entry for each of columns.
	loaded []loadedColumn
}

// addressSlot is the place of lance.RowAddress among a set's columns. It is null for an absent row.
const addressSlot = 0

func newRowSet(ctx context.Context, view *query.View, keys query.Keys) *rowSet {
	s := &rowSet{request: RequestOf(ctx), view: view, table: view.Lance(), keys: keys, slots: map[*lance.Column]int{}}
	if schema := s.request.Typed; schema != nil {
		s.typed, s.typedErr = schema.Describe(ctx, view.Table)
	}
	return s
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

// err is why the set could not be read at all, such as a store that is down.
func (s *rowSet) err() error {
	for _, column := range s.loaded {
		if column.takenColumn != nil && column.err != nil {
			return column.err
		}
	}
	return nil
}

// textBytes adds up the strings that will be written, as far as that takes no walk through them.
func (s *rowSet) textBytes() (bytes int64) {
	if len(s.loaded) == 0 || s.err() != nil {
		return 0
	}
	for _, slot := range s.writtenSlots {
		column := s.loaded[slot]
		if text, ok := column.whole.(interface {
			ValueOffset64(int) int64
			ValueLen(int) int
			Value(int) string
		}); ok {
			last := column.start + len(s.keys.Values) - 1
			bytes += text.ValueOffset64(last) + int64(text.ValueLen(last)) - text.ValueOffset64(column.start)
		}
	}
	return bytes
}

// cell is the array and index that hold one value.
func (s *rowSet) cell(slot, row int) (arrow.Array, int, error) {
	column := &s.loaded[slot]
	return column.at(column.start + row)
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

type descriptorVisitor func(column *lance.Column, descriptors *array.Struct, i int)

// eachDescriptor visits the blobs, at any depth, of one cell. It passes over nulls.
func (s *rowSet) eachDescriptor(slot, row int, visit descriptorVisitor) {
	if values, i, err := s.cell(slot, row); err == nil && values.IsValid(i) {
		column := s.columns[slot]
		walkDescriptors(column, column.ListDepth, values, i, i+1, visit)
	}
}

// walkDescriptors visits those of values[from:to], which have the type of column
// wrapped in that many lists.
func walkDescriptors(column *lance.Column, lists int, values arrow.Array, from, to int, visit descriptorVisitor) {
	list, isList := values.(array.ListLike)
	fields, isStruct := values.(*array.Struct)
	switch {
	case from == to:
	case isList && (lists > 0 || len(column.Children) == 1):
		if lists == 0 {
			column = column.Children[0]
		}
		start, _ := list.ValueOffsets(from)
		_, end := list.ValueOffsets(to - 1)
		walkDescriptors(column, max(0, lists-1), list.ListValues(), int(start), int(end), visit)
	case column.Extension == lance.ExtensionBlob:
		for i := from; i < to; i++ {
			if values.IsValid(i) {
				visit(column, fields, i)
			}
		}
	case isStruct:
		for k, child := range column.Children {
			walkDescriptors(child, 0, fields.Field(k), from, to, visit)
		}
	}
}
