package query

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/nearest"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func hybridOf(t *testing.T, view *View, r Range) Page {
	t.Helper()
	vector := make([]float64, must(view.Lance().Column("vector")).Type.(*arrow.FixedSizeListType).Len())
	vector[0] = 1
	return must(view.Hybrid(t.Context(), TextSearch{Text: "garden", Columns: []string{"text"}}, VectorSearch{Column: "vector", Vector: vector, Metric: nearest.L2}, r))
}

func TestHybridPagesGoDownAndRepeatNoRow(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Path(t, "items"))
	random := rand.New(rand.NewPCG(5, 6))
	for _, depth := range []int{1, 10, 77, 1000} {
		view := where(t, table, "id % 3 > 0")
		var offsets []uint64
		var scores []float64
		for r := (Range{First: depth}); ; {
			page := hybridOf(t, view, r)
			if offsets, scores = append(offsets, page.Offsets...), append(scores, page.Scores...); !page.HasNext {
				break
			}
			if len(page.Offsets) != r.First {
				t.Fatalf("depth %d: a page of %d has %d rows, and says that more follow", depth, r.First, len(page.Offsets))
			}
			r = Range{After: new(page.Position(r.First - 1)), First: 1 + random.IntN(40)}
		}
		want := must(view.Nearest(t.Context(), VectorSearch{Column: "vector", LikeRowID: new(uint64(0)), Metric: nearest.L2}, Range{First: 1000})).Offsets
		want = append(want, must(view.Search(t.Context(), TextSearch{Text: "garden", Columns: []string{"text"}}, Range{First: 1000})).Offsets...)
		slices.Sort(want)
		if slices.Sort(offsets); !slices.Equal(offsets, slices.Compact(want)) {
			t.Errorf("depth %d: the pages have %d rows", depth, len(offsets))
		}
		if slices.Reverse(scores); !slices.IsSorted(scores) {
			t.Errorf("depth %d: the scores do not fall", depth)
		}
	}
}

const hybridInLanceDB = `
import json, sys, lancedb, numpy as np, pyarrow as pa
random = np.random.default_rng(1)
words = ["garden", "river", "cat", "stone", "cloud", "road"]
texts = [" ".join(random.choice(words, 3 + i)) for i in range(60)]
vectors = pa.FixedSizeListArray.from_arrays(random.random(60 * 4, dtype="float32"), 4)
table = lancedb.connect(sys.argv[1]).create_table("t", pa.table({"id": range(60), "text": texts, "vector": vectors}))
table.create_fts_index("text")
found = table.search(query_type="hybrid").vector([1, 0, 0, 0]).text("garden").limit(20).to_list()
print(json.dumps({row["id"]: row["_relevance_score"] for row in found}))
`

func TestAFirstHybridPageIsLanceDBs(t *testing.T) {
	database := t.TempDir()
	var want map[uint64]float64
	if err := json.Unmarshal([]byte(testtables.Python(t, hybridInLanceDB, database)), &want); err != nil {
		t.Fatal(err)
	}
	page := hybridOf(t, where(t, testtables.OpenAt(t, database+"/t.lance"), ""), Range{First: 20})
	wantScores := slices.Sorted(maps.Values(want))
	slices.Reverse(wantScores)
	for i, offset := range page.Offsets {
		// A row that ties with the last may be either side's choice.
		if score, found := want[offset]; math.Abs(page.Scores[i]-wantScores[i]) > 1e-7 || found && math.Abs(page.Scores[i]-score) > 1e-7 || !found && page.Scores[i] != page.Scores[19] {
			t.Errorf("rank %d is row %d with %v; LanceDB has %v there, and %v for that row", i, offset, page.Scores[i], wantScores[i], score)
		}
	}
	if len(page.Offsets) != 20 {
		t.Errorf("the page has %d rows", len(page.Offsets))
	}
}
