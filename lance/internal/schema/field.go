// Package schema turns a manifest's flat list of fields into a tree that says how each is held in memory.
package schema

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// Kind is the physical form of a field's values.
type Kind uint8

// The kinds. Arrow types that share a layout share a kind: every number is Fixed, and a map is a List.
const (
	Null Kind = iota
	Bool
	Fixed
	Bytes
	List
	FixedList
	Struct
)

// BlobEncoding says whether, and how, a field is a blob.
type BlobEncoding uint8

// The blob encodings.
const (
	NotBlob BlobEncoding = iota
	BlobLegacy
	BlobV2
)

// Extension names, and the metadata key that holds one.
const (
	ExtensionKey      = "ARROW:extension:name"
	ExtensionJSON     = "arrow.json"
	ExtensionBFloat16 = "lance.bfloat16"
	ExtensionBlob     = "lance.blob.descriptor"
)

// maxDepth bounds every recursion over a schema.
const maxDepth = 100

// A column holds its whole path, and a cut-down copy of each field above it. maxPathBytes bounds their
// sum, which can be the square of a manifest's size.
const maxPathBytes, bytesPerAncestor = 256 << 20, 512

// Field is one node of a schema. It is immutable.
type Field struct {
	ID   int32
	Name string
	Kind Kind
	// Width is the bytes of one value of a Fixed or Bool field, or of a FixedList of those; else 0.
	Width     int
	Dimension int // of a FixedList
	Children  []*Field
	// Whole says that one column holds the field with its children: a vector, or a blob's descriptor.
	Whole        bool
	Blob         BlobEncoding
	JSON         bool
	IsDictionary bool
	// ByReference marks a Bytes field whose large values are located and not read, and HasReferences a
	// field with descriptors of such values at any depth. See AsBlob.
	ByReference, HasReferences bool
	// ValidityOnly goes with ByReference, where not even the sizes of the values are wanted.
	ValidityOnly bool
	stored       *Field
	// Declared is the field as the writer saw it, and Read as this package's users return it.
	Declared, Read arrow.Field
	// Unsupported is why this field or one inside it cannot be read.
	Unsupported error
}

// IsLeaf reports whether the field has no children with columns of their own.
func (f *Field) IsLeaf() bool { return f.Whole || len(f.Children) == 0 }

// IsPacked reports whether a struct asks its writer for one column that holds all its fields.
func (f *Field) IsPacked() bool {
	return f.Kind == Struct && slices.ContainsFunc([]string{"packed", "lance-encoding:packed"}, func(key string) bool {
		value, _ := f.Declared.Metadata.GetValue(key)
		return strings.EqualFold(value, "true")
	})
}

// Walk visits f and then its descendants, down to the leaves.
func (f *Field) Walk(visit func(*Field)) {
	visit(f)
	if !f.Whole {
		for _, child := range f.Children {
			child.Walk(visit)
		}
	}
}

// WithChildren returns a copy of a nested field that has other children.
func (f *Field) WithChildren(children []*Field) *Field {
	pruned := *f
	pruned.Children = children
	pruned.deriveNested()
	return &pruned
}

// Options are what the table says about all its fields.
type Options struct {
	// NoBlobs is for format 0.1, whose writers ignore blob metadata.
	NoBlobs bool
	// OfDataFile is for a data file's own schema, which has a Blob v2 field as the struct of its descriptor.
	OfDataFile bool
}

// Parse builds the tree, and returns the top-level fields.
func Parse(flat []*pb.Field, options Options) ([]*Field, error) {
	p := parser{Options: options, children: map[int32][]*pb.Field{}}
	pathBytes, total := make(map[int32]int, len(flat)+1), 0
	pathBytes[-1] = 0
	for _, field := range flat {
		above, hasParent := pathBytes[field.GetParentId()]
		if _, repeated := pathBytes[field.GetId()]; field.GetId() < 0 || repeated || !hasParent {
			return nil, fault.Corrupt("field %q has a bad or repeated id, or no parent", field.GetName())
		}
		if total += above; total > maxPathBytes {
			return nil, fault.Unsupported("a schema with so many nested fields, or such long names, is not supported")
		}
		pathBytes[field.GetId()] = above + len(field.GetName()) + bytesPerAncestor
		p.children[field.GetParentId()] = append(p.children[field.GetParentId()], field)
	}
	return p.fields(-1, 0)
}

type parser struct {
	Options
	children map[int32][]*pb.Field
}

