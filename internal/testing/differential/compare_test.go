package differential

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// answer is what pylance read from one version: the columns that it could, "_rowid" and "_rowaddr".
type answer struct {
	schema  *arrow.Schema
	columns map[string][]cell
}

func loadAnswer(ctx context.Context, path string) (answer, error) {
	file, err := os.Open(path)
	if err != nil {
		return answer{}, err
	}
	defer file.Close()
	stream, err := ipc.NewReader(file)
	if err != nil {
		return answer{}, err
	}
	defer stream.Release()
	loaded := answer{stream.Schema(), map[string][]cell{}}
	for stream.Next() {
		for i, field := range loaded.schema.Fields() {
			more, err := cells(ctx, nil, field, stream.RecordBatch().Column(i))
			if err != nil {
				return answer{}, err
			}
			loaded.columns[field.Name] = append(loaded.columns[field.Name], more...)
		}
	}
	return loaded, stream.Err()
}

// selection is a column at any depth, and the cell that each live row should give for it.
type selection struct {
	column *lance.Column
	want   func(row int) cell
}

// comparison reads one version in every way that the reader offers.
type comparison struct {
	t              testing.TB
	table          *lance.Table
	answer         answer
	random         *rand.Rand
	ids, addresses []uint64
}

const (
	absent = -1
	// recoveredPanic is how the reader words a panic that it caught.
	recoveredPanic = "fail unexpectedly"
)

func newComparison(t testing.TB, table *lance.Table, expected answer, seed uint64) *comparison {
	numbers := func(name string) (out []uint64) {
		for _, value := range expected.columns[name] {
			out = append(out, binary.LittleEndian.Uint64([]byte(value.(bits))))
		}
		return out
	}
	return &comparison{t, table, expected, rand.New(rand.NewPCG(seed, 0)), numbers("_rowid"), numbers("_rowaddr")}
}

// run returns the first disagreement of each column.
func (c *comparison) run(ctx context.Context) error {
	if rows := c.table.RowCount(); rows != int64(len(c.ids)) {
		return fmt.Errorf("pylance reads %d rows, we count %d", len(c.ids), rows)
	}
	var all []selection
	var errs []error
	for _, field := range c.answer.schema.Fields() {
		column, err := c.table.Column(field.Name)
		if err != nil {
			return err
		}
		if want, got := shape(field.Type), shape(column.Type); want != got {
			errs = append(errs, fmt.Errorf("%s: pylance reads type %s, we read %s", field.Name, want, got))
			continue
		}
		values := c.answer.columns[field.Name]
		whole := selection{column, func(row int) cell { return values[row] }}
		family := append([]selection{whole}, descendants(whole, nil)...)
		family = append(family, c.pruned(family)...)
		for _, plain := range family {
			if described := plain.column.AsBlob(); described != plain.column {
				family = append(family, selection{described, plain.want})
			}
			if flags := plain.column.Validity(); flags != plain.column.AsBlob() {
				family = append(family, selection{flags, func(row int) cell { return validityOf(plain.want(row)) }})
			}
		}
		for _, one := range []*lance.Column{column, column.AsBlob()} {
			err = cmp.Or(err, c.scan(ctx, family[:1], lance.ScanOptions{Columns: []*lance.Column{one}}))
		}
		for i := 0; err == nil && i < len(family); i++ {
			err = c.sample(ctx, family[i:i+1])
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%w\n\tin %s %s", err, field.Name, shape(field.Type)))
		}
		all = append(all, family...)
	}
	if err := errors.Join(append(errs, c.scanUnanswered(ctx))...); err != nil {
		return err
	}
	c.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return c.sample(ctx, all)
}

// validityOf has true in place of each value under any lists.
func validityOf(value cell) cell {
	switch items := value.(type) {
	case nil:
		return nil
	case list:
		flags := make(list, len(items))
		for i, item := range items {
			flags[i] = validityOf(item)
		}
		return flags
	}
	return true
}

// scanUnanswered reads the columns on which pylance failed, most of them badly written. Values or a proper error will do.
func (c *comparison) scanUnanswered(ctx context.Context) error {
	for _, column := range c.table.Columns() {
		if c.answer.schema.HasField(column.Name) {
			continue
		}
		for _, err := range c.table.Scan(ctx, lance.ScanOptions{Columns: []*lance.Column{column}}) {
			coded := errors.Is(err, lance.ErrCorrupt) || errors.Is(err, lance.ErrUnsupported)
			if err != nil && (!coded || strings.Contains(err.Error(), recoveredPanic)) {
				return fmt.Errorf("%s, which pylance cannot read: %w", column.Name, err)
			}
		}
	}
	return nil
}

// pruned is a column less one of its struct fields, if it has any such field beside another.
func (c *comparison) pruned(family []selection) []selection {
	whole, dropped := family[0], family[c.random.IntN(len(family))].column
	if dropped.Parent == nil || len(dropped.Parent.Children) < 2 {
		return nil
	}
	if grandparent := dropped.Parent.Parent; grandparent != nil && grandparent.Type.ID() == arrow.MAP {
		return nil
	}
	want := func(row int) cell { return without(whole.want(row), whole.column, dropped) }
	return []selection{{whole.column.Without(func(column *lance.Column) bool { return column == dropped }), want}}
}

