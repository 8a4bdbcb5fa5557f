package ivf

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/nearest/ivf/pb"
	"github.com/lanceql/lanceql/internal/query/nearest/kernel"
)

var floats = kernel.Float32()

// tensorTypes gives each the Arrow type of its width. As in a table, two raw bytes stand for bfloat16.
var tensorTypes = []arrow.DataType{
	pb.Tensor_BFLOAT16: &arrow.FixedSizeBinaryType{ByteWidth: 2},
	pb.Tensor_FLOAT16:  arrow.FixedWidthTypes.Float16,
	pb.Tensor_FLOAT32:  arrow.PrimitiveTypes.Float32,
	pb.Tensor_FLOAT64:  arrow.PrimitiveTypes.Float64,
	pb.Tensor_UINT8:    arrow.PrimitiveTypes.Uint8,
}

// tensorNumbers decodes a tensor that must hold count numbers.
func tensorNumbers(tensor *pb.Tensor, count int) ([]float32, error) {
	if uint(tensor.GetType()) >= uint(len(tensorTypes)) {
		return nil, index.Unsupported("tensors of type %d are not supported", tensor.GetType())
	}
	component := tensorTypes[tensor.GetType()].(arrow.FixedWidthDataType)
	if len(tensor.GetData()) != count*component.Bytes() {
		return nil, index.Damaged("a tensor of %d numbers has %d bytes", count, len(tensor.GetData()))
	}
	return toFloat32(component, tensor.GetData()), nil
}

// toFloat32 decodes numbers of one of tensorTypes. The result may share their memory.
func toFloat32(component arrow.FixedWidthDataType, data []byte) []float32 {
	if component.ID() == arrow.FLOAT32 {
		return arrow.GetData[float32](data)
	}
	numbers := make([]float32, len(data)/component.Bytes())
	switch component.ID() {
	case arrow.FLOAT16:
		kernel.WidenFloat16(numbers, data)
	case arrow.FIXED_SIZE_BINARY:
		kernel.WidenBFloat16(numbers, data)
	case arrow.FLOAT64:
		kernel.Convert(numbers, arrow.GetData[float64](data))
	default:
		kernel.Convert(numbers, data)
	}
	return numbers
}

// valueBytes gives the values of an array of numbers, or of fixed-size lists of them.
func valueBytes(values arrow.Array) []byte {
	first, count := 0, values.Len()
	if lists, ok := values.(*array.FixedSizeList); ok {
		size := int(lists.DataType().(*arrow.FixedSizeListType).Len())
		first, count, values = lists.Offset()*size, count*size, lists.ListValues()
	}
	if count == 0 {
		return nil
	}
	width := values.DataType().(arrow.FixedWidthDataType).Bytes()
	return values.Data().Buffers()[1].Bytes()[(values.Data().Offset()+first)*width:][:count*width]
}

// A column is what a quantizer expects of auxiliary.idx.
type column struct {
	name string
	// size is that of a fixed-size list, or 0 for a single number.
	size  int
	types []arrow.DataType
}

func bytesColumn(name string, size int) column {
	return column{name, size, []arrow.DataType{arrow.PrimitiveTypes.Uint8}}
}

func floatColumn(name string) column {
	return column{name, 0, []arrow.DataType{arrow.PrimitiveTypes.Float32}}
}

var idColumn = column{"_rowid", 0, []arrow.DataType{arrow.PrimitiveTypes.Uint64}}

func (c column) accepts(found arrow.DataType) bool {
	size := 0
	if list, ok := found.(*arrow.FixedSizeListType); ok && list.Len() > 0 {
		size, found = int(list.Len()), list.Elem()
	}
	return size == c.size && slices.ContainsFunc(c.types, func(t arrow.DataType) bool { return arrow.TypeEqual(t, found) })
}

func checkColumns(schema *arrow.Schema, codes []column) error {
	for _, c := range append([]column{idColumn}, codes...) {
		if at := schema.FieldIndices(c.name); len(at) == 0 || !c.accepts(schema.Field(at[0]).Type) {
			return index.Unsupported("its column %s is missing, or has a layout that is not supported", c.name)
		}
	}
	return nil
}

// normalize scales a vector to length 1. Between such vectors, the squared distance is twice the COSINE distance.
func normalize(vector []float32) {
	square := 0.0
	for _, x := range vector {
		square += float64(x) * float64(x)
	}
	scale := 1 / math.Sqrt(square)
	for i, x := range vector {
		vector[i] = float32(float64(x) * scale)
	}
}

func subtract(a, b []float32) []float32 {
	difference := make([]float32, len(a))
	for i := range a {
		difference[i] = a[i] - b[i]
	}
	return difference
}

func sum(numbers []float32) (total float32) {
	for _, x := range numbers {
		total += x
	}
	return total
}

// untranspose fills rows, which are width bytes each, from codes that hold every row's first byte, then every row's
// second, and so on.
func untranspose(rows, codes []byte, width int) {
	const tile = 256 // rows, which stay in the processor's cache while they are filled
	count := len(codes) / width
	for first := 0; first < count; first += tile {
		for j := range width {
			for i, b := range codes[j*count:][first:min(first+tile, count)] {
				rows[(first+i)*width+j] = b
			}
		}
	}
}
