package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/server/blobs"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// server is the API, and the URLs that it signs, on a loopback port.
type server struct {
	testing.TB
	url     string
	handler *api.Handler
}

func serve(t testing.TB, database string, adjust ...func(*api.Config)) *server {
	t.Helper()
	return serveCatalog(t, must(catalog.New(database, catalog.Options{})), adjust...)
}

func serveFixtures(t testing.TB, adjust ...func(*api.Config)) *server {
	t.Helper()
	return serve(t, testtables.Dir(t), adjust...)
}

func serveCatalog(t testing.TB, tables *catalog.Catalog, adjust ...func(*api.Config)) *server {
	t.Helper()
	config := api.Config{Catalog: tables, Signer: must(signing.New()), Limits: api.DefaultLimits(), Version: "test"}
	config.BaseURL = func(r *http.Request) string { return "http://" + r.Host }
	for _, change := range adjust {
		change(&config)
	}
	s := &server{TB: t, handler: api.New(config)}
	mux := http.NewServeMux()
	mux.Handle(signing.BlobRoute, blobs.NewHandler(blobs.Config{Catalog: tables, Signer: config.Signer, Thumbnailer: picture.NewThumbnailer(picture.DefaultSettings())}))
	mux.Handle("/graphql", s.handler)
	mux.Handle("/graphql/typed", s.handler.Typed())
	listening := httptest.NewServer(mux)
	t.Cleanup(func() {
		listening.Close()
		_ = tables.Close()
	})
	s.url = listening.URL + "/graphql"
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type reply struct {
	testing.TB `json:"-"`
	status     int
	header     http.Header

	Data   json.RawMessage
	Errors []struct {
		Message    string
		Path       []any
		Extensions map[string]any
	}
	Extensions struct{ Cost *cost.Report }
}

func parseReply(t testing.TB, body []byte) *reply {
	t.Helper()
	r := &reply{TB: t}
	if err := json.Unmarshal(body, r); err != nil {
		t.Fatalf("%v in %.300s", err, body)
	}
	if r.Extensions.Cost == nil {
		t.Fatalf("no cost in %.300s", body)
	}
	return r
}

// request sends headers, given as names and values in turn.
func (s *server) request(method, url, body string, headers ...string) *http.Response {
	s.Helper()
	request := must(http.NewRequestWithContext(s.Context(), method, url, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return must(http.DefaultClient.Do(request))
}

func (s *server) send(method, url, body string, headers ...string) *reply {
	s.Helper()
	response := s.request(method, url, body, headers...)
	defer response.Body.Close()
	r := parseReply(s.TB, must(io.ReadAll(response.Body)))
	r.status, r.header = response.StatusCode, response.Header
	return r
}

// ask posts a query, and its variables as JSON text if it has any.
func (s *server) ask(query string, variables ...string) *reply {
	s.Helper()
	return s.send(http.MethodPost, s.url, requestBody(query, variables...))
}

func requestBody(query string, variables ...string) string {
	return fmt.Sprintf(`{"query": %s, "variables": %s}`, must(json.Marshal(query)), append(variables, "null")[0])
}

// on asks for a selection of one table, and returns a reply whose data is that table.
func (s *server) on(table, selection string) *reply {
	s.Helper()
	if !strings.HasPrefix(table, "name:") {
		table = "name: " + strconv.Quote(table)
	}
	r := s.ask("{ table(" + table + ") { " + selection + " } }")
	if r.Data != nil {
		r.Data = r.raw("table")
	}
	return r
}

func (s *server) download(url string) []byte {
	s.Helper()
	response := s.request(http.MethodGet, url, "")
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		s.Fatalf("status %d: %s", response.StatusCode, body)
	}
	return body
}

// raw follows a dotted path of keys and indexes into the data. "*" maps the rest over a list.
func (r *reply) raw(path string) json.RawMessage { return follow(r.Data, path) }

func follow(value json.RawMessage, path string) json.RawMessage {
	if path == "" || value == nil || string(value) == "null" {
		return value
	}
	key, rest, _ := strings.Cut(path, ".")
	if list := []json.RawMessage(nil); json.Unmarshal(value, &list) == nil {
		if key != "*" {
			return follow(list[must(strconv.Atoi(key))], rest)
		}
		for i := range list {
			list[i] = follow(list[i], rest)
		}
		return must(json.Marshal(list))
	}
	var object map[string]json.RawMessage
	_ = json.Unmarshal(value, &object)
	return follow(object[key], rest)
}

func get[T any](r *reply, path string) (value T) {
	r.Helper()
	if err := json.Unmarshal(r.raw(path), &value); err != nil {
		r.Fatalf("%s: %v; errors %v", path, err, r.Errors)
	}
	return value
}

// has compares the data at path with want, keys' order and numbers' spelling included.
func (r *reply) has(path, want string) *reply {
	r.Helper()
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(want)); err != nil {
		r.Fatal(err)
	}
	if got := r.raw(path); string(got) != compact.String() {
		r.Errorf("%s:\n got %.1500s\nwant %s\nerrors %.600s", path, got, &compact, fmt.Sprint(r.Errors))
	}
	return r
}

func (r *reply) succeeds() *reply {
	r.Helper()
	if len(r.Errors) > 0 {
		r.Fatalf("%d errors, the first %v", len(r.Errors), r.Errors[0])
	}
	return r
}

// fails checks that there are errors, and that each has the code and mentions every one of words.
func (r *reply) fails(code string, words ...string) *reply {
	r.Helper()
	if len(r.Errors) == 0 {
		r.Fatalf("no error, want %s; data %.300s", code, r.Data)
	}
	for _, e := range r.Errors {
		if e.Extensions["code"] != code {
			r.Fatalf("got %v, want %s", e, code)
		}
		for _, word := range words {
			if !strings.Contains(e.Message, word) {
				r.Fatalf("%q does not mention %q", e.Message, word)
			}
		}
	}
	return r
}

// exceeds checks that the errors name the flag.
func (r *reply) exceeds(flag string) *reply {
	r.Helper()
	if got := r.fails("LIMIT_EXCEEDED", "--"+flag).Errors[0].Extensions["limit"]; got != flag {
		r.Errorf("extensions.limit is %v, want %s", got, flag)
	}
	return r
}

func (r *reply) errorPaths(want string) *reply {
	r.Helper()
	var paths [][]any
	for _, e := range r.Errors {
		paths = append(paths, e.Path)
	}
	if got := fmt.Sprint(paths); got != want {
		r.Errorf("errors are at %s, want %s", got, want)
	}
	return r
}

func (r *reply) cost() cost.Report { return *r.Extensions.Cost }

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// repeat joins n copies of format, in which %[1]d is the copy's number.
func repeat(n int, format string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(format, "%[1]d", strconv.Itoa(i)) + " ")
	}
	return text.String()
}

