package fulltext

import (
	"context"
	"slices"
	"sync"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/fulltext/inverted"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// candidates is the documents of a partition that may hold a phrase.
type candidates struct {
	docs []uint32
	// offsets has their rows, if their text has to decide.
	offsets []uint64
}

// findPhrases fills in the partitions' postings by part. A document with all the words of a phrase is a candidate,
// and then their positions decide, or else its text.
func (c *indexedColumn) findPhrases(ctx context.Context, rows scan.Selection) error {
	v := c.vocabulary
	for _, p := range c.partitions {
		p.byPart = p.byTerm[:v.words:v.words]
	}
	if len(v.phrases) == 0 {
		return nil
	}
	found := make([]candidates, len(c.partitions)*len(v.phrases))
	err := parallel.Each(ctx, len(found), inverted.ConcurrentReads, func(ctx context.Context, i int) (err error) {
		found[i], err = c.findPhrase(ctx, c.partitions[i/len(v.phrases)], v.phrases[i%len(v.phrases)])
		return err
	})
	if err == nil {
		err = c.checkText(ctx, rows, found)
	}
	for i := 0; i < len(found) && err == nil; i++ {
		err = c.partitions[i/len(v.phrases)].appendPhrase(ctx, v.partsOf(v.phrases[i%len(v.phrases)]), found[i].docs)
	}
	return err
}

func (c *indexedColumn) prefetchPositions(ctx context.Context) error {
	v := c.vocabulary
	var terms []string
	for _, p := range v.phrases {
		if parts := v.partsOf(p); int(parts[len(parts)-1].term) != v.prefix {
			for _, part := range parts {
				terms = append(terms, v.terms[part.term].Text)
			}
		}
	}
	if len(terms) == 0 {
		return nil
	}
	return parallel.Each(ctx, len(c.partitions), inverted.ConcurrentReads, func(ctx context.Context, i int) error {
		return c.partitions[i].PrefetchPositions(ctx, terms)
	})
}

func (v *vocabulary) partsOf(p phrase) []part { return v.parts[p.first:p.end] }

func (c *indexedColumn) findPhrase(ctx context.Context, p *partition, ph phrase) (found candidates, err error) {
	parts, needsText := c.vocabulary.partsOf(ph), !p.HasPositions
	var lists [][]uint32
	for _, part := range parts {
		term, docs := c.vocabulary.terms[part.term], p.byTerm[part.term].Docs
		// The index does not know the rows in which the word is one that it dropped.
		dropped := len(docs) == 0 && c.analyzer.WasStopWord(term.Text) || term.IsPrefix && c.analyzer.StartsStopWord(term.Text)
		if needsText = needsText || dropped || term.IsPrefix; !dropped {
			lists = append(lists, docs)
		}
	}
	switch found.docs, err = intersect(ctx, lists); {
	case len(found.docs) == 0:
	case needsText:
		if err = cost.Reserve(ctx, 8*int64(len(found.docs))); err == nil {
			found.offsets, err = p.appendOffsets(ctx, make([]uint64, 0, len(found.docs)), found.docs)
		}
	default:
		found.docs, err = c.checkPositions(ctx, p, parts, found.docs)
	}
	return found, err
}

func intersect(ctx context.Context, lists [][]uint32) ([]uint32, error) {
	if len(lists) == 0 {
		return nil, nil
	}
	slices.SortFunc(lists, func(a, b []uint32) int { return len(a) - len(b) })
	if err := cost.Reserve(ctx, 4*int64(len(lists[0]))); err != nil {
		return nil, err
	}
	common := slices.Clone(lists[0])
	for _, list := range lists[1:] {
		if common = keepPresent(common, list, 0); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return common, nil
}

// keepPresent keeps each of the numbers that, plus shift, is among others. Both ascend.
func keepPresent(numbers, others []uint32, shift uint32) []uint32 {
	kept, at := numbers[:0], 0
	for _, number := range numbers {
		if at = inverted.Seek(others, at, number+shift); at < len(others) && others[at] == number+shift {
			kept = append(kept, number)
		}
	}
	return kept
}

// checkPositions keeps the documents in which the parts stand at their positions.
func (c *indexedColumn) checkPositions(ctx context.Context, p *partition, parts []part, docs []uint32) ([]uint32, error) {
	ctx, release := cost.Scope(ctx)
	defer release()
	positions := make([]*inverted.Positions, len(parts))
	err := parallel.Each(ctx, len(parts), inverted.ConcurrentReads, func(ctx context.Context, i int) (err error) {
		positions[i], err = p.Positions(ctx, c.vocabulary.terms[parts[i].term].Text, p.byTerm[parts[i].term])
		return err
	})
	if err != nil {
		return nil, err
	}
	kept := docs[:0]
	for _, doc := range docs {
		starts, err := positions[0].In(ctx, doc)
		for i := 1; i < len(parts) && len(starts) > 0 && err == nil; i++ {
			var others []uint32
			others, err = positions[i].In(ctx, doc)
			starts = keepPresent(starts, others, uint32(parts[i].position))
		}
		if err != nil {
			return nil, err
		}
		if len(starts) > 0 {
			kept = append(kept, doc)
		}
	}
	return kept, nil
}

// checkText reads the rows of the candidates that have offsets, all in one scan, and keeps those with their phrase.
func (c *indexedColumn) checkText(ctx context.Context, rows scan.Selection, found []candidates) error {
	v, unchecked := c.vocabulary, new(scan.Mask)
	for _, f := range found {
		for _, offset := range f.offsets {
			if offset != lance.NoRow {
				unchecked.Add(offset)
			}
		}
	}
	var mutex sync.Mutex
	holders := make([]scan.Mask, len(v.parts)) // by a phrase's first part
	err := newTextScan([]*lance.Column{c.column}, v).count(ctx, rows.Within(unchecked), false, func(_ int, hits []hit) error {
		mutex.Lock()
		defer mutex.Unlock()
		for _, h := range hits {
			if int(h.part) >= v.words && v.parts[h.part].position == 0 {
				holders[h.part].Add(h.offset)
			}
		}
		return nil
	})
	for i, f := range found {
		if f.offsets == nil {
			continue
		}
		found[i].docs = f.docs[:0]
		for j, offset := range f.offsets {
			if holders[v.phrases[i%len(v.phrases)].first].Contains(offset) {
				found[i].docs = append(found[i].docs, f.docs[j])
			}
		}
	}
	return err
}

// appendPhrase appends the postings of a phrase's parts in the documents that hold it.
func (p *partition) appendPhrase(ctx context.Context, parts []part, docs []uint32) error {
	if err := cost.Reserve(ctx, 4*int64(len(docs))*int64(len(parts))); err != nil {
		return err
	}
	for _, part := range parts {
		postings, impactOf, at := p.byTerm[part.term], make([]uint32, len(docs)), 0
		for i, doc := range docs {
			if at = inverted.Seek(postings.Docs, at, doc); at < len(postings.Docs) && postings.Docs[at] == doc {
				impactOf[i] = postings.ImpactOf[at]
			}
		}
		p.byPart = append(p.byPart, &inverted.Postings{Docs: docs, ImpactOf: impactOf, Impacts: postings.Impacts})
	}
	return ctx.Err()
}
