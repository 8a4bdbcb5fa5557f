package stem

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// region is an end of a word, to which a rule is confined. The names are the algorithms' own.
type region int

const (
	anywhere region = iota
	r1              // after the first consonant that follows a vowel
	r2              // the same again, within r1
	rv              // each language defines it
)

// word is a word on the way to its stem.
type word struct {
	text   string
	starts [rv + 1]int // of the regions, in bytes
}

// action is given the place where a rule's suffix begins, and reports whether it applied.
type action func(w *word, at int) bool

type rule struct {
	suffix string
	action action
}

// step is rules of which only the one with the longest suffix is tried.
type step []rule

// on makes a rule for each of the suffixes, which spaces separate.
func on(suffixes string, a action) (s step) {
	for suffix := range strings.FieldsSeq(suffixes) {
		s = append(s, rule{suffix, a})
	}
	return s
}

func longest(groups ...step) step {
	s := slices.Concat(groups...)
	slices.SortStableFunc(s, func(a, b rule) int { return len(b.suffix) - len(a.suffix) })
	return s
}

// apply looks only at the suffixes that lie in a region.
func (s step) apply(w *word, in region) bool {
	end := w.text[min(w.starts[in], len(w.text)):]
	for _, r := range s {
		if strings.HasSuffix(end, r.suffix) {
			return r.action(w, len(w.text)-len(r.suffix))
		}
	}
	return false
}

// replace applies if the suffix lies in the region.
func replace(in region, with string) action {
	return func(w *word, at int) bool {
		if at < w.starts[in] {
			return false
		}
		w.text = w.text[:at] + with
		return true
	}
}

func remove(in region) action { return replace(in, "") }

func keep(*word, int) bool { return false }

// removeLetter removes the word's last letter, whatever the suffix.
func removeLetter(w *word, _ int) bool {
	w.text = withoutLast(w.text)
	return true
}

// when applies a if the text before the suffix passes a test.
func (a action) when(test func(before string) bool) action {
	return func(w *word, at int) bool { return test(w.text[:at]) && a(w, at) }
}

// after applies a if one of the letters precedes the suffix.
func (a action) after(letters string) action {
	return a.when(func(before string) bool { return endsIn(before, letters) })
}

// behind applies a if the letter before the suffix lies in the region.
func (a action) behind(in region) action {
	return func(w *word, at int) bool { return at > w.starts[in] && a(w, at) }
}

func (a action) or(b action) action {
	return func(w *word, at int) bool { return a(w, at) || b(w, at) }
}

// then tries more rules on what a leaves.
func (a action) then(groups ...step) action {
	next := longest(groups...)
	return func(w *word, at int) bool {
		if !a(w, at) {
			return false
		}
		next.apply(w, anywhere)
		return true
	}
}

// endsIn reports whether the last letter of text is one of letters.
func endsIn(text, letters string) bool {
	last, size := utf8.DecodeLastRuneInString(text)
	return size > 0 && strings.ContainsRune(letters, last)
}

func endsWith(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

func withoutLast(text string) string {
	_, size := utf8.DecodeLastRuneInString(text)
	return text[:len(text)-size]
}

// skip returns the place n letters into text, or its end.
func skip(text string, n int) int {
	for i := range text {
		if n--; n < 0 {
			return i
		}
	}
	return len(text)
}

// vowels is a language's vowels. Every other character is a consonant.
type vowels string

func (v vowels) has(r rune) bool { return strings.ContainsRune(string(v), r) }

func (v vowels) ends(text string) bool { return endsIn(text, string(v)) }

func (v vowels) consonantEnds(text string) bool { return text != "" && !v.ends(text) }

func (v vowels) occurIn(text string) bool { return strings.ContainsAny(text, string(v)) }

// past returns the place after the first vowel, or the first consonant, from a place on. Without one it is the end.
func (v vowels) past(text string, from int, vowel bool) int {
	for i, r := range text[from:] {
		if v.has(r) == vowel {
			return from + i + skip(text[from+i:], 1)
		}
	}
	return len(text)
}

func (v vowels) nextRegion(text string, from int) int {
	return v.past(text, v.past(text, from, true), false)
}

func (v vowels) markRegions(w *word) {
	w.starts[r1] = v.nextRegion(w.text, 0)
	w.starts[r2] = v.nextRegion(w.text, w.starts[r1])
}

// markConsonants puts in upper case those of the ASCII letters that stand between two vowels, where they are none.
func (v vowels) markConsonants(text, letters string) string {
	runes := []rune(text)
	for i := 1; i+1 < len(runes); i++ {
		if strings.ContainsRune(letters, runes[i]) && v.has(runes[i-1]) && v.has(runes[i+1]) {
			runes[i] -= 'a' - 'A'
		}
	}
	return string(runes)
}

// withoutElision drops the first of the prefixes that text starts with, unless nothing would be left.
func withoutElision(text string, prefixes ...string) string {
	if prefix, rest, _ := strings.Cut(text, "'"); rest != "" && slices.Contains(prefixes, prefix) {
		return rest
	}
	return text
}
