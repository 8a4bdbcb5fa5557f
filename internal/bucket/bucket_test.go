package bucket_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/bucket"
	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/lance"
)

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func read(t *testing.T, s *bucket.Store, location string, offset, length int64) ([]byte, error) {
	body, err := s.Open(t.Context(), location, offset, length)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func list(t *testing.T, s *bucket.Store, dir string, recursive bool) ([]string, error) {
	var names []string
	for info, err := range s.List(t.Context(), dir, recursive) {
		if err != nil {
			return names, err
		}
		name := strings.TrimPrefix(info.Location, dir+"/")
		if info.IsDir {
			name += "/"
		}
		names = append(names, name)
	}
	return names, nil
}

func TestRangesTakeOneRequest(t *testing.T) {
	buckettest.Each(t, func(t *testing.T, b *buckettest.Bucket) {
		data := noise(1, 100_000)
		location, s := b.Put("t/data", data), b.Store()
		for _, c := range []struct{ offset, length, end int64 }{
			{0, -1, 100_000}, {0, 100_000, 100_000}, {0, 1, 1}, {99_999, 1, 100_000}, {17, 5000, 5017}, {90_000, -1, 100_000}, {5, 0, 5},
		} {
			b.Proxy.Forget()
			got, err := read(t, s, location, c.offset, c.length)
			if err != nil || !bytes.Equal(got, data[c.offset:c.end]) || len(b.Proxy.Requests()) != 1 {
				t.Errorf("%+v: %d bytes in %d requests, %v", c, len(got), len(b.Proxy.Requests()), err)
			}
		}
		for name, offset := range map[string]int64{location: 100_000, b.Put("t/empty", nil): 0} {
			if got, err := read(t, s, name, offset, -1); err != nil || len(got) != 0 {
				t.Errorf("from the end of %s: %d bytes, %v", name, len(got), err)
			}
		}
		for _, c := range [][2]int64{{99_999, 2}, {0, 100_001}, {100_000, 1}, {200_000, 10}, {100_001, -1}, {100_001, 0}} {
			if _, err := read(t, s, location, c[0], c[1]); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("past the end %v: %v", c, err)
			}
		}
	})
}

