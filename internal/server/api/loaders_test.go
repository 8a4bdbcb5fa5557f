package api_test

import "testing"

func TestWhatAQueryNamesTwiceIsReadOnce(t *testing.T) {
	s := serveFixtures(t)
	const (
		cells  = `{ value(column: "id") blob(column: "image") { ... on InlineMedia { base64 width } } }`
		plain  = `rows(first: 20) { nodes ` + cells + ` }`
		chosen = `rows(first: 20, where: "id % 3 = 0", orderBy: {column: "id", descending: true}) { totalCount nodes ` + cells + ` }`
	)
	for once, again := range map[string][]string{
		plain: {
			plain,
			`rows(first: 20) { edges { node { number(column: "id") } } }`,
			`rows(first: 5, offset: 7) { nodes ` + cells + ` }`,
			`row(rowId: 3) ` + cells,
			`take(addresses: [4, 2, 4]) ` + cells,
		},
		chosen: {chosen},
	} {
		s.on("blobs_many", once) // so that the metadata is cached
		first := s.on("blobs_many", once).succeeds()
		equal(t, "batches of rows and of payloads", first.cost().Batches, 2)
		for _, second := range again {
			both := s.on("blobs_many", once+" second: "+second).succeeds()
			equal(t, "the cost with "+second, both.cost(), first.cost())
			both.has("rows", string(first.raw("rows"))).has("second", string(s.on("blobs_many", "second: "+second).raw("second")))
		}
	}

	// A version is one view, however it was named.
	latest := `a: table(name: "blobs_many") { ` + plain + ` }`
	version := s.on("blobs_many", "version").raw("version")
	equal(t, "the cost with a pinned copy", s.ask(`{`+latest+` b: table(name: "blobs_many", version: `+string(version)+`) { `+plain+` } }`).succeeds().cost(), s.ask(`{`+latest+`}`).cost())
}

func TestOneFieldsColumnsAreNotReadForAnothersRows(t *testing.T) {
	s := serveFixtures(t)
	const page, row = `rows(first: 300) { nodes { value(column: "id") } }`, `row(rowId: 3) { vector(column: "vector") { norm } }`
	s.on("items", page+row)
	apart := s.on("items", page).cost().BytesRead + s.on("items", row).cost().BytesRead
	equal(t, "bytes read together", s.on("items", page+row).succeeds().cost().BytesRead, apart)
}
