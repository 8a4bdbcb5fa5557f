package ivf

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/nearest/ivf/pb"
	"github.com/lanceql/lanceql/lance"
)

// A quantizer knows one kind of code. Its estimates are of the true distance, so that those of different partitions and
// segments can be compared. Under COSINE, the query has length 1 and the estimates are of the squared distance.
type quantizer interface {
	// columns lists what a partition has besides its ids.
	columns() []column
	// decode fills in p from those columns, whose types have been checked.
	decode(p *partition, columns []arrow.Array)
	// prepare does the work that all partitions share. Its result is safe for concurrent use.
	prepare(query []float32) func(*partition) estimator
	// tables is how many of kernel.Table that makes.
	tables() int
	// refine is Segment.DefaultRefine.
	refine() int
	// size is in bytes.
	size() int
}

// An estimator writes the distances of a partition's rows, from first on. It may write any number above bound for a
// row that is further than that. It is for one goroutine.
type estimator func(first int, distances []float32, bound float32)

// parameters is the storage_metadata of every kind of quantizer.
type parameters struct {
	Dim  int `json:"dim"`
	Bits int `json:"num_bits"`

	Bounds struct{ Start, End float64 } `json:"bounds"`

	Dimension      int    `json:"dimension"`
	SubVectors     int    `json:"num_sub_vectors"`
	SubVectorBits  int    `json:"nbits"`
	CodebookBuffer int    `json:"codebook_position"`
	InlineCodebook []byte `json:"codebook_tensor"`
	Transposed     bool   `json:"transposed"`

	CodeDimension int    `json:"code_dim"`
	Rotation      string `json:"rotation_type"`
	MatrixBuffer  int    `json:"rotate_mat_position"`
	RotationSigns []byte `json:"fast_rotation_signs"`
	Packed        bool   `json:"packed"`
	Estimator     string `json:"query_estimator"`

	// tensor is the codebook or the rotation matrix.
	tensor pb.Tensor
	schema *arrow.Schema
}

func (p *parameters) read(ctx context.Context, file *lance.IndexFile) error {
	var texts []string
	if err := decodeMetadata(file, "storage_metadata", &texts); err != nil {
		return err
	}
	if len(texts) == 0 {
		return index.Damaged("its storage_metadata is empty")
	}
	if err := p.parse(texts[0]); err != nil {
		return err
	}
	p.schema = file.Schema()
	if buffer := max(p.CodebookBuffer, p.MatrixBuffer); buffer > 0 {
		return decodeBuffer(ctx, file, buffer, &p.tensor)
	}
	if proto.Unmarshal(p.InlineCodebook, &p.tensor) != nil {
		return index.Damaged("its codebook is malformed")
	}
	return nil
}

// parse refuses a key that it does not know, since that may change what the codes mean.
func (p *parameters) parse(text string) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(p); err != nil {
		return index.Unsupported("its quantizer's parameters are not understood: %.100s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func newQuantizer(name string, m *model, p *parameters) (quantizer, error) {
	switch {
	case m.metric == hamming && name == "FLAT":
		return binaryFlat{m.dimension}, nil
	case m.metric == hamming:
		return nil, index.Unsupported("the kind %.40q is not supported under HAMMING", m.kind)
	case name == "FLAT":
		return flat{m.metric, m.dimension}, nil
	case name == "SQ":
		return newScalar(m, p)
	case name == "PQ":
		return newProduct(m, p)
	case name == "RQ":
		return newRabit(m, p)
	default:
		return nil, index.Unsupported("the kind %.40q is not supported", m.kind)
	}
}

// eachRow makes an estimator of a function that measures one row's values.
func eachRow[T any](values []T, width int, distance func(row []T) float32) estimator {
	return func(first int, distances []float32, _ float32) {
		for i := range distances {
			distances[i] = distance(values[(first+i)*width:][:width])
		}
	}
}
