package expr

import (
	"slices"
	"strings"
)

// maxChain bounds a run such as a + b + c, each link of which deepens the tree. AND and OR do not.
const maxChain = 1000

type form uint8

const (
	literalForm  form = iota // the token is a number, a string, bytes, TRUE, FALSE or NULL
	nameForm                 // the token is a column's name
	fieldForm                // the token names a field of args[0]
	indexForm                // args[0][args[1]]
	listForm                 // [args]
	operatorForm             // op applied to args
	callForm                 // the function op applied to args
	castForm                 // args[0] as the type op, which has the parameters args[1:]
)

// syntax is parsed SQL. Shorthands are already spelled out: BETWEEN is two comparisons.
type syntax struct {
	form form
	token
	op      string
	args    []*syntax
	lenient bool // TRY_CAST
}

func operator(t token, op string, args ...*syntax) *syntax {
	return &syntax{form: operatorForm, token: t, op: op, args: args}
}

func call(t token, name string, args ...*syntax) *syntax {
	return &syntax{form: callForm, token: t, op: name, args: args}
}

func stringLiteral(t token, text string) *syntax {
	return &syntax{token: token{kind: stringToken, text: text, offset: t.offset}}
}

func negatedIf(negate bool, s *syntax) *syntax {
	if negate {
		return operator(s.token, "not", s)
	}
	return s
}

// How tightly operators bind, as in Lance's parser.
const (
	orPower = iota + 1
	andPower
	notPower
	isPower
	likePower
	comparePower
	shiftPower
	sumPower
	productPower
	signPower
)

var powers = map[string]int{
	"or": orPower, "and": andPower, "is": isPower, "like": likePower, "ilike": likePower,
	"=": comparePower, "==": comparePower, "!=": comparePower, "<>": comparePower, "<=>": comparePower,
	"<": comparePower, "<=": comparePower, ">": comparePower, ">=": comparePower, "in": comparePower, "between": comparePower,
	"~": comparePower, "~*": comparePower, "!~": comparePower, "!~*": comparePower,
	"<<": shiftPower, ">>": shiftPower, "+": sumPower, "-": sumPower, "*": productPower, "/": productPower, "%": productPower, "||": productPower,
}

// otherOperators are SQL in some dialect, with a hint for those that people type by habit.
var otherOperators = map[string]string{
	"&": "to join conditions, write AND", "&&": "to join conditions, write AND", "|": "to join conditions, write OR",
	"^": "for a power, write power(x, y)", "xor": "write (a) != (b)", "at": "write arrow_cast(column, 'Timestamp(us, \"Europe/Berlin\")')", "collate": "",
	"->": "write json_get(column, 'key')", "->>": "write json_get_string(column, 'key')",
	"@>": "write array_has_all(a, b)", "<@": "write array_has_all(b, a)",
	"similar": regexpHint, "rlike": regexpHint, "regexp": regexpHint,
}

const regexpHint = "write regexp_like(column, 'pattern')"

// parser keeps its first error and from then on sees only the end, so its methods need not return one.
type parser struct {
	tokens   []token
	depth    int
	maxDepth int
	err      error
}

func parse(sql string, maxDepth int) (*syntax, error) {
	tokens, err := lex(sql)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens, maxDepth: maxDepth}
	tree := p.expression(0)
	p.accept(";")
	if t := p.peek(0); t.kind != endToken {
		p.fail(t, badInput("unexpected %s", t).suggest("%s", trailingHint(tree, t)))
	}
	return tree, p.err
}

func trailingHint(tree *syntax, t token) string {
	switch {
	case tree.key == "where" || tree.key == "select":
		return "give the condition alone, such as label = 'cat'"
	case t.key == "order" || t.key == "limit" || t.key == "offset":
		return "sort and page with the arguments orderBy, first and offset"
	case t.key == ")":
		return "there is no ( for it to close"
	default:
		return "join conditions with AND or OR, and put text in single quotes and a name with spaces in backticks"
	}
}

