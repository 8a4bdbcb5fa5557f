// Package fulltext ranks rows by BM25 over their string columns. It scans them, and needs no index.
package fulltext

import (
	"context"
	"strings"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

const (
	maxTerms = 1024
	// maxKeptHits bounds, at 12 MiB, what a search remembers in order to spare itself a second scan.
	maxKeptHits = 512 << 10
)

// Request is one page of a search.
type Request struct {
	Text string
	// Columns is nil for every string column.
	Columns []string
	First   int
	After   *rank.Match
}

// Search ranks the selected rows that hold any word of the text. Words are weighed over the
// whole table, so a selection removes rows and changes no score.
func Search(ctx context.Context, rows scan.Selection, r Request) (rank.Page, error) {
	return searchKeeping(ctx, rows, r, maxKeptHits)
}

func searchKeeping(ctx context.Context, rows scan.Selection, r Request, keptHits int) (rank.Page, error) {
	if r.First < 0 {
		return rank.Page{}, errcode.New(errcode.BadInput, "search: first must not be negative")
	}
	if strings.TrimSpace(r.Text) == "" {
		return rank.Page{}, errcode.New(errcode.BadInput, "search: text is empty; give one or more words")
	}
	columns, err := findColumns(rows.Table, r.Columns)
	if err != nil {
		return rank.Page{}, err
	}
	s := search{rows: rows, request: r, columns: columns, vocabulary: newVocabulary(r.Text), workers: make([]*worker, scan.Workers())}
	switch terms := len(s.vocabulary.numbers); {
	case terms == 0:
		return s.newTop().Page(), nil
	case terms > maxTerms:
		return rank.Page{}, errcode.New(errcode.LimitExceeded,
			"search: text has %d different words, and the limit is %d", terms, maxTerms).With("limit", maxTerms)
	}
	if !rows.IsWholeTable() {
		keptHits = 0 // which of them are selected is only known in the second scan
	}
	weights, keptAll, err := s.weigh(ctx, keptHits/len(s.workers))
	if err != nil {
		return rank.Page{}, err
	}
	if keptAll {
		return s.rankKept(weights), nil
	}
	return s.rankByScan(ctx, weights)
}

// search is a checked request. No row can be scored until every row has been counted, so it has two steps.
type search struct {
	rows       scan.Selection
	request    Request
	columns    []*lance.Column
	vocabulary *vocabulary
	workers    []*worker
}

type worker struct {
	*counter
	stats      corpus
	kept       []hit
	overflowed bool
	top        *rank.Top
}

func (s *search) worker(number int) *worker {
	if s.workers[number] == nil {
		s.workers[number] = &worker{counter: newCounter(s.vocabulary), stats: s.newCorpus(), top: s.newTop()}
	}
	return s.workers[number]
}

func (s *search) newCorpus() corpus { return newCorpus(len(s.columns), len(s.vocabulary.numbers)) }

func (s *search) newTop() *rank.Top {
	return rank.NewTop(rank.HighestFirst, s.request.First, s.request.After)
}

// weigh counts the terms in every row. Each worker keeps its hits, unless they are more than room.
func (s *search) weigh(ctx context.Context, room int) (weights model, keptAll bool, err error) {
	err = scan.Selection{Table: s.rows.Table}.Each(ctx, s.columns, func(number int, b *scan.Batch) error {
		w := s.worker(number)
		for _, row := range b.Rows {
			hits := w.countRow(b.Columns, int(row), b.Offset(row), w.stats)
			switch {
			case len(hits) == 0 || w.overflowed:
			case len(w.kept)+len(hits) > room:
				w.kept, w.overflowed = nil, true
			default:
				w.kept = append(w.kept, hits...)
			}
		}
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	total := s.newCorpus()
	keptAll = true
	for _, w := range s.workers {
		if w != nil {
			total.merge(w.stats)
			keptAll = keptAll && !w.overflowed
		}
	}
	return total.model(), keptAll, nil
}

func (s *search) rankKept(weights model) rank.Page {
	top := s.newTop()
	for _, w := range s.workers {
		if w == nil {
			continue
		}
		start := 0
		for i, h := range w.kept {
			if i+1 == len(w.kept) || w.kept[i+1].offset != h.offset {
				top.Offer(int64(h.offset), weights.score(w.kept[start:i+1]))
				start = i + 1
			}
		}
	}
	return top.Page()
}

func (s *search) rankByScan(ctx context.Context, weights model) (rank.Page, error) {
	err := s.rows.Each(ctx, s.columns, func(number int, b *scan.Batch) error {
		w := s.worker(number)
		for _, row := range b.Rows {
			if hits := w.countRow(b.Columns, int(row), b.Offset(row), nil); len(hits) > 0 {
				w.top.Offer(int64(hits[0].offset), weights.score(hits))
			}
		}
		return nil
	})
	if err != nil {
		return rank.Page{}, err
	}
	top := s.newTop()
	for _, w := range s.workers {
		if w != nil {
			top.Merge(w.top)
		}
	}
	return top.Page(), nil
}
