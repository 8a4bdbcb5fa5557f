package server

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

const (
	token      = "token-of-this-test"
	listTables = `{ tables { name } }`
)

func withToken(s *setup) { s.Settings.Token = token }

func TestForeignHostsAreRefused(t *testing.T) {
	s := start(t, testtables.Dir(t), func(s *setup) { s.Settings.AllowHost = []string{"Data.Example.org", "*.tunnel.example"} })
	for host, status := range map[string]int{
		"localhost:1": 200, "LOCALHOST.": 200, "app.localhost": 200, "[::1]:8": 200, "127.0.0.2": 200, "data.example.org:80": 200, "a.tunnel.example": 200,
		"evil.example": 403, "localhost.evil.example": 403, "127.0.0.1.evil.example": 403, "notlocalhost": 403, "192.0.2.1": 403, "xtunnel.example": 403,
	} {
		if r := s.post(listTables, "Host", host); r.status != status {
			t.Errorf("Host %s: %d", host, r.status)
		}
	}
}

func TestHostsBeyondLoopback(t *testing.T) {
	open, err := newAccess(&Settings{}, nil, nil, false)
	must(t, err)
	must(t, open.checkHost("lanceql.internal:8080"))
	named, err := newAccess(&Settings{AllowHost: []string{"a.example"}}, nil, nil, false)
	must(t, err)
	must(t, named.checkHost("192.0.2.1:8080"))
	if named.checkHost("b.example") == nil {
		t.Error("--allow-host confines nothing")
	}
}

func TestListeningBeyondLoopbackNeedsAWord(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if _, err := listen(t.Context(), &Settings{Listen: address}, true); err == nil || !strings.Contains(err.Error(), "--allow-unauthenticated") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestCORS(t *testing.T) {
	s := start(t, testtables.Dir(t), withToken, func(s *setup) {
		s.Settings.CORSOrigin = []string{"HTTPS://App.example.com:443/", "https://*.preview.example"}
	})
	for origin, allowed := range map[string]bool{
		"http://localhost:5173": true, "https://127.0.0.1": true, "http://[::1]:3000": true, "https://app.example.com": true, "https://a.preview.example": true,
		"https://evil.example": false, "null": false, "http://localhost.evil.example": false, "http://app.example.com": false, "https://apreview.example": false,
	} {
		want := map[bool]string{true: origin}[allowed]
		send(t, http.MethodOptions, s.URL()+"/graphql", "Origin", origin, "Access-Control-Request-Method", "POST",
			"Access-Control-Request-Headers", "authorization,content-type").want(t, http.StatusNoContent, "Access-Control-Allow-Origin", want)
		s.post(listTables, "Origin", origin).want(t, http.StatusUnauthorized, "Access-Control-Allow-Origin", want)
		if status := upgrade(t, s, "Origin", origin); (status == http.StatusSwitchingProtocols) != allowed {
			t.Errorf("a WebSocket from %s: %d", origin, status)
		}
	}
}

func upgrade(t *testing.T, s *running, headers ...string) int {
	t.Helper()
	response, err := begin(t.Context(), http.MethodGet, s.URL()+"/graphql", "", append(headers, "Connection", "Upgrade", "Upgrade", "websocket",
		"Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==", "Sec-WebSocket-Protocol", "graphql-transport-ws")...)
	must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestTokenGuardsDataButNotSignedURLs(t *testing.T) {
	s := start(t, testtables.Dir(t), withToken)
	byGet := s.URL() + "/graphql?query=" + url.QueryEscape(listTables)
	for _, header := range []string{"", "Bearer", "Bearer wrong", token, "Basic " + token, "Bearer " + token + "x"} {
		for _, r := range []reply{
			s.post(listTables, "Authorization", header),
			s.post(listTables, "Authorization", header, "Upgrade", "websocket", "Connection", "Upgrade"),
			s.post(`subscription { tableChanged(name: "items") { version } }`, "Authorization", header, "Accept", "text/event-stream"),
			get(t, byGet, "Authorization", header),
			get(t, s.URL()+"/metrics", "Authorization", header),
		} {
			if r.want(t, http.StatusUnauthorized, "WWW-Authenticate", `Bearer realm="lanceql"`).code() != "UNAUTHENTICATED" {
				t.Errorf("%q: %s", header, r.body)
			}
		}
	}
	if r := get(t, byGet, "Upgrade", "websocket"); bytes.Contains(r.body, []byte("items")) {
		t.Errorf("half an upgrade got round the token: %s", r.body)
	}
	get(t, byGet, "Authorization", "bearer "+token).want(t, http.StatusOK)
	get(t, s.URL()+"/metrics", "Authorization", "Bearer "+token).want(t, http.StatusOK)
	export := s.query(`{ table(name: "items") { exportUrl } }`).at("data.table.exportUrl")
	for _, open := range []string{s.blobURL("png_v2", 0, "image"), export, s.URL() + "/healthz", s.URL() + "/", s.URL() + "/playground"} {
		get(t, open).want(t, http.StatusOK)
	}
}

func TestPublicURLWithAPathPrefix(t *testing.T) {
	for _, prefix := range []string{"/team/lance", "/blobs", "/graphql"} {
		s := start(t, testtables.Dir(t), func(s *setup) { s.URLs.PublicURL = "https://data.example.com" + prefix + "/" })
		path, ok := strings.CutPrefix(s.blobURL("png_v2", 0, "image"), "https://data.example.com"+prefix)
		if !ok {
			t.Fatalf("url = %s", path)
		}
		for _, kept := range []string{"", prefix} { // a proxy may or may not take the prefix off
			for _, route := range []string{path, "/", "/healthz", "/graphql?query=" + url.QueryEscape(listTables)} {
				get(t, s.URL()+kept+route, "Host", "data.example.com").want(t, http.StatusOK)
			}
		}
		if prefix == "/team/lance" {
			get(t, s.URL()+prefix).want(t, http.StatusTemporaryRedirect, "Location", "lance/")
			get(t, s.URL()+prefix+"x/healthz").want(t, http.StatusNotFound)
		}
	}
}

func TestURLsFollowTheHostButNoForwardedHeader(t *testing.T) {
	r := start(t, testtables.Dir(t)).post(`{ table(name: "items") { exportUrl } }`, "Host", "localhost:9", "X-Forwarded-Host", "evil.example")
	if url := r.at("data.table.exportUrl"); !strings.HasPrefix(url, "http://localhost:9/exports/") {
		t.Error(url)
	}
}

func TestSecretsNeverReachTheLog(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer log.Close()
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewJSONHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})))

	s := start(t, testtables.Dir(t), withToken, withKeys("short-key"))
	blob := s.blobURL("png_v2", 0, "image")
	for _, url := range []string{blob, blob + "x", strings.Replace(blob, "/blobs/", "/other/", 1), s.URL() + "/graphql?token=" + token} {
		get(t, url, "Referer", blob, "Authorization", "Bearer "+token+"x")
	}
	s.stop()
	logged, err := os.ReadFile(log.Name())
	must(t, err)
	for _, secret := range []string{token, "short-key", path.Base(blob)[len(path.Base(blob))-20:]} {
		if bytes.Contains(logged, []byte(secret)) {
			t.Errorf("the log holds %s", secret)
		}
	}
	if !bytes.Contains(logged, []byte(`"route":"blobs","status":403`)) {
		t.Errorf("the log lacks a request:\n%s", logged)
	}
}

