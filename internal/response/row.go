package resolvers

import (
	"slices"

	"github.com/99designs/gqlgen/graphql"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// compileRow compiles a selection on Row, and adds the columns that it needs to the set's.
func (s *rowSet) compileRow(f selected) writer[int] {
	s.need(lance.RowAddress)
	write := object(f, []string{"Row", "Node"}, s.compileRowField)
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

func (s *rowSet) compileRowField(f selected) (writer[int], error) {
	switch f.Name {
	case "id":
		id := graph.RowIDs(s.Table, s.table)
		return func(o *output, row int) error { return o.plainText(id(s.address(row))) }, nil
	case "version":
		return func(o *output, _ int) error { return o.int(s.Version) }, nil
	case "rowId":
		return s.compileSystemValue(byRowID, lance.RowID, (*output).uint64), nil
	case "address":
		return s.compileSystemValue(byAddress, lance.RowAddress, (*output).uint64), nil
	case "offset":
		return s.compileSystemValue(byOffset, lance.RowOffset, func(o *output, offset uint64) error { return o.int(int64(offset)) }), nil
	case "values":
		return s.compileValues(f.arguments()["columns"]), nil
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

// compileSystemValue reads column, unless the rows were asked for by that very key.
func (s *rowSet) compileSystemValue(kind keyKind, column *lance.Column, write writer[uint64]) writer[int] {
	if kind == s.kind {
		return func(o *output, row int) error { return write(o, s.keys[row]) }
	}
	slot := s.need(column)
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
	case "blob", "blobs":
		return s.compileBlobs(f, column)
	case "vector":
		return s.compileVector(f, column)
	case "string":
		kind := graph.KindOf(column)
		return s.compileTyped(column, kind == graph.ColumnKindScalar || kind == graph.ColumnKindBinary, "a scalar", func(o *output, values arrow.Array, i int) error {
			if data, isBinary := cell.Bytes(values, i); isBinary && kind == graph.ColumnKindBinary {
				if err := o.inline(int64(len(data))); err != nil {
					return err
				}
			}
			text, err := cell.Text(values, i, column.Extension)
			if err != nil {
				return err
			}
			return o.text(text)
		})
	case "number":
		return s.compileTyped(column, cell.IsNumber(column.Type, column.Extension), "a number", func(o *output, values arrow.Array, i int) (err error) {
			o.buf, err = cell.AppendNumber(o.buf, values, i, column.Extension)
			return err
		})
	case "boolean":
		return s.compileTyped(column, column.Type.ID() == arrow.BOOL, "a boolean", func(o *output, values arrow.Array, i int) error {
			booleans, _ := values.(*array.Boolean)
			return o.bool(booleans.Value(i))
		})
	}
	return nil, nil
}

// compileTyped compiles a field that takes only some columns. write is given the cells that are not null.
func (s *rowSet) compileTyped(column *lance.Column, fits bool, wanted string, write func(o *output, values arrow.Array, i int) error) (writer[int], error) {
	switch {
	case column.ListDepth > 0:
		return nil, errcode.New(errcode.BadInput, "it lies under a list, so a row has many; select value")
	case !fits && column.Type.ID() != arrow.NULL: // a column of nulls fits any field, and one of an unknown type has an error of its own
		return nil, wrongType(column, wanted)
	}
	slot := s.need(column)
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
	return errcode.New(errcode.BadInput, "its type is %s, which is not %s; select %s", (&graph.Column{Source: column}).Type(), wanted, remedy)
}

func (s *rowSet) compileValue(column *lance.Column) writer[int] {
	slot, hooks := s.need(column), &valueHooks{set: s}
	return func(o *output, row int) error {
		values, i, err := s.cell(slot, row)
		if err != nil {
			return err
		}
		hooks.output, hooks.row = o, row
		inlined := o.inlined
		if o.buf, err = cell.AppendJSON(o.buf, column, values, i, hooks); err != nil {
			o.inlined = inlined
		}
		return err
	}
}

// compileValues compiles Row.values, in which each column fails alone.
func (s *rowSet) compileValues(argument any) writer[int] {
	type entry struct {
		name, key string
		write     writer[int]
	}
	var entries []entry
	add := func(name string, column *lance.Column, err error) {
		write := func(*output, int) error { return err }
		if err == nil {
			write = s.compileValue(column)
		}
		entries = append(entries, entry{name, string(cell.AppendString(nil, name)) + ":", write})
	}
	if argument == nil {
		for _, column := range s.cheapColumns() {
			add(column.Name, column, nil)
		}
	}
	named := map[string]bool{}
	for _, given := range graphql.CoerceList(argument) {
		if err := s.request.ctx.Err(); err != nil { // suggesting names for very many wrong ones takes time
			return func(*output, int) error { return err }
		}
		if name, _ := graphql.UnmarshalString(given); !named[name] {
			named[name] = true
			column, err := s.table.Column(name)
			add(name, column, err)
		}
	}
	return func(o *output, row int) (err error) {
		o.buf = append(o.buf, '{')
		for i := 0; i < len(entries) && err == nil; i++ {
			if i > 0 {
				o.buf = append(o.buf, ',')
			}
			o.buf = append(o.buf, entries[i].key...)
			start := len(o.buf)
			if err = entries[i].write(o, row); err != nil {
				err = o.nullFrom(start, inColumn(entries[i].name, err), false)
			}
		}
		o.buf = append(o.buf, '}')
		return err
	}
}

// cheapColumns are all of a table's columns, less the vectors and ordinary binary at any depth.
func cheapColumns(t *lance.Table) (columns []*lance.Column) {
	for _, column := range t.Columns() {
		if isCostly(column) {
			continue
		}
		if holdsCostly(column) {
			column = column.Without(isCostly)
		}
		if column != nil {
			columns = append(columns, column)
		}
	}
	return columns
}

func isCostly(column *lance.Column) bool {
	switch graph.KindOf(column) {
	case graph.ColumnKindVector, graph.ColumnKindBinary:
		return true
	case graph.ColumnKindMap: // an entry needs both its key and its value
		return holdsCostly(column)
	default:
		return false
	}
}

func holdsCostly(column *lance.Column) bool {
	return slices.ContainsFunc(column.Children, func(child *lance.Column) bool { return isCostly(child) || holdsCostly(child) })
}

// valueHooks is the cell.Hooks of Row.value and Row.values.
type valueHooks struct {
	set    *rowSet
	output *output
	row    int
	urls   *urlSigner
}

func (h *valueHooks) Inline(bytes int64) error { return h.output.inline(bytes) }

func (h *valueHooks) AppendBlob(dst []byte, column *lance.Column, descriptors arrow.Array, i, element int) ([]byte, error) {
	blob, err := h.set.table.Blob(descriptors, i)
	if err == nil {
		blob, err = h.set.sized(blob)
	}
	o := h.output
	if err != nil {
		o.report(inColumn(column.Path, err))
		return append(dst, "null"...), nil
	}
	if h.urls == nil {
		h.urls = h.set.newURLSigner(o.Limits.DefaultURLLifetime())
	}
	o.buf = append(dst, `{"size":`...)
	_ = o.int(blob.Size)
	o.buf = append(o.buf, `,"url":`...)
	if err := h.urls.write(o, column, h.set.address(h.row), element); err != nil {
		o.report(inColumn(column.Path, err))
		_ = o.null()
	}
	return append(o.buf, '}'), nil
}
