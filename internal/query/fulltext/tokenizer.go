package fulltext

import (
	"context"
	"math"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// sieve says cheaply that a term is not one of a set: by first byte, a bit for each length.
type sieve [256]uint64

func (s *sieve) add(term string) { s[term[0]] |= 1 << (len(term) % 64) }

func (s *sieve) addStartingWith(first byte) { s[first] = math.MaxUint64 }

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

// pieceBytes is how much text is normalised at once, and read between two looks at the context.
const pieceBytes = 16 << 10

// tokenizer splits text by the server's own rules. A term is a run of letters and digits, folded. Where a script has
// no spaces to go by, each character and each pair of neighbours is a term. Its memory does not grow with the text.
type tokenizer struct {
	// emit receives each term that passes wanted, in memory that is then reused.
	emit   func(term []byte, position int)
	wanted *sieve
	// longest is the most bytes in a wanted term. A longer term may be cut, and stays longer.
	longest int
	// forQuery leaves out the single characters of a run that has pairs, which would match far too much.
	forQuery bool

	position int
	normal   []byte
	current  class
	// term is the word or the unspaced character being read, after the previous bytes of the character before it.
	term     []byte
	previous int
}

// Split emits the terms of text, with positions from first on. It returns the text's length in words, of which an
// unspaced character is one, and the position that follows. It stops early if ctx ends.
func (t *tokenizer) Split(ctx context.Context, text string, first int) (length, next int) {
	position := first
	for i, checkAt := 0, pieceBytes; i < len(text); {
		if i > checkAt {
			if checkAt = i + pieceBytes; ctx.Err() != nil {
				break
			}
		}
		start := i
		for i < len(text) && asciiFolded[text[i]] != 0 {
			i++
		}
		if i < len(text) && text[i] >= utf8.RuneSelf {
			t.position = position
			i = start + t.splitRun(ctx, text[start:])
			position = t.position
			continue
		}
		if i > start {
			if t.wanted.mayHold(asciiFolded[text[start]], i-start) {
				t.emitASCII(text[start:i], position)
			}
			position++
		}
		i++
	}
	return position - first, position
}

func (t *tokenizer) emitASCII(word string, position int) {
	t.term = t.term[:0]
	for i := 0; i < len(word) && i <= t.longest; i++ {
		t.term = append(t.term, asciiFolded[word[i]])
	}
	t.emit(t.term, position)
}

// splitRun reads up to and including the first separator, and returns how many bytes that is. The run is normalised
// only once its end is known, or "Lance™" would become "LanceTM".
func (t *tokenizer) splitRun(ctx context.Context, text string) (read int) {
	t.term, t.current = t.term[:0], separator
	for {
		end, next := endOfPiece(text[read:])
		t.splitPiece(text[read : read+end])
		if read += next; next > end || read == len(text) || ctx.Err() != nil {
			t.flush()
			return read
		}
	}
}

// endOfPiece finds the first separator and what follows it. A long run is cut where that does not change its normal form.
func endOfPiece(text string) (end, next int) {
	for end < len(text) {
		r, size := utf8.DecodeRuneInString(text[end:])
		if lookUp(r).class == separator {
			return end, end + size
		}
		if end >= pieceBytes && (end >= 2*pieceBytes || norm.NFKC.PropertiesString(text[end:]).BoundaryBefore()) {
			break
		}
		end += size
	}
	return end, end
}

func (t *tokenizer) splitPiece(piece string) {
	t.normal = norm.NFKC.AppendString(t.normal[:0], piece)
	for rest := t.normal; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		rest = rest[size:]
		c := lookUp(r)
		switch {
		case c.class == ignorable, c.class == mark && t.current == separator:
			continue
		case c.class == mark:
		case c.class != t.current || c.class == emoji:
			t.flush()
			t.current = c.class
		case c.class == unspaced:
			t.endCharacter()
		}
		if len(t.term)-t.previous <= t.longest {
			t.term = append(t.term, c.folded...)
		}
	}
}

// endCharacter emits an unspaced character, and the pair that it ends.
func (t *tokenizer) endCharacter() {
	if !t.forQuery {
		t.offer(t.term[t.previous:], t.position)
	}
	if t.previous > 0 {
		t.offer(t.term, t.position-1)
		t.term = t.term[:copy(t.term, t.term[t.previous:])]
	}
	t.previous = len(t.term)
	t.position++
}

// flush emits the word, or the end of the unspaced run, that has been gathered.
func (t *tokenizer) flush() {
	if t.previous > 0 {
		t.endCharacter()
	} else if len(t.term) > 0 {
		t.offer(t.term, t.position)
		t.position++
	}
	t.term, t.previous = t.term[:0], 0
}

func (t *tokenizer) offer(term []byte, position int) {
	if t.wanted.mayHold(term[0], len(term)) {
		t.emit(term, position)
	}
}

// splitQuery emits the terms of a query in order, repeats included.
func splitQuery(ctx context.Context, text string, emit func(term []byte, position int)) {
	var everything sieve
	for first := range everything {
		everything.addStartingWith(byte(first))
	}
	t := tokenizer{emit: emit, wanted: &everything, longest: math.MaxInt, forQuery: true}
	t.Split(ctx, text, 0)
}
