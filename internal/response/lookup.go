package response

import (
	"context"
	"fmt"
	"strings"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/lance"
)

// lookup is one way to find rows by their values. The fields that share one are answered together.
type lookup struct {
	view *query.View
	query.Lookup
}

// lookupKey is a key of the lookups loader.
type lookupKey struct {
	*lookup
	tuple query.Tuple
}

// soughtRows are the rows of a set that are known only by their values, until the set's wave is loaded.
type soughtRows struct {
	*lookup
	tuples []query.Tuple
	// found and pages have an entry for each of tuples.
	found []query.Found
	pages []Page
}

// seek makes the set's rows those that view has for some tuples, which are given later.
func (s *rowSet) seek(view *query.View, l query.Lookup) *soughtRows {
	type sharedKey struct {
		view *query.View
		text string
	}
	text := fmt.Sprintf("%q %#v %v %d %t %d", l.Columns, l.Order, l.After, l.First, l.Backward, l.Skip)
	shared, _ := query.Once(s.request.Tx, sharedKey{view, text}, func() (*lookup, error) { return &lookup{view, l}, nil })
	s.sought = &soughtRows{lookup: shared}
	return s.sought
}

// RowByKey is Row for the row whose columns hold key.
func RowByKey(ctx context.Context, view *query.View, columns []string, key query.Tuple) *Field {
	set, write := compileSingle(ctx, currentField(ctx), view, columns)
	set.sought.tuples = []query.Tuple{key}
	return newField(ctx, set, func(o *output) error { return write(o, 0) })
}

// compileSingle compiles a lookup that must not find two rows. Its writer takes the number of a tuple.
func compileSingle(ctx context.Context, f selected, view *query.View, columns []string) (*rowSet, writer[int]) {
	set := newRowSet(ctx, view, query.Keys{Kind: query.ByOffset})
	sought, row := set.seek(view, query.Lookup{Columns: columns, Range: query.Range{First: 1}}), set.compileRow(ctx, f)
	return set, func(o *output, tuple int) error {
		switch page, err := set.page(tuple); {
		case err != nil:
			return err
		case page.Total > 1:
			return errcode.New(errcode.BadInput, "%d rows of table %q have %.200s in %s, where one is expected; list them with a filter",
				page.Total, view.Table, sought.tuples[tuple], strings.Join(columns, ", "))
		case page.Total == 0:
			return o.null()
		default:
			return row(o, page.start)
		}
	}
}

// page is what was found for one of the set's tuples.
func (s *rowSet) page(tuple int) (*Page, error) {
	if err := s.sought.found[tuple].Err; err != nil {
		return nil, err
	}
	return &s.sought.pages[tuple], s.err()
}

// findRows gives their keys to the sets whose rows are sought.
func findRows(ctx context.Context, lookups *loader[lookupKey, query.Found], sets []*rowSet) error {
	for _, set := range sets {
		if s := set.sought; s != nil {
			s.found, s.pages = make([]query.Found, len(s.tuples)), make([]Page, len(s.tuples))
			for i, tuple := range s.tuples {
				lookups.add(lookupKey{s.lookup, tuple}, &s.found[i])
			}
		}
	}
	if err := lookups.dispatch(ctx)(); err != nil {
		return err
	}
	for _, set := range sets {
		for i := 0; set.sought != nil && i < len(set.sought.found); i++ {
			page := set.sought.found[i].Page
			set.sought.pages[i] = Page{Page: query.Page{Page: page}, start: len(set.keys.Values)}
			set.keys.Values = append(set.keys.Values, page.Offsets...)
		}
	}
	return nil
}

// fetchLookups is the batch function of the lookups loader.
func fetchLookups(ctx context.Context, keys []lookupKey) ([]query.Found, error) {
	found := make([]query.Found, len(keys))
	groups := groupBy(len(keys), func(i int) *lookup { return keys[i].lookup })
	return found, inParallel(ctx, len(groups), func(g int) {
		l, tuples := keys[groups[g][0]].lookup, make([]query.Tuple, len(groups[g]))
		for i, key := range groups[g] {
			tuples[i] = keys[key].tuple
		}
		pages, err := l.view.Lookup(ctx, l.Lookup, tuples)
		for i, key := range groups[g] {
			if found[key].Err = err; err == nil {
				found[key] = pages[i]
			}
		}
	})
}

// tupleReader gives a row's values of some columns.
type tupleReader func(row int) (_ query.Tuple, hasNull bool, _ error)

// compileTuple adds the columns at some paths to the set's. It gives nil for no paths.
func (s *rowSet) compileTuple(paths []string) (tupleReader, error) {
	columns := make([]*lance.Column, len(paths))
	for i, path := range paths {
		var err error
		if columns[i], err = s.table.Column(path); err != nil {
			return nil, err
		}
	}
	if len(columns) == 0 {
		return nil, nil
	}
	s.need(lance.RowAddress)
	slots := make([]int, len(columns))
	for i, column := range columns {
		slots[i] = s.need(column)
	}
	var text []byte
	return func(row int) (_ query.Tuple, hasNull bool, _ error) {
		text = text[:0]
		for i, slot := range slots {
			values, at, err := s.cell(slot, row)
			if err == nil {
				text, err = cell.AppendJSON(append(text, ','), columns[i], values, at, nil)
			}
			if err != nil {
				return "", false, inColumn(paths[i], err)
			}
			hasNull = hasNull || cell.IsNull(values, at)
		}
		text = append(text, ']')
		text[0] = '['
		return query.Tuple(text), hasNull, nil
	}, nil
}
