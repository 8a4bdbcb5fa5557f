package builder

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/jsonb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// Merge takes over from other, read from another file of the same fragment, the fields that v lacks.
// A struct that is split over files is null only where it is null in all.
func (v *Array) Merge(other *Array) error {
	switch {
	case other.Absent:
		return nil
	case v.Absent:
		*v = *other
		return nil
	case v.Field.IsLeaf():
		return nil
	case v.Len != other.Len || !slices.Equal(v.Ends, other.Ends):
		return fault.Corrupt("its data files disagree on the lengths of %q", v.Field.Name)
	}
	v.nulls = v.nulls[:min(len(v.nulls), len(other.nulls))]
	for i := range v.nulls {
		v.nulls[i] &= other.nulls[i]
	}
	for i := range v.Children {
		if err := v.Children[i].Merge(&other.Children[i]); err != nil {
			return err
		}
	}
	return nil
}

// Project reshapes v to field, matching children by id: it drops some, and adds others as absent.
func (v *Array) Project(field *schema.Field) {
	if v.Field == field {
		return
	}
	if v.Field = field; field.Whole {
		return
	}
	children := make([]Array, len(field.Children))
	for i, wanted := range field.Children {
		at := slices.IndexFunc(v.Children, func(child Array) bool { return child.Field.ID == wanted.ID })
		if at < 0 {
			children[i].Init(wanted, v.Budget)
			children[i].Absent = true
			continue
		}
		children[i] = v.Children[at]
		children[i].Project(wanted)
	}
	v.Children = children
}

// Complete fills absent fields with nulls, and checks that v is a consistent array of n values.
func (v *Array) Complete(n int) error {
	if v.Absent {
		v.Init(v.Field, v.Budget)
		return v.AppendNulls(n)
	}
	if v.Len != n {
		return fault.Corrupt("it holds %d values of %q where %d belong", v.Len, v.Field.Name, n)
	}
	switch v.Field.Kind {
	case schema.List:
		n = v.LastEnd()
	case schema.FixedList:
		n *= v.Field.Dimension
	default:
	}
	for i := range v.Children {
		if err := v.Children[i].Complete(n); err != nil {
			return err
		}
	}
	return v.checkValues()
}

func (v *Array) checkValues() error {
	switch v.Field.Read.Type.ID() {
	case arrow.STRING, arrow.LARGE_STRING:
		if !v.Field.JSON {
			return v.checkText()
		}
	case arrow.MAP:
		if entries := &v.Children[0]; entries.nullCount() > 0 || entries.Children[0].nullCount() > 0 {
			return fault.Corrupt("it holds a map with a null key")
		}
	default:
	}
	return nil
}

var errText = fault.Corrupt("it holds text that is not UTF-8")

func (v *Array) checkText() error {
	if int64(len(v.Data)) <= threshold.Uninterrupted && isASCII(v.Data) {
		return nil
	}
	for _, end := range v.Ends {
		if int(end) < len(v.Data) && !utf8.RuneStart(v.Data[end]) {
			return errText
		}
	}
	for rest := v.Data; len(rest) > 0; {
		n := min(len(rest), int(threshold.Uninterrupted))
		for n < len(rest) && !utf8.RuneStart(rest[n]) {
			n++
		}
		if !utf8.Valid(rest[:n]) {
			return errText
		}
		if err := v.Budget.Err(); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

// isASCII spares most columns a look at the end of each value.
func isASCII(data []byte) bool {
	const highBits = 0x8080808080808080
	word := func(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }
	for ; len(data) >= 32; data = data[32:] {
		if (word(data)|word(data[8:])|word(data[16:])|word(data[24:]))&highBits != 0 {
			return false
		}
	}
	return !slices.ContainsFunc(data, func(b byte) bool { return b >= utf8.RuneSelf })
}

// InheritNulls marks v, a child of the struct parent, null wherever the parent is.
func (v *Array) InheritNulls(parent *Array) {
	if missing := len(parent.nulls) - len(v.nulls); missing > 0 {
		v.nulls = append(v.nulls, make([]byte, missing)...)
	}
	for i, bits := range parent.nulls {
		v.nulls[i] |= bits
	}
}

// DecodeJSON turns the JSON at any depth of a completed array from its stored form into text.
func (v *Array) DecodeJSON() error {
	for i := range v.Children {
		if err := v.Children[i].DecodeJSON(); err != nil {
			return err
		}
	}
	if !v.Field.JSON || v.Field.ValidityOnly {
		return nil
	}
	result := New(v.Field, v.Budget)
	var text []byte
	for i := range v.Len {
		err := v.Budget.Err()
		if err != nil {
			return err
		}
		if text = text[:0]; !v.IsNull(i) {
			if text, err = jsonb.AppendText(text, v.Value(i)); err != nil {
				return err
			}
		}
		if err = result.AppendBytes(text); err != nil {
			return err
		}
	}
	v.Data, v.Ends = result.Data, result.Ends
	return nil
}
