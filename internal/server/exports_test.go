package server

import (
	"net/http"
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

func TestAPostedExportNeedsTheToken(t *testing.T) {
	s := start(t, testtables.Dir(t), withToken)
	for header, want := range map[string]int{"": http.StatusUnauthorized, "Bearer other": http.StatusUnauthorized, "Bearer " + token: http.StatusOK} {
		r, err := try(t.Context(), http.MethodPost, s.URL()+"/graphql/export", `{"table": "items", "first": 1}`,
			"Content-Type", "application/json", "Authorization", header)
		must(t, err)
		r.want(t, want)
	}
}
