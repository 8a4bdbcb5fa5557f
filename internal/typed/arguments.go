package typed

import (
	"fmt"
	"maps"
	"slices"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/sort"
)

// These turn the arguments that name columns into those of /graphql. The validator has checked their shape.

// Filter translates a table's own filter. It is nil for a null.
func (t *Table) Filter(argument any) (expr.Filter, error) {
	if argument == nil {
		return nil, nil
	}
	terms, err := t.Row.terms(argument, "filter")
	if len(terms) == 0 {
		return nil, err
	}
	return expr.Filter{"and": terms}, err
}

// members visits an input object in a fixed order, so that the same filter gives the same cursors.
func members(argument any, path string, visit func(name string, operand any, path string) error) error {
	object, _ := argument.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		switch path := path + "." + name; {
		case name == "__typename": // the validator lets a client send back what it was given
		case object[name] == nil:
			return errcode.New(errcode.BadInput, "%s cannot be null; leave it out to ignore it, or test for null with isNull", path)
		default:
			if err := visit(name, object[name], path); err != nil {
				return err
			}
		}
	}
	return nil
}

// terms are the generic filters that must all hold for the filter of a row or a struct.
func (o *Object) terms(argument any, path string) ([]any, error) {
	terms := []any{}
	err := members(argument, path, func(name string, operand any, path string) (err error) {
		var more []any
		switch field := o.Fields[name]; {
		case field != nil:
			more, err = field.terms("column", operand, path)
		case name == "not":
			more, err = o.terms(operand, path)
			more = []any{expr.Filter{"not": expr.Filter{"and": more}}}
		case name == "and" || name == "or":
			items := []any{}
			for i, item := range graphql.CoerceList(operand) {
				if more, err = o.terms(item, fmt.Sprintf("%s[%d]", path, i)); err != nil {
					return err
				}
				items = append(items, expr.Filter{"and": more})
			}
			more = []any{expr.Filter{name: items}}
		}
		terms = append(terms, more...)
		return err
	})
	return terms, err
}

// terms are those of one column's filter. subject is the member of a generic filter that names the column.
func (f *Field) terms(subject string, argument any, path string) (terms []any, err error) {
	if f.Object != nil {
		if terms, err = f.Object.terms(argument, path); err != nil {
			return nil, err
		}
	}
	err = members(argument, path, func(name string, operand any, path string) error {
		switch {
		case f.Object != nil && name != "isNull":
			return nil
		case name == "size":
			sizes, err := f.terms("sizeOf", operand, path)
			terms = append(terms, sizes...)
			return err
		case name == "in" || f.Kind == List && (name == "eq" || name == "ne"):
			operand = append([]any{}, graphql.CoerceList(operand)...)
		case name == "contains": // an item of any type is given as its text
			operand = fmt.Sprint(operand)
		}
		terms = append(terms, expr.Filter{subject: f.Path, name: operand, expr.Argument: path})
		return nil
	})
	if err == nil && len(terms) == 0 {
		err = noOperator(path)
	}
	return terms, err
}

// noOperator refuses what a client sends for {owner: {eq: undefined}}, which was surely not meant to match every row.
func noOperator(path string) error {
	return errcode.New(errcode.BadInput, "%s has no operator; is its value undefined? Leave the column out to ignore it", path)
}

// Order translates a table's own orderBy.
func (t *Table) Order(argument any) (order []sort.Order, _ error) {
	for _, item := range graphql.CoerceList(argument) {
		object, _ := item.(map[string]any)
		field, err := t.column(object["column"])
		if err != nil {
			return nil, fmt.Errorf("orderBy: %w", err)
		}
		by := sort.Order{Column: field.Path}
		if by.Descending, _ = object["descending"].(bool); field.Kind == Media {
			by.Column = "blob_size(" + field.Path + ")"
		}
		order = append(order, by)
	}
	return order, nil
}

// Paths translates one value of the table's enum of columns, or a list of them. It is nil for a null.
func (t *Table) Paths(argument any) ([]string, error) {
	if argument == nil {
		return nil, nil
	}
	paths := []string{}
	for _, item := range graphql.CoerceList(argument) {
		field, err := t.column(item)
		if err != nil {
			return nil, err
		}
		paths = append(paths, field.Path)
	}
	return paths, nil
}

// column is strict, since the validator lets a variable's letter case pass.
func (t *Table) column(value any) (*Field, error) {
	name, _ := value.(string)
	if field := t.columns[name]; field != nil {
		return field, nil
	}
	return nil, errcode.New(errcode.BadInput, "%q is not a value of %s", name, t.TypeName("Column"))
}
