package inverted

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/lance"
)

// MaxCompletions bounds the terms of one partition whose postings are read for a prefix.
const MaxCompletions = 16 << 10

// ErrTooManyTerms is the answer to a prefix with more than MaxCompletions.
var ErrTooManyTerms = errors.New("too many terms start with the prefix")

// Term is what to look up. A prefix stands for all the terms that start with Text, and those in Stems, as if they were one.
type Term struct {
	Text     string
	IsPrefix bool
	Stems    []string
}

func (p Partition) key(t Term) lance.IndexKey {
	if t.IsPrefix {
		return lance.IndexKey{Name: "prefix " + t.Text + "\xff" + strings.Join(t.Stems, "\xff"), A: p.id}
	}
	return lance.IndexKey{Name: "term " + t.Text, A: p.id}
}

func (d *dictionary) numbers(t Term) (numbers []uint64, err error) {
	if !t.IsPrefix {
		return d.appendTerm(nil, t.Text)
	}
	numbers, err = d.appendStartingWith(nil, t.Text, MaxCompletions)
	for i := 0; i < len(t.Stems) && err == nil; i++ {
		numbers, err = d.appendTerm(numbers, t.Stems[i])
	}
	return numbers, err
}

// Postings is the documents that hold a term, ascending. It must not be changed.
type Postings struct {
	Docs []uint32
	// ImpactOf has a place in Impacts for each document. There are far fewer of those, and a search scores each once.
	ImpactOf []uint32
	// Impacts starts with the zero Impact, which no posting has.
	Impacts []Impact
}

// Impact is what a posting's score depends on: how often the document has the term, and how many terms it has.
type Impact struct{ Count, Length uint32 }

