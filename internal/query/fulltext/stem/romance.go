package stem

import "strings"

// markRomanceRegions marks the regions of Italian, Portuguese and Spanish.
func (v vowels) markRomanceRegions(w *word) {
	v.markRegions(w)
	two := skip(w.text, 2)
	switch {
	case !v.ends(w.text[:two]):
		w.starts[rv] = v.past(w.text, two, true)
	case v.ends(w.text[:skip(w.text, 1)]):
		w.starts[rv] = v.past(w.text, two, false)
	default:
		w.starts[rv] = skip(w.text, 3)
	}
}

// These suffixes, and what may stand before them, are the same in the three languages.
var (
	removeWithIc  = remove(r2).then(on("ic", remove(r2)))
	removeWithAt  = remove(r2).then(on("at", remove(r2)))
	removeQuality = remove(r2).then(on("abil ic iv", remove(r2)))
)

// removePronoun removes a pronoun that is attached to one of the verb endings, if that lies in rv.
func removePronoun(verbEndings ...step) action {
	endings := longest(verbEndings...)
	return func(w *word, at int) bool {
		verb := word{w.text[:at], w.starts}
		if !endings.apply(&verb, anywhere) {
			return false
		}
		*w = verb
		return true
	}
}

func inRV(w *word, at int) bool { return at >= w.starts[rv] }

const spanishVowels vowels = "aeiouáéíóúü"

var (
	spanishPronouns = longest(on("me se sela selo selas selos la le lo las les los nos", removePronoun(
		on("iéndo", replace(rv, "iendo")), on("ándo", replace(rv, "ando")), on("ár", replace(rv, "ar")), on("ér", replace(rv, "er")),
		on("ír", replace(rv, "ir")), on("ando iendo ar er ir", inRV), on("yendo", action(inRV).after("u")))))
	spanishSuffixes = longest(
		on("anza anzas ico ica icos icas ismo ismos able ables ible ibles ista istas oso osa osos osas amiento amientos imiento imientos", remove(r2)),
		on("adora ador ación acion adoras adores aciones ante antes ancia ancias", removeWithIc),
		on("logía logías", replace(r2, "log")), on("ución ucion uciones", replace(r2, "u")), on("encia encias", replace(r2, "ente")),
		on("amente", remove(r1).then(on("iv", removeWithAt), on("os ic ad", remove(r2)))),
		on("mente", remove(r2).then(on("ante able ible", remove(r2)))),
		on("idad idades", removeQuality), on("iva ivo ivas ivos", removeWithAt))
	spanishYVerbs = longest(on("ya ye yan yen yeron yendo yo yó yas yes yais yamos", remove(rv).after("u")))
	spanishVerbs  = longest(
		on("en es éis emos", remove(rv).then(on("gu", removeLetter))),
		on(combine("ar er ir", "ían ías án ás íais ía éis íamos emos á é"), remove(rv)),
		on(`aba ada ida ía ara iera ad ed id ase iese aste iste an aban ían aran ieran asen iesen aron ieron ado ido ando iendo ió ar er ir
			as abas adas idas ías aras ieras ases ieses ís áis abais íais arais ierais aseis ieseis asteis isteis ados idos amos ábamos
			íamos imos áramos iéramos iésemos ásemos`, remove(rv)))
	spanishVowelEndings = longest(on("os a o á í ó", remove(rv)), on("e é", remove(rv).then(on("u", remove(rv).after("g")))))
	spanishPlain        = strings.NewReplacer("á", "a", "é", "e", "í", "i", "ó", "o", "ú", "u")

	spanish = &Language{steps: []step{spanishPronouns, spanishSuffixes, spanishYVerbs, spanishVerbs, spanishVowelEndings}, respell: spanishPlain.Replace, stem: func(w *word) {
		spanishVowels.markRomanceRegions(w)
		spanishPronouns.apply(w, anywhere)
		if !spanishSuffixes.apply(w, anywhere) && !spanishYVerbs.apply(w, rv) {
			spanishVerbs.apply(w, rv)
		}
		spanishVowelEndings.apply(w, anywhere)
		w.text = spanishPlain.Replace(w.text)
	}}
)

// combine joins each of some syllables to each of some others.
func combine(firsts, seconds string) string {
	var all strings.Builder
	for first := range strings.FieldsSeq(firsts) {
		for second := range strings.FieldsSeq(seconds) {
			all.WriteString(first + second + " ")
		}
	}
	return all.String()
}

const portugueseVowels vowels = "aeiouáéíóúâêô"

