package fulltext

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/query/fulltext/analysis"
	"github.com/lanceql/lanceql/internal/query/fulltext/inverted"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// indexedColumn is all that a search needs of one column with an index. Once it exists the index has been read, so
// no fault of the index can turn up while rows are ranked.
type indexedColumn struct {
	name       string // of the index
	column     *lance.Column
	analyzer   *analysis.Analyzer
	vocabulary *vocabulary
	partitions []*partition
	// Uncovered rows are scored by the model of all rows. Lance scores the others by it too, but only in a search of
	// one index, in format 2 or later, on a column that is no list. The same is done here, for the same order.
	ofAllRows, ofCoveredRows *indexModel
	isOneOfSeveral           bool
	// uncovered is the matches among the rows that the index does not cover.
	uncovered []rank.Match
}

// partition is what one of the index's holds of a query.
type partition struct {
	inverted.Partition
	docs   *inverted.Documents
	byTerm []*inverted.Postings
	// byPart has, for the words of a phrase, only the documents that hold the phrase.
	byPart []*inverted.Postings
}

// openIndexed returns nil if the column has no index that can answer.
func (s *search) openIndexed(ctx context.Context, column *lance.Column) (*indexedColumn, error) {
	segments := s.Segments(column)
	if list := column.Parent; list != nil && column.ListDepth > list.ListDepth {
		segments = slices.Concat(segments, s.Segments(list))
	}
	for tried := map[string]bool{}; len(segments) > 0; segments = segments[1:] {
		name := segments[0].Name
		if segments[0].Type != inverted.Type || tried[name] {
			continue
		}
		tried[name] = true
		c, err := s.readIndex(ctx, column, slices.DeleteFunc(slices.Clone(segments), func(other *lance.IndexSegment) bool { return other.Name != name }))
		if !index.IsUnusable(ctx, err) {
			return c, err
		}
		slog.DebugContext(ctx, "a text index is not used", "index", name, "reason", err)
	}
	return nil, nil
}

// readIndex returns nil if the query is one for the server's own word rules.
func (s *search) readIndex(ctx context.Context, column *lance.Column, segments []*lance.IndexSegment) (*indexedColumn, error) {
	c := &indexedColumn{name: segments[0].Name, column: column}
	if err := c.open(ctx, segments); err != nil {
		return nil, err
	}
	if c.vocabulary = s.indexVocabulary(ctx, c); c.vocabulary == nil {
		return nil, ctx.Err()
	}
	if len(c.vocabulary.parts) == 0 {
		c.partitions = nil
		return c, nil
	}
	err := s.find(ctx, c, segments)
	if errors.Is(err, inverted.ErrTooManyTerms) || errors.Is(err, index.ErrStale) {
		c.partitions = nil // every row is then analysed as a new one is
		err = s.find(ctx, c, nil)
	}
	return c, err
}

// find reads what the partitions, and the rows that the segments do not cover, hold of the query.
func (s *search) find(ctx context.Context, c *indexedColumn, segments []*lance.IndexSegment) error {
	uncovered := scan.Selection{Table: s.rows.Table, Mask: index.Uncovered(s.rows.Table, segments...)}
	text := newTextScan([]*lance.Column{c.column}, c.vocabulary)
	var stats corpus
	jobs := []func(context.Context) error{c.findTerms, func(ctx context.Context) (err error) {
		stats, err = text.weigh(ctx, uncovered, s.keptHits)
		return err
	}, c.prefetchPositions}
	concurrent := 1
	if len(segments) > 0 && segments[0].Remote() {
		concurrent = len(jobs)
	}
	err := parallel.Each(ctx, len(jobs), concurrent, func(ctx context.Context, i int) error { return jobs[i](ctx) })
	if err == nil {
		err = c.findPhrases(ctx, s.rows)
	}
	if err != nil {
		return err
	}
	c.makeModels(stats)
	var mutex sync.Mutex
	return text.each(ctx, uncovered, func(_ int, hits []hit) (err error) {
		match := rank.Match{Offset: int64(hits[0].offset), Score: c.ofAllRows.score(hits)}
		mutex.Lock()
		defer mutex.Unlock()
		c.uncovered, err = appendReserved(ctx, c.uncovered, match)
		return err
	})
}

