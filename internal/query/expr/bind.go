package expr

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// Bounds on a condition once its shorthands are spelled out. A literal is an operand, but not a term.
const maxTerms, maxOperands = 100_000, 1_000_000

// binder gives parsed SQL its meaning for one table.
type binder struct {
	*inputs
	terms, operands int
	textBytes       int     // of the constants computed so far
	scope           *scope  // of the innermost lambda, or nil
	outermost       *syntax // of an Expression
	randomCalls     uint64
	now             time.Time // zero until the condition asks for it
}

func (b *binder) bind(s *syntax) (*node, error) {
	n, err := b.build(s)
	if err == nil && n.constant != nil {
		err = n.constant.err
		if s.form != listForm {
			b.textBytes += n.constant.size()
		}
	}
	if b.operands += len(s.args); err == nil && s.form != literalForm {
		b.terms += 1 + n.weight
	}
	if err == nil && (b.terms > maxTerms || b.operands > maxOperands || b.textBytes > maxComputedBytes) {
		err = overLimit("the condition is too large").suggest("it may have %d terms; IN tests a long list of values as one", maxTerms)
	}
	return n, at(s.offset, err)
}

func (b *binder) build(s *syntax) (*node, error) {
	switch s.form {
	case literalForm:
		return literal(s.token)
	case nameForm, fieldForm, indexForm:
		return b.path(s)
	case operatorForm:
		return b.operator(s)
	case callForm:
		return b.call(s)
	}
	args, err := b.each(s.args)
	if err != nil {
		return nil, err
	}
	if s.form == listForm {
		return listValue(args)
	}
	to, err := targetNamed(s.op, args[1:])
	if err != nil {
		return nil, err
	}
	to.lenient = s.lenient
	return cast(args[0], to)
}

func literal(t token) (*node, error) {
	switch {
	case t.kind == numberToken:
		return number(t.text)
	case t.kind == stringToken:
		return textValue(t.text), nil
	case t.kind == bytesToken:
		return constantNode(columnar.Type{Kind: columnar.Binary}, constant{text: t.text}), nil
	case t.key == "null":
		return nullOf(columnar.Type{}), nil
	default:
		return boolean(t.key == "true"), nil
	}
}

