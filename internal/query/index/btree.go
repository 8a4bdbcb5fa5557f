package index

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// A BTREE is every row's value and id in the order of the values, with nulls first, and cut into pages:
//
//	page_data.lance    values | ids
//	page_lookup.lance  min | max | null_count | page_idx, for each page; the metadata batch_size is a page's rows
//
// Floats are in IEEE's total order, so NaNs with a sign come right after the nulls.
const pageData, pageLookup = "page_data.lance", "page_lookup.lance"

// btree is the directory. The keys of a page are between its low and its high, except for NaNs in the pages
// from firstNaN up to endNaN. Both lists ascend.
type btree struct {
	columnar.Type
	rows, pageRows   int64
	lows, highs      []string
	firstNaN, endNaN int
}

const maxPageRows = 1 << 22

func loadBTree(ctx context.Context, s *lance.IndexSegment) (*btree, int, error) {
	b := &btree{Type: columnar.TypeOf(s.Column)}
	var lookup, data *lance.IndexFile
	var columns []arrow.Array
	var errs [2]error
	err := EachJob(ctx, s.Remote(), 2, func(ctx context.Context, i int) error {
		if i == 0 {
			lookup, columns, errs[0] = readWhole(ctx, s, pageLookup, field{"min", b.Type}, field{"max", b.Type}, field{"null_count", countType}, field{"page_idx", countType})
		} else {
			data, errs[1] = open(ctx, s, pageData, field{"values", b.Type}, field{"ids", idType})
		}
		return nil
	})
	if err != nil || errs[0] != nil {
		return nil, 0, cmp.Or(err, errs[0])
	}
	metadata := lookup.Schema().Metadata()
	pageRows, stated := metadata.GetValue("batch_size")
	if partitioned, _ := metadata.GetValue("range_partitioned"); partitioned == "true" {
		return nil, 0, Unsupported("a BTREE that was built in ranges is not supported")
	}
	if errs[1] != nil || !stated {
		return nil, 0, cmp.Or(errs[1], Unsupported("its writer did not record the size of its pages"))
	}
	b.rows = data.Rows()
	if b.pageRows, err = strconv.ParseInt(pageRows, 10, 64); err != nil || b.pageRows < 1 || b.pageRows > maxPageRows {
		return nil, 0, Unsupported("pages of %.20q rows are not supported", pageRows)
	}
	if lookup.Rows() != (b.rows+b.pageRows-1)/b.pageRows {
		return nil, 0, errShifted
	}
	if b.lows, err = boundsOf(b.Type, columns[0]); err == nil {
		b.highs, err = boundsOf(b.Type, columns[1])
	}
	if err != nil {
		return nil, 0, err
	}
	size, err := b.checkPages(numbersOf(countType, columns[2]), numbersOf(countType, columns[3]))
	return b, size, err
}

// checkPages also finds the pages that may have NaNs with a sign.
func (b *btree) checkPages(nulls, numbers []int64) (size int, err error) {
	for i := range b.lows {
		if nulls[i] > 0 {
			b.lows[i] = NullKey
		}
		if numbers[i] != int64(i) || b.lows[i] > b.highs[i] || i > 0 && b.highs[i-1] > b.lows[i] {
			return 0, Damaged("its pages are out of order")
		}
		if b.Kind == columnar.Float && b.lows[i] == NullKey {
			if b.endNaN = i + 1; nulls[i] == b.pageRows {
				b.firstNaN = i + 1
			}
		}
		size += 32 + len(b.lows[i]) + len(b.highs[i])
	}
	return size, nil
}

func (b *btree) mayHaveNaN(page int) bool { return b.firstNaN <= page && page < b.endNaN }

// pagesFor lists the pages that hold only values of the set, and the others that may hold any.
func (b *btree) pagesFor(values Values) (whole, partial []int) {
	reached := 0
	add := func(start, end int) {
		for page := max(start, reached); page < end; page++ {
			if values.hasAll(b.lows[page], b.highs[page]) && (!b.mayHaveNaN(page) || values.has(nanKey)) {
				whole = append(whole, page)
			} else {
				partial = append(partial, page)
			}
		}
		reached = max(reached, end)
	}
	for i := 0; i < len(values); i += 2 {
		end := len(b.lows)
		if i+1 < len(values) {
			end = sort.SearchStrings(b.lows, values[i+1])
		}
		add(sort.SearchStrings(b.highs, values[i]), end)
	}
	for page := b.firstNaN; page < b.endNaN && values.has(nanKey); page++ {
		_, isWhole := slices.BinarySearch(whole, page)
		if at, isPartial := slices.BinarySearch(partial, page); !isWhole && !isPartial {
			partial = slices.Insert(partial, at, page)
		}
	}
	return whole, partial
}

// page is in the order of its keys.
type page struct {
	keys keys
	ids  []uint64
}

func (b *btree) pages() parts[*page] {
	return parts[*page]{"page", pageData, []field{{"values", b.Type}, {"ids", idType}}, b.pageRows, b.decodePage}
}

// idsOfPages is for pages whose values need no look.
func (b *btree) idsOfPages() parts[[]uint64] {
	return parts[[]uint64]{"ids", pageData, []field{{"ids", idType}}, b.pageRows, func(_ int, arrays []arrow.Array, start, end int) ([]uint64, int, error) {
		ids, err := idsOf(arrays[0], start, end)
		return ids, 8 * len(ids), err
	}}
}

