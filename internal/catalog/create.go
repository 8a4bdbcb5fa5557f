package catalog

import (
	"context"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// maxFolderBytes is the longest name of a folder that common file systems take.
const maxFolderBytes = 255

// ResolveNew finds where a table that does not exist yet belongs, which is always inside PATH and outside other
// tables. name is the spelling that Names will list.
func (c *Catalog) ResolveNew(ctx context.Context, typedName string) (name, location string, err error) {
	name = strings.TrimSuffix(typedName, tableSuffix)
	if !isNewName(name) {
		return "", "", errcode.New(errcode.BadInput,
			"%.100q cannot name a table; give a path below PATH, such as photos or 2024/train, whose parts do not start with a dot", typedName)
	}
	current, err := c.list(ctx)
	if err != nil {
		return "", "", err
	}
	if current.single || hasTableSuffix(c.root) {
		return "", "", errcode.New(errcode.Unsupported, "this server's PATH is one table; serve its parent folder to create another")
	}
	if taken, _, err := c.Resolve(ctx, name); err == nil {
		return "", "", errcode.New(errcode.Conflict, "there is already a table %q; add rows to it, or choose another name", taken)
	} else if errcode.Of(err) != errcode.NotFound {
		return "", "", err
	}
	location = join(c.root, name+tableSuffix)
	for folder := name + tableSuffix; folder != "."; folder = path.Dir(folder) {
		if err := c.checkNewFolder(ctx, folder, folder != name+tableSuffix); err != nil {
			return "", "", err
		}
	}
	return name, location, nil
}

func isNewName(name string) bool {
	if len(name) > maxNameBytes || !staysInside(name) || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part[0] == '.' || part == versionsFolder || hasTableSuffix(part) || looksGenerated(part+tableSuffix) || len(part+tableSuffix) > maxFolderBytes {
			return false
		}
	}
	return true
}

// checkNewFolder refuses a folder on the way to a new table that links out of PATH, or that is a table.
func (c *Catalog) checkNewFolder(ctx context.Context, folder string, isParent bool) error {
	location := join(c.root, folder)
	if paths, roots := spellings(location), spellings(c.root); len(paths) > 1 && !lance.Within(paths[1], roots[len(roots)-1]) {
		return errcode.New(errcode.Forbidden, "%q is a link to a folder outside PATH; choose another name", folder)
	}
	if !isParent {
		return nil
	}
	isTable, err := c.folders.isTable(ctx, location)
	if isTable {
		return errcode.New(errcode.BadInput, "%q is a table, and cannot hold another; choose another name", folder)
	}
	return err
}

// Created makes the next call of Names look for new tables.
func (c *Catalog) Created() {
	if last := c.latest.Load(); last != nil {
		last.outdated.Store(true)
	}
}
