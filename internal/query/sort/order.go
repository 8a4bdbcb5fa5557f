package sort

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// Order is one sort key. Nulls come last in both directions, and ties keep the table's order.
type Order struct {
	// Column is a column's path, or blob_size(path).
	Column     string `json:"column"`
	Descending bool   `json:"descending,omitempty"`
}

// Check reports, without reading, whether t can be sorted that way.
func Check(t *lance.Table, order []Order) error {
	_, err := newOrdering(t, order)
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
	columnar.Type
	descending bool
	bySize     bool
}

const offsetBytes = 8

func offsetOf(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-offsetBytes:]) }

func newOrdering(t *lance.Table, order []Order) (*ordering, error) {
	o := new(ordering)
	for _, by := range order {
		column, bySize, err := sortColumn(t, by.Column)
		if err != nil {
			return nil, fmt.Errorf("orderBy: %w", err)
		}
		next := term{Type: columnar.TypeOf(column), descending: by.Descending, bySize: bySize}
		if err := next.check(column); err != nil {
			return nil, err
		}
		if bySize {
			column = column.AsBlob()
		}
		repeated := false
		for i, earlier := range o.terms {
			repeated = repeated || o.columns[i] == column && earlier.bySize == bySize
		}
		if !repeated {
			o.columns, o.terms = append(o.columns, column), append(o.terms, next)
		}
	}
	return o, nil
}

func sortColumn(t *lance.Table, name string) (column *lance.Column, bySize bool, err error) {
	column, err = t.Column(name)
	if path, ok := strings.CutPrefix(name, "blob_size("); ok && strings.HasSuffix(path, ")") && errors.Is(err, lance.ErrNotFound) {
		column, err = t.Column(strings.TrimSuffix(path, ")"))
		return column, true, err
	}
	return column, false, err
}

func (t term) check(column *lance.Column) error {
	switch {
	case t.bySize && t.Kind != columnar.Blob && t.Kind != columnar.Binary:
		return errcode.New(errcode.BadInput, "orderBy: blob_size needs a blob or binary column, but %q is %s", column.Path, t.Type)
	case t.bySize || t.IsOrdered():
		return nil
	case t.Kind == columnar.Blob:
		return errcode.New(errcode.BadInput, "orderBy: column %q is a blob, which has no order; to sort by size, name blob_size(%[1]s)", column.Path)
	default:
		return errcode.New(errcode.BadInput, "orderBy: column %q is %s, which has no order; name a scalar column or a struct's field", column.Path, t.Type)
	}
}

// encoder makes the keys of one batch at a time, for one goroutine.
type encoder struct {
	*ordering
	vectors []columnar.Values
	first   int32 // the row of the batch that the vectors start at
	key     []byte
}

func (o *ordering) newEncoder() *encoder {
	return &encoder{ordering: o, vectors: make([]columnar.Values, len(o.terms))}
}

func (e *encoder) load(arrays []arrow.Array, rows []int32) {
	e.first = rows[0]
	for i := range e.terms {
		term, v := &e.terms[i], &e.vectors[i]
		if start, end := int(e.first), int(rows[len(rows)-1])+1; term.bySize {
			v.LoadSizes(arrays[i], start, end)
		} else {
			v.Load(&term.Type, arrays[i], start, end)
		}
	}
}

// encode gives a key that the next call overwrites.
func (e *encoder) encode(row int32, offset uint64) []byte {
	key, i := e.key[:0], int(row-e.first)
	for t := range e.terms {
		term, v := &e.terms[t], &e.vectors[t]
		if v.Valid[i] == 0 {
			key = append(key, 1)
			continue
		}
		start, kind := len(key)+1, term.Kind
		if term.bySize {
			kind = columnar.Int
		}
		if key = v.AppendKey(append(key, 0), kind, i); term.descending {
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
	e.load(record.Columns(), []int32{0})
	return slices.Clone(e.encode(0, offset)), nil
}
