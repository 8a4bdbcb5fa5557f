package health

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func checkUsage(t *testing.T, u DiskUsage, dir string) {
	t.Helper()
	sideFiles, sideBytes := filesUnder(dir, ".blob")
	if total := bytesUnder(dir, ""); u.TotalBytes != total || u.DataFileBytes+u.SideFileBytes+u.IndexBytes+u.MetadataBytes+u.OtherBytes != total {
		t.Errorf("the files add up to %d: %+v", total, u)
	}
	if u.SideFileBytes != sideBytes || u.SideFileCount != int64(len(sideFiles)) {
		t.Errorf("%d side files add up to %d: %+v", len(sideFiles), sideBytes, u)
	}
}

func TestSizesOfEveryFixture(t *testing.T) {
	dirs := append(must(filepath.Glob(testtables.Dir(t)+"/*.lance")), must(filepath.Glob(testtables.Demo(t)+"/*.lance"))...)
	if len(dirs) < 20 {
		t.Fatalf("only %d fixtures", len(dirs))
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			s := open(t, filepath.ToSlash(dir))
			checkUsage(t, s.usage(), dir)
			var listed int64
			for _, f := range s.table.Fragments() {
				for _, file := range f.Files {
					listed += must(os.Stat(file.Location)).Size()
				}
			}
			if tracked := must(s.TrackedBytes(t.Context(), s.table)); tracked != listed {
				t.Errorf("tracked %d, but the listed files add up to %d", tracked, listed)
			}
			if got := s.summary(); strings.Contains(got, "WARNING") || strings.Contains(got, "ERROR") {
				t.Errorf("a healthy small table has %s", got)
			}
		})
	}
}

func TestClassify(t *testing.T) {
	for name, want := range map[string]fileKind{
		"data/a.lance": dataFile, "data/a/01.blob": sideFile, "data/.tmp123": otherFile, "_blobs/u.blob": managedFile,
		"_indices/u/index.lance": indexFile, "_versions/1.manifest": metadataFile, "_latest.manifest": metadataFile,
		"_refs/tags/data.json": metadataFile, "README.md": otherFile, "media/a.lance": otherFile, "tree": otherFile, "tree/notes.txt": otherFile,
		"tree/dev/data/a.lance": dataFile, "tree/a/b/data/a/01.blob": sideFile, "tree/a/b/_versions/1.manifest": metadataFile,
		"tree/data/_indices/u/page.lance": indexFile, "tree/data/data/x.lance": dataFile, "tree/a/b/notes.txt": otherFile,
	} {
		if got := classify(name); got != want {
			t.Errorf("%s is of kind %d, want %d", name, got, want)
		}
	}
}

func TestOldVersionsFilesAreUnreferenced(t *testing.T) {
	before := bytesUnder(testtables.Path(t, "lifecycle_before")+"/data", "")
	after := bytesUnder(testtables.Path(t, "lifecycle_cleaned")+"/data", "")
	compacted := testtables.Path(t, "lifecycle_compacted")
	for name, c := range map[string]struct {
		*subject
		want int64
	}{
		"latest":  {open(t, compacted), before},
		"first":   {openWith(t, compacted, lance.At{Version: 1}, lance.Options{}), after},
		"cleaned": {open(t, testtables.Path(t, "lifecycle_cleaned")), 0},
	} {
		if got := c.usage().UnreferencedBytes; got != c.want {
			t.Errorf("%s: %d unreferenced bytes, want %d", name, got, c.want)
		}
	}
}

func TestFragmentsShareOutTheSizes(t *testing.T) {
	dir := testtables.Path(t, "lifecycle_before")
	s := open(t, dir)
	for _, f := range must(Fragments(s.table, 100, 0)) {
		file := f.Files[0].Location
		if got, want := must(s.SideFileBytes(t.Context(), s.table, f)), bytesUnder(sideFolder(file), ""); *got != want || want == 0 {
			t.Errorf("fragment %d has %d bytes of side files, want %d", f.ID, *got, want)
		}
	}
	if page := must(Fragments(s.table, 100, 1)); len(page) != 1 || page[0].ID != 1 {
		t.Errorf("from offset 1: %+v", page)
	}
	if page := must(Fragments(s.table, 100, 1<<40)); len(page) != 0 {
		t.Errorf("past the end: %+v", page)
	}
	if _, err := Fragments(s.table, 1, -1); err == nil {
		t.Error("a negative offset was accepted")
	}
}

// watchedStore counts listings, and can hold them back or fail them.
type watchedStore struct {
	lance.Store
	lists atomic.Int64
	gate  chan struct{}
	fail  error
}

