package expr

import (
	"maps"
	"slices"
)

// Signatures gives the signature of each function in the table.
func Signatures() map[string]string {
	signatures := map[string]string{}
	for name, fn := range functions {
		signatures[name] = fn.signature
	}
	return signatures
}

// FunctionNames lists the functions of the table, and those that take a lambda.
func FunctionNames() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(functions)), maps.Keys(lambdaFunctions))
}
