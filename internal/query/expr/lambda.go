package expr

import (
	"errors"
	"slices"
	"strconv"

	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// A lambda's body is evaluated in frames whose rows are the items of lists. It reads no column itself, only variables,
// whose sources are evaluated for the rows outside. Over a list of structs, x.label has the items of the column
// boxes.label, so only the fields that are named are read.

// maxLambdaDepth bounds the nesting of lambdas, at each level of which a path may be bound twice.
const maxLambdaDepth = 8

// variable gives each item a value of its source: its own, if the source is a list that runs beside the lambda's,
// and otherwise that of its row.
type variable struct {
	source  *node
	perItem bool
}

// scope is the variables of one lambda.
type scope struct {
	parent *scope
	// parameter is empty for any_element, in which every name is a field of the item.
	parameter string
	list      *syntax
	variables []*variable
	// byFields has the variables that run beside the list, by the quoted names of their fields.
	byFields map[string]*variable
}

func (s *scope) newVariable(source *node, perItem bool) *variable {
	s.variables = append(s.variables, &variable{source, perItem})
	return s.variables[len(s.variables)-1]
}

func (v *variable) node() *node {
	n := &node{Type: v.source.Type, eval: func(f *frame) *slot { return f.variables[v] }}
	if !v.perItem {
		return declare(n, arrowTypeOf(v.source))
	}
	n.Type = *v.source.Item
	return declare(n, itemArrowType(v.source))
}

// captured brings n, which was bound in the scope outer, into s.
func (s *scope) captured(n *node, outer *scope) *node {
	if s == outer {
		return n
	}
	return s.newVariable(s.parent.captured(n, outer), false).node()
}

// values is the node for a column's values, within any lambdas.
func (b *binder) values(column *lance.Column) (*node, error) {
	n, err := b.inputs.values(column)
	if err != nil {
		return nil, err
	}
	return b.scope.captured(n, nil), nil
}

// ownerOf gives the innermost scope that has name as its parameter, or nil.
func (s *scope) ownerOf(name *syntax) *scope {
	for ; s != nil && name.form == nameForm; s = s.parent {
		if !name.isQuoted() && (s.parameter == "" || s.parameter == name.text) {
			return s
		}
	}
	return nil
}

// parameter binds the start of a path, and returns the steps that are left.
func (b *binder) parameter(owner *scope, name *syntax, steps []*syntax) (*node, []*syntax, error) {
	if owner.parameter == "" {
		steps = append([]*syntax{{form: fieldForm, token: name.token}}, steps...)
	}
	fields := slices.IndexFunc(steps, func(step *syntax) bool { _, isField := step.fieldName(); return !isField })
	if fields < 0 {
		fields = len(steps)
	}
	v, err := b.itemsOf(owner, steps[:fields])
	if err != nil && fields > 0 { // the last may be a map's key
		if maps, _ := b.itemsOf(owner, steps[:fields-1]); maps != nil && maps.source.Item.Kind == columnar.Map {
			v, fields, err = maps, fields-1, nil
		}
	}
	if err != nil {
		return nil, nil, err
	}
	return b.scope.captured(v.node(), owner), steps[fields:], nil
}

// itemsOf gives the variable for some fields of the items of a scope's list.
func (b *binder) itemsOf(s *scope, fields []*syntax) (*variable, error) {
	path, key := s.list, ""
	for _, field := range fields {
		name, _ := field.fieldName()
		path, key = &syntax{form: fieldForm, token: token{text: name, offset: field.offset}, args: []*syntax{path}}, key+strconv.Quote(name)
	}
	if v := s.byFields[key]; v != nil {
		return v, nil
	}
	inner := b.scope
	b.scope = s.parent
	list, err := b.bind(path)
	if b.scope = inner; err != nil {
		return nil, err
	}
	if list.Kind != columnar.List {
		return nil, at(s.list.offset, badInput("a lambda needs a list, not %s", describe(list)).suggest("%s", usage(list)))
	}
	s.byFields[key] = s.newVariable(list, true)
	return s.byFields[key], nil
}

// lambdaFunction makes its result from the list of what its lambda gave for each item.
type lambdaFunction struct {
	// takesItems is set if it needs the list too, and isTest if the lambda is a condition.
	takesItems, isTest bool
	build              func(results, list *node) *node
}

var lambdaFunctions = map[string]*lambdaFunction{
	"array_transform": {build: func(results, _ *node) *node { return results }},
	"array_any_match": {isTest: true, build: func(tests, _ *node) *node { return anyTrue(tests) }},
	"array_filter": {takesItems: true, isTest: true, build: func(tests, list *node) *node {
		return declare(selectItems([]*node{list, tests}, func(r *row) func(int) bool {
			return func(j int) bool { return isTrueItem(r.list(1).at(j)) }
		}), itemsResult()([]*node{list}))
	}},
	"array_first": {takesItems: true, isTest: true, build: func(tests, a *node) *node {
		return declare(pickItem([]*node{a, tests}, func(r *row, _ list) int { return r.indexIn(r.list(1), 0, isTrueItem) }), itemArrowType(a))
	}},
}

func isTrueItem(v value) bool { return !v.isNull() && v.Bools[v.i] != 0 }

// anyTrue is the OR of the items of each list.
func anyTrue(tests *node) *node {
	return mapRows(boolType, []*node{tests}, func(r *row) (uint8, bool) {
		if r.indexIn(r.list(0), 0, isTrueItem) >= 0 {
			return 1, true
		}
		return 0, r.indexIn(r.list(0), 0, value.isNull) < 0
	})
}

func (b *binder) lambda(fn *lambdaFunction, list *syntax, parameter string, body *syntax) (*node, error) {
	depth := 1
	for s := b.scope; s != nil; s = s.parent {
		depth++
	}
	if depth > maxLambdaDepth {
		return nil, overLimit("lambdas nest deeper than %d levels", maxLambdaDepth)
	}
	s := &scope{parent: b.scope, parameter: parameter, list: list, byFields: map[string]*variable{}}
	b.scope = s
	result, err := b.bind(body)
	if b.scope = s.parent; err == nil && fn.isTest {
		result, err = asCondition(result)
	}
	var whole *node
	if err == nil && (fn.takesItems || len(s.byFields) == 0) {
		var items *variable
		if items, err = b.itemsOf(s, nil); err == nil {
			whole = items.source
		}
	}
	if err != nil {
		return nil, at(body.offset, err)
	}
	return fn.build(s.transform(result), whole), nil
}

// anyElement is Lance's any_element(list, 'condition'), in whose text names are fields of the items.
func (b *binder) anyElement(list, condition *syntax) (*node, error) {
	if condition.form != literalForm || condition.kind != stringToken {
		return nil, badInput("any_element takes its condition as text").suggest("write array_any_match(boxes, x -> x.label = 'car')")
	}
	var n *node
	body, err := parse(condition.text, b.maxDepth)
	if err == nil {
		n, err = b.lambda(lambdaFunctions["array_any_match"], list, "", body)
	}
	if m, ok := errors.AsType[*mistake](err); ok { // its position is within the text
		moved := *m
		moved.offset = condition.offset
		return nil, &moved
	}
	return n, err
}

// mapItems applies to each item of a list what change makes of a node for the items.
func mapItems(list *node, change func(item *node) (*node, error)) (*node, error) {
	s := new(scope)
	body, err := change(s.newVariable(list, true).node())
	if err != nil {
		return nil, err
	}
	return s.transform(body), nil
}

// itemPlace is an item of the list at a row.
type itemPlace struct{ row, index int }

// transform gives, for each row, the list of what body is for each item.
func (s *scope) transform(body *node) *node {
	sources := make([]*node, len(s.variables))
	for k, v := range s.variables {
		sources[k] = v.source
	}
	lead := slices.IndexFunc(s.variables, func(v *variable) bool { return v.perItem })
	return declare(folded(&node{Type: listOfType(body.Type), eval: func(f *frame) *slot {
		inputs := make([]*slot, len(sources))
		for k, source := range sources {
			inputs[k] = source.eval(f)
		}
		out := f.borrow()
		prepare(&out.Values, columnar.List, f.rows())
		both(out.Valid, inputs[lead].Valid, f.live)
		w := f.writerOf(&out.Items, &body.Type)
		var pending []itemPlace
		for i := 0; i < len(out.Valid) && f.err == nil; i++ {
			out.Spans[i].Start = w.len() + len(pending)
			for j, span := 0, inputs[lead].Spans[i]; out.Valid[i] != 0 && j < span.End-span.Start && f.err == nil; j++ {
				if pending = append(pending, itemPlace{i, j}); len(pending) == frameRows {
					s.evaluate(w, body, inputs, pending)
					pending = pending[:0]
				}
			}
			out.Spans[i].End = w.len() + len(pending)
		}
		if s.evaluate(w, body, inputs, pending); f.err != nil {
			clear(out.Valid)
		}
		for _, input := range inputs {
			f.release(input)
		}
		return out
	}}, sources...), listLike(sources[lead], arrowTypeOf(body)))
}

// evaluate makes some items the frame's rows for a while, and appends what body is for them.
func (s *scope) evaluate(w listWriter, body *node, inputs []*slot, items []itemPlace) {
	f := w.f
	if len(items) == 0 || !f.spend(len(items)*len(inputs)) {
		return
	}
	start, end, live, before := f.start, f.end, f.live, f.mark()
	f.start, f.end = 0, len(items)
	all := f.borrow()
	f.live = all.Valid
	columnar.Fill(f.live, 1)
	if f.variables == nil {
		f.variables = map[*variable]*slot{}
	}
	for k, v := range s.variables {
		f.variables[v] = v.gather(f, &inputs[k].Values, items)
	}
	results := body.eval(f)
	if !body.IsString() && body.Kind != columnar.Decimal && body.Item == nil { // nothing points into what was computed
		f.forget(before)
	}
	w.addAll(list{&body.Type, &results.Values, columnar.Span{End: len(items)}})
	f.release(results)
	for _, v := range s.variables {
		f.variables[v].shared = false
		f.release(f.variables[v])
		delete(f.variables, v)
	}
	f.release(all)
	f.start, f.end, f.live = start, end, live
}

// gather copies the variable's value for each of items from those of its source.
func (v *variable) gather(f *frame, source *columnar.Values, items []itemPlace) *slot {
	out, kind := f.borrow(), v.source.Kind
	if v.perItem {
		kind = v.source.Item.Kind
	}
	prepare(&out.Values, kind, len(items))
	for i, item := range items {
		if !v.perItem {
			copyValue(&out.Values, i, source, item.row, kind)
		} else if l := (value{source, item.row}).list(&v.source.Type); item.index < l.len() {
			copyValue(&out.Values, i, l.items, l.Start+item.index, kind)
		} else {
			out.Valid[i] = 0
		}
	}
	out.shared = true
	return out
}
