package aggregate

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

// operand is what rows are grouped by, or what is measured of them. Its domain is that of the items of its lists.
type operand struct {
	domain
	// lists is how deep the items lie.
	lists int
	// computed is nil for a column.
	computed *expr.Expression
	// places are those of its columns among Grouping.columns.
	places []int
}

// compileOperand reads text as a column's path, or else as SQL. A key of ordinary binary is its bytes, since it is often a hash.
func (g *Grouping) compileOperand(t *lance.Table, argument, text string, isMeasured bool, maxDepth int) (*operand, error) {
	e, err := expr.CompileExpression(t, argument, text, maxDepth)
	if err != nil {
		return nil, err
	}
	column := e.Column()
	if column == nil {
		column = columnOf(e.Field())
	}
	if !isMeasured && cell.KindOf(cell.InnermostElement(column)) == cell.KindVector {
		return nil, errcode.New(errcode.BadInput, "%s: %.80q is a vector, which cannot be a key", argument, text)
	}
	o := newOperand(column, isMeasured)
	if o.Kind > columnar.List {
		return nil, errcode.New(errcode.BadInput, "%s: %.80q is %s; name one of its fields", argument, text, o.Type)
	}
	switch {
	case e.Column() == nil:
		o.computed = e
		g.read(o, e.Columns()...)
	case o.bySize:
		g.read(o, column.AsBlob())
	default:
		g.read(o, column)
	}
	return o, nil
}

// columnOf describes the values of a field, and cannot be read.
func columnOf(field arrow.Field) *lance.Column {
	extension, _ := field.Metadata.GetValue("ARROW:extension:name")
	return &lance.Column{Type: field.Type, Extension: extension}
}

func newOperand(column *lance.Column, isMeasured bool) *operand {
	item, lists := &lance.Column{Type: column.Type, Extension: column.Extension}, column.ListDepth
	for ; columnar.TypeOf(item).Kind == columnar.List; lists++ {
		item = columnOf(item.Type.(arrow.ListLikeType).ElemField())
	}
	if t := columnar.TypeOf(item); t.Kind == columnar.Binary && !isMeasured {
		return &operand{domain: domain{Type: t, dataType: item.Type, extension: item.Extension}, lists: lists}
	}
	return &operand{domain: domainOf(item), lists: lists}
}

// read adds an operand's columns to those of the scan, each once.
func (g *Grouping) read(o *operand, columns ...*lance.Column) {
	for _, column := range columns {
		place := slices.Index(g.columns, column)
		if place < 0 {
			place, g.columns = len(g.columns), append(g.columns, column)
		}
		o.places = append(o.places, place)
	}
}

// check refuses a function that does not apply to the operand.
func (o *operand) check(m Measure) error {
	if isSum := m.stored().Function == Sum; isSum && !o.hasSum() && o.Kind != columnar.Null || !o.IsOrdered() {
		return errcode.New(errcode.BadInput, "%s: %.80q is %s, which has no %[1]s", m.Function, m.Column, o.Type)
	}
	return nil
}

// items holds an operand's values for a few rows at a time. It is for one goroutine.
type items struct {
	*operand
	columnar.Values
	// at has the place in Values of each row's value, or of each item of each row. A null list has one null item.
	at []int32
	// ends says where in at each row's items end. It is set only for lists.
	ends []int32

	// unloaded is an array whose strings, from first up to end, are loaded only if asTexts asks for them.
	unloaded   arrow.Array
	first, end int
	strings    columnar.Values

	atBuffer []int32
	ranks    []int64
	texts    []string
	keys     []byte

	reserved        cost.Reservation
	releaseComputed func()
}

// load reads rows, which are at most chunkRows ascending indexes into the scan's arrays.
func (it *items) load(ctx context.Context, arrays []arrow.Array, rows []int32) (err error) {
	a := arrays[it.places[0]]
	if it.computed != nil {
		if a, err = it.compute(ctx, arrays, rows); err != nil {
			return err
		}
		rows = ascending()[:len(rows)]
	}
	first, end := int(rows[0]), int(rows[len(rows)-1])+1
	if it.lists > 0 {
		const copies = 4 // an item's value, and its place, id and group
		if err := it.reserved.Raise(ctx, copies*columnar.ItemBytes(a, first, end)); err != nil {
			return err
		}
		it.loadLists(a, rows)
		return nil
	}
	it.loadValues(a, first, end)
	if it.at = ascending()[:len(rows)]; end-first > len(rows) {
		it.at = columnar.Resize(&it.atBuffer, len(rows))
		for i, row := range rows {
			it.at[i] = row - int32(first)
		}
	}
	return nil
}

