//go:build ignore

// This program is `gqlgen generate`, except that gqlgen gets no code for the types of rows. A field that yields
// them is bound to response.Field, which writes the whole subtree. The schema that is served stays as it is.
package main

import (
	"log"
	"slices"

	"github.com/99designs/gqlgen/api"
	"github.com/99designs/gqlgen/codegen/config"
	"github.com/vektah/gqlparser/v2/ast"
)

// rowTypes are the types that package response writes.
var rowTypes = []string{
	"Row", "RowConnection", "RowEdge", "MatchConnection", "MatchEdge", "Match", "PageInfo", "Vector",
	"Changes", "BlobValue", "Media", "InlineMedia", "BlobRef", "LegacyBlob", "BlobPlacement", "Image", "Fit", "ImageFormat",
}

// rowsScalar stands for all of them while code is generated.
const rowsScalar = "Rows"

type rowsPlugin struct{}

func (rowsPlugin) Name() string { return "rows" }

func (rowsPlugin) MutateSchema(schema *ast.Schema) error {
	for _, name := range rowTypes {
		delete(schema.Types, name)
		delete(schema.PossibleTypes, name)
	}
	isRowType := func(d *ast.Definition) bool { return slices.Contains(rowTypes, d.Name) }
	for name, members := range schema.PossibleTypes {
		schema.PossibleTypes[name] = slices.DeleteFunc(members, isRowType)
	}
	schema.Types[rowsScalar] = &ast.Definition{Kind: ast.Scalar, Name: rowsScalar}
	for _, definition := range schema.Types {
		for _, field := range definition.Fields {
			if slices.Contains(rowTypes, field.Type.Name()) {
				field.Type = ast.NamedType(rowsScalar, field.Position)
			}
		}
	}
	return nil
}

func main() {
	settings, err := config.LoadConfigFromDefaultLocations()
	if err == nil {
		err = api.Generate(settings, api.PrependPlugin(rowsPlugin{}))
	}
	if err != nil {
		log.Fatal(err)
	}
}
