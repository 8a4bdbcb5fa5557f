package bucket

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/lance"
)

const (
	// smallTreePages is how many pages, of 1,000 entries, are spent on trying to list a whole dataset or table at once.
	smallTreePages = 3
	// maxTreePages bounds one listing, which is sorted in memory.
	maxTreePages   = 250
	treeCacheBytes = 64 << 20
)

// A treeQuery names one page of a folder's listing. Its answer never changes.
type treeQuery struct {
	commit, folder string
	recursive      bool
	// cursor is the query string of a later page.
	cursor string
}

type treePage struct {
	entries []treeEntry // by key
	next    string
}

type treeEntry struct {
	entry
	// large is set for a file in LFS or Xet storage, which another host serves.
	large bool
}

func newTreeCache() *cache.Cache[treeQuery, *treePage] {
	return cache.New(cache.Options[treeQuery, *treePage]{Capacity: treeCacheBytes, Size: func(q treeQuery, page *treePage) int {
		size := 256 + len(q.folder) + len(q.cursor)
		for _, e := range page.entries {
			size += 80 + len(e.key) + len(e.version)
		}
		return size
	}})
}

var nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next\b`)

func (d *hubDriver) fetchPage(ctx context.Context, q treeQuery) (*treePage, error) {
	target := d.apiURL("tree", q.commit)
	if q.folder != "" {
		target += "/" + escapeSegment(q.folder)
	}
	var reply []struct {
		Type, Path, OID string
		Size            int64
		LFS             struct{ OID string }
	}
	header, err := d.getJSON(ctx, target+"?"+cmp.Or(q.cursor, fmt.Sprint("recursive=", q.recursive)), &reply)
	missing, err := d.atCommit(err)
	switch {
	case err != nil:
		return nil, err
	case missing && q.cursor != "":
		return nil, errMalformedReply
	}
	page := &treePage{}
	for _, item := range reply {
		switch item.Type {
		case "directory":
			page.entries = append(page.entries, treeEntry{entry: entry{key: item.Path + "/", isPrefix: true}})
		case "file":
			page.entries = append(page.entries, treeEntry{entry{key: item.Path, size: item.Size, version: cmp.Or(item.LFS.OID, item.OID)}, item.LFS.OID != ""})
		default:
			return nil, errMalformedReply
		}
	}
	slices.SortFunc(page.entries, func(a, b treeEntry) int { return strings.Compare(a.key, b.key) })
	if link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ",")); link != nil {
		// Only the query is taken, since a mirror passes on links that name the Hub itself.
		next, err := url.Parse(link[1])
		if err != nil || next.RawQuery == "" || next.RawQuery == q.cursor {
			return nil, errMalformedReply
		}
		page.next = next.RawQuery
	}
	return page, nil
}

// A tree is all the pages of a listing.
type tree []*treePage

// readTree returns nil if the listing has more than maxPages.
func (d *hubDriver) readTree(ctx context.Context, q treeQuery, maxPages int) (tree, error) {
	var pages tree
	for range maxPages {
		page, err := d.pages.Load(ctx, q, func() (*treePage, error) { return d.fetchPage(ctx, q) })
		if err != nil {
			return nil, err
		}
		if pages, q.cursor = append(pages, page), page.next; q.cursor == "" {
			return pages, nil
		}
	}
	return nil, nil
}

// smallTreeAround lists the whole dataset, or else the whole table that key is in. That one listing answers every
// later question about them. It returns nil if both are too large.
func (d *hubDriver) smallTreeAround(ctx context.Context, commit, key string) (tree, error) {
	whole, err := d.readTree(ctx, treeQuery{commit: commit, recursive: true}, smallTreePages)
	if name, _, inTable := strings.Cut(key, ".lance/"); whole == nil && err == nil && inTable {
		return d.readTree(ctx, treeQuery{commit: commit, folder: name + ".lance", recursive: true}, smallTreePages)
	}
	return whole, err
}

// from returns the entries whose keys are not before key.
func (p *treePage) from(key string) []treeEntry {
	at, _ := slices.BinarySearchFunc(p.entries, key, func(e treeEntry, key string) int { return strings.Compare(e.key, key) })
	return p.entries[at:]
}

func (t tree) file(key string) (treeEntry, bool) {
	for _, page := range t {
		if rest := page.from(key); len(rest) > 0 && rest[0].key == key && !rest[0].isPrefix {
			return rest[0], true
		}
	}
	return treeEntry{}, false
}

// list returns everything as one page, because the Hub's pages are not in the order of the names.
func (d *hubDriver) list(ctx context.Context, q listQuery) (entries []entry, next string, err error) {
	commit, err := d.commit(ctx)
	if err != nil {
		return nil, "", err
	}
	recursive := q.delimiter == ""
	pages, err := d.smallTreeAround(ctx, commit, q.prefix)
	if pages == nil && err == nil {
		pages, err = d.readTree(ctx, treeQuery{commit: commit, folder: strings.TrimSuffix(q.prefix, "/"), recursive: recursive}, maxTreePages)
	}
	if pages == nil {
		return nil, "", cmp.Or[error](err, &publicError{
			kind: lance.ErrTooLarge, message: fmt.Sprintf("a folder on the Hugging Face Hub takes more than %d pages to list", maxTreePages),
		})
	}
	for _, page := range pages {
		for _, e := range page.from(q.prefix) {
			name, under := strings.CutPrefix(e.key, q.prefix)
			if !under {
				break
			}
			if recursive && !e.isPrefix || !recursive && !strings.Contains(strings.TrimSuffix(name, "/"), "/") {
				entries = append(entries, e.entry)
			}
		}
	}
	return entries, "", nil
}
