package index

import (
	"context"

	"github.com/lanceql/lanceql/internal/base/bitmap"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

func planLabelList(ctx context.Context, s *lance.IndexSegment, q Question) (*probe, error) {
	hasItems := q.asks(expr.HasAny) || q.asks(expr.HasAll)
	if q.Values == nil && !hasItems {
		return nil, nil
	}
	b, err := openBitmaps(ctx, s)
	// Stale entries add rows, so such a segment can only propose those that have an item.
	if err != nil || b.mayBeStale(s) && (!hasItems || !q.Wanted) {
		return nil, err
	}
	if q.Values != nil { // of a list, that can only be a test for null
		return b.probeNullLists(s, q.Values.has(NullKey), q.Values.has(LeastKey)), nil
	}
	c := q.Term.Comparison()
	p := b.probe(s, b.rowsOf(comparedValues(c)))
	if q.asks(expr.HasAll) {
		p = b.probeAll(s, c.Keys, p.cost)
	}
	if p.exact = !b.mayBeStale(s); q.Wanted {
		return p, nil
	}
	lists := b.probeNullLists(s, false, true)
	if lists == nil {
		return nil, nil
	}
	return &probe{rows: lists.rows - p.rows, cost: lists.cost + p.cost, exact: true, find: func(ctx context.Context) (*scan.Mask, error) {
		found, err := findEach(ctx, s, lists, p)
		if err != nil {
			return nil, err
		}
		found[0].AndNot(found[1])
		return found[0], nil
	}}, nil
}

// probeAll finds the lists that have all of the items, of which there is at least one.
func (b *bitmaps) probeAll(s *lance.IndexSegment, items [][]byte, cost float64) *probe {
	probes := make([]*probe, len(items))
	for i, item := range items {
		if probes[i] = b.probe(s, b.rowsOf(Only(string(item)))); probes[i].rows == 0 {
			return probes[i]
		}
	}
	return &probe{rows: probes[0].rows, cost: cost, exact: true, find: func(ctx context.Context) (rows *scan.Mask, err error) {
		for len(probes) > 0 && (rows == nil || !rows.IsEmpty()) {
			found, err := findEach(ctx, s, probes[:min(len(probes), remoteJobs)]...)
			if err != nil {
				return nil, err
			}
			for _, mask := range found {
				if rows != nil {
					mask.And(rows)
				}
				rows, probes = mask, probes[1:]
			}
		}
		return rows, nil
	}}
}

func findEach(ctx context.Context, s *lance.IndexSegment, probes ...*probe) ([]*scan.Mask, error) {
	found := make([]*scan.Mask, len(probes))
	return found, EachJob(ctx, s.Remote(), len(probes), func(ctx context.Context, i int) (err error) {
		found[i], err = probes[i].find(ctx)
		return err
	})
}

// probeNullLists finds the null lists, or the others. It is nil if the index cannot tell them from empty ones.
func (b *bitmaps) probeNullLists(s *lance.IndexSegment, nulls, lists bool) *probe {
	if b.nullLists <= 0 || nulls == lists {
		return nil
	}
	p := &probe{rows: float64(coveredRows(s)), cost: bitmapCost, exact: true}
	if nulls {
		p.rows /= 10
	}
	p.find = func(ctx context.Context) (*scan.Mask, error) {
		tree, err := lance.LoadCached(ctx, s, lance.IndexKey{Name: "null lists"}, func() (bitmap.Tree, int, error) {
			file, err := s.Open(ctx, bitmapFile)
			if err != nil {
				return nil, 0, err
			}
			data, err := file.Buffer(ctx, b.nullLists)
			if err != nil {
				return nil, 0, err
			}
			tree, err := bitmap.ParseSizedTree(data)
			if err != nil {
				return nil, 0, Damaged("its null lists: %v", err)
			}
			return tree, tree.Size(), nil
		})
		if err != nil {
			return nil, err
		}
		rows, err := rowsOfTree(ctx, s, tree)
		if err != nil || nulls {
			return rows, err
		}
		return others(s, rows), nil
	}
	return p
}
