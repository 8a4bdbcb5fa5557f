// Package manifest finds and parses the files that describe a table's versions, tags and branches.
package manifest

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/datafile"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// MaxSize bounds a manifest file. One of a million fragments is about a tenth of it.
const MaxSize = 1 << 30

// Manifest is one version of a table. Its file is
//
//	optional sections: format 0.1 dictionaries, the indices, the transaction
//	u32 size | manifest message
//	i64 position of that size | u16 major | u16 minor | "LANC"
//
// https://lance.org/format/table/
type Manifest struct {
	*pb.Manifest
	Fingerprint [16]byte
	// Operation has no name unless the file holds its transaction.
	Operation Operation

	indexSection []byte
	indexErr     error
}

// Parse reads a manifest file. It does not judge whether the table can be read.
func Parse(data []byte) (*Manifest, error) {
	if len(data) < 16 || string(data[len(data)-4:]) != "LANC" {
		return nil, fault.Corrupt("it does not end as a manifest does; it may be truncated")
	}
	sum := sha256.Sum256(data)
	m := &Manifest{Manifest: &pb.Manifest{}, Fingerprint: [16]byte(sum[:])}
	if err := pb.DecodePrefixed(data, binary.LittleEndian.Uint64(data[len(data)-16:]), m.Manifest); err != nil {
		return nil, err
	}
	if m.IndexSection != nil {
		section, err := pb.Prefixed(data, m.GetIndexSection())
		m.indexSection, m.indexErr = append([]byte(nil), section...), err
	}
	for _, position := range []*uint64{m.OldTransactionSection, m.TransactionSection} {
		if position != nil {
			transaction, _ := pb.Prefixed(data, *position) // a version opens without its transaction
			m.Operation = ParseOperation(transaction)
		}
	}
	return m, nil
}

// Indices parses the index section.
func (m *Manifest) Indices() ([]*pb.Index, error) {
	if m.indexErr != nil {
		return nil, m.indexErr
	}
	var section pb.IndexSection
	err := pb.Decode(m.indexSection, &section)
	return section.GetIndices(), err
}

// KeyFields lists the fields that an index is searched by. Without flagSeparateCarriedFields, those that it
// only carries follow them in the same list.
func (m *Manifest) KeyFields(index *pb.Index) []int32 {
	fields := index.GetFieldIds()
	if m.GetReaderFlags()&flagSeparateCarriedFields != 0 {
		return fields
	}
	return fields[:max(0, len(fields)-len(index.GetCarriedFieldIds()))]
}

const flagSeparateCarriedFields = 1 << 13

// CreatedAt is zero if the writer did not record it.
func (m *Manifest) CreatedAt() time.Time {
	at := m.GetTimestamp()
	if at.GetSeconds() == 0 && at.GetNanos() == 0 {
		return time.Time{}
	}
	return time.Unix(at.GetSeconds(), int64(at.GetNanos())).UTC()
}

// FlagStableRowIDs is the reader flag of a table whose rows keep their ids.
const FlagStableRowIDs = 1 << 1

// FlagIndicesOfAddresses is the writer flag of a table that has stable row ids, and an index that holds addresses.
const FlagIndicesOfAddresses = 1 << 18

// readableFlags are the reader flags that this reader implements, or that concern only the use of indices.
const readableFlags = 1<<0 | // deletion files
	FlagStableRowIDs |
	1<<2 | // 2.x files (no longer set)
	1<<3 | // table configuration
	1<<4 | // base paths
	1<<5 | // no transaction files
	1<<7 | // indices with covering columns
	1<<8 | // data files of several versions
	1<<9 | 1<<10 | // fragment reuse indices
	1<<11 | // row ids in data files
	flagSeparateCarriedFields |
	1<<14 | // managed blobs
	1<<16 | // statistics in data files, from which zone maps are built
	1<<19 | // deletions in the manifest
	1<<21 // deletion files with names of their own

var flagNames = map[int]string{
	6: "data overlay files", 12: "fragment trees", 20: "local fragment aliases",
}

// CheckReadable refuses a table that needs something that this reader lacks.
func (m *Manifest) CheckReadable() error {
	if unknown := m.GetReaderFlags() &^ readableFlags; unknown != 0 {
		bit := bits.TrailingZeros64(unknown)
		feature := fmt.Sprintf("reader feature flag %d (bit %d)", uint64(1)<<bit, bit)
		if name, ok := flagNames[bit]; ok {
			feature += ", " + name + ","
		}
		return fault.Unsupported("%s is not supported", feature)
	}
	if name := m.GetDataFormat().GetName(); name != "" && name != "lance" {
		return fault.Unsupported("data files of the format %q are not supported", name)
	}
	if version := m.FormatVersion(); !slices.Contains([]string{"0.1", "2.0", "2.1", "2.2"}, version) && !m.hasReadableFile() {
		return fault.Unsupported("file format %s is not supported", version)
	}
	seen := make(map[uint64]bool, len(m.GetFragments()))
	for _, fragment := range m.GetFragments() {
		if seen[fragment.GetId()] { // old writers committed this if asked, and pylance then takes the wrong rows
			return fault.Corrupt("two fragments have the id %d, so their rows have the same addresses", fragment.GetId())
		}
		seen[fragment.GetId()] = true
		if err := m.checkFragment(fragment); err != nil {
			return err
		}
	}
	return nil
}

