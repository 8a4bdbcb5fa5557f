package lance

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// explainMissing says why a file of this version is missing: the version was cleaned up, or the table
// is damaged.
func (t *Table) explainMissing(ctx context.Context, location string) error {
	if t.manifest == nil { // opened by a Place
		return errFileGone
	}
	finder := t.reader.finder
	exists := finder.StillExists(ctx, t.file)
	finder.Forget(t.dir, t.Version())
	if !exists {
		return manifest.Gone(t.Version())
	}
	// A clean-up removes a version's files and its manifest in no set order. It spares the files of the
	// latest version, and the versions that have a tag.
	latest, err := t.reader.openIfNewer(ctx, t)
	switch {
	case errors.Is(err, ErrNotFound), errors.Is(err, ErrGone): // the table is being dropped
		return manifest.Gone(t.Version())
	case errors.Is(err, ErrUnavailable), ctx.Err() != nil:
		return cmp.Or(err, ctx.Err())
	case latest != nil && !latest.lists(location) && !t.hasTag(ctx):
		return manifest.Gone(t.Version())
	}
	return fault.Corrupt("it is missing")
}

// openIfNewer returns the latest version of t's branch, or nil if that is t. It never opens t itself,
// which may still be loading.
func (r *Reader) openIfNewer(ctx context.Context, t *Table) (*Table, error) {
	file, err := r.finder.Latest(ctx, t.dir)
	if err != nil || file.Version <= t.Version() {
		return nil, err
	}
	return r.open(ctx, t.root, At{Branch: t.branch, Version: file.Version})
}

// lists reports whether the manifest names a file, or the data file that it is a side file of.
func (t *Table) lists(location string) bool {
	for i := range t.fragments {
		message := t.fragments[i].message
		if file := message.GetDeletionFile(); file != nil && location == t.locate(file.BaseId, "_deletions", deletionFileName(message)) {
			return true
		}
	}
	return slices.ContainsFunc(t.files, func(d *dataFile) bool {
		return d.location == location || store.Within(location, strings.TrimSuffix(d.location, ".lance"))
	})
}

func (t *Table) hasTag(ctx context.Context) bool {
	tags, _ := t.Tags(ctx) // tags that cannot be read keep nothing from a clean-up
	return slices.ContainsFunc(tags, func(tag Tag) bool { return tag.Branch == t.branch && tag.Version == t.Version() })
}
