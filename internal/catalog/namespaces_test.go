package catalog_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func wantRowCounts(t *testing.T, c *catalog.Catalog, want map[string]int64) {
	t.Helper()
	names, err := c.Names(t.Context())
	must(t, err)
	if !slices.Equal(names, slices.Sorted(maps.Keys(want))) {
		t.Fatalf("Names = %q, want those of %v", names, want)
	}
	for name, count := range want {
		if table, err := c.Open(t.Context(), name, lance.At{}); err != nil || table.RowCount() != count {
			t.Errorf("Open(%q): %v", name, err)
		}
	}
}

func wantResolved(t *testing.T, c *catalog.Catalog, typed, want string) {
	t.Helper()
	if got, _, err := c.Resolve(t.Context(), typed); got != want || want == "" && errcode.Of(err) != errcode.NotFound {
		t.Errorf("Resolve(%q) = %q, %v; want %q", typed, got, err, want)
	}
}

func eventuallyLists(t *testing.T, c *catalog.Catalog, want []string) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		names, err := c.Names(t.Context())
		if slices.Equal(names, want) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("Names = %q, %v; want %q", names, err, want)
		}
	}
}

func captureLog(t *testing.T) *bytes.Buffer {
	log, before := new(bytes.Buffer), slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
	t.Cleanup(func() { slog.SetDefault(before) })
	return log
}

// folderOf gives the name of the one folder that a pattern matches.
func folderOf(t *testing.T, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(pattern)
	if len(found) != 1 {
		t.Fatalf("%s matches %q", pattern, found)
	}
	return filepath.Base(found[0])
}

func TestTheTablesThatLanceDBLists(t *testing.T) {
	dir := t.TempDir()
	var listed map[string]map[string]int64
	must(t, json.Unmarshal([]byte(testtables.Python(t, "testdata/namespaces.py", dir)), &listed))
	if both := listed["both"]; both["a/b/kept"] == 0 || both["a/after"] == 0 || len(listed["no_manifest"]) != 1 {
		t.Fatalf("LanceDB lists %v", listed)
	}
	kept, deregistered := folderOf(t, dir+"/both/*_a$b$kept"), folderOf(t, dir+"/both/*_a$b$deregistered")

	check := func(t *testing.T, root string, o catalog.Options) {
		t.Helper()
		all := map[string]int64{}
		for database, counts := range listed {
			wantRowCounts(t, open(t, root+"/"+database, o), counts)
			for name, count := range counts {
				all[database+"/"+name] = count
			}
		}
		warm := open(t, root, o)
		wantRowCounts(t, warm, all)
		for typed, want := range map[string]string{
			"a/b/kept": "a/b/kept", "a/b/kept.lance": "a/b/kept", "a$b$kept": "a/b/kept", kept: "a/b/kept", kept + "/": "a/b/kept",
			deregistered: deregistered, "a/b/deregistered": "", "a/b/declared": "", "a/b/dropped": "", "a/before": "", "a": "", "a/b": "",
		} {
			wantResolved(t, open(t, root+"/both", o), typed, want)
			if want != "" {
				want = "both/" + want
			}
			wantResolved(t, warm, "both/"+typed, want)
		}
		wantResolved(t, warm, "no_manifest/deregistered", "no_manifest/deregistered")
	}
	t.Run("local", func(t *testing.T) { check(t, dir, catalog.Options{}) })
	b := buckettest.Memory(t)
	root := b.Upload(dir, "dbs")
	t.Run("bucket", func(t *testing.T) { check(t, root, catalog.Options{Remote: b.Store()}) })

	t.Run("a manifest that is denied", func(t *testing.T) {
		log := captureLog(t)
		b.Proxy.Inject(func(r *http.Request) (fault buckettest.Fault) {
			if strings.Contains(r.URL.String(), "__manifest") {
				return buckettest.Deny
			}
			return fault
		})
		defer b.Proxy.Inject(nil)
		names, err := open(t, root+"/both", catalog.Options{Remote: b.Store()}).Names(t.Context())
		if !slices.Contains(names, "kept") || !slices.Contains(names, kept) || !strings.Contains(log.String(), "__manifest cannot be read") {
			t.Errorf("Names = %q, %v; the log has %q", names, err, log)
		}
	})

	t.Run("a folder keeps its name", func(t *testing.T) {
		c := open(t, layOut(t, dir+"/plain", "a/kept.lance"), catalog.Options{})
		want := maps.Clone(listed["plain"])
		want["a$kept"], want["a/kept"] = want["a/kept"], 4
		wantRowCounts(t, c, want)
	})

	t.Run("a manifest that changes", func(t *testing.T) {
		log, c := captureLog(t), open(t, dir+"/both", catalog.Options{})
		wantRowCounts(t, c, listed["both"])
		layOut(t, dir, "outside.lance")
		testtables.Python(t, `import lance, pyarrow, sys
ids, locations = ["a$b$kept", "up", "absolute"], [sys.argv[2], "../outside.lance", sys.argv[1] + "/outside.lance"]
rows = pyarrow.table({"object_id": ids, "object_type": ["table"] * 3, "location": locations})
lance.write_dataset(rows, sys.argv[1] + "/both/__manifest", mode="overwrite")`, dir, deregistered)
		if _, location, err := c.Resolve(t.Context(), "a/b/kept"); filepath.Base(location) != deregistered {
			t.Errorf("the name still leads to %q, %v", location, err)
		}
		for _, gone := range []string{"a/kept", "up", "absolute"} {
			wantResolved(t, c, gone, "")
		}
		if !strings.Contains(log.String(), "tables=2") {
			t.Errorf("the log has %q", log)
		}
	})
}