func TestStatAndListAgreeOnOddNames(t *testing.T) {
	buckettest.EachAndHub(t, func(t *testing.T, b *buckettest.Bucket) {
		s := b.Store()
		for i, name := range []string{"a%2Fb.json", "sp ace+plus", "naïve 表", "q?x#y&z=1", `quo"te`, "__0x25__", "a..", "$&'(*,;:@~"} {
			data := noise(byte(i), 10+i)
			location := b.Put(name+"/"+name, data)
			info, err := s.Stat(t.Context(), location)
			if err != nil || info.Size != int64(len(data)) || info.ETag == "" || info.Modified.IsZero() != strings.HasPrefix(b.URL, "hf:") {
				t.Fatalf("%s: %+v, %v", name, info, err)
			}
			var listed []lance.FileInfo
			for entry, err := range s.List(t.Context(), b.URL+"/"+name, true) {
				if err != nil {
					t.Fatal(err)
				}
				listed = append(listed, entry)
			}
			if !slices.Equal(listed, []lance.FileInfo{info}) {
				t.Errorf("listed %+v, but stat gives %+v", listed, info)
			}
			if got, err := read(t, s, location, 1, 5); err != nil || !bytes.Equal(got, data[1:6]) {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

func TestListPages(t *testing.T) {
	buckettest.Each(t, func(t *testing.T, b *buckettest.Bucket) {
		var want []string
		for i := range 11 {
			want = append(want, fmt.Sprintf("data/%02d", i))
		}
		want = append(want, "data/sub/x", "top")
		for _, name := range want {
			b.Put("t/"+name, []byte("x"))
		}
		b.Put("t2/sibling", []byte("x"))
		s := b.Store()
		if got, err := list(t, s, b.URL+"/t", false); err != nil || !slices.Equal(got, []string{"data/", "top"}) {
			t.Errorf("one level: %v, %v", got, err)
		}
		if got, err := list(t, s, b.URL, false); err != nil || !slices.Equal(got, []string{"t/", "t2/"}) {
			t.Errorf("the bucket's root: %v, %v", got, err)
		}
		if got, err := list(t, s, b.URL+"/absent", true); err != nil || got != nil {
			t.Errorf("a missing prefix: %v, %v", got, err)
		}
		s.SetPageSize(4)
		b.Proxy.Forget()
		if got, err := list(t, s, b.URL+"/t", true); err != nil || !slices.Equal(got, want) || len(b.Proxy.Requests()) != 4 {
			t.Errorf("recursive: %v in %d requests, %v", got, len(b.Proxy.Requests()), err)
		}
		b.Proxy.Forget()
		for _, err := range s.List(t.Context(), b.URL+"/t", true) {
			if err != nil {
				t.Error(err)
			}
			break
		}
		if n := len(b.Proxy.Requests()); n != 1 {
			t.Errorf("stopping at the first entry took %d requests", n)
		}
	})
}

func TestWhatIsMissingIsNotFound(t *testing.T) {
	buckettest.Each(t, func(t *testing.T, b *buckettest.Bucket) {
		s := b.Store()
		_, statErr := s.Stat(t.Context(), b.URL+"/absent")
		_, readErr := read(t, s, b.URL+"/absent", 3, 4)
		_, listErr := list(t, s, b.URL+"-absent/t", false)
		for _, err := range []error{statErr, readErr, listErr} {
			if !errors.Is(err, lance.ErrNotFound) {
				t.Errorf("got %v", err)
			}
		}
		if n := len(b.Proxy.Requests()); n != 3 {
			t.Errorf("three misses took %d requests", n)
		}
	})
}

func TestConcurrencyIsBoundedAndConnectionsAreKept(t *testing.T) {
	b := buckettest.Memory(t)
	location := b.Put("data", noise(1, 1<<20))
	options := b.Options()
	options.StoreConcurrency = 8
	s, err := bucket.New(options)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()

	// Bodies that nobody reads must not use up the bound.
	for range 10 {
		body, err := s.Open(t.Context(), location, 0, -1)
		if err != nil {
			t.Fatal(err)
		}
		defer body.Close()
	}
	b.Proxy.Delay(30 * time.Millisecond)
	b.Proxy.Forget()
	var group sync.WaitGroup
	for i := range 64 {
		group.Go(func() {
			if _, err := read(t, s, location, int64(i), 100); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if most := b.Proxy.MostDelayed(); most < 2 || most > 8 {
		t.Errorf("%d requests at once, with a bound of 8", most)
	}
	if n := b.Proxy.Connections(); n > 32 {
		t.Errorf("64 reads, 8 at a time, opened %d connections", n)
	}
}

func TestPresignedURLsServeTheObject(t *testing.T) {
	buckettest.Each(t, func(t *testing.T, b *buckettest.Bucket) {
		data := noise(1, 5000)
		location, s := b.Put("a b/c%2F+.blob", data), b.Store()
		options := bucket.PresignOptions{Lifetime: 30 * 24 * time.Hour, ContentType: "video/mp4", ContentDisposition: `attachment; filename="a b.mp4"`}
		gcs := strings.HasPrefix(b.URL, "gs:")
		if gcs {
			if _, err := s.Presign(t.Context(), location, options); !errors.Is(err, lance.ErrUnsupported) {
				t.Errorf("signing with a bearer token: %v", err)
			}
			s = b.Store("service_account_key=" + serviceAccount(t, b.Proxy.URL))
		}
		signed, err := s.Presign(t.Context(), location, options)
		if err != nil || len(b.Proxy.Requests()) != 0 {
			t.Fatalf("%d requests, %v", len(b.Proxy.Requests()), err)
		}
		if !strings.HasPrefix(signed, b.Proxy.URL) || strings.Contains(signed, buckettest.SecretKey) {
			t.Fatalf("signed %s", signed)
		}
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, signed, nil)
		request.Header.Set("Range", "bytes=100-199")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if got, _ := io.ReadAll(response.Body); !bytes.Equal(got, data[100:200]) {
			t.Fatalf("%s: %q", response.Status, got)
		}
		if gcs { // the emulator ignores the overrides
			if got := request.URL.Query().Get("response-content-type"); got != options.ContentType {
				t.Errorf("asks for type %q", got)
			}
		} else if response.Header.Get("Content-Type") != options.ContentType || response.Header.Get("Content-Disposition") != options.ContentDisposition {
			t.Errorf("headers: %v", response.Header)
		}
	})
}

func TestBadLocationsSendNothing(t *testing.T) {
	b := buckettest.Memory(t)
	s := b.Store()
	for location, want := range map[string]error{
		"ftp://127.0.0.1/x": lance.ErrUnsupported, "/a/local/file": lance.ErrUnsupported,
		"s3://b/t/../../other/x": lance.ErrNotFound, `s3://b/t\..\x`: lance.ErrNotFound,
		"s3:///x": lance.ErrInvalid, "s3://b/\xff": lance.ErrInvalid, "s3://../x": lance.ErrInvalid, "s3://b?region=x": lance.ErrInvalid, "s3://id:secret@b/x": lance.ErrInvalid,
	} {
		if _, err := s.Stat(t.Context(), location); !errors.Is(err, want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", location, err)
		}
	}
	if n := len(b.Proxy.Requests()); n != 0 {
		t.Errorf("%d requests", n)
	}
}

// BenchmarkRange includes the in-process server and its proxy.
func BenchmarkRange(b *testing.B) {
	memory := buckettest.Memory(b)
	location, s := memory.Put("data", noise(1, 1<<20)), memory.Store()
	b.ReportAllocs()
	for b.Loop() {
		body, err := s.Open(b.Context(), location, 4096, 8192)
		if err != nil {
			b.Fatal(err)
		}
		if _, err := io.Copy(io.Discard, body); err != nil {
			b.Fatal(err)
		}
		body.Close()
		memory.Proxy.Forget()
	}
}
