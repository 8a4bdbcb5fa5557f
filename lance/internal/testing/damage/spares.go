package damage

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lanceql/lanceql/lance/internal/pb"
)

// Spares are the values that real files have for each field, to put in the place of another.
type Spares struct {
	values map[protoreflect.FullName][]protoreflect.Value
	seen   map[[2]string]bool
}

// metadata is the entries that change how a field is read.
var metadata = [][2]string{
	{"lance-encoding:blob", "true"}, {"lance-encoding:blob", "false"}, {"packed", "true"}, {"lance-encoding:packed", "true"},
	{"ARROW:extension:name", "lance.blob.v2"}, {"ARROW:extension:name", "lance.json"}, {"ARROW:extension:name", "arrow.json"},
	{"ARROW:extension:name", "lance.bfloat16"}, {"ARROW:extension:name", "lance.blob.descriptor"},
	{"ARROW:extension:name", "arrow.uuid"}, {"ARROW:extension:name", "\xff"}, {"ARROW:extension:metadata", "{"},
}

// wrappers go before and after a type or a path.
var wrappers = [][2]string{
	{"fixed_size_list:", ":1"}, {"fixed_size_list:", ":2"}, {"fixed_size_list:", ":2147483647"}, {"dict:", ":int8:false"},
	{"dict:", ":uint64:true"}, {"", ".struct"}, {"../", ""}, {"/", ""}, {"", "/tree/try"}, {"other://", ""}, {"file://", "\x00"},
}

// unwritten has what no file of the corpus does.
var unwritten = []proto.Message{
	&pb.Field{LogicalType: "fixed_size_binary:0", StorageClass: "blob", ExtensionName: "lance.json"},
	&pb.Field{LogicalType: "timestamp:s:No/Where", Name: "_rowid", ExtensionName: "lance.blob.v2"},
	&pb.Field{LogicalType: "decimal:256:76:-128"},
	&pb.Field{LogicalType: "decimal:128"},
	&pb.ArrayEncoding_Nullable_Some{
		Validity: &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Flat_{Flat: &pb.ArrayEncoding_Flat{}}},
		Values: &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_FixedSizeBinary_{FixedSizeBinary: &pb.ArrayEncoding_FixedSizeBinary{
			Bytes: &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Flat_{Flat: &pb.ArrayEncoding_Flat{BitsPerValue: 8}}}, ByteWidth: 1,
		}}},
	},
	&pb.Codec_General{Values: &pb.Codec{Kind: &pb.Codec_Constant_{Constant: &pb.Codec_Constant{}}}},
	&pb.Codec_General{Values: &pb.Codec{Kind: &pb.Codec_Constant_{Constant: &pb.Codec_Constant{Value: []byte{1, 0}}}}},
}

// NewSpares takes apart the files of tables.
func NewSpares(tables []Table) *Spares {
	s := &Spares{values: map[protoreflect.FullName][]protoreflect.Value{}, seen: map[[2]string]bool{}}
	s.collect((&file{messages: unwritten}).slots())
	for _, table := range tables {
		for _, name := range slices.Sorted(maps.Keys(table.Read)) {
			s.collect(parse(name, table.Read[name]).slots())
		}
	}
	return s
}

// spareKey lets a message stand in wherever its type does.
func spareKey(field protoreflect.FieldDescriptor) protoreflect.FullName {
	if field.Message() != nil {
		return field.Message().FullName()
	}
	return field.FullName()
}

func (s *Spares) collect(slots []slot) {
	for _, at := range slots {
		switch value := at.message.Get(at.field); {
		case !at.message.Has(at.field) || at.field.IsMap():
		case at.field.IsList():
			for i := range value.List().Len() {
				s.add(at.field, value.List().Get(i))
			}
		default:
			s.add(at.field, value)
		}
	}
}

func (s *Spares) add(field protoreflect.FieldDescriptor, value protoreflect.Value) {
	var content string
	switch field.Kind() {
	case protoreflect.MessageKind:
		content = string(marshal(value.Message().Interface()))
	case protoreflect.BytesKind:
		content = string(value.Bytes())
	case protoreflect.StringKind:
		content = value.String()
	default:
		return
	}
	if key := spareKey(field); !s.seen[[2]string{string(key), content}] {
		s.seen[[2]string{string(key), content}] = true
		s.values[key] = append(s.values[key], value)
	}
}
