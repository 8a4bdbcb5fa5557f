package query

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/nearest"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// Only the rows labelled cat may be seen, and neither the label nor the text.
func restrictedItems(t *testing.T) (view *View, whole *View, visible []uint64) {
	table := testtables.OpenAt(t, testtables.Path(t, "items"))
	view = must(viewOf(table).Restrict(t.Context(), Rule{
		Filter: expr.Filter{"column": "label", "eq": "cat"},
		Hides:  func(c *lance.Column) bool { return c.Path == "label" },
	}))
	visible = must(where(t, table, "label = 'cat'").Rows(t.Context(), nil, Range{First: 1000}, 0)).Offsets
	if len(visible) < 10 || len(visible) > 200 {
		t.Fatalf("%d of the fixture's rows are cats", len(visible))
	}
	return view, viewOf(table), visible
}

func TestARuleHoldsOnEveryPath(t *testing.T) {
	view, whole, visible := restrictedItems(t)
	ctx, all := t.Context(), Range{First: 1000}
	narrowed := must(view.Where(ctx, "id >= 0", nil))
	like := must(whole.Take(ctx, Keys{ByOffset, visible[:1]}, lance.RowID)).Column(0).(*array.Uint64).Value(0)
	for name, offsets := range map[string][]uint64{
		"rows":    must(view.Rows(ctx, nil, all, 0)).Offsets,
		"where":   must(narrowed.Rows(ctx, nil, all, 0)).Offsets,
		"ordered": must(view.Rows(ctx, []sort.Order{{Column: "id", Descending: true}}, all, 0)).Offsets,
		"export":  exported(t, view, ExportRequest{}),
	} {
		if slices.Sort(offsets); !slices.Equal(offsets, visible) {
			t.Errorf("%s gave %d rows, want the %d cats", name, len(offsets), len(visible))
		}
	}
	for name, page := range map[string]Page{
		"nearest": must(narrowed.Nearest(ctx, VectorSearch{Column: "vector", LikeRowID: &like, Metric: nearest.L2}, all)),
		"search":  must(view.Search(ctx, TextSearch{Text: "garden"}, all)),
	} {
		if len(page.Offsets) == 0 || slices.ContainsFunc(page.Offsets, func(offset uint64) bool { return !slices.Contains(visible, offset) }) {
			t.Errorf("%s gave %v", name, page.Offsets)
		}
	}
	id := must(view.Lance().Column("id"))
	if counted, described := must(view.Count(ctx)), must(view.Statistics(ctx, id)).Count; counted != int64(len(visible)) || described != counted {
		t.Errorf("counted %d and described %d rows, want %d", counted, described, len(visible))
	}

	everyRow := must(whole.Rows(ctx, nil, all, 0)).Offsets
	for _, kind := range []KeyKind{ByRowID, ByAddress, ByOffset} {
		keys := must(whole.Take(ctx, Keys{ByOffset, everyRow}, kind.Column())).Column(0).(*array.Uint64).Uint64Values()
		taken := must(view.Take(ctx, Keys{kind, keys}, id)).Column(0)
		for i, offset := range everyRow {
			if taken.IsValid(i) != slices.Contains(visible, offset) {
				t.Fatalf("by %s: the row at %d is wrongly shown or hidden", kind.Column().Name, offset)
			}
		}
	}
}

func TestWhatARuleHidesIsAsIfAbsent(t *testing.T) {
	view, whole, visible := restrictedItems(t)
	ctx := t.Context()
	hidden := uint64(0)
	for slices.Contains(visible, hidden) {
		hidden++
	}
	row := must(whole.Take(ctx, Keys{ByOffset, []uint64{hidden}}, lance.RowID, must(whole.Lance().Column("id"))))
	rowID := row.Column(0).(*array.Uint64).Value(0)
	if _, err := view.Nearest(ctx, VectorSearch{Column: "vector", LikeRowID: &rowID, Metric: nearest.L2}, Range{First: 1}); errcode.Of(err) != errcode.NotFound {
		t.Errorf("a search like a hidden row gave %v", err)
	}
	failing := "1 / (id - " + row.Column(1).ValueStr(0) + ") > 5"
	if _, err := must(whole.Where(ctx, failing, nil)).Count(ctx); err == nil {
		t.Error("the condition does not fail on the hidden row")
	}
	if _, err := must(view.Where(ctx, failing, nil)).Count(ctx); err != nil {
		t.Errorf("the condition met the hidden row: %v", err)
	}

	if _, err := view.Where(ctx, "label = 'cat'", nil); err == nil {
		t.Error("a condition named the hidden column")
	}
	if err := view.CheckOrder([]sort.Order{{Column: "lable"}}); errcode.Of(err) != errcode.NotFound || strings.Contains(err.Error(), "label") {
		t.Errorf("a misspelling of the hidden column gave %v", err)
	}
	if slices.ContainsFunc(must(view.Export(ctx, ExportRequest{})).Columns, func(c ExportColumn) bool { return c.Path == "label" }) {
		t.Error("an export has the hidden column")
	}
}

func TestStatisticsAreNotSharedAcrossRules(t *testing.T) {
	whole := viewOf(testtables.OpenAt(t, testtables.Path(t, "items")))
	id := must(whole.Lance().Column("id"))
	for _, below := range []int64{10, 20} {
		view := must(whole.Restrict(t.Context(), Rule{Filter: expr.Filter{"column": "id", "lt": below}}))
		if got := must(view.Statistics(t.Context(), id)).Count; got != below {
			t.Errorf("described %d rows, want %d", got, below)
		}
	}
}
