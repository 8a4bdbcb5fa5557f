package server

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// Rows of the blobs_* fixtures.
const (
	emptyRow       = 2
	secondVideoRow = 4
	dedicatedRow   = 5
	pdfRow         = 8
	jpegRow        = 9
	largeRow       = 10
)

func TestOnePictureFromEveryKindOfColumn(t *testing.T) {
	s := start(t, testtables.Dir(t))
	for _, table := range []string{"png_binary", "png_v2", "png_legacy"} {
		url, content := s.checkedBlob(table, 0, "image")
		get(t, url).want(t, http.StatusOK, "Content-Type", "image/png", "Content-Length", "208", "Accept-Ranges", "bytes",
			"Content-Disposition", `inline; filename="`+table+`-image-0.png"`)
		get(t, url, "Range", "bytes=100-").want(t, http.StatusPartialContent, "Content-Type", "image/png").wantBody(t, content[100:])
		s.checkedBlob(table, 3, "image")
		for _, asked := range []string{"", "bytes=0-", "bytes=0-1"} {
			get(t, s.blobURL(table, emptyRow, "image"), "Range", asked).want(t, http.StatusOK, "Content-Length", "0")
		}
	}
}

func TestRangesAreRelativeToTheBlob(t *testing.T) {
	s := start(t, testtables.Dir(t))
	for _, table := range []string{"blobs_v2", "blobs_legacy_20", "blobs_legacy_21"} {
		for row, kind := range map[int]string{secondVideoRow: "video/mp4", largeRow: "application/octet-stream"} {
			url, content := s.checkedBlob(table, row, "blob")
			size := len(content)
			for asked, part := range map[string][2]int{
				"0-1": {0, 2}, "-500": {size - 500, size}, "7-": {7, size}, "0-": {0, size}, "100-99999999": {100, size},
			} {
				get(t, url, "Range", "bytes="+asked, "Accept-Encoding", "gzip", "X-Forwarded-For", "192.0.2.1").
					want(t, http.StatusPartialContent, "Content-Type", kind, "Content-Encoding", "",
						"Content-Range", fmt.Sprintf("bytes %d-%d/%d", part[0], part[1]-1, size)).
					wantBody(t, content[part[0]:part[1]])
			}
			get(t, url, "Range", fmt.Sprintf("bytes=%d-", size)).
				want(t, http.StatusRequestedRangeNotSatisfiable, "Content-Range", fmt.Sprintf("bytes */%d", size), "Cache-Control", "no-store")
			send(t, http.MethodHead, url).want(t, http.StatusOK, "Content-Type", kind, "Content-Length", strconv.Itoa(size))
			send(t, http.MethodPost, url).want(t, http.StatusMethodNotAllowed, "Allow", "GET, HEAD")
		}
	}
}

func TestFirstRangeFromTheMiddleHasTheBlobsType(t *testing.T) {
	s := start(t, testtables.Dir(t))
	get(t, s.blobURL("blobs_v2", secondVideoRow, "blob"), "Range", "bytes=-9").want(t, http.StatusPartialContent, "Content-Type", "video/mp4")
}

func TestSeveralRanges(t *testing.T) {
	s := start(t, testtables.Dir(t))
	url, content := s.checkedBlob("blobs_v2", largeRow, "blob")
	r := get(t, url, "Range", "bytes=60000-,0-1,80000-,100-9999").want(t, http.StatusPartialContent, "Content-Range", "")
	kind, parameters, _ := mime.ParseMediaType(r.header.Get("Content-Type"))
	if kind != "multipart/byteranges" {
		t.Fatal(kind)
	}
	parts := multipart.NewReader(bytes.NewReader(r.body), parameters["boundary"])
	for _, want := range [][2]int{{60000, 70000}, {0, 2}, {100, 10000}} {
		part, err := parts.NextPart()
		must(t, err)
		body, err := io.ReadAll(part)
		must(t, err)
		reply{r.status, http.Header(part.Header), body}.
			want(t, r.status, "Content-Type", "application/octet-stream", "Content-Range", fmt.Sprintf("bytes %d-%d/70000", want[0], want[1]-1)).
			wantBody(t, content[want[0]:want[1]])
	}
	if _, err := parts.NextPart(); !errors.Is(err, io.EOF) {
		t.Errorf("after the last part: %v", err)
	}
}

