package ivf

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/nearest/kernel"
)

// product is the quantizer of IVF_PQ. A vector is cut into equal parts, and each byte of its code picks one of 256
// codewords for a part. Together they make r. Under DOT r is the vector, and otherwise it is the vector less its
// partition's centroid c. Then, for any point o,
//
//	|q − c − r|²  =  |q − c|²  +  (|r|² + 2(c − o)·r)  −  2(q − o)·r
//
// The middle term is worked out when a partition is read. The last is a sum from tables that depend on the query
// alone, so one set of them serves every partition. o is the mean centroid, which keeps the terms small.
type product struct {
	metric     string
	width      int // of a code, in bytes
	transposed bool
	// codewords has a table for each component, of its value in each codeword.
	codewords []kernel.Table
	// squares has a table for each byte, of the codewords' squared lengths.
	squares []kernel.Table
	origin  []float32
}

func newProduct(m *model, p *parameters) (quantizer, error) {
	bits, parts := p.SubVectorBits, p.SubVectors
	if bits != 4 && bits != 8 {
		return nil, index.Unsupported("product quantization to %d bits is not supported", bits)
	}
	if parts <= 0 || m.dimension%parts != 0 || parts*bits%8 != 0 {
		return nil, index.Unsupported("%d sub-vectors of %d bits, for dimension %d, are not supported", parts, bits, m.dimension)
	}
	// The codebook is ordered by part, then codeword, then component.
	codebook, err := tensorNumbers(&p.tensor, m.dimension<<bits)
	if err != nil {
		return nil, err
	}
	q := &product{metric: m.metric, width: parts * bits / 8, transposed: p.Transposed, origin: meanCentroid(m)}
	q.codewords, q.squares = make([]kernel.Table, m.dimension), make([]kernel.Table, q.width)
	partSize := m.dimension / parts
	for component := range m.dimension {
		part := component / partSize
		for b := range 256 {
			// Two parts of 4 bits, the first in the low half of the byte, are read as one part of 8 bits.
			codeword := b >> (part * bits % 8) & (1<<bits - 1)
			x := codebook[(part<<bits+codeword)*partSize+component%partSize]
			q.codewords[component][b] = x
			q.squares[part*bits/8][b] += x * x
		}
	}
	return q, nil
}

func meanCentroid(m *model) []float32 {
	mean := make([]float32, m.dimension)
	for i, x := range m.centroids {
		if math.Abs(float64(x)) <= math.MaxFloat32 {
			mean[i%m.dimension] += x / float32(len(m.partitions))
		}
	}
	return mean
}

func (q *product) columns() []column { return []column{bytesColumn("__pq_code", q.width)} }

// productTables gives the tables whose sum, for a code, is vector·r.
func (q *product) productTables(vector []float32) []kernel.Table {
	tables, size := make([]kernel.Table, q.width), len(vector)/q.width
	for i := range tables {
		kernel.WeighTables(&tables[i], vector[i*size:][:size], q.codewords[i*size:])
	}
	return tables
}

func (q *product) decode(p *partition, columns []arrow.Array) {
	if p.codes = valueBytes(columns[0]); q.transposed {
		p.codes = make([]byte, len(p.codes))
		untranspose(p.codes, valueBytes(columns[0]), q.width)
	}
	if q.metric == dot {
		return
	}
	tables := q.productTables(subtract(p.centroid, q.origin))
	for i := range tables {
		for b, product := range &tables[i] {
			tables[i][b] = q.squares[i][b] + 2*product
		}
	}
	p.rough.add = make([]float32, len(p.ids))
	kernel.SumTables(p.rough.add, p.codes, tables)
}

func (q *product) prepare(query []float32) func(*partition) estimator {
	if q.metric == dot {
		tables := q.productTables(query)
		return func(p *partition) estimator {
			return func(first int, distances []float32, _ float32) {
				kernel.SumTables(distances, p.codes[first*q.width:], tables)
				for i, product := range distances {
					distances[i] = 1 - product
				}
			}
		}
	}
	tables := q.productTables(subtract(query, q.origin))
	return func(p *partition) estimator {
		base := floats.SquaredL2(query, p.centroid)
		return func(first int, distances []float32, _ float32) {
			kernel.SumTables(distances, p.codes[first*q.width:], tables)
			for i, add := range p.rough.add[first:][:len(distances)] {
				distances[i] = base + add - 2*distances[i]
			}
		}
	}
}

func (q *product) tables() int { return q.width }
func (*product) refine() int   { return 10 }
func (q *product) size() int   { return 1024*(len(q.codewords)+len(q.squares)) + 4*len(q.origin) }
