package server

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// fillMemory takes so much that no large request can start.
func fillMemory(s *running) (release func()) {
	s.t.Helper()
	s.awaitIdle()
	return takeMemory(s)
}

func takeMemory(s *running) (release func()) {
	s.t.Helper()
	first, second := s.account.Download(), s.account.Download()
	must(s.t, first.Reserve(s.t.Context(), s.config.Settings.MaxMemoryBytes/2))
	must(s.t, second.Reserve(s.t.Context(), s.config.Settings.MaxMemoryBytes))
	return func() {
		first.Close()
		second.Close()
	}
}

func (s *running) awaitIdle() {
	s.t.Helper()
	eventually(s.t, "an idle server", func() bool { return s.account.ReservedBytes() == 0 && s.account.Queued() == 0 })
}

// largeQuery has a reply of over 20 MB, under withLargeReplies.
var largeQuery = `{ table(name: "blobs_v2") { take(offsets: [` + strings.Repeat("10 ", 300) +
	`]) { blob(column: "blob") { ... on InlineMedia { base64 } } } } }`

func withLargeReplies(s *setup) { s.Limits.InlineMaxBytes = 1 << 20 }

func TestALargeQueryWaitsForMemory(t *testing.T) {
	s := start(t, testtables.Dir(t), withLargeReplies, func(s *setup) { s.Settings.MaxConcurrentQueries = 1 })
	release := fillMemory(s)
	answered := make(chan reply)
	go func() {
		r, _ := s.tryPost(largeQuery)
		answered <- r
	}()
	eventually(t, "a queued query", func() bool { return s.account.Queued() > 0 })
	s.query(listTables)
	release()
	if r := (<-answered).want(t, http.StatusOK); len(r.body) < 20<<20 {
		t.Errorf("%.300s", r.body)
	}
	s.awaitIdle()
}

func TestALargeQueryThatWaitsTooLongIs503(t *testing.T) {
	s := start(t, testtables.Dir(t), withLargeReplies, func(s *setup) { s.Settings.QueueTimeout = time.Millisecond })
	blob := s.blobURL("blobs_v2", largeRow, "blob")
	release := fillMemory(s)
	r := s.post(largeQuery).want(t, http.StatusServiceUnavailable, "Retry-After", "1")
	if r.code() != "UNAVAILABLE" || r.at("errors.0.extensions.limit") != "max-memory-bytes" {
		t.Errorf("%s", r.body)
	}
	get(t, blob).want(t, http.StatusOK)
	get(t, s.URL()+"/healthz").want(t, http.StatusOK)
	s.query(listTables)
	release()
	s.awaitIdle()
}

// largeBlob serves an object that is far larger than a socket's buffers.
func largeBlob(t *testing.T, changes ...func(*setup)) (s *running, url string, content []byte) {
	t.Helper()
	database := testtables.Copy(t, "blobs_external")
	objects, _ := filepath.Glob(database + "/blobs_external.lance/media/*.png")
	content = pattern(0, 48<<20)
	must(t, os.WriteFile(objects[0], content, 0o600))
	s = start(t, database, changes...)
	return s, s.blobURL("blobs_external", 0, "blob"), content
}

func beginDownload(t *testing.T, url string) io.Reader {
	t.Helper()
	response, err := begin(t.Context(), http.MethodGet, url, "")
	must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func TestStalledClientIsDropped(t *testing.T) {
	s, url, _ := largeBlob(t, func(s *setup) { s.Settings.ClientTimeout = 400 * time.Millisecond })
	body := beginDownload(t, url)
	eventually(t, "the end of the download", func() bool {
		r, _ := try(t.Context(), http.MethodGet, s.URL()+"/metrics", "")
		return bytes.Contains(r.body, []byte(`lanceql_http_requests_in_flight{route="blobs"} 0`))
	})
	if _, err := io.Copy(io.Discard, body); err == nil {
		t.Error("a download that was cut off looked whole")
	}

	for _, half := range []string{"GET / HT", "POST /graphql HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{"} {
		conn, err := net.DialTCP("tcp", nil, s.address())
		must(t, err)
		_, err = io.WriteString(conn, half)
		must(t, errors.Join(err, conn.SetDeadline(time.Now().Add(30*time.Second))))
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%q held its connection", half)
		}
		must(t, conn.Close())
	}
}

func TestSlowDownloadIsNotCutOff(t *testing.T) {
	_, url, content := largeBlob(t, func(s *setup) { s.Settings.ClientTimeout = time.Second })
	body := beginDownload(t, url)
	var received bytes.Buffer
	for range 24 { // longer than the timeout in all, and at no point
		_, err := io.CopyN(&received, body, 512<<10)
		must(t, err)
		time.Sleep(100 * time.Millisecond)
	}
	_, err := io.Copy(&received, body)
	must(t, err)
	reply{body: received.Bytes()}.wantBody(t, content)
}

// A copy through the server's memory would take a write for every 32 KiB. sendfile takes one for each time that the
// socket has room.
func TestLocalFilesGoBySendfile(t *testing.T) {
	writeCalls := func() int {
		counters, err := os.ReadFile("/proc/self/io")
		if err != nil {
			t.Skip("needs Linux's I/O accounting")
		}
		calls, _ := strconv.Atoi(string(regexp.MustCompile(`syscw: (\d+)`).FindSubmatch(counters)[1]))
		return calls
	}
	_, url, content := largeBlob(t, withToken)
	for _, asked := range []string{"bytes=1-", "bytes=0-20000000,20000009-"} {
		before := writeCalls()
		get(t, url, "Range", asked, "Origin", "http://localhost", "Accept-Encoding", "gzip").want(t, http.StatusPartialContent)
		if calls, copying := writeCalls()-before, len(content)/(32<<10); calls > copying/2 {
			t.Errorf("%s took %d writes, and a copy takes %d", asked, calls, copying)
		}
	}
}

func TestShutdownFinishesDownloadsAndEndsSubscriptions(t *testing.T) {
	s, url, content := largeBlob(t)
	download := beginDownload(t, url)
	events, err := begin(t.Context(), http.MethodPost, s.URL()+"/graphql", `{"query": "subscription { tableChanged(name: \"blobs_external\") { version } }"}`,
		"Content-Type", "application/json", "Accept", "text/event-stream")
	must(t, err)
	defer events.Body.Close()

	go s.stop()
	_, err = io.Copy(io.Discard, events.Body)
	must(t, err)
	eventually(t, "a closed port", func() bool {
		_, err := try(t.Context(), http.MethodGet, s.URL()+"/healthz", "")
		return err != nil
	})
	received, err := io.ReadAll(download)
	must(t, err)
	reply{body: received}.wantBody(t, content)
}

func TestShutdownDoesNotWaitForEver(t *testing.T) {
	s, url, _ := largeBlob(t, func(s *setup) { s.Settings.ShutdownTimeout = 10 * time.Millisecond })
	download := beginDownload(t, url)
	s.stop()
	if _, err := io.Copy(io.Discard, download); err == nil {
		t.Error("the download outlived the server")
	}
}

func TestPanicIsAnInternalError(t *testing.T) {
	s := start(t, testtables.Dir(t))
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	s.routes.health.handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("/a/server/path") })
	recorded := httptest.NewRecorder()
	s.ServeHTTP(recorded, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/healthz", nil))
	r := reply{recorded.Code, recorded.Header(), recorded.Body.Bytes()}.want(t, http.StatusInternalServerError)
	if r.code() != "INTERNAL" || strings.Contains(string(r.body), "/a/server/path") {
		t.Errorf("%s", r.body)
	}
}
