package expr

import (
	"math"
	"strings"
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
			if isASCII(x) {
				return f.keep(appendShifted(f.bytes, x, first)), true
			}
			if f.caser == nil {
				f.caser = casers{'A': cases.Lower(language.Und), 'a': cases.Upper(language.Und)}
			}
			extended, _, err := transform.Append(f.caser[first], f.bytes, bytesOf(x))
			return f.keep(extended), f.require(err == nil, err)
		}), nil
	}
}

// bytesOf is x without a copy, for a callee that only reads it.
func bytesOf(x string) []byte { return unsafe.Slice(unsafe.StringData(x), len(x)) }

func length(args []*node) (*node, error) {
	switch a := args[0]; a.Kind {
	case columnar.Text:
		return map1(intType, a, func(_ *frame, x string) (int64, bool) { return int64(utf8.RuneCountInString(x)), true }), nil
	case columnar.List, columnar.Map:
		return listLength(args)
	default:
		return byteLength(args)
	}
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
		return patterned(n, args[0], pieces, false), nil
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
	rest := map2(textType, args[0], args[1], func(_ *frame, x string, start int64) (string, bool) {
		return x[runeOffset(x, max(start, 1)-1):], true
	})
	if len(args) == 2 {
		return rest, nil
	}
	if args[1].constant == nil {
		return nil, unsupported("substr with a length and a start that is not a constant").suggest("write left(substr(text, start), length)")
	}
	unused := min(max(args[1].asInt(), -math.MaxInt64)-1, 0)
	return leftOf([]*node{rest, map1(intType, args[2], func(f *frame, n int64) (int64, bool) {
		return max(n+unused, 0), f.require(n >= 0, errNegativeLength)
	})})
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

func replace(args []*node) (*node, error) {
	old, replacement := args[1].constant.text, args[2].constant.text
	return map1(textType, args[0], func(f *frame, x string) (string, bool) {
		count := strings.Count(x, old)
		if count == 0 || old == "" {
			return x, true
		}
		if !f.hasRoom(len(x) + count*len(replacement)) {
			return "", false
		}
		extended := f.bytes
		for range count {
			before, after, _ := strings.Cut(x, old)
			extended, x = append(append(extended, before...), replacement...), after
		}
		return f.keep(append(extended, x...)), true
	}), nil
}

func splitPart(args []*node) (*node, error) {
	separator, wanted := args[1].constant.text, args[2].asInt()
	if wanted == 0 || separator == "" {
		return nil, badInput("split_part needs a separator, and a part other than 0").suggest("parts count from 1, or back from -1")
	}
	return map1(textType, args[0], func(_ *frame, x string) (string, bool) {
		n := wanted
		if n < 0 {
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

// joined is ||, which is null if either side is.
func joined(args []*node) (*node, error) {
	a, b := toText(args[0]), toText(args[1])
	if a == nil || b == nil || args[0].Kind == columnar.Bool && args[1].Kind == columnar.Bool {
		return nil, badInput("cannot join %s and %s as text", describe(args[0]), describe(args[1])).suggest("to join conditions, write OR")
	}
	return map2(textType, a, b, func(f *frame, x, y string) (string, bool) {
		if !f.hasRoom(len(x) + len(y)) {
			return "", false
		}
		return f.keep(append(append(f.bytes, x...), y...)), true
	}), nil
}

// concat reads a null as empty text.
func concat(args []*node) (*node, error) {
	if len(args) > maxChain {
		return nil, overLimit("concat has more than %d arguments", maxChain)
	}
	var all *node
	for _, arg := range args {
		text := toText(arg)
		if text == nil {
			return nil, badInput("concat cannot write %s as text", describe(arg)).suggest("%s", usage(arg))
		}
		if text = choose(textType, []branch{{value: text}, {value: textValue("")}}); all == nil {
			all = text
			continue
		}
		var err error
		if all, err = joined([]*node{all, text}); err != nil {
			return nil, err
		}
	}
	return all, nil
}
