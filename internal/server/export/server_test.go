package export

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/server/blobs"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// tinyLimits split every batch and take, which must change no answer.
var tinyLimits = batchLimits{batchRows: 3, batchBlobs: 2, batchBlobBytes: 3000, takeBytes: 512}

type server struct {
	*Handler
	base string
	// finished receives once for each request that has left the handler.
	finished chan struct{}
}

func serve(t testing.TB, database string, l batchLimits) *server {
	t.Helper()
	tables, err := catalog.New(database, catalog.Options{})
	must(t, err)
	signer, err := signing.New("a key that is long enough for the tests")
	must(t, err)
	s := &server{
		Handler:  &Handler{Catalog: tables, Signer: signer, Limits: limits.Default(), Logger: slog.New(slog.DiscardHandler), limits: l},
		finished: make(chan struct{}, 1),
	}
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			select {
			case s.finished <- struct{}{}:
			default:
			}
		}()
		switch {
		case r.URL.Path == PostRoute:
			s.ServePost(w, r)
		case strings.HasPrefix(r.URL.Path, signing.BlobRoute):
			blobs.NewHandler(blobs.Config{Catalog: s.Catalog, Signer: s.Signer}).ServeHTTP(w, r)
		default:
			s.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		listening.Close()
		must(t, tables.Close())
	})
	s.base = listening.URL
	s.BaseURL = func(*http.Request) string { return s.base }
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *server) table(t testing.TB, name string) *lance.Table {
	t.Helper()
	table, err := s.Catalog.Open(t.Context(), name, lance.At{})
	must(t, err)
	return table
}

func (s *server) sign(t testing.TB, name string, r query.ExportRequest, expires time.Time) (string, error) {
	t.Helper()
	view, err := query.Begin(query.Config{Catalog: s.Catalog, Limits: limits.Default()}, role.User{}).Open(t.Context(), name, lance.At{})
	must(t, err)
	if _, err := view.Export(t.Context(), r); err != nil {
		return "", err
	}
	encoded, err := json.Marshal(r)
	must(t, err)
	return s.Signer.ExportURL(s.base, signing.ExportClaim{Snapshot: view.Snapshot, Query: encoded, Expires: expires})
}

func (s *server) url(t testing.TB, name string, r query.ExportRequest) string {
	t.Helper()
	url, err := s.sign(t, name, r, time.Now().Add(time.Hour))
	must(t, err)
	return url
}

func request(t testing.TB, method, url string) *http.Response {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	must(t, err)
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func download(t testing.TB, url string) []byte {
	t.Helper()
	response := request(t, http.MethodGet, url)
	body, err := io.ReadAll(response.Body)
	must(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("status %d: %s", response.StatusCode, body)
	}
	return body
}

// export reads a whole export with arrow-go, as one batch, and counts the batches that it came in.
func (s *server) export(t *testing.T, name string, r query.ExportRequest) (arrow.RecordBatch, int) {
	t.Helper()
	reader, err := ipc.NewReader(bytes.NewReader(download(t, s.url(t, name, r))))
	must(t, err)
	parts := make([][]arrow.Array, reader.Schema().NumFields())
	for i, field := range reader.Schema().Fields() {
		parts[i] = append(parts[i], array.NewBuilder(memory.DefaultAllocator, field.Type).NewArray())
	}
	batches := 0
	for ; reader.Next(); batches++ {
		for i, column := range reader.RecordBatch().Columns() {
			column.Retain()
			parts[i] = append(parts[i], column)
		}
	}
	must(t, reader.Err())
	columns := make([]arrow.Array, len(parts))
	for i := range columns {
		columns[i], err = array.Concatenate(parts[i], memory.DefaultAllocator)
		must(t, err)
	}
	return array.NewRecordBatch(reader.Schema(), columns, int64(columns[0].Len())), batches
}