// Find returns the partition's documents and the postings of each term. What is not cached is read in one go.
func (p Partition) Find(ctx context.Context, terms []Term) (docs *Documents, found []*Postings, err error) {
	found = make([]*Postings, len(terms))
	var missing []int
	for i, t := range terms {
		if found[i], _ = lance.Cached[*Postings](p.IndexSegment, p.key(t)); found[i] == nil {
			missing = append(missing, i)
		}
	}
	if len(missing) == 0 {
		docs, err = p.documents(ctx)
		return docs, found, err
	}
	numbers := make([][]uint64, len(terms))
	var stored storedPostings
	readCtx, release := cost.Scope(ctx)
	defer release()
	err = parallel.Each(ctx, 2, 2, func(ctx context.Context, job int) (err error) {
		if job == 0 {
			docs, err = p.documents(ctx)
			return err
		}
		d, err := p.dictionary(readCtx)
		for i := 0; i < len(missing) && err == nil; i++ {
			numbers[missing[i]], err = d.numbers(terms[missing[i]])
		}
		if err == nil {
			stored, err = p.readPostings(readCtx, slices.Concat(numbers...))
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	for _, i := range missing {
		key := p.key(terms[i])
		found[i], err = lance.LoadCached(ctx, p.IndexSegment, key, func() (*Postings, int, error) {
			postings, err := stored.union(ctx, numbers[i], docs.Lengths)
			if err != nil {
				return nil, 0, err
			}
			return postings, 128 + len(key.Name) + 8*(cap(postings.Docs)+cap(postings.Impacts)), nil
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return docs, found, nil
}

// storedPostings is some rows of the file of postings.
type storedPostings struct {
	numbers    []uint64 // of their terms, ascending
	lists      *array.List
	blocks     *array.LargeBinary
	sizes      *array.Uint32
	varintTail bool
}

func (p Partition) readPostings(ctx context.Context, numbers []uint64) (s storedPostings, err error) {
	slices.Sort(numbers)
	if s.numbers, s.varintTail = slices.Compact(numbers), p.varintTail; len(numbers) == 0 {
		return s, nil
	}
	var batch arrow.RecordBatch
	if batch, err = p.readTerms(ctx, s.numbers, "_posting", "_length"); err != nil {
		return s, err
	}
	if s.lists, err = typed[*array.List](batch.Column(0)); err != nil {
		return s, err
	}
	if s.blocks, err = typed[*array.LargeBinary](s.lists.ListValues()); err != nil {
		return s, err
	}
	s.sizes, err = typed[*array.Uint32](batch.Column(1))
	return s, err
}

// each decodes a term's postings a block at a time, and checks them against the documents' lengths.
func (s storedPostings) each(ctx context.Context, number uint64, lengths []uint32, visit func([]uint32, []Impact)) error {
	row, _ := slices.BinarySearch(s.numbers, number)
	first, end := s.lists.ValueOffsets(row)
	left := int64(s.sizes.Value(row))
	if end-first != (left+blockSize-1)/blockSize {
		return errPostings
	}
	var docs, counts [blockSize]uint32
	var impacts [blockSize]Impact
	previous := int64(-1)
	for block := first; block < end; block, left = block+1, left-blockSize {
		if (block-first)%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		n := min(left, blockSize)
		if !decodePostings(s.blocks.Value(int(block)), docs[:n], counts[:n], s.varintTail) {
			return errPostings
		}
		for _, doc := range docs[:n] {
			if int64(doc) <= previous {
				return errPostings
			}
			previous = int64(doc)
		}
		if previous >= int64(len(lengths)) {
			return errPostings
		}
		// Most of these reads miss the processor's cache. In a loop of their own, they overlap.
		for i, doc := range docs[:n] {
			impacts[i] = Impact{counts[i], lengths[doc]}
		}
		for _, impact := range impacts[:n] {
			if impact.Count == 0 || impact.Count > impact.Length {
				return errPostings
			}
		}
		visit(docs[:n], impacts[:n])
	}
	return nil
}

// union merges the postings of some terms, and adds up their counts.
func (s storedPostings) union(ctx context.Context, numbers []uint64, lengths []uint32) (*Postings, error) {
	size := 0
	for _, number := range numbers {
		row, _ := slices.BinarySearch(s.numbers, number)
		size = int(min(int64(size)+int64(s.sizes.Value(row)), int64(len(lengths))))
	}
	if err := cost.Reserve(ctx, 8*int64(size)); err != nil {
		return nil, err
	}
	b := postingsBuilder{Postings: Postings{make([]uint32, 0, size), make([]uint32, 0, size), []Impact{{}}}, places: map[Impact]uint32{}}
	var err error
	if len(numbers) == 1 {
		err = s.each(ctx, numbers[0], lengths, b.add)
	} else if len(numbers) > 1 {
		err = s.addSums(ctx, &b, numbers, lengths)
	}
	return new(b.Postings), err
}

func (s storedPostings) addSums(ctx context.Context, b *postingsBuilder, numbers []uint64, lengths []uint32) error {
	if err := cost.Reserve(ctx, 4*int64(len(lengths))); err != nil {
		return err
	}
	defer cost.Release(ctx, 4*int64(len(lengths)))
	sums := make([]uint32, len(lengths))
	for _, number := range numbers {
		err := s.each(ctx, number, lengths, func(docs []uint32, impacts []Impact) {
			for i, doc := range docs {
				sums[doc] += impacts[i].Count
			}
		})
		if err != nil {
			return err
		}
	}
	for doc, sum := range sums {
		if sum > 0 {
			b.add([]uint32{uint32(doc)}, []Impact{{sum, lengths[doc]}})
		}
	}
	return nil
}

// postingsBuilder numbers the distinct impacts of the postings that it is given.
type postingsBuilder struct {
	Postings
	places map[Impact]uint32
	common [commonCounts][commonLengths]uint32 // the same for most of them, and quicker
}

func (b *postingsBuilder) add(docs []uint32, impacts []Impact) {
	b.Docs = append(b.Docs, docs...)
	impactOf := b.ImpactOf
	for _, impact := range impacts {
		var place uint32
		if isCommon(impact) {
			place = b.common[impact.Count][impact.Length]
		}
		if place == 0 {
			place = b.placeOf(impact)
		}
		impactOf = append(impactOf, place)
	}
	b.ImpactOf = impactOf
}

func (b *postingsBuilder) placeOf(impact Impact) uint32 {
	place := b.places[impact]
	if place == 0 {
		place, b.Impacts = uint32(len(b.Impacts)), append(b.Impacts, impact)
		if b.places[impact] = place; isCommon(impact) {
			b.common[impact.Count][impact.Length] = place
		}
	}
	return place
}

const commonCounts, commonLengths = 4, 256

func isCommon(impact Impact) bool {
	return impact.Count < commonCounts && impact.Length < commonLengths
}

// Seek returns the place of the first of docs, from a place on, that is at least doc. It is quickest for a near one.
func Seek(docs []uint32, from int, doc uint32) int {
	step := 1
	for from+step < len(docs) && docs[from+step] < doc {
		from, step = from+step, 2*step
	}
	place, _ := slices.BinarySearch(docs[from:min(from+step, len(docs))], doc)
	return from + place
}
