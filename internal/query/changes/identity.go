package changes

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

func (c *Comparison) hasStableRowIDs() bool {
	return c.before.Table.HasStableRowIDs() && c.after.Table.HasStableRowIDs()
}

// dropMoved takes out of rows those that both versions have in different places, with the same values.
func (c *Comparison) dropMoved(ctx context.Context, rows Rows) error {
	columns := comparableColumns(c.pairs, func(*columnPair) bool { return true })
	if c.hasStableRowIDs() {
		columns.add(lance.RowID, lance.RowID)
	}
	if len(columns.after) == 0 {
		return nil
	}
	return c.eachMatch(ctx, rows, columns, func(before, after uint64) {
		rows.Replaced.Remove(before)
		rows.Written.Remove(after)
	})
}

// countUpdated counts the written rows that take the place of a replaced one. It knows a row by its stable id, or else
// by its primary key. A table with neither does not record it, but an update writes a row for each that it replaces.
func (c *Comparison) countUpdated(ctx context.Context, rows Rows) (updated int64, err error) {
	if c.hasStableRowIDs() {
		replaced, err := rowIDs(ctx, c.before.Table, rows.Replaced)
		if err != nil {
			return 0, err
		}
		written, err := rowIDs(ctx, c.after.Table, rows.Written)
		if err != nil {
			return 0, err
		}
		return int64(replaced.AndCardinality(written)), nil
	}
	if key := c.primaryKey(); len(key.after) > 0 {
		err = c.eachMatch(ctx, rows, key, func(_, _ uint64) { updated++ })
	} else if c.commit.Operation == "Update" {
		updated = int64(min(rows.Replaced.GetCardinality(), rows.Written.GetCardinality()))
	}
	return updated, err
}

// primaryKey is empty unless both versions have the same key.
func (c *Comparison) primaryKey() columnLists {
	key := columnLists{cell.PrimaryKey(c.before.Table.Columns()), cell.PrimaryKey(c.after.Table.Columns())}
	if !slices.EqualFunc(key.before, key.after, func(a, b *lance.Column) bool { return a.Path == b.Path && sameType(a, b) }) {
		return columnLists{}
	}
	return key
}

func rowIDs(ctx context.Context, t *lance.Table, rows *scan.Mask) (*scan.Mask, error) {
	found := make([]scan.Mask, scan.Workers())
	err := scan.Selection{Table: t, Mask: rows}.Each(ctx, []*lance.Column{lance.RowID}, func(worker int, b *scan.Batch) error {
		ids := b.Columns[0].(*array.Uint64)
		for _, row := range b.Rows {
			found[worker].Add(ids.Value(int(row)))
		}
		return nil
	})
	for i := range found[1:] {
		found[0].Or(&found[i+1])
	}
	return &found[0], err
}

// eachMatch pairs replaced and written rows whose columns are equal, each row at most once, and visits their offsets.
func (c *Comparison) eachMatch(ctx context.Context, rows Rows, columns columnLists, visit func(before, after uint64)) error {
	d, err := c.digest(ctx, rows, columns)
	if err != nil {
		return err
	}
	defer d.release()
	before, after := d.before, d.after
	for _, side := range [][]digest{before, after} {
		if err := ctx.Err(); err != nil {
			return err
		}
		slices.SortFunc(side, digest.compare)
	}
	for len(before) > 0 && len(after) > 0 {
		switch a, b := before[0], after[0]; {
		case a.hash < b.hash:
			before = before[1:]
		case a.hash > b.hash:
			after = after[1:]
		default:
			visit(a.offset, b.offset)
			before, after = before[1:], after[1:]
		}
	}
	return nil
}