// checkFragment allows a fragment without data files: dropping columns removes the files that held only those.
func (m *Manifest) checkFragment(fragment *pb.Fragment) error {
	switch id := fragment.GetId(); {
	case id > math.MaxUint32 || fragment.GetPhysicalRows() > math.MaxUint32:
		return fault.Corrupt("fragment %d has too large an id, or too many rows", id)
	case len(fragment.GetFiles()) == 0 && !m.HasRowCounts(fragment):
		return fault.Corrupt("fragment %d has neither a row count nor a data file", id)
	}
	for _, file := range fragment.GetFiles() {
		if len(file.GetColumnIndices()) != len(file.GetFieldIds()) && FileVersion(file) != "0.1" {
			return fault.Corrupt("a data file of fragment %d lists fields without their columns", fragment.GetId())
		}
	}
	return nil
}

// hasReadableFile is for a table of mixed formats, where each file stands or falls by itself.
func (m *Manifest) hasReadableFile() bool {
	for _, fragment := range m.GetFragments() {
		for _, file := range fragment.GetFiles() {
			if _, known := datafile.VersionName(file.GetMajorVersion(), file.GetMinorVersion()); known {
				return true
			}
		}
	}
	return false
}

// FileVersion names a data file's format.
func FileVersion(file *pb.DataFile) string {
	name, _ := datafile.VersionName(file.GetMajorVersion(), file.GetMinorVersion())
	return name
}

// FormatVersion names the format of the table's data files.
func (m *Manifest) FormatVersion() string {
	// Some writers of 2.0 files left the table's format unset, or set to 0.1.
	stated := m.GetDataFormat().GetVersion()
	if fragments := m.GetFragments(); len(fragments) > 0 && len(fragments[0].GetFiles()) > 0 && (stated == "" || stated == "0.1") {
		return FileVersion(fragments[0].GetFiles()[0])
	}
	if stated == "" {
		return "0.1"
	}
	return stated
}

// Schema parses the fields. file is the manifest's bytes, which hold format 0.1's dictionaries.
func (m *Manifest) Schema(ctx context.Context, file []byte) ([]*schema.Field, map[int32]*builder.Array, error) {
	legacy := m.FormatVersion() == "0.1"
	fields, err := schema.Parse(m.GetFields(), schema.Options{NoBlobs: legacy})
	if err != nil || !legacy {
		return fields, nil, err
	}
	positions := map[int32]*pb.DictionaryPosition{}
	for _, field := range m.GetFields() {
		positions[field.GetId()] = field.GetDictionary()
	}
	dictionaries := map[int32]*builder.Array{}
	budget := &builder.Budget{Limit: min(64*int64(len(file))+1024, MaxSize)} // shared, since all could name the same bytes
	for _, top := range fields {
		top.Walk(func(field *schema.Field) {
			// A dictionary that cannot be read is left out, which fails its own column alone.
			if at := positions[field.ID]; field.IsDictionary && at != nil {
				if values, err := datafile.ReadDictionary(ctx, file, at, field, budget); err == nil {
					dictionaries[field.ID] = values
				}
			}
		})
	}
	return fields, dictionaries, nil
}

// HasRowCounts reports whether the fragments' counts can be trusted. Writers that did not yet record
// their version left them out, or got them wrong after a delete.
func (m *Manifest) HasRowCounts(fragment *pb.Fragment) bool {
	deletions := fragment.GetDeletionFile()
	return m.GetWriter() != nil && fragment.GetPhysicalRows() > 0 && (deletions == nil || deletions.GetDeletedRows() > 0)
}

// RowCount adds up the live rows, or returns -1 if only the data files can tell.
func (m *Manifest) RowCount() (rows int64) {
	if m.CheckReadable() != nil {
		return -1
	}
	for _, fragment := range m.GetFragments() {
		if !m.HasRowCounts(fragment) || fragment.GetDeletionFile().GetDeletedRows() > fragment.GetPhysicalRows() {
			return -1
		}
		rows += int64(fragment.GetPhysicalRows() - fragment.GetDeletionFile().GetDeletedRows())
	}
	return rows
}
