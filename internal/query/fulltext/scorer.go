package fulltext

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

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
	docs, counts []uint32
	weight       float32
	bound        float32 // no posting scores more
	inWindow     int     // how many of them are in the current window
}

// enter moves to the window that starts at a document.
func (c *cursor) enter(start uint32) {
	from := inverted.Seek(c.docs, 0, start)
	c.docs, c.counts = c.docs[from:], c.counts[from:]
	c.inWindow = inverted.Seek(c.docs, 0, start+windowDocs)
}

func (c *cursor) leave() {
	c.docs, c.counts, c.inWindow = c.docs[c.inWindow:], c.counts[c.inWindow:], 0
}

// newCursors gives a cursor for each part that has postings, in the parts' order and from the weakest up.
func newCursors(p *partition, m *indexModel) (inOrder, byBound []*cursor) {
	for part, postings := range p.byPart {
		if len(postings.Docs) == 0 {
			continue
		}
		c := &cursor{docs: postings.Docs, counts: postings.Counts, weight: m.weights[part]}
		for _, best := range postings.Best {
			c.bound = max(c.bound, c.weight*m.strength(best.Count, best.Length))
		}
		inOrder = append(inOrder, c)
	}
	return inOrder, slices.SortedFunc(slices.Values(inOrder), func(a, b *cursor) int { return cmp.Compare(a.bound, b.bound) })
}

// score visits the live rows of the matching documents, but may leave out those below cutoff, unless that is nil.
func (s *scorer) score(ctx context.Context, p *partition, m *indexModel, cutoff func() float64, visit func([]rank.Match) error) error {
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
		if len(needed) == len(all) {
			s.propose(all, start, p.docs.Lengths, m, least)
		} else if s.propose(needed, start, p.docs.Lengths, m, least-optional); len(s.docs) > 0 {
			s.rescore(all, start, p.docs.Lengths, m)
		}
		for _, c := range needed {
			c.leave()
		}
		if err := s.visitLive(ctx, p, visit); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// propose makes candidates of a window's documents whose score from some parts is at least least.
func (s *scorer) propose(cursors []*cursor, start uint32, lengths []uint32, m *indexModel, least float32) {
	for _, c := range cursors {
		c.enter(start)
		s.addWindow(c, lengths, m)
	}
	least = max(least, math.SmallestNonzeroFloat32) // a document that has been seen has a sum of zero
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

func (s *scorer) addWindow(c *cursor, lengths []uint32, m *indexModel) {
	counts, weight := c.counts[:c.inWindow], c.weight
	for i, doc := range c.docs[:len(counts)] {
		s.sums[doc%windowDocs] += float32(weight * m.strength(counts[i], lengths[doc]))
	}
}

// rescore gives the candidates their whole scores. It adds the parts in their own order, so that a score does not
// depend on which of them were optional.
func (s *scorer) rescore(cursors []*cursor, start uint32, lengths []uint32, m *indexModel) {
	for _, c := range cursors {
		const postingsPerSearch = 8
		if c.enter(start); c.inWindow < postingsPerSearch*len(s.docs) {
			s.addWindow(c, lengths, m)
			continue
		}
		for _, doc := range s.docs {
			if i, ok := slices.BinarySearch(c.docs[:c.inWindow], doc); ok {
				s.sums[doc%windowDocs] += float32(c.weight * m.strength(c.counts[i], lengths[doc]))
			}
		}
	}
	for i, doc := range s.docs {
		s.matches[i].Score = float64(s.sums[doc%windowDocs])
	}
	clear(s.sums[:])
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
