// Package jsonb turns the binary form in which Lance stores JSON back into text.
//
// All integers are big-endian. A container is
//
//	u32 header: kind in the top 3 bits, count below | u32 entry per item | the items' bytes
//	entry:      type in bits 28 to 30, length below
//
// An object lists its keys' entries and then its values', and their bytes in the same order. A
// document that is one scalar is a container of its own kind with one entry.
package jsonb

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

const (
	scalarContainer = 1
	objectContainer = 2
	arrayContainer  = 4
)

const (
	nullEntry = iota
	stringEntry
	numberEntry
	falseEntry
	trueEntry
	containerEntry
)

const maxDepth = 10000

var errMalformed = fault.Corrupt("it holds malformed binary JSON")

// AppendText appends a document as compact JSON.
func AppendText(out, document []byte) ([]byte, error) {
	if len(document) == 0 { // what stands under a null parent in format 2.0
		return append(out, "null"...), nil
	}
	text, err := appendContainer(out, document, 0)
	if err != nil && json.Valid(document) && utf8.Valid(document) { // some older writers left nested JSON as text
		return append(out, document...), nil
	}
	return text, err
}

// items walks entries and their bytes together.
type items struct{ entries, data []byte }

func (it *items) next() (kind uint32, data []byte, err error) {
	entry := binary.BigEndian.Uint32(it.entries)
	length := int(entry & (1<<28 - 1))
	if length > len(it.data) {
		return 0, nil, errMalformed
	}
	data, it.entries, it.data = it.data[:length], it.entries[4:], it.data[length:]
	return entry >> 28, data, nil
}

func appendContainer(out, data []byte, depth int) ([]byte, error) {
	if len(data) < 4 || depth > maxDepth {
		return nil, errMalformed
	}
	header := binary.BigEndian.Uint32(data)
	kind, count := header>>29, int(header&(1<<29-1))
	entries := count
	switch kind {
	case scalarContainer:
		entries = 1
	case objectContainer:
		entries = 2 * count
	}
	if entries > len(data)/4-1 || (kind == scalarContainer && count != 0) { // the latter is text that starts with a digit or a quote
		return nil, errMalformed
	}
	values := items{data[4 : 4+4*entries], data[4+4*entries:]}
	switch kind {
	case scalarContainer:
		return values.appendNext(out, depth)
	case objectContainer:
		return appendObject(out, values, count, depth)
	case arrayContainer:
		return appendArray(out, values, count, depth)
	}
	return nil, errMalformed
}

func appendArray(out []byte, values items, count, depth int) (_ []byte, err error) {
	out = append(out, '[')
	for i := range count {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = values.appendNext(out, depth); err != nil {
			return nil, err
		}
	}
	return append(out, ']'), nil
}

func appendObject(out []byte, keys items, count, depth int) (_ []byte, err error) {
	values := keys
	for range count {
		if kind, _, err := values.next(); err != nil || kind != stringEntry {
			return nil, errMalformed
		}
	}
	out = append(out, '{')
	for i := range count {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = keys.appendNext(out, depth); err != nil {
			return nil, err
		}
		if out, err = values.appendNext(append(out, ':'), depth); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

func (it *items) appendNext(out []byte, depth int) ([]byte, error) {
	kind, data, err := it.next()
	if err != nil {
		return nil, err
	}
	switch kind {
	case nullEntry:
		return append(out, "null"...), nil
	case stringEntry:
		return appendString(out, data)
	case numberEntry:
		return appendNumber(out, data)
	case falseEntry:
		return append(out, "false"...), nil
	case trueEntry:
		return append(out, "true"...), nil
	case containerEntry:
		return appendContainer(out, data, depth+1)
	}
	return nil, fault.Unsupported("binary JSON values of type %d are not supported", kind)
}

var shortEscapes = [...]byte{'\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r', '"': '"', '\\': '\\'}

func appendString(out, text []byte) ([]byte, error) {
	if !utf8.Valid(text) {
		return nil, errMalformed
	}
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, b := range text {
		switch {
		case int(b) < len(shortEscapes) && shortEscapes[b] != 0:
			out = append(out, '\\', shortEscapes[b])
		case b < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		default:
			out = append(out, b)
		}
	}
	return append(out, '"'), nil
}

// appendNumber decodes a tag byte and then 0, 1, 2, 4 or 8 bytes.
func appendNumber(out, data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, errMalformed
	}
	var bits uint64
	for _, b := range data[1:] {
		bits = bits<<8 | uint64(b)
	}
	switch tag, size := data[0], len(data)-1; {
	case tag > 0x60:
		return nil, fault.Unsupported("binary JSON numbers of type %#x are not supported", tag)
	case tag == 0x00:
		return append(out, '0'), nil
	case tag == 0x10 || tag == 0x20 || tag == 0x30: // NaN and the infinities, which JSON lacks
		return append(out, "null"...), nil
	case size == 0 || size > 8:
	case tag == 0x40:
		return strconv.AppendInt(out, int64(bits<<(64-8*size))>>(64-8*size), 10), nil
	case tag == 0x50:
		return strconv.AppendUint(out, bits, 10), nil
	case tag == 0x60 && size == 8:
		return appendFloat(out, math.Float64frombits(bits)), nil
	}
	return nil, errMalformed
}

// appendFloat spells a number as pylance does: "1000.0", "0.00001", "1e-6", "1e+16".
func appendFloat(out []byte, f float64) []byte {
	switch magnitude := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(out, "null"...)
	case magnitude >= 1e16 || (magnitude < 1e-5 && f != 0):
		out = strconv.AppendFloat(out, f, 'e', -1, 64)
		if n := len(out); out[n-3] == '-' && out[n-2] == '0' {
			out = append(out[:n-2], out[n-1])
		}
		return out
	case f == math.Trunc(f):
		return strconv.AppendFloat(out, f, 'f', 1, 64)
	}
	return strconv.AppendFloat(out, f, 'f', -1, 64)
}
