package query

import (
	"context"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/changes"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// Changes is what a version did to the rows and columns that may be seen.
type Changes struct {
	// Before is nil for a first version.
	Before, After *View
	Columns       changes.Columns

	comparison *changes.Comparison
}

// bytesPerFragment is about what an open version takes, for as long as a transaction holds it.
const bytesPerFragment = 1 << 10

// Changes compares a version of a table with the one before it. It gives nil if that was cleaned up. The first
// version of a table, a clone or a branch adds all that it has.
func (tx *Tx) Changes(ctx context.Context, name, branch string, version int64) (*Changes, error) {
	after, err := tx.Open(ctx, name, lance.At{Branch: branch, Version: version})
	if err != nil {
		return nil, err
	}
	if _, err := after.Whole(); err != nil {
		return nil, err
	}
	commit, err := after.table.Commit(ctx, version)
	if err != nil {
		return nil, err
	}
	if err := cost.Reserve(ctx, bytesPerFragment*int64(len(after.table.Fragments()))); err != nil {
		return nil, err
	}
	var before *View
	if version > 1 && commit.Operation != "Clone" {
		before, err = tx.Open(ctx, name, lance.At{Branch: branch, Version: version - 1})
	}
	var found *Changes
	if err == nil {
		found, err = after.changesSince(ctx, before, commit)
	}
	if errcode.Of(err) == errcode.Gone {
		return nil, nil
	}
	return found, err
}

func (v *View) changesSince(ctx context.Context, before *View, commit lance.Commit) (*Changes, error) {
	var earlier scan.Selection
	if before != nil {
		earlier = before.unplanned()
	}
	comparison, err := changes.Compare(ctx, earlier, v.unplanned(), commit)
	if err != nil {
		return nil, err
	}
	return &Changes{Before: before, After: v, Columns: comparison.Columns, comparison: comparison}, nil
}

// unplanned is the view's rows for a caller that will look at only a few, which no index would repay.
func (v *View) unplanned() scan.Selection {
	return scan.Selection{Table: v.table, Mask: v.mask, Condition: expr.Join(v.terms...)}
}

// Rows finds the rows that changed, once for all the fields of a transaction.
func (c *Changes) Rows(ctx context.Context) (changes.Rows, error) {
	type rowsKey struct{ before, after *View }
	return Once(c.After.tx, rowsKey{c.Before, c.After}, func() (changes.Rows, error) {
		rows, err := InScanSlot(ctx, c.After.tx, func() (changes.Rows, error) { return c.comparison.Rows(ctx) })
		if err != nil {
			return rows, err
		}
		return rows, cost.Reserve(ctx, int64(rows.Written.GetSizeInBytes()+rows.Replaced.GetSizeInBytes()))
	})
}

// FirstOf names the first few of some rows.
func FirstOf(rows *scan.Mask, first int) Keys {
	offsets := make([]uint64, min(uint64(first), rows.GetCardinality()))
	rows.ManyIterator().NextMany(offsets)
	return Keys{ByOffset, offsets}
}
