package lance

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/datafile"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// checkColumns refuses columns of another table, whose field ids would mean something else here.
func (t *Table) checkColumns(columns []*Column) error {
	for _, c := range columns {
		switch {
		case c == nil || c.result.Type == nil:
			return fault.New(ErrInvalid, "a column must come from Table.Column or Table.Columns")
		case c.isRowVersion() && !t.HasStableRowIDs():
			return c.inError(fault.New(ErrInvalid, needsStableRowIDs))
		case c.field == nil:
		case c.top.Unsupported != nil:
			return c.inError(c.top.Unsupported)
		case t.topLevelField(c) == nil:
			return c.inError(fault.New(ErrInvalid, "it belongs to another table"))
		}
	}
	return nil
}

// topLevelField returns the whole of the top-level field that c is part of.
func (t *Table) topLevelField(c *Column) *schema.Field {
	for _, top := range t.stored {
		if top.field.ID == c.top.ID && top.Name == c.top.Name {
			return top.field
		}
	}
	return nil
}

// readColumn reads rows of a fragment, as an array of c.top or of a system column's numbers.
func (t *Table) readColumn(ctx context.Context, f *fragment, c *Column, rows []builder.Span, budget *builder.Budget) (out *builder.Array, err error) {
	if c.field == nil {
		out, err = t.readSystemColumn(ctx, f, c, rows, budget)
	} else {
		stored := c.stored
		if c.ListDepth > 0 || !c.field.IsLeaf() {
			stored = f.withStructure(c.stored, t.topLevelField(c))
		}
		if out, err = t.readPages(ctx, f, stored, rows, budget); err == nil && stored != c.stored {
			out.Project(c.stored)
			err = out.Complete(out.Len)
		}
	}
	if err == nil {
		err = out.DecodeJSON()
	}
	if err == nil && c.stored != c.top {
		err = out.Describe(c.top, builder.Origin{Rows: rows, File: f.fileOf})
	}
	if err != nil {
		return nil, c.inError(err)
	}
	return out, nil
}

// fileOf is the ordinal of the data file that a leaf is read from. A field of a packed struct may not
// be listed, and is then found through its fragment, which any of the files names.
func (f *fragment) fileOf(leaf *schema.Field) uint32 {
	if len(f.files) == 0 {
		return 0
	}
	at := slices.IndexFunc(f.files, func(d *dataFile) bool { return d.contents.Holds(leaf) })
	return f.files[max(at, 0)].contents.Ordinal
}

// withStructure returns the field to read for wanted, which is a part of whole. Where a data file has
// a struct or a list and none of its wanted fields, a sibling is read too: only that says which
// structs are null, and how long the lists are.
func (f *fragment) withStructure(wanted, whole *schema.Field) *schema.Field {
	if wanted == whole || wanted.IsLeaf() {
		return wanted
	}
	children := slices.Clone(wanted.Children)
	for _, sibling := range whole.Children {
		if at := slices.IndexFunc(children, func(child *schema.Field) bool { return child.ID == sibling.ID }); at >= 0 {
			children[at] = f.withStructure(children[at], sibling)
		}
	}
	for _, d := range f.files {
		if at := slices.IndexFunc(whole.Children, d.contents.Holds); at >= 0 && !slices.ContainsFunc(children, d.contents.Holds) {
			children = append(children, d.oneLeaf(whole.Children[at]))
		}
	}
	if slices.Equal(children, wanted.Children) {
		return wanted
	}
	return wanted.WithChildren(children)
}

// oneLeaf cuts a field that the file holds down to one of its columns.
func (d *dataFile) oneLeaf(field *schema.Field) *schema.Field {
	if at := slices.IndexFunc(field.Children, d.contents.Holds); at >= 0 && !field.Whole {
		return field.WithChildren([]*schema.Field{d.oneLeaf(field.Children[at])})
	}
	return field
}

