package lancedb

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// wantRefusal takes "" for no refusal.
func wantRefusal(t *testing.T, subject string, err error, says string) {
	t.Helper()
	if (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
		t.Errorf("%.60s: got %v, want a refusal saying %q", subject, err, says)
	}
}

func TestWhichFixturesAreSafe(t *testing.T) {
	for name, says := range map[string]string{
		"types_20": "", "blobs_legacy_20": "", "types_21": "format is 2.1", "types_22": "format is 2.2", "blobs_v2": "format is 2.2",
	} {
		wantRefusal(t, name, checkTable(testtables.OpenAt(t, testtables.Path(t, name))), says)
	}
	wantRefusal(t, "Blob v2", checkColumns(testtables.OpenAt(t, testtables.Path(t, "blobs_nested")).Columns()), "download.image_bytes")

	database := testtables.Copy(t, "types_20")
	location := filepath.Join(database, "types_20.lance")
	for _, folder := range []string{"two words.lance", "no_suffix"} {
		renamed := filepath.Join(database, folder)
		if err := os.Rename(location, renamed); err != nil {
			t.Fatal(err)
		}
		location = renamed
		wantRefusal(t, folder, checkTable(testtables.OpenAt(t, location)), "folder")
	}
}

func TestWhichHistoriesAreSafe(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, `
import sys, lance, pyarrow as pa
def write(name, **columns):
    return lance.write_dataset(pa.table({"id": [1, 2], **columns}), f"{sys.argv[1]}/{name}.lance", data_storage_version="2.0")
plain = write("plain")
plain.delete("id = 1")
plain.create_branch("side")
plain.shallow_clone(sys.argv[1] + "/clone.lance", 1)
lance.write_dataset(pa.table({"id": [1]}), sys.argv[1] + "/stable.lance", data_storage_version="2.0", enable_stable_row_ids=True)
write("zone", times=pa.array([[1], [2]], pa.list_(pa.timestamp("us", "+05:30"))))`, database)
	at := func(name string, at lance.At) *lance.Table {
		table, err := ownReader().Open(t.Context(), filepath.ToSlash(database)+"/"+name+".lance", at)
		if err != nil {
			t.Fatal(err)
		}
		return table
	}
	wantRefusal(t, "deletions", checkTable(at("plain", lance.At{})), "")
	wantRefusal(t, "branch", checkTable(at("plain", lance.At{Branch: "side"})), "branch")
	wantRefusal(t, "clone", checkTable(at("clone", lance.At{})), "feature flags")
	wantRefusal(t, "stable row ids", checkTable(at("stable", lance.At{})), "feature flags")
	wantRefusal(t, "zone", checkTable(at("zone", lance.At{})), "times")
	wantRefusal(t, "latest", checkLatest(t.Context(), at("plain", lance.At{})), "")
	wantRefusal(t, "earlier", checkLatest(t.Context(), at("plain", lance.At{Version: 1})), "latest")
}

func TestWhichIndicesAreSafe(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, "testdata/indexed.py", database, "400", "16", "IVF_HNSW_SQ-cosine", "IVF_RQ-l2")
	for _, test := range []struct{ location, metric, says string }{
		{database + "/IVF_HNSW_SQ-cosine.lance", "cosine", ""},
		{database + "/IVF_HNSW_SQ-cosine.lance", "l2", "IVF_HNSW_SQ by cosine"},
		{database + "/IVF_RQ-l2.lance", "l2", "version 2"},
		{testtables.Path(t, "indexed"), "l2", "format 2.0"},
		{testtables.Path(t, "items"), "l2", "no index"},
	} {
		table := testtables.OpenAt(t, test.location)
		column, err := table.Column("vector")
		if err != nil {
			t.Fatal(err)
		}
		wantRefusal(t, filepath.Base(test.location), checkIndex(t.Context(), table, column, test.metric), test.says)
	}
}

func TestWhichSQLIsSafe(t *testing.T) {
	for where, says := range map[string]string{
		`md5(name) = 'it''s "--" $1' AND ` + "`a'b` > 1":      "",
		"abs(id) IN (" + strings.Repeat("1, ", 500) + "2)":    "",
		`md5("Party") = 'D'`:                                  "double quotes",
		"abs(id) = 1 -- why":                                  "comment",
		`md5(name) = 'a\' OR name = 'b'`:                      "quoting",
		"abs(id)" + strings.Repeat("+1", safeTokens) + " = 0": "names and operators",
	} {
		wantRefusal(t, where, checkSQL(where), says)
	}
}
