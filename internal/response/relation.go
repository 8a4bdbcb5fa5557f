package response

import (
	"context"

	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/typed"
	"github.com/lanceql/lanceql/lance"
)

// relationField is one relation of a query, for all the rows of its set. The related rows of them all are one
// set, which is loaded in the next wave.
type relationField struct {
	parents, related *rowSet
	key              tupleReader
	// tuples has the number of each parent's tuple, and errs why a parent has none.
	tuples []int
	errs   map[int]error
}

func (s *rowSet) compileRelation(ctx context.Context, f selected, relation *typed.Relation) (writer[int], error) {
	// A table that is related to itself is read at one version, and any other at its latest.
	connection := query.Connection{Table: relation.Table, Field: s.view.Table + "." + relation.Name}
	isOwn := relation.Table == s.view.Table
	arguments := newArguments(f, s.request.Typed.Table(relation.Table))
	if connection.DefaultSize = 1; relation.Many {
		arguments.FillConnection(&connection)
	}
	if isOwn {
		if connection.At.Branch, connection.Branch = s.view.Branch, s.view.Branch; connection.After == nil && connection.Before == nil {
			connection.At.Version = s.view.Version
		}
	}
	order := arguments.Order()
	if arguments.Err != nil {
		return nil, arguments.Err
	}
	pager, err := s.request.Tx.NewPager(ctx, connection, order, arguments.Table.Key)
	if err == nil {
		err = checkRelation(s.table, pager.View.Lance(), relation)
	}
	if err != nil {
		return nil, err
	}

	r := &relationField{parents: s}
	if r.key, err = s.compileTuple(relation.Ours); err != nil {
		return nil, err
	}
	var write writer[int]
	if relation.Many {
		r.related, write = compileMany(ctx, f, pager, relation.Theirs)
	} else {
		r.related, write = compileSingle(ctx, f, pager.View, relation.Theirs)
	}
	s.relations = append(s.relations, r)
	return func(o *output, row int) error {
		if err := r.errs[row]; err != nil {
			return err
		}
		return write(o, r.tuples[row])
	}, nil
}

// checkRelation looks at the versions that are read, whose columns may have changed since the server started.
func checkRelation(ours, theirs *lance.Table, relation *typed.Relation) error {
	for i, path := range relation.Ours {
		a, err := ours.Column(path)
		if err != nil {
			return err
		}
		b, err := theirs.Column(relation.Theirs[i])
		if err == nil {
			err = typed.CheckMatch(a, b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// compileMany compiles a connection for each tuple. Its writer takes the number of one.
func compileMany(ctx context.Context, f selected, pager *query.Pager, columns []string) (*rowSet, writer[int]) {
	c := newConnection(ctx, pager, nil)
	c.seek(pager.Matching, query.Lookup{Columns: columns, Order: pager.Order, Range: pager.Range, Skip: pager.Skip})
	write := c.compileRows(ctx, f)
	return c.rowSet, func(o *output, tuple int) error {
		page, err := c.page(tuple)
		if err != nil {
			return err
		}
		return write(o, page)
	}
}

// gather lists the parents' distinct tuples, once the parents are loaded.
func (r *relationField) gather() {
	sought, numbers := r.related.sought, map[query.Tuple]int{}
	r.tuples, r.errs = make([]int, len(r.parents.keys.Values)), map[int]error{}
	for row := range r.tuples {
		if _, present, _ := r.parents.systemValue(addressSlot, row); !present {
			continue
		}
		tuple, _, err := r.key(row)
		if err != nil {
			r.errs[row] = err
			continue
		}
		number, known := numbers[tuple]
		if !known {
			number = len(sought.tuples)
			numbers[tuple], sought.tuples = number, append(sought.tuples, tuple)
		}
		r.tuples[row] = number
	}
}
