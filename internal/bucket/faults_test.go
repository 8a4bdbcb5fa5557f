package bucket_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/lanceql/lanceql/internal/bucket"
	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/lance"
)

// expectFailure tries all three operations. Each must fail with want, and give nothing away.
func expectFailure(t *testing.T, s *bucket.Store, dir string, want error, secrets ...string) {
	t.Helper()
	_, statErr := s.Stat(t.Context(), dir+"/data")
	_, readErr := read(t, s, dir+"/data", 1, 10)
	_, listErr := list(t, s, dir, true)
	for _, err := range []error{statErr, readErr, listErr} {
		if !errors.Is(err, want) || errors.Is(err, lance.ErrNotFound) || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("got %v, want %v", err, want)
		}
		for _, secret := range append(secrets, buckettest.AccessKey, bucket.EmulatorKey, "127.0.0.1", dir) {
			if strings.Contains(fmt.Sprintf("%+v", err), secret) {
				t.Errorf("%q shows %q", err, secret)
			}
		}
	}
}

func TestTransientFaultsAreRetried(t *testing.T) {
	buckettest.EachAndHub(t, func(t *testing.T, b *buckettest.Bucket) {
		data := noise(1, 50_000)
		location, s := b.Put("t/data", data), b.Store()
		for _, fault := range []buckettest.Fault{
			buckettest.ServerError, buckettest.Throttle, buckettest.Reset, buckettest.ShortBody, buckettest.EmptyBody, buckettest.Hang, buckettest.StallBody,
		} {
			if fault == buckettest.Hang {
				s = b.Store("timeout=200ms")
			}
			b.Proxy.Inject(buckettest.First(fault))
			if got, err := read(t, s, location, 100, 40_000); err != nil || !bytes.Equal(got, data[100:40_100]) {
				t.Errorf("fault %d, read: %d bytes, %v", fault, len(got), err)
			}
			b.Proxy.Inject(buckettest.First(fault))
			if info, err := s.Stat(t.Context(), location); err != nil || info.Size != 50_000 {
				t.Errorf("fault %d, stat: %+v, %v", fault, info, err)
			}
			b.Proxy.Inject(buckettest.First(fault))
			if names, err := list(t, s, b.URL+"/t", true); err != nil || len(names) != 1 {
				t.Errorf("fault %d, list: %v, %v", fault, names, err)
			}
		}
	})
}

func TestShortBodiesResumeWhereTheyStopped(t *testing.T) {
	buckettest.Each(t, func(t *testing.T, b *buckettest.Bucket) {
		data := noise(1, 1<<16)
		// One retry is enough for any number of breaks, so long as each brings progress.
		location, s := b.Put("data", data), b.Store("client_max_retries=1")
		b.Proxy.Inject(buckettest.First(buckettest.ShortBody, buckettest.ShortBody, buckettest.ShortBody))
		if got, err := read(t, s, location, 0, -1); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("%d bytes, %v", len(got), err)
		}
		requests := b.Proxy.Requests()
		last := requests[len(requests)-1].Header
		if asked := last.Get("Range") + last.Get("X-Ms-Range"); len(requests) != 4 || asked != "bytes=57344-65535" {
			t.Errorf("%d requests, the last for %q", len(requests), asked)
		}
	})
}

func TestAReplacedObjectIsNeverSpliced(t *testing.T) {
	buckettest.Each(t, func(t *testing.T, b *buckettest.Bucket) {
		s := b.Store()
		for _, size := range []int{1 << 16, 100} {
			old := noise(1, 1<<16)
			location := b.Put("data", old)
			b.Proxy.Inject(buckettest.First(buckettest.ShortBody))
			body, err := s.Open(t.Context(), location, 0, -1)
			if err != nil {
				t.Fatal(err)
			}
			head := make([]byte, 10)
			if _, err := io.ReadFull(body, head); err != nil {
				t.Fatal(err)
			}
			b.Put("data", noise(2, size))
			rest, err := io.ReadAll(body)
			body.Close()
			if !errors.Is(err, lance.ErrUnavailable) || !bytes.HasPrefix(old, append(head, rest...)) {
				t.Errorf("replaced by %d bytes: read %d more, %v", size, len(rest), err)
			}
		}
	})
}

func TestAnIgnoredRangeIsNotBelieved(t *testing.T) {
	b := buckettest.Memory(t)
	data := noise(1, 1000)
	location, s := b.Put("data", data), b.Store()
	b.Proxy.Inject(buckettest.Always(buckettest.IgnoreRange))
	if got, err := read(t, s, location, 10, 20); !errors.Is(err, lance.ErrUnavailable) {
		t.Errorf("%d bytes, %v", len(got), err)
	}
	if got, err := read(t, s, location, 0, 20); err != nil || !bytes.Equal(got, data[:20]) {
		t.Errorf("a prefix: %d bytes, %v", len(got), err)
	}
}

