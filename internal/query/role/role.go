// Package role turns the roles of --config, and the claims of a user's token, into what that user may see of each
// table. Package query enforces it.
package role

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/errcode"
)

// The roles of a request that has no token, and of a token that names none.
const (
	Anonymous = "anonymous"
	Default   = "user"
)

// Role is the tables that some users may see. The nil Role is that of --token, and sees everything.
type Role struct {
	Name   string
	grants map[string]*Grant
}

// Set is the roles of a server, in the order of its configuration. It is empty for a server that has none.
type Set []*Role

// Load checks the roles of a configuration against the tables that they name.
func Load(ctx context.Context, tables *catalog.Catalog, c *config.Config) (set Set, _ error) {
	for _, configured := range c.Roles {
		r := &Role{configured.Name.Text, map[string]*Grant{}}
		for _, settings := range configured.Grants {
			g, err := newGrant(ctx, tables, r.Name, settings)
			if err == nil && r.grants[g.table] != nil {
				err = settings.Table.Errorf("role %q has table %q already", r.Name, g.table)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.File, err)
			}
			r.grants[g.table] = g
		}
		set = append(set, r)
	}
	return set, nil
}

// Find gives the first role that has one of these names, or nil.
func (s Set) Find(names ...string) *Role {
	if i := slices.IndexFunc(s, func(r *Role) bool { return slices.Contains(names, r.Name) }); i >= 0 {
		return s[i]
	}
	return nil
}

// Grant is nil for a table that the role may not see. table is the catalog's name.
func (r *Role) Grant(table string) *Grant { return r.grants[table] }

// Names is Catalog.Names for the role.
func (r *Role) Names(ctx context.Context, tables *catalog.Catalog) ([]string, error) {
	names, err := tables.Names(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return r != nil && r.grants[name] == nil }), err
}

// Resolve is Catalog.Resolve for the role. Its error is the same for a table that is hidden and for one that does not exist.
func (r *Role) Resolve(ctx context.Context, tables *catalog.Catalog, typed string) (string, error) {
	name, _, err := tables.Resolve(ctx, typed)
	if r != nil && (err == nil && r.grants[name] == nil || err != nil && errcode.Of(err) == errcode.NotFound) {
		return "", catalog.NoSuchTable(typed, slices.Sorted(maps.Keys(r.grants)))
	}
	return name, err
}
