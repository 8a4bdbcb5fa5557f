package resolvers

import (
	"cmp"
	"context"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/lancedb"
	"github.com/lanceql/lanceql/lance"
)

// page is a RowConnection, or a MatchConnection if it has scores.
type page struct {
	*snapshot
	scope query.Scope
	after *query.Position

	offsets              []uint64
	hasNext, hasPrevious bool

	total    int64
	totalErr error

	scores []float64
	exact  bool
}

// startPage opens the version that a page reads: its cursor's, if it has one. question is
// whatever else decides which rows come, and in what order.
func startPage(ctx context.Context, table *graph.Table, first int, after, where *string, filter map[string]any, question ...any) (*page, error) {
	q := requestOf(ctx)
	if err := q.Limits.CheckFirst(first); err != nil {
		return nil, err
	}
	if len(filter) == 0 {
		filter = nil
	}
	p := &page{scope: query.NewScope(table.Name, orZero(table.Branch), currentField(ctx).Name, orZero(where), filter, question)}
	if after == nil {
		var err error
		p.snapshot, err = open(ctx, table)
		return p, err
	}
	cursor, err := p.scope.Parse(*after)
	if err != nil {
		return nil, err
	}
	at := table.At
	if !table.IsPinned() {
		at = lance.At{Branch: at.Branch, Version: cursor.Version}
	}
	if p.snapshot, err = q.open(table.Name, at); err != nil {
		if errcode.Of(err) == errcode.NotFound { // a table created again has not reached that version
			err = errcode.New(errcode.Gone, "after: table %q no longer has this cursor's version; start again without after", table.Name)
		}
		return nil, err
	}
	p.after = &cursor.Position
	return p, cursor.Check(p.table)
}

func orders(arguments []*query.Order) (order []query.Order) {
	for _, argument := range arguments {
		order = append(order, *argument)
	}
	return order
}

func (tableResolver) Rows(ctx context.Context, table *graph.Table, first int, after *string, offset *int64,
	where *string, filter map[string]any, orderBy []*query.Order,
) (*graph.RowConnection, error) {
	switch {
	case orZero(offset) < 0:
		return nil, errcode.New(errcode.BadInput, "offset must not be negative")
	case offset != nil && after != nil:
		return nil, errcode.New(errcode.BadInput, "give after or offset, not both")
	}
	order := orders(orderBy)
	p, err := startPage(ctx, table, first, after, where, filter, order)
	if err != nil {
		return nil, err
	}
	condition, err := lancedb.Compile(ctx, p.table, orZero(where), filter)
	if err != nil {
		return nil, err
	}

	found := query.Page{Total: -1}
	if selectsOnly(ctx, "totalCount", "version", "__typename") {
		err = query.CheckOrder(p.table, order)
	} else {
		found, err = scan(ctx, func() (query.Page, error) {
			return query.Rows(ctx, p.table, query.PageRequest{Condition: condition, Order: order, After: p.after, Skip: orZero(offset), First: first})
		})
	}
	if err != nil {
		return nil, err
	}
	p.offsets, p.hasNext, p.hasPrevious, p.total = found.Offsets, found.HasNext, found.HasPrevious, found.Total
	if err := p.answer(ctx, rowConnection); err != nil {
		return nil, err
	}
	if p.total < 0 && graphql.FieldRequested(ctx, "totalCount") {
		p.total, p.totalErr = scan(ctx, func() (int64, error) { return query.Count(ctx, p.table, condition) })
	}
	return nil, nil
}

// connectionType names a connection and its edge.
type connectionType struct{ connection, edge string }

var (
	rowConnection   = connectionType{"RowConnection", "RowEdge"}
	matchConnection = connectionType{"MatchConnection", "MatchEdge"}
)

// answer reads the selected columns of the page's rows, and makes the page the value of the field being resolved.
func (p *page) answer(ctx context.Context, t connectionType) error {
	set := newRowSet(ctx, p.snapshot, byOffset, p.offsets)
	node := set.compileRow
	if t == matchConnection {
		node = func(f selected) writer[int] { return p.compileMatch(f, set) }
	}
	connection := object(currentField(ctx), []string{t.connection}, func(f selected) (writer[*page], error) {
		switch f.Name {
		case "nodes":
			return listOfRows(node(f)), nil
		case "edges":
			return listOfRows(compileEdge(f, t.edge, p, node)), nil
		case "pageInfo":
			return object(f, []string{"PageInfo"}, compilePageInfo), nil
		case "totalCount":
			return func(o *output, p *page) error { return cmp.Or(p.totalErr, o.int(p.total)) }, nil
		case "version":
			return func(o *output, p *page) error { return o.int(p.Version) }, nil
		case "exact":
			return func(o *output, p *page) error { return o.bool(p.exact) }, nil
		}
		return nil, nil
	})
	if len(set.columns) > 0 {
		if set.rows = take(ctx, p.table, byOffset, set.keys, set.columns); set.rows.err != nil {
			return set.rows.err
		}
	}
	set.answerWith(ctx, func(o *output) error { return connection(o, p) })
	return nil
}

func listOfRows(element writer[int]) writer[*page] {
	return func(o *output, p *page) error { return o.list(len(p.offsets), true, element) }
}

func compileEdge(edge selected, typeName string, p *page, node func(selected) writer[int]) writer[int] {
	return object(edge, []string{typeName}, func(f selected) (writer[int], error) {
		if f.Name == "cursor" {
			return p.writeCursor, nil
		}
		return node(f), nil
	})
}

func (p *page) compileMatch(match selected, set *rowSet) writer[int] {
	return object(match, []string{"Match"}, func(f selected) (writer[int], error) {
		if f.Name == "score" {
			return func(o *output, row int) error { return o.float(p.scores[row]) }, nil
		}
		return set.compileRow(f), nil
	})
}

func compilePageInfo(f selected) (writer[*page], error) {
	switch f.Name {
	case "hasNextPage":
		return func(o *output, p *page) error { return o.bool(p.hasNext) }, nil
	case "hasPreviousPage":
		return func(o *output, p *page) error { return o.bool(p.hasPrevious) }, nil
	case "startCursor":
		return func(o *output, p *page) error { return p.writeCursor(o, 0) }, nil
	case "endCursor":
		return func(o *output, p *page) error { return p.writeCursor(o, len(p.offsets)-1) }, nil
	}
	return nil, nil
}

func (p *page) writeCursor(o *output, row int) error {
	if len(p.offsets) == 0 {
		return o.null()
	}
	position := query.Position{Offset: p.offsets[row]}
	if p.scores != nil {
		position.Score = p.scores[row]
	}
	return o.plainText(p.scope.Cursor(p.table, position))
}
