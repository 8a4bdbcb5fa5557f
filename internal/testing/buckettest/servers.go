package buckettest

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/lanceql/lanceql/internal/bucket"
)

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

// S3 is a bucket of SeaweedFS.
func S3(t testing.TB) *Bucket {
	t.Helper()
	endpoint, name := server(t, "LANCEQL_TEST_S3", "SeaweedFS"), newName()
	b := s3Bucket(t, name, endpoint)
	// SeaweedFS deletes a bucket that still holds objects, and frees its volumes for the next test.
	b.createAt(endpoint+"/"+name, "", func(r *http.Request) error {
		const payload = "UNSIGNED-PAYLOAD"
		r.Header.Set("X-Amz-Content-Sha256", payload)
		return v4.NewSigner().SignHTTP(r.Context(), aws.Credentials{AccessKeyID: AccessKey, SecretAccessKey: SecretKey},
			r, payload, "s3", Region, time.Now(), func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	})
	return b
}

// Azure is a container of Azurite.
func Azure(t testing.TB) *Bucket {
	t.Helper()
	endpoint, name := server(t, "LANCEQL_TEST_AZURE", "Azurite"), newName()
	proxy := NewProxy(t, endpoint)
	b := &Bucket{t: t, URL: "az://" + name, Proxy: proxy, StorageOptions: []string{
		"endpoint=" + proxy.URL + "/" + bucket.EmulatorAccount, "account_name=" + bucket.EmulatorAccount, "account_key=" + bucket.EmulatorKey,
	}}
	b.createAt(endpoint+"/"+bucket.EmulatorAccount+"/"+name, "?restype=container", func(r *http.Request) error {
		r.Header.Set("X-Ms-Blob-Type", "BlockBlob")
		r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+AzureSAS(), "&")
		return nil
	})
	return b
}

// AzureSAS is a shared access signature that allows everything in Azurite's account.
func AzureSAS() string {
	const permissions, services, resourceTypes, expiry, version = "rwdlc", "b", "sco", "2999-01-01T00:00:00Z", "2020-12-06"
	key, _ := base64.StdEncoding.DecodeString(bucket.EmulatorKey)
	mac := hmac.New(sha256.New, key)
	// The empty lines are the start, the addresses, the protocol and the encryption scope.
	_, _ = fmt.Fprintf(mac, "%s\n%s\n%s\n%s\n\n%s\n\n\n%s\n\n", bucket.EmulatorAccount, permissions, services, resourceTypes, expiry, version)
	return url.Values{
		"sp": {permissions}, "ss": {services}, "srt": {resourceTypes}, "se": {expiry}, "sv": {version},
		"sig": {base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}.Encode()
}

// createAt makes the bucket in a store where PUT and DELETE make and remove both buckets and objects.
func (b *Bucket) createAt(root, bucketQuery string, authorize func(*http.Request) error) {
	b.t.Helper()
	check(b.t, send(b.t.Context(), http.MethodPut, root+bucketQuery, nil, authorize))
	b.t.Cleanup(func() { _ = send(context.Background(), http.MethodDelete, root+bucketQuery, nil, authorize) })
	b.put = func(ctx context.Context, key string, data []byte) error {
		return send(ctx, http.MethodPut, root+"/"+httpbinding.EscapePath(key, false), data, authorize)
	}
	b.remove = func(ctx context.Context, key string) error {
		return send(ctx, http.MethodDelete, root+"/"+httpbinding.EscapePath(key, false), nil, authorize)
	}
}

// GCS is a bucket of fake-gcs-server, which checks no credentials.
func GCS(t testing.TB) *Bucket {
	t.Helper()
	endpoint, name := server(t, "LANCEQL_TEST_GCS", "fake-gcs-server"), newName()
	check(t, send(t.Context(), http.MethodPost, endpoint+"/storage/v1/b?project=test", fmt.Appendf(nil, `{"name":%q}`, name), nil))
	proxy := NewProxy(t, endpoint)
	return &Bucket{
		t: t, URL: "gs://" + name, Proxy: proxy,
		StorageOptions: []string{"base_url=" + proxy.URL, "google_storage_token=" + SecretKey},
		put: func(ctx context.Context, key string, data []byte) error {
			return send(ctx, http.MethodPost, endpoint+"/upload/storage/v1/b/"+name+"/o?uploadType=media&name="+url.QueryEscape(key), data, nil)
		},
		remove: func(ctx context.Context, key string) error {
			return send(ctx, http.MethodDelete, endpoint+"/storage/v1/b/"+name+"/o/"+url.PathEscape(key), nil, nil)
		},
	}
}

// send repeats a request that gets a 5xx, which SeaweedFS answers until it has a volume for a new bucket.
func send(ctx context.Context, method, target string, body []byte, authorize func(*http.Request) error) error {
	const maxAttempts, pause = 50, 200 * time.Millisecond
	for attempt := 1; ; attempt++ {
		request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
		if err == nil && authorize != nil {
			err = authorize(request)
		}
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		_ = response.Body.Close()
		switch {
		case response.StatusCode < http.StatusMultipleChoices:
			return nil
		case response.StatusCode < http.StatusInternalServerError || attempt == maxAttempts:
			return fmt.Errorf("%s %s: %s", method, target, response.Status)
		}
		time.Sleep(pause)
	}
}