// compute evaluates the expression. What it returned before is no longer reserved.
func (it *items) compute(ctx context.Context, arrays []arrow.Array, rows []int32) (arrow.Array, error) {
	if it.releaseComputed != nil {
		it.releaseComputed()
	}
	ctx, it.releaseComputed = cost.Scope(ctx)
	inputs := make([]arrow.Array, len(it.places))
	for i, place := range it.places {
		inputs[i] = arrays[place]
	}
	return it.computed.Evaluate(ctx, inputs, rows)
}

func (it *items) loadValues(a arrow.Array, first, end int) {
	switch {
	case it.bySize:
		it.LoadSizes(a, first, end)
	case it.IsString():
		it.unloaded, it.first, it.end = a, first, end
		it.LoadValid(a, first, end)
	default:
		it.Load(&it.Type, a, first, end)
	}
}

func (it *items) loadLists(a arrow.Array, rows []int32) {
	levels, first, end := make([]array.ListLike, it.lists), int64(rows[0]), int64(rows[len(rows)-1])+1
	for i := range levels {
		levels[i] = a.(array.ListLike)
		if a = levels[i].ListValues(); first < end {
			first, _ = levels[i].ValueOffsets(int(first))
			_, end = levels[i].ValueOffsets(int(end - 1))
		}
	}
	if it.Valid, it.unloaded = it.Valid[:0], nil; first < end {
		it.loadValues(a, int(first), int(end))
	}
	it.Valid = append(it.Valid, 0)
	it.at, it.ends = it.atBuffer[:0], it.ends[:0]
	for _, row := range rows {
		it.appendItems(levels, int(row), first)
		it.ends = append(it.ends, int32(len(it.at)))
	}
	it.atBuffer = it.at
}

// appendItems adds the items of one list. first is the item that Values starts at, and the last of Valid is a null.
func (it *items) appendItems(levels []array.ListLike, list int, first int64) {
	if levels[0].IsNull(list) {
		it.at = append(it.at, int32(len(it.Valid)-1))
		return
	}
	for item, end := levels[0].ValueOffsets(list); item < end; item++ {
		if len(levels) > 1 {
			it.appendItems(levels[1:], int(item), first)
		} else {
			it.at = append(it.at, int32(item-first))
		}
	}
}

// isDense reports whether every one of Values is some row's, and none is null.
func (it *items) isDense() bool {
	return it.lists == 0 && len(it.at) == len(it.Valid) && bytes.IndexByte(it.Valid, 0) < 0
}

// span says where in at the items of a row lie.
func (it *items) span(row int32) (start, end int32) {
	switch {
	case it.lists == 0:
		return row, row + 1
	case row == 0:
		return 0, it.ends[0]
	default:
		return it.ends[row-1], it.ends[row]
	}
}

// asRanks gives value.rank for each of Values that is not null.
func (it *items) asRanks() []int64 {
	switch it.Kind {
	case columnar.Bool:
		for i := range columnar.Resize(&it.ranks, len(it.Bools)) {
			it.ranks[i] = int64(it.Bools[i])
		}
	case columnar.Float:
		for i := range columnar.Resize(&it.ranks, len(it.Floats)) {
			it.ranks[i] = columnar.FloatRank(it.Floats[i])
		}
	default:
		return it.Ints
	}
	return it.ranks
}

// asTexts gives value.text for each of Values that is not null.
func (it *items) asTexts() []string {
	if it.unloaded != nil {
		it.strings.Load(&it.Type, it.unloaded, it.first, it.end)
		it.unloaded = nil
	}
	if it.Kind != columnar.Decimal {
		return it.strings.Strings
	}
	it.keys = it.keys[:0]
	for i := range columnar.Resize(&it.texts, len(it.Decimals)) {
		start := len(it.keys)
		it.keys = columnar.AppendDecimalKey(it.keys, it.Decimals[i])
		it.texts[i] = columnar.View(it.keys[start:])
	}
	return it.texts
}

// asFloats gives each of Values that is not null as a number.
func (it *items) asFloats() []float64 {
	switch it.Kind {
	case columnar.Float:
	case columnar.Decimal:
		for i := range columnar.Resize(&it.Floats, len(it.Decimals)) {
			it.Floats[i] = columnar.DecimalToFloat(it.Decimals[i], it.Scale)
		}
	case columnar.Uint:
		for i := range columnar.Resize(&it.Floats, len(it.Ints)) {
			it.Floats[i] = float64(uint64(it.Ints[i] ^ columnar.UintBias))
		}
	default:
		ranks := it.asRanks()
		floats := columnar.Resize(&it.Floats, len(ranks))
		for i, rank := range ranks {
			floats[i] = float64(rank)
		}
	}
	return it.Floats
}

// ascending is 0, 1, 2 and so on, for as many rows as a chunk has.
var ascending = sync.OnceValue(func() []int32 {
	numbers := make([]int32, chunkRows)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
})
