// Package catalog finds the tables under PATH, and decides which other files they may reach.
//
// A table is a folder whose name ends in ".lance" or that holds "_versions". Its name is its path below PATH,
// less ".lance": "photos", "2024/train". A table in a LanceDB namespace is named by its database's manifest: "a/inner".
package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// freshness is the longest that a listing, or a look at a bucket table's versions, is reused.
const freshness = time.Second

// Options are the settings for reading tables. The zero value works.
type Options struct {
	AllowExternal []string `placeholder:"PREFIX" help:"A folder or bucket prefix outside PATH that tables may refer to. Repeatable."`
	CacheBytes    int64    `type:"bytes" default:"256MiB" help:"Memory for cached metadata and bytes from buckets."`
	MaxOpenFiles  int      `default:"256" help:"Local files kept open."`

	// Remote serves bucket URLs.
	Remote lance.Store `kong:"-"`
}

// Catalog is safe for concurrent use.
type Catalog struct {
	root    string
	reader  *lance.Reader
	folders folders
	remote  bool
	allowed []string
	// ownNames are what PATH is called when it is itself a table; the first is the one listed.
	ownNames []string

	manifests manifests
	looks     *bucketLooks

	walks  singleflight.Group
	latest atomic.Pointer[listing]
	// resolved remembers a bucket's tables (typed name → entry), so that a query starts with no round trip.
	resolved sync.Map
	// signedFor remembers where OpenSnapshot last found each table (name → location).
	signedFor sync.Map
	// seenFiles has when each file in a bucket was last found to exist.
	seenFiles *cache.Cache[string, time.Time]

	watchMutex sync.Mutex
	pollers    map[watchKey]*poller
}

// New opens PATH as people type it. It contacts no bucket: Names is the first call that does.
func New(typedPath string, o Options) (*Catalog, error) {
	if o.CacheBytes < 0 || o.MaxOpenFiles < 0 {
		return nil, errors.New("--cache-bytes and --max-open-files may not be negative")
	}
	root, err := cleanTyped(typedPath)
	if err != nil {
		return nil, fmt.Errorf("PATH: %w", err)
	}
	c := &Catalog{root: root, remote: lance.IsRemote(root), folders: localFolders{}, ownNames: ownNames(root), pollers: map[watchKey]*poller{}}
	if !c.remote {
		if err := checkLocalRoot(root); err != nil {
			return nil, err
		}
	}
	c.seenFiles = newSeenFiles()
	c.allowed = spellings(root)
	for _, typed := range o.AllowExternal {
		prefix, err := cleanTyped(typed)
		if err != nil {
			return nil, fmt.Errorf("--allow-external: %w", err)
		}
		c.allowed = append(c.allowed, spellings(prefix)...)
	}
	c.reader = lance.NewReader(lance.Options{
		Remote: o.Remote, Allow: c.allows, CacheBytes: o.CacheBytes, MaxOpenFiles: o.MaxOpenFiles, MaxStaleness: freshness,
	})
	c.manifests.root, c.manifests.reader, c.looks = root, c.reader, newBucketLooks(root, c.readAll)
	if c.remote {
		c.folders = bucketFolders{c.reader.Store()}
	}
	return c, nil
}

// Close releases the open files.
func (c *Catalog) Close() error {
	c.looks.stop()
	c.seenFiles.Close()
	return c.reader.Close()
}

// Root is PATH as a location. It is for the operator, never for a client.
func (c *Catalog) Root() string { return c.root }

// Reader is the reader that every table is opened with.
func (c *Catalog) Reader() *lance.Reader { return c.reader }

// Open opens the table that Resolve finds for name.
func (c *Catalog) Open(ctx context.Context, name string, at lance.At) (*lance.Table, error) {
	found, err := c.resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	t, err := c.reader.Open(ctx, found.location, at)
	if c.remote && errors.Is(err, lance.ErrNotFound) {
		c.resolved.Delete(name)
	}
	return t, err
}

// IsBroken tells an error of Open that is the table's own from one that may pass, such as a store that is down.
func IsBroken(err error) bool {
	return err != nil && slices.Contains([]errcode.Code{errcode.Corrupt, errcode.Unsupported, errcode.Forbidden, errcode.NotFound, errcode.Gone}, errcode.Of(err))
}

// OpenSnapshot opens exactly what a URL was signed for. If that is no longer there, the error is errcode.Gone.
func (c *Catalog) OpenSnapshot(ctx context.Context, s Snapshot) (*lance.Table, error) {
	at := lance.At{Branch: s.Branch, Version: s.Version}
	// A player asks many times a second. The fingerprint makes it safe to skip resolving the name.
	if location, ok := c.signedFor.Load(s.Table); ok && !c.remote {
		if t, err := c.reader.Open(ctx, location.(string), at); err == nil && t.Fingerprint() == s.Fingerprint {
			return t, nil
		}
		c.signedFor.Delete(s.Table)
	}
	t, err := c.Open(ctx, s.Table, at)
	if err == nil && t.Fingerprint() == s.Fingerprint {
		c.signedFor.Store(s.Table, t.Location())
		return t, nil
	}
	if err != nil {
		switch errcode.Of(err) {
		case errcode.NotFound:
		case errcode.Gone:
			return nil, errcode.New(errcode.Gone, "version %d of table %q was cleaned up; ask the API for a new URL", s.Version, s.Table)
		default:
			return nil, err
		}
	}
	return nil, errcode.New(errcode.Gone, "table %q was dropped or replaced after this URL was issued; ask the API for a new one", s.Table)
}

func (c *Catalog) allows(location string) bool {
	for _, spelling := range spellings(location) {
		for _, prefix := range c.allowed {
			if lance.Within(spelling, prefix) {
				return true
			}
		}
	}
	return false
}

// cleanTyped also expands "~", which a shell leaves alone in quotes, after "=" and in an environment file.
func cleanTyped(typed string) (string, error) {
	if typed == "" {
		return "", errors.New("it is empty; give a folder or a bucket URL")
	}
	if typed == "~" || strings.HasPrefix(typed, "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			typed = home + typed[1:]
		}
	}
	return lance.CleanLocation(typed)
}

// spellings are a location and, if symbolic links lead there, its real path.
func spellings(location string) []string {
	if !lance.IsRemote(location) {
		if target, err := filepath.EvalSymlinks(location); err == nil && filepath.ToSlash(target) != location {
			return []string{location, filepath.ToSlash(target)}
		}
	}
	return []string{location}
}

func checkLocalRoot(root string) error {
	const remedy = "give a LanceDB folder, a table such as photos.lance, or a bucket URL"
	info, err := os.Stat(root)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file, and a Lance table is a folder; %s", root, remedy)
	}
	if err == nil {
		var dir *os.File
		if dir, err = os.Open(root); err == nil {
			return dir.Close()
		}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read %s (%w); %s that this user may read", root, errors.Unwrap(err), remedy)
	}
	if _, err := os.Stat(root + tableSuffix); err == nil {
		return fmt.Errorf("%s does not exist; did you mean %s%s?", root, root, tableSuffix)
	}
	return fmt.Errorf("%s does not exist; %s", root, remedy)
}
