package health

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// TestTablesOfRealisticSizes holds the default thresholds to tables that are too large to commit.
func TestTablesOfRealisticSizes(t *testing.T) {
	database := must(lance.CleanLocation(t.TempDir()))
	var listed map[string][]string
	must(0, json.Unmarshal([]byte(testtables.Python(t, "testdata/tables.py", database)), &listed))
	dir := func(name string) string { return database + "/" + name + ".lance" }

	const sideFiles = "INFO SMALL_FILES, INFO MANIFEST_UNDERSTATES_SIZE"
	for name, want := range map[string]string{
		"healthy": "", "light": "", "few_deleted": "", "cleaned": "", "vectors_indexed": "", "refreshed": "", "in_data_file": "",
		"small_files":   "WARNING SMALL_FILES",
		"side_files":    sideFiles,
		"managed":       sideFiles,
		"heavy":         "INFO HEAVY_BINARY_COLUMN",
		"heavy_pair":    "INFO HEAVY_BINARY_COLUMN, INFO HEAVY_BINARY_COLUMN",
		"deleted":       "WARNING DELETED_ROWS",
		"overwritten":   "WARNING UNREFERENCED_FILES",
		"versions":      "WARNING MANY_VERSIONS",
		"uneven":        "INFO UNEVEN_FRAGMENTS",
		"three_appends": "INFO SMALL_FILES",
		"vectors":       "INFO UNINDEXED_VECTOR_COLUMN",
		"stale":         "WARNING STALE_INDEX",
		"logged":        "WARNING WRITE_AHEAD_LOG",
		"branched":      "INFO MANIFEST_UNDERSTATES_SIZE, INFO UNREFERENCED_FILES",
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, dir(name))
			if got := s.summary(); got != want {
				t.Errorf("got %q, want %q: %+v", got, want, s.findings())
			}
			checkUsage(t, s.usage(), dir(name))
			var sum int64
			for _, file := range listed[name] {
				sum += must(os.Stat(dir(name) + "/data/" + file)).Size()
			}
			if tracked := must(s.TrackedBytes(t.Context(), s.table)); tracked != sum || (s.usage().OtherBytes != 0) != (name == "logged") {
				t.Errorf("tracked %d, want %d; %+v", tracked, sum, s.usage())
			}
		})
	}

	t.Run("a page's cost", func(t *testing.T) {
		evidence := open(t, dir("heavy")).finding(HeavyBinaryColumn).Evidence
		with, without := evidence["pageBytesWith"].(int64), evidence["pageBytesWithout"].(int64)
		if with < 50*20_000 || with > 51*20_000 || without < 50*8 || without > 50*32 {
			t.Errorf("50 rows of 20,000 bytes and two numbers: %v", evidence)
		}
	})

	t.Run("no payload is read", func(t *testing.T) {
		for _, name := range []string{"in_data_file", "side_files", "managed", "heavy"} {
			s, m := open(t, dir(name)), new(meter)
			report := s.Inspect(lance.WithMeter(t.Context(), m), name, s.table, arrowName)
			// Less than one payload of the table with the smallest ones.
			if read := m.bytes.Load(); len(report.Errors) > 0 || read == 0 || read >= 20_000 {
				t.Errorf("%s: read %d bytes; %+v", name, read, report.Errors)
			}
		}
	})

	t.Run("managed side files", func(t *testing.T) {
		s := open(t, dir("managed"))
		if caveat := *s.finding(SmallFiles).Caveat; !strings.Contains(caveat, "leave those where they are") {
			t.Errorf("compaction does not copy them, but: %s", caveat)
		}
		if got := must(s.SideFileBytes(t.Context(), s.table, s.table.Fragments()[0])); *got != 200_000 {
			t.Errorf("one live row's fragment has %d bytes", *got)
		}
		must(0, os.WriteFile(dir("managed")+"/_blobs/stray.blob", []byte("123"), 0o600))
		if got := open(t, dir("managed")).usage().UnreferencedBytes; got != 3 {
			t.Errorf("%d unreferenced bytes", got)
		}
		must(0, os.RemoveAll(dir("managed")+"/_blobs"))
		if f := open(t, dir("managed")).finding(MissingSideFiles); f == nil || f.Evidence["affectedBlobs"] != int64(7) {
			t.Errorf("got %+v", f)
		}
	})

	t.Run("a branch uses its parent's files", func(t *testing.T) {
		s := openWith(t, dir("branched"), lance.At{Branch: "team/cuts"}, lance.Options{})
		checkUsage(t, s.usage(), dir("branched"))
		if s.usage().UnreferencedBytes != 0 || s.finding(ManifestUnderstatesSize).Evidence["sideFileBytes"] != int64(1_300_000) {
			t.Errorf("%+v %+v", s.usage(), s.findings())
		}
	})

	t.Run("a clone's source is looked at only if allowed", func(t *testing.T) {
		s := open(t, dir("clone"))
		store := s.watch()
		if got := s.summary(); got != "INFO NOT_CHECKED, INFO SMALL_FILES" || store.lists.Load() != 1 {
			t.Errorf("%s after %d listings", got, store.lists.Load())
		}
		if got := must(s.SideFileBytes(t.Context(), s.table, s.table.Fragments()[0])); got != nil {
			t.Errorf("saw %d bytes of the source's side files", *got)
		}
		allowed := lance.Options{Allow: func(location string) bool { return lance.Within(location, dir("clone_source")) }}
		s = openWith(t, dir("clone"), lance.At{}, allowed)
		checkUsage(t, s.usage(), dir("clone"))
		if got := s.summary(); got != sideFiles || *must(s.SideFileBytes(t.Context(), s.table, s.table.Fragments()[0])) != 400_000 {
			t.Errorf("allowed: %s", got)
		}
		files, _ := filesUnder(dir("clone_source"), ".blob")
		must(0, os.Remove(files[0]))
		if f := openWith(t, dir("clone"), lance.At{}, allowed).finding(MissingSideFiles); f == nil || strings.Contains(f.Message, database) {
			t.Errorf("with a side file of the source gone: %+v", f)
		}
	})
}
