package ivf

import (
	"context"
	"math"
	"slices"

	"github.com/lanceql/lanceql/internal/cost"
)

// defaultProbes is LanceDB's. It grows for an index of over 400 partitions.
const defaultProbes = 20

// choiceFor is the number of allowed rows among which a search under a mask tries to choose count candidates.
func choiceFor(count int) float64 { return float64(max(320, 4*count)) }

// prober lists the partitions of one segment, nearest to the query first.
type prober struct {
	*Segment
	estimatorOf func(*partition) estimator
	// order holds the bits of each partition's distance, and below them its number.
	order []uint64
	// taken is how many of those have been searched.
	taken int
	// share is the part of the segment's vectors that is expected to be live and to pass the filter.
	share float64
}

// firstProbes plans a search. Each segment is to give a part of the rows that follows its size.
func firstProbes(ctx context.Context, segments []*Segment, q Query, f *filter) (probers []*prober, probes []probe, err error) {
	query := q.Vector
	if segments[0].metric == cosine {
		query = slices.Clone(query)
		normalize(query)
	}
	var vectors int64
	for _, s := range segments {
		vectors += s.vectors
	}
	for _, s := range segments {
		if err := cost.Reserve(ctx, int64(8*len(s.partitions)+1024*s.quantizer.tables())); err != nil {
			return nil, nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		p, part := newProber(s, query, f), float64(s.vectors)/float64(max(vectors, 1))
		probes = p.take(probes, p.plan(q.Probes, part*float64(q.Count), part*choiceFor(q.Count)), q.Count)
		probers = append(probers, p)
	}
	return probers, probes, nil
}

func newProber(s *Segment, query []float32, f *filter) *prober {
	p := &prober{Segment: s, estimatorOf: s.quantizer.prepare(query), order: make([]uint64, len(s.partitions))}
	distance := distanceFrom(query, s.metric)
	for i := range p.order {
		p.order[i] = uint64(sortable(distance(s.centroid(i))))<<32 | uint64(i)
	}
	slices.Sort(p.order)
	if p.share = f.share; !s.isMultivector() {
		p.share *= min(1, float64(s.liveRows())/float64(s.vectors))
	}
	return p
}

// sortable gives bits that order as the distances do, with NaN last.
func sortable(distance float32) uint32 {
	switch bits := math.Float32bits(distance); {
	case math.IsNaN(float64(distance)):
		return math.MaxUint32
	case bits>>31 == 1:
		return ^bits
	default:
		return bits | 1<<31
	}
}

func (p *prober) partitionAt(place int) int { return int(uint32(p.order[place])) }

// plan says how many partitions to search at first. They are those asked for, and more if those are expected to have too
// few allowed rows: fewer than least, or fewer than both choice and what they would have without the filter.
func (p *prober) plan(asked int, least, choice float64) int {
	if asked == 0 {
		asked = max(defaultProbes, int(math.Sqrt(float64(len(p.order)))))
	}
	probes, rows := 0, 0.0
	for ; probes < min(asked, len(p.order)); probes++ {
		rows += float64(p.rowsIn(p.partitionAt(probes)))
	}
	for wanted := max(least, min(choice, rows)); probes < len(p.order) && rows*p.share < wanted; probes++ {
		rows += float64(p.rowsIn(p.partitionAt(probes)))
	}
	return probes
}

// A probe is the search of one partition.
type probe struct {
	*prober
	number int
	// width is that of the walk through the partition's graph, or 0 if every row is looked at.
	width int
	// paged is set if the walk reads only the pages that it comes to.
	paged bool

	// These are set while the probe is loaded.
	rows  *partition
	links *graph
}

// A walk of some width measures about walkCost times as many nodes, counting that it reads them out of order.
const minWalkWidth, maxWalkWidth, walkCost = 200, 4096, 24

// take appends the probes of the first so many partitions, without those taken before.
func (p *prober) take(probes []probe, upTo, count int) []probe {
	width := float64(max(minWalkWidth, 2*count)) / p.share
	for ; p.taken < min(upTo, len(p.order)); p.taken++ {
		next := probe{prober: p, number: p.partitionAt(p.taken)}
		rows := p.rowsIn(next.number)
		if p.graphs != nil && width <= maxWalkWidth && width*walkCost < float64(rows) {
			next.width = int(width)
			next.paged = !p.Remote() && next.bytes() > pagedBytes
		}
		if rows > 0 {
			probes = append(probes, next)
		}
	}
	return probes
}

// bytes is about what the probe holds while it is loaded.
func (p *probe) bytes() int64 {
	const linkBytes = 128
	if p.paged {
		return workerBytes // It holds little, and is worth a core.
	}
	rowBytes := p.rowBytes
	if p.width > 0 {
		rowBytes += linkBytes
	}
	return int64(p.rowsIn(p.number)) * int64(rowBytes)
}
