package catalog

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/lanceql/lanceql/internal/base/suggest"
	"github.com/lanceql/lanceql/internal/errcode"
)

const (
	tableSuffix    = ".lance"
	versionsFolder = "_versions"
	maxNameBytes   = 1024 // the longest key that a bucket takes
)

type entry struct {
	name, location string
	// row is set for a table that a manifest names.
	row *registration
}

// Resolve finds a table by its name, with or without ".lance", and opens nothing. name is the spelling that
// Names lists. An unknown name is errcode.NotFound, with the closest ones.
func (c *Catalog) Resolve(ctx context.Context, typedName string) (name, location string, err error) {
	found, err := c.resolve(ctx, typedName)
	return found.name, found.location, err
}

func (c *Catalog) resolve(ctx context.Context, typed string) (entry, error) {
	if len(typed) > maxNameBytes {
		return entry{}, NoSuchTable(typed, nil)
	}
	last := c.latest.Load()
	if table := last.findRegistered(typed); table != nil {
		if ok, err := c.isCurrent(ctx, table.row); ok || err != nil {
			return *table, err
		}
		last.outdated.Store(true)
	}
	if known, ok := c.resolved.Load(typed); ok {
		return known.(entry), nil
	}
	wasSingle := last != nil && last.single
	if wasSingle {
		if c.isOwnName(typed) {
			return last.tables[0], nil
		}
	} else if found, ok, err := c.probe(ctx, typed); ok || err != nil {
		if ok {
			found = c.withRegisteredName(ctx, found)
		}
		if ok && c.remote && found.row == nil {
			c.resolved.Store(typed, found)
		}
		return found, err
	}

	current, err := c.list(ctx)
	if err != nil {
		return entry{}, err
	}
	if table := cmp.Or(current.findRegistered(typed), current.findRegistered(strings.TrimSuffix(typed, tableSuffix))); table != nil {
		return *table, nil
	}
	if current.single && c.isOwnName(typed) {
		return current.tables[0], nil
	}
	if wasSingle && !current.single { // PATH has become a database
		return c.resolve(ctx, typed)
	}
	// macOS stores accents decomposed, and keyboards type them composed.
	if bare := strings.TrimSuffix(typed, tableSuffix); !current.single {
		composed := norm.NFC.String(bare)
		for _, table := range current.tables {
			if table.name != bare && norm.NFC.String(table.name) == composed {
				return table, nil
			}
		}
	}
	return entry{}, current.noSuchTable(typed)
}

// probe looks for one table without listing the others. "x" is the folder x.lance, or else the folder x.
// "x/" is always the folder x, which names it when both exist.
func (c *Catalog) probe(ctx context.Context, typed string) (entry, bool, error) {
	folder, exact := strings.CutSuffix(typed, "/")
	if !staysInside(folder) {
		return entry{}, false, nil
	}
	location := join(c.root, folder)
	suffixed, err := c.folders.isTable(ctx, location+tableSuffix)
	if err != nil || (suffixed && !exact) {
		return entry{name: folder, location: location + tableSuffix}, suffixed, err
	}
	if ok, err := c.folders.isTable(ctx, location); !ok {
		return entry{}, false, err
	}
	return entry{name: tableName(folder, suffixed), location: location}, true, nil
}

// tableName names the table in folder, a path below PATH. shadowed says that folder + ".lance" is a table too.
func tableName(folder string, shadowed bool) string {
	if hasTableSuffix(folder) {
		return strings.TrimSuffix(folder, tableSuffix)
	}
	if shadowed {
		return folder + "/"
	}
	return folder
}

// hasTableSuffix is false for a folder called just ".lance", which would have no name.
func hasTableSuffix(folder string) bool {
	return strings.HasSuffix(folder, tableSuffix) && path.Base(folder) != tableSuffix
}

// staysInside reports whether a typed name can only mean a folder below PATH, outside the ones that are ignored.
func staysInside(folder string) bool {
	if !filepath.IsLocal(folder) || strings.ContainsRune(folder, 0) || filepath.ToSlash(folder) != folder {
		return false
	}
	parts := strings.Split(folder, "/")
	for i, part := range parts {
		if part == "" || part == "." || part == ".." || toolFolders[part] || (i < len(parts)-1 && ignored(part)) {
			return false
		}
	}
	return true
}

func join(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }

// ownNames prefers the spelling that ends in ".lance", when PATH is a link to a table.
func ownNames(root string) []string {
	paths := spellings(root)
	if !hasTableSuffix(paths[0]) && hasTableSuffix(paths[len(paths)-1]) {
		slices.Reverse(paths)
	}
	for i, p := range paths {
		paths[i] = tableName(path.Base(p), false)
	}
	return paths
}

func (c *Catalog) isOwnName(typed string) bool {
	typed = strings.TrimSuffix(typed, "/")
	return slices.ContainsFunc(c.ownNames, func(name string) bool {
		return name == typed || norm.NFC.String(name) == norm.NFC.String(strings.TrimSuffix(typed, tableSuffix))
	})
}

// NoSuchTable is the error for a name that is not among some tables' names.
func NoSuchTable(typed string, names []string) error {
	if len(typed) > maxNameBytes {
		return errcode.New(errcode.NotFound, "there is no table with a name of %d bytes", len(typed))
	}
	if len(names) == 0 {
		return errcode.New(errcode.NotFound, "there is no table %q; this server has no tables", typed)
	}
	closest := suggest.Closest(strings.TrimSuffix(typed, tableSuffix), names, 3, func(name string) (full, short string) { return name, path.Base(name) })
	quoted := make([]string, len(closest))
	for i, name := range closest {
		quoted[i] = strconv.Quote(name)
	}
	return errcode.New(errcode.NotFound, "there is no table %q; the closest: %s", typed, strings.Join(quoted, ", "))
}
