package filewriter

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// Schema is the columns of one data file, all of which can be written. It is immutable.
type Schema struct {
	version Version
	fields  []*field
	// stored is the schema that the file has of itself.
	stored []*pb.Field
	leaves int
}

// field is a field of the table, with what writing it takes.
type field struct {
	*schema.Field
	path string
	// children are the fields below that have columns. A vector and a blob have none.
	children []*field
	limits   blobLimits
	// hasBlobV2 says that the field is one, or has one inside.
	hasBlobV2 bool
}

// NewSchema takes top-level fields with all their descendants, as a manifest lists them.
func NewSchema(flat []*pb.Field, v Version) (*Schema, error) {
	if _, err := ParseVersion(v.String()); err != nil {
		return nil, err
	}
	if len(flat) == 0 {
		return nil, fault.New(fault.ErrInvalid, "there must be at least one column")
	}
	parsed, err := schema.Parse(flat, schema.Options{})
	if err != nil {
		return nil, err
	}
	messages := make(map[int32]*pb.Field, len(flat))
	for _, message := range flat {
		messages[message.GetId()] = message
	}
	s := &Schema{version: v}
	s.fields, err = s.add(parsed, messages, "", false)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Schema) add(parsed []*schema.Field, messages map[int32]*pb.Field, prefix string, inList bool) ([]*field, error) {
	fields := make([]*field, len(parsed))
	for i, source := range parsed {
		f := &field{Field: source, path: prefix + source.Name, hasBlobV2: source.Blob == schema.BlobV2}
		fields[i] = f
		err := s.checkType(f, messages[f.ID], inList)
		if err != nil {
			return nil, err
		}
		if f.Blob == schema.BlobV2 {
			s.stored = append(s.stored, storedBlobV2(messages[f.ID])...)
			f.limits, err = limitsOf(f)
		} else {
			s.stored = append(s.stored, messages[f.ID])
		}
		if f.IsLeaf() {
			s.leaves++
		} else {
			f.children, err = s.add(f.Children, messages, f.path+".", inList || f.Kind == schema.List)
		}
		if err != nil {
			return nil, err
		}
		for _, child := range f.children {
			f.hasBlobV2 = f.hasBlobV2 || child.hasBlobV2
		}
	}
	return fields, nil
}

func (s *Schema) checkType(f *field, message *pb.Field, inList bool) error {
	_, markedBlob := message.GetMetadata()[legacyBlobKey]
	switch {
	case f.Blob == schema.BlobV2 && s.version != v22:
		return unsupported(f.path, "Blob v2 needs file format 2.2, and the table has %s; use large_binary with the metadata %s=true", s.version, legacyBlobKey)
	case f.Blob == schema.BlobLegacy && s.version == v22:
		return unsupported(f.path, "a legacy blob needs file format 2.0 or 2.1, and the table has 2.2; use Blob v2")
	case f.Blob != schema.NotBlob && inList:
		return unsupported(f.path, "a blob inside a list cannot be written")
	case f.Blob != schema.NotBlob:
		return nil
	case markedBlob:
		return unsupported(f.path, "the metadata %s needs the type large_binary, and not %s", legacyBlobKey, f.Declared.Type)
	case f.IsPacked():
		return unsupported(f.path, "a packed struct cannot be written")
	case f.JSON, f.IsDictionary, f.Kind == schema.Null, f.Declared.Type.ID() == arrow.MAP,
		f.Kind == schema.Fixed && f.Width == 0,
		f.Kind == schema.Struct && len(f.Children) == 0,
		f.Kind == schema.FixedList && (!f.Whole || f.Children[0].Kind != schema.Fixed):
		return unsupported(f.path, "the type %q cannot be written", message.GetLogicalType())
	}
	return nil
}

// storedBlobV2 is how a file describes a Blob v2 field: as the packed struct of its descriptor.
func storedBlobV2(message *pb.Field) []*pb.Field {
	stored := proto.CloneOf(message)
	stored.ExtensionName = ""
	stored.Metadata = map[string][]byte{legacyBlobKey: []byte("true"), "lance-encoding:packed": []byte("true")}
	fields := []*pb.Field{stored}
	for _, child := range schema.StoredV2Descriptor.Children {
		member := &pb.Field{Name: child.Name, Id: -1, ParentId: -1, LogicalType: logicalType(child.Read.Type), Encoding: encodingPlain}
		if child.Kind == schema.Bytes {
			member.Encoding = encodingVariable
		}
		fields = append(fields, member)
	}
	return fields
}

