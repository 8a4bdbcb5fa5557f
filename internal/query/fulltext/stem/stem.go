// Package stem reduces words to their stems by the algorithms that snowballstem.org publishes, in the revision
// that Lance uses (Snowball 3). The Go ports of Snowball predate it, and would look up terms that no index holds.
package stem

import "strings"

// Language is one stemming algorithm. It is safe for concurrent use.
type Language struct {
	stem func(w *word)
	// steps are those whose suffixes a word can end in.
	steps []step
	// spellings turns a suffix of the steps back into the way that it is typed. It may be nil.
	spellings *strings.Replacer
	// respell makes the changes that stemming makes to any part of a word. It may be nil.
	respell func(string) string
}

var languages = map[string]*Language{
	"Danish": danish, "English": english, "French": french, "German": german, "Italian": italian,
	"Norwegian": norwegian, "Portuguese": portuguese, "Russian": russian, "Spanish": spanish, "Swedish": swedish,
}

// Named returns the language that Lance calls name, or nil.
func Named(name string) *Language { return languages[name] }

// Stem expects a word in lower case.
func (l *Language) Stem(text string) string {
	w := word{text: text}
	l.stem(&w)
	return w.text
}

// Respell spells the start of a word as it stands in the word's stem: Russian "ёл" as "ел".
func (l *Language) Respell(start string) string {
	if l.respell == nil {
		return start
	}
	return l.respell(start)
}

// Completions lists what start could become if it breaks off before or inside a suffix: "runni" gives "running",
// among many that are no words. Their stems are those of the words that begin with start and have a shorter stem.
func (l *Language) Completions(start string) []string {
	var words []string
	seen := map[string]bool{}
	complete := func(suffix string) {
		for typed := range suffix {
			if rest := suffix[typed:]; strings.HasSuffix(start, suffix[:typed]) && !seen[rest] {
				seen[rest], words = true, append(words, start+rest)
			}
		}
	}
	for _, s := range l.steps {
		for _, r := range s {
			if complete(r.suffix); l.spellings != nil {
				complete(l.spellings.Replace(r.suffix))
			}
		}
	}
	return words
}
