package lance

import (
	"context"
	"fmt"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/rowids"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

const needsStableRowIDs = "Lance records the versions of rows only in a table with stable row ids"

// The hidden columns of a fragment whose row versions are too many for the manifest.
var (
	createdVersionField = hiddenField(RowCreatedAtVersion, -4)
	updatedVersionField = hiddenField(RowLastUpdatedAtVersion, -5)
)

func hiddenField(c *Column, id int32) *schema.Field {
	field := schema.Primitive(c.Name, "uint64")
	field.ID = id
	return field
}

func (c *Column) isRowVersion() bool { return c == RowCreatedAtVersion || c == RowLastUpdatedAtVersion }

// rowVersionSource gives the manifest's bytes for a column of row versions, or else the hidden column that holds it.
func (f *fragment) rowVersionSource(c *Column) (inline []byte, hidden *schema.Field) {
	switch m := f.message; {
	case c == RowCreatedAtVersion && m.ColumnCreatedVersions != nil:
		return nil, createdVersionField
	case c == RowCreatedAtVersion:
		return m.GetInlineCreatedVersions(), nil
	case m.ColumnUpdatedVersions != nil:
		return nil, updatedVersionField
	default:
		return m.GetInlineUpdatedVersions(), nil
	}
}

func (t *Table) readHiddenVersions(ctx context.Context, f *fragment, hidden *schema.Field, rows []builder.Span, budget *builder.Budget) (*builder.Array, error) {
	versions, err := t.readField(ctx, f, hidden, rows, budget)
	if err == nil && versions.HasNulls() {
		err = fault.Corrupt("the row versions of fragment %d are missing", f.id)
	}
	return versions, err
}

func (t *Table) inlineVersions(ctx context.Context, f *fragment, c *Column, inline []byte) (*rowids.Versions, error) {
	key := cache.Key{Kind: cache.RowVersions, Name: c.Name, Owner: t.owner, A: int64(f.id)}
	return cache.Load(ctx, t.reader.cache, key, func() (*rowids.Versions, int, error) {
		versions, err := rowids.DecodeVersions(inline, f.rows)
		if err != nil {
			return nil, 0, fmt.Errorf("fragment %d in the manifest of version %d: %w", f.id, t.Version(), err)
		}
		return versions, versions.Size(), nil
	})
}
