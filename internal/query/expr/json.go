package expr

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

var jsonType = columnar.Type{Kind: columnar.Text, JSON: true}

// jsonReader turns the value found in a document into a result.
type jsonReader func(document *node, path string, args []*node) (*node, error)

// byKey builds a function whose second argument is one key, or an array's index from 0.
func byKey(read jsonReader) builder {
	return func(args []*node) (*node, error) {
		key := toText(args[1])
		if key == nil || key.constant == nil {
			return nil, unsupported("a JSON key that is not constant text")
		}
		return read(args[0], gjson.Escape(key.constant.text), args[2:])
	}
}

var jsonStep = regexp.MustCompile(`^(?:\.([\pL\pN_-]+)|\[(\d+)\]|\."([^"\\]*)"|\["([^"\\]*)"\]|\['([^'\\]*)'\])`)

// byPath builds a function whose second argument is a JSONPath of keys and indexes.
func byPath(read jsonReader) builder {
	return func(args []*node) (*node, error) {
		rest, rooted := strings.CutPrefix(args[1].constant.text, "$")
		if !rooted {
			rest = "." + rest
		}
		steps := []string{"@this"}
		for rest != "" {
			step := jsonStep.FindStringSubmatch(rest)
			if step == nil {
				return nil, unsupported("the JSON path %s", excerpt(args[1].constant.text)).suggest("use keys and indexes, as in '$.user.tags[0]'")
			}
			steps, rest = append(steps, gjson.Escape(strings.Join(step[1:], ""))), rest[len(step[0]):]
		}
		return read(args[0], strings.Join(steps[min(1, len(steps)-1):], "."), args[2:])
	}
}

func readJSON[R element](t columnar.Type, fn func(*frame, gjson.Result) (R, bool)) jsonReader {
	return func(document *node, path string, _ []*node) (*node, error) {
		return map1(t, document, func(f *frame, x string) (R, bool) { return fn(f, gjson.Get(x, path)) }), nil
	}
}

// These are null for a missing key and, where Lance fails, for a value that does not convert.
var (
	jsonValue  = readJSON(jsonType, func(_ *frame, r gjson.Result) (string, bool) { return r.Raw, r.Exists() })
	jsonText   = readJSON(textType, func(_ *frame, r gjson.Result) (string, bool) { return r.Raw, r.Exists() })
	jsonExists = readJSON(boolType, func(_ *frame, r gjson.Result) (uint8, bool) { return columnar.Bit(r.Exists()), true })
	jsonString = readJSON(textType, func(_ *frame, r gjson.Result) (string, bool) {
		if r.Type == gjson.String {
			return r.Str, true
		}
		return r.Raw, r.Type != gjson.Null && r.Type != gjson.JSON
	})
	jsonInt = readJSON(intType, func(_ *frame, r gjson.Result) (int64, bool) {
		if r.Type == gjson.String {
			n, err := strconv.ParseInt(r.Str, 10, 64)
			return n, err == nil
		}
		return r.Int(), r.IsBool() || r.Type == gjson.Number && float64(r.Int()) == r.Num
	})
	jsonFloat = readJSON(floatType, func(_ *frame, r gjson.Result) (float64, bool) {
		if r.Type == gjson.String {
			x, err := strconv.ParseFloat(r.Str, 64)
			return x, err == nil
		}
		return r.Float(), r.IsBool() || r.Type == gjson.Number
	})
	jsonBool = readJSON(boolType, func(_ *frame, r gjson.Result) (uint8, bool) {
		if r.Type == gjson.String {
			truth, ok := truthWords[strings.ToLower(r.Str)]
			return truth, ok
		}
		return columnar.Bit(r.Bool()), r.IsBool() || r.Type == gjson.Number
	})
	jsonLength = readJSON(intType, func(_ *frame, r gjson.Result) (n int64, ok bool) {
		r.ForEach(func(_, _ gjson.Result) bool { n++; return true })
		return n, r.IsArray()
	})
)

func jsonContains(document *node, path string, args []*node) (*node, error) {
	wanted := toText(args[0])
	if wanted == nil || wanted.constant == nil {
		return nil, unsupported("json_array_contains of a value that is not a constant")
	}
	text := wanted.constant.text
	return readJSON(boolType, func(_ *frame, r gjson.Result) (uint8, bool) {
		found := false
		if r.IsArray() {
			r.ForEach(func(_, item gjson.Result) bool {
				found = item.Raw == text || item.Type == gjson.String && item.Str == text
				return !found
			})
		}
		return columnar.Bit(found), true
	})(document, path, nil)
}

// jsonEquals compares each document with one, whatever the order of their keys.
func jsonEquals(a *node, document string) *node {
	wanted := gjson.Parse(document)
	return map1(boolType, a, func(f *frame, x string) (uint8, bool) {
		return columnar.Bit(!f.stopped() && sameJSON(gjson.Parse(x), wanted)), true
	})
}

func sameJSON(a, b gjson.Result) bool {
	if a.Type != gjson.JSON || b.Type != gjson.JSON {
		return a.Type == b.Type && a.Str == b.Str && a.Num == b.Num && (a.Type != gjson.Number || a.Int() == b.Int())
	}
	if a.IsArray() {
		return b.IsArray() && slices.EqualFunc(a.Array(), b.Array(), sameJSON)
	}
	return b.IsObject() && maps.EqualFunc(a.Map(), b.Map(), sameJSON)
}
