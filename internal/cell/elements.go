package cell

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Elements finds what values[row] holds beneath all its lists: elements[from:to]. A signed URL names
// one by its distance from the first. That counts the nulls that pad a null fixed-size list.
func Elements(values arrow.Array, row int) (elements arrow.Array, from, to int) {
	if values.IsNull(row) {
		return values, 0, 0
	}
	for from, to = row, row+1; from < to; {
		list, ok := values.(array.ListLike)
		if !ok {
			break
		}
		start, _ := list.ValueOffsets(from)
		_, end := list.ValueOffsets(to - 1)
		values, from, to = list.ListValues(), int(start), int(end)
	}
	return values, from, to
}