func TestConditionalRequests(t *testing.T) {
	s := start(t, testtables.Dir(t))
	url := s.blobURL("png_v2", 0, "image")
	etag := get(t, url).header.Get("ETag")
	other := get(t, s.blobURL("png_v2", 3, "image")).header.Get("ETag")
	for _, c := range []struct {
		header, value string
		status        int
	}{
		{"If-None-Match", etag, 304}, {"If-None-Match", other + ", W/" + etag, 304}, {"If-None-Match", "*", 304}, {"If-None-Match", other, 206},
		{"If-Range", etag, 206}, {"If-Range", other, 200}, {"If-Range", "W/" + etag, 200}, {"If-Range", "Wed, 21 Oct 2015 07:28:00 GMT", 200},
		{"If-Match", etag, 206}, {"If-Match", other, 412}, {"If-Match", "W/" + etag, 412},
	} {
		if r := get(t, url, "Range", "bytes=0-1", c.header, c.value); r.status != c.status {
			t.Errorf("%s: %s gave %d, want %d", c.header, c.value, r.status, c.status)
		}
	}
	// A player that renews its URL resumes with the tag that it has.
	get(t, s.field("png_v2", 0, "image", "url(expiresInSeconds: 60)"), "If-None-Match", etag).want(t, http.StatusNotModified, "ETag", etag)
}

func TestWindowsConfineAURL(t *testing.T) {
	s := start(t, testtables.Dir(t))
	for table, column := range map[string]string{"png_binary": "image", "png_v2": "image", "blobs_legacy_21": "blob"} {
		_, content := s.checkedBlob(table, 0, column)
		url := s.field(table, 0, column, "url(offset: 100, length: 50, download: true)")
		r := get(t, url).want(t, http.StatusOK)
		r.wantBody(t, content[100:150])
		if !strings.HasPrefix(r.header.Get("Content-Disposition"), "attachment;") {
			t.Errorf("Content-Disposition: %s", r.header.Get("Content-Disposition"))
		}
		get(t, url, "Range", "bytes=40-100").want(t, http.StatusPartialContent, "Content-Range", "bytes 40-49/50").wantBody(t, content[140:150])
		get(t, url, "Range", "bytes=50-").want(t, http.StatusRequestedRangeNotSatisfiable)
		get(t, s.field(table, 0, column, "url(offset: 200)")).wantBody(t, content[200:])
		get(t, s.field(table, 0, column, "url(offset: 200, length: 5000)")).wantBody(t, content[200:])
	}
}

func TestBlobsUnderListsAndStructs(t *testing.T) {
	s := start(t, testtables.Dir(t))
	png := []byte("\x89PNG")
	get(t, s.blobURL("blobs_nested", 3, "download.image_bytes")).wantBody(t, pattern(0, 2000))
	for _, c := range []struct {
		column       string
		row, element int
		starts       []byte
	}{
		{"gallery", 0, 0, png}, {"gallery", 0, 2, nil}, {"gallery", 3, 0, pattern(1, 2000)}, {"gallery", 3, 1, pattern(2, 20000)},
		{"frames.image", 3, 0, png}, {"raws", 0, 0, png}, {"raws", 0, 2, nil}, {"raws", 3, 0, []byte("abc")},
	} {
		page := s.query(`{ table(name: "blobs_nested") { rows { nodes { blobs(column: %q) { ... on InlineMedia { url base64 } } } } } }`, c.column)
		element := fmt.Sprintf("data.table.rows.nodes.%d.blobs.%d.", c.row, c.element)
		body := get(t, page.at(element+"url")).want(t, http.StatusOK).body
		if !bytes.HasPrefix(body, c.starts) || base64.StdEncoding.EncodeToString(body) != page.at(element+"base64") {
			t.Errorf("%s of row %d, element %d: %.40q", c.column, c.row, c.element, body)
		}
	}
}

func TestMarkupIsSandboxedAndMediaIsNot(t *testing.T) {
	s := start(t, testtables.Dir(t))
	for row, kind := range []string{"image/svg+xml", "text/html", "application/xhtml+xml"} {
		for _, asked := range []string{"", "bytes=1-"} {
			h := get(t, s.blobURL("markup", row, "blob"), "Range", asked).header
			if !strings.HasPrefix(h.Get("Content-Type"), kind) || h.Get("X-Content-Type-Options") != "nosniff" ||
				!strings.HasPrefix(h.Get("Content-Security-Policy"), "sandbox; default-src 'none'") {
				t.Errorf("%s: %v", kind, h)
			}
		}
	}
	get(t, s.blobURL("blobs_v2", pdfRow, "blob")).want(t, http.StatusOK, "Content-Type", "application/pdf", "Content-Security-Policy", "")
}

