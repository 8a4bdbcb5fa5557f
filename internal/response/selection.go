package response

import (
	"context"
	"fmt"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/internal/errcode"
)

// writer appends the JSON of one value. After an error, its caller discards what it wrote.
type writer[T any] func(o *output, value T) error

// selected is a field of the query, with its fragments merged and its directives applied.
type selected struct {
	graphql.CollectedField
	operation *graphql.OperationContext
}

// currentField is the field whose resolver ctx was given to.
func currentField(ctx context.Context) selected {
	return selected{graphql.GetFieldContext(ctx).Field, graphql.GetOperationContext(ctx)}
}

// children are the fields selected under f, for an object that is each of types.
func (f selected) children(types ...string) []selected {
	collected := graphql.CollectFields(f.operation, f.Selections, types)
	children := make([]selected, 0, len(collected))
	typenames := map[string]bool{} // gqlgen does not merge a union's __typename with its member's
	for _, child := range collected {
		if child.Name == "__typename" {
			if typenames[child.Alias] {
				continue
			}
			typenames[child.Alias] = true
		}
		children = append(children, selected{child, f.operation})
	}
	return children
}

// arguments reads a field's arguments, which the validator has checked as far as their built-in types go.
type arguments map[string]any

func (f selected) arguments() arguments { return f.ArgumentMap(f.operation.Variables) }

func (a arguments) text(name string) string {
	text, _ := graphql.UnmarshalString(a[name])
	return text
}

// count reads an Int or a Long that may not be negative. It is nil if that is null or left out.
func (a arguments) count(name string) (*int64, error) {
	if a[name] == nil {
		return nil, nil
	}
	n, err := UnmarshalLong(a[name])
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case n < 0:
		return nil, errcode.New(errcode.BadInput, "%s must not be negative", name)
	}
	return &n, nil
}

// object compiles the selection under f, for a type whose name comes first in types, and then its interfaces
// and unions. compile is called once for each field, and not for each value; its error becomes that field's.
func object[T any](f selected, types []string, compile func(selected) (writer[T], error)) writer[T] {
	type member struct {
		key   string // with the punctuation around it
		field *ast.Field
		write writer[T]
	}
	children := f.children(types...)
	members := make([]member, len(children))
	for i, child := range children {
		members[i] = member{`,"` + child.Alias + `":`, child.Field, compileField(child, types[0], compile)}
	}
	if len(members) > 0 {
		members[0].key = members[0].key[1:]
	}
	return func(o *output, value T) (err error) {
		depth := len(o.path)
		o.path, o.buf = append(o.path, step{}), append(o.buf, '{')
		o.uncounted += len(members)
		for i := 0; i < len(members) && err == nil; i++ {
			m := &members[i]
			o.path[depth].field, o.buf = m.field, append(o.buf, m.key...)
			start := len(o.buf)
			if err = m.write(o, value); err != nil {
				err = o.nullFrom(start, err, m.field.Definition.Type.NonNull)
			} else {
				err = o.checkLimitsIfDue()
			}
		}
		o.path, o.buf = o.path[:depth], append(o.buf, '}')
		return err
	}
}

func compileField[T any](f selected, typeName string, compile func(selected) (writer[T], error)) writer[T] {
	if f.Name == "__typename" {
		return func(o *output, _ T) error { return o.plainText(typeName) }
	}
	write, err := compile(f)
	if write == nil && err == nil {
		err = fmt.Errorf("%s.%s has no writer", typeName, f.Name)
	}
	if err != nil {
		return func(*output, T) error { return err }
	}
	return write
}

func valueOr0(count *int64) int64 {
	if count == nil {
		return 0
	}
	return *count
}
