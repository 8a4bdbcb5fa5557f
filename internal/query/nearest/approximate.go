package nearest

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
)

// The most that a request may ask.
const maxProbes, maxRefine = 1 << 20, 1000

const (
	// Taking a row's vector by itself costs about as much as scanning this many.
	vectorsPerTake = 8
	// So few candidates cost too little to be weighed against a scan.
	fewCandidates = 4096
	// A condition is selective if it leaves at most a quarter of the rows, and at most this many or four times the candidates.
	selectiveRows = 1000
	// An index estimates a multivector's distance from only some of its vectors, so this many times more are measured.
	multivectorRefine = 4
)

// Testing a condition on one candidate costs about as much as on this many rows of a scan, since a value is decoded
// with its neighbours. Tests lower it.
var conditionRowsPerTake int64 = 512

func checkTuning(r Request) error {
	if probes := valueOr(r.Probes, 1); probes < 1 || probes > maxProbes {
		return errcode.New(errcode.BadInput, "nearest: probes is %d, and must be from 1 to %d", probes, maxProbes)
	}
	if refine := valueOr(r.Refine, 1); refine < 1 || refine > maxRefine {
		return errcode.New(errcode.BadInput, "nearest: refine is %d, and must be from 1 to %d", refine, maxRefine)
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

// through ranks a source's candidates, and the rows that it does not cover, by their exact distances.
func (s *search) through(ctx context.Context, from source) (page rank.Page, answered bool, err error) {
	found := s.newTally()
	if answered, err = s.measureCandidates(ctx, from, found); !answered || err != nil {
		return page, false, err
	}
	if err := s.measure(ctx, s.rows.Within(from.uncovered), found); err != nil {
		return page, false, err
	}
	if from.name != "" {
		cost.UsedIndex(ctx, from.name)
	}
	page = found.top.Page()
	page.Exact = false
	return page, true, nil
}

// measureCandidates asks for more candidates while the condition and the earlier pages leave too few. It reports false
// if a scan is cheaper, or if they cannot fill the page and the start of the next: only a scan can tell that a page is the last.
func (s *search) measureCandidates(ctx context.Context, from source, found *tally) (bool, error) {
	count := s.firstCount(from)
	asked, scanCondition := new(scan.Mask), false
	for {
		if s.rows.Condition != nil && (scanCondition || count*conditionRowsPerTake > s.allowedRows()) {
			if err := s.collectCondition(ctx); err != nil {
				return false, err
			}
			count = s.firstCount(from)
		}
		within, worthwhile := s.worthAsking(from, count)
		if !worthwhile {
			return false, nil
		}
		candidates, err := from.propose(ctx, within, int(count))
		if candidates == nil || err != nil {
			return false, err
		}
		exhausted := int64(candidates.GetCardinality()) < count
		candidates.AndNot(asked)
		asked.Or(candidates)
		if err := s.measure(ctx, s.rows.Within(candidates), found); err != nil {
			return false, err
		}
		wanted, full := s.wanted(from, found.passed), found.top.Page().HasMore
		if exhausted && s.rows.Condition == nil || full && found.measured >= wanted {
			return full, nil
		}
		// The next count is a quarter more than would be enough, if the further candidates were like these.
		count = max(count*3/2, count*wanted/max(found.measured, 1)*5/4) + 1
		scanCondition = exhausted || found.measured == 0
	}
}

// wanted is how many rows to measure for a page that follows so many. One more than the pages hold tells that another
// follows, and a further quarter is a margin for estimates that nearly tie.
func (s *search) wanted(from source, passed int64) int64 {
	refine := int64(valueOr(s.request.Refine, from.refine))
	if s.column.multi {
		refine *= multivectorRefine
	}
	return refine * ((passed+int64(s.request.First))*5/4 + 1)
}

// firstCount takes a page with a cursor to be the second, since the cursor does not say.
func (s *search) firstCount(from source) int64 {
	count := s.wanted(from, 0)
	if s.request.After != nil {
		count = s.wanted(from, int64(s.request.First))
	}
	if s.ownOffset >= 0 {
		count++
	}
	return count
}

// allowedRows counts the rows of the selection's mask.
func (s *search) allowedRows() int64 {
	if s.rows.Mask == nil {
		return s.rows.Table.RowCount()
	}
	return int64(s.rows.Mask.GetCardinality())
}

// worthAsking weighs finding count candidates against measuring every allowed row that a source covers. It returns those
// rows, or nil for all.
func (s *search) worthAsking(from source, count int64) (within *scan.Mask, worthwhile bool) {
	covered := s.rows.Table.RowCount() - int64(from.uncovered.GetCardinality())
	allowed := covered
	if within = s.rows.Mask; within != nil {
		if !from.uncovered.IsEmpty() {
			within = roaring64.AndNot(within, from.uncovered)
		}
		allowed = int64(within.GetCardinality())
	}
	selective := 4*allowed <= covered && allowed <= max(selectiveRows, 4*count)
	return within, !selective && count < allowed && (count <= fewCandidates || count*vectorsPerTake <= allowed)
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
