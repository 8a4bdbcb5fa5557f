package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func withMemory(bytes int64) func(*setup) {
	return func(s *setup) { s.Settings.MaxMemoryBytes = bytes }
}

// withOneSlot makes a request that keeps its slot fail every other.
func withOneSlot(s *setup) { s.Settings.MaxConcurrentQueries = 1 }

func queryBody(query string) string {
	body, _ := json.Marshal(map[string]string{"query": query})
	return string(body)
}

// answersSmallRequests asks for one row and for the health check.
func (s *running) answersSmallRequests(table string) {
	s.t.Helper()
	if got := s.query(`{ table(name: %q) { take(offsets: [0]) { offset } } }`, table).at("data.table.take.0.offset"); got != "0" {
		s.t.Errorf("the row's offset is %s", got)
	}
	get(s.t, s.URL()+"/healthz").want(s.t, http.StatusOK)
}

// unread starts a request, and leaves its body unread until it is closed.
func unread(t *testing.T, method, url, body string, headers ...string) *http.Response {
	t.Helper()
	response, err := begin(t.Context(), method, url, body, append(headers, "Content-Type", "application/json")...)
	must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		t.Fatalf("status %d", response.StatusCode)
	}
	return response
}

// queueBehindFullMemory shows that each of count requests waits for memory while small ones are answered, and that
// all of them then succeed within twice the budget.
func (s *running) queueBehindFullMemory(table string, count int, request func(i int) error) {
	s.t.Helper()
	release := fillMemory(s)
	var requests errgroup.Group
	var finished atomic.Int64
	for i := range count {
		requests.Go(func() error {
			defer finished.Add(1)
			return request(i)
		})
	}
	eventually(s.t, "a queue", func() bool { return s.account.Queued() >= int64(count) || finished.Load() > 0 })
	s.answersSmallRequests(table)
	if n := finished.Load(); n > 0 {
		s.t.Errorf("%d requests ended without waiting for memory", n)
	}
	for release(); finished.Load() < int64(count); {
		if s.answersSmallRequests(table); s.account.ReservedBytes() > 2*s.config.Settings.MaxMemoryBytes {
			s.t.Fatalf("%d bytes are reserved", s.account.ReservedBytes())
		}
	}
	must(s.t, requests.Wait())
	s.awaitIdle()
}

func TestUnreadRepliesStayReservedAndKeepNobodyWaiting(t *testing.T) {
	overHTTP := func(accept string) func(*testing.T, *running) func() error {
		return func(t *testing.T, s *running) func() error {
			body := unread(t, http.MethodPost, s.URL()+"/graphql", queryBody(largeQuery), "Accept", accept).Body
			_, err := io.CopyN(io.Discard, body, 1000)
			must(t, err)
			return body.Close
		}
	}
	overWebSocket := func(t *testing.T, s *running) func() error {
		conn, _, err := websocket.Dial(t.Context(), s.URL()+"/graphql", &websocket.DialOptions{Subprotocols: []string{"graphql-transport-ws"}}) //nolint:bodyclose // Dial does.
		must(t, err)
		must(t, conn.Write(t.Context(), websocket.MessageText, []byte(`{"type": "connection_init"}`)))
		_, _, err = conn.Read(t.Context())
		must(t, err)
		must(t, conn.Write(t.Context(), websocket.MessageText, []byte(`{"type": "subscribe", "id": "1", "payload": `+queryBody(largeQuery)+`}`)))
		_, _, err = conn.Reader(t.Context())
		must(t, err)
		return conn.CloseNow
	}
	for name, open := range map[string]func(*testing.T, *running) (leave func() error){
		"HTTP": overHTTP("application/json"), "server-sent events": overHTTP("text/event-stream"), "WebSocket": overWebSocket,
	} {
		t.Run(name, func(t *testing.T) {
			const replyBytes = 20 << 20
			budget := int64(128 << 20)
			if name == "WebSocket" { // Its transport holds several copies of a reply.
				budget *= 4
			}
			s := start(t, testtables.Dir(t), withLargeReplies, withOneSlot, withMemory(budget))
			clients := []func() error{open(t, s), open(t, s), open(t, s)}
			if held := s.account.ReservedBytes(); held < 3*replyBytes {
				t.Errorf("three replies of over %d bytes hold %d", replyBytes, held)
			}
			s.answersSmallRequests("items")
			for _, leave := range clients {
				_ = leave()
			}
			s.awaitIdle()
		})
	}
}

func TestPictureDecodesWaitForMemory(t *testing.T) {
	database := testtables.Copy(t, "blobs_external")
	objects, _ := filepath.Glob(database + "/blobs_external.lance/media/*.png")
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray16(image.Rect(0, 0, 2000, 1500))))
	must(t, os.WriteFile(objects[0], picture.Bytes(), 0o600))
	thumbnail := func(s *running, side int) string {
		return s.field("blobs_external", 0, "blob", fmt.Sprintf("thumbnailUrl(size: %d)", side))
	}

	s := start(t, database, withMemory(8<<20))
	urls := []string{thumbnail(s, 30), thumbnail(s, 31), thumbnail(s, 32), thumbnail(s, 33)}
	s.queueBehindFullMemory("blobs_external", len(urls), func(i int) error { return fetch(t.Context(), urls[i], 100) })

	tiny := start(t, database, withMemory(4<<20))
	if r := get(t, thumbnail(tiny, 30)); r.code() != "LIMIT_EXCEEDED" || r.at("errors.0.extensions.limit") != "max-memory-bytes" {
		t.Errorf("a picture that is larger than the budget: %s", r.body)
	}
	tiny.awaitIdle()
}

