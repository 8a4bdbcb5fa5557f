package stem

import "strings"

const frenchVowels vowels = "aeiouyâàëéêèïîôûù"

var (
	frenchElisions = strings.Fields("c d j l m n s t z qu")
	splitDiaereses = strings.NewReplacer("ë", "He", "ï", "Hi")
	frenchPlain    = strings.NewReplacer("I", "i", "U", "u", "Y", "y", "He", "ë", "Hi", "ï", "H", "")

	frenchIc  = on("ic", remove(r2).or(replace(anywhere, "iqU")))
	frenchEux = remove(r2).or(replace(r1, "eux"))

	frenchSuffixes = longest(
		on(plurals("ance iqUe isme able iste")+"eux", remove(r2)), on(plurals("atrice ateur ation"), remove(r2).then(frenchIc)),
		on(plurals("logie"), replace(r2, "log")), on(plurals("usion ution"), replace(r2, "u")), on(plurals("ence"), replace(r2, "ent")),
		on(plurals("ement"), remove(rv).then(on("iv", removeWithAt), on("eus", frenchEux), on("abl iqU", remove(r2)), on("ièr Ièr", replace(rv, "i")))),
		on(plurals("ité"), remove(r2).then(on("abil", remove(r2).or(replace(anywhere, "abl"))), frenchIc, on("iv", remove(r2)))),
		on(plurals("if ive"), remove(r2).then(on("at", remove(r2).then(frenchIc)))),
		on("eaux", removeLetter), on("aux", replace(r1, "al")), on("oux", action(removeLetter).after("bhjlnp")), on(plurals("euse"), frenchEux),
		on(plurals("issement"), remove(r1).when(frenchVowels.consonantEnds)),
		on("amment", beforeVerbs(replace(rv, "ant"))), on("emment", beforeVerbs(replace(rv, "ent"))),
		on(plurals("ment"), beforeVerbs(remove(rv).when(frenchVowels.ends).behind(rv))))
	frenchIVerbs = longest(on(`îmes ît îtes i ie ies ir ira irai iraIent irais irait iras irent irez iriez irions irons iront is issaIent
		issais issait issant issante issantes issants isse issent isses issez issiez issions issons it`,
		remove(rv).behind(rv).when(func(before string) bool { return frenchVowels.consonantEnds(before) && !endsIn(before, "H") })))
	frenchVerbs = longest(
		on("ions", remove(r2)),
		on("é ée ées és èrent er era erai eraIent erais erait eras erez eriez erions erons eront ez iez eais", remove(rv)),
		on("âmes ât âtes a ai aIent ait ant ante antes ants as asse assent asses assiez assions", remove(rv).then(on("e", remove(rv)))),
		on("ais aise aises", remove(rv).when(func(before string) bool {
			return !endsWith(before, "auv", "épl") && (!endsWith(before, "al") || skip(before, 3) < len(before) || len(before) == len("al"))
		})))
	frenchLastLetters = longest(on("Y", replace(anywhere, "i")), on("ç", replace(anywhere, "c")))
	frenchPlural      = on("s", remove(anywhere).when(func(before string) bool {
		return endsWith(before, "Hi") || before != "" && !endsIn(before, "aiouès")
	}))
	frenchResidue = longest(on("ion", remove(r2).after("st").behind(rv)), on("ier ière Ier Ière", replace(rv, "i")), on("e", remove(rv)))
	frenchDoubles = on("enn onn ett ell eill", removeLetter)

	french = &Language{stem: stemFrench, steps: []step{frenchSuffixes, frenchIVerbs, frenchVerbs, frenchResidue}, spellings: frenchPlain}
)

func plurals(suffixes string) string { return suffixes + " " + combine(suffixes, "s") }

// beforeVerbs is for the endings of adverbs, which leave a word that may still end as a verb does.
func beforeVerbs(a action) action {
	return func(w *word, at int) bool {
		a(w, at)
		return false
	}
}

func stemFrench(w *word) {
	w.text = markFrenchConsonants(withoutElision(w.text, frenchElisions...))
	frenchVowels.markRegions(w)
	one, three := skip(w.text, 1), skip(w.text, 3)
	switch start := w.text[:three]; {
	case frenchVowels.ends(w.text[:one]) && frenchVowels.ends(w.text[:skip(w.text, 2)]),
		start == "par", start == "col", start == "tap", strings.HasPrefix(start, "ni") && frenchVowels.ends(start):
		w.starts[rv] = three
	default:
		w.starts[rv] = frenchVowels.past(w.text, one, true)
	}
	if frenchSuffixes.apply(w, anywhere) || frenchIVerbs.apply(w, rv) || frenchVerbs.apply(w, rv) {
		frenchLastLetters.apply(w, anywhere)
	} else {
		frenchPlural.apply(w, anywhere)
		frenchResidue.apply(w, rv)
	}
	frenchDoubles.apply(w, anywhere)
	toVowel := strings.TrimRightFunc(w.text, func(r rune) bool { return !frenchVowels.has(r) })
	if len(toVowel) < len(w.text) && endsIn(toVowel, "éè") {
		w.text = withoutLast(toVowel) + "e" + w.text[len(toVowel):]
	}
	w.text = frenchPlain.Replace(w.text)
}

// markFrenchConsonants puts in upper case each i, u and y that is no vowel, and writes a diaeresis as an H before its letter.
func markFrenchConsonants(text string) string {
	letters := append([]rune(text), 0, 0)
	for i := 0; i+2 < len(letters); i++ {
		this, next := letters[i], letters[i+1]
		if frenchVowels.has(this) && (next == 'y' || (next == 'u' || next == 'i') && frenchVowels.has(letters[i+2])) || this == 'q' && next == 'u' {
			letters[i+1] -= 'a' - 'A'
		}
		if this == 'y' && frenchVowels.has(letters[i+1]) {
			letters[i] = 'Y'
		}
	}
	return splitDiaereses.Replace(string(letters[:len(letters)-2]))
}
