// Package pb holds the protobuf messages of the Lance format.
package pb

//go:generate sh -c "protoc --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --go_out=. --go_opt=paths=source_relative *.proto && sed -i.bak /^..[[:space:]]*protoc[[:space:]]/d *.pb.go && rm *.bak"

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

// Real messages nest about ten deep; the limit bounds every recursion over them.
var decoder = proto.UnmarshalOptions{RecursionLimit: 100}

// Decode parses data, and skips fields that the message does not declare.
func Decode(data []byte, into proto.Message) error {
	if decoder.Unmarshal(data, into) != nil {
		return fault.Corrupt("its %s message is malformed", into.ProtoReflect().Descriptor().Name())
	}
	return nil
}

// Prefixed returns the message at a position, which follows its size as a u32.
func Prefixed(data []byte, position uint64) ([]byte, error) {
	if len(data) < 4 || position > uint64(len(data)-4) {
		return nil, fault.Corrupt("it points to a message outside itself")
	}
	size, rest := uint64(binary.LittleEndian.Uint32(data[position:])), data[position+4:]
	if size > uint64(len(rest)) {
		return nil, fault.Corrupt("it ends in the middle of a message")
	}
	return rest[:size], nil
}

// DecodePrefixed parses the message that Prefixed finds.
func DecodePrefixed(data []byte, position uint64, into proto.Message) error {
	message, err := Prefixed(data, position)
	if err != nil {
		return err
	}
	return Decode(message, into)
}

// DecodeStrict is for encodings, where an undeclared field may change what the bytes mean.
func DecodeStrict(data []byte, into proto.Message) error {
	if err := Decode(data, into); err != nil {
		return err
	}
	return refuseUnknown(into.ProtoReflect())
}

// knownElsewhere names what other Lance formats define and this reader leaves out.
var knownElsewhere = map[protoreflect.Name]map[protowire.Number]string{
	"PageLayout":    {5: "the sparse page layout"},
	"Codec":         {7: "the dictionary codec", 14: "the range codec", 15: "the delta codec"},
	"ArrayEncoding": {10: "experimental bit-packing", 12: "experimental bit-packing"},
}

func refuseUnknown(m protoreflect.Message) (err error) {
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		number, _, _ := protowire.ConsumeTag(unknown)
		if name, ok := knownElsewhere[m.Descriptor().Name()][number]; ok {
			return fault.Unsupported("%s is not supported", name)
		}
		return fault.Unsupported("the page encoding %s has an unknown field %d", m.Descriptor().Name(), number)
	}
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := 0; i < value.List().Len() && err == nil; i++ {
				err = refuseUnknown(value.List().Get(i).Message())
			}
		default:
			err = refuseUnknown(value.Message())
		}
		return err == nil
	})
	return err
}
