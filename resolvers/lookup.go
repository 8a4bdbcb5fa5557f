package resolvers

import (
	"context"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
)

func (tableResolver) Row(ctx context.Context, table *graph.Table, rowID uint64) (*graph.Row, error) {
	s, err := open(ctx, table)
	if err == nil {
		lookUpRow(ctx, s, byRowID, rowID)
	}
	return nil, err
}

func lookUpRow(ctx context.Context, s *snapshot, kind keyKind, key uint64) {
	set := newRowSet(ctx, s, kind, []uint64{key})
	row := set.compileRow(currentField(ctx))
	set.answerWith(ctx, func(o *output) error { return row(o, 0) })
}

func (r tableResolver) Take(ctx context.Context, table *graph.Table, rowIDs, addresses []uint64, offsets []int64) ([]*graph.Row, error) {
	if countTrue(rowIDs != nil, addresses != nil, offsets != nil) != 1 {
		return nil, errcode.New(errcode.BadInput, "take needs exactly one of rowIds, addresses and offsets")
	}
	kind, keys := byRowID, rowIDs
	switch {
	case addresses != nil:
		kind, keys = byAddress, addresses
	case offsets != nil:
		kind, keys = byOffset, make([]uint64, len(offsets))
		for i, offset := range offsets {
			if offset < 0 {
				return nil, errcode.New(errcode.BadInput, "offsets[%d] is %d; offsets count from 0", i, offset)
			}
			keys[i] = uint64(offset)
		}
	}
	if most := r.config.Limits.MaxTakeKeys; len(keys) > most {
		return nil, limits.Exceeded("max-take-keys", "take has %d keys, and may have at most %d; send them in parts", len(keys), most)
	}
	s, err := open(ctx, table)
	if err != nil {
		return nil, err
	}
	set := newRowSet(ctx, s, kind, keys)
	row := set.compileRow(currentField(ctx))
	set.answerWith(ctx, func(o *output) error { return o.list(len(keys), false, row) })
	return nil, nil
}
