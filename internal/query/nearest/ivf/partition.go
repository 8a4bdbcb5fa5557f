package ivf

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/lance"
)

// partition is the decoded rows of one cluster. Each quantizer sets the fields that it needs, row after row.
type partition struct {
	centroid []float32
	// ids are as the writer stored them, and mean nothing until IndexSegment.Offsets has seen them.
	ids []uint64

	vectors           []float32
	codes, extraCodes []byte
	rough, fine       factors
	errorBounds       []float32
}

// factors turn a sum over a row's code into its distance.
type factors struct{ add, scale []float32 }

func (p *partition) size() int {
	numbers := len(p.centroid) + len(p.vectors) + len(p.rough.add) + len(p.rough.scale) + 3*len(p.errorBounds)
	return 256 + 8*len(p.ids) + 4*numbers + len(p.codes) + len(p.extraCodes)
}

// rowBytesOf is about what a row of a partition takes in memory.
func rowBytesOf(q quantizer) int {
	bytes := 12
	for _, c := range q.columns() {
		if bytes += max(c.size, 4); len(c.types) > 1 { // Vectors of any type become float32.
			bytes += 3 * c.size
		}
	}
	return bytes
}

func (s *Segment) partitionKey(name string, number int) lance.IndexKey {
	return lance.IndexKey{Name: name, A: int64(s.dimension), B: int64(number)}
}

func (s *Segment) partition(ctx context.Context, number int) (*partition, error) {
	return s.decodeRows(ctx, s.partitionKey("partition", number), number, s.partitions[number])
}

// decodeRows reads some rows of a partition, unless they are cached under key.
func (s *Segment) decodeRows(ctx context.Context, key lance.IndexKey, number int, rows lance.RowRange) (*partition, error) {
	return lance.LoadCached(ctx, s.IndexSegment, key, func() (*partition, int, error) {
		ctx, release := cost.Scope(ctx)
		defer release()
		columns, err := s.read(ctx, storageFile, rows, append([]column{idColumn}, s.quantizer.columns()...))
		if err != nil {
			return nil, 0, err
		}
		// The centroid is copied, or a cached partition would keep a model alive that the cache has dropped.
		p := &partition{centroid: append([]float32(nil), s.centroid(number)...), ids: arrow.GetData[uint64](valueBytes(columns[0]))}
		s.quantizer.decode(p, columns[1:])
		return p, p.size(), nil
	})
}

// read checks the columns' types again, since the file may have been replaced after the model was read.
func (s *Segment) read(ctx context.Context, name string, rows lance.RowRange, columns []column) ([]arrow.Array, error) {
	file, err := s.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.name
	}
	record, err := file.Read(ctx, []lance.RowRange{rows}, names...)
	if err != nil {
		return nil, err
	}
	for i, c := range columns {
		if values := record.Column(i); !c.accepts(values.DataType()) || values.NullN() > 0 {
			return nil, index.Damaged("its column %s has nulls, or the wrong type", c.name)
		}
	}
	return record.Columns(), nil
}
