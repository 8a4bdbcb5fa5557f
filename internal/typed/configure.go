package typed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/lance"
)

// Configure checks a configuration against the tables that it names, and applies it. It must come before any other use.
func (r *Registry) Configure(ctx context.Context, c *config.Config, roles role.Set) error {
	for _, settings := range c.Tables {
		if err := r.configureTable(ctx, settings); err != nil {
			return fmt.Errorf("%s: %w", c.File, err)
		}
	}
	for _, own := range roles {
		r.addRole(ctx, own)
	}
	return nil
}

func (r *Registry) configureTable(ctx context.Context, settings config.Table) error {
	name, source, err := r.open(ctx, settings.Name)
	if err != nil {
		return err
	}
	if earlier, ok := r.settings[name]; ok {
		return settings.Name.Errorf("table %q is on line %d already", name, earlier.Name.Line)
	}
	if source != nil {
		if _, err := matchColumns(source, settings.Key); err != nil {
			return err
		}
	}
	if settings.Type.Text != "" {
		if err := r.checkType(ctx, name, settings.Type); err != nil {
			return err
		}
		r.tableOfType[settings.Type.Text] = name
	}
	settings.Relations = slices.Clone(settings.Relations)
	for i := range settings.Relations {
		if err := r.checkRelation(ctx, source, &settings.Relations[i]); err != nil {
			return err
		}
	}
	r.settings[name] = settings
	return nil
}

// open gives the catalog's name of a table. The table is nil if it is broken, which must not keep the others from being served.
func (r *Registry) open(ctx context.Context, typed config.Name) (string, *lance.Table, error) {
	name, _, err := r.catalog.Resolve(ctx, typed.Text)
	if err != nil {
		return "", nil, typed.Errorf("%w", err)
	}
	source, err := r.catalog.Open(ctx, name, lance.At{})
	if catalog.IsBroken(err) {
		r.warn("a table of --config cannot be opened, so its columns are not checked", name, err)
	} else if err != nil {
		return "", nil, typed.Errorf("%w", err)
	}
	return name, source, nil
}

func (r *Registry) checkType(ctx context.Context, table string, name config.Name) error {
	switch text := name.Text; {
	case !isAllowed(text):
		return name.Errorf("type %q is not a GraphQL name; use letters, digits and underscores, and start with a letter", text)
	case r.shared().types[text] != nil || slices.Contains([]string{"Query", "Mutation", "Subscription"}, text):
		return name.Errorf("the schema has a type %s of its own; choose another name", text)
	case r.tableOfType[text] != "":
		return name.Errorf("table %q has the type %s already", r.tableOfType[text], text)
	}
	listed, err := r.list(ctx)
	for _, suffix := range suffixes {
		stem, ok := strings.CutSuffix(name.Text, suffix)
		field := fieldOfStem(stem)
		if other := listed.tableAt[field]; ok && other != "" && r.shared().stemOf(field) == stem && (other != table || suffix != "Row") {
			return name.Errorf("table %q has a type %s already; choose another name", other, name.Text)
		}
	}
	return err
}

// checkRelation also respells the other table's name as the catalog has it.
func (r *Registry) checkRelation(ctx context.Context, source *lance.Table, relation *config.Relation) error {
	name := relation.Name
	if !isAllowed(name.Text) || name.Text == NodeID || name.Text == RowID {
		return name.Errorf("a relation cannot be called %q; use letters, digits and underscores, and start with a letter", name.Text)
	}
	otherName, other, err := r.open(ctx, relation.Table)
	if relation.Table.Text = otherName; err != nil || source == nil || other == nil {
		return err
	}
	if slices.ContainsFunc(source.Columns(), func(c *lance.Column) bool { return c.Name == name.Text }) {
		return name.Errorf("the table has a column %q; give the relation another name", name.Text)
	}
	ours, err := matchColumns(source, relation.Ours)
	if err != nil {
		return err
	}
	theirs, err := matchColumns(other, relation.Theirs)
	for i := range theirs {
		if err := CheckMatch(ours[i], theirs[i]); err != nil {
			return relation.Ours[i].Errorf("%w", err)
		}
	}
	return err
}

// CheckMatch reports whether a relation can look for the values of one column in another.
func CheckMatch(ours, theirs *lance.Column) error {
	family := func(c *lance.Column) string { return strings.TrimSuffix(CellOf(c).Scalar(), "64") }
	if a, b := columnar.TypeOf(ours), columnar.TypeOf(theirs); family(ours) != family(theirs) || !a.IsOrdered() || !b.IsOrdered() {
		return errcode.New(errcode.BadInput, "column %q is %s, and cannot equal the other table's %q, which is %s", ours.Path, a, theirs.Path, b)
	}
	return nil
}
