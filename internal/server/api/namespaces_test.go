package api_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// A server that does not read the manifest calls a table by its folder, as the first release did.
func TestWhatWasIssuedUnderAFoldersNameStillWorks(t *testing.T) {
	const folder = "42680bf7_a$inner"
	database, signer := t.TempDir(), must(signing.New())
	if err := os.CopyFS(filepath.Join(database, folder), os.DirFS(testtables.Path(t, "blobs_many"))); err != nil {
		t.Fatal(err)
	}
	withSigner := func(c *api.Config) { c.Signer = signer }
	before := serve(t, database, withSigner)
	issued := before.on(folder, `id rows(first: 2) { pageInfo { endCursor } nodes { id blob(column: "image") { ... on Media { url } } } }`).succeeds()

	testtables.Python(t, `import lance, pyarrow, sys
lance.write_dataset(pyarrow.table({"object_id": ["a$inner"], "object_type": ["table"], "location": [sys.argv[2]]}), sys.argv[1] + "/__manifest")`, database, folder)
	s := serve(t, database, withSigner)
	url := strings.Replace(get[string](issued, "rows.nodes.0.blob.url"), strings.TrimSuffix(before.url, "graphql"), strings.TrimSuffix(s.url, "graphql"), 1)
	equal(t, "bytes", len(s.download(url)), 208)
	s.ask(`{ tables { name } }`).has("tables", `[{"name": "a/inner"}]`)
	for _, name := range []string{folder, "a/inner", "a$inner"} {
		page := s.on(name, fmt.Sprintf(`name rows(first: 1, after: %s) { nodes { offset blob(column: "image") { ... on Media { url } } } }`, issued.raw("rows.pageInfo.endCursor")))
		page.succeeds().has("name", `"a/inner"`).has("rows.nodes.0.offset", "2")
		equal(t, "bytes", len(s.download(get[string](page, "rows.nodes.0.blob.url"))), 208)
	}
	s.ask(fmt.Sprintf(`{ table: node(id: %s) { ... on Table { rowCount } } row: node(id: %s) { ... on Row { offset } } }`, issued.raw("id"), issued.raw("rows.nodes.1.id"))).
		succeeds().has("table.rowCount", "120").has("row.offset", "1")
}
