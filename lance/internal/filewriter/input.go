package filewriter

import (
	"context"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// input is the buffers of one array of a batch. Their sizes and offsets have been checked, since a
// batch may come from the network.
type input struct {
	field *field
	array arrow.Array
	// validity is nil without nulls. It and data start offset values before the array.
	validity, data []byte
	offset         int
	// One of these has the array's own offsets, if it is of lists, strings or binary.
	offsets32 []int32
	offsets64 []int64
	// children follow field.children.
	children []*input
	// members are the items of a vector, or the fields of a Blob v2 that is given as a struct.
	members []*input
	spilled bool
}

// bind checks a whole batch, so that a refusal leaves nothing of it written. Errors count rows from firstRow.
func (s *Schema) bind(ctx context.Context, batch arrow.RecordBatch, spilled bool, firstRow int64) ([]*input, error) {
	if err := matchFields(s.fields, batch.Schema().Fields(), "", spilled); err != nil {
		return nil, err
	}
	inputs, rows := make([]*input, len(s.fields)), int(batch.NumRows())
	for i, f := range s.fields {
		in, err := bindField(f, batch.Column(batch.Schema().FieldIndices(f.Name)[0]), rows, spilled)
		if err != nil {
			return nil, err
		}
		for row := range rows {
			if row%rowsPerContextCheck == 0 && ctx.Err() != nil {
				return nil, ctx.Err()
			}
			if bad, err := in.check(row, s.version); err != nil {
				return nil, fault.New(fault.ErrInvalid, "column %q, row %d: %v", bad.path, firstRow+int64(row), err)
			}
		}
		inputs[i] = in
	}
	return inputs, nil
}

// bindField takes an array whose type matches, of which length values are needed.
func bindField(f *field, values arrow.Array, length int, spilled bool) (*input, error) {
	in, err := bindBuffers(f, values, length)
	if err != nil {
		return nil, err
	}
	in.spilled = spilled
	switch values := in.array.(type) {
	case *array.FixedSizeList:
		items, err := bindBuffers(f, values.ListValues(), (in.offset+values.Len())*f.Dimension)
		in.members = []*input{items}
		return in, err
	case array.ListLike:
		items, err := bindField(f.children[0], values.ListValues(), in.lastOffset(), spilled)
		in.children = []*input{items}
		return in, err
	case *array.Struct:
		for i := 0; f.Blob == schema.BlobV2 && i < values.NumField(); i++ {
			member, err := bindBuffers(f, values.Field(i), values.Len())
			if err != nil {
				return nil, err
			}
			in.members = append(in.members, member)
		}
		for _, child := range f.children {
			at, _ := values.DataType().(*arrow.StructType).FieldIdx(child.Name)
			bound, err := bindField(child, values.Field(at), values.Len(), spilled)
			if err != nil {
				return nil, err
			}
			in.children = append(in.children, bound)
		}
	}
	return in, nil
}

func bindBuffers(f *field, values arrow.Array, length int) (*input, error) {
	if extension, ok := values.(array.ExtensionArray); ok {
		values = extension.Storage()
	}
	in := &input{field: f, array: values, offset: values.Data().Offset()}
	buffer := func(i int) []byte {
		if buffers := values.Data().Buffers(); i < len(buffers) && buffers[i] != nil {
			return buffers[i].Bytes()
		}
		return nil
	}
	end := in.offset + values.Len()
	ok := length >= 0 && values.Len() >= length && in.offset >= 0 && end >= 0
	if ok && values.Len() == 0 {
		return in, nil
	}
	if len(buffer(0)) > 0 && values.Data().NullN() != 0 {
		in.validity = buffer(0)
		ok = ok && len(in.validity) > (end-1)/8
	}
	switch t := values.DataType().(type) {
	case arrow.FixedWidthDataType:
		in.data = buffer(1)
		ok = ok && 8*len(in.data)/max(t.BitWidth(), 1) >= end
	case arrow.OffsetsDataType:
		if t.Layout().Buffers[1].ByteWidth == 8 {
			in.offsets64, ok = ascending(arrow.GetData[int64](buffer(1)), in.offset, end, ok)
		} else {
			in.offsets32, ok = ascending(arrow.GetData[int32](buffer(1)), in.offset, end, ok)
		}
		if _, isList := t.(arrow.ListLikeType); !isList {
			in.data = buffer(2)
			ok = ok && in.lastOffset() <= len(in.data)
		}
	}
	if !ok {
		return nil, invalid(f.path, "the Arrow array is malformed: its buffers are too short, or its offsets out of order")
	}
	return in, nil
}

// ascending returns the offsets of the values from start to end, and whether they and all before are sound.
func ascending[T int32 | int64](offsets []T, start, end int, soundSoFar bool) ([]T, bool) {
	if !soundSoFar || len(offsets) <= end {
		return nil, false
	}
	var previous T
	for _, offset := range offsets[start : end+1] {
		if offset < previous {
			return nil, false
		}
		previous = offset
	}
	return offsets[start : end+1], true
}

func (in *input) isNull(i int) bool {
	return in.validity != nil && bitutil.BitIsNotSet(in.validity, in.offset+i)
}

// extent returns where a list's items, or a string's bytes, start and end.
func (in *input) extent(i int) (start, end int) {
	if in.offsets32 != nil {
		return int(in.offsets32[i]), int(in.offsets32[i+1])
	}
	return int(in.offsets64[i]), int(in.offsets64[i+1])
}

func (in *input) lastOffset() int {
	if in.array.Len() == 0 {
		return 0
	}
	_, end := in.extent(in.array.Len() - 1)
	return end
}

func (in *input) bytes(i int) []byte {
	start, end := in.extent(i)
	return in.data[start:end]
}

// fixed returns count values of width bytes each, from value i.
func (in *input) fixed(i, count, width int) []byte {
	return in.data[(in.offset+i)*width:][:count*width]
}

// lacksValue is isNull, and also true of a Blob v2 struct that has no data, which Lance stores as a null.
func (in *input) lacksValue(i int) bool {
	return in.isNull(i) || in.field.Blob == schema.BlobV2 && in.members != nil && !in.spilled && in.members[0].isNull(i)
}

// payload returns the bytes of a blob of either encoding.
func (in *input) payload(i int) []byte {
	if in.members != nil {
		return in.members[0].bytes(i)
	}
	return in.bytes(i)
}

var (
	errNull       = errors.New("it is null, and the field is not nullable")
	errNullStruct = errors.New("file format 2.0 cannot store a null struct; make its fields null, or use format 2.1 or later")
	errURI        = errors.New("a blob must be given as bytes, and not as a URI or a range")
	errText       = errors.New("the string is not UTF-8")
)

// check looks at value i and all that it contains, and returns the field at fault. What a null hides is not looked at.
func (in *input) check(i int, v Version) (*field, error) {
	f := in.field
	if f.Blob == schema.BlobV2 && in.members != nil && !in.isNull(i) {
		if err := in.checkBlob(i); err != nil {
			return f, err
		}
	}
	switch {
	case in.lacksValue(i):
		if !f.Declared.Nullable {
			return f, errNull
		}
		if v == v20 && f.Kind == schema.Struct && f.Blob == schema.NotBlob {
			return f, errNullStruct
		}
	case f.Kind == schema.Bytes:
		value := in.bytes(i)
		if len(value) > math.MaxInt32 {
			return f, fmt.Errorf("a value of %d bytes is too large for an ordinary column; use a blob", len(value))
		}
		if isText(f.Declared.Type) && !utf8.Valid(value) {
			return f, errText
		}
	case f.Kind == schema.List:
		for item, end := in.extent(i); item < end; item++ {
			if bad, err := in.children[0].check(item, v); err != nil {
				return bad, err
			}
		}
	default:
		for _, child := range in.children {
			if bad, err := child.check(i, v); err != nil {
				return bad, err
			}
		}
	}
	return nil, nil
}

func (in *input) checkBlob(i int) error {
	if in.spilled {
		return in.spilledDescriptor(i).check()
	}
	for _, member := range in.members[1:] {
		if member.array.DataType().ID() != arrow.NULL && !member.isNull(i) {
			return errURI
		}
	}
	return nil
}
