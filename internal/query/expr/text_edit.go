package expr

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// joinable gives values as text, or as bytes if any is binary.
func joinable(args []*node) (columnar.Type, []*node, error) {
	t, parts := textType, make([]*node, len(args))
	for i, arg := range args {
		switch parts[i] = toText(asDeclaredFloat(arg)); {
		case parts[i] != nil:
		case arg.Kind == columnar.Binary:
			t, parts[i] = binaryType, arg
		default:
			return t, nil, badInput("cannot join %s as text", describe(arg)).suggest("%s", usage(arg))
		}
	}
	return t, parts, nil
}

// joined is ||, which is null if either side is.
func joined(args []*node) (*node, error) {
	if args[0].Kind == columnar.Bool && args[1].Kind == columnar.Bool {
		return nil, badInput("cannot join two conditions as text").suggest("to join conditions, write OR")
	}
	t, parts, err := joinable(args)
	if err != nil {
		return nil, err
	}
	return map2(t, parts[0], parts[1], func(f *frame, x, y string) (string, bool) { return f.keep(f.appendText(f.bytes, x, y)), true }), nil
}

func concat(args []*node) (*node, error) { return concatWith(append([]*node{textValue("")}, args...)) }

// concatWith puts its first argument between the others, and leaves out those that are null.
func concatWith(args []*node) (*node, error) {
	t, parts, err := joinable(args)
	if err != nil {
		return nil, err
	}
	return mapRows(t, parts, func(r *row) (string, bool) {
		if r.isNull(0) {
			return "", false
		}
		text, separator := r.bytes, ""
		for k := 1; k < len(parts); k++ {
			if !r.isNull(k) {
				text, separator = r.appendText(text, separator, r.text(k)), r.text(0)
			}
		}
		return r.keep(text), true
	}, anyArgument), nil
}

func replace(args []*node) (*node, error) {
	return mapRows(textType, args, func(r *row) (string, bool) {
		x, old, replacement := r.text(0), r.text(1), r.text(2)
		count := strings.Count(x, old)
		if count == 0 || old == "" {
			return x, true
		}
		if !r.hasRoom(len(x) + count*len(replacement)) {
			return "", false
		}
		text := r.bytes
		for range count {
			before, after, _ := strings.Cut(x, old)
			text, x = append(append(text, before...), replacement...), after
		}
		return r.keep(append(text, x...)), true
	}), nil
}

// appendRepeated appends x count times to text, which extends f.bytes, if there is room.
func (f *frame) appendRepeated(text []byte, x string, count int64) []byte {
	if count <= 0 || x == "" || !f.hasRoomFor(count, len(x)) || !f.hasRoom(len(text)-len(f.bytes)+int(count)*len(x)) {
		return text
	}
	start, size := len(text), int(count)*len(x)
	text = append(slices.Grow(text, size), x...)
	for f.spend(len(text)-start) && len(text)-start < size {
		text = append(text, text[start:min(len(text), 2*start+size-len(text))]...)
	}
	return text
}

func repeated(args []*node) (*node, error) {
	return mapRows(textType, args, func(r *row) (string, bool) { return r.keep(r.appendRepeated(r.bytes, r.text(0), r.int(1))), true }), nil
}

// padded builds lpad and rpad, which also cut text that is too long.
func padded(before bool) builder {
	return func(args []*node) (*node, error) {
		if args[0].IsNumber() {
			args[0] = toText(args[0])
		}
		return mapRows(textType, append(args, textValue(" "))[:3], func(r *row) (string, bool) {
			x, width, fill := r.text(0), max(r.int(1), 0), r.text(2)
			missing, fillLength := width-int64(utf8.RuneCountInString(x)), int64(utf8.RuneCountInString(fill))
			if missing <= 0 || fill == "" {
				return x[:runeOffset(x, width)], true
			}
			start, end := x, ""
			if before {
				start, end = end, start
			}
			text := r.appendRepeated(r.appendText(r.bytes, start), fill, missing/fillLength)
			return r.keep(r.appendText(text, fill[:runeOffset(fill, missing%fillLength)], end)), true
		}), nil
	}
}

