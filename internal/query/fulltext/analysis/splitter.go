package analysis

import (
	"context"
	"iter"
	"strings"
	"unicode/utf8"
)

// Token is a term of a query. Dropped tokens have positions too, so they leave gaps.
type Token struct {
	// Text is the token as it was typed.
	Text     string
	Term     string
	Position int
	Dropped  bool
}

// Tokens analyses a query.
func (a *Analyzer) Tokens(ctx context.Context, text string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		a.tokenize(ctx, text, func(token string, position int) bool {
			if a.isTooLong(token) {
				return yield(Token{Text: token, Position: position, Dropped: true})
			}
			term, kept := a.term(token)
			return yield(Token{token, term, position, !kept})
		})
	}
}

func (a *Analyzer) isTooLong(token string) bool {
	return a.settings.MaxTokenLength != nil && len(token) >= *a.settings.MaxTokenLength
}

// JoinsLists reports whether a token can span the strings of a list, which Lance joins by spaces.
func (a *Analyzer) JoinsLists() bool {
	return a.settings.Tokenizer == raw || a.settings.Tokenizer == ngram
}

// The most tokens, and the longest, whose terms a Splitter remembers.
const (
	maxKnownTokens = 16 << 10
	maxKnownBytes  = 48
)

// SplitterBytes bounds the memory of a Splitter.
const SplitterBytes = maxKnownTokens * 4 * maxKnownBytes

// Splitter analyses cells. It is for one goroutine.
type Splitter struct {
	analyzer *Analyzer
	cutAt    int
	emit     func(term string, position int, isStopWord bool)
	known    map[string]knownTerm // by token, since stemming takes far longer than splitting
}

type knownTerm struct {
	term string
	kept bool
}

// NewSplitter returns a Splitter that gives each term and stop word to emit. Only the first longest bytes of a term are
// sure to be right, so that one giant token costs no more than a small one.
func (a *Analyzer) NewSplitter(longest int, emit func(term string, position int, isStopWord bool)) *Splitter {
	const shrinkage, suffixes = 16, 256 // more than folding and stemming can take from a token
	return &Splitter{a, shrinkage*longest + suffixes, emit, map[string]knownTerm{}}
}

// Split emits the terms of a text, with positions from first on. It returns how many terms there are, and the
// position that follows. It stops early if ctx ends.
func (s *Splitter) Split(ctx context.Context, text string, first int) (length, next int) {
	next = first
	s.analyzer.tokenize(ctx, text, func(token string, position int) bool {
		if next = first + position + 1; s.analyzer.isTooLong(token) {
			return true
		}
		known, ok := s.known[token]
		if !ok {
			known = s.learn(token)
		}
		if known.kept {
			length++
		}
		s.emit(known.term, first+position, !known.kept)
		return true
	})
	return length, next
}

func (s *Splitter) learn(token string) (known knownTerm) {
	token = strings.Clone(token[:min(len(token), s.cutAt)]) // the cell's memory is reused
	if known.term, known.kept = s.analyzer.term(token); len(token) <= maxKnownBytes {
		if len(s.known) == maxKnownTokens {
			clear(s.known)
		}
		s.known[token] = known
	}
	return known
}

// checkBytes is how much text is read between two looks at the context.
const checkBytes = 16 << 10

// tokenize yields the tokens of a text until yield returns false or ctx ends.
func (a *Analyzer) tokenize(ctx context.Context, text string, yield func(token string, position int) bool) {
	switch a.settings.Tokenizer {
	case raw:
		yield(text, 0)
	case ngram:
		a.grams(ctx, text, yield)
	default:
		a.words(ctx, text, yield)
	}
}

// asciiInWord says, for the simple and the whitespace tokenizer, which ASCII characters belong to a token.
var asciiInWord = func() (in struct{ simple, whitespace [utf8.RuneSelf]bool }) {
	for r := range rune(utf8.RuneSelf) {
		in.simple[r], in.whitespace[r] = isAlphanumeric(r), !strings.ContainsRune(" \t\n\f\r", r)
	}
	return in
}()

func (a *Analyzer) words(ctx context.Context, text string, yield func(string, int) bool) {
	ascii, anyOther := &asciiInWord.simple, a.settings.Tokenizer == whitespace
	if anyOther {
		ascii = &asciiInWord.whitespace
	}
	start, position, checkAt := 0, 0, checkBytes
	for i, r := range text {
		if i >= checkAt {
			if checkAt += checkBytes; ctx.Err() != nil {
				return
			}
		}
		if r < utf8.RuneSelf && ascii[r] || r >= utf8.RuneSelf && (anyOther || isAlphanumeric(r)) {
			continue
		}
		if i > start {
			if !yield(text[start:i], position) {
				return
			}
			position++
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		start = i + size
	}
	if start < len(text) {
		yield(text[start:], position)
	}
}

// grams gives each n-gram the position of its first character, so that a phrase is a part of the text.
func (a *Analyzer) grams(ctx context.Context, text string, yield func(string, int) bool) {
	position := 0
	for start := range text {
		for end, n := start, 1; end < len(text) && n <= a.settings.MaxGram; n++ {
			_, size := utf8.DecodeRuneInString(text[end:])
			if end += size; n >= a.settings.MinGram && !yield(text[start:end], position) {
				return
			}
		}
		if position++; a.settings.FirstGramsOnly || position%1024 == 0 && ctx.Err() != nil {
			return
		}
	}
}
