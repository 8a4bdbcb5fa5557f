package index

import (
	"context"
	"sort"

	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// Order steps through a column's values by a BTREE. Its methods return the index's faults; see IsUnusable.
type Order struct {
	Segments []*lance.IndexSegment
	trees    []*btree
}

// OpenOrder picks the BTREE among a column's segments that covers the most rows, or returns nil.
func OpenOrder(ctx context.Context, segments []*lance.IndexSegment) (*Order, error) {
	trees := make([]*btree, len(segments))
	err := EachJob(ctx, len(segments) > 0 && segments[0].Remote(), len(segments), func(ctx context.Context, i int) error {
		_, err := kindOf(segments[i])
		if err == nil && segments[i].Type == "BTREE" {
			var b *btree
			if b, err = openBTree(ctx, segments[i]); err == nil {
				trees[i] = b
			}
		}
		return unlessUnusable(ctx, err)
	})
	var best *Order
	byName, covered := map[string]*Order{}, map[*Order]int64{}
	for i, s := range segments {
		if trees[i] == nil {
			continue
		}
		if byName[s.Name] == nil {
			byName[s.Name] = new(Order)
		}
		o := byName[s.Name]
		o.Segments, o.trees = append(o.Segments, s), append(o.trees, trees[i])
		if covered[o] += coveredRows(s); covered[o] > covered[best] {
			best = o
		}
	}
	return best, err
}

// Cost estimates the nanoseconds that Find takes beyond the pages at which Next stops.
func (o *Order) Cost(values Values) (cost float64) {
	for _, b := range o.trees {
		whole, partial := b.pagesFor(values)
		cost += float64(b.pageRows) * float64(len(whole)*idCost+max(len(partial)-2, 0)*pageValueCost)
	}
	return cost
}

// Find gives the covered rows whose values are in the set.
func (o *Order) Find(ctx context.Context, values Values) (*scan.Mask, error) {
	probes := make([]*probe, len(o.trees))
	for i, b := range o.trees {
		probes[i] = b.probe(o.Segments[i], values)
	}
	found, err := findEach(ctx, o.Segments[0], probes...)
	if err != nil {
		return nil, err
	}
	for _, mask := range found[1:] {
		found[0].Or(mask)
	}
	return found[0], nil
}

// Next gives a key that has about n rows before it, counting from the lowest of the values upwards, or from the
// highest downwards. The set must not be empty or hold null. The key is never before the set's first value, and is
// NullKey if there are not that many rows. Only the speed of a sort depends on how well it is chosen.
func (o *Order) Next(ctx context.Context, values Values, descending bool, n int64) (string, error) {
	found := make([]string, len(o.trees))
	err := EachJob(ctx, o.Segments[0].Remote(), len(found), func(ctx context.Context, i int) (err error) {
		next := o.trees[i].ascend
		if descending {
			next = o.trees[i].descend
		}
		found[i], err = next(ctx, o.Segments[i], values, n/int64(len(found)))
		return err
	})
	nearest := NullKey
	for _, key := range found {
		if key != NullKey && (nearest == NullKey || (key > nearest) == descending) {
			nearest = key
		}
	}
	return nearest, err
}

func (b *btree) ascend(ctx context.Context, s *lance.IndexSegment, values Values, n int64) (string, error) {
	number := sort.SearchStrings(b.highs, values[0])
	if number == len(b.highs) {
		return NullKey, nil
	}
	start, err := b.rank(ctx, s, number, values[0])
	if err != nil {
		return NullKey, err
	}
	return b.keyAt(ctx, s, start+n)
}

func (b *btree) descend(ctx context.Context, s *lance.IndexSegment, values Values, n int64) (_ string, err error) {
	end := b.rows
	if len(values)%2 == 0 {
		stop := values[len(values)-1]
		if number := sort.SearchStrings(b.highs, stop); number < len(b.highs) {
			if end, err = b.rank(ctx, s, number, stop); err != nil {
				return NullKey, err
			}
		}
	}
	return b.keyAt(ctx, s, end-1-n)
}

// rank counts the rows before a page, and those in it that are below a key.
func (b *btree) rank(ctx context.Context, s *lance.IndexSegment, number int, key string) (int64, error) {
	pages, err := b.pages().load(ctx, s, []int{number})
	if err != nil {
		return 0, err
	}
	below := sort.Search(len(pages[0].ids), func(i int) bool { return pages[0].keys.at(i) >= key })
	return int64(number)*b.pageRows + int64(below), nil
}

// keyAt gives NullKey for a rank that no row has. For a NaN that is out of its place it gives the page's high.
func (b *btree) keyAt(ctx context.Context, s *lance.IndexSegment, rank int64) (string, error) {
	if rank < 0 || rank >= b.rows {
		return NullKey, nil
	}
	number := int(rank / b.pageRows)
	pages, err := b.pages().load(ctx, s, []int{number})
	if err != nil {
		return NullKey, err
	}
	return min(pages[0].keys.at(int(rank%b.pageRows)), b.highs[number]), nil
}
