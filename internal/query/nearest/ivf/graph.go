package ivf

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/nearest/ivf/pb"
	"github.com/lanceql/lanceql/lance"
)

// graph is the HNSW graph of a partition, whose nodes are the partition's rows. It is stored level by level, each with
// its nodes in order. The first level has every node, and each further one some of those below it.
type graph struct {
	entry uint32
	// levels has the first stored row of each level, and then the end of the last.
	levels []int
	// A stored row is of one of nodes, and links it to the neighbours from its start up to the next row's.
	nodes, neighbours []uint32
	starts            []int32
}

var graphColumns = []column{
	{"__vector_id", 0, []arrow.DataType{arrow.PrimitiveTypes.Uint32}},
	{"__neighbors", 0, []arrow.DataType{arrow.ListOf(arrow.PrimitiveTypes.Uint32)}},
}

func (m *model) listGraphs(file *lance.IndexFile, layout *pb.Partitions) (err error) {
	var texts []string
	if err := decodeMetadata(file, "lance:hnsw", &texts); err != nil {
		return err
	}
	if m.graphs, err = rangesOf(layout, file.Rows()); err != nil {
		return err
	}
	if len(texts) != len(m.partitions) || len(m.graphs) != len(m.partitions) {
		return index.Damaged("it does not have a graph for each of its %d partitions", len(m.partitions))
	}
	for i, text := range texts {
		var head struct {
			EntryPoint uint32 `json:"entry_point"`
		}
		if m.rowsIn(i) > 0 && json.Unmarshal([]byte(text), &head) != nil {
			return index.Damaged("the graph of partition %d is not described", i)
		}
		m.entryPoints = append(m.entryPoints, head.EntryPoint)
	}
	return nil
}

func (s *Segment) graph(ctx context.Context, number int) (*graph, error) {
	return lance.LoadCached(ctx, s.IndexSegment, s.partitionKey("graph", number), func() (*graph, int, error) {
		ctx, release := cost.Scope(ctx)
		defer release()
		columns, err := s.read(ctx, indexFile, s.graphs[number], graphColumns)
		if err != nil {
			return nil, 0, err
		}
		lists := columns[1].(*array.List)
		g := &graph{
			entry: s.entryPoints[number], nodes: arrow.GetData[uint32](valueBytes(columns[0])),
			neighbours: arrow.GetData[uint32](valueBytes(lists.ListValues())),
		}
		if lists.Len() > 0 {
			g.starts = lists.Offsets()[lists.Offset():]
		}
		return g, 4 * (len(g.nodes) + len(g.neighbours) + len(g.starts)), g.findLevels(s.rowsIn(number))
	})
}

const maxLevels = 64

// findLevels also checks that every link leads to one of the partition's rows.
func (g *graph) findLevels(rows int) error {
	for i, node := range g.nodes {
		if i == 0 || node <= g.nodes[i-1] {
			g.levels = append(g.levels, i)
		}
	}
	g.levels = append(g.levels, len(g.nodes))
	outside := func(node uint32) bool { return int(node) >= rows }
	if len(g.levels) < 2 || len(g.levels) > maxLevels || g.levels[1] != rows || outside(g.entry) || outside(g.nodes[rows-1]) ||
		slices.ContainsFunc(g.neighbours, outside) {
		return index.Damaged("a graph does not match the %d rows of its partition", rows)
	}
	return nil
}

func (g *graph) linksOf(node uint32, level int) []uint32 {
	row := int(node)
	if level > 0 {
		at, found := slices.BinarySearch(g.nodes[g.levels[level]:g.levels[level+1]], node)
		if !found {
			return nil
		}
		row = g.levels[level] + at
	}
	return g.neighbours[g.starts[row]:g.starts[row+1]]
}

// A visit is a node that a walk has measured.
type visit struct {
	node     uint32
	distance float32
	expanded bool
}

// search returns about the width nearest nodes, nearest first. The upper levels only lead to a good place to start.
func (g *graph) search(ctx context.Context, estimate estimator, width int) ([]visit, error) {
	const upperWidth = 4
	unbounded, distance := float32(math.Inf(1)), make([]float32, 1)
	estimate(int(g.entry), distance, unbounded)
	best, seen := []visit{{node: g.entry, distance: distance[0]}}, make([]uint64, g.levels[1]/64+1)
	for level := len(g.levels) - 2; level >= 0; level-- {
		keep := upperWidth
		if level == 0 {
			keep = width
		}
		clear(seen)
		for i, v := range best {
			best[i].expanded = false
			seen[v.node/64] |= 1 << (v.node % 64)
		}
		for next := 0; next < len(best); next++ {
			if best[next].expanded {
				continue
			}
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			best[next].expanded = true
			for _, node := range g.linksOf(best[next].node, level) {
				if seen[node/64]&(1<<(node%64)) != 0 {
					continue
				}
				seen[node/64] |= 1 << (node % 64)
				bound := unbounded
				if len(best) == keep {
					bound = best[keep-1].distance
				}
				if estimate(int(node), distance, bound); distance[0] < bound {
					at, _ := slices.BinarySearchFunc(best, distance[0], func(v visit, d float32) int { return cmp.Compare(v.distance, d) })
					best = slices.Insert(best[:min(len(best), keep-1)], at, visit{node: node, distance: distance[0]})
					next = min(next, at-1)
				}
			}
		}
	}
	return best, nil
}