var (
	// A nasal vowel counts as a vowel and a consonant.
	splitNasals = strings.NewReplacer("ã", "a~", "õ", "o~")
	joinNasals  = strings.NewReplacer("a~", "ã", "o~", "õ")

	portugueseSuffixes = longest(
		on(`eza ezas ico ica icos icas ismo ismos ável ível ista istas oso osa osos osas amento amentos imento imentos adora ador aça~o
			adoras adores aço~es ante antes ância`, remove(r2)),
		on("logia logias", replace(r2, "log")), on("uça~o uço~es", replace(r2, "u")), on("ência ências", replace(r2, "ente")),
		on("amente", remove(r1).then(on("iv", removeWithAt), on("os ic ad", remove(r2)))),
		on("mente", remove(r2).then(on("ante avel ível", remove(r2)))),
		on("idade idades", removeQuality), on("iva ivo ivas ivos", removeWithAt), on("ira iras", replace(rv, "ir").after("e")))
	portugueseVerbs = longest(
		on(combine("a e i", "r ria rá ra sse ste rei riam ram rem ssem ndo ra~o rias rás ras rdes res sses stes ríeis reis ríamos remos rmos"), remove(rv)),
		on(combine("á é í", "reis sseis ramos"), remove(rv)),
		on(`ada ida ia ava ei am iam avam em ado ido as adas idas ias avas es is ais eis íeis áveis ados idos ámos amos íamos ávamos emos
			ássemos êssemos íssemos imos eu iu ou`, remove(rv)))
	portugueseSoftC        = on("i", remove(rv).after("c"))
	portugueseVowelEndings = longest(on("os a i o á í ó", remove(rv)))
	portugueseLastLetters  = longest(on("e é ê", remove(rv).then(on("u", remove(rv).after("g")), portugueseSoftC)), on("ç", replace(anywhere, "c")))

	portuguese = &Language{steps: []step{portugueseSuffixes, portugueseVerbs, portugueseVowelEndings, portugueseLastLetters}, spellings: joinNasals, stem: func(w *word) {
		w.text = splitNasals.Replace(w.text)
		portugueseVowels.markRomanceRegions(w)
		if portugueseSuffixes.apply(w, anywhere) || portugueseVerbs.apply(w, rv) {
			portugueseSoftC.apply(w, anywhere)
		} else {
			portugueseVowelEndings.apply(w, anywhere)
		}
		portugueseLastLetters.apply(w, anywhere)
		w.text = joinNasals.Replace(w.text)
	}}
)

const italianVowels vowels = "aeiouàèìòù"

var (
	italianElisions = strings.Fields("d l m s t v all dall dell gl nell quell quest sull tutt un")
	italianLetters  = strings.NewReplacer("á", "à", "é", "è", "í", "ì", "ó", "ò", "ú", "ù", "qu", "qU")
	italianPlain    = strings.NewReplacer("I", "i", "U", "u")

	italianPronouns = longest(on("ci gli la le li lo mi ne si ti vi sene "+combine("glie me te ce ve", "la le li lo ne"), removePronoun(
		on("ando endo", inRV), on("ar", replace(rv, "are")), on("er", replace(rv, "ere")), on("ir", replace(rv, "ire")))))
	italianSuffixes = longest(
		on(`anza anze ico ici ica ice iche ichi ismo ismi abile abili ibile ibili ista iste isti istà istè istì oso osi osa ose mente
			atrice atrici ante anti`, remove(r2)),
		on("azione azioni atore atori", removeWithIc), on("logia logie", replace(r2, "log")),
		on("uzione uzioni usione usioni", replace(r2, "u")), on("enza enze", replace(r2, "ente")), on("amento amenti imento imenti", remove(rv)),
		on("amente", remove(r1).then(on("iv", removeWithAt), on("os ic abil", remove(r2)))),
		on("ità", removeQuality), on("ivo ivi iva ive", remove(r2).then(on("at", removeWithIc))))
	italianVerbs = longest(
		on(combine("a e i", "mmo re rono ssero te va vamo vano vate vi vo"), remove(rv)),
		on(combine("er ir", "à ai anno ebbe ebbero ei emmo emo este esti ete ò"), remove(rv)),
		on(`ando ano asse assi assimo ata ati ato enda ende endi endo Yamo iamo isca iscano isce isci isco iscono ita iti ito ono
			uta ute uti uto ar ir`, remove(rv)))
	italianVowelEndings = on("a e i o à è ì ò", remove(rv).then(on("i", remove(rv))))
	italianHardH        = on("h", remove(rv).after("cg").behind(rv))

	italian = &Language{steps: []step{italianPronouns, italianSuffixes, italianVerbs, italianVowelEndings}, stem: func(w *word) {
		w.text = italianVowels.markConsonants(italianLetters.Replace(withoutElision(w.text, italianElisions...)), "ui")
		if italianVowels.markRomanceRegions(w); strings.HasPrefix(w.text, "divan") {
			w.starts[rv] = len("divan")
		}
		italianPronouns.apply(w, anywhere)
		if !italianSuffixes.apply(w, anywhere) {
			italianVerbs.apply(w, rv)
		}
		italianVowelEndings.apply(w, anywhere)
		italianHardH.apply(w, anywhere)
		w.text = italianPlain.Replace(w.text)
	}}
)
