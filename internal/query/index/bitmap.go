package index

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/base/bitmap"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// A BITMAP has a row for each distinct value, null among them and in any order, with the ids of its rows:
//
//	bitmap_page_lookup.lance  keys | bitmaps
//
// A LABEL_LIST is the same for the items of lists. From version 1 on, the metadata lance:label_list_nulls names a
// global buffer with the ids of the null lists.
const bitmapFile = "bitmap_page_lookup.lance"

// bitmaps is the directory.
type bitmaps struct {
	keys    keys
	sorted  []int32 // the file's rows, in the order of their keys
	inOrder bool
	// values are the keys as they were read, if they are few enough to evaluate a term for each.
	values arrow.Array
	// nullLists is the number of that buffer, or 0.
	nullLists int
}

const maxEvaluatedKeys = 4096

func openBitmaps(ctx context.Context, s *lance.IndexSegment) (*bitmaps, error) {
	b, err := loadBitmaps(ctx, s)
	if err == nil && s.Type == "BITMAP" && b.mayBeStale(s) {
		err = checkNotStale(ctx, s, b.listIDs)
	}
	return b, err
}

// mayBeStale also knows the writers that left stale entries by their not sorting the keys.
func (b *bitmaps) mayBeStale(s *lance.IndexSegment) bool { return s.MayBeStale || !b.inOrder }

func loadBitmaps(ctx context.Context, s *lance.IndexSegment) (*bitmaps, error) {
	return loadDirectory(ctx, s, func(ctx context.Context, s *lance.IndexSegment) (*bitmaps, int, error) {
		t := columnar.TypeOf(s.Column)
		if t.Kind == columnar.List {
			t = *t.Item
		}
		file, columns, err := readWhole(ctx, s, bitmapFile, field{"keys", t})
		if err != nil {
			return nil, 0, err
		}
		b := &bitmaps{sorted: make([]int32, file.Rows())}
		if b.keys, err = keysOf(t, columns[0], 0, len(b.sorted)); err != nil {
			return nil, 0, err
		}
		for i := range b.sorted {
			b.sorted[i] = int32(i)
		}
		slices.SortFunc(b.sorted, func(x, y int32) int { return strings.Compare(b.keys.at(int(x)), b.keys.at(int(y))) })
		b.inOrder = t.Kind == columnar.Float || slices.IsSorted(b.sorted) // the writer orders NaNs otherwise
		size := b.keys.size() + 4*len(b.sorted)
		// A function can tell the floats apart that an index may keep under one key.
		if len(b.sorted) <= maxEvaluatedKeys && t.Kind != columnar.Float {
			b.values, size = columns[0], size+int(columns[0].Data().SizeInBytes())
		}
		number, _ := file.Schema().Metadata().GetValue("lance:label_list_nulls")
		b.nullLists, _ = strconv.Atoi(number)
		return b, size, nil
	})
}

// rowsOf lists, ascending, the rows of the file whose keys are in the set.
func (b *bitmaps) rowsOf(values Values) (rows []int) {
	for start, end := range values.among(len(b.sorted), func(i int) string { return b.keys.at(int(b.sorted[i])) }) {
		for _, row := range b.sorted[start:end] {
			rows = append(rows, int(row))
		}
	}
	slices.Sort(rows)
	return rows
}

// rowsMeeting evaluates a term for each key. If that fails, the scan decides whether any row makes it fail.
func (b *bitmaps) rowsMeeting(ctx context.Context, term expr.Term) (rows []int, ok bool) {
	condition := expr.Join(term)
	if b.values == nil || !arrow.TypeEqual(condition.Columns()[0].Type, b.values.DataType()) {
		return nil, false
	}
	met, err := condition.Select(ctx, []arrow.Array{b.values}, slices.Sorted(slices.Values(b.sorted)), nil)
	for _, row := range met {
		rows = append(rows, int(row))
	}
	return rows, err == nil
}

