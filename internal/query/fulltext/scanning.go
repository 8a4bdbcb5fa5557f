package fulltext

import (
	"context"
	"unsafe"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/fulltext/analysis"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// maxKeptHits bounds, at 12 MiB, what a search remembers in order to spare itself a second scan.
const maxKeptHits = 512 << 10

// textScan finds a query in the text of some columns. No row can be scored until every row has been counted, so it
// has two steps: weigh, and then each.
type textScan struct {
	columns    []*lance.Column
	vocabulary *vocabulary
	workers    []*worker
	keptAll    bool
}

type worker struct {
	*counter
	stats      corpus
	kept       []hit
	overflowed bool
}

func newTextScan(columns []*lance.Column, v *vocabulary) *textScan {
	return &textScan{columns: columns, vocabulary: v, workers: make([]*worker, scan.Workers())}
}

// count reads rows, and visits the hits of each that has any.
func (s *textScan) count(ctx context.Context, rows scan.Selection, weighing bool, visit func(worker int, hits []hit) error) error {
	return rows.Each(ctx, s.columns, func(number int, b *scan.Batch) error {
		w, err := s.worker(ctx, number)
		if err != nil {
			return err
		}
		var stats corpus
		if weighing {
			stats = w.stats
		}
		for _, row := range b.Rows {
			hits, err := w.countRow(ctx, b.Columns, int(row), b.Offset(row), stats)
			if len(hits) > 0 {
				err = visit(number, hits)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *textScan) worker(ctx context.Context, number int) (*worker, error) {
	if s.workers[number] == nil {
		if s.vocabulary.analyzer != nil {
			if err := cost.Reserve(ctx, analysis.SplitterBytes); err != nil {
				return nil, err
			}
		}
		s.workers[number] = &worker{counter: newCounter(s.vocabulary), stats: s.newCorpus()}
	}
	return s.workers[number], nil
}

func (s *textScan) newCorpus() corpus { return newCorpus(len(s.columns), len(s.vocabulary.terms)) }

// weigh counts the terms in rows. It keeps their hits, unless they are more than room.
func (s *textScan) weigh(ctx context.Context, rows scan.Selection, room int) (corpus, error) {
	room /= len(s.workers)
	err := s.count(ctx, rows, true, func(number int, hits []hit) (err error) {
		switch w := s.workers[number]; {
		case w.overflowed:
		case len(w.kept)+len(hits) > room:
			cost.Release(ctx, bytesOf(w.kept))
			w.kept, w.overflowed = nil, true
		default:
			w.kept, err = appendReserved(ctx, w.kept, hits...)
		}
		return err
	})
	total := s.newCorpus()
	s.keptAll = true
	for _, w := range s.workers {
		if w != nil {
			total.merge(w.stats)
			s.keptAll = s.keptAll && !w.overflowed
		}
	}
	return total, err
}

// each visits the hits of every row that has any: those that weigh kept if it kept all, or else those in rows.
// Calls with the same worker never overlap.
func (s *textScan) each(ctx context.Context, rows scan.Selection, visit func(worker int, hits []hit) error) error {
	if !s.keptAll {
		return s.count(ctx, rows, false, visit)
	}
	for number, w := range s.workers {
		for start, i := 0, 0; w != nil && i < len(w.kept); i++ {
			if i+1 < len(w.kept) && w.kept[i+1].offset == w.kept[i].offset {
				continue
			}
			if err := visit(number, w.kept[start:i+1]); err != nil {
				return err
			}
			start = i + 1
		}
	}
	return nil
}

// appendReserved is append for a list whose memory is reserved.
func appendReserved[T any](ctx context.Context, list []T, more ...T) ([]T, error) {
	if needed := len(list) + len(more); needed > cap(list) {
		var element T
		size := max(needed, 2*cap(list), 64)
		if err := cost.Reserve(ctx, int64(size)*int64(unsafe.Sizeof(element))); err != nil {
			return nil, err
		}
		defer cost.Release(ctx, bytesOf(list))
		list = append(make([]T, 0, size), list...)
	}
	return append(list, more...), nil
}

func bytesOf[T any](list []T) int64 {
	var element T
	return int64(cap(list)) * int64(unsafe.Sizeof(element))
}
