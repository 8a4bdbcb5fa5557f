package query

import (
	"context"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// KeyKind is a way to name rows.
type KeyKind uint8

// The kinds of key.
const (
	ByRowID KeyKind = iota
	ByAddress
	ByOffset
)

// Column is the system column that holds keys of this kind.
func (k KeyKind) Column() *lance.Column {
	return [...]*lance.Column{ByRowID: lance.RowID, ByAddress: lance.RowAddress, ByOffset: lance.RowOffset}[k]
}

// Keys name rows.
type Keys struct {
	Kind   KeyKind
	Values []uint64
}

// absentKey names no row, as a key of any kind.
const absentKey = math.MaxUint64

func (k Keys) lance() lance.Keys {
	switch k.Kind {
	case ByRowID:
		return lance.RowIDs(k.Values...)
	case ByAddress:
		return lance.Addresses(k.Values...)
	default:
		return lance.Offsets(k.Values...)
	}
}

// Take is lance.Table.Take, in which a row that is not in the view is absent.
func (v *View) Take(ctx context.Context, keys Keys, columns ...*lance.Column) (arrow.RecordBatch, error) {
	if !v.isWholeTable() {
		var err error
		if keys, err = v.visibleKeys(ctx, keys); err != nil {
			return nil, err
		}
	}
	return v.table.Take(ctx, keys.lance(), columns...)
}

// Offsets gives the same rows by their offsets, without reading a column. A row that the table lacks stays absent.
func (v *View) Offsets(ctx context.Context, keys Keys) (Keys, error) {
	if keys.Kind == ByOffset {
		return keys, nil
	}
	record, err := v.table.Take(ctx, keys.lance(), lance.RowOffset)
	if err != nil {
		return Keys{}, err
	}
	found, offsets := record.Column(0).(*array.Uint64), make([]uint64, len(keys.Values))
	for i := range offsets {
		if offsets[i] = absentKey; found.IsValid(i) {
			offsets[i] = found.Value(i)
		}
	}
	return Keys{ByOffset, offsets}, nil
}

// maskOf gives the rows of the table that keys name, and the keys as offsets.
func (v *View) maskOf(ctx context.Context, keys Keys) (*scan.Mask, Keys, error) {
	keys, err := v.Offsets(ctx, keys)
	mask := new(scan.Mask)
	for _, offset := range keys.Values {
		if offset < uint64(v.table.RowCount()) {
			mask.Add(offset)
		}
	}
	return mask, keys, err
}

// visibleKeys returns offsets, with absentKey for the rows that are not in the view.
func (v *View) visibleKeys(ctx context.Context, keys Keys) (Keys, error) {
	named, offsets, err := v.maskOf(ctx, keys)
	if err != nil {
		return Keys{}, err
	}
	visible, err := scan.Selection{Table: v.table, Mask: v.mask, Condition: expr.Join(v.terms...)}.Within(named).Collect(ctx)
	if err != nil {
		return Keys{}, err
	}
	kept := make([]uint64, len(offsets.Values))
	for i, offset := range offsets.Values {
		if kept[i] = offset; !visible.Contains(offset) {
			kept[i] = absentKey
		}
	}
	return Keys{ByOffset, kept}, nil
}