func idsOf(a arrow.Array, start, end int) ([]uint64, error) {
	if a.NullN() > 0 {
		return nil, Damaged("a row has no id")
	}
	return slices.Clone(a.(*array.Uint64).Values()[start:end]), nil
}

func (b *btree) decodePage(number int, arrays []arrow.Array, start, end int) (_ *page, size int, err error) {
	p := new(page)
	if p.keys, err = keysOf(b.Type, arrays[0], start, end); err == nil {
		p.ids, err = idsOf(arrays[1], start, end)
	}
	if err != nil {
		return nil, 0, err
	}
	if b.mayHaveNaN(number) {
		p.moveNaNsLast()
	}
	last := b.lows[number]
	for i := range p.ids {
		key := p.keys.at(i)
		if key < last || key > b.highs[number] && (key != nanKey || !b.mayHaveNaN(number)) {
			return nil, 0, Damaged("the values of page %d are out of order", number)
		}
		last = key
	}
	return p, p.keys.size() + 8*len(p.ids), nil
}

func (p *page) moveNaNsLast() {
	var data strings.Builder
	var moved page
	for _, isNaN := range []bool{false, true} {
		for i, id := range p.ids {
			if key := p.keys.at(i); (key == nanKey) == isNaN {
				data.WriteString(key)
				moved.keys.ends, moved.ids = append(moved.keys.ends, uint32(data.Len())), append(moved.ids, id)
			}
		}
	}
	moved.keys.data = data.String()
	*p = moved
}

// openBTree also checks what depends on the table's version.
func openBTree(ctx context.Context, s *lance.IndexSegment) (*btree, error) {
	b, err := loadDirectory(ctx, s, loadBTree)
	switch covered := coveredRows(s); {
	case err != nil:
		return nil, err
	case b.rows < covered:
		return nil, Damaged("it has %d rows, and claims to cover %d", b.rows, covered)
	case b.rows > mostIDs(s):
		return nil, errTooManyIDs
	case !s.MayBeStale:
		return b, nil
	case b.rows > covered:
		err = checkNotStale(ctx, s, b.listIDs)
	}
	if err != nil {
		return nil, err
	}
	return b, b.checkNotShifted(ctx, s)
}

func planBTree(ctx context.Context, s *lance.IndexSegment, q Question) (*probe, error) {
	values, exact := q.values()
	if values == nil {
		return nil, nil
	}
	b, err := openBTree(ctx, s)
	if err != nil {
		return nil, err
	}
	p := b.probe(s, values)
	if p.rows > float64(b.rows)/2 {
		p = complemented(s, b.probe(s, values.Not()), p)
	}
	p.exact = exact
	return p, nil
}

// complemented answers as direct does, by the rows that opposite does not find, if that is cheaper.
func complemented(s *lance.IndexSegment, opposite, direct *probe) *probe {
	if opposite.cost >= direct.cost {
		return direct
	}
	return &probe{rows: direct.rows, cost: opposite.cost, exact: direct.exact, find: func(ctx context.Context) (*scan.Mask, error) {
		rows, err := opposite.find(ctx)
		if err != nil {
			return nil, err
		}
		return others(s, rows), nil
	}}
}

func (b *btree) probe(s *lance.IndexSegment, values Values) *probe {
	whole, partial := b.pagesFor(values)
	pageRows := float64(min(b.pageRows, b.rows))
	// A single value is taken to be rare, and a range to hold half of each page that it ends in.
	rows := float64(len(whole)) * pageRows
	if len(values) > 1 && values[len(values)-1] == Above(values[len(values)-2]) && len(whole) == 0 {
		rows += float64(len(values) / 2)
	} else {
		rows += float64(len(partial)) * pageRows / 2
	}
	return &probe{rows: rows, cost: rows*idCost + float64(len(partial))*pageRows*pageValueCost, exact: true, find: func(ctx context.Context) (*scan.Mask, error) {
		return collect(ctx, s, func(c *collector) error { return b.find(ctx, c, values, whole, partial) })
	}}
}

// These many rows of pages are read at once.
const rowsPerRead, valuesPerRead = 1 << 20, 1 << 17

func (b *btree) find(ctx context.Context, c *collector, values Values, whole, partial []int) error {
	for len(whole)+len(partial) > 0 {
		var lists [][]uint64
		var pages []*page
		w, p := min(len(whole), int(rowsPerRead/b.pageRows)+1), min(len(partial), int(valuesPerRead/b.pageRows)+1)
		err := EachJob(ctx, c.segment.Remote(), 2, func(ctx context.Context, i int) (err error) {
			if i == 0 {
				lists, err = b.idsOfPages().load(ctx, c.segment, whole[:w])
			} else {
				pages, err = b.pages().load(ctx, c.segment, partial[:p])
			}
			return err
		})
		if err != nil {
			return err
		}
		for _, page := range pages {
			for start, end := range values.among(len(page.ids), page.keys.at) {
				lists = append(lists, page.ids[start:end])
			}
		}
		for _, ids := range lists {
			if err := c.addIDs(ctx, ids); err != nil {
				return err
			}
		}
		whole, partial = whole[w:], partial[p:]
	}
	return nil
}
