package lance

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/datafile"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// dataFile is one of a fragment's data files.
type dataFile struct {
	message  *pb.DataFile
	location string
	contents datafile.Contents
}

func (t *Table) checkAllowed(location string) error {
	switch {
	case location == "":
		return fault.Corrupt("it is under a base path that the manifest does not list")
	case !t.MayRead(location):
		return fault.New(ErrForbidden, "it is outside the folders that may be read")
	}
	return nil
}

// withCached calls use with something that is derived from one file and cached by its location.
// After a failure it is forgotten, with all that hangs on it, so that a repaired file reads again.
func withCached[V any](ctx context.Context, t *Table, key cache.Key, open func() (V, int, error), use func(V) error) error {
	if err := t.checkAllowed(key.Name); err != nil {
		return err
	}
	for retried := false; ; retried = true {
		value, err := cache.Load(ctx, t.reader.cache, key, open)
		if err == nil {
			if err = use(value); err == nil {
				return nil
			}
		}
		changed := errors.Is(err, store.ErrChanged)
		if changed || errors.Is(err, ErrCorrupt) || errors.Is(err, ErrUnsupported) || errors.Is(err, ErrNotFound) {
			t.reader.cache.Forget(key)
		}
		if retried || !changed {
			return err
		}
	}
}

// withDataFile calls use with the open file, and a second time if the file was replaced meanwhile.
func (t *Table) withDataFile(ctx context.Context, d *dataFile, use func(*datafile.File) error) error {
	size := int64(d.message.GetSize())
	open := func() (*datafile.File, int, error) {
		if size <= 0 && store.IsRemote(d.location) {
			info, err := t.reader.fs.Stat(ctx, d.location)
			if err != nil {
				return nil, 0, err
			}
			size = info.Size
		}
		bytes, err := t.reader.fs.File(d.location, size)
		if err != nil {
			return nil, 0, err
		}
		if bytes.Size < size {
			return nil, 0, fault.Corrupt("it is %d bytes long where the manifest says %d; it may be truncated", bytes.Size, size)
		}
		file, err := datafile.Open(ctx, bytes)
		if err != nil {
			return nil, 0, err
		}
		return file, file.Size(), nil
	}
	err := withCached(ctx, t, cache.Key{Kind: cache.DataFile, A: size, Name: d.location}, open, use)
	return t.inFile(ctx, d.location, err)
}

// inFile names the file that an error concerns. If that file is missing, it asks whether the version
// was cleaned up or the table is damaged.
func (t *Table) inFile(ctx context.Context, location string, err error) error {
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, ErrNotFound):
	case t.reader.finder.StillExists(ctx, t.file):
		err = fault.Corrupt("it is missing")
	default:
		t.reader.finder.Forget(t.dir, t.Version())
		return manifest.Gone(t.Version())
	}
	name, inside := strings.CutPrefix(location, t.root+"/")
	if !inside {
		name = path.Base(location)
	}
	return fmt.Errorf("file %s: %w", name, err)
}
