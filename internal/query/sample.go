package query

import (
	"context"
	"math/rand/v2"
)

// Sample draws up to first rows evenly, without repeats, and returns their offsets in the order of the draw. One
// version and one seed give the same rows, and a smaller sample is the start of a larger one. A nil seed is a new one.
func (v *View) Sample(ctx context.Context, first int, seed *int) (Keys, error) {
	if err := v.tx.config.Limits.CheckFirst(first); err != nil {
		return Keys{}, err
	}
	if seed == nil {
		seed = new(rand.Int())
	}
	draw := func() ([]uint64, error) {
		c, err := v.conjunction(ctx, v.terms)
		if err != nil {
			return nil, err
		}
		rows, err := c.selection(ctx, false)
		if err != nil {
			return nil, err
		}
		return rows.Sample(ctx, first, uint64(*seed), v.allowed)
	}
	if v.needsNoScan() {
		offsets, err := draw()
		return Keys{ByOffset, offsets}, err
	}
	offsets, err := asScan(ctx, v, draw)
	return Keys{ByOffset, offsets}, err
}
