package server

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// pathV1 is the path that a release of format v1 gave a value in the table's first fragment, under the key "k".
func (s *running) pathV1(table string, row uint64, column string) string {
	t, err := s.config.Catalog.Open(s.t.Context(), table, lance.At{})
	must(s.t, err)
	text := func(b []byte, text string) []byte { return append(append(b, byte(len(text))), text...) }
	fingerprint := t.Fingerprint()
	claim := append(append(text(text(nil, table), ""), byte(t.Version())), fingerprint[:]...)
	claim = text(binary.AppendUvarint(claim, uint64(time.Now().Add(time.Hour).Unix())), column)
	claim = append(binary.AppendUvarint(claim, row), 0, 0, 0, 0, 0)
	mac := hmac.New(sha256.New, []byte("k"))
	mac.Write(append([]byte("/blobs/v1."), claim...))
	return "/blobs/v1." + base64.RawURLEncoding.EncodeToString(append(claim, mac.Sum(nil)[:16]...))
}

func TestURLOfFormatV1LastsAsLongAsItsVersion(t *testing.T) {
	database := t.TempDir()
	folder := filepath.Join(database, "t.lance")
	become(t, folder, "lifecycle_before")
	s := start(t, database, withKeys("k"))
	url := s.URL() + s.pathV1("t", 0, "blob")
	etag := get(t, url).header.Get("ETag")
	become(t, folder, "lifecycle_compacted")
	get(t, url).want(t, http.StatusOK, "ETag", etag).wantBody(t, pattern(0, 2000))
	become(t, folder, "lifecycle_cleaned")
	get(t, url, "If-None-Match", etag).want(t, http.StatusGone)
}

// A clean-up may remove a version's files before its manifest.
func TestURLIsGoneHalfwayThroughACleanUp(t *testing.T) {
	for removed, byPlace := range map[string]int{"data/*.lance": http.StatusOK, "data/*/*.blob": http.StatusGone} {
		database := testtables.Copy(t, "lifecycle_before")
		folder := database + "/lifecycle_before.lance"
		issuer := start(t, database, withKeys("k"))
		url, pathV1 := issuer.blobURL("lifecycle_before", 0, "blob"), issuer.pathV1("lifecycle_before", 0, "blob")
		old, _ := filepath.Glob(folder + "/" + removed)
		become(t, folder, "lifecycle_compacted")
		for _, file := range old {
			must(t, os.Remove(file))
		}
		replica := start(t, database, withKeys("k")) // which has none of the files open
		get(t, strings.Replace(url, issuer.URL(), replica.URL(), 1)).want(t, byPlace)
		if r := get(t, replica.URL()+pathV1).want(t, http.StatusGone); r.code() != "GONE" {
			t.Errorf("without %s: %s", removed, r.body)
		}
	}
}

func TestEveryKindOfRequestSeesThatAFileHasGone(t *testing.T) {
	for _, table := range []string{"png_binary", "png_v2", "png_legacy"} {
		database := testtables.Copy(t, table)
		s := start(t, database)
		urls := []string{s.blobURL(table, 0, "image"), s.blobURL(table, emptyRow, "image"), s.field(table, 0, "image", "thumbnailUrl")}
		folder := database + "/" + table + ".lance"
		for _, url := range urls {
			for _, request := range [][]string{{"GET"}, {"HEAD"}, {"GET", "Range", "bytes=1-"}, {"GET", "If-None-Match", "*"}} {
				get(t, url).want(t, http.StatusOK) // so that all of it is cached, and its file is open
				must(t, os.Rename(folder+"/data", folder+"/moved"))
				r := send(t, request[0], url, request[1:]...).want(t, http.StatusGone, "Cache-Control", "no-store", "ETag", "")
				if strings.Contains(string(r.body), database) {
					t.Errorf("%s", r.body)
				}
				must(t, os.Rename(folder+"/moved", folder+"/data"))
			}
		}
	}
}

func TestURLFromABucketNeedsOnlyItsFile(t *testing.T) {
	b := buckettest.Memory(t)
	database := b.Upload(testtables.Copy(t, "blobs_v2"), "db")
	issuer, replica := start(t, database, withStore(b.Store()), withKeys("k")), start(t, database, withStore(b.Store()), withKeys("k"))
	url := strings.Replace(issuer.blobURL("blobs_v2", largeRow, "blob"), issuer.URL(), replica.URL(), 1)
	b.Proxy.Forget()
	get(t, url).want(t, http.StatusOK).wantBody(t, pattern(0, 70_000))
	for _, request := range b.Proxy.Requests() {
		if path := request.URL.Path; strings.HasSuffix(path, ".manifest") || strings.Contains(path, "/data/") && !strings.HasSuffix(path, ".blob") {
			t.Errorf("it read %s", path)
		}
	}
}

