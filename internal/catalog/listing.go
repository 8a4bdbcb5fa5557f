package catalog

import (
	"cmp"
	"context"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// PATH may turn out to be a home folder or a whole bucket, so the search is bounded. A table beyond the bounds
// is not listed, but still opens by name.
const (
	maxDepth         = 8
	maxLocalFolders  = 20_000
	maxBucketFolders = 1_000
	parallelListings = 16
	walkTimeout      = 30 * time.Second
)

// toolFolders hold no table of the user's.
var toolFolders = map[string]bool{"__MACOSX": true, manifestFolder: true, "__pycache__": true, "node_modules": true}

func ignored(folder string) bool {
	return toolFolders[folder] || (strings.HasPrefix(folder, ".") && !hasTableSuffix(folder))
}

type listing struct {
	tables    []entry // by name
	single    bool    // PATH is itself the table
	truncated bool
	expires   time.Time
	// registered has the tables of manifests, under each of their names.
	registered map[string]*entry
	// fault is why a manifest could not be read.
	fault error
	// outdated is set once a manifest is known to have changed.
	outdated atomic.Bool
}

// Names lists the tables, sorted. It opens none of them, so a broken one hides no other.
func (c *Catalog) Names(ctx context.Context) ([]string, error) {
	current, err := c.list(ctx)
	if err != nil {
		return nil, err
	}
	return current.names(), nil
}

func (l *listing) names() []string {
	names := make([]string, len(l.tables))
	for i, table := range l.tables {
		names[i] = table.name
	}
	return names
}

func (c *Catalog) list(ctx context.Context) (*listing, error) {
	if last := c.latest.Load(); last != nil && time.Now().Before(last.expires) && !last.outdated.Load() {
		return last, nil
	}
	// The walk outlives the request that starts it, because others may be waiting for it.
	walk := c.walks.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), walkTimeout)
		defer cancel()
		return c.refresh(ctx)
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-walk:
		if result.Err != nil {
			return nil, result.Err
		}
		return result.Val.(*listing), nil
	}
}

func (c *Catalog) refresh(ctx context.Context) (*listing, error) {
	start := time.Now()
	found, err := c.walk(ctx)
	if err != nil {
		return nil, err
	}
	// A cheap listing is always fresh, and a dear one takes a bounded share of the time.
	found.expires = time.Now().Add(min(freshness, 20*time.Since(start)))
	last := c.latest.Swap(found)
	found.reportFault(last)
	if found.truncated && (last == nil || !last.truncated) {
		slog.Warn("PATH is too large to search fully, so some tables may be unlisted; they still open by name")
	}
	if c.remote && !found.single {
		c.resolved.Clear()
		for _, table := range found.tables {
			if table.row == nil {
				c.resolved.LoadOrStore(table.name+tableSuffix, table)
				c.resolved.Store(table.name, table)
			}
		}
	}
	return found, nil
}

// walk searches breadth first, so that a bucket takes one round trip for each level.
func (c *Catalog) walk(ctx context.Context) (*listing, error) {
	top, err := c.folders.read(ctx, c.root)
	if err != nil {
		return nil, err
	}
	// An empty or absent "x.lance" is a wrong PATH or a new database, and no table.
	if len(top.subfolders) > 0 && top.isTable(c.root) {
		return &listing{single: true, tables: []entry{{name: c.ownNames[0], location: c.root}}}, nil
	}
	budget := maxLocalFolders
	if c.remote {
		budget = maxBucketFolders
	}
	found := &listing{truncated: top.truncated}
	tables := map[string]folderContent{}
	var unseen []string
	spaces := namespaces{databases: map[string]bool{}}
	searched := map[string]bool{top.identity: true}
	level := spaces.below(ctx, &c.manifests, "", top)
	for depth := 1; len(level) > 0; depth++ {
		var unread []string
		for _, folder := range level {
			switch {
			case c.remote && hasTableSuffix(folder):
				unseen = append(unseen, folder)
			case hasTableSuffix(folder) || (depth <= maxDepth && budget > 0):
				unread = append(unread, folder)
				budget--
			default:
				found.truncated = true
			}
		}
		contents, err := c.readAll(ctx, unread)
		if err != nil {
			return nil, err
		}
		level = nil
		for i, content := range contents {
			found.truncated = found.truncated || content.truncated
			if content.isTable(unread[i]) {
				tables[unread[i]] = content
			} else if !searched[content.identity] && !lance.Within(top.identity, content.identity) { // links may loop
				searched[content.identity] = true
				level = append(level, spaces.below(ctx, &c.manifests, unread[i], content)...)
			}
		}
	}
	found.fault = spaces.fault
	return found, c.fill(ctx, found, tables, unseen, spaces)
}

