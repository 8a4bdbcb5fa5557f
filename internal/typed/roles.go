package typed

import (
	"context"
	"slices"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/lance"
)

// For gives the schemas that have only a role's tables and columns. The role is nil, or one that Configure was given.
func (r *Registry) For(own *role.Role) *Registry {
	if own == nil {
		return r
	}
	return r.ofRole[own]
}

// addRole keeps of the configuration what concerns a role: a relation needs the columns on both its sides.
func (r *Registry) addRole(ctx context.Context, own *role.Role) {
	narrow := newRegistry(r.catalog, r.shared, r.serial)
	narrow.role, r.ofRole[own] = own, narrow
	hides := func(table string, columns []config.Name) bool {
		source, _, err := narrow.openLatest(ctx, table)
		if err == nil {
			_, err = matchColumns(source, columns)
		}
		return err != nil
	}
	for name, settings := range r.settings {
		if own.Grant(name) == nil {
			continue
		}
		settings.Relations = slices.DeleteFunc(slices.Clone(settings.Relations), func(relation config.Relation) bool {
			return hides(name, relation.Ours) || hides(relation.Table.Text, relation.Theirs)
		})
		if narrow.settings[name] = settings; settings.Type.Text != "" {
			narrow.tableOfType[settings.Type.Text] = name
		}
	}
}

// openLatest gives a table as the registry's role sees it, and as it is.
func (r *Registry) openLatest(ctx context.Context, name string) (source, whole *lance.Table, err error) {
	if r.role == nil {
		whole, err = r.catalog.Open(ctx, name, lance.At{})
		return whole, whole, err
	}
	grant := r.role.Grant(name)
	if grant == nil {
		return nil, nil, catalog.NoSuchTable(name, r.listing.Load().names)
	}
	if whole, err = r.catalog.Open(ctx, name, lance.At{}); err == nil {
		err = grant.Check(whole)
	}
	if err != nil {
		return nil, nil, err
	}
	return whole.Without(grant.Hides), whole, nil
}
