package lance

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// BlobEncoding says whether, and how, a column is a blob.
type BlobEncoding int

// The blob encodings.
const (
	NotBlob BlobEncoding = iota
	// BlobLegacy is large_binary with the field metadata lance-encoding:blob.
	BlobLegacy
	// BlobV2 is the extension type lance.blob.v2.
	BlobV2
)

// Arrays are never Go extension arrays. A field names its extension, one of these or a writer's own,
// in the metadata key "ARROW:extension:name".
const (
	// ExtensionJSON is utf8 that holds JSON text.
	ExtensionJSON = schema.ExtensionJSON
	// ExtensionBFloat16 is fixed_size_binary[2].
	ExtensionBFloat16 = schema.ExtensionBFloat16
	// ExtensionBlob is a descriptor of either blob encoding; see [Table.Blob].
	ExtensionBlob = schema.ExtensionBlob
)

// Column is a field of a table, at any depth. It must not be changed.
type Column struct {
	Name string
	// Path selects the column: "download.image_bytes", or "frames.image" through a list of structs.
	// A list's element has the list's path and its own name, as in "tags.item".
	Path string
	// Declared is the field as its writer declared it.
	Declared arrow.Field
	// Type is the type of a value as it is read. At any depth, a dictionary comes as its value type and
	// a blob as a descriptor. It is [arrow.Null] for a type that cannot be read.
	Type arrow.DataType
	// Extension names the extension of a value as it is read, or is "".
	Extension string
	Blob      BlobEncoding
	// ListDepth counts the lists and maps above the column. Reading it gives Type inside that many
	// plain lists. Structs above it are left out, and their nulls become its own.
	ListDepth int
	Parent    *Column
	// Children are a struct's fields, a list's element or a map's entry. A vector or a blob has none.
	Children []*Column

	field *schema.Field // nil for a system column
	// top is the top-level field, cut down to the one path of depth steps that leads to field.
	top    *schema.Field
	depth  int
	result arrow.Field
	// stored is what the data files are asked for. It differs from top only in a view.
	stored *schema.Field
	views  *[viewCount]atomic.Pointer[Column]
}

// The system columns, which every table has. All are uint64.
var (
	// RowID is the stable row id where the table has them, and otherwise the address.
	RowID = systemColumn("_rowid")
	// RowAddress is the fragment's id in the high 32 bits, and the row's position in the low.
	RowAddress = systemColumn("_rowaddr")
	// RowOffset is the row's place among the rows that are not deleted, from 0.
	RowOffset = systemColumn("_rowoffset")
)

// The system columns of a table that has stable row ids. Both are uint64.
var (
	// RowCreatedAtVersion is the version that added the row.
	RowCreatedAtVersion = systemColumn("_row_created_at_version")
	// RowLastUpdatedAtVersion is the last version that wrote the row, or added a column with values to it.
	RowLastUpdatedAtVersion = systemColumn("_row_last_updated_at_version")
)

var systemColumns = []*Column{RowID, RowAddress, RowOffset, RowCreatedAtVersion, RowLastUpdatedAtVersion}

func systemColumn(name string) *Column {
	field := arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Uint64, Nullable: true}
	return &Column{Name: name, Path: name, Declared: field, Type: field.Type, result: field}
}

func newColumn(field *schema.Field, parent *Column) *Column {
	c := &Column{
		Name: field.Name, Path: field.Name, Declared: field.Declared, Type: field.Read.Type,
		Blob: BlobEncoding(field.Blob), Parent: parent, field: field, top: field, views: new([viewCount]atomic.Pointer[Column]),
	}
	c.Extension, _ = field.Read.Metadata.GetValue(schema.ExtensionKey)
	c.result = arrow.Field{Type: c.Type, Nullable: true, Metadata: field.Read.Metadata}
	for above := parent; above != nil; above = above.Parent {
		c.top = above.field.WithChildren([]*schema.Field{c.top})
		if c.depth++; above.field.Kind != schema.Struct {
			c.ListDepth++
			c.result = arrow.Field{Type: builder.ListOf(c.result.Type, field), Nullable: true}
		}
	}
	if parent != nil {
		c.Path = parent.prefix() + "." + quote(field.Name)
	}
	c.result.Name, c.stored = c.Path, c.top.AsStored()
	if !field.Whole {
		for _, child := range field.Children {
			c.Children = append(c.Children, newColumn(child, c))
		}
	}
	return c
}

