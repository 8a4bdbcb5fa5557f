package nearest

import (
	"context"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/nearest/ivf"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
)

// The most that a request may ask.
const (
	MaxProbes = 1 << 20
	MaxRefine = 1000
)

const (
	// Taking a row by itself costs about as much as scanning this many rows of a condition's columns, or of vectors.
	conditionRowsPerTake, vectorsPerTake = 64, 8
	// So few candidates cost too little to be weighed against a scan.
	fewCandidates = 4096
	// An index estimates a multivector's distance from only some of its vectors, so this many times more are measured.
	multivectorRefine = 4
)

func checkTuning(r Request) error {
	if probes := valueOr(r.Probes, 1); probes < 1 || probes > MaxProbes {
		return errcode.New(errcode.BadInput, "nearest: probes is %d, and must be from 1 to %d", probes, MaxProbes)
	}
	if refine := valueOr(r.Refine, 1); refine < 1 || refine > MaxRefine {
		return errcode.New(errcode.BadInput, "nearest: refine is %d, and must be from 1 to %d", refine, MaxRefine)
	}
	return nil
}

// approximate answers from the first source that can, and exactly if none can.
func (s *search) approximate(ctx context.Context) (rank.Page, error) {
	ctx, release := cost.Scope(ctx)
	defer release()
	sources, err := s.sources(ctx)
	if err != nil {
		return rank.Page{}, err
	}
	for _, source := range sources {
		if page, answered, err := s.through(ctx, source); answered || err != nil {
			return page, err
		}
	}
	return s.exact(ctx)
}

// through ranks a source's candidates by their exact distances, and asks for more while the condition and the earlier
// pages leave too few. It does not answer if a scan is cheaper, or if the source runs out: only a scan can tell that a
// page is the last.
func (s *search) through(ctx context.Context, from source) (page rank.Page, answered bool, err error) {
	refine := valueOr(s.request.Refine, from.refine)
	if s.column.multi {
		refine *= multivectorRefine
	}
	// One row past the page's end tells that another follows. A quarter more are a margin for estimates that nearly tie.
	wanted := func(passed int64) int64 { return int64(refine) * ((passed+int64(s.request.First))*5/4 + 1) }
	count := wanted(0)
	if s.ownOffset >= 0 {
		count++
	}
	if s.request.After != nil {
		count = wanted(int64(s.request.First)) + 1
	}
	found, measured := s.newTally(), new(scan.Mask)
	for scanCondition := false; ; {
		if s.rows.Condition != nil && (scanCondition || count*conditionRowsPerTake > s.allowedRows()) {
			if err := s.collectCondition(ctx); err != nil {
				return page, false, err
			}
			count = wanted(found.passed) + 1
		}
		if s.isScanCheaper(count) {
			return page, false, nil
		}
		candidates, err := from.propose(ctx, s.rows.Mask, int(count))
		if candidates == nil || err != nil {
			return page, false, err
		}
		exhausted := int64(candidates.GetCardinality()) < count
		candidates.AndNot(measured)
		measured.Or(candidates)
		if err := s.measure(ctx, s.rows.Within(candidates), found); err != nil {
			return page, false, err
		}
		needed := wanted(found.passed)
		if exhausted && s.rows.Condition != nil {
			scanCondition = true
			continue
		}
		if (exhausted || found.measured >= needed) && found.top.Page().HasMore {
			break
		}
		if exhausted {
			return page, false, nil
		}
		// It asks for a quarter more than would be enough if the further candidates were like these.
		scanCondition = found.measured == 0
		count = max(count*3/2, count*needed/max(found.measured, 1)*5/4) + 1
	}
	if from.uncovered != nil && !from.uncovered.IsEmpty() {
		if err := s.measure(ctx, s.rows.Within(from.uncovered), found); err != nil {
			return page, false, err
		}
	}
	if from.name != "" {
		cost.UsedIndex(ctx, from.name)
	}
	page = found.top.Page()
	page.Exact = false
	return page, true, nil
}

// allowedRows counts the rows of the selection's mask.
func (s *search) allowedRows() int64 {
	if s.rows.Mask == nil {
		return s.rows.Table.RowCount()
	}
	return int64(s.rows.Mask.GetCardinality())
}

// isScanCheaper weighs measuring every allowed row against finding and measuring count candidates.
func (s *search) isScanCheaper(count int64) bool {
	allowed := s.allowedRows()
	selective := allowed*4 <= s.rows.Table.RowCount() && allowed <= int64(ivf.Choice(int(count)))
	return selective || count >= allowed || count > fewCandidates && count*vectorsPerTake > allowed
}

// collectCondition replaces the selection's condition by the mask of the rows that meet it.
func (s *search) collectCondition(ctx context.Context) error {
	// A mask takes at most a bit for each row of the table, and two bytes for each of its members.
	if err := cost.Reserve(ctx, 2*min(s.rows.Table.RowCount()/8, 2*s.allowedRows())); err != nil {
		return err
	}
	mask, err := s.rows.Collect(ctx)
	if err == nil {
		s.rows.Mask, s.rows.Condition = mask, nil
	}
	return err
}
