package stem

import "strings"

const germanVowels vowels = "aeiouyäöü"

var (
	germanLetters = strings.NewReplacer("ß", "ss", "ae", "ä", "oe", "ö", "ue", "ü", "qu", "qu")
	germanPlain   = strings.NewReplacer("Y", "y", "U", "u", "ä", "a", "ö", "o", "ü", "u")

	germanSteps = []step{
		longest(
			on("em", remove(r1).when(func(before string) bool { return !endsWith(before, "syst") })),
			on("ern er erin erinnen", remove(r1)), on("e en es", remove(r1).then(on("niss", removeLetter))),
			on("s", remove(r1).after("bdfghklmnrt")), on("ln lns", replace(r1, "l"))),
		longest(
			on("en er est", remove(r1)),
			on("st", remove(r1).after("bdfghklmnt").when(func(before string) bool { return skip(before, 3) < len(before) })),
			on("et", remove(r1).after("dfgklmnrstUzä").when(func(before string) bool {
				return !endsWith(before, "geordn", "intern", "plan", "tick", "tr")
			}))),
		longest(
			on("end ung", remove(r2).then(on("ig", remove(r2).when(notAfterE)))), on("ig ik isch", remove(r2).when(notAfterE)),
			on("lich heit", remove(r2).then(on("er en", remove(r1)))), on("keit", remove(r2).then(on("lich ig", remove(r2))))),
		longest(on("'s 'sch '", remove(anywhere).when(hasTwoLetters))),
	}

	german = &Language{steps: germanSteps, respell: func(text string) string { return germanPlain.Replace(markGerman(text)) }, stem: func(w *word) {
		w.text = markGerman(w.text)
		if germanVowels.markRegions(w); skip(w.text, 2) == len(w.text) {
			w.starts[r1], w.starts[r2] = len(w.text), len(w.text)
		}
		w.starts[r1] = max(w.starts[r1], skip(w.text, 3))
		for _, s := range germanSteps {
			s.apply(w, anywhere)
		}
		w.text = germanPlain.Replace(w.text)
	}}
)

func markGerman(text string) string {
	return germanLetters.Replace(germanVowels.markConsonants(text, "uy"))
}

func notAfterE(before string) bool { return !endsIn(before, "e") }

// scandinavian applies each step within r1, which leaves at least three letters before it. In a language
// with apostrophes, one that is in the word starts r1 and is dropped from the stem's end.
func scandinavian(v vowels, apostrophes bool, steps ...step) *Language {
	return &Language{steps: steps, stem: func(w *word) {
		start := v.nextRegion(w.text, 0)
		if i := strings.IndexByte(w.text, '\''); apostrophes && i >= 0 {
			start = i + 1
		}
		if skip(w.text, 2) == len(w.text) {
			return
		}
		w.starts[r1] = max(start, skip(w.text, 3))
		for _, s := range steps {
			s.apply(w, r1)
		}
		if apostrophes {
			w.text = strings.TrimSuffix(w.text, "'")
		}
	}}
}

const swedishVowels vowels = "aeiouyäåö"

var swedish = scandinavian(swedishVowels, false,
	longest(
		on(`a arna erna heterna orna ad e ade ande arne are aste en anden aren heten ern ar er heter or as arnas ernas ornas
			es ades andes ens arens hetens erns at andet het ast`, remove(r1)),
		on("s", action(removeSwedishEts).or(remove(r1).after("bcdfghjklmnoprtvy"))), on("et", remove(r1).when(takesSwedishEt))),
	on("dd gd nn dt gt kt tt", removeLetter),
	longest(on("lig ig els", remove(r1)), on("öst", replace(r1, "ös").after("iklnprtuv")), on("fullt", removeLetter)))

var notBeforeSwedishEt = strings.Fields("h iet uit fab cit dit alit ilit mit nit pit rit sit tit ivit kvit xit kom rak pak stak")

func takesSwedishEt(before string) bool {
	rest := withoutLast(before)
	return swedishVowels.consonantEnds(before) && swedishVowels.ends(rest) && hasTwoLetters(rest) && !endsWith(before, notBeforeSwedishEt...)
}

func removeSwedishEts(w *word, at int) bool {
	before, ok := strings.CutSuffix(w.text[:at], "et")
	return ok && takesSwedishEt(before) && remove(anywhere)(w, len(before))
}

const norwegianVowels vowels = "aeêioòóôuyæåø"

var norwegian = scandinavian(norwegianVowels, true,
	longest(
		on("a e ede ande ende ane ene hetene en heten ar er heter as es edes endes enes hetenes ens hetens ets et het ast", remove(r1)),
		on("ers", remove(r1).when(func(before string) bool {
			return endsWith(before, "giv", "hav", "skap") || !endsWith(before, "amm", "ast", "ind", "kap", "kk", "lt", "nk", "omm", "pp", "v", "øst")
		})),
		on("s", remove(r1).when(func(before string) bool {
			rest := withoutLast(before)
			return endsIn(before, "bcdfghjlmnoptvyz") || endsIn(before, "r") && notAfterE(rest) || endsIn(before, "k") && norwegianVowels.consonantEnds(rest)
		})),
		on("erte ert", replace(r1, "er"))),
	on("dt vt", removeLetter),
	longest(on("leg eleg ig eig lig elig els lov elov slov hetslov", remove(r1))))

var (
	danishPairs = on("gd dt gt kt", removeLetter)

	danish = scandinavian("aeiouyæåø", true,
		longest(
			on(`hed ethed ered e erede ende erende ene erne ere en heden eren er heder erer heds es endes erendes enes ernes eres
				ens hedens erens ers ets erets et eret`, remove(r1)),
			on("s", remove(r1).after("abcdfghjklmnoprtvyzå'"))),
		danishPairs,
		// The "st" of "igst" goes even where it starts before r1.
		on("t", remove(anywhere).when(func(before string) bool { return endsWith(before, "igs") }).then(on("s", remove(anywhere)))),
		longest(
			on("ig lig elig els", func(w *word, at int) bool { return remove(r1)(w, at) && danishPairs.apply(w, r1) }),
			on("løst", removeLetter)),
		on("b d f g k l m n p r s t", func(w *word, at int) bool { return w.text[at-1] == w.text[at] && removeLetter(w, at) }))
)
