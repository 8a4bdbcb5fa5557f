package api

import (
	"slices"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/internal/errcode"
)

var numberTypes = []string{"Int", "Long", "Int64", "Float"}

// checkNulls refuses a null variable where a number may not be null. The validator lets it through if the argument or
// the variable has a default, and gqlgen would decode it as 0.
func checkNulls(f *ast.Field, variables map[string]any) error {
	for _, argument := range f.Arguments {
		if name, found := nullNumber(argument.Value, variables); found {
			return errcode.New(errcode.BadInput, "%s: %s must not be null; give $%s a number, or leave it out", f.Name, argument.Name, name)
		}
	}
	return nil
}

func nullNumber(value *ast.Value, variables map[string]any) (variable string, found bool) {
	if t := value.ExpectedType; value.Kind == ast.Variable && t != nil && t.NonNull && slices.Contains(numberTypes, t.Name()) {
		given, isGiven := variables[value.Raw]
		return value.Raw, isGiven && given == nil
	}
	for _, child := range value.Children {
		if variable, found = nullNumber(child.Value, variables); found {
			break
		}
	}
	return variable, found
}
