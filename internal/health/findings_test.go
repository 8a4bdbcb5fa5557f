package health

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// lowered lets the committed fixtures, of a few kilobytes, set the findings off.
func lowered(t *testing.T, name string) *subject {
	s := open(t, testtables.Path(t, name))
	th := &s.thresholds
	th.SmallFragments, th.SmallFragmentsWarning = 2, 2
	th.SideFileBytes, th.SideFileRatio, th.HeavyPageBytes, th.HeavyPageRatio = 1, 2, 2000, 1.5
	th.DeletedRows, th.UnreferencedBytes, th.Versions, th.UnevenRows, th.UnindexedRows, th.StaleRows = 1, 1, 4, 1, 1, 1
	return s
}

func TestEachFindingHasATableWithAndWithout(t *testing.T) {
	for _, c := range []struct{ code, with, without string }{
		{SmallFiles, "items", "videos"},
		{ManifestUnderstatesSize, "videos", "blobs_legacy_21"},
		{HeavyBinaryColumn, "blobs_many", "blobs_legacy_21"},
		{LegacyBlobColumn, "png_legacy", "png_v2"},
		{DeletedRows, "deletions", "lifecycle_compacted"},
		{UnreferencedFiles, "lifecycle_compacted", "lifecycle_cleaned"},
		{ManyVersions, "history", "deletions"},
		{UnindexedVectorColumn, "items", "indexed"},
		{StaleIndex, "indexed", "items"},
	} {
		t.Run(c.code, func(t *testing.T) {
			if f := lowered(t, c.with).finding(c.code); f == nil || len(f.Evidence.JSON()) < 10 || strings.Contains(f.Message, "%!") {
				t.Errorf("%s: %+v", c.with, f)
			}
			if f := lowered(t, c.without).finding(c.code); f != nil {
				t.Errorf("%s: %+v", c.without, f)
			}
		})
	}
}

func TestSmallFilesCarriesTheCaveatWhereThereAreSideFiles(t *testing.T) {
	dir := testtables.Path(t, "lifecycle_before")
	side, data := bytesUnder(dir, ".blob"), bytesUnder(dir+"/data", ".lance")
	if side == 0 {
		t.Fatal("the fixture has no side files")
	}
	f := lowered(t, "lifecycle_before").finding(SmallFiles)
	if f == nil || f.Caveat == nil || f.Severity != Info {
		t.Fatalf("got %+v", f)
	}
	if !strings.Contains(*f.Caveat, "rewrite "+inUnits(side)+" of side files to tidy "+inUnits(data)) ||
		f.Evidence["sideFileBytes"] != side || f.Evidence["trackedBytes"] != data {
		t.Errorf("with %d bytes of side files and %d of data files: %s %v", side, data, *f.Caveat, f.Evidence)
	}
}

func TestSmallFilesHasNoCaveatWhereBlobsStayInTheDataFiles(t *testing.T) {
	s := lowered(t, "blobs_many")
	if bytesUnder(s.table.Location(), ".blob") != 0 || len(columnsWhere(s.table, isBlobV2)) == 0 {
		t.Fatal("the fixture must have a Blob v2 column and no side files")
	}
	if f := s.finding(SmallFiles); f == nil || f.Caveat != nil || f.Severity != Warning {
		t.Errorf("got %+v", f)
	}
}

func TestMissingSideFiles(t *testing.T) {
	for _, name := range []string{"blobs_v2", "blobs_nested", "videos"} {
		files, _ := filesUnder(testtables.Path(t, name), ".blob")
		if len(files) == 0 {
			t.Fatalf("%s has no side files", name)
		}
		for i := range files {
			for key, spoil := range map[string]func(string) error{
				"missingFiles": os.Remove,
				"shortFiles":   func(path string) error { return os.Truncate(path, must(os.Stat(path)).Size()-1) },
			} {
				dir := testtables.Copy(t, name) + "/" + name + ".lance"
				copies, _ := filesUnder(dir, ".blob")
				must(0, spoil(copies[i]))
				f := open(t, dir).finding(MissingSideFiles)
				if f == nil || f.Severity != Error || f.Evidence[key] != 1 || strings.Contains(f.Message+string(f.Evidence.JSON()), dir) {
					t.Errorf("%s, file %d, %s: %+v", name, i, key, f)
				}
			}
		}
	}
}

