package query

import (
	"context"
	"iter"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/expr"
	"github.com/lanceql/lanceql/lance"
)

// Order is one sort key. Nulls come last in both directions, and ties keep the table's order.
type Order struct {
	Column     string `json:"column"`
	Descending bool   `json:"descending,omitempty"`
}

// CheckOrder reports, without reading, whether t can be sorted that way.
func CheckOrder(_ *lance.Table, order []Order) error {
	if len(order) == 0 {
		return nil
	}
	return errcode.New(errcode.Unsupported, "orderBy is not supported")
}

func orderedPage(_ context.Context, t *lance.Table, r PageRequest) (Page, error) {
	return Page{}, CheckOrder(t, r.Order)
}

func sortedMatches(_ context.Context, t *lance.Table, _ *expr.Condition, order []Order, _ int64) iter.Seq2[[]uint64, error] {
	return func(yield func([]uint64, error) bool) { yield(nil, CheckOrder(t, order)) }
}
