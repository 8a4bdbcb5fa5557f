package manifest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// Manifests are _versions/<version>.manifest, or in the newer scheme
// _versions/<2^64 - 1 - version, in 20 digits>.manifest, so that a bucket lists the latest first.
const descendingDigits = 20

func location(dir string, version int64, descending bool) string {
	if descending {
		return dir + "/_versions/" + strconv.FormatUint(math.MaxUint64-uint64(version), 10) + ".manifest"
	}
	return dir + "/_versions/" + strconv.FormatInt(version, 10) + ".manifest"
}

// parseName fails for everything else in the folder: hints, staged and detached commits.
func parseName(location string) (version int64, descending, ok bool) {
	digits, ok := strings.CutSuffix(path.Base(location), ".manifest")
	number, err := strconv.ParseUint(digits, 10, 64)
	if descending = len(digits) == descendingDigits; descending {
		number = math.MaxUint64 - number
	}
	return int64(number), descending, ok && err == nil && number > 0 && number < math.MaxInt64 && digits[0] != '0'
}

// File is a manifest that was seen to exist.
type File struct {
	store.Info
	Version    int64
	descending bool
	seenAt     time.Time
}

// Key identifies the file's content, so that a table created again under one name shares nothing.
func (f File) Key(kind cache.Kind) cache.Key {
	if f.ETag != "" {
		return cache.Key{Kind: kind, A: f.Size, Name: f.Location + "\x00" + strings.Trim(f.ETag, `"`)}
	}
	return cache.Key{Kind: kind, A: f.Size, B: f.Modified.UnixNano(), Name: f.Location}
}

// Finder locates the manifests in a table's or a branch's folder.
type Finder struct {
	FS *store.FS
	// MaxStaleness is how long a lookup in a remote folder is reused.
	MaxStaleness time.Duration
}

// relistAfter bounds how long a local listing is trusted on the evidence of two stats.
const relistAfter = time.Second

// ErrNoVersions means that the folder is not a table.
var ErrNoVersions = fault.New(fault.ErrNotFound, "it does not exist, or has no committed version")

func lookupKey(dir string, version int64) cache.Key {
	return cache.Key{Kind: cache.ManifestLookup, A: version, Name: dir}
}

// Forget makes the next lookup of a version, and of the latest, go to the store.
func (f Finder) Forget(dir string, version int64) {
	f.FS.Cache.Forget(lookupKey(dir, 0))
	f.FS.Cache.Forget(lookupKey(dir, version))
}

// cachedLookup shares one lookup in a remote folder between the callers of the next MaxStaleness.
func (f Finder) cachedLookup(ctx context.Context, key cache.Key, lookup func() (File, error)) (File, error) {
	if f.MaxStaleness == 0 {
		return lookup()
	}
	if file, ok := cache.Get[File](f.FS.Cache, key); ok {
		if time.Since(file.seenAt) < f.MaxStaleness {
			return file, nil
		}
		f.FS.Cache.Forget(key)
	}
	return cache.Load(ctx, f.FS.Cache, key, func() (File, int, error) {
		file, err := lookup()
		return file, 2 * len(file.Location), err
	})
}

// Latest finds the newest manifest.
func (f Finder) Latest(ctx context.Context, dir string) (File, error) {
	key := lookupKey(dir, 0)
	if store.IsRemote(dir) {
		return f.cachedLookup(ctx, key, func() (File, error) { return f.listLatest(ctx, dir) })
	}
	if known, ok := cache.Get[File](f.FS.Cache, key); ok && time.Since(known.seenAt) < relistAfter {
		if _, err := f.stat(ctx, dir, known.Version+1, known.descending); errors.Is(err, fault.ErrNotFound) {
			if file, err := f.stat(ctx, dir, known.Version, known.descending); err == nil {
				return file, nil
			}
		}
	}
	file, err := f.listLatest(ctx, dir)
	if err == nil {
		f.FS.Cache.Put(key, file, len(file.Location))
	}
	return file, err
}

func (f Finder) stat(ctx context.Context, dir string, version int64, descending bool) (File, error) {
	now := time.Now()
	info, err := f.FS.Stat(ctx, location(dir, version, descending))
	return File{info, version, descending, now}, err
}