// overlay replaces as many characters as it inserts, unless a fourth argument says how many.
func overlay(args []*node) (*node, error) {
	return mapRows(textType, args, func(r *row) (string, bool) {
		x, inserted := r.text(0), r.text(1)
		const far = 1 << 40 // beyond any text, and safe to add
		count, kept := int64(utf8.RuneCountInString(inserted)), min(max(r.int(2), 1), far)-1
		if len(args) > 3 {
			count = min(r.int(3), far)
		}
		text := r.appendText(r.bytes, x[:runeOffset(x, kept)], inserted, x[runeOffset(x, max(kept+count, 0)):])
		return r.keep(text), r.require(r.int(2) >= 1, errStartBeforeFirst)
	}), nil
}

// rewritten applies a kernel that appends about as many bytes as its argument has.
func rewritten(a *node, rewrite func(f *frame, dst []byte, x string) []byte) *node {
	return mapRows(textType, []*node{a}, func(r *row) (string, bool) {
		x := r.text(0)
		if !r.hasRoom(len(x)) {
			return "", false
		}
		return r.keep(rewrite(r.frame, r.bytes, x)), true
	})
}

func reversed(args []*node) (*node, error) {
	if args[0].IsNumber() {
		args[0] = toText(args[0])
	}
	return rewritten(args[0], func(_ *frame, dst []byte, x string) []byte {
		for x != "" {
			_, width := utf8.DecodeLastRuneInString(x)
			dst, x = append(dst, x[len(x)-width:]...), x[:len(x)-width]
		}
		return dst
	}), nil
}

// capitalized is initcap. It maps each character by itself, so a last sigma does not take its final form.
func capitalized(args []*node) (*node, error) {
	return rewritten(args[0], func(f *frame, dst []byte, x string) []byte {
		for changed := byte('a'); x != "" && f.spend(1); {
			c, width := utf8.DecodeRuneInString(x)
			dst, x = f.appendCased(dst, x[:width], changed), x[width:]
			if changed = 'a'; isAlphanumeric(c) {
				changed = 'A'
			}
		}
		return dst
	}), nil
}

// translate replaces each character of its second argument by that of its third, or drops it if the third is shorter.
func translate(args []*node) (*node, error) {
	const dropped = -1
	to, replacements := []rune(args[2].constant.text), map[rune]rune{}
	for i, c := range []rune(args[1].constant.text) {
		if _, known := replacements[c]; !known {
			if replacements[c] = dropped; i < len(to) {
				replacements[c] = to[i]
			}
		}
	}
	n := rewritten(args[0], func(_ *frame, dst []byte, x string) []byte {
		for _, c := range x {
			if replacement, known := replacements[c]; known {
				c = replacement
			}
			if c != dropped {
				dst = utf8.AppendRune(dst, c)
			}
		}
		return dst
	})
	n.weight += len(replacements) / patternPerTerm
	return n, nil
}

var errNoSuchCharacter = badInput("chr was given a number that is no Unicode character").suggest("give it 0 to 1114111, less the surrogates")

func character(args []*node) (*node, error) {
	return map1(textType, args[0], func(f *frame, code int64) (string, bool) {
		ok := f.require(code == int64(rune(code)) && utf8.ValidRune(rune(code)), errNoSuchCharacter)
		return f.keep(utf8.AppendRune(f.bytes, rune(code))), ok
	}), nil
}

// toHex writes a negative number in 64-bit two's complement.
func toHex(args []*node) (*node, error) {
	a, bias := args[0], int64(columnar.UintBias)
	if a.Kind != columnar.Uint {
		if a, bias = asParameter(a, "integer"), 0; a == nil {
			return nil, badInput("to_hex needs an integer, not %s", describe(args[0])).suggest("for bytes, write encode(column, 'hex')")
		}
	}
	return written(a, func(dst []byte, x int64) []byte { return strconv.AppendUint(dst, uint64(x^bias), 16) }), nil
}
