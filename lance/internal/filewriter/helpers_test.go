package filewriter_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func fromJSON(t testing.TB, dataType arrow.DataType, text string) arrow.Array {
	t.Helper()
	values, _, err := array.FromJSON(memory.DefaultAllocator, dataType, strings.NewReader(text))
	check(t, err)
	return values
}

// blobBatch has ids, and a blob of each size. A size of -1 is a null.
func blobBatch(format string, sizes ...int) arrow.RecordBatch {
	g, schema := generator{Rand: rand.New(rand.NewPCG(1, 2))}, arrow.NewSchema([]arrow.Field{idField, blobField("blob", format)}, nil)
	blobs := array.NewBuilder(memory.DefaultAllocator, schema.Field(1).Type)
	for _, size := range sizes {
		if size < 0 {
			blobs.AppendNull()
		} else if members, ok := blobs.(*array.StructBuilder); ok {
			members.Append(true)
			members.FieldBuilder(0).(*array.BinaryBuilder).Append(g.bytes(size))
			members.FieldBuilder(1).AppendNull()
		} else {
			blobs.(*array.BinaryBuilder).Append(g.bytes(size))
		}
	}
	return array.NewRecordBatch(schema, []arrow.Array{sequence(0, len(sizes)), blobs.NewArray()}, int64(len(sizes)))
}
