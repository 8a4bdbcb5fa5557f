package fulltext

import "math"

// BM25's usual constants, which are also LanceDB's.
const (
	saturation   = 1.2  // k1
	lengthWeight = 0.75 // b
)

// corpus is what BM25 needs to know of each column as a whole.
type corpus []columnStats

type columnStats struct {
	cells     int64 // that have any word
	words     int64
	cellsWith []int64 // by term
	// These change with every row, so two workers' copies must not share a cache line.
	_ [88]byte
}

func newCorpus(columns, terms int) corpus {
	c := make(corpus, columns)
	for i := range c {
		c[i].cellsWith = make([]int64, terms)
	}
	return c
}

func (s *columnStats) add(length int, terms []uint32) {
	if length == 0 {
		return
	}
	s.cells++
	s.words += int64(length)
	for _, term := range terms {
		s.cellsWith[term]++
	}
}

func (c corpus) merge(other corpus) {
	for i := range other {
		c[i].cells += other[i].cells
		c[i].words += other[i].words
		for term, count := range other[i].cellsWith {
			c[i].cellsWith[term] += count
		}
	}
}

// model scores hits, by column.
type model []columnModel

type columnModel struct {
	meanLength float64
	rarity     []float64 // inverse document frequency, by term
}

func (c corpus) model() model {
	m := make(model, len(c))
	for i := range c {
		stats := &c[i]
		m[i] = columnModel{float64(stats.words) / float64(stats.cells), make([]float64, len(stats.cellsWith))}
		for term, count := range stats.cellsWith {
			m[i].rarity[term] = math.Log1p((float64(stats.cells-count) + 0.5) / (float64(count) + 0.5))
		}
	}
	return m
}

// score sums the hits of one row.
func (m model) score(hits []hit) float64 {
	sum := 0.0
	for _, h := range hits {
		column, occurrences := &m[h.column], float64(h.occurrences)
		damping := saturation * (1 - lengthWeight + lengthWeight*float64(h.cellLength)/column.meanLength)
		sum += column.rarity[h.term] * occurrences * (saturation + 1) / (occurrences + damping)
	}
	return sum
}
