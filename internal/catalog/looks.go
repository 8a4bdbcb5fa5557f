package catalog

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
)

// Only a table's own folder shows that it was deregistered, or was declared and never written. In a bucket each look
// at one is a request, so a listing takes a bounded number, and remembers what they showed.
const (
	// firstLooks is how many new tables a listing waits for. The rest count as tables until a look in the background ends.
	firstLooks = 64
	// repeatLooks is how many tables with data a listing looks at again, and how many without.
	repeatLooks = 8
	// lookLifetime is how long a table with data goes without another look.
	lookLifetime = 30 * time.Second
	// lookTimeout is how long a listing waits for its looks. It is whole without them.
	lookTimeout = 5 * time.Second
	// maxHubLooks is the most tables that are looked at on the Hugging Face Hub, which allows 500 calls in five minutes.
	maxHubLooks = 16
)

// bucketLooks remembers what the folders of a bucket's tables hold.
type bucketLooks struct {
	read  func(ctx context.Context, folders []string) ([]folderContent, error)
	isHub bool
	// life ends the looks in the background.
	life context.Context
	stop context.CancelFunc

	mu           sync.Mutex
	known        map[string]look
	inBackground bool
}

type look struct {
	content folderContent
	at      time.Time
}

func newBucketLooks(root string, read func(context.Context, []string) ([]folderContent, error)) *bucketLooks {
	life, stop := context.WithCancel(context.Background())
	return &bucketLooks{read: read, isHub: strings.HasPrefix(root, "hf://"), life: life, stop: stop}
}

// contents gives what is known of each folder, and forgets all others.
func (b *bucketLooks) contents(ctx context.Context, folders []string) []folderContent {
	if b.isHub && len(folders) > maxHubLooks {
		return slices.Repeat([]folderContent{{unread: true}}, len(folders))
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	b.lookAt(ctx, b.due(folders))
	b.mu.Lock()
	defer b.mu.Unlock()
	contents := make([]folderContent, len(folders))
	var unknown []string
	for i, folder := range folders {
		last, ok := b.known[folder]
		if contents[i] = last.content; !ok {
			contents[i].unread, unknown = true, append(unknown, folder)
		}
	}
	if len(unknown) > 0 && !b.inBackground {
		b.inBackground = true
		go b.lookInBackground(unknown)
	}
	return contents
}

// due picks the folders for one listing's looks, the longest unseen first.
func (b *bucketLooks) due(folders []string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	kept := make(map[string]look, len(folders))
	var unknown, empty, old []string
	for _, folder := range folders {
		last, ok := b.known[folder]
		switch {
		case !ok && b.inBackground:
		case !ok:
			unknown = append(unknown, folder)
		case !last.content.hasVersions():
			empty = append(empty, folder)
		case time.Since(last.at) >= lookLifetime:
			old = append(old, folder)
		}
		if ok {
			kept[folder] = last
		}
	}
	b.known = kept
	due := unknown[:min(len(unknown), firstLooks)]
	for _, again := range [][]string{empty, old} {
		slices.SortFunc(again, func(x, y string) int { return kept[x].at.Compare(kept[y].at) })
		due = append(due, again[:min(len(again), repeatLooks)]...)
	}
	return due
}

// lookAt learns nothing from a store that fails. The tables stay as they were, and show the error when they are opened.
func (b *bucketLooks) lookAt(ctx context.Context, folders []string) (ok bool) {
	contents, err := b.read(ctx, folders)
	if err != nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, folder := range folders {
		b.known[folder] = look{contents[i], time.Now()}
	}
	return true
}

func (b *bucketLooks) lookInBackground(folders []string) {
	// A few at a time leave the store's connections to the queries.
	for some := range slices.Chunk(folders, repeatLooks) {
		if !b.lookAt(b.life, some) {
			break
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inBackground = false
}
