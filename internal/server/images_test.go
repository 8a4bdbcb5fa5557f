package server

import (
	"bytes"
	"fmt"
	"image"
	"math"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	_ "golang.org/x/image/webp"

	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// rendered fetches a picture, and describes it as "webp 64x48".
func rendered(t *testing.T, url string) string {
	t.Helper()
	r := get(t, url).want(t, http.StatusOK)
	config, format, err := image.DecodeConfig(bytes.NewReader(r.body))
	must(t, err)
	if !strings.Contains(r.header.Get("Cache-Control"), "immutable") || r.header.Get("Content-Type") != "image/"+format {
		t.Errorf("a picture in %s has the headers %v", format, r.header)
	}
	get(t, url, "If-None-Match", r.header.Get("ETag")).want(t, http.StatusNotModified)
	return fmt.Sprintf("%s %dx%d", format, config.Width, config.Height)
}

// media selects fields of one value, under the path "data.table.take.0.blob".
func (s *running) media(table string, offset int, column, fields string) reply {
	s.t.Helper()
	return s.post(fmt.Sprintf(`{ table(name: %q) { take(offsets: [%d]) { blob(column: %q) { ... on Media { %s } } } } }`, table, offset, column, fields))
}

const theValue = "data.table.take.0.blob."

func TestImageHasTheSizeThatItsFieldsSay(t *testing.T) {
	s := start(t, testtables.Dir(t))
	original := s.media("blobs_v2", jpegRow, "blob", "width height")
	whole := original.at(theValue+"width") + "x" + original.at(theValue+"height")
	for arguments, want := range map[string]string{
		"(width: 64)":                                       "webp 64x48",
		"(height: 24, format: PNG)":                         "png 32x24",
		"(width: 40, height: 40, quality: 5)":               "webp 40x30",
		"(width: 40, height: 40, fit: COVER, format: JPEG)": "jpeg 40x40",
		"(width: 4000, at: 3)":                              "webp " + whole,
		"":                                                  "webp " + whole,
	} {
		r := s.media("blobs_v2", jpegRow, "blob", "image"+arguments+" { url width height }")
		said := r.at(theValue+"image.width") + "x" + r.at(theValue+"image.height")
		if got := rendered(t, r.at(theValue+"image.url")); got != want || !strings.HasSuffix(got, " "+said) {
			t.Errorf("image%s says %s and is %s, want %s", arguments, said, got, want)
		}
	}
	if r := s.media("blobs_v2", pdfRow, "blob", "image { url } srcset(widths: [9]) duration"); r.at("errors") != "<nil>" ||
		r.at("data.table.take.0.blob") != "map[duration:<nil> image:<nil> srcset:<nil>]" {
		t.Errorf("%s", r.body)
	}
}

func TestSrcsetHasTrueWidthsAndNoRepeats(t *testing.T) {
	s := start(t, testtables.Dir(t))
	r := s.media("png_binary", 0, "image", "srcset(widths: [640, 8, 16, 8, 4, 1280], format: JPEG) image(width: 8, format: JPEG) { url }")
	var got []string
	for candidate := range strings.SplitSeq(r.at(theValue+"srcset"), ", ") {
		url, width, _ := strings.Cut(candidate, " ")
		if got = append(got, width+" "+rendered(t, url)); width == "8w" && url != r.at(theValue+"image.url") {
			t.Error("image and srcset have two URLs for one picture")
		}
	}
	if fmt.Sprint(got) != "[4w jpeg 4x4 8w jpeg 8x8 16w jpeg 16x16]" {
		t.Error(got)
	}
}

func TestBadImageArgumentsAreNamed(t *testing.T) {
	s := start(t, testtables.Dir(t))
	for field, word := range map[string]string{
		"image(width: 0) { url }": "width", "image(height: 4097) { url }": "height", "image(quality: 101) { url }": "quality",
		"image(at: -1) { url }": "at must", "image(at: 1e300) { url }": "at must", "image(expiresInSeconds: 0) { url }": "expiresInSeconds",
		"srcset(widths: [])": "widths", "srcset(widths: [5, -5])": "widths", "srcset(widths: [" + strings.Repeat("5 ", 33) + "])": "widths",
		"thumbnailUrl(expiresInSeconds: 0)": "expiresInSeconds",
	} {
		r := s.media("png_v2", 0, "image", "size "+field)
		if r.code() != "BAD_INPUT" || !strings.Contains(r.at("errors.0.message"), word) || r.at(theValue+"size") != "208" {
			t.Errorf("%s: %s", field, r.body)
		}
	}
}

func TestRenderedURLsExpireWhenAsked(t *testing.T) {
	s := start(t, testtables.Dir(t))
	r := s.media("png_v2", 0, "image", `thumbnailUrl(expiresInSeconds: 60) image(expiresInSeconds: 60) { url } srcset(widths: 8, expiresInSeconds: 60)`)
	for _, field := range []string{"thumbnailUrl", "image.url", "srcset"} {
		var seconds int
		caching := get(t, strings.TrimSuffix(r.at(theValue+field), " 8w")).header.Get("Cache-Control")
		if _, err := fmt.Sscanf(caching, "max-age=%d,", &seconds); err != nil || seconds > 75 {
			t.Errorf("%s has Cache-Control: %s", field, caching)
		}
	}
}

func TestVideoHasFactsAndNeedsFFmpegOnlyForFrames(t *testing.T) {
	const fields = "width height duration thumbnailUrl image(width: 32, at: 1.5) { url height } srcset(widths: [32])"
	r := start(t, testtables.Demo(t)).media("videos", 1, "video", fields)
	if seconds, _ := strconv.ParseFloat(r.at(theValue+"duration"), 64); math.Abs(seconds-5) > 0.1 || r.at(theValue+"height") == "<nil>" ||
		r.at(theValue+"thumbnailUrl") != "<nil>" || r.at(theValue+"image") != "<nil>" || r.at(theValue+"srcset") != "<nil>" ||
		r.code() != "UNSUPPORTED" || strings.Count(string(r.body), "--ffmpeg") != 2 {
		t.Errorf("%s", r.body)
	}

	program, err := exec.LookPath("ffmpeg")
	if err != nil {
		t.Skip("needs ffmpeg")
	}
	s := start(t, testtables.Demo(t), func(s *setup) { s.Thumbnails.FFmpeg = program })
	r = s.media("videos", 1, "video", fields+" first: image(width: 32) { url }")
	later := r.at(theValue + "image.url")
	if got := rendered(t, later); got != "webp 32x"+r.at(theValue+"image.height") {
		t.Errorf("the frame is %s: %s", got, r.body)
	}
	if bytes.Equal(get(t, later).body, get(t, r.at(theValue+"first.url")).body) {
		t.Error("two times gave one frame")
	}
	rendered(t, r.at(theValue+"thumbnailUrl"))
	if r := s.media("videos", 1, "video", "image(at: 60) { url }"); r.code() != "BAD_INPUT" {
		t.Errorf("past the end: %s", r.body)
	}
}

// soundsWithLateHeaders repeats an MP4 that holds only sound, and whose moov box comes last.
const soundsWithLateHeaders = `
import subprocess, sys, lance, pyarrow as pa
subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "anoisesrc=d=2", sys.argv[1] + "/sound.mp4"], check=True)
sounds = [open(sys.argv[1] + "/sound.mp4", "rb").read()] * 100
lance.write_dataset(pa.table({"sound": lance.blob_array(sounds)}), sys.argv[1] + "/t.lance", data_storage_version="2.2")
`

func TestFurtherReadsForFactsAreBatchedAndCounted(t *testing.T) {
	if _, err := exec.LookPath("ffmpeg"); err != nil {
		t.Skip("needs ffmpeg")
	}
	database := t.TempDir()
	testtables.Python(t, soundsWithLateHeaders, database)
	must(t, os.Remove(database+"/sound.mp4"))
	b := buckettest.Memory(t)
	s := start(t, b.Upload(database, "db"), withStore(b.Store()))
	const page = `{ table(name: "t") { rows(offset: %d, first: %d) { nodes { blob(column: "sound") { ... on Media { mimeType duration url } } } } } }`
	one := s.query(page, 0, 1)
	many := s.query(page, 1, 99)
	count := func(r reply, name string) int {
		n, _ := strconv.Atoi(r.at("extensions.cost." + name))
		return n
	}
	if batches := count(one, "batches"); batches < 3 || count(many, "batches") != batches || count(one, "headBytesRead") <= 3072 ||
		count(many, "headBytesRead") < 99*count(one, "headBytesRead") {
		t.Errorf("one value cost %s, and 99 cost %s", one.at("extensions.cost"), many.at("extensions.cost"))
	}
	for _, row := range []string{"0", "98"} {
		at := "data.table.rows.nodes." + row + ".blob."
		if many.at(at+"mimeType") != "audio/mp4" || !strings.HasPrefix(many.at(at+"duration"), "2") {
			t.Errorf("row %s: %s", row, many.at(at[:len(at)-1]))
		}
		get(t, many.at(at+"url"), "Range", "bytes="+row+"-").want(t, http.StatusPartialContent, "Content-Type", "audio/mp4")
	}
}
