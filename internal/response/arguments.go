package response

import (
	"cmp"
	"context"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/typed"
)

// DefaultRows is the schema's size of a page of rows, for a first that is null.
const DefaultRows = 50

// Arguments decodes those of a field of the typed schema, for which gqlgen has no code.
type Arguments struct {
	// Table is the one whose columns they name.
	Table *typed.Table
	// Err is about the first argument that could not be decoded.
	Err error

	field  selected
	values arguments
}

// ArgumentsOf is for the field whose resolver was given ctx.
func ArgumentsOf(ctx context.Context, t *typed.Table) *Arguments {
	return newArguments(currentField(ctx), t)
}

func newArguments(f selected, t *typed.Table) *Arguments {
	return &Arguments{Table: t, field: f, values: f.arguments()}
}

// Optional decodes an argument. It is nil if that is null or left out.
func Optional[T any](a *Arguments, name string, decode func(any) (T, error)) *T {
	if a.values[name] == nil {
		return nil
	}
	value, err := decode(a.values[name])
	if err != nil {
		a.fail(errcode.New(errcode.BadInput, "%s: %w", name, err))
	}
	return &value
}

// Required decodes an argument that may not be null, which the validator lets a variable be if there is a default.
func Required[T any](a *Arguments, name string, decode func(any) (T, error)) (value T) {
	if given := Optional(a, name, decode); given != nil {
		return *given
	}
	a.fail(errcode.New(errcode.BadInput, "%s must not be null", name))
	return value
}

// List decodes a list. It is nil if that is null or left out.
func List[T any](a *Arguments, name string, decode func(any) (T, error)) []T {
	list := Optional(a, name, func(value any) ([]T, error) {
		items := []T{}
		for _, given := range graphql.CoerceList(value) {
			item, err := decode(given)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	})
	return *cmp.Or(list, new([]T))
}

func (a *Arguments) fail(err error) { a.Err = cmp.Or(a.Err, err) }

// Text decodes a String that may be null.
func (a *Arguments) Text(name string) *string { return Optional(a, name, graphql.UnmarshalString) }

// Int decodes an Int that may be null.
func (a *Arguments) Int(name string) *int { return Optional(a, name, graphql.UnmarshalInt) }

// Filter gives the argument of that name as /graphql would take it.
func (a *Arguments) Filter() expr.Filter {
	filter, err := a.Table.Filter(a.values["filter"])
	a.fail(err)
	return filter
}

// Order does the same for orderBy.
func (a *Arguments) Order() []sort.Order {
	order, err := a.Table.Order(a.values["orderBy"])
	a.fail(err)
	return order
}

// Paths gives the columns that an argument names. It is nil if that is null or left out.
func (a *Arguments) Paths(name string) []string {
	paths, err := a.Table.Paths(a.values[name])
	a.fail(err)
	return paths
}

// Key gives the arguments of `row`.
func (a *Arguments) Key() query.Tuple {
	operands := make([]any, len(a.Table.KeyArguments))
	for i, name := range a.Table.KeyArguments {
		operands[i] = a.values[name]
	}
	key, err := query.TupleOf(operands...)
	a.fail(err)
	return key
}

// FillConnection sets the conditions and the paging of a connection of rows.
func (a *Arguments) FillConnection(c *query.Connection) {
	c.Where, c.Filter = *cmp.Or(a.Text("where"), new("")), a.Filter()
	c.Paging = query.Paging{
		Last: a.Int("last"), After: a.Text("after"), Before: a.Text("before"), Offset: Optional(a, "offset", UnmarshalLong), DefaultSize: DefaultRows,
	}
	if a.field.isGiven("first") {
		c.First = a.Int("first")
	}
}

// IsGiven reports whether the query itself gives an argument to the field whose resolver was given ctx.
func IsGiven(ctx context.Context, argument string) bool { return currentField(ctx).isGiven(argument) }

func (f selected) isGiven(name string) bool {
	argument := f.Arguments.ForName(name)
	if argument == nil || argument.Value.Kind != ast.Variable {
		return argument != nil
	}
	_, isSet := f.operation.Variables[argument.Value.Raw]
	return isSet
}
