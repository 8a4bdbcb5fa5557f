package api_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"image"
	"strings"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func pattern(start, length int) []byte {
	data := make([]byte, length)
	for i := range data {
		data[i] = byte((start + i) % 251)
	}
	return data
}

func TestAPictureFromEachKindOfColumn(t *testing.T) {
	s := serveFixtures(t)
	for table, member := range map[string]string{"png_binary": "InlineMedia", "png_v2": "InlineMedia", "png_legacy": "LegacyBlob"} {
		r := s.on(table, `rows { nodes { sha: value(column: "sha256")
			about: blob(column: "image") { __typename ... on Media { __typename size mimeType width } }
			blob(column: "image") { ... on `+member+` { url base64 dataUri } } } }`).succeeds()
		r.has("rows.nodes.0.about", `{"__typename": "`+member+`", "size": 208, "mimeType": "image/png", "width": 16}`)
		r.has("rows.nodes.1.blob", "null").has("rows.nodes.2.about.size", "0").has("rows.nodes.2.blob.base64", `""`)
		for _, row := range []string{"rows.nodes.0", "rows.nodes.3"} {
			data := get[[]byte](r, row+".blob.base64")
			equal(t, table+" inline", digest(data), get[string](r, row+".sha"))
			equal(t, table+" by URL", digest(s.download(get[string](r, row+".blob.url"))), digest(data))
			equal(t, table+" dataUri", get[string](r, row+".blob.dataUri"), "data:image/png;base64,"+base64.StdEncoding.EncodeToString(data))
		}
		equal(t, "heads read apart from their payloads", r.cost().HeadBytesRead, 0)
	}
}

func TestTheInlineLimitPicksTheMember(t *testing.T) {
	s := serveFixtures(t)
	const where = `{ __typename ... on BlobRef { placement } ... on LegacyBlob { base64 } }`
	s.on("blobs_v2", `take(offsets: [0, 2, 4, 5]) { blob(column: "blob", inlineMaxBytes: 0) `+where+` }`).succeeds().
		has("take.*.blob.placement", `["DATA_FILE", "DATA_FILE", "PACKED", "DEDICATED"]`)
	s.on("blobs_v2", `row(rowId: 10) { a: blob(column: "blob") `+where+` b: blob(column: "blob", inlineMaxBytes: 70000) `+where+` }`).succeeds().
		has("row", `{"a": {"__typename": "BlobRef", "placement": "DEDICATED"}, "b": {"__typename": "InlineMedia"}}`)
	s.on("png_binary", `row(rowId: 0) { blob(column: "image", inlineMaxBytes: 207) { ... on BlobRef { placement position mimeType } } }`).succeeds().
		has("row.blob", `{"placement": "COLUMN", "position": null, "mimeType": "image/png"}`)
	s.on("blobs_legacy_20", `row(rowId: 10) { blob(column: "blob") `+where+` }`).succeeds().has("row.blob", `{"__typename": "LegacyBlob", "base64": null}`)
}

func TestDescriptorsAndSearchesReadNoPayload(t *testing.T) {
	s, store := serveBucket(t, testtables.Dir(t), nil)
	const row = `{ values sha: value(column: "sha256") blob(column: "video", inlineMaxBytes: 0) { ... on BlobRef { size position url } } }`
	playable := map[string]string{}
	for field, path := range map[string]string{
		`rows { nodes ` + row + ` }`: "p.nodes.*",
		`rows(where: "blob_size(video) > 0 AND id > 3") { nodes ` + row + ` }`:        "p.nodes.*",
		`nearest(column: "vector", vector: [2, 1, 0, 0]) { nodes { row ` + row + `}}`: "p.nodes.*.row",
		`search(text: "fox") { nodes { row ` + row + ` } }`:                           "p.nodes.*.row",
	} {
		before := store.bytes.Load()
		r := s.on("videos", "p: "+field).succeeds()
		equal(t, "payload bytes", r.cost().BlobBytesRead+r.cost().HeadBytesRead, 0)
		equal(t, "bytesRead, against the store's own count", r.cost().BytesRead, store.bytes.Load()-before)
		digests := get[[]string](r, path+".sha")
		equal(t, "rows were found", len(digests) >= 2, true)
		for i, url := range get[[]string](r, path+".blob.url") {
			playable[url] = digests[i]
		}
	}
	equal(t, "reads of side files", store.sideFileReads.Load(), 0)
	for url, want := range playable {
		equal(t, "video", digest(s.download(url)), want)
	}
}

