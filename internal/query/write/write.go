// Package write changes the tables of a catalog. Its callers have checked that the user may.
//
// Nothing that a client hands back names a file: it gives tables, columns, fragments and rows, and each is looked up.
// Checkpoints are kept beside the table, so any replica can take any step.
package write

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// Commit is the version that a write left a table at.
type Commit struct {
	Table   string
	Version int64
}

// Tables is safe for concurrent use.
type Tables struct {
	catalog *catalog.Catalog
	writer  *lance.Writer
}

// New returns the writer of a catalog's tables.
func New(tables *catalog.Catalog) *Tables {
	return &Tables{tables, lance.NewWriter(tables.Reader())}
}

// Create never replaces a table.
func (w *Tables) Create(ctx context.Context, typedName string, rows array.RecordReader, options lance.CreateOptions) (*Commit, error) {
	name, location, err := w.catalog.ResolveNew(ctx, typedName)
	if err != nil {
		return nil, err
	}
	t, err := w.writer.Create(ctx, location, rows, options)
	if err != nil {
		return nil, err
	}
	w.catalog.Created()
	return &Commit{name, t.Version()}, nil
}

// Append adds all the rows, or none.
func (w *Tables) Append(ctx context.Context, table string, rows array.RecordReader) (*Commit, error) {
	return w.change(ctx, table, func(t *lance.Table) (*lance.Table, error) { return w.writer.Append(ctx, t, rows) })
}

// AddColumns adds the fields of a stream that has no rows.
func (w *Tables) AddColumns(ctx context.Context, table string, columns array.RecordReader) (*Commit, error) {
	for columns.Next() {
		if columns.RecordBatch().NumRows() > 0 {
			return nil, errcode.New(errcode.BadInput, "addColumns takes a schema and no rows; fill the columns with a backfill")
		}
	}
	if err := columns.Err(); err != nil {
		return nil, err
	}
	return w.change(ctx, table, func(t *lance.Table) (*lance.Table, error) {
		return w.writer.AddColumns(ctx, t, columns.Schema().Fields()...)
	})
}

// DropColumns takes the names of top-level columns.
func (w *Tables) DropColumns(ctx context.Context, table string, columns []string) (*Commit, error) {
	return w.change(ctx, table, func(t *lance.Table) (*lance.Table, error) { return w.writer.DropColumns(ctx, t, columns...) })
}

func (w *Tables) change(ctx context.Context, typedName string, commit func(*lance.Table) (*lance.Table, error)) (*Commit, error) {
	name, t, err := w.latest(ctx, typedName)
	if err == nil {
		t, err = commit(t)
	}
	if err != nil {
		return nil, err
	}
	return &Commit{name, t.Version()}, nil
}

// latest looks past the version that the reader remembers of a bucket, which may lack the client's last write if
// another replica took it.
func (w *Tables) latest(ctx context.Context, typedName string) (name string, t *lance.Table, err error) {
	name, location, err := w.catalog.Resolve(ctx, typedName)
	if err != nil {
		return "", nil, err
	}
	t, err = w.catalog.Open(ctx, name, lance.At{})
	for err == nil && lance.IsRemote(location) {
		newer, err := w.catalog.Reader().Open(ctx, location, lance.At{Version: t.Version() + 1})
		if err != nil { // The commit finds any version that this misses.
			break
		}
		t = newer
	}
	return name, t, err
}
