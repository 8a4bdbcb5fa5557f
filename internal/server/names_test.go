package server

import (
	"fmt"
	"mime"
	"net/http"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// savedAs is the name under which a browser would save a URL.
func savedAs(t *testing.T, url, disposition string) string {
	t.Helper()
	header := get(t, url).want(t, http.StatusOK, "Set-Cookie", "").header.Get("Content-Disposition")
	kind, parameters, err := mime.ParseMediaType(header)
	if err != nil || kind != disposition || len(parameters) != 1 || strings.ContainsFunc(header, func(c rune) bool { return c < ' ' || c > '~' }) {
		t.Errorf("Content-Disposition: %s (%v)", header, err)
	}
	return parameters["filename"]
}

func TestGivenFileNameStaysText(t *testing.T) {
	s := start(t, testtables.Dir(t))
	for spelled, want := range map[string]string{
		`my cat.png`:               "my cat.png",
		`猫 🐈 + é's 100%20.png`:     "猫 🐈 + é's 100%20.png",
		`a\"; filename*=utf-8''b`:  `a"; filename*=utf-8''b`,
		`x\r\nSet-Cookie: a=b`:     "x__Set-Cookie: a=b",
		`../up\\gnp\u202e.exe`:     ".._up_gnp_.exe",
		strings.Repeat("猫", 255/3): strings.Repeat("猫", 255/3),
	} {
		if got := savedAs(t, s.field("png_v2", 0, "image", `url(download: true, filename: "`+spelled+`")`), "attachment"); got != want {
			t.Errorf("%s is saved as %q", spelled, got)
		}
	}
	named := s.field("png_v2", 0, "image", `url(filename: "a.png")`)
	get(t, named).want(t, http.StatusOK, "Content-Disposition", `inline; filename="a.png"`, "ETag", get(t, s.blobURL("png_v2", 0, "image")).header.Get("ETag"))
	for _, name := range []string{"", "..", strings.Repeat("x", 256)} {
		r := s.post(fmt.Sprintf(`{ table(name: "png_v2") { take(offsets: [0]) { blob(column: "image") { ... on Media { url(filename: %q) } } } } }`, name))
		if r.code() != "BAD_INPUT" {
			t.Errorf("%q: %s", name, r.body)
		}
	}
}

const huggingFace = `
import sys, lance, pyarrow as pa
paths = ["cat.jpeg", "/home/ann/猫.png", "C:\\photos\\dog", None, "", "zip://a/b.png::https://host/all.zip", "https://host/c.png?key=1", "x" * 999 + ".png"]
images = [{"bytes": b"%PDF-1.4 " + bytes([i]), "path": path} for i, path in enumerate(paths)]
table = pa.table({"image": images, "pages": [[None, image, images[0]] for image in images]})
lance.write_dataset(table, sys.argv[1] + "/t.lance", data_storage_version="2.2", enable_stable_row_ids=True, max_rows_per_file=2)
`

func TestHuggingFaceDownloadIsNamedByItsPath(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, huggingFace, database)
	s := start(t, database)
	page := s.query(`{ table(name: "t") { rows { nodes {
		blob(column: "image.bytes") { ... on Media { url(download: true) given: url(download: true, filename: "mine") } }
		blobs(column: "pages.bytes") { ... on Media { url(download: true) } } } } } }`)
	for row, want := range []string{"cat.jpeg", "猫.png", "dog.pdf", "t-image.bytes-3.pdf", "t-image.bytes-4.pdf", "b.png", "c.png", strings.Repeat("x", 239) + ".png"} {
		inList := strings.NewReplacer("image.bytes-3", "pages.bytes-3-1", "image.bytes-4", "pages.bytes-4-1").Replace(want)
		for field, want := range map[string]string{"blob.url": want, "blob.given": "mine", "blobs.1.url": inList, "blobs.2.url": "cat.jpeg"} {
			if got := savedAs(t, page.at(fmt.Sprintf("data.table.rows.nodes.%d.%s", row, field)), "attachment"); got != want {
				t.Errorf("row %d, %s: %q, want %q", row, field, got, want)
			}
		}
	}
}
