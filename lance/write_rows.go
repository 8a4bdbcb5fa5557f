package lance

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/filewriter"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// A fragment ends at Lance's own number of rows, or at a size that every store takes as one object.
const defaultFragmentRows, maxDataFileBytes = 1 << 20, 32 << 30

// CreateOptions describe a new table.
type CreateOptions struct {
	// FormatVersion is "2.0", "2.1" or "2.2", which is the default.
	FormatVersion string
	// StableRowIDs makes rows keep their ids when they are updated or compacted.
	StableRowIDs bool
	// FragmentRows is the most rows in each of the first fragments. The default is 1,048,576.
	FragmentRows int64
}

// Create makes a table of rows, of which there may be none. It gives [ErrExists] if there is a table at the location.
func (w *Writer) Create(ctx context.Context, location string, rows array.RecordReader, options CreateOptions) (_ *Table, err error) {
	root, err := store.Clean(location)
	if err != nil {
		return nil, err
	}
	defer finishWrite(root, &err)
	if options.FragmentRows < 0 || options.FragmentRows > math.MaxUint32 || rows.Schema().NumFields() == 0 {
		return nil, fault.New(ErrInvalid, "a table needs a column, and a fragment holds from 1 to %d rows", uint32(math.MaxUint32))
	}
	format := cmp.Or(options.FormatVersion, "2.2")
	version, err := filewriter.ParseVersion(format)
	if err != nil {
		return nil, err
	}
	fields, err := filewriter.Fields(rows.Schema().Fields(), 0, version)
	if err != nil {
		return nil, err
	}
	schema, err := filewriter.NewSchema(fields, version)
	if err != nil {
		return nil, err
	}
	to, err := w.storeOf(ctx, root)
	if err != nil {
		return nil, err
	}
	if err := w.checkAbsent(ctx, root); err != nil {
		return nil, err
	}
	files := startFiles(ctx, to)
	defer files.finish(&err)
	fragments, err := files.writeFragments(root, schema, rows, cmp.Or(options.FragmentRows, defaultFragmentRows))
	if err != nil {
		return nil, err
	}
	metadata := map[string][]byte{}
	for key, value := range rows.Schema().Metadata().ToMap() {
		metadata[key] = []byte(value)
	}
	draft, err := manifest.First(fields, metadata, version.String(), options.StableRowIDs, fragments)
	if err != nil {
		return nil, err
	}
	// The put of version 1 would not notice a table that was made meanwhile in the other naming scheme.
	if err := w.checkAbsent(ctx, root); err != nil {
		return nil, err
	}
	return w.publish(ctx, to, root, manifest.File{}, draft)
}

func (w *Writer) checkAbsent(ctx context.Context, root string) error {
	w.reader.finder.Forget(root, 0)
	switch _, err := w.reader.finder.Latest(ctx, root); {
	case err == nil:
		return fault.New(ErrExists, "it already exists")
	case !errors.Is(err, manifest.ErrNoVersions):
		return err
	}
	return nil
}

// Append adds rows, whose columns are matched by name. Nullable columns that they leave out are null. It
// returns t if there are no rows, and gives [ErrConflict] if one of their columns was dropped or altered meanwhile.
func (w *Writer) Append(ctx context.Context, t *Table, rows array.RecordReader) (_ *Table, err error) {
	defer finishWrite(t.root, &err)
	to, err := w.storeFor(ctx, t)
	if err != nil {
		return nil, err
	}
	fields := t.manifest.FieldsOf(func(field *pb.Field) bool { return rows.Schema().HasField(field.GetName()) || !field.GetNullable() })
	if len(fields) == 0 {
		return nil, fault.New(ErrInvalid, "the rows have none of its columns")
	}
	schema, err := t.fileSchema(fields)
	if err != nil {
		return nil, err
	}
	if err := schema.Check(rows.Schema()); err != nil {
		return nil, err
	}
	files := startFiles(ctx, to)
	defer files.finish(&err)
	fragments, err := files.writeFragments(t.root, schema, rows, defaultFragmentRows)
	if err != nil {
		return nil, err
	}
	if len(fragments) == 0 {
		return t, nil
	}
	return w.commit(ctx, to, change{t, fields, func(latest *Table, draft *manifest.Draft) error {
		missing := latest.manifest.FieldsOf(func(field *pb.Field) bool {
			return !field.GetNullable() && !slices.ContainsFunc(fields, func(written *pb.Field) bool { return written.GetId() == field.GetId() })
		})
		if len(missing) > 0 {
			return fault.Conflict("the rows lack the column %q, which by version %d may not be null", missing[0].GetName(), latest.Version())
		}
		return draft.Append(fragments)
	}})
}

// writeFragments writes all the rows, with one data file for each fragment.
func (f *newFiles) writeFragments(root string, schema *filewriter.Schema, rows array.RecordReader, maxRows int64) (fragments []*pb.Fragment, err error) {
	var out *dataFileWriter
	defer func() {
		if out != nil {
			out.Abort()
		}
	}()
	endFragment := func() error {
		count := out.Rows()
		file, err := out.close()
		if err == nil {
			fragments, out = append(fragments, &pb.Fragment{Files: []*pb.DataFile{file}, PhysicalRows: uint64(count)}), nil
		}
		return err
	}
	for rows.Next() {
		batch := rows.RecordBatch()
		for start := int64(0); start < batch.NumRows(); {
			if out == nil {
				if out, err = f.createDataFile(root, newStem(), schema, sequenceFrom(1)); err != nil {
					return nil, err
				}
			}
			part := batch.NewSlice(start, min(batch.NumRows(), start+maxRows-out.Rows()))
			start += part.NumRows()
			err := out.Write(part)
			part.Release()
			if err == nil && (out.Rows() == maxRows || out.Size() >= maxDataFileBytes) {
				err = endFragment()
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if err = rows.Err(); err == nil && out != nil {
		err = endFragment()
	}
	return fragments, err
}
