// Package analysis turns text into terms exactly as Lance does for an inverted index. A tokenizer splits the text,
// and each token is then dropped if it is too long, put in lower case, stemmed, dropped if it is a stop word, and
// folded to ASCII, in that order.
package analysis

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/query/fulltext/stem"
)

// Settings is the JSON that an index keeps of its analyser.
type Settings struct {
	// Document is how text is got from a cell: "text", or nothing.
	Document  string `json:"lance_tokenizer"`
	Tokenizer string `json:"base_tokenizer"`
	Language  string `json:"language"`
	// MaxTokenLength is the size in bytes at which a token is dropped, or nil.
	MaxTokenLength  *int     `json:"max_token_length"`
	LowerCase       bool     `json:"lower_case"`
	Stem            bool     `json:"stem"`
	RemoveStopWords bool     `json:"remove_stop_words"`
	CustomStopWords []string `json:"custom_stop_words"`
	ASCIIFolding    bool     `json:"ascii_folding"`
	MinGram         int      `json:"min_ngram_length"`
	MaxGram         int      `json:"max_ngram_length"`
	// FirstGramsOnly keeps only the n-grams at the start of the text.
	FirstGramsOnly bool `json:"prefix_only"`

	// OldStems is for an index that was built with Snowball 2.0.
	OldStems bool `json:"-"`
}

// The tokenizers.
const (
	simple     = "simple"     // runs of letters and digits
	whitespace = "whitespace" // runs between ASCII spaces
	raw        = "raw"        // the whole text
	ngram      = "ngram"      // every run of MinGram to MaxGram characters
)

// maxGram bounds the work for each character of a text.
const maxGram = 64

// maxWordBytes is more than any real word has. A longer prefix is not tried with every ending.
const maxWordBytes = 256

// stopWords has a line for each language: its name, and the words that pylance 15 drops. The line
// "FormerEnglish" has those that only releases up to 13 dropped, and so on.
//
//go:embed stopwords.txt
var stopWords string

// Analyzer is checked settings. It is safe for concurrent use.
type Analyzer struct {
	settings         Settings
	stemmer          *stem.Language // nil for none
	stop, formerStop map[string]bool
}

// New fails, with the reason, for settings whose terms this package cannot reproduce.
func New(s Settings) (*Analyzer, error) {
	switch {
	case s.Document != "" && s.Document != "text":
		return nil, fmt.Errorf("it indexes %s documents, and only text is supported", s.Document)
	case !slices.Contains([]string{simple, whitespace, raw, ngram}, s.Tokenizer):
		return nil, fmt.Errorf("its tokenizer is %q, and only simple, whitespace, raw and ngram are supported", s.Tokenizer)
	case s.Tokenizer == ngram && (s.MinGram < 1 || s.MinGram > s.MaxGram || s.MaxGram > maxGram):
		return nil, fmt.Errorf("its n-grams have %d to %d characters, and only 1 to %d are supported", s.MinGram, s.MaxGram, maxGram)
	}
	a := &Analyzer{settings: s, stop: map[string]bool{}, formerStop: map[string]bool{}}
	if s.Stem {
		switch a.stemmer = stem.Named(s.Language); {
		case a.stemmer == nil:
			return nil, fmt.Errorf("it stems %s, for which this server has no stemmer", s.Language)
		case s.OldStems && s.Language == "English":
			a.stemmer = stem.OldEnglish
		case s.OldStems:
			return nil, fmt.Errorf("an earlier release of Lance stemmed its %s by other rules; build it again", s.Language)
		}
	}
	if !s.RemoveStopWords {
		return a, nil
	}
	words := s.CustomStopWords
	if words == nil {
		if words = builtInStopWords(s.Language); words == nil {
			return nil, fmt.Errorf("it drops the stop words of %s, of which this server has no list", s.Language)
		}
		for _, word := range builtInStopWords("Former" + s.Language) {
			a.formerStop[a.fold(word)] = true
		}
	}
	for _, word := range words {
		a.stop[word] = true
	}
	return a, nil
}

func builtInStopWords(language string) []string {
	for line := range strings.Lines(stopWords) {
		if name, words, _ := strings.Cut(line, " "); name == language {
			return strings.Fields(words)
		}
	}
	return nil
}

// SplitsWords reports whether terms are parts of words, so that a text needs no spaces.
func (a *Analyzer) SplitsWords() bool { return a.settings.Tokenizer == ngram }

// WasStopWord reports whether an index may lack a term that its rows hold, because the release that built it dropped
// the term. An index does not record its list.
func (a *Analyzer) WasStopWord(term string) bool { return a.formerStop[term] }

// StartsStopWord reports whether a stop word starts with prefix.
func (a *Analyzer) StartsStopWord(prefix string) bool {
	for word := range a.stop {
		if strings.HasPrefix(a.fold(word), prefix) {
			return true
		}
	}
	return false
}

// term filters a token. It reports false for one that is dropped as a stop word.
func (a *Analyzer) term(token string) (string, bool) {
	if token = a.lower(token); a.stemmer != nil {
		token = a.stemmer.Stem(token)
	}
	return a.fold(token), !a.stop[token]
}

// Prefix describes the terms of the words that begin with a token. They are those that begin with start, and the
// stems, which do not: "runni" is the start of "running", whose term is "run".
func (a *Analyzer) Prefix(token string) (start string, stems []string) {
	token = a.lower(token)
	if a.stemmer == nil {
		return a.fold(token), nil
	}
	start = a.fold(a.stemmer.Respell(token))
	words := []string{token}
	if len(token) <= maxWordBytes {
		words = append(words, a.stemmer.Completions(token)...)
	}
	for _, word := range words {
		if term, ok := a.term(word); ok && !strings.HasPrefix(term, start) {
			stems = append(stems, term)
		}
	}
	slices.Sort(stems)
	return start, slices.Compact(stems)
}