// descendants lists the columns under the end of a path that starts below root.
func descendants(root selection, path []*lance.Column) (found []selection) {
	parent := root.column
	if len(path) > 0 {
		parent = path[len(path)-1]
	}
	for _, child := range parent.Children {
		longer := append(slices.Clone(path), child)
		want := func(row int) cell { return descend(root.want(row), longer) }
		found = append(append(found, selection{child, want}), descendants(root, longer)...)
	}
	return found
}

// sample scans a random window, and takes random rows by each kind of key.
func (c *comparison) sample(ctx context.Context, selections []selection) error {
	columns := make([]*lance.Column, len(selections))
	for i, one := range selections {
		columns[i] = one.column
	}
	rows := len(c.ids)
	window := lance.ScanOptions{
		Columns:   columns,
		Offset:    c.random.Int64N(int64(rows) + 1),
		Limit:     1 + c.random.Int64N(200),
		BatchRows: 1 + c.random.IntN(80),
		Parallel:  c.random.IntN(4),
	}
	if err := c.scan(ctx, selections, window); err != nil {
		return fmt.Errorf("scan (offset %d, limit %d, batches of %d): %w", window.Offset, window.Limit, window.BatchRows, err)
	}
	offsets := make([]uint64, rows)
	for i := range offsets {
		offsets[i] = uint64(i)
	}
	for _, by := range []struct {
		name string
		live []uint64
		keys func(...uint64) lance.Keys
	}{{"offset", offsets, lance.Offsets}, {"row id", c.ids, lance.RowIDs}, {"address", c.addresses, lance.Addresses}} {
		keys, wanted := c.someKeys(by.live)
		metered, _ := testtables.Metered(c.t)
		batch, err := c.table.Take(metered, by.keys(keys...), columns...)
		if err == nil {
			err = c.match(ctx, selections, batch, wanted)
		}
		if err != nil {
			return fmt.Errorf("take by %s %.80s: %w", by.name, fmt.Sprint(keys), err)
		}
	}
	return nil
}

func (c *comparison) scan(ctx context.Context, selections []selection, options lance.ScanOptions) error {
	next, end := int(options.Offset), len(c.ids)
	if options.Limit > 0 {
		end = min(end, next+int(options.Limit))
	}
	metered, meter := testtables.Metered(c.t)
	for batch, err := range c.table.Scan(metered, options) {
		if err != nil {
			return err
		}
		var rows []int
		for ; len(rows) < int(batch.NumRows()) && next < end; next++ {
			rows = append(rows, next)
		}
		if err := c.match(ctx, selections, batch, rows); err != nil {
			return err
		}
	}
	if held := meter.Usage().Held; held != 0 {
		return fmt.Errorf("it leaves %d bytes reserved", held)
	}
	if next != end {
		return fmt.Errorf("it stops at row %d, before %d", next, end)
	}
	return nil
}

// someKeys draws live keys, runs of them, their neighbours (which may be deleted) and unknown keys,
// unsorted and with repeats. It also gives the row that each should find.
func (c *comparison) someKeys(live []uint64) (keys []uint64, rows []int) {
	for range []int{1, 3, 12, 60}[c.random.IntN(4)] {
		kind := c.random.IntN(10)
		if kind == 0 || len(live) == 0 {
			keys = append(keys, c.random.Uint64()>>c.random.IntN(64))
			continue
		}
		row := c.random.IntN(len(live))
		switch kind {
		case 1:
			keys = append(keys, live[row]+1, live[row]-1, live[row])
		case 2:
			keys = append(keys, live[row:min(row+c.random.IntN(40)+1, len(live))]...)
		case 3:
			keys = append(keys, live[len(live)-1], live[0])
		default:
			keys = append(keys, live[row])
		}
	}
	for _, key := range keys {
		rows = append(rows, slices.Index(live, key))
	}
	return keys, rows
}

func (c *comparison) match(ctx context.Context, selections []selection, batch arrow.RecordBatch, rows []int) error {
	if int(batch.NumRows()) != len(rows) {
		return fmt.Errorf("%d rows came back in place of %d", batch.NumRows(), len(rows))
	}
	for i, one := range selections {
		if err := array.ValidateFull(batch.Column(i)); err != nil {
			return fmt.Errorf("%s is not a valid array: %w", one.column.Path, err)
		}
		got, err := cells(ctx, c.table, batch.Schema().Field(i), batch.Column(i))
		if err != nil {
			return fmt.Errorf("%s: %w", one.column.Path, err)
		}
		for j, row := range rows {
			var want cell
			if row != absent {
				want = one.want(row)
			}
			if found := difference(want, got[j]); found != "" {
				return fmt.Errorf("%s of row %d%s", one.column.Path, row, found)
			}
		}
	}
	return nil
}
