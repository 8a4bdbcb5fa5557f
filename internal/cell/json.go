// Package cell writes Arrow values in the forms that docs/api.md gives.
package cell

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// Hooks decide what becomes of the values that are bytes.
type Hooks interface {
	// AppendBlob appends the JSON of the non-null descriptors[i] of column c. element is its place among
	// the row's values of c, flattened through all lists, with null elements counted.
	AppendBlob(dst []byte, c *lance.Column, descriptors arrow.Array, i, element int) ([]byte, error)
	// Inline is asked before that many bytes of ordinary binary are written as base64.
	Inline(bytes int64) error
	// Grow is called before a large value is appended to dst, and now and then in a long list. It returns dst
	// with room for that many bytes more, or an error that stops the value.
	Grow(dst []byte, bytes int) ([]byte, error)
}

// Hooks.Grow is called for a value of more than smallBytes, and after this many elements of a list.
const smallBytes, elementsPerGrow = 1 << 10, 64

// AppendJSON appends values[row], where values is what reading column c gave. c may be nil for an
// array of no extension type. Without hooks, binary has no limit and a blob is an error.
// After an error, dst may end in a part of the value.
func AppendJSON(dst []byte, c *lance.Column, values arrow.Array, row int, hooks Hooks) ([]byte, error) {
	return appendValue(dst, values, row, placeOf(c, row, nil), hooks)
}

func placeOf(c *lance.Column, row int, excerpt *Excerpt) place {
	at := place{column: c, rowStart: row, excerpt: excerpt}
	if c != nil {
		at.extension, at.lists = c.Extension, c.ListDepth
	}
	return at
}

// place is where in a column's type an array lies.
type place struct {
	column    *lance.Column
	extension string
	lists     int      // lists to pass through before column and extension apply
	rowStart  int      // index of the row's first value in this array
	excerpt   *Excerpt // nil for the whole value
}

func (p place) child(index int, field arrow.Field, rowStart int) place {
	if p.lists > 0 {
		return place{p.column, p.extension, p.lists - 1, rowStart, p.excerpt}
	}
	child := place{extension: extensionOf(field), rowStart: rowStart, excerpt: p.excerpt}
	if p.column != nil && index < len(p.column.Children) {
		child.column = p.column.Children[index]
	}
	return child
}

func extensionOf(field arrow.Field) string {
	name, _ := field.Metadata.GetValue("ARROW:extension:name")
	return name
}

// IsNull reports whether values[i] is null. An array of the null type has no validity bitmap to say so.
func IsNull(values arrow.Array, i int) bool {
	_, allNull := values.(*array.Null)
	return allNull || values.IsNull(i)
}

func appendValue(dst []byte, values arrow.Array, i int, at place, hooks Hooks) ([]byte, error) {
	if IsNull(values, i) {
		return append(dst, "null"...), nil
	}
	switch a := values.(type) {
	case *array.String:
		return appendStringCell(dst, a.Value(i), at, hooks)
	case *array.LargeString:
		return appendStringCell(dst, a.Value(i), at, hooks)
	case *array.Boolean:
		return strconv.AppendBool(dst, a.Value(i)), nil
	case *array.Struct:
		if at.extension != lance.ExtensionBlob {
			return appendStruct(dst, a, i, at, hooks)
		}
		if hooks == nil {
			return dst, errcode.New(errcode.BadInput, "a blob has no JSON form here")
		}
		return hooks.AppendBlob(dst, at.column, a, i, i-at.rowStart)
	case array.ListLike:
		return appendList(dst, a, i, at, hooks)
	}
	if n, ok := numberAt(values, i, at.extension); ok {
		return n.appendJSON(dst), nil
	}
	if data, ok := Bytes(values, i); ok && hooks != nil {
		err := hooks.Inline(int64(len(data)))
		if err == nil && len(data) > smallBytes {
			dst, err = hooks.Grow(dst, base64.StdEncoding.EncodedLen(len(data)))
		}
		if err != nil {
			return dst, err
		}
	}
	// What remains is written as a string that needs no escapes.
	dst, err := appendText(append(dst, '"'), values, i, at.extension)
	return append(dst, '"'), err
}

func appendStringCell(dst []byte, text string, at place, hooks Hooks) (_ []byte, err error) {
	if at.excerpt != nil {
		if start := at.excerpt.startOf(text); len(start) < len(text) {
			text, at.extension = start, "" // the start of a JSON cell is only text
		}
	}
	if hooks != nil && len(text) > smallBytes {
		if dst, err = hooks.Grow(dst, StringRoom(text)); err != nil {
			return dst, err
		}
	}
	return AppendStringOrJSON(dst, text, at.extension)
}

