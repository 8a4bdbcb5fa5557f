// Package query is the only way to a table's rows. A Tx opens Views, and a View pages, takes, counts, searches,
// describes and exports the rows that it may see. Its planner decides which of them have to be scanned.
package query

import (
	"context"
	"fmt"
	"sync"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/query/aggregate"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/lancedb"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// View is one version of a table, the predicate that its rows must meet, and the columns that may be seen.
// It is safe for concurrent use.
type View struct {
	catalog.Snapshot
	table *lance.Table
	tx    *Tx

	// The predicate is that a row is in mask, if there is one, and meets the terms in their order.
	mask  *scan.Mask
	terms []expr.Term
	// key is equal only for views of one version that hold the same rows.
	key string
	// restricted is true under a rule, and allowed has the rule's rows unless it allows all.
	restricted, hidesColumns bool
	allowed                  *scan.Mask
	// wider is the view that Where was called on, or nil.
	wider *View

	counted, listed sync.Once
	indexSegments   []*lance.IndexSegment
}

// Lance is the table, with the columns that may be seen. It is for the schema and for the bytes of blobs: the
// linter refuses its Take and Scan outside this package.
func (v *View) Lance() *lance.Table { return v.table }

// Where returns the view of the rows that also meet where and filter. Whatever is asked of the result counts as one scan.
func (v *View) Where(ctx context.Context, where string, filter expr.Filter) (*View, error) {
	maxDepth := v.tx.config.Limits.MaxDepth
	condition, err := expr.Compile(v.table, where, filter, maxDepth)
	var matches *scan.Mask
	if expr.IsUnsupported(err) && !v.restricted && v.mask == nil { // LanceDB's engine knows nothing of rules
		unsupported := err
		if condition, err = expr.Compile(v.table, "", filter, maxDepth); err != nil {
			return nil, unsupported
		}
		if matches, err = lancedb.Match(ctx, v.table, where); matches == nil && err == nil {
			err = unsupported
		}
	}
	if err != nil {
		return nil, err
	}
	narrow := v.narrowed(condition)
	if narrow.wider = v; matches != nil {
		narrow.mask, narrow.key = matches, fmt.Sprintf("%s engine %q", narrow.key, where)
	}
	return narrow, nil
}

func (v *View) narrowed(condition *expr.Condition) *View {
	narrow := &View{
		Snapshot: v.Snapshot, table: v.table, tx: v.tx, mask: v.mask, key: v.key,
		restricted: v.restricted, hidesColumns: v.hidesColumns, allowed: v.allowed,
	}
	narrow.terms = append(append(narrow.terms, v.terms...), condition.Conjuncts()...)
	if condition != nil {
		narrow.key += fmt.Sprintf("%q", condition.Key())
	}
	return narrow
}

func (v *View) isWholeTable() bool { return v.mask == nil && len(v.terms) == 0 }

// needsNoScan is true of a view that Where has added nothing to.
func (v *View) needsNoScan() bool { return v.mask == v.allowed && len(v.terms) == 0 }

// scanning counts a scan of the view, plans it, and runs job on the rows that are left to look at.
func scanning[T any](ctx context.Context, v *View, job func(scan.Selection) (T, error)) (T, error) {
	return asScan(ctx, v, func() (result T, err error) {
		rows, err := v.plan(ctx)
		if err != nil {
			return result, err
		}
		return job(rows)
	})
}

// asScan counts a scan of the view, and runs a job that plans it by itself.
func asScan[T any](ctx context.Context, v *View, job func() (T, error)) (result T, err error) {
	if v.wider == nil {
		v.tx.scans.Add(1)
	} else {
		v.counted.Do(func() { v.tx.scans.Add(1) })
	}
	if err := v.tx.Err(); err != nil {
		return result, err
	}
	return InScanSlot(ctx, v.tx, job)
}

// Count is the number of rows.
func (v *View) Count(ctx context.Context) (int64, error) {
	if v.needsNoScan() {
		return v.RowCount(), nil
	}
	return scanning(ctx, v, func(rows scan.Selection) (int64, error) { return rows.Count(ctx) })
}

// Statistics describes the values of a column.
func (v *View) Statistics(ctx context.Context, column *lance.Column) (*aggregate.Summary, error) {
	return scanning(ctx, v, func(rows scan.Selection) (*aggregate.Summary, error) {
		return v.tx.config.Statistics.Describe(ctx, aggregate.Key{Snapshot: v.Snapshot, Rows: v.key}, rows, column)
	})
}
