// Package nearest finds the rows whose vectors are closest to a query, with LanceDB's distances.
package nearest

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// Metric is a way to measure distance, spelled as in the GraphQL enum.
type Metric string

// The metrics. With each, lower is closer.
const (
	L2      Metric = "L2"      // squared Euclidean distance
	Cosine  Metric = "COSINE"  // 1 − the cosine of the angle
	Dot     Metric = "DOT"     // 1 − the dot product
	Hamming Metric = "HAMMING" // the number of bits that differ, for uint8 vectors
)

// Request is one page of a search. It has either Vector or LikeRowID.
type Request struct {
	Column string
	// Vector may hold several vectors, end to end, for a multivector column.
	Vector []float64
	// LikeRowID takes the query from a row, which is left out of the results.
	LikeRowID *uint64
	Metric    Metric
	// Candidates, if set, chooses the rows that are measured.
	Candidates CandidateSource
	First      int
	After      *rank.Match
}

// Find ranks the selected rows. It leaves out those that have no finite distance.
func Find(ctx context.Context, rows scan.Selection, r Request) (rank.Page, error) {
	t := rows.Table
	if r.First < 0 {
		return rank.Page{}, errcode.New(errcode.BadInput, "nearest: first must not be negative")
	}
	column, err := findColumn(t, r.Column)
	if err != nil {
		return rank.Page{}, err
	}
	if err := checkMetric(column, r.Metric); err != nil {
		return rank.Page{}, err
	}
	target, err := findTarget(ctx, t, column, r)
	if err != nil {
		return rank.Page{}, err
	}
	s := search{rows: rows, column: column, target: target, request: r}
	if r.Candidates != nil {
		if page, answered, err := s.throughIndex(ctx); answered {
			return page, err
		}
	}
	return s.measure(ctx, rows)
}

func checkMetric(column vectorColumn, metric Metric) error {
	switch metric {
	case L2, Cosine, Dot:
		return nil
	case Hamming:
		if column.component.ID() == arrow.UINT8 {
			return nil
		}
		return errcode.New(errcode.BadInput, "nearest: HAMMING needs uint8 vectors, which column %q does not hold; use L2, COSINE or DOT", column.Path)
	default:
		return errcode.New(errcode.BadInput, "nearest: metric %q is not one of L2, COSINE, DOT and HAMMING", metric)
	}
}

// search is a checked request.
type search struct {
	target
	rows    scan.Selection
	column  vectorColumn
	request Request
}

func (s *search) newTop() *rank.Top {
	return rank.NewTop(rank.LowestFirst, s.request.First, s.request.After)
}

// collector ranks the rows that one goroutine is given.
type collector struct {
	*search
	scorer *scorer
	top    *rank.Top
}

func (s *search) newCollector() *collector {
	return &collector{s, newScorer(s.column, s.request.Metric, s.query), s.newTop()}
}

func (c *collector) collect(ctx context.Context, b *scan.Batch) error {
	c.scorer.load(c.column, b.Columns[0])
	for _, row := range b.Rows {
		// With many vectors on both sides, one batch can outlast a deadline.
		if c.column.multi && ctx.Err() != nil {
			return ctx.Err()
		}
		if offset := int64(b.Offset(row)); offset != c.ownOffset {
			c.top.Offer(offset, c.scorer.score(int(row)))
		}
	}
	return nil
}

// measure ranks rows by their exact distances, on all cores.
func (s *search) measure(ctx context.Context, rows scan.Selection) (rank.Page, error) {
	collectors := make([]*collector, scan.Workers())
	err := rows.Each(ctx, []*lance.Column{s.column.Column}, func(worker int, b *scan.Batch) error {
		if collectors[worker] == nil {
			collectors[worker] = s.newCollector()
		}
		return collectors[worker].collect(ctx, b)
	})
	if err != nil {
		return rank.Page{}, err
	}
	top := s.newTop()
	for _, c := range collectors {
		if c != nil {
			top.Merge(c.top)
		}
	}
	return top.Page(), nil
}
