package api_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
)

func TestGroupsComeLargestFirstWithTheirMeasures(t *testing.T) {
	s := serveFixtures(t)
	r := s.on("items", `aggregate(groupBy: ["label", "even"], minCount: 31, first: 4) {
		groupCount
		groups { key count sum(column: "score") ...on Group { mean(column: "id") } }
		again: groups { min(column: "created") max(column: "size.width") }
	}`).succeeds().
		has("aggregate.groupCount", "6").
		has("aggregate.groups.*.key", `[["bird", true], ["cat", true], ["dog", true], ["bird", false]]`).
		has("aggregate.groups.0", `{"key": ["bird", true], "count": 50, "sum": 581, "mean": 149}`).
		has("aggregate.again.0", `{"min": "2024-01-03T00:00:00.000000Z", "max": 396}`)
	equal(t, "rows scanned", r.cost().RowsScanned, 300)

	s.on("items", `aggregate(groupBy: ["tags"], filter: {column: "id", lt: 8}) { groups { key count } }`).
		has("aggregate.groups", `[{"key": ["red"], "count": 6}, {"key": ["green"], "count": 4}, {"key": ["blue"], "count": 2}]`)
	s.on("items", `aggregate(groupBy: ["upper(label)", "id >= 200"], first: 2) { groups { key count max(column: "size.width * 2") } }`).
		has("aggregate.groups", `[{"key": ["BIRD", false], "count": 60, "max": 594}, {"key": ["CAT", false], "count": 60, "max": 596}]`)
	s.on("items", `aggregate(first: null) { groups { key count } }`).has("aggregate.groups", `[{"key": [], "count": 300}]`)
	s.on("items", `aggregate(where: "id < 0") { groups { count sum(column: "id") min(column: "id") } }`).
		has("aggregate.groups", `[{"count": 0, "sum": null, "min": null}]`)
	s.on("empty", `aggregate(groupBy: ["name"]) { groupCount groups { count } }`).has("aggregate", `{"groupCount": 0, "groups": []}`)
}

func TestBlobsAreGroupedBySizeWithoutTheirBytes(t *testing.T) {
	s := serveFixtures(t)
	r := s.on("blobs_nested", `aggregate(groupBy: ["gallery"]) { groups { key sum(column: "raws") } }`).
		has("aggregate.groups.*.key", `[[null], [0], [208], [2000], [20000]]`).has("aggregate.groups.*.sum", `[208, 208, 208, 3, 3]`)
	equal(t, "blob bytes read", r.cost().BlobBytesRead, 0)
	s.on("blobs_many", `aggregate(groupBy: ["raw"]) { groupCount }`).has("aggregate.groupCount", "120")
}

func TestDuplicatesAreFoundByAHashOfTheirBytes(t *testing.T) {
	s := serveFixtures(t)
	s.on("blobs_many", `aggregate(groupBy: ["md5(image)"]) { groupCount }`).has("aggregate.groupCount", "120")
	s.on("blobs_many", `aggregate(groupBy: ["md5(image) = md5(raw)", "sha256 IS NULL"], minCount: 2) { groups { key count } }`).
		has("aggregate.groups", `[{"key": [true, false], "count": 120}]`)
}

func TestAKeyIsWrittenAsItsCellIs(t *testing.T) {
	s := serveFixtures(t)
	columns := get[[]struct{ Name, Kind string }](s.on("types_22", `columns { name kind }`), "columns")
	for _, c := range columns {
		if c.Kind != "SCALAR" && c.Kind != "BINARY" {
			continue
		}
		r := s.on("types_22", fmt.Sprintf(`aggregate(groupBy: ["id", %[1]q]) { groups { key } } rows { nodes { value(column: %[1]q) } }`, c.Name)).succeeds()
		keys := get[[]json.RawMessage](r, "aggregate.groups.*.key.1")
		for i, cell := range get[[]json.RawMessage](r, "rows.nodes.*.value") {
			if string(cell) == "-0" || string(cell) == "-0.0" {
				cell = json.RawMessage("0")
			}
			equal(t, fmt.Sprint(c.Name, " of row ", i), string(keys[i]), string(cell))
		}
	}
}

func TestAggregateRefusesWhatHasNoMeaning(t *testing.T) {
	s := serveFixtures(t)
	s.on("items", `aggregate(groupBy: ["lable"]) { groupCount }`).fails("NOT_FOUND", "groupBy", "label")
	s.on("items", `aggregate(groupBy: ["vector"]) { groupCount }`).fails("BAD_INPUT", "vector")
	s.on("items", `aggregate(groupBy: ["size"]) { groupCount }`).fails("BAD_INPUT", "struct")
	s.on("items", `aggregate { groups { mean(column: "text") } }`).fails("BAD_INPUT", "has no mean")
	s.on("items", `aggregate(minCount: -1) { groupCount }`).fails("BAD_INPUT", "minCount")
	s.on("items", `aggregate(first: 1001) { groupCount }`).exceeds("max-page-size")
	s.on("items", `aggregate(groupBy: [`+repeat(17, `"size.width%.0[1]d" `)+`]) { groupCount }`).fails("LIMIT_EXCEEDED", "at most 16")
}

func TestASampleFollowsItsSeedAndReadsOnlyItsRows(t *testing.T) {
	s := serveFixtures(t)
	draw := func(arguments string) ([]int, *reply) {
		r := s.on("items", `sample(`+arguments+`) { id: value(column: "id") }`).succeeds()
		return get[[]int](r, "sample.*.id"), r
	}
	ten, r := draw("first: 10, seed: 7")
	equal(t, "rows scanned", r.cost().RowsScanned, 0)
	all, _ := draw("first: 1000, seed: 7")
	equal(t, "the start of a larger sample", all[:10], ten)
	equal(t, "distinct rows", len(slices.Compact(slices.Sorted(slices.Values(all)))), 300)
	for _, arguments := range []string{"first: 10, seed: 8", "first: 10"} {
		if other, _ := draw(arguments); slices.Equal(other, ten) {
			t.Errorf("%s drew the rows of seed 7", arguments)
		}
	}
	even, _ := draw(`first: 20, seed: 7, where: "even"`)
	equal(t, "even rows", even, slices.DeleteFunc(all, func(id int) bool { return id%2 == 1 })[:20])
	s.on("empty", `sample { offset }`).has("sample", "[]")
	s.on("items", `sample(first: -1) { offset }`).fails("BAD_INPUT", "first")
}
