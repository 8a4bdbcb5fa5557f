package query

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

// ComputedColumn is the GraphQL input of that name.
type ComputedColumn struct {
	Name string `json:"name"`
	// Expression is SQL, or the path of a column of any type.
	Expression string `json:"expression"`
}

// ExportColumn is a column of an export. Its ordinary binary may be read as descriptors, and always is to become URLs.
type ExportColumn struct {
	// Column only describes the values of an expression, and cannot then be read.
	*lance.Column
	// Heading is its name in the file.
	Heading string

	expression *expr.Expression
}

// exportedColumns puts a computed column where r.Columns names it, or in the place of the table's column of that
// name, or else after the others.
func (v *View) exportedColumns(ctx context.Context, r ExportRequest) ([]ExportColumn, error) {
	computed, err := v.computedColumns(ctx, r.Computed)
	if err != nil {
		return nil, err
	}
	var columns []ExportColumn
	taken := map[string]bool{}
	add := func(column ExportColumn) {
		if replacement, ok := computed[column.Heading]; ok {
			column = replacement
		}
		if cell.Holds(column.Column, cell.IsVariableBinary) && (r.Binary == BlobURLs || r.Keys != nil && !cell.Holds(column.Column, isBetterDecoded)) {
			column.Column = column.AsBlob()
		}
		// Most Arrow libraries cannot use a table in which two columns share a name.
		if !taken[column.Heading] {
			columns, taken[column.Heading] = append(columns, column), true
		}
	}
	if r.Columns == nil {
		for _, column := range v.table.Columns() {
			add(storedColumn(column))
		}
	}
	for _, name := range r.Columns {
		if column, ok := computed[name]; ok {
			add(column)
			continue
		}
		column, err := v.table.Column(name)
		if err != nil {
			return nil, err
		}
		add(storedColumn(column))
	}
	for _, column := range r.Computed {
		add(computed[column.Name])
	}
	if r.RowID == nil || *r.RowID {
		add(storedColumn(lance.RowID))
	}
	if len(columns) == 0 {
		return nil, errcode.New(errcode.BadInput, "exportUrl: there is no column to export; name one in columns")
	}
	return columns, nil
}

func storedColumn(column *lance.Column) ExportColumn {
	if column.Parent == nil {
		return ExportColumn{Column: column, Heading: column.Name}
	}
	return ExportColumn{Column: column, Heading: column.Path}
}

// isBetterDecoded is true of binary in a list or a dictionary. Other binary of scattered rows is copied straight from
// its file to the client, which spares a take two copies of it.
func isBetterDecoded(c *lance.Column) bool {
	return cell.IsVariableBinary(c) && (c.ListDepth > 0 || c.Declared.Type.ID() == arrow.DICTIONARY)
}

func (v *View) computedColumns(ctx context.Context, asked []ComputedColumn) (map[string]ExportColumn, error) {
	columns := map[string]ExportColumn{}
	for _, c := range asked {
		if _, repeated := columns[c.Name]; repeated || c.Name == "" || c.Name == lance.RowID.Name {
			return nil, errcode.New(errcode.BadInput, "exportUrl: a computed column needs a name of its own, and %q is not one", c.Name)
		}
		if column, err := v.table.Column(c.Expression); err == nil {
			columns[c.Name] = ExportColumn{Column: column, Heading: c.Name}
			continue
		}
		expression, err := expr.CompileExpression(v.table, fmt.Sprintf("computed column %q", c.Name), c.Expression, v.tx.config.Limits.MaxDepth)
		if err != nil {
			return nil, err
		}
		if column := expression.Column(); column != nil {
			columns[c.Name] = ExportColumn{Column: column, Heading: c.Name}
			continue
		}
		// Evaluating no rows refuses a type that cannot be computed.
		if _, err := expression.Evaluate(ctx, nil, []int32{}); err != nil {
			return nil, err
		}
		field := expression.Field()
		extension, _ := field.Metadata.GetValue("ARROW:extension:name")
		described := &lance.Column{Name: c.Name, Path: c.Name, Declared: field, Type: field.Type, Extension: extension}
		columns[c.Name] = ExportColumn{Column: described, Heading: c.Name, expression: expression}
	}
	return columns, nil
}

// projection makes an export's batches from those that are read.
type projection struct {
	columns []ExportColumn
	// read has each column of the table once, and inputs the places in it of what each of columns needs.
	read   []*lance.Column
	inputs [][]int
	schema *arrow.Schema
}

func newProjection(columns []ExportColumn) *projection {
	p := &projection{columns: columns, inputs: make([][]int, len(columns))}
	places := map[*lance.Column]int{}
	for i, column := range columns {
		needed := []*lance.Column{column.Column}
		if column.expression != nil {
			needed = column.expression.Columns()
		}
		for _, input := range needed {
			if _, known := places[input]; !known {
				places[input], p.read = len(p.read), append(p.read, input)
			}
			p.inputs[i] = append(p.inputs[i], places[input])
		}
	}
	return p
}

// visit passes on a batch, in halves if its computed values are too large together.
func (p *projection) visit(ctx context.Context, read arrow.RecordBatch, visit func(arrow.RecordBatch) error) error {
	scope, release := cost.Scope(ctx)
	defer release()
	arrays, err := p.arrays(scope, read)
	if rows := read.NumRows(); err != nil && rows > 1 && errcode.Of(err) == errcode.LimitExceeded {
		release()
		for _, half := range [...][2]int64{{0, rows / 2}, {rows / 2, rows}} {
			part := read.NewSlice(half[0], half[1])
			err := p.visit(ctx, part, visit)
			if part.Release(); err != nil {
				return err
			}
		}
		return nil
	} else if err != nil {
		return err
	}
	if p.schema == nil {
		fields := make([]arrow.Field, len(arrays))
		for i, values := range arrays {
			fields[i] = arrow.Field{Name: p.columns[i].Heading, Type: values.DataType(), Nullable: true}
		}
		p.schema = arrow.NewSchema(fields, nil)
	}
	record := array.NewRecordBatch(p.schema, arrays, read.NumRows())
	defer record.Release() // a scan reuses only the memory that nothing retains
	return visit(record)
}

func (p *projection) arrays(ctx context.Context, read arrow.RecordBatch) (_ []arrow.Array, err error) {
	arrays := make([]arrow.Array, len(p.columns))
	for i, column := range p.columns {
		if column.expression == nil {
			arrays[i] = read.Column(p.inputs[i][0])
			continue
		}
		inputs := make([]arrow.Array, len(p.inputs[i]))
		for k, place := range p.inputs[i] {
			inputs[k] = read.Column(place)
		}
		if arrays[i], err = column.expression.Evaluate(ctx, inputs, nil); err != nil {
			return nil, err
		}
	}
	return arrays, nil
}
