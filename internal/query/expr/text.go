package expr

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// casers holds a frame's case mappers, which have state, by the first letter that they change.
type casers map[byte]transform.Transformer

// changeCase builds lower (first is 'A') and upper (first is 'a'), with Unicode's full mappings: ß becomes SS.
func changeCase(first byte) builder {
	return func(args []*node) (*node, error) {
		return map1(textType, args[0], func(f *frame, x string) (string, bool) {
			if !f.hasRoom(len(x)) {
				return "", false
			}
			return f.keep(f.appendCased(f.bytes, x, first)), true
		}), nil
	}
}

func (f *frame) appendCased(dst []byte, x string, first byte) []byte {
	if isASCII(x) {
		return appendShifted(dst, x, first)
	}
	if f.caser == nil {
		f.caser = casers{'A': cases.Lower(language.Und), 'a': cases.Upper(language.Und)}
	}
	dst, _, err := transform.Append(f.caser[first], dst, bytesOf(x))
	f.fail(err)
	return dst
}

// bytesOf is x without a copy, for a callee that only reads it.
func bytesOf(x string) []byte { return unsafe.Slice(unsafe.StringData(x), len(x)) }

func length(args []*node) (*node, error) {
	switch a := args[0]; a.Kind {
	case columnar.Text:
		return map1(intType, a, func(_ *frame, x string) (int64, bool) { return int64(utf8.RuneCountInString(x)), true }), nil
	case columnar.List, columnar.Map:
		return listLength(args)
	case columnar.Binary:
		return byteLength(args)
	default:
		return length([]*node{toText(a)})
	}
}

func bitLength(args []*node) (*node, error) {
	bytes, _ := byteLength(args)
	return arithmetic("*", bytes, integer(8))
}

func byteLength(args []*node) (*node, error) {
	switch a := args[0]; {
	case a.Kind == columnar.Blob:
		return map1(intType, a, func(_ *frame, size int64) (int64, bool) { return size, size >= 0 }), nil
	case a.Kind == columnar.Binary && a.use != nil:
		return sizes(a), nil
	}
	return map1(intType, args[0], func(_ *frame, x string) (int64, bool) { return int64(len(x)), true }), nil
}

// textTest builds a function that is LIKE for its second argument between before and after, each % or nothing.
func textTest(fn func(x, part string) bool, before, after string) builder {
	return func(args []*node) (*node, error) {
		n := map2(boolType, args[0], args[1], func(_ *frame, x, part string) (uint8, bool) { return columnar.Bit(fn(x, part)), true })
		if args[1].constant == nil {
			return n, nil
		}
		pieces := make([]string, len(before)+1+len(after))
		pieces[len(before)] = args[1].constant.text
		return patterned(n, args[0], pieces, false), checkPatternWidth(args[0], pieces)
	}
}

func textPosition(args []*node) (*node, error) {
	return map2(intType, args[0], args[1], func(_ *frame, x, part string) (int64, bool) {
		if before, _, found := strings.Cut(x, part); found {
			return int64(utf8.RuneCountInString(before)) + 1, true
		}
		return 0, true
	}), nil
}

// runeOffset is where x's first n characters end. A negative n counts back from the end.
func runeOffset(x string, n int64) int {
	if n < 0 {
		n = max(n+int64(utf8.RuneCountInString(x)), 0)
	}
	for i := range x {
		if n--; n < 0 {
			return i
		}
	}
	return len(x)
}

func leftOf(args []*node) (*node, error) {
	return map2(textType, args[0], args[1], func(_ *frame, x string, n int64) (string, bool) { return x[:runeOffset(x, n)], true }), nil
}

func rightOf(args []*node) (*node, error) {
	return map2(textType, args[0], args[1], func(_ *frame, x string, n int64) (string, bool) {
		if n == 0 {
			return "", true
		}
		return x[runeOffset(x, -max(n, -math.MaxInt64)):], true
	}), nil
}

var errNegativeLength = badInput("substr was given a negative length").suggest("write substr(text, start, length), counting from 1")

// substring counts from 1. A start before the text uses up some of the length.
func substring(args []*node) (*node, error) {
	return mapRows(textType, args, func(r *row) (string, bool) {
		start := r.int(1)
		rest := r.text(0)[runeOffset(r.text(0), max(start, 1)-1):]
		if len(args) == 2 {
			return rest, true
		}
		unused := min(max(start, -math.MaxInt64)-1, 0)
		return rest[:runeOffset(rest, max(max(r.int(2), 0)+unused, 0))], r.require(r.int(2) >= 0, errNegativeLength)
	}), nil
}

