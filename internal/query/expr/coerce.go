package expr

import (
	"cmp"
	"math/big"
	"slices"
	"time"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// describe names a in a message.
func describe(a *node) string {
	switch {
	case a.column != nil:
		return "column " + excerpt(a.column.Path) + " (" + a.String() + ")"
	case a.constant != nil && a.Kind == columnar.Text:
		return "the text " + excerpt(a.constant.text)
	default:
		return a.String()
	}
}

func mismatch(a, b *node) *mistake {
	return badInput("cannot compare or combine %s with %s", describe(a), describe(b)).suggest("%s", usage(a))
}

// usage says what can be done with a value of a's type.
func usage(a *node) string {
	switch {
	case a.JSON:
		return "look inside JSON with json_get_string(column, 'key'), json_get_int or json_extract"
	case a.Kind == columnar.Text:
		return "write text in quotes, as in 'cat', or convert it with CAST"
	case a.UUID:
		return "write a UUID in quotes, as in '123e4567-e89b-12d3-a456-426614174000'"
	case a.Kind == columnar.Binary:
		return "write bytes as in X'00ff', or test blob_size(column)"
	case a.Kind == columnar.Bool:
		return "a boolean is true or false, without quotes; write a < x < b as x BETWEEN a AND b"
	case a.IsInstant():
		return "write a date or a timestamp in quotes, as in '2024-02-29' or '2024-02-29 12:00'"
	case a.Kind == columnar.Time:
		return "write a time in quotes, as in '12:30:00'"
	case a.Kind == columnar.Duration:
		return "write a count of the column's unit, or an interval such as INTERVAL '90 seconds'"
	case a.Kind == columnar.List:
		return "test a list with array_has(column, value), array_length(column) or column[1]"
	case a.Kind == columnar.Map:
		return "look a key up as in column['key']"
	case a.Kind == columnar.Blob:
		return "a blob can be tested with IS NULL and blob_size(column), or with isNull and sizeOf in a filter"
	case a.Kind == columnar.Opaque:
		return "name one of its fields, as in column.field"
	default:
		return "use a number, or convert with CAST"
	}
}

// adapt reads the constant c, which is not null, as something that can be compared with a.
func adapt(c, a *node) (*node, error) {
	adapted, err := adaptTo(c, a)
	if err != nil && c.constant.misread != nil {
		return nil, c.constant.misread
	}
	return adapted, err
}

func adaptTo(c, a *node) (*node, error) {
	if c.Kind == columnar.Text && (a.IsNumber() || a.IsTemporal()) {
		parsed, err := parseAs(a.Type, c.constant.text)
		if err != nil {
			return nil, badInput("cannot compare %s with %s", describe(a), describe(c)).suggest("%s", usage(a))
		}
		c = parsed
	}
	switch {
	case a.Kind == columnar.Null:
		return c, nil
	case a.Kind == columnar.List && c.Kind == columnar.List:
		return adaptItems(c, a)
	case a.UUID && c.Kind == columnar.Text:
		return uuidValue(c.constant.text, a)
	case !a.IsOrdered():
		return nil, mismatch(a, c)
	case a.IsInstant() && c.IsInstant():
		return inZone(c, a.Zone), nil
	case a.Kind == columnar.Duration && c.IsNumber() && c.constant.exact != nil:
		return constantNode(a.Type, constant{exact: new(big.Rat).Mul(c.constant.exact, stepOf(a.Type))}), nil
	case c.constant.months != 0:
		return nil, badInput("months and years have no fixed length").suggest("give the interval in days")
	case a.IsNumber() && c.IsNumber(), a.IsString() && c.IsString(), a.Kind == c.Kind:
		return c, nil
	default:
		return nil, mismatch(a, c)
	}
}

func adaptItems(c, a *node) (*node, error) {
	items := slices.Clone(c.constant.items)
	for i, item := range items {
		if !item.isNull() {
			var err error
			if items[i], err = adapt(item, itemOf(a)); err != nil {
				return nil, err
			}
		}
	}
	return listValue(items)
}

// parseAs reads text as a constant of the family of t, which is numeric or temporal.
func parseAs(t columnar.Type, text string) (*node, error) {
	switch {
	case t.IsInstant():
		return instant(text, t.Kind)
	case t.Kind == columnar.Time:
		return timeOfDay(text)
	case t.Kind == columnar.Duration:
		if count, err := number(text); err == nil {
			return count, nil
		}
		return interval(text)
	default:
		return number(text)
	}
}

// unify converts values to one type that holds them all.
func unify(values ...*node) ([]*node, error) {
	t, unified, err := commonTypeOf(values)
	for i, v := range unified {
		unified[i] = convert(v, t)
	}
	return unified, err
}

// unifyValues is unify for values of which one becomes the result.
func unifyValues(values []*node) ([]*node, error) { return unify(widenedBesideLiteral(values...)...) }

// widenedBesideLiteral makes narrow floats float64 if a literal with a fraction is among the values, as Lance does.
func widenedBesideLiteral(values ...*node) []*node {
	values = slices.Clone(values)
	if slices.ContainsFunc(values, func(v *node) bool { return v.constant != nil && v.Type == floatType }) {
		for i, v := range values {
			values[i] = widened(v)
		}
	}
	return values
}

// commonTypeOf also gives the values, with the constants among them adapted to the others.
func commonTypeOf(values []*node) (columnar.Type, []*node, error) {
	values = asBooleans(values...)
	lead := values[0]
	for _, v := range values {
		if lead.Kind == columnar.Null || lead.constant != nil && v.constant == nil && v.Kind != columnar.Null {
			lead = v
		}
	}
	t := lead.Type
	for i, v := range values {
		var err error
		if v != lead && v.constant != nil && !v.isNull() {
			if v, err = adapt(v, lead); err != nil {
				return t, nil, err
			}
		}
		var ok bool
		if t, ok = commonType(t, v); !ok {
			return t, nil, mismatch(lead, v)
		}
		values[i] = v
	}
	return t, values, nil
}

// asBooleans copies values. If one is a boolean, those that can stand for a condition do.
func asBooleans(values ...*node) []*node {
	values = slices.Clone(values)
	if slices.ContainsFunc(values, func(v *node) bool { return v.Kind == columnar.Bool }) {
		for i, v := range values {
			values[i] = cmp.Or(v.condition, v)
		}
	}
	return values
}

// sameType is == for types that may have items.
func sameType(a, b columnar.Type) bool {
	if a.Item == nil || a.Kind != b.Kind {
		return a == b
	}
	return sameType(*a.Item, *b.Item) && (a.Key == nil || sameType(*a.Key, *b.Key))
}

// commonType widens t to hold v too.
func commonType(t columnar.Type, v *node) (columnar.Type, bool) {
	switch {
	case v.Kind == columnar.Null:
		return t, true
	case t.Kind == columnar.Null:
		return v.Type, true
	case t.Kind == columnar.List && v.Kind == columnar.List:
		item, items, ok := *t.Item, []*node{itemOf(v)}, true
		if v.constant != nil && !v.isNull() {
			items = v.constant.items
		}
		for i := 0; ok && i < len(items); i++ {
			item, ok = commonType(item, items[i])
		}
		return listOfType(item), ok
	case t.Kind < columnar.Blob && !t.IsNumber() && sameType(t, v.Type):
		return t, true
	case !v.IsOrdered():
		return t, false
	case t.IsNumber() && v.IsNumber():
		return commonNumber(t, v), true
	case t.IsInstant() && v.IsInstant(), t.IsTemporal() && t.Kind == v.Kind:
		t.Kind, t.Unit = max(t.Kind, v.Kind), min(t.Unit, v.Unit)
		if t.Zone == nil {
			t.Zone = v.Zone
		}
		return t, true
	case t.IsString() && v.IsString():
		return columnar.Type{Kind: max(t.Kind, v.Kind)}, !t.JSON
	default:
		return t, t.Kind == v.Kind
	}
}

func commonNumber(t columnar.Type, v *node) columnar.Type {
	isLiteral := v.constant != nil && v.constant.exact != nil
	switch {
	case t.Kind == columnar.Float && (v.Kind != columnar.Float || isLiteral):
		return t
	case t.Kind == columnar.Float && t.Precision != v.Precision:
		t.Precision = min(t.Precision, v.Precision, columnar.Float32)
		return t
	case t.Kind == columnar.Decimal && v.Kind == columnar.Float && isLiteral:
		digits, _ := v.constant.exact.FloatPrec()
		return columnar.Type{Kind: columnar.Decimal, Scale: max(t.Scale, digits)}
	case v.Kind == columnar.Float:
		return v.Type
	case t.Kind == v.Kind && t.Kind != columnar.Decimal:
		return t
	default:
		return columnar.Type{Kind: columnar.Decimal, Scale: max(t.Scale, v.Scale, 0)}
	}
}

// convert gives a as type t, which commonType chose.
func convert(a *node, t columnar.Type) *node {
	switch {
	case sameType(a.Type, t):
		return a
	case a.Kind == columnar.Null || a.isNull():
		return nullOf(t)
	case t.Kind == columnar.List && a.constant != nil:
		return constantList(t, a.constant.items)
	case t.Kind == columnar.List && (a.Item.Kind != columnar.Float || *t.Item != floatType):
		n, _ := mapItems(a, func(item *node) (*node, error) { return convert(item, *t.Item), nil })
		return n
	case t.Kind == columnar.Float:
		return toFloat(a, t)
	case t.Kind == columnar.Decimal && a.constant != nil:
		return constantNode(t, constant{exact: a.constant.exact})
	case t.Kind == columnar.Decimal:
		return rescaled(toDecimal(a), t.Scale, roundHalfAway)
	case t.IsTemporal():
		return inUnit(inZone(a, t.Zone), t)
	default:
		return retyped(t, a)
	}
}

func toFloat(a *node, t columnar.Type) *node {
	round := t.Precision.Round
	switch {
	case a.constant != nil:
		return floatValue(t, round(a.asFloat()))
	case a.Kind == columnar.Float && (t.Precision == columnar.Float64 || t.Precision == a.Precision):
		return retyped(t, a)
	case a.Kind == columnar.Float:
		return map1(t, a, func(_ *frame, x float64) (float64, bool) { return round(x), true })
	case a.Kind == columnar.Uint:
		return map1(t, a, func(_ *frame, x int64) (float64, bool) { return round(float64(uint64(x ^ columnar.UintBias))), true })
	case a.Kind == columnar.Decimal:
		return map1(t, a, func(_ *frame, x *big.Int) (float64, bool) { return round(columnar.DecimalToFloat(x, a.Scale)), true })
	default:
		return map1(t, a, func(_ *frame, x int64) (float64, bool) { return round(float64(x)), true })
	}
}

// toDecimal takes an integer or a decimal.
func toDecimal(a *node) *node {
	t := columnar.Type{Kind: columnar.Decimal}
	switch a.Kind {
	case columnar.Decimal:
		return a
	case columnar.Uint:
		return map1(t, a, func(f *frame, x int64) (*big.Int, bool) {
			return f.newDecimal().SetUint64(uint64(x ^ columnar.UintBias)), true
		})
	default:
		return map1(t, a, func(f *frame, x int64) (*big.Int, bool) { return f.newDecimal().SetInt64(x), true })
	}
}

// inUnit converts between temporal types, rounding down to a coarser unit.
func inUnit(a *node, t columnar.Type) *node {
	from, to := a.Unit, t.Unit
	switch {
	case a.constant != nil && !a.isNull():
		c := *a.constant
		steps, _ := stepsOf(t, c.exact)
		c.exact = new(big.Rat).SetInt(steps.Mul(steps, big.NewInt(to)))
		return constantNode(t, c)
	case from == to:
		return retyped(t, a)
	case from < to:
		return map1(t, a, func(_ *frame, x int64) (int64, bool) { return floorDivide(x, to/from), true })
	default:
		return map1(t, a, func(f *frame, x int64) (int64, bool) { return multiplyInts(f, x, from/to) })
	}
}

// inZone reads a wall-clock timestamp as local time in zone, as Lance does. One that has a zone is
// already an instant, and so is a date, which to Lance is midnight in UTC.
func inZone(a *node, zone *time.Location) *node {
	if zone == nil || a.Zone != nil || a.Kind == columnar.Date || a.isNull() {
		return a
	}
	t := columnar.Type{Kind: columnar.Timestamp, Unit: a.Unit, Zone: zone}
	if a.constant != nil {
		seconds, _ := stepsOf(columnar.Type{Kind: columnar.Timestamp, Unit: second}, a.constant.exact)
		shift := big.NewRat((fromWallClock(seconds.Int64(), zone)-seconds.Int64())*second, 1)
		return constantNode(t, constant{exact: shift.Add(shift, a.constant.exact)})
	}
	perSecond := second / t.Unit
	return map1(t, a, func(f *frame, x int64) (int64, bool) {
		seconds := floorDivide(x, perSecond)
		return addInts(f, x, (fromWallClock(seconds, zone)-seconds)*perSecond)
	})
}
