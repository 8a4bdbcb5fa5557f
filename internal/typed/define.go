package typed

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/query/fulltext"
	"github.com/lanceql/lanceql/internal/query/nearest"
	"github.com/lanceql/lanceql/lance"
)

// definitions are a table's part of a schema.
type definitions struct {
	query, subscription *ast.FieldDefinition
	// row lacks the relations, which depend on the other tables of the schema.
	row     *ast.Definition
	others  []*ast.Definition
	structs []*Object
	// size is about the bytes that they take.
	size int
}

// definer makes the definitions of one table.
type definer struct {
	*sharedTypes
	*Table
	typeNames map[string]bool
	enum      *ast.Definition
}

func (s *sharedTypes) define(t *Table, source *lance.Table, key []*lance.Column, settings config.Table) {
	d := definer{sharedTypes: s, Table: t, typeNames: map[string]bool{}}
	d.enum = d.add(&ast.Definition{Kind: ast.Enum, Name: t.TypeName("Column"), Description: "A field of a struct follows two underscores."})
	reserved := slices.Clone(reservedForColumns)
	for _, relation := range settings.Relations {
		reserved = append(reserved, relation.Name.Text)
	}
	cells := cellsOf(source.Columns())
	fields, filters := d.defineFields(t.Row, cells, reserved)
	t.row = &ast.Definition{Kind: ast.Object, Name: t.Row.Name, Interfaces: []string{"Node"}, Description: fmt.Sprintf("A row of the table %q.", t.Name)}
	t.row.Fields = append(ast.FieldList{d.types["Node"].Fields[0], {Name: RowID, Type: named("UInt64", true), Description: "Lance's id of the row."}}, fields...)
	d.defineFilter(filters)
	d.defineColumns(t.Row, fields, "", map[string]bool{RowID: true})
	d.enum.EnumValues = append(d.enum.EnumValues, &ast.EnumValueDefinition{Name: RowID})
	t.columns[RowID] = &Field{Column: RowID, Path: RowID}

	t.Vectors = nearest.VectorPaths(source.Columns())
	hasText := len(fulltext.TextColumns(source)) > 0
	d.defineTable(key, map[string]bool{"nearest": t.Vectors == nil, "search": !hasText, "hybrid": t.Vectors == nil || !hasText})
	for _, generic := range []string{"RowConnection", "RowEdge", "Order"} {
		d.mirrorType(generic)
	}
	if t.Vectors != nil || hasText {
		for _, generic := range []string{"MatchConnection", "MatchEdge", "Match"} {
			d.mirrorType(generic)
		}
	}

	description := fmt.Sprintf("The table %q.", t.Name)
	t.query, t.subscription = d.mirror(d.generic.Query.Fields.ForName("table")), d.mirror(d.generic.Subscription.Fields.ForName("tableChanged"))
	for _, root := range []*ast.FieldDefinition{t.query, t.subscription} {
		root.Name, root.Description = t.Field, description
		root.Arguments = slices.DeleteFunc(root.Arguments, func(a *ast.ArgumentDefinition) bool { return a.Name == "name" })
	}
}

// The bytes that a definition takes, roughly.
const typeBytes, fieldBytes = 1500, 600

func (d definer) add(definition *ast.Definition) *ast.Definition {
	d.others, d.size = append(d.others, definition), d.size+typeBytes
	return definition
}

func named(name string, nonNull bool) *ast.Type { return &ast.Type{NamedType: name, NonNull: nonNull} }

