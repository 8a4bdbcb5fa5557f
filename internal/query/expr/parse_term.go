package expr

import (
	"slices"
	"strings"
)

// primary parses a literal, a name, a call, or something in brackets.
func (p *parser) primary() *syntax {
	t := p.next()
	switch {
	case t.kind == numberToken, t.kind == stringToken, t.kind == bytesToken, t.key == "true", t.key == "false", t.key == "null":
		return &syntax{form: literalForm, token: t}
	case t.kind == backtickToken, t.kind == quotedToken:
		return &syntax{form: nameForm, token: t}
	case t.key == "(":
		inner := p.nested(0)
		p.expect(")", "close the bracket, and join conditions with AND or OR")
		return inner
	case t.key == "[", t.key == "array" && p.accept("["):
		return &syntax{form: listForm, token: t, args: p.items("]")}
	case t.key == "!", t.key == "~":
		return p.fail(t, badInput("unexpected %s", t).suggest("to negate a condition, write NOT"))
	case t.kind != wordToken, powers[t.key] > 0:
		return p.fail(t, badInput("expected a column or a value but found %s", t).
			suggest("a condition looks like label = 'cat' AND width > 640; a column named like a keyword goes in backticks"))
	default:
		return p.word(t)
	}
}

// word parses what starts with a bare word. Keywords are names wherever that is the only reading,
// since columns are often called date, time, case or interval.
func (p *parser) word(t token) *syntax {
	following := p.peek(0)
	startsValue := following.kind > symbolToken || following.key == "(" ||
		following.kind == wordToken && powers[following.key] == 0 && following.key != "not"
	switch {
	case t.key == "select" && p.depth > 0 && (startsValue || following.key == "*"):
		return p.fail(t, unsupported("a subquery"))
	case t.key == "case" && startsValue:
		return p.caseExpression(t)
	case t.key == "interval" && (following.kind == stringToken || following.kind == numberToken):
		text := p.next().text
		if _, ok := intervalUnit(p.peek(0).key); ok {
			text += " " + p.next().key
		}
		return operator(t, "interval", stringLiteral(t, text))
	case p.startsTypedLiteral(t):
		literal := p.typeName(t, nil)
		literal.args[0] = stringLiteral(p.peek(0), p.next().text)
		return literal
	case p.accept("("):
		return p.arguments(t)
	case t.key == "current_date", t.key == "current_timestamp", t.key == "current_time":
		return call(t, t.key)
	default:
		return &syntax{form: nameForm, token: t}
	}
}

// startsTypedLiteral recognises DATE '…', TIMESTAMP(3) '…' and DECIMAL(8, 2) '…'.
func (p *parser) startsTypedLiteral(t token) bool {
	if _, ok := sqlTypes[t.key]; !ok {
		return false
	}
	ahead := 0
	if p.peek(0).key == "(" {
		for ahead = 1; p.peek(ahead).kind == numberToken || p.peek(ahead).key == ","; {
			ahead++
		}
		ahead++
	}
	if key := p.peek(ahead).key; key == "with" || key == "without" {
		ahead += len([]string{"with", "time", "zone"})
	}
	return p.peek(ahead).kind == stringToken || p.peek(ahead).kind == quotedToken
}

func (p *parser) castTo(value *syntax, t token) *syntax {
	name := p.next()
	if name.kind != wordToken {
		return p.fail(name, badInput("expected a type but found %s", name).suggest("write %s as in CAST(x AS bigint) or x::bigint", t))
	}
	return p.typeName(name, value)
}

// typeName parses the rest of the type that starts with name.
func (p *parser) typeName(name token, value *syntax) *syntax {
	cast := &syntax{form: castForm, token: name, op: name.key, args: []*syntax{value}}
	if p.accept("(") {
		cast.args = append(cast.args, p.items(")")...)
	}
	switch {
	case p.accept("unsigned"):
		cast.op += " unsigned"
	case p.accept("with", "time", "zone"):
		cast.op += "tz"
	case p.accept("without", "time", "zone"), p.accept("precision"):
	}
	return cast
}

// arguments parses a call after its opening bracket. Some of SQL's functions put keywords between arguments.
func (p *parser) arguments(t token) *syntax {
	var s *syntax
	switch {
	case t.key == "cast", t.key == "try_cast":
		value := p.nested(0)
		p.expect("as", "write CAST(x AS type)")
		s = p.castTo(value, t)
		s.lenient = t.key == "try_cast"
	case t.key == "extract":
		part := stringLiteral(t, p.next().text)
		p.expect("from", "write EXTRACT(year FROM column)")
		s = call(t, "date_part", part, p.nested(0))
	case t.key == "position":
		part := p.nested(comparePower)
		p.expect("in", "write POSITION('a' IN column)")
		s = call(t, "strpos", p.nested(0), part)
	case t.key == "substring", t.key == "substr":
		s = call(t, "substr", p.nested(0))
		for p.accept(",") || len(s.args) == 1 && p.accept("from") || len(s.args) == 2 && p.accept("for") {
			s.args = append(s.args, p.nested(0))
		}
	case t.key == "trim" && slices.Contains([]string{"both", "leading", "trailing"}, p.peek(0).key):
		return p.fail(t, unsupported("TRIM(%s …)", strings.ToUpper(p.peek(0).key)).suggest("write trim, ltrim or rtrim(column, 'characters')"))
	case t.key == "make_array", t.key == "make_list":
		return &syntax{form: listForm, token: t, args: p.items(")")}
	case lambdaFunctions[canonicalName(t.key)] != nil:
		s = p.lambdaCall(t)
	case t.key == "get_field":
		s = p.nested(0)
		for links := 0; links < maxChain && p.accept(","); links++ {
			s = &syntax{form: indexForm, token: t, args: []*syntax{s, p.nested(0)}}
		}
	default:
		return call(t, t.key, p.items(")")...)
	}
	p.expect(")", "close the bracket")
	return s
}

// lambdaCall gives the arguments list, parameter and body.
func (p *parser) lambdaCall(t token) *syntax {
	hint := "write " + t.key + "(list, x -> expression), as in array_any_match(boxes, x -> x.label = 'car')"
	list := p.nested(0)
	p.expect(",", hint)
	bracketed := p.accept("(")
	parameter := p.next()
	if parameter.kind != wordToken && parameter.kind != backtickToken {
		return p.fail(parameter, badInput("expected a parameter's name but found %s", parameter).suggest("%s", hint))
	}
	if bracketed {
		p.expect(")", hint)
	}
	p.expect("->", hint)
	return call(t, t.key, list, &syntax{form: nameForm, token: parameter}, p.nested(0))
}

// caseExpression gives the arguments condition, value, condition, value and so on, then any ELSE value.
func (p *parser) caseExpression(t token) *syntax {
	const hint = "write CASE WHEN condition THEN value ELSE value END"
	var subject *syntax
	if p.peek(0).key != "when" {
		subject = p.nested(0)
	}
	s := operator(t, "case")
	p.expect("when", hint)
	for more := true; more; more = p.accept("when") {
		condition := p.nested(0)
		if subject != nil {
			condition = operator(condition.token, "=", subject, condition)
		}
		p.expect("then", hint)
		s.args = append(s.args, condition, p.nested(0))
	}
	if p.accept("else") {
		s.args = append(s.args, p.nested(0))
	}
	p.expect("end", hint)
	return s
}
