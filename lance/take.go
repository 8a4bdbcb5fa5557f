package lance

import (
	"context"
	"runtime"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
)

// Take returns a row for each key, in the order given and with repeats kept, and an array for each
// column, named by its path. An absent or deleted row is null in every column: select [RowAddress]
// to tell it from a row of nulls.
//
// Columns and fragments are read concurrently from a remote store, so ask for everything in one
// call. One that cannot be read fails the call. The result is ordinary Go memory, and releasing it
// is optional.
func (t *Table) Take(ctx context.Context, keys Keys, columns ...*Column) (_ arrow.RecordBatch, err error) {
	budget := t.newBudget(ctx)
	defer func() {
		if err != nil {
			budget.Reservation.Release()
			err = inTable(t.root, err)
		}
	}()
	defer fault.Recover(&err)
	if err := t.checkColumns(columns); err != nil {
		return nil, err
	}
	groups, err := t.find(ctx, keys, columns)
	if err != nil {
		return nil, err
	}
	plan := planTake(groups, len(keys.values))
	if budget.Carry = threshold.CarriedLocal; t.remote {
		budget.Carry = threshold.CarriedRemote
	}
	budget.Carry = min(budget.Carry, min(threshold.CarriedColumn, budget.Limit/8)/int64(max(plan.keyCount, 1)))

	parts := make([]*builder.Array, len(columns)*len(groups))
	err = fault.InParallel(ctx, len(parts), t.workersFor(plan.spanCount*len(columns)), func(_ context.Context, i int) (err error) {
		column, group := i/len(groups), i%len(groups)
		parts[i], err = t.readColumn(ctx, &t.fragments[groups[group][0].fragment()], columns[column], plan.rows[group], budget)
		return err
	})
	if err != nil {
		return nil, err
	}
	built := make([]*builder.Array, len(columns))
	for i, c := range columns {
		if built[i], err = plan.arrange(parts[i*len(groups):(i+1)*len(groups)], c, budget); err != nil {
			return nil, c.inError(err)
		}
	}
	return newBatch(schemaOf(columns), columns, built, len(keys.values), budget.Reservation)
}

// manyReads is the number of local reads from which a second core repays waking it.
const manyReads = 64

func (t *Table) workersFor(reads int) int {
	if !t.remote && reads >= manyReads {
		return min(runtime.GOMAXPROCS(0), 1+reads/manyReads)
	}
	return t.workers()
}

// takePlan reads each distinct row once, in the order of its fragment, and then puts the rows in the keys' order.
type takePlan struct {
	rows      [][]builder.Span // for each group of hits
	spanCount int
	keyCount  int
	copies    []rowCopy
}

// rowCopy is a run of the result: count rows from start of a group's, or nulls for the group -1.
type rowCopy struct{ group, start, count int }

func planTake(groups [][]hit, keyCount int) takePlan {
	plan := takePlan{rows: make([][]builder.Span, len(groups)), keyCount: keyCount}
	sources := make([]rowCopy, keyCount)
	for i := range sources {
		sources[i] = rowCopy{group: -1, count: 1}
	}
	for g, group := range groups {
		spans, distinct := make([]builder.Span, 0, len(group)), 0
		for i, h := range group {
			if i == 0 || h.place != group[i-1].place {
				spans = builder.AddSpan(spans, int64(h.position()), int64(h.position())+1)
				distinct++
			}
			sources[h.key] = rowCopy{g, distinct - 1, 1}
		}
		plan.rows[g], plan.spanCount = spans, plan.spanCount+len(spans)
	}
	plan.copies = sources[:0]
	for _, source := range sources {
		if n := len(plan.copies); n > 0 {
			if last := &plan.copies[n-1]; last.group == source.group && (source.group < 0 || last.start+last.count == source.start) {
				last.count++
				continue
			}
		}
		plan.copies = append(plan.copies, source)
	}
	return plan
}

func (p takePlan) arrange(parts []*builder.Array, c *Column, budget *builder.Budget) (*builder.Array, error) {
	if len(p.copies) == 1 && len(parts) == 1 {
		return parts[0], nil
	}
	out := builder.New(c.arrayField(), budget)
	err := out.ExpectAll(parts, p.keyCount)
	for i := 0; i < len(p.copies) && err == nil; i++ {
		if run := p.copies[i]; run.group < 0 {
			err = out.AppendNulls(run.count)
		} else {
			err = out.AppendRange(parts[run.group], run.start, run.start+run.count)
		}
	}
	return out, err
}
