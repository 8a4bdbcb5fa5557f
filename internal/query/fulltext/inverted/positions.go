package inverted

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/lance"
)

// storedPositions is a term's positions. Each block of its postings has a part of data.
type storedPositions struct {
	data   []byte
	starts []uint32
}

// Positions tells where a term stands in documents. It is for one goroutine.
type Positions struct {
	stored   storedPositions
	postings *Postings
	at       int // in the postings

	block   int // that is decoded, or -1
	decoded []uint32
	starts  [blockSize + 1]int // in decoded, by posting
}

// Positions reads those of a term that has postings, in a segment with HasPositions.
func (p Partition) Positions(ctx context.Context, term string, postings *Postings) (*Positions, error) {
	stored, err := p.loadPositions(ctx, term)
	if err == nil && len(stored.starts) != (len(postings.Docs)+blockSize-1)/blockSize {
		err = errPositions
	}
	return &Positions{stored: stored, postings: postings, block: -1}, err
}

// PrefetchPositions saves a remote store's round trips, if it is called while the terms' postings are being read.
func (p Partition) PrefetchPositions(ctx context.Context, terms []string) error {
	if !p.Remote() || !p.HasPositions {
		return nil
	}
	return parallel.Each(ctx, len(terms), ConcurrentReads, func(ctx context.Context, i int) error {
		_, err := p.loadPositions(ctx, terms[i])
		return err
	})
}

func (p Partition) loadPositions(ctx context.Context, term string) (storedPositions, error) {
	return lance.LoadCached(ctx, p.IndexSegment, lance.IndexKey{Name: "positions " + term, A: p.id}, func() (storedPositions, int, error) {
		stored, err := p.readPositions(ctx, term)
		return stored, 128 + len(term) + len(stored.data) + 4*len(stored.starts), err
	})
}

func (p Partition) readPositions(ctx context.Context, term string) (s storedPositions, err error) {
	d, err := p.dictionary(ctx)
	if err != nil {
		return s, err
	}
	numbers, err := d.appendTerm(nil, term)
	if len(numbers) == 0 {
		return s, err
	}
	batch, err := p.readTerms(ctx, numbers, "_compressed_position", "_position_block_offset")
	if err != nil {
		return s, err
	}
	cells, err := typed[*array.LargeBinary](batch.Column(0))
	if err != nil {
		return s, err
	}
	lists, err := typed[*array.List](batch.Column(1))
	if err != nil {
		return s, err
	}
	starts, err := typed[*array.Uint32](lists.ListValues())
	if err != nil {
		return s, err
	}
	first, end := lists.ValueOffsets(0)
	s = storedPositions{cells.Value(0), starts.Values()[first:end]}
	if !slices.IsSorted(s.starts) || len(s.starts) > 0 && int64(s.starts[len(s.starts)-1]) > int64(len(s.data)) {
		return s, errPositions
	}
	return s, nil
}

// In lists the positions in a document, valid until the next call. It must hold the term, and not precede the last.
func (p *Positions) In(ctx context.Context, doc uint32) ([]uint32, error) {
	p.at = Seek(p.postings.Docs, p.at, doc)
	if block := p.at / blockSize; block != p.block {
		if err := p.decode(ctx, block); err != nil {
			return nil, err
		}
	}
	return p.decoded[p.starts[p.at%blockSize]:p.starts[p.at%blockSize+1]], nil
}

func (p *Positions) decode(ctx context.Context, block int) error {
	counts := make([]uint32, 0, blockSize)
	for i, impact := range p.postings.ImpactOf[block*blockSize : min((block+1)*blockSize, len(p.postings.Docs))] {
		count := p.postings.Impacts[impact].Count
		counts = append(counts, count)
		p.starts[i+1] = p.starts[i] + int(count)
	}
	data, total := p.stored.data, p.starts[len(counts)]
	if block+1 < len(p.stored.starts) {
		data = data[:p.stored.starts[block+1]]
	}
	if data = data[p.stored.starts[block]:]; total < 0 || total/blockSize > len(data) {
		return errPositions
	}
	if total > cap(p.decoded) {
		if err := cost.Reserve(ctx, 4*int64(total-cap(p.decoded))); err != nil {
			return err
		}
		p.decoded = make([]uint32, total)
	}
	if p.block = block; !decodePositions(data, counts, p.decoded[:total]) {
		return errPositions
	}
	return ctx.Err()
}
