package manifest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// A manifest is signed with our name and a release of Lance: the one that last wrote the table, or for a new table the
// one whose rules this writer follows. Readers judge by that release which old faults the table's indices may have.
const writerName, followedRelease = "lanceql", "15.0.0"

// A Draft is the version after a manifest. It starts as a copy, with every field that this package does not
// know, and takes one operation.
type Draft struct {
	next        *pb.Manifest
	counters    pb.ManifestCounters // holds the manifest's unknown fields too
	indices     pb.IndexSection
	transaction pb.Transaction
}

// Draft starts the next version.
func (m *Manifest) Draft() (*Draft, error) {
	if err := m.CheckWritable(); err != nil {
		return nil, err
	}
	d := &Draft{next: proto.CloneOf(m.Manifest)}
	if err := pb.Decode(d.next.ProtoReflect().GetUnknown(), &d.counters); err != nil {
		return nil, err
	}
	if err := pb.Decode(m.indexSection, &d.indices); err != nil {
		return nil, err
	}
	if d.counters.Branch != nil {
		return nil, fault.Unsupported("writing to a branch is not supported")
	}
	d.counters.AuxiliaryPosition, d.counters.Tag = 0, ""
	d.transaction.ReadVersion = m.GetVersion()
	d.next.Version++
	return d, nil
}

// First drafts version 1 of a table.
func First(fields []*pb.Field, metadata map[string][]byte, format string, stableRowIDs bool, fragments []*pb.Fragment) (*Draft, error) {
	d := &Draft{next: &pb.Manifest{Version: 1, Fields: fields, SchemaMetadata: metadata, DataFormat: &pb.NameAndVersion{Name: "lance", Version: format}}}
	if stableRowIDs {
		d.next.ReaderFlags, d.next.WriterFlags = FlagStableRowIDs, FlagStableRowIDs
	}
	d.transaction.Operation = &pb.Transaction_Overwrite_{Overwrite: &pb.Transaction_Overwrite{Fragments: fragments, Fields: fields, SchemaMetadata: metadata}}
	return d, d.addFragments(fragments)
}

// Files are the two files of a commit, in the order in which they are written.
type Files struct {
	Version int64
	// TransactionLocation is "" for a table that keeps no transaction files.
	TransactionLocation, ManifestLocation string
	Transaction, Manifest                 []byte
}

// Encode names the files as the previous manifest is named, or in the newer scheme if that is the zero File.
// The layout is drawn at Manifest.
func (d *Draft) Encode(dir string, previous File) (files Files, err error) {
	marshal := func(message proto.Message) []byte {
		data, failure := proto.MarshalOptions{Deterministic: true}.Marshal(message)
		if failure != nil {
			err = fault.New(fault.ErrInvalid, "the manifest cannot be encoded: %v", failure)
		}
		return data
	}
	section := func(message []byte) *uint64 {
		position := uint64(len(files.Manifest))
		files.Manifest = append(binary.LittleEndian.AppendUint32(files.Manifest, uint32(len(message))), message...)
		return &position
	}
	m, now := d.next, time.Now()
	files.Version = int64(m.GetVersion())
	files.ManifestLocation = location(dir, files.Version, previous.descending || previous.Version == 0)
	d.transaction.Uuid = uuid.NewString()
	files.Transaction = marshal(&d.transaction)
	m.TransactionFile, m.IndexSection, m.OldTransactionSection = "", nil, nil
	if m.GetWriterFlags()&flagNoTransactionFiles == 0 {
		m.TransactionFile = fmt.Sprintf("%d-%s.txn", d.transaction.GetReadVersion(), d.transaction.GetUuid())
		files.TransactionLocation = dir + "/_transactions/" + m.GetTransactionFile()
	}
	if len(d.indices.GetIndices()) > 0 {
		m.IndexSection = section(marshal(&d.indices))
	}
	m.TransactionSection = section(files.Transaction)
	m.Timestamp = &pb.Instant{Seconds: now.Unix(), Nanos: int32(now.Nanosecond())}
	m.Writer = &pb.NameAndVersion{Name: writerName, Version: cmp.Or(m.GetWriter().GetVersion(), followedRelease)}
	m.ProtoReflect().SetUnknown(marshal(&d.counters))
	position := section(marshal(m))
	files.Manifest = append(binary.LittleEndian.AppendUint64(files.Manifest, *position), "\x00\x00\x02\x00LANC"...)
	if len(files.Manifest) > MaxSize {
		return files, fault.New(fault.ErrTooLarge, "the manifest would be larger than %d bytes", MaxSize)
	}
	return files, err
}

func (d *Draft) hasStableRowIDs() bool { return d.next.GetReaderFlags()&FlagStableRowIDs != 0 }
