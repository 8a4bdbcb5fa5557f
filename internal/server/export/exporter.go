// Package export streams the rows of a table as Arrow IPC, behind a signed URL.
package export

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// batchLimits bound an export's memory, and its reader's.
type batchLimits struct {
	batchRows int
	// batchBlobs bounds the blobs of a batch, and batchBlobBytes their payloads, unless it is one row.
	batchBlobs     int
	batchBlobBytes int64
	// takeBytes is what one read of chosen rows aims for.
	takeBytes int64
}

var defaultLimits = batchLimits{batchRows: 16 << 10, batchBlobs: 32 << 10, batchBlobBytes: 16 << 20, takeBytes: 32 << 20}

// exporter writes one export.
type exporter struct {
	*query.Export
	// table is where blobs are read from.
	table *lance.Table
	// fields says how each of the columns is written.
	fields []*field
	limits batchLimits
	out    *stream
	// A blob's URL is claim, completed, signed and put under baseURL.
	signer  *signing.Signer
	claim   signing.BlobClaim
	baseURL string
}

// run writes nothing until its first batch is ready, so that most failures can still be an HTTP status.
func (e *exporter) run(ctx context.Context) error {
	columns := e.Columns
	if e.Blobs == query.BlobURLs && slices.ContainsFunc(e.fields, func(f *field) bool { return f.hasBlob }) {
		columns = append(slices.Clip(columns), lance.RowAddress)
	}
	err := e.Each(ctx, columns, query.BatchSize{ScanRows: e.limits.batchRows, TakeBytes: e.limits.takeBytes}, func(record arrow.RecordBatch) error {
		return e.writeRows(ctx, record, 0, int(record.NumRows()))
	})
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
