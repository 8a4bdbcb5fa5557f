package catalog_test

import (
	"net/url"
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

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// layOut puts a copy of a four-row table in each folder under dir.
func layOut(t *testing.T, dir string, folders ...string) string {
	t.Helper()
	for _, folder := range folders {
		must(t, os.CopyFS(filepath.Join(dir, folder), os.DirFS(testtables.Path(t, "png_v2"))))
	}
	return dir
}

func link(t *testing.T, target, name string) {
	t.Helper()
	if err := os.Symlink(target, name); err != nil {
		t.Skipf("needs symbolic links: %v", err)
	}
}

func open(t *testing.T, path string, o catalog.Options) *catalog.Catalog {
	t.Helper()
	c, err := catalog.New(path, o)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

// wantTables also opens each one.
func wantTables(t *testing.T, c *catalog.Catalog, want ...string) {
	t.Helper()
	got, err := c.Names(t.Context())
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("Names = %q, %v; want %q", got, err, want)
	}
	for _, name := range want {
		if again, _, err := c.Resolve(t.Context(), name); again != name {
			t.Errorf("Resolve(%q) = %q, %v", name, again, err)
		}
		if table, err := c.Open(t.Context(), name, lance.At{}); err != nil || table.RowCount() != 4 {
			t.Errorf("Open(%q): %v", name, err)
		}
	}
}

func TestPathAsPeopleTypeIt(t *testing.T) {
	home := t.TempDir()
	database := layOut(t, filepath.Join(home, "my db #1"), "photos.lance")
	link(t, database, filepath.Join(home, "current"))
	link(t, filepath.Join(database, "photos.lance"), filepath.Join(home, "shortcut"))
	t.Chdir(home)
	t.Setenv("HOME", home)
	for _, path := range []string{
		database, database + "/", "my db #1", "./my db #1//", "current/../my db #1", "~/my db #1", "current", "current/",
		(&url.URL{Scheme: "file", Path: filepath.ToSlash(database)}).String(),
		"my db #1/photos.lance", "current/photos.lance/", "shortcut",
	} {
		t.Run(path, func(t *testing.T) {
			if _, err := open(t, path, catalog.Options{}).Open(t.Context(), "photos.lance", lance.At{}); err != nil {
				t.Errorf("before any listing: %v", err)
			}
			wantTables(t, open(t, path, catalog.Options{}), "photos")
		})
	}
}

func TestWrongPathSaysWhatToDo(t *testing.T) {
	dir := layOut(t, t.TempDir(), "photos.lance")
	must(t, os.WriteFile(filepath.Join(dir, "a.csv"), nil, 0o600))
	for path, want := range map[string]string{
		dir + "/absent": "does not exist; give", dir + "/photos": "did you mean", dir + "/a.csv": "is a file", "": "empty",
	} {
		if _, err := catalog.New(path, catalog.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", path, err)
		}
	}
}

var (
	awkwardFolders = []string{
		"a.b #c 猫.lance", "100%25.lance", ".dotted.lance", "bare", "both", "both.lance", "twice.lance.lance", "2024/q1/train.lance",
		"__MACOSX/both.lance", ".cache/hidden.lance", "__manifest", "bare/tree/branch",
	}
	awkwardNames = []string{".dotted", "100%25", "2024/q1/train", "a.b #c 猫", "bare", "both", "both/", "twice.lance"}
)

func TestFoldersOfTables(t *testing.T) {
	dir := layOut(t, t.TempDir(), awkwardFolders...)
	for _, stray := range []string{".DS_Store", "._both.lance", "notes.lance", "2024/readme.txt"} {
		must(t, os.WriteFile(filepath.Join(dir, stray), []byte("x"), 0o600))
	}
	check := func(t *testing.T, path string, o catalog.Options) {
		t.Helper()
		listed := open(t, path, o)
		wantTables(t, listed, awkwardNames...)
		for _, c := range []*catalog.Catalog{listed, open(t, path, o)} {
			for typed, want := range map[string]string{
				"a.b #c 猫.lance": "a.b #c 猫", "both.lance": "both", "both.lance/": "both", "bare/": "bare", "both/": "both/",
				"twice.lance.lance": "twice.lance", "2024/q1/train.lance": "2024/q1/train",
				"notes": "", "2024": "", ".cache/hidden": "", "__manifest": "", "twice": "",
			} {
				got, _, err := c.Resolve(t.Context(), typed)
				if got != want || (want == "" && errcode.Of(err) != errcode.NotFound) {
					t.Errorf("Resolve(%q) = %q, %v; want %q", typed, got, err, want)
				}
			}
		}
	}
	t.Run("local", func(t *testing.T) { check(t, dir, catalog.Options{}) })
	t.Run("bucket", func(t *testing.T) {
		b := buckettest.Memory(t)
		check(t, b.Upload(dir, "db"), catalog.Options{Remote: b.Store()})
	})
}

func TestDatabaseNamedLikeATable(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(dir+"/db.lance", 0o750))
	wantTables(t, open(t, dir+"/db.lance", catalog.Options{}))
	layOut(t, dir, "db.lance/photos.lance")
	wantTables(t, open(t, dir+"/db.lance", catalog.Options{}), "photos")
	wantTables(t, open(t, dir, catalog.Options{}), "db.lance/photos")
}

