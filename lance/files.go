package lance

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync/atomic"

	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/datafile"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// dataFile is one of a fragment's data files.
type dataFile struct {
	message  *pb.DataFile
	location string
	fragment *fragment
	contents datafile.Contents
	name     atomic.Pointer[fileName] // made on first use
}

func (t *Table) checkAllowed(location string) error {
	switch {
	case location == "":
		return fault.Corrupt("it is under a base path that the manifest does not list")
	case !t.MayRead(location):
		return ErrNotAllowed
	}
	return nil
}

// withCached calls use with something that is derived from one file and cached by its location.
// After a failure it is forgotten, with all that was derived from it, so that a repaired file reads again.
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
	open := func() (*datafile.File, int, error) {
		file, err := openFile(ctx, t, d.location, int64(d.message.GetSize()), datafile.Open)
		if err != nil {
			return nil, 0, err
		}
		return file, file.Size(), nil
	}
	err := withCached(ctx, t, cache.Key{Kind: cache.DataFile, A: int64(d.message.GetSize()), Name: d.location}, open, use)
	return t.inFile(ctx, d.location, err)
}

// openFile takes the size that the manifest lists as a hint, which saves a remote file a round
// trip. Old writers left it out, or got it wrong.
func openFile[F any](ctx context.Context, t *Table, location string, listed int64, parse func(context.Context, *store.File) (*F, error)) (*F, error) {
	open := func(size int64) (*F, error) {
		bytes, err := t.reader.fs.File(location, size)
		if err != nil {
			return nil, err
		}
		return parse(ctx, bytes)
	}
	if listed > 0 {
		if file, err := open(listed); !errors.Is(err, ErrCorrupt) {
			return file, err
		}
	}
	info, err := t.reader.fs.Stat(ctx, location)
	if err != nil {
		return nil, err
	}
	file, err := open(info.Size)
	if errors.Is(err, ErrCorrupt) && info.Size < listed {
		err = fault.Corrupt("it is %d bytes long where the manifest says %d; it may be truncated", info.Size, listed)
	}
	return file, err
}

// inFile names the file that an error concerns. If that file is missing, it asks whether the version
// was cleaned up or the table is damaged.
func (t *Table) inFile(ctx context.Context, location string, err error) error {
	if errors.Is(err, ErrNotFound) {
		err = t.explainMissing(ctx, location)
	}
	if err == nil || errors.Is(err, ErrGone) {
		return err
	}
	name, inside := strings.CutPrefix(location, t.root+"/")
	if !inside {
		name = path.Base(location)
	}
	return fmt.Errorf("file %s: %w", name, err)
}
