package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/errcode"
)

// registration is a table's row in a manifest. database and folder are paths below PATH.
type registration struct{ database, id, folder string }

var generatedPrefix = regexp.MustCompile(`^[0-9a-f]{8}_`)

// looksGenerated reports whether a folder has the kind of name that LanceDB makes up. "20240101_events.lance" has not.
func looksGenerated(folder string) bool {
	name := path.Base(folder)
	return len(name) > 8 && name[8] == '_' && generatedPrefix.MatchString(name) && (strings.Contains(name, "$") || !hasTableSuffix(name))
}

// namespaces gathers the manifests that one walk comes across.
type namespaces struct {
	rows []registration
	// databases has the folders whose manifest was read.
	databases map[string]bool
	// fault is why another's could not be. Its tables are then listed by their folders.
	fault error
}

// below gives the subfolders that a walk must search, which leaves out those that a manifest answers for.
func (n *namespaces) below(ctx context.Context, ms *manifests, folder string, content folderContent) []string {
	subfolders := content.below(folder)
	if !slices.Contains(content.subfolders, manifestFolder) {
		return subfolders
	}
	m, err := ms.of(ctx, folder)
	if err != nil {
		n.fault = cmp.Or(n.fault, fmt.Errorf("%s cannot be read, so the tables of its namespaces go by their folders' names: %w", path.Join(folder, manifestFolder), err))
		return subfolders
	}
	n.databases[cmp.Or(folder, ".")] = true
	registered := make(map[string]bool, len(m.folders))
	for id, at := range m.folders {
		// A root table's row adds nothing to its folder, which LanceDB lists with or without it.
		if at != path.Join(folder, id+tableSuffix) {
			n.rows, registered[at] = append(n.rows, registration{folder, id, at}), true
		}
	}
	return slices.DeleteFunc(subfolders, func(sub string) bool {
		return looksGenerated(sub) && (registered[sub] || strings.Contains(path.Base(sub), "$"))
	})
}

// isDeregistered is for a table that the walk did search. Without a "$", only the marker tells LanceDB's folder from a user's.
func (n *namespaces) isDeregistered(folder string, content folderContent) bool {
	return content.reserved && n.databases[path.Dir(folder)] && looksGenerated(folder)
}

// addRegistered names the tables of manifests. isTable is true of the folders that the walk found, which keep their names.
func (l *listing) addRegistered(root string, rows []registration, isTable func(folder string) bool) {
	l.registered = make(map[string]*entry, 3*len(rows))
	isFree := func(name string) bool {
		return l.registered[name] == nil && !isTable(name) && !isTable(name+tableSuffix)
	}
	slices.SortFunc(rows, func(a, b registration) int {
		return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.database, b.database))
	})
	for i := range rows {
		row := &rows[i]
		table := &entry{location: join(root, row.folder), row: row}
		spellings := []string{idToName.Replace(row.id), row.id}
		if row.database != "" {
			spellings = []string{join(row.database, spellings[0]), join(row.database, row.id)}
		}
		if looksGenerated(row.folder) {
			spellings = append(spellings, tableName(row.folder, false))
		}
		for _, name := range spellings {
			if isFree(name) && !strings.ContainsRune(name, 0) && len(name) <= maxNameBytes {
				table.name, l.registered[name] = cmp.Or(table.name, name), table
			}
		}
		if table.name != "" {
			l.tables = append(l.tables, *table)
		}
	}
}

// findRegistered finds a table of a manifest by any of its names. l may be nil.
func (l *listing) findRegistered(typed string) *entry {
	if l == nil {
		return nil
	}
	return l.registered[typed]
}

// isCurrent reports whether a table's row still stands. Its id may since have been given to another folder.
func (c *Catalog) isCurrent(ctx context.Context, row *registration) (bool, error) {
	m, err := c.manifests.of(ctx, row.database)
	if IsBroken(err) { // the next listing reports it
		return false, nil
	}
	return err == nil && m.folders[row.id] == row.folder, err
}

// withRegisteredName gives a table that was found by its folder the name that it is listed under.
func (c *Catalog) withRegisteredName(ctx context.Context, found entry) entry {
	if !looksGenerated(found.location) || !c.remote && !isDir(join(path.Dir(found.location), manifestFolder)) {
		return found
	}
	current, _ := c.list(ctx) // without a listing, the folder's name will do
	if table := current.findRegistered(found.name); table != nil && table.location == found.location {
		return *table
	}
	return found
}

// FolderName is what a table of a namespace is called where its manifest is not read, and "" for any other table.
// Cursors may have been issued under it.
func (c *Catalog) FolderName(name string) string {
	if table := c.latest.Load().findRegistered(name); table != nil {
		return tableName(table.row.folder, false)
	}
	return ""
}

// noSuchTable cannot say that a table does not exist while the manifest that might name it is out of reach.
func (l *listing) noSuchTable(typed string) error {
	switch {
	case l.fault == nil:
		return NoSuchTable(typed, l.names())
	case IsBroken(l.fault):
		return errcode.New(errcode.NotFound, "%v. %v", NoSuchTable(typed, l.names()), l.fault)
	case errors.Is(l.fault, context.DeadlineExceeded):
		return errcode.New(errcode.Unavailable, "%v", l.fault)
	}
	return l.fault
}

// reportFault logs a manifest's fault when it appears or changes.
func (l *listing) reportFault(last *listing) {
	if l.fault != nil && (last == nil || last.fault == nil || last.fault.Error() != l.fault.Error()) {
		slog.Warn("a database's namespaces are unknown", "error", l.fault)
	}
}
