package expr

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

var jsonType = columnar.Type{Kind: columnar.Text, JSON: true}

// jsonReader makes a function's node from a way to find a value in each row's document.
type jsonReader func(args []*node, find func(*row) gjson.Result) *node

func readJSON[R element](t columnar.Type, fn func(gjson.Result) (R, bool)) jsonReader {
	return func(args []*node, find func(*row) gjson.Result) *node {
		return mapRows(t, args, func(r *row) (R, bool) { return fn(find(r)) })
	}
}

// byKey builds a function whose second argument is one key, or an array's index from 0.
func byKey(read jsonReader) builder {
	return func(args []*node) (*node, error) {
		key := toText(args[1])
		if key == nil {
			return nil, badInput("a JSON key cannot be %s", describe(args[1])).suggest("write the key in quotes")
		}
		return read([]*node{args[0], key}, func(r *row) gjson.Result { return gjson.Get(r.text(0), gjson.Escape(r.text(1))) }), nil
	}
}

// byPath builds a function of the first value that a JSON path finds.
func byPath(read jsonReader) builder {
	return func(args []*node) (*node, error) {
		path, err := parseJSONPath(args[1].constant.text)
		if err != nil {
			return nil, err
		}
		return read(args[:1], func(r *row) (first gjson.Result) {
			path.search(r.frame, r.text(0), func(found gjson.Result) bool { first = found; return false })
			return first
		}), nil
	}
}

// jsonExtract gives the JSON text of what a path finds, as an array if that is more than one value.
func jsonExtract(args []*node) (*node, error) {
	path, err := parseJSONPath(args[1].constant.text)
	if err != nil {
		return nil, err
	}
	return mapRows(textType, args[:1], func(r *row) (string, bool) {
		var first string
		text, count := r.bytes, 0
		path.search(r.frame, r.text(0), func(found gjson.Result) bool {
			switch count++; count {
			case 1:
				first = found.Raw
			case 2:
				text = r.appendText(text, "[", first, ",", found.Raw)
			default:
				text = r.appendText(text, ",", found.Raw)
			}
			return true
		})
		if count < 2 {
			return first, count == 1
		}
		return r.keep(append(text, ']')), true
	}), nil
}

// These are null for a missing key and, where Lance fails, for a value that does not convert.
var (
	jsonValue  = readJSON(jsonType, func(r gjson.Result) (string, bool) { return r.Raw, r.Exists() })
	jsonExists = readJSON(boolType, func(r gjson.Result) (uint8, bool) { return columnar.Bit(r.Exists()), true })
	jsonString = readJSON(textType, func(r gjson.Result) (string, bool) {
		if r.Type == gjson.String {
			return r.Str, true
		}
		return r.Raw, r.Type != gjson.Null && r.Type != gjson.JSON
	})
	jsonInt = readJSON(intType, func(r gjson.Result) (int64, bool) {
		if r.Type == gjson.String {
			n, err := strconv.ParseInt(r.Str, 10, 64)
			return n, err == nil
		}
		return r.Int(), r.IsBool() || r.Type == gjson.Number && float64(r.Int()) == r.Num
	})
	jsonFloat = readJSON(floatType, func(r gjson.Result) (float64, bool) {
		if r.Type == gjson.String {
			x, err := strconv.ParseFloat(r.Str, 64)
			return x, err == nil
		}
		return r.Float(), r.IsBool() || r.Type == gjson.Number
	})
	jsonBool = readJSON(boolType, func(r gjson.Result) (uint8, bool) {
		if r.Type == gjson.String {
			truth, ok := truthWords[strings.ToLower(r.Str)]
			return truth, ok
		}
		return columnar.Bit(r.Bool()), r.IsBool() || r.Type == gjson.Number
	})
	jsonLength = readJSON(intType, func(r gjson.Result) (n int64, ok bool) {
		r.ForEach(func(_, _ gjson.Result) bool { n++; return true })
		return n, r.IsArray()
	})
)

// jsonContains is true if any array that the path finds has the value.
func jsonContains(args []*node) (*node, error) {
	path, err := parseJSONPath(args[1].constant.text)
	if err != nil {
		return nil, err
	}
	wanted := toText(args[2])
	if wanted == nil {
		return nil, badInput("json_array_contains cannot look for %s", describe(args[2])).suggest("give it text, a number or a boolean")
	}
	text := wanted.constant.text
	return mapRows(boolType, args[:1], func(r *row) (uint8, bool) {
		absent := path.search(r.frame, r.text(0), func(found gjson.Result) bool {
			return !found.IsArray() || eachChild(found, func(item gjson.Result) bool {
				return item.Raw != text && (item.Type != gjson.String || item.Str != text)
			})
		})
		return columnar.Bit(!absent), true
	}), nil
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