func TestAccentsMatchInEitherForm(t *testing.T) {
	c := open(t, layOut(t, t.TempDir(), "cafe\u0301.lance"), catalog.Options{})
	if _, err := c.Open(t.Context(), "caf\u00e9", lance.At{}); err != nil {
		t.Error(err)
	}
}

func TestLinksAreFollowedButNotInCircles(t *testing.T) {
	outer := layOut(t, t.TempDir(), "db/sub/a.lance", "cache/b.lance", "private.lance")
	link(t, outer+"/cache/b.lance", outer+"/db/b.lance")
	link(t, ".", outer+"/db/sub/self")
	link(t, "..", outer+"/db/up")
	link(t, "nowhere", outer+"/db/dangling.lance")
	wantTables(t, open(t, outer+"/db", catalog.Options{}), "b", "sub/a")
}

func TestNamesNeverLeavePath(t *testing.T) {
	outer := layOut(t, t.TempDir(), "db/a.lance", "db.lance", "secret.lance")
	c := open(t, outer+"/db", catalog.Options{})
	for _, name := range []string{
		"../secret", "../secret.lance", "a.lance/../../secret", outer + "/secret", "file://" + outer + "/secret.lance",
		"", ".", "/", "./", "..", `..\secret`, "%2e%2e/secret", "a\x00", strings.Repeat("a", 300), strings.Repeat("a", 1<<20),
	} {
		_, _, err := c.Resolve(t.Context(), name)
		if errcode.Of(err) != errcode.NotFound {
			t.Errorf("Resolve(%.40q): %v", name, err)
		}
	}
}

func TestUnknownNameSuggests(t *testing.T) {
	dir := layOut(t, t.TempDir(), "photos.lance", "audio.lance")
	_, _, err := open(t, dir, catalog.Options{}).Resolve(t.Context(), "Fotos")
	if err == nil || !strings.Contains(err.Error(), `closest: "photos"`) || strings.Contains(err.Error(), dir) {
		t.Error(err)
	}
}

func TestBrokenTableHidesNoOther(t *testing.T) {
	dir := layOut(t, t.TempDir(), "good.lance")
	must(t, os.Mkdir(dir+"/broken.lance", 0o750))
	c := open(t, dir, catalog.Options{})
	if names, err := c.Names(t.Context()); !slices.Equal(names, []string{"broken", "good"}) {
		t.Fatalf("Names = %q, %v", names, err)
	}
	if _, err := c.Open(t.Context(), "broken", lance.At{}); err == nil || errcode.Of(err) == errcode.Internal {
		t.Errorf("broken: %v", err)
	}
	_, err := c.Open(t.Context(), "good", lance.At{})
	must(t, err)
}

func TestTablesComeAndGo(t *testing.T) {
	dir := layOut(t, t.TempDir(), "old.lance")
	c := open(t, dir, catalog.Options{})
	wantTables(t, c, "old")
	layOut(t, dir, "new.lance")
	must(t, os.RemoveAll(dir+"/old.lance"))
	if _, _, err := c.Resolve(t.Context(), "old"); errcode.Of(err) != errcode.NotFound {
		t.Errorf("a dropped table: %v", err)
	}
	time.Sleep(1100 * time.Millisecond) // the longest that a listing lasts
	wantTables(t, c, "new")
}

func TestDeniedBucketIsNotAnAbsentTable(t *testing.T) {
	b := buckettest.Memory(t)
	c := open(t, b.Upload(layOut(t, t.TempDir(), "a.lance"), "db"), catalog.Options{Remote: b.Store()})
	b.Proxy.Inject(buckettest.Always(buckettest.Deny))
	_, listErr := c.Names(t.Context())
	_, openErr := c.Open(t.Context(), "a", lance.At{})
	if errcode.Of(listErr) != errcode.Forbidden || errcode.Of(openErr) != errcode.Forbidden {
		t.Errorf("Names: %v; Open: %v", listErr, openErr)
	}
	b.Proxy.Inject(nil)
	wantTables(t, c, "a")
}

func TestWhatTablesMayReach(t *testing.T) {
	outer := filepath.ToSlash(layOut(t, t.TempDir(), "real/a.lance"))
	link(t, outer+"/real", outer+"/db")
	c := open(t, outer+"/db", catalog.Options{AllowExternal: []string{outer + "/media/", "s3://bucket/pictures"}})
	table, err := c.Open(t.Context(), "a", lance.At{})
	must(t, err)
	for location, want := range map[string]bool{
		outer + "/db/x.png": true, outer + "/real/a.lance/data": true, outer + "/media/x.png": true, "s3://bucket/pictures/x.png": true,
		outer + "/db2/x.png": false, outer + "/media-private/x.png": false, outer + "/x.png": false, "s3://bucket/pictures2/x.png": false,
	} {
		if table.MayRead(location) != want {
			t.Errorf("MayRead(%q) = %v", location, !want)
		}
	}
}
