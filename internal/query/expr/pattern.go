package expr

import (
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// like builds LIKE, or with ignoreCase ILIKE. A third argument replaces the backslash as the escape.
func like(ignoreCase bool) builder {
	return func(args []*node) (*node, error) {
		a, escape := args[0], '\\'
		if len(args) > 2 {
			if utf8.RuneCountInString(args[2].constant.text) != 1 {
				return nil, badInput("ESCAPE takes one character").suggest("write it as in LIKE '50!%%' ESCAPE '!'")
			}
			escape, _ = utf8.DecodeRuneInString(args[2].constant.text)
		}
		if args[1].constant != nil {
			if pieces, _ := splitPattern(args[1].constant.text, escape); pieces != nil {
				return matchesPieces(a, pieces, ignoreCase), checkPatternWidth(a, pieces)
			}
		}
		return matchesPattern(a, args[1], func(pattern string) (matcher, int, error) {
			pieces, expression := splitPattern(pattern, escape)
			if pieces != nil {
				return piecesMatcher(pieces, ignoreCase), 0, nil
			}
			if ignoreCase {
				expression = "(?i)" + expression
			}
			return regexpMatcher(expression)
		})
	}
}

// matcher tests text against one pattern.
type matcher func(f *frame, x string) bool

// compiler prepares a pattern or a format, and gives its size, as that of a regular expression is counted.
type compiler[T any] func(text string) (compiled T, size int, err error)

// compiledArgument compiles a constant now, and otherwise each row's text that differs from the last. get gives
// false if that fails. weight is what the function's node counts as.
func compiledArgument[T any](argument *node, compile compiler[T]) (get func(*frame, string) (T, bool), weight int, err error) {
	if argument.constant != nil {
		compiled, size, err := compile(argument.constant.text)
		return func(*frame, string) (T, bool) { return compiled, true }, size / patternPerTerm, err
	}
	type entry struct {
		text     string
		compiled T
	}
	var last atomic.Pointer[entry]
	return func(f *frame, text string) (compiled T, ok bool) {
		if e := last.Load(); e != nil && e.text == text {
			return e.compiled, true
		}
		if !f.require(len(text) <= maxPatternSize, errLongPattern) || f.stopped() {
			return compiled, false
		}
		text = strings.Clone(text)
		compiled, _, err := compile(text)
		if f.fail(err); err == nil {
			last.Store(&entry{text, compiled})
		}
		return compiled, err == nil
	}, 0, nil
}

func matchesPattern(a, pattern *node, compile compiler[matcher]) (*node, error) {
	get, weight, err := compiledArgument(pattern, compile)
	if err != nil {
		return nil, err
	}
	n := map2(boolType, a, pattern, func(f *frame, x, pattern string) (uint8, bool) {
		matches, ok := get(f, pattern)
		return columnar.Bit(ok && matches(f, x)), true
	})
	n.weight += weight
	return n, nil
}

// matchesPieces tests a against the text between a pattern's % signs. It may change pieces.
func matchesPieces(a *node, pieces []string, ignoreCase bool) *node {
	matches := piecesMatcher(pieces, ignoreCase)
	return patterned(map1(boolType, a, func(f *frame, x string) (uint8, bool) { return columnar.Bit(matches(f, x)), true }), a, pieces, ignoreCase)
}

// piecesMatcher folds the case of pieces in place, if it is to be ignored.
func piecesMatcher(pieces []string, ignoreCase bool) matcher {
	if !ignoreCase {
		return func(_ *frame, x string) bool { return matchPieces(x, pieces) }
	}
	for i, piece := range pieces {
		pieces[i] = string(appendFolded(nil, piece))
	}
	return func(f *frame, x string) bool {
		used := len(f.bytes)
		matches := f.reserveText(len(x)) && matchPieces(f.folded(x), pieces)
		f.bytes = f.bytes[:used]
		return matches
	}
}

// splitPattern gives the text between a pattern's % signs, or nil if it has a _, and a regular expression for it.
func splitPattern(pattern string, escape rune) (pieces []string, expression string) {
	var piece, translated strings.Builder
	escaped, hasBlank := false, false
	for i, r := range pattern {
		switch {
		case !escaped && r == escape && i+utf8.RuneLen(r) < len(pattern):
			escaped = true
		case !escaped && r == '%':
			if piece.Len() > 0 || len(pieces) == 0 {
				pieces = append(pieces, piece.String())
			}
			piece.Reset()
			translated.WriteString(".*")
		case !escaped && r == '_':
			hasBlank = true
			translated.WriteByte('.')
		default:
			escaped = false
			piece.WriteRune(r)
			translated.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	if hasBlank {
		return nil, "(?s)^" + translated.String() + "$"
	}
	return append(pieces, piece.String()), ""
}

// matchPieces reports whether x starts with the first piece, ends with the last, and has the others in between, in order.
func matchPieces(x string, pieces []string) bool {
	last := len(pieces) - 1
	if last == 0 {
		return x == pieces[0]
	}
	x, ok := strings.CutPrefix(x, pieces[0])
	for i := 1; ok && i < last; i++ {
		at := indexOf(x, pieces[i])
		if ok = at >= 0; ok {
			x = x[at+len(pieces[i]):]
		}
	}
	return ok && strings.HasSuffix(x, pieces[last])
}

// folded returns x with its case folded, or a part of that if the request is stopped meanwhile.
func (f *frame) folded(x string) string {
	const partBytes = 1 << 20
	extended := slices.Grow(f.bytes, len(x))
	for len(x) > partBytes && !f.stopped() {
		n := partBytes
		for n > partBytes-utf8.UTFMax && !utf8.RuneStart(x[n]) {
			n--
		}
		extended, x = appendFolded(extended, x[:n]), x[n:]
	}
	return f.keep(appendFolded(extended, x[:min(len(x), partBytes)]))
}

// appendFolded writes each letter as the lowest of its cases, so that texts equal but for case become equal.
func appendFolded(dst []byte, x string) []byte {
	if isASCII(x) {
		return appendShifted(dst, x, 'a')
	}
	for _, r := range x {
		lowest := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			lowest = min(lowest, other)
		}
		dst = utf8.AppendRune(dst, lowest)
	}
	return dst
}

func isASCII(x string) bool {
	var bits byte
	for i := range len(x) {
		bits |= x[i]
	}
	return bits < utf8.RuneSelf
}

// appendShifted changes the case of the 26 letters that begin at first.
func appendShifted(dst []byte, x string, first byte) []byte {
	dst = slices.Grow(dst, len(x))[:len(dst)+len(x)]
	out := dst[len(dst)-len(x):]
	for i := range out {
		out[i] = x[i] ^ columnar.Bit(x[i]-first < 26)<<5
	}
	return dst
}
