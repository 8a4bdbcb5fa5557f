package resolvers

import (
	"context"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/response"
)

func (tableResolver) Row(ctx context.Context, table *graph.Table, rowID uint64) (*response.Field, error) {
	view, err := open(ctx, table)
	if err != nil {
		return nil, err
	}
	return response.Row(ctx, view, query.ByRowID, rowID), nil
}

func (r tableResolver) Take(ctx context.Context, table *graph.Table, rowIDs, addresses []uint64, offsets []int64) (*response.Field, error) {
	if countTrue(rowIDs != nil, addresses != nil, offsets != nil) != 1 {
		return nil, errcode.New(errcode.BadInput, "take needs exactly one of rowIds, addresses and offsets")
	}
	kind, keys := query.ByRowID, rowIDs
	switch {
	case addresses != nil:
		kind, keys = query.ByAddress, addresses
	case offsets != nil:
		kind, keys = query.ByOffset, make([]uint64, len(offsets))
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
	view, err := open(ctx, table)
	if err != nil {
		return nil, err
	}
	return response.Rows(ctx, view, view.FromUser(query.Keys{Kind: kind, Values: keys})), nil
}
