package expr

import (
	"math/big"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

func temporalArithmetic(op string, a, b *node) (*node, error) {
	if (op == "+" || op == "*") && (!a.IsTemporal() || a.Kind == columnar.Duration && b.IsInstant()) {
		a, b = b, a
	}
	if a.isNull() || b.isNull() {
		return nullOf(columnar.Type{}), nil
	}
	additive := op == "+" || op == "-"
	switch {
	case additive && a.Kind == columnar.Date && b.Kind == columnar.Int:
		return map2(dateType, inUnit(a, dateType), b, intOperators[op]), nil
	case additive && a.IsInstant() && b.Kind == columnar.Duration:
		return shifted(op, a, b), nil
	case op == "-" && a.Kind == columnar.Date && b.Kind == columnar.Date:
		return map2(intType, inUnit(a, dateType), inUnit(b, dateType), intOperators[op]), nil
	case op == "-" && !b.IsNumber() && (b.Kind != columnar.Duration || a.Kind == b.Kind), op == "+" && a.Kind == columnar.Duration && a.Kind == b.Kind:
		operands, err := unify(a, b)
		if err != nil {
			return nil, err
		}
		return map2(columnar.Type{Kind: columnar.Duration, Unit: operands[0].Unit}, operands[0], operands[1], intOperators[op]), nil
	case !additive && a.Kind == columnar.Duration && b.Kind == columnar.Int:
		return map2(a.Type, a, b, intOperators[op]), nil
	default:
		return nil, badInput("cannot apply %s to %s and %s", op, describe(a), describe(b)).
			suggest("add or subtract an interval, as in created + INTERVAL '1 day'")
	}
}

// shifted moves an instant by a duration. An interval's months go by the calendar, and stop at a short month's end.
func shifted(op string, a, by *node) *node {
	t := columnar.Type{Kind: columnar.Timestamp, Unit: min(a.Unit, by.Unit), Zone: a.Zone}
	if c := by.constant; c != nil {
		if _, exact := stepsOf(a.Type, c.exact); exact {
			t = a.Type
		}
		if months := time.Month(c.months); months != 0 {
			if op == "-" {
				months = -months
			}
			a = onCalendar(a, func(value time.Time) time.Time {
				year, month, day := value.Date()
				lastDay := time.Date(year, month+months+1, 0, 0, 0, 0, 0, time.UTC).Day()
				return value.AddDate(0, int(months), min(day, lastDay)-day)
			})
		}
		by = constantNode(by.Type, constant{exact: c.exact})
	}
	return map2(t, inUnit(a, t), inUnit(by, columnar.Type{Kind: columnar.Duration, Unit: t.Unit}), intOperators[op])
}

// onCalendar changes each instant by way of its local date and time.
func onCalendar(a *node, change func(time.Time) time.Time) *node {
	return map1(a.Type, a, func(f *frame, x int64) (int64, bool) {
		value := change(timeAt(&a.Type, x))
		return stepsAt(f, &a.Type, value.Unix(), int64(value.Nanosecond()))
	})
}

var dateParts = map[string]func(time.Time) int{
	"year":        time.Time.Year,
	"quarter":     func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"month":       func(t time.Time) int { return int(t.Month()) },
	"week":        func(t time.Time) int { _, week := t.ISOWeek(); return week },
	"day":         time.Time.Day,
	"doy":         time.Time.YearDay,
	"dow":         func(t time.Time) int { return int(t.Weekday()) },
	"hour":        time.Time.Hour,
	"minute":      time.Time.Minute,
	"second":      time.Time.Second,
	"millisecond": func(t time.Time) int { return t.Second()*1e3 + t.Nanosecond()/1e6 },
	"microsecond": func(t time.Time) int { return t.Second()*1e6 + t.Nanosecond()/1e3 },
}

func datePart(args []*node) (*node, error) {
	name, a := strings.TrimSuffix(strings.ToLower(args[0].constant.text), "s"), args[1]
	if name == "epoch" {
		return map1(floatType, a, func(_ *frame, x int64) (float64, bool) {
			value := timeAt(&a.Type, x)
			return float64(value.Unix()) + float64(value.Nanosecond())/float64(second), true
		}), nil
	}
	part, known := dateParts[name]
	if unit := spans[name]; !known || a.Kind == columnar.Time && (unit.nanoseconds == 0 || unit.nanoseconds >= columnar.Day) {
		return nil, unsupported("the part %s of %s", excerpt(name), a.Type).
			suggest("use year, quarter, month, week, day, dow, doy, hour, minute, second or epoch")
	}
	return map1(intType, a, func(_ *frame, x int64) (int64, bool) { return int64(part(timeAt(&a.Type, x))), true }), nil
}

func partNamed(name string) builder {
	return func(args []*node) (*node, error) { return datePart([]*node{textValue(name), args[0]}) }
}

func dateTrunc(args []*node) (*node, error) {
	name := strings.ToLower(args[0].constant.text)
	unit, known := intervalUnit(name)
	if !known {
		return nil, badInput("cannot truncate to %s", excerpt(name)).suggest("use year, quarter, month, week, day, hour, minute or second")
	}
	return onCalendar(args[1], func(t time.Time) time.Time {
		year, month, day := t.Date()
		switch {
		case unit.months > 0:
			month, day = month-(month-1)%time.Month(unit.months), 1
		case unit.nanoseconds > columnar.Day:
			day -= (int(t.Weekday()) + 6) % 7
		case unit.nanoseconds < columnar.Day:
			sinceHour := int64(t.Minute()*60+t.Second())*second + int64(t.Nanosecond())
			return t.Add(-time.Duration(sinceHour % unit.nanoseconds))
		}
		return time.Date(year, month, day, 0, 0, 0, 0, t.Location())
	}), nil
}

// toTimestamp reads text, or a count of unit since 1970.
func toTimestamp(unit int64) builder {
	return func(args []*node) (*node, error) {
		a := args[0]
		switch {
		case a.Kind == columnar.Int:
			return retyped(columnar.Type{Kind: columnar.Timestamp, Unit: unit}, a), nil
		case a.IsNumber() && a.constant != nil && a.constant.exact != nil:
			return temporalValue(timestampType, new(big.Rat).Mul(a.constant.exact, big.NewRat(unit, 1))), nil
		default:
			return cast(a, target{Type: columnar.Type{Kind: columnar.Timestamp}})
		}
	}
}

// wallClock is what clocks show at a timestamp, in its zone.
func wallClock(a *node) *node {
	if a.Zone == nil {
		return a
	}
	return map1(columnar.Type{Kind: columnar.Timestamp, Unit: a.Unit}, a, func(f *frame, x int64) (int64, bool) {
		_, east := timeAt(&a.Type, x).Zone()
		return addInts(f, x, int64(east)*(second/a.Unit))
	})
}
