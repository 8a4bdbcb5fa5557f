package response

import (
	"context"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/typed"
)

// typeName is what the request's schema calls a type that /graphql calls generic.
func (s *rowSet) typeName(generic string) string {
	if s.typed == nil {
		return generic
	}
	return s.typed.TypeName(generic)
}

// compileTypedField compiles a field of a table's own type of row.
func (s *rowSet) compileTypedField(ctx context.Context, f selected) (writer[int], error) {
	switch relation := s.typed.Relations[f.Name]; {
	case f.Name == typed.NodeID:
		return s.compileNodeID(), nil
	case f.Name == typed.RowID:
		return s.compileSystemValue(query.ByRowID, (*output).uint64), nil
	case relation != nil:
		return s.compileRelation(ctx, f, relation)
	}
	name := s.typed.Row.Fields[f.Name].Column
	for _, column := range s.table.Columns() {
		if column.Name == name {
			return s.compileTypedColumn(f, column)
		}
	}
	return nil, s.notInVersion(name)
}

// notInVersion is for a column of the schema, which is the latest version's, that the version being read lacks.
func (s *rowSet) notInVersion(path string) error {
	return inColumn(path, errcode.New(errcode.NotFound, "version %d does not have it", s.view.Version))
}

// compileNodeID names a row by its version and address if it has no key, or a null in it.
func (s *rowSet) compileNodeID() writer[int] {
	key, _ := s.compileTuple(s.typed.Key)
	byKey, byAddress := s.view.KeyIDs(s.typed.Key), s.view.RowIDs()
	return func(o *output, row int) error {
		if key != nil {
			switch tuple, hasNull, err := key(row); {
			case err != nil:
				return err
			case !hasNull:
				return o.longText(byKey(tuple))
			}
		}
		return o.plainText(byAddress(s.address(row)))
	}
}
