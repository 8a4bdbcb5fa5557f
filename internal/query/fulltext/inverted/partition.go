package inverted

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/lance"
)

// Partition is a part of a segment that is searched by itself.
type Partition struct {
	*Segment
	id int64
}

// The files of a partition.
const (
	docsFile     = "docs"
	termsFile    = "tokens"
	postingsFile = "invert"
)

func (p Partition) open(ctx context.Context, kind string) (*lance.IndexFile, error) {
	file, err := p.Open(ctx, fmt.Sprintf("part_%d_%s.lance", p.id, kind))
	if err == nil && file.Schema().HasField("_doc_index_0") {
		err = index.Unsupported("it indexes each string of a list by itself")
	}
	return file, err
}

func (p Partition) check(ctx context.Context) error {
	kinds := []string{docsFile, termsFile, postingsFile}
	return parallel.Each(ctx, len(kinds), len(kinds), func(ctx context.Context, i int) error {
		_, err := p.open(ctx, kinds[i])
		return err
	})
}

var errColumnType = index.Damaged("a column of one of its files has the wrong type, or nulls")

// typed returns an array that must have a type and no nulls.
func typed[A arrow.Array](values arrow.Array) (A, error) {
	a, ok := values.(A)
	if !ok || a.NullN() > 0 {
		return a, errColumnType
	}
	return a, nil
}

// Documents describes a partition's documents, by their numbers. It must not be changed.
type Documents struct {
	RowIDs      []uint64
	Lengths     []uint32
	TotalLength int64

	// samples has a row id from each fragment, or, where ids are stable, from nearly each.
	samples []uint64
}

// documents also has a remote table read its deletion files, all at once. A search would meet them one after another.
func (p Partition) documents(ctx context.Context) (*Documents, error) {
	d, err := p.loadDocuments(ctx)
	if err == nil && p.Remote() {
		err = p.Offsets(ctx, slices.Clone(d.samples))
	}
	return d, err
}

func sampleFragments(ids []uint64) (samples []uint64) {
	const stride = 256
	seen := map[uint64]bool{}
	for i, id := range ids {
		if fragment := id >> 32; i%stride == 0 || fragment != ids[i-1]>>32 && !seen[fragment] {
			seen[fragment], samples = true, append(samples, id)
		}
	}
	return samples
}

func (p Partition) loadDocuments(ctx context.Context) (*Documents, error) {
	return lance.LoadCached(ctx, p.IndexSegment, lance.IndexKey{Name: docsFile, A: p.id}, func() (*Documents, int, error) {
		file, err := p.open(ctx, docsFile)
		if err != nil {
			return nil, 0, err
		}
		if file.Rows() > math.MaxInt32 {
			return nil, 0, index.Unsupported("a partition of %d documents is not supported", file.Rows())
		}
		batch, err := file.Read(ctx, []lance.RowRange{{End: file.Rows()}}, "_rowid", "_num_tokens")
		if err != nil {
			return nil, 0, err
		}
		ids, err := typed[*array.Uint64](batch.Column(0))
		if err != nil {
			return nil, 0, err
		}
		lengths, err := typed[*array.Uint32](batch.Column(1))
		if err != nil {
			return nil, 0, err
		}
		d := &Documents{RowIDs: ids.Values(), Lengths: lengths.Values(), samples: sampleFragments(ids.Values())}
		for _, length := range d.Lengths {
			d.TotalLength += int64(length)
		}
		if total, ok := file.Schema().Metadata().GetValue("total_tokens"); ok && total != strconv.FormatInt(d.TotalLength, 10) {
			return nil, 0, index.Damaged("the lengths of its documents do not add up to their total")
		}
		return d, 12*len(d.RowIDs) + 8*cap(d.samples), nil
	})
}

// CheckDistinct gives index.ErrStale if a row has two documents, and so could be found twice or by words that it has lost.
func (s *Segment) CheckDistinct(ctx context.Context) error {
	return index.CheckDistinct(ctx, s.IndexSegment, len(s.partitions), func(ctx context.Context, i int) ([]uint64, error) {
		docs, err := Partition{s, s.partitions[i]}.documents(ctx)
		if err != nil {
			return nil, err
		}
		return docs.RowIDs, nil
	})
}

func (p Partition) dictionary(ctx context.Context) (*dictionary, error) {
	return lance.LoadCached(ctx, p.IndexSegment, lance.IndexKey{Name: termsFile, A: p.id}, func() (*dictionary, int, error) {
		file, err := p.open(ctx, termsFile)
		if err != nil {
			return nil, 0, err
		}
		batch, err := file.Read(ctx, []lance.RowRange{{End: 1}}, "_token_fst_bytes")
		if err != nil {
			return nil, 0, err
		}
		cells, err := typed[*array.LargeBinary](batch.Column(0))
		if err != nil {
			return nil, 0, err
		}
		d, err := newDictionary(cells.Value(0))
		return d, cells.ValueLen(0), err
	})
}

// readTerms reads the rows of the terms with some numbers, which must ascend.
func (p Partition) readTerms(ctx context.Context, numbers []uint64, columns ...string) (arrow.RecordBatch, error) {
	file, err := p.open(ctx, postingsFile)
	if err != nil {
		return nil, err
	}
	ranges := make([]lance.RowRange, len(numbers))
	for i, number := range numbers {
		if number >= uint64(file.Rows()) {
			return nil, errDictionary
		}
		ranges[i] = lance.RowRange{Start: int64(number), End: int64(number) + 1}
	}
	return file.Read(ctx, ranges, columns...)
}