// AppendStringOrJSON appends a text cell. One that is marked as JSON is checked, since any writer can so mark any text.
func AppendStringOrJSON(dst []byte, text, extension string) ([]byte, error) {
	if extension != lance.ExtensionJSON {
		return AppendString(dst, text), nil
	}
	start := len(dst)
	dst = append(dst, text...)
	if !json.Valid(dst[start:]) || !utf8.ValidString(text) {
		return dst, errcode.New(errcode.Corrupt, "a JSON cell holds text that is not JSON; Row.string gives the text")
	}
	return dst, nil
}

func appendStruct(dst []byte, values *array.Struct, i int, at place, hooks Hooks) (_ []byte, err error) {
	fields, _ := values.DataType().(*arrow.StructType)
	dst = append(dst, '{')
	for k := range values.NumField() {
		if k > 0 {
			dst = append(dst, ',')
		}
		field := fields.Field(k)
		dst = append(AppendString(dst, field.Name), ':')
		if dst, err = appendValue(dst, values.Field(k), i, at.child(k, field, at.rowStart), hooks); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

func appendList(dst []byte, list array.ListLike, i int, at place, hooks Hooks) (_ []byte, err error) {
	listType, _ := list.DataType().(arrow.ListLikeType)
	rowStart, _ := list.ValueOffsets(at.rowStart)
	at = at.child(0, listType.ElemField(), int(rowStart))
	_, isMap := list.(*array.Map)
	elements := list.ListValues()
	start, end := list.ValueOffsets(i)
	if at.excerpt != nil {
		end = min(end, start+at.excerpt.Items)
	}
	dst = append(dst, '[')
	for k := int(start); k < int(end); k++ {
		if k > int(start) {
			dst = append(dst, ',')
		}
		if hooks != nil && (k+1)%elementsPerGrow == 0 {
			if dst, err = hooks.Grow(dst, 0); err != nil {
				return dst, err
			}
		}
		if entries, ok := elements.(*array.Struct); ok && isMap {
			dst, err = appendEntry(dst, entries, k, at, hooks)
		} else {
			dst, err = appendValue(dst, elements, k, at, hooks)
		}
		if err != nil {
			return dst, err
		}
	}
	return append(dst, ']'), nil
}

// appendEntry names a map entry's two fields key and value, whatever the writer called them.
func appendEntry(dst []byte, entries *array.Struct, i int, at place, hooks Hooks) (_ []byte, err error) {
	fields, _ := entries.DataType().(*arrow.StructType)
	for k, prefix := range [...]string{`{"key":`, `,"value":`} {
		dst = append(dst, prefix...)
		if dst, err = appendValue(dst, entries.Field(k), i, at.child(k, fields.Field(k), at.rowStart), hooks); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

// AppendString appends text as a JSON string. A byte that is not UTF-8 becomes U+FFFD.
func AppendString(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(text); {
		b := text[i]
		if plain[b] {
			i++
			continue
		}
		if b >= utf8.RuneSelf {
			if _, size := utf8.DecodeRuneInString(text[i:]); size > 1 {
				i += size
				continue
			}
		}
		dst = append(dst, text[copied:i]...)
		switch {
		case b == '"' || b == '\\':
			dst = append(dst, '\\', b)
		case b == '\n':
			dst = append(dst, `\n`...)
		case b < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[b>>4], hex[b&0xf])
		default:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		}
		i++
		copied = i
	}
	return append(append(dst, text[copied:]...), '"')
}

// StringRoom is about how many bytes AppendString takes for text. Only for a long text is it worth counting the escapes.
func StringRoom(text string) int {
	const longText = 1 << 20
	room := len(text) + len(`""`)
	for i := 0; len(text) >= longText && i < len(text); i++ {
		switch b := text[i]; {
		case plain[b] || b >= utf8.RuneSelf:
		case b == '"' || b == '\\' || b == '\n':
			room++
		default:
			room += len(`\u0000`) - 1
		}
	}
	return room
}

// plain marks the ASCII bytes that stand for themselves in a JSON string.
var plain = func() (set [256]bool) {
	for b := ' '; b < utf8.RuneSelf; b++ {
		set[b] = b != '"' && b != '\\'
	}
	return set
}()
