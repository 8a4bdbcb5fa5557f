package scan

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

const (
	defaultTakeBytes   = 4 << 20
	firstTakeRows      = 32
	firstFixedTakeRows = 512
	maxTakeRows        = 512 << 10
	// takeGrowth bounds how much larger than the last a take may be, in rows, and than its target, in bytes.
	takeGrowth = 8
)

// Taker takes any number of rows in parts of bounded size. Nothing says how wide rows are until some are read,
// so each part sizes the next. It is for one goroutine.
type Taker struct {
	Table   *lance.Table
	Columns []*lance.Column
	// TargetBytes is what a part aims for. Zero is 4 MiB.
	TargetBytes int64
	// FirstRows is the least that the first part tries to take.
	FirstRows int

	partRows int
	rowBytes int64 // of the last part
}

// PartRows is the most rows that Next will take.
func (t *Taker) PartRows() int {
	if t.partRows == 0 {
		return max(t.FirstRows, t.firstPartRows())
	}
	return t.partRows
}

// firstPartRows is larger if the columns' types fix their widths, which saves round trips to a bucket.
func (t *Taker) firstPartRows() int {
	bits := int64(1)
	for _, column := range t.Columns {
		cell, count := column.Type, int64(1)
		if list, ok := cell.(*arrow.FixedSizeListType); ok {
			cell, count = list.Elem(), int64(list.Len())
		}
		fixed, ok := cell.(arrow.FixedWidthDataType)
		if !ok || column.ListDepth > 0 || cell.ID() == arrow.DICTIONARY {
			return firstTakeRows
		}
		bits += count * int64(fixed.BitWidth())
	}
	return int(max(1, min(8*cmp.Or(t.TargetBytes, defaultTakeBytes)/bits, firstFixedTakeRows)))
}

// Next takes the first few of offsets, at least one, and returns how many. Their memory is released when visit returns.
func (t *Taker) Next(ctx context.Context, offsets []uint64, visit func(arrow.RecordBatch) error) (int, error) {
	target := cmp.Or(t.TargetBytes, defaultTakeBytes)
	ctx, release := cost.Scope(ctx)
	defer release()
	for {
		rows, limited := min(t.PartRows(), len(offsets)), ctx
		if rows > 1 {
			limited = lance.WithMeter(ctx, &quota{ctx: ctx, Meter: lance.MeterOf(ctx), limit: takeGrowth * target})
		}
		record, err := t.Table.Take(limited, lance.Offsets(offsets[:rows]...), t.Columns...)
		if err != nil && rows > 1 && errcode.Of(err) == errcode.LimitExceeded {
			release()
			t.partRows = max(1, rows/takeGrowth)
			continue
		}
		if err != nil {
			return 0, err
		}
		cost.ScannedRows(ctx, int64(rows))
		var bytes int64
		for _, column := range record.Columns() {
			bytes += int64(column.Data().SizeInBytes())
		}
		t.rowBytes = bytes/int64(rows) + 1
		t.partRows = int(max(1, min(int64(t.PartRows())*takeGrowth, target/t.rowBytes, maxTakeRows)))
		return rows, visit(record)
	}
}

// quota stops a take whose rows turn out far wider than those before them.
type quota struct {
	lance.Meter
	ctx   context.Context // whose meter that is
	limit int64
	used  atomic.Int64
}

func (q *quota) Reserve(bytes int64) error {
	if q.used.Add(bytes) > q.limit {
		q.used.Add(-bytes)
		return lance.ErrTooLarge
	}
	return q.Meter.Reserve(bytes)
}

func (q *quota) Release(bytes int64) {
	q.used.Add(-bytes)
	cost.Release(q.ctx, bytes)
}