// prefix is what the paths of a column's children start with.
func (c *Column) prefix() string {
	switch {
	case c.Parent == nil:
		return quote(c.Name)
	case c.isStructElement() && !slices.ContainsFunc(c.field.Children, func(f *schema.Field) bool { return f.Name == c.Name }):
		return c.Parent.prefix()
	}
	return c.Path
}

func (c *Column) isStructElement() bool {
	return c.Parent != nil && c.Parent.field.Kind != schema.Struct && c.field.Kind == schema.Struct && !c.field.Whole
}

func quote(name string) string {
	if name == "" || strings.ContainsAny(name, ".`") {
		return "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	return name
}

// AsBlob returns the column with its ordinary values read as blob descriptors, which [Table.Blob]
// resolves to blobs that are [InColumn]. That is every binary and large_binary value at any depth,
// and the strings of a column that, under any lists, is itself of strings. Whether such a value is
// null, its size and any part of it then cost no read of all of it, where its page allows.
//
// Name, Path, ListDepth, Declared and Blob stay the same. AsBlob returns c if c has no such values,
// and the same result every time.
func (c *Column) AsBlob() *Column { return c.view(asBlob, (*schema.Field).AsBlob) }

// Validity returns the cheapest column that is null where c is. For a column of strings or of ordinary
// binary that is one of booleans, all true, which costs not even the sizes that [Column.AsBlob] must
// find. For any other it is c.AsBlob(). The result is the same every time.
func (c *Column) Validity() *Column { return c.view(validity, (*schema.Field).Validity).AsBlob() }

// The views of a column, which are made on first use.
const (
	asBlob = iota
	validity
	viewCount
)

func (c *Column) view(which int, derive func(*schema.Field) *schema.Field) *Column {
	if c.field == nil {
		return c
	}
	if c.views[which].Load() == nil {
		derived := c
		if field := derive(c.field); field != c.field {
			derived = newColumn(field, c.Parent)
		}
		c.views[which].CompareAndSwap(nil, derived)
	}
	return c.views[which].Load()
}

// Without returns the column less the descendants that drop picks, which are then not read. It
// returns nil if drop picks the column itself, or leaves nothing of it.
func (c *Column) Without(drop func(*Column) bool) *Column {
	switch field := c.prune(drop); {
	case c.field == nil && !drop(c), field != nil && field == c.field:
		return c
	case field == nil:
		return nil
	default:
		return newColumn(field, c.Parent)
	}
}

func (c *Column) prune(drop func(*Column) bool) *schema.Field {
	if drop(c) {
		return nil
	}
	if len(c.Children) == 0 {
		return c.field
	}
	var kept []*schema.Field
	for _, child := range c.Children {
		if field := child.prune(drop); field != nil {
			kept = append(kept, field)
		}
	}
	switch {
	case len(kept) == 0:
		return nil
	case slices.Equal(kept, c.field.Children):
		return c.field
	}
	return c.field.WithChildren(kept)
}

func (c *Column) inError(err error) error { return fmt.Errorf("column %q: %w", c.Path, err) }

// Columns lists the top-level columns.
func (t *Table) Columns() []*Column { return slices.Clone(t.columns) }

// Without returns the same version less the columns that drop picks, at any depth or among the system columns,
// which it then neither lists nor finds by name. Columns that were got from t can still be read from it.
func (t *Table) Without(drop func(*Column) bool) *Table {
	narrow := *t
	narrow.columns, narrow.dropped = nil, slices.Clip(t.dropped)
	for _, c := range systemColumns {
		if drop(c) {
			narrow.dropped = append(narrow.dropped, c)
		}
	}
	for _, c := range t.columns {
		if kept := c.Without(drop); kept != nil {
			narrow.columns = append(narrow.columns, kept)
		}
	}
	return &narrow
}

// Select is [Table.Column] for several paths.
func (t *Table) Select(paths ...string) ([]*Column, error) {
	columns := make([]*Column, len(paths))
	for i, path := range paths {
		var err error
		if columns[i], err = t.Column(path); err != nil {
			return nil, err
		}
	}
	return columns, nil
}
