package lance

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/datafile"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// IndexFile is one of a segment's files, which are Lance files with schemas of their own. It is safe
// for concurrent use, and needs no Close. It belongs to one version, so keep it out of [LoadCached].
type IndexFile struct {
	segment *IndexSegment
	name    string
	key     cache.Key
	opened  *openIndexFile
}

type openIndexFile struct {
	*datafile.Standalone
	schema  *arrow.Schema
	columns []*Column
}

// Open reads the footer and the schema of one of the segment's files, unless they are cached.
func (s *IndexSegment) Open(ctx context.Context, name string) (*IndexFile, error) {
	if s.Err != nil {
		return nil, s.Err
	}
	if name != path.Base(name) || strings.HasPrefix(name, ".") || strings.Contains(name, `\`) {
		return nil, fault.Corrupt("%s is not the name of an index file", abbreviate(name))
	}
	f := &IndexFile{segment: s, name: name, key: cache.Key{Kind: cache.IndexFile, Name: store.Join(s.dir, name)}}
	for _, listed := range s.message.GetFiles() {
		if listed.GetPath() == name {
			f.key.A = int64(listed.GetSize())
		}
	}
	err := f.with(ctx, func(opened *openIndexFile) error {
		f.opened = opened
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// with calls use with the open file, and a second time if the file was replaced meanwhile.
func (f *IndexFile) with(ctx context.Context, use func(*openIndexFile) error) (err error) {
	t := f.segment.table
	defer func() { err = f.segment.inFile(f.name, err) }()
	defer fault.Recover(&err)
	return withCached(ctx, t, f.key, func() (*openIndexFile, int, error) {
		file, err := openFile(ctx, t, f.key.Name, f.key.A, func(ctx context.Context, bytes *store.File) (*datafile.Standalone, error) {
			return datafile.OpenStandalone(ctx, bytes, t.reader.options.MaxReadBytes)
		})
		if err != nil {
			return nil, 0, err
		}
		opened := &openIndexFile{Standalone: file}
		fields, metadata := make([]arrow.Field, len(file.Fields)), make(map[string]string, len(file.Metadata))
		for i, field := range file.Fields {
			fields[i], opened.columns = field.Read, append(opened.columns, newColumn(field, nil))
		}
		for key, value := range file.Metadata {
			metadata[key] = string(value)
		}
		opened.schema = arrow.NewSchema(fields, new(arrow.MetadataFrom(metadata)))
		return opened, 2 * file.Size(), nil
	}, use)
}

// Rows counts the file's rows.
func (f *IndexFile) Rows() int64 { return f.opened.Rows }

// Schema has the columns as they are read, and the file's metadata.
func (f *IndexFile) Schema() *arrow.Schema { return f.opened.schema }

// Remote reports whether a read is a network round trip, so that reads are worth running at once.
func (s *IndexSegment) Remote() bool { return store.IsRemote(s.dir) }

// Buffer returns the read-only bytes of a global buffer. Buffer 0 holds the schema.
func (f *IndexFile) Buffer(ctx context.Context, n int) (data []byte, err error) {
	err = f.with(ctx, func(file *openIndexFile) error {
		data, err = file.GlobalBuffer(ctx, n)
		return err
	})
	return data, err
}

// Read returns the rows of ranges, which must ascend and not overlap, with an array for each of the
// named top-level columns. A column or a row that the file lacks is [ErrCorrupt]. From a remote store
// the columns and pages are read concurrently. The result is ordinary Go memory, as that of [Table.Take] is.
func (f *IndexFile) Read(ctx context.Context, ranges []RowRange, columns ...string) (batch arrow.RecordBatch, err error) {
	err = f.with(ctx, func(file *openIndexFile) error {
		var rows []builder.Span
		var reached int64
		for _, r := range ranges {
			if r.Start < reached || r.End < r.Start || r.End > file.Rows {
				return fault.Corrupt("rows %d to %d of its %d are wanted, after row %d", r.Start, r.End, file.Rows, reached)
			}
			rows, reached = builder.AddSpan(rows, r.Start, r.End), r.End
		}
		wanted := make([]*Column, len(columns))
		for i, name := range columns {
			at := slices.IndexFunc(file.columns, func(c *Column) bool { return c.Name == name })
			if at < 0 {
				return fault.Corrupt("it has no column %q", name)
			}
			wanted[i] = file.columns[at]
		}
		budget := f.segment.table.newBudget(ctx)
		if batch, err = file.read(ctx, wanted, rows, f.segment.Remote(), budget); err != nil {
			budget.Reservation.Release()
		}
		return err
	})
	return batch, err
}

func (f *openIndexFile) read(ctx context.Context, columns []*Column, rows []builder.Span, remote bool, budget *builder.Budget) (arrow.RecordBatch, error) {
	workers := 1
	if remote {
		workers = store.RemoteWorkers
	}
	built := make([]*builder.Array, len(columns))
	err := fault.InParallel(ctx, len(columns), workers, func(_ context.Context, i int) (err error) {
		field := columns[i].field
		var cuts []int64
		if remote && field.Unsupported == nil && builder.Count(rows) > 1 {
			if cuts, err = f.PageStarts(ctx, field); err != nil {
				return err
			}
		}
		built[i], err = readPieces(ctx, rows, cuts, workers, func(piece []builder.Span) (*builder.Array, error) {
			return f.Read(ctx, field, piece, budget)
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return newBatch(schemaOf(columns), columns, built, builder.Count(rows), budget.Reservation)
}
