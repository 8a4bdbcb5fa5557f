package fulltext

import (
	"math"

	"github.com/lanceql/lanceql/internal/query/fulltext/inverted"
)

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

// model scores the hits of the columns that have no index.
type model []columnModel

type columnModel struct {
	meanLength float64
	rarity     []float64 // inverse document frequency, by part
}

func (c corpus) model(parts []part) model {
	m := make(model, len(c))
	for i := range c {
		stats := &c[i]
		m[i] = columnModel{float64(stats.words) / float64(stats.cells), make([]float64, len(parts))}
		for j, p := range parts {
			count := stats.cellsWith[p.term]
			m[i].rarity[j] = math.Log1p((float64(stats.cells-count) + 0.5) / (float64(count) + 0.5))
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
		sum += column.rarity[h.part] * occurrences * (saturation + 1) / (occurrences + damping)
	}
	return sum
}

// indexModel scores a column that has an index. It rounds to float32 at each step that Lance does, so that the same
// rows tie. The conversions also keep the compiler from fusing steps.
type indexModel struct {
	meanLength float32
	weights    []float32 // by part
}

func (s *columnStats) indexModel(parts []part) *indexModel {
	m := &indexModel{meanLength: float32(s.words) / float32(s.cells), weights: make([]float32, len(parts))}
	for i, p := range parts {
		count := float32(s.cellsWith[p.term])
		rarity := float32(math.Log(float64((float32(s.cells)-count+0.5)/(count+0.5) + 1)))
		const least = 1e-20 // a word in all of many millions of rows would round to no score at all
		m.weights[i] = max(rarity, least) * float32(p.repeats)
	}
	return m
}

// partScore is a part's score in a cell.
func (m *indexModel) partScore(part int, impact inverted.Impact) float32 {
	count := float32(impact.Count)
	damping := float32(saturation * (1 - lengthWeight + lengthWeight*float32(impact.Length)/m.meanLength))
	return float32(m.weights[part] * ((saturation + 1) * count / (count + damping)))
}

func (m *indexModel) score(hits []hit) float64 {
	var sum float32
	for _, h := range hits {
		sum += m.partScore(int(h.part), inverted.Impact{Count: h.occurrences, Length: h.cellLength})
	}
	return float64(sum)
}
