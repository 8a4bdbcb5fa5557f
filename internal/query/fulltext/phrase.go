package fulltext

import (
	"math/bits"
	"slices"
)

// phraseFinder spots phrases in a stream of terms, in memory that follows the phrases and not the text. A term
// votes for each position at which a phrase would have to start, and a start with every part's vote is a match.
type phraseFinder struct {
	places  [][]place // by term
	phrases []phraseVotes
	matched []int // the phrases in the current cell
}

// place is where a term stands in a phrase.
type place struct{ phrase, position int }

type phraseVotes struct {
	needed  int
	matched bool
	// recent is a ring, by start, that is longer than the phrase. Its length is a power of two.
	recent []struct{ start, votes int }
}

// newPhraseFinder returns nil for a query without phrases.
func newPhraseFinder(v *vocabulary) *phraseFinder {
	if len(v.phrases) == 0 {
		return nil
	}
	f := &phraseFinder{places: make([][]place, len(v.terms)), phrases: make([]phraseVotes, len(v.phrases))}
	for i, p := range v.phrases {
		for _, part := range v.parts[p.first:p.end] {
			f.places[part.term] = append(f.places[part.term], place{i, part.position})
		}
		span := v.parts[p.end-1].position + 2 // a pair of unspaced characters comes one position late
		f.phrases[i] = phraseVotes{needed: p.end - p.first, recent: make([]struct{ start, votes int }, 1<<bits.Len(uint(span)))}
	}
	return f
}

func (f *phraseFinder) add(term uint32, position int) {
	for _, place := range f.places[term] {
		p, start := &f.phrases[place.phrase], position-place.position
		if p.matched {
			continue
		}
		tally := &p.recent[start&(len(p.recent)-1)]
		if tally.start != start {
			tally.start, tally.votes = start, 0
		}
		if tally.votes++; tally.votes == p.needed {
			p.matched, f.matched = true, append(f.matched, place.phrase)
		}
	}
}

// endCell lists, in order, the phrases that were found since its last call. The list is valid until the next add.
func (f *phraseFinder) endCell() []int {
	matched := f.matched
	for _, phrase := range matched {
		f.phrases[phrase].matched = false
	}
	f.matched = matched[:0]
	slices.Sort(matched)
	return matched
}
