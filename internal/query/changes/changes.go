// Package changes compares a version of a table with the one before it. The manifests say which rows and columns are
// the same stored bytes in both, and only the others are looked at.
package changes

import (
	"context"
	"sync"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// Comparison is what the manifests of two versions say of their difference.
type Comparison struct {
	Columns

	// before and after are the rows that may be seen.
	before, after scan.Selection
	commit        lance.Commit
	shared        []lance.SharedFragment
	pairs         []columnPair
}

// Rows is the rows that differ, by their offsets.
type Rows struct {
	// Written is those that were added or updated, in the later version, and Replaced those that were removed or
	// updated, in the earlier.
	Written, Replaced *scan.Mask
	Updated           int64
}

// Added counts the rows that are new.
func (r Rows) Added() int64 { return int64(r.Written.GetCardinality()) - r.Updated }

// Removed counts the rows that are gone.
func (r Rows) Removed() int64 { return int64(r.Replaced.GetCardinality()) - r.Updated }

// Compare finds the columns that changed. commit is that of after, and before has no Table if after is the first version.
func Compare(ctx context.Context, before, after scan.Selection, commit lance.Commit) (_ *Comparison, err error) {
	c := &Comparison{before: before, after: after, commit: commit}
	if before.Table == nil {
		c.matchColumns(nil, after.Table.Columns())
		return c, nil
	}
	if commit.IsCompaction {
		return c, nil
	}
	mayReuseIDs := commit.Operation == "Overwrite" || commit.Operation == "Restore" || commit.Operation == ""
	if c.shared, err = after.Table.SharedFragments(ctx, before.Table, mayReuseIDs); err != nil {
		return nil, err
	}
	c.pairs = c.matchColumns(before.Table.Columns(), after.Table.Columns())
	c.Rewritten = c.appendRewritten(nil, c.pairs)
	return c, nil
}

// concurrentFragments bounds the fragments whose values are compared at once. One that is large uses every core.
const concurrentFragments = 4

// Rows finds the rows that changed.
func (c *Comparison) Rows(ctx context.Context) (rows Rows, err error) {
	if c.commit.IsCompaction && c.before.Table != nil {
		return Rows{Written: new(scan.Mask), Replaced: new(scan.Mask)}, nil
	}
	if rows, err = c.unsharedRows(ctx); err != nil {
		return rows, err
	}
	var mutex sync.Mutex
	err = parallel.Each(ctx, len(c.shared), concurrentFragments, func(ctx context.Context, i int) error {
		found, err := c.changedInPlace(ctx, &c.shared[i])
		if err == nil && found.Written != nil {
			mutex.Lock()
			defer mutex.Unlock()
			rows.Written.Or(found.Written)
			rows.Replaced.Or(found.Replaced)
			rows.Updated += found.Updated
		}
		return err
	})
	return rows, err
}

// unsharedRows accounts for the rows that only one version stores.
func (c *Comparison) unsharedRows(ctx context.Context) (rows Rows, err error) {
	rows = Rows{Written: everyRow(c.after.Table), Replaced: everyRow(c.before.Table)}
	for _, fragment := range c.shared {
		for _, run := range fragment.Runs {
			rows.Replaced.RemoveRange(uint64(run.Before), uint64(run.Before+run.Rows))
			rows.Written.RemoveRange(uint64(run.After), uint64(run.After+run.Rows))
		}
	}
	if rows.Replaced, rows.Written, err = c.visible(ctx, rows.Replaced, rows.Written); err != nil {
		return rows, err
	}
	if rows.Replaced.IsEmpty() || rows.Written.IsEmpty() || c.commit.Operation == "Overwrite" {
		return rows, nil
	}
	if c.commit.Operation != "Update" {
		// A restore may undo a compaction, and a commit that does not name its operation may be one.
		if err := c.dropMoved(ctx, rows); err != nil {
			return rows, err
		}
	}
	rows.Updated, err = c.countUpdated(ctx, rows)
	return rows, err
}

func everyRow(t *lance.Table) *scan.Mask {
	rows := new(scan.Mask)
	if t != nil {
		rows.AddRange(0, uint64(t.RowCount()))
	}
	return rows
}

// visible narrows some rows of each version to those that may be seen.
func (c *Comparison) visible(ctx context.Context, before, after *scan.Mask) (_, _ *scan.Mask, err error) {
	if !c.before.IsWholeTable() {
		before, err = c.before.Within(before).Collect(ctx)
	}
	if !c.after.IsWholeTable() && err == nil {
		after, err = c.after.Within(after).Collect(ctx)
	}
	return before, after, err
}

// changedInPlace finds the rows of a fragment whose values differ. It returns the zero Rows if none can.
func (c *Comparison) changedInPlace(ctx context.Context, fragment *lance.SharedFragment) (Rows, error) {
	columns := comparableColumns(c.pairs, func(p *columnPair) bool { return p.isRewrittenIn(fragment) })
	// A column that is hidden may have changed which rows can be seen.
	if len(columns.after) == 0 && (fragment.SameFiles || c.before.IsWholeTable() && c.after.IsWholeTable()) {
		return Rows{}, nil
	}
	before, after := new(scan.Mask), new(scan.Mask)
	for _, run := range fragment.Runs {
		before.AddRange(uint64(run.Before), uint64(run.Before+run.Rows))
		after.AddRange(uint64(run.After), uint64(run.After+run.Rows))
	}
	before, after, err := c.visible(ctx, before, after)
	if err != nil {
		return Rows{}, err
	}
	rows := Rows{Written: after, Replaced: before}
	d, err := c.digest(ctx, rows, columns)
	if err != nil {
		return Rows{}, err
	}
	defer d.release()
	i, j := 0, 0
	for _, run := range fragment.Runs {
		for row := range run.Rows {
			was, is := uint64(run.Before+row), uint64(run.After+row)
			seenBefore := i < len(d.before) && d.before[i].offset == was
			seenAfter := j < len(d.after) && d.after[j].offset == is
			switch {
			case !seenBefore || !seenAfter:
			case d.before[i].hash == d.after[j].hash:
				rows.Replaced.Remove(was)
				rows.Written.Remove(is)
			default:
				rows.Updated++
			}
			i, j = i+int(columnar.Bit(seenBefore)), j+int(columnar.Bit(seenAfter))
		}
	}
	return rows, nil
}
