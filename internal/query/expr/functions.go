package expr

import (
	"maps"
	"math"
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
	// seesNull is set when a null argument need not make the result null.
	seesNull bool
}

var functions = map[string]function{
	"lower":        {signature: "text", build: changeCase('A')},
	"upper":        {signature: "text", build: changeCase('a')},
	"length":       {signature: "text or list", build: length},
	"octet_length": {signature: "text", build: byteLength},
	"blob_size":    {signature: "blob", build: byteLength},
	"starts_with":  {signature: "text, text", build: textTest(strings.HasPrefix, "", "%")},
	"ends_with":    {signature: "text, text", build: textTest(strings.HasSuffix, "%", "")},
	"contains":     {signature: "text, text", build: textTest(contains, "%", "%")},
	"strpos":       {signature: "text, text", build: textPosition},
	"substr":       {signature: "text, integer, integer?", build: substring},
	"left":         {signature: "text, integer", build: leftOf},
	"right":        {signature: "text, integer", build: rightOf},
	"trim":         {signature: "text, text?", build: trimmed(strings.TrimFunc)},
	"ltrim":        {signature: "text, text?", build: trimmed(strings.TrimLeftFunc)},
	"rtrim":        {signature: "text, text?", build: trimmed(strings.TrimRightFunc)},
	"replace":      {signature: "text, text!, text!", build: replace},
	"split_part":   {signature: "text, text!, integer!", build: splitPart},
	"concat":       {signature: "value…", build: concat, seesNull: true},
	"regexp_like":  {signature: "text, text!, text!?", build: regexpLike},
	"regexp_match": {signature: "text, text!, text!?", build: regexpMatch},

	"abs":   {signature: "number", build: absolute},
	"round": {signature: "number, integer!?", build: rounded(roundHalfAway)},
	"trunc": {signature: "number, integer!?", build: rounded(roundToZero)},
	"floor": {signature: "number", build: rounded(roundDown)},
	"ceil":  {signature: "number", build: rounded(roundUp)},
	"sqrt":  {signature: "number", build: floatFunction(math.Sqrt)},
	"exp":   {signature: "number", build: floatFunction(math.Exp)},
	"ln":    {signature: "number", build: floatFunction(math.Log)},
	"power": {signature: "number, number", build: power},
	"isnan": {signature: "number", build: isNaN},

	"coalesce":   {signature: "value…", build: coalesce, seesNull: true},
	"arrow_cast": {signature: "value, text!", build: arrowCast},

	"array_has":     {signature: "list, value", build: listHas},
	"array_has_any": {signature: "list, list", build: listHasAny},
	"array_has_all": {signature: "list, list", build: listHasAll},
	"array_element": {signature: "list, integer", build: listElement},
	"array_length":  {signature: "list or map", build: listLength},
	"cardinality":   {signature: "list or map", build: cardinality},
	"array_empty":   {signature: "list", build: listIsEmpty},

	"date_part":           {signature: "text!, timestamp or time", build: datePart},
	"date_trunc":          {signature: "text!, timestamp", build: dateTrunc},
	"year":                {signature: "timestamp", build: partNamed("year")},
	"month":               {signature: "timestamp", build: partNamed("month")},
	"day":                 {signature: "timestamp", build: partNamed("day")},
	"hour":                {signature: "timestamp or time", build: partNamed("hour")},
	"to_date":             {signature: "value", build: func(args []*node) (*node, error) { return cast(args[0], target{Type: dateType}) }},
	"to_timestamp":        {signature: "value", build: toTimestamp(second)},
	"to_timestamp_millis": {signature: "value", build: toTimestamp(second / 1000)},
	"to_timestamp_micros": {signature: "value", build: toTimestamp(microsecond)},

	"json_get":            {signature: "text, value!", build: byKey(jsonValue)},
	"json_get_string":     {signature: "text, value!", build: byKey(jsonString)},
	"json_get_int":        {signature: "text, value!", build: byKey(jsonInt)},
	"json_get_float":      {signature: "text, value!", build: byKey(jsonFloat)},
	"json_get_bool":       {signature: "text, value!", build: byKey(jsonBool)},
	"json_extract":        {signature: "text, text!", build: byPath(jsonText)},
	"json_exists":         {signature: "text, text!", build: byPath(jsonExists)},
	"json_array_length":   {signature: "text, text!", build: byPath(jsonLength)},
	"json_array_contains": {signature: "text, text!, value!", build: byPath(jsonContains)},
}

