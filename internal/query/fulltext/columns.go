package fulltext

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// findColumns resolves names to the columns of text in and under them. No names means the whole table.
func findColumns(t *lance.Table, names []string) ([]*lance.Column, error) {
	if names == nil {
		columns := TextColumns(t)
		if len(columns) == 0 {
			return nil, errcode.New(errcode.BadInput, "search: this table has no string column")
		}
		return columns, nil
	}
	if len(names) == 0 {
		return nil, errcode.New(errcode.BadInput, "search: columns is empty; name a string column, or omit columns to search them all")
	}
	var columns []*lance.Column
	for _, name := range names {
		column, err := t.Column(name)
		if err != nil {
			return nil, err
		}
		found := []*lance.Column{column}
		if !holdsText(column.Type) {
			found = appendTextColumns(nil, column.Children)
		}
		if len(found) == 0 {
			return nil, errcode.New(errcode.BadInput, "search: column %q holds no strings; name a string column, or omit columns to search them all", column.Path)
		}
		for _, c := range found {
			if !slices.Contains(columns, c) {
				columns = append(columns, c)
			}
		}
	}
	return columns, nil
}

// TextColumns are those that a search which names none looks in.
func TextColumns(t *lance.Table) []*lance.Column { return appendTextColumns(nil, t.Columns()) }

// appendTextColumns passes over JSON, whose keys would match every row. It is searched only when named.
func appendTextColumns(found, columns []*lance.Column) []*lance.Column {
	for _, column := range columns {
		switch {
		case column.Extension == lance.ExtensionJSON:
		case len(column.Children) > 0:
			found = appendTextColumns(found, column.Children)
		case holdsText(column.Type):
			found = append(found, column)
		}
	}
	return found
}

func holdsText(t arrow.DataType) bool {
	if list, ok := t.(*arrow.FixedSizeListType); ok {
		return holdsText(list.Elem())
	}
	return t.ID() == arrow.STRING || t.ID() == arrow.LARGE_STRING
}
