package health

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/lance"
)

// DiskUsage is what a walk of the table's folder found. The five parts add up to TotalBytes.
type DiskUsage struct {
	TotalBytes    int64 `json:"totalBytes"`
	DataFileBytes int64 `json:"dataFileBytes"`
	SideFileBytes int64 `json:"sideFileBytes"`
	IndexBytes    int64 `json:"indexBytes"`
	MetadataBytes int64 `json:"metadataBytes"`
	OtherBytes    int64 `json:"otherBytes"`
	SideFileCount int64 `json:"sideFileCount"`
	// UnreferencedBytes are the data and side files that this version does not use.
	UnreferencedBytes int64     `json:"unreferencedBytes"`
	MeasuredAt        time.Time `json:"measuredAt"`
}

// OnDisk is the true size: everything in the table's folder, all versions and branches included.
func (in *Inspector) OnDisk(ctx context.Context, t *lance.Table) (DiskUsage, error) {
	w, err := in.walk(ctx, t)
	if err != nil {
		return DiskUsage{}, err
	}
	return w.usage, nil
}

// TrackedBytes is the cheap size: the data files that this version's manifest lists. It lists no folder.
func (in *Inspector) TrackedBytes(ctx context.Context, t *lance.Table) (total int64, err error) {
	for _, f := range t.Fragments() {
		size, err := in.DataFileBytes(ctx, t, f)
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, nil
}

// DataFileBytes is one fragment's share of TrackedBytes.
func (in *Inspector) DataFileBytes(ctx context.Context, t *lance.Table, f lance.Fragment) (total int64, err error) {
	for _, file := range f.Files {
		size := file.Size
		if size == 0 {
			sizes, err := in.sizes.get(ctx, t, func(ctx context.Context) (map[string]int64, error) { return in.unrecordedSizes(ctx, t) })
			if err != nil {
				return 0, err
			}
			size = sizes[file.Location]
		}
		total += size
	}
	return total, nil
}

// unrecordedSizes asks the store for what old manifests leave out.
func (in *Inspector) unrecordedSizes(ctx context.Context, t *lance.Table) (map[string]int64, error) {
	var unsized []string
	for _, f := range t.Fragments() {
		for _, file := range f.Files {
			if file.Size == 0 {
				unsized = append(unsized, file.Location)
			}
		}
	}
	var mu sync.Mutex
	sizes := make(map[string]int64, len(unsized))
	return sizes, parallel.Each(ctx, len(unsized), parallelReads, func(ctx context.Context, i int) error {
		location := unsized[i]
		if !t.MayRead(location) {
			return fmt.Errorf("%w: data file %s lies outside the table, where no --allow-external covers it", lance.ErrForbidden, path.Base(location))
		}
		info, err := in.store.Stat(ctx, location)
		if errors.Is(err, lance.ErrNotFound) {
			if _, err := liveVersions(ctx, t); err != nil {
				return err
			}
			return fmt.Errorf("%w: data file %s is missing", lance.ErrCorrupt, shortName(t, location))
		}
		mu.Lock()
		defer mu.Unlock()
		sizes[location] = info.Size
		return err
	})
}

// liveVersions lists the versions, and fails if t's own is no longer among them: then its files are gone, not missing.
func liveVersions(ctx context.Context, t *lance.Table) ([]int64, error) {
	versions, err := t.Versions(ctx)
	if err == nil && !slices.Contains(versions, t.Version()) {
		err = fmt.Errorf("%w: version %d was cleaned up", lance.ErrGone, t.Version())
	}
	return versions, err
}

// SideFileBytes is the size of one fragment's side files, from the walk. It is nil if they lie
// where this server may not look. Of a managed side file, which fragments can share, it counts
// the bytes that this one's rows use.
func (in *Inspector) SideFileBytes(ctx context.Context, t *lance.Table, f lance.Fragment) (*int64, error) {
	w, err := in.walk(ctx, t)
	if err != nil {
		return nil, err
	}
	total, seen := w.sideBytesOf(f)
	if !seen {
		return nil, nil
	}
	if w.needs != nil {
		total += w.needs.managedBytes[f.ID]
	}
	return &total, nil
}
