package export

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance"
)

// arrowEncoder writes an Arrow IPC stream.
type arrowEncoder struct {
	*exporter
	out *stream
}

func newArrowEncoder(ctx context.Context, e *exporter, to io.Writer) encoder {
	size := bufferBytes
	if slices.ContainsFunc(e.fields, func(f *field) bool { return f.hasBlob && !f.hasLink }) {
		size = payloadBufferBytes
	}
	copyTo := func(to io.Writer, blobs []lance.Blob) error { return copyBlobs(ctx, e.table, to, blobs) }
	return &arrowEncoder{e, newStream(bufio.NewWriterSize(to, size), copyTo)}
}

func (e *arrowEncoder) write(ctx context.Context, record arrow.RecordBatch) error {
	return e.writeRows(ctx, record, 0, int(record.NumRows()))
}

func (e *arrowEncoder) finish() error {
	if err := e.start(); err != nil {
		return err
	}
	return e.out.finish()
}

func (e *arrowEncoder) abandon(reason string) { e.out.abandon(reason) }

// start is put off until the first batch is ready, so that most failures can still be an HTTP status.
func (e *arrowEncoder) start() error {
	if e.out.started {
		return nil
	}
	return e.out.writeSchema(e.schema())
}

// writeRows writes the rows from start up to end as one batch, or as several if they pass a limit.
func (e *arrowEncoder) writeRows(ctx context.Context, record arrow.RecordBatch, start, end int) error {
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

func (e *arrowEncoder) writeParts(ctx context.Context, record arrow.RecordBatch, start, end, rows int) error {
	for ; start < end; start += rows {
		if err := e.writeRows(ctx, record, start, min(start+rows, end)); err != nil {
			return err
		}
	}
	return nil
}

func (e *arrowEncoder) layOut(ctx context.Context, record arrow.RecordBatch, start, rows int) (*batch, error) {
	b := &batch{exporter: e.exporter, record: message{rows: rows}, firstRow: start}
	var rowStarts []int
	if e.links.addresses != nil {
		rowStarts = make([]int, rows+1)
		for row := range rowStarts {
			rowStarts[row] = row
		}
	}
	for i, f := range e.fields {
		err := b.add(ctx, f, partOf(record.Column(i).Data(), start, rows), rowStarts)
		if errors.Is(err, errDictionaryFull) {
			return nil, fmt.Errorf("table %q, column %q: %w", e.snapshot.Table, f.Name, err)
		}
		if err != nil {
			return nil, err
		}
	}
	return b, nil
}
