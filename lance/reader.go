package lance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"sort"
	"strings"
	"time"

	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// Options configure a [Reader]. The zero value reads local tables.
type Options struct {
	// Remote serves the locations that are URLs.
	Remote Store
	// Allow says whether a file outside a table's own folder may be read. A table can name any file,
	// as an external blob, a base path or with "..", so without Allow none is.
	Allow func(location string) bool
	// CacheBytes bounds the cache of metadata and of bytes from Remote. The default is 256 MiB.
	CacheBytes int64
	// MaxOpenFiles bounds the local files that stay open between reads. The default is 256.
	MaxOpenFiles int
	// MaxReadBytes bounds what one Take, one ReadBlobs or one batch of a Scan decodes. The default
	// is 1 GiB, and the most is just under 2 GiB.
	MaxReadBytes int64
	// MaxStaleness is how long a lookup of a remote table's versions is reused. A local table's
	// are looked up every time.
	MaxStaleness time.Duration
}

// Reader opens tables, and owns their caches. It is safe for concurrent use.
type Reader struct {
	options Options
	fs      *store.FS
	cache   *cache.Cache
	finder  manifest.Finder
}

// NewReader returns a Reader.
func NewReader(options Options) *Reader {
	orDefault := func(value, fallback int64) int64 { return cmp.Or(max(value, 0), fallback) }
	options.MaxReadBytes = min(orDefault(options.MaxReadBytes, 1<<30), math.MaxInt32-1<<10)
	var remote store.Backend
	if options.Remote != nil {
		remote = adapter[FileInfo, store.Info]{options.Remote}
	}
	r := &Reader{options: options, cache: cache.New(orDefault(options.CacheBytes, 256<<20))}
	r.fs = store.New(remote, r.cache, int(orDefault(int64(options.MaxOpenFiles), 256)))
	r.finder = manifest.Finder{FS: r.fs, MaxStaleness: options.MaxStaleness}
	return r
}

// Close frees the caches and the open files. Tables stay usable, and would open them again.
func (r *Reader) Close() error {
	r.cache.Close()
	r.fs.Close()
	return nil
}

// Store reaches local files and [Options.Remote] alike. It reports to the context's [Meter],
// follows symbolic links, and ignores [Options.Allow].
func (r *Reader) Store() Store { return adapter[store.Info, FileInfo]{r.fs} }

// CacheStats counts the cache's look-ups so far, and the bytes that it holds now.
type CacheStats struct{ Hits, Misses, Bytes uint64 }

// CacheStats describes the cache.
func (r *Reader) CacheStats() (stats CacheStats) {
	stats.Hits, stats.Misses, stats.Bytes = r.cache.Stats()
	return stats
}

// At picks a version of a table. The zero value is the latest version of the main line. At most one
// of Version, Tag and AsOf may be set.
type At struct {
	Branch  string
	Version int64
	// Tag may name a version of a branch, and then needs no Branch.
	Tag string
	// AsOf picks the last version that was committed at or before this time.
	AsOf time.Time
}

// Open returns a version of the table at a location, which may be spelled as [CleanLocation] takes
// it. Opening a table again costs a stat or two, so there is no need to keep the result.
func (r *Reader) Open(ctx context.Context, location string, at At) (_ *Table, err error) {
	defer fault.Recover(&err)
	root, err := store.Clean(location)
	if err != nil {
		return nil, err
	}
	// A writer may clean up, or replace the table, between finding a manifest and reading it.
	for attempt := 1; ; attempt++ {
		table, err := r.open(ctx, root, at)
		if err == nil {
			return table, nil
		}
		if attempt == 3 || !errors.Is(err, manifest.ErrVanished) {
			return nil, inTable(root, err)
		}
	}
}

func inTable(root string, err error) error {
	return fmt.Errorf("table %q: %w", strings.TrimSuffix(path.Base(root), ".lance"), err)
}

func (r *Reader) open(ctx context.Context, root string, at At) (*Table, error) {
	at, err := r.resolveTag(ctx, root, at)
	if err != nil {
		return nil, err
	}
	dir, err := manifest.BranchDir(root, at.Branch)
	if err != nil {
		return nil, err
	}
	var file manifest.File
	switch {
	case !at.AsOf.IsZero():
		file, err = r.findAsOf(ctx, dir, at.AsOf)
	case at.Version != 0:
		file, err = r.finder.Version(ctx, dir, at.Version)
	default:
		file, err = r.finder.Latest(ctx, dir)
	}
	if errors.Is(err, manifest.ErrNoVersions) && at.Branch != "" {
		return nil, fault.New(ErrNotFound, "it has no branch %q", at.Branch)
	}
	if err != nil {
		return nil, err
	}
	key := file.Key(cache.Table)
	key.Owner = uint64(len(root)) // a branch's folder, opened as a table, is not that branch
	table, err := cache.Load(ctx, r.cache, key, func() (*Table, int, error) {
		return r.load(ctx, &Table{reader: r, root: root, dir: dir, branch: at.Branch, file: file, owner: cache.NewOwner()})
	})
	if errors.Is(err, manifest.ErrVanished) {
		r.finder.Forget(dir, file.Version)
	}
	return table, err
}

func (r *Reader) resolveTag(ctx context.Context, root string, at At) (At, error) {
	chosen := 0
	for _, set := range []bool{at.Version != 0, at.Tag != "", !at.AsOf.IsZero()} {
		if set {
			chosen++
		}
	}
	if chosen > 1 || at.Version < 0 {
		return at, fault.New(ErrInvalid, "pick a version by just one of a positive number, a tag and a time")
	}
	if at.Tag == "" {
		at.Branch = manifest.BranchName(at.Branch)
		return at, nil
	}
	tag, err := r.finder.Tag(ctx, root, at.Tag)
	if err == nil && at.Branch != "" && manifest.BranchName(at.Branch) != tag.Branch {
		err = fault.New(ErrInvalid, "the tag %q is not on the branch %q", at.Tag, at.Branch)
	}
	return At{Branch: tag.Branch, Version: tag.Version}, err
}

// findAsOf bisects the versions, so it reads about fourteen manifests of 10,000.
func (r *Reader) findAsOf(ctx context.Context, dir string, asOf time.Time) (manifest.File, error) {
	versions, err := r.finder.Versions(ctx, dir)
	if err == nil && len(versions) == 0 {
		err = manifest.ErrNoVersions
	}
	after := sort.Search(len(versions), func(i int) bool {
		var commit Commit
		if err == nil {
			commit, err = r.commit(ctx, dir, versions[i])
		}
		return commit.CreatedAt.After(asOf)
	})
	switch {
	case errors.Is(err, ErrGone):
		return manifest.File{}, manifest.ErrVanished
	case err != nil:
		return manifest.File{}, err
	case after > 0:
		return r.finder.Version(ctx, dir, versions[after-1])
	}
	return manifest.File{}, fault.New(ErrNotFound, "it has no version as old as %s; the oldest is version %d", asOf.UTC().Format(time.RFC3339Nano), versions[0])
}
