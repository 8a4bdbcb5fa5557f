package stem

import (
	"slices"
	"strings"
)

const englishVowels vowels = "aeiouy"

var (
	english = newEnglish(true)
	// OldEnglish is the algorithm of Snowball 2.0, with which earlier releases of Lance built their indices.
	OldEnglish = newEnglish(false)
)

var englishExceptions = map[string]string{
	"skis": "ski", "skies": "sky", "idly": "idl", "gently": "gentl", "ugly": "ugli", "early": "earli", "only": "onli", "singly": "singl",
	"sky": "sky", "news": "news", "howe": "howe", "atlas": "atlas", "cosmos": "cosmos", "bias": "bias", "andes": "andes",
}

// englishRules holds what differs between the two revisions.
type englishRules struct {
	revised bool
	// prefixes are followed by r1.
	prefixes []string
	// beforeIng are the starts of the words whose "ing" is no suffix.
	beforeIng []string
	steps     []step
}

func newEnglish(revised bool) *Language {
	e := &englishRules{revised: revised, prefixes: strings.Fields("gener commun arsen"), beforeIng: strings.Fields("inn out cann herr earr")}
	var ogist step
	if revised {
		e.prefixes = append(e.prefixes, "past", "univers", "later", "emerg", "organ", "inter")
		e.beforeIng, ogist = append(e.beforeIng, "even"), on("ogist", replace(r1, "og"))
	}
	e.steps = []step{
		longest(on("' 's 's'", remove(anywhere))),
		longest(
			on("sses", replace(anywhere, "ss")), on("us ss", keep),
			on("ied ies", replace(anywhere, "i").when(hasTwoLetters).or(replace(anywhere, "ie"))),
			on("s", remove(anywhere).when(func(before string) bool { return englishVowels.occurIn(withoutLast(before)) }))),
		longest(
			on("eed eedly", replace(r1, "ee").when(func(before string) bool { return before != "proc" && before != "exc" && before != "succ" })),
			on("ed edly ingly", e.removeVerbEnding), on("ing", e.removeIng)),
		on("y Y", replace(anywhere, "i").when(func(before string) bool { return englishVowels.consonantEnds(before) && hasTwoLetters(before) })),
		longest(
			on("tional", replace(r1, "tion")), on("enci", replace(r1, "ence")), on("anci", replace(r1, "ance")),
			on("abli", replace(r1, "able")), on("entli", replace(r1, "ent")), on("izer ization", replace(r1, "ize")),
			on("ational ation ator", replace(r1, "ate")), on("alism aliti alli", replace(r1, "al")),
			on("fulness fulli", replace(r1, "ful")), on("ousli ousness", replace(r1, "ous")), on("iveness iviti", replace(r1, "ive")),
			on("biliti bli", replace(r1, "ble")), on("ogi", replace(r1, "og").after("l")), ogist,
			on("lessli", replace(r1, "less")), on("li", remove(r1).after("cdeghkmnrt"))),
		longest(
			on("tional", replace(r1, "tion")), on("ational", replace(r1, "ate")), on("alize", replace(r1, "al")),
			on("icate iciti ical", replace(r1, "ic")), on("ful ness", remove(r1)), on("ative", remove(r2))),
		longest(on("al ance ence er ic able ible ant ement ment ent ism ate iti ous ive ize", remove(r2)), on("ion", remove(r2).after("st"))),
		longest(
			on("e", remove(r2).or(remove(r1).when(func(before string) bool { return !e.endsShort(before) }))),
			on("l", remove(r2).after("l"))),
	}
	return &Language{stem: e.stem, steps: e.steps[1:], spellings: strings.NewReplacer("li", "ly", "ti", "ty", "ci", "cy", "gi", "gy")}
}

func (e *englishRules) stem(w *word) {
	if stem, ok := englishExceptions[w.text]; ok {
		w.text = stem
		return
	}
	if w.text == "dying" || w.text == "lying" || w.text == "tying" { // the revision has a rule for them
		w.text = w.text[:1] + "ie"
	}
	if skip(w.text, 2) == len(w.text) {
		return
	}
	text, marked := markConsonantY(strings.TrimPrefix(w.text, "'"))
	w.text, w.starts[r1] = text, englishVowels.nextRegion(text, 0)
	for _, prefix := range e.prefixes {
		if strings.HasPrefix(text, prefix) {
			w.starts[r1] = len(prefix)
		}
	}
	w.starts[r2] = englishVowels.nextRegion(text, w.starts[r1])
	for _, s := range e.steps {
		s.apply(w, anywhere)
	}
	if marked {
		w.text = strings.ReplaceAll(w.text, "Y", "y")
	}
}

// markConsonantY writes Y for a y that starts the word or follows a vowel.
func markConsonantY(text string) (string, bool) {
	if !strings.Contains(text, "y") {
		return text, false
	}
	letters := []byte(text)
	for i, b := range letters {
		if b == 'y' && (i == 0 || englishVowels.has(rune(letters[i-1]))) {
			letters[i] = 'Y'
		}
	}
	return string(letters), string(letters) != text
}

func hasTwoLetters(text string) bool { return withoutLast(text) != "" }

// endsShort reports whether text ends in a short syllable, as "hop" and "at" do.
func (e *englishRules) endsShort(text string) bool {
	if e.revised && strings.HasSuffix(text, "past") {
		return true
	}
	if !englishVowels.consonantEnds(text) || !englishVowels.ends(withoutLast(text)) {
		return false
	}
	start := withoutLast(withoutLast(text))
	return start == "" || englishVowels.consonantEnds(start) && !endsIn(text, "wxY")
}

func (e *englishRules) removeIng(w *word, at int) bool {
	before := w.text[:at]
	first, endsInY := strings.CutSuffix(before, "y")
	switch {
	case slices.Contains(e.beforeIng, before):
		return false
	case e.revised && endsInY && !hasTwoLetters(first) && englishVowels.consonantEnds(first):
		w.text = first + "ie"
		return true
	}
	return e.removeVerbEnding(w, at)
}

// removeVerbEnding also undoes what the ending did to the spelling: "hoping" gives "hope", and "hopping" "hop".
func (e *englishRules) removeVerbEnding(w *word, at int) bool {
	if !englishVowels.occurIn(w.text[:at]) {
		return false
	}
	switch w.text = w.text[:at]; {
	case endsWith(w.text, "bb", "dd", "ff", "gg", "mm", "nn", "pp", "rr", "tt"):
		if !e.revised || at != len("add") || !endsIn(w.text[:1], "aeo") {
			w.text = w.text[:at-1]
		}
	case endsWith(w.text, "at", "bl", "iz"), at == w.starts[r1] && e.endsShort(w.text):
		w.text += "e"
	}
	return true
}
