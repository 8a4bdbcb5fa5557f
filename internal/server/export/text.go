package export

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/lance"
)

// blobsAhead is how many blobs are found before their rows are written, so that they can be read together.
const blobsAhead = 1024

// textEncoder is what CSV and JSON Lines share: rows one by one, and cells as the API's JSON. A cell is passed on in
// pieces, so that neither a long list nor a blob is ever held whole. It is the cell.Hooks of its own cells.
type textEncoder struct {
	*exporter
	ctx context.Context
	// A failed write is remembered by out, and reported after the row.
	out *bufio.Writer
	// writeRow writes a line, and escape a piece of a cell's JSON.
	writeRow func(record arrow.RecordBatch, row int) error
	escape   func(json []byte)

	scratch  []byte
	reserved cost.Reservation

	// locating is set while rows are walked only to find their blobs, which are queued in the order of their cells.
	locating bool
	linked   []lance.Blob
	payloads *payloadQueue
	// row is the one that is being written.
	row int
}

func newTextEncoder(ctx context.Context, e *exporter, to io.Writer) *textEncoder {
	return &textEncoder{exporter: e, ctx: ctx, out: bufio.NewWriterSize(to, bufferBytes)}
}

func (t *textEncoder) write(ctx context.Context, record arrow.RecordBatch) error {
	t.payloads = newPayloadQueue(ctx, t.table, nil)
	defer t.payloads.release()
	for row, located := 0, 0; row < int(record.NumRows()); row++ {
		var err error
		if row == located {
			if located, err = t.locate(ctx, record, row); err != nil {
				return err
			}
		}
		t.row = row
		if err := t.writeRow(record, row); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (t *textEncoder) finish() error { return t.out.Flush() }

// locate queues the blobs of some rows from start on, and returns where those rows end.
func (t *textEncoder) locate(ctx context.Context, record arrow.RecordBatch, start int) (end int, err error) {
	t.locating = true
	defer func() { t.locating = false }()
	most := min(blobsAhead, t.limits.batchBlobs)
	for end = start; end < int(record.NumRows()) && len(t.linked)+len(t.payloads.blobs) < most; end++ {
		for i, f := range t.fields {
			if !f.hasBlob {
				continue
			}
			if _, err := t.cellJSON(record, i, end); err != nil {
				return 0, err
			}
		}
	}
	if err := measure(ctx, t.table, t.linked, true); err != nil {
		return 0, err
	}
	return end, measure(ctx, t.table, t.payloads.blobs, false)
}

// cellJSON returns what is left of a cell's JSON once its earlier pieces have gone to escape. Only lists, structs
// and blobs have such pieces. The result lasts until the next call.
func (t *textEncoder) cellJSON(record arrow.RecordBatch, column, row int) (_ []byte, err error) {
	if t.scratch, err = cell.AppendJSON(t.scratch[:0], t.Columns[column].Column, record.Column(column), row, t); err != nil {
		return nil, fmt.Errorf("table %q, column %q: %w", t.snapshot.Table, t.Columns[column].Heading, err)
	}
	return t.scratch, nil
}

// passOn writes a piece of a cell, and returns its memory for the next.
func (t *textEncoder) passOn(piece []byte) []byte {
	if !t.locating && len(piece) > 0 {
		t.escape(piece)
	}
	return piece[:0]
}

func (t *textEncoder) Inline(int64) error { return nil }

func (t *textEncoder) Grow(dst []byte, bytes int) ([]byte, error) {
	if dst = t.passOn(dst); bytes > bufferBytes {
		if err := t.reserved.Raise(t.ctx, int64(bytes)); err != nil {
			return dst, err
		}
	}
	return slices.Grow(dst, bytes+len(`""`)), t.ctx.Err()
}

func (t *textEncoder) AppendBlob(dst []byte, column *lance.Column, descriptors arrow.Array, i, element int) ([]byte, error) {
	link := isLink(column, t.Export)
	switch {
	case t.locating:
		blob, err := t.table.Blob(descriptors, i)
		if link {
			t.linked = append(t.linked, blob)
		} else {
			t.payloads.blobs = append(t.payloads.blobs, blob)
		}
		return dst, err
	case !link:
		dst = t.passOn(append(dst, '"'))
		return append(dst, '"'), t.writeBase64(t.out)
	}
	if dst = append(dst, `{"size":`...); t.linked[0].Size < 0 {
		dst = append(dst, "null"...)
	} else {
		dst = strconv.AppendInt(dst, t.linked[0].Size, 10)
	}
	return append(cell.AppendString(append(dst, `,"url":`...), t.nextURL(column, element)), '}'), nil
}

// nextURL takes a blob from the queue of those that become URLs.
func (t *textEncoder) nextURL(column *lance.Column, element int) string {
	blob := t.linked[0]
	t.linked = t.linked[1:]
	return string(t.links.appendURL(nil, column, blob, t.row, element))
}

// writeBase64 takes a blob from the queue of those that become bytes. Base64 needs no escapes in either format.
func (t *textEncoder) writeBase64(to io.Writer) error {
	encoder := base64.NewEncoder(base64.StdEncoding, to)
	if err := t.payloads.writeNext(encoder); err != nil {
		return err
	}
	return encoder.Close()
}
