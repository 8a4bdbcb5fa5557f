package response

import (
	"cmp"
	"context"

	"github.com/lanceql/lanceql/internal/query"
)

// Page is the value of a RowConnection or a MatchConnection, before any of its columns is read.
type Page struct {
	query.Page
	View *query.View
	// Scope makes its cursors.
	Scope query.Scope
	// TotalErr is why Total is not known.
	TotalErr error
}

// Connection compiles the selection on a page of rows, for the field whose resolver was given ctx.
func Connection(ctx context.Context, p *Page) *Field {
	set := p.newRowSet(ctx)
	return p.compile(ctx, set, "RowConnection", "RowEdge", func(f selected) writer[int] { return set.compileRow(ctx, f) })
}

// MatchConnection is Connection for a ranking.
func MatchConnection(ctx context.Context, p *Page) *Field {
	set := p.newRowSet(ctx)
	return p.compile(ctx, set, "MatchConnection", "MatchEdge", func(f selected) writer[int] { return p.compileMatch(ctx, f, set) })
}

func (p *Page) newRowSet(ctx context.Context) *rowSet {
	return newRowSet(ctx, p.View, query.Keys{Kind: query.ByOffset, Values: p.Offsets})
}

func (p *Page) compile(ctx context.Context, set *rowSet, typeName, edgeName string, node func(selected) writer[int]) *Field {
	connection := object(currentField(ctx), []string{typeName}, func(f selected) (writer[*Page], error) {
		switch f.Name {
		case "nodes":
			return listOfRows(node(f)), nil
		case "edges":
			return listOfRows(compileEdge(f, edgeName, p, node)), nil
		case "pageInfo":
			return object(f, []string{"PageInfo"}, compilePageInfo), nil
		case "totalCount":
			return func(o *output, p *Page) error {
				if p.Total < 0 { // a ranking of every row has no count
					return cmp.Or(p.TotalErr, o.null())
				}
				return cmp.Or(p.TotalErr, o.int(p.Total))
			}, nil
		case "version":
			return func(o *output, p *Page) error { return o.int(p.View.Version) }, nil
		case "exact":
			return func(o *output, p *Page) error { return o.bool(p.Exact) }, nil
		}
		return nil, nil
	})
	return newField(ctx, set, func(o *output) error { return connection(o, p) })
}

func listOfRows(element writer[int]) writer[*Page] {
	return func(o *output, p *Page) error { return o.list(len(p.Offsets), true, element) }
}

func compileEdge(edge selected, typeName string, p *Page, node func(selected) writer[int]) writer[int] {
	return object(edge, []string{typeName}, func(f selected) (writer[int], error) {
		if f.Name == "cursor" {
			return p.writeCursor, nil
		}
		return node(f), nil
	})
}

func (p *Page) compileMatch(ctx context.Context, match selected, set *rowSet) writer[int] {
	return object(match, []string{"Match"}, func(f selected) (writer[int], error) {
		if f.Name == "score" {
			return func(o *output, row int) error { return o.float(p.Scores[row]) }, nil
		}
		return set.compileRow(ctx, f), nil
	})
}

func compilePageInfo(f selected) (writer[*Page], error) {
	switch f.Name {
	case "hasNextPage":
		return func(o *output, p *Page) error { return o.bool(p.HasNext) }, nil
	case "hasPreviousPage":
		return func(o *output, p *Page) error { return o.bool(p.HasPrevious) }, nil
	case "startCursor":
		return func(o *output, p *Page) error { return p.writeCursor(o, 0) }, nil
	case "endCursor":
		return func(o *output, p *Page) error { return p.writeCursor(o, len(p.Offsets)-1) }, nil
	}
	return nil, nil
}

func (p *Page) writeCursor(o *output, row int) error {
	if len(p.Offsets) == 0 {
		return o.null()
	}
	return o.plainText(p.Scope.Cursor(p.View.Lance(), p.Position(row)))
}
