package expr

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/base/suggest"
	"github.com/lanceql/lanceql/internal/query/columnar"
)

// builder makes a function's node from arguments that its signature has checked.
type builder func(args []*node) (*node, error)

// function has a signature that is also its hint: the kinds of its parameters, separated by commas.
// A parameter that ends in ? is optional, in ! a constant, and in … repeats.
type function struct {
	signature string
	build     builder
	// result is the Arrow type that Lance gives it, where that is not the kernel's own or textResult.
	result resultType
	// seesNull is set when a null argument need not make the result null.
	seesNull bool
}

// canonicalName resolves aliases. Every array_ function may be spelled list_.
func canonicalName(name string) string {
	if rest, ok := strings.CutPrefix(name, "list_"); ok {
		name = "array_" + rest
	}
	return cmp.Or(aliases[name], name)
}

func functionNamed(name string) (function, error) {
	if fn, ok := functions[name]; ok {
		return fn, nil
	}
	m := unsupported("the function %s", excerpt(name))
	if known, ok := suggest.Correction(name, slices.Sorted(maps.Keys(functions)), 2); ok {
		m.hint = "did you mean " + known + "?"
	}
	return function{}, m
}

func (fn function) apply(name string, args []*node) (*node, error) {
	parameters := strings.FieldsFunc(fn.signature, func(r rune) bool { return r == ',' })
	hint := "write " + name + "(" + strings.NewReplacer("!", "", "?", " if wanted").Replace(fn.signature) + ")"
	if len(args) < len(parameters)-strings.Count(fn.signature, "?") || len(args) > len(parameters) && !strings.HasSuffix(fn.signature, "…") {
		return nil, badInput("%s cannot take %d arguments", name, len(args)).suggest("%s", hint)
	}
	if len(args) > maxChain {
		return nil, overLimit("%s has more than %d arguments", name, maxChain)
	}
	hasNull := false
	// A UUID is its text, unless it is searched for bytes.
	hasBytes := slices.ContainsFunc(args, isBytes)
	for i, arg := range args {
		parameter := parameters[min(i, len(parameters)-1)]
		kind := strings.Trim(parameter, " !?…")
		if arg.Kind == columnar.Null || arg.isNull() && (!fn.seesNull || kind != "value") {
			args[i], hasNull = nullOf(nullTypes[kind]), true
			continue
		}
		if arg.UUID && !hasBytes && strings.HasPrefix(kind, "text") && !strings.Contains(kind, "binary") {
			arg = toText(arg)
		}
		if args[i] = asParameter(arg, kind); args[i] == nil {
			if !arg.IsOrdered() {
				hint = usage(arg)
			}
			return nil, firstError(misreadOf(arg), badInput("%s needs %s here, not %s", name, kind, describe(arg)).suggest("%s", hint))
		}
		if c := args[i].constant; c != nil && c.err != nil {
			return nil, c.err
		}
		if strings.Contains(parameter, "!") && arg.constant == nil {
			return nil, unsupported("%s with %s in place of a constant", name, describe(arg))
		}
	}
	if hasNull && !fn.seesNull {
		return nullOf(columnar.Type{}), nil
	}
	result := fn.result
	if result == nil {
		result = textResult
	}
	declared := result(args)
	n, err := fn.build(args)
	return declare(n, declared), err
}

// nullTypes gives NULL a type, for the functions that see it.
var nullTypes = map[string]columnar.Type{"text": textType, "integer": intType, "number": floatType, "list": listOfType(columnar.Type{})}

// asParameter gives a as one of the kinds named, or nil.
func asParameter(a *node, kinds string) *node {
	for kind := range strings.SplitSeq(kinds, " or ") {
		switch {
		case kind == "integer" && a.IsNumber() && a.Kind != columnar.Float && a.Scale <= 0:
			return castNumber(a, signed(64))
		case kind == "timestamp" && a.Kind == columnar.Text && a.constant != nil:
			parsed, _ := instant(a.constant.text, columnar.Timestamp)
			return parsed
		case kind == "value",
			kind == "text" && a.IsString(),
			kind == "number" && a.IsNumber(),
			kind == "timestamp" && a.IsInstant(),
			kind == "binary" && a.IsString(),
			kind == "interval" && a.Kind == columnar.Duration,
			kind == "time" && a.Kind == columnar.Time,
			kind == "list" && a.Kind == columnar.List,
			kind == "map" && a.Kind == columnar.Map,
			kind == "blob" && (a.Kind == columnar.Blob || a.Kind == columnar.Binary):
			return a
		}
	}
	return nil
}
