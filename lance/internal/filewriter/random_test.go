package filewriter_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

var (
	scalars = []arrow.DataType{
		arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Uint8, arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Uint16,
		arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Uint32, arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Uint64,
		arrow.FixedWidthTypes.Float16, arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64,
		arrow.FixedWidthTypes.Date32, arrow.FixedWidthTypes.Date64, arrow.FixedWidthTypes.Time32ms, arrow.FixedWidthTypes.Time64ns,
		arrow.FixedWidthTypes.Duration_us, &arrow.TimestampType{Unit: arrow.Second}, &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "Europe/Paris"},
		&arrow.Decimal128Type{Precision: 20, Scale: 2}, &arrow.Decimal256Type{Precision: 50, Scale: 5},
		&arrow.FixedSizeBinaryType{ByteWidth: 3}, &arrow.FixedSizeBinaryType{ByteWidth: 300},
	}
	variableTypes = []arrow.DataType{arrow.BinaryTypes.String, arrow.BinaryTypes.LargeString, arrow.BinaryTypes.Binary, arrow.BinaryTypes.LargeBinary}

	blobV2Type = arrow.StructOf(
		arrow.Field{Name: "data", Type: arrow.BinaryTypes.LargeBinary, Nullable: true},
		arrow.Field{Name: "uri", Type: arrow.BinaryTypes.String, Nullable: true})
)

// blobField is a blob in the encoding that a format has. More metadata comes as keys and values in turn.
func blobField(name, format string, more ...string) arrow.Field {
	field, metadata := arrow.Field{Name: name, Type: arrow.BinaryTypes.LargeBinary, Nullable: true}, map[string]string{"lance-encoding:blob": "true"}
	if format == "2.2" {
		field.Type, metadata = blobV2Type, map[string]string{"ARROW:extension:name": "lance.blob.v2"}
		for pair := range slices.Chunk(more, 2) {
			metadata[pair[0]] = pair[1]
		}
	}
	field.Metadata = arrow.MetadataFrom(metadata)
	return field
}

func isBlob(field arrow.Field) bool {
	name, _ := field.Metadata.GetValue("ARROW:extension:name")
	return name == "lance.blob.v2" || field.Metadata.FindKey("lance-encoding:blob") >= 0
}

// generator draws schemas and arrays. Its arrays are slices of larger ones, and have values under their nulls.
type generator struct {
	*rand.Rand
	format string
	// cellScale multiplies the sizes of large values.
	cellScale int
}

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) field(name string, depth int, inList bool) arrow.Field {
	field := arrow.Field{Name: name, Nullable: g.IntN(8) > 0}
	switch kind := g.IntN(12 - 5*(depth/3)); {
	case kind < 2:
		field.Type = pick(g, scalars...)
	case kind < 3:
		field.Type = arrow.FixedWidthTypes.Boolean
	case kind < 5 || kind == 6 && inList:
		field.Type = pick(g, variableTypes...)
	case kind < 6:
		field.Type = arrow.FixedSizeListOf(pick[int32](g, 1, 3, 8, 67), pick(g, scalars[:11]...))
	case kind < 7:
		return blobField(name, g.format, "lance-encoding:blob-inline-size-threshold", "100",
			"lance-encoding:blob-dedicated-size-threshold", "20000", "lance-encoding:blob-pack-file-size-threshold", "300000")
	case kind < 9:
		field.Type = arrow.ListOfField(g.field("item", depth+1, true))
	case kind < 10:
		field.Type = arrow.LargeListOfField(g.field("item", depth+1, true))
	default:
		children := make([]arrow.Field, 1+g.IntN(3))
		for i := range children {
			children[i] = g.field(fmt.Sprint("f", i), depth+1, inList)
		}
		field.Type = arrow.StructOf(children...)
	}
	return field
}

func (g generator) bytes(n int) []byte {
	data := make([]byte, n+8)
	for i := 0; i < n; i += 8 {
		binary.LittleEndian.PutUint64(data[i:], g.Uint64()&0x3f3f3f3f3f3f3f3f) // ASCII as text, and never NaN as floats
	}
	return data[:n]
}

