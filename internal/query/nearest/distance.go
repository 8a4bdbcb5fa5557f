package nearest

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/nearest/kernel"
)

// A decoder turns a stored vector into numbers, which are valid until its next call.
type decoder[T kernel.Float] func(stored []byte) []T

// narrowDecoder serves the types that LanceDB measures in float32, and is nil for the others.
func narrowDecoder(column vectorColumn) decoder[float32] {
	switch column.component.ID() {
	case arrow.FLOAT32:
		return arrow.GetData[float32]
	case arrow.FLOAT16:
		return widening(column.dimension, kernel.WidenFloat16)
	case arrow.FIXED_SIZE_BINARY:
		return widening(column.dimension, kernel.WidenBFloat16)
	default:
		return nil
	}
}

// wideDecoder serves every type.
func wideDecoder(column vectorColumn) decoder[float64] {
	if narrow := narrowDecoder(column); narrow != nil {
		return widening(column.dimension, func(to []float64, from []byte) { kernel.Convert(to, narrow(from)) })
	}
	if column.component.ID() == arrow.FLOAT64 {
		return arrow.GetData[float64]
	}
	return widening(column.dimension, integerWideners[column.component.ID()])
}

var integerWideners = map[arrow.Type]func([]float64, []byte){
	arrow.INT8: widenIntegers[int8], arrow.UINT8: widenIntegers[uint8],
	arrow.INT16: widenIntegers[int16], arrow.UINT16: widenIntegers[uint16],
	arrow.INT32: widenIntegers[int32], arrow.UINT32: widenIntegers[uint32],
	arrow.INT64: widenIntegers[int64], arrow.UINT64: widenIntegers[uint64],
}

func widenIntegers[T int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64](to []float64, from []byte) {
	kernel.Convert(to, arrow.GetData[T](from))
}

func widening[T kernel.Float](dimension int, widen func([]T, []byte)) decoder[T] {
	numbers := make([]T, dimension)
	return func(stored []byte) []T {
		widen(numbers, stored)
		return numbers
	}
}

// A measure writes the distance from a stored vector to each vector of the query. It is for one goroutine.
type measure func(stored []byte, distances []float64)

func newMeasure(column vectorColumn, metric Metric, query []float64) measure {
	if metric == Hamming {
		return hammingMeasure(kernel.Convert(make([]byte, len(query)), query))
	}
	if narrow := narrowDecoder(column); narrow != nil {
		return floatMeasure(metric, kernel.Convert(make([]float32, len(query)), query), column.dimension, narrow, kernel.Float32())
	}
	return floatMeasure(metric, query, column.dimension, wideDecoder(column), kernel.Portable[float64]())
}

func hammingMeasure(query []byte) measure {
	return func(stored []byte, distances []float64) {
		for i := range distances {
			distances[i] = float64(kernel.DifferingBits(query[i*len(stored):][:len(stored)], stored))
		}
	}
}

func floatMeasure[T kernel.Float](metric Metric, query []T, dimension int, decode decoder[T], k kernel.Set[T]) measure {
	queries := slices.Collect(slices.Chunk(query, dimension))
	squares := make([]float64, len(queries))
	for i, q := range queries {
		_, square := k.DotAndSquare(q, q)
		squares[i] = float64(square)
	}
	return func(stored []byte, distances []float64) {
		vector := decode(stored)
		for i, q := range queries {
			switch metric {
			case Cosine:
				product, square := k.DotAndSquare(q, vector)
				// Rounding can take a parallel vector just below zero. A zero vector gives NaN, which max keeps.
				distances[i] = float64(max(0, T(1-float64(product)/math.Sqrt(squares[i]*float64(square)))))
			case Dot:
				distances[i] = float64(1 - k.Dot(q, vector))
			default:
				distances[i] = float64(k.SquaredL2(q, vector))
			}
		}
	}
}

// scorer gives the distance of each row of a batch. It is for one goroutine.
type scorer struct {
	cells
	measure          measure
	distances, least []float64 // one for each vector of the query
}

func newScorer(column vectorColumn, metric Metric, query []float64) *scorer {
	// The spare room keeps two workers' distances, which change with every row, off one cache line.
	const cacheLine = 16
	vectors := len(query) / column.dimension
	return &scorer{
		measure:   newMeasure(column, metric, query),
		distances: make([]float64, vectors, vectors+cacheLine),
		least:     make([]float64, vectors, vectors+cacheLine),
	}
}

// score is not finite for a row that has no distance.
func (s *scorer) score(row int) float64 {
	if s.lists != nil {
		return s.scoreMultivector(row)
	}
	stored := s.vector(row)
	if stored == nil {
		return math.NaN()
	}
	s.measure(stored, s.distances)
	return s.distances[0]
}

// scoreMultivector sums, over the query's vectors, the distance to the closest of the row's.
func (s *scorer) scoreMultivector(row int) float64 {
	for i := range s.least {
		s.least[i] = math.Inf(1)
	}
	start, end := s.span(row)
	for member := start; member < end; member++ {
		stored := s.vector(member)
		if stored == nil {
			continue
		}
		s.measure(stored, s.distances)
		for i, distance := range s.distances {
			if distance < s.least[i] { // false for NaN, unlike min
				s.least[i] = distance
			}
		}
	}
	sum := 0.0
	for _, distance := range s.least {
		sum += distance
	}
	return sum
}