func fetch(ctx context.Context, url string, leastBytes int) error {
	r, err := try(ctx, http.MethodGet, url, "")
	if err == nil && (r.status != http.StatusOK || len(r.body) < leastBytes) {
		return fmt.Errorf("status %d, with %d bytes: %.300q", r.status, len(r.body), r.body)
	}
	return err
}

func TestLargeBodiesWaitBeforeTheyAreRead(t *testing.T) {
	s := start(t, testtables.Dir(t), func(s *setup) { s.Settings.QueueTimeout = time.Millisecond })
	padded := queryBody(listTables + strings.Repeat(" ", 100_000))
	inChunks := func(body string) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL()+"/graphql", io.MultiReader(strings.NewReader(body)))
		must(t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := client.Do(request)
		must(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	release, err := s.account.Body(t.Context(), s.config.Settings.MaxMemoryBytes)
	must(t, err)
	s.post(listTables+strings.Repeat(" ", 100_000)).want(t, http.StatusServiceUnavailable, "Retry-After", "1")
	if large, small := inChunks(padded), inChunks(queryBody(listTables)); large != http.StatusServiceUnavailable || small != http.StatusOK {
		t.Errorf("in chunks, a large body got %d and a small one %d", large, small)
	}
	s.answersSmallRequests("items")
	release()
	if status := inChunks(padded); status != http.StatusOK {
		t.Errorf("with room, a large body got %d", status)
	}
	s.awaitIdle()
}

const writeLargeTables = `
import os, sys, lance, pyarrow as pa
lance.write_dataset(pa.table({"id": range(6000), "text": [os.urandom(2500).hex() for _ in range(6000)]}), sys.argv[1] + "/articles.lance")
values = pa.array([os.urandom(5_000_000).hex().encode()], pa.large_binary())
lance.write_dataset(pa.table({"value": values}), sys.argv[1] + "/values.lance", data_storage_version="2.2")
blobs = pa.table([lance.blob_array([os.urandom(20_000)] * 3000)], schema=pa.schema([lance.blob_field("blob")]))
lance.write_dataset(blobs, sys.argv[1] + "/blobs.lance", data_storage_version="2.2")
`

func TestOverloadsOfLargeTables(t *testing.T) {
	const tableBytes, valueBytes = 30_000_000, 10_000_000
	database := t.TempDir()
	testtables.Python(t, writeLargeTables, database)
	exportURL := func(s *running, i int) string {
		order := []string{"", `(orderBy: [{column: "id", descending: true}])`}[i%2]
		return s.query(`{ table(name: "articles") { exportUrl%s } }`, order).at("data.table.exportUrl")
	}

	t.Run("scans", func(t *testing.T) {
		s := start(t, database, withMemory(64<<20), func(s *setup) { s.Settings.MaxConcurrentQueries = 8 })
		s.queueBehindFullMemory("articles", 24, func(i int) error {
			r, err := s.tryPost(fmt.Sprintf(`{ table(name: "articles") { rows(first: 0, where: "text NOT LIKE '%%x%d%%'") { totalCount } } }`, i))
			if err == nil && r.at("data.table.rows.totalCount") != "6000" {
				return fmt.Errorf("status %d: %s", r.status, r.body)
			}
			return err
		})
	})

	t.Run("exports", func(t *testing.T) {
		s := start(t, database, withMemory(64<<20))
		urls := []string{exportURL(s, 0), exportURL(s, 1)}
		s.queueBehindFullMemory("articles", 8, func(i int) error { return fetch(t.Context(), urls[i%2], tableBytes) })
	})

	t.Run("an export of more blob bytes than the budget", func(t *testing.T) {
		s := start(t, database, withMemory(32<<20))
		must(t, fetch(t.Context(), s.query(`{ table(name: "blobs") { exportUrl(blobs: BYTES) } }`).at("data.table.exportUrl"), 60_000_000))
		s.awaitIdle()
	})

	t.Run("an export that is midway outwaits the queue timeout", func(t *testing.T) {
		s := start(t, database, func(s *setup) { s.Settings.QueueTimeout = time.Millisecond })
		body := unread(t, http.MethodGet, exportURL(s, 0), "").Body
		begun, err := io.CopyN(io.Discard, body, 1<<20)
		must(t, err)
		release := takeMemory(s)
		go func() {
			for s.account.Queued() == 0 && t.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(50 * time.Millisecond)
			release()
		}()
		if rest, err := io.Copy(io.Discard, body); err != nil || begun+rest < tableBytes {
			t.Errorf("the export gave %d bytes: %v", begun+rest, err)
		}
		s.awaitIdle()
	})

	t.Run("slow downloads", func(t *testing.T) {
		s := start(t, database, withOneSlot)
		url := s.blobURL("values", 0, "value")
		var downloads []*http.Response
		for range 110 {
			downloads = append(downloads, unread(t, http.MethodGet, url, ""))
		}
		if held := s.account.ReservedBytes(); held > 110*valueBytes/2 {
			t.Errorf("110 downloads hold %d bytes", held)
		}
		s.answersSmallRequests("values")
		get(t, url, "Range", "bytes=9000000-9000999").want(t, http.StatusPartialContent, "Content-Length", "1000")
		for _, download := range downloads {
			_ = download.Body.Close()
		}
		s.awaitIdle()
	})
}