// textOperators are checked as functions are.
var textOperators = map[string]function{
	"like":  {signature: "text, text!, text!?", build: like(false)},
	"ilike": {signature: "text, text!, text!?", build: like(true)},
	"||":    {signature: "value, value", build: joined},
}

var aliases = map[string]string{
	"char_length": "length", "character_length": "length", "instr": "strpos", "btrim": "trim", "pow": "power",
	"ifnull": "coalesce", "nvl": "coalesce", "datepart": "date_part", "datetrunc": "date_trunc", "date": "to_date",
	"to_timestamp_seconds": "to_timestamp", "from_unixtime": "to_timestamp",
	"array_contains": "array_has", "list_has": "array_has", "list_contains": "array_has",
	"list_has_any": "array_has_any", "arrays_overlap": "array_has_any", "list_has_all": "array_has_all",
	"list_element": "array_element", "array_extract": "array_element", "list_extract": "array_element",
	"list_length": "array_length", "empty": "array_empty", "list_empty": "array_empty",
}

func functionNamed(name string) (function, error) {
	if alias, ok := aliases[name]; ok {
		name = alias
	}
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
	parameters := strings.Split(fn.signature, ", ")
	hint := "write " + name + "(" + strings.NewReplacer("!", "", "?", " if wanted").Replace(fn.signature) + ")"
	if len(args) < len(parameters)-strings.Count(fn.signature, "?") || len(args) > len(parameters) && !strings.HasSuffix(fn.signature, "…") {
		return nil, badInput("%s cannot take %d arguments", name, len(args)).suggest("%s", hint)
	}
	hasNull := false
	for i, arg := range args {
		if arg.Kind == columnar.Null || arg.isNull() {
			hasNull = true
			continue
		}
		parameter := parameters[min(i, len(parameters)-1)]
		kind := strings.TrimRight(parameter, "!?…")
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
	return fn.build(args)
}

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
			kind == "time" && a.Kind == columnar.Time,
			kind == "list" && a.Kind == columnar.List,
			kind == "map" && a.Kind == columnar.Map,
			kind == "blob" && (a.Kind == columnar.Blob || a.Kind == columnar.Binary):
			return a
		}
	}
	return nil
}

func coalesce(args []*node) (*node, error) {
	values, err := unify(args...)
	if err != nil {
		return nil, err
	}
	branches := make([]branch, len(values))
	for i, value := range values {
		branches[i].value = value
	}
	return choose(values[0].Type, branches), nil
}

// caseOf takes condition, value, condition, value and so on, then any ELSE value.
func caseOf(args []*node) (*node, error) {
	var branches []branch
	var values []*node
	for pair := range slices.Chunk(args, 2) {
		when := boolean(true)
		if len(pair) == 2 {
			var err error
			if when, err = asCondition(pair[0]); err != nil {
				return nil, err
			}
		}
		branches, values = append(branches, branch{when: when}), append(values, pair[len(pair)-1])
	}
	values, err := unify(values...)
	if err != nil {
		return nil, err
	}
	for i, value := range values {
		branches[i].value = value
	}
	return choose(values[0].Type, branches), nil
}

func asCondition(a *node) (*node, error) {
	switch a.Kind {
	case columnar.Bool:
		return a, nil
	case columnar.Null:
		return nullOf(boolType), nil
	default:
		return nil, firstError(misreadOf(a), badInput("expected a condition but found %s", describe(a)).
			suggest("compare it with something, as in width > 640, label IN ('a', 'b') or label IS NOT NULL"))
	}
}
