// Package typed makes the schema of /graphql/typed, which has types for each table, from the tables' columns and
// the configuration. A query is validated against just the tables that it names. Package resolvers answers the
// fields of a table, and package response those of its rows.
package typed

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// The fields that every row has.
const (
	NodeID = "nodeId"
	RowID  = "_rowid"
)

// Table is a table as the typed schema shows it. It never changes: other columns make another.
type Table struct {
	// Name is the catalog's, and Field is Query's.
	Name, Field string
	Row         *Object
	// Key has the paths of the key's columns, and KeyArguments what `row` calls them. Both are nil without a key.
	Key, KeyArguments []string
	Relations         map[string]*Relation
	// Vectors are the paths that `nearest` can search.
	Vectors []string

	serial    uint64
	signature string
	stem      string
	// columns has the values of the table's enum of columns.
	columns map[string]*Field
	definitions
}

// Object is the type of a row or a struct.
type Object struct {
	Name   string
	Fields map[string]*Field
	// Table is nil for a struct.
	Table *Table
}

// Field is a column, at any depth.
type Field struct {
	// Column is its name in its struct or its table, and Path what selects it.
	Column, Path string
	Kind         Kind
	// Object is set for a Struct.
	Object *Object
}

// Relation leads from a row to those of Table whose Theirs columns equal its Ours.
type Relation struct {
	Name, Table  string
	Ours, Theirs []string
	Many         bool
}

// TypeName is the name of the table's type that is called generic in /graphql.
func (t *Table) TypeName(generic string) string {
	if generic == "Row" {
		return t.Row.Name
	}
	return t.stem + suffixes[generic]
}

// signatureOf is equal for the versions of a table that have the same types.
func signatureOf(t *lance.Table) string {
	var signature strings.Builder
	fmt.Fprint(&signature, t.HasStableRowIDs(), pathsOf(cell.PrimaryKey(t.Columns())))
	var add func(columns []*lance.Column)
	add = func(columns []*lance.Column) {
		for _, c := range columns {
			fmt.Fprintf(&signature, "%q %s %s %d %t(", c.Name, c.Type, c.Extension, c.Blob, c.Declared.Nullable)
			add(c.Children)
			signature.WriteByte(')')
		}
	}
	add(t.Columns())
	return signature.String()
}

// newTable leaves out the parts of the configuration that do not fit the table's columns, and says what they are.
// source is whole less the columns that a role may not see.
func (s *sharedTypes) newTable(name, field string, source, whole *lance.Table, settings config.Table) (t *Table, misfits []error) {
	t = &Table{Name: name, Field: field, stem: s.stemOf(field), Relations: map[string]*Relation{}, columns: map[string]*Field{}}
	t.Row = &Object{Name: cmp.Or(settings.Type.Text, t.stem+"Row"), Table: t}
	key, err := keyOf(whole, settings)
	if err != nil {
		misfits = append(misfits, err)
	}
	if _, err := source.Select(pathsOf(key)...); err != nil { // a part of a key is no key
		key = rowIDKey(source)
	}
	t.Key = pathsOf(key)
	for _, r := range settings.Relations {
		ours, err := matchColumns(source, r.Ours)
		if err != nil {
			misfits = append(misfits, err)
			continue
		}
		relation := &Relation{Name: r.Name.Text, Table: r.Table.Text, Ours: pathsOf(ours), Many: r.Many}
		for _, theirs := range r.Theirs {
			relation.Theirs = append(relation.Theirs, theirs.Text)
		}
		t.Relations[relation.Name] = relation
	}
	s.define(t, source, key, settings)
	return t, misfits
}

// keyOf is the configured key, or else the table's primary key, or else its stable row id. It may be nil.
func keyOf(t *lance.Table, settings config.Table) ([]*lance.Column, error) {
	if settings.Key != nil {
		return matchColumns(t, settings.Key)
	}
	var names []config.Name
	for _, path := range pathsOf(cell.PrimaryKey(t.Columns())) {
		names = append(names, config.Name{Text: path})
	}
	if key, err := matchColumns(t, names); err == nil && key != nil {
		return key, nil
	}
	return rowIDKey(t), nil
}

func rowIDKey(t *lance.Table) []*lance.Column {
	if t.HasStableRowIDs() {
		return []*lance.Column{lance.RowID}
	}
	return nil
}

// matchColumns finds the columns of a key, or of one side of a relation.
func matchColumns(t *lance.Table, names []config.Name) (columns []*lance.Column, _ error) {
	for _, name := range names {
		column, err := t.Column(name.Text)
		if err != nil {
			return nil, name.Errorf("%w", err)
		}
		switch kind := columnar.TypeOf(column); {
		case !kind.IsOrdered() || kind.Kind == columnar.Null || kind.Kind == columnar.Float || kind.JSON || column.ListDepth > 0:
			return nil, name.Errorf("column %q is %s, and rows can be found only by a scalar that is not a float", column.Path, kind)
		case column == lance.RowAddress || column == lance.RowOffset:
			return nil, name.Errorf("%s changes from one version to the next, so it names no row", column.Path)
		case slices.Contains(columns, column):
			return nil, name.Errorf("column %q is named twice", column.Path)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func pathsOf(columns []*lance.Column) (paths []string) {
	for _, column := range columns {
		paths = append(paths, column.Path)
	}
	return paths
}