func (w *watchedStore) List(ctx context.Context, dir string, recursive bool) iter.Seq2[lance.FileInfo, error] {
	w.lists.Add(1)
	if w.gate != nil {
		<-w.gate
	}
	if w.fail != nil {
		return func(yield func(lance.FileInfo, error) bool) { yield(lance.FileInfo{}, w.fail) }
	}
	return w.Store.List(ctx, dir, recursive)
}

func (s *subject) watch() *watchedStore {
	w := &watchedStore{Store: s.store}
	s.store = w
	return w
}

func TestTheWalkIsLazyCachedAndExpires(t *testing.T) {
	dir := testtables.Copy(t, "lifecycle_compacted") + "/lifecycle_compacted.lance"
	s := open(t, dir)
	store, now := s.watch(), time.Now()
	s.walks.now = func() time.Time { return now }
	must(s.TrackedBytes(t.Context(), s.table))
	if store.lists.Load() != 0 {
		t.Fatal("trackedBytes walked")
	}
	first := s.usage()
	must(0, os.WriteFile(dir+"/notes.txt", []byte("12345"), 0o600))
	s.findings()
	if again := s.usage(); again != first || store.lists.Load() != 1 {
		t.Errorf("%d walks; then %+v, now %+v", store.lists.Load(), first, again)
	}
	if older := must(s.OnDisk(t.Context(), must(s.reader.Open(t.Context(), dir, lance.At{Version: 1})))); older.OtherBytes != 5 {
		t.Errorf("another version shared the walk: %+v", older)
	}
	now = now.Add(defaultWalkLifetime)
	if later := s.usage(); later.TotalBytes != first.TotalBytes+5 || later.OtherBytes != 5 {
		t.Errorf("after it expired: %+v", later)
	}
}

func TestARecreatedTableIsWalkedAgain(t *testing.T) {
	database := testtables.Copy(t, "png_v2", "videos")
	dir := database + "/png_v2.lance"
	s := open(t, dir)
	s.usage()
	must(0, os.RemoveAll(dir))
	must(0, os.Rename(database+"/videos.lance", dir))
	s.table = must(s.reader.Open(t.Context(), dir, lance.At{}))
	checkUsage(t, s.usage(), dir)
}

func TestOneWalkServesAllAndOutlivesItsStarter(t *testing.T) {
	dir := testtables.Path(t, "videos")
	s := open(t, dir)
	store := s.watch()
	store.gate = make(chan struct{})
	impatient, cancel := context.WithCancel(t.Context())
	left := make(chan error)
	go func() {
		_, err := s.OnDisk(impatient, s.table)
		left <- err
	}()
	for store.lists.Load() == 0 {
		time.Sleep(time.Millisecond)
	}
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() { checkUsage(t, s.usage(), dir) })
	}
	cancel()
	if err := <-left; !errors.Is(err, context.Canceled) {
		t.Errorf("the starter got %v", err)
	}
	close(store.gate)
	group.Wait()
	if n := store.lists.Load(); n != 1 {
		t.Errorf("%d walks", n)
	}
}

func TestAFailedWalkIsNotKept(t *testing.T) {
	dir := testtables.Path(t, "videos")
	s := open(t, dir)
	store := s.watch()
	store.fail = lance.ErrUnavailable
	if _, err := s.Findings(t.Context(), s.table); !errors.Is(err, lance.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
	store.fail = nil
	checkUsage(t, s.usage(), dir)
}

func TestABucketGivesTheSameAnswersAndNoSideFileIsRead(t *testing.T) {
	buckettest.EachAndHub(t, func(t *testing.T, b *buckettest.Bucket) {
		for _, name := range []string{"lifecycle_compacted", "blobs_nested", "history", "indexed"} {
			local := open(t, testtables.Path(t, name))
			remote := openWith(t, b.Upload(testtables.Path(t, name), name+".lance"), lance.At{}, lance.Options{Remote: b.Store()})
			if want, got := local.reportJSON(), remote.reportJSON(); got != want {
				t.Errorf("%s in a bucket:\n%s\nlocally:\n%s", name, got, want)
			}
		}
		for _, request := range b.Proxy.Requests() {
			if strings.HasSuffix(request.URL.Path, ".blob") {
				t.Errorf("%s %s", request.Method, request.URL)
			}
		}
	})
}

func BenchmarkFindings(b *testing.B) {
	reader := lance.NewReader(lance.Options{})
	defer reader.Close()
	table := must(reader.Open(b.Context(), testtables.Demo(b)+"/pictures.lance", lance.At{}))
	b.ReportAllocs()
	for b.Loop() {
		in := New(reader.Store(), Options{})
		must(in.Findings(b.Context(), table))
		in.Close()
	}
}