func TestThumbnails(t *testing.T) {
	s := start(t, testtables.Dir(t))
	url := s.field("blobs_v2", jpegRow, "blob", "thumbnailUrl(size: 64)")
	r := get(t, url).want(t, http.StatusOK, "Content-Type", "image/jpeg")
	if size, _, err := image.DecodeConfig(bytes.NewReader(r.body)); err != nil || size.Width != 64 || size.Height != 48 {
		t.Errorf("%+v, %v", size, err)
	}
	get(t, url, "If-None-Match", r.header.Get("ETag")).want(t, http.StatusNotModified)
	get(t, s.blobURL("blobs_v2", jpegRow, "blob"), "If-None-Match", r.header.Get("ETag")).want(t, http.StatusOK)
	get(t, s.field("png_binary", 0, "image", "thumbnailUrl")).want(t, http.StatusOK, "Content-Type", "image/png")
}

func TestFFprobeReadsADemoVideo(t *testing.T) {
	if _, err := exec.LookPath("ffprobe"); err != nil {
		t.Skip("needs ffprobe")
	}
	url := start(t, testtables.Demo(t)).blobURL("videos", 1, "video")
	command := exec.CommandContext(t.Context(), "ffprobe", "-v", "error", "-select_streams", "v", "-show_entries", "stream=codec_name", "-of", "csv=p=0", url)
	command.Env = append(os.Environ(), "no_proxy=*")
	if output, err := command.CombinedOutput(); err != nil || strings.TrimSpace(string(output)) != "h264" {
		t.Errorf("%s (%v)", output, err)
	}
}

func TestChangedOrExpiredURLIsForbidden(t *testing.T) {
	s := start(t, testtables.Dir(t))
	url := s.blobURL("png_v2", 0, "image")
	changed := []string{url + "A", url + "/", url + "/../x", url + "%0A", url[:len(url)-1], strings.Replace(url, "/v2", "//v2", 1), s.URL() + "/blobs/"}
	for i := len(s.URL() + "/blobs/"); i < len(url); i++ {
		changed = append(changed, url[:i]+map[bool]string{true: "B", false: "A"}[url[i] == 'A']+url[i+1:])
	}
	for _, other := range changed {
		if r := get(t, other).want(t, http.StatusForbidden); r.at("errors.0.extensions.reason") != "INVALID_SIGNATURE" {
			t.Fatalf("%s: %s", other, r.body)
		}
	}
	brief := s.field("png_v2", 0, "image", "url(expiresInSeconds: 1)")
	eventually(t, "expiry", func() bool { return get(t, brief).status != http.StatusOK })
	if r := get(t, brief).want(t, http.StatusForbidden); r.at("errors.0.extensions.reason") != "EXPIRED" {
		t.Errorf("%s", r.body)
	}
}

// become replaces a table's folder with a fixture, as a writer would have changed it.
func become(t *testing.T, folder, fixture string) {
	t.Helper()
	must(t, os.RemoveAll(folder))
	must(t, os.CopyFS(folder, os.DirFS(testtables.Path(t, fixture))))
}

func TestURLLastsAsLongAsItsFile(t *testing.T) {
	database := t.TempDir()
	folder := filepath.Join(database, "t.lance")
	become(t, folder, "lifecycle_before")
	s := start(t, database)
	deleted, moved, unused := s.blobURL("t", 0, "blob"), s.blobURL("t", 4, "blob"), s.blobURL("t", 5, "blob")
	etag := get(t, moved).header.Get("ETag")

	become(t, folder, "lifecycle_compacted")
	get(t, deleted).want(t, http.StatusOK).wantBody(t, pattern(0, 2000))
	get(t, moved).want(t, http.StatusOK).wantBody(t, pattern(4, 2000))
	current := s.blobURL("t", 0, "blob")

	become(t, folder, "lifecycle_cleaned")
	for _, url := range []string{deleted, moved, unused} {
		if r := get(t, url, "If-None-Match", etag).want(t, http.StatusGone); r.code() != "GONE" {
			t.Errorf("%s", r.body)
		}
	}
	get(t, current).want(t, http.StatusOK).wantBody(t, pattern(1, 2000))
}

