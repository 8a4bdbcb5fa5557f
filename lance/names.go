package lance

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lanceql/lanceql/internal/base/suggest"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// Column finds a column. An exact top-level name wins. Otherwise path is dotted, with backticks
// around a part that holds a dot, and may leave out the elements of lists. A path that differs from
// just one column in letter case is that column. "_rowid", "_rowaddr" and "_rowoffset" are the
// system columns, and with stable row ids so are "_row_created_at_version" and "_row_last_updated_at_version".
func (t *Table) Column(path string) (*Column, error) {
	for _, columns := range [...][]*Column{t.columns, systemColumns} {
		for _, c := range columns {
			switch {
			case c.Name != path || slices.Contains(t.dropped, c):
			case c.isRowVersion() && !t.HasStableRowIDs():
				return nil, inTable(t.root, fault.New(ErrNotFound, "it has no column %q: %s", path, needsStableRowIDs))
			default:
				return c, nil
			}
		}
	}
	parts := splitPath(path)
	if exact := follow(t.columns, parts, func(a, b string) bool { return a == b }); len(exact) > 0 {
		return exact[0], nil
	}
	similar := follow(t.columns, []string{path}, strings.EqualFold)
	if len(similar) == 0 {
		similar = follow(t.columns, parts, strings.EqualFold)
	}
	if len(similar) == 1 {
		return similar[0], nil
	}
	if len(similar) == 0 {
		similar = t.closest(path)
	}
	return nil, inTable(t.root, fault.New(ErrNotFound, "it has no column %s%s", abbreviate(path), listClosest(similar)))
}

// splitPath returns nil for unbalanced backticks.
func splitPath(path string) []string {
	var parts []string
	var part strings.Builder
	quoted := false
	for i := 0; i < len(path); i++ {
		switch b := path[i]; {
		case b == '`' && quoted && strings.HasPrefix(path[i+1:], "`"):
			part.WriteByte(b)
			i++
		case b == '`':
			quoted = !quoted
		case b == '.' && !quoted:
			parts = append(parts, part.String())
			part.Reset()
		default:
			part.WriteByte(b)
		}
	}
	if quoted {
		return nil
	}
	return append(parts, part.String())
}

// follow returns every column that parts lead to from among columns.
func follow(columns []*Column, parts []string, same func(a, b string) bool) (found []*Column) {
	for _, c := range columns {
		before := len(found)
		switch {
		case len(parts) == 0 || !same(c.Name, parts[0]):
		case len(parts) == 1:
			found = append(found, c)
		default:
			found = append(found, follow(c.Children, parts[1:], same)...)
		}
		if isElement := c.Parent != nil && c.Parent.field.Kind != schema.Struct; isElement && len(found) == before {
			found = append(found, follow(c.Children, parts, same)...)
		}
	}
	return found
}

const maxSuggestions, maxQuotedLength = 3, 200

func (t *Table) closest(path string) []*Column {
	var all []*Column
	t.walk(func(c *Column) { all = append(all, c) })
	return suggest.Closest(path, all, maxSuggestions, func(c *Column) (full, short string) { return c.Path, c.Name })
}

// walk visits every column, parents first.
func (t *Table) walk(visit func(*Column)) {
	var descend func([]*Column)
	descend = func(columns []*Column) {
		for _, c := range columns {
			visit(c)
			descend(c.Children)
		}
	}
	descend(t.columns)
}

func abbreviate(path string) string {
	if len(path) > maxQuotedLength {
		return strconv.Quote(path[:maxQuotedLength]) + "…"
	}
	return strconv.Quote(path)
}

func listClosest(columns []*Column) string {
	if len(columns) == 0 {
		return ""
	}
	paths := make([]string, len(columns))
	for i, c := range columns {
		paths[i] = strconv.Quote(c.Path)
	}
	return "; did you mean " + strings.Join(paths, " or ") + "?"
}