func TestOnlyThisVersionsSideFilesCanBeMissing(t *testing.T) {
	dir := testtables.Copy(t, "lifecycle_compacted") + "/lifecycle_compacted.lance"
	first := openWith(t, dir, lance.At{Version: 1}, lance.Options{})
	must(0, os.RemoveAll(sideFolder(first.table.Fragments()[0].Files[0].Location)))
	if f := first.finding(MissingSideFiles); f == nil || f.Evidence["affectedBlobs"] != int64(3) {
		t.Errorf("version 1: %+v", f)
	}
	if f := open(t, dir).finding(MissingSideFiles); f != nil {
		t.Errorf("the latest version: %+v", f)
	}
}

func TestACleanedUpVersionIsGoneAndNotDamaged(t *testing.T) {
	database := testtables.Copy(t, "lifecycle_compacted", "lifecycle_cleaned")
	dir := database + "/lifecycle_compacted.lance"
	first := openWith(t, dir, lance.At{Version: 1}, lance.Options{})
	must(0, os.RemoveAll(dir))
	must(0, os.Rename(database+"/lifecycle_cleaned.lance", dir))
	if findings, err := first.Findings(t.Context(), first.table); !errors.Is(err, lance.ErrGone) {
		t.Errorf("%+v, %v", findings, err)
	}
}

func TestDamagedDataFiles(t *testing.T) {
	for want, spoil := range map[string]func(string) error{
		"ERROR " + MissingDataFiles: os.Remove,
		"ERROR " + UnreadableMetadata: func(path string) error {
			return os.WriteFile(path, make([]byte, must(os.Stat(path)).Size()), 0o600)
		},
	} {
		dir := testtables.Copy(t, "lifecycle_before") + "/lifecycle_before.lance"
		s := open(t, dir)
		must(0, spoil(s.table.Fragments()[0].Files[0].Location))
		if got := s.summary(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestIndices(t *testing.T) {
	indices := must(Indices(t.Context(), open(t, testtables.Path(t, "indexed")).table))
	if len(indices) != 3 {
		t.Fatalf("got %+v", indices)
	}
	for _, index := range indices {
		if index.Type == "Unknown" || len(index.Columns) != 1 || *index.UnindexedRowCount != 16 {
			t.Errorf("%+v leaves out %d rows", index, *index.UnindexedRowCount)
		}
	}
}

func TestVersions(t *testing.T) {
	table := open(t, testtables.Path(t, "history")).table
	page := must(Versions(t.Context(), table, 2, new(int64(4)), true))
	if len(page) != 2 || page[0].Version != 3 || *page[0].Operation != "Delete" || *page[0].RowCount != 5 ||
		*page[1].Operation != "Append" || *page[1].RowCount != 6 || page[0].CreatedAt.Before(*page[1].CreatedAt) {
		t.Errorf("two before version 4: %+v", page)
	}
	if all := must(Versions(t.Context(), table, 100, nil, false)); len(all) != 4 || all[0].Version != 4 || all[0].CreatedAt != nil {
		t.Errorf("numbers alone: %+v", all)
	}
	if none := must(Versions(t.Context(), table, 100, new(int64(1)), true)); len(none) != 0 {
		t.Errorf("before the first: %+v", none)
	}
}

func TestADamagedManifestSpoilsOnlyItsVersion(t *testing.T) {
	dir := testtables.Copy(t, "deletions") + "/deletions.lance"
	manifests, _ := filesUnder(dir, ".manifest")
	must(0, os.WriteFile(manifests[1], []byte("not a manifest, but long enough for one's footer"), 0o600))
	page := must(Versions(t.Context(), open(t, dir).table, 100, nil, true))
	if len(page) != 3 || page[0].Err != nil || !errors.Is(page[1].Err, lance.ErrCorrupt) || page[2].Err != nil {
		t.Errorf("got %+v", page)
	}
}