const largeOrdinaryValue = `
import random, sys, lance, pyarrow as pa
values = [random.Random(seed).randbytes(size) for seed, size in enumerate([24 << 20, 10, 300_000])]
open(sys.argv[1] + "/first", "wb").write(values[0])
for version in ["2.0", "2.2"]:
    fixed = pa.array([b"abc", b"def", b"ghi"], pa.binary(3))
    lance.write_dataset(pa.table({"value": values, "fixed": fixed}), f"{sys.argv[1]}/v{version[2]}.lance", data_storage_version=version)
`

func TestARangeOfOrdinaryBinaryReadsLittle(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, largeOrdinaryValue, database)
	want, err := os.ReadFile(database + "/first")
	must(t, err)
	for _, table := range []string{"v0", "v2"} {
		issuer := start(t, database, withKeys("k"))
		url, fixed := issuer.blobURL(table, 0, "value"), issuer.blobURL(table, 1, "fixed")
		replica := start(t, database, withKeys("k"))
		url = strings.Replace(url, issuer.URL(), replica.URL(), 1)
		before := allocatedBytes()
		get(t, url, "Range", "bytes=20000000-20001023").want(t, http.StatusPartialContent).wantBody(t, want[20_000_000:20_001_024])
		if allocated := allocatedBytes() - before; allocated > 4<<20 {
			t.Errorf("%s: a range of 1 KiB allocated %d bytes", table, allocated)
		}
		get(t, url).want(t, http.StatusOK).wantBody(t, want)
		get(t, fixed, "Range", "bytes=1-").wantBody(t, []byte("ef"))
	}
}

func allocatedBytes() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}

func TestURLOfADroppedOrReplacedTableIsGone(t *testing.T) {
	database := testtables.Copy(t, "blobs_v2")
	s := start(t, database)
	url, _ := s.checkedBlob("blobs_v2", 0, "blob")
	must(t, os.RemoveAll(database+"/blobs_v2.lance"))
	get(t, url).want(t, http.StatusGone)
	become(t, database+"/blobs_v2.lance", "blobs_legacy_21") // the same version, column and address
	get(t, url).want(t, http.StatusGone)
	s.checkedBlob("blobs_v2", 0, "blob")
}

func TestShortSideFileIsAnErrorAndNotAShortBlob(t *testing.T) {
	database := testtables.Copy(t, "blobs_v2")
	sideFiles, _ := filepath.Glob(database + "/blobs_v2.lance/data/*/*.blob")
	for _, file := range sideFiles {
		must(t, os.Truncate(file, 10_000))
	}
	r := get(t, start(t, database).blobURL("blobs_v2", largeRow, "blob")).want(t, http.StatusInternalServerError, "ETag", "")
	if r.code() != "CORRUPT" || bytes.Contains(r.body, []byte(database)) {
		t.Errorf("%s", r.body)
	}
}

func TestExternalBlobsNeedPermission(t *testing.T) {
	const siblingRange, outsideWhole, outsideRange = 3, 4, 5
	allowed := start(t, testtables.Dir(t), withKeys("k"), func(s *setup) { s.catalog.AllowExternal = []string{testtables.Testdata(t, "outside")} })
	get(t, allowed.blobURL("blobs_external", outsideWhole, "blob")).want(t, http.StatusOK, "Content-Type", "image/png", "Content-Length", "208")
	outside := allowed.blobURL("blobs_external", outsideRange, "blob")
	get(t, outside, "Range", "bytes=-10").want(t, http.StatusPartialContent, "Content-Range", "bytes 40-49/50").wantBody(t, pattern(142, 10))

	strict := start(t, testtables.Dir(t), withKeys("k"))
	get(t, strict.blobURL("blobs_external", siblingRange, "blob")).wantBody(t, pattern(101, 50))
	get(t, strings.Replace(outside, allowed.URL(), strict.URL(), 1)).want(t, http.StatusForbidden)
	r := strict.post(`{ table(name: "blobs_external") { take(offsets: [4]) { string(column: "name") blob(column: "blob") { ... on Media { mimeType } } } } }`)
	if r.code() != "FORBIDDEN" || r.at("data.table.take.0.string") != "outside_whole" {
		t.Errorf("%s", r.body)
	}
}

