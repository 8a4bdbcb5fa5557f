package lance

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance/internal/checkpoint"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/filewriter"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// Replacement gives new values to one column in some rows of one fragment. They are staged in batches, and
// committed at once. What is staged lies in the table's folder for up to six days, so any process can go on with
// it, from any version in which the column and the fragment are still the same. It is safe for concurrent use.
type Replacement struct {
	writer   *Writer
	table    *Table
	fragment *fragment
	column   *Column
	fields   []*pb.Field
	schema   *filewriter.Schema
	// name begins the names of its files in stagingFolder.
	name string
}

// Replace prepares to replace a top-level column's values in a fragment of t. It reads and writes nothing.
func (w *Writer) Replace(t *Table, column string, fragment uint64) (_ *Replacement, err error) {
	defer finishWrite(t.root, &err)
	if err := t.checkWritable(); err != nil {
		return nil, err
	}
	r := &Replacement{writer: w, table: t}
	if r.fields, err = t.topLevel(column); err != nil {
		return nil, err
	}
	if r.schema, err = t.fileSchema(r.fields); err != nil {
		return nil, err
	}
	at, ok := t.fragmentAt[uint32(fragment)]
	if !ok || fragment>>32 != 0 {
		return nil, fault.New(ErrNotFound, "version %d has no fragment %d", t.Version(), fragment)
	}
	r.fragment = &t.fragments[at]
	r.column = t.stored[slices.IndexFunc(t.stored, func(c *Column) bool { return c.Name == column })]

	// Ids are used again after an overwrite or a drop. The random name of the oldest file tells such fragments apart.
	identity := sha256.New()
	_, _ = fmt.Fprintf(identity, "%d %d %q", fragment, r.fragment.rows, manifest.FilesHolding(r.fragment.message, r.fields))
	if files := r.fragment.message.GetFiles(); len(files) > 0 {
		_, _ = fmt.Fprintf(identity, "%q", files[0].GetPath())
	}
	for _, field := range r.fields {
		_, _ = fmt.Fprintf(identity, "%q %q %t %q", field.GetName(), field.GetLogicalType(), field.GetNullable(), field.GetMetadata())
	}
	r.name = fmt.Sprintf("%s%x.", checkpointPrefix(r.fields[0]), identity.Sum(nil)[:16])
	return r, nil
}

// Stage keeps values durably for the rows at positions, which are the low 32 bits of their [RowAddress]. Large
// Blob v2 payloads go straight to their side files. Of two values for one row, the later is committed.
func (r *Replacement) Stage(ctx context.Context, positions []uint32, values arrow.Array) (err error) {
	defer finishWrite(r.table.root, &err)
	if values.Len() != len(positions) {
		return fault.New(ErrInvalid, "column %q: there are %d values for %d rows", r.column.Name, values.Len(), len(positions))
	}
	if len(positions) == 0 {
		return nil
	}
	if last := slices.Max(positions); int64(last) >= r.fragment.rows {
		return fault.New(ErrInvalid, "fragment %d has %d rows, and so none at position %d", r.fragment.id, r.fragment.rows, last)
	}
	batch := r.batchOf(values)
	defer batch.Release()
	if err := r.schema.Check(batch.Schema()); err != nil {
		return err
	}
	to, err := r.writer.storeFor(ctx, r.table)
	if err != nil {
		return err
	}
	stem, err := r.chooseStem(ctx, to)
	if err != nil {
		return err
	}
	// Batches number their side files from a random start, and now and then two meet.
	for range 5 {
		if err = r.stage(ctx, to, stem, positions, batch); !errors.Is(err, ErrExists) {
			break
		}
	}
	return err
}

func (r *Replacement) batchOf(values arrow.Array) arrow.RecordBatch {
	field := r.column.Declared
	field.Type = values.DataType()
	return array.NewRecordBatch(arrow.NewSchema([]arrow.Field{field}, nil), []arrow.Array{values}, int64(values.Len()))
}

// Staged side files take their ids from the upper half, and those that Commit writes from the lower.
func randomSideID(staged bool) uint32 {
	if staged {
		return 1<<31 + rand.Uint32N(1<<31-1<<24)
	}
	return 1 + rand.Uint32N(1<<31-1<<24)
}

func (r *Replacement) stage(ctx context.Context, to store.Writable, stem string, positions []uint32, batch arrow.RecordBatch) (err error) {
	files := startFiles(ctx, to)
	defer files.finish(&err)
	header, next := checkpoint.Header{Positions: positions}, sequenceFrom(randomSideID(true))
	sides := files.sideFiles(r.table.root, stem, func() uint32 {
		id := next()
		header.SideFiles = append(header.SideFiles, id)
		return id
	})
	spilled, err := r.schema.Spill(files.ctx, batch, sides)
	if err != nil {
		return err
	}
	defer spilled.Release()
	if err := sides.Close(); err != nil {
		return err
	}
	data, err := checkpoint.Encode(header, spilled)
	if err != nil {
		return err
	}
	files.closed = nil // A put that fails may still arrive, and then needs its side files.
	return store.Put(ctx, to, r.newCheckpointLocation(stem), data)
}

