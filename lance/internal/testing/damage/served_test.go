package damage_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/server"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance/internal/testing/damage"
)

const tableQuery = `query($table: String!) { table(name: $table) {
  rowCount formatVersion metadata columns { ...column children { ...column children { ...column } } } blobColumns { path }
  storage { trackedBytes onDisk { totalBytes unreferencedBytes } } findings { code message evidence }
  fragments { fragmentId rowCount dataFileBytes sideFileBytes } indices { name columns unindexedRowCount }
  versions(first: 1) { createdAt operation rowCount }
  rows(first: 5) { totalCount edges { cursor node { id rowId address offset values } } }
  exportUrl(first: 50) withBytes: exportUrl(first: 5, blobs: BYTES)
} }
fragment column on Column { path type kind dimension metadata storedBytes }`

const columnQuery = `query($table: String!, $column: String!) { table(name: $table) {
  take(offsets: [1, 0, 40]) {
    value(column: $column) string(column: $column) number(column: $column) boolean(column: $column)
    vector(column: $column) { values norm } blob(column: $column) { ...blob } blobs(column: $column) { ...blob }
  }
  rows(first: 3, orderBy: [{column: $column}], filter: {column: $column, isNull: false}) { nodes { rowId } pageInfo { endCursor } }
  sized: rows(first: 3, filter: {sizeOf: $column, gt: 1}) { totalCount }
  column(path: $column) { statistics { count min max sum distinctCount histogram { from count } topValues { value } } }
  nearest(column: $column, likeRowId: "0", first: 3) { nodes { score } }
  search(text: "the fox", columns: [$column], first: 3) { nodes { score } }
} }
fragment blob on BlobValue { ... on Media { size mimeType width url } ... on InlineMedia { base64 } ... on BlobRef { placement externalUri } }`

// FuzzServedTable edits a real table on disk, and asks a real server all that can be asked of it. What
// the reader accepts can still be a date, a type or a count that the layers above it have never met.
func FuzzServedTable(f *testing.F) {
	tables := damage.Corpus(f, testtables.Testdata(f))
	for _, name := range []string{"types_22", "items", "blobs_v2", "blobs_nested", "blobs_legacy_21", "indexed"} {
		tables = append(tables, damage.Load(f, testtables.Copy(f, name), name+".lance"))
	}
	spares, random := damage.NewSpares(tables), rand.New(rand.NewPCG(1, 2))
	for i := range tables {
		f.Add(uint8(i), damage.Seed(random))
	}
	s := serve(f, f.TempDir(), time.Second) // an edit can claim billions of rows
	f.Fuzz(func(t *testing.T, which uint8, edits []byte) {
		table := tables[int(which)%len(tables)]
		files := maps.Clone(table.Files)
		maps.Copy(files, spares.Apply(table.Read, edits))
		s.ask(t, s.publish(t, files)+"/"+table.Name, 2, rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE(edits)), 0)))
	})
}

var casesFlag = flag.String("cases", "", "a folder that the differential test's generator wrote, to serve in place of the corpus")

func TestEveryColumnOfRandomTablesIsServed(t *testing.T) {
	root := cmp.Or(*casesFlag, testtables.Testdata(t, "corpus"))
	locations, _ := filepath.Glob(root + "/*/*.lance")
	if len(locations) == 0 {
		t.Fatalf("no tables under %s", root)
	}
	s, random := serve(t, root, time.Minute), rand.New(rand.NewPCG(1, 2))
	for _, location := range locations {
		name := filepath.Base(filepath.Dir(location)) + "/" + filepath.Base(location)
		t.Run(name, func(t *testing.T) {
			if s.ask(t, name, math.MaxInt, random) == 0 {
				t.Error("no column was listed")
			}
		})
	}
}

var pathPattern = regexp.MustCompile(`"path":("(?:[^"\\]|\\.)*")`)

