package api

import (
	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/response"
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

// walk prices a selection that is resolved for some number of objects. pageSize is the enclosing connection's.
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
	arguments := f.ArgumentMap(e.variables)
	// Each field decodes its own copy of a variable, so aliases multiply a large one.
	if e.values += sizeOf(arguments); e.values > e.MaxFields {
		return limits.Exceeded("max-fields", "the query's arguments hold more than %d values, with a variable counted at each use", e.MaxFields)
	}
	if !nestsWithin(arguments["filter"], e.MaxDepth, 2*e.MaxDepth) {
		return e.TooDeep("filter")
	}
	if isScan(f.Name, arguments) {
		if e.scans += objects; e.scans > e.MaxScans {
			return e.TooManyScans()
		}
	}
	switch f.Name {
	case "rows", "nearest", "search", "hybrid":
		pageSize = length(arguments["first"], e.MaxPageSize)
	case "nodes", "edges":
		objects *= pageSize
	case "fragments", "versions", "topValues":
		objects *= length(arguments["first"], e.MaxPageSize)
	case "histogram":
		objects *= length(arguments["bins"], e.MaxPageSize)
	case "take":
		keys := 0
		for _, argument := range arguments {
			list, _ := argument.([]any)
			keys += len(list)
		}
		objects *= max(1, length(int64(keys), e.MaxTakeKeys))
	}
	return e.walk(f.SelectionSet, objects, pageSize)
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

func isScan(field string, arguments map[string]any) bool {
	switch field {
	case "nearest", "search", "hybrid", "statistics":
		return true
	case "rows":
		return arguments["where"] != nil || arguments["filter"] != nil || arguments["orderBy"] != nil
	default:
		return false
	}
}

// length is 0 for an argument out of range: its field fails, with the name of the limit that it is past.
func length(argument any, most int) int64 {
	n, err := response.UnmarshalLong(argument)
	if err != nil || n < 0 || n > int64(most) {
		return 0
	}
	return n
}
