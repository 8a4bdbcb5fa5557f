package config

import (
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Role is what the users of one role may see.
type Role struct {
	Name   Name
	Grants []Grant
}

// Grant is a role's part of one table.
type Grant struct {
	Table Name
	// Columns is nil for all of them, and Filter for all rows.
	Columns []Name
	Filter  *Condition
}

// Condition is a filter as a tree. Its Operator is and, or or not, with Terms, or else one that compares a column.
type Condition struct {
	Operator Name
	Terms    []Condition
	// Subject is the member of a filter that names Column: column or sizeOf.
	Subject string
	Column  Name
	// Operand is a Claim, or a value of the types that JSON has.
	Operand any
}

// Claim stands for the value that a user's token has under this name.
type Claim string

var (
	comparisons = []string{"eq", "ne", "lt", "le", "gt", "ge", "in", "contains", "icontains", "startsWith", "isNull"}
	filterKeys  = slices.Concat([]string{"column", "sizeOf"}, comparisons, []string{"and", "or", "not"})
)

func (c *Config) addRole(name Name, node *yaml.Node) error {
	role := Role{Name: name}
	err := eachEntry(node, "a role", nil, func(table Name, node *yaml.Node) error {
		role.Grants = append(role.Grants, Grant{Table: table})
		return eachEntry(node, "a role's table", []string{"columns", "filter"}, role.Grants[len(role.Grants)-1].set)
	})
	c.Roles = append(c.Roles, role)
	return err
}

func (g *Grant) set(key Name, value *yaml.Node) (err error) {
	if key.Text == "columns" {
		g.Columns, err = names(value, "columns")
		return err
	}
	budget := maxFilterObjects
	condition, err := filter(value, &budget)
	g.Filter = &condition
	return err
}

// maxFilterObjects stops an alias inside its own anchor.
const maxFilterObjects = 1000

// filter refuses whatever would match every row by being incomplete.
func filter(node *yaml.Node, budget *int) (Condition, error) {
	all := Condition{Operator: Name{"and", node.Line}}
	if *budget--; *budget < 0 {
		return all, nameOf(node).Errorf("a filter may have at most %d parts; is an alias inside its own anchor?", maxFilterObjects)
	}
	var subject Condition
	var compared []Condition
	err := eachEntry(followed(node), "a filter", filterKeys, func(key Name, value *yaml.Node) (err error) {
		term := Condition{Operator: key}
		switch key.Text {
		case "column", "sizeOf":
			if subject.Subject != "" {
				return key.Errorf("give column or sizeOf, and not both")
			}
			subject.Subject = key.Text
			subject.Column, err = oneName(value, key.Text)
		case "and", "or", "not":
			for _, item := range itemsOf(value, key.Text != "not") {
				inner, err := filter(item, budget)
				if term.Terms = append(term.Terms, inner); err != nil {
					return err
				}
			}
			all.Terms = append(all.Terms, term)
		default:
			term, err = comparison(key, value)
			compared = append(compared, term)
		}
		return err
	})
	switch {
	case err != nil:
		return all, err
	case subject.Subject == "" && compared != nil:
		return all, compared[0].Operator.Errorf("%s has no column beside it", compared[0].Operator.Text)
	case compared == nil && (subject.Subject != "" || all.Terms == nil):
		return all, nameOf(node).Errorf("this filter has no operator; give one, as in {column: owner, eq: {claim: sub}}, or leave filter out for all rows")
	}
	for _, term := range compared {
		all.Terms = append(all.Terms, term.about(subject))
	}
	return all, nil
}

// itemsOf takes anything but a list with items for a list of one.
func itemsOf(node *yaml.Node, mayBeList bool) []*yaml.Node {
	if mayBeList && node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
		return node.Content
	}
	return []*yaml.Node{node}
}

// about gives a comparison its column.
func (c Condition) about(subject Condition) Condition {
	for i, term := range c.Terms {
		c.Terms[i] = term.about(subject)
	}
	if c.Terms == nil {
		c.Subject, c.Column = subject.Subject, subject.Column
	}
	return c
}

// comparison makes each claim in the list of an `in` a term of its own, so that one which is missing spoils no other.
func comparison(operator Name, node *yaml.Node) (Condition, error) {
	value, err := operand(node, 0)
	items, isList := value.([]any)
	if err != nil || !isList {
		return Condition{Operator: operator, Operand: value}, err
	}
	either, constants := Condition{Operator: Name{"or", operator.Line}}, []any{}
	for _, item := range items {
		switch _, isClaim := item.(Claim); {
		case !isClaim:
			constants = append(constants, item)
		case operator.Text != "in":
			return either, operator.Errorf("only in takes a claim inside a list")
		default:
			either.Terms = append(either.Terms, Condition{Operator: operator, Operand: item})
		}
	}
	if either.Terms == nil {
		return Condition{Operator: operator, Operand: constants}, nil
	}
	either.Terms = append(either.Terms, Condition{Operator: operator, Operand: constants})
	return either, nil
}

// operand keeps a number's digits, and the text of a date.
func operand(node *yaml.Node, depth int) (value any, err error) {
	switch node = followed(node); {
	case isNull(node):
		return nil, nameOf(node).Errorf("an operand cannot be empty or null; test for null with isNull: true")
	case node.Kind == yaml.SequenceNode && depth == 0:
		items := make([]any, len(node.Content))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = operand(node.Content[i], depth+1)
		}
		return items, err
	case node.Kind == yaml.MappingNode && len(node.Content) > 0:
		err = eachEntry(node, "an operand", []string{"claim"}, func(_ Name, node *yaml.Node) error {
			name, err := oneName(node, "claim")
			value = Claim(name.Text)
			return err
		})
		return value, err
	case node.Kind != yaml.ScalarNode:
		return nil, nameOf(node).Errorf("an operand is a value, a list of values, or {claim: NAME}")
	case node.Tag == "!!bool":
		err = node.Decode(&value)
		return value, err
	case node.Tag != "!!int" && node.Tag != "!!float":
		return node.Value, nil
	case !json.Valid([]byte(node.Value)):
		return nil, nameOf(node).Errorf("%s could be a number or text; write it in plain decimal digits, or in quotes", node.Value)
	}
	return json.Number(node.Value), nil
}
