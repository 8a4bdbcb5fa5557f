package main

import (
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

const firstRow = `{ tables { name rows(first: 1) { nodes { rowId } } } }`

func TestABucketsURLIsReadAsLanceSpellsIt(t *testing.T) {
	b := buckettest.Memory(t)
	b.Upload(testtables.Path(t, "history"), "my db/decoded.lance")
	b.Upload(testtables.Path(t, "history"), "50%25/literal.lance")
	committed := strings.Replace(b.URL, "s3:", "s3+ddb:", 1)
	for path, table := range map[string]string{
		b.URL + "/my%20db": "decoded", b.URL + "/50%25": "literal", committed + "/my%20db?ddbTableName=commits": "decoded",
	} {
		wantOutput(t, `"name":"`+table+`"`, "", append([]string{"query", path, firstRow}, b.Flags()...)...)
	}
}

func TestTheHubsTokenIsNeverLogged(t *testing.T) {
	h := buckettest.NewHub(t, buckettest.HubRules{Private: true})
	database := h.Upload(testtables.Copy(t, "history"), "db")
	for path, want := range map[string]string{database: `"name":"history"`, h.URL + "-absent": "does not exist", h.URL + "@absent": "no such revision"} {
		stdout, stderr, _ := lanceql(t, "", append([]string{"query", path, firstRow, "--log-level=debug"}, h.Flags()...)...)
		if output := stdout + stderr; !strings.Contains(output, want) || strings.Contains(output, buckettest.HubToken) {
			t.Errorf("%s: %s", path, output)
		}
	}
}
