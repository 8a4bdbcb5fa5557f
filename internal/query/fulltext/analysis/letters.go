package analysis

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// isAlphanumeric follows Unicode's Alphabetic property, which takes in the vowel signs of many scripts.
func isAlphanumeric(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.Is(unicode.Other_Alphabetic, r)
}

func (a *Analyzer) lower(token string) string {
	if !a.settings.LowerCase {
		return token
	}
	// This is the one letter whose lower case is two characters.
	return strings.ToLower(strings.ReplaceAll(token, "İ", "i\u0307"))
}

// plainLetters spells the letters that do not decompose into ASCII.
var plainLetters = map[rune]string{
	'ß': "ss", 'ẞ': "SS", 'Æ': "AE", 'æ': "ae", 'Œ': "OE", 'œ': "oe", 'Ø': "O", 'ø': "o", 'Ł': "L", 'ł': "l", 'Đ': "D", 'đ': "d",
	'Ð': "D", 'ð': "d", 'Þ': "TH", 'þ': "th", 'Ħ': "H", 'ħ': "h", 'Ŧ': "T", 'ŧ': "t", 'Ŋ': "N", 'ŋ': "n", 'ı': "i", 'ĸ': "k",
}

// fold keeps the ASCII parts of each character, or the whole character if it has none.
func (a *Analyzer) fold(token string) string {
	if !a.settings.ASCIIFolding || !strings.ContainsFunc(token, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return token
	}
	var folded strings.Builder
	for _, r := range token {
		before := folded.Len()
		for _, part := range norm.NFKD.String(string(r)) {
			if part < utf8.RuneSelf {
				folded.WriteRune(part)
			} else {
				folded.WriteString(plainLetters[part])
			}
		}
		if folded.Len() == before {
			folded.WriteRune(r)
		}
	}
	return folded.String()
}
