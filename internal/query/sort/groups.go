package sort

import (
	"context"
	"math"
	"slices"
	"unsafe"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/scan"
)

// Groups are some combinations of values of Columns.
type Groups struct {
	Columns []string
	// Numbers count from 0. Add fills them in.
	Numbers map[string]int
}

// Add returns the number of the group whose columns have these keys, as columnar.Values.AppendKey writes them.
func (g Groups) Add(keys [][]byte) int {
	var joined []byte
	for _, key := range keys {
		joined = append(append(joined, 0), key...) // as an ascending term of an ordering
	}
	number, known := g.Numbers[string(joined)]
	if !known {
		number = len(g.Numbers)
		g.Numbers[string(joined)] = number
	}
	return number
}

// Pages finds a page of each group's rows in one scan. It holds little more than the pages' keys. In each of Columns,
// the selected rows must have a value that some group has.
func (g Groups) Pages(ctx context.Context, rows scan.Selection, order []Order, r scan.PageRequest) ([]scan.Page, error) {
	by := make([]Order, len(g.Columns))
	for i, column := range g.Columns {
		by[i].Column = column
	}
	grouping, err := newOrdering(rows.Table, by)
	if err != nil {
		return nil, err
	}
	if len(g.Numbers) == 1 { // every row is its own, so its columns need not be read
		grouping = new(ordering)
	}
	o, err := newOrdering(rows.Table, order)
	if err != nil {
		return nil, err
	}
	ctx, release := cost.Scope(ctx)
	defer release()
	var b bounds
	if o.backward = r.Backward; r.After != nil {
		if b.low, err = o.keyAt(ctx, rows.Table, *r.After); err != nil {
			return nil, err
		}
	}

	workers := make([]groupSorter, scan.Workers())
	for i := range workers {
		workers[i] = groupSorter{Groups: g, groups: grouping.newEncoder(), keys: o.newEncoder(), bounds: b, limit: r.Skip + int64(r.First)}
	}
	err = rows.Each(ctx, slices.Concat(grouping.columns, o.columns), func(worker int, batch *scan.Batch) error {
		return workers[worker].addBatch(ctx, batch)
	})
	pages := make([]scan.Page, len(g.Numbers))
	for number := 0; number < len(pages) && err == nil; number++ {
		var group sorted
		for _, worker := range workers {
			if s := worker.sorters[number]; s != nil {
				s.sort()
				group = sorted{append(group.sorters, s), group.total + s.total, group.below + s.below}
			}
		}
		pages[number], err = group.page(ctx, r)
	}
	return pages, err
}

// groupSorter is one worker's sorters, one for each group that it has met.
type groupSorter struct {
	Groups
	groups, keys *encoder
	bounds
	limit int64

	sorters  map[int]*sorter
	bytes    int64
	reserved cost.Reservation
}

func (w *groupSorter) addBatch(ctx context.Context, b *scan.Batch) error {
	if w.sorters == nil {
		w.sorters = map[int]*sorter{}
	}
	if err := w.groups.load(ctx, b.Columns, b.Rows); err != nil {
		return err
	}
	if err := w.keys.load(ctx, b.Columns[len(w.groups.columns):], b.Rows); err != nil {
		return err
	}
	for _, row := range b.Rows {
		values := w.groups.encode(row, 0)
		number, isWanted := w.Numbers[string(values[:len(values)-offsetBytes])]
		if !isWanted && len(w.Numbers) > 1 { // it mixes the values of several groups
			continue
		}
		s := w.sorters[number]
		if s == nil {
			s = &sorter{bounds: w.bounds, limit: w.limit, memory: math.MaxInt}
			w.sorters[number], w.bytes = s, w.bytes+int64(unsafe.Sizeof(*s))
		}
		before := s.capacity()
		if err := s.offer(w.keys.encode(row, b.Offset(row))); err != nil {
			return err
		}
		s.total, w.bytes = s.total+1, w.bytes+s.capacity()-before
	}
	return w.reserved.Raise(ctx, w.bytes)
}
