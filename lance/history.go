package lance

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// Versions lists the versions that exist now on the table's branch, ascending. It reads no manifest.
func (t *Table) Versions(ctx context.Context) ([]int64, error) {
	versions, err := t.reader.finder.Versions(ctx, t.dir)
	return versions, t.inError(err)
}

// Versions is [Table.Versions] for a table that need not open. The branch is "" for main.
func (r *Reader) Versions(ctx context.Context, location, branch string) ([]int64, error) {
	root, err := store.Clean(location)
	if err != nil {
		return nil, err
	}
	var versions []int64
	dir, err := manifest.BranchDir(root, branch)
	if err == nil {
		versions, err = r.finder.Versions(ctx, dir)
	}
	if err != nil {
		return nil, inTable(root, err)
	}
	return versions, nil
}

func (t *Table) inError(err error) error {
	if err == nil {
		return nil
	}
	return inTable(t.root, err)
}

// Commit describes one version.
type Commit struct {
	Version int64
	// CreatedAt is zero if it was not recorded.
	CreatedAt time.Time
	// Operation is "Append", "Delete", "Rewrite" and so on, or "" if it was not recorded.
	Operation string
	// RowCount is -1 if it cannot be told.
	RowCount int64
	// IsCompaction says that it moved values to other files, and changed none.
	IsCompaction bool
}

// Commit describes a version of the table's branch.
func (t *Table) Commit(ctx context.Context, version int64) (_ Commit, err error) {
	defer fault.Recover(&err)
	if version <= 0 {
		return Commit{}, t.inError(fault.New(ErrInvalid, "versions count from 1"))
	}
	commit, err := t.reader.commit(ctx, t.dir, version)
	if err == nil && commit.RowCount < 0 {
		if old, err := t.reader.Open(ctx, t.root, At{Branch: t.branch, Version: version}); err == nil {
			commit.RowCount = old.RowCount()
		}
	}
	return commit, t.inError(err)
}

// commit keeps only the summary of a manifest, so that a long history fits in the cache.
func (r *Reader) commit(ctx context.Context, dir string, version int64) (Commit, error) {
	file, err := r.finder.Version(ctx, dir, version)
	if err != nil {
		return Commit{}, err
	}
	return cache.Load(ctx, r.cache, file.Key(cache.Commit), func() (Commit, int, error) {
		m, _, err := r.finder.Read(ctx, file)
		if errors.Is(err, manifest.ErrVanished) {
			err = manifest.Gone(version)
		}
		if err != nil {
			return Commit{}, 0, err
		}
		operation := m.Operation
		transactions := dir + "/_transactions"
		if location := store.Join(transactions, m.GetTransactionFile()); operation.Name == "" && location != transactions && store.Within(location, transactions) {
			transaction, err := r.fs.ReadAll(ctx, location, manifest.MaxSize)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return Commit{}, 0, err
			}
			operation = manifest.ParseOperation(transaction)
		}
		return Commit{version, m.CreatedAt(), operation.Name, m.RowCount(), operation.IsCompaction}, 100, nil
	})
}

// Tag is a name for a version.
type Tag struct {
	Name, Branch string
	Version      int64
}

// Tags lists the tags of the table and of all its branches as they are now, by name.
func (t *Table) Tags(ctx context.Context) ([]Tag, error) {
	names, err := t.reader.finder.RefNames(ctx, t.root, "tags")
	if err != nil {
		return nil, t.inError(err)
	}
	tags := make([]Tag, len(names))
	err = fault.InParallel(ctx, len(names), t.workers(), func(_ context.Context, i int) error {
		tag, err := t.reader.finder.Tag(ctx, t.root, names[i])
		if tags[i] = (Tag{names[i], tag.Branch, tag.Version}); errors.Is(err, ErrNotFound) {
			return nil // deleted since the listing
		}
		return err
	})
	if err != nil {
		return nil, t.inError(err)
	}
	return slices.DeleteFunc(tags, func(tag Tag) bool { return tag.Version == 0 }), nil
}

// Branches lists the names of the table's branches as they are now, without the main line.
func (t *Table) Branches(ctx context.Context) ([]string, error) {
	names, err := t.reader.finder.RefNames(ctx, t.root, "branches")
	return names, t.inError(err)
}