// defineFields gives the fields of a row or a struct, and the members of its filter.
func (d definer) defineFields(object *Object, cells []Cell, reserved []string) (fields, filters ast.FieldList) {
	columnNames := make([]string, len(cells))
	for i, c := range cells {
		columnNames[i] = c.Name
	}
	object.Fields, d.size = make(map[string]*Field, len(cells)), d.size+fieldBytes*len(cells)
	for i, name := range assignNames(columnNames, reserved) {
		c := cells[i]
		field := &Field{Column: c.Name, Path: c.Column.Path, Kind: c.Kind()}
		definition := &ast.FieldDefinition{Name: name, Description: describe(c, name)}
		var filter string
		definition.Type, filter = d.typeOf(c, field, object.Name+"_"+name)
		if definition.Type.Name() == "Media" {
			definition.Arguments = ast.ArgumentDefinitionList{d.generic.Types["Row"].Fields.ForName("blob").Arguments.ForName("inlineMaxBytes")}
		}
		object.Fields[name], fields = field, append(fields, definition)
		filters = append(filters, &ast.FieldDefinition{Name: name, Type: named(filter, false)})
	}
	return fields, filters
}

// describe leaves out the types of a struct's fields, which describe themselves.
func describe(c Cell, name string) string {
	typeName, _, isNested := strings.Cut(cell.TypeName(c.Column.Declared), "struct<")
	if isNested {
		typeName += "struct" + strings.Repeat(">", strings.Count(typeName, "<")-strings.Count(typeName, ">"))
	}
	if name == c.Name {
		return typeName
	}
	return fmt.Sprintf(`The column "%s": %s`, c.Name, typeName)
}

// typeOf gives the type of some values and the name of their filter. A struct among them is defined as structName.
func (d definer) typeOf(c Cell, field *Field, structName string) (t *ast.Type, filter string) {
	switch c.Kind() {
	case Media:
		if c.Column.Blob == lance.NotBlob {
			return named("Media", false), "BinaryFilter"
		}
		return named("Media", false), "BlobFilter"
	case List:
		element, _ := d.typeOf(c.Element(), new(Field), structName)
		if filter = element.NamedType + "ListFilter"; d.types[filter] == nil || c.Column == nil || cell.KindOf(c.Column) == cell.KindVector {
			filter = "NullFilter"
		}
		return &ast.Type{Elem: element, NonNull: !c.Nullable}, filter
	case Struct:
		field.Object = &Object{Name: claim(d.typeNames, structName)}
		fields, filters := d.defineFields(field.Object, c.Fields(), slices.Concat(reservedForColumns, reservedInStructs))
		d.structs = append(d.structs, field.Object)
		d.add(&ast.Definition{Kind: ast.Object, Name: field.Object.Name, Fields: fields})
		if c.Column.ListDepth == 0 { // a filter cannot look into a list
			filter = claim(d.typeNames, field.Object.Name+"_Filter")
			d.add(&ast.Definition{Kind: ast.InputObject, Name: filter, Fields: append(filters, d.types["NullFilter"].Fields...)})
		}
		return named(field.Object.Name, !c.Nullable), filter
	}
	if filter = c.Scalar() + "Filter"; d.types[filter] == nil || c.Scalar() == "JSON" && c.Extension != lance.ExtensionJSON {
		filter = "NullFilter"
	}
	return named(c.Scalar(), !c.Nullable), filter
}

func (d definer) defineFilter(columns ast.FieldList) {
	filter := d.add(&ast.Definition{
		Kind: ast.InputObject, Name: d.TypeName("Filter"), Fields: columns,
		Description: "Everything that is set must hold. A column with no operator, or with a null one, is BAD_INPUT: use `isNull`.",
	})
	for _, name := range []string{"and", "or", "not"} {
		filter.Fields = append(filter.Fields, d.mirror(d.generic.Types["Filter"].Fields.ForName(name)))
	}
}

// defineColumns adds an object's fields to the enum of columns, and then those of its structs.
func (d definer) defineColumns(object *Object, fields ast.FieldList, prefix string, taken map[string]bool) {
	names := make([]string, len(fields))
	for i, definition := range fields {
		names[i] = claim(taken, prefix+definition.Name)
		d.columns[names[i]] = object.Fields[definition.Name]
		d.enum.EnumValues = append(d.enum.EnumValues, &ast.EnumValueDefinition{Name: names[i]})
	}
	for i, definition := range fields {
		if inner := object.Fields[definition.Name].Object; inner != nil {
			d.defineColumns(inner, ast.DefinitionList(d.others).ForName(inner.Name).Fields, names[i]+"__", taken)
		}
	}
}

