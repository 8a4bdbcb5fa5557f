package fulltext

import (
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// sieve says cheaply that a term is not one of a set: by first byte, a bit for each length.
type sieve [256]uint64

func (s *sieve) add(term string) { s[term[0]] |= 1 << (len(term) % 64) }

func (s *sieve) mayHold(first byte, length int) bool { return s[first]>>(uint(length)%64)&1 != 0 }

// asciiFolded is the lower case of each ASCII letter and digit, and 0 for every other byte.
var asciiFolded = func() (folded [256]byte) {
	for _, b := range []byte("0123456789") {
		folded[b] = b
	}
	for b := byte('a'); b <= 'z'; b++ {
		folded[b], folded[b-'a'+'A'] = b, b
	}
	return folded
}()

// tokenizer splits text into terms. A term is a run of letters and digits, folded. Where a script has no
// spaces to go by, each character and each pair of neighbours is a term.
type tokenizer struct {
	// emit receives each term that passes wanted, in memory that is then reused.
	emit   func(term []byte)
	wanted *sieve
	// forQuery leaves out the single characters of a run that has pairs, which would match far too much.
	forQuery bool

	normal, term []byte
	starts       []int // of the characters in term, while it holds an unspaced run
}

// split emits the terms of text, and returns its length in words. An unspaced character counts as one.
func (t *tokenizer) split(text string) (length int) {
	for i := 0; i < len(text); {
		start := i
		for i < len(text) && asciiFolded[text[i]] != 0 {
			i++
		}
		if i < len(text) && text[i] >= utf8.RuneSelf {
			end, next := endOfRun(text, i)
			length += t.splitRun(text[start:end])
			i = next
			continue
		}
		if i > start {
			length++
			if t.wanted.mayHold(asciiFolded[text[start]], i-start) {
				t.emitASCII(text[start:i])
			}
		}
		i++
	}
	return length
}

func (t *tokenizer) emitASCII(word string) {
	t.term = t.term[:0]
	for i := range len(word) {
		t.term = append(t.term, asciiFolded[word[i]])
	}
	t.emit(t.term)
}

// endOfRun finds the first separator from i on, and what follows it.
func endOfRun(text string, i int) (end, next int) {
	for i < len(text) {
		r, size := utf8.DecodeRuneInString(text[i:])
		if lookUp(r).class == separator {
			return i, i + size
		}
		i += size
	}
	return i, i
}

// splitRun takes text that has no separator. It is normalised only now, or "Lance™" would become "LanceTM".
func (t *tokenizer) splitRun(run string) (length int) {
	t.normal = norm.NFKC.AppendString(t.normal[:0], run)
	t.term, t.starts = t.term[:0], t.starts[:0]
	current := separator
	for rest := t.normal; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		rest = rest[size:]
		c := lookUp(r)
		if c.class == ignorable || c.class == mark && current == separator {
			continue
		}
		if c.class != mark && (c.class != current || c.class == emoji) {
			length += t.flush()
			current = c.class
		}
		if c.class == unspaced {
			t.starts = append(t.starts, len(t.term))
		}
		t.term = append(t.term, c.folded...)
	}
	return length + t.flush()
}

// flush emits the word or the unspaced run that has been gathered, and returns its length.
func (t *tokenizer) flush() int {
	term, characters := t.term, len(t.starts)
	starts := append(t.starts, len(term)) //nolint:gocritic // handed back to t.starts below
	t.term, t.starts = term[:0], starts[:0]
	if len(term) == 0 {
		return 0
	}
	if characters <= 1 {
		t.offer(term)
		return 1
	}
	for i := range characters {
		if !t.forQuery {
			t.offer(term[starts[i]:starts[i+1]])
		}
		if i > 0 {
			t.offer(term[starts[i-1]:starts[i+1]])
		}
	}
	return characters
}

func (t *tokenizer) offer(term []byte) {
	if t.wanted.mayHold(term[0], len(term)) {
		t.emit(term)
	}
}

// queryTerms lists the terms of a query in order, repeats included.
func queryTerms(text string) []string {
	var everything sieve
	for i := range everything {
		everything[i] = ^uint64(0)
	}
	var terms []string
	t := tokenizer{wanted: &everything, forQuery: true, emit: func(term []byte) { terms = append(terms, string(term)) }}
	t.split(text)
	return terms
}