// ErrVanished means that a manifest was removed between finding it and reading it.
var ErrVanished = fault.New(fault.ErrUnavailable, "its manifest was removed while it was being opened")

func (f Finder) listLatest(ctx context.Context, dir string) (File, error) {
	latest, remote := File{seenAt: time.Now()}, store.IsRemote(dir)
	for info, err := range f.FS.ListNames(ctx, dir+"/_versions") {
		if err != nil {
			return File{}, err
		}
		if version, descending, ok := parseName(info.Location); ok && version > latest.Version {
			if latest.Info, latest.Version, latest.descending = info, version, descending; descending && remote {
				break
			}
		}
	}
	switch {
	case latest.Version == 0:
		return File{}, ErrNoVersions
	case remote:
		return latest, nil
	}
	file, err := f.stat(ctx, dir, latest.Version, latest.descending)
	if errors.Is(err, fault.ErrNotFound) {
		err = ErrVanished
	}
	return file, err
}

// Version finds one version's manifest. A missing one is gone if a later one exists.
func (f Finder) Version(ctx context.Context, dir string, version int64) (File, error) {
	lookup := func() (File, error) {
		file, err := f.stat(ctx, dir, version, true)
		if errors.Is(err, fault.ErrNotFound) {
			file, err = f.stat(ctx, dir, version, false)
		}
		return file, err
	}
	var file File
	var err error
	if !store.IsRemote(dir) {
		file, err = lookup()
	} else if latest, ok := cache.Get[File](f.FS.Cache, lookupKey(dir, 0)); ok && latest.Version == version && time.Since(latest.seenAt) < f.MaxStaleness {
		return latest, nil
	} else {
		file, err = f.cachedLookup(ctx, lookupKey(dir, version), lookup)
	}
	if !errors.Is(err, fault.ErrNotFound) {
		return file, err
	}
	latest, err := f.listLatest(ctx, dir)
	switch {
	case err != nil:
		return File{}, err
	case latest.Version == version: // committed a moment ago
		return latest, nil
	case latest.Version < version:
		return File{}, fault.New(fault.ErrNotFound, "version %d does not exist; the latest is %d", version, latest.Version)
	}
	return File{}, Gone(version)
}

// Gone is the error for a version that no longer exists.
func Gone(version int64) error {
	return fault.New(fault.ErrGone, "version %d was cleaned up, or the table was replaced; read a later version", version)
}

// StillExists looks again at a manifest, and reports false only if it is surely removed or replaced.
func (f Finder) StillExists(ctx context.Context, file File) bool {
	info, err := f.FS.Stat(ctx, file.Location)
	if err != nil {
		return !errors.Is(err, fault.ErrNotFound)
	}
	if info.Modified.IsZero() { // The store keeps no times.
		return info.Size == file.Size && info.ETag == file.ETag
	}
	// A listing and a stat of one object may differ in the precision of their times.
	return info.Size == file.Size && info.Modified.Sub(file.Modified).Abs() < tolerance(file.Location)
}

func tolerance(location string) time.Duration {
	if store.IsRemote(location) {
		return time.Second
	}
	return time.Nanosecond
}

// Versions lists the versions, ascending.
func (f Finder) Versions(ctx context.Context, dir string) ([]int64, error) {
	var versions []int64
	for info, err := range f.FS.ListNames(ctx, dir+"/_versions") {
		if err != nil {
			return nil, err
		}
		if version, _, ok := parseName(info.Location); ok {
			versions = append(versions, version)
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions), nil
}

// Read fetches and parses a manifest, and also returns its bytes.
func (f Finder) Read(ctx context.Context, file File) (*Manifest, []byte, error) {
	var m *Manifest
	data, err := f.FS.ReadAll(ctx, file.Location, MaxSize)
	if errors.Is(err, fault.ErrNotFound) {
		return nil, nil, ErrVanished
	}
	if err == nil {
		m, err = Parse(data)
	}
	if err == nil && m.GetVersion() != uint64(file.Version) {
		err = fault.Corrupt("it describes version %d", m.GetVersion())
	}
	if err != nil {
		return nil, nil, fmt.Errorf("manifest _versions/%s: %w", path.Base(file.Location), err)
	}
	return m, data, nil
}
