package api_test

import (
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

const changedRows = `added: addedRowCount removed: removedRowCount updated: updatedRowCount
	written: writtenRows(first: 3) { id: value(column: "id") } replaced: replacedRows(first: null) { version id: value(column: "id") }`

func TestChangesNameTheRowsOfBothVersions(t *testing.T) {
	s := serveFixtures(t)
	for _, table := range []string{"deletions", "deletions_stable"} {
		r := s.on(table, `versions { changes { `+changedRows+` } }`).succeeds().
			has("versions.0.changes", `{"added": 0, "removed": 0, "updated": 1, "written": [{"id": 5}], "replaced": [{"version": 2, "id": 5}]}`).
			has("versions.*.changes.added", `[0, 0, 30]`).has("versions.*.changes.removed", `[0, 4, 0]`).
			has("versions.1.changes.replaced.*.id", `[0, 3, 14, 29]`).has("versions.2.changes.written.*.id", `[0, 1, 2]`)
		equal(t, "batches", r.cost().Batches, 1)
	}
	r := s.on("history", `versions { changes { addedRowCount addedColumns removedColumns rewrittenColumns } }`).
		has("versions.0.changes", `{"addedRowCount": 0, "addedColumns": ["double"], "removedColumns": [], "rewrittenColumns": []}`).
		has("versions.*.changes.addedRowCount", `[0, 0, 3, 3]`)
	equal(t, "rows scanned", r.cost().RowsScanned, 0)
	s.ask(`{ table(name: "history", tag: "tried") { versions { changes { addedRowCount } } } }`).has("table.versions.*.changes.addedRowCount", `[2, 6]`)
}

func TestChangesOfACompactionAndOfACleanedUpHistory(t *testing.T) {
	s := serveFixtures(t)
	s.on("lifecycle_compacted", `versions(first: 1) { operation changes { `+changedRows+` rewrittenColumns } }`).has("versions.0",
		`{"operation": "Rewrite", "changes": {"added": 0, "removed": 0, "updated": 0, "written": [], "replaced": [], "rewrittenColumns": []}}`)
	s.on("lifecycle_cleaned", `versions { changes { addedRowCount } }`).succeeds().has("versions.*.changes", `[null]`)
}

func TestAListOfChangedRowsThatFailsMakesItsParentNull(t *testing.T) {
	s := serveFixtures(t)
	s.on("history", `versions(first: 1) { version changes { addedRowCount writtenRows(first: 1001) { offset } } }`).
		exceeds("max-page-size").has("versions", `[{"version": 4, "changes": null}]`).errorPaths("[[table versions 0 changes writtenRows]]")

	database := testtables.Copy(t, "deletions")
	damage(t, database, "deletions.lance/_deletions/*", 0)
	serve(t, database).on("deletions", `versions { changes { removedRowCount } }`).fails("CORRUPT").has("versions.2.changes.removedRowCount", "0")
}

func TestExternalBytesAreThoseThatDescriptorsGive(t *testing.T) {
	s := serveFixtures(t)
	// Three descriptors name 50 bytes each, of which one lies where the server may not read. The others name whole objects.
	s.on("blobs_external", `storage { externalBytes }`).succeeds().has("storage.externalBytes", "150")
	s.on("blobs_nested", `storage { externalBytes }`).has("storage.externalBytes", "0")
	equal(t, "rows scanned without blobs", s.on("items", `storage { externalBytes }`).has("storage.externalBytes", "0").cost().RowsScanned, 0)
}
