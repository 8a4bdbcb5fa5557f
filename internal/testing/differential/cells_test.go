package differential

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance"
)

// A cell is nil, a bool, a string of bytes, bits, a jsonText, a list or a record. Both readers' arrays
// become cells, so that they compare whatever their offsets' width, dictionaries or hidden values.
type (
	cell     = any
	bits     string // a fixed-width value as stored, so that NaN and -0 compare exactly
	jsonText string
	list     []cell
	record   []cell // by position, since Arrow renames a map's fields; shape compares the names
)

func (b bits) GoString() string { return fmt.Sprintf("<%x>", string(b)) }

// cells converts an array. The table resolves blob descriptors; pylance's answers hold the bytes themselves.
func cells(ctx context.Context, table *lance.Table, field arrow.Field, values arrow.Array) ([]cell, error) {
	at, err := cellReader(ctx, table, field, values)
	if err != nil {
		return nil, err
	}
	out := make([]cell, values.Len())
	for i := range out {
		if values.DataType().ID() != arrow.NULL && values.IsValid(i) {
			out[i] = at(i)
		}
	}
	return out, nil
}

func cellReader(ctx context.Context, table *lance.Table, field arrow.Field, values arrow.Array) (func(int) cell, error) {
	switch values := values.(type) {
	case *array.Null:
		return nil, nil
	case array.ExtensionArray:
		field.Metadata = arrow.NewMetadata([]string{extensionKey}, []string{values.ExtensionType().ExtensionName()})
		return cellReader(ctx, table, field, values.Storage())
	case *array.Boolean:
		return func(i int) cell { return values.Value(i) }, nil
	case interface{ Value(int) string }:
		if name, _ := field.Metadata.GetValue(extensionKey); name == lance.ExtensionJSON {
			return func(i int) cell { return jsonText(strings.Clone(values.Value(i))) }, nil
		}
		return func(i int) cell { return strings.Clone(values.Value(i)) }, nil
	case interface{ Value(int) []byte }:
		return func(i int) cell { return string(values.Value(i)) }, nil
	case *array.Dictionary:
		entries, err := cells(ctx, table, field, values.Dictionary())
		return func(i int) cell { return entries[values.GetValueIndex(i)] }, err
	case array.ListLike:
		items, err := cells(ctx, table, values.DataType().(arrow.ListLikeType).ElemField(), values.ListValues())
		return func(i int) cell {
			start, end := values.ValueOffsets(i)
			return list(items[start:end])
		}, err
	case *array.Struct:
		if isDescriptor(values.DataType()) {
			return blobReader(ctx, table, values)
		}
		return recordReader(ctx, table, values)
	}
	width, data := values.DataType().(arrow.FixedWidthDataType).Bytes(), values.Data()
	if values.NullN() == values.Len() {
		return nil, nil
	}
	stored := bits(data.Buffers()[1].Bytes()[data.Offset()*width:][:values.Len()*width])
	return func(i int) cell { return stored[i*width:][:width] }, nil
}

const extensionKey = "ARROW:extension:name"

func isDescriptor(kind arrow.DataType) bool {
	fields, ok := kind.(*arrow.StructType)
	return ok && len(fields.FieldIndices("data_file")) == 1
}

func recordReader(ctx context.Context, table *lance.Table, values *array.Struct) (func(int) cell, error) {
	children := make([][]cell, values.NumField())
	for i, field := range values.DataType().(*arrow.StructType).Fields() {
		var err error
		if children[i], err = cells(ctx, table, field, values.Field(i)); err != nil {
			return nil, err
		}
	}
	return func(i int) cell {
		row := make(record, len(children))
		for field, child := range children {
			row[field] = child[i]
		}
		return row
	}, nil
}

// blobReader reads every blob in one batch, and a head or a slice of some of them again, in a batch
// and as streams.
func blobReader(ctx context.Context, table *lance.Table, descriptors *array.Struct) (func(int) cell, error) {
	var blobs []lance.Blob
	places := make([]int, descriptors.Len())
	for i := range places {
		if descriptors.IsNull(i) {
			continue
		}
		blob, err := table.Blob(descriptors, i)
		if err == nil {
			blob, err = table.SizeBlob(ctx, blob)
		}
		if err != nil {
			return nil, err
		}
		places[i], blobs = len(blobs), append(blobs, blob)
	}
	payloads, errs := table.ReadBlobs(ctx, blobs)
	if err := errors.Join(errs...); err != nil || len(blobs) == 0 {
		return nil, err
	}
	return func(i int) cell { return string(payloads[places[i]]) }, checkSlices(ctx, table, blobs, payloads)
}

