package lance_test

import (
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
	var found, want []uint64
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
	if slices.Sort(found); len(want) == 0 || !slices.Equal(found, want) {
		t.Errorf("%s names %d rows, and covers %d", s.Name, len(found), len(want))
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
