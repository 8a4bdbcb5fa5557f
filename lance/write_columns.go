package lance

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/filewriter"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// AddColumns adds top-level columns that are null in every row. It writes no data; [Writer.Replace] fills them.
func (w *Writer) AddColumns(ctx context.Context, t *Table, columns ...arrow.Field) (_ *Table, err error) {
	defer finishWrite(t.root, &err)
	if len(columns) == 0 {
		return nil, fault.New(ErrInvalid, "there is no column to add")
	}
	to, err := w.storeFor(ctx, t)
	if err != nil {
		return nil, err
	}
	var fields []*pb.Field
	committed, err := w.commit(ctx, to, change{base: t, apply: func(latest *Table, draft *manifest.Draft) error {
		for _, column := range columns {
			if _, err := latest.topLevel(column.Name); err == nil {
				return fault.New(ErrInvalid, "it already has a column %q", column.Name)
			}
			if !column.Nullable {
				return fault.New(ErrInvalid, "the new column %q must be nullable, since it starts as nulls", column.Name)
			}
		}
		version, err := filewriter.ParseVersion(latest.FormatVersion())
		if err != nil {
			return err
		}
		if fields, err = filewriter.Fields(columns, draft.NextFieldID(), version); err == nil {
			draft.AddFields(fields)
		}
		return err
	}})
	if err == nil { // The ids may have been those of columns that another program dropped.
		w.removeCheckpoints(ctx, to, t.root, fields)
	}
	return committed, err
}

// DropColumns removes top-level columns, and the indices on them. Earlier versions keep both.
func (w *Writer) DropColumns(ctx context.Context, t *Table, names ...string) (_ *Table, err error) {
	defer finishWrite(t.root, &err)
	if len(names) == 0 {
		return nil, fault.New(ErrInvalid, "there is no column to drop")
	}
	for _, name := range names {
		if _, err := t.topLevel(name); err != nil {
			return nil, err
		}
	}
	to, err := w.storeFor(ctx, t)
	if err != nil {
		return nil, err
	}
	fields := t.manifest.FieldsOf(func(field *pb.Field) bool { return slices.Contains(names, field.GetName()) })
	committed, err := w.commit(ctx, to, change{t, fields, func(latest *Table, draft *manifest.Draft) error {
		if len(fields) == len(latest.manifest.GetFields()) {
			return fault.New(ErrInvalid, "a table must keep at least one column")
		}
		draft.DropFields(fields)
		return nil
	}})
	if err == nil {
		w.removeCheckpoints(ctx, to, t.root, fields)
	}
	return committed, err
}
