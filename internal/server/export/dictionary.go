package export

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/errcode"
)

// errDictionaryFull is possible because a batch can mix rows that were written with different dictionaries, and the
// batch is then split. One row was written with one dictionary, so only damage makes it overflow alone.
var errDictionaryFull = errcode.New(errcode.Corrupt, "a row has more distinct values than its dictionary's index type can count")

// canIndex reports whether a dictionary of such values is exported as one. The others go as plain values.
func canIndex(values arrow.DataType) bool {
	_, fixed := values.(arrow.FixedWidthDataType)
	return fixed && values.ID() != arrow.BOOL || offsetWidth(values) > 0
}

// offsetWidth is the bytes of one offset of a string or binary type, and 0 for any other.
func offsetWidth(t arrow.DataType) int {
	switch t.ID() {
	case arrow.STRING, arrow.BINARY:
		return arrow.Int32SizeBytes
	case arrow.LARGE_STRING, arrow.LARGE_BINARY:
		return arrow.Int64SizeBytes
	default:
		return 0
	}
}

// addDictionary adds the indices of plain values, and a dictionary that replaces the last batch's.
func (b *batch) addDictionary(f *field, t *arrow.DictionaryType, p part) error {
	indexWidth, offsetBytes := t.IndexType.(arrow.FixedWidthDataType).Bytes(), offsetWidth(t.ValueType)
	indexBits := 8 * indexWidth
	if arrow.IsSignedInteger(t.IndexType.ID()) {
		indexBits--
	}
	valueAt := valueReader(p)
	numbers := map[string]int{}
	indices, offsets := make([]byte, 0, (p.length+8)*indexWidth), make([]byte, offsetBytes)
	var values []byte
	for i := range p.length {
		number := 0
		if !p.isNull(i) {
			value := valueAt(p.start + i)
			var seen bool
			if number, seen = numbers[string(value)]; !seen {
				if number = len(numbers); number>>indexBits != 0 {
					return errDictionaryFull
				}
				numbers[string(value)] = number
				values = append(values, value...)
				offsets = appendInteger(offsets, len(values), offsetBytes)
			}
		}
		indices = appendInteger(indices, number, indexWidth)
	}
	b.record.addBuffer(indices)

	dictionary := &message{rows: len(numbers), nodes: []node{{length: len(numbers)}}, isDictionary: true, dictionaryID: f.dictionaryID}
	dictionary.addBuffer(nil) // no value is null
	if offsetBytes > 0 {
		dictionary.addBuffer(offsets)
	}
	dictionary.addBuffer(values)
	b.dictionaries = append(b.dictionaries, dictionary)
	return nil
}

func appendInteger(to []byte, n, width int) []byte {
	return binary.LittleEndian.AppendUint64(to, uint64(n))[:len(to)+width]
}

// valueReader gives the bytes of an element, counted from the beginning of the buffers.
func valueReader(p part) func(i int) []byte {
	switch offsetWidth(p.data.DataType()) {
	case arrow.Int32SizeBytes:
		return variableReader[int32](p)
	case arrow.Int64SizeBytes:
		return variableReader[int64](p)
	default:
		values, width := p.bytes(1), p.data.DataType().(arrow.FixedWidthDataType).Bytes()
		return func(i int) []byte { return values[i*width : (i+1)*width] }
	}
}

func variableReader[T int32 | int64](p part) func(i int) []byte {
	offsets, values := arrow.GetData[T](p.bytes(1)), p.bytes(2)
	return func(i int) []byte { return values[offsets[i]:offsets[i+1]] }
}