func (p *parser) peek(ahead int) token { return p.tokens[min(ahead, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

// accept consumes the keywords or symbols if they all come next.
func (p *parser) accept(keys ...string) bool {
	for i, key := range keys {
		if p.peek(i).key != key {
			return false
		}
	}
	p.tokens = p.tokens[len(keys):]
	return true
}

func (p *parser) expect(key, hint string) {
	if !p.accept(key) {
		p.fail(p.peek(0), badInput("expected %s but found %s", strings.ToUpper(key), p.peek(0)).suggest("%s", hint))
	}
}

func (p *parser) fail(t token, m *mistake) *syntax {
	if p.err == nil {
		p.err = at(t.offset, m)
	}
	p.tokens = p.tokens[len(p.tokens)-1:]
	return &syntax{}
}

// nested parses an expression one level down.
func (p *parser) nested(power int) *syntax {
	if p.depth == p.maxDepth {
		return p.fail(p.peek(0), tooDeep(p.maxDepth).suggest("a run of ANDs or ORs needs no brackets, and IN takes a long list"))
	}
	p.depth++
	defer func() { p.depth-- }()
	return p.expression(power)
}

// expression parses the operators that bind more tightly than power.
func (p *parser) expression(power int) *syntax {
	left := p.prefix()
	for links := 0; ; links++ {
		t := p.peek(0)
		negate := t.key == "not"
		if negate {
			t = p.peek(1)
		}
		if hint, known := otherOperators[t.key]; known {
			m := unsupported("the operator %s", strings.ToUpper(t.key))
			if hint != "" {
				m.hint = hint
			}
			return p.fail(t, m)
		}
		if negate && !slices.Contains([]string{"in", "between", "like", "ilike"}, t.key) {
			return p.fail(t, badInput("expected IN, BETWEEN, LIKE or ILIKE after NOT but found %s", t).suggest("to test for a value, write IS NOT NULL"))
		}
		if powers[t.key] <= power {
			return left
		}
		if links == maxChain {
			return p.fail(t, overLimit("more than %d operators follow one another", maxChain))
		}
		p.accept("not")
		left = negatedIf(negate, p.infix(left, p.next()))
	}
}

func (p *parser) infix(left *syntax, t token) *syntax {
	switch t.key {
	case "and", "or":
		all := operator(t, t.key, left, p.expression(powers[t.key]))
		for p.accept(t.key) {
			all.args = append(all.args, p.expression(powers[t.key]))
		}
		return all
	case "is":
		negate := p.accept("not")
		return negatedIf(negate, p.test(left, t))
	case "in":
		if p.accept("[") {
			return operator(t, "in", append([]*syntax{left}, p.items("]")...)...)
		}
		p.expect("(", "list the values in brackets, as in IN ('a', 'b')")
		return operator(t, "in", append([]*syntax{left}, p.items(")")...)...)
	case "between":
		low := p.expression(comparePower)
		p.expect("and", "write BETWEEN low AND high")
		return operator(t, "and", operator(t, ">=", left, low), operator(t, "<=", left, p.expression(comparePower)))
	case "like", "ilike":
		like := operator(t, t.key, left, p.expression(likePower))
		if p.accept("escape") {
			like.args = append(like.args, p.primary())
		}
		return like
	}
	if (t.key == "=" || t.key == "==") && p.accept("any", "(") {
		return call(t, "array_has", append(p.items(")"), left)...)
	}
	right := p.expression(powers[t.key])
	switch t.key {
	case "==":
		return operator(t, "=", left, right)
	case "<>":
		return operator(t, "!=", left, right)
	case "~", "!~":
		return negatedIf(t.key[0] == '!', call(t, "regexp_like", left, right))
	case "~*", "!~*":
		return negatedIf(t.key[0] == '!', call(t, "regexp_like", left, right, stringLiteral(t, "i")))
	case "<=>":
		return notDistinct(t, left, right)
	default:
		return operator(t, t.key, left, right)
	}
}

// test parses what follows IS or IS NOT.
func (p *parser) test(subject *syntax, t token) *syntax {
	switch {
	case p.accept("null"), p.accept("unknown"):
		return operator(t, "is null", subject)
	case p.accept("true"):
		return operator(t, "is true", subject)
	case p.accept("false"):
		return operator(t, "is true", negatedIf(true, subject))
	case p.accept("distinct", "from"):
		return negatedIf(true, notDistinct(t, subject, p.expression(isPower)))
	default:
		return p.fail(p.peek(0), badInput("expected NULL, TRUE, FALSE or DISTINCT FROM after IS but found %s", p.peek(0)).suggest("compare with a value by = or !="))
	}
}

func notDistinct(t token, a, b *syntax) *syntax {
	bothNull := operator(t, "and", operator(t, "is null", a), operator(t, "is null", b))
	return operator(t, "or", operator(t, "is true", operator(t, "=", a, b)), bothNull)
}

// items parses a list up to its closing bracket. It allows a last comma, which Python writes in ('a',).
func (p *parser) items(closing string) []*syntax {
	var items []*syntax
	for !p.accept(closing) {
		items = append(items, p.nested(0))
		if !p.accept(",") {
			p.expect(closing, "separate the values with commas, and close the bracket")
			break
		}
	}
	return items
}

func (p *parser) prefix() *syntax {
	switch t := p.peek(0); {
	case p.accept("not"):
		if p.peek(0).key == "(" { // NOT ( is one level, as not is in a filter
			return operator(t, "not", p.expression(notPower))
		}
		return operator(t, "not", p.nested(notPower))
	case t.key == "-" && p.peek(1).kind == numberToken && p.peek(2).key != "::":
		p.next()
		return &syntax{form: literalForm, token: token{kind: numberToken, text: "-" + p.next().text, offset: t.offset}}
	case p.accept("-"):
		return operator(t, "negate", p.nested(signPower))
	case p.accept("+"):
		return p.nested(signPower)
	}
	s := p.primary()
	for range maxChain {
		switch t := p.peek(0); {
		case p.accept("."):
			name := p.next()
			if name.kind != wordToken && name.kind != backtickToken && name.kind != quotedToken {
				return p.fail(name, badInput("expected a field's name but found %s", name).suggest("put an unusual name in backticks"))
			}
			if p.peek(0).key == "(" {
				return p.fail(name, badInput("%s is called as a method", name).suggest("pass the column as an argument, as in contains(label, 'a')"))
			}
			s = &syntax{form: fieldForm, token: name, args: []*syntax{s}}
		case p.accept("["):
			s = &syntax{form: indexForm, token: t, args: []*syntax{s, p.nested(0)}}
			p.expect("]", "write list[1] or struct['field']")
		case p.accept("::"):
			s = p.castTo(s, t)
		default:
			return s
		}
	}
	return p.fail(p.peek(0), overLimit("more than %d operators follow one another", maxChain))
}
