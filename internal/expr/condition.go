// Package expr compiles the where and filter arguments to one expression, and evaluates it a batch at a time.
package expr

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// Filter is the GraphQL input of that name, as a JSON object: an omitted operator has no key.
type Filter map[string]any

// Condition is a compiled condition on one table. It is safe for concurrent use.
type Condition struct {
	columns []*lance.Column
	key     string
}

var errUnsupported = errors.New("not supported")

// IsUnsupported reports whether err is about well-formed SQL that this package cannot evaluate.
func IsUnsupported(err error) bool { return errors.Is(err, errUnsupported) }

// Compile joins where and filter with AND. It returns nil when neither sets a condition.
func Compile(_ *lance.Table, where string, filter Filter) (*Condition, error) {
	if where == "" && len(filter) == 0 {
		return nil, nil
	}
	return nil, errcode.New(errcode.Unsupported, "conditions are %w", errUnsupported)
}

// Columns lists what Select needs, in order.
func (c *Condition) Columns() []*lance.Column { return c.columns }

// Key is equal for conditions compiled from the same arguments, and empty for a nil Condition.
func (c *Condition) Key() string {
	if c == nil {
		return ""
	}
	return c.key
}

// Select appends to dst the indexes of the rows that meet the condition.
func (c *Condition) Select(_ context.Context, _ []arrow.Array, _ int, dst []int32) ([]int32, error) {
	return dst, errUnsupported
}
