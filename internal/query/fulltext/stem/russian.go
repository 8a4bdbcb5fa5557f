package stem

import "strings"

const russianVowels vowels = "аеиоуыэюя"

var (
	removeAfterA = remove(rv).after("ая").behind(rv)

	russianGerunds    = longest(on("в вши вшись", removeAfterA), on("ив ивши ившись ыв ывши ывшись", remove(rv)))
	russianReflexives = on("ся сь", remove(rv))
	russianAdjectives = longest(on("ее ие ые ое ими ыми ей ий ый ой ем им ым ом его ого ему ому их ых ую юю ая яя ою ею",
		remove(rv).then(on("ем нн вш ющ щ", removeAfterA), on("ивш ывш ующ", remove(rv)))))
	russianVerbs = longest(
		on("ла на ете йте ли й л ем н ло но ет ют ны ть ешь нно", removeAfterA),
		on("ила ыла ена ейте уйте ите или ыли ей уй ил ыл им ым ен ило ыло ено ят ует уют ит ыт ены ить ыть ишь ую ю", remove(rv)))
	russianNouns = longest(on("а ев ов ие ье е иями ями ами еи ии и ией ей ой ий й иям ям ием ем ам ом о у ах иях ях ы ь ию ью ю ия ья я", remove(rv)))

	russianDoubleN   = on("н", remove(rv).after("н").behind(rv))
	russianLastSteps = []step{
		on("и", remove(rv)),
		on("ост ость", remove(r2)),
		longest(on("ейш ейше", remove(rv).then(russianDoubleN)), russianDoubleN, on("ь", remove(rv))),
	}

	russian = &Language{
		stem: stemRussian, respell: withoutYo,
		steps: append([]step{russianGerunds, russianReflexives, russianAdjectives, russianVerbs, russianNouns}, russianLastSteps...),
	}
)

func withoutYo(text string) string { return strings.ReplaceAll(text, "ё", "е") }

func stemRussian(w *word) {
	w.text = withoutYo(w.text)
	russianVowels.markRegions(w)
	w.starts[rv] = russianVowels.past(w.text, 0, true)
	if !russianGerunds.apply(w, rv) {
		russianReflexives.apply(w, rv)
		if !russianAdjectives.apply(w, rv) && !russianVerbs.apply(w, rv) {
			russianNouns.apply(w, rv)
		}
	}
	for _, s := range russianLastSteps {
		s.apply(w, rv)
	}
}