// ask queries a table and at most so many of its columns, and returns how many that was.
func (s *served) ask(t *testing.T, table string, columns int, random *rand.Rand) int {
	variables := map[string]string{"table": table}
	answer := s.query(t, tableQuery, variables)
	s.download(t, answer)
	paths := pathPattern.FindAllSubmatch(answer, -1)
	chosen := random.Perm(len(paths))[:min(len(paths), columns)]
	for _, i := range chosen {
		var column string
		check(t, json.Unmarshal(paths[i][1], &column))
		variables["column"] = column
		s.download(t, s.query(t, columnQuery, variables))
	}
	if logged := s.log.first.Swap(nil); logged != nil {
		t.Fatalf("the server logged an error: %s", *logged)
	}
	return len(chosen)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// errorLog keeps the first error. The server logs one for each panic and each failure without a code.
type errorLog struct{ first atomic.Pointer[string] }

func (l *errorLog) Write(line []byte) (int, error) {
	l.first.CompareAndSwap(nil, new(string(line)))
	return len(line), nil
}

type served struct {
	url, root string
	log       errorLog
	published int
}

func serve(t testing.TB, root string, timeout time.Duration) *served {
	s := &served{root: root}
	before := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelError})))
	tables, err := catalog.New(s.root, catalog.Options{CacheBytes: 16 << 20})
	check(t, err)
	limits := api.DefaultLimits()
	limits.QueryTimeout = timeout
	ctx, stop := context.WithCancel(context.Background())
	listening, err := server.Listen(ctx, server.Config{
		Catalog: tables, Limits: limits, Thumbnails: picture.DefaultSettings(),
		Settings: server.Settings{
			Listen: "127.0.0.1:0", MaxMemoryBytes: 256 << 20, MaxConcurrentQueries: 4, MaxConcurrentExports: 4, Compress: "auto",
			QueueTimeout: time.Minute, ClientTimeout: time.Minute, ShutdownTimeout: time.Minute,
		},
	})
	check(t, err)
	stopped := make(chan error, 1)
	go func() { stopped <- listening.Serve(ctx) }()
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		stop()
		check(t, <-stopped)
		check(t, tables.Close())
		slog.SetDefault(before)
	})
	s.url = listening.URL()
	return s
}

// publish writes files to a folder that lasts as long as the test, and returns its name.
func (s *served) publish(t *testing.T, files map[string][]byte) string {
	s.published++
	folder := fmt.Sprint(s.published)
	t.Cleanup(func() { _ = os.RemoveAll(filepath.Join(s.root, folder)) })
	for name, data := range files {
		if file := filepath.Join(s.root, folder, name); strings.Contains(name, "/") {
			check(t, os.MkdirAll(filepath.Dir(file), 0o700))
			check(t, os.WriteFile(file, data, 0o600))
		}
	}
	return folder
}

func (s *served) query(t *testing.T, query string, variables any) []byte {
	body, err := json.Marshal(map[string]any{"query": query, "variables": variables})
	check(t, err)
	response, err := http.Post(s.url+"/graphql", "application/json", bytes.NewReader(body))
	check(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("status %d: %.600s", response.StatusCode, answer)
	}
	s.checkErrors(t, answer)
	return answer
}

func (s *served) checkErrors(t *testing.T, answer []byte) {
	var parsed struct {
		Errors []struct {
			Message    string
			Extensions struct{ Code string }
		}
	}
	check(t, json.Unmarshal(answer, &parsed))
	for _, e := range parsed.Errors {
		code := e.Extensions.Code
		if code == "" || code == "INTERNAL" || strings.Contains(e.Message, "fail unexpectedly") || strings.Contains(e.Message, s.root) {
			t.Errorf("%s: %s", code, e.Message)
		}
	}
}

var urlPattern = regexp.MustCompile(`"(?:exportUrl|withBytes)":"([^"]+)"|"url":"([^"]+)"`)

// download fetches the exports and a few blobs. An export may break off, but one that ends must be valid.
func (s *served) download(t *testing.T, answer []byte) {
	blobs := 0
	for _, match := range urlPattern.FindAllSubmatch(answer, -1) {
		isExport := match[1] != nil
		url := string(match[1]) + string(match[2])
		if !isExport {
			blobs++
		}
		if !strings.HasPrefix(url, s.url+"/") || (!isExport && blobs > 2) { // a cell can hold a URL too
			continue
		}
		response, err := http.Get(url)
		if err != nil && isExport {
			continue
		}
		check(t, err)
		body, err := io.ReadAll(io.LimitReader(response.Body, maxDownload))
		_ = response.Body.Close()
		switch {
		case response.StatusCode != http.StatusOK:
			s.checkErrors(t, body)
		case !isExport:
			check(t, err)
		case err == nil && len(body) < maxDownload:
			stream, err := ipc.NewReader(bytes.NewReader(body))
			check(t, err)
			for stream.Next() {
			}
			check(t, stream.Err())
			stream.Release()
		}
	}
}

const maxDownload = 16 << 20
