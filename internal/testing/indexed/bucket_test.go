package indexed

import (
	"context"
	"encoding/json"
	"flag"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/nearest"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

var benchFlag = flag.String("bench-data", "", "the --data folder of a full run of bench/run, whose table takes the place of the small one")

// benchmarkInputs writes the benchmark's indexed table if it is not there, and prints inputs for its workloads.
const benchmarkInputs = `
import json, pathlib, random, sys
sys.path[:0] = ["../../../bench", "../../../clients/python/src"]
import tables, workloads
size, source = tables.SIZES[sys.argv[2]], random.Random(0)
database = pathlib.Path(sys.argv[1], sys.argv[2])
database.mkdir(exist_ok=True)
tables.ensure(database, "indexed", size, lambda _: None)
rows = size.rows_of("indexed")
print(json.dumps({work.name: [work.draw(source, size, rows) for _ in range(50)] for work in workloads.INDEXED}))
`

// withRows also reads some columns of the rows that q finds.
func withRows(q question, columns ...string) question {
	return question{q.where, func(ctx context.Context, v *query.View) (query.Page, error) {
		page, err := q.find(ctx, v)
		if err != nil {
			return page, err
		}
		whole, err := v.Lance().Select(columns...)
		if err == nil {
			_, err = v.Lance().Take(ctx, lance.Offsets(page.Offsets...), whole...)
		}
		return page, err
	}}
}

func benchmarkQuestion(t *testing.T, workload string, input json.RawMessage) question {
	var text string
	if json.Unmarshal(input, &text) != nil {
		var given struct {
			Input []float64
			Where string
		}
		must(true, json.Unmarshal(input, &given))(t)
		var c column
		c.Options.Metric = string(nearest.L2)
		return withRows(vectorSearch{Column: "vector", Where: given.Where, Vector: given.Input, Probes: 20, Refine: 5}.firstPage(c), "id")
	}
	switch workload {
	case "indexed-words":
		return withRows(textSearch{Column: "text", Text: text}.pages(10, false), "id")
	case "indexed-label":
		return question{text, func(ctx context.Context, v *query.View) (page query.Page, err error) {
			page.Total, err = v.Count(ctx)
			return page, err
		}}
	}
	firstPage := func(ctx context.Context, v *query.View) (query.Page, error) {
		return v.Rows(ctx, nil, query.Range{First: 50}, 0)
	}
	return withRows(question{text, firstPage}, "id", "key", "label", "text")
}

// Cold is a new server's first query. Warm is any of ten new queries, after forty others of their kind.
func TestBenchmarkQueriesTakeFewRoundTrips(t *testing.T) {
	const roundTrip, mostCold, warmUp = time.Millisecond, 10, 40
	data, size, mostShare := *benchFlag, "full", 0.02
	if data == "" { // it has a quarter of the partitions, so a search probes four times the share
		data, size, mostShare = t.TempDir(), "small", 0.08
	}
	var inputs map[string][]json.RawMessage
	must(true, json.Unmarshal([]byte(testtables.Python(t, benchmarkInputs, data, size)), &inputs))(t)
	if len(inputs) != 5 {
		t.Fatalf("the benchmark has %d indexed workloads", len(inputs))
	}
	for workload, inputs := range inputs {
		mostWarm := 3
		if size == "small" && workload == "indexed-nearest-label" {
			mostWarm++ // a label has so few rows that all are measured, which can need two takes
		}
		t.Run(workload, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // its clock moves only when every request is waiting
				store := testtables.NewFolderStore(t, data+"/"+size)
				store.Delay = roundTrip
				s := openSource(t, testtables.Bucket, catalog.Options{Remote: store, CacheBytes: 256 << 20}, "indexed", lance.At{})
				must(s.config.Catalog.Names(t.Context()))(t) // as a server does when it starts
				trips, bytes := make([]int, len(inputs)), make([]int64, len(inputs))
				for i, input := range inputs {
					start := time.Now()
					got := must(s.ask(t, benchmarkQuestion(t, workload, input)))(t)
					trips[i], bytes[i] = int(time.Since(start)/roundTrip), got.cost.BytesRead
					if len(got.cost.Indices) == 0 || (len(got.Offsets) == 0 && got.Total <= 0) {
						t.Fatalf("%s: %d rows, from the indices %v", input, len(got.Offsets), got.cost.Indices)
					}
				}
				t.Logf("cold: %d round trips and %d bytes; warm: %v", trips[0], bytes[0], trips[warmUp:])
				if trips[0] == 0 || trips[0] > mostCold || slices.Max(trips[warmUp:]) > mostWarm {
					t.Errorf("want at most %d round trips cold, and %d warm", mostCold, mostWarm)
				}
				const vectorBytes = 256 * 4
				if column := s.view(t).Lance().RowCount() * vectorBytes; workload == "indexed-nearest" && float64(slices.Max(bytes)) >= mostShare*float64(column) {
					t.Errorf("it reads up to %d bytes, and the vectors are %d", slices.Max(bytes), column)
				}
			})
		})
	}
}
