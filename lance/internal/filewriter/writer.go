// Package filewriter writes Arrow batches as one Lance data file of format 2.0, 2.1 or 2.2, and as
// its side files. It compresses nothing, so any row can be read without its neighbours. Package
// datafile draws the layouts.
package filewriter

import (
	"bufio"
	"cmp"
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

const (
	// The columns of a file share pendingBytes for the pages that they are filling. A page ends with
	// the row that takes it past its share.
	pendingBytes, minPageSize = 16 << 20, 16 << 10

	rowsPerContextCheck = 4096
)

// Options are a Writer's settings.
type Options struct {
	// Meter is told of the Writer's memory, if it is a lance.ReleasingMeter.
	Meter any
	// Sides takes the Blob v2 payloads that are too large for the data file. WriteSpilled needs none.
	Sides *SideFiles
}

// Writer streams one data file. A batch that is refused as invalid leaves it as it was, and any other
// error ends it. It is not safe for concurrent use.
type Writer struct {
	ctx      context.Context
	schema   *Schema
	sides    *SideFiles
	memory   *builder.Reservation
	out      output
	pageSize int
	rows     int64

	// encoders has those of each top-level field.
	encoders [][]encoder
	columns  []*column
}

// encoder turns rows of a top-level field into the pages of one or more columns.
type encoder interface {
	appendRow(in *input, row int) error
	// isFull says that the rows so far are enough for a page.
	isFull() bool
	// pending is the bytes that wait for flush.
	pending() int
	flush() error
}

// column is the metadata of one column.
type column struct {
	field *field
	pages []*pb.ColumnMetadata_Page
}

// NewWriter writes nothing yet. The caller must call Close or Abort.
func NewWriter(ctx context.Context, out io.Writer, s *Schema, options Options) *Writer {
	w := &Writer{
		ctx: ctx, schema: s, sides: options.Sides, memory: builder.NewReservation(options.Meter),
		pageSize: min(max(pendingBytes/s.leaves, minPageSize), int(threshold.WrittenPage)),
	}
	w.out.err = w.memory.Use(outputBuffer)
	w.out.buffered = bufio.NewWriterSize(cancellable{ctx, out}, outputBuffer)
	for _, f := range s.fields {
		if s.version == v20 {
			w.encoders = append(w.encoders, []encoder{newArrayEncoder(w, f)})
		} else {
			w.encoders = append(w.encoders, newLeafEncoders(w, f, nil, nil))
		}
	}
	return w
}

func (w *Writer) addColumn(f *field) *column {
	c := &column{field: f}
	w.columns = append(w.columns, c)
	return c
}

// addPage keeps a page's metadata until the end of the file.
func (w *Writer) addPage(c *column, page *pb.ColumnMetadata_Page) error {
	const pageMetadata = 600 // about what the messages take
	c.pages = append(c.pages, page)
	return cmp.Or(w.out.err, w.memory.Use(pageMetadata))
}

// Rows is the number of rows so far.
func (w *Writer) Rows() int64 { return w.rows }

// Size is about how large the file would be if it were closed now, without its side files.
func (w *Writer) Size() int64 {
	size := w.out.offset
	for _, encoders := range w.encoders {
		for _, e := range encoders {
			size += int64(e.pending())
		}
	}
	return size
}

// Write appends a batch, and keeps no reference to it.
func (w *Writer) Write(batch arrow.RecordBatch) error { return w.write(batch, false) }

// WriteSpilled appends a batch that Schema.Spill returned, whose side files must be this file's.
func (w *Writer) WriteSpilled(batch arrow.RecordBatch) error { return w.write(batch, true) }

func (w *Writer) write(batch arrow.RecordBatch, spilled bool) error {
	if w.out.err != nil {
		return w.out.err
	}
	inputs, err := w.schema.bind(w.ctx, batch, spilled, w.rows)
	if err != nil {
		return err
	}
	for i, in := range inputs {
		for _, e := range w.encoders[i] {
			if err := w.appendRows(e, in, int(batch.NumRows())); err != nil {
				w.out.err = err
				return err
			}
		}
	}
	w.rows += batch.NumRows()
	return nil
}

func (w *Writer) appendRows(e encoder, in *input, rows int) error {
	for row := range rows {
		if row%rowsPerContextCheck == 0 && w.ctx.Err() != nil {
			return w.ctx.Err()
		}
		err := e.appendRow(in, row)
		if err == nil && e.isFull() {
			err = e.flush()
		}
		if err != nil {
			return err
		}
		if w.out.err != nil {
			return w.out.err
		}
	}
	return nil
}

var errEnded = fault.New(fault.ErrInvalid, "the data file has been closed")

// Abort releases the Writer's memory, and leaves the file unfinished. It may follow Close.
func (w *Writer) Abort() {
	w.out.err, w.encoders, w.columns = cmp.Or(w.out.err, errEnded), nil, nil
	w.memory.Release()
}

// Close finishes the file, and returns its entry for a manifest without the path. It closes neither
// the destination nor the side files.
func (w *Writer) Close() (*pb.DataFile, error) {
	defer w.Abort()
	for _, encoders := range w.encoders {
		for _, e := range encoders {
			if w.out.err == nil {
				w.out.err = e.flush()
			}
		}
	}
	if w.out.err != nil {
		return nil, w.out.err
	}
	w.writeMetadata()
	if w.out.err == nil {
		w.out.err = w.out.buffered.Flush()
	}
	if w.out.err != nil {
		return nil, w.out.err
	}
	file := &pb.DataFile{MajorVersion: w.schema.version.Major, MinorVersion: w.schema.version.Minor, Size: uint64(w.out.offset)}
	for i, c := range w.columns {
		file.FieldIds, file.ColumnIndices = append(file.FieldIds, c.field.ID), append(file.ColumnIndices, int32(i))
	}
	return file, nil
}

// writeMetadata writes all that follows the pages.
func (w *Writer) writeMetadata() {
	out := &w.out
	out.align(bufferAlignment)
	// starts has the position of the schema, then that of each column's metadata, and then their end.
	starts := []int64{out.offset}
	out.write(out.marshal(&pb.FileDescriptor{Schema: &pb.FileDescriptor_Schema{Fields: w.schema.stored}, Rows: uint64(w.rows)}))
	for _, c := range w.columns {
		starts = append(starts, out.offset)
		encoding := &pb.ColumnEncoding{Values: &pb.ColumnEncoding_Values{}}
		if c.field.Blob == schema.BlobLegacy && w.schema.version == v20 {
			encoding = &pb.ColumnEncoding{Blob: &pb.ColumnEncoding_Blob{Descriptors: encoding}}
		}
		out.write(out.marshal(&pb.ColumnMetadata{Encoding: out.slot("/lance.encodings.ColumnEncoding", encoding), Pages: c.pages}))
	}
	starts = append(starts, out.offset)
	list := func(first, end int) (table int64) {
		table = out.offset
		for i := first; i < end; i++ {
			out.word(uint64(starts[i]), 8)
			out.word(uint64(starts[i+1]-starts[i]), 8)
		}
		return table
	}
	columnTable := list(1, len(starts)-1)
	globalTable := list(0, 1)

	version := w.schema.version.inFooter()
	out.word(uint64(starts[1]), 8)
	out.word(uint64(columnTable), 8)
	out.word(uint64(globalTable), 8)
	out.word(1, 4)
	out.word(uint64(len(w.columns)), 4)
	out.word(uint64(version.Major), 2)
	out.word(uint64(version.Minor), 2)
	out.write([]byte("LANC"))
}
