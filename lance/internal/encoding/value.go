package encoding

import (
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// ValueCodec decodes values that were compressed one at a time, as in a full-zip page.
type ValueCodec interface {
	AppendValue(out *builder.Array, value []byte) error
}

// NewValueCodec builds the codec that a page's metadata describes.
func NewValueCodec(description *pb.Codec) (ValueCodec, error) {
	switch kind := description.GetKind().(type) {
	case *pb.Codec_Flat_:
		return plainValue{}, nil
	case *pb.Codec_Variable_:
		return variable{}, nil
	case *pb.Codec_Constant_:
		return constant{kind.Constant.GetValue()}, nil
	case *pb.Codec_FixedSizeList_:
		list, err := newFixedList(kind.FixedSizeList)
		if err == nil && list.isPlain() {
			return plainValue{}, nil
		}
		return list, err
	case *pb.Codec_Fsst_:
		if kind.Fsst.GetValues().GetVariable() == nil {
			return nil, misplaced(kind.Fsst.GetValues(), "FSST codes")
		}
		return NewFSST(kind.Fsst.GetSymbolTable())
	case *pb.Codec_General_:
		compression, err := compressionOf(kind.General)
		if err != nil {
			return nil, err
		}
		inner, err := NewValueCodec(kind.General.GetValues())
		return generalValue{compression, inner}, err
	case *pb.Codec_PackedStruct_:
		return newPackedStruct(kind.PackedStruct)
	case *pb.Codec_VariablePackedStruct_:
		return newVariableStruct(kind.VariablePackedStruct)
	}
	return nil, misplaced(description, "single values")
}

// IsPlain reports whether a codec's values are stored exactly as they are held in memory.
func IsPlain(codec ValueCodec) bool { return codec == ValueCodec(plainValue{}) }

// IsVerbatim reports whether the values of a Codec or a ValueCodec are strings that lie in the file
// as they are.
func IsVerbatim(codec any) bool {
	_, ok := codec.(variable)
	return ok
}

// Expansion guesses how many times larger the values of a Codec or a ValueCodec become.
func Expansion(codec any) float64 {
	switch codec.(type) {
	case fsst, *symbolTable:
		return FSSTExpansion
	case general, generalValue:
		return 4
	}
	return 1
}

// FSSTExpansion is a little more than FSST usually saves on text.
const FSSTExpansion = 2.25

type plainValue struct{}

func (plainValue) AppendValue(out *builder.Array, value []byte) error {
	room, err := out.Extend(1, len(value))
	copy(room, value)
	return err
}

// packedStruct is rows of fixed-width fields, each row's fields side by side.
type packedStruct struct {
	widths []int
	stride int
}

func newPackedStruct(description *pb.Codec_PackedStruct) (packedStruct, error) {
	var p packedStruct
	if description.GetValues().GetFlat() == nil {
		return p, misplaced(description.GetValues(), "the rows of a packed struct")
	}
	for _, bits := range description.GetFieldBits() {
		if bits%8 != 0 || bits > maxBits-8*uint64(p.stride) {
			return p, fault.Unsupported("a packed struct field of %d bits is not supported", bits)
		}
		p.widths, p.stride = append(p.widths, int(bits/8)), p.stride+int(bits/8)
	}
	return p, nil
}

func (packedStruct) Width() int { return 0 }

func (p packedStruct) Append(out *builder.Array, block Block, spans []builder.Span) error {
	data, err := block.only(block.Count * p.stride)
	for i := 0; i < len(spans) && err == nil; i++ {
		err = AppendPackedRows(out, p.widths, data[int(spans[i].Start)*p.stride:], spans[i].Len())
	}
	return err
}

func (p packedStruct) AppendValue(out *builder.Array, value []byte) error {
	return AppendPackedRows(out, p.widths, value, 1)
}

func requireFields(out *builder.Array, count int) error {
	if out.Field.Kind != schema.Struct || len(out.Children) != count {
		return fault.Corrupt("it holds a packed struct of %d fields for the type %s", count, out.Field.Read.Type)
	}
	return nil
}

// AppendPackedRows appends n rows of a struct whose fields have the given widths.
func AppendPackedRows(out *builder.Array, widths []int, rows []byte, n int) error {
	if err := requireFields(out, len(widths)); err != nil {
		return err
	}
	stride := 0
	for _, width := range widths {
		stride += width
	}
	if len(rows) < n*stride {
		return errTruncated
	}
	for field, width := range widths {
		room, err := out.Children[field].Extend(n, width)
		if err != nil {
			return err
		}
		for row := range n {
			copy(room[row*width:][:width], rows[row*stride:])
		}
		rows = rows[min(width, len(rows)):]
	}
	return out.AddStructs(n)
}

// variableStruct is one row of a packed struct: each field in turn, a variable-width one after its length.
type variableStruct []structMember

type structMember struct {
	codec ValueCodec
	// Just one of these is set.
	width, lengthWidth int
}

func newVariableStruct(description *pb.Codec_VariablePackedStruct) (ValueCodec, error) {
	members := make(variableStruct, len(description.GetFields()))
	for i, field := range description.GetFields() {
		var err error
		if members[i].codec, err = NewValueCodec(field.GetValue()); err != nil {
			return nil, err
		}
		if bits := field.GetBitsPerLength(); bits != 0 {
			if members[i].lengthWidth, err = bitsToWord(bits); err != nil {
				return nil, err
			}
		}
		if bits := field.GetBitsPerValue(); bits%8 != 0 || bits > maxBits {
			return nil, fault.Unsupported("a packed struct field of %d bits is not supported", bits)
		}
		members[i].width = int(field.GetBitsPerValue() / 8)
	}
	return &members, nil
}

func (s *variableStruct) AppendValue(out *builder.Array, row []byte) error {
	if err := requireFields(out, len(*s)); err != nil {
		return err
	}
	for i, member := range *s {
		size := uint64(member.width)
		if member.lengthWidth > 0 {
			if len(row) < member.lengthWidth {
				return errTruncated
			}
			size, row = Word(row, 0, member.lengthWidth), row[member.lengthWidth:]
		}
		if size > uint64(len(row)) {
			return errTruncated
		}
		if err := member.codec.AppendValue(&out.Children[i], row[:size]); err != nil {
			return err
		}
		row = row[size:]
	}
	if len(row) > 0 {
		return fault.Corrupt("a packed struct's row is longer than its fields")
	}
	return out.AddStructs(1)
}