// blobLimits say where a Blob v2 payload goes: up to inline bytes in the data file, above dedicated
// bytes in a file of its own, and otherwise in a shared file of up to pack bytes.
type blobLimits struct{ inline, dedicated, pack int64 }

func (l blobLimits) isInline(size int) bool { return int64(size) <= min(l.inline, l.dedicated) }

// limitsOf returns Lance's defaults, or what the field's metadata sets.
func limitsOf(f *field) (blobLimits, error) {
	limits := blobLimits{inline: 64 << 10, dedicated: 4 << 20, pack: 1 << 30}
	for _, setting := range []struct {
		key   string
		value *int64
		least int64
	}{
		{"lance-encoding:blob-inline-size-threshold", &limits.inline, 0},
		{"lance-encoding:blob-dedicated-size-threshold", &limits.dedicated, 1},
		{"lance-encoding:blob-pack-file-size-threshold", &limits.pack, 1},
	} {
		if text, ok := f.Declared.Metadata.GetValue(setting.key); ok {
			value, err := strconv.ParseInt(text, 10, 64)
			if err != nil || value < setting.least {
				return limits, invalid(f.path, "the metadata %s must be a whole number from %d, and not %q", setting.key, setting.least, text)
			}
			*setting.value = value
		}
	}
	return limits, nil
}

// offsetSize is the bytes of an offset or a length of a field of strings or binary.
func (f *field) offsetSize() int {
	if id := f.Declared.Type.ID(); id == arrow.LARGE_STRING || id == arrow.LARGE_BINARY {
		return 8
	}
	return 4
}

func isText(dataType arrow.DataType) bool {
	return dataType.ID() == arrow.STRING || dataType.ID() == arrow.LARGE_STRING
}

func isBinary(dataType arrow.DataType) bool {
	return dataType.ID() == arrow.BINARY || dataType.ID() == arrow.LARGE_BINARY
}

// Check says whether batches of an Arrow schema can be written. Fields are matched by name, and a
// type matches its large variant.
func (s *Schema) Check(given *arrow.Schema) error {
	return matchFields(s.fields, given.Fields(), "", false)
}

func matchFields(fields []*field, given []arrow.Field, prefix string, spilled bool) error {
	types := make(map[string]arrow.DataType, len(given))
	for _, g := range given {
		if types[g.Name] != nil {
			return invalid(prefix+g.Name, "the data has it twice")
		}
		types[g.Name] = storageType(g.Type)
	}
	for _, f := range fields {
		if types[f.Name] == nil {
			return invalid(f.path, "the data lacks it")
		}
		if err := f.match(types[f.Name], spilled); err != nil {
			return err
		}
		delete(types, f.Name)
	}
	for _, g := range given {
		if types[g.Name] != nil {
			return invalid(prefix+g.Name, "it is in the data, and not among the columns being written")
		}
	}
	return nil
}

func (f *field) match(given arrow.DataType, spilled bool) error {
	var ok bool
	switch wanted := f.Declared.Type; {
	case f.Blob == schema.BlobV2 && spilled:
		ok = arrow.TypeEqual(given, spilledBlob)
	case f.Blob == schema.BlobV2:
		ok = isBlobInput(given)
	case f.Kind == schema.Bytes || f.Blob == schema.BlobLegacy:
		ok = isText(wanted) && isText(given) || isBinary(wanted) && isBinary(given)
	case f.Kind == schema.Struct && given.ID() == arrow.STRUCT:
		return matchFields(f.children, given.(*arrow.StructType).Fields(), f.path+".", spilled)
	case f.Kind == schema.List && (given.ID() == arrow.LIST || given.ID() == arrow.LARGE_LIST):
		return f.children[0].match(storageType(given.(arrow.ListLikeType).Elem()), spilled)
	default:
		ok = logicalType(given) == logicalType(wanted)
	}
	if !ok {
		return invalid(f.path, "its type is %s, and the data has %s", f.Declared.Type, given)
	}
	return nil
}

// isBlobInput accepts plain binary, and pylance's struct with or without its position and size.
func isBlobInput(given arrow.DataType) bool {
	members, ok := given.(*arrow.StructType)
	if !ok {
		return isBinary(given)
	}
	if n := members.NumFields(); n != 2 && n != len(blobV2Children) {
		return false
	}
	for i, member := range members.Fields() {
		if member.Name != blobV2Children[i].Name {
			return false
		}
	}
	return isBinary(members.Field(0).Type)
}
