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
	Auto    Metric = "AUTO"    // the metric of the column's index, or L2 if it has none
)

// Request is one page of a search. It has either Vector or LikeRowID.
type Request struct {
	Column string
	// Vector may hold several vectors, end to end, for a multivector column.
	Vector []float64
	// LikeRowID takes the query from a row, which is left out of the results.
	LikeRowID *uint64
	// Visible, if not nil, has the only rows that LikeRowID may name. Any other is as if absent.
	Visible *scan.Mask
	Metric  Metric
	First   int
	After   *rank.Match

	// Segments are of the column's indices. If some were built for Metric, they choose the rows that are measured.
	Segments []*lance.IndexSegment
	// Candidates, if set, may choose them where Segments do not.
	Candidates CandidateSource
	// Probes is the least number of an index's partitions to search, and Refine how many times the page to
	// measure. Each is nil for a default that suits the index.
	Probes, Refine *int
}

// Find ranks the selected rows. It leaves out those that have no finite distance.
func Find(ctx context.Context, rows scan.Selection, r Request) (rank.Page, error) {
	t := rows.Table
	if r.First < 0 {
		return rank.Page{}, errcode.New(errcode.BadInput, "nearest: first must not be negative")
	}
	if err := checkTuning(r); err != nil {
		return rank.Page{}, err
	}
	column, err := findColumn(t, r.Column)
	if err == nil && r.Metric == Auto {
		r.Metric, err = metricOfIndex(ctx, t, column)
	}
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
	if len(r.Segments) > 0 || r.Candidates != nil {
		return s.approximate(ctx)
	}
	return s.exact(ctx)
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
		return errcode.New(errcode.BadInput, "nearest: metric %q is not one of L2, COSINE, DOT, HAMMING and AUTO", metric)
	}
}

// search is a checked request.
type search struct {
	target
	rows    scan.Selection
	column  vectorColumn
	request Request
}

func (s *search) exact(ctx context.Context) (rank.Page, error) {
	found := s.newTally()
	if err := s.measure(ctx, s.rows, found); err != nil {
		return rank.Page{}, err
	}
	return found.top.Page(), nil
}

// tally is what is known of the rows that have been measured.
type tally struct {
	top *rank.Top
	// passed counts those of the measured rows that are no further than the end of the page before.
	measured, passed int64
}

func (s *search) newTally() *tally {
	return &tally{top: rank.NewTop(rank.LowestFirst, s.request.First, s.request.After)}
}

// collector ranks the rows that one goroutine is given.
type collector struct {
	*search
	*tally
	scorer *scorer
}

func (s *search) newCollector() *collector {
	return &collector{s, s.newTally(), newScorer(s.column, s.request.Metric, s.query)}
}

func (c *collector) collect(ctx context.Context, b *scan.Batch) error {
	c.scorer.load(c.column, b.Columns[0])
	var measured, passed int64
	for _, row := range b.Rows {
		// With many vectors on both sides, one batch can outlast a deadline.
		if c.column.multi && ctx.Err() != nil {
			return ctx.Err()
		}
		if offset := int64(b.Offset(row)); offset != c.ownOffset {
			score := c.scorer.score(int(row))
			c.top.Offer(offset, score)
			if measured++; c.request.After != nil && score <= c.request.After.Score {
				passed++
			}
		}
	}
	c.measured, c.passed = c.measured+measured, c.passed+passed
	return nil
}

// measure adds rows to a tally, by their exact distances, on all cores.
func (s *search) measure(ctx context.Context, rows scan.Selection, into *tally) error {
	collectors := make([]*collector, scan.Workers())
	err := rows.Each(ctx, []*lance.Column{s.column.Column}, func(worker int, b *scan.Batch) error {
		if collectors[worker] == nil {
			collectors[worker] = s.newCollector()
		}
		return collectors[worker].collect(ctx, b)
	})
	for _, c := range collectors {
		if c != nil {
			into.top.Merge(c.top)
			into.measured, into.passed = into.measured+c.measured, into.passed+c.passed
		}
	}
	return err
}
