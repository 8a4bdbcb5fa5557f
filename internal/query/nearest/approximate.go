package nearest

import (
	"context"

	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

const (
	// An index's own distances are rough, so it is asked for this many times the page, and the candidates
	// are measured exactly.
	refinement    = 10
	maxCandidates = 16 << 10
)

// CandidateSource returns about count rows of t that are near vector, or nil if it cannot answer.
type CandidateSource func(ctx context.Context, t *lance.Table, column *lance.Column, metric string, vector []float32, count int) *scan.Mask

// throughIndex ranks the candidates that a vector index gives. It asks for more while conditions and earlier
// pages leave too few. It reports false if no index can fill the page, so that a scan must.
func (s *search) throughIndex(ctx context.Context) (rank.Page, bool, error) {
	vector := convert(make([]float32, len(s.query)), s.query)
	for count := refinement * max(s.request.First, 10); count <= maxCandidates; count *= 4 {
		candidates := s.request.Candidates(ctx, s.rows.Table, s.column.Column, string(s.request.Metric), vector, count)
		if candidates == nil {
			break
		}
		page, err := s.measure(ctx, s.rows.Within(candidates))
		if err != nil || page.HasMore {
			page.Exact = false
			return page, true, err
		}
		if candidates.GetCardinality() < uint64(count) {
			break
		}
	}
	return rank.Page{}, false, nil
}
