package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/bucket"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/server/api"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setup is what a test may change before its server starts.
type setup struct {
	Config
	catalog    catalog.Options
	configFile string
}

func withKeys(keys ...string) func(*setup) { return func(s *setup) { s.URLs.SigningKey = keys } }

func withStore(store *bucket.Store) func(*setup) {
	return func(s *setup) { s.catalog.Remote, s.Presigner = store, store }
}

// running is a real server on a loopback port.
type running struct {
	*Server
	t testing.TB
	// stop shuts it down, and waits.
	stop func()
}

func defaultSettings() Settings {
	return Settings{
		Listen: "127.0.0.1:0", MaxMemoryBytes: 1 << 30, MaxConcurrentQueries: 128, MaxConcurrentExports: 8, Compress: "auto",
		QueueTimeout: 30 * time.Second, ClientTimeout: 30 * time.Second, ShutdownTimeout: 30 * time.Second,
	}
}

func start(t testing.TB, path string, changes ...func(*setup)) *running {
	t.Helper()
	s := setup{Config: Config{Settings: defaultSettings(), Limits: api.DefaultLimits(), Thumbnails: picture.DefaultSettings(), Version: "test"}}
	for _, change := range changes {
		change(&s)
	}
	var err error
	s.Catalog, err = catalog.New(path, s.catalog)
	must(t, err)
	_, err = s.Catalog.Names(t.Context()) // as `lanceql serve` does
	must(t, err)
	if s.configFile != "" {
		settings, err := config.Load(s.configFile)
		must(t, err)
		s.Roles, err = role.Load(t.Context(), s.Catalog, settings)
		must(t, err)
		s.Typed, err = api.NewRegistry(t.Context(), s.Catalog, settings, s.Roles)
		must(t, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	server, err := Listen(ctx, s.Config)
	must(t, err)
	done := make(chan error, 1)
	go func() { done <- server.Serve(ctx) }()
	stop := sync.OnceFunc(func() {
		client.CloseIdleConnections()
		cancel()
		if err := cmp.Or(<-done, s.Catalog.Close()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return &running{server, t, stop}
}

var client = &http.Client{
	Transport:     &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 32},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// begin takes headers as name, value, name, value.
func begin(ctx context.Context, method, url, body string, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return client.Do(request)
}

func try(ctx context.Context, method, url, body string, headers ...string) (reply, error) {
	response, err := begin(ctx, method, url, body, headers...)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, content}, err
}

func send(t testing.TB, method, url string, headers ...string) reply {
	t.Helper()
	r, err := try(t.Context(), method, url, "", headers...)
	must(t, err)
	return r
}

func get(t testing.TB, url string, headers ...string) reply {
	t.Helper()
	return send(t, http.MethodGet, url, headers...)
}

// want checks the status, and headers given as name, value, name, value.
func (r reply) want(t testing.TB, status int, headers ...string) reply {
	t.Helper()
	if r.status != status {
		t.Fatalf("status %d, want %d: %.300q", r.status, status, r.body)
	}
	for i := 0; i < len(headers); i += 2 {
		if got := r.header.Get(headers[i]); got != headers[i+1] {
			t.Errorf("%s: %q, want %q", headers[i], got, headers[i+1])
		}
	}
	return r
}

func (r reply) wantBody(t testing.TB, want []byte) {
	t.Helper()
	if !bytes.Equal(r.body, want) {
		t.Errorf("got %d bytes, %.40q; want %d, %.40q", len(r.body), r.body, len(want), want)
	}
}

// at follows a dotted path through a JSON body, and prints what it finds: "<nil>" for nothing.
func (r reply) at(path string) string {
	var node any
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.UseNumber()
	_ = decoder.Decode(&node)
	for step := range strings.SplitSeq(path, ".") {
		object, _ := node.(map[string]any)
		list, _ := node.([]any)
		node = object[step]
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			node = list[i]
		}
	}
	return fmt.Sprint(node)
}

func (r reply) code() string { return r.at("errors.0.extensions.code") }

func (s *running) tryPost(query string, headers ...string) (reply, error) {
	body, err := json.Marshal(map[string]string{"query": query})
	if err != nil {
		return reply{}, err
	}
	return try(s.t.Context(), http.MethodPost, s.URL()+"/graphql", string(body), append(headers, "Content-Type", "application/json")...)
}

func (s *running) post(query string, headers ...string) reply {
	s.t.Helper()
	r, err := s.tryPost(query, headers...)
	must(s.t, err)
	return r
}

// query must succeed. It carries the token, if there is one.
func (s *running) query(format string, args ...any) reply {
	s.t.Helper()
	r := s.post(fmt.Sprintf(format, args...), "Authorization", "Bearer "+s.config.Settings.Token)
	if r.status != http.StatusOK || r.at("errors") != "<nil>" {
		s.t.Fatalf("status %d: %.600s", r.status, r.body)
	}
	return r
}

// field selects one field of a Media, such as "url(download: true)".
func (s *running) field(table string, offset int, column, field string) string {
	s.t.Helper()
	return s.query(`{ table(name: %q) { take(offsets: [%d]) { blob(column: %q) { ... on Media { it: %s } } } } }`,
		table, offset, column, field).at("data.table.take.0.blob.it")
}

func (s *running) blobURL(table string, offset int, column string) string {
	s.t.Helper()
	return s.field(table, offset, column, "url")
}

// checkedBlob downloads a value, and checks it against the digest that the writer put beside it.
func (s *running) checkedBlob(table string, offset int, column string) (url string, content []byte) {
	s.t.Helper()
	url = s.blobURL(table, offset, column)
	content = get(s.t, url).want(s.t, http.StatusOK).body
	want := s.query(`{ table(name: %q) { take(offsets: [%d]) { string(column: "sha256") } } }`, table, offset).at("data.table.take.0.string")
	if digest(content) != want {
		s.t.Fatalf("row %d of %s has the wrong bytes", offset, table)
	}
	return url, content
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// pattern is the content that testdata/README.md describes.
func pattern(start, length int) []byte {
	content := make([]byte, length)
	for i := range content {
		content[i] = byte((start + i) % 251)
	}
	return content
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}
