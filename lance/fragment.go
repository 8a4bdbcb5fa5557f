package lance

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync/atomic"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/datafile"
	"github.com/lanceql/lanceql/lance/internal/deletion"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/rowids"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// fragment is a run of rows, whose columns may be spread over several data files.
type fragment struct {
	message *pb.Fragment
	id      uint32
	files   []*dataFile
	// rows counts the deleted ones too.
	rows, deleted int64
	firstOffset   int64
	// idBounds outlives the cached sequence, so that looking for an id skips most fragments.
	idBounds atomic.Pointer[[2]uint64]
}

func (f *fragment) address(position int64) uint64 { return uint64(f.id)<<32 | uint64(position) }

// recount reads a fragment's row counts from its files.
func (t *Table) recount(ctx context.Context, f *fragment) error {
	err := t.withDataFile(ctx, f.files[0], func(file *datafile.File) (err error) {
		if f.rows, err = file.Rows(ctx); err == nil && (f.rows < 0 || f.rows > math.MaxUint32) {
			err = fault.Corrupt("it claims %d rows", f.rows)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, d := range f.files {
		d.contents.Rows = f.rows
	}
	deleted, err := t.readDeletions(ctx, f, nil)
	f.deleted = int64(len(deleted))
	return err
}

// The types of deletion file.
const arrowDeletions, bitmapDeletions = 0, 1

func deletionFileName(fragment *pb.Fragment) string {
	file, extension := fragment.GetDeletionFile(), "arrow"
	if file.Path != nil {
		return strings.TrimPrefix(file.GetPath(), "_deletions/")
	}
	if file.GetType() == bitmapDeletions {
		extension = "bin"
	}
	return fmt.Sprintf("%d-%d-%d.%s", fragment.GetId(), file.GetReadVersion(), file.GetId(), extension)
}

// deletions returns the positions of a fragment's deleted rows.
func (t *Table) deletions(ctx context.Context, f *fragment) (deletion.Set, error) {
	return t.readDeletions(ctx, f, &f.deleted)
}

// readDeletions checks the set against the count, if that is known.
func (t *Table) readDeletions(ctx context.Context, f *fragment, count *int64) (set deletion.Set, err error) {
	file := f.message.GetDeletionFile()
	if file == nil {
		return nil, nil
	}
	parse := deletion.FromBitmap
	switch {
	case file.Inline != nil || file.GetType() == bitmapDeletions:
	case file.GetType() == arrowDeletions:
		parse = deletion.FromArrow
	default:
		return nil, fault.Unsupported("deletion files of type %d are not supported", file.GetType())
	}
	key := cache.Key{Kind: cache.Deletions, Name: t.file.Location, Owner: t.owner, A: int64(f.id)}
	if file.Inline == nil {
		key = cache.Key{Kind: cache.Deletions, Name: t.locate(file.BaseId, "_deletions", deletionFileName(f.message))}
	}
	read := func() (_ deletion.Set, size int, err error) {
		data, limit := file.GetInline(), t.reader.options.MaxReadBytes
		if file.Inline == nil {
			if data, err = t.reader.fs.ReadAll(ctx, key.Name, limit); err != nil {
				return nil, 0, err
			}
		}
		set, err := parse(data, min(f.rows, limit/4))
		return set, 4 * len(set), err
	}
	err = withCached(ctx, t, key, read, func(found deletion.Set) error {
		if set = found; len(set) > 0 && int64(set[len(set)-1]) >= f.rows {
			return fault.Corrupt("it deletes a row that the fragment does not have")
		}
		if count != nil && int64(len(set)) != *count {
			return fault.Corrupt("it deletes %d rows where the manifest says %d", len(set), *count)
		}
		return nil
	})
	return set, t.inFile(ctx, key.Name, err)
}

// rowIDField is the hidden column of a fragment whose ids are too many for the manifest.
var rowIDField = func() *schema.Field {
	field := schema.Primitive("_rowid", "uint64")
	field.ID = -3
	return field
}()

// rowIDs returns a fragment's stable row ids.
func (t *Table) rowIDs(ctx context.Context, f *fragment) (*rowids.Sequence, error) {
	key := cache.Key{Kind: cache.RowIDs, Owner: t.owner, A: int64(f.id)}
	return cache.Load(ctx, t.reader.cache, key, func() (*rowids.Sequence, int, error) {
		sequence, err := t.readRowIDs(ctx, f)
		if err != nil {
			return nil, 0, fmt.Errorf("fragment %d in the manifest of version %d: %w", f.id, t.Version(), err)
		}
		f.idBounds.Store(&[2]uint64{sequence.Lowest, sequence.Highest})
		return sequence, sequence.Size(), nil
	})
}

func (t *Table) readRowIDs(ctx context.Context, f *fragment) (*rowids.Sequence, error) {
	if f.message.ColumnRowIds == nil {
		return rowids.Decode(f.message.GetInlineRowIds(), f.rows)
	}
	ids, err := t.readField(ctx, f, rowIDField, builder.AddSpan(nil, 0, f.rows), &builder.Budget{Limit: t.reader.options.MaxReadBytes})
	if err != nil {
		return nil, err
	}
	if ids.HasNulls() {
		return nil, fault.Corrupt("its row ids are missing")
	}
	return rowids.FromIDs(builder.View[uint64](ids.Data))
}

// Fragment is a run of a table's rows.
type Fragment struct {
	ID uint64
	// Rows counts the rows that are not deleted.
	Rows        int64
	DeletedRows int64
	Files       []DataFile
}

// DataFile holds some columns of a fragment.
type DataFile struct {
	// Location can be anywhere; see [Table.MayRead]. The file's side files are in the folder of the
	// same name without ".lance".
	Location string
	// Size is 0 where an old manifest does not record it.
	Size          int64
	FormatVersion string
}

// Fragments lists the fragments in the order of their rows. It reads nothing.
func (t *Table) Fragments() []Fragment {
	fragments, files := make([]Fragment, len(t.fragments)), make([]DataFile, len(t.files))
	for i, d := range t.files {
		files[i] = DataFile{d.location, int64(d.message.GetSize()), manifest.FileVersion(d.message)}
	}
	for i := range t.fragments {
		f := &t.fragments[i]
		fragments[i] = Fragment{uint64(f.id), f.rows - f.deleted, f.deleted, files[:len(f.files):len(f.files)]}
		files = files[len(f.files):]
	}
	return fragments
}

// StoredBytes adds up the pages of a column in every data file, which it learns from their footers.
// Blob payloads are not among them, and a field of a packed struct has no pages of its own.
func (t *Table) StoredBytes(ctx context.Context, c *Column) (int64, error) {
	if c == nil || c.field == nil {
		return 0, nil
	}
	var total atomic.Int64
	err := fault.InParallel(ctx, len(t.files), t.workers(), func(_ context.Context, i int) error {
		d := t.files[i]
		if !d.contents.Holds(c.field) {
			return nil
		}
		return t.withDataFile(ctx, d, func(file *datafile.File) error {
			size, err := file.StoredBytes(ctx, &d.contents, c.field)
			if err == nil {
				total.Add(size)
			}
			return err
		})
	})
	if err != nil {
		return 0, inTable(t.root, c.inError(err))
	}
	return total.Load(), nil
}
