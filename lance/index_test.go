package lance_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// A BTREE holds each row's value beside its id, so the table can say whether the offsets are right.
func checkBTree(t *testing.T, table *lance.Table, s *lance.IndexSegment) {
	t.Helper()
	file := must(s.Open(t.Context(), "page_data.lance"))(t)
	batch := must(file.Read(t.Context(), []lance.RowRange{{End: file.Rows()}}, "values", "ids"))(t)
	offsets := slices.Clone(batch.Column(1).(*array.Uint64).Values())
	if err := s.Offsets(t.Context(), offsets); err != nil {
		t.Fatal(err)
	}
	values := must(table.Take(t.Context(), lance.Offsets(offsets...), s.Column))(t).Column(0)
	marks := make([]uint64, (table.RowCount()+63)/64)
	words := map[uint64]uint64{}
	for _, id := range batch.Column(1).(*array.Uint64).Values() {
		words[id&^63] |= 1 << (id % 64)
	}
	if err := s.MarkOffsets(t.Context(), maps.All(words), marks); err != nil {
		t.Fatal(err)
	}
	var found, want, marked []uint64
	for offset := range uint64(64 * len(marks)) {
		if marks[offset/64]>>(offset%64)&1 != 0 {
			marked = append(marked, offset)
		}
	}
	for i, offset := range offsets {
		if offset == lance.NoRow {
			continue
		}
		if found = append(found, offset); values.ValueStr(i) != batch.Column(0).ValueStr(i) {
			t.Fatalf("%s has %s for row %d, which holds %s", s.Name, batch.Column(0).ValueStr(i), offset, values.ValueStr(i))
		}
	}
	for _, r := range s.Covered() {
		for offset := r.Start; offset < r.End; offset++ {
			want = append(want, uint64(offset))
		}
	}
	if slices.Sort(found); len(want) == 0 || !slices.Equal(found, want) || !slices.Equal(marked, want) {
		t.Errorf("%s names %d rows, marks %d, and covers %d", s.Name, len(found), len(marked), len(want))
	}
}

func TestSegmentsFollowTheirRowsThroughEveryVersion(t *testing.T) {
	reader := newReader(t, lance.Options{})
	for _, name := range []string{"history", "history_stable", "history_deferred", "segments", "named_deletions"} {
		location, checked := testtables.Testdata(t, "scalar_indices", name+".lance"), 0
		for _, version := range must(must(reader.Open(t.Context(), location, lance.At{}))(t).Versions(t.Context()))(t) {
			table := must(reader.Open(t.Context(), location, lance.At{Version: version}))(t)
			for i, s := range must(table.IndexSegments(t.Context()))(t) {
				if s.Type == "BTREE" && len(s.Covered()) > 0 {
					checkBTree(t, table, s)
					checked++
				}
				var listed, covered int64
				for _, f := range table.Fragments() {
					if slices.Contains(must(table.Indices(t.Context()))(t)[i].Fragments, f.ID) {
						listed += f.Rows
					}
				}
				for _, r := range s.Covered() {
					covered += r.End - r.Start
				}
				if listed != covered {
					t.Errorf("%s, version %d: %s covers %d rows, and is listed with %d", name, version, s.Name, covered, listed)
				}
			}
		}
		if checked == 0 {
			t.Errorf("%s has no BTREE", name)
		}
	}
}

func TestADeferredCompactionLeavesRowsCovered(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Testdata(t, "scalar_indices", "history_deferred.lance"))
	s := must(table.IndexSegments(t.Context()))(t)[0]
	if covered := s.Covered(); len(table.Fragments()) != 1 || !slices.Equal(covered, []lance.RowRange{{End: table.RowCount()}}) {
		t.Errorf("%s covers %v of %d rows", s.Name, covered, table.RowCount())
	}
}

func TestADeletionFileMayHaveANameOfItsOwn(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Testdata(t, "scalar_indices", "named_deletions.lance"))
	if got := must(takeText(t.Context(), table, lance.Offsets(0, 1), "id"))(t); got != "[0 3]" || table.FeatureFlags()>>21 != 1 {
		t.Errorf("the ids are %s, and the flags %#x", got, table.FeatureFlags())
	}
}

func TestAClonesIndicesNeedPermission(t *testing.T) {
	segments := must(testtables.OpenAt(t, testtables.Testdata(t, "scalar_indices", "clone.lance")).IndexSegments(t.Context()))(t)
	_, err := segments[0].Open(t.Context(), "page_data.lance")
	if wantError(t, err, lance.ErrNotAllowed); len(segments[0].Covered()) > 0 {
		t.Error("a segment that may not be read covers rows")
	}
}

func TestIndexSegments(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Path(t, "indexed"))
	byType := map[string]*lance.IndexSegment{}
	for _, s := range must(table.IndexSegments(t.Context()))(t) {
		if byType[s.Type] = s; s.Err != nil {
			t.Errorf("%s: %v", s.Name, s.Err)
		}
	}
	checkBTree(t, table, byType["BTREE"])
	if files := must(byType["VECTOR"].Files(t.Context()))(t); !slices.Equal(files, []string{"auxiliary.idx", "index.idx"}) {
		t.Errorf("the vector index has the files %v", files)
	}
	file := must(byType["VECTOR"].Open(t.Context(), "index.idx"))(t)
	if !file.Schema().HasMetadata() || len(must(file.Buffer(t.Context(), 1))(t)) == 0 {
		t.Error("the vector index has no metadata, or no centroids")
	}
	_, err := file.Read(t.Context(), nil, "absent")
	wantError(t, err, lance.ErrCorrupt, "index.idx", "absent")
	_, err = file.Read(t.Context(), []lance.RowRange{{End: file.Rows() + 1}})
	wantError(t, err, lance.ErrCorrupt, "index.idx")
	for _, name := range []string{"absent.lance", "../../data", ".."} {
		_, err = byType["INVERTED"].Open(t.Context(), name)
		wantError(t, err, lance.ErrCorrupt, name)
	}
}
