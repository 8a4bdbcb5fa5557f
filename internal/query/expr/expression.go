package expr

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// Expression is a value computed for each row of one table. It is safe for concurrent use.
type Expression struct {
	argument, key string
	columns       []*lance.Column
	// root computes the values, and result is the same in the Arrow type that Lance gives them.
	root, result *node
	field        arrow.Field
}

// CompileExpression reads text as the path of one of t's columns, and failing that as SQL. argument names the
// text in messages, as in "orderBy". A name that is no column is NOT_FOUND.
func CompileExpression(t *lance.Table, argument, text string, maxDepth int) (*Expression, error) {
	b := &binder{inputs: &inputs{table: t, maxDepth: maxDepth}}
	root, err := b.expression(text)
	if _, isMistake := errors.AsType[*mistake](err); err != nil && !isMistake {
		return nil, fmt.Errorf("%s: %w", argument, err)
	}
	e := &Expression{argument: argument, key: fmt.Sprintf("%q%s", text, b.clock()), root: root}
	if err == nil {
		e.result, e.field, err = exported(root)
	}
	if err != nil {
		return nil, publish(argument, text, err)
	}
	switch e.field.Name, e.columns = text, b.toRead(); {
	case e.Column() != nil:
		e.columns = []*lance.Column{e.Column()}
	case len(e.columns) == 0:
		e.columns = []*lance.Column{lance.RowAddress}
	}
	return e, nil
}

func (b *binder) expression(text string) (*node, error) {
	column, notFound := b.table.Column(text)
	if notFound == nil {
		return b.values(column)
	}
	tree, err := parse(text, b.maxDepth)
	if !errors.Is(notFound, lance.ErrNotFound) || err != nil && isPlainName(text) {
		return nil, notFound
	} else if err != nil {
		return nil, err
	}
	b.outermost = tree
	n, err := b.bind(tree)
	if err == nil {
		err = misreadOf(n)
	}
	if m, ok := errors.AsType[*mistake](err); ok && m.unknownColumn != nil {
		return nil, m.unknownColumn
	}
	return n, err
}

// isPlainName reports whether text, which is not SQL, was more likely meant as a column's name.
func isPlainName(text string) bool {
	return !strings.ContainsAny(text, "(['+*=")
}

// Column is the column that the expression is, untouched, or nil.
func (e *Expression) Column() *lance.Column {
	if e.root.declared != nil {
		return nil
	}
	return e.root.column
}

// IsConstant reports whether every row has the same value.
func (e *Expression) IsConstant() bool { return e.root.constant != nil }

// Columns lists what Each and Evaluate need, in order. It is never empty.
func (e *Expression) Columns() []*lance.Column { return e.columns }

// Key is equal only for expressions that give the same values on one version of a table.
func (e *Expression) Key() string { return e.key }

// Type is that of the values that Each gives. Its integers are as wide as the arithmetic.
func (e *Expression) Type() columnar.Type { return e.root.Type }

// Field describes the arrays that Evaluate gives, and is named by the expression's text.
func (e *Expression) Field() arrow.Field { return e.field }

// Each computes the values of rows, and of no others, a run at a time. rows are ascending indexes into arrays, which
// are those of Columns. visit gets some of rows, and their values, which last until it returns: that of row r is at
// r - run[0].
func (e *Expression) Each(ctx context.Context, arrays []arrow.Array, rows []int32, visit func(run []int32, values *columnar.Values) error) error {
	return e.each(ctx, e.root, arrays, rows, visit)
}

func (e *Expression) each(ctx context.Context, root *node, arrays []arrow.Array, rows []int32, visit func([]int32, *columnar.Values) error) error {
	f := frames.Get().(*frame)
	f.ctx, f.err, f.arrays = ctx, nil, append(f.arrays[:0], arrays...)
	columnar.Resize(&f.columns, len(arrays))
	f.eachRun(rows, func(run []int32) {
		values := f.run(root)
		if f.err == nil {
			f.fail(visit(run, &values.Values))
		}
		f.release(values)
	})
	err := f.err
	f.recycle()
	return publish(e.argument, "", err)
}

// Evaluate is Each into an array that has one value for each of rows, or for every row if that is nil. The array's
// memory stays reserved under ctx, so a caller that loops uses a cost.Scope. A struct or a blob can only be a Column,
// which the caller reads by itself.
func (e *Expression) Evaluate(ctx context.Context, arrays []arrow.Array, rows []int32) (arrow.Array, error) {
	if !isComputable(e.result.Type) {
		return nil, publish(e.argument, "", notComputable(e.result))
	}
	if rows == nil {
		rows = make([]int32, arrays[0].Len())
		for i := range rows {
			rows[i] = int32(i)
		}
	}
	builder := array.NewBuilder(memory.DefaultAllocator, e.field.Type)
	defer builder.Release()
	var size int64
	err := e.each(ctx, e.result, arrays, rows, func(run []int32, values *columnar.Values) error {
		var added int64
		for _, row := range run {
			added += arrowBytes(&e.result.Type, values, int(row-run[0]))
		}
		if size += added; size > maxArrayBytes {
			return overLimit("the values of one batch take more than %d MiB", maxArrayBytes>>20)
		}
		if err := cost.Reserve(ctx, 2*added); err != nil { // a builder's buffers double
			return err
		}
		for _, row := range run {
			appendArrow(builder, &e.result.Type, values, int(row-run[0]))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return builder.NewArray(), nil
}

// maxArrayBytes keeps an array well within the reach of its 32-bit offsets.
const maxArrayBytes = 1 << 30
