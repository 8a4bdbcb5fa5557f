package lance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/store"
)

const (
	// maxCommitAttempts bounds the races that one write may lose.
	maxCommitAttempts = 50
	// maxManifestPuts bounds the puts of one manifest whose outcome stays unknown.
	maxManifestPuts = 3
	// detachedTimeout bounds the work that goes on after the caller has given up.
	detachedTimeout = time.Minute
)

// errOutcomeUnknown marks the errors after which the new files may be in use, and so must stay.
var errOutcomeUnknown = fault.New(ErrUnavailable, "the outcome of the commit is unknown, so look at the table's history before writing again")

// A change is a write whose data is durable, and which can be applied to any later version that it does not conflict with.
type change struct {
	base *Table
	// fields must have stayed in the schema ever since base.
	fields []*pb.Field
	apply  func(latest *Table, draft *manifest.Draft) error
}

// commit applies a change to the latest version, again after each race that it loses.
func (w *Writer) commit(ctx context.Context, to store.Writable, c change) (*Table, error) {
	for attempt := range maxCommitAttempts {
		latest, err := w.latest(ctx, c.base.root)
		if err != nil {
			return nil, err
		}
		if err := w.checkHistory(ctx, c.base, latest, c.fields); err != nil {
			return nil, err
		}
		draft, err := latest.manifest.Draft()
		if err != nil {
			return nil, err
		}
		if err := c.apply(latest, draft); err != nil {
			return nil, err
		}
		committed, err := w.publish(ctx, to, latest.root, latest.file, draft)
		if !errors.Is(err, ErrExists) {
			return committed, err
		}
		select {
		case <-time.After(rand.N(2 * time.Millisecond << min(attempt, 8))):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, fault.Conflict("other writers committed first %d times in a row", maxCommitAttempts)
}

// latest goes to the store. A stale answer could lead to a version number that a clean-up has made free again.
func (w *Writer) latest(ctx context.Context, root string) (t *Table, err error) {
	for range 3 {
		w.reader.finder.Forget(root, 0)
		if t, err = w.reader.open(ctx, root, At{}); !errors.Is(err, manifest.ErrVanished) {
			break
		}
	}
	return t, err
}

// A checkedVersion is one up to which a table's history was found harmless to a write.
type checkedVersion struct {
	version     int64
	fingerprint [16]byte
}

// checkHistory looks for what comparing two versions cannot show, since Lance uses the ids of fields and
// fragments again: that the table was replaced, or that one of the fields was dropped. A backfill commits every
// fragment from one base, so each check starts where the last one ended.
func (w *Writer) checkHistory(ctx context.Context, base, latest *Table, fields []*pb.Field) error {
	key := fmt.Appendf(nil, "%q %x", base.root, base.Fingerprint())
	for _, field := range fields {
		key = fmt.Appendf(key, " %d", field.GetId())
	}
	from, ok := w.checked.Get(string(key))
	if !ok || from.version > latest.Version() {
		from = checkedVersion{base.Version(), base.Fingerprint()}
	}
	if from.fingerprint == latest.Fingerprint() {
		return nil
	}
	err := w.checkVersions(ctx, from, latest, fields)
	if err == nil {
		w.checked.Set(string(key), checkedVersion{latest.Version(), latest.Fingerprint()})
	}
	return err
}

func (w *Writer) checkVersions(ctx context.Context, from checkedVersion, latest *Table, fields []*pb.Field) error {
	root := latest.root
	replaced := fault.New(ErrGone, "it was overwritten, restored or created again after version %d", from.version)
	cleanedUp := fault.Conflict("versions since %d were cleaned up, so what they changed cannot be checked", from.version)
	if latest.Version() <= from.version {
		return replaced
	}
	w.reader.finder.Forget(root, from.version)
	switch again, err := w.reader.open(ctx, root, At{Version: from.version}); {
	case errors.Is(err, ErrGone), errors.Is(err, manifest.ErrVanished):
		return cleanedUp
	case err != nil:
		return err
	case again.Fingerprint() != from.fingerprint:
		return replaced
	}
	err := fault.InParallel(ctx, int(latest.Version()-from.version), latest.workers(), func(ctx context.Context, i int) error {
		commit, err := w.reader.commit(ctx, root, from.version+1+int64(i))
		if err != nil {
			return err
		}
		switch commit.Operation {
		case "Overwrite", "Restore":
			return replaced
		case "":
			return fault.Conflict("version %d was made by an operation that is not known", commit.Version)
		case "Project", "Merge":
			between, err := w.reader.open(ctx, root, At{Version: commit.Version})
			if err != nil {
				return err
			}
			return between.checkFields(fields)
		}
		return nil
	})
	if !errors.Is(err, replaced) && errors.Is(err, ErrGone) || errors.Is(err, manifest.ErrVanished) {
		return cleanedUp
	}
	return err
}

// checkFields requires that data written for some columns' fields still fits them. Their names may have changed.
func (t *Table) checkFields(fields []*pb.Field) error {
	for len(fields) > 0 {
		top, end := fields[0], 1
		for end < len(fields) && fields[end].GetParentId() != -1 {
			end++
		}
		now := t.manifest.FieldsOf(func(field *pb.Field) bool { return field.GetId() == top.GetId() })
		if !slices.EqualFunc(fields[:end], now, func(a, b *pb.Field) bool {
			return a.GetId() == b.GetId() && a.GetLogicalType() == b.GetLogicalType() && (!a.GetNullable() || b.GetNullable())
		}) {
			return fault.Conflict("the column %q was dropped or altered by version %d", top.GetName(), t.Version())
		}
		fields = fields[end:]
	}
	return nil
}

// publish writes the transaction and then the manifest. It gives ErrExists if another writer made that version.
func (w *Writer) publish(ctx context.Context, to store.Writable, root string, previous manifest.File, draft *manifest.Draft) (*Table, error) {
	files, err := draft.Encode(root, previous)
	if err != nil {
		return nil, err
	}
	if files.TransactionLocation != "" {
		err = store.Put(ctx, to, files.TransactionLocation, files.Transaction)
	}
	if err == nil {
		err = ctx.Err()
	}
	// From here on the caller's leaving would only hide the outcome.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), detachedTimeout)
	defer cancel()
	if err == nil {
		err = w.putManifest(ctx, to, files)
	}
	if err != nil {
		if files.TransactionLocation != "" && !errors.Is(err, errOutcomeUnknown) {
			removeAll(ctx, to, files.TransactionLocation)
		}
		return nil, err
	}
	w.updateHint(ctx, to, root, files.Version)
	w.reader.finder.Forget(root, files.Version)
	committed, err := w.reader.open(ctx, root, At{Version: files.Version})
	if err != nil {
		return nil, fmt.Errorf("%w: version %d was written, and cannot be read back: %s", errOutcomeUnknown, files.Version, err.Error())
	}
	return committed, nil
}

// updateHint renews the file from which Lance looks upwards for the latest version, where a store lists in no order.
// An old hint would hide later versions as soon as a clean-up made a gap above it. Without one Lance lists the folder.
func (w *Writer) updateHint(ctx context.Context, to store.Writable, root string, version int64) {
	hint := root + "/_versions/latest_version_hint.json"
	if _, err := w.reader.fs.Stat(ctx, hint); !errors.Is(err, ErrNotFound) && to.Remove(ctx, hint) == nil {
		_ = store.Put(ctx, to, hint, fmt.Appendf(nil, `{"version":%d}`, version))
	}
}

// putManifest reads the manifest back after any failure, since a store may take a put and lose the answer, and
// then refuse its own retry. No two commits have the same bytes, and putting the same bytes again cannot double one.
func (w *Writer) putManifest(ctx context.Context, to store.Writable, files manifest.Files) (err error) {
	inFlight := false // whether a put may yet arrive
	for range maxManifestPuts {
		if err = store.Put(ctx, to, files.ManifestLocation, files.Manifest); err == nil {
			return nil
		}
		refused := errors.Is(err, ErrForbidden) || errors.Is(err, ErrUnsupported)
		inFlight = inFlight || store.IsRemote(files.ManifestLocation) && !refused
		found, readErr := w.reader.fs.ReadAll(ctx, files.ManifestLocation, manifest.MaxSize)
		switch {
		case readErr == nil && bytes.Equal(found, files.Manifest):
			return nil
		case readErr == nil:
			return fault.New(ErrExists, "it already exists")
		case errors.Is(readErr, ErrNotFound) && !inFlight && !errors.Is(err, ErrExists):
			return err
		}
	}
	return fmt.Errorf("%w: version %d: %s", errOutcomeUnknown, files.Version, err.Error())
}
