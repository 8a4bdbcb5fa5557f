// Package buckettest gives tests a bucket on this machine, behind a proxy that counts, delays and
// breaks requests.
//
// [Memory] needs nothing. [S3], [Azure] and [GCS] need the servers that with-servers.sh starts, and
// skip the test without them. Every bucket has explicit credentials, region and endpoint, and its
// [Bucket.Options] ignore the environment, so no SDK looks for a metadata service.
package buckettest

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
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

	t      testing.TB
	put    func(ctx context.Context, key string, data []byte) error
	remove func(ctx context.Context, key string) error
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

// Options reach the bucket. Later storage options replace earlier ones.
func (b *Bucket) Options(more ...string) bucket.Options {
	return bucket.Options{
		StorageOptions: append(append([]string{}, b.StorageOptions...), more...),
		Getenv:         func(string) string { return "" },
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

// server is the endpoint that a variable names, which must be on this machine.
func server(t testing.TB, variable, product string) string {
	t.Helper()
	endpoint := os.Getenv(variable)
	if endpoint == "" {
		t.Skipf("skipped: no %s at $%s; run the tests under internal/testing/buckettest/with-servers.sh", product, variable)
	}
	if u, err := url.Parse(endpoint); err != nil || u.Hostname() != "127.0.0.1" {
		t.Fatalf("$%s must be a URL on 127.0.0.1", variable)
	}
	return endpoint
}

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

// S3 is a bucket of SeaweedFS.
func S3(t testing.TB) *Bucket {
	t.Helper()
	endpoint, name := server(t, "LANCEQL_TEST_S3", "SeaweedFS"), newName()
	sdk := s3.New(s3.Options{
		BaseEndpoint: &endpoint,
		Region:       Region,
		UsePathStyle: true,
		Credentials:  credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
	})
	_, err := sdk.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name})
	check(t, err)
	// SeaweedFS deletes a bucket that still holds objects, and frees its volumes for the next test.
	t.Cleanup(func() { _, _ = sdk.DeleteBucket(context.Background(), &s3.DeleteBucketInput{Bucket: &name}) })
	b := s3Bucket(t, name, endpoint)
	b.put = func(ctx context.Context, key string, data []byte) error {
		_, err := sdk.PutObject(ctx, &s3.PutObjectInput{Bucket: &name, Key: aws.String(key), Body: bytes.NewReader(data)})
		return err
	}
	b.remove = func(ctx context.Context, key string) error {
		_, err := sdk.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &name, Key: aws.String(key)})
		return err
	}
	return b
}

// Azure is a container of Azurite.
func Azure(t testing.TB) *Bucket {
	t.Helper()
	endpoint, name := server(t, "LANCEQL_TEST_AZURE", "Azurite"), newName()
	key, err := container.NewSharedKeyCredential(bucket.EmulatorAccount, bucket.EmulatorKey)
	check(t, err)
	sdk, err := container.NewClientWithSharedKeyCredential(endpoint+"/"+bucket.EmulatorAccount+"/"+name, key, nil)
	check(t, err)
	_, err = sdk.Create(t.Context(), nil)
	check(t, err)
	t.Cleanup(func() { _, _ = sdk.Delete(context.Background(), nil) })
	proxy := NewProxy(t, endpoint)
	return &Bucket{
		t: t, URL: "az://" + name, Proxy: proxy,
		StorageOptions: []string{
			"endpoint=" + proxy.URL + "/" + bucket.EmulatorAccount, "account_name=" + bucket.EmulatorAccount, "account_key=" + bucket.EmulatorKey,
		},
		put: func(ctx context.Context, key string, data []byte) error {
			_, err := sdk.NewBlockBlobClient(key).UploadBuffer(ctx, data, nil)
			return err
		},
		remove: func(ctx context.Context, key string) error {
			_, err := sdk.NewBlobClient(key).Delete(ctx, nil)
			return err
		},
	}
}

// GCS is a bucket of fake-gcs-server, which checks no credentials.
func GCS(t testing.TB) *Bucket {
	t.Helper()
	endpoint, name := server(t, "LANCEQL_TEST_GCS", "fake-gcs-server"), newName()
	check(t, send(t.Context(), http.MethodPost, endpoint+"/storage/v1/b?project=test", fmt.Appendf(nil, `{"name":%q}`, name)))
	proxy := NewProxy(t, endpoint)
	return &Bucket{
		t: t, URL: "gs://" + name, Proxy: proxy,
		StorageOptions: []string{"base_url=" + proxy.URL, "google_storage_token=" + SecretKey},
		put: func(ctx context.Context, key string, data []byte) error {
			return send(ctx, http.MethodPost, endpoint+"/upload/storage/v1/b/"+name+"/o?uploadType=media&name="+url.QueryEscape(key), data)
		},
		remove: func(ctx context.Context, key string) error {
			return send(ctx, http.MethodDelete, endpoint+"/storage/v1/b/"+name+"/o/"+url.PathEscape(key), nil)
		},
	}
}

func send(ctx context.Context, method, target string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, target, response.Status)
	}
	return nil
}
