package server

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

const thumbnailPage = `{ table(name: "blobs_many") { rows(first: 100, offset: %d) { nodes {
	string(column: "sha256") blob(column: "image") { ... on InlineMedia { mimeType base64 } } } } } }`

// rightPictures counts the pictures in a thumbnailPage, and fails at a wrong one.
func rightPictures(r reply) (count int, err error) {
	var page struct {
		Data struct {
			Table struct {
				Rows struct {
					Nodes []struct {
						String *string
						Blob   struct{ Base64 *string }
					}
				}
			}
		}
	}
	if err := json.Unmarshal(r.body, &page); err != nil {
		return 0, err
	}
	for i, row := range page.Data.Table.Rows.Nodes {
		if row.String == nil || row.Blob.Base64 == nil {
			continue
		}
		if content, _ := base64.StdEncoding.DecodeString(*row.Blob.Base64); digest(content) != *row.String {
			return 0, fmt.Errorf("row %d has the wrong bytes", i)
		}
		count++
	}
	return count, nil
}

func TestPageFromABucketTakesFewRoundTrips(t *testing.T) {
	b := buckettest.Memory(t)
	s := start(t, b.Upload(testtables.Copy(t, "blobs_many"), "db"), withStore(b.Store()))
	b.Proxy.Delay(30 * time.Millisecond)
	for offset, most := range []int{0: 8, 1: 3} { // cold, then with the metadata cached
		b.Proxy.Forget()
		if count, err := rightPictures(s.query(thumbnailPage, offset*20)); count != 100 {
			t.Fatalf("%d pictures, %v", count, err)
		}
		trips := b.Proxy.RoundTrips()
		t.Logf("page %d: %d round trips, %d requests", offset, trips, len(b.Proxy.Requests()))
		if trips > most || (offset == 0 && trips == 0) {
			t.Errorf("page %d took %d round trips, want at most %d", offset, trips, most)
		}
	}
}

func TestRangeFromABucketIsOneRead(t *testing.T) {
	buckettest.Each(t, func(t *testing.T, b *buckettest.Bucket) {
		s := start(t, b.Upload(testtables.Copy(t, "blobs_v2"), "db"), withStore(b.Store()))
		url := s.blobURL("blobs_v2", largeRow, "blob")
		for _, part := range [][2]int{{0, 5000}, {40_000, 60_000}} {
			b.Proxy.Forget()
			get(t, url, "Range", fmt.Sprintf("bytes=%d-%d", part[0], part[1]-1)).
				want(t, http.StatusPartialContent).wantBody(t, pattern(0, part[1])[part[0]:])
			var reads []string
			for _, request := range b.Proxy.Requests() {
				if strings.HasSuffix(request.URL.Path, ".blob") {
					reads = append(reads, request.Header.Get("Range")+request.Header.Get("X-Ms-Range"))
				}
			}
			if want := fmt.Sprintf("bytes=%d-%d", part[0], part[1]-1); len(reads) != 1 || reads[0] != want {
				t.Errorf("reads %q, want one of %s", reads, want)
			}
		}
	})
}

func TestFailingStoreGivesNoWrongBytes(t *testing.T) {
	buckettest.EachAndHub(t, func(t *testing.T, b *buckettest.Bucket) {
		// With no room to cache, every request meets the store.
		s := start(t, b.Upload(testtables.Copy(t, "blobs_many", "blobs_v2"), "db"), withStore(b.Store()), func(s *setup) { s.catalog.CacheBytes = 1 })
		url := s.blobURL("blobs_v2", largeRow, "blob")
		content := pattern(0, 70_000)
		b.Proxy.Inject(buckettest.Flaky(10))
		var clients errgroup.Group
		clients.SetLimit(16)
		for i := range 48 {
			clients.Go(func() error {
				r, err := s.tryPost(fmt.Sprintf(thumbnailPage, i%20))
				if err != nil {
					return err
				}
				if count, err := rightPictures(r); err != nil || (count != 100 && r.code() != "UNAVAILABLE") {
					return fmt.Errorf("%d pictures (%w): %.300s", count, err, r.body)
				}
				r, err = try(t.Context(), http.MethodGet, url, "", "Range", fmt.Sprintf("bytes=%d-", i*1000))
				whole := r.status == http.StatusPartialContent && bytes.Equal(r.body, content[i*1000:])
				brokeOff := err != nil && bytes.HasPrefix(content[i*1000:], r.body)
				if !whole && !brokeOff && r.status != http.StatusServiceUnavailable {
					return fmt.Errorf("range %d: status %d, %d bytes", i, r.status, len(r.body))
				}
				return nil
			})
		}
		must(t, clients.Wait())
		faults := 0
		for _, request := range b.Proxy.Requests() {
			if request.Fault != buckettest.None {
				faults++
			}
		}
		if faults < 3 {
			t.Errorf("only %d requests failed", faults)
		}
		b.Proxy.Inject(nil)
		if count, err := rightPictures(s.query(thumbnailPage, 0)); count != 100 {
			t.Errorf("afterwards: %d pictures, %v", count, err)
		}
	})
}

func TestDeniedStoreIsNotGone(t *testing.T) {
	b := buckettest.Memory(t)
	s := start(t, b.Upload(testtables.Copy(t, "blobs_v2"), "db"), withStore(b.Store()))
	url := s.blobURL("blobs_v2", largeRow, "blob")
	b.Proxy.Inject(buckettest.Always(buckettest.Deny))
	get(t, url).want(t, http.StatusForbidden)
	b.Proxy.Inject(nil)
	get(t, url).want(t, http.StatusOK).wantBody(t, pattern(0, 70_000))
}

func TestOnlyWholeObjectsAreRedirected(t *testing.T) {
	redirect := func(s *setup) { s.Settings.RedirectBlobs = true }
	b := buckettest.Memory(t)
	s := start(t, b.Upload(testtables.Copy(t, "blobs_v2"), "db"), withStore(b.Store()), redirect)
	url := s.blobURL("blobs_v2", dedicatedRow, "blob")
	target := get(t, url).want(t, http.StatusTemporaryRedirect).header.Get("Location")
	if !strings.HasPrefix(target, b.Proxy.URL) {
		t.Fatalf("redirected to %s", target)
	}
	get(t, target).want(t, http.StatusOK).wantBody(t, pattern(0, 20_000))

	send(t, http.MethodHead, url).want(t, http.StatusOK, "Content-Length", "20000")
	get(t, s.field("blobs_v2", dedicatedRow, "blob", "url(length: 10)")).want(t, http.StatusOK).wantBody(t, pattern(0, 10))
	s.checkedBlob("blobs_v2", secondVideoRow, "blob")
	start(t, testtables.Dir(t), withStore(b.Store()), redirect).checkedBlob("blobs_v2", dedicatedRow, "blob")
}