// fill lists the tables that have data and are not deregistered. A walk has read the folders of tables, and not those
// of unseen or of the manifests' rows.
func (c *Catalog) fill(ctx context.Context, l *listing, tables map[string]folderContent, unseen []string, spaces namespaces) (err error) {
	folders := slices.Clone(unseen)
	for _, row := range spaces.rows {
		folders = append(folders, row.folder)
	}
	var contents []folderContent
	if c.remote {
		contents = c.looks.contents(ctx, folders)
	} else if contents, err = c.readAll(ctx, folders); err != nil {
		return err
	}
	for i, folder := range unseen {
		tables[folder] = contents[i]
	}
	isTable := func(folder string) bool { _, ok := tables[folder]; return ok }
	for folder, content := range tables {
		if !content.isWithdrawn() && !spaces.isDeregistered(folder, content) {
			l.tables = append(l.tables, entry{name: tableName(folder, isTable(folder+tableSuffix)), location: join(c.root, folder)})
		}
	}
	var written []registration
	for i, content := range contents[len(unseen):] {
		if (content.hasVersions() || content.unread) && !content.isWithdrawn() {
			written = append(written, spaces.rows[i])
		}
	}
	l.addRegistered(c.root, written, isTable)
	slices.SortFunc(l.tables, func(a, b entry) int { return cmp.Compare(a.name, b.name) })
	return nil
}

// readAll takes a folder that is denied or has vanished as empty. A store that is down fails the listing, since
// leaving its tables out would be a wrong answer.
func (c *Catalog) readAll(ctx context.Context, folders []string) ([]folderContent, error) {
	contents := make([]folderContent, len(folders))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelListings)
	for i, folder := range folders {
		group.Go(func() error {
			location := join(c.root, folder)
			content, err := c.folders.read(ctx, location)
			if err != nil {
				if code := errcode.Of(err); ctx.Err() != nil || (c.remote && code != errcode.Forbidden && code != errcode.NotFound) {
					return err
				}
				content = folderContent{identity: location, unread: true}
			}
			contents[i] = content
			return nil
		})
	}
	return contents, group.Wait()
}

// folderContent is what a search needs to know of one folder.
type folderContent struct {
	identity   string // equal for two paths to one folder
	subfolders []string
	truncated  bool
	// unread is true if nothing is known of it.
	unread bool
	// reserved and deregistered say that it has those markers. Beside versions, the first is looked for only where it matters.
	reserved, deregistered bool
}

func (f *folderContent) noteMarker(name string) {
	f.reserved, f.deregistered = f.reserved || name == reservedMarker, f.deregistered || name == deregisteredMarker
}

func (f folderContent) hasVersions() bool { return slices.Contains(f.subfolders, versionsFolder) }

// isWithdrawn is true of a table that was deregistered, or declared and never written.
func (f folderContent) isWithdrawn() bool { return f.deregistered || f.reserved && !f.hasVersions() }

// isTable is also true of a "*.lance" folder that lost its versions, so that it is listed and shows its error.
// One that holds "*.lance" folders or a manifest is a database with a misleading name.
func (f folderContent) isTable(folder string) bool {
	return f.hasVersions() ||
		(hasTableSuffix(folder) && !slices.ContainsFunc(f.subfolders, hasTableSuffix) && !slices.Contains(f.subfolders, manifestFolder))
}

func (f folderContent) below(folder string) []string {
	var paths []string
	for _, name := range f.subfolders {
		if !ignored(name) {
			paths = append(paths, path.Join(folder, name))
		}
	}
	return paths
}
