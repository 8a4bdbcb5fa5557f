package response

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/typed"
	"github.com/lanceql/lanceql/lance"
)

// typedValue is values[i], which lies at some depth in a cell of row.
type typedValue struct {
	values arrow.Array
	i      int
	// rowStart is the index in values of the row's first.
	row, rowStart int
}

// typedColumn compiles one field that is a column. Of a struct, only the selected fields are read.
type typedColumn struct {
	*rowSet
	// kept has the column and those under it that are read.
	kept map[*lance.Column]bool
	// places are where the writers keep the index of a field in its struct, which depends on what else is kept.
	places map[*lance.Column]*int
}

func (s *rowSet) compileTypedColumn(f selected, column *lance.Column) (writer[int], error) {
	c := typedColumn{rowSet: s}
	if len(column.Children) > 0 {
		c.kept, c.places = map[*lance.Column]bool{}, map[*lance.Column]*int{}
	}
	write, err := c.compile(f, f.Definition.Type, typed.CellOf(column))
	if err != nil {
		return nil, err
	}
	slot := s.need(c.source(column))
	s.writtenSlots = append(s.writtenSlots, slot)
	return func(o *output, row int) error {
		values, i, err := s.cell(slot, row)
		if err != nil {
			return inColumn(column.Path, err)
		}
		return write(o, typedValue{values, i, row, i})
	}, nil
}

// source is what to read for the writers that have been compiled. Ordinary binary comes as descriptors, never whole.
func (c typedColumn) source(column *lance.Column) *lance.Column {
	if element := cell.InnermostElement(column); typed.CellOf(element).Kind() == typed.Media {
		return element.AsBlob() // the very column that its blobField reads
	}
	if len(column.Children) == 0 {
		return column
	}
	c.keepShape(column)
	for field, place := range c.places {
		for _, sibling := range field.Parent.Children[:slices.Index(field.Parent.Children, field)] {
			if c.kept[sibling] {
				*place++
			}
		}
	}
	pruned := column.Without(func(under *lance.Column) bool { return !c.kept[under] })
	if cell.Holds(pruned, cell.IsVariableBinary) {
		return pruned.AsBlob()
	}
	return pruned
}

// keepShape keeps what a column cannot be read without: both parts of a map, and at least one child of anything else.
func (c typedColumn) keepShape(column *lance.Column) {
	c.kept[column] = true
	isEntry := column.Parent != nil && column.Parent.Type.ID() == arrow.MAP
	if len(column.Children) > 0 && !slices.ContainsFunc(column.Children, func(child *lance.Column) bool { return c.kept[child] }) {
		c.kept[slices.MinFunc(column.Children, func(a, b *lance.Column) int { return costRank(a) - costRank(b) })] = true
	}
	for _, child := range column.Children {
		if c.kept[child] || isEntry {
			c.keepShape(child)
		}
	}
}

// costRank is lower for a column whose values tend to be smaller.
func costRank(column *lance.Column) int {
	switch _, isFixed := column.Type.(arrow.FixedWidthDataType); {
	case column.Type.ID() == arrow.NULL: // it may be of a type that cannot be read
		return 4
	case isFixed:
		return 0
	case column.Blob != lance.NotBlob:
		return 1
	case typed.CellOf(column).Kind() == typed.Scalar:
		return 2
	default:
		return 3
	}
}

