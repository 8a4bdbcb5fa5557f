package ivf

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/nearest/kernel"
)

// scalar is the quantizer of IVF_SQ. A code has a byte for each component, which stands for origin + byte × step.
type scalar struct {
	metric       string
	dimension    int
	origin, step float32
}

func newScalar(m *model, p *parameters) (quantizer, error) {
	if p.Bits != 8 {
		return nil, index.Unsupported("scalar quantization to %d bits is not supported", p.Bits)
	}
	step := (p.Bounds.End - p.Bounds.Start) / 255
	if float32(step) <= 0 {
		return nil, index.Unsupported("its bounds are empty, so its codes tell no vectors apart")
	}
	// The writer rounds down, so a byte is best read as the middle of its step.
	return scalar{m.metric, m.dimension, float32(p.Bounds.Start + step/2), float32(step)}, nil
}

func (q scalar) columns() []column { return []column{bytesColumn("__sq_code", q.dimension)} }

func (scalar) decode(p *partition, columns []arrow.Array) { p.codes = valueBytes(columns[0]) }

func (q scalar) prepare(query []float32) func(*partition) estimator {
	var distance func(code []byte) float32
	if q.metric == dot {
		base := 1 - q.origin*sum(query)
		distance = func(code []byte) float32 { return base - q.step*kernel.DotBytes(query, code) }
	} else {
		inSteps := make([]float32, len(query))
		for i, x := range query {
			inSteps[i] = (x - q.origin) / q.step
		}
		distance = func(code []byte) float32 { return q.step * q.step * kernel.SquaredL2Bytes(inSteps, code) }
	}
	return func(p *partition) estimator { return eachRow(p.codes, q.dimension, distance) }
}

func (scalar) tables() int { return 0 }
func (scalar) refine() int { return 3 }
func (scalar) size() int   { return 0 }
