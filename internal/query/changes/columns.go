package changes

import (
	"slices"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/lance"
)

// Columns has the paths of the columns that changed. A column is known by its path, so one that was renamed was
// removed and added. A field inside a struct is named only if the struct did not change as a whole.
type Columns struct {
	Added, Removed []string
	// Rewritten have another type, or other stored values for rows that stayed in their place.
	Rewritten []string
}

// columnPair is the columns of one path in both versions.
type columnPair struct {
	before, after *lance.Column
	sameType      bool
	// isNested says that both are structs, lists or maps alike. children then has the fields that both have.
	isNested bool
	children []columnPair
}

// matchColumns pairs siblings by name, and notes those that only one version has.
func (c *Columns) matchColumns(before, after []*lance.Column) (pairs []columnPair) {
	unmatched := map[string]*lance.Column{}
	for _, column := range before {
		unmatched[nameOf(column)] = column
	}
	for _, column := range after {
		old, known := unmatched[nameOf(column)]
		if !known {
			c.Added = append(c.Added, column.Path)
			continue
		}
		delete(unmatched, nameOf(column))
		p := columnPair{before: old, after: column, sameType: sameType(old, column)}
		if p.isNested = old.Type.ID() == column.Type.ID() && len(old.Children) > 0 && len(column.Children) > 0; p.isNested {
			p.children = c.matchColumns(old.Children, column.Children)
		}
		pairs = append(pairs, p)
	}
	for _, column := range before {
		if unmatched[nameOf(column)] == column {
			c.Removed = append(c.Removed, column.Path)
		}
	}
	return pairs
}

func sameType(a, b *lance.Column) bool { return cell.TypeName(a.Declared) == cell.TypeName(b.Declared) }

// nameOf is "" for the element of a list or a map, which writers name as they like.
func nameOf(column *lance.Column) string {
	if column.Parent != nil && column.ListDepth > column.Parent.ListDepth {
		return ""
	}
	return column.Name
}

// isRewrittenIn reports whether any of the fields that both versions have is stored anew in a fragment.
func (p *columnPair) isRewrittenIn(fragment *lance.SharedFragment) bool {
	if !p.isNested {
		return !fragment.SameStorage(p.before, p.after)
	}
	return slices.ContainsFunc(p.children, func(child columnPair) bool { return child.isRewrittenIn(fragment) })
}

func (c *Comparison) appendRewritten(paths []string, pairs []columnPair) []string {
	for _, p := range pairs {
		if c.isWhollyRewritten(p) {
			paths = append(paths, p.after.Path)
		} else {
			paths = c.appendRewritten(paths, p.children)
		}
	}
	return paths
}

func (c *Comparison) isWhollyRewritten(p columnPair) bool {
	if p.isNested {
		return len(p.children) > 0 && !slices.ContainsFunc(p.children, func(child columnPair) bool { return !c.isWhollyRewritten(child) })
	}
	return !p.sameType || slices.ContainsFunc(c.shared, func(f lance.SharedFragment) bool { return len(f.Runs) > 0 && p.isRewrittenIn(&f) })
}

// columnLists is columns to compare, as each version has them.
type columnLists struct{ before, after []*lance.Column }

func (l *columnLists) add(before, after *lance.Column) {
	l.before, l.after = append(l.before, before), append(l.after, after)
}

// comparableColumns lists the outermost of the wanted columns that have one type in both versions. The values of
// a column that was cast cannot be compared, and a cast changes no row.
func comparableColumns(pairs []columnPair, wanted func(*columnPair) bool) (lists columnLists) {
	for i := range pairs {
		switch p := &pairs[i]; {
		case !wanted(p):
		case p.sameType:
			lists.add(p.before, p.after)
		default:
			inner := comparableColumns(p.children, wanted)
			lists.before, lists.after = append(lists.before, inner.before...), append(lists.after, inner.after...)
		}
	}
	return lists
}
