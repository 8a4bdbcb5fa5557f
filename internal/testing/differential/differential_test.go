package differential

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

var casesFlag = flag.String("cases", "", "a folder that generator/generate.py wrote, to check in place of the quick set")

// description is the part of a case.json that the comparison needs: see generator/case.py.
type description struct {
	Seed           uint64
	Table, Format  string
	Writers, Steps []string
	Snapshots      []struct {
		At           lance.At
		Version      int64
		StableRowIDs bool
		Columns      []string
		Answer       string
	}
}

// TestCorpus needs only Go: the tables and pylance's answers are committed.
func TestCorpus(t *testing.T) {
	t.Parallel()
	checkCases(t, testtables.Testdata(t, "corpus"), nil)
}

// TestCorpusAcrossEveryThreshold makes the corpus's small cells take the paths of large ones. It is
// not parallel, since the thresholds belong to the process.
func TestCorpusAcrossEveryThreshold(t *testing.T) {
	checkShrunk(t, testtables.Testdata(t, "corpus"))
}

// TestCorpusInABucket covers the reader's other way of reading: merged ranges, in parallel, through its cache.
func TestCorpusInABucket(t *testing.T) {
	t.Parallel()
	folder := testtables.Testdata(t, "corpus")
	checkCases(t, folder, testtables.NewFolderStore(t, folder))
}

func checkShrunk(t *testing.T, folder string) {
	t.Helper()
	t.Cleanup(threshold.Shrink())
	t.Run("local", func(t *testing.T) { checkCases(t, folder, nil) })
	t.Run("remote", func(t *testing.T) { checkCases(t, folder, testtables.NewFolderStore(t, folder)) })
}

func TestGenerated(t *testing.T) {
	folder := *casesFlag
	if folder == "" {
		folder = t.TempDir()
		t.Log(testtables.Python(t, "generator/generate.py", folder, "--count", "60"))
	}
	t.Run("changes", func(t *testing.T) { checkChanges(t, folder) })
	t.Run("real thresholds", func(t *testing.T) { checkCases(t, folder, nil) })
	if *casesFlag == "" { // tiny thresholds are slow on tables of this size
		for _, entry := range mustList(t, folder)[shrunkCases:] {
			if err := os.RemoveAll(filepath.Join(folder, entry.Name())); err != nil {
				t.Fatal(err)
			}
		}
	}
	t.Run("across every threshold", func(t *testing.T) { checkShrunk(t, folder) })
}

// shrunkCases is how many of the quick set are read again with tiny thresholds.
const shrunkCases = 10

func mustList(t *testing.T, folder string) []os.DirEntry {
	t.Helper()
	entries, err := os.ReadDir(folder)
	if err != nil || len(entries) == 0 {
		t.Fatalf("no cases in %s: %v", folder, err)
	}
	return entries
}

// checkCases checks each case in the folder. With a remote store, it reads the tables from there.
func checkCases(t *testing.T, folder string, remote lance.Store) {
	t.Helper()
	folder, err := lance.CleanLocation(folder)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range mustList(t, folder) {
		t.Run(entry.Name(), func(t *testing.T) {
			t.Parallel()
			checkCase(t, folder+"/"+entry.Name(), remote)
		})
	}
}

func checkCase(t *testing.T, folder string, remote lance.Store) {
	t.Helper()
	var described description
	text, err := os.ReadFile(filepath.Join(folder, "case.json"))
	if err == nil {
		err = json.Unmarshal(text, &described)
	}
	if err != nil || len(described.Snapshots) == 0 {
		t.Fatalf("%s has no answers: %v", folder, err)
	}
	database := folder
	if remote != nil {
		database = testtables.Bucket + "/" + filepath.Base(folder)
	}
	location := database + "/" + described.Table
	t.Logf("%s: format %s by pylance %v, then %v", location, described.Format, described.Writers, described.Steps)
	reader := lance.NewReader(lance.Options{Remote: remote, Allow: func(file string) bool { return lance.Within(file, database) }})
	defer reader.Close()

	for _, snapshot := range described.Snapshots {
		table, err := reader.Open(t.Context(), location, snapshot.At)
		if err != nil {
			t.Fatalf("opening at %+v: %v", snapshot.At, err)
		}
		var names []string
		for _, column := range table.Columns() {
			names = append(names, column.Name)
		}
		if table.Version() != snapshot.Version || table.HasStableRowIDs() != snapshot.StableRowIDs || !slices.Equal(names, snapshot.Columns) {
			t.Fatalf("pylance opens %+v; we open version %d with columns %v and stable row ids %t",
				snapshot, table.Version(), names, table.HasStableRowIDs())
		}
		expected, err := loadAnswer(t.Context(), filepath.Join(folder, snapshot.Answer))
		if err != nil {
			t.Fatalf("reading %s: %v", snapshot.Answer, err)
		}
		if err := newComparison(t, table, expected, described.Seed).run(t.Context()); err != nil {
			t.Fatalf("version %d of branch %q (%s):\n%v", table.Version(), table.Branch(), snapshot.Answer, err)
		}
	}
}

func TestWhatIsNotReadIsRefusedByName(t *testing.T) {
	for name, mention := range map[string]string{"format_23": "2.3", "overlay": "overlay"} {
		reader := lance.NewReader(lance.Options{})
		table, err := reader.Open(t.Context(), testtables.Testdata(t, "unsupported", name+".lance"), lance.At{})
		if err == nil {
			_, err = table.Take(t.Context(), lance.Offsets(1), table.Columns()...)
		}
		if !errors.Is(err, lance.ErrUnsupported) || !strings.Contains(err.Error(), mention) {
			t.Errorf("%s: got %v, want ErrUnsupported that mentions %q", name, err, mention)
		}
		if err := reader.Close(); err != nil {
			t.Error(err)
		}
	}
}
