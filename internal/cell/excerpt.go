package cell

import (
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance"
)

// Excerpt is how much is kept of each text, in code points, and of each list or map.
type Excerpt struct{ Characters, Items int64 }

// AppendJSON is the package's AppendJSON for the start of a value. It appends
//
//	{"value": {"tags": ["a", "b"]}, "cuts": [{"path": ["tags"], "length": 40}]}
func (e *Excerpt) AppendJSON(dst []byte, c *lance.Column, values arrow.Array, row int, hooks Hooks) ([]byte, error) {
	dst, err := appendValue(append(dst, `{"value":`...), values, row, placeOf(c, row, e), hooks)
	if err != nil {
		return dst, err
	}
	cuts := cutWriter{Excerpt: e, dst: append(dst, `,"cuts":[`...), hooks: hooks}
	cuts.find(values, row, placeOf(c, row, e), make([]byte, 0, 64))
	return append(cuts.dst, "]}"...), cuts.err
}

func (e *Excerpt) startOf(text string) string {
	if int64(len(text)) <= e.Characters {
		return text
	}
	var count int64
	for at := range text {
		if count++; count > e.Characters {
			return text[:at]
		}
	}
	return text
}

type cutWriter struct {
	*Excerpt
	dst   []byte
	hooks Hooks
	count int
	err   error
}

// find appends the cuts in values[i]. path is the JSON of each step to it, after a comma.
func (w *cutWriter) find(values arrow.Array, i int, at place, path []byte) {
	if w.err != nil || IsNull(values, i) {
		return
	}
	switch a := values.(type) {
	case array.StringLike:
		if text := a.Value(i); len(w.startOf(text)) < len(text) {
			w.add(path, int64(utf8.RuneCountInString(text)))
		}
	case *array.Struct:
		for k := 0; k < a.NumField() && at.extension != lance.ExtensionBlob; k++ {
			field := a.DataType().(*arrow.StructType).Field(k)
			w.find(a.Field(k), i, at.child(k, field, 0), AppendString(append(path, ','), field.Name))
		}
	case array.ListLike:
		start, end := a.ValueOffsets(i)
		if end-start > w.Items {
			w.add(path, end-start)
		}
		at = at.child(0, a.DataType().(arrow.ListLikeType).ElemField(), 0)
		for k := range min(end-start, w.Items) {
			step := strconv.AppendInt(append(path, ','), k, 10)
			if _, isMap := a.(*array.Map); !isMap {
				w.find(a.ListValues(), int(start+k), at, step)
				continue
			}
			entries := a.ListValues().(*array.Struct)
			for m, name := range [...]string{`,"key"`, `,"value"`} {
				field := entries.DataType().(*arrow.StructType).Field(m)
				w.find(entries.Field(m), int(start+k), at.child(m, field, 0), append(step, name...))
			}
		}
	}
}

func (w *cutWriter) add(path []byte, length int64) {
	if w.count++; w.count > 1 {
		w.dst = append(w.dst, ',')
	}
	if w.hooks != nil && w.count%elementsPerGrow == 0 {
		w.dst, w.err = w.hooks.Grow(w.dst, 0)
	}
	w.dst = append(append(w.dst, `{"path":[`...), path[min(1, len(path)):]...)
	w.dst = append(strconv.AppendInt(append(w.dst, `],"length":`...), length, 10), '}')
}
