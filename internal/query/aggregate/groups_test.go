package aggregate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

var seedFlag = flag.Int("seed", 1, "of the table and the groupings that DuckDB answers")

// tinyBudget makes a few thousand rows fill the tables, reach the file and split their partitions.
var tinyBudget = budget{table: 600, cachedTable: 300, run: 8 << 10, runs: 16 << 10}

func aggregated(ctx context.Context, table *lance.Table, where string, r Request, b budget) (*Aggregation, error) {
	g, err := Compile(table, r, 64)
	if err != nil {
		return nil, err
	}
	g.budget = b
	return g.Run(ctx, scan.Selection{Table: table, Condition: must(expr.Compile(table, where, nil, 64))})
}

// flattened is a group's key, count and measures, as JSON values.
func flattened(g *Group, measures []Measure) (values []any) {
	texts := append(g.Key[:len(g.Key):len(g.Key)], must(json.Marshal(g.Count)))
	for _, m := range measures {
		switch m.Function {
		case Sum:
			texts = append(texts, must(json.Marshal(must(g.Sum(m.Column)))))
		case Mean:
			texts = append(texts, must(json.Marshal(must(g.Mean(m.Column)))))
		case Min:
			texts = append(texts, must(g.Min(m.Column)))
		case Max:
			texts = append(texts, must(g.Max(m.Column)))
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(must(json.Marshal(texts))))
	if decoder.UseNumber(); decoder.Decode(&values) != nil {
		panic("a group's values are not JSON")
	}
	return values
}

// sameValue compares floats to within the order of a sum, and all else by its text.
func sameValue(want, got any) bool {
	if x, isFloat := want.(float64); isFloat {
		y, err := strconv.ParseFloat(fmt.Sprint(got), 64)
		return err == nil && math.Abs(x-y) <= 1e-9*max(math.Abs(x), 1)
	}
	return (want == nil) == (got == nil) && fmt.Sprint(want) == fmt.Sprint(got)
}

func TestGroupsEqualThoseOfDuckDB(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	location := t.TempDir() + "/samples.lance"
	var cases []struct {
		GroupBy              []string
		Measures             [][2]string
		Where                string
		MinCount, GroupCount int64
		First                int
		Groups               [][]any
	}
	if err := json.Unmarshal([]byte(testtables.Python(t, "testdata/duckdb_groups.py", location, strconv.Itoa(*seedFlag))), &cases); err != nil || len(cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	table := open(t, location)
	for _, c := range cases {
		r := Request{GroupBy: c.GroupBy, MinCount: c.MinCount, First: c.First}
		for _, m := range c.Measures {
			r.Measures = append(r.Measures, Measure{Functions[m[0]], m[1]})
		}
		for _, b := range []budget{defaultBudget(), tinyBudget} {
			got, err := aggregated(t.Context(), table, c.Where, r, b)
			if err != nil || got.GroupCount != c.GroupCount || len(got.Groups) != len(c.Groups) {
				t.Fatalf("%+v where %s, in %+v: got %+v and %v, want %d groups", r, c.Where, b, got, err, c.GroupCount)
			}
			for i, want := range c.Groups {
				for j, value := range flattened(got.Groups[i], r.Measures) {
					if !sameValue(want[j], value) {
						t.Fatalf("%+v where %s, in %+v: group %d is %q, want %q", r, c.Where, b, i, flattened(got.Groups[i], r.Measures), want)
					}
				}
			}
		}
	}
}

// The rows of steps.lance have the ids below 40,000, less those that end in 005.
const stepRows = 39_960

func TestDistinctKeysSpillWithinTheirBudget(t *testing.T) {
	table := open(t, "../testdata/steps.lance")
	r := Request{GroupBy: []string{"CASE WHEN id = 39999 THEN 7 ELSE id END", "'padding of the key'"}, Measures: []Measure{{Sum, "id"}}, MinCount: 2, First: 5}
	peaks := map[budget]int64{}
	small := budget{table: 64 << 10, cachedTable: 64 << 10, run: 64 << 10, runs: 64 << 10}
	for _, b := range []budget{defaultBudget(), small} {
		ctx, meter := testtables.Metered(t)
		got := must(aggregated(ctx, table, "", r, b))
		if text := fmt.Sprint(got.GroupCount, flattened(got.Groups[0], r.Measures)); text != "1 [7 padding of the key 2 40006]" {
			t.Errorf("in %+v: got %s", b, text)
		}
		if usage := meter.Usage(); usage.Held > 1<<10 {
			t.Errorf("in %+v: %d bytes stay reserved for one group", b, usage.Held)
		}
		peaks[b] = meter.Usage().Peak
	}
	if 2*peaks[small] > peaks[defaultBudget()] {
		t.Errorf("a small budget reserved %d bytes, and the default %d", peaks[small], peaks[defaultBudget()])
	}
	r.MinCount = 0
	if got := must(aggregated(t.Context(), table, "", r, tinyBudget)); got.GroupCount != stepRows-1 {
		t.Errorf("got %d groups", got.GroupCount)
	}

	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	if _, err := aggregated(t.Context(), table, "", r, small); errcode.Of(err) != errcode.Unavailable || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("without a temporary folder: got %v", err)
	}
}

func TestAGroupingThatIsRefusedMemoryHoldsNone(t *testing.T) {
	table, refusal := open(t, "../testdata/steps.lance"), errors.New("no room")
	r := Request{GroupBy: []string{"id", "upper(name)"}, Measures: []Measure{{Max, "name"}}}
	ctx, meter := testtables.Metered(t)
	must(aggregated(ctx, table, "", r, defaultBudget()))
	for granted, all := int64(0), meter.Usage().Reservations; granted < all/2; granted += all/20 + 1 {
		ctx, meter := testtables.Metered(t)
		meter.Refuse = func(before testtables.Usage, _ int64) error {
			if before.Reservations >= granted {
				return refusal
			}
			return nil
		}
		if _, err := aggregated(ctx, table, "", r, defaultBudget()); !errors.Is(err, refusal) || meter.Usage().Held != 0 {
			t.Errorf("after %d reservations: got %v, with %d bytes held", granted, err, meter.Usage().Held)
		}
	}
}

func TestListsAreCombinedUpToALimit(t *testing.T) {
	location := t.TempDir() + "/t.lance"
	testtables.Python(t, `
import sys, lance, pyarrow as pa
objects = [[{"n": i} for i in range(n)] for n in [400, 400, 400, 600]]
lance.write_dataset(pa.table({"id": range(4), "objects": objects, "nested": [[[1, 2], [], [2]], [None], None, []]}), sys.argv[1])`, location)
	table := open(t, location)
	r := Request{GroupBy: []string{"objects.n", "objects.n"}, First: 1}
	if got := must(aggregated(t.Context(), table, "id < 3", r, defaultBudget())); got.GroupCount != 400*400 || got.Groups[0].Count != 3 {
		t.Errorf("got %d groups, the largest of %d rows", got.GroupCount, got.Groups[0].Count)
	}
	if _, err := aggregated(t.Context(), table, "", r, defaultBudget()); errcode.Of(err) != errcode.LimitExceeded {
		t.Errorf("got %v", err)
	}
	r = Request{GroupBy: []string{"nested"}, Measures: []Measure{{Sum, "objects.n"}, {Mean, "nested"}}, First: 5}
	var groups []any
	for _, g := range must(aggregated(t.Context(), table, "", r, defaultBudget())).Groups {
		groups = append(groups, flattened(g, r.Measures))
	}
	if text := fmt.Sprint(groups); text != "[[<nil> 2 159600 <nil>] [1 1 79800 1.6666666666666667] [2 1 79800 1.6666666666666667]]" {
		t.Errorf("got %s", text)
	}
}
