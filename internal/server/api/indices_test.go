package api_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

const demoQuery = `column: "vector", likeRowId: 0`

func usedIndices(r *reply) string { return strings.Join(r.succeeds().cost().Indices, " ") }

func TestIndicesAnswerAndAreNamedInTheCost(t *testing.T) {
	s := serve(t, testtables.Demo(t))
	scanning := serve(t, testtables.Demo(t), func(c *api.Config) { c.NoIndices = true })
	vector := string(s.on("pictures", `row(rowId: 0) { vector(column: "vector") { values } }`).raw("row.vector.values"))
	for field, want := range map[string]string{
		`search(text: "green", columns: ["caption"])`:                                           "caption_idx",
		`search(text: "green", columns: ["caption"], useIndex: false)`:                          "",
		`nearest(` + demoQuery + `)`:                                                            "",
		`nearest(` + demoQuery + `, approximate: true, metric: COSINE)`:                         "",
		`nearest(` + demoQuery + `, approximate: true, metric: AUTO, probes: 2, refine: 2)`:     "vector_idx",
		`hybrid(text: "green", columns: ["caption"], column: "vector", vector: ` + vector + `)`: "caption_idx vector_idx",
	} {
		selection := "found: " + field + " { exact nodes { score } }"
		r := s.on("pictures", selection).has("found.exact", strconv.FormatBool(want == ""))
		equal(t, "the indices of "+field, usedIndices(r), want)
		equal(t, "matches", len(get[[]float64](r, "found.nodes.*.score")), 10)
		equal(t, "the indices under --no-indices", usedIndices(scanning.on("pictures", selection).has("found.exact", "true")), "")
	}

	const described = `indices { name kind metric unusedBecause }`
	s.on("pictures", described).has("indices.4", `{"name":"vector_idx","kind":"IVF_SQ","metric":"L2","unusedBecause":null}`).
		has("indices.0", `{"name":"caption_idx","kind":"INVERTED","metric":null,"unusedBecause":null}`).
		has("indices.*.unusedBecause", `[null,null,null,null,null]`)
	scanning.on("pictures", described).has("indices.4.unusedBecause", `"the server was started with --no-indices"`)
	s.on("pictures", `nearest(`+demoQuery+`, probes: 0) { exact }`).fails("BAD_INPUT", "probes")
}

func TestACountThatAnIndexAnswersScansNoRow(t *testing.T) {
	label := string(serve(t, testtables.Demo(t)).on("pictures", `row(rowId: 0) { value(column: "label") }`).raw("row.value"))
	count := func(noIndices bool) *reply {
		return serve(t, testtables.Demo(t), func(c *api.Config) { c.NoIndices = noIndices }).
			on("pictures", `rows(first: 0, filter: {column: "label", eq: `+label+`}) { totalCount }`)
	}
	indexed, scanned := count(false), count(true)
	indexed.has("rows.totalCount", string(scanned.raw("rows.totalCount")))
	equal(t, "the indices", usedIndices(indexed), "label_idx")
	equal(t, "the rows scanned", indexed.cost().RowsScanned, 0)
	equal(t, "a scan counts its rows", scanned.cost().RowsScanned > 0, true)
}

func TestSearchCountsAndCompletesAPrefix(t *testing.T) {
	s := serve(t, testtables.Demo(t))
	for _, useIndex := range []string{"true", "false"} {
		search := func(arguments string) *reply {
			return s.on("pictures", `search(columns: ["caption"], useIndex: `+useIndex+`, `+arguments+`) { totalCount nodes { row { rowId } } }`).succeeds()
		}
		all := search(`text: "green", first: 1000`)
		total := strconv.Itoa(len(get[[]string](all, "search.nodes.*.row.rowId")))
		if total == "0" {
			t.Fatal("no caption says green")
		}
		search(`text: "green", first: 1`).has("search.totalCount", total)
		search(`text: "gree", first: 1, prefix: true`).has("search.totalCount", total)
		search(`text: "gree", first: 1`).has("search.totalCount", "0")
	}
	s.on("pictures", `nearest(`+demoQuery+`) { totalCount }`).succeeds().has("nearest.totalCount", "null")
}

// A score of the index and one of a scan are on different scales.
func TestASearchIsContinuedByTheRankingThatBeganIt(t *testing.T) {
	indexed := serve(t, testtables.Demo(t))
	scanning := serve(t, testtables.Demo(t), func(c *api.Config) { c.NoIndices = true })
	page := func(s *server, after json.RawMessage) *reply {
		return s.on("pictures", `search(text: "green", columns: ["caption"], first: 3, after: `+string(after)+`) { nodes { score row { rowId } } pageInfo { endCursor } }`)
	}
	cursorOf := func(s *server) json.RawMessage {
		return page(s, json.RawMessage("null")).raw("search.pageInfo.endCursor")
	}
	page(indexed, cursorOf(scanning)).succeeds().has("search", string(page(scanning, cursorOf(scanning)).raw("search")))
	equal(t, "the indices of a second page", usedIndices(page(indexed, cursorOf(indexed))), "caption_idx")
	page(scanning, cursorOf(indexed)).fails("GONE", "start again")
}
