package fulltext

import (
	"strings"
	"sync/atomic"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// class is a character's part in forming terms.
type class uint8

const (
	separator class = iota
	letter          // or digit, of a script that puts spaces between words
	unspaced        // of a script that does not, or that joins particles to its words
	mark            // belongs to the character before it
	ignorable       // an accent or an invisible character, which neither counts nor separates
	emoji           // a term by itself
)

type character struct {
	class class
	// folded is the spelling by which it is compared.
	folded string
}

const blockSize = 256

// blocks is filled as scripts are met, since describing all of Unicode would slow the server's start.
var blocks [(unicode.MaxRune + 1) / blockSize]atomic.Pointer[[blockSize]character]

func lookUp(r rune) *character {
	slot := &blocks[r/blockSize]
	block := slot.Load()
	if block == nil {
		block = new([blockSize]character)
		for i := range block {
			block[i] = describe(r - r%blockSize + rune(i))
		}
		slot.Store(block)
	}
	return &block[r%blockSize]
}

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Bopomofo, unicode.Yi,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

func describe(r rune) character {
	const prolongedSound, zeroWidthSpace = 'ー', '\u200b'
	switch {
	case r == zeroWidthSpace:
		return character{class: separator}
	case isAccent(r), unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		return character{class: ignorable}
	case unicode.IsMark(r):
		return character{mark, string(r)}
	case unicode.Is(unicode.So, r) && (r >= 0x2600 && r <= 0x27bf || r >= 0x1f300):
		return character{emoji, string(r)}
	case !unicode.IsLetter(r) && !unicode.IsNumber(r):
		return character{class: separator}
	case r == prolongedSound, unicode.In(r, unspacedScripts...):
		return character{unspaced, string(r)}
	default:
		return character{letter, fold(r)}
	}
}

// isAccent picks the marks that people leave out when they type: diacritics, Hebrew points, and Arabic
// vowel signs and tatweel. The vowel signs of Indic scripts and Thai are part of the spelling.
func isAccent(r rune) bool {
	const tatweel = 0x640
	inBlock := r >= 0x300 && r <= 0x36f || r >= 0x591 && r <= 0x6ff || r >= 0x1dc0 && r <= 0x1dff || r >= 0x20d0 && r <= 0x20ff
	return r == tatweel || inBlock && unicode.IsMark(r)
}

// plainLetters respells the letters whose plain form Unicode's decompositions do not give.
var plainLetters = strings.NewReplacer(
	"æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ð", "d", "ħ", "h", "ı", "i", "þ", "th", "ё", "е")

// fold removes case, and the accents of Latin and Greek letters. Elsewhere (й) a mark makes another letter.
func fold(r rune) string {
	folded := cases.Fold().String(string(r))
	if unicode.In(r, unicode.Latin, unicode.Greek) {
		folded = strings.Map(func(part rune) rune {
			if isAccent(part) {
				return -1
			}
			return part
		}, norm.NFD.String(folded))
	}
	return plainLetters.Replace(folded)
}

func hasClass(text string, c class) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return lookUp(r).class == c })
}
