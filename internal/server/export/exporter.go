package export

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// limits bound an export's memory, and its reader's.
type limits struct {
	batchRows int
	// batchBlobs bounds the blobs of a batch, and batchBlobBytes their payloads, unless it is one row.
	batchBlobs     int
	batchBlobBytes int64
	// takeBytes is what one read of chosen rows aims for. It is refused, and halved, at four times that.
	takeBytes int64
}

var defaultLimits = limits{batchRows: 16 << 10, batchBlobs: 32 << 10, batchBlobBytes: 16 << 20, takeBytes: 32 << 20}

const firstTakeRows, takeGrowth, maxTakeRows = 64, 8, 512 << 10

// exporter writes one job.
type exporter struct {
	*job
	limits limits
	out    *stream
	// takeRows is the size of the next take.
	takeRows int
	// A blob's URL is claim, completed, signed and put under baseURL.
	signer  *signing.Signer
	claim   signing.BlobClaim
	baseURL string
}

// run writes nothing until its first batch is ready, so that most failures can still be an HTTP status.
func (e *exporter) run(ctx context.Context) error {
	columns := e.columns
	if e.blobs == URLs && slices.ContainsFunc(e.fields, func(f *field) bool { return f.hasBlob }) {
		columns = append(slices.Clip(columns), lance.RowAddress)
	}
	var err error
	switch {
	case e.limit == 0:
	case e.condition == nil && len(e.order) == 0:
		err = e.writeScanned(ctx, columns)
	default:
		err = e.writeChosen(ctx, columns)
	}
	if err != nil {
		return err
	}
	if err := e.start(); err != nil {
		return err
	}
	return e.out.finish()
}

func (e *exporter) start() error {
	if e.out.started {
		return nil
	}
	return e.out.writeSchema(e.schema())
}

func (e *exporter) writeScanned(ctx context.Context, columns []*lance.Column) error {
	for record, err := range e.table.Scan(ctx, lance.ScanOptions{Columns: columns, Limit: max(e.limit, 0), BatchRows: e.limits.batchRows}) {
		if err != nil {
			return err
		}
		if err := e.writeRows(ctx, record, 0, int(record.NumRows())); err != nil {
			return err
		}
	}
	return nil
}

// writeChosen takes the rows that a condition or an order picks.
func (e *exporter) writeChosen(ctx context.Context, columns []*lance.Column) error {
	var pending []uint64
	// A take of scattered rows decodes a whole chunk for each, so sorted rows wait until they fill one.
	drain := func(all bool) error {
		rest := pending
		for len(rest) >= e.takeRows || all && len(rest) > 0 {
			written, err := e.writeTaken(ctx, rest[:min(e.takeRows, len(rest))], columns)
			if err != nil {
				return err
			}
			rest = rest[written:]
		}
		pending = pending[:copy(pending, rest)]
		return nil
	}
	e.takeRows = firstTakeRows
	for offsets, err := range query.Stream(ctx, e.table, e.condition, e.order, e.limit) {
		if err != nil {
			return err
		}
		pending = append(pending, offsets...)
		if err := drain(len(e.order) == 0); err != nil {
			return err
		}
	}
	return drain(true)
}

// writeTaken writes all the rows, or none if they are too large together. Nothing says how wide rows are
// until some are read, so it also sizes the next take.
func (e *exporter) writeTaken(ctx context.Context, offsets []uint64, columns []*lance.Column) (written int, err error) {
	rows := len(offsets)
	record, err := e.take(ctx, offsets, columns)
	if rows > 1 && errors.Is(err, lance.ErrTooLarge) {
		e.takeRows = rows / 2
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	rowBytes := sizeOf(record)/int64(rows) + 1
	e.takeRows = max(1, min(e.takeRows*takeGrowth, int(e.limits.takeBytes/rowBytes), maxTakeRows))
	return rows, e.writeRows(ctx, record, 0, rows)
}

func sizeOf(record arrow.RecordBatch) (bytes int64) {
	for _, column := range record.Columns() {
		bytes += int64(column.Data().SizeInBytes())
	}
	return bytes
}

func (e *exporter) take(ctx context.Context, offsets []uint64, columns []*lance.Column) (arrow.RecordBatch, error) {
	if len(offsets) > 1 {
		ctx = lance.WithMeter(ctx, &allowance{Meter: lance.MeterOf(ctx), limit: 4 * e.limits.takeBytes})
	}
	return e.table.Take(ctx, lance.Offsets(offsets...), columns...)
}

// allowance stops a take whose rows turn out far wider than those before them.
type allowance struct {
	lance.Meter
	limit int64
	used  atomic.Int64
}

func (a *allowance) Reserve(bytes int64) error {
	if a.used.Add(bytes) > a.limit {
		return lance.ErrTooLarge
	}
	return nil
}

// writeRows writes the rows from start up to end as one batch, or as several if they pass a limit.
func (e *exporter) writeRows(ctx context.Context, record arrow.RecordBatch, start, end int) error {
	if err := ctx.Err(); err != nil || start == end {
		return err
	}
	rows := end - start
	if rows > e.limits.batchRows {
		return e.writeParts(ctx, record, start, end, e.limits.batchRows)
	}
	b, err := e.layOut(ctx, record, start, rows)
	switch {
	case rows > 1 && (errors.Is(err, errDictionaryFull) || errors.Is(err, errTooManyBlobs)):
		return e.writeParts(ctx, record, start, end, (rows+1)/2)
	case err != nil:
		return err
	case rows > 1 && b.blobBytes > e.limits.batchBlobBytes:
		parts := b.blobBytes/e.limits.batchBlobBytes + 1
		return e.writeParts(ctx, record, start, end, max(1, int(int64(rows)/parts)))
	}
	if err := e.start(); err != nil {
		return err
	}
	for _, m := range append(b.dictionaries, &b.record) {
		if err := e.out.write(m); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) writeParts(ctx context.Context, record arrow.RecordBatch, start, end, rows int) error {
	for ; start < end; start += rows {
		if err := e.writeRows(ctx, record, start, min(start+rows, end)); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) layOut(ctx context.Context, record arrow.RecordBatch, start, rows int) (*batch, error) {
	b := &batch{exporter: e, record: message{rows: rows}}
	var rowStarts []int
	if int(record.NumCols()) > len(e.fields) {
		b.addresses = record.Column(len(e.fields)).(*array.Uint64).Uint64Values()[start : start+rows]
		rowStarts = make([]int, rows+1)
		for row := range rowStarts {
			rowStarts[row] = row
		}
	}
	for i, f := range e.fields {
		err := b.add(ctx, f, partOf(record.Column(i).Data(), start, rows), rowStarts)
		if errors.Is(err, errDictionaryFull) {
			return nil, fmt.Errorf("table %q, column %q: %w", e.claim.Table, f.Name, err)
		}
		if err != nil {
			return nil, err
		}
	}
	return b, nil
}
