package expr

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// jsonPath is a compiled SQL/JSON path: its steps, of which each finds any number of values from one.
type jsonPath []jsonStep

// jsonVisitor returns false to end a search, and so does whatever called it.
type jsonVisitor func(gjson.Result) bool

type jsonStep func(s *jsonSearch, from gjson.Result, visit jsonVisitor) bool

// jsonTest is the condition of a filter, for the value that @ stands for.
type jsonTest func(s *jsonSearch, current gjson.Result) bool

type jsonSearch struct {
	f    *frame
	root gjson.Result
}

func (p jsonPath) search(f *frame, document string, visit jsonVisitor) bool {
	s := &jsonSearch{f, gjson.Parse(document)}
	return !s.root.Exists() || p.follow(s, s.root, visit)
}

func (p jsonPath) follow(s *jsonSearch, from gjson.Result, visit jsonVisitor) bool {
	switch {
	case !s.f.spend(1 + len(from.Raw)):
		return false
	case len(p) == 0:
		return visit(from)
	default:
		return p[0](s, from, func(found gjson.Result) bool { return p[1:].follow(s, found, visit) })
	}
}

// eachChild visits the items of an array, or the values of an object.
func eachChild(parent gjson.Result, visit jsonVisitor) bool {
	more := true
	if parent.Type == gjson.JSON {
		parent.ForEach(func(_, child gjson.Result) bool { more = visit(child); return more })
	}
	return more
}

// memberStep also takes a number as an array's index.
func memberStep(key string) jsonStep {
	key = gjson.Escape(key)
	return func(_ *jsonSearch, from gjson.Result, visit jsonVisitor) bool {
		if from.Type != gjson.JSON {
			return true
		}
		member := from.Get(key)
		return !member.Exists() || visit(member)
	}
}

func everyMember(_ *jsonSearch, from gjson.Result, visit jsonVisitor) bool {
	return !from.IsObject() || eachChild(from, visit)
}

// everyElement takes a value that is not an array as an array of itself.
func everyElement(_ *jsonSearch, from gjson.Result, visit jsonVisitor) bool {
	if !from.IsArray() {
		return visit(from)
	}
	return eachChild(from, visit)
}

// descendants visits the values from some levels down to others, of which 0 is the value itself, parents first.
func descendants(s *jsonSearch, from gjson.Result, first, last int, visit jsonVisitor) bool {
	if !s.f.spend(1+len(from.Raw)) || first <= 0 && !visit(from) {
		return false
	}
	return last == 0 || eachChild(from, func(child gjson.Result) bool { return descendants(s, child, first-1, last-1, visit) })
}

// jsonIndex counts from the first element, or from the last.
type jsonIndex struct {
	offset   int
	fromLast bool
}

func elementsStep(ranges [][2]jsonIndex) jsonStep {
	needsLast := slices.ContainsFunc(ranges, func(r [2]jsonIndex) bool { return r[0].fromLast || r[1].fromLast })
	return func(s *jsonSearch, from gjson.Result, visit jsonVisitor) bool {
		last, more := -1, true
		if needsLast {
			eachChild(from, func(gjson.Result) bool { last++; return true })
		}
		resolve := func(index jsonIndex) int {
			if index.fromLast {
				return last + index.offset
			}
			return index.offset
		}
		for k := 0; k < len(ranges) && more && from.IsArray() && s.f.spend(len(from.Raw)); k++ {
			i, first, end := -1, resolve(ranges[k][0]), resolve(ranges[k][1])
			eachChild(from, func(element gjson.Result) bool {
				if i++; first <= i && i <= end {
					more = visit(element)
				}
				return more && i < end
			})
		}
		return more
	}
}

