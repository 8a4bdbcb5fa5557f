package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/health"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// socketless is a server whose requests are function calls, so that the clock of package synctest can move.
type socketless struct {
	*Server
	t *testing.T
}

func startSocketless(t *testing.T, h *buckettest.Hub) socketless {
	tables, err := catalog.New(h.URL+"/db", catalog.Options{Remote: h.Store()})
	must(t, err)
	inspector := health.New(tables.Reader().Store(), health.Options{})
	registry, err := api.NewRegistry(t.Context(), tables, &config.Config{}, nil)
	must(t, err)
	s, err := Listen(t.Context(), Config{
		Settings: defaultSettings(), Limits: api.DefaultLimits(), Thumbnails: picture.DefaultSettings(), Catalog: tables, Health: inspector, Typed: registry,
	})
	must(t, err)
	t.Cleanup(func() {
		inspector.Close()
		registry.Close()
		s.blobs.Close()
		must(t, s.listener.Close())
		must(t, tables.Close())
		time.Sleep(time.Hour) // for idle goroutines to end
	})
	return socketless{s, t}
}

func (s socketless) call(method, url, body string, header, value string) reply {
	request, recorder := httptest.NewRequestWithContext(s.t.Context(), method, url, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set(header, value)
	s.ServeHTTP(recorder, request)
	return reply{recorder.Code, recorder.Header(), recorder.Body.Bytes()}
}

func (s socketless) query(format string, args ...any) reply {
	s.t.Helper()
	body, _ := json.Marshal(map[string]string{"query": fmt.Sprintf(format, args...)})
	r := s.call(http.MethodPost, s.URL()+"/graphql", string(body), "Content-Type", "application/json").want(s.t, http.StatusOK)
	if r.at("errors") != "<nil>" {
		s.t.Fatalf("%.600s", r.body)
	}
	return r
}

func wantFewRequests(t *testing.T, h *buckettest.Hub, apiCalls, resolves int) {
	t.Helper()
	counts := h.Counts()
	t.Logf("%+v", counts)
	if counts.APICalls >= apiCalls || counts.Resolves >= resolves || counts.Downloads == 0 {
		t.Errorf("want under %d API calls and %d resolves", apiCalls, resolves)
	}
}

// With pages of 2 entries, neither the dataset nor a table can be listed at once.
func TestFiveMinutesOfBrowsingStayWithinTheHubsLimits(t *testing.T) {
	for _, pageSize := range []int{1000, 2} {
		synctest.Test(t, func(t *testing.T) {
			h := buckettest.NewHubInMemory(t, buckettest.HubRules{PageSize: pageSize})
			h.Upload(testtables.Copy(t, "blobs_many", "videos"), "db")
			s := startSocketless(t, h)

			watching, stop := context.WithCancel(t.Context())
			defer stop()
			watch, err := s.config.Catalog.Watch(watching, "blobs_many", "", time.Minute)
			must(t, err)
			video := s.query(`{ table(name: "videos") { take(offsets: [0]) { blob(column: "video") { ... on Media { url } } } } }`).at("data.table.take.0.blob.url")
			content := s.call(http.MethodGet, video, "", "Accept", "*/*").want(t, http.StatusOK).body
			for step := range 150 {
				if count, err := rightPictures(s.query(thumbnailPage, step%20)); count != 100 {
					t.Fatalf("%d pictures, %v", count, err)
				}
				s.query(`{ tables { name } }`)
				from := len(content) * step / 150
				s.call(http.MethodGet, video, "", "Range", fmt.Sprintf("bytes=%d-", from)).want(t, http.StatusPartialContent).wantBody(t, content[from:])
				time.Sleep(2 * time.Second)
			}
			wantFewRequests(t, h, 100, 300)

			// The subscription was live all along.
			h.Upload(testtables.Path(t, "history"), "db/blobs_many.lance")
			waiting, cancel := context.WithTimeout(watching, time.Minute)
			defer cancel()
			_, err = watch.Next(waiting)
			must(t, err)
		})
	}
}

// With pages of 30 entries, each table can be listed at once but the dataset cannot.
func TestAnOverviewOfTwentyTablesStaysWithinTheHubsLimits(t *testing.T) {
	for _, pageSize := range []int{1000, 30} {
		synctest.Test(t, func(t *testing.T) {
			h := buckettest.NewHubInMemory(t, buckettest.HubRules{PageSize: pageSize})
			for i := range 20 {
				h.Upload(testtables.Path(t, "blobs_v2"), fmt.Sprintf("db/t%d.lance", i))
			}
			s := startSocketless(t, h)
			for range 30 {
				if r := s.query(`{ tables { name rowCount storage { __typename } findings { __typename } tags { name } } }`); r.at("data.tables.19.name") != "t9" {
					t.Fatalf("%.300s", r.body)
				}
				time.Sleep(10 * time.Second)
			}
			wantFewRequests(t, h, 100, 300)
		})
	}
}

func TestTheHubGivesWhatAFolderDoes(t *testing.T) {
	database := testtables.Copy(t, "indexed", "blobs_v2", "history")
	h := buckettest.NewHub(t, buckettest.HubRules{Private: true, PageSize: 10})
	local, remote := start(t, database), start(t, h.Upload(database, "db"), withStore(h.Store()))
	const everything = `{ tables { name version rowCount indices { name } tags { name } rows(first: 5) { nodes { rowId } } }
		table(name: "indexed") { rows(where: "id = 7") { nodes { rowId } } } }`
	got, want := remote.query(everything), local.query(everything)
	for _, part := range []string{"data", "extensions.cost.indices"} {
		if got.at(part) != want.at(part) || want.at(part) == "[]" {
			t.Errorf("got %s\nwant %s", got.at(part), want.at(part))
		}
	}
	export := func(s *running) []byte {
		return get(t, s.query(`{ table(name: "indexed") { exportUrl } }`).at("data.table.exportUrl")).want(t, http.StatusOK).body
	}
	if !bytes.Equal(export(remote), export(local)) {
		t.Error("the exports differ")
	}
	url, _ := remote.checkedBlob("blobs_v2", largeRow, "blob")
	h.RevokeLinks()
	get(t, url, "Range", "bytes=40000-").want(t, http.StatusPartialContent).wantBody(t, pattern(0, 70_000)[40_000:])
}

const writeOnePicture = `
import io, os, sys, lance, pyarrow as pa
from PIL import Image
png = io.BytesIO()
Image.frombytes("RGB", (1300, 1300), os.urandom(1300 * 1300 * 3)).save(png, "PNG", compress_level=0)
table = pa.table([lance.blob_array([png.getvalue()])], schema=pa.schema([lance.blob_field("image")]))
lance.write_dataset(table, sys.argv[1] + "/t.lance", data_storage_version="2.2")
`

func TestAPictureWithAFileOfItsOwnIsRedirectedToTheHubsLink(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, writeOnePicture, database)
	h := buckettest.NewHub(t, buckettest.HubRules{})
	s := start(t, h.Upload(database, "db"), withStore(h.Store()), func(s *setup) { s.Settings.RedirectBlobs = true })
	content := get(t, s.field("t", 0, "image", "url(download: true)")).want(t, http.StatusOK).body
	target := get(t, s.blobURL("t", 0, "image")).want(t, http.StatusTemporaryRedirect).header.Get("Location")
	if !strings.HasPrefix(target, h.FilesOrigin) {
		t.Fatalf("redirected to %s", target)
	}
	get(t, target).want(t, http.StatusOK).wantBody(t, content)
}