func (g generator) array(field arrow.Field, length int) arrow.Array {
	before := pick(g, 0, 0, 1, 11)
	n := before + length + g.IntN(2)
	buffers, nulls := []*memory.Buffer{nil}, 0
	isStruct := field.Type.ID() == arrow.STRUCT && !isBlob(field)
	if share := pick(g, 0, 0, 0.01, 0.3, 0.3, 0.9, 1); field.Nullable && share > 0 && (!isStruct || g.format != "2.0") {
		validity := make([]byte, (n+7)/8)
		for i := range n {
			if g.Float64() < share {
				nulls++
			} else {
				bitutil.SetBit(validity, i)
			}
		}
		buffers[0] = memory.NewBufferBytes(validity)
	}
	var children []arrow.ArrayData
	switch t := field.Type.(type) {
	case *arrow.StructType:
		for _, child := range t.Fields() {
			if !isStruct && child.Name == "uri" {
				children = append(children, array.MakeArrayOfNull(memory.DefaultAllocator, child.Type, n).Data())
			} else {
				child.Nullable = child.Nullable && isStruct
				children = append(children, g.array(child, n).Data())
			}
		}
	case *arrow.FixedSizeListType:
		children = append(children, g.array(t.ElemField(), n*int(t.Len())).Data())
	case arrow.ListLikeType:
		offsets, total := g.offsets(t.Layout().Buffers[1].ByteWidth, n, pick(g, 0, 1, 3, 5), pick(g, 0, 0, 300))
		buffers, children = append(buffers, offsets), append(children, g.array(t.ElemField(), total).Data())
	case arrow.BinaryDataType:
		offsets, total := g.offsets(t.Layout().Buffers[1].ByteWidth, n, pick(g, 0, 5, 30, 255), g.cellScale*pick(g, 0, 0, 1000, 70_000))
		buffers = append(buffers, offsets, memory.NewBufferBytes(g.bytes(total)))
	case arrow.FixedWidthDataType:
		data := g.bytes((n*t.BitWidth() + 7) / 8)
		for i := range data {
			if t.ID() == arrow.BOOL {
				data[i] = byte(g.Uint32())
			} else if arrow.IsDecimal(t.ID()) && i%t.Bytes() >= 8 {
				data[i] = 0
			}
		}
		buffers = append(buffers, memory.NewBufferBytes(data))
	}
	whole := array.MakeFromData(array.NewData(field.Type, n, buffers, children, nulls, 0))
	return array.NewSlice(whole, int64(before), int64(before+length))
}

// offsets draws n lengths of up to usual, and about three of up to rare.
func (g generator) offsets(width, n, usual, rare int) (_ *memory.Buffer, total int) {
	total, least := g.IntN(3), min(g.IntN(2), usual)
	var offsets []byte
	for i := 0; ; i++ {
		if offsets = append(offsets, binary.LittleEndian.AppendUint64(nil, uint64(total))[:width]...); i == n {
			return memory.NewBufferBytes(offsets), total
		}
		if total += least + g.IntN(usual+1-least); g.IntN(max(n, 20)) < 3 {
			total += g.IntN(rare + 1)
		}
	}
}

// batch draws rows for a schema whose first field is the id, which counts from firstID.
func (g generator) batch(schema *arrow.Schema, firstID, rows int) arrow.RecordBatch {
	columns := []arrow.Array{sequence(firstID, rows)}
	for _, field := range schema.Fields()[1:] {
		columns = append(columns, g.array(field, rows))
	}
	return array.NewRecordBatch(schema, columns, int64(rows))
}

var idField = arrow.Field{Name: "id", Type: arrow.PrimitiveTypes.Int64}

func sequence(first, count int) arrow.Array {
	ids := array.NewInt64Builder(memory.DefaultAllocator)
	for i := range count {
		ids.Append(int64(first + i))
	}
	return ids.NewArray()
}
