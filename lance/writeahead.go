package lance

import (
	"slices"

	"github.com/lanceql/lanceql/lance/internal/pb"
)

const writeAheadLogName = "__lance_mem_wal"

// HasWriteAheadLog reports whether writers may put rows in a MemWAL. Such rows are in no version of the table until
// they are merged into it, and this package does not read them. It is false if [Table.Indices] fails.
func (t *Table) HasWriteAheadLog() bool {
	described, _ := t.manifest.Indices()
	return slices.ContainsFunc(described, func(index *pb.Index) bool { return index.GetName() == writeAheadLogName })
}
