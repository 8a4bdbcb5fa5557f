package bucket_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/lanceql/lanceql/internal/bucket"
	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/lance"
)

func createObject(ctx context.Context, store *bucket.Store, location string, data []byte) error {
	file, err := store.Create(ctx, location)
	if err != nil {
		return err
	}
	_, _ = io.Copy(file, struct{ io.Reader }{bytes.NewReader(data)}) // Close reports a failed Write.
	return file.Close()
}

func wantObject(t *testing.T, store *bucket.Store, location string, want []byte) {
	t.Helper()
	file, err := store.Open(t.Context(), location, 0, -1)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if got, err := io.ReadAll(file); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s: read %d bytes (%v) that differ from the %d written", location, len(got), err, len(want))
	}
}

func TestCreateOnlyIfAbsent(t *testing.T) {
	buckettest.EachWritable(t, func(t *testing.T, b *buckettest.Bucket) {
		store := b.Store()
		for name, size := range map[string]int{"empty": 0, "a b+é/small": 100, "two parts": 8<<20 + 1} {
			location, data := b.URL+"/dir/"+name, noise(1, size)
			if err := createObject(t.Context(), store, location, data); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			// fake-gcs-server ignores the condition of a resumable upload.
			if size < 8<<20 || b.URL[:2] != "gs" {
				if err := createObject(t.Context(), store, location, noise(1, size+1)); !errors.Is(err, lance.ErrExists) {
					t.Errorf("%s: a second put gave %v", name, err)
				}
			}
			wantObject(t, store, location, data)
			for range 2 {
				if err := store.Remove(t.Context(), location); err != nil {
					t.Error(err)
				}
			}
			if _, err := store.Stat(t.Context(), location); !errors.Is(err, lance.ErrNotFound) {
				t.Errorf("%s: after its removal: %v", name, err)
			}
		}
	})
}

func TestCancelledUploadLeavesNoObject(t *testing.T) {
	buckettest.EachWritable(t, func(t *testing.T, b *buckettest.Bucket) {
		store := b.Store()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		file, err := store.Create(ctx, b.URL+"/cut")
		if err == nil {
			_, err = file.Write(noise(1, 9<<20))
		}
		if err != nil {
			t.Fatal(err)
		}
		cancel()
		if err := file.Close(); !errors.Is(err, context.Canceled) {
			t.Errorf("Close gave %v", err)
		}
		if _, err := store.Stat(t.Context(), b.URL+"/cut"); !errors.Is(err, lance.ErrNotFound) {
			t.Errorf("Stat gave %v", err)
		}
	})
}

func TestUploadSurvivesFailedRequests(t *testing.T) {
	buckettest.EachWritable(t, func(t *testing.T, b *buckettest.Bucket) {
		store, data := b.Store(), noise(1, 17<<20)
		b.Proxy.Inject(buckettest.First(buckettest.ServerError, buckettest.None, buckettest.Reset, buckettest.None, buckettest.Throttle))
		if err := createObject(t.Context(), store, b.URL+"/large", data); err != nil {
			t.Fatal(err)
		}
		wantObject(t, store, b.URL+"/large", data)
	})
}

func TestPutWhoseAnswerIsLostSucceeds(t *testing.T) {
	b := buckettest.S3(t)
	b.Put("ready", []byte("x"))
	origin, _ := url.Parse(b.Proxy.URL)
	var lose atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(origin)
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.Header.Get("If-None-Match") != "" && lose.Swap(false) {
			r.StatusCode = http.StatusGatewayTimeout
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	store := b.Store("endpoint=" + front.URL)
	for name, size := range map[string]int{"whole": 100, "in parts": 9 << 20} {
		lose.Store(true)
		if err := createObject(t.Context(), store, b.URL+"/"+name, noise(1, size)); err != nil || lose.Load() {
			t.Fatalf("%s: %v", name, err)
		}
		wantObject(t, store, b.URL+"/"+name, noise(1, size))
	}
}