func TestADamagedManifestHidesNoTable(t *testing.T) {
	log, dir := captureLog(t), layOut(t, t.TempDir(), "top.lance", "42680bf7_a$inner", "__manifest")
	manifests, _ := filepath.Glob(dir + "/__manifest/_versions/*.manifest")
	must(t, os.WriteFile(manifests[0], []byte("cut short"), 0o600))
	c := open(t, dir, catalog.Options{})
	wantTables(t, c, "42680bf7_a$inner", "top")
	if _, _, err := c.Resolve(t.Context(), "a/inner"); errcode.Of(err) != errcode.NotFound || !strings.Contains(err.Error(), "__manifest cannot be read") {
		t.Errorf("Resolve: %v", err)
	}
	if strings.Count(log.String(), "__manifest cannot be read") != 1 {
		t.Errorf("the log has %q", log)
	}
}

func TestABucketLooksAtEachTableOnce(t *testing.T) {
	const tables = 150
	b := buckettest.Memory(t)
	var want []string
	for i := range tables {
		name := fmt.Sprintf("t%03d", i)
		b.Put("db/"+name+".lance/_versions/1.manifest", []byte("x"))
		if want = append(want, name); i%50 == 49 {
			b.Put("db/"+name+".lance/.lance-deregistered", []byte("x"))
			want = want[:len(want)-1]
		}
	}
	root := strings.TrimSuffix(b.Put("db/z.lance/.lance-reserved", []byte("x")), "/z.lance/.lance-reserved")
	c := open(t, root, catalog.Options{Remote: b.Store()})
	eventuallyLists(t, c, want)

	b.Put("db/z.lance/_versions/1.manifest", []byte("x"))
	eventuallyLists(t, c, append(want, "z"))

	time.Sleep(1100 * time.Millisecond) // the longest that a listing lasts
	b.Proxy.Forget()
	_, err := c.Names(t.Context())
	must(t, err)
	for _, name := range []string{"t000", "z.lance"} {
		_, _, err := c.Resolve(t.Context(), name)
		must(t, err)
	}
	if requests := len(b.Proxy.Requests()); requests < 1 || requests > 1+8 { // a slow machine may have some tables due
		t.Errorf("a later listing took %d requests", requests)
	}
}

func TestManyTablesOnTheHubCostNoCallEach(t *testing.T) {
	const tables = 40
	h := buckettest.NewHub(t, buckettest.HubRules{})
	for i := range tables * 80 { // too many files for one listing of them all
		h.Put(fmt.Sprintf("t%d.lance/_versions/%d.manifest", i%tables, i), []byte("x"))
	}
	names, err := open(t, h.URL, catalog.Options{Remote: h.Store()}).Names(t.Context())
	if calls := h.Counts().APICalls; len(names) != tables || calls > 10 {
		t.Errorf("%d tables in %d calls, %v", len(names), calls, err)
	}
}