func TestNeighbouringPayloadsAreOneRead(t *testing.T) {
	s, store := serveBucket(t, testtables.Dir(t), nil)
	r := s.on("videos", `rows { nodes { blob(column: "video") { ... on InlineMedia { size mimeType width base64 } } } }`).succeeds().
		has("rows.nodes.5.blob.mimeType", `"video/mp4"`).has("rows.nodes.5.blob.width", "64")
	var total int64
	for _, size := range get[[]int64](r, "rows.nodes.*.blob.size") {
		total += size
	}
	equal(t, "blobBytesRead covers the payloads", r.cost().BlobBytesRead >= total, true)
	equal(t, "reads of side files", store.sideFileReads.Load(), 1)
	equal(t, "batches of rows and of payloads", r.cost().Batches, 2)
}

func TestHeadsAreReadOnce(t *testing.T) {
	s := serveFixtures(t)
	r := s.on("blobs_v2", `row(rowId: 10) { a: blob(column: "blob") { ... on Media { mimeType width } } b: blob(column: "blob") { ... on Media { height thumbnailUrl } } }`).succeeds().
		has("row.b", `{"height": null, "thumbnailUrl": null}`)
	equal(t, "head bytes", r.cost().HeadBytesRead, 3072)
	equal(t, "payload bytes", r.cost().BlobBytesRead, 0)

	r = s.on("blobs_v2", `row(rowId: 9) { blob(column: "blob", inlineMaxBytes: 0) { ... on Media { width height thumbnailUrl(size: 64) } } }`).succeeds().
		has("row.blob.width", "640").has("row.blob.height", "480")
	thumbnail, _, err := image.DecodeConfig(bytes.NewReader(s.download(get[string](r, "row.blob.thumbnailUrl"))))
	if err != nil || thumbnail.Width != 64 || thumbnail.Height != 48 {
		t.Errorf("the thumbnail is %dx%d (%v)", thumbnail.Width, thumbnail.Height, err)
	}
}

func TestBlobsInStructsAndLists(t *testing.T) {
	s := serveFixtures(t)
	for column, want := range map[string]string{
		"gallery":           `[[208, null, 0], null, [], [2000, 20000]]`,
		"frames.image":      `[[208, null], null, [], [208]]`,
		"frames.item.image": `[[208, null], null, [], [208]]`,
		"raws":              `[[208, null, 0], null, [], [3]]`,
	} {
		s.on("blobs_nested", fmt.Sprintf(`rows { nodes { blobs(column: %q) { ... on Media { size } } } }`, column)).succeeds().has("rows.nodes.*.blobs.*.size", want)
	}
	r := s.on("blobs_nested", `take(offsets: [0, 3]) { values blobs(column: "gallery") { ... on InlineMedia { url base64 } }
		raws: blobs(column: "raws") { ... on Media { url } } blob(column: "download.image_bytes") { ... on Media { url } } }`).succeeds()
	for path, want := range map[string][]byte{
		"blobs.1.url": pattern(2, 20000), "values.gallery.1.url": pattern(2, 20000), "values.gallery.0.url": pattern(1, 2000),
		"blob.url": pattern(0, 2000), "values.download.image_bytes.url": pattern(0, 2000), "raws.0.url": []byte("abc"),
	} {
		equal(t, path, digest(s.download(get[string](r, "take.1."+path))), digest(want))
	}
	equal(t, "inline", digest(get[[]byte](r, "take.1.blobs.0.base64")), digest(pattern(1, 2000)))
	s.on("blobs_nested", `row(rowId: 0) { blob(column: "gallery") { __typename } }`).fails("BAD_INPUT", "select blobs")
	s.on("blobs_nested", `row(rowId: 0) { blobs(column: "download.image_bytes") { __typename } }`).fails("BAD_INPUT", "select blob")
}

