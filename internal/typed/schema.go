package typed

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
)

// Schema is the typed schema, as far as some tables go. It never changes.
type Schema struct {
	AST *ast.Schema
	// Serial is shared by no other schema of its Registry, for any role.
	Serial uint64

	registry        *Registry
	byField, byName map[string]*Table
	objects         map[string]*Object
	size            int
}

// TableAt is the table that a field of Query or Subscription gives, or nil.
func (s *Schema) TableAt(field string) *Table { return s.byField[field] }

// Table is the one that the catalog calls name, or nil.
func (s *Schema) Table(name string) *Table { return s.byName[name] }

// Describe is Table, except that it also finds one that is not in the schema, as an id may name.
func (s *Schema) Describe(ctx context.Context, name string) (*Table, error) {
	if t := s.byName[name]; t != nil {
		return t, nil
	}
	return s.registry.Table(ctx, name)
}

// Object describes the type of a row or a struct. It is nil for any other type.
func (s *Schema) Object(typeName string) *Object { return s.objects[typeName] }

// Print writes the schema in GraphQL's own language.
func (s *Schema) Print(w io.Writer) {
	formatter.NewFormatter(w, formatter.WithIndent("  ")).FormatSchema(s.AST)
}

func (s *sharedTypes) newSchema(tables []*Table) *Schema {
	query := &ast.Definition{Kind: ast.Object, Name: "Query"}
	subscription := &ast.Definition{Kind: ast.Object, Name: "Subscription", Description: "Each field gives its table whenever a writer commits a new version of it."}
	schema := &Schema{
		AST: &ast.Schema{
			Query: query, Types: maps.Clone(s.types), Directives: s.generic.Directives,
			PossibleTypes: map[string][]*ast.Definition{}, Implements: map[string][]*ast.Definition{},
		},
		byField: map[string]*Table{}, byName: map[string]*Table{}, objects: map[string]*Object{}, size: 16 << 10,
	}
	types := schema.AST.Types
	types[query.Name], types[subscription.Name] = query, subscription
	for _, t := range tables {
		own := append(slices.Clone(t.others), t.row)
		if i := slices.IndexFunc(own, func(d *ast.Definition) bool { return types[d.Name] != nil }); i >= 0 {
			slog.Warn("a table is left out of the typed schema, because another has one of its types' names; give either a type in --config", "table", t.Name, "type", own[i].Name)
			continue
		}
		for _, definition := range own {
			types[definition.Name] = definition
		}
		for _, object := range append(slices.Clone(t.structs), t.Row) {
			schema.objects[object.Name] = object
		}
		query.Fields, subscription.Fields = append(query.Fields, t.query), append(subscription.Fields, t.subscription)
		schema.byField[t.Field], schema.byName[t.Name], schema.size = t, t, schema.size+t.size
	}
	for _, t := range schema.byName {
		types[t.Row.Name] = s.withRelations(t, schema)
	}

	query.Fields = append(query.Fields,
		&ast.FieldDefinition{
			Name: "node", Type: named("Node", false), Description: "The table or row with this `nodeId`.",
			Arguments: ast.ArgumentDefinitionList{{Name: NodeID, Type: named("ID", true)}},
		},
		s.generic.Query.Fields.ForName("__schema"), s.generic.Query.Fields.ForName("__type"))
	if schema.AST.Subscription = subscription; len(subscription.Fields) == 0 {
		schema.AST.Subscription = nil
		delete(types, subscription.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if definition := types[name]; definition.Kind == ast.Object {
			schema.AST.AddPossibleType(name, definition)
			for _, implemented := range definition.Interfaces {
				schema.AST.AddPossibleType(implemented, definition)
				schema.AST.AddImplements(name, types[implemented])
			}
		}
	}
	return schema
}

// withRelations is a table's row type, with the relations whose tables are in the schema.
func (s *sharedTypes) withRelations(t *Table, schema *Schema) *ast.Definition {
	row := *t.row
	row.Fields = slices.Clip(row.Fields)
	for _, name := range slices.Sorted(maps.Keys(t.Relations)) {
		relation := t.Relations[name]
		other := schema.Table(relation.Table)
		if other == nil {
			continue
		}
		field := &ast.FieldDefinition{Type: named(other.Row.Name, false), Description: "The row"}
		if relation.Many {
			field = other.mirror(s.generic.Types["Table"].Fields.ForName("rows"))
			field.Description = "A page of the rows"
		}
		field.Name = name
		field.Description += fmt.Sprintf(" of the table %q whose %q equal this row's %q.", other.Name, relation.Theirs, relation.Ours)
		row.Fields = append(row.Fields, field)
	}
	return &row
}
