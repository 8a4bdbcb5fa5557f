package catalog

import "github.com/lanceql/lanceql/lance"

// Snapshot names one version of one table. The fingerprint tells it from a later table of the same name.
type Snapshot struct {
	Table, Branch string
	Version       int64
	Fingerprint   [16]byte
}

// SnapshotOf describes t, which the catalog calls name.
func SnapshotOf(name string, t *lance.Table) Snapshot {
	return Snapshot{Table: name, Branch: t.Branch(), Version: t.Version(), Fingerprint: t.Fingerprint()}
}
