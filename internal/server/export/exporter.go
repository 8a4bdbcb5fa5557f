// Package export streams the rows of a table as Arrow IPC, CSV or JSON Lines.
package export

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/query"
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

// Output is sent a buffer at a time. Payloads are read straight into it, and small sends would cost both ends
// a third more.
const bufferBytes, payloadBufferBytes = 64 << 10, 512 << 10

// encoder writes rows in one format.
type encoder interface {
	write(ctx context.Context, record arrow.RecordBatch) error
	// finish ends a complete file.
	finish() error
	// abandon ends a file so that a reader of the format refuses it.
	abandon(reason string)
}

// formats has what differs between the kinds of file.
var formats = map[query.ExportFormat]struct {
	contentType, extension string
	newEncoder             func(ctx context.Context, e *exporter, to io.Writer) encoder
}{
	query.Arrow:     {"application/vnd.apache.arrow.stream", "arrows", newArrowEncoder},
	query.CSV:       {"text/csv; charset=utf-8; header=present", "csv", newCSVEncoder},
	query.JSONLines: {"application/x-ndjson", "jsonl", newJSONEncoder},
}

// exporter is one export, whatever its format.
type exporter struct {
	*query.Export
	snapshot catalog.Snapshot
	// table is where blobs are read from.
	table    *lance.Table
	metadata map[string]string
	// fields says how each of the columns is written.
	fields []*field
	limits batchLimits
	links  linker
}

func (e *exporter) run(ctx context.Context, out encoder) error {
	var extra []*lance.Column
	if slices.ContainsFunc(e.fields, func(f *field) bool { return f.hasLink }) {
		extra = linkColumns
	}
	size := query.BatchSize{ScanRows: e.limits.batchRows, TakeBytes: e.limits.takeBytes}
	write := func(record arrow.RecordBatch) error {
		if extra != nil {
			e.links.setRows(record.Columns()[len(e.fields):])
		}
		return out.write(ctx, record)
	}
	if err := e.Each(ctx, size, write, extra...); err != nil {
		return err
	}
	return out.finish()
}
