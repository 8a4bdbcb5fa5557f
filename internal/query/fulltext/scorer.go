package fulltext

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/fulltext/inverted"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/lance"
)

// windowDocs is how many neighbouring documents are scored together. Their sums fit the processor's nearest cache.
const windowDocs = 4096

// scorer scores the documents of a partition by the MaxScore method (Turtle and Flood, 1995). Once a page is full, a
// document that has only the query's weakest parts cannot reach it. Those parts are then optional: they are looked up
// for the documents that the others propose, and not read through.
type scorer struct {
	sums [windowDocs]float32 // by document, modulo the window. They are zero between uses.
	// The candidates of the current window.
	docs    []uint32
	ids     []uint64
	matches []rank.Match
}

var scorers = sync.Pool{New: func() any { return new(scorer) }}

// cursor is the postings of a part that are still to come.
type cursor struct {
	docs, impactOf []uint32
	scores         []float32 // by impact
	bound          float32   // the highest of them
	inWindow       int       // how many postings are in the current window
}

// enter moves to the window that starts at a document.
func (c *cursor) enter(start uint32) {
	c.skip(inverted.Seek(c.docs, 0, start))
	c.inWindow = inverted.Seek(c.docs, 0, start+windowDocs)
}

func (c *cursor) skip(n int) { c.docs, c.impactOf = c.docs[n:], c.impactOf[n:] }

// newCursors gives a cursor for each part that has postings, in the parts' order and from the weakest up.
func newCursors(p *partition, m *indexModel) (inOrder, byBound []*cursor) {
	for part, postings := range p.byPart {
		if len(postings.Docs) == 0 {
			continue
		}
		c := &cursor{docs: postings.Docs, impactOf: postings.ImpactOf, scores: make([]float32, len(postings.Impacts))}
		for i, impact := range postings.Impacts {
			c.scores[i] = m.partScore(part, impact)
		}
		c.bound, inOrder = slices.Max(c.scores), append(inOrder, c)
	}
	return inOrder, slices.SortedFunc(slices.Values(inOrder), func(a, b *cursor) int { return cmp.Compare(a.bound, b.bound) })
}

// score visits the live rows of the matching documents, but may leave out those below cutoff, unless that is nil.
func (s *scorer) score(ctx context.Context, p *partition, m *indexModel, cutoff func() float64, visit func([]rank.Match) error) error {
	var tableBytes int64
	for _, postings := range p.byPart {
		tableBytes += 4 * int64(len(postings.Impacts))
	}
	if err := cost.Reserve(ctx, tableBytes); err != nil {
		return err
	}
	defer cost.Release(ctx, tableBytes)
	all, needed := newCursors(p, m)
	var least, optional float32 // the score to reach, and the most that the optional parts add
	for ctx.Err() == nil {
		if cutoff != nil {
			const slack = 1 - 1.0/(1<<12) // sums in another order differ by less
			least = float32(max(cutoff(), 0) * slack)
		}
		for len(needed) > 0 && optional+needed[0].bound < least {
			optional, needed = optional+needed[0].bound, needed[1:]
		}
		start := uint32(math.MaxUint32)
		for _, c := range needed {
			if len(c.docs) > 0 {
				start = min(start, c.docs[0])
			}
		}
		if start == math.MaxUint32 {
			break
		}
		for _, c := range all {
			c.enter(start)
		}
		s.scoreWindow(all, needed, least, optional)
		for _, c := range all {
			c.skip(c.inWindow)
		}
		if err := s.visitLive(ctx, p, visit); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// postingsPerLookup is how many postings can be added in the time that it takes to look one up.
const postingsPerLookup = 16

// scoreWindow makes candidates of the documents that score at least least. It always adds the parts in their own
// order, so that a score does not depend on which of them were optional.
func (s *scorer) scoreWindow(all, needed []*cursor, least, optional float32) {
	if postingsIn(all) <= postingsPerLookup*postingsIn(needed) {
		for _, c := range all {
			s.add(c)
		}
	} else {
		for _, c := range needed {
			s.add(c)
		}
		s.collect(needed, least-optional)
		for _, c := range all {
			s.addCandidates(c)
		}
	}
	if s.collect(needed, least); len(needed) < len(all) {
		clear(s.sums[:])
	}
}

func postingsIn(cursors []*cursor) (n int) {
	for _, c := range cursors {
		n += c.inWindow
	}
	return n
}

func (s *scorer) add(c *cursor) {
	impactOf, scores := c.impactOf[:c.inWindow], c.scores
	for i, doc := range c.docs[:len(impactOf)] {
		s.sums[doc%windowDocs] += scores[impactOf[i]]
	}
}

// addCandidates is add for the candidates alone, if they are few.
func (s *scorer) addCandidates(c *cursor) {
	if c.inWindow < postingsPerLookup*len(s.docs) {
		s.add(c)
		return
	}
	for _, doc := range s.docs {
		if i, ok := slices.BinarySearch(c.docs[:c.inWindow], doc); ok {
			s.sums[doc%windowDocs] += c.scores[c.impactOf[i]]
		}
	}
}

// collect takes the sums of the cursors' documents, and makes candidates of those that are at least least.
func (s *scorer) collect(cursors []*cursor, least float32) {
	least = max(least, math.SmallestNonzeroFloat32) // a sum that was taken is zero
	s.docs, s.matches = s.docs[:0], s.matches[:0]
	for _, c := range cursors {
		for _, doc := range c.docs[:c.inWindow] {
			if sum := s.sums[doc%windowDocs]; sum >= least {
				s.docs, s.matches = append(s.docs, doc), append(s.matches, rank.Match{Score: float64(sum)})
			}
			s.sums[doc%windowDocs] = 0
		}
	}
}

func (s *scorer) visitLive(ctx context.Context, p *partition, visit func([]rank.Match) error) (err error) {
	if len(s.docs) == 0 {
		return nil
	}
	if s.ids, err = p.appendOffsets(ctx, s.ids[:0], s.docs); err != nil {
		return err
	}
	live := s.matches[:0]
	for i, offset := range s.ids {
		if offset != lance.NoRow {
			live = append(live, rank.Match{Offset: int64(offset), Score: s.matches[i].Score})
		}
	}
	return visit(live)
}

// appendOffsets appends the offset of each document's row, or lance.NoRow, to an empty list.
func (p *partition) appendOffsets(ctx context.Context, offsets []uint64, docs []uint32) ([]uint64, error) {
	for _, doc := range docs {
		offsets = append(offsets, p.docs.RowIDs[doc])
	}
	return offsets, p.Offsets(ctx, offsets)
}
