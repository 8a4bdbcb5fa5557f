package response

import (
	"cmp"
	"context"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/changes"
)

// defaultChangedRows is what first means when a client sends null for it.
const defaultChangedRows = 50

// Changes compiles the selection on what a version changed. It is one Field, since its lists of rows may not be null.
// Rows are compared only if the selection asks about them.
func Changes(ctx context.Context, c *query.Changes) *Field {
	field := newField(ctx, newRowSet(ctx, c.After, query.Keys{}), nil)
	write := object(currentField(ctx), []string{"Changes"}, func(f selected) (writer[struct{}], error) {
		switch f.Name {
		case "addedColumns":
			return listOfTexts(c.Columns.Added), nil
		case "removedColumns":
			return listOfTexts(c.Columns.Removed), nil
		case "rewrittenColumns":
			return listOfTexts(c.Columns.Rewritten), nil
		}
		rows, err := c.Rows(ctx)
		if err != nil {
			return nil, err
		}
		return field.compileChangedRows(ctx, f, c, rows)
	})
	field.write = func(o *output) error { return write(o, struct{}{}) }
	return field
}

func (field *Field) compileChangedRows(ctx context.Context, f selected, c *query.Changes, rows changes.Rows) (writer[struct{}], error) {
	count := func(n int64) writer[struct{}] { return func(o *output, _ struct{}) error { return o.int(n) } }
	view, listed := c.After, rows.Written
	switch f.Name {
	case "addedRowCount":
		return count(rows.Added()), nil
	case "removedRowCount":
		return count(rows.Removed()), nil
	case "updatedRowCount":
		return count(rows.Updated), nil
	case "replacedRows":
		view, listed = cmp.Or(c.Before, c.After), rows.Replaced
	case "writtenRows":
	default:
		return nil, nil
	}
	given, err := f.arguments().count("first")
	first := int(*cmp.Or(given, new(int64(defaultChangedRows))))
	if err := cmp.Or(err, RequestOf(ctx).Limits.CheckFirst(first)); err != nil {
		return nil, err
	}
	set := newRowSet(ctx, view, query.FirstOf(listed, first))
	row := set.compileRow(ctx, f)
	field.nested = append(field.nested, set)
	return func(o *output, _ struct{}) error {
		if err := set.err(); err != nil {
			return err
		}
		return o.list(len(set.keys.Values), true, row)
	}, nil
}

func listOfTexts(texts []string) writer[struct{}] {
	return func(o *output, _ struct{}) error {
		return o.list(len(texts), true, func(o *output, i int) error {
			o.buf = cell.AppendString(o.buf, texts[i])
			return nil
		})
	}
}
