package fulltext

import (
	"context"
	"errors"
	"slices"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/fulltext/analysis"
	"github.com/lanceql/lanceql/internal/query/fulltext/inverted"
)

// maxTerms bounds a query's different words, and also the words of all its phrases.
const maxTerms = 1024

// maxIndexTokens bounds the tokens, repeats included, that an index's analyser makes of a query. N-grams can be many times its size.
const maxIndexTokens = 16 * maxTerms

var errTooManyTokens = errors.New("the query has too many tokens for an index")

// vocabulary is a query as one set of word rules sees it. A row's score is a sum over its parts.
type vocabulary struct {
	// analyzer is that of an index, or nil for the server's own rules.
	analyzer *analysis.Analyzer
	terms    []inverted.Term
	numbers  map[string]uint32 // of the terms, but for the prefix
	prefix   int               // the number of the term that is a prefix, or -1
	longest  int               // the most bytes in a term
	// parts starts with the words outside phrases, and ends with the words of each phrase.
	parts   []part
	words   int // how many parts are outside phrases. Part i of them is term i.
	phrases []phrase
}

type part struct {
	term uint32
	// repeats counts a word outside phrases. An index weighs it that many times.
	repeats int
	// position is relative to the first word of the part's phrase.
	position int
}

// phrase is the parts from first up to end, which count only in a cell that has them all at their positions.
type phrase struct{ first, end int }

// token is a word of a query.
type token struct {
	inverted.Term
	position int
}

// newVocabulary reads a query. With prefix, its last word also matches those that it is the start of.
func newVocabulary(ctx context.Context, clauses []clause, prefix bool, analyzer *analysis.Analyzer) (*vocabulary, error) {
	v := &vocabulary{analyzer: analyzer, numbers: map[string]uint32{}, prefix: -1}
	var phrases [][]token
	byClause := v.tokenize(ctx, clauses, prefix)
	if byClause == nil && len(clauses) > 0 {
		return nil, errTooManyTokens
	}
	for i, tokens := range byClause {
		if clauses[i].quoted && len(tokens) > 1 {
			phrases = append(phrases, tokens)
			continue
		}
		for _, t := range tokens {
			v.addWord(t.Term)
		}
	}
	v.words = len(v.parts)
	phraseWords := 0
	for _, tokens := range phrases {
		v.phrases = append(v.phrases, phrase{len(v.parts), len(v.parts) + len(tokens)})
		for _, t := range tokens {
			v.parts = append(v.parts, part{v.number(t.Term), 1, t.position - tokens[0].position})
		}
		phraseWords += max(len(tokens), v.parts[len(v.parts)-1].position+1)
	}
	switch {
	case len(v.numbers) > maxTerms:
		return nil, errcode.New(errcode.LimitExceeded,
			"search: text has %d different words, and the limit is %d", len(v.numbers), maxTerms).With("limit", maxTerms)
	case phraseWords > maxTerms:
		return nil, errcode.New(errcode.LimitExceeded,
			"search: text has %d words in quotes, and the limit is %d", phraseWords, maxTerms).With("limit", maxTerms)
	}
	return v, ctx.Err()
}

func (v *vocabulary) addWord(t inverted.Term) {
	term := v.number(t)
	if int(term) == len(v.parts) {
		v.parts = append(v.parts, part{term: term})
	}
	v.parts[term].repeats++
}

func (v *vocabulary) number(t inverted.Term) uint32 {
	number, known := v.numbers[t.Text]
	switch {
	case t.IsPrefix:
		v.prefix = len(v.terms)
	case known:
		return number
	default:
		v.numbers[t.Text] = uint32(len(v.terms))
	}
	v.terms, v.longest = append(v.terms, t), max(v.longest, len(t.Text))
	for _, stem := range t.Stems {
		v.longest = max(v.longest, len(stem))
	}
	return uint32(len(v.terms) - 1)
}

// tokenize lists the tokens of each clause, or returns nil past maxIndexTokens.
func (v *vocabulary) tokenize(ctx context.Context, clauses []clause, prefix bool) [][]token {
	tokens, room := make([][]token, len(clauses)), maxIndexTokens
	for i, c := range slices.Backward(clauses) {
		var last lastWord
		if v.analyzer == nil {
			tokens[i], last = ownTokens(ctx, c)
		} else {
			tokens[i], last = indexTokens(ctx, v.analyzer, c.text, room)
			if room -= len(tokens[i]); room < 0 {
				return nil
			}
		}
		if prefix && last.start != "" {
			// Outside a phrase the word also counts as itself, so that its own rows come before those of longer words.
			if c.quoted && last.kept {
				tokens[i] = tokens[i][:len(tokens[i])-1]
			}
			t := token{inverted.Term{Text: last.start, IsPrefix: true}, last.position}
			if v.analyzer != nil {
				t.Text, t.Stems = v.analyzer.Prefix(last.start)
			}
			tokens[i] = append(tokens[i], t)
		}
		prefix = prefix && last.start == "" && len(tokens[i]) == 0
	}
	return tokens
}

// lastWord is the end of a clause.
type lastWord struct {
	start    string // the word, or "" if no longer one can start with it
	position int
	kept     bool // it is the clause's last token, and not a stop word
}

// ownTokens leaves out the repeats outside a phrase, which count for nothing.
func ownTokens(ctx context.Context, c clause) (tokens []token, last lastWord) {
	seen := map[string]bool{}
	splitQuery(ctx, c.text, func(term []byte, position int) {
		if last = (lastWord{string(term), position, true}); c.quoted || !seen[last.start] {
			seen[last.start], tokens = true, append(tokens, token{inverted.Term{Text: last.start}, position})
		}
	})
	if hasClass(last.start, unspaced) || hasClass(last.start, emoji) {
		last = lastWord{}
	}
	return tokens, last
}

// indexTokens stops once it has more than room.
func indexTokens(ctx context.Context, analyzer *analysis.Analyzer, text string, room int) (tokens []token, last lastWord) {
	for t := range analyzer.Tokens(ctx, text) {
		if last = (lastWord{t.Text, t.Position, !t.Dropped}); last.kept {
			tokens = append(tokens, token{inverted.Term{Text: t.Term}, t.Position})
		}
		if len(tokens) > room {
			break
		}
	}
	switch {
	case !analyzer.SplitsWords():
		return tokens, last
	case len(tokens) == 0: // it is too short for an n-gram
		return nil, lastWord{start: text}
	default: // n-grams match inside words anyway
		return tokens, lastWord{}
	}
}
