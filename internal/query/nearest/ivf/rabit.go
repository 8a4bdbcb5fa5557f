package ivf

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/nearest/kernel"
)

// rabit is the quantizer of IVF_RQ, which is RaBitQ. It rotates a vector less its partition's centroid c, and keeps the
// sign of each component. With extra bits, the sign is the top bit of a longer number. Let x be those numbers less
// their midpoint, and R the rotation. The writer gives each row two factors, for which the distance from q is about
//
//	base + add + scale × x·Rq
//
// where base is |q − c|², or −q·c under DOT. The signs alone have factors of their own, and a third that bounds their
// error, so that most rows are ruled out without their extra bits.
type rabit struct {
	metric               string
	dimension, extraBits int
	rotation             rotation
	packed               bool
	// residual is set for older writers, whose estimate is base + add + scale × 2x·R(q − c)/√dimension.
	residual bool
	// sequential is set where the extra bits are one stream, and not in blocks.
	sequential bool
}

// errorMargin widens the writer's bound on the error, which holds for most rows and not for all.
const errorMargin = 1.5

func newRabit(m *model, p *parameters) (quantizer, error) {
	q := &rabit{metric: m.metric, dimension: m.dimension, extraBits: p.Bits - 1, packed: p.Packed}
	q.residual, q.sequential = p.Estimator != "raw_query", p.schema.HasField("__ex_codes")
	switch {
	case q.residual && p.Estimator != "" && p.Estimator != "residual_query":
		return nil, index.Unsupported("the estimator %.40q is not supported", p.Estimator)
	case q.residual && p.Bits > 1:
		return nil, index.Unsupported("RaBitQ with %d bits is not supported in this older layout; build the index again", p.Bits)
	case p.Bits < 1 || p.Bits > 9:
		return nil, index.Unsupported("RaBitQ with %d bits is not supported", p.Bits)
	case m.dimension%8 != 0 || p.CodeDimension != 0 && p.CodeDimension != m.dimension:
		return nil, index.Unsupported("RaBitQ codes of dimension %d, for dimension %d, are not supported", p.CodeDimension, m.dimension)
	}
	var err error
	q.rotation, err = newRotation(m.dimension, p)
	return q, err
}

func (q *rabit) columns() []column {
	columns := []column{bytesColumn("_rabit_codes", q.dimension/8), floatColumn("__add_factors"), floatColumn("__scale_factors")}
	if q.extraBits == 0 {
		return columns
	}
	name := "__blocked_ex_codes"
	if q.sequential {
		name = "__ex_codes"
	}
	return append(columns, floatColumn("__error_factors"), bytesColumn(name, q.extraWidth()), floatColumn("__add_factors_ex"), floatColumn("__scale_factors_ex"))
}

func (q *rabit) extraWidth() int {
	if q.sequential {
		return q.dimension * q.extraBits / 8
	}
	return wholeBlocks(q.dimension) * q.extraBits / 8
}

func (q *rabit) decode(p *partition, columns []arrow.Array) {
	numbers := func(column int) []float32 { return arrow.GetData[float32](valueBytes(columns[column])) }
	if p.codes = valueBytes(columns[0]); q.packed {
		p.codes = unpackSigns(p.codes, q.dimension/8)
	}
	p.rough = factors{numbers(1), numbers(2)}
	if q.extraBits > 0 {
		p.errorBounds, p.extraCodes, p.fine = numbers(3), valueBytes(columns[4]), factors{numbers(5), numbers(6)}
	}
	if q.residual {
		products := make([]float32, len(p.ids))
		kernel.SumTables(products, p.codes, signTables(q.rotation.apply(p.centroid)))
		for i, product := range products {
			p.rough.scale[i] *= float32(2 / math.Sqrt(float64(q.dimension)))
			p.rough.add[i] -= p.rough.scale[i] * product
		}
	}
}

// signTables gives the tables whose sum, for a code of signs, is x·vector. A set bit is ½, and a clear one −½.
func signTables(vector []float32) []kernel.Table {
	tables := make([]kernel.Table, len(vector)/8)
	for i := range tables {
		table, components := &tables[i], vector[8*i:][:8]
		table[0] = -sum(components) / 2
		for bit, x := range components {
			for b := range 1 << bit {
				table[1<<bit+b] = table[b] + x
			}
		}
	}
	return tables
}

func (q *rabit) prepare(query []float32) func(*partition) estimator {
	rotated := q.rotation.apply(query)
	tables, width := signTables(rotated), q.extraWidth()
	signWeight := float32(int(1) << q.extraBits)
	midpoint := (signWeight - 1) / 2 * sum(rotated) // of the extra bits, times the query
	return func(p *partition) estimator {
		base := floats.SquaredL2(query, p.centroid)
		margin := errorMargin * float32(math.Sqrt(float64(base)))
		if q.metric == dot {
			base = -floats.Dot(query, p.centroid)
		}
		extra := make([]byte, wholeBlocks(q.dimension))
		return func(first int, distances []float32, bound float32) {
			kernel.SumTables(distances, p.codes[first*len(tables):], tables)
			for i, signs := range distances {
				row := first + i
				distances[i] = base + p.rough.add[row] + p.rough.scale[row]*signs
				if q.extraBits == 0 || distances[i]-margin*p.errorBounds[row] > bound {
					continue
				}
				if code := p.extraCodes[row*width:][:width]; q.sequential {
					unpackStream(extra[:q.dimension], code, q.extraBits)
				} else {
					unpackBlocks(extra, code, q.extraBits)
				}
				distances[i] = base + p.fine.add[row] + p.fine.scale[row]*(signWeight*signs+kernel.DotBytes(rotated, extra)-midpoint)
			}
		}
	}
}

func (q *rabit) tables() int { return q.dimension / 8 }

func (q *rabit) refine() int {
	if q.extraBits < 3 {
		return 10
	}
	return 3
}

func (q *rabit) size() int { return 4*len(q.rotation.matrix) + len(q.rotation.signs) }
