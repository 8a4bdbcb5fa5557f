package export

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/lance"
)

// field is one node of the exported schema. Its arrays are laid out as they were read, except that a
// dictionary is encoded again and a blob's descriptor is replaced.
type field struct {
	arrow.Field
	children []*field
	// blob is set for a value that is read as a descriptor, and hasBlob for it and every field above it.
	blob    *lance.Column
	hasBlob bool
	// hasLink is the same for those that become URLs. The others become their bytes.
	hasLink bool
	// dictionaryID is its place among the schema's dictionaries, depth first, which is how Arrow numbers them.
	dictionaryID int64
}

var blobLinkType = arrow.StructOf(
	arrow.Field{Name: "size", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	arrow.Field{Name: "url", Type: arrow.BinaryTypes.String, Nullable: true},
)

type describer struct {
	export       *query.Export
	dictionaries int64
}

// describe gives each column the field that pylance reports for it, blobs aside.
func describe(export *query.Export) []*field {
	d, columns := describer{export: export}, export.Columns
	fields := make([]*field, len(columns))
	for i, column := range columns {
		f := d.column(column.Column)
		if column.Parent != nil {
			f.Nullable = true // it takes on the nulls of the structs around it
		}
		for range column.ListDepth {
			f.Name = "item"
			f = &field{Field: arrow.Field{Type: arrow.ListOfField(f.Field), Nullable: true}, children: []*field{f}, hasBlob: f.hasBlob, hasLink: f.hasLink}
		}
		f.Name = column.Heading
		fields[i] = f
	}
	return fields
}

func (d *describer) column(column *lance.Column) *field {
	if column.Extension == lance.ExtensionBlob {
		return d.blob(column)
	}
	if len(column.Children) == 0 {
		return d.leaf(column.Declared)
	}
	f := &field{Field: column.Declared}
	children := make([]arrow.Field, len(column.Children))
	for i, c := range column.Children {
		child := d.column(c)
		f.children, children[i] = append(f.children, child), child.Field
		f.hasBlob, f.hasLink = f.hasBlob || child.hasBlob, f.hasLink || child.hasLink
	}
	f.Type = withChildren(f.Type, children)
	return f
}

// leaf describes a scalar, or a vector or a computed list and its elements.
func (d *describer) leaf(declared arrow.Field) *field {
	f := &field{Field: declared}
	if dictionary, ok := f.Type.(*arrow.DictionaryType); ok {
		if canIndex(dictionary.ValueType) {
			f.dictionaryID = d.dictionaries
			d.dictionaries++
			return f
		}
		f.Type = dictionary.ValueType
	}
	if list, ok := f.Type.(arrow.ListLikeType); ok {
		f.children = []*field{d.leaf(list.ElemField())}
		f.Type = withChildren(list, []arrow.Field{f.children[0].Field})
	}
	return f
}

// blob drops the metadata that describes Lance's storage, which would be false of the exported field.
func (d *describer) blob(column *lance.Column) *field {
	link := isLink(column, d.export)
	if !link && column.Blob == lance.NotBlob && offsetWidth(column.Declared.Type) > 0 {
		return &field{Field: column.Declared, blob: column, hasBlob: true}
	}
	var keys, values []string
	for i, key := range column.Declared.Metadata.Keys() {
		if !strings.HasPrefix(key, "lance-encoding:") && !strings.HasPrefix(key, "ARROW:extension:") {
			keys, values = append(keys, key), append(values, column.Declared.Metadata.Values()[i])
		}
	}
	f := &field{
		Field:   arrow.Field{Name: column.Name, Type: blobLinkType, Nullable: true, Metadata: arrow.NewMetadata(keys, values)},
		blob:    column,
		hasBlob: true,
		hasLink: link,
	}
	if !link {
		f.Type = arrow.BinaryTypes.LargeBinary
	}
	return f
}

// isLink reports whether a column of descriptors becomes URLs. A map's keys must stay values.
func isLink(column *lance.Column, export *query.Export) bool {
	if column.Blob != lance.NotBlob {
		return export.Blobs == query.BlobURLs
	}
	entry := column.Parent
	isKey := entry != nil && entry.Parent != nil && entry.Parent.Type.ID() == arrow.MAP && entry.Children[0].Name == column.Name
	return export.Binary == query.BlobURLs && !isKey
}

func withChildren(nested arrow.DataType, children []arrow.Field) arrow.DataType {
	switch t := nested.(type) {
	case *arrow.ListType:
		return arrow.ListOfField(children[0])
	case *arrow.LargeListType:
		return arrow.LargeListOfField(children[0])
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(t.Len(), children[0])
	case *arrow.MapType:
		entry := children[0].Type.(*arrow.StructType)
		key := entry.Field(0)
		key.Nullable = false
		return arrow.MapOfFields(key, entry.Field(1))
	default:
		return arrow.StructOf(children...)
	}
}

func (e *exporter) schema() *arrow.Schema {
	fields := make([]arrow.Field, len(e.fields))
	for i, f := range e.fields {
		fields[i] = f.Field
	}
	metadata := arrow.MetadataFrom(e.metadata)
	return arrow.NewSchema(fields, &metadata)
}
