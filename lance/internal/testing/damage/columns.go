package damage

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lanceql/lanceql/lance/internal/pb"
)

// Columns cuts the 2.x data files of tables into files of one top-level field each, and keeps the
// smallest of each combination of types and encodings. A small file is quick to read, and every
// edit of it lands in what is read.
func Columns(tables []Table) (files [][]byte) {
	smallest := map[string][]byte{}
	for _, table := range tables {
		for _, name := range slices.Sorted(maps.Keys(table.Files)) {
			if data := table.Files[name]; strings.HasSuffix(name, ".lance") && !isLegacy(data) {
				for _, part := range parseData(data).split() {
					if shape, file := part.shape(), part.bytes(); smallest[shape] == nil || len(file) < len(smallest[shape]) {
						smallest[shape] = file
					}
				}
			}
		}
	}
	for _, shape := range slices.Sorted(maps.Keys(smallest)) {
		files = append(files, smallest[shape])
	}
	return files
}

// hasColumn reports whether a field of a file has a column of its own, and whether its children do.
func hasColumn(field *pb.Field, hasChildren, structural bool) (own, children bool) {
	_, packed := field.GetMetadata()["packed"]
	_, alsoPacked := field.GetMetadata()["lance-encoding:packed"]
	whole := field.GetLogicalType() == "struct" && (packed || alsoPacked || string(field.GetMetadata()["ARROW:extension:name"]) == "lance.blob.v2")
	return whole || !hasChildren || !structural, !whole
}

// split returns nothing for a file whose columns do not follow its schema, as with the first 2.0 writers.
func (d dataFile) split() (parts []dataFile) {
	fields := slices.DeleteFunc(d.descriptor.GetSchema().GetFields(), func(field *pb.Field) bool { return field.GetId() < 0 })
	columns, stored := d.columns, map[int32]bool{-1: true} // whether a field's children have columns
	for i, field := range fields {
		if field.GetParentId() == -1 {
			parts = append(parts, dataFile{version: d.version, descriptor: &pb.FileDescriptor{Schema: &pb.FileDescriptor_Schema{}, Rows: d.descriptor.GetRows()}})
		}
		part := &parts[len(parts)-1]
		part.descriptor.Schema.Fields = append(part.descriptor.Schema.Fields, field)
		own, children := hasColumn(field, i+1 < len(fields) && fields[i+1].GetParentId() == field.GetId(), d.isStructural())
		if stored[field.GetId()] = stored[field.GetParentId()] && children; !own || !stored[field.GetParentId()] {
			continue
		}
		if len(columns) == 0 {
			return nil
		}
		for _, page := range columns[0].GetPages() {
			for j, offset := range page.GetBufferOffsets() {
				page.BufferOffsets[j], part.body = uint64(len(part.body)), append(part.body, d.body[offset:][:page.GetBufferSizes()[j]]...)
			}
		}
		part.columns, columns = append(part.columns, columns[0]), columns[1:]
	}
	if len(columns) > 0 {
		return nil
	}
	return parts
}

// shape names the kinds of field, layer and encoding in a file, and whether it fills several chunks.
func (d dataFile) shape() string {
	kinds := map[string]bool{fmt.Sprintf("%x %t", d.version, d.descriptor.GetRows() > 1024): true}
	for _, s := range parseData(d.bytes()).file().slots() {
		switch value := s.message.Get(s.field); {
		case !s.message.Has(s.field):
		case s.field.Name() == "logical_type":
			kind, _, _ := strings.Cut(value.String(), ":")
			kinds[strings.TrimRight(kind, "0123456789")] = true
		case s.field.Kind() == protoreflect.EnumKind:
			kinds[fmt.Sprint(s.field.FullName(), value.List().Len())] = true
		case s.field.Name() == "unpacked_bits" || s.field.Name() == "scheme":
			kinds[fmt.Sprint(s.field.FullName(), value)] = true
		case s.field.Message() != nil && !s.field.IsMap():
			kinds[string(s.field.FullName())] = true
		}
	}
	return fmt.Sprint(kinds)
}
