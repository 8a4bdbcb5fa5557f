package compatibility

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// keptTables are copied from testdata into a release's folder. The originals can be written again, which would end every
// URL and cursor of theirs.
var keptTables = []string{
	"tables/blobs_external", "tables/blobs_legacy_20", "tables/blobs_legacy_21", "tables/blobs_nested", "tables/blobs_v2",
	"tables/deletions_stable", "tables/history", "tables/items", "tables/png_binary", "tables/types_22", "unsupported/format_23",
}

// droppedTable is not kept, so whatever was issued for it is GONE.
const droppedTable = "png_v2"

// sixtyYears is how long the recorded URLs last.
const sixtyYears = "525600h"

// Record fills a new release's folder with what the command does now.
//
// One server issues the URLs, cursors and ids over the tables in testdata. Another answers them over the copies, which shows
// that they depend on no file's path or date.
func Record(t *testing.T, command Command, testdata, release string) {
	tables := filepath.Join(release, tablesFolder)
	for _, table := range keptTables {
		must(t, os.CopyFS(filepath.Join(tables, filepath.Base(table)+".lance"), os.DirFS(filepath.Join(testdata, table+".lance"))))
	}
	manifest := filepath.Join(tables, "damaged.lance", "_versions", "1.manifest")
	must(t, os.MkdirAll(filepath.Dir(manifest), 0o755))
	must(t, os.WriteFile(manifest, []byte("This is not a manifest, so the table is CORRUPT.\n"), 0o644))

	saveObject(t, release, flagsFile, describeFlags(command.Grammar))
	saveObject(t, release, codesFile, describeCodes(command))
	invocations := commandCases()
	for n, i := range invocations {
		invocations[n].Answer = i.run(t, command, tables)
	}
	saveList(t, release, commandsFile, invocations)

	from := issuer{t, startServer(t, command, filepath.Join(testdata, "tables"), "--url-lifetime", sixtyYears, "--max-url-lifetime", sixtyYears)}
	requests := slices.Concat(routeCases(), queryCases(), errorCases(from), blobCases(from), cursorCases(from), idCases(from), exportCases(from))
	time.Sleep(2 * time.Second) // One URL is to have expired.
	server := startServer(t, command, tables)
	for n, r := range requests {
		requests[n].Answer = r.answer(t, server)
	}
	saveList(t, release, requestsFile, requests)
	saveObject(t, release, metricsFile, describeMetrics(t, server))
}

// issuer asks a server for URLs, cursors and ids.
type issuer struct {
	t      *testing.T
	server string
}

// issue returns the value of the query's one leaf field. Of a URL it returns the path.
func (i issuer) issue(query string) string {
	i.t.Helper()
	_, body := graphQL("", query).send(i.t, i.server)
	for value := decode[object](i.t, body)["data"]; ; {
		switch inner := value.(type) {
		case string:
			return strings.TrimPrefix(inner, i.server)
		case []any:
			value = inner[0]
		case object:
			value = slices.Collect(maps.Values(inner))[0]
		default:
			i.t.Fatalf("%s gave %s", query, body)
		}
	}
}

// saveList writes one item a line, so that a search for a name finds the whole case.
func saveList[T any](t *testing.T, release, name string, items []T) {
	var lines [][]byte
	for _, item := range items {
		lines = append(lines, encode(t, item))
	}
	save(t, release, name, "[", lines, "]")
}

// saveObject writes one member a line.
func saveObject(t *testing.T, release, name string, members object) {
	var lines [][]byte
	for _, key := range slices.Sorted(maps.Keys(members)) {
		lines = append(lines, slices.Concat(encode(t, key), []byte(": "), encode(t, members[key])))
	}
	save(t, release, name, "{", lines, "}")
}

func save(t *testing.T, release, name, opening string, lines [][]byte, closing string) {
	text := opening + "\n" + string(bytes.Join(lines, []byte(",\n"))) + "\n" + closing + "\n"
	must(t, os.WriteFile(filepath.Join(release, name), []byte(text), 0o644))
}