func TestChangedExternalObjectGetsANewTag(t *testing.T) {
	database := testtables.Copy(t, "blobs_external")
	url := start(t, database).blobURL("blobs_external", 0, "blob")
	etag := get(t, url).want(t, http.StatusOK, "Content-Type", "image/png").header.Get("ETag")
	objects, _ := filepath.Glob(database + "/blobs_external.lance/media/*.png")
	must(t, os.WriteFile(objects[0], []byte("other words"), 0o600))
	get(t, url, "If-None-Match", etag).want(t, http.StatusOK, "Content-Type", "text/plain; charset=utf-8").wantBody(t, []byte("other words"))
	must(t, os.Remove(objects[0]))
	get(t, url).want(t, http.StatusNotFound)
}

func TestReplicasHonourEachOthersURLsAndCursors(t *testing.T) {
	const page = `{ table(name: "blobs_many") { rows(first: 2%s) { nodes { value(column: "id") } pageInfo { endCursor } } } }`
	first := start(t, testtables.Dir(t), withKeys("old"))
	url, content := first.checkedBlob("blobs_many", 70, "image")
	path, etag := strings.TrimPrefix(url, first.URL()), get(t, url).header.Get("ETag")
	after := fmt.Sprintf(", after: %q", first.query(page, "").at("data.table.rows.pageInfo.endCursor"))
	honours := func(s *running) {
		t.Helper()
		get(t, s.URL()+path).want(t, http.StatusOK, "ETag", etag).wantBody(t, content)
		if id := s.query(page, after).at("data.table.rows.nodes.0.value"); id != "2" {
			t.Errorf("the cursor led to row %s", id)
		}
	}
	honours(start(t, testtables.Copy(t, "blobs_many"), withKeys("old")))
	first.stop()
	honours(start(t, testtables.Dir(t), withKeys("old")))

	prepared, rotated := start(t, testtables.Dir(t), withKeys("old", "new")), start(t, testtables.Dir(t), withKeys("new", "old"))
	honours(rotated)
	retired := start(t, testtables.Dir(t), withKeys("new"))
	get(t, retired.URL()+path).want(t, http.StatusForbidden)
	path = strings.TrimPrefix(rotated.blobURL("blobs_many", 70, "image"), rotated.URL())
	honours(prepared)
	honours(retired)
}

func BenchmarkRange(b *testing.B) {
	url := start(b, testtables.Dir(b)).blobURL("blobs_v2", largeRow, "blob")
	b.ReportAllocs()
	for b.Loop() {
		get(b, url, "Range", "bytes=1000-9191").want(b, http.StatusPartialContent)
	}
}

func TestElementsAfterANullFixedSizeListKeepTheirURLs(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, `
import sys, lance, pyarrow as pa
pairs = pa.list_(pa.struct({"raw": pa.binary()}), 2)
row = [None, [{"raw": b"A"}, {"raw": b"B"}], [{"raw": b"C"}, {"raw": b"D"}]]
lance.write_dataset(pa.table({"c": pa.array([row], pa.list_(pairs))}), sys.argv[1] + "/t.lance", data_storage_version="2.2")`, database)
	answer := start(t, database).query(`{ table(name: "t") { take(offsets: [0]) { blobs(column: "c.raw") { ... on Media { url } } } } }`)
	for i, want := range []string{"A", "B", "C", "D"} {
		get(t, answer.at(fmt.Sprintf("data.table.take.0.blobs.%d.url", 2+i))).want(t, http.StatusOK).wantBody(t, []byte(want))
	}
}

func TestURLsInAnExportLastNoLongerThanTheMaximum(t *testing.T) {
	s := start(t, testtables.Dir(t), func(s *setup) { s.Limits.MaxURLLifetime = time.Minute })
	export := get(t, s.query(`{ table(name: "png_v2") { exportUrl(first: 1) } }`).at("data.table.exportUrl")).want(t, http.StatusOK)
	// The URL is in the Arrow stream as plain text, and padded with zeros.
	url := regexp.MustCompile(`http://[^/]+/blobs/[\w./-]+`).Find(export.body)
	caching := get(t, string(url)).want(t, http.StatusOK).header.Get("Cache-Control")
	seconds, err := strconv.Atoi(regexp.MustCompile(`\d+`).FindString(caching))
	if err != nil || seconds > 120 {
		t.Errorf("a URL under a maximum of one minute has Cache-Control: %s", caching)
	}
}
