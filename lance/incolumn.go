package lance

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"math"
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

// openValue streams a blob that needs decoding. A stream that is lasting keeps its own hold on a local file.
func (t *Table) openValue(ctx context.Context, b Blob, budget *builder.Budget, lasting bool) (_ io.ReadCloser, err error) {
	defer fault.Recover(&err)
	if b.Offset < 0 || b.Size < 0 || b.Size > b.value.size-b.Offset || int(b.value.file) >= len(t.files) {
		return nil, errNoValue
	}
	switch b.value.form {
	case builder.Carried:
		return io.NopCloser(strings.NewReader(b.value.carried[b.Offset:][:b.Size])), nil
	case builder.InRow:
		return t.openInRow(ctx, b, budget)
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

// openInRow decodes the value's row, and holds the wanted part of the value.
func (t *Table) openInRow(ctx context.Context, b Blob, budget *builder.Budget) (io.ReadCloser, error) {
	var column *Column
	t.walk(func(c *Column) {
		if uint32(c.field.ID) == b.value.id && c.field.Kind == schema.Bytes {
			column = c
		}
	})
	f, row, index := t.files[b.value.file].fragment, b.value.position>>32&math.MaxUint32, int(b.value.position&math.MaxUint32)
	if column == nil || row >= f.rows {
		return nil, errNoValue
	}
	whole := t.newScratchBudget(ctx)
	defer whole.Reservation.Release()
	values, err := t.readColumn(ctx, f, column, builder.AddSpan(nil, row, row+1), whole)
	if err != nil {
		return nil, err
	}
	for range column.depth {
		values = &values.Children[0]
	}
	if index >= values.Len || int64(len(values.Value(index))) != b.value.size {
		return nil, fault.Corrupt("a value does not have the size that its page gave")
	}
	if err := budget.Reservation.Use(b.Size); err != nil {
		return nil, err
	}
	part := bytes.Clone(values.Value(index)[b.Offset:][:b.Size])
	return &heldValue{bytes.NewReader(part), budget.Reservation}, nil
}

type heldValue struct {
	*bytes.Reader
	reservation *builder.Reservation
}

func (v *heldValue) Close() error {
	v.reservation.Free(v.Size())
	v.Reset(nil)
	return nil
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
