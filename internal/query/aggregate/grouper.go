package aggregate

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/scan"
)

const (
	// chunkRows are grouped at a time, a column after another, so that their values stay in the processor's cache.
	chunkRows = 2048
	// maxCombinations bounds the groups that several lists put a chunk in, and so one row.
	maxCombinations = 1 << 18
)

// scan writes every row's share of its groups to runs.
func (g *Grouping) scan(ctx context.Context, rows scan.Selection, runs *runStore) error {
	own, release := cost.Scope(ctx)
	defer release()
	groupers := make([]*grouper, scan.Workers())
	err := rows.Each(own, g.columns, func(worker int, b *scan.Batch) error {
		if groupers[worker] == nil {
			groupers[worker] = g.newGrouper(runs)
		}
		for chunk := range slices.Chunk(b.Rows, chunkRows) {
			if err := groupers[worker].add(own, b.Columns, chunk); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	groupers = slices.DeleteFunc(groupers, func(w *grouper) bool { return w == nil })
	return parallel.Each(own, len(groupers), len(groupers), func(ctx context.Context, i int) error {
		if err := groupers[i].flush(ctx); err != nil {
			return err
		}
		return groupers[i].writer.flush(ctx)
	})
}

// grouper groups the rows that one worker scans.
type grouper struct {
	*Grouping
	keys     []*groupKey
	measured []*items
	states   *states
	writer   runWriter
	reserved cost.Reservation
	// limit is the size at which the groups are written out, and added counts what went into them.
	limit, added int64

	// A row of the chunk is a member of one group, or with lists of any number. members is nil if each row has one.
	members, spareMembers []int32
	groups                []uint32
	pairs                 []int64
	itemGroups            []uint32
	itemPlaces            []int32
}

func (g *Grouping) newGrouper(runs *runStore) *grouper {
	w := &grouper{Grouping: g, states: g.newStates(), writer: runWriter{store: runs, limit: g.budget.run}, limit: g.budget.table}
	for _, o := range g.keys {
		k := &groupKey{items: items{operand: o}}
		k.reset()
		w.keys = append(w.keys, k)
	}
	for _, o := range g.measured {
		w.measured = append(w.measured, &items{operand: o})
	}
	return w
}

func (w *grouper) size() int64 {
	size := w.states.size()
	for _, k := range w.keys {
		size += k.size()
	}
	return size
}

func (w *grouper) add(ctx context.Context, arrays []arrow.Array, rows []int32) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, k := range w.keys {
		if err := k.load(ctx, arrays, rows); err != nil {
			return err
		}
		k.number()
	}
	if w.hasTooManyCombinations(len(rows)) {
		if len(rows) == 1 {
			return errcode.New(errcode.LimitExceeded,
				"groupBy: the lists of one row make more than %d combinations of items; group by fewer lists", maxCombinations)
		}
		if err := w.add(ctx, arrays, rows[:len(rows)/2]); err != nil {
			return err
		}
		return w.add(ctx, arrays, rows[len(rows)/2:])
	}
	w.findGroups(len(rows))
	counts := w.states.counts
	for _, group := range w.groups {
		counts[group]++
	}
	for i, it := range w.measured {
		if err := it.load(ctx, arrays, rows); err != nil {
			return err
		}
		if err := w.measure(ctx, i); err != nil {
			return err
		}
	}
	w.added += int64(len(w.groups))
	size := w.size()
	// Slices double as they grow. Reserving in steps spares the meter a call for each chunk.
	const step, bytesPerMember = 256 << 10, 24
	if err := w.reserved.Raise(ctx, (2*size+bytesPerMember*int64(len(w.groups))+step)/step*step); err != nil || size < w.limit {
		return err
	}
	return w.flush(ctx)
}

func (w *grouper) hasTooManyCombinations(rows int) bool {
	lists := 0
	for _, k := range w.keys {
		lists += min(k.lists, 1)
	}
	if lists < 2 {
		return false
	}
	var total int64
	for row := range int32(rows) {
		// The keys are combined in order, so an empty list does not undo the work for those before it.
		product := int64(1)
		for _, k := range w.keys {
			start, end := k.span(row)
			product = min(product*int64(max(end-start, 1)), maxCombinations+1)
		}
		total += product
	}
	return total > maxCombinations
}

// findGroups sets members and groups, by joining each key's ids to those of the keys before it.
func (w *grouper) findGroups(rows int) {
	var members []int32
	if columnar.Resize(&w.groups, rows); len(w.keys) == 0 || w.keys[0].lists > 0 {
		clear(w.groups)
	}
	groupCount := 1
	for i, k := range w.keys {
		switch {
		case i == 0 && k.lists == 0:
			copy(w.groups, k.ids)
			groupCount = k.idCount()
			continue
		case members == nil && k.lists == 0:
			pairs, ids := columnar.Resize(&w.pairs, rows)[:len(w.groups)], k.ids[:len(w.groups)]
			for row, group := range w.groups {
				pairs[row] = int64(group)<<32 | int64(ids[row])
			}
		default:
			members = w.pairItems(members, k)
		}
		if columnar.Resize(&w.groups, len(w.pairs)); i > 0 {
			k.prefixes.number(w.groups, w.pairs)
			groupCount = len(k.prefixes.words)
			continue
		}
		copy(w.groups, k.ids)
		groupCount = k.idCount()
	}
	w.members = members
	w.states.grow(groupCount)
}

// pairItems pairs the group so far of each member with each of its row's ids, and returns the members of the pairs.
func (w *grouper) pairItems(members []int32, k *groupKey) []int32 {
	paired := reserve(w.spareMembers[:0], 1)
	w.pairs = w.pairs[:0]
	for i, group := range w.groups {
		row := rowOf(members, i)
		start, end := k.span(row)
		for _, id := range k.ids[start:end] {
			paired, w.pairs = append(paired, row), append(w.pairs, int64(group)<<32|int64(id))
		}
	}
	w.spareMembers, w.members = w.members, paired
	return paired
}

func rowOf(members []int32, i int) int32 {
	if members == nil {
		return int32(i)
	}
	return members[i]
}

// measure gives each group the values that its members have of one operand.
func (w *grouper) measure(ctx context.Context, operand int) error {
	it := w.measured[operand]
	add := func(groups []uint32, at []int32) {
		for i, m := range w.measures {
			if m.operand == operand {
				w.states.accumulators[i].add(groups, at, it)
			}
		}
	}
	if w.members == nil && it.lists == 0 {
		add(w.groups, it.at)
		return nil
	}
	for i := 0; i < len(w.groups) && ctx.Err() == nil; {
		w.itemGroups, w.itemPlaces = w.itemGroups[:0], w.itemPlaces[:0]
		for ; i < len(w.groups) && len(w.itemPlaces) < max(chunkRows, len(it.Valid)); i++ {
			start, end := it.span(rowOf(w.members, i))
			for _, place := range it.at[start:end] {
				w.itemGroups, w.itemPlaces = append(w.itemGroups, w.groups[i]), append(w.itemPlaces, place)
			}
		}
		add(w.itemGroups, w.itemPlaces)
	}
	return ctx.Err()
}

// flush writes the groups out, and forgets them.
func (w *grouper) flush(ctx context.Context) error {
	var r record
	for group, count := range w.states.counts {
		if count == 0 {
			continue
		}
		r = record{count, appendKey(r.key[:0], w.keys, uint32(group)), w.states.appendTo(r.states[:0], uint32(group))}
		if err := w.writer.add(ctx, r); err != nil {
			return err
		}
	}
	// Where keys seldom repeat, a large table saves nothing and misses the processor's cache.
	if w.limit = w.budget.table; 4*int64(len(w.states.counts)) > 3*w.added {
		w.limit = w.budget.cachedTable
	}
	w.added = 0
	w.states.reset()
	for _, k := range w.keys {
		k.reset()
	}
	return nil
}
