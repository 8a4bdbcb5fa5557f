package expr

import (
	"io"
	"iter"
	"regexp"
	resyntax "regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// maxPatternSize bounds a regular expression, whose memory and cost for each row grow with its size.
	maxPatternSize = 16 << 10
	// patternPerTerm is the size of a pattern that takes about as much memory as a term.
	patternPerTerm = 16
	// classSize is the size of a pattern that takes about as much as the table of a Unicode class.
	classSize = 64
)

var errLongPattern = overLimit("the pattern, with its repeats spelled out, is longer than %d characters", maxPatternSize)

// regex is a regular expression whose searches can be stopped.
type regex struct {
	*regexp.Regexp
	size   int
	prefix string
	// resumed takes any character and then the pattern as its first group, so that a search from the middle of a
	// text sees what came before. It is nil for a pattern that cannot tell.
	resumed *regexp.Regexp
}

func compileRegex(expression string) (*regex, int, error) {
	if len(expression) > maxPatternSize {
		return nil, 0, errLongPattern
	}
	re, widened := new(regex), unicodeClasses(expression)
	tree, err := resyntax.Parse(widened, resyntax.Perl)
	if err == nil {
		if re.size = max(patternSize(tree), 1); re.size > maxPatternSize {
			return nil, 0, errLongPattern
		}
		re.size += classSize * strings.Count(strings.ToLower(widened), `\p`)
		re.Regexp, err = regexp.Compile(widened)
	}
	if err == nil && looksBehind(tree) {
		re.resumed, err = regexp.Compile("(?s:.)(" + tree.String() + ")")
	}
	if err != nil {
		return nil, 0, badInput("%s is not a regular expression: %.80s", excerpt(expression), strings.TrimPrefix(err.Error(), "error parsing regexp: ")).
			suggest("the syntax is RE2's, which has no look-around or backreferences")
	}
	re.prefix, _ = re.LiteralPrefix()
	return re, re.size, nil
}

func looksBehind(tree *resyntax.Regexp) bool {
	anchors := []resyntax.Op{resyntax.OpBeginLine, resyntax.OpBeginText, resyntax.OpWordBoundary, resyntax.OpNoWordBoundary}
	return slices.Contains(anchors, tree.Op) || slices.ContainsFunc(tree.Sub, looksBehind)
}

// isShort reports whether a search of x is too quick to be worth stopping.
func (re *regex) isShort(x string) bool { return len(x) <= uninterruptedSteps/re.size }

func regexpMatcher(expression string) (matcher, int, error) {
	re, size, err := compileRegex(expression)
	return func(f *frame, x string) bool {
		if re.isShort(x) {
			return f.spend(len(x)*size) && re.MatchString(x)
		}
		// A reader cannot be searched for the prefix, which is what makes most patterns fast.
		return !f.stopped() && strings.Contains(x, re.prefix) && re.MatchReader(&stoppableText{f, x, size})
	}, size, err
}

// find gives the offsets of the first match that starts at or after start, and of its groups, or nil.
func (re *regex) find(f *frame, x string, start int) (match []int) {
	skipped := strings.Index(x[start:], re.prefix)
	if skipped < 0 || !f.spend(skipped) {
		return nil
	}
	compiled := re.Regexp
	if start += skipped; start > 0 && re.resumed != nil {
		_, width := utf8.DecodeLastRuneInString(x[:start])
		compiled, start = re.resumed, start-width
	}
	if rest := x[start:]; !re.isShort(rest) {
		match = compiled.FindReaderSubmatchIndex(&stoppableText{f, rest, re.size})
	} else if f.spend(len(rest) * re.size) {
		match = compiled.FindStringSubmatchIndex(rest)
	}
	if match != nil && compiled == re.resumed {
		match = match[2:]
	}
	for i, offset := range match {
		if offset >= 0 {
			match[i] += start
		}
	}
	return match
}

// matches yields each match in x. An empty one does not count where the last one ended.
func (re *regex) matches(f *frame, x string) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for start, lastEnd := 0, -1; start <= len(x); {
			match := re.find(f, x, start)
			if match == nil || f.err != nil || match[1] > lastEnd && !yield(match) {
				return
			}
			if start, lastEnd = match[1], match[1]; match[0] == match[1] {
				_, width := utf8.DecodeRuneInString(x[start:])
				start += max(width, 1)
			}
		}
	}
}

// uninterruptedSteps bounds a match that cannot be stopped. A match takes up to the text's length times the pattern's size.
const uninterruptedSteps = 4 << 20

// stoppableText is text that ends early if the frame's request is stopped.
type stoppableText struct {
	f    *frame
	rest string
	size int // the pattern's
}

func (t *stoppableText) ReadRune() (rune, int, error) {
	if t.rest == "" || !t.f.spend(t.size) {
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
