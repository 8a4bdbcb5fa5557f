package api

import (
	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/response"
	"github.com/lanceql/lanceql/internal/typed"
)

// checkOperation estimates the work of a valid operation from its arguments, with every alias and
// fragment counted. A list whose length depends on the data counts once here, and in full as the query runs.
func checkOperation(l Limits, operation *graphql.OperationContext) error {
	e := estimate{Limits: l, variables: operation.Variables}
	return e.walk(operation.Operation.SelectionSet, 1, 1)
}

type estimate struct {
	Limits
	variables             map[string]any
	fields, scans, values int64
}

// walk prices a selection that is resolved for some number of objects. pageSize is the length of their lists, if they are pages.
func (e *estimate) walk(set ast.SelectionSet, objects, pageSize int64) error {
	for _, selection := range set {
		var err error
		switch s := selection.(type) {
		case *ast.Field:
			if e.isIncluded(s.Directives) {
				err = e.field(s, objects, pageSize)
			}
		case *ast.InlineFragment:
			if e.isIncluded(s.Directives) {
				err = e.walk(s.SelectionSet, objects, pageSize)
			}
		case *ast.FragmentSpread:
			if e.isIncluded(s.Directives) {
				err = e.walk(s.Definition.SelectionSet, objects, pageSize)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *estimate) isIncluded(directives ast.DirectiveList) bool {
	for _, directive := range directives {
		if condition, ok := directive.ArgumentMap(e.variables)["if"].(bool); ok && condition == (directive.Name == "skip") {
			return false
		}
	}
	return true
}

func (e *estimate) field(f *ast.Field, objects, pageSize int64) error {
	if e.fields += objects; e.fields > e.MaxFields {
		return e.TooManyFields()
	}
	if err := checkNulls(f, e.variables); err != nil {
		return err
	}
	arguments := f.ArgumentMap(e.variables)
	// Each field decodes its own copy of a variable, so aliases multiply a large one.
	if e.values += sizeOf(arguments); e.values > e.MaxFields {
		return limits.Exceeded("max-fields", "the query's arguments hold more than %d values, with a variable counted at each use", e.MaxFields)
	}
	if !nestsWithin(arguments["filter"], e.MaxDepth, 2*e.MaxDepth) {
		return e.TooDeep("filter")
	}
	if e.scans += scansOf(f, arguments, objects); e.scans > e.MaxScans {
		return e.TooManyScans()
	}
	// A field is priced by its arguments and its type, and not by its name, which may be a column's.
	size, isSized := e.sizeAsked(f.Definition, arguments)
	switch isList := f.Definition.Type.Elem != nil; {
	case isSized && isList:
		return e.walk(f.SelectionSet, objects*size, 1)
	case isSized:
		return e.walk(f.SelectionSet, objects, size)
	case isList:
		return e.walk(f.SelectionSet, objects*pageSize, 1)
	default:
		return e.walk(f.SelectionSet, objects, 1)
	}
}

// sizeAsked is the length of the list, or of the page, that a field asks for.
func (e *estimate) sizeAsked(f *ast.FieldDefinition, arguments map[string]any) (int64, bool) {
	for _, name := range [...]string{"last", "first", "bins"} {
		if definition := f.Arguments.ForName(name); definition != nil && !isKeyLookup(f) {
			size := arguments[name]
			if size == nil && definition.DefaultValue != nil {
				size, _ = definition.DefaultValue.Value(nil)
			}
			if size != nil {
				return length(size, e.MaxPageSize), true
			}
		}
	}
	if f.Arguments.ForName("offsets") == nil || isKeyLookup(f) {
		return 0, false
	}
	keys := 0
	for _, argument := range arguments {
		list, _ := argument.([]any)
		keys += len(list)
	}
	return max(1, length(int64(keys), e.MaxTakeKeys)), true
}

// isKeyLookup is true for the one field whose arguments are named by users. A relation called row has a filter, or no argument.
func isKeyLookup(f *ast.FieldDefinition) bool {
	return f.Name == "row" && len(f.Arguments) > 0 && f.Arguments[0].Type.NonNull
}

// sizeOf counts the elements of an argument's lists, and its text as one value for each 16 bytes.
func sizeOf(argument any) (n int64) {
	switch argument := argument.(type) {
	case string:
		return int64(len(argument) / 16)
	case []any:
		for _, element := range argument {
			n += 1 + sizeOf(element)
		}
	case map[string]any:
		for _, member := range argument {
			n += sizeOf(member)
		}
	}
	return n
}

// scansOf counts the scans that a field takes for some number of objects. Those of keys and relations are shared
// by many fields, so they are counted only as they run.
func scansOf(f *ast.Field, arguments map[string]any, objects int64) int64 {
	if parent := f.ObjectDefinition; f.Definition.Arguments.ForName("filter") == nil || parent.Fields.ForName(typed.RowID) != nil {
		return 0
	}
	switch f.Name {
	case "nearest", "search", "hybrid", "statistics", "aggregate":
		return objects
	case "rows", "sample":
		if arguments["where"] != nil || arguments["filter"] != nil || arguments["orderBy"] != nil {
			return objects
		}
	}
	return 0
}

// length is 0 for an argument out of range: its field fails, with the name of the limit that it is past.
func length(argument any, most int) int64 {
	n, err := response.UnmarshalLong(argument)
	if err != nil || n < 0 || n > int64(most) {
		return 0
	}
	return n
}
