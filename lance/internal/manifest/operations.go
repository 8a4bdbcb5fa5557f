package manifest

import (
	"bytes"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"google.golang.org/protobuf/proto"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// Append adds fragments that have only their files and row counts. It does not change them.
func (d *Draft) Append(fragments []*pb.Fragment) error {
	d.transaction.Operation = &pb.Transaction_Append_{Append: &pb.Transaction_Append{Fragments: fragments}}
	return d.addFragments(fragments)
}

func (d *Draft) addFragments(fragments []*pb.Fragment) error {
	var id uint64
	if d.counters.MaxFragmentId != nil {
		id = uint64(d.counters.GetMaxFragmentId()) + 1
	}
	for _, fragment := range d.next.GetFragments() { // Old writers did not keep the counter.
		id = max(id, fragment.GetId()+1)
	}
	if id+uint64(len(fragments)) > math.MaxUint32 {
		return fault.Unsupported("the table has used all its fragment ids")
	}
	for _, fragment := range fragments {
		fragment = proto.CloneOf(fragment)
		fragment.Id, d.counters.MaxFragmentId = id, new(uint32(id))
		id++
		if rows := fragment.GetPhysicalRows(); d.hasStableRowIDs() {
			fragment.InlineRowIds = mustMarshal(&pb.RowIdSequence{Segments: []*pb.RowIdSegment{rowRange(d.counters.GetNextRowId(), rows)}})
			fragment.InlineCreatedVersions, fragment.InlineUpdatedVersions = d.writtenNow(rows), d.writtenNow(rows)
			d.counters.NextRowId += rows
		}
		d.next.Fragments = append(d.next.Fragments, fragment)
	}
	return nil
}

func rowRange(start, rows uint64) *pb.RowIdSegment {
	return &pb.RowIdSegment{Kind: &pb.RowIdSegment_Range_{Range: &pb.RowIdSegment_Range{Start: start, End: start + rows}}}
}

// writtenNow is the row version sequence of a fragment whose rows all date from this version.
func (d *Draft) writtenNow(rows uint64) []byte {
	return mustMarshal(&pb.RowVersionSequence{Runs: []*pb.RowVersionSequence_Run{{Rows: rowRange(0, rows), Version: d.next.GetVersion()}}})
}

// mustMarshal is for messages without strings, which cannot fail.
func mustMarshal(message proto.Message) []byte {
	data, err := proto.Marshal(message)
	if err != nil {
		panic(err)
	}
	return data
}

// NextFieldID is above every id of the schema, and of the dropped fields that data files still hold.
func (d *Draft) NextFieldID() (id int32) {
	for _, field := range d.next.GetFields() {
		id = max(id, field.GetId()+1)
	}
	for _, fragment := range d.next.GetFragments() {
		for _, file := range fragment.GetFiles() {
			for _, held := range file.GetFieldIds() {
				id = max(id, held+1)
			}
		}
	}
	return id
}

// AddFields adds nullable columns that no file holds, and which therefore read as null.
func (d *Draft) AddFields(fields []*pb.Field) {
	d.next.Fields = append(d.next.Fields, fields...)
	d.transaction.Operation = &pb.Transaction_Merge_{Merge: &pb.Transaction_Merge{
		Fragments: d.next.GetFragments(), Fields: d.next.GetFields(), SchemaMetadata: d.next.GetSchemaMetadata(), PreservesNullability: true,
	}}
}

// DropFields removes fields, the indices on them, and the files that hold nothing else.
func (d *Draft) DropFields(fields []*pb.Field) {
	dropped := idsOf(fields)
	d.next.Fields = slices.DeleteFunc(d.next.Fields, func(field *pb.Field) bool { return dropped[field.GetId()] })
	d.indices.Indices = slices.DeleteFunc(d.indices.Indices, func(index *pb.Index) bool { return dropped.anyOf(index.GetFieldIds()) })
	kept := idsOf(d.next.GetFields())
	for _, fragment := range d.next.GetFragments() {
		kept.dropOtherFiles(fragment)
	}
	d.transaction.Operation = &pb.Transaction_Project_{Project: &pb.Transaction_Project{Fields: d.next.GetFields(), PreservesNullability: true}}
}

// tombstone stands in a data file's list for a field that a newer file holds.
const tombstone = -2

// ReplaceData makes a file the one that holds fields in a fragment, which must exist.
func (d *Draft) ReplaceData(fragmentID uint64, fields []*pb.Field, file *pb.DataFile) error {
	replaced := idsOf(fields)
	if err := d.uncover(fragmentID, replaced); err != nil {
		return err
	}
	fragment := d.next.Fragments[slices.IndexFunc(d.next.Fragments, func(f *pb.Fragment) bool { return f.GetId() == fragmentID })]
	for _, old := range fragment.GetFiles() {
		for i, id := range old.GetFieldIds() {
			if replaced[id] {
				old.FieldIds[i] = tombstone
			}
		}
	}
	fragment.Files = append(fragment.Files, file)
	idsOf(d.next.GetFields()).dropOtherFiles(fragment)
	if d.hasStableRowIDs() {
		var external pb.ExternalSequences
		if err := pb.Decode(fragment.ProtoReflect().GetUnknown(), &external); err != nil {
			return err
		}
		external.UpdatedVersions = nil
		fragment.ProtoReflect().SetUnknown(mustMarshal(&external))
		fragment.InlineUpdatedVersions, fragment.ColumnUpdatedVersions = d.writtenNow(fragment.GetPhysicalRows()), nil
	}
	d.transaction.Operation = &pb.Transaction_DataReplacement_{DataReplacement: &pb.Transaction_DataReplacement{
		Groups: []*pb.Transaction_DataReplacement_Group{{FragmentId: fragmentID, File: file}},
	}}
	return nil
}

// uncover takes a fragment out of the bitmap of every index that depends on one of the fields.
func (d *Draft) uncover(fragmentID uint64, fields fieldSet) error {
	present := roaring.New()
	for _, fragment := range d.next.GetFragments() {
		present.Add(uint32(fragment.GetId()))
	}
	remapped := slices.ContainsFunc(d.indices.GetIndices(), func(index *pb.Index) bool { return index.GetName() == FragmentReuseIndex })
	for _, index := range d.indices.GetIndices() {
		if !fields.anyOf(index.GetFieldIds()) && !fields.anyOf(index.GetCarriedFieldIds()) {
			continue
		}
		covered := roaring.New()
		if _, err := covered.ReadFrom(bytes.NewReader(index.GetFragmentBitmap())); err != nil || covered.Validate() != nil {
			return fault.Unsupported("the index %q does not say which fragments it covers; build it again or drop it", index.GetName())
		}
		// Readers translate the fragments that were compacted away into their successors, of which this may be one.
		if remapped && !roaring.AndNot(covered, present).IsEmpty() {
			return fault.Unsupported("the index %q has not been remapped since a compaction; build it again or drop it", index.GetName())
		}
		if covered.CheckedRemove(uint32(fragmentID)) {
			var err error
			if index.FragmentBitmap, err = covered.ToBytes(); err != nil {
				return err
			}
		}
	}
	return nil
}

type fieldSet map[int32]bool

func idsOf(fields []*pb.Field) fieldSet {
	ids := make(fieldSet, len(fields))
	for _, field := range fields {
		ids[field.GetId()] = true
	}
	return ids
}

func (s fieldSet) anyOf(ids []int32) bool {
	return slices.ContainsFunc(ids, func(id int32) bool { return s[id] })
}

func (s fieldSet) dropOtherFiles(fragment *pb.Fragment) {
	fragment.Files = slices.DeleteFunc(fragment.Files, func(file *pb.DataFile) bool { return !s.anyOf(file.GetFieldIds()) })
}

// FieldsOf lists, in the schema's order, the top-level fields that pick chooses and all their descendants.
func (m *Manifest) FieldsOf(pick func(*pb.Field) bool) (fields []*pb.Field) {
	picked := fieldSet{}
	for _, field := range m.GetFields() {
		if parent := field.GetParentId(); picked[parent] || parent == -1 && pick(field) {
			picked[field.GetId()], fields = true, append(fields, field)
		}
	}
	return fields
}

// FilesHolding lists the paths of a fragment's files that hold any of the fields.
func FilesHolding(fragment *pb.Fragment, fields []*pb.Field) (paths []string) {
	ids := idsOf(fields)
	for _, file := range fragment.GetFiles() {
		if ids.anyOf(file.GetFieldIds()) {
			paths = append(paths, file.GetPath())
		}
	}
	return paths
}