// readPages is readField, except that from a remote file it reads the pages concurrently.
func (t *Table) readPages(ctx context.Context, f *fragment, field *schema.Field, rows []builder.Span, budget *builder.Budget) (*builder.Array, error) {
	if !t.remote || builder.Count(rows) < 2 {
		return t.readField(ctx, f, field, rows, budget)
	}
	var cuts []int64
	for _, d := range f.files {
		if !d.contents.Holds(field) {
			continue
		}
		err := t.withDataFile(ctx, d, func(file *datafile.File) error {
			starts, err := file.PageStarts(ctx, &d.contents, field)
			cuts = append(cuts, starts...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return readPieces(ctx, rows, cuts, t.workers(), func(piece []builder.Span) (*builder.Array, error) {
		return t.readField(ctx, f, field, piece, budget)
	})
}

// readPieces reads the rows between each two cuts concurrently, and joins them.
func readPieces(ctx context.Context, rows []builder.Span, cuts []int64, workers int, read func([]builder.Span) (*builder.Array, error)) (*builder.Array, error) {
	slices.Sort(cuts)
	pieces := cutSpans(rows, cuts)
	parts := make([]*builder.Array, len(pieces))
	err := fault.InParallel(ctx, len(pieces), workers, func(_ context.Context, i int) (err error) {
		parts[i], err = read(pieces[i])
		return err
	})
	for i := 1; i < len(parts) && err == nil; i++ {
		err = parts[0].AppendRange(parts[i], 0, parts[i].Len)
	}
	return parts[0], err
}

// cutSpans groups spans so that no group has rows on both sides of a cut.
func cutSpans(spans []builder.Span, cuts []int64) (groups [][]builder.Span) {
	var group []builder.Span
	for _, span := range spans {
		for ; len(cuts) > 0 && cuts[0] < span.End; cuts = cuts[1:] {
			if group = builder.AddSpan(group, span.Start, cuts[0]); len(group) > 0 {
				groups, group = append(groups, group), nil
			}
			span.Start = max(span.Start, cuts[0])
		}
		group = append(group, span)
	}
	return append(groups, group)
}

// readField reads rows of a top-level field from every file that has a part of it. What no file has is null.
func (t *Table) readField(ctx context.Context, f *fragment, field *schema.Field, rows []builder.Span, budget *builder.Budget) (*builder.Array, error) {
	out := builder.New(field, budget)
	out.Absent = true
	var last *dataFile
	for _, d := range f.files {
		if !d.contents.Holds(field) {
			continue
		}
		part := out
		if !out.Absent {
			part = &builder.Array{}
		}
		err := t.withDataFile(ctx, d, func(file *datafile.File) error {
			part.Init(field, budget)
			if err := file.Read(ctx, &d.contents, rows, part); err != nil || part == out {
				return err
			}
			return out.Merge(part)
		})
		if err != nil {
			return nil, err
		}
		last = d
	}
	err := out.Complete(builder.Count(rows))
	if err != nil && last != nil {
		// Reported through the file, which names it and drops what was cached of it.
		err = t.withDataFile(ctx, last, func(*datafile.File) error { return err })
	}
	return out, err
}

func (t *Table) readSystemColumn(ctx context.Context, f *fragment, c *Column, rows []builder.Span, budget *builder.Budget) (*builder.Array, error) {
	fill := func(numbers []uint64, position int64) { countFrom(numbers, f.address(position)) }
	switch {
	case c == RowOffset:
		deleted, err := t.deletions(ctx, f)
		if err != nil {
			return nil, err
		}
		fill = func(numbers []uint64, position int64) {
			before, _ := deleted.Contains(uint32(position))
			countFrom(numbers, uint64(f.firstOffset+position-int64(before)))
		}
	case c.isRowVersion():
		inline, hidden := f.rowVersionSource(c)
		if hidden != nil {
			return t.readHiddenVersions(ctx, f, hidden, rows, budget)
		}
		versions, err := t.inlineVersions(ctx, f, c, inline)
		if err != nil {
			return nil, err
		}
		fill = func(numbers []uint64, position int64) { versions.Fill(numbers, uint32(position)) }
	case c == RowID && t.HasStableRowIDs():
		ids, err := t.rowIDs(ctx, f)
		if err != nil {
			return nil, err
		}
		fill = func(numbers []uint64, position int64) { ids.Fill(numbers, uint32(position)) }
	}
	out := builder.New(c.arrayField(), budget)
	room, err := out.Extend(builder.Count(rows), 8)
	if err != nil {
		return nil, err
	}
	numbers := builder.View[uint64](room)
	for _, span := range rows {
		fill(numbers[:span.Len()], span.Start)
		numbers = numbers[span.Len():]
	}
	return out, nil
}

func countFrom(numbers []uint64, first uint64) {
	for i := range numbers {
		numbers[i] = first + uint64(i)
	}
}

// arrayField is the field of the arrays that readColumn returns.
func (c *Column) arrayField() *schema.Field {
	if c.field == nil {
		return schema.Unsigned(8)
	}
	return c.top
}

func schemaOf(columns []*Column) *arrow.Schema {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = c.result
	}
	return arrow.NewSchema(fields, nil)
}

// newScratchBudget bounds work of which only a ReleasingMeter is told.
func (t *Table) newScratchBudget(ctx context.Context) *builder.Budget {
	return &builder.Budget{Context: ctx, Limit: t.reader.options.MaxReadBytes, Reservation: builder.NewReservation(store.MeterOf(ctx))}
}

// newBudget bounds one call whose result the caller keeps.
func (t *Table) newBudget(ctx context.Context) *builder.Budget {
	budget := t.newScratchBudget(ctx)
	if budget.Reservation == nil {
		budget.Reserve = store.MeterOf(ctx).Reserve
	}
	return budget
}

// newBatch hands arrays over to Arrow, and releases all of the reservation that they do not hold.
func newBatch(s *arrow.Schema, columns []*Column, built []*builder.Array, rows int, reservation *builder.Reservation) (arrow.RecordBatch, error) {
	var held, added int64
	for i := 0; i < len(built) && reservation != nil; i++ {
		held, added = held+int64(built[i].Size()), added+int64(built[i].ArrowOverhead())
	}
	if err := reservation.Use(added); err != nil {
		return nil, err
	}
	reservation.Keep(held + added)
	arrays := make([]arrow.Array, len(columns))
	for i, c := range columns {
		data := built[i].ArrowAt(c.depth)
		arrays[i] = array.MakeFromData(data)
		data.Release()
	}
	batch := array.NewRecordBatch(s, arrays, int64(rows))
	for _, a := range arrays {
		a.Release()
	}
	return batch, nil
}
