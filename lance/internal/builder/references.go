package builder

import (
	"sort"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// A Bytes field that is read ByReference holds, for each value, either the bytes or a Reference and
// no bytes. A layout that knows nothing of references appends the bytes, and so is still right.

// Form is how a value is found again.
type Form uint8

// The forms.
const (
	// InFile is Size bytes at Position in the data file.
	InFile Form = iota
	// Carried is in the descriptor itself.
	Carried
	// InFrame is a Zstandard frame of Length bytes at Position in the data file.
	InFrame
	// InRow has no place of its own, and is decoded with its row.
	InRow
)

// Reference stands for a value that was not read.
type Reference struct {
	Position, Size int64
	Length         uint32
	Form           Form

	index int32
}

const referenceSize = 32

// AppendReference appends a value without its bytes.
func (v *Array) AppendReference(reference Reference) error {
	if err := v.addReference(reference, v.Len); err != nil {
		return err
	}
	return v.AppendEnd(v.LastEnd())
}

func (v *Array) addReference(reference Reference, index int) error {
	if n := len(v.references); n == cap(v.references) {
		if err := v.Budget.Charge(referenceSize * int64(max(n, 4))); err != nil {
			return err
		}
		v.references = append(make([]Reference, 0, n+max(n, 4)), v.references...)
	}
	reference.index = int32(index)
	v.references = append(v.references, reference)
	return nil
}

// referencesIn returns those of the values from start up to end.
func (v *Array) referencesIn(start, end int) []Reference {
	from := func(i int) int {
		return sort.Search(len(v.references), func(at int) bool { return int(v.references[at].index) >= i })
	}
	return v.references[from(start):from(end)]
}

// IsEmpty reports whether value i of a Bytes field has no bytes, here or by reference.
func (v *Array) IsEmpty(i int) bool {
	return v.Ends[i] == v.Ends[i+1] && len(v.referencesIn(i, i+1)) == 0
}

// Refers reports whether a value of this size is left unread.
func (v *Array) Refers(size int64) bool { return v.Field.ByReference && size > v.Carry() }

// Carry is the largest value that is read although the field is read by reference.
func (v *Array) Carry() int64 {
	// The budget's own figure is set by the number of rows, and a row's list may hold thousands of values.
	if v.Field.ValidityOnly || v.Budget.Used() > 2*threshold.CarriedColumn {
		return 0
	}
	return v.Budget.Carry
}

// AppendShared appends a value that many rows may have, and so copies it only if it is small.
func (v *Array) AppendShared(value []byte) error {
	if size := int64(len(value)); v.Refers(size) && size > threshold.SmallValue {
		return v.AppendReference(Reference{Form: InRow, Size: size})
	}
	return v.AppendBytes(value)
}

// DropLarge lets go of the last value of each field that is read by reference, if it is large. It is
// for values that had to be decoded to learn their size.
func (v *Array) DropLarge() error {
	for i := range v.Children {
		if err := v.Children[i].DropLarge(); err != nil {
			return err
		}
	}
	if !v.Field.ByReference || v.Len == 0 {
		return nil
	}
	start := v.Ends[v.Len-1]
	size := int64(v.Ends[v.Len] - start)
	if size <= threshold.CarriedRemote {
		return nil
	}
	v.Data, v.Ends[v.Len] = v.Data[:start], start
	return v.addReference(Reference{Form: InRow, Size: size}, v.Len-1)
}

func (v *Array) appendEntry(dictionary *Array, i int) error {
	if !v.Field.ByReference || dictionary.IsNull(i) || dictionary.Ends[i] == dictionary.Ends[i+1] {
		return v.AppendRange(dictionary, i, i+1)
	}
	return v.AppendShared(dictionary.Value(i))
}

// Origin says where a completed array was read from.
type Origin struct {
	// Rows are positions in the fragment.
	Rows []Span
	// File gives the ordinal of the data file that holds a field.
	File func(*schema.Field) uint32
}

// Describe turns an array of field.AsStored() into one of field, whose leaves are descriptors.
func (v *Array) Describe(field *schema.Field, origin Origin) error {
	return v.describe(field, origin, func(row int) int { return row })
}

// describe is given the index in v of each row's first value.
func (v *Array) describe(field *schema.Field, origin Origin, firstOf func(row int) int) error {
	if !field.HasReferences {
		return nil
	}
	if v.Field.ValidityOnly {
		return v.keepValidity(field)
	}
	if v.Field.ByReference {
		return v.describeLeaf(field, origin, firstOf)
	}
	inner := firstOf
	switch v.Field = field; field.Kind {
	case schema.List:
		inner = func(row int) int { return int(v.Ends[firstOf(row)]) }
	case schema.FixedList:
		inner = func(row int) int { return firstOf(row) * field.Dimension }
	default:
	}
	for i := range v.Children {
		if err := v.Children[i].describe(field.Children[i], origin, inner); err != nil {
			return err
		}
	}
	return nil
}

func (v *Array) keepValidity(field *schema.Field) error {
	out := New(field, v.Budget)
	flags, err := out.Extend(v.Len, 1)
	for i := range flags {
		flags[i] = 1
	}
	out.nulls = v.nulls
	*v = *out
	return err
}

func (v *Array) describeLeaf(field *schema.Field, origin Origin, firstOf func(row int) int) error {
	out := New(field, v.Budget)
	for i := range schema.DescriptorValue {
		if err := out.Children[i].AppendBlanks(v.Len); err != nil {
			return err
		}
	}
	out.Len, out.nulls = v.Len, v.nulls
	value := &out.Children[schema.DescriptorValue]
	value.Len, value.Data, value.Ends = v.Len, v.Data, v.Ends

	data := func(child int) []byte { return out.Children[child].Data }
	positions, sizes := View[uint64](data(schema.DescriptorPosition)), View[uint64](data(schema.DescriptorSize))
	ids, files := View[uint32](data(schema.DescriptorBlobID)), View[uint32](data(schema.DescriptorDataFile))
	kinds, forms, file := data(schema.DescriptorKind), data(schema.DescriptorForm), origin.File(field)
	references, spans, row, rowsBefore := v.references, origin.Rows, 0, 0
	for i := range v.Len {
		reference := Reference{Form: Carried, Size: int64(v.Ends[i+1] - v.Ends[i])}
		if len(references) > 0 && int(references[0].index) == i {
			reference, references = references[0], references[1:]
		} else if reference.Size > threshold.CarriedRemote { // a blob stays small, wherever it is kept
			reference.Form = InRow
		}
		kinds[i], forms[i], files[i] = schema.KindInColumn, uint8(reference.Form), file
		positions[i], sizes[i], ids[i] = uint64(reference.Position), uint64(reference.Size), reference.Length
		if reference.Form != InRow {
			continue
		}
		for firstOf(row+1) <= i {
			row++
		}
		for row-rowsBefore >= spans[0].Len() {
			rowsBefore, spans = rowsBefore+spans[0].Len(), spans[1:]
		}
		positions[i], ids[i] = uint64(spans[0].Start+int64(row-rowsBefore))<<32|uint64(i-firstOf(row)), uint32(field.ID)
	}
	*v = *out
	return nil
}