func TestOneRequestInTenFailing(t *testing.T) {
	buckettest.EachAndHub(t, func(t *testing.T, b *buckettest.Bucket) {
		data := noise(1, 1<<18)
		location, s := b.Put("data", data), b.Store()
		b.Proxy.Inject(buckettest.Flaky(10))
		var group sync.WaitGroup
		for worker := range 8 {
			group.Go(func() {
				for i := range 25 {
					offset, length := int64(worker*20_000+i*131), int64(1+i*997)
					if got, err := read(t, s, location, offset, length); err != nil || !bytes.Equal(got, data[offset:offset+length]) {
						t.Errorf("%d at %d: %d bytes, %v", length, offset, len(got), err)
					}
				}
			})
		}
		group.Wait()
		if n := len(b.Proxy.Requests()); n < 205 {
			t.Errorf("200 reads took %d requests, so too few failed", n)
		}
	})
}

func TestLastingFaultsAreNeverNotFound(t *testing.T) {
	buckettest.Each(t, func(t *testing.T, b *buckettest.Bucket) {
		location, s := b.Put("t/data", noise(1, 100)), b.Store("client_max_retries=2")
		b.Proxy.Inject(buckettest.Always(buckettest.Deny))
		expectFailure(t, s, b.URL+"/t", lance.ErrForbidden)
		if n := len(b.Proxy.Requests()); n != 3 {
			t.Errorf("three refusals took %d requests", n)
		}
		b.Proxy.Forget()
		b.Proxy.Inject(buckettest.Always(buckettest.ServerError))
		expectFailure(t, s, b.URL+"/t", lance.ErrUnavailable)
		if n := len(b.Proxy.Requests()); n != 9 {
			t.Errorf("three calls with two retries each took %d requests", n)
		}
		b.Proxy.Inject(buckettest.Always(buckettest.Reset))
		expectFailure(t, s, b.URL+"/t", lance.ErrUnavailable)

		// A single byte cut in half never makes progress.
		b.Proxy.Inject(buckettest.Always(buckettest.ShortBody))
		if _, err := read(t, s, location, 5, 1); !errors.Is(err, lance.ErrUnavailable) || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("bodies that never come: %v", err)
		}
		b.Proxy.Inject(nil)
		if _, err := read(t, s, location, 5, 1); err != nil {
			t.Errorf("after the faults: %v", err)
		}
	})
}

func TestAStoppedStoreIsUnavailable(t *testing.T) {
	stopped := httptest.NewServer(nil)
	stopped.Close()
	s := open(t, nil, "client_max_retries=1", "endpoint="+stopped.URL, "base_url="+stopped.URL, "google_storage_token=hush",
		"region=r", "access_key_id=hush", "secret_access_key=hush", "account_name=a", "sas_token=sv=1&sig=hush")
	for _, dir := range []string{"s3://b/t", "gs://b/t", "az://b/t"} {
		expectFailure(t, s, dir, lance.ErrUnavailable, "hush")
	}
}

func TestAnUntrustedCertificate(t *testing.T) {
	origin := httptest.NewUnstartedServer(http.NotFoundHandler())
	origin.Config.ErrorLog = quiet
	origin.StartTLS()
	defer origin.Close()
	options := []string{"endpoint=" + origin.URL, "region=r", "access_key_id=a", "secret_access_key=b"}
	expectFailure(t, open(t, nil, options...), "s3://b/t", lance.ErrUnavailable)
	for _, trust := range []string{"allow_invalid_certificates=true", "proxy_ca_certificate=" + pemOf("CERTIFICATE", origin.Certificate().Raw)} {
		if _, err := open(t, nil, append(options, trust)...).Stat(t.Context(), "s3://b/t"); !errors.Is(err, lance.ErrNotFound) {
			t.Errorf("%.30s: %v", trust, err)
		}
	}
}

func TestWrongKeysAreForbidden(t *testing.T) {
	wrong := base64.StdEncoding.EncodeToString([]byte("not the key"))
	for name, c := range map[string]struct {
		open   func(testing.TB) *buckettest.Bucket
		option string
	}{
		"memory":           {buckettest.Memory, "access_key_id="},
		"seaweedfs id":     {buckettest.S3, "access_key_id="},
		"seaweedfs secret": {buckettest.S3, "secret_access_key="},
		"azurite":          {buckettest.Azure, "account_key="},
	} {
		t.Run(name, func(t *testing.T) {
			b := c.open(t)
			b.Put("t/data", noise(1, 100))
			expectFailure(t, b.Store(c.option+wrong), b.URL+"/t", lance.ErrForbidden, wrong)
		})
	}
}

func TestCancellingEndsTheWait(t *testing.T) {
	b := buckettest.Memory(t)
	location, s := b.Put("data", noise(1, 100)), b.Store("timeout=1h")
	ctx, cancel := context.WithCancel(t.Context())
	b.Proxy.Inject(func(*http.Request) buckettest.Fault {
		cancel()
		return buckettest.Hang
	})
	if _, err := s.Open(ctx, location, 0, 10); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
