package api_test

import (
	"fmt"
	"testing"
)

func TestExcerpts(t *testing.T) {
	s := serveFixtures(t)
	for _, c := range []struct {
		row          int
		column, want string
	}{
		{3, "string", `{"value": "żó", "cuts": [{"path": [], "length": 8}]}`},
		{1, "string", `{"value": null, "cuts": []}`},
		{0, "struct", `{"value": {"w": 640, "unit": "px"}, "cuts": []}`},
		{0, "decimal128", `{"value": "12.50", "cuts": []}`},
		{0, "map", `{"value": [{"key": "b", "value": 1}], "cuts": [{"path": [], "length": 2}]}`},
		{0, "json", `{"value": "{\"", "cuts": [{"path": [], "length": 9}]}`},
	} {
		s.on("types_22", fmt.Sprintf(`take(offsets: [%d]) { excerpts(columns: [%q], characters: 2, items: 1) }`, c.row, c.column)).
			succeeds().has("take.0.excerpts."+c.column, c.want)
	}
	s.on("items", `take(offsets: [3]) { excerpts(columns: ["tags"], characters: 3, items: 2) }`).succeeds().
		has("take.0.excerpts.tags", `{"value": ["red", "gre"], "cuts": [{"path": [], "length": 3}, {"path": [1], "length": 5}]}`)
	s.on("types_22", `take(offsets: [0]) { excerpts(columns: ["map"], characters: 0, items: 1) }`).succeeds().
		has("take.0.excerpts.map.cuts.1", `{"path": [0, "key"], "length": 1}`)
	s.on("blobs_external", `take(offsets: [0]) { excerpts(columns: ["blob"], characters: 0) }`).succeeds().has("take.0.excerpts.blob.cuts", `[]`)
	s.on("items", `take(offsets: [0]) { excerpts(items: -1) }`).fails("BAD_INPUT", "items")
}

func TestAPartOfAListOfBlobs(t *testing.T) {
	s := serveFixtures(t)
	for _, column := range []string{"gallery", "frames.image", "raws"} {
		const media = "{ ... on Media { size url } }"
		r := s.on("blobs_nested", fmt.Sprintf(`rows(first: 3) { nodes { count: blobCount(column: %[1]q) all: blobs(column: %[1]q) %[2]s
			part: blobs(column: %[1]q, first: 1, offset: 1) %[2]s beyond: blobs(column: %[1]q, offset: 9) %[2]s } }`, column, media)).succeeds()
		r.has("rows.nodes.*.count", fmt.Sprintf("[%d, null, 0]", len(get[[]any](r, "rows.nodes.0.all"))))
		r.has("rows.nodes.*.part", fmt.Sprintf("[[%s], null, []]", r.raw("rows.nodes.0.all.1"))).has("rows.nodes.*.beyond", "[[], null, []]")
	}
	s.on("blobs_nested", `take(offsets: [0]) { blobs(column: "gallery", first: 1001) { __typename } }`).exceeds("max-page-size")
	s.on("blobs_nested", `take(offsets: [0]) { blobCount(column: "download.image_bytes") }`).fails("BAD_INPUT", "not under a list")
}