func TestURLArguments(t *testing.T) {
	s := serveFixtures(t)
	media := func(fields string) *reply {
		return s.on("blobs_v2", `row(rowId: 5) { blob(column: "blob") { ... on Media { size `+fields+` } } }`)
	}
	r := media(`whole: url part: url(offset: 100, length: 50) tail: url(offset: 19990, length: 500) none: url(length: 0) urlExpiresAt(expiresInSeconds: 60)`).succeeds()
	whole := s.download(get[string](r, "row.blob.whole"))
	for alias, want := range map[string][]byte{"part": whole[100:150], "tail": whole[19990:], "none": nil} {
		equal(t, alias, digest(s.download(get[string](r, "row.blob."+alias))), digest(want))
	}
	if left := time.Until(get[time.Time](r, "row.blob.urlExpiresAt")); left < 0 || left > 2*time.Minute {
		t.Errorf("the URL has %s left", left)
	}
	for _, field := range []string{"url(offset: -1)", "url(offset: 20001)", "url(expiresInSeconds: 0)", "thumbnailUrl(size: 0)"} {
		media(field).fails("BAD_INPUT").has("row.blob.size", "20000")
	}
	media("url(expiresInSeconds: 604801)").exceeds("max-url-lifetime")
}

func TestWithoutAServerURLsAreErrors(t *testing.T) {
	response := serveFixtures(t).handler.Execute(t.Context(), api.Request{Query: `{ table(name: "png_v2") { row(rowId: 0) { value(column: "image") } } }`})
	r := parseReply(t, response.JSON).has("table.row.value", `{"size": 208, "url": null}`)
	equal(t, "the error names the flag", response.Failed && strings.Contains(r.Errors[0].Message, "--public-url"), true)
}

func TestExternalBlobsOutsideThePathAreForbidden(t *testing.T) {
	const selection = `take(offsets: [1, 2, 4]) { name: value(column: "name") blob(column: "blob") { ... on BlobRef { placement size url } } value(column: "blob") }`
	s := serveFixtures(t)
	r := s.on("blobs_external", selection).fails("FORBIDDEN").errorPaths("[[table take 2 blob size] [table take 2 blob url] [table take 2 value]]").
		has("take.2", `{"name": "outside_whole", "blob": {"placement": "EXTERNAL", "size": null, "url": null}, "value": null}`).has("take.*.value.size", `[50, 208, null]`)
	equal(t, "a range of the table's own object", digest(s.download(get[string](r, "take.0.blob.url"))), digest(pattern(100, 50)))

	s = serveCatalog(t, must(catalog.New(testtables.Dir(t), catalog.Options{AllowExternal: []string{testtables.Testdata(t, "outside")}})))
	r = s.on("blobs_external", selection).succeeds().has("take.*.blob.size", `[50, 208, 208]`)
	equal(t, "bytes served", len(s.download(get[string](r, "take.2.value.url"))), 208)
}

func TestAMissingSideFileSpoilsOnlyItsPayloads(t *testing.T) {
	database := testtables.Copy(t, "lifecycle_before")
	damage(t, database, "lifecycle_before.lance/data/*/*.blob", 0)
	r := serve(t, database).on("lifecycle_before", `rows { nodes { blob(column: "blob") { ... on InlineMedia { size base64 } } } }`).fails("CORRUPT").
		has("rows.nodes.*.blob.size", `[2000, 2000, 2000, 2000, 2000, 2000]`)
	equal(t, "errors", len(r.Errors), 3)
	for id, data := range get[[][]byte](r, "rows.nodes.*.blob.base64") {
		equal(t, "a payload is right or null", data == nil || bytes.Equal(data, pattern(id, 2000)), true)
	}
}
