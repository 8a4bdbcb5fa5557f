package sort

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

// Order is one sort key. Nulls come last in both directions, and ties keep the table's order.
type Order struct {
	// Column is a column's path, or else a SQL expression.
	Column     string `json:"column"`
	Descending bool   `json:"descending,omitempty"`
}

// Check reports, without reading, whether t can be sorted that way.
func Check(t *lance.Table, order []Order, maxDepth int) error {
	_, err := compileOrdering(t, order, maxDepth)
	return err
}

// ordering gives each row a key, so that sorting is comparing bytes:
//
//	for each term  00 and the value's columnar.AppendKey, inverted if descending; or 01 for a null
//	8 bytes        the row's offset, big-endian, which makes every key distinct
//
// Going backward, the whole key is inverted.
type ordering struct {
	columns  []*lance.Column
	terms    []term
	backward bool
}

type term struct {
	*expr.Expression
	valueType  columnar.Type
	descending bool
	// first is where its inputs start among the ordering's columns.
	first int
}

const offsetBytes = 8

func offsetOf(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-offsetBytes:]) }

// checkedDepth bounds the nesting of an order that Check has already held to the server's limit.
const checkedDepth = 10_000

func newOrdering(t *lance.Table, order []Order) (*ordering, error) {
	return compileOrdering(t, order, checkedDepth)
}

func compileOrdering(t *lance.Table, order []Order, maxDepth int) (*ordering, error) {
	o, known := new(ordering), map[any]bool{}
	for _, by := range order {
		e, err := expr.CompileExpression(t, "orderBy", withQuotedPath(t, by.Column), maxDepth)
		if err == nil {
			err = checkOrdered(e)
		}
		if err != nil {
			return nil, err
		}
		identity := any(e.Key())
		if e.Column() != nil {
			identity = e.Column()
		}
		if !known[identity] {
			o.terms = append(o.terms, term{e, e.Type(), by.Descending, len(o.columns)})
			o.columns, known[identity] = append(o.columns, e.Columns()...), true
		}
	}
	return o, nil
}

// withQuotedPath lets blob_size(path) take any path as it is, with spaces or punctuation.
func withQuotedPath(t *lance.Table, text string) string {
	isColumn := func(path string) bool { _, err := t.Column(path); return err == nil }
	if call, ok := strings.CutPrefix(text, "blob_size("); ok && !isColumn(text) {
		if path, ok := strings.CutSuffix(call, ")"); ok && isColumn(path) {
			return "blob_size(`" + strings.ReplaceAll(path, "`", "``") + "`)"
		}
	}
	return text
}

func checkOrdered(e *expr.Expression) error {
	switch t, text := e.Type(), e.Field().Name; {
	case e.IsConstant():
		return errcode.New(errcode.BadInput, "orderBy: %.200q is the same for every row; name a column, without quotes", text)
	case t.IsOrdered():
		return nil
	case t.Kind == columnar.Blob:
		return errcode.New(errcode.BadInput, "orderBy: %.200q is a blob, which has no order; to sort by size, name blob_size(%.200[1]s)", text)
	default:
		return errcode.New(errcode.BadInput, "orderBy: %.200q is %s, which has no order; name a scalar column, a struct's field or an expression", text, t)
	}
}

// encoder makes the keys of one batch at a time, for one goroutine.
type encoder struct {
	*ordering
	parts    []termValues
	first    int32 // the row of the batch that the parts start at
	key      []byte
	reserved cost.Reservation
}

// termValues is one term for the rows of a batch: the values of a column, or else the keys of an expression's
// values, which last only while it is evaluated.
type termValues struct {
	columnar.Values
	keys []byte
}

func (o *ordering) newEncoder() *encoder {
	return &encoder{ordering: o, parts: make([]termValues, len(o.terms))}
}

// load reserves memory under ctx, and leaves it to the caller's scope.
func (e *encoder) load(ctx context.Context, arrays []arrow.Array, rows []int32) error {
	e.first = rows[0]
	end := int(rows[len(rows)-1]) + 1
	var held int
	for t := range e.terms {
		term, part := &e.terms[t], &e.parts[t]
		if term.Column() != nil {
			part.Load(&term.valueType, arrays[term.first], int(e.first), end)
			continue
		}
		columnar.Resize(&part.Valid, end-int(e.first))
		columnar.Resize(&part.Spans, end-int(e.first))
		part.keys = part.keys[:0]
		err := term.Each(ctx, arrays[term.first:][:len(term.Columns())], rows, func(run []int32, values *columnar.Values) error {
			for _, row := range run {
				i, start := int(row-run[0]), len(part.keys)
				if part.Valid[row-e.first] = values.Valid[i]; values.Valid[i] != 0 {
					part.keys = values.AppendKey(part.keys, term.valueType.Kind, i)
				}
				part.Spans[row-e.first] = columnar.Span{Start: start, End: len(part.keys)}
				if err := e.reserved.Raise(ctx, int64(held+cap(part.keys))); err != nil {
					return err
				}
			}
			return nil
		})
		if held += cap(part.keys); err != nil {
			return err
		}
	}
	return nil
}

// encode gives a key that the next call overwrites.
func (e *encoder) encode(row int32, offset uint64) []byte {
	key, i := e.key[:0], int(row-e.first)
	for t := range e.terms {
		term, part := &e.terms[t], &e.parts[t]
		if part.Valid[i] == 0 {
			key = append(key, 1)
			continue
		}
		start := len(key) + 1
		if key = append(key, 0); part.keys == nil {
			key = part.AppendKey(key, term.valueType.Kind, i)
		} else {
			key = append(key, part.keys[part.Spans[i].Start:part.Spans[i].End]...)
		}
		if term.descending {
			columnar.Invert(key[start:])
		}
	}
	if e.key = binary.BigEndian.AppendUint64(key, offset); e.backward {
		columnar.Invert(e.key)
	}
	return e.key
}

// keyAt reads one row's key.
func (o *ordering) keyAt(ctx context.Context, t *lance.Table, offset uint64) ([]byte, error) {
	record, err := t.Take(ctx, lance.Offsets(offset), o.columns...)
	if err != nil {
		return nil, err
	}
	e := o.newEncoder()
	if err := e.load(ctx, record.Columns(), []int32{0}); err != nil {
		return nil, err
	}
	return slices.Clone(e.encode(0, offset)), nil
}
