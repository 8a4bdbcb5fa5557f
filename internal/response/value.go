package response

import (
	"cmp"
	"context"
	"slices"

	"github.com/99designs/gqlgen/graphql"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/lance"
)

// appendCell is cell.AppendJSON, or that of an excerpt.
type appendCell func(dst []byte, c *lance.Column, values arrow.Array, row int, hooks cell.Hooks) ([]byte, error)

func (s *rowSet) compileValue(column *lance.Column) writer[int] {
	return s.compileJSON(column, cell.AppendJSON)
}

func (s *rowSet) compileJSON(column *lance.Column, appendJSON appendCell) writer[int] {
	hooks := &valueHooks{set: s}
	if cell.Holds(column, func(c *lance.Column) bool { return c.Blob != lance.NotBlob }) {
		hooks.urls = s.newURLSigner(s.request.Limits.DefaultURLLifetime())
	}
	if hasLoneBinary(column) {
		column = column.AsBlob()
		hooks.binary = &binaryField{set: s, slot: s.need(column)}
		s.binaries = append(s.binaries, hooks.binary)
	}
	slot := s.need(column)
	s.sizedSlots, s.writtenSlots = append(s.sizedSlots, slot), append(s.writtenSlots, slot)
	return func(o *output, row int) error {
		values, i, err := s.cell(slot, row)
		if err != nil {
			return err
		}
		hooks.output, hooks.row = o, row
		inlined := o.inlined
		if o.buf, err = appendJSON(o.buf, column, values, i, hooks); err != nil {
			o.inlined = inlined
		}
		return err
	}
}

func (s *rowSet) compileExcerpts(ctx context.Context, a arguments) (writer[int], error) {
	characters, charactersErr := a.count("characters")
	items, err := a.count("items")
	if err := cmp.Or(charactersErr, err); err != nil {
		return nil, err
	}
	excerpt := &cell.Excerpt{Characters: *characters, Items: *items}
	return s.compileValues(ctx, a["columns"], excerpt.AppendJSON), nil
}

// compileValues compiles an object of columns, in which each fails alone.
func (s *rowSet) compileValues(ctx context.Context, argument any, appendJSON appendCell) writer[int] {
	type entry struct {
		name, key string
		write     writer[int]
	}
	var entries []entry
	add := func(name string, column *lance.Column, err error) {
		write := func(*output, int) error { return err }
		if err == nil {
			write = s.compileJSON(column, appendJSON)
		}
		entries = append(entries, entry{name, string(cell.AppendString(nil, name)) + ":", write})
	}
	if argument == nil {
		columns, _ := query.Once(s.request.Tx, cheapColumnsKey{s.table}, func() ([]*lance.Column, error) { return cheapColumns(s.table), nil })
		for _, column := range columns {
			add(column.Name, column, nil)
		}
	}
	named := map[string]bool{}
	for _, given := range graphql.CoerceList(argument) {
		if err := ctx.Err(); err != nil { // suggesting names for very many wrong ones takes time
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

// cheapColumnsKey lets the fields of a request share their pruned columns, so that the loader knows them for the same.
type cheapColumnsKey struct{ table *lance.Table }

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
	switch cell.KindOf(column) {
	case cell.KindVector, cell.KindBinary:
		return true
	case cell.KindMap: // an entry needs both its key and its value
		return holdsCostly(column)
	default:
		return false
	}
}

func holdsCostly(column *lance.Column) bool {
	return slices.ContainsFunc(column.Children, func(child *lance.Column) bool { return cell.Holds(child, isCostly) })
}

// valueHooks is the cell.Hooks of Row.value, Row.values and Row.excerpts.
type valueHooks struct {
	set    *rowSet
	output *output
	row    int
	urls   *urlSigner
	binary *binaryField
}

func (h *valueHooks) Inline(bytes int64) error { return h.output.inline(bytes) }

func (h *valueHooks) Grow(dst []byte, bytes int) ([]byte, error) {
	h.output.buf = dst
	err := h.output.grow(bytes)
	return h.output.buf, err
}

func (h *valueHooks) AppendBlob(dst []byte, column *lance.Column, descriptors arrow.Array, i, element int) ([]byte, error) {
	o := h.output
	if column.Blob == lance.NotBlob {
		o.buf = dst
		err := h.binary.values[binaryKey{column, h.row}].writePayload(o, false)
		return o.buf, err
	}
	blob, err := h.set.table.Blob(descriptors, i)
	if err == nil {
		blob, err = h.set.sized(blob)
	}
	if err != nil {
		o.report(inColumn(column.Path, err))
		return append(dst, "null"...), nil
	}
	o.buf = append(dst, `{"size":`...)
	_ = o.int(blob.Size)
	o.buf = append(o.buf, `,"url":`...)
	if err := h.urls.write(o, column, blob, h.row, element); err != nil {
		o.report(inColumn(column.Path, err))
		_ = o.null()
	}
	return append(o.buf, '}'), nil
}
