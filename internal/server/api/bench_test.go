package api_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

const photoRows = 10_000

const writePhotos = `
import random, sys
import lance, pyarrow as pa
random.seed(1)
n = int(sys.argv[2])
lance.write_dataset(pa.table({
    "id": pa.array(range(n)), "caption": [f"photograph number {i}" for i in range(n)],
    "label": [random.choice(["cat", "dog"]) for _ in range(n)], "score": [random.random() for _ in range(n)],
    "thumbnail": lance.blob_array([random.randbytes(8192) for _ in range(n)]),
}), sys.argv[1], max_rows_per_file=n // 10, data_storage_version="2.2")
`

type discardedResponse struct{ header http.Header }

func (d discardedResponse) Header() http.Header       { return d.header }
func (discardedResponse) Write(p []byte) (int, error) { return len(p), nil }
func (discardedResponse) WriteHeader(int)             {}

// BenchmarkRequest times the handler, from a request's body to its response's bytes, without a network.
func BenchmarkRequest(b *testing.B) {
	database := b.TempDir()
	testtables.Python(b, writePhotos, filepath.Join(database, "photos.lance"), fmt.Sprint(photoRows))
	s := serve(b, database)
	random := rand.New(rand.NewPCG(1, 1))
	offsets := func() string {
		return fmt.Sprintf(`{"o": %s}`, must(json.Marshal(random.Perm(photoRows)[:100])))
	}
	const scalars = `values(columns: ["id", "caption", "label", "score"])`
	for _, c := range []struct {
		name, query string
		variables   func() string
	}{
		{"page with URLs", `query($o: Long) { table(name: "photos") { rows(first: 100, offset: $o) { nodes { ` + scalars + ` blob(column: "thumbnail") { ... on Media { size url } } } } } }`,
			func() string { return fmt.Sprintf(`{"o": %d}`, random.IntN(photoRows-100)) }},
		{"random rows inline", `query($o: [Long!]) { table(name: "photos") { take(offsets: $o) { ` + scalars + ` blob(column: "thumbnail") { ... on InlineMedia { base64 } } } } }`, offsets},
		{"aliased rows", `{ table(name: "photos") {` + repeat(100, `r%[1]d: row(rowId: %[1]d) { `+scalars+` }`) + `} }`, func() string { return "null" }},
	} {
		bodies := make([]string, 256)
		for i := range bodies {
			bodies[i] = requestBody(c.query, c.variables())
		}
		s.send(http.MethodPost, s.url, bodies[0]).succeeds()
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				request := httptest.NewRequestWithContext(b.Context(), http.MethodPost, "/graphql", strings.NewReader(bodies[i%len(bodies)]))
				request.Header.Set("Content-Type", "application/json")
				s.handler.ServeHTTP(discardedResponse{http.Header{}}, request)
			}
		})
	}
}
