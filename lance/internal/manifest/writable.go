package manifest

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

// flagNoTransactionFiles says that a transaction is kept only in its manifest.
const flagNoTransactionFiles = 1 << 5

// writableFlags are the flags whose rules a Draft keeps.
const writableFlags = 1<<0 | // deletion files
	FlagStableRowIDs |
	1<<2 | // 2.x files (no longer set)
	1<<3 | // table configuration
	flagNoTransactionFiles |
	1<<8 | // data files of several versions
	FlagIndicesOfAddresses

var unwritableFlagNames = map[int]string{
	4: "base paths", 7: "indices with covering columns", 9: "a fragment reuse index with stable row ids",
	10: "a fragment reuse index with transitions", 11: "row ids in data files", 13: "indices with covering columns",
	14: "managed blobs", 15: "field ids that are never reused", 16: "statistics in data files",
	19: "deletions in the manifest", 21: "deletion files with names of their own",
}

// The indices that Lance keeps for itself.
const (
	writeAheadLogIndex = "__lance_mem_wal"
	// FragmentReuseIndex records where compactions moved rows that other indices still name.
	FragmentReuseIndex = "__lance_frag_reuse"
)

// CheckWritable refuses a readable table whose next version needs something that this writer lacks.
func (m *Manifest) CheckWritable() error {
	refuse := func(what string) error { return fault.Unsupported("writing to a table with %s is not supported", what) }
	if len(m.GetBasePaths()) > 0 {
		return refuse("base paths, such as a shallow clone or a branch,")
	}
	if unknown := (m.GetWriterFlags() | m.GetReaderFlags()) &^ writableFlags; unknown != 0 {
		bit := bits.TrailingZeros64(unknown)
		feature := fmt.Sprintf("writer feature flag %d (bit %d)", uint64(1)<<bit, bit)
		if name, ok := unwritableFlagNames[bit]; ok {
			feature += ", " + name + ","
		}
		return refuse(feature)
	}
	if version := m.GetDataFormat().GetVersion(); !slices.Contains([]string{"2.0", "2.1", "2.2"}, version) {
		if version == m.FormatVersion() {
			return refuse("file format " + version)
		}
		return refuse("no recorded file format of 2.0 or later")
	}
	for _, fragment := range m.GetFragments() {
		if !m.HasRowCounts(fragment) {
			return refuse("fragments whose rows an old writer did not count")
		}
	}
	indices, err := m.Indices()
	for _, index := range indices {
		if index.GetName() == writeAheadLogIndex {
			return refuse("a write-ahead log (MemWAL)")
		}
	}
	return err
}