// bucket serves a folder as a remote store, and counts the requests that reach it.
type bucket struct {
	local  lance.Store
	dir    string
	before func(ctx context.Context, location string) error // called for each read, if set

	bytes, sideFileReads atomic.Int64
}

const bucketURL = "s3://test"

func serveBucket(t testing.TB, dir string, before func(context.Context, string) error, adjust ...func(*api.Config)) (*server, *bucket) {
	t.Helper()
	reader := lance.NewReader(lance.Options{})
	t.Cleanup(func() { _ = reader.Close() })
	b := &bucket{local: reader.Store(), dir: must(lance.CleanLocation(dir)), before: before}
	return serveCatalog(t, must(catalog.New(bucketURL, catalog.Options{Remote: b})), adjust...), b
}

// The local store is given a context without the query's meter, which would count each read twice.

func (b *bucket) path(location string) string { return b.dir + strings.TrimPrefix(location, bucketURL) }

func (b *bucket) Stat(_ context.Context, location string) (lance.FileInfo, error) {
	info, err := b.local.Stat(context.Background(), b.path(location))
	info.Location = location
	return info, err
}

func (b *bucket) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	if b.before != nil {
		if err := b.before(ctx, location); err != nil {
			return nil, err
		}
	}
	if strings.HasSuffix(location, ".blob") {
		b.sideFileReads.Add(1)
	}
	file, err := b.local.Open(context.Background(), b.path(location), offset, length)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	b.bytes.Add(int64(len(data)))
	return io.NopCloser(bytes.NewReader(data)), err
}

func (b *bucket) List(_ context.Context, dir string, recursive bool) iter.Seq2[lance.FileInfo, error] {
	return func(yield func(lance.FileInfo, error) bool) {
		for info, err := range b.local.List(context.Background(), b.path(dir), recursive) {
			info.Location = bucketURL + strings.TrimPrefix(info.Location, b.dir)
			if !yield(info, err) {
				return
			}
		}
	}
}