func (c *indexedColumn) findTerms(ctx context.Context) error {
	err := parallel.Each(ctx, len(c.partitions), inverted.ConcurrentReads, func(ctx context.Context, i int) (err error) {
		p := c.partitions[i]
		p.docs, p.byTerm, err = p.Find(ctx, c.vocabulary.terms)
		return err
	})
	for i := 0; i < len(c.partitions) && err == nil; i++ {
		err = c.partitions[i].CheckDistinct(ctx) // of its whole segment, and cached
	}
	return err
}

func (c *indexedColumn) open(ctx context.Context, segments []*lance.IndexSegment) error {
	opened := make([]*inverted.Segment, len(segments))
	err := parallel.Each(ctx, len(segments), inverted.ConcurrentReads, func(ctx context.Context, i int) (err error) {
		opened[i], err = inverted.Open(ctx, segments[i])
		return err
	})
	if err != nil {
		return err
	}
	c.analyzer = opened[0].Analyzer
	for _, segment := range opened {
		if segment.Settings != opened[0].Settings {
			return index.Unsupported("its segments split or stem words in different ways")
		}
		for _, p := range segment.Partitions() {
			c.partitions = append(c.partitions, &partition{Partition: p})
		}
	}
	return nil
}

// indexVocabulary returns nil for a query that the index's analyser would lose and the server's own rules would not.
func (s *search) indexVocabulary(ctx context.Context, c *indexedColumn) *vocabulary {
	needsSplitting := hasClass(s.Text, unspaced)
	if needsSplitting && !c.analyzer.SplitsWords() {
		return nil
	}
	v, err := newVocabulary(ctx, s.clauses, s.Prefix, c.analyzer)
	if err != nil || len(v.numbers) == 0 && (needsSplitting || hasClass(s.Text, emoji)) {
		return nil
	}
	return v
}

// makeModels adds the index's statistics to those of the uncovered rows. As in Lance, a deleted row counts until the
// index drops it.
func (c *indexedColumn) makeModels(total corpus) {
	covered := newCorpus(1, len(c.vocabulary.terms))
	stats := &covered[0]
	for _, p := range c.partitions {
		stats.cells, stats.words = stats.cells+int64(len(p.docs.Lengths)), stats.words+p.docs.TotalLength
		for term, postings := range p.byTerm {
			stats.cellsWith[term] += int64(len(postings.Docs))
		}
	}
	total.merge(covered)
	c.ofAllRows, c.ofCoveredRows = total[0].indexModel(c.vocabulary.parts), stats.indexModel(c.vocabulary.parts)
}

// each visits the matches in a mask, which may be nil, a few at a time. It may leave out those that score below
// cutoff, which is nil for none.
func (c *indexedColumn) each(ctx context.Context, mask *scan.Mask, cutoff func() float64, visit func([]rank.Match) error) error {
	visitSelected := func(matches []rank.Match) error {
		if mask != nil {
			matches = slices.DeleteFunc(matches, func(m rank.Match) bool { return !mask.Contains(uint64(m.Offset)) })
		}
		return visit(matches)
	}
	scorer := scorers.Get().(*scorer)
	for matches := range slices.Chunk(c.uncovered, windowDocs) {
		scorer.matches = append(scorer.matches[:0], matches...)
		if err := visitSelected(scorer.matches); err != nil {
			return err
		}
	}
	for _, p := range c.partitions {
		model := c.ofAllRows
		if c.isOneOfSeveral || p.Version < 2 || c.column.ListDepth > 0 {
			model = c.ofCoveredRows
		}
		if err := scorer.score(ctx, p, model, cutoff, visitSelected); err != nil {
			return err
		}
	}
	scorers.Put(scorer)
	return nil
}

// rank adds the matches in a mask to found: all of them, or at least those that reach its page.
func (c *indexedColumn) rank(ctx context.Context, mask *scan.Mask, found *results, all bool) error {
	cutoff := found.Cutoff
	if all {
		cutoff = nil
	}
	return c.each(ctx, mask, cutoff, func(matches []rank.Match) error {
		for _, m := range matches {
			found.add(m.Offset, m.Score)
		}
		return nil
	})
}

func (c *indexedColumn) appendMatches(ctx context.Context, mask *scan.Mask, all []rank.Match) ([]rank.Match, error) {
	err := c.each(ctx, mask, nil, func(matches []rank.Match) (err error) {
		all, err = appendReserved(ctx, all, matches...)
		return err
	})
	return all, err
}