// everyPlacement writes tables whose every value is distinct, and a branch and a shallow clone of each.
const everyPlacement = `
import random, sys, lance, pyarrow as pa
db = sys.argv[1]
def rows(name, first):
    ids = range(first, first + 4)
    noise = lambda salt, size: [random.Random(f"{salt}{i}").randbytes(size) for i in ids]
    columns = {
        "small": pa.array(noise(1, 20)), "large": pa.array(noise(2, 70_000)), "fixed": pa.array(noise(3, 8), pa.binary(8)),
        "squeezed": pa.array([value * 20_000 for value in noise(4, 9)]),
        "frames": pa.array([[{"raw": a}, {"raw": None}, {"raw": b}] for a, b in zip(noise(5, 30), noise(6, 3000))]),
    }
    table = pa.table({"id": list(ids), **columns})
    if name == "old":
        legacy = pa.field("blob", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
        return table.append_column(legacy, pa.array(noise(7, 500), pa.large_binary()))
    for i, value in zip(ids, noise(8, 40)):
        open(f"{db}/private-{i}", "wb").write(value)
    values = [noise(9, 50)[0], noise(10, 100_000)[0], noise(11, 5 << 20)[0], f"file://{db}/private-{first}"]
    return table.append_column(lance.blob_field("blob"), lance.blob_array(values))
def write(name, kind, first, **options):
    return lance.write_dataset(rows(kind, first), f"{db}/{name}.lance", allow_external_blob_outside_bases=True, **options)
`

const writeEveryPlacement = everyPlacement + `
for name, version in [("old", "2.0"), ("new", "2.2")]:
    table = write(name, name, 0, data_storage_version=version, enable_stable_row_ids=name == "new")
    table.shallow_clone(f"{db}/{name}_clone.lance", 1)
branch = table.create_branch("b")
lance.write_dataset(rows("new", 4), branch, mode="append", allow_external_blob_outside_bases=True)
`

const commitToEveryPlacement = everyPlacement + `
import datetime
for name in ["old_clone", "new_clone", "old", "new"]:
    table = write(name, name[:3], 10, mode="append")
    table.delete("id = 11")
    table.add_columns({"twice": "id * 2"})
    table.cleanup_old_versions(datetime.timedelta(0), delete_unverified=True)
`

// everyValue fetches each value of a table's first rows by its URL, and returns the entity tag of each URL.
func (s *running) everyValue(arguments string, rows int) map[string]string {
	s.t.Helper()
	tags := map[string]string{}
	for _, column := range []string{"small", "large", "fixed", "squeezed", "blob", "frames.raw"} {
		field, elements := "blob", []string{""}
		if column == "frames.raw" {
			field, elements = "blobs", []string{".0", ".2"}
		}
		page := s.query(`{ table(%s) { rows(first: %d) { nodes { it: %s(column: %q) { ... on Media { size url(expiresInSeconds: 86400) }
			... on InlineMedia { base64 } ... on LegacyBlob { base64 } } } } } }`, arguments, rows, field, column)
		for row := range rows {
			for _, element := range elements {
				at := fmt.Sprintf("data.table.rows.nodes.%d.it%s.", row, element)
				url, inline := page.at(at+"url"), page.at(at+"base64")
				r := get(s.t, url).want(s.t, http.StatusOK, "Content-Length", page.at(at+"size"))
				if inline != "<nil>" && base64.StdEncoding.EncodeToString(r.body) != inline {
					s.t.Errorf("%s: row %d of %s has other bytes by its URL", arguments, row, column)
				}
				_, token, _ := strings.Cut(url, "/v2.")
				if claim, _ := base64.RawURLEncoding.DecodeString(token); len(claim) == 0 || strings.Contains(string(claim), "private") ||
					strings.Contains(string(claim), filepath.Base(filepath.Dir(s.config.Catalog.Root()))) {
					s.t.Errorf("%s: the URL of %s holds %q", arguments, column, claim)
				}
				tags[url] = r.header.Get("ETag") + digest(r.body)
			}
		}
	}
	return tags
}

