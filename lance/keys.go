package lance

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/lanceql/lanceql/lance/internal/datafile"
	"github.com/lanceql/lanceql/lance/internal/deletion"
	"github.com/lanceql/lanceql/lance/internal/fault"
)

// Keys name rows for [Table.Take].
type Keys struct {
	by     *Column
	values []uint64
}

// RowIDs names rows by their [RowID].
func RowIDs(ids ...uint64) Keys { return Keys{RowID, ids} }

// Addresses names rows by their [RowAddress].
func Addresses(addresses ...uint64) Keys { return Keys{RowAddress, addresses} }

// Offsets names rows by their [RowOffset].
func Offsets(offsets ...uint64) Keys { return Keys{RowOffset, offsets} }

// hit is a key that names a row.
type hit struct {
	// place is the fragment's index in the high 32 bits, and the row's position in the low.
	place uint64
	key   int
}

func newHit(fragment int, position uint32, key int) hit {
	return hit{uint64(fragment)<<32 | uint64(position), key}
}

func (h hit) fragment() int    { return int(h.place >> 32) }
func (h hit) position() uint32 { return uint32(h.place) }

func sortHits(hits []hit) {
	slices.SortFunc(hits, func(a, b hit) int { return cmp.Compare(a.place, b.place) })
}

// byFragment splits sorted hits.
func byFragment(hits []hit) (groups [][]hit) {
	for len(hits) > 0 {
		n := 1
		for n < len(hits) && hits[n].fragment() == hits[0].fragment() {
			n++
		}
		groups, hits = append(groups, hits[:n]), hits[n:]
	}
	return groups
}

// find returns the live rows that keys name, in order, in a group for each fragment that has any.
func (t *Table) find(ctx context.Context, keys Keys, columns []*Column) ([][]hit, error) {
	hits, err := t.candidates(ctx, keys)
	if err != nil {
		return nil, err
	}
	sortHits(hits)
	groups := byFragment(hits)
	err = fault.InParallel(ctx, len(groups), t.workers(), func(_ context.Context, i int) error {
		deleted, err := t.deletionsBeforeReading(ctx, &t.fragments[groups[i][0].fragment()], columns)
		if keys.by == RowOffset {
			for j, h := range groups[i] {
				groups[i][j] = newHit(h.fragment(), uint32(deleted.Position(int64(h.position()))), h.key)
			}
			return err
		}
		groups[i] = slices.DeleteFunc(groups[i], func(h hit) bool {
			_, isDeleted := deleted.Contains(h.position())
			return isDeleted
		})
		return err
	})
	return slices.DeleteFunc(groups, func(group []hit) bool { return len(group) == 0 }), err
}

// deletionsBeforeReading fetches a remote fragment's footers alongside its deletions, to save a round trip.
func (t *Table) deletionsBeforeReading(ctx context.Context, f *fragment, columns []*Column) (deleted deletion.Set, err error) {
	if f.message.GetDeletionFile() == nil || !t.remote {
		return t.deletions(ctx, f)
	}
	err = fault.InParallel(ctx, 1+len(f.files), t.workers(), func(_ context.Context, i int) (err error) {
		if i == len(f.files) {
			deleted, err = t.deletions(ctx, f)
			return err
		}
		if d := f.files[i]; slices.ContainsFunc(columns, func(c *Column) bool { return c.field != nil && d.contents.Holds(c.top) }) {
			_ = t.withDataFile(ctx, d, func(*datafile.File) error { return nil }) // the read reports a failure, with its column
		}
		return nil
	})
	return deleted, err
}

// candidates has not looked at deletions yet, so an offset's hit still counts live rows only.
func (t *Table) candidates(ctx context.Context, keys Keys) ([]hit, error) {
	if keys.by == RowID && t.HasStableRowIDs() {
		return t.findStableIDs(ctx, keys.values)
	}
	hits := make([]hit, 0, len(keys.values))
	for key, value := range keys.values {
		if keys.by != RowOffset {
			if i, ok := t.fragmentAt[uint32(value>>32)]; ok && int64(uint32(value)) < t.fragments[i].rows {
				hits = append(hits, newHit(i, uint32(value), key))
			}
		} else if value < uint64(t.rowCount) {
			i := t.fragmentOfOffset(int64(value))
			hits = append(hits, newHit(i, uint32(int64(value)-t.fragments[i].firstOffset), key))
		}
	}
	return hits, nil
}

// findStableIDs can find an id in several fragments, since an update leaves a deleted row behind.
func (t *Table) findStableIDs(ctx context.Context, ids []uint64) ([]hit, error) {
	order := make([]int, len(ids))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(ids[a], ids[b]) })
	within := func(f *fragment) []int {
		bounds := f.idBounds.Load()
		if bounds == nil {
			return order
		}
		rest := order[sort.Search(len(order), func(i int) bool { return ids[order[i]] >= bounds[0] }):]
		return rest[:sort.Search(len(rest), func(i int) bool { return ids[rest[i]] > bounds[1] })]
	}
	var likely []int
	for i := range t.fragments {
		if len(within(&t.fragments[i])) > 0 {
			likely = append(likely, i)
		}
	}
	found := make([][]hit, len(likely))
	err := fault.InParallel(ctx, len(likely), t.workers(), func(_ context.Context, i int) error {
		f := &t.fragments[likely[i]]
		sequence, err := t.rowIDs(ctx, f)
		if err != nil {
			return err
		}
		for _, key := range within(f) {
			if position, ok := sequence.Position(ids[key]); ok {
				found[i] = append(found[i], newHit(likely[i], position, key))
			}
		}
		return nil
	})
	return slices.Concat(found...), err
}
