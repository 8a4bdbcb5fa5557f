package ivf

import (
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/nearest/ivf/pb"
)

// cycled repeats data to a length.
func cycled(data []byte, length int) []byte {
	return slices.Repeat(append(slices.Clip(data), 1), length/(len(data)+1)+1)[:length]
}

func arrayOf(c column, choice, rows int, data []byte) arrow.Array {
	component, count := c.types[choice%len(c.types)], rows*max(c.size, 1)
	bytes := cycled(data, count*component.(arrow.FixedWidthDataType).Bytes())
	values := array.NewData(component, count, []*memory.Buffer{nil, memory.NewBufferBytes(bytes)}, nil, 0, 0)
	if c.size > 0 {
		values = array.NewData(arrow.FixedSizeListOf(int32(c.size), component), rows, []*memory.Buffer{nil}, []arrow.ArrayData{values}, 0, 0)
	}
	return array.MakeFromData(values)
}

// FuzzQuantizer makes a partition from any parameters that are accepted. A row's estimate must not depend on the rows
// that are estimated with it.
func FuzzQuantizer(f *testing.F) {
	names, metrics := []string{"FLAT", "SQ", "PQ", "RQ"}, []string{l2, cosine, dot, hamming}
	const signs = `"rotation_type":"fast","fast_rotation_signs":[1,2,3,4,5,6,7,8,9,10,11,12],"packed":true`
	for _, seed := range []struct {
		name   uint8
		text   string
		tensor uint16
	}{
		{0, `{"dim":24}`, 0},
		{1, `{"num_bits":8,"bounds":{"start":-1,"end":2}}`, 0},
		{2, `{"nbits":8,"num_sub_vectors":3,"transposed":true}`, 24 * 256},
		{2, `{"nbits":4,"num_sub_vectors":6}`, 24 * 16},
		{3, `{"num_bits":1}`, 24 * 24},
		{3, `{"num_bits":6,"query_estimator":"raw_query",` + signs + `}`, 0},
	} {
		for variant := range uint8(8) {
			f.Add(seed.name+4*variant, uint8(23), uint8(70), seed.text, seed.tensor, []byte{3, 200, 70, 63, 9, 17, 62})
		}
	}
	f.Fuzz(func(t *testing.T, kind, size, rows uint8, text string, tensor uint16, data []byte) {
		m := &model{metric: metrics[kind/4%4], dimension: int(size) + 1}
		m.centroids = toFloat32(arrow.PrimitiveTypes.Uint8.(arrow.FixedWidthDataType), cycled(data, m.dimension))
		p := parameters{schema: arrow.NewSchema([]arrow.Field{{Name: []string{"", "__ex_codes"}[kind/16%2], Type: arrow.Null}}, nil)}
		p.tensor.Type, p.tensor.Data = pb.Tensor_FLOAT16, cycled(data, 2*int(tensor))
		err := p.parse(text)
		if err == nil {
			m.quantizer, err = newQuantizer(names[kind%4], m, &p)
		}
		if err != nil {
			if !index.IsUnusable(t.Context(), err) {
				t.Fatal(err)
			}
			return
		}
		var columns []arrow.Array
		for _, c := range m.quantizer.columns() {
			columns = append(columns, arrayOf(c, int(tensor), int(rows), data))
		}
		decoded := &partition{centroid: m.centroids, ids: make([]uint64, rows)}
		m.quantizer.decode(decoded, columns)
		estimate := m.quantizer.prepare(slices.Repeat([]float32{0.5}, m.dimension))(decoded)
		all, one := make([]float32, rows), make([]float32, 1)
		estimate(0, all, math.MaxFloat32)
		for row, want := range all {
			if estimate(row, one, math.MaxFloat32); sortable(one[0]) != sortable(want) {
				t.Fatalf("row %d is at %v alone, and at %v with the others", row, one[0], want)
			}
		}
	})
}

// FuzzGraph walks any graph that is accepted. The walk must end, and name each row at most once.
func FuzzGraph(f *testing.F) {
	f.Add(uint8(4), uint8(1), []byte{0, 1, 2, 3, 1, 3, 3}, []byte{1, 2, 0, 3, 3, 3, 2, 0, 3, 2, 1, 1, 0, 0})
	f.Fuzz(func(t *testing.T, rows, entry uint8, nodes, links []byte) {
		g := graph{size: int(rows), entry: uint32(entry), starts: []int32{0}}
		for i, node := range nodes {
			g.nodes, g.starts = append(g.nodes, uint32(node)), append(g.starts, int32((i+1)*len(links)/len(nodes)))
		}
		for _, link := range links {
			g.neighbours = append(g.neighbours, uint32(link))
		}
		if !g.staysInside() || !g.findLevels() {
			return
		}
		distances, seen := cycled(links, int(rows)), map[uint32]bool{}
		for _, v := range must(g.search(t.Context(), eachRow(distances, 1, func(row []byte) float32 { return float32(row[0]) }), 8)) {
			if seen[v.node] {
				t.Fatalf("node %d comes twice", v.node)
			}
			seen[v.node] = true
		}
	})
}
