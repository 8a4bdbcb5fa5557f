package ivf

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/nearest/kernel"
)

// flat is the quantizer of IVF_FLAT, whose codes are the vectors themselves.
type flat struct {
	metric    string
	dimension int
}

func (q flat) columns() []column {
	return []column{{"flat", q.dimension, tensorTypes}}
}

func (q flat) decode(p *partition, columns []arrow.Array) {
	component := columns[0].DataType().(*arrow.FixedSizeListType).Elem().(arrow.FixedWidthDataType)
	p.vectors = toFloat32(component, valueBytes(columns[0]))
	if q.metric == cosine {
		for vector := range slices.Chunk(p.vectors, q.dimension) {
			normalize(vector)
		}
	}
}

func (q flat) prepare(query []float32) func(*partition) estimator {
	distance := distanceFrom(query, q.metric)
	return func(p *partition) estimator { return eachRow(p.vectors, q.dimension, distance) }
}

func (flat) tables() int { return 0 }
func (flat) refine() int { return 1 }
func (flat) size() int   { return 0 }

// distanceFrom measures whole vectors, such as centroids.
func distanceFrom(query []float32, metric string) func(vector []float32) float32 {
	switch metric {
	case dot:
		return func(vector []float32) float32 { return 1 - floats.Dot(query, vector) }
	case hamming:
		bits := kernel.Convert(make([]byte, len(query)), query)
		scratch := make([]byte, len(query))
		return func(vector []float32) float32 {
			return float32(kernel.DifferingBits(bits, kernel.Convert(scratch, vector)))
		}
	default:
		return func(vector []float32) float32 { return floats.SquaredL2(query, vector) }
	}
}

// binaryFlat is flat under HAMMING.
type binaryFlat struct{ dimension int }

func (q binaryFlat) columns() []column { return []column{bytesColumn("flat", q.dimension)} }

func (binaryFlat) decode(p *partition, columns []arrow.Array) { p.codes = valueBytes(columns[0]) }

func (q binaryFlat) prepare(query []float32) func(*partition) estimator {
	bits := kernel.Convert(make([]byte, len(query)), query)
	return func(p *partition) estimator {
		return eachRow(p.codes, q.dimension, func(code []byte) float32 { return float32(kernel.DifferingBits(bits, code)) })
	}
}

func (binaryFlat) tables() int { return 0 }
func (binaryFlat) refine() int { return 1 }
func (binaryFlat) size() int   { return 0 }
