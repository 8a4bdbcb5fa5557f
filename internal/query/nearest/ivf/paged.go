package ivf

import (
	"context"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/lance"
)

// The HNSW kinds put up to a million rows in a partition, which may not fit the cache, and a walk needs a few thousand.
// So a large partition on a local disk is read a page at a time. From a bucket, each page would be a round trip.
const (
	pagedBytes = 64 << 20
	// pageRows is also how many rows RaBitQ packs together.
	pageRows = 32
)

// pageAround gives the stored rows of the page that has a node, when the first node is stored at start.
func (s *Segment) pageAround(number int, start int64, node uint32) lance.RowRange {
	first := int64(node - node%pageRows)
	return lance.RowRange{Start: start + first, End: start + min(first+pageRows, int64(s.rowsIn(number)))}
}

// pageOf returns decoded rows that include a node, and its place among them.
func (s *Segment) pageOf(ctx context.Context, number int, node uint32) (page *partition, row int, err error) {
	rows := s.pageAround(number, s.partitions[number].Start, node)
	page, err = s.decodeRows(ctx, lance.IndexKey{Name: "page", A: int64(s.dimension), B: rows.Start}, number, rows)
	return page, int(node % pageRows), err
}

// firstLevelLinks reads a node's links through the page that has them.
func (s *Segment) firstLevelLinks(ctx context.Context, number int, node uint32) ([]uint32, error) {
	rows, row := s.pageAround(number, s.graphs[number].Start, node), int(node%pageRows)
	page, err := s.decodeGraph(ctx, lance.IndexKey{Name: "links", A: int64(number), B: rows.Start}, number, rows, func(*graph) bool { return true })
	if err != nil {
		return nil, err
	}
	if page.nodes[row] != node {
		return nil, index.Damaged("the first level of a graph is out of order")
	}
	return page.linksAt(row), nil
}

func (s *Segment) upperLevels(ctx context.Context, number int) (*graph, error) {
	rows := s.graphs[number]
	rows.Start += int64(s.rowsIn(number))
	return s.decodeGraph(ctx, s.partitionKey("upper levels", number), number, rows, func(g *graph) bool {
		g.levels = []int{0}
		return g.appendLevels()
	})
}

// walkPages is worker.search for a paged probe. A page that cannot be read ends the walk by cancelling it.
func (w *worker) walkPages(ctx context.Context, p *probe) error {
	ctx, release := cost.Scope(ctx)
	defer release()
	upper, err := p.upperLevels(ctx, p.number)
	if err != nil {
		return err
	}
	walk, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	g, ids := *upper, map[uint32]uint64{}
	g.firstLevel = func(node uint32) []uint32 {
		links, err := p.firstLevelLinks(walk, p.number, node)
		if err != nil {
			fail(err)
		}
		return links
	}
	pageOf := func(node uint32) (*partition, int, error) { return p.pageOf(walk, p.number, node) }
	if _, transposed := p.quantizer.(*product); transposed { // Its codes are short, and have no pages.
		if err := cost.Reserve(ctx, int64(g.size)*int64(p.rowBytes)); err != nil {
			return err
		}
		whole, err := p.partition(ctx, p.number)
		pageOf = func(node uint32) (*partition, int, error) { return whole, int(node), err }
	}
	visits, err := g.search(walk, func(node int, distance []float32, bound float32) {
		page, row, err := pageOf(uint32(node))
		if err != nil {
			fail(err)
			return
		}
		if p.estimatorOf(page)(row, distance, bound); distance[0] < bound {
			ids[uint32(node)] = page.ids[row]
		}
	}, p.width)
	if err != nil || walk.Err() != nil {
		return context.Cause(walk)
	}
	found, distances := splitVisits(visits, func(node uint32) uint64 { return ids[node] })
	return w.offer(ctx, p, found, distances)
}
