package nearest

import (
	"context"
	"slices"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/nearest/ivf"
	"github.com/lanceql/lanceql/internal/query/nearest/kernel"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// A source proposes the rows that are measured.
type source struct {
	// name is that of the index, if it is known.
	name string
	// uncovered holds the rows that it knows nothing of.
	uncovered *scan.Mask
	// refine is the default of Request.Refine.
	refine int
	// propose returns about count rows near the query, or nil if it cannot answer. It may ignore within.
	propose func(ctx context.Context, within *scan.Mask, count int) (*scan.Mask, error)
}

// CandidateSource returns about count rows of t that are near vector, or nil if it cannot answer.
type CandidateSource func(ctx context.Context, t *lance.Table, column *lance.Column, metric string, vector []float32, count int) *scan.Mask

const (
	vectorType = "VECTOR"
	// concurrentOpens bounds the segments that are opened at once.
	concurrentOpens = 64
)

// metricOfIndex is what Auto means. It does not depend on whether the index may be used, so neither do the scores.
func metricOfIndex(ctx context.Context, t *lance.Table, column vectorColumn) (Metric, error) {
	segments, err := t.IndexSegments(ctx)
	metric := string(L2)
	for _, s := range segments {
		if s.Type == vectorType && s.Column != nil && s.Column.Path == column.Path {
			if metric, err = ivf.MetricOf(ctx, s); !index.IsUnusable(ctx, err) {
				break
			}
		}
	}
	if index.IsUnusable(ctx, err) {
		return "", errcode.New(errcode.Of(err), "nearest: AUTO cannot tell the metric of the index on column %q; name the metric (%w)", column.Path, err)
	}
	return Metric(metric), err
}

// sources lists what may choose the candidates, in the order in which they are tried.
func (s *search) sources(ctx context.Context) ([]source, error) {
	var sources []source
	vector, table := kernel.Convert(make([]float32, len(s.query)), s.query), s.rows.Table
	segments, err := openIndex(ctx, s.request)
	if err != nil {
		return nil, err
	}
	if len(segments) > 0 {
		own, used := source{name: segments[0].Name}, make([]*lance.IndexSegment, len(segments))
		for i, segment := range segments {
			used[i], own.refine = segment.IndexSegment, max(own.refine, segment.DefaultRefine())
		}
		own.uncovered = index.Uncovered(table, used...)
		own.propose = func(ctx context.Context, within *scan.Mask, count int) (*scan.Mask, error) {
			query := ivf.Query{Vector: vector, Count: count, Probes: valueOr(s.request.Probes, 0), Within: within}
			candidates, err := ivf.Search(ctx, segments, query)
			// A scan needs little memory, so it also answers where a partition does not fit the query's.
			if index.IsUnusable(ctx, err) || err != nil && errcode.Of(err) == errcode.LimitExceeded {
				return nil, nil
			}
			return candidates, err
		}
		sources = append(sources, own)
	}
	if s.request.Candidates != nil {
		const refine, maxCount = 10, 16 << 10
		sources = append(sources, source{uncovered: new(scan.Mask), refine: refine, propose: func(ctx context.Context, _ *scan.Mask, count int) (*scan.Mask, error) {
			if count > maxCount {
				return nil, nil
			}
			return s.request.Candidates(ctx, table, s.column.Column, string(s.request.Metric), vector, count), nil
		}})
	}
	return sources, nil
}

// openIndex returns the usable segments of the first index that was built for the request's metric.
func openIndex(ctx context.Context, r Request) ([]*ivf.Segment, error) {
	opened := make([]*ivf.Segment, len(r.Segments))
	err := parallel.Each(ctx, len(opened), concurrentOpens, func(ctx context.Context, i int) (err error) {
		if segment := r.Segments[i]; segment.Type == vectorType {
			if opened[i], err = ivf.Open(ctx, segment); index.IsUnusable(ctx, err) {
				return nil
			}
		}
		return err
	})
	opened = slices.DeleteFunc(opened, func(o *ivf.Segment) bool { return o == nil || Metric(o.Metric()) != r.Metric })
	if err != nil || len(opened) == 0 {
		return nil, err
	}
	name := opened[0].Name
	return slices.DeleteFunc(opened, func(o *ivf.Segment) bool { return o.Name != name }), nil
}

func valueOr(given *int, otherwise int) int {
	if given == nil {
		return otherwise
	}
	return *given
}
