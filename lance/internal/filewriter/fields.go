package filewriter

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

const (
	blobV2Extension      = "lance.blob.v2"
	extensionMetadataKey = "ARROW:extension:metadata"
	legacyBlobKey        = "lance-encoding:blob"

	// maxDepth keeps a schema within what Arrow's C++ library imports.
	maxDepth = 32
)

// The values of pb.Field.Encoding.
const encodingPlain, encodingVariable = 1, 2

// systemColumns are the names that Lance answers itself.
var systemColumns = []string{"_rowid", "_rowaddr", "_rowoffset", "_row_created_at_version", "_row_last_updated_at_version"}

// blobV2Children are the fields that a manifest lists under a Blob v2 field. They have no columns.
var blobV2Children = []arrow.Field{
	{Name: "data", Type: arrow.BinaryTypes.LargeBinary, Nullable: true},
	{Name: "uri", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "position", Type: arrow.PrimitiveTypes.Uint64, Nullable: true},
	{Name: "size", Type: arrow.PrimitiveTypes.Uint64, Nullable: true},
}

// Fields converts top-level Arrow fields to a manifest's flat list, numbered depth first from
// firstID. It refuses whatever a Writer could not write in that format.
func Fields(fields []arrow.Field, firstID int32, v Version) ([]*pb.Field, error) {
	c := converter{firstID: firstID}
	for _, field := range fields {
		switch {
		case slices.Contains(systemColumns, field.Name):
			return nil, invalid(field.Name, "Lance keeps that name for itself")
		case strings.Contains(field.Name, "."):
			return nil, invalid(field.Name, "a top-level name cannot contain a dot")
		}
	}
	if err := c.add(fields, -1, "", 0); err != nil {
		return nil, err
	}
	if _, err := NewSchema(c.flat, v); err != nil {
		return nil, err
	}
	return c.flat, nil
}

type converter struct {
	firstID int32
	flat    []*pb.Field
}

func (c *converter) add(fields []arrow.Field, parent int32, prefix string, depth int) error {
	seen := make(map[string]bool, len(fields))
	for _, field := range fields {
		path := prefix + field.Name
		switch {
		case field.Name == "" || !utf8.ValidString(field.Name) || strings.ContainsAny(field.Name, "`\x00"):
			return invalid(path, "a name must be UTF-8 text that is not empty and has no backtick or NUL")
		case seen[field.Name]:
			return invalid(path, "the name is used twice")
		case depth >= maxDepth:
			return unsupported(path, "fields that nest more than %d deep cannot be written", maxDepth)
		}
		seen[field.Name] = true
		message, children, err := convert(field, path)
		if err != nil {
			return err
		}
		message.Id, message.ParentId = c.firstID+int32(len(c.flat)), parent
		c.flat = append(c.flat, message)
		if err := c.add(children, message.GetId(), path+".", depth+1); err != nil {
			return err
		}
	}
	return nil
}

// convert returns a field without its ids, and the children that the manifest lists after it.
func convert(field arrow.Field, path string) (*pb.Field, []arrow.Field, error) {
	message := &pb.Field{Name: field.Name, Nullable: field.Nullable, Metadata: map[string][]byte{}}
	for i, key := range field.Metadata.Keys() {
		message.Metadata[key] = []byte(field.Metadata.Values()[i])
	}
	if extension, ok := field.Type.(arrow.ExtensionType); ok {
		message.Metadata[schema.ExtensionKey] = []byte(extension.ExtensionName())
		message.Metadata[extensionMetadataKey] = []byte(extension.Serialize())
	}
	for key, value := range message.GetMetadata() {
		if !utf8.ValidString(key) || !utf8.Valid(value) {
			return nil, nil, invalid(path, "its metadata under %q is not UTF-8", key)
		}
	}
	message.ExtensionName = string(message.GetMetadata()[schema.ExtensionKey])
	dataType := storageType(field.Type)
	switch message.GetExtensionName() {
	case schema.ExtensionJSON, "lance.json":
		return nil, nil, unsupported(path, "the type JSON cannot be written; use a string")
	case schema.ExtensionBlob:
		return nil, nil, invalid(path, "it holds the descriptors of blobs that were read, and not their bytes")
	case blobV2Extension:
		if !isBlobInput(dataType) {
			return nil, nil, invalid(path, "a Blob v2 field must be struct<data: large_binary, uri: utf8>, and not %s", dataType)
		}
		dataType = arrow.StructOf(blobV2Children...)
	}
	if message.LogicalType = logicalType(dataType); message.GetLogicalType() == "" {
		return nil, nil, unsupported(path, "the type %s cannot be written", dataType)
	}
	message.Encoding = encodingPlain
	switch t := dataType.(type) {
	case *arrow.StructType:
		message.Encoding = 0
		return message, t.Fields(), nil
	case *arrow.ListType:
		return message, t.Fields(), nil
	case *arrow.LargeListType:
		return message, t.Fields(), nil
	case arrow.BinaryDataType:
		message.Encoding = encodingVariable
	}
	return message, nil, nil
}

