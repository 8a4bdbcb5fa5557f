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
	size  int // in nodes
	entry uint32
	// levels has the first stored row of each level, and then the end of the last.
	levels []int
	// A stored row is of one of nodes, and links it to the neighbours from its start up to the next row's.
	nodes, neighbours []uint32
	starts            []int32
	// firstLevel, if set, gives the links of that level, which then has no stored rows here.
	firstLevel func(node uint32) []uint32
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
	return s.decodeGraph(ctx, s.partitionKey("graph", number), number, s.graphs[number], (*graph).findLevels)
}

// decodeGraph reads and checks some stored rows of a partition's graph, unless they are cached under key.
func (s *Segment) decodeGraph(ctx context.Context, key lance.IndexKey, number int, rows lance.RowRange, check func(*graph) bool) (*graph, error) {
	return lance.LoadCached(ctx, s.IndexSegment, key, func() (*graph, int, error) {
		ctx, release := cost.Scope(ctx)
		defer release()
		columns, err := s.read(ctx, indexFile, rows, graphColumns)
		if err != nil {
			return nil, 0, err
		}
		lists := columns[1].(*array.List)
		g := &graph{
			size: s.rowsIn(number), entry: s.entryPoints[number], nodes: arrow.GetData[uint32](valueBytes(columns[0])),
			neighbours: arrow.GetData[uint32](valueBytes(lists.ListValues())),
		}
		if lists.Len() > 0 {
			g.starts = lists.Offsets()[lists.Offset():]
		}
		if !g.staysInside() || !check(g) {
			return nil, 0, index.Damaged("a graph does not match the %d rows of its partition", g.size)
		}
		return g, 256 + 4*(len(g.nodes)+len(g.neighbours)+len(g.starts)), nil
	})
}

// staysInside reports whether every node that the graph names is one of the partition's rows.
func (g *graph) staysInside() bool {
	outside := func(node uint32) bool { return int64(node) >= int64(g.size) }
	return !outside(g.entry) && !slices.ContainsFunc(g.nodes, outside) && !slices.ContainsFunc(g.neighbours, outside)
}

// findLevels reports whether the stored rows are a whole graph.
func (g *graph) findLevels() bool {
	return g.appendLevels() && len(g.levels) > 1 && g.levels[1] == g.size
}

// appendLevels starts a level wherever the nodes stop ascending, and reports whether those are few.
func (g *graph) appendLevels() bool {
	const maxLevels = 64
	for i, node := range g.nodes {
		if i == 0 || node <= g.nodes[i-1] {
			if g.levels = append(g.levels, i); len(g.levels) > maxLevels {
				return false
			}
		}
	}
	g.levels = append(g.levels, len(g.nodes))
	return true
}

func (g *graph) linksAt(row int) []uint32 { return g.neighbours[g.starts[row]:g.starts[row+1]] }

func (g *graph) linksOf(node uint32, level int) []uint32 {
	switch {
	case level == 0 && g.firstLevel != nil:
		return g.firstLevel(node)
	case level == 0:
		return g.linksAt(int(node))
	}
	if at, found := slices.BinarySearch(g.nodes[g.levels[level]:g.levels[level+1]], node); found {
		return g.linksAt(g.levels[level] + at)
	}
	return nil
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
	best, seen := []visit{{node: g.entry, distance: distance[0]}}, make([]uint64, g.size/64+1)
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
