package lance

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// The errors that only a [Writer] gives.
var (
	// ErrExists is a table, or a file, that is there already.
	ErrExists = fault.ErrExists
	// ErrConflict is a write that another writer's commit has made void. Nothing was committed: open
	// the latest version, and do the work again.
	ErrConflict = fault.ErrConflict
)

// WritableStore is a [Store] that a [Writer] can write to.
type WritableStore interface {
	Store
	// Create starts a new file. When Close returns nil the file is durable, and it is never seen in
	// part. If the location is taken, Close changes nothing and gives [ErrExists], atomically. Close
	// discards the file if ctx is done, or if a Write failed.
	Create(ctx context.Context, location string) (io.WriteCloser, error)
	// Remove deletes a file, if it exists.
	Remove(ctx context.Context, location string) error
}

// Writer adds versions to tables, side by side with any other Lance writer. It never changes or
// deletes a committed file. It is safe for concurrent use.
//
// A write takes the version that it was prepared from, commits on top of the latest, and returns the
// version that it made. It gives [ErrGone] if the table was overwritten or restored in between. After
// an error nothing was committed, unless the message says that the outcome is unknown.
type Writer struct {
	reader *Reader
	// probed has the buckets that were seen to honour a conditional put.
	probed sync.Map
	// checked is keyed by a base version and the fields that are written.
	checked *cache.Cache[string, checkedVersion]
}

// NewWriter returns a Writer of local tables and, if the reader's [Options.Remote] is a
// [WritableStore], of remote ones.
func NewWriter(r *Reader) *Writer {
	return &Writer{reader: r, checked: cache.New(cache.Options[string, checkedVersion]{Capacity: 1024})}
}

// storeOf refuses a place where two writers could both commit the same version.
func (w *Writer) storeOf(ctx context.Context, root string) (store.Writable, error) {
	if !store.IsRemote(root) {
		return store.Disk{}, nil
	}
	scheme, rest, _ := strings.Cut(root, "://")
	remote, writable := w.reader.options.Remote.(WritableStore)
	switch {
	case scheme == "s3+ddb":
		return nil, fault.Unsupported("writing to s3+ddb:// is not supported, since its commits go through DynamoDB")
	case scheme == "hf" || !writable:
		return nil, fault.Unsupported("writing to %s:// is not supported", scheme)
	}
	bucket, _, _ := strings.Cut(rest, "/")
	if _, probed := w.probed.Load(scheme + "://" + bucket); probed {
		return remote, nil
	}
	// Some stores accept the condition and ignore it, which only a second put shows.
	probe := root + "/" + stagingFolder + "/probe-" + rand.Text()
	defer removeAll(ctx, remote, probe)
	if err := store.Put(ctx, remote, probe, []byte("first")); err != nil {
		return nil, err
	}
	switch err := store.Put(ctx, remote, probe, []byte("second")); {
	case err == nil:
		return nil, fault.Unsupported("writing to a store without conditional puts is not supported, since a commit could replace another")
	case !errors.Is(err, ErrExists):
		return nil, err
	}
	w.probed.Store(scheme+"://"+bucket, true)
	return remote, nil
}

// storeFor refuses a table that cannot be written to, before any of the work.
func (w *Writer) storeFor(ctx context.Context, t *Table) (store.Writable, error) {
	if err := t.checkWritable(); err != nil {
		return nil, err
	}
	return w.storeOf(ctx, t.root)
}

func (t *Table) checkWritable() error {
	if t.branch != "" {
		return fault.Unsupported("writing to a branch is not supported")
	}
	return t.manifest.CheckWritable()
}

// finishWrite, when deferred, names the table in an error.
func finishWrite(root string, err *error) {
	if *err != nil {
		*err = inTable(root, *err)
	}
}
