package export

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func discard(t testing.TB, url string) int64 {
	t.Helper()
	size, err := io.Copy(io.Discard, request(t, http.MethodGet, url).Body)
	must(t, err)
	return size
}

func wantError(t *testing.T, url string, status int, says string) {
	t.Helper()
	response := request(t, http.MethodGet, url)
	body, err := io.ReadAll(response.Body)
	must(t, err)
	if response.StatusCode != status || !strings.Contains(string(body), says) || response.Header.Get("Content-Disposition") != "" {
		t.Errorf("got %d %.200q, want %d saying %q", response.StatusCode, body, status, says)
	}
}

func TestHeadersAndMethods(t *testing.T) {
	url := serve(t, testtables.Dir(t), defaultLimits).url(t, "history", query.ExportRequest{})
	for _, method := range []string{http.MethodGet, http.MethodHead} {
		header := request(t, method, url).Header
		if header.Get("Content-Type") != "application/vnd.apache.arrow.stream" || header.Get("Content-Disposition") != "attachment; filename=history-v4.arrows" {
			t.Errorf("%s: %v", method, header)
		}
	}
	if status := request(t, http.MethodPost, url).StatusCode; status != http.StatusMethodNotAllowed {
		t.Errorf("POST: %d", status)
	}
}

func TestChangedAndExpiredURLsAreForbidden(t *testing.T) {
	s := serve(t, testtables.Dir(t), defaultLimits)
	url := s.url(t, "items", query.ExportRequest{Where: "id < 3"})
	middle := len(url) - 30
	wantError(t, url[:middle]+"AAAA"+url[middle+4:], http.StatusForbidden, "FORBIDDEN")
	expired, err := s.sign(t, "items", query.ExportRequest{}, time.Now().Add(-time.Minute))
	must(t, err)
	wantError(t, expired, http.StatusForbidden, "expired")
}

func TestAURLKeepsItsVersionUntilThatIsGone(t *testing.T) {
	database := testtables.Copy(t, "lifecycle_before", "lifecycle_compacted", "lifecycle_cleaned", "items")
	s := serve(t, database, defaultLimits)
	url := s.url(t, "lifecycle_before", query.ExportRequest{Blobs: query.BlobBytes})
	original := download(t, url)
	become := func(name string) {
		location := filepath.Join(database, "lifecycle_before.lance")
		must(t, os.Rename(location, filepath.Join(database, "before "+name)))
		must(t, os.Rename(filepath.Join(database, name+".lance"), location))
	}
	become("lifecycle_compacted")
	if !bytes.Equal(download(t, url), original) {
		t.Error("a later commit changed the export")
	}
	become("lifecycle_cleaned")
	wantError(t, url, http.StatusGone, "GONE")
	become("items")
	wantError(t, url, http.StatusGone, "GONE")
}

// brokenExport is a URL whose last fragment has lost its file, after more than a buffer's worth has been sent.
func brokenExport(t *testing.T, format query.ExportFormat) string {
	t.Helper()
	l := defaultLimits
	l.batchRows = 1
	s := serve(t, testtables.Copy(t, "items"), l)
	must(t, os.Remove(s.table(t, "items").Fragments()[2].Files[0].Location))
	wantError(t, s.url(t, "items", query.ExportRequest{Where: "id = 299", Format: format}), http.StatusInternalServerError, "CORRUPT")
	return s.url(t, "items", query.ExportRequest{Format: format})
}

func TestAFailureMidwayBreaksTheConnectionAndTheStream(t *testing.T) {
	response := request(t, http.MethodGet, brokenExport(t, query.Arrow))
	received, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("status %d, then %v", response.StatusCode, err)
	}
	reader, err := ipc.NewReader(bytes.NewReader(received))
	must(t, err)
	rows := 0
	for reader.Next() {
		rows++
	}
	if rows != 200 || reader.Err() == nil || !bytes.Contains(received, []byte("export failed: ")) {
		t.Errorf("what arrived reads as %d rows, then %v", rows, reader.Err())
	}
}

func TestPyarrowRaisesOnAFailureMidway(t *testing.T) {
	testtables.Interpreter(t)
	whole := serve(t, testtables.Dir(t), tinyLimits).url(t, "deletions", query.ExportRequest{})
	testtables.Python(t, `
import http.client, sys, urllib.request, pyarrow as pa, pytest
with pytest.raises((http.client.IncompleteRead, OSError, pa.ArrowInvalid)):
    pa.ipc.open_stream(urllib.request.urlopen(sys.argv[1])).read_all()

# What a download that ignored the error has saved.
with pytest.raises(http.client.IncompleteRead) as failure:
    urllib.request.urlopen(sys.argv[1]).read()
with pytest.raises((OSError, pa.ArrowInvalid)):
    pa.ipc.open_stream(failure.value.partial).read_all()

# What a server that was killed between two batches has sent.
whole = urllib.request.urlopen(sys.argv[2]).read()
source = pa.BufferReader(whole)
pa.ipc.open_stream(source).read_next_batch()
with pytest.raises((OSError, pa.ArrowInvalid)):
    pa.ipc.open_stream(whole[: source.tell() + 4]).read_all()`, brokenExport(t, query.Arrow), whole)
}

func TestADisconnectStopsTheExportAndFreesItsSlot(t *testing.T) {
	s := serve(t, largeBlobs(t), defaultLimits)
	s.MaxExports, s.maxWait = 1, 50*time.Millisecond
	small := s.url(t, "t", query.ExportRequest{})
	stalled := request(t, http.MethodGet, s.url(t, "t", query.ExportRequest{Blobs: query.BlobBytes}))
	wantError(t, small, http.StatusServiceUnavailable, "limit of 1")
	<-s.finished

	must(t, stalled.Body.Close())
	<-s.finished
	download(t, small)
}
