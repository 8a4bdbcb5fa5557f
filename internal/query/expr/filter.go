package expr

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// Filter is the GraphQL input of that name, as a JSON object: an omitted operator has no key, and a
// null one holds nil. The values may be of any type that encoding/json can write.
type Filter map[string]any

// Argument is the key under which a Filter that was translated from another form says what its user wrote, for messages.
const Argument = "argument"

// UnmarshalJSON keeps every digit of a number.
func (f *Filter) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(f))
}

var filterRelations = map[string]string{"eq": "=", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

// filter compiles an object of plain JSON values, which path locates for messages. Operands go
// straight into constants: none is ever parsed as SQL.
func (in *inputs) filter(value any, path string, depth int) (*node, error) {
	return in.term(func() (*node, error) { return in.filterObject(value, path, depth) })
}

func (in *inputs) filterObject(value any, path string, depth int) (*node, error) {
	object, ok := value.(map[string]any)
	if !ok {
		return nil, publish(path, "", badInput("expected a filter object"))
	}
	if depth > in.maxDepth {
		return nil, publish("filter", "", tooDeep(in.maxDepth).suggest("and, or and in each take a long list"))
	}
	// The subject is checked first, also if no operator reads it.
	argument, _ := object[Argument].(string)
	_, err := (&inputs{table: in.table}).subject(object)
	if err != nil {
		return nil, publish(cmp.Or(argument, path), "", err)
	}
	var terms []*node
	for _, name := range slices.Sorted(maps.Keys(object)) {
		var term *node
		switch operand, path := object[name], path+"."+name; {
		case name == "column" || name == "sizeOf" || name == Argument:
			continue
		case operand == nil:
			err = publish(path, "", badInput("an operator cannot be null").suggest("leave it out to ignore it, or test for null with isNull"))
		case name == "and" || name == "or" || name == "not":
			term, err = in.combination(name, operand, path, depth+1)
		default:
			term, err = in.term(func() (*node, error) { return in.operation(object, name, operand) })
			err = publish(cmp.Or(argument, path), "", err)
		}
		if err != nil {
			return nil, err
		}
		terms = append(terms, term)
	}
	return allOf(terms...), nil
}

// subject is what an object's operators look at, or nil.
func (in *inputs) subject(object map[string]any) (*node, error) {
	name, hasColumn := object["column"].(string)
	sizeOf, hasSize := object["sizeOf"].(string)
	switch {
	case hasColumn && hasSize:
		return nil, badInput("column and sizeOf are both set").suggest("join two filters with and")
	case hasSize:
		name = sizeOf
	case !hasColumn:
		return nil, nil
	}
	column, err := in.table.Column(name)
	if err != nil {
		return nil, err
	}
	values, err := in.values(column)
	if err != nil || hasColumn {
		return values, err
	}
	if asParameter(values, "blob") == nil {
		return nil, badInput("sizeOf needs a blob or binary column, not %s", describe(values)).suggest("use column to test its values")
	}
	return byteLength([]*node{values})
}

func (in *inputs) combination(name string, operand any, path string, depth int) (*node, error) {
	if name == "not" {
		term, err := in.filter(operand, path, depth)
		if err != nil {
			return nil, err
		}
		return not(term), nil
	}
	items := listOf(operand)
	terms := make([]*node, len(items))
	for i, item := range items {
		var err error
		if terms[i], err = in.filter(item, fmt.Sprintf("%s[%d]", path, i), depth); err != nil {
			return nil, err
		}
	}
	return junction(terms, name == "or"), nil
}

// listOf takes one value for a list of one, as GraphQL does.
func listOf(operand any) []any {
	if items, ok := operand.([]any); ok {
		return items
	}
	return []any{operand}
}

func (in *inputs) operation(object map[string]any, name string, operand any) (*node, error) {
	a, err := in.subject(object)
	if err != nil {
		return nil, err
	}
	if a == nil {
		return nil, badInput("there is no column to look at").suggest("set column or sizeOf beside it")
	}
	truth, isBool := operand.(bool)
	text, isText := operand.(string)
	switch r := relations[filterRelations[name]]; {
	case name == "isNull" && isBool && truth:
		return nullTest(a), nil
	case name == "isNull" && isBool:
		return not(nullTest(a)), nil
	case name == "contains" && isText:
		return containing(a, text)
	case (name == "icontains" || name == "startsWith") && isText && a.Kind != columnar.Text && !a.UUID:
		return nil, badInput("%s needs text, not %s", name, describe(a)).suggest("compare it with eq, or find an item of a list with contains")
	case name == "icontains" && isText:
		return matchesPieces(toText(a), []string{"", text, ""}, true), nil
	case name == "startsWith" && isText:
		return matchesPieces(toText(a), []string{text, ""}, false), nil
	case name == "in":
		return equalsAny(a, listOf(operand))
	case r.isEquality() && a.JSON:
		same, err := equalsAny(a, []any{operand})
		if err != nil || r == Equal {
			return same, err
		}
		return not(same), nil
	case r != 0:
		c, err := operandFor(a, operand)
		if err != nil {
			return nil, err
		}
		return compare(r, a, c)
	default:
		return nil, badInput("this is not an operator, or its operand has the wrong type")
	}
}

// containing looks for a part of text, or for an item of a list.
func containing(a *node, text string) (*node, error) {
	switch {
	case a.Kind == columnar.Text || a.UUID:
		return matchesPieces(toText(a), []string{"", text, ""}, false), nil
	case a.Kind == columnar.List:
		item, err := operandFor(itemOf(a), text)
		if err != nil {
			return nil, err
		}
		return hasAny(a, []*node{item})
	default:
		return nil, badInput("contains needs text or a list, not %s", describe(a)).suggest("compare it with eq, lt or gt")
	}
}

func equalsAny(a *node, operands []any) (*node, error) {
	nodes := make([]*node, len(operands))
	for i, operand := range operands {
		if operand == nil {
			return nil, badInput("a value cannot be null").suggest("test for null with isNull")
		}
		var err error
		if a.JSON {
			var document []byte
			document, err = json.Marshal(operand)
			nodes[i] = jsonEquals(a, string(document))
		} else {
			nodes[i], err = operandFor(a, operand)
		}
		if err != nil {
			return nil, err
		}
	}
	if a.JSON {
		return anyOf(nodes...), nil
	}
	return isIn(a, nodes)
}

var maxSafeInteger = big.NewRat(1<<53-1, 1)

// operandFor reads a JSON value in the form that a's own values are written in.
func operandFor(a *node, operand any) (*node, error) {
	switch value := operand.(type) {
	case nil:
		return nullOf(columnar.Type{}), nil
	case bool:
		return boolean(value), nil
	case json.Number:
		n, err := number(string(value))
		if err == nil && a.Kind != columnar.Float && new(big.Rat).Abs(n.constant.exact).Cmp(maxSafeInteger) > 0 {
			err = badInput("the number %s is beyond 2^53 - 1, so it may have been rounded on its way here", value).suggest("send it as a string")
		}
		return n, err
	case string:
		if a.Kind != columnar.Binary {
			return textValue(value), nil
		}
		decoded, err := base64.StdEncoding.DecodeString(value)
		if a.UUID && (err != nil || len(decoded) != a.Width) {
			return uuidValue(value, a)
		} else if err != nil {
			return nil, badInput("%s is not base64", excerpt(value)).suggest("%s takes its bytes in standard base64", describe(a))
		}
		return constantNode(a.Type, constant{text: string(decoded)}), nil
	case []any:
		if a.Kind == columnar.List {
			items := make([]*node, len(value))
			for i, item := range value {
				var err error
				if items[i], err = operandFor(itemOf(a), item); err != nil {
					return nil, err
				}
			}
			return listValue(items)
		}
	}
	hint := "to test against several values, use in"
	if !a.IsOrdered() {
		hint = usage(a)
	}
	return nil, badInput("cannot compare %s with a list or an object", describe(a)).suggest("%s", hint)
}