// compareJSON gives the outcome of comparing two scalars. Those of different types are unequal, and have no order.
func compareJSON(a, b gjson.Result, r Relation) bool {
	order := 0
	switch {
	case a.IsBool() && b.IsBool():
		order = cmp.Compare(a.Int(), b.Int())
	case a.Type == gjson.JSON || b.Type == gjson.JSON:
		return false
	case a.Type != b.Type:
		return r == Less|Greater
	case a.Type == gjson.Number: // integers beyond 2^53 can differ and be the same float
		order = cmp.Or(cmp.Compare(a.Num, b.Num), cmp.Compare(a.Int(), b.Int()))
	default:
		order = strings.Compare(a.Str, b.Str)
	}
	holds, _ := r.holds(order)
	return holds != 0
}

// jsonPathParser reads the paths that Lance takes:
//
//	$.a."b c"['d']  $.*  $.**{1 to 2}  $[*]  $[0, 2 to last - 1]
//	$.a[*] ? (@.n >= 2 && (@.s starts with "x" || exists(@.t)))
//	$.n > 1, which finds true or false
//
// One failure clears ok for good.
type jsonPathParser struct {
	rest string
	ok   bool
}

func parseJSONPath(text string) (jsonPath, error) {
	if len(text) > maxPatternSize { // which also bounds the nesting
		return nil, overLimit("the JSON path is longer than %d characters", maxPatternSize)
	}
	rooted := strings.TrimSpace(text)
	if !strings.HasPrefix(rooted, "$") {
		rooted = "$." + rooted
	}
	p := &jsonPathParser{rest: rooted[1:], ok: true}
	path := p.steps()
	if p.ok && !p.accept(jsonEnd) {
		p.rest = rooted
		test := p.alternatives()
		path = jsonPath{func(s *jsonSearch, from gjson.Result, visit jsonVisitor) bool {
			return visit(gjson.Parse(strconv.FormatBool(test(s, from))))
		}}
	}
	if !p.ok || !p.accept(jsonEnd) {
		return nil, unsupported("the JSON path %s", excerpt(text)).
			suggest(`write it as in '$.user.tags[0]', '$.items[last].name' or '$.items[*] ? (@.price > 10 && @.kind == "book")'`)
	}
	return path, nil
}

func jsonToken(expression string) *regexp.Regexp {
	return regexp.MustCompile(`^\s*(?:` + expression + `)`)
}

const jsonQuoted = `"(?:[^"\\]|\\.)*"`

var (
	jsonEnd         = jsonToken(`$`)
	jsonDescendants = jsonToken(`\.\*\*(?:\{\s*(\d{1,9})(?:\s+to\s+(\d{1,9}|last))?\s*\})?`)
	jsonMember      = jsonToken(`[.:]([\pL\pN_-]+)|[.:](` + jsonQuoted + `)|\[\s*(` + jsonQuoted + `)\s*\]|\['([^'\\]*)'\]`)
	jsonIndexToken  = jsonToken(`(-?\d{1,9})|last(?:\s*([-+])\s*(\d{1,9}))?`)
	jsonRelation    = jsonToken(`==|!=|<>|<=|>=|<|>|starts\s+with`)
	jsonLiteral     = jsonToken(jsonQuoted + `|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null`)
)

// match consumes a token if it comes next, and gives its groups.
func (p *jsonPathParser) match(token *regexp.Regexp) []string {
	groups := token.FindStringSubmatch(p.rest)
	if groups != nil {
		p.rest = p.rest[len(groups[0]):]
	}
	return groups
}

func (p *jsonPathParser) accept(token *regexp.Regexp) bool { return p.match(token) != nil }

// skip consumes the words or symbols if they all come next.
func (p *jsonPathParser) skip(words ...string) bool {
	rest, found := p.rest, p.ok
	for i := 0; found && i < len(words); i++ {
		rest, found = strings.CutPrefix(strings.TrimSpace(rest), words[i])
	}
	if found {
		p.rest = rest
	}
	return found
}

func (p *jsonPathParser) expect(word string) { p.ok = p.skip(word) }

func (p *jsonPathParser) steps() (path jsonPath) {
	for step := p.step(); step != nil && p.ok; step = p.step() {
		path = append(path, step)
	}
	return path
}

