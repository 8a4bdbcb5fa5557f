// Package buckettest gives tests a bucket on this machine, behind a proxy that counts, delays and
// breaks requests.
//
// [Memory] and [NewHub] need nothing. [S3], [Azure] and [GCS] need the servers that with-servers.sh starts, and
// skip the test without them. Every bucket has explicit credentials, region and endpoint, and its
// [Bucket.Options] ignore the environment, so no SDK looks for a metadata service.
package buckettest

import (
	"context"
	"crypto/rand"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lanceql/lanceql/internal/bucket"
)

// The S3 credentials, which with-servers.sh gives to SeaweedFS too.
const (
	AccessKey = "lanceql-test"
	SecretKey = "lanceql-test-secret"
	Region    = "us-east-1"
)

// Bucket is a new, empty bucket that lasts for one test.
type Bucket struct {
	// URL is such as "s3://t-abc123".
	URL string
	// StorageOptions reach the bucket through Proxy. Each is a value for --storage-option.
	StorageOptions []string
	// Proxy sees every request made with StorageOptions, and none of Put, Upload or Delete.
	Proxy *Proxy

	t         testing.TB
	transport http.RoundTripper
	put       func(ctx context.Context, key string, data []byte) error
	remove    func(ctx context.Context, key string) error
}

// Each runs test once for every kind of bucket.
func Each(t *testing.T, test func(*testing.T, *Bucket)) {
	t.Helper()
	for _, kind := range []struct {
		name string
		open func(testing.TB) *Bucket
	}{{"memory", Memory}, {"seaweedfs", S3}, {"azurite", Azure}, {"fake-gcs", GCS}} {
		t.Run(kind.name, func(t *testing.T) { test(t, kind.open(t)) })
	}
}

// EachAndHub also runs test on the Hub, for which one operation is not one request.
func EachAndHub(t *testing.T, test func(*testing.T, *Bucket)) {
	t.Helper()
	Each(t, test)
	t.Run("hub", func(t *testing.T) { test(t, hubBucket(t)) })
}

// Options reach the bucket. Later storage options replace earlier ones.
func (b *Bucket) Options(more ...string) bucket.Options {
	return bucket.Options{
		StorageOptions: append(append([]string{}, b.StorageOptions...), more...),
		Getenv:         func(string) string { return "" },
		Transport:      b.transport,
	}
}

// Flags are StorageOptions as lanceql's arguments.
func (b *Bucket) Flags() []string {
	var flags []string
	for _, option := range b.StorageOptions {
		flags = append(flags, "--storage-option="+option)
	}
	return flags
}

// Store opens a store with Options.
func (b *Bucket) Store(more ...string) *bucket.Store {
	b.t.Helper()
	store, err := bucket.New(b.Options(more...))
	check(b.t, err)
	b.t.Cleanup(func() { _ = store.Close() })
	return store
}

// Put writes an object and returns its location.
func (b *Bucket) Put(key string, data []byte) string {
	b.t.Helper()
	check(b.t, b.put(b.t.Context(), key, data))
	return b.URL + "/" + key
}

// Delete removes an object.
func (b *Bucket) Delete(key string) {
	b.t.Helper()
	check(b.t, b.remove(b.t.Context(), key))
}

// Upload copies the files under dir to prefix, and returns the prefix's location.
func (b *Bucket) Upload(dir, prefix string) string {
	b.t.Helper()
	group, ctx := errgroup.WithContext(b.t.Context())
	group.SetLimit(8)
	walked := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			group.Go(func() error {
				data, err := os.ReadFile(filepath.Join(dir, name))
				if err != nil {
					return err
				}
				return b.put(ctx, path.Join(prefix, name), data)
			})
		}
		return err
	})
	check(b.t, group.Wait())
	check(b.t, walked)
	return strings.TrimSuffix(b.URL+"/"+prefix, "/")
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newName() string { return "t-" + strings.ToLower(rand.Text()[:12]) }

func s3Bucket(t testing.TB, name, endpoint string) *Bucket {
	t.Helper()
	proxy := NewProxy(t, endpoint)
	return &Bucket{t: t, URL: "s3://" + name, Proxy: proxy, StorageOptions: []string{
		"endpoint=" + proxy.URL, "region=" + Region, "access_key_id=" + AccessKey, "secret_access_key=" + SecretKey,
	}}
}

// Memory is a bucket of a small S3 server in this process. It checks key ids but not signatures.
func Memory(t testing.TB) *Bucket {
	t.Helper()
	memory := &memoryS3{name: newName(), objects: map[string]memoryObject{}}
	origin := httptest.NewServer(memory)
	t.Cleanup(origin.Close)
	b := s3Bucket(t, memory.name, origin.URL)
	b.put, b.remove = memory.put, memory.remove
	return b
}

// EachWritable runs a test on the three real servers, once each takes objects.
func EachWritable(t *testing.T, test func(*testing.T, *Bucket)) {
	for name, open := range map[string]func(testing.TB) *Bucket{"seaweedfs": S3, "azurite": Azure, "fake-gcs": GCS} {
		t.Run(name, func(t *testing.T) {
			b := open(t)
			b.Put("ready", []byte("x"))
			test(t, b)
		})
	}
}