func storageType(dataType arrow.DataType) arrow.DataType {
	if extension, ok := dataType.(arrow.ExtensionType); ok {
		return extension.StorageType()
	}
	return dataType
}

func extensionName(field arrow.Field) string {
	if extension, ok := field.Type.(arrow.ExtensionType); ok {
		return extension.ExtensionName()
	}
	name, _ := field.Metadata.GetValue(schema.ExtensionKey)
	return name
}

var plainTypes = map[arrow.Type]string{
	arrow.BOOL: "bool", arrow.FLOAT16: "halffloat", arrow.FLOAT32: "float", arrow.FLOAT64: "double",
	arrow.STRING: "string", arrow.LARGE_STRING: "large_string", arrow.BINARY: "binary", arrow.LARGE_BINARY: "large_binary",
	arrow.DATE32: "date32:day", arrow.DATE64: "date64:ms", arrow.STRUCT: "struct",
}

// logicalType spells a type as Lance does, or returns "" for one that is not written.
func logicalType(dataType arrow.DataType) string {
	switch t := dataType.(type) {
	case *arrow.FixedSizeBinaryType:
		return fmt.Sprintf("fixed_size_binary:%d", t.ByteWidth)
	case *arrow.Time32Type:
		return "time32:" + t.Unit.String()
	case *arrow.Time64Type:
		return "time64:" + t.Unit.String()
	case *arrow.DurationType:
		return "duration:" + t.Unit.String()
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return "timestamp:" + t.Unit.String() + ":-"
		}
		return "timestamp:" + t.Unit.String() + ":" + t.TimeZone
	case *arrow.Decimal128Type:
		return fmt.Sprintf("decimal:128:%d:%d", t.Precision, t.Scale)
	case *arrow.Decimal256Type:
		return fmt.Sprintf("decimal:256:%d:%d", t.Precision, t.Scale)
	case *arrow.ListType:
		return listType("list", t.Elem())
	case *arrow.LargeListType:
		return listType("large_list", t.Elem())
	case *arrow.FixedSizeListType:
		return vectorType(t)
	}
	if arrow.IsInteger(dataType.ID()) {
		return dataType.Name()
	}
	return plainTypes[dataType.ID()]
}

func listType(name string, item arrow.DataType) string {
	if storageType(item).ID() == arrow.STRUCT {
		return name + ".struct"
	}
	return name
}

func vectorType(t *arrow.FixedSizeListType) string {
	item := logicalType(storageType(t.Elem()))
	if item == "fixed_size_binary:2" && extensionName(t.ElemField()) == schema.ExtensionBFloat16 {
		item = schema.ExtensionBFloat16
	}
	if _, fixed := storageType(t.Elem()).(arrow.FixedWidthDataType); !fixed || item == "" {
		return ""
	}
	return fmt.Sprintf("fixed_size_list:%s:%d", item, t.Len())
}

func invalid(path, format string, args ...any) error {
	return fault.New(fault.ErrInvalid, "column %q: %s", path, fmt.Sprintf(format, args...))
}

func unsupported(path, format string, args ...any) error {
	return fault.Unsupported("column %q: %s", path, fmt.Sprintf(format, args...))
}