// step gives nil where the path ends.
func (p *jsonPathParser) step() jsonStep {
	if levels := p.match(jsonDescendants); levels != nil {
		first, _ := strconv.Atoi(levels[1])
		last, err := strconv.Atoi(cmp.Or(levels[2], levels[1]))
		if err != nil {
			last = math.MaxInt
		}
		return func(s *jsonSearch, from gjson.Result, visit jsonVisitor) bool {
			return descendants(s, from, first, last, visit)
		}
	}
	if key := p.match(jsonMember); key != nil {
		return memberStep(key[1] + gjson.Parse(key[2]+key[3]).Str + key[4])
	}
	switch {
	case p.skip(".*"):
		return everyMember
	case p.skip("[", "*", "]"):
		return everyElement
	case p.skip("["):
		var ranges [][2]jsonIndex
		for more := true; more; more = p.skip(",") {
			first := p.index()
			if ranges = append(ranges, [2]jsonIndex{first, first}); p.skip("to") {
				ranges[len(ranges)-1][1] = p.index()
			}
		}
		p.expect("]")
		return elementsStep(ranges)
	case p.skip("?", "("):
		test := p.alternatives()
		p.expect(")")
		return func(s *jsonSearch, from gjson.Result, visit jsonVisitor) bool { return !test(s, from) || visit(from) }
	default:
		return nil
	}
}

func (p *jsonPathParser) index() jsonIndex {
	groups := p.match(jsonIndexToken)
	if p.ok = p.ok && groups != nil; !p.ok {
		return jsonIndex{}
	}
	offset, _ := strconv.Atoi(strings.Join(groups[1:], ""))
	return jsonIndex{offset, groups[1] == ""}
}

func (p *jsonPathParser) alternatives() jsonTest {
	return p.junction("||", true, func() jsonTest { return p.junction("&&", false, p.test) })
}

// junction gives decisive if any of its operands does.
func (p *jsonPathParser) junction(symbol string, decisive bool, operand func() jsonTest) jsonTest {
	tests := []jsonTest{operand()}
	for p.skip(symbol) {
		tests = append(tests, operand())
	}
	return func(s *jsonSearch, current gjson.Result) bool {
		return slices.ContainsFunc(tests, func(test jsonTest) bool { return test(s, current) == decisive }) == decisive
	}
}

// test is true if any value on the left stands in its relation to any on the right. An array stands for its elements.
func (p *jsonPathParser) test() jsonTest {
	if p.skip("(") {
		defer p.expect(")")
		return p.alternatives()
	}
	if p.skip("exists", "(") {
		defer p.expect(")")
		path := p.operand()
		return func(s *jsonSearch, current gjson.Result) bool {
			return !path.follow(s, current, func(gjson.Result) bool { return false })
		}
	}
	left, symbol := append(p.operand(), everyElement), p.match(jsonRelation)
	if p.ok = p.ok && symbol != nil; !p.ok {
		return nil
	}
	right := append(p.operand(), everyElement)
	relation, isComparison := relations[strings.NewReplacer("==", "=", "<>", "!=").Replace(strings.TrimSpace(symbol[0]))]
	return func(s *jsonSearch, current gjson.Result) bool {
		return !left.follow(s, current, func(a gjson.Result) bool {
			return right.follow(s, current, func(b gjson.Result) bool {
				if isComparison {
					return !compareJSON(a, b, relation)
				}
				return a.Type != gjson.String || b.Type != gjson.String || !strings.HasPrefix(a.Str, b.Str)
			})
		})
	}
}

// operand is a path from @ or from $, or a literal.
func (p *jsonPathParser) operand() jsonPath {
	if p.skip("@") {
		return p.steps()
	}
	if p.skip("$") {
		return append(jsonPath{func(s *jsonSearch, _ gjson.Result, visit jsonVisitor) bool { return visit(s.root) }}, p.steps()...)
	}
	literal := p.match(jsonLiteral)
	if p.ok = p.ok && literal != nil; !p.ok {
		return nil
	}
	constant := gjson.Parse(literal[0])
	return jsonPath{func(_ *jsonSearch, _ gjson.Result, visit jsonVisitor) bool { return visit(constant) }}
}
