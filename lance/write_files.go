package lance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/filewriter"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// newStem names a data file and the folder of its side files, in the form that randomName matches.
func newStem() string {
	var random [16]byte
	_, _ = rand.Read(random[:])
	return fmt.Sprintf("%08b%08b%08b%x", random[0], random[1], random[2], random[3:])
}

// removeAll removes files that no version uses. One that stays does no harm, so failures are not reported.
func removeAll(ctx context.Context, from store.Writable, locations ...string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), detachedTimeout)
	defer cancel()
	_ = fault.InParallel(ctx, len(locations), 16, func(ctx context.Context, i int) error {
		_ = from.Remove(ctx, locations[i])
		return nil
	})
}

// newFiles are the files of one write, which are removed if it fails. It is for one goroutine.
type newFiles struct {
	to     store.Writable
	ctx    context.Context
	cancel context.CancelFunc
	open   map[*newFile]bool
	closed []string
}

func startFiles(ctx context.Context, to store.Writable) *newFiles {
	ctx, cancel := context.WithCancel(ctx)
	return &newFiles{to: to, ctx: ctx, cancel: cancel, open: map[*newFile]bool{}}
}

// finish, when deferred, discards what is still open, and after a failure all the rest.
func (f *newFiles) finish(err *error) {
	f.cancel()
	for file := range f.open {
		_ = file.WriteCloser.Close()
	}
	if *err != nil && !errors.Is(*err, errOutcomeUnknown) {
		removeAll(f.ctx, f.to, f.closed...)
	}
}

func (f *newFiles) create(location string) (io.WriteCloser, error) {
	out, err := f.to.Create(f.ctx, location)
	if err != nil {
		return nil, err
	}
	file := &newFile{out, f, location}
	f.open[file] = true
	return file, nil
}

type newFile struct {
	io.WriteCloser
	files    *newFiles
	location string
}

func (f *newFile) Close() error {
	delete(f.files.open, f)
	err := f.WriteCloser.Close()
	if err == nil { // Otherwise the name may be another writer's.
		f.files.closed = append(f.files.closed, f.location)
	}
	return err
}

// sideFiles numbers a data file's side files with nextID.
func (f *newFiles) sideFiles(root, stem string, nextID func() uint32) *filewriter.SideFiles {
	return filewriter.NewSideFiles(func(context.Context) (uint32, io.WriteCloser, error) {
		id := nextID()
		out, err := f.create(sideFolder(root, stem) + "/" + filewriter.SideFileName(id))
		return id, out, err
	})
}

func sideFolder(root, stem string) string { return root + "/data/" + stem }

// A dataFileWriter writes a data file and its side files.
type dataFileWriter struct {
	*filewriter.Writer
	name  string
	out   io.WriteCloser
	sides *filewriter.SideFiles
}

func (f *newFiles) createDataFile(root, stem string, s *filewriter.Schema, nextSideID func() uint32) (*dataFileWriter, error) {
	location := sideFolder(root, stem) + ".lance"
	out, err := f.create(location)
	if err != nil {
		return nil, err
	}
	sides := f.sideFiles(root, stem, nextSideID)
	return &dataFileWriter{filewriter.NewWriter(f.ctx, out, s, filewriter.Options{Meter: MeterOf(f.ctx), Sides: sides}), path.Base(location), out, sides}, nil
}

// close makes the file durable, and describes it for a manifest.
func (w *dataFileWriter) close() (*pb.DataFile, error) {
	file, err := w.Close()
	if err != nil {
		return nil, err
	}
	if err := w.sides.Close(); err != nil {
		return nil, err
	}
	file.Path = w.name
	return file, w.out.Close()
}

// sequenceFrom returns a function that gives first, and then the numbers after it.
func sequenceFrom(first uint32) func() uint32 {
	return func() uint32 { first++; return first - 1 }
}

// fileSchema prepares to write some of a table's fields in the table's own format.
func (t *Table) fileSchema(fields []*pb.Field) (*filewriter.Schema, error) {
	version, err := filewriter.ParseVersion(t.FormatVersion())
	if err != nil {
		return nil, err
	}
	return filewriter.NewSchema(fields, version)
}

// topLevel lists the fields of a top-level column.
func (t *Table) topLevel(name string) ([]*pb.Field, error) {
	fields := t.manifest.FieldsOf(func(field *pb.Field) bool { return field.GetName() == name })
	if len(fields) > 0 {
		return fields, nil
	}
	if _, err := t.Column(name); err == nil && strings.Contains(name, ".") {
		return nil, fault.Unsupported("%q is inside another column, and only top-level columns can be written or dropped", name)
	}
	return nil, fault.New(ErrNotFound, "it has no top-level column %q", name)
}
