package expr

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// flagsAt gives the prefix that turns on the flags of an optional argument, less any that the function reads itself.
func flagsAt(args []*node, place int, own string) (string, error) {
	if place >= len(args) {
		return "", nil
	}
	flags := args[place].constant.text
	if own != "" {
		flags = strings.ReplaceAll(flags, own, "")
	}
	switch {
	case strings.Trim(flags, "imsU") != "":
		return "", unsupported("the set of flags %s", excerpt(flags)).suggest("the flags are i, m, s and U, and g for regexp_replace")
	case flags == "":
		return "", nil
	default:
		return "(?" + flags + ")", nil
	}
}

func regexpLike(args []*node) (*node, error) {
	flags, err := flagsAt(args, 2, "")
	if err != nil {
		return nil, err
	}
	return matchesPattern(args[0], args[1], func(expression string) (matcher, int, error) { return regexpMatcher(flags + expression) })
}

// withRegex builds a function of text and a pattern. build gets a way to the pattern of a row, which gives nil if it is wrong.
func withRegex(args []*node, flagsPlace int, ownFlag string, build func(regexAt func(*row) *regex) *node) (*node, error) {
	flags, err := flagsAt(args, flagsPlace, ownFlag)
	if err != nil {
		return nil, err
	}
	get, weight, err := compiledArgument(args[1], func(expression string) (*regex, int, error) { return compileRegex(flags + expression) })
	if err != nil {
		return nil, err
	}
	n := build(func(r *row) *regex { re, _ := get(r.frame, r.text(1)); return re })
	n.weight += weight
	return n, nil
}

// regexpMatch gives the groups that took part in the first match, or the match if the pattern has none. As a condition
// it stands for "that list is not null", and so is false for null text, as in Lance.
func regexpMatch(args []*node) (*node, error) {
	matches, err := regexpLike(args)
	if err != nil {
		return nil, err
	}
	return withRegex(args, 2, "", func(regexAt func(*row) *regex) *node {
		n := mapLists(textType, args[:2], func(r *row, w listWriter) bool {
			re, x := regexAt(r), r.text(0)
			if re == nil {
				return false
			}
			match := re.find(r.frame, x, 0)
			for i := 2 * min(re.NumSubexp(), 1); i < len(match); i += 2 {
				if match[i] >= 0 {
					w.addText(x[match[i]:match[i+1]], true)
				}
			}
			return match != nil
		})
		n.condition = isTrue(matches)
		n.weight += matches.weight
		return n
	})
}

// searchedText is a row's text from the position that its third argument gives.
func (r *row) searchedText() (rest string, ok bool) {
	x := r.text(0)
	return x[runeOffset(x, max(r.int(2), 1)-1):], r.require(r.int(2) >= 1, errStartBeforeFirst)
}

// withDefaults fills in the optional arguments after the first two.
func withDefaults(args []*node, defaults ...*node) []*node {
	return append(args[:len(args):len(args)], defaults[len(args)-2:]...)
}

func regexpCount(args []*node) (*node, error) {
	args = withDefaults(args, integer(1), textValue(""))
	return withRegex(args, 3, "", func(regexAt func(*row) *regex) *node {
		return mapRows(intType, args, func(r *row) (count int64, _ bool) {
			rest, ok := r.searchedText()
			if re := regexAt(r); re != nil && ok && r.int(2)-1 <= int64(utf8.RuneCountInString(r.text(0))) {
				for range re.matches(r.frame, rest) {
					count++
				}
			}
			return count, true
		})
	})
}

// regexpPosition is regexp_instr: where the nth match, or a group of it, starts, or 0.
func regexpPosition(args []*node) (*node, error) {
	args = withDefaults(args, integer(1), integer(1), textValue(""), integer(0))
	return withRegex(args, 4, "", func(regexAt func(*row) *regex) *node {
		return mapRows(intType, args, func(r *row) (int64, bool) {
			rest, ok := r.searchedText()
			re, n, group := regexAt(r), r.int(3), r.int(5)
			if re == nil || !ok || !r.require(n >= 1 && group >= 0, errStartBeforeFirst) || r.int(2)-1 > int64(utf8.RuneCountInString(r.text(0))) {
				return 0, true
			}
			for match := range re.matches(r.frame, rest) {
				if n--; n > 0 {
					continue
				}
				if group <= int64(re.NumSubexp()) && match[2*group] >= 0 {
					return r.int(2) + int64(utf8.RuneCountInString(rest[:match[2*group]])), true
				}
				break
			}
			return 0, true
		})
	})
}

var backslashGroup = regexp.MustCompile(`\\{1,2}(\d+)`)

// regexpReplace replaces the first match, or with the flag g every one. \1, $1 and ${name} stand for groups.
func regexpReplace(args []*node) (*node, error) {
	all := len(args) > 3 && strings.Contains(args[3].constant.text, "g")
	templateOf, _, _ := compiledArgument(args[2], func(text string) (string, int, error) {
		return backslashGroup.ReplaceAllString(text, "$${$1}"), 0, nil
	})
	return withRegex(args, 3, "g", func(regexAt func(*row) *regex) *node {
		return mapRows(textType, args, func(r *row) (string, bool) {
			re, x := regexAt(r), r.text(0)
			template, ok := templateOf(r.frame, r.text(2))
			if re == nil || !ok {
				return "", false
			}
			text, done, groups := r.bytes, 0, strings.Count(template, "$")
			for match := range re.matches(r.frame, x) {
				if !r.spend(len(template)) || !r.hasRoom(len(text)-len(r.bytes)+match[0]-done+len(template)+groups*(match[1]-match[0])) {
					break
				}
				if text, done = re.ExpandString(append(text, x[done:match[0]]...), template, x, match), match[1]; !all {
					break
				}
			}
			return r.keep(r.appendText(text, x[done:])), true
		})
	})
}
