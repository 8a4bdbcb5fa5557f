package typed

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

//go:embed shared.graphqls
var sharedSource string

// orderedScalars have a filter with every comparison, and one for lists of them.
var orderedScalars = []string{"String", "Int", "Int64", "Float", "Decimal", "Date", "Time", "DateTime", "LocalDateTime", "UUID"}

// mirroredFields are the fields of Table that a table's own type has too.
var mirroredFields = []string{"version", "rowCount", "rows", "nearest", "search", "hybrid", "sample", "aggregate", "exportUrl"}

// sharedTypes are the types that belong to no table.
type sharedTypes struct {
	// generic is the schema of /graphql. Whatever the two have in common is copied from it, so they cannot drift apart.
	generic *ast.Schema
	types   map[string]*ast.Definition
}

func newSharedTypes(generic *ast.Schema) *sharedTypes {
	var source strings.Builder
	source.WriteString(sharedSource)
	for _, scalar := range orderedScalars {
		text := ""
		if scalar == "String" {
			text = `contains: String "A part of the text, in any letter case." icontains: String startsWith: String`
		}
		fmt.Fprintf(&source, `
			input %[1]sFilter { eq: %[1]s ne: %[1]s lt: %[1]s le: %[1]s gt: %[1]s ge: %[1]s in: [%[1]s!] %[2]s isNull: Boolean }
			input %[1]sListFilter { "One of the list's items." contains: %[1]s eq: [%[1]s] ne: [%[1]s] isNull: Boolean }`, scalar, text)
	}
	document, err := parser.ParseSchema(&ast.Source{Name: "shared.graphqls", Input: source.String()})
	if err != nil {
		panic(err)
	}
	s := &sharedTypes{generic, map[string]*ast.Definition{}}
	for _, definition := range document.Definitions {
		s.types[definition.Name] = definition
	}
	for name, definition := range generic.Types {
		if definition.BuiltIn || definition.Kind == ast.Scalar || name == "Media" || name == "PageInfo" {
			s.borrow(name)
		}
	}
	for _, name := range mirroredFields {
		s.borrowFor(generic.Types["Table"].Fields.ForName(name))
	}
	return s
}

// borrow takes a type from the generic schema, with those that it needs.
func (s *sharedTypes) borrow(name string) {
	if s.types[name] != nil || suffixes[name] != "" {
		return
	}
	s.types[name] = s.generic.Types[name]
	for _, field := range s.types[name].Fields {
		s.borrowFor(field)
	}
	for _, member := range s.generic.PossibleTypes[name] {
		s.borrow(member.Name)
	}
}

func (s *sharedTypes) borrowFor(field *ast.FieldDefinition) {
	s.borrow(field.Type.Name())
	for _, argument := range field.Arguments {
		s.borrow(argument.Type.Name())
	}
}
