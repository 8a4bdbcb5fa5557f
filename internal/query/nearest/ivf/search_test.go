package ivf

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// openRecorded opens an index that ../testdata/indices.py wrote, and reads the table's vectors.
func openRecorded(t testing.TB, name string, version int64) (*Segment, [][]float32) {
	reader := lance.NewReader(lance.Options{})
	t.Cleanup(func() { _ = reader.Close() })
	table := must(reader.Open(t.Context(), must(lance.CleanLocation("../testdata/indexed/"+name+".lance")), lance.At{Version: version}))
	s := must(Open(t.Context(), must(table.IndexSegments(t.Context()))[0]))
	var vectors [][]float32
	for record, err := range table.Scan(t.Context(), lance.ScanOptions{Columns: []*lance.Column{s.Column}}) {
		lists := must(record, err).Column(0).(*array.FixedSizeList)
		numbers := toFloat32(lists.ListValues().DataType().(arrow.FixedWidthDataType), slices.Clone(valueBytes(lists)))
		vectors = slices.AppendSeq(vectors, slices.Chunk(numbers, s.dimension))
	}
	if s.metric == cosine {
		for _, vector := range vectors {
			normalize(vector)
		}
	}
	return s, vectors
}

// Estimates of different partitions and segments are compared, so a right order within one is not enough.
func TestEstimatesAreOfTheTrueDistance(t *testing.T) {
	for _, c := range []struct {
		table   string
		version int64
		// tolerance is the root of the mean squared error, as a share of the distances' own standard deviation.
		tolerance float64
	}{
		{"15/floats", 2, 0.3}, {"15/floats", 3, 0.3}, {"15/floats", 4, 0.4}, {"15/floats", 5, 0.001}, {"15/floats", 6, 0.01},
		{"15/floats", 8, 0.04}, {"15/graph", 2, 0.015}, {"15/bits", 2, 0}, {"0.38/floats", 2, 0.45},
	} {
		s, vectors := openRecorded(t, c.table, c.version)
		estimatorOf, exact := s.quantizer.prepare(vectors[0]), distanceFrom(vectors[0], s.metric)
		var squaredError, total, squares float64
		for number := range s.partitions {
			p := must(s.partition(t.Context(), number))
			estimates, offsets := make([]float32, len(p.ids)), slices.Clone(p.ids)
			estimatorOf(p)(0, estimates, math.MaxFloat32)
			for i, offset := range must(offsets, s.Offsets(t.Context(), offsets)) {
				distance := float64(exact(vectors[offset]))
				squaredError += math.Pow(float64(estimates[i])-distance, 2)
				total, squares = total+distance, squares+distance*distance
			}
		}
		got := math.Sqrt(squaredError / (squares - total*total/float64(len(vectors))))
		if math.IsNaN(got) || got > c.tolerance {
			t.Errorf("%v, %s by %s: the error is %.3f", c, s.kind, s.metric, got)
		}
	}
}

// However few its bits, RaBitQ's estimate is exact when the query is the vector that was quantized.
func TestRabitKnowsAVectorsDistanceFromItself(t *testing.T) {
	for table, versions := range map[string][]int64{"15/floats": {7, 8}, "4/floats": {3, 4}, "0.38/floats": {3, 4}} {
		for _, version := range versions {
			s, vectors := openRecorded(t, table, version)
			for number := range s.partitions {
				p, got := must(s.partition(t.Context(), number)), make([]float32, 1)
				offsets := slices.Clone(p.ids)
				for row, offset := range must(offsets, s.Offsets(t.Context(), offsets)) {
					vector := vectors[offset]
					s.quantizer.prepare(vector)(p)(row, got, math.MaxFloat32)
					want, tolerance := distanceFrom(vector, s.metric)(vector), 0.003*floats.Dot(vector, vector)
					if s.kind != "IVF_RQ" || got[0] < want-tolerance || got[0] > want+tolerance {
						t.Fatalf("%s, version %d, %s: row %d is at %v, want %v", table, version, s.kind, offset, got[0], want)
					}
				}
			}
		}
	}
}

func TestAWalkFindsTheNearestAmongAFewOfTheNodes(t *testing.T) {
	s, vectors := openRecorded(t, "15/graph", 2)
	p, g := must(s.partition(t.Context(), 0)), must(s.graph(t.Context(), 0))
	found, measured := 0, 0
	for _, query := range vectors[:20] {
		estimate, all := s.quantizer.prepare(query)(p), make([]float32, len(p.ids))
		estimate(0, all, math.MaxFloat32)
		slices.Sort(all)
		visits := must(g.search(t.Context(), func(first int, distances []float32, bound float32) {
			measured++
			estimate(first, distances, bound)
		}, 20))
		if len(visits) != 20 || !slices.IsSortedFunc(visits, func(a, b visit) int { return cmp.Compare(a.distance, b.distance) }) {
			t.Fatalf("got %v", visits)
		}
		found += slices.IndexFunc(visits, func(v visit) bool { return v.distance > all[9] })
	}
	if len(g.levels) < 4 || found < 190 || measured > 20*len(p.ids)/3 {
		t.Errorf("through the levels %v, it found %d of 200 and measured %d", g.levels, found, measured)
	}
}

func TestAWalkThroughPagesFindsTheSameRows(t *testing.T) {
	s, vectors := openRecorded(t, "15/graph", 2)
	for _, query := range vectors[:10] {
		var found [2][]rank.Match
		for i, paged := range []bool{false, true} {
			f := &filter{share: 1}
			workers := []worker{{filter: f, top: rank.NewTop(rank.LowestFirst, 10, nil)}}
			err := searchAll(t.Context(), []probe{{prober: newProber(s, query, f), width: 12, paged: paged}}, workers)
			found[i] = must(workers[0].top.Page().Matches, err)
		}
		if len(found[0]) != 10 || !slices.Equal(found[0], found[1]) {
			t.Fatalf("whole, it finds %v, and through pages %v", found[0], found[1])
		}
	}
}

func TestAPageDecodesAsInItsPartition(t *testing.T) {
	for version := int64(5); version <= 8; version++ {
		s, vectors := openRecorded(t, "15/floats", version)
		for number := range s.partitions {
			estimatorOf, whole := s.quantizer.prepare(vectors[0]), must(s.partition(t.Context(), number))
			want, got := make([]float32, len(whole.ids)), make([]float32, len(whole.ids))
			estimatorOf(whole)(0, want, math.MaxFloat32)
			for node := range got {
				page, row, err := s.pageOf(t.Context(), number, uint32(node))
				estimatorOf(must(page, err))(row, got[node:][:1], math.MaxFloat32)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%s, partition %d: got %v, want %v", s.kind, number, got, want)
			}
		}
	}
}

func TestASparseMaskFindsItsRowsInAnyPartition(t *testing.T) {
	s, vectors := openRecorded(t, "15/floats", 5)
	within, exact := new(scan.Mask), distanceFrom(vectors[0], s.metric)
	for offset := uint64(3); offset < 600; offset += 50 {
		within.Add(offset)
	}
	want := within.ToArray()
	slices.SortFunc(want, func(a, b uint64) int { return cmp.Compare(exact(vectors[a]), exact(vectors[b])) })
	for _, count := range []int{4, len(want), 100} {
		got := must(Search(t.Context(), []*Segment{s}, Query{Vector: vectors[0], Count: count, Probes: 1, Within: within})).ToArray()
		if want := slices.Sorted(slices.Values(want[:min(count, len(want))])); !slices.Equal(got, want) {
			t.Errorf("%d: got %v, want %v", count, got, want)
		}
	}
}
