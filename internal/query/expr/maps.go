package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// mapPart is the keys or the values of each map, as a list that shares their memory.
func mapPart(a *node, item *columnar.Type, part func(maps *columnar.Values) *columnar.Values) *node {
	return eachRow(listOfType(*item), []*node{a}, nil, func(r *row, out *columnar.Values) bool {
		maps := r.value(0).Values
		out.Spans[r.i], out.Items = maps.Spans[r.i], part(maps)
		return true
	})
}

func mapKeys(args []*node) (*node, error) {
	keys := mapPart(args[0], args[0].Key, func(maps *columnar.Values) *columnar.Values { return maps.Keys })
	if t, ok := arrowTypeOf(args[0]).(*arrow.MapType); ok {
		declare(keys, arrow.ListOf(t.KeyType()))
	}
	return keys, nil
}

func mapValues(args []*node) (*node, error) {
	return mapPart(args[0], args[0].Item, func(maps *columnar.Values) *columnar.Values { return maps.Items }), nil
}

// mapValue looks key up in each map.
func mapValue(a, key *node) (*node, error) {
	if key.Kind == columnar.Null || key.isNull() {
		return nullOf(*a.Item), nil
	}
	keys, _ := mapKeys([]*node{a})
	position, err := itemPosition([]*node{keys, key})
	if err != nil {
		return nil, err
	}
	return declare(pickItem([]*node{a, position}, func(r *row, _ list) int { return int(r.int(1)) - 1 }), itemArrowType(a)), nil
}

// mapExtract gives a list of one item, which is null if the key is missing.
func mapExtract(args []*node) (*node, error) {
	found, err := mapValue(args[0], args[1])
	if err != nil {
		return nil, err
	}
	return listRepeat([]*node{found, integer(1)})
}
