package lance

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/datafile"
	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// columnValue is how a blob that is [InColumn] is found. The zero value says that its bytes lie in
// the file as they are, like any other blob's.
type columnValue struct {
	form builder.Form
	// size is the whole value's. The other numbers are the descriptor's.
	position, size int64
	id, file       uint32
	carried        string
}

func (t *Table) columnBlob(b Blob, descriptors *array.Struct, i int, file uint32) (Blob, error) {
	b.Placement, b.Location = InColumn, t.files[file].location
	form := builder.Form(descriptors.Field(schema.DescriptorForm).(*array.Uint8).Value(i))
	switch form {
	case builder.InFile:
		return b, nil
	case builder.Carried:
		b.value = columnValue{form: form, size: b.Size, carried: string(descriptors.Field(schema.DescriptorValue).(*array.Binary).Value(i))}
		if int64(len(b.value.carried)) != b.Size {
			return Blob{}, errNoValue
		}
	case builder.InFrame, builder.InRow:
		b.value = columnValue{form: form, position: b.Offset, size: b.Size, id: b.ID, file: file}
	default:
		return Blob{}, errNoValue
	}
	b.Offset, b.ID = 0, 0
	return b, nil
}

var errNoValue = fault.New(ErrInvalid, "the blob is no part of a value of this table")

// needsDecoding says that the bytes do not lie in a file as they are.
func (b Blob) needsDecoding() bool { return b.value.form != builder.InFile }

func (b Blob) isWithinValue() bool {
	return b.Offset >= 0 && b.Size >= 0 && b.Size <= b.value.size-b.Offset
}

// openValue streams a blob that needs decoding. A stream that is lasting keeps its own hold on a local file.
func (t *Table) openValue(ctx context.Context, b Blob, budget *builder.Budget, lasting bool) (_ io.ReadCloser, err error) {
	defer fault.Recover(&err)
	if !b.isWithinValue() {
		return nil, errNoValue
	}
	switch b.value.form {
	case builder.Carried:
		return io.NopCloser(strings.NewReader(b.value.carried[b.Offset:][:b.Size])), nil
	case builder.InRow:
		parts, err := t.copyFromRow(ctx, []Blob{b}, budget.Reservation.Use)
		if err != nil {
			return nil, err
		}
		return io.NopCloser(bytes.NewReader(parts[0])), nil
	default:
		var stream io.ReadCloser
		err := t.withPayloadFile(ctx, b.Location, func(file *store.File) (err error) {
			frame := encoding.Frame{Offset: b.value.position, Length: int64(b.value.id), Size: b.value.size}
			stream, err = datafile.OpenFrame(ctx, file, frame, store.Range{Offset: b.Offset, Length: b.Size}, budget, lasting)
			return err
		})
		return stream, err
	}
}

// rowKey is the same for the blobs that are decoded with one row of one field.
type rowKey struct{ file, field, row uint32 }

func (v columnValue) rowKey() rowKey { return rowKey{v.file, v.id, uint32(v.position >> 32)} }

// copyFromRow decodes the row that blobs share, and copies out their bytes. charge is told of each copy first.
func (t *Table) copyFromRow(ctx context.Context, blobs []Blob, charge func(int64) error) (parts [][]byte, err error) {
	defer fault.Recover(&err)
	key := blobs[0].value.rowKey()
	var column *Column
	t.walk(func(c *Column) {
		if uint32(c.field.ID) == key.field && c.field.Kind == schema.Bytes {
			column = c
		}
	})
	if column == nil || int(key.file) >= len(t.files) || int64(key.row) >= t.files[key.file].fragment.rows {
		return nil, errNoValue
	}
	budget := t.newScratchBudget(ctx)
	defer budget.Reservation.Release()
	values, err := t.readColumn(ctx, t.files[key.file].fragment, column, builder.AddSpan(nil, int64(key.row), int64(key.row)+1), budget)
	if err != nil {
		return nil, err
	}
	for range column.depth {
		values = &values.Children[0]
	}
	for _, b := range blobs {
		index := int(uint32(b.value.position))
		if index >= values.Len || int64(len(values.Value(index))) != b.value.size {
			return nil, fault.Corrupt("a value does not have the size that its page gave")
		}
		if !b.isWithinValue() {
			return nil, errNoValue
		}
		if err := charge(b.Size); err != nil {
			return nil, err
		}
		parts = append(parts, bytes.Clone(values.Value(index)[b.Offset:][:b.Size]))
	}
	return parts, nil
}

// readRow is read for blobs that are decoded with one row.
func (r *payloadReading) readRow(ctx context.Context, read payloadRead) {
	blobs := make([]Blob, len(read.blobs))
	for at, i := range read.blobs {
		blobs[at] = r.blobs[i]
	}
	parts, err := r.table.copyFromRow(ctx, blobs, r.budget.Charge)
	for at, i := range read.blobs {
		if r.errs[i] = r.table.inBlob(ctx, blobs[at], err); err == nil {
			r.payloads[i] = parts[at]
			r.kept.Add(blobs[at].Size)
		}
	}
}

// valueStream is what OpenBlob returns for a blob that needs decoding.
type valueStream struct {
	inner       io.ReadCloser
	reservation *builder.Reservation
	explain     func(error) error
}

func (t *Table) streamValue(ctx context.Context, b Blob) (io.ReadCloser, error) {
	budget := t.newScratchBudget(ctx)
	explain := func(err error) error { return t.inBlob(ctx, b, err) }
	inner, err := t.openValue(ctx, b, budget, true)
	if err != nil {
		budget.Reservation.Release()
		return nil, explain(err)
	}
	return &valueStream{inner, budget.Reservation, explain}, nil
}

func (s *valueStream) Read(p []byte) (n int, err error) {
	if s.inner == nil {
		return 0, fs.ErrClosed
	}
	if n, err = s.inner.Read(p); err != nil && err != io.EOF { //nolint:errorlint // A reader returns io.EOF itself.
		err = s.explain(err)
	}
	return n, err
}

func (s *valueStream) Close() (err error) {
	if s.inner != nil {
		err, s.inner = s.inner.Close(), nil
		s.reservation.Release()
	}
	return err
}

// readValue is fetch for a blob that needs decoding.
func (r *payloadReading) readValue(ctx context.Context, b Blob) ([]byte, error) {
	if err := r.budget.Charge(b.Size); err != nil {
		return nil, err
	}
	stream, err := r.table.openValue(ctx, b, r.budget.Scratch(), false)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	data := make([]byte, b.Size)
	_, err = io.ReadFull(stream, data)
	return data, err
}