// trimmed builds trim, ltrim or rtrim from the function of package strings that takes a predicate.
func trimmed(fn func(x string, cut func(rune) bool) string) builder {
	return func(args []*node) (*node, error) {
		args = append(args, textValue(" "))
		return map2(textType, args[0], args[1], func(_ *frame, x, cutset string) (string, bool) {
			const shortCutset = 64
			if len(cutset) <= shortCutset {
				return fn(x, func(r rune) bool { return strings.ContainsRune(cutset, r) }), true
			}
			members := map[rune]bool{} // searching the cutset for each character would take quadratic time
			for _, r := range cutset {
				members[r] = true
			}
			return fn(x, func(r rune) bool { return members[r] }), true
		}), nil
	}
}

var errPartZero = badInput("split_part was asked for part 0").suggest("parts count from 1, or back from -1")

func splitPart(args []*node) (*node, error) {
	if args[2].constant != nil && args[2].asInt() == 0 {
		return nil, errPartZero
	}
	return mapRows(textType, args, func(r *row) (string, bool) {
		x, separator, n := r.text(0), r.text(1), r.int(2)
		switch {
		case !r.require(n != 0, errPartZero):
			return "", false
		case separator == "" && (n == 1 || n == -1):
			return x, true
		case separator == "":
			return "", true
		case n < 0:
			n += int64(strings.Count(x, separator)) + 2
		}
		for part := range strings.SplitSeq(x, separator) {
			if n--; n == 0 {
				return part, true
			}
		}
		return "", true
	}), nil
}

// beforeSeparator is substr_index: the text before the nth separator, or after the nth from the end if n is negative.
func beforeSeparator(args []*node) (*node, error) {
	return mapRows(textType, args, func(r *row) (string, bool) {
		x, separator, n := r.text(0), r.text(1), r.int(2)
		if separator == "" || n == 0 {
			return "", true
		}
		for start, end := 0, len(x); ; {
			if n > 0 {
				at := strings.Index(x[start:], separator)
				if n--; at < 0 {
					return x, true
				} else if start += at + len(separator); n == 0 {
					return x[:start-len(separator)], true
				}
			} else if end = strings.LastIndex(x[:end], separator); end < 0 {
				return x, true
			} else if n++; n == 0 {
				return x[end+len(separator):], true
			}
		}
	}), nil
}

func findInSet(args []*node) (*node, error) {
	return map2(intType, args[0], args[1], func(_ *frame, x, list string) (place int64, _ bool) {
		for item := range strings.SplitSeq(list, ",") {
			if place++; item == x {
				return place, true
			}
		}
		return 0, true
	}), nil
}

func firstCodePoint(args []*node) (*node, error) {
	return map1(intType, args[0], func(_ *frame, x string) (int64, bool) {
		for _, r := range x {
			return int64(r), true
		}
		return 0, true
	}), nil
}

// isAlphanumeric is what Lance takes a word to be made of.
func isAlphanumeric(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsNumber(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Other_Alphabetic, r)
}

// containsTokens is true if each word of the second argument is a whole word of the first, in the same letter case.
func containsTokens(args []*node) (*node, error) {
	return mapRows(boolType, args, func(r *row) (uint8, bool) {
		for word := range strings.FieldsFuncSeq(r.text(1), func(r rune) bool { return !isAlphanumeric(r) }) {
			if !r.spend(len(r.text(0))) || !containsWord(r.text(0), word) {
				return 0, true
			}
		}
		return 1, true
	}), nil
}

func containsWord(text, word string) bool {
	for {
		at := indexOf(text, word)
		if at < 0 {
			return false
		}
		before, _ := utf8.DecodeLastRuneInString(text[:at])
		rest := strings.TrimLeftFunc(text[at+len(word):], isAlphanumeric)
		if !isAlphanumeric(before) && len(rest) == len(text)-at-len(word) {
			return true
		}
		text = rest
	}
}

// levenshtein counts the characters to insert, delete or change. It keeps one row of the table of distances.
func levenshtein(args []*node) (*node, error) {
	return mapRows(intType, args, func(r *row) (int64, bool) {
		long, short := r.text(0), r.text(1)
		if len(long) < len(short) {
			long, short = short, long
		}
		if !r.hasRoomFor(int64(len(short)), 8) {
			return 0, false
		}
		distances := columnar.Resize(&r.orders[0], utf8.RuneCountInString(short)+1)
		for j := range distances {
			distances[j] = j
		}
		for _, a := range long {
			if !r.spend(len(distances)) {
				break
			}
			diagonal, j := distances[0], 0
			distances[0]++
			for _, b := range short {
				j++
				diagonal, distances[j] = distances[j], min(distances[j]+1, distances[j-1]+1, diagonal+int(columnar.Bit(a != b)))
			}
		}
		return int64(distances[len(distances)-1]), true
	}), nil
}
