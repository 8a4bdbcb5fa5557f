package response

import (
	"context"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/lance"
)

// rowList names some rows of a view by value.
type rowList struct {
	view *query.View
	kind query.KeyKind
	// packed is the keys' own bytes.
	packed string
}

func rowListOf(view *query.View, keys query.Keys) rowList {
	return rowList{view, keys.Kind, string(arrow.GetBytes(keys.Values))}
}

func (l rowList) appendKeys(dst []uint64) []uint64 {
	first := len(dst)
	dst = append(dst, make([]uint64, len(l.packed)/8)...)
	copy(arrow.GetBytes(dst[first:]), l.packed)
	return dst
}

// columnKey is a key of the rows loader. It names a field's rows together, since a key costs more than reading a
// small cell does. Rows that two keys share are read once all the same, in the take that serves both.
type columnKey struct {
	rows   rowList
	column *lance.Column
}

// loadedColumn is the value of a columnKey: its rows are those of a take from start on.
type loadedColumn struct {
	*takenColumn
	start int
}

// fetchColumns is the batch function of the rows loader. It reads each column of a view once, for all the rows that
// want it, and the columns that the same rows want in one take.
func (q *Request) fetchColumns(ctx context.Context, keys []columnKey) ([]loadedColumn, error) {
	lists, listOf := distinctLists(keys)
	named := nameAlike(ctx, lists)
	rowCount := 0
	for _, keys := range named {
		rowCount += len(keys.Values)
	}
	q.meter.Batch("rows", rowCount)

	type source struct {
		view *query.View
		kind query.KeyKind
	}
	type column struct {
		source
		*lance.Column
	}
	columnOf := func(key int) column {
		return column{source{keys[key].rows.view, named[listOf[key]].Kind}, keys[key].column}
	}
	byColumn := groupBy(len(keys), columnOf)
	takes := groupBy(len(byColumn), func(c int) string {
		var wanting []byte // a list belongs to one view, so these name the source too
		for _, key := range byColumn[c] {
			wanting = binary.AppendUvarint(wanting, uint64(listOf[key]))
		}
		return string(wanting)
	})

	loaded := make([]loadedColumn, len(keys))
	return loaded, inParallel(ctx, len(takes), func(t int) {
		firstColumn := byColumn[takes[t][0]]
		from := columnOf(firstColumn[0]).source
		rows, starts := query.Keys{Kind: from.kind}, make([]int, len(firstColumn))
		for i, key := range firstColumn {
			starts[i], rows.Values = len(rows.Values), append(rows.Values, named[listOf[key]].Values...)
		}
		columns := make([]*lance.Column, len(takes[t]))
		for i, c := range takes[t] {
			columns[i] = keys[byColumn[c][0]].column
		}
		taken := take(ctx, from.view, rows, columns)
		for i, c := range takes[t] {
			for k, key := range byColumn[c] {
				loaded[key] = loadedColumn{&taken[i], starts[k]}
			}
		}
	})
}

// distinctLists numbers the keys' row lists, and gives the number of each key's.
func distinctLists(keys []columnKey) (lists []rowList, listOf []int) {
	listOf = make([]int, len(keys))
	for number, group := range groupBy(len(keys), func(i int) rowList { return keys[i].rows }) {
		lists = append(lists, keys[group[0]].rows)
		for _, key := range group {
			listOf[key] = number
		}
	}
	return lists, listOf
}

// nameAlike gives the keys of each list. Where a query names a view's rows in several ways, they all become
// offsets, so that a row of a page and the same row by its id are known for one.
func nameAlike(ctx context.Context, lists []rowList) []query.Keys {
	named := make([]query.Keys, len(lists))
	for i, list := range lists {
		named[i] = query.Keys{Kind: list.kind, Values: list.appendKeys(nil)}
	}
	for _, ofView := range groupBy(len(lists), func(i int) *query.View { return lists[i].view }) {
		ofKinds := groupBy(len(ofView), func(i int) query.KeyKind { return lists[ofView[i]].kind })
		if len(ofKinds) == 1 {
			continue
		}
		for _, ofKind := range ofKinds {
			first := lists[ofView[ofKind[0]]]
			all := query.Keys{Kind: first.kind}
			for _, i := range ofKind {
				all.Values = append(all.Values, named[ofView[i]].Values...)
			}
			offsets, err := first.view.Offsets(ctx, all)
			if err != nil { // the take will meet it again, and give it to the right rows
				continue
			}
			for _, i := range ofKind {
				keys := &named[ofView[i]]
				keys.Kind, offsets.Values = query.ByOffset, offsets.Values[copy(keys.Values, offsets.Values):]
			}
		}
	}
	return named
}