// compile compiles values of type t. That is the schema's, and so the latest version's, which the cell's need not be.
func (c typedColumn) compile(f selected, t *ast.Type, of typed.Cell) (_ writer[typedValue], err error) {
	var write writer[typedValue]
	if of.Column != nil && c.kept != nil {
		c.kept[of.Column] = true
	}
	switch kind, object := of.Kind(), c.request.Typed.Object(t.NamedType); {
	case kind == typed.Media && t.NamedType == "Media":
		return c.compileMedia(f, of.Column)
	case kind == typed.List && t.Elem != nil:
		write, err = c.compileList(f, t.Elem, of.Element())
	case kind == typed.Struct && object != nil:
		write = c.compileStruct(f, object, of)
	case kind == typed.Scalar && (t.NamedType == of.Scalar() || t.NamedType == "Int64" && of.Scalar() == "Int" || of.Type.ID() == arrow.NULL):
		write = scalarWriter(of)
	default:
		err = errcode.New(errcode.BadInput, "in version %d its type does not fit %s; read that version through /graphql", c.view.Version, f.Definition.Type)
		return nil, inColumn(c.pathOf(f, of), err)
	}
	isLeaf, path := of.Kind() == typed.Scalar, c.pathOf(f, of)
	return func(o *output, v typedValue) error {
		switch {
		case !cell.IsNull(v.values, v.i):
			err := write(o, v)
			if err != nil && isLeaf {
				return inColumn(path, err)
			}
			return err
		case t.NonNull:
			return inColumn(path, errcode.New(errcode.BadInput, "it is null in version %d, which its type %s does not allow", c.view.Version, t))
		}
		return o.null()
	}, err
}

func (typedColumn) pathOf(f selected, of typed.Cell) string {
	if of.Column == nil {
		return f.Name
	}
	return of.Column.Path
}

// compileMedia gives a writer that looks only at a value's place, so it may be handed the struct around it.
func (c typedColumn) compileMedia(f selected, column *lance.Column) (writer[typedValue], error) {
	b, err := c.newBlobField(f, column)
	if err != nil {
		return nil, inColumn(column.Path, err)
	}
	return func(o *output, v typedValue) error { return b.writeElement(o, v.row, v.i-v.rowStart) }, nil
}

func (c typedColumn) compileList(f selected, elementType *ast.Type, of typed.Cell) (writer[typedValue], error) {
	write, err := c.compile(f, elementType, of)
	return func(o *output, v typedValue) error {
		list := v.values.(array.ListLike)
		rowStart, _ := list.ValueOffsets(v.rowStart)
		start, end := list.ValueOffsets(v.i)
		elements := list.ListValues()
		return o.list(int(end-start), elementType.NonNull, func(o *output, k int) error {
			return write(o, typedValue{elements, int(start) + k, v.row, int(rowStart)})
		})
	}, err
}

func (c typedColumn) compileStruct(f selected, structType *typed.Object, of typed.Cell) writer[typedValue] {
	fields := of.Fields()
	return object(f, []string{structType.Name}, func(f selected) (writer[typedValue], error) {
		wanted := structType.Fields[f.Name]
		at := slices.IndexFunc(fields, func(field typed.Cell) bool { return field.Name == wanted.Column })
		if at < 0 {
			return nil, c.notInVersion(wanted.Path)
		}
		field := fields[at]
		if field.Kind() == typed.Media && wanted.Kind == typed.Media {
			return c.compileMedia(f, field.Column)
		}
		write, err := c.compile(f, f.Definition.Type, field)
		if c.places[field.Column] == nil {
			c.places[field.Column] = new(int)
		}
		place := c.places[field.Column]
		return func(o *output, v typedValue) error {
			v.values = v.values.(*array.Struct).Field(*place)
			return write(o, v)
		}, err
	})
}

// scalarWriter writes values that are not null.
func scalarWriter(of typed.Cell) writer[typedValue] {
	switch of.Scalar() {
	case "String", "UUID":
		return func(o *output, v typedValue) error {
			text, err := cell.Text(v.values, v.i, of.Extension)
			if err != nil {
				return err
			}
			return o.longText(text)
		}
	case "Float":
		return func(o *output, v typedValue) (err error) {
			o.buf, err = cell.AppendNumber(o.buf, v.values, v.i, of.Extension)
			return err
		}
	case "JSON":
		if of.Extension == lance.ExtensionJSON {
			return writeJSONText
		}
	}
	return func(o *output, v typedValue) (err error) {
		o.buf, err = cell.AppendJSON(o.buf, nil, v.values, v.i, nil)
		return err
	}
}

func writeJSONText(o *output, v typedValue) error {
	text, err := cell.Text(v.values, v.i, lance.ExtensionJSON)
	if err == nil && len(text) > minRoom {
		err = o.grow(len(text))
	}
	if err == nil {
		o.buf, err = cell.AppendStringOrJSON(o.buf, text, lance.ExtensionJSON)
	}
	return err
}