func TestMetrics(t *testing.T) {
	s := start(t, testtables.Dir(t))
	get(t, s.blobURL("blobs_v2", largeRow, "blob"))
	s.query(thumbnailPage, 0)
	for _, line := range []string{
		`lanceql_http_requests_total{route="graphql",status="200"} 2`, `lanceql_http_response_bytes_total{route="blobs"} 70000`,
		`lanceql_http_request_duration_seconds_count{route="blobs"} 1`, `lanceql_dataloader_batch_size_sum{loader="payloads"} 100`,
		`lanceql_reserved_memory_bytes 0`, `lanceql_build_info{version="test"} 1`,
	} {
		eventually(t, line, func() bool { return bytes.Contains(get(t, s.URL()+"/metrics").body, []byte("\n"+line+"\n")) })
	}
	series := string(get(t, s.URL()+"/metrics").body)
	for _, name := range []string{`lanceql_store_read_bytes_total{route="blobs"}`, `lanceql_store_reads_total{route="graphql"}`, "lanceql_cache_hits_total"} {
		if !strings.Contains(series, "\n"+name+" ") || strings.Contains(series, "\n"+name+" 0\n") {
			t.Errorf("%s is absent or 0", name)
		}
	}
}

func TestMetricsCountTheRowsThatAnExportTakes(t *testing.T) {
	const vectorBytes = 300 * 8 * 8
	s := start(t, testtables.Dir(t))
	get(t, s.query(`{ table(name: "items") { exportUrl(columns: ["vector_f64"], orderBy: [{column: "even"}]) } }`).at("data.table.exportUrl"))
	_, figure, _ := strings.Cut(string(get(t, s.URL()+"/metrics").body), `lanceql_store_read_bytes_total{route="exports"} `)
	var read int
	if _, err := fmt.Sscan(figure, &read); err != nil || read < vectorBytes {
		t.Errorf("%d bytes were counted (%v), and the vectors alone have %d", read, err, vectorBytes)
	}
}

func TestCompressionOnlyWhereItPays(t *testing.T) {
	const rows = `{ table(name: "items") { rows(first: 300) { nodes { values } } } }`
	const pictures = `{ table(name: "pictures") { rows { nodes { blob(column: "image") { ... on InlineMedia { base64 } } } } } }`
	s := start(t, testtables.Dir(t))
	remote := []string{"Accept-Encoding", "br, gzip;q=0.5", "X-Forwarded-For", "192.0.2.1"}
	packed := s.post(rows, remote...).want(t, http.StatusOK, "Content-Encoding", "gzip")
	unpacker, err := gzip.NewReader(bytes.NewReader(packed.body))
	must(t, err)
	packed.body, err = io.ReadAll(unpacker)
	must(t, err)
	if plain := s.post(rows, "Accept-Encoding", "gzip").want(t, http.StatusOK, "Content-Encoding", ""); plain.at("data") != packed.at("data") {
		t.Error("compression changed the answer")
	}
	s.post(rows, "Accept-Encoding", "gzip;q=0", "X-Forwarded-For", "192.0.2.1").want(t, http.StatusOK, "Content-Encoding", "")
	if r := s.post(`{ nonsense }`, remote...); r.status == http.StatusOK && r.code() == "<nil>" || r.header.Get("Content-Encoding") != "" {
		t.Errorf("a short reply: %d %q", r.status, r.body)
	}
	inlined := start(t, testtables.Demo(t)).post(pictures, remote...)
	inlined.want(t, http.StatusOK, "Content-Encoding", "", "Content-Length", strconv.Itoa(len(inlined.body)))
	start(t, testtables.Dir(t), func(s *setup) { s.Settings.Compress = "always" }).
		post(rows, "Accept-Encoding", "gzip").want(t, http.StatusOK, "Content-Encoding", "gzip")
}