func checkSlices(ctx context.Context, table *lance.Table, blobs []lance.Blob, payloads [][]byte) error {
	random := rand.New(rand.NewPCG(uint64(len(blobs)), uint64(blobs[0].Size)))
	parts, want := []lance.Blob{blobs[len(blobs)-1]}, [][]byte{payloads[len(blobs)-1]}
	for _, head := range []bool{true, false, false} {
		i := random.IntN(len(blobs))
		end := random.Int64N(blobs[i].Size + 1)
		start := random.Int64N(end + 1)
		if head {
			start = 0
		}
		parts, want = append(parts, blobs[i].Slice(start, end-start)), append(want, payloads[i][start:end])
	}
	read, errs := table.ReadBlobs(ctx, parts)
	for i, part := range parts {
		stream, err := table.OpenBlob(ctx, part)
		if err != nil {
			return err
		}
		streamed, err := io.ReadAll(stream)
		if err = errors.Join(errs[i], err, stream.Close()); err != nil {
			return err
		}
		if !slices.Equal(streamed, want[i]) || !slices.Equal(read[i], want[i]) {
			return fmt.Errorf("%d bytes at %d are not those of the whole blob", part.Size, part.Offset)
		}
	}
	return nil
}

// difference says where and how got first differs from want, or returns "".
func difference(want, got cell) string {
	switch want := want.(type) {
	case list:
		if got, ok := got.(list); ok && len(got) == len(want) {
			for i := range want {
				if found := difference(want[i], got[i]); found != "" {
					return fmt.Sprintf("[%d]%s", i, found)
				}
			}
			return ""
		}
	case record:
		if got, ok := got.(record); ok && len(got) == len(want) {
			for field := range want {
				if found := difference(want[field], got[field]); found != "" {
					return fmt.Sprintf(".%d%s", field, found)
				}
			}
			return ""
		}
	case jsonText:
		if got, ok := got.(jsonText); ok && sameJSON(parseJSON(want), parseJSON(got)) {
			return ""
		}
	default:
		if want == got {
			return ""
		}
	}
	return fmt.Sprintf(": pylance reads %s, we read %s", brief(want), brief(got))
}

func brief(value cell) string {
	if items, ok := value.(list); ok {
		return fmt.Sprintf("a list of %d", len(items))
	}
	return fmt.Sprintf("%.120s", fmt.Sprintf("%#v", value))
}

// parseJSON keeps numbers as they are spelled. Text that is not JSON comes back as it is.
func parseJSON(text jsonText) (document any) {
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil {
		return text
	}
	return document
}

// sameJSON holds integers to their digits, and lets floats be spelled differently.
func sameJSON(want, got any) bool {
	switch want := want.(type) {
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(want, got, sameJSON)
	case map[string]any:
		got, ok := got.(map[string]any)
		return ok && maps.EqualFunc(want, got, sameJSON)
	case json.Number:
		if got, ok := got.(json.Number); ok && strings.ContainsAny(string(want), ".eE") {
			a, _ := want.Float64()
			b, _ := got.Float64()
			return a == b
		}
	}
	return want == got
}

// shape describes a type without what the two readers may choose differently: dictionaries, the width of
// offsets, extension wrappers, and descriptors in place of a blob's bytes.
func shape(kind arrow.DataType) string {
	switch kind := kind.(type) {
	case arrow.ExtensionType:
		return shape(kind.StorageType())
	case *arrow.DictionaryType:
		return shape(kind.ValueType)
	case *arrow.FixedSizeListType:
		return fmt.Sprintf("[%d]%s", kind.Len(), shape(kind.Elem()))
	case arrow.ListLikeType:
		return "[]" + shape(kind.Elem())
	case *arrow.StructType:
		if isDescriptor(kind) {
			return "binary"
		}
		var fields []string
		for _, field := range kind.Fields() {
			fields = append(fields, field.Name+" "+shape(field.Type))
		}
		return "{" + strings.Join(fields, ", ") + "}"
	case arrow.BinaryDataType:
		if kind.IsUtf8() {
			return "string"
		}
		return "binary"
	}
	return kind.String()
}

// descend gives what reading a nested column should: the path's structs dropped, and its lists kept.
func descend(value cell, path []*lance.Column) cell {
	if len(path) == 0 {
		return value
	}
	switch value := value.(type) {
	case record:
		return descend(value[slices.Index(path[0].Parent.Children, path[0])], path[1:])
	case list:
		items := make(list, len(value))
		for i, item := range value {
			items[i] = descend(item, path[1:])
		}
		return items
	}
	return nil
}

// without gives a column's value less one of the struct fields under it.
func without(value cell, column, dropped *lance.Column) cell {
	switch value := value.(type) {
	case record:
		kept := record{}
		for field, child := range column.Children {
			if child != dropped {
				kept = append(kept, without(value[field], child, dropped))
			}
		}
		return kept
	case list:
		if len(column.Children) == 0 {
			return value
		}
		items := make(list, len(value))
		for i, item := range value {
			items[i] = without(item, column.Children[0], dropped)
		}
		return items
	}
	return value
}
