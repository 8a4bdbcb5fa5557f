package response

import (
	"cmp"
	"context"

	"github.com/lanceql/lanceql/internal/query"
)

// Page is the value of a RowConnection or a MatchConnection, before any of its columns is read.
type Page struct {
	query.Page
	// TotalErr is why Total is not known.
	TotalErr error
	// start is the place of its first row in its set. A relation's set holds a page for each parent.
	start int
}

// Connection compiles the selection on a page of rows, for the field whose resolver was given ctx.
func Connection(ctx context.Context, pager *query.Pager, p *Page) *Field {
	c := newConnection(ctx, pager, p.Offsets)
	write := c.compileRows(ctx, currentField(ctx))
	return newField(ctx, c.rowSet, func(o *output) error { return write(o, p) })
}

// MatchConnection is Connection for a ranking.
func MatchConnection(ctx context.Context, pager *query.Pager, p *Page) *Field {
	c := newConnection(ctx, pager, p.Offsets)
	c.position = p.Position
	write := c.compile(currentField(ctx), "MatchConnection", "MatchEdge", func(match selected) writer[int] {
		return object(match, []string{c.typeName("Match")}, func(f selected) (writer[int], error) {
			if f.Name == "score" {
				return func(o *output, row int) error { return o.float(p.Scores[row]) }, nil
			}
			return c.compileRow(ctx, f), nil
		})
	})
	return newField(ctx, c.rowSet, func(o *output) error { return write(o, p) })
}

// connection compiles the selection on the pages of one set.
type connection struct {
	*rowSet
	pager    *query.Pager
	position func(row int) query.Position
}

func newConnection(ctx context.Context, pager *query.Pager, offsets []uint64) connection {
	set := newRowSet(ctx, pager.View, query.Keys{Kind: query.ByOffset, Values: offsets})
	return connection{set, pager, func(row int) query.Position { return query.Position{Offset: set.keys.Values[row]} }}
}

func (c connection) compileRows(ctx context.Context, f selected) writer[*Page] {
	return c.compile(f, "RowConnection", "RowEdge", func(f selected) writer[int] { return c.compileRow(ctx, f) })
}

func (c connection) compile(f selected, typeName, edgeName string, node func(selected) writer[int]) writer[*Page] {
	return object(f, []string{c.typeName(typeName)}, func(f selected) (writer[*Page], error) {
		switch f.Name {
		case "nodes":
			return listOfRows(node(f)), nil
		case "edges":
			return listOfRows(object(f, []string{c.typeName(edgeName)}, func(f selected) (writer[int], error) {
				if f.Name == "cursor" {
					return c.compileCursor(), nil
				}
				return node(f), nil
			})), nil
		case "pageInfo":
			return object(f, []string{"PageInfo"}, c.compilePageInfo), nil
		case "totalCount":
			return func(o *output, p *Page) error {
				if p.Total < 0 { // a ranking of every row has no count
					return cmp.Or(p.TotalErr, o.null())
				}
				return cmp.Or(p.TotalErr, o.int(p.Total))
			}, nil
		case "version":
			return func(o *output, _ *Page) error { return o.int(c.view.Version) }, nil
		case "exact":
			return func(o *output, p *Page) error { return o.bool(p.Exact) }, nil
		}
		return nil, nil
	})
}

func listOfRows(element writer[int]) writer[*Page] {
	return func(o *output, p *Page) error {
		if p.start == 0 {
			return o.list(len(p.Offsets), true, element)
		}
		return o.list(len(p.Offsets), true, func(o *output, i int) error { return element(o, p.start+i) })
	}
}

func (c connection) compilePageInfo(f selected) (writer[*Page], error) {
	switch f.Name {
	case "hasNextPage":
		return func(o *output, p *Page) error { return o.bool(p.HasNext) }, nil
	case "hasPreviousPage":
		return func(o *output, p *Page) error { return o.bool(p.HasPrevious) }, nil
	case "startCursor", "endCursor":
		cursor, isStart := c.compileCursor(), f.Name == "startCursor"
		return func(o *output, p *Page) error {
			switch {
			case len(p.Offsets) == 0:
				return o.null()
			case isStart:
				return cursor(o, p.start)
			}
			return cursor(o, p.start+len(p.Offsets)-1)
		}, nil
	}
	return nil, nil
}

// compileCursor leaves out the values that cannot be read, or are too long. That cursor lasts only as long as its version.
func (c connection) compileCursor() writer[int] {
	carried, _ := c.compileTuple(c.pager.Carried)
	return func(o *output, row int) error {
		var values query.Tuple
		if carried != nil {
			if values, _, _ = carried(row); len(values) > query.MaxCursorValueBytes {
				values = ""
			}
		}
		return o.plainText(c.pager.Scope.Cursor(c.table, c.position(row), values))
	}
}