// awaitQuietHour waits if the rounded expiry of a long-lived URL is about to move on, which would change every URL.
func awaitQuietHour() {
	if left := time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)); left < 45*time.Second {
		time.Sleep(left + time.Second)
	}
}

func TestURLsOutliveCommitsThatLeaveTheirValuesAlone(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, writeEveryPlacement, database)
	awaitQuietHour()
	s := start(t, database, withKeys("k"))
	before := map[string]map[string]string{}
	for _, table := range []string{"old", "new", "old_clone", "new_clone"} {
		before[table] = s.everyValue(fmt.Sprintf("name: %q", table), 4)
	}
	onBranch := s.everyValue(`name: "new", branch: "b"`, 8)
	for url := range before["new"] {
		if onBranch[url] != before["new"][url] {
			t.Errorf("a value that the branch inherited has another URL there")
		}
	}

	testtables.Python(t, commitToEveryPlacement, database)
	replica := start(t, database, withKeys("k"))
	for table, want := range before {
		if got := s.everyValue(fmt.Sprintf("name: %q", table), 4); len(want) != 28 || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s had %v and has %v", table, want, got)
		}
		for url, tag := range want {
			if r := get(t, strings.Replace(url, s.URL(), replica.URL(), 1)); r.header.Get("ETag")+digest(r.body) != tag {
				t.Errorf("%s, on a replica: %d, %.100q", table, r.status, r.body)
			}
		}
	}

	// A clone's URLs end with the clone, although its source still has the files.
	must(t, os.RemoveAll(database+"/new_clone.lance"))
	become(t, database+"/old_clone.lance", "png_v2")
	for _, table := range []string{"new_clone", "old_clone"} {
		for url := range before[table] {
			get(t, url).want(t, http.StatusGone)
		}
	}
}

const renameDropAndDelete = `
import datetime, sys, lance
table = lance.dataset(sys.argv[1])
table.drop_columns(["small"])
table.alter_columns({"path": "large", "name": "small"})
table.delete("id = 1")
table.cleanup_old_versions(datetime.timedelta(0), delete_unverified=True)
`

func TestURLKeepsItsValueWhenAnotherColumnTakesItsName(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, everyPlacement+`write("t", "new", 0, data_storage_version="2.2")`, database)
	s := start(t, database, withKeys("k"))
	before, tag := s.everyValue(`name: "t"`, 2), get(t, s.blobURL("t", 0, "large")).header.Get("ETag")
	testtables.Python(t, renameDropAndDelete, database+"/t.lance")
	replica := start(t, database, withKeys("k"))
	for url, want := range before {
		if r := get(t, strings.Replace(url, s.URL(), replica.URL(), 1)); r.header.Get("ETag")+digest(r.body) != want {
			t.Errorf("%s gave %d, %.100q", url, r.status, r.body)
		}
	}
	get(t, s.blobURL("t", 0, "small")).want(t, http.StatusOK, "ETag", tag)
}

const handNamedFile = `
import shutil, sys, lance, lance.file, pyarrow as pa
folder, rows = sys.argv[1], pa.table({"value": [sys.argv[2].encode()]})
shutil.rmtree(folder, ignore_errors=True)
table = lance.write_dataset(rows.slice(0, 0), folder, data_storage_version="2.1")
with lance.file.LanceFileWriter(folder + "/data/part-0.lance", version="2.1") as writer:
    writer.write_batch(rows)
file = lance.fragment.DataFile("part-0.lance", [0], [0], 2, 1)
lance.LanceDataset.commit(folder, lance.LanceOperation.Append([lance.FragmentMetadata(0, [file], 1)]), read_version=1)
`

func TestFileNameThatMayRecurNeverGivesAnotherValue(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, handNamedFile, database+"/t.lance", "first")
	s := start(t, database, withKeys("k"))
	url := s.field("t", 0, "value", `url(filename: "a.txt")`)
	get(t, url).want(t, http.StatusOK, "Content-Disposition", `inline; filename="a.txt"`).wantBody(t, []byte("first"))
	testtables.Python(t, handNamedFile, database+"/t.lance", "other")
	get(t, url).want(t, http.StatusGone)
	get(t, strings.Replace(url, s.URL(), start(t, database, withKeys("k")).URL(), 1)).want(t, http.StatusGone)
}