func planBitmap(ctx context.Context, s *lance.IndexSegment, q Question) (*probe, error) {
	if q.Values == nil && !q.MayEvaluate {
		return nil, nil
	}
	b, err := openBitmaps(ctx, s)
	if err != nil {
		return nil, err
	}
	rows, ok := b.rowsOf(q.Values), true
	switch {
	case q.Values != nil:
	case q.Wanted:
		rows, ok = b.rowsMeeting(ctx, q.Term)
	default:
		rows, ok = b.rowsMeeting(ctx, q.Term.Negated())
	}
	if !ok {
		return nil, nil
	}
	if len(rows) <= len(b.sorted)/2+1 {
		return b.probe(s, rows), nil
	}
	var rest []int
	for row, next := 0, 0; row < len(b.sorted); row++ {
		if next < len(rows) && rows[next] == row {
			next++
		} else {
			rest = append(rest, row)
		}
	}
	return complemented(s, b.probe(s, rest), b.probe(s, rows)), nil
}

// probe finds the union of the bitmaps in some rows of the file. It takes all keys to be equally common.
func (b *bitmaps) probe(s *lance.IndexSegment, rows []int) *probe {
	found := float64(coveredRows(s)) * float64(len(rows)) / float64(max(len(b.sorted), 1))
	return &probe{rows: found, cost: bitmapsCost(s, len(rows), found), exact: true, find: func(ctx context.Context) (*scan.Mask, error) {
		if len(rows) == 1 {
			return rowsOfKey(ctx, s, rows[0])
		}
		return rowsOfKeys(ctx, s, rows)
	}}
}

func rowsOfKeys(ctx context.Context, s *lance.IndexSegment, rows []int) (*scan.Mask, error) {
	return collect(ctx, s, func(c *collector) error {
		for part := range slices.Chunk(rows, bitmapsPerRead) {
			trees, err := treesIn(bitmapFile, "bitmaps", bitmap.ParseSizedTree).load(ctx, s, part)
			if err == nil {
				err = c.addTrees(ctx, trees...)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// rowsOfKey keeps one key's bitmap as this version's offsets, since a copy is many times faster than the translation.
func rowsOfKey(ctx context.Context, s *lance.IndexSegment, row int) (*scan.Mask, error) {
	version := s.Table().Fingerprint()
	rows, err := lance.LoadCached(ctx, s, lance.IndexKey{Name: "offsets " + string(version[:]), A: int64(row)}, func() (*scan.Mask, int, error) {
		rows, err := rowsOfKeys(ctx, s, []int{row})
		if err != nil {
			return nil, 0, err
		}
		return rows.Clone(), int(rows.GetSizeInBytes()), nil // the original can hold on to a bit for every row
	})
	if err != nil {
		return nil, err
	}
	return rows.Clone(), nil
}

const bitmapsPerRead = 1024

// treesIn reads a column of bitmaps.
func treesIn(file, column string, parse func([]byte) (bitmap.Tree, error)) parts[bitmap.Tree] {
	return parts[bitmap.Tree]{column, file, []field{{column, binaryType}}, 1, func(row int, arrays []arrow.Array, start, _ int) (bitmap.Tree, int, error) {
		var cell columnar.Values
		cell.Load(&binaryType, arrays[0], start, start+1)
		tree, err := parse([]byte(cell.Strings[0]))
		if err != nil {
			return nil, 0, Damaged("bitmap %d: %v", row, err)
		}
		return tree, tree.Size(), nil
	}}
}

func (c *collector) addTrees(ctx context.Context, trees ...bitmap.Tree) error {
	var count int64
	for _, tree := range trees {
		if count += tree.Count(); count > mostIDs(c.segment) {
			return errTooManyIDs
		}
	}
	return c.addWords(ctx, func(yield func(first, word uint64) bool) {
		for _, tree := range trees {
			for first, word := range tree.Words {
				if !yield(first, word) {
					return
				}
			}
		}
	}, count)
}

func rowsOfTree(ctx context.Context, s *lance.IndexSegment, tree bitmap.Tree) (*scan.Mask, error) {
	return collect(ctx, s, func(c *collector) error { return c.addTrees(ctx, tree) })
}
