package fulltext

import (
	"strings"
	"unicode/utf8"
)

// quotes are the double quote, and what keyboards put in its place. Languages differ on which one opens.
const quotes = `"“”„‟«»＂`

// clause is a run of a query's text: some words, or a phrase.
type clause struct {
	text   string
	quoted bool
}

// parse splits a query at its quotes. A phrase that is not closed runs to the end, as it does while one types.
func parse(text string) []clause {
	if !strings.ContainsAny(text, quotes) {
		return []clause{{text: text}}
	}
	var clauses []clause
	for quoted := false; text != ""; quoted = !quoted {
		end := strings.IndexAny(text, quotes)
		if end < 0 {
			end = len(text)
		}
		if run := strings.TrimSpace(text[:end]); run != "" {
			clauses = append(clauses, clause{run, quoted})
		}
		_, size := utf8.DecodeRuneInString(text[end:])
		text = text[end+size:]
	}
	return clauses
}