func (p parser) fields(parent int32, depth int) ([]*Field, error) {
	var fields []*Field
	for _, message := range p.children[parent] {
		if depth >= maxDepth {
			return nil, fault.Unsupported("the schema nests more than %d deep", maxDepth)
		}
		children, err := p.fields(message.GetId(), depth+1)
		if err != nil {
			return nil, err
		}
		fields = append(fields, p.field(message, children))
	}
	return fields, nil
}

func (p parser) field(message *pb.Field, children []*Field) *Field {
	metadata := make(map[string]string, len(message.GetMetadata()))
	for key, value := range message.GetMetadata() {
		metadata[key] = string(value)
	}
	if name := message.GetExtensionName(); name != "" {
		metadata[ExtensionKey] = name
	}
	logical := message.GetLogicalType()
	f := typed(logical, children)
	_, markedBlob := metadata["lance-encoding:blob"] // writers heed the key, even if its value is "false"
	markedBlob = markedBlob && !p.NoBlobs
	switch isJSON := logical == "json" || (logical == "large_binary" && metadata[ExtensionKey] == "lance.json"); {
	case message.GetStorageClass() == "blob":
		f = unsupported("the experimental blob storage class")
	case isJSON:
		f.JSON, f.Declared.Type, f.Read.Type = true, arrow.BinaryTypes.String, arrow.BinaryTypes.String
		metadata[ExtensionKey] = ExtensionJSON
	}
	f.ID, f.Name = message.GetId(), message.GetName()
	f.Declared = arrow.Field{Name: f.Name, Type: f.Declared.Type, Nullable: message.GetNullable(), Metadata: sorted(metadata)}

	switch {
	case metadata[ExtensionKey] == "lance.blob.v2" && !p.NoBlobs,
		p.OfDataFile && markedBlob && logical == "struct" && (len(children) == 0 || children[0].Name == "kind"):
		f.becomeBlob(BlobV2)
	case markedBlob && f.Read.Type.ID() == arrow.LARGE_BINARY && !f.IsDictionary:
		f.becomeBlob(BlobLegacy)
	}
	if f.Blob != NotBlob {
		metadata[ExtensionKey] = ExtensionBlob
	} else if !f.canBe(metadata[ExtensionKey]) {
		delete(metadata, ExtensionKey)
	}
	f.Read = arrow.Field{Name: f.Name, Type: f.Read.Type, Nullable: f.Declared.Nullable, Metadata: sorted(metadata)}
	return f
}

// canBe guards the extensions that promise a reader a type, since anyone can write their names.
func (f *Field) canBe(extension string) bool {
	switch id := f.Read.Type.ID(); extension {
	case ExtensionBlob:
		return false
	case ExtensionBFloat16:
		return id == arrow.FIXED_SIZE_BINARY && f.Width == 2
	case ExtensionJSON:
		return id == arrow.STRING || id == arrow.LARGE_STRING
	}
	return true
}

func sorted(metadata map[string]string) arrow.Metadata {
	if len(metadata) == 0 {
		return arrow.Metadata{}
	}
	keys := slices.Sorted(maps.Keys(metadata))
	values := make([]string, len(keys))
	for i, key := range keys {
		values[i] = metadata[key]
	}
	return arrow.NewMetadata(keys, values)
}

// Anonymous returns a copy of f whose id matches no field of a table.
func (f *Field) Anonymous() *Field {
	copied := *f
	copied.ID = -1
	return &copied
}

// SameShape reports whether two fields' values are held alike.
func (f *Field) SameShape(other *Field) bool {
	return f.Kind == other.Kind && f.Width == other.Width && f.Dimension == other.Dimension &&
		slices.EqualFunc(f.Children, other.Children, (*Field).SameShape)
}

// RowSize is the memory of one value apart from the bytes of strings and the items of lists, and
// whether that is all of it.
func (f *Field) RowSize() (size int64, fixed bool) {
	switch f.Kind {
	case Bytes, List:
		if f.ByReference {
			return 72, false // the reference, and then the descriptor
		}
		return 4, false
	case Null, Bool, Fixed:
		return int64(max(f.Width, 1)), true
	case FixedList, Struct:
	}
	fixed = true
	for _, child := range f.Children {
		childSize, childFixed := child.RowSize()
		size, fixed = size+childSize, fixed && childFixed
	}
	if f.Kind == FixedList {
		size = min(size, 1<<31) * int64(f.Dimension)
	}
	return min(max(size, 1), 1<<31), fixed || f.Blob == BlobLegacy
}
