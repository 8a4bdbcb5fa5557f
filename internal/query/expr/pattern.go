package expr

import (
	"io"
	"regexp"
	resyntax "regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

const (
	// maxPatternSize bounds a regular expression, whose memory and cost for each row grow with its size.
	maxPatternSize = 16 << 10
	// patternPerTerm is the size of a pattern that takes about as much memory as a term.
	patternPerTerm = 16
	// classSize is the size of a pattern that takes about as much as the table of a Unicode class.
	classSize = 64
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
		pieces, expression := splitPattern(args[1].constant.text, escape)
		switch {
		case pieces == nil && ignoreCase:
			return matchesRegexp(a, "(?i)"+expression)
		case pieces == nil:
			return matchesRegexp(a, expression)
		default:
			return matchesPieces(a, pieces, ignoreCase), nil
		}
	}
}

// matchesPieces tests a against the text between a pattern's % signs. It may change pieces.
func matchesPieces(a *node, pieces []string, ignoreCase bool) *node {
	if !ignoreCase {
		n := map1(boolType, a, func(_ *frame, x string) (uint8, bool) { return columnar.Bit(matchPieces(x, pieces)), true })
		return patterned(n, a, pieces, false)
	}
	for i, piece := range pieces {
		pieces[i] = string(appendFolded(nil, piece))
	}
	return patterned(map1(boolType, a, func(f *frame, x string) (uint8, bool) {
		used := len(f.bytes)
		matches := f.reserveText(len(x)) && matchPieces(f.folded(x), pieces)
		f.bytes = f.bytes[:used]
		return columnar.Bit(matches), true
	}), a, pieces, true)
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

func regexpLike(args []*node) (*node, error) {
	expression := args[1].constant.text
	if len(args) > 2 && args[2].constant.text != "" {
		flags := args[2].constant.text
		if strings.Trim(flags, "imsU") != "" {
			return nil, unsupported("the set of flags %s", excerpt(flags)).suggest("the flags are i, m, s and U")
		}
		expression = "(?" + flags + ")" + expression
	}
	return matchesRegexp(args[0], expression)
}

// regexpMatch is false for null text, as in Lance, where it stands for "the list of matches is not null".
func regexpMatch(args []*node) (*node, error) {
	matches, err := regexpLike(args)
	if err != nil {
		return nil, err
	}
	definitely := isTrue(matches)
	definitely.weight = matches.weight
	return definitely, nil
}

func matchesRegexp(a *node, expression string) (*node, error) {
	tooLong := overLimit("the pattern, with its repeats spelled out, is longer than %d characters", maxPatternSize)
	if len(expression) > maxPatternSize {
		return nil, tooLong
	}
	widened, size := unicodeClasses(expression), 0
	if tree, err := resyntax.Parse(widened, resyntax.Perl); err == nil {
		if size = patternSize(tree); size > maxPatternSize {
			return nil, tooLong
		}
		size += classSize * strings.Count(strings.ToLower(widened), `\p`)
	}
	compiled, err := regexp.Compile(widened)
	if err != nil {
		return nil, badInput("%s is not a regular expression: %.80s", excerpt(expression), strings.TrimPrefix(err.Error(), "error parsing regexp: ")).
			suggest("the syntax is RE2's, which has no look-around or backreferences")
	}
	prefix, _ := compiled.LiteralPrefix()
	n := map1(boolType, a, func(f *frame, x string) (uint8, bool) {
		switch {
		case f.stopped():
			return 0, true
		case len(x) <= uninterruptedSteps/size:
			return columnar.Bit(compiled.MatchString(x)), true
		default:
			// A reader cannot be searched for the prefix, which is what makes most patterns fast.
			return columnar.Bit(strings.Contains(x, prefix) && compiled.MatchReader(&stoppableText{f: f, rest: x})), true
		}
	})
	n.weight = size / patternPerTerm
	return n, nil
}

// uninterruptedSteps bounds a match that cannot be stopped. A match takes up to the text's length times the pattern's size.
const uninterruptedSteps = 4 << 20

// stoppableText is text that ends early if the frame's request is stopped.
type stoppableText struct {
	f     *frame
	rest  string
	runes int
}

func (t *stoppableText) ReadRune() (rune, int, error) {
	const runesPerCheck = uninterruptedSteps / maxPatternSize
	if t.runes++; t.rest == "" || t.runes%runesPerCheck == 0 && t.f.stopped() {
		t.rest = ""
		return 0, 0, io.EOF
	}
	r, width := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[width:]
	return r, width, nil
}

// patternSize is about the number of instructions that a pattern compiles to.
func patternSize(tree *resyntax.Regexp) int {
	size := 1
	if tree.Op == resyntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += patternSize(sub) * max(tree.Min, tree.Max, 1)
	}
	return size
}

var classes = map[byte]string{'d': `\p{Nd}`, 'w': `\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}`, 's': `\t-\r\x{85}\p{Z}`}

// unicodeClasses spells out \d, \w and \s, which in Lance cover all of Unicode and in Go only ASCII.
func unicodeClasses(expression string) string {
	var out strings.Builder
	inClass := false
	for i := 0; i < len(expression); i++ {
		c := expression[i]
		if c != '\\' || i+1 == len(expression) {
			posix := inClass && c == ']' && expression[i-1] == ':' && strings.Contains(expression[:i], "[:")
			literal := inClass && (strings.HasSuffix(expression[:i], "[") || strings.HasSuffix(expression[:i], "[^")) && !strings.HasSuffix(expression[:i], `\[`)
			inClass = c == '[' || inClass && (c != ']' || posix || literal)
			out.WriteByte(c)
			continue
		}
		i++
		letter := expression[i]
		switch members := classes[letter|0x20]; {
		case members == "" || inClass && letter < 'a':
			out.WriteString(expression[i-1 : i+1])
		case inClass:
			out.WriteString(members)
		case letter < 'a':
			out.WriteString("[^" + members + "]")
		default:
			out.WriteString("[" + members + "]")
		}
	}
	return out.String()
}
