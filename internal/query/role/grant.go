package role

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// Grant is the rows and columns of one table that a role may see.
type Grant struct {
	role, table string
	// columns has exact paths. It is nil for all columns, and filter for all rows.
	columns []string
	filter  *config.Condition
	// kinds has the kind of value that each column of the filter held at start-up.
	kinds map[string]string
	// warnedOf is the last version whose denial was logged.
	warnedOf atomic.Int64
}

func newGrant(ctx context.Context, tables *catalog.Catalog, role string, settings config.Grant) (*Grant, error) {
	name, _, err := tables.Resolve(ctx, settings.Table.Text)
	if err != nil {
		return nil, settings.Table.Errorf("%w", err)
	}
	g := &Grant{role: role, table: name, filter: settings.Filter, kinds: map[string]string{}}
	for _, column := range settings.Columns {
		g.columns = append(g.columns, column.Text)
	}
	t, err := tables.Open(ctx, name, lance.At{})
	if catalog.IsBroken(err) { // it must not keep the others from being served
		slog.Warn("a table of a role cannot be opened, so its columns are not checked", "role", role, "table", name, "error", err)
		return g, nil
	} else if err != nil {
		return nil, settings.Table.Errorf("%w", err)
	}
	for i, typed := range settings.Columns {
		column, err := t.Column(typed.Text)
		if err != nil {
			return nil, typed.Errorf("%w", err)
		}
		for above := column.Parent; above != nil; above = above.Parent {
			if above.Type.ID() == arrow.MAP {
				return nil, typed.Errorf("a map is shown whole or not at all; name %s", above.Path)
			}
		}
		g.columns[i] = column.Path
	}
	err = eachComparison(g.filter, func(c *config.Condition) error {
		column, err := t.Column(c.Column.Text)
		if err != nil {
			return c.Column.Errorf("%w", err)
		}
		c.Column.Text, g.kinds[column.Path] = column.Path, columnar.TypeOf(column).String()
		return nil
	})
	if err == nil {
		err = g.fits(t)
	}
	return g, err
}

// Check is FORBIDDEN for a version that the rule cannot be applied to. The cause goes to the log, since it may name
// a hidden column.
func (g *Grant) Check(t *lance.Table) error {
	err := g.fits(t)
	if err == nil {
		return nil
	}
	if g.warnedOf.Swap(t.Version()) != t.Version() {
		slog.Warn("a role's rule no longer fits its table, which is denied to it", "role", g.role, "table", g.table, "error", err)
	}
	return errcode.New(errcode.Forbidden, "the rule of role %q no longer fits table %q; the server's log says why", g.role, g.table)
}

func (g *Grant) fits(t *lance.Table) error {
	if !slices.ContainsFunc(t.Columns(), func(c *lance.Column) bool { return !g.Hides(c) }) {
		return errcode.New(errcode.Forbidden, "table %q has none of the columns of role %q", g.table, g.role)
	}
	return eachComparison(g.filter, func(c *config.Condition) error {
		// Table.Column would take a name in another letter case for a column that is gone.
		column, err := t.Column(c.Column.Text)
		if err != nil || column.Path != c.Column.Text {
			return c.Column.Errorf("the table has no column %q", c.Column.Text)
		}
		if was, is := g.kinds[column.Path], columnar.TypeOf(column).String(); was != "" && was != is {
			return c.Column.Errorf("column %q was %s at start-up, and is now %s", column.Path, was, is)
		}
		if _, isClaim := c.Operand.(config.Claim); isClaim {
			return nil
		}
		if err := compiles(t, comparing(c, c.Operand)); err != nil {
			return c.Operator.Errorf("%w", err)
		}
		return nil
	})
}

// Hides is for lance.Table.Without. It also picks the system columns that tell of other rows, or of history.
func (g *Grant) Hides(c *lance.Column) bool {
	switch c {
	case lance.RowID, lance.RowAddress:
		return false
	case lance.RowOffset:
		return g.filter != nil
	case lance.RowCreatedAtVersion, lance.RowLastUpdatedAtVersion:
		return true
	}
	for above := c.Parent; above != nil; above = above.Parent {
		if slices.Contains(g.columns, above.Path) {
			return false
		}
	}
	return g.columns != nil && !g.namesAnyOf(c)
}

func (g *Grant) namesAnyOf(c *lance.Column) bool {
	return slices.Contains(g.columns, c.Path) || c.Type.ID() != arrow.MAP && slices.ContainsFunc(c.Children, g.namesAnyOf)
}
