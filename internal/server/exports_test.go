package server

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func TestExportURLTakesEveryArgument(t *testing.T) {
	url := start(t, testtables.Dir(t)).query(`{ table(name: "items") {
		exportUrl(format: CSV, rowId: false, columns: ["id"], computed: [{name: "less", expression: "id - 5"}], first: 2)
	} }`).at("data.table.exportUrl")
	if got := string(get(t, url).body); got != "id,less\r\n0,-5\r\n1,-4\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestAURLCarriesTenThousandHashes(t *testing.T) {
	var hashes strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&hashes, `"%x" `, sha256.Sum256(fmt.Append(nil, i)))
	}
	url := start(t, testtables.Dir(t)).query(`{ table(name: "items") {
		exportUrl(format: CSV, rowId: false, columns: ["id"], filter: {or: [{column: "id", eq: 7}, {column: "label", in: [%s]}]})
	} }`, hashes.String()).at("data.table.exportUrl")
	get(t, url).wantBody(t, []byte("id\r\n7\r\n"))
}

// So a browser that has shown a picture has it in its cache.
func TestAnExportHasTheURLsThatAQueryGives(t *testing.T) {
	s := start(t, testtables.Dir(t))
	for _, table := range []string{"png_v2", "png_legacy", "png_binary"} {
		for retried := false; ; retried = true {
			r := s.query(`{ table(name: %q) {
				exportUrl(format: JSONL, binary: URLS, columns: ["image"], first: 1)
				rows(first: 1) { nodes { blob(column: "image") { ... on Media { url } } } }
			} }`, table)
			var row struct{ Image struct{ URL string } }
			must(t, json.Unmarshal(get(t, r.at("data.table.exportUrl")).body, &row))
			want := r.at("data.table.rows.nodes.0.blob.url")
			if row.Image.URL == want {
				break
			} else if retried { // the expiry may step once between the two
				t.Fatalf("%s: got %s, want %s", table, row.Image.URL, want)
			}
		}
	}
}

func TestAPostedExportNeedsTheToken(t *testing.T) {
	s := start(t, testtables.Dir(t), withToken)
	for header, want := range map[string]int{"": http.StatusUnauthorized, "Bearer other": http.StatusUnauthorized, "Bearer " + token: http.StatusOK} {
		r, err := try(t.Context(), http.MethodPost, s.URL()+"/graphql/export", `{"table": "items", "first": 1}`,
			"Content-Type", "application/json", "Authorization", header)
		must(t, err)
		r.want(t, want)
	}
}