func (b *binder) each(trees []*syntax) ([]*node, error) {
	nodes := make([]*node, len(trees))
	for i, tree := range trees {
		var err error
		if nodes[i], err = b.bind(tree); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (b *binder) condition(s *syntax) (*node, error) {
	return b.term(func() (*node, error) {
		n, err := b.bind(s)
		if err != nil {
			return nil, err
		}
		n, err = asCondition(n)
		return n, at(s.offset, err)
	})
}

func (s *syntax) isQuoted() bool { return s.form == nameForm && s.kind == quotedToken }

// arguments binds a subject and what it is tested against. Lance reads "x" as text and SQL reads it as a
// column, so beside a subject that is text it is text, unless both readings make sense.
func (b *binder) arguments(trees []*syntax) ([]*node, error) {
	if len(trees) == 0 {
		return nil, nil
	}
	subject, err := b.bind(trees[0])
	if err != nil {
		return nil, err
	}
	expectsText := subject.constant == nil && (subject.Kind == columnar.Text || subject.Kind == columnar.List && subject.Item.Kind == columnar.Text)
	nodes := append(make([]*node, 0, len(trees)), subject)
	for _, tree := range trees[1:] {
		var n *node
		switch {
		case expectsText && tree.isQuoted():
			n, err = b.quotedOperand(tree, trees[0].isQuoted())
		case expectsText && tree.form == listForm:
			n, err = b.listOfText(tree)
		default:
			n, err = b.bind(tree)
		}
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func (b *binder) listOfText(list *syntax) (*node, error) {
	items := slices.Clone(list.args)
	for i, item := range items {
		if item.isQuoted() {
			items[i] = stringLiteral(item.token, item.text)
		}
	}
	return b.bind(&syntax{form: listForm, token: list.token, args: items})
}

func (b *binder) quotedOperand(s *syntax, subjectIsQuoted bool) (*node, error) {
	column := b.exactColumn(s.text)
	switch {
	case column == nil || columnar.TypeOf(column).Kind != columnar.Text:
		return textValue(s.text), nil
	case subjectIsQuoted:
		return b.values(column)
	default:
		return nil, at(s.offset, badInput("%s could be text or the column of that name", excerpt(s.text)).
			suggest("put text in single quotes, and a column in backticks"))
	}
}

func (b *binder) exactColumn(name string) *lance.Column {
	for _, column := range b.table.Columns() {
		if column.Name == name {
			return column
		}
	}
	return nil
}

// path binds names, fields and subscripts. frames[1].width reads the column frames.width, and then its first item.
func (b *binder) path(s *syntax) (*node, error) {
	var steps []*syntax
	for ; s.form == fieldForm || s.form == indexForm; s = s.args[0] {
		steps = append(steps, s)
	}
	slices.Reverse(steps)
	var n *node
	var err error
	switch owner := b.scope.ownerOf(s); {
	case owner != nil:
		n, steps, err = b.parameter(owner, s, steps)
	case s.form == nameForm:
		n, steps, err = b.column(s, steps)
	default:
		n, err = b.bind(s)
	}
	for i := 0; err == nil && i < len(steps); i++ {
		n, err = b.subscript(n, steps[i])
		err = at(steps[i].offset, err)
	}
	return n, err
}

// fieldName reads a step of a path that may name a field, as .width and ['width'] do.
func (s *syntax) fieldName() (string, bool) {
	if s.form == fieldForm {
		return s.text, true
	}
	key := s.args[1]
	return key.text, key.kind == stringToken && key.form == literalForm || key.isQuoted()
}

// column takes the steps that name fields, and returns those that pick items.
func (b *binder) column(name *syntax, steps []*syntax) (*node, []*syntax, error) {
	names := []string{name.text}
	var subscripts []*syntax
	for _, step := range steps {
		if field, isField := step.fieldName(); isField && !b.isMap(names) {
			names = append(names, field)
		} else {
			subscripts = append(subscripts, step)
		}
	}
	column, err := b.lookUp(names)
	if err == nil {
		n, err := b.values(column)
		return n, subscripts, err
	}
	if !errors.Is(err, lance.ErrNotFound) && !errors.Is(err, lance.ErrInvalid) {
		return nil, nil, err
	}
	m := badInput("%v", err).suggest("text goes in single quotes, and a name with spaces or punctuation in backticks")
	m.unknownColumn = err
	unknown := at(name.offset, m)
	if name.kind == quotedToken && len(steps) == 0 {
		return constantNode(textType, constant{text: name.text, misread: unknown}), nil, nil
	}
	return nil, nil, unknown
}

func (b *binder) isMap(names []string) bool {
	column, err := b.lookUp(names)
	return err == nil && columnar.TypeOf(column).Kind == columnar.Map
}

func (b *binder) subscript(a *node, step *syntax) (*node, error) {
	key := stringLiteral(step.token, step.text)
	if step.form == indexForm {
		key = step.args[1]
	}
	index, err := b.bind(key)
	switch {
	case err != nil:
		return nil, err
	case a.Kind == columnar.Map:
		return mapValue(a, index)
	case a.Kind == columnar.List && index.Kind != columnar.Text:
		return functions["array_element"].apply("array_element", []*node{a, index})
	case a.Kind == columnar.Opaque && a.column == nil:
		return nil, unsupported("a field of a computed struct")
	default:
		return nil, badInput("%s has no such field or item", describe(a)).suggest("%s", usage(a))
	}
}

func (b *binder) operator(s *syntax) (*node, error) {
	switch s.op {
	case "and", "or", "not", "is true":
		return b.logic(s)
	case "interval":
		return interval(s.args[0].text)
	case "case":
		args, err := b.each(s.args)
		if err != nil {
			return nil, err
		}
		return caseOf(args)
	}
	args, err := b.arguments(s.args)
	if err != nil {
		return nil, err
	}
	if err := b.checkSubject(s, args); err != nil {
		return nil, err
	}
	if r, ok := relations[s.op]; ok {
		return compare(r, args[0], args[1])
	}
	if s == b.outermost && len(args) == 2 && s.op != "in" {
		args[0], args[1] = inColumnType(args[0], args[1]), inColumnType(args[1], args[0])
	}
	if fn, ok := operators[s.op]; ok {
		return fn.apply(s.op, args)
	}
	switch s.op {
	case "is null":
		if matches := args[0].condition; matches != nil {
			return not(matches), nil
		}
		return nullTest(args[0]), nil
	case "in":
		return b.in(s, args)
	case "negate":
		n, err := negate(args[0])
		if t := arrowTypeOf(args[0]); args[0].constant == nil && !arrow.IsUnsignedInteger(t.ID()) {
			declare(n, t)
		}
		return n, err
	default:
		n, err := arithmetic(s.op, args[0], args[1])
		if err == nil && args[0].IsNumber() && args[1].IsNumber() {
			declare(n, arithmeticType(s.op, args[0], args[1]))
		}
		return n, err
	}
}

// checkSubject refuses 'label' = 'cat', which would match nothing in silence, and likewise a misspelt "lable".
func (b *binder) checkSubject(s *syntax, args []*node) error {
	if slices.ContainsFunc(args, func(n *node) bool { return n.constant == nil }) {
		return nil
	}
	if subject := s.args[0]; s.op != "||" && subject.form == literalForm && subject.kind == stringToken && b.exactColumn(subject.text) != nil {
		return at(subject.offset, badInput("%s in single quotes is text, not the column", excerpt(subject.text)).suggest("write the column's name bare or in backticks"))
	}
	for _, arg := range args {
		if err := arg.constant.misread; err != nil {
			return err
		}
	}
	return nil
}

func (b *binder) logic(s *syntax) (*node, error) {
	terms := make([]*node, len(s.args))
	for i, arg := range s.args {
		var err error
		if terms[i], err = b.condition(arg); err != nil {
			return nil, err
		}
	}
	switch s.op {
	case "and":
		return allOf(terms...), nil
	case "or":
		return anyOf(terms...), nil
	case "not":
		return not(terms[0]), nil
	default:
		return isTrue(terms[0]), nil
	}
}

// in tests the constants as one set, and each other item by itself.
func (b *binder) in(s *syntax, args []*node) (*node, error) {
	var constants, terms []*node
	for i, item := range args[1:] {
		if item.constant != nil {
			constants = append(constants, item)
			continue
		}
		term, err := b.bind(operator(s.token, "=", s.args[0], s.args[1+i]))
		if err != nil {
			return nil, err
		}
		terms = append(terms, term)
	}
	listed, err := isIn(args[0], constants)
	if err != nil {
		return nil, err
	}
	return anyOf(append(terms, listed)...), nil
}

func (b *binder) call(s *syntax) (*node, error) {
	name := canonicalName(s.op)
	switch {
	case name == "nullif" && len(s.args) == 2:
		n, err := b.bind(operator(s.token, "case", operator(s.token, "=", s.args...), &syntax{token: token{kind: wordToken, key: "null"}}, s.args[0]))
		if err == nil && s.args[1].kind == numberToken && n.Kind == columnar.Int {
			n.declared = nil // it is as wide as the literal
		}
		return n, err
	case name == "nvl2" && len(s.args) == 3:
		return b.bind(operator(s.token, "case", operator(s.token, "is null", s.args[0]), s.args[2], s.args[1]))
	case name == "random" && len(s.args) == 0:
		return b.random()
	case (name == "now" || name == "current_date" || name == "current_time") && len(s.args) == 0:
		return b.currentTime(name), nil
	case name == "any_element" && len(s.args) == 2:
		return b.anyElement(s.args[0], s.args[1])
	case lambdaFunctions[name] != nil:
		return b.lambda(lambdaFunctions[name], s.args[0], s.args[1].text, s.args[2])
	}
	fn, err := functionNamed(name)
	if err != nil {
		return nil, err
	}
	args, err := b.arguments(s.args)
	if err != nil {
		return nil, err
	}
	n, err := fn.apply(s.op, args)
	if err == nil && n.constant != nil && len(args) > 0 && name != "date_part" {
		err = misreadOf(args[0])
	}
	return n, err
}

func (b *binder) currentTime(name string) *node {
	if b.now.IsZero() {
		b.now = time.Now().Truncate(time.Microsecond)
	}
	now := temporalValue(columnar.Type{Kind: columnar.Timestamp, Unit: microsecond, Zone: time.UTC}, nanosecondsOf(b.now.Unix(), int64(b.now.Nanosecond())))
	switch name {
	case "current_date":
		return inUnit(now, dateType)
	case "current_time":
		return castTemporal(now, timeType)
	default:
		return now
	}
}

// clock is what tells two uses of one condition apart when it reads the time.
func (b *binder) clock() string {
	if b.now.IsZero() {
		return ""
	}
	return fmt.Sprint(b.now.UnixMicro())
}
