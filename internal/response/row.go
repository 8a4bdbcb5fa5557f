package response

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/lance"
)

// compileRow compiles a selection on Row, and adds the columns that it needs to the set's.
func (s *rowSet) compileRow(ctx context.Context, f selected) writer[int] {
	if s.typedErr != nil {
		return func(*output, int) error { return s.typedErr }
	}
	s.need(lance.RowAddress)
	compile := s.compileRowField
	if s.typed != nil {
		compile = s.compileTypedField
	}
	write := object(f, []string{s.typeName("Row"), "Node"}, func(f selected) (writer[int], error) { return compile(ctx, f) })
	return func(o *output, row int) error {
		switch _, present, err := s.systemValue(addressSlot, row); {
		case err != nil:
			return err
		case !present:
			return o.null()
		}
		return write(o, row)
	}
}

func (s *rowSet) compileRowField(ctx context.Context, f selected) (writer[int], error) {
	switch f.Name {
	case "id":
		id := s.view.RowIDs()
		return func(o *output, row int) error { return o.plainText(id(s.address(row))) }, nil
	case "version":
		return func(o *output, _ int) error { return o.int(s.view.Version) }, nil
	case "rowId":
		return s.compileSystemValue(query.ByRowID, (*output).uint64), nil
	case "address":
		return s.compileSystemValue(query.ByAddress, (*output).uint64), nil
	case "offset":
		return s.compileSystemValue(query.ByOffset, func(o *output, offset uint64) error { return o.int(int64(s.view.UserOffset(offset))) }), nil
	case "values":
		return s.compileValues(ctx, f.arguments()["columns"], cell.AppendJSON), nil
	case "excerpts":
		return s.compileExcerpts(ctx, f.arguments())
	}

	name := f.arguments().text("column")
	column, err := s.table.Column(name)
	if err != nil {
		return nil, inColumn(name, err)
	}
	write, err := s.compileCell(f, column)
	if err != nil {
		return nil, inColumn(name, err)
	}
	return func(o *output, row int) error {
		if err := write(o, row); err != nil {
			return inColumn(name, err)
		}
		return nil
	}, nil
}

// compileSystemValue reads a system column, unless the rows were asked for by that very key.
func (s *rowSet) compileSystemValue(kind query.KeyKind, write writer[uint64]) writer[int] {
	if kind == s.keys.Kind {
		return func(o *output, row int) error { return write(o, s.keys.Values[row]) }
	}
	slot := s.need(kind.Column())
	return func(o *output, row int) error {
		value, _, err := s.systemValue(slot, row)
		if err != nil {
			return err
		}
		return write(o, value)
	}
}

// compileCell compiles the fields that read one column. It refuses a column of the wrong type before reading it.
func (s *rowSet) compileCell(f selected, column *lance.Column) (writer[int], error) {
	switch f.Name {
	case "value":
		return s.compileValue(column), nil
	case "blob", "blobs", "blobCount":
		return s.compileBlobs(f, column)
	case "vector":
		return s.compileVector(f, column)
	case "string":
		if cell.IsVariableBinary(column) && column.ListDepth == 0 { // its text is its JSON form
			return s.compileValue(column), nil
		}
		kind := cell.KindOf(column)
		return s.compileFitting(column, kind == cell.KindScalar || kind == cell.KindBinary, "a scalar", func(o *output, values arrow.Array, i int) error {
			if data, isBinary := cell.Bytes(values, i); isBinary && kind == cell.KindBinary {
				if err := o.inline(int64(len(data))); err != nil {
					return err
				}
			}
			text, err := cell.Text(values, i, column.Extension)
			if err != nil {
				return err
			}
			return o.longText(text)
		})
	case "number":
		return s.compileFitting(column, cell.IsNumber(column.Type, column.Extension), "a number", func(o *output, values arrow.Array, i int) (err error) {
			o.buf, err = cell.AppendNumber(o.buf, values, i, column.Extension)
			return err
		})
	case "boolean":
		return s.compileFitting(column, column.Type.ID() == arrow.BOOL, "a boolean", func(o *output, values arrow.Array, i int) error {
			booleans, _ := values.(*array.Boolean)
			return o.bool(booleans.Value(i))
		})
	}
	return nil, nil
}

// compileFitting compiles a field that takes only some columns. write is given the cells that are not null.
func (s *rowSet) compileFitting(column *lance.Column, fits bool, wanted string, write func(o *output, values arrow.Array, i int) error) (writer[int], error) {
	switch {
	case column.ListDepth > 0:
		return nil, errcode.New(errcode.BadInput, "it lies under a list, so a row has many; select value")
	case !fits && column.Type.ID() != arrow.NULL: // a column of nulls fits any field, and one of an unknown type has an error of its own
		return nil, wrongType(column, wanted)
	}
	slot := s.need(column)
	s.writtenSlots = append(s.writtenSlots, slot)
	return func(o *output, row int) error {
		switch values, i, err := s.cell(slot, row); {
		case err != nil:
			return err
		case cell.IsNull(values, i):
			return o.null()
		default:
			return write(o, values, i)
		}
	}, nil
}

func wrongType(column *lance.Column, wanted string) error {
	remedy := "value"
	if column.Blob != lance.NotBlob {
		remedy = "blob"
	}
	return errcode.New(errcode.BadInput, "its type is %s, which is not %s; select %s", cell.TypeName(column.Declared), wanted, remedy)
}
