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

// Postings is the documents that hold a term, ascending, and how often each does. It must not be changed.
type Postings struct {
	Docs, Counts []uint32
	// Best holds, whatever the mean length of a document, a pair that scores at least as well as any posting.
	Best []Impact
}

// Impact is what a posting's score depends on.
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
			postings.Best = bestImpacts(postings, docs.Lengths)
			return postings, 128 + len(key.Name) + 8*(len(postings.Docs)+len(postings.Best)), nil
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
func (s storedPostings) each(ctx context.Context, number uint64, lengths []uint32, visit func(docs, counts []uint32)) error {
	row, _ := slices.BinarySearch(s.numbers, number)
	first, end := s.lists.ValueOffsets(row)
	left := int64(s.sizes.Value(row))
	if end-first != (left+blockSize-1)/blockSize {
		return errPostings
	}
	var docs, counts [blockSize]uint32
	previous := int64(-1)
	for block := first; block < end; block, left = block+1, left-blockSize {
		if (block-first)%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		n := min(left, blockSize)
		if !decodePostings(s.blocks.Value(int(block)), docs[:n], counts[:n], s.varintTail) {
			return errPostings
		}
		for i, doc := range docs[:n] {
			if int64(doc) <= previous || int64(doc) >= int64(len(lengths)) || counts[i] == 0 || counts[i] > lengths[doc] {
				return errPostings
			}
			previous = int64(doc)
		}
		visit(docs[:n], counts[:n])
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
	p := &Postings{Docs: make([]uint32, 0, size), Counts: make([]uint32, 0, size)}
	switch len(numbers) {
	case 0:
		return p, nil
	case 1:
		return p, s.each(ctx, numbers[0], lengths, func(docs, counts []uint32) {
			p.Docs, p.Counts = append(p.Docs, docs...), append(p.Counts, counts...)
		})
	}
	if err := cost.Reserve(ctx, 4*int64(len(lengths))); err != nil {
		return nil, err
	}
	defer cost.Release(ctx, 4*int64(len(lengths)))
	sums := make([]uint32, len(lengths))
	for _, number := range numbers {
		err := s.each(ctx, number, lengths, func(docs, counts []uint32) {
			for i, doc := range docs {
				sums[doc] += counts[i]
			}
		})
		if err != nil {
			return nil, err
		}
	}
	for doc, sum := range sums {
		if sum > 0 {
			p.Docs, p.Counts = append(p.Docs, uint32(doc)), append(p.Counts, sum)
		}
	}
	return p, nil
}

// bestImpacts finds the shortest document for each count. High counts are rare, and share one pair.
func bestImpacts(p *Postings, lengths []uint32) []Impact {
	var byCount [32]Impact
	for i, doc := range p.Docs {
		best := &byCount[min(p.Counts[i], uint32(len(byCount)))%uint32(len(byCount))]
		if best.Count == 0 || lengths[doc] < best.Length {
			best.Length = lengths[doc]
		}
		best.Count = max(best.Count, p.Counts[i])
	}
	return slices.Clone(slices.DeleteFunc(byCount[:], func(i Impact) bool { return i.Count == 0 }))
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
