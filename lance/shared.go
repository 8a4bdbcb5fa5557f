package lance

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lanceql/lanceql/lance/internal/deletion"
	"github.com/lanceql/lanceql/lance/internal/fault"
)

// SharedFragment is a fragment that two versions of a table both have.
type SharedFragment struct {
	// Runs are its rows that are live in both, in order.
	Runs []SharedRun
	// SameFiles says that both read it from the same data files.
	SameFiles bool

	before, after *fragment
}

// SharedRun is some rows that follow each other in both versions, with the offset of the first in each.
type SharedRun struct{ Before, After, Rows int64 }

// SharedFragments lists the fragments that t has in common with an earlier version. Where t replaced the table or
// restored a version, a fragment's id may have been used before, so that only a shared data file counts: say so with
// needFile. It reads only the deletion files that differ.
func (t *Table) SharedFragments(ctx context.Context, before *Table, needFile bool) (_ []SharedFragment, err error) {
	defer fault.Recover(&err)
	byFile := map[string]*fragment{}
	for _, d := range before.files {
		byFile[d.message.GetPath()] = d.fragment
	}
	var shared []SharedFragment
	taken := map[*fragment]bool{} // a commit made by hand can list a file twice
	for i := range t.fragments {
		f := &t.fragments[i]
		var old *fragment
		if at, known := before.fragmentAt[f.id]; known && !needFile {
			old = &before.fragments[at]
		}
		for j := 0; old == nil && j < len(f.files); j++ {
			old = byFile[f.files[j].message.GetPath()]
		}
		if old != nil && old.rows == f.rows && !taken[old] {
			taken[old] = true
			shared = append(shared, SharedFragment{SameFiles: slices.EqualFunc(old.files, f.files, sameFile), before: old, after: f})
		}
	}
	err = fault.InParallel(ctx, len(shared), t.workers(), func(_ context.Context, i int) error { return shared[i].findRuns(ctx, before, t) })
	return shared, t.inError(err)
}

func sameFile(a, b *dataFile) bool {
	return a.message.GetPath() == b.message.GetPath() && slices.Equal(a.contents.FieldIDs, b.contents.FieldIDs)
}

func (s *SharedFragment) findRuns(ctx context.Context, before, after *Table) error {
	if s.before.id == s.after.id && proto.Equal(s.before.message.GetDeletionFile(), s.after.message.GetDeletionFile()) {
		s.Runs = appendRun(nil, SharedRun{s.before.firstOffset, s.after.firstOffset, s.after.rows - s.after.deleted})
		return nil
	}
	deletedBefore, err := before.deletions(ctx, s.before)
	if err != nil {
		return err
	}
	deletedAfter, err := after.deletions(ctx, s.after)
	if err != nil {
		return err
	}
	next := func(deleted deletion.Set, i int) int64 {
		if i == len(deleted) {
			return s.after.rows
		}
		return int64(deleted[i])
	}
	// i and j count the rows before position that each version has deleted.
	for i, j, position := 0, 0, int64(0); position < s.after.rows; {
		end := min(next(deletedBefore, i), next(deletedAfter, j))
		s.Runs = appendRun(s.Runs, SharedRun{s.before.firstOffset + position - int64(i), s.after.firstOffset + position - int64(j), end - position})
		if next(deletedBefore, i) == end {
			i++
		}
		if next(deletedAfter, j) == end {
			j++
		}
		position = end + 1
	}
	return nil
}

// appendRun joins runs that only rows deleted in both versions lie between.
func appendRun(runs []SharedRun, run SharedRun) []SharedRun {
	if run.Rows == 0 {
		return runs
	}
	if len(runs) > 0 {
		if last := &runs[len(runs)-1]; last.Before+last.Rows == run.Before && last.After+last.Rows == run.After {
			last.Rows += run.Rows
			return runs
		}
	}
	return append(runs, run)
}

// SameStorage reports whether a column of each version, of which neither has children, is the same stored values
// in this fragment, or has none in either.
func (s *SharedFragment) SameStorage(before, after *Column) bool {
	sameField := before.field.ID == after.field.ID
	if sameField && s.SameFiles {
		return true
	}
	// A writer that mends an old manifest gives a field a new id, in the same place of its file's list.
	a, b := s.before.storageOf(before), s.after.storageOf(after)
	return a == b && (sameField || a.file == "" || a.place >= 0)
}

// storage is the name of the data file that holds a column, or "", and the column's place among its fields, or -1.
type storage struct {
	file  string
	place int
}

func (f *fragment) storageOf(c *Column) storage {
	field := c.field
	for above := c.Parent; above != nil; above = above.Parent {
		if above.field.IsPacked() {
			field = above.field
		}
	}
	for _, d := range f.files {
		if d.contents.Holds(field) {
			return storage{d.message.GetPath(), slices.Index(d.contents.FieldIDs, c.field.ID)}
		}
	}
	return storage{}
}
