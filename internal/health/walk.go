package health

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/lance"
)

// A table's folder, in which each branch repeats the layout under tree/<branch>/:
//
//	data/<name>.lance                 data file
//	data/<name>/<id>.blob             its side files, which go wherever it goes
//	_blobs/<uuid>.blob                managed side files, which only descriptors tie to a version
//	_indices/<uuid>/…                 indices
//	_versions/ _transactions/ _deletions/ _refs/ _latest.manifest     metadata
type fileKind int

const (
	otherFile fileKind = iota
	dataFile
	sideFile
	managedFile
	indexFile
	metadataFile
)

var reservedFolders = map[string]fileKind{
	"_blobs": managedFile, "_indices": indexFile,
	"_versions": metadataFile, "_transactions": metadataFile, "_deletions": metadataFile, "_refs": metadataFile,
	"_latest.manifest": metadataFile,
}

// classify takes a path relative to the table's folder.
func classify(name string) fileKind {
	parts := strings.Split(name, "/")
	if parts[0] == "tree" && len(parts) > 2 {
		// A branch's name may hold slashes, so its end shows only by what follows it.
		parts = parts[2:]
		start := slices.IndexFunc(parts, func(part string) bool { return reservedFolders[part] != otherFile })
		if start < 0 {
			start = max(slices.Index(parts, "data"), 0)
		}
		parts = parts[start:]
	}
	switch kind, extension := reservedFolders[parts[0]], path.Ext(name); {
	case parts[0] == "data" && extension == ".lance":
		return dataFile
	case parts[0] == "data" && extension == ".blob":
		return sideFile
	case kind == managedFile && extension != ".blob":
		return otherFile
	default:
		return kind
	}
}

// folderOf is path.Dir without the cleaning, which would spoil a URL's "//".
func folderOf(location string) string { return location[:max(strings.LastIndexByte(location, '/'), 0)] }

func sideFolder(dataFile string) string { return strings.TrimSuffix(dataFile, ".lance") }

// shortName names a file without giving away where the server keeps it.
func shortName(t *lance.Table, location string) string {
	if name, ok := strings.CutPrefix(location, t.Location()+"/"); ok {
		return name
	}
	if path.Ext(location) == ".blob" {
		return path.Base(folderOf(location)) + "/" + path.Base(location)
	}
	return path.Base(location)
}

const absent = -1

// A walk is what the store held for one version at one time.
type walk struct {
	usage             DiskUsage
	unreferencedFiles int64

	// sizes has the files that this version uses, in the table's folder or out of it. A listed data
	// file that was not found is absent.
	sizes map[string]int64
	// sideBytes has the side folder of each of this version's data files, empty or not.
	sideBytes map[string]int64
	// unseen are the data files that lie where this server may not look.
	unseen map[string]bool
	// managedBytes are the managed side files that this version uses. Only a table that has some has needs.
	managedBytes int64
	needs        *needs
}

func (w *walk) files() int { return len(w.sizes) + len(w.sideBytes) }

func (w *walk) sideBytesOf(f lance.Fragment) (total int64, seen bool) {
	for _, file := range f.Files {
		if w.unseen[file.Location] {
			return 0, false
		}
		total += w.sideBytes[sideFolder(file.Location)]
	}
	return total, true
}

func (in *Inspector) walk(ctx context.Context, t *lance.Table) (*walk, error) {
	return in.walks.get(ctx, t, func(ctx context.Context) (*walk, error) {
		w := &walk{sizes: map[string]int64{}, sideBytes: map[string]int64{}, unseen: map[string]bool{}}
		w.usage.MeasuredAt = time.Now().UTC()
		var outside []string
		for _, f := range t.Fragments() {
			for _, file := range f.Files {
				if !t.MayRead(file.Location) {
					w.unseen[file.Location] = true
					continue
				}
				w.sizes[file.Location], w.sideBytes[sideFolder(file.Location)] = absent, 0
				if !lance.Within(file.Location, t.Location()) {
					outside = append(outside, file.Location)
				}
			}
		}
		managed, err := in.walkFolder(ctx, t, w)
		if err == nil {
			err = in.walkOutside(ctx, t, w, outside)
		}
		if err == nil && (len(managed) > 0 || len(outside) > 0 && t.Metadata()["lance.blob.managed"] != "") {
			err = in.claimManaged(ctx, t, w, managed)
		}
		return w, err
	})
}

