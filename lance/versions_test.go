package lance_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func TestHistory(t *testing.T) {
	ctx, table := t.Context(), open(t, "history")
	var summary []string
	for _, version := range must(table.Versions(ctx))(t) {
		commit := must(table.Commit(ctx, version))(t)
		summary = append(summary, fmt.Sprint(commit.Operation, " ", commit.RowCount))
	}
	got := fmt.Sprint(summary, must(table.Tags(ctx))(t), must(table.Branches(ctx))(t))
	if want := "[Overwrite 3 Append 6 Delete 5 Merge 5] [{first  1} {tried experiment 3} {v1.0  2}] [experiment]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPickingAVersion(t *testing.T) {
	ctx, reader, location := t.Context(), newReader(t, lance.Options{}), testtables.Path(t, "history")
	second := must(open(t, "history").Commit(ctx, 2))(t).CreatedAt
	for at, want := range map[lance.At]string{
		{AsOf: second}:                       "2 ",
		{AsOf: second.Add(-time.Nanosecond)}: "1 ",
		{AsOf: second.Add(time.Hour)}:        "4 ",
		{Tag: "tried"}:                       "3 experiment",
		{Branch: "main", Version: 3}:         "3 ",
	} {
		if table := must(reader.Open(ctx, location, at))(t); fmt.Sprint(table.Version(), " ", table.Branch()) != want {
			t.Errorf("%+v opened version %d of %q, want %s", at, table.Version(), table.Branch(), want)
		}
	}
	for at, want := range map[lance.At]error{
		{AsOf: second.Add(-time.Hour)}:       lance.ErrNotFound,
		{Tag: "absent"}:                      lance.ErrNotFound,
		{Branch: "absent"}:                   lance.ErrNotFound,
		{Version: -1}:                        lance.ErrInvalid,
		{Version: 1, Tag: "first"}:           lance.ErrInvalid,
		{Tag: "first", Branch: "experiment"}: lance.ErrInvalid,
		{Tag: "../../x"}:                     lance.ErrInvalid,
		{Branch: "../../items.lance"}:        lance.ErrInvalid,
	} {
		_, err := reader.Open(ctx, location, at)
		wantError(t, err, want, `"history"`)
	}
}

func TestRenamedTableKeepsItsBranches(t *testing.T) {
	moved := filepath.Join(t.TempDir(), "other name.lance")
	if err := os.CopyFS(moved, os.DirFS(testtables.Path(t, "history"))); err != nil {
		t.Fatal(err)
	}
	table := must(newReader(t, lance.Options{}).Open(t.Context(), moved, lance.At{Branch: "experiment"}))(t)
	if got := must(takeText(t.Context(), table, lance.Offsets(0, 7), "id"))(t); got != "[0 101]" {
		t.Errorf("got %s", got)
	}
}

func replaceTable(t *testing.T, location, fixture string) {
	if err := os.RemoveAll(location); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(location, os.DirFS(testtables.Path(t, fixture))); err != nil {
		t.Fatal(err)
	}
}

func TestTableCreatedAgainSharesNothing(t *testing.T) {
	reader, location := newReader(t, lance.Options{}), filepath.Join(t.TempDir(), "t.lance")
	for _, fixture := range []string{"png_v2", "png_legacy", "deletions", "png_binary"} {
		replaceTable(t, location, fixture)
		want := must(readAll(t.Context(), newReader(t, lance.Options{}), testtables.Path(t, fixture)))(t)
		if got := must(readAll(t.Context(), reader, location))(t); got != want {
			t.Errorf("after becoming %s the table reads as\n%s", fixture, got)
		}
	}
}

func TestCleanedVersionIsGone(t *testing.T) {
	ctx, reader, location := t.Context(), newReader(t, lance.Options{}), filepath.Join(t.TempDir(), "t.lance")
	replaceTable(t, location, "lifecycle_before")
	first := must(reader.Open(ctx, location, lance.At{}))(t)
	replaceTable(t, location, "lifecycle_cleaned")

	_, err := takeText(ctx, first, lance.Offsets(1), "id")
	wantError(t, err, lance.ErrGone, "version 1")
	_, err = reader.Open(ctx, location, lance.At{Version: 1})
	wantError(t, err, lance.ErrGone, "version 1")
	if rows := must(reader.Open(ctx, location, lance.At{}))(t).RowCount(); rows != 5 {
		t.Errorf("the latest version has %d rows", rows)
	}
}

// A clean-up removes the manifest and the files in no set order.
func TestMissingFileIsGoneOnlyIfACleanUpMayRemoveIt(t *testing.T) {
	for name, c := range map[string]struct {
		version       int64
		tagged, drops bool
		want          error
	}{
		"only an old version has it":   {version: 1, want: lance.ErrGone},
		"the old version has a tag":    {version: 1, tagged: true, want: lance.ErrCorrupt},
		"the latest version lost it":   {want: lance.ErrCorrupt},
		"the whole table is going too": {drops: true, want: lance.ErrGone},
	} {
		t.Run(name, func(t *testing.T) {
			location := testtables.Copy(t, "lifecycle_compacted") + "/lifecycle_compacted.lance"
			table := must(newReader(t, lance.Options{}).Open(t.Context(), location, lance.At{Version: c.version}))(t)
			err := os.Remove(table.Fragments()[0].Files[0].Location)
			if c.tagged {
				err = errors.Join(err, os.MkdirAll(location+"/_refs/tags", 0o700), os.WriteFile(location+"/_refs/tags/kept.json", []byte(`{"version": 1}`), 0o600))
			}
			if c.drops {
				err = errors.Join(err, os.RemoveAll(location+"/_versions"))
			}
			must(0, err)(t)
			_, err = takeText(t.Context(), table, lance.Offsets(0), "id")
			wantError(t, err, c.want)
		})
	}
}

func TestIndices(t *testing.T) {
	var got []string
	for _, index := range must(open(t, "indexed").Indices(t.Context()))(t) {
		got = append(got, fmt.Sprint(index.Type, " ", index.Columns[0].Path, " ", index.Fragments))
	}
	if want := "[BTree id [0] Inverted name [0] Vector vector [0]]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestCleanLocation(t *testing.T) {
	here := filepath.ToSlash(must(os.Getwd())(t))
	for typed, want := range map[string]string{
		"a b/./c/":                       here + "/a b/c",
		"file://" + here + "/a%20b#1/":   here + "/a b#1",
		"file://" + here + "/100%":       here + "/100%",
		"S3://bucket/":                   "s3://bucket",
		"s3://bucket/a//b/../../../c%20": "s3://bucket/c%20",
	} {
		if got := must(lance.CleanLocation(typed))(t); got != want {
			t.Errorf("%q is %q, want %q", typed, got, want)
		}
	}
	if lance.Within("/data-private/x", "/data") || !lance.Within("/data/x", "/data") || !lance.Within("/data", "/") {
		t.Error("Within must compare whole path segments")
	}
}
