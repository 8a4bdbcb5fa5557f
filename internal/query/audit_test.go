package query

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/aggregate"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func TestARuleHoldsForSamplesAndGroups(t *testing.T) {
	view, _, visible := restrictedItems(t)
	if drawn := must(view.Sample(t.Context(), 1000, nil)).Values; !slices.Equal(slices.Sorted(slices.Values(drawn)), visible) {
		t.Errorf("drew %d rows, want the %d cats", len(drawn), len(visible))
	}
	if got := must(view.Aggregate(t.Context(), aggregate.Request{GroupBy: []string{"id"}})); got.GroupCount != int64(len(visible)) {
		t.Errorf("grouped %d rows, want the %d cats", got.GroupCount, len(visible))
	}
	for _, r := range []aggregate.Request{
		{GroupBy: []string{"label"}}, {GroupBy: []string{"upper(label)"}}, {Measures: []aggregate.Measure{{Function: aggregate.Max, Column: "label"}}},
	} {
		if _, err := view.Aggregate(t.Context(), r); errcode.Of(err) != errcode.NotFound {
			t.Errorf("%+v of a hidden column: got %v", r, err)
		}
	}
}

func TestARuleHoldsForExternalBytes(t *testing.T) {
	whole := viewOf(testtables.OpenAt(t, testtables.Path(t, "blobs_external")))
	for want, rule := range map[int64]Rule{
		50: {Filter: expr.Filter{"column": "name", "eq": "own_range"}},
		0:  {Hides: func(c *lance.Column) bool { return c.Name == "blob" }},
	} {
		if got := must(must(whole.Restrict(t.Context(), rule)).ExternalBytes(t.Context())); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestLabelsFollowHuggingFaceFeatures(t *testing.T) {
	location := t.TempDir() + "/t.lance"
	testtables.Python(t, `
import json, sys, lance, pyarrow as pa
def named(*names): return {"names": names, "_type": "ClassLabel"}
features = {
    "label": named("cat", "dog"), "plain": {"dtype": "int64", "_type": "Value"}, "cast": named("no"), "odd": named("a", 1),
    "tags": {"feature": named("t"), "_type": "List"},
    "objects": {"feature": {"category": named("o")}, "_type": "Sequence"},
    "boxes": [{"feature": named("b"), "_type": named("u")}],
}
row = {"label": 0, "plain": 0, "cast": "x", "odd": 0, "new": 0, "tags": [0], "objects": {"category": [0]}, "boxes": [{"feature": 0, "_type": 0}]}
lance.write_dataset(pa.Table.from_pylist([row], metadata={"huggingface": json.dumps({"info": {"features": features}})}), sys.argv[1])`, location)
	view := viewOf(testtables.OpenAt(t, location))
	for path, want := range map[string]string{
		"label": "[cat dog]", "tags": "[t]", "tags.item": "[t]", "objects.category": "[o]", "boxes.feature": "[b]", "boxes._type": "[u]",
		"plain": "[]", "cast": "[]", "odd": "[]", "new": "[]", "objects": "[]", "boxes": "[]",
	} {
		if got := view.Labels(must(view.Lance().Column(path))); fmt.Sprint(got) != want || (got == nil) != (want == "[]") {
			t.Errorf("%s: got %q, want %s", path, got, want)
		}
	}
	if items := viewOf(testtables.OpenAt(t, testtables.Path(t, "items"))); items.Labels(must(items.Lance().Column("id"))) != nil {
		t.Error("a table without such metadata has labels")
	}
}
