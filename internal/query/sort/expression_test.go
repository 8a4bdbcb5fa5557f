package sort

import (
	"cmp"
	"slices"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

func TestPagesByExpressionsFollowOneAnother(t *testing.T) {
	rows := steps(t, "id % 7 != 0") // the first key divides by zero in the other rows
	want := must(rows.Page(t.Context(), scan.PageRequest{First: int(rows.Table.RowCount())})).Offsets
	ids := map[uint64]int64{}
	for i, id := range must(rows.Table.Take(t.Context(), lance.Offsets(want...), must(rows.Table.Column("id")))).Column(0).(*array.Int32).Int32Values() {
		ids[want[i]] = int64(id)
	}
	slices.SortFunc(want, func(a, b uint64) int {
		x, y := ids[a], ids[b]
		return cmp.Or(cmp.Compare(12/(y%7), 12/(x%7)), cmp.Compare(strconv.FormatInt(x%100, 10), strconv.FormatInt(y%100, 10)), cmp.Compare(y, x))
	})
	order := []Order{{"nullif(12 / (id % 7), 2)", true}, {"CAST(id % 100 AS string)", false}, {"id", true}}
	var got []uint64
	for r, more := (scan.PageRequest{First: 9000}), true; more; {
		page := must(Page(t.Context(), rows, order, r))
		got, more = append(got, page.Offsets...), page.HasNext
		r.After = &got[len(got)-1]
	}
	if !slices.Equal(got, want) {
		t.Error("the pages differ from a plain sort")
	}
}

func TestRefusedExpressions(t *testing.T) {
	rows := steps(t, "")
	for text, want := range map[string]errcode.Code{
		"'id'": errcode.BadInput, "1": errcode.BadInput, "abs(id": errcode.BadInput, "abs(di)": errcode.NotFound, "((((id))))": errcode.LimitExceeded,
	} {
		if err := Check(rows.Table, []Order{{Column: text}}, 3); errcode.Of(err) != want {
			t.Errorf("%s: got %v; want %s", text, err, want)
		}
	}
	if _, err := Page(t.Context(), rows, []Order{{Column: "1 / (id % 7)"}}, scan.PageRequest{First: 1}); errcode.Of(err) != errcode.BadInput {
		t.Errorf("a division by zero gave %v", err)
	}
}
