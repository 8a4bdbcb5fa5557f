package lance

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/datafile"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// Placed is the value at a [Place]. It is safe for concurrent use, and needs no Close.
type Placed struct {
	Blob Blob
	// File is the location of the file whose removal ends the place. A value that is [InColumn] or
	// [External] can outlive it in the reader's cache.
	File string

	// table has no manifest, and at most the one data file.
	table *Table
	// latest is the fingerprint of the branch's latest version, if a base path was looked up.
	latest *[16]byte
}

// IsCurrent reports whether opening the place again would give the same. That is always so, and costs
// nothing, unless the place needs a base path.
func (v *Placed) IsCurrent(ctx context.Context) bool {
	if v.latest == nil {
		return true
	}
	t, err := v.table.reader.Open(ctx, v.table.root, At{Branch: v.table.branch})
	return err == nil && t.Fingerprint() == *v.latest
}

// OpenBlob is [Table.OpenBlob] for the value, or a slice of it. If its file is missing, the error is [ErrGone].
func (v *Placed) OpenBlob(ctx context.Context, b Blob) (io.ReadCloser, error) {
	return v.table.OpenBlob(ctx, b)
}

// MayRead is [Table.MayRead].
func (v *Placed) MayRead(location string) bool { return v.table.MayRead(location) }

// Size is about the memory that v holds.
func (v *Placed) Size() int {
	size := 1000 + len(v.Blob.value.carried)
	for _, d := range v.table.files {
		size += 3000 + 8*len(d.contents.FieldIDs)
	}
	return size
}

// errFileGone is a missing file that no version is known to need.
var errFileGone = fault.New(ErrGone, "the file that held this value no longer exists")

// OpenPlace finds a value of the table at a location. It reads nothing for a place with an offset, and
// the data file for one with a cell. Only a base path takes a manifest.
func (r *Reader) OpenPlace(ctx context.Context, location string, p Place) (*Placed, error) {
	root, err := store.Clean(location)
	if err != nil {
		return nil, err
	}
	v := &Placed{table: &Table{reader: r, root: root, dir: root, branch: p.Branch}}
	if err := v.find(ctx, p); err != nil {
		return nil, inTable(root, err)
	}
	return v, nil
}

func (v *Placed) find(ctx context.Context, p Place) (err error) {
	defer fault.Recover(&err)
	t := v.table
	dir := t.root
	if p.InBase {
		if err := v.findBase(ctx, p.Base); err != nil {
			return err
		}
		dir = t.bases[p.Base].location
	}
	v.File = store.Join(dir, p.File)
	if p.Placement == Packed || p.Placement == Dedicated {
		v.File = sideFile(v.File, p.SideFile)
	}
	if err := t.checkAllowed(v.File); err != nil {
		return err
	}
	if !p.HasCell() {
		v.Blob = Blob{Placement: p.Placement, Location: v.File, Offset: p.Offset, Size: p.Size, ID: p.SideFile}
		return nil
	}
	if v.Blob, err = t.readCell(ctx, v.File, p.Cell); err != nil {
		return err
	}
	if isExternal := v.Blob.Placement == External; isExternal != (p.Placement == External) || !isExternal && v.Blob.Size != p.Size {
		return errFileGone // another file has its name
	}
	if v.Blob.Placement == External && v.Blob.ID != 0 {
		err = v.findBase(ctx, v.Blob.ID)
		v.Blob.Location = t.locateExternal(v.Blob)
	}
	return err
}

// baseSearchVersions bounds the search for a base path. A commit keeps those of the version before it,
// so only restoring an older version loses one.
const baseSearchVersions = 64

// findBase takes the base paths of the branch's newest version that has one with this id.
func (v *Placed) findBase(ctx context.Context, id uint32) error {
	t := v.table
	var version int64 // the latest
	for range baseSearchVersions {
		listing, err := t.reader.open(ctx, t.root, At{Branch: t.branch, Version: version})
		if errors.Is(err, ErrNotFound) || errors.Is(err, ErrGone) {
			break
		}
		if err != nil {
			return err
		}
		if v.latest == nil {
			v.latest = new(listing.Fingerprint())
		}
		if _, listed := listing.bases[id]; listed {
			t.bases = listing.bases
			return nil
		}
		if version = listing.Version() - 1; version == 0 {
			break
		}
	}
	return errFileGone
}

// readCell makes t the table of one data file, by that file's own schema, and reads a value of it.
func (t *Table) readCell(ctx context.Context, location string, cell Cell) (Blob, error) {
	column, err := t.adopt(ctx, location, cell)
	if err != nil {
		return Blob{}, err
	}
	if cell.Row < 0 || cell.Row >= t.fragments[0].rows || cell.Element < 0 {
		return Blob{}, errFileGone
	}
	budget := t.newScratchBudget(ctx)
	defer budget.Reservation.Release()
	values, err := t.readColumn(ctx, &t.fragments[0], column.AsBlob(), builder.AddSpan(nil, cell.Row, cell.Row+1), budget)
	if err != nil {
		return Blob{}, err
	}
	for range column.depth {
		values = &values.Children[0]
	}
	if cell.Element >= int64(values.Len) {
		return Blob{}, errFileGone
	}
	data := values.Arrow()
	defer data.Release()
	leaves := array.MakeFromData(data)
	defer leaves.Release()
	if fixed, ok := leaves.(*array.FixedSizeBinary); ok {
		value := string(fixed.Value(int(cell.Element)))
		size := int64(len(value))
		return Blob{Placement: InColumn, Location: location, Size: size, value: columnValue{form: builder.Carried, size: size, carried: value}}, nil
	}
	return t.blob(leaves, int(cell.Element))
}

// adopt gives t one fragment of one data file, and the one column that holds a cell.
func (t *Table) adopt(ctx context.Context, location string, cell Cell) (column *Column, err error) {
	d := &dataFile{message: &pb.DataFile{Size: uint64(cell.FileSize)}, location: location}
	var own *datafile.Standalone
	var field *schema.Field
	err = t.withDataFile(ctx, d, func(file *datafile.File) (err error) {
		if own, err = file.Standalone(ctx, t.reader.options.MaxReadBytes); err == nil {
			field, err = own.Find(ctx, datafile.Leaf(cell.Field))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	t.fragments = []fragment{{files: []*dataFile{d}, rows: own.Rows}}
	d.fragment, d.contents = &t.fragments[0], own.Contents()
	t.files, t.remote = t.fragments[0].files, store.IsRemote(location)
	top := slices.IndexFunc(own.Fields, func(top *schema.Field) (holds bool) {
		top.Walk(func(f *schema.Field) { holds = holds || f == field })
		return holds
	})
	t.columns = []*Column{newColumn(own.Fields[top], nil)}
	t.stored = t.columns
	t.walk(func(c *Column) {
		if c.field == field {
			column = c
		}
	})
	return column, field.Unsupported
}
