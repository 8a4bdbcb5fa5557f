// Package stats describes a column in one pass of bounded memory.
package stats

import (
	"context"
	"encoding/json"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/expr"
	"github.com/lanceql/lanceql/lance"
)

// Cache keeps summaries by table version. It is safe for concurrent use.
type Cache struct{}

// NewCache makes an empty cache.
func NewCache() *Cache { return &Cache{} }

// Summary describes a column's values. It is read-only.
type Summary struct {
	Count, NullCount int64
	Min, Max         json.RawMessage
	Sum, Mean        *float64
	DistinctCount    *int64
	Exact            bool
}

// Bin counts the values from From up to To.
type Bin struct {
	From, To json.RawMessage
	Count    int64
}

// ValueCount is how often a value occurs.
type ValueCount struct {
	Value json.RawMessage
	Count int64
}

var errUnsupported = errcode.New(errcode.Unsupported, "statistics are not supported")

// Describe summarises column over the rows that meet cond (nil: all rows).
func (c *Cache) Describe(_ context.Context, _ *lance.Table, _ *lance.Column, _ *expr.Condition) (*Summary, error) {
	return nil, errUnsupported
}

// Histogram divides the range of the values into at most that many bins.
func (s *Summary) Histogram(_ int) ([]Bin, error) { return nil, errUnsupported }

// TopValues lists the most frequent values.
func (s *Summary) TopValues(_ int) ([]ValueCount, error) { return nil, errUnsupported }