// defineTable leaves out the searches for which the table has no column.
func (d definer) defineTable(key []*lance.Column, omitted map[string]bool) {
	table := d.add(&ast.Definition{
		Kind: ast.Object, Name: d.TypeName("Table"), Interfaces: []string{"Node"}, Description: fmt.Sprintf("One version of the table %q.", d.Name),
		Fields: ast.FieldList{{Name: NodeID, Type: named("ID", true), Description: d.generic.Types["Table"].Fields.ForName("id").Description}},
	})
	for _, name := range mirroredFields {
		if !omitted[name] {
			table.Fields = append(table.Fields, d.mirror(d.generic.Types["Table"].Fields.ForName(name)))
		}
	}
	row := &ast.FieldDefinition{Name: "row", Type: named(d.Row.Name, false), Description: "The row with this key, or null. All the lookups of a query are one batch."}
	for _, column := range key {
		for name, field := range d.columns {
			if field.Path == column.Path && column != lance.RowID {
				row.Arguments = append(row.Arguments, &ast.ArgumentDefinition{Name: name, Type: named(CellOf(column).Scalar(), true)})
			}
		}
		if column == lance.RowID {
			row.Arguments = append(row.Arguments, rowIDArgument)
		}
	}
	for _, argument := range row.Arguments {
		d.KeyArguments = append(d.KeyArguments, argument.Name)
	}
	if key == nil {
		row.Arguments = append(row.Arguments, rowIDArgument)
	}
	table.Fields = append(table.Fields, row)
}

var rowIDArgument = &ast.ArgumentDefinition{Name: RowID, Type: named("UInt64", true)}

func (d definer) mirrorType(generic string) {
	definition := *d.generic.Types[generic]
	definition.Name, definition.Fields = d.TypeName(generic), slices.Clone(definition.Fields)
	for i, field := range definition.Fields {
		if definition.Fields[i] = d.mirror(field); field.Name == "column" {
			definition.Fields[i] = &ast.FieldDefinition{Name: "column", Type: named(d.enum.Name, true), Description: "Media is sorted by its size."}
		}
	}
	if generic == "Order" {
		definition.Description = "Nulls come last in both directions. Ties go by the key, or without one keep the table's order."
	}
	d.add(&definition)
}

// newDefaults replace those that /graphql keeps for the sake of its first clients.
var newDefaults = map[string]*ast.Value{
	"approximate": {Kind: ast.BooleanValue, Raw: "true"},
	"metric":      {Kind: ast.EnumValue, Raw: "AUTO"},
}

// mirror copies a field of /graphql, with the table's own types in place of the generic ones.
func (t *Table) mirror(generic *ast.FieldDefinition) *ast.FieldDefinition {
	field := *generic
	field.Type, field.Arguments = t.mirrorTypeOf(field.Type), slices.Clone(field.Arguments)
	for i, shared := range field.Arguments {
		argument := *shared
		switch argument.Type = t.mirrorTypeOf(argument.Type); {
		case argument.Name == "column":
			argument.Type, argument.Description = named(t.TypeName("Column"), false), "It may be left out if the table has one vector column."
		case argument.Name == "columns":
			argument.Type = &ast.Type{Elem: named(t.TypeName("Column"), true)}
		case newDefaults[argument.Name] != nil:
			argument.DefaultValue = newDefaults[argument.Name]
		case argument.Type == shared.Type:
			continue
		}
		field.Arguments[i] = new(argument)
	}
	return &field
}

// mirrorTypeOf returns generic itself if that is shared.
func (t *Table) mirrorTypeOf(generic *ast.Type) *ast.Type {
	switch {
	case suffixes[generic.Name()] == "":
		return generic
	case generic.Elem != nil:
		return &ast.Type{Elem: t.mirrorTypeOf(generic.Elem), NonNull: generic.NonNull}
	default:
		return named(t.TypeName(generic.NamedType), generic.NonNull)
	}
}
