package nearest

import (
	"context"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/query/lancedb"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/lance"
)

const (
	// An index's own distances are rough, so it is asked for this many times the page, and the candidates
	// are measured exactly.
	refinement    = 10
	maxCandidates = 16 << 10
	// takeRows bounds the vectors in memory at once.
	takeRows = 512
)

// throughIndex ranks the candidates that a vector index gives. It asks for more while conditions and earlier
// pages leave too few. It reports false if no index can fill the page, so that a scan must.
func (s *search) throughIndex(ctx context.Context) (rank.Page, bool, error) {
	vector := convert(make([]float32, len(s.query)), s.query)
	metric := strings.ToLower(string(s.request.Metric))
	for count := refinement * max(s.request.First, 10); count <= maxCandidates; count *= 4 {
		offsets, ok := lancedb.Candidates(ctx, s.table, s.column.Column, metric, vector, count)
		if !ok {
			break
		}
		page, err := s.rankCandidates(ctx, offsets)
		if err != nil || page.HasMore {
			page.Exact = false
			return page, true, err
		}
		if len(offsets) < count {
			break
		}
	}
	return rank.Page{}, false, nil
}

func (s *search) rankCandidates(ctx context.Context, offsets []uint64) (rank.Page, error) {
	columns := []*lance.Column{s.column.Column}
	condition := s.request.Condition
	if condition != nil {
		columns = append(columns, condition.Columns()...)
	}
	c := s.newCollector()
	var rows []int32
	for part := range slices.Chunk(offsets, takeRows) {
		record, err := s.table.Take(ctx, lance.Offsets(part...), columns...)
		if err != nil {
			return rank.Page{}, err
		}
		rows = rows[:0]
		if condition == nil {
			for row := range part {
				rows = append(rows, int32(row))
			}
		} else if rows, err = condition.Select(ctx, record.Columns()[1:], len(part), rows); err != nil {
			return rank.Page{}, err
		}
		if err := c.collect(ctx, record.Column(0), rows, func(row int32) uint64 { return part[row] }); err != nil {
			return rank.Page{}, err
		}
	}
	return c.top.Page(), nil
}
