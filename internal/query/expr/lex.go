package expr

import (
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken      tokenKind = iota
	wordToken               // a keyword or a bare name
	symbolToken             // an operator or punctuation
	numberToken             // as typed
	stringToken             // 'text'
	bytesToken              // X'00ff'
	backtickToken           // `name`
	quotedToken             // "name", or perhaps "text"
)

type token struct {
	kind   tokenKind
	text   string // without quotes
	key    string // a word in lower case, or a symbol; otherwise empty
	offset int
}

func (t token) String() string {
	if t.kind == endToken {
		return "the end"
	}
	return excerpt(t.text)
}

// symbols has the longest first.
var symbols = strings.Fields("!~* <=> ->> == != <> <= >= || && :: ~* !~ << >> -> @> <@ = < > + - * / % ( ) [ ] , . ; ~ ! & | ^")

var quotes = map[rune]tokenKind{'\'': stringToken, '"': quotedToken, '`': backtickToken}

func lex(sql string) ([]token, error) {
	var tokens []token
	for offset := 0; ; {
		rest, err := skipBlanks(sql[offset:])
		if offset = len(sql) - len(rest); err != nil {
			return nil, at(offset, err)
		}
		if rest == "" {
			return append(tokens, token{kind: endToken, offset: offset}), nil
		}
		t, length, err := nextToken(rest)
		if err != nil {
			return nil, at(offset, err)
		}
		t.offset = offset
		tokens = append(tokens, t)
		offset += length
	}
}

func skipBlanks(s string) (string, error) {
	for {
		switch s = strings.TrimLeftFunc(s, unicode.IsSpace); {
		case strings.HasPrefix(s, "--"):
			_, s, _ = strings.Cut(s, "\n")
		case strings.HasPrefix(s, "/*"):
			_, rest, closed := strings.Cut(s[2:], "*/")
			if !closed {
				return s, badInput("this comment never ends").suggest("close it with */")
			}
			s = rest
		default:
			return s, nil
		}
	}
}

func nextToken(s string) (token, int, error) {
	first, _ := utf8.DecodeRuneInString(s)
	switch {
	case quotes[first] != endToken:
		text, length, err := unquote(s)
		return token{kind: quotes[first], text: text}, length, err
	case strings.HasPrefix(s, "x'") || strings.HasPrefix(s, "X'"):
		digits, length, err := unquote(s[1:])
		decoded, notHex := hex.DecodeString(digits)
		if err == nil && notHex != nil {
			err = badInput("%s is not hexadecimal", excerpt(digits)).suggest("write two digits for each byte, as in X'00ff'")
		}
		return token{kind: bytesToken, text: string(decoded)}, 1 + length, err
	case strings.HasPrefix(s, "0x") && wordLength(s) > len("0x"):
		digits := s[len("0x"):wordLength(s)]
		decoded, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
		if err != nil {
			return token{}, 0, badInput("%s is not hexadecimal", excerpt(digits)).suggest("write bytes as in 0x00ff or X'00ff'")
		}
		return token{kind: bytesToken, text: string(decoded)}, wordLength(s), nil
	case isDigit(s, 0) || first == '.' && isDigit(s, 1):
		length := numberLength(s)
		if extra := wordLength(s[length:]); extra > 0 {
			return token{}, 0, badInput("%s is not a number", excerpt(s[:length+extra])).
				suggest("put text in single quotes, and a name that starts with a digit in backticks")
		}
		return token{kind: numberToken, text: s[:length]}, length, nil
	case wordLength(s) > 0:
		word := s[:wordLength(s)]
		return token{kind: wordToken, text: word, key: strings.ToLower(word)}, len(word), nil
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(s, symbol) {
			return token{kind: symbolToken, text: symbol, key: symbol}, len(symbol), nil
		}
	}
	hint := "put text in single quotes, and an unusual column name in backticks"
	if strings.ContainsRune("‘’“”", first) {
		hint = "use the straight quote ' in place of a curly one"
	}
	return token{}, 0, badInput("unexpected character %q", first).suggest("%s", hint)
}

// unquote reads up to the closing quote. A doubled quote is one quote; a backslash is an ordinary character.
func unquote(s string) (text string, length int, err error) {
	quote := s[:1]
	for length = 1; ; length++ {
		next := strings.Index(s[length:], quote)
		if next < 0 {
			return "", 0, badInput("this quote is never closed").suggest("end it with %s, and write a %[1]s inside it twice", quote)
		}
		if length += next + 1; !strings.HasPrefix(s[length:], quote) {
			return strings.ReplaceAll(s[1:length-1], quote+quote, quote), length, nil
		}
	}
}

func isDigit(s string, i int) bool { return i < len(s) && '0' <= s[i] && s[i] <= '9' }

func skipDigits(s string, i int) int {
	for isDigit(s, i) {
		i++
	}
	return i
}

// numberLength measures digits, a fraction and an exponent.
func numberLength(s string) int {
	i := skipDigits(s, 0)
	if strings.HasPrefix(s[i:], ".") {
		i = skipDigits(s, i+1)
	}
	if i < len(s) && s[i]|0x20 == 'e' {
		digits := i + 1
		if digits < len(s) && (s[digits] == '+' || s[digits] == '-') {
			digits++
		}
		if isDigit(s, digits) {
			i = skipDigits(s, digits)
		}
	}
	return i
}

func wordLength(s string) int {
	return len(s) - len(strings.TrimLeftFunc(s, func(r rune) bool {
		return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
	}))
}