// claim records a file if this version uses it, and says as what.
func (w *walk) claim(file lance.FileInfo) fileKind {
	if size, listed := w.sizes[file.Location]; listed && size == absent {
		w.sizes[file.Location] = file.Size
		return dataFile
	}
	folder := folderOf(file.Location)
	if _, ours := w.sideBytes[folder]; ours && strings.HasSuffix(file.Location, ".blob") {
		if _, counted := w.sizes[file.Location]; !counted {
			w.sizes[file.Location] = file.Size
			w.sideBytes[folder] += file.Size
		}
		return sideFile
	}
	return otherFile
}

// walkFolder fills in the usage, and returns the managed side files, whose use is yet unknown.
func (in *Inspector) walkFolder(ctx context.Context, t *lance.Table, w *walk) (managed []lance.FileInfo, err error) {
	u := &w.usage
	for file, err := range in.store.List(ctx, t.Location(), true) {
		if err != nil {
			return nil, err
		}
		kind := w.claim(file)
		if kind == otherFile {
			if kind = classify(strings.TrimPrefix(file.Location, t.Location()+"/")); kind == dataFile || kind == sideFile {
				w.unreferenced(file)
			}
		}
		u.TotalBytes += file.Size
		switch kind {
		case dataFile:
			u.DataFileBytes += file.Size
		case managedFile, sideFile:
			u.SideFileBytes += file.Size
			u.SideFileCount++
			if kind == managedFile {
				managed = append(managed, file)
			}
		case indexFile:
			u.IndexBytes += file.Size
		case metadataFile:
			u.MetadataBytes += file.Size
		case otherFile:
			u.OtherBytes += file.Size
		}
	}
	return managed, nil
}

func (w *walk) unreferenced(file lance.FileInfo) {
	w.usage.UnreferencedBytes += file.Size
	w.unreferencedFiles++
}

// walkOutside looks at the data files that a clone or a base path puts elsewhere, and at their
// side folders. They are no part of the usage, which is of the table's own folder.
func (in *Inspector) walkOutside(ctx context.Context, t *lance.Table, w *walk, dataFiles []string) error {
	mayHaveSideFiles := len(columnsWhere(t, isBlobV2)) > 0
	var mu sync.Mutex
	claim := func(file lance.FileInfo) {
		mu.Lock()
		defer mu.Unlock()
		w.claim(file)
	}
	return parallel.Each(ctx, len(dataFiles), parallelReads, func(ctx context.Context, i int) error {
		location := dataFiles[i]
		if info, err := in.store.Stat(ctx, location); err == nil {
			claim(lance.FileInfo{Location: location, Size: info.Size})
		} else if !errors.Is(err, lance.ErrNotFound) {
			return err
		}
		if !mayHaveSideFiles {
			return nil
		}
		if !t.MayRead(sideFolder(location)) {
			mu.Lock()
			defer mu.Unlock()
			w.unseen[location] = true
			return nil
		}
		for file, err := range in.store.List(ctx, sideFolder(location), true) {
			if err != nil {
				return err
			}
			claim(file)
		}
		return nil
	})
}

func (in *Inspector) claimManaged(ctx context.Context, t *lance.Table, w *walk, managed []lance.FileInfo) (err error) {
	if w.needs, err = in.needsOf(ctx, t); err != nil {
		return err
	}
	for _, file := range managed {
		// While some descriptors cannot be read, no file is known to be unused.
		if _, used := w.needs.sideFiles[file.Location]; used || len(w.needs.faults) > 0 {
			w.sizes[file.Location] = file.Size
			w.managedBytes += file.Size
		} else {
			w.unreferenced(file)
		}
	}
	return nil
}
