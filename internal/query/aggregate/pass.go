package aggregate

import (
	"context"
	"iter"
	"math/big"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// maxWorkers keeps memory from growing with the cores. Beyond it, goroutines share a worker.
const maxWorkers = 8

func describe(ctx context.Context, rows scan.Selection, column *lance.Column, l limits) (*Summary, error) {
	all := &totals{domain: domainOf(column)}
	workers := make([]*worker, min(scan.Workers(), maxWorkers))
	for i := range workers {
		workers[i] = &worker{domain: all.domain, counter: counter{limits: l, evict: all.evicted}}
	}
	read := column
	switch {
	case all.bySize:
		read = column.AsBlob()
	case !all.isScalar():
		read = columnar.PresenceOf(column)
	}
	ctx, release := cost.Scope(ctx)
	defer release()
	err := rows.Each(ctx, []*lance.Column{read}, func(i int, b *scan.Batch) error {
		w := workers[i%len(workers)]
		w.mutex.Lock()
		defer w.mutex.Unlock()
		if column.ListDepth > 0 {
			if err := w.forItems.Raise(ctx, columnar.ItemBytes(b.Columns[0], 0, b.Columns[0].Len())); err != nil {
				return err
			}
		}
		w.addRows(b.Columns[0], b.Rows, column.ListDepth)
		return w.forCounter.Raise(ctx, w.size())
	})
	if err != nil {
		return nil, err
	}
	merged := workers[0]
	for _, w := range workers[1:] {
		merged.count, merged.nulls = merged.count+w.count, merged.nulls+w.nulls
		for c := range w.each(w.tallies) {
			merged.add(c.value, c.count)
		}
	}
	return all.summarise(merged)
}

// worker counts a share of the values.
type worker struct {
	domain
	counter
	mutex                sync.Mutex
	count, nulls         int64
	forItems, forCounter cost.Reservation

	values columnar.Values
	items  [][]int32 // by list depth
	key    []byte
}

// addRows counts the values of a that rows index, or with depth those that many lists down.
func (w *worker) addRows(a arrow.Array, rows []int32, depth int) {
	if len(rows) == 0 {
		return
	}
	if depth == 0 {
		w.addValues(a, rows)
		return
	}
	if len(w.items) < depth {
		w.items = make([][]int32, depth)
	}
	lists, items := a.(array.ListLike), w.items[depth-1][:0]
	for _, row := range rows {
		if lists.IsValid(int(row)) {
			start, end := lists.ValueOffsets(int(row))
			for item := start; item < end; item++ {
				items = append(items, int32(item))
			}
		}
	}
	w.items[depth-1] = items
	w.addRows(lists.ListValues(), items, depth-1)
}

func (w *worker) addValues(a arrow.Array, rows []int32) {
	v, first, end := &w.values, rows[0], int(rows[len(rows)-1])+1
	switch {
	case w.isScalar() && !w.bySize:
		v.Load(&w.Type, a, int(first), end)
	default:
		v.LoadValid(a, int(first), end)
	}
	var present int64
	for _, row := range rows {
		present += int64(v.Valid[row-first])
	}
	w.count, w.nulls = w.count+present, w.nulls+int64(len(rows))-present
	if !w.isScalar() {
		return
	}
	if w.bySize { // only now, since a blob of unknown size still counts as a value
		v.LoadSizes(a, int(first), end)
	}
	for _, row := range rows {
		if i := int(row - first); v.Valid[i] != 0 {
			w.add(w.valueAt(i), 1)
		}
	}
}

func (w *worker) valueAt(i int) value {
	switch v := &w.values; w.Kind {
	case columnar.Bool:
		return value{rank: int64(v.Bools[i])}
	case columnar.Float:
		return value{rank: columnar.FloatRank(v.Floats[i])}
	case columnar.Text:
		return value{text: v.Strings[i]}
	case columnar.Decimal:
		w.key = columnar.AppendDecimalKey(w.key[:0], v.Decimals[i])
		return value{text: columnar.View(w.key)}
	default:
		return value{rank: v.Ints[i]}
	}
}

// extent is the least and the greatest of some values.
type extent struct {
	least, greatest value
	isSet           bool
}

func (e *extent) include(v value) {
	if !e.isSet || v.compare(e.least) < 0 {
		e.least = v
	}
	if !e.isSet || v.compare(e.greatest) > 0 {
		e.greatest = v
	}
	e.isSet = true
}

// detach copies the text, which until then points into a counter.
func (e *extent) detach() {
	e.least.text, e.greatest.text = strings.Clone(e.least.text), strings.Clone(e.greatest.text)
}

// totals is what is known of all the values. Each tally reaches it once: on eviction, or at the end.
type totals struct {
	domain
	mutex sync.Mutex

	extent      extent // without NaN
	finite      extent
	finiteCount int64
	sum         sum
	scratch     big.Int

	// Only evicted values are sketched.
	distinct *distinctSketch
	grid     grid
	origin   *big.Int // the steps that the grid measures from, so that large integers keep their low digits
}

func (t *totals) include(values iter.Seq[counted]) {
	for c := range values {
		if t.distinct != nil {
			t.distinct.add(c.hash)
		}
		if t.isNaN(c.value) {
			continue
		}
		if t.extent.include(c.value); !t.isFinite(c.value) || t.Kind == columnar.Text {
			continue
		}
		t.finite.include(c.value)
		t.finiteCount += c.count
		t.sum.add(t.float(c.value, &t.scratch), c.count)
	}
	t.extent.detach()
	t.finite.detach()
}

func (t *totals) evicted(values iter.Seq[counted]) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.distinct == nil {
		t.distinct = new(distinctSketch)
	}
	if t.include(values); !t.hasAxis() || !t.finite.isSet {
		return
	}
	if t.origin == nil {
		t.origin = t.steps(new(big.Int), t.finite.least)
	}
	t.grid.cover(t.position(t.finite.least, t.origin, &t.scratch), t.position(t.finite.greatest, t.origin, &t.scratch))
	for c := range values {
		if t.isFinite(c.value) {
			t.grid.add(t.position(c.value, t.origin, &t.scratch), c.count)
		}
	}
}

// position is where v lies on the grid.
func (d *domain) position(v value, origin, scratch *big.Int) float64 {
	if d.Kind == columnar.Float {
		return columnar.FloatOfRank(v.rank)
	}
	if d.Kind != columnar.Decimal {
		if distance := v.rank - origin.Int64(); (distance < 0) == (v.rank < origin.Int64()) { // no overflow
			return float64(distance)
		}
	}
	x, _ := scratch.Sub(d.steps(scratch, v), origin).Float64()
	return x
}