// Staged lists the positions that have a value, ascending.
func (r *Replacement) Staged(ctx context.Context) (positions []uint32, err error) {
	defer finishWrite(r.table.root, &err)
	staged, err := r.listStaged(ctx)
	if err != nil {
		return nil, err
	}
	for _, c := range staged.checkpoints {
		positions = append(positions, c.Positions...)
	}
	slices.Sort(positions)
	return slices.Compact(positions), nil
}

// Commit writes the staged values, with the present values of the fragment's other rows, and commits them. The
// indices on the column then no longer cover the fragment. With nothing staged it returns the version that it was given.
//
// Appends and deletions since that version do no harm, and a row that was updated meanwhile has moved and keeps its
// old value. It gives [ErrConflict] if the fragment was compacted or removed, or the column written, dropped or altered.
func (r *Replacement) Commit(ctx context.Context) (_ *Table, err error) {
	t := r.table
	defer finishWrite(t.root, &err)
	to, err := r.writer.storeFor(ctx, t)
	if err != nil {
		return nil, err
	}
	staged, err := r.listStaged(ctx)
	if err != nil {
		return nil, err
	}
	// This spares the writing of a file that could not be committed.
	latest, err := r.writer.latest(ctx, t.root)
	if err == nil {
		err = r.writer.checkHistory(ctx, t, latest, r.fields)
	}
	if err == nil {
		err = r.checkFragment(latest)
	}
	if err != nil {
		return nil, err
	}
	if len(staged.checkpoints) == 0 {
		return t, nil
	}
	files := startFiles(ctx, to)
	defer files.finish(&err)
	file, err := r.writeDataFile(files, staged)
	if err != nil {
		return nil, err
	}
	committed, err := r.writer.commit(ctx, to, change{t, r.fields, func(latest *Table, draft *manifest.Draft) error {
		if err := r.checkFragment(latest); err != nil {
			return err
		}
		return draft.ReplaceData(uint64(r.fragment.id), r.fields, file)
	}})
	if err == nil {
		removeAll(ctx, to, staged.spent...)
	}
	return committed, err
}

// checkFragment requires that a later version has the same rows in the fragment, and the same values in the column.
func (r *Replacement) checkFragment(latest *Table) error {
	at, ok := latest.fragmentAt[r.fragment.id]
	switch {
	case !ok || latest.fragments[at].rows != r.fragment.rows:
		return fault.Conflict("fragment %d was compacted or removed by version %d", r.fragment.id, latest.Version())
	case !slices.Equal(manifest.FilesHolding(r.fragment.message, r.fields), manifest.FilesHolding(latest.fragments[at].message, r.fields)):
		return fault.Conflict("the column %q of fragment %d was written by version %d", r.column.Name, r.fragment.id, latest.Version())
	case latest.FormatVersion() != r.table.FormatVersion():
		return fault.Conflict("the file format was changed by version %d", latest.Version())
	}
	return nil
}

// writeDataFile writes the file beside the staged side files. If an earlier Commit got as far as leaving a file
// there, that one may lack rows and may yet be committed, so the new one takes another name and copies of them.
func (r *Replacement) writeDataFile(files *newFiles, staged *stagedFiles) (*pb.DataFile, error) {
	root, fs := r.table.root, r.table.reader.fs
	switch _, err := fs.Stat(files.ctx, sideFolder(root, staged.stem)+".lance"); {
	case errors.Is(err, ErrNotFound):
		file, err := r.merge(files, staged, staged.stem)
		// A bucket that lost an answer can only say that the object has our bytes. Another Commit may have put
		// the same bytes under this name, and committed them, so the file stays whatever becomes of this one.
		if store.IsRemote(root) && err == nil {
			files.closed = nil
		}
		if !errors.Is(err, ErrExists) {
			return file, err
		}
	case err != nil:
		return nil, err
	}
	stem := newStem()
	copySideFile := func(name string) error {
		in, err := fs.Open(files.ctx, sideFolder(root, staged.stem)+"/"+name, 0, -1)
		if err != nil {
			return err
		}
		defer func() { _ = in.Close() }()
		out, err := files.create(sideFolder(root, stem) + "/" + name)
		if err != nil {
			return err
		}
		if _, err := io.Copy(out, in); err != nil {
			return store.Classify(err)
		}
		return out.Close()
	}
	for _, c := range staged.checkpoints {
		for _, id := range c.SideFiles {
			if err := copySideFile(filewriter.SideFileName(id)); err != nil {
				return nil, err
			}
		}
	}
	return r.merge(files, staged, stem)
}
