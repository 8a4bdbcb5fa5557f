package ivf

import (
	"context"
	"math"
	"slices"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// Query asks the segments of one index for candidates.
type Query struct {
	// Vector has the column's dimension. For a multivector column it is one or more vectors, end to end.
	Vector []float32
	Count  int
	// Probes is the least number of partitions to search in each segment, or 0 for a default.
	Probes int
	// Within holds those of the segments' rows that may be returned, or is nil for all.
	Within *scan.Mask
}

// Search returns the offsets of the rows that seem nearest. It searches further partitions until it has Count of them,
// so it returns fewer only once it has searched them all.
func Search(ctx context.Context, segments []*Segment, q Query) (*scan.Mask, error) {
	var rows int64
	for _, s := range segments {
		rows += s.liveRows()
	}
	f := newFilter(q.Within, rows)
	find := nearestVectors
	if segments[0].isMultivector() {
		find = nearestMultivectors
	}
	matches, err := find(ctx, segments, q, &f)
	offsets := new(scan.Mask)
	for _, match := range matches {
		offsets.Add(uint64(match.Offset))
	}
	return offsets, err
}

// Prefetch caches the partitions that Search would read first under a mask of one row in 400, or as many of them as one
// round trip to a bucket brings. It is for the time in which the real mask is being found.
func Prefetch(ctx context.Context, segments []*Segment, q Query) error {
	const share, maxBytes = 1.0 / 400, 8 << 20
	if len(q.Vector) != segments[0].dimension {
		return nil
	}
	_, probes, err := firstProbes(ctx, segments, q, &filter{share: share})
	if err != nil {
		return err
	}
	size, _ := fitting(probes[:min(len(probes), remoteLoads)], maxBytes)
	return load(ctx, probes[:size])
}

// matchBytes is what a rank.Top may take for each row of its page.
const matchBytes = 96

// nearestVectors ranks the vectors of the index by their estimated distances from one vector.
func nearestVectors(ctx context.Context, segments []*Segment, q Query, f *filter) ([]rank.Match, error) {
	ctx, release := cost.Scope(ctx)
	defer release()
	workers := make([]worker, scan.Workers())
	if err := cost.Reserve(ctx, int64(len(workers)+1)*int64(q.Count)*matchBytes); err != nil {
		return nil, err
	}
	for i := range workers {
		workers[i] = worker{filter: f, top: rank.NewTop(rank.LowestFirst, q.Count, nil)}
	}
	probers, probes, err := firstProbes(ctx, segments, q, f)
	if err != nil {
		return nil, err
	}
	for {
		if err := searchAll(ctx, probes, workers); err != nil {
			return nil, err
		}
		top := rank.NewTop(rank.LowestFirst, q.Count, nil)
		for _, w := range workers {
			top.Merge(w.top)
		}
		matches := top.Page().Matches
		if len(matches) == q.Count || !slices.ContainsFunc(probers, func(p *prober) bool { return p.taken < len(p.order) }) {
			return matches, nil
		}
		probes = probes[:0]
		for _, p := range probers {
			probes = p.take(probes, 2*p.taken, q.Count)
		}
	}
}

const (
	// A batch of probes is loaded together, and holds at most this much unless it is a single probe.
	batchBytes = 32 << 20
	// A second core repays waking it for this many bytes of partitions.
	workerBytes = 512 << 10
	// remoteLoads is how many partitions are read from a bucket at once.
	remoteLoads = 128
)

// fitting counts the first probes that together hold at most limit bytes.
func fitting(probes []probe, limit int64) (count int, bytes int64) {
	for ; count < len(probes) && bytes+probes[count].bytes() <= limit; count++ {
		bytes += probes[count].bytes()
	}
	return count, bytes
}

func searchAll(ctx context.Context, probes []probe, workers []worker) error {
	for len(probes) > 0 {
		size, bytes := fitting(probes, batchBytes)
		size = max(size, 1)
		if err := searchBatch(ctx, probes[:size], workers[:min(len(workers), size, 1+int(bytes/workerBytes))]); err != nil {
			return err
		}
		clear(probes[:size])
		probes = probes[size:]
	}
	return nil
}

// searchBatch deals the probes to the workers in turn, so that the answer does not depend on their timing.
func searchBatch(ctx context.Context, probes []probe, workers []worker) error {
	ctx, release := cost.Scope(ctx)
	defer release()
	if err := load(ctx, probes); err != nil {
		return err
	}
	return parallel.Each(ctx, len(workers), len(workers), func(ctx context.Context, w int) error {
		for i := w; i < len(probes); i += len(workers) {
			if err := workers[w].search(ctx, &probes[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// load reads at once all that the cache lacks. That stays reserved under ctx, since the cache may not keep it.
func load(ctx context.Context, probes []probe) error {
	var jobs []func(context.Context) error
	var bytes int64
	limit := scan.Workers()
	for i := range probes {
		p, before := &probes[i], len(jobs)
		if p.paged {
			continue
		}
		if p.rows, _ = lance.Cached[*partition](p.IndexSegment, p.partitionKey("partition", p.number)); p.rows == nil {
			jobs = append(jobs, func(ctx context.Context) (err error) {
				p.rows, err = p.partition(ctx, p.number)
				return err
			})
		}
		if p.width > 0 {
			if p.links, _ = lance.Cached[*graph](p.IndexSegment, p.partitionKey("graph", p.number)); p.links == nil {
				jobs = append(jobs, func(ctx context.Context) (err error) {
					p.links, err = p.graph(ctx, p.number)
					return err
				})
			}
		}
		if len(jobs) > before {
			if bytes += p.bytes(); p.Remote() {
				limit = remoteLoads
			}
		}
	}
	if err := cost.Reserve(ctx, bytes); err != nil {
		return err
	}
	return parallel.Each(ctx, len(jobs), limit, func(ctx context.Context, i int) error { return jobs[i](ctx) })
}

// blockRows is how many rows a worker looks at before it tightens its bound.
const blockRows = 512

// worker searches partitions on one goroutine.
type worker struct {
	filter *filter
	top    *rank.Top
	// ids and distances are those of the rows that may enter top.
	ids       []uint64
	distances []float32
}

func (w *worker) bound() float32 { return float32(min(w.top.Cutoff(), math.MaxFloat32)) }

func (w *worker) search(ctx context.Context, p *probe) error {
	if w.ids == nil {
		w.ids, w.distances = make([]uint64, blockRows), make([]float32, blockRows)
	}
	if p.paged {
		return w.walkPages(ctx, p)
	}
	estimate := p.estimatorOf(p.rows)
	if p.links != nil {
		visits, err := p.links.search(ctx, estimate, p.width)
		if err != nil {
			return err
		}
		ids, distances := splitVisits(visits, func(node uint32) uint64 { return p.rows.ids[node] })
		return w.offer(ctx, p, ids, distances)
	}
	step := w.estimateFirst
	if w.filter.isSparse() {
		step = w.filterFirst
	}
	for first := 0; first < len(p.rows.ids); first += blockRows {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := step(ctx, p, estimate, first, min(blockRows, len(p.rows.ids)-first)); err != nil {
			return err
		}
	}
	return nil
}

// estimateFirst looks up only the rows that are near enough.
func (w *worker) estimateFirst(ctx context.Context, p *probe, estimate estimator, first, rows int) error {
	distances, bound, near := w.distances[:rows], w.bound(), 0
	estimate(first, distances, bound)
	for i, distance := range distances {
		if distance <= bound {
			w.ids[near], distances[near] = p.rows.ids[first+i], distance
			near++
		}
	}
	return w.offer(ctx, p, w.ids[:near], distances)
}

// filterFirst estimates only the rows that pass the filter.
func (w *worker) filterFirst(ctx context.Context, p *probe, estimate estimator, first, rows int) error {
	offsets := append(w.ids[:0], p.rows.ids[first:first+rows]...)
	if err := p.Offsets(ctx, offsets); err != nil {
		return err
	}
	for i, offset := range offsets {
		if w.filter.mayHold(offset) && w.filter.holds(offset) {
			estimate(first+i, w.distances[:1], w.bound())
			w.top.Offer(int64(offset), float64(w.distances[0]))
		}
	}
	return nil
}

func splitVisits(visits []visit, idOf func(node uint32) uint64) (ids []uint64, distances []float32) {
	for _, v := range visits {
		ids, distances = append(ids, idOf(v.node)), append(distances, v.distance)
	}
	return ids, distances
}

// offer ranks those of the rows that are live and pass the filter. It overwrites ids.
func (w *worker) offer(ctx context.Context, p *probe, ids []uint64, distances []float32) error {
	if len(ids) == 0 {
		return nil
	}
	if err := p.Offsets(ctx, ids); err != nil {
		return err
	}
	for i, offset := range ids {
		if w.filter.holds(offset) {
			w.top.Offer(int64(offset), float64(distances[i]))
		}
	}
	return nil
}
