package buckettest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"
)

// The stand-in's one dataset, and the token that may read it.
const (
	HubDataset = "acme/tables"
	HubToken   = "hf_lanceqlTestToken"
)

// HubRules are how a stand-in Hub behaves. The zero value is a public dataset with the Hub's limits for anonymous use.
type HubRules struct {
	// Private hides the dataset from all but HubToken, and Gated only its files.
	Private, Gated bool
	// PageSize is the entries in a page of a listing: 1,000.
	PageSize int
	// LinkLifetime is an hour.
	LinkLifetime time.Duration
	// APICalls and Resolves are allowed in each Window: 500 and 3,000 in five minutes.
	APICalls, Resolves int
	Window             time.Duration
}

// HubCounts are the requests that a stand-in has had.
type HubCounts struct {
	APICalls, Resolves, Downloads int
	// Throttled were answered with 429, and Expired came with a link that no longer worked.
	Throttled, Expired int
}

// Hub stands in for the Hugging Face Hub, and for the second origin to which that redirects for large files. The test
// fails if a token reaches the second origin. Files that are put or deleted are a new commit on main.
type Hub struct {
	*Bucket
	// Endpoint is the value for HF_ENDPOINT, and FilesOrigin is where links lead.
	Endpoint, FilesOrigin string

	rules HubRules

	mu      sync.Mutex
	files   map[string]*hubObject
	changed bool
	commits map[string]map[string]*hubObject
	refs    map[string]string
	large   map[string]*hubObject // by SHA-256
	counts  HubCounts
	spent   map[string]int // by kind of request, in this window
	window  time.Time
	linkKey int
}

type hubObject struct {
	data []byte
	// oid is git's id. sha256 is set only for a large file.
	oid, sha256 string
}

// NewHub serves on loopback, with both origins behind the Proxy.
func NewHub(t testing.TB, rules HubRules) *Hub {
	t.Helper()
	h := newHub(t, rules)
	origin := httptest.NewServer(h)
	t.Cleanup(origin.Close)
	h.Proxy = NewProxy(t, origin.URL)
	h.locate(h.Proxy.URL, h.Proxy.listen(t))
	return h
}

// NewHubInMemory uses no socket, so that it works with the clock of package synctest. It has no Proxy.
func NewHubInMemory(t testing.TB, rules HubRules) *Hub {
	h := newHub(t, rules)
	h.transport = Answering(h.ServeHTTP)
	h.locate("http://127.0.0.1:1", "http://127.0.0.1:2")
	return h
}

// Answering is a transport that answers every request itself, whatever its host.
type Answering http.HandlerFunc

// RoundTrip implements http.RoundTripper.
func (a Answering) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	a(recorder, r)
	return recorder.Result(), nil
}

func newHub(t testing.TB, rules HubRules) *Hub {
	rules.PageSize, rules.LinkLifetime = cmp.Or(rules.PageSize, 1000), cmp.Or(rules.LinkLifetime, time.Hour)
	rules.APICalls, rules.Resolves, rules.Window = cmp.Or(rules.APICalls, 500), cmp.Or(rules.Resolves, 3000), cmp.Or(rules.Window, 5*time.Minute)
	h := &Hub{
		rules: rules, changed: true, files: map[string]*hubObject{}, large: map[string]*hubObject{},
		commits: map[string]map[string]*hubObject{}, refs: map[string]string{},
	}
	h.Bucket = &Bucket{t: t, URL: "hf://datasets/" + HubDataset, put: h.putFile, remove: h.removeFile}
	return h
}

func (h *Hub) locate(endpoint, filesOrigin string) {
	h.Endpoint, h.FilesOrigin = endpoint, filesOrigin
	h.StorageOptions = []string{"hf_endpoint=" + endpoint}
	if h.rules.Private || h.rules.Gated {
		h.StorageOptions = append(h.StorageOptions, "hf_token="+HubToken)
	}
}

// hubBucket behaves as much like a bucket as it can: every commit shows at once, and there are no limits.
func hubBucket(t testing.TB) *Bucket {
	h := NewHub(t, HubRules{Private: true, PageSize: 7, APICalls: 1 << 30, Resolves: 1 << 30})
	h.StorageOptions = append(h.StorageOptions, "hf_refresh_interval=1ns")
	return h.Bucket
}

func (h *Hub) putFile(_ context.Context, key string, data []byte) error {
	object := &hubObject{data: bytes.Clone(data), oid: fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data)))}
	h.mu.Lock()
	defer h.mu.Unlock()
	// Git holds text and manifests here, so that a table has files of both kinds.
	if !utf8.Valid(data) && !strings.HasSuffix(key, ".manifest") {
		object.sha256 = fmt.Sprintf("%x", sha256.Sum256(data))
		h.large[object.sha256] = object
	}
	h.files[key], h.changed = object, true
	return nil
}

func (h *Hub) removeFile(_ context.Context, key string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.files, key)
	h.changed = true
	return nil
}

// commitChanges needs the lock.
func (h *Hub) commitChanges() {
	if h.changed {
		id := fmt.Sprintf("%x", sha1.Sum([]byte(h.refs["main"])))
		h.commits[id], h.refs["main"], h.changed = maps.Clone(h.files), id, false
	}
}

// Branch gives main's commit another name, and returns its id.
func (h *Hub) Branch(name string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.commitChanges()
	h.refs[name] = h.refs["main"]
	return h.refs[name]
}

// Squash replaces the history with one new commit.
func (h *Hub) Squash() {
	h.mu.Lock()
	defer h.mu.Unlock()
	clear(h.commits)
	h.changed = true
}

// RevokeLinks ends the links that were given so far, before their time.
func (h *Hub) RevokeLinks() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.linkKey++
}

// Counts are since the start.
func (h *Hub) Counts() HubCounts {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.counts
}
