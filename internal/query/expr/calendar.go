package expr

import (
	"math/big"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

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
			a = onCalendar(a, func(value time.Time) time.Time { return addMonths(value, int(months)) })
		}
		by = constantNode(by.Type, constant{exact: c.exact})
	}
	return map2(t, inUnit(a, t), inUnit(by, columnar.Type{Kind: columnar.Duration, Unit: t.Unit}), intOperators[op])
}

func addMonths(value time.Time, months int) time.Time {
	year, month, day := value.Date()
	lastDay := time.Date(year, month+time.Month(months)+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return value.AddDate(0, months, min(day, lastDay)-day)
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
	"isodow":      isoWeekday,
	"isoyear":     isoYear,
	"hour":        time.Time.Hour,
	"minute":      time.Time.Minute,
	"second":      time.Time.Second,
	"millisecond": func(t time.Time) int { return t.Second()*1e3 + t.Nanosecond()/1e6 },
	"microsecond": func(t time.Time) int { return t.Second()*1e6 + t.Nanosecond()/1e3 },
	"nanosecond":  func(t time.Time) int { return t.Second()*1e9 + t.Nanosecond() },
}

func isoWeekday(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }
func isoYear(t time.Time) int    { year, _ := t.ISOWeek(); return year }

func datePart(args []*node) (*node, error) {
	name, a := unitName(args[0].constant.text), args[1]
	if name == "epoch" {
		return map1(floatType, a, func(_ *frame, x int64) (float64, bool) {
			return float64(x) * float64(max(a.Unit/second, 1)) / float64(max(second/a.Unit, 1)), true
		}), nil
	}
	part, known := dateParts[name]
	unit := spans[name].nanoseconds
	if !known || unit == 0 && !a.IsInstant() || a.Kind == columnar.Time && unit >= columnar.Day {
		return nil, unsupported("the part %s of %s", excerpt(name), a.Type).
			suggest("use year, quarter, month, week, day, dow, doy, hour, minute, second or epoch")
	}
	var n *node
	if a.Kind == columnar.Duration { // its whole length in that unit
		n = retyped(intType, truncated(a, columnar.Type{Kind: a.Kind, Unit: unit}))
	} else {
		n = map1(intType, a, func(_ *frame, x int64) (int64, bool) { return int64(part(timeAt(&a.Type, x))), true })
	}
	if unit != 1 {
		declare(n, signedTypes[32])
	}
	return n, nil
}

func partNamed(name string) builder {
	return func(args []*node) (*node, error) { return datePart([]*node{textValue(name), args[0]}) }
}

func dateTrunc(args []*node) (*node, error) {
	name := args[0].constant.text
	unit, known := intervalUnit(name)
	if !known || args[1].Kind == columnar.Time && (unit.months > 0 || unit.nanoseconds >= columnar.Day) {
		return nil, badInput("cannot truncate %s to %s", args[1].Type, excerpt(name)).suggest("use year, quarter, month, week, day, hour, minute or second")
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

// dateBin gives the start of the stride that each instant is in, counted in UTC from an origin, or else from 1970.
func dateBin(args []*node) (*node, error) {
	stride, a := args[0], args[1]
	if stride.Kind == columnar.Text {
		var err error
		if stride, err = interval(stride.constant.text); err != nil {
			return nil, err
		}
	}
	months, length := stride.constant.months, stride.constant.exact.Sign()
	if months < 0 || length < 0 || (months == 0) == (length == 0) {
		return nil, badInput("date_bin needs a positive interval, of months or else of a fixed length").suggest("write date_bin('15 minutes', column)")
	}
	origin := temporalValue(timestampType, new(big.Rat))
	if len(args) > 2 {
		origin = inZone(args[2], a.Zone)
	}
	t := columnar.Type{Kind: columnar.Timestamp, Unit: min(a.Unit, stride.Unit, origin.Unit), Zone: a.Zone}
	width := inUnit(constantNode(stride.Type, constant{exact: stride.constant.exact}), columnar.Type{Kind: columnar.Duration, Unit: t.Unit})
	return mapRows(t, []*node{inUnit(a, t), inUnit(origin, t), width}, func(r *row) (int64, bool) {
		if months == 0 {
			since, ok := intOperators["-"](r.frame, r.int(0), r.int(1))
			return r.int(1) + floorDivide(since, r.int(2))*r.int(2), ok
		}
		value, first := timeAt(&t, r.int(0)).UTC(), timeAt(&t, r.int(1)).UTC()
		strides := int(floorDivide(int64((value.Year()-first.Year())*12+int(value.Month()-first.Month())), int64(months)))
		start := addMonths(first, strides*months)
		if start.After(value) {
			start = addMonths(first, (strides-1)*months)
		}
		return stepsAt(r.frame, &t, start.Unix(), int64(start.Nanosecond()))
	}), nil
}

// binnedResult is the type of date_trunc and date_bin, for which Lance reads a date as nanoseconds.
func binnedResult(args []*node) arrow.DataType {
	if args[1].Kind == columnar.Date {
		return &arrow.TimestampType{Unit: arrow.Nanosecond}
	}
	return arrowTypeOf(args[1])
}

// toTimestamp reads text, perhaps by formats, or else a count of unit since 1970. It keeps fractions down to precision.
func toTimestamp(unit, precision int64) builder {
	return func(args []*node) (*node, error) {
		a, t := args[0], columnar.Type{Kind: columnar.Timestamp, Unit: precision}
		// Nanoseconds reach only from 1677 to 2262, so they are used where they are asked for or are already there.
		wide := columnar.Type{Kind: columnar.Timestamp, Unit: min(unit, microsecond)}
		var err error
		switch {
		case len(args) > 1:
			a, err = parsedBy(a, args[1:], wide)
		case a.Kind == columnar.Int:
			a = retyped(columnar.Type{Kind: columnar.Timestamp, Unit: unit}, a)
		case a.IsNumber():
			if a, err = arithmetic("*", widened(a), integer(unit/precision)); err == nil {
				a = castNumber(a, target{Type: t})
			}
		case a.Kind == columnar.Text && a.constant == nil:
			a, err = cast(a, target{Type: wide})
		default:
			a, err = cast(a, plain(columnar.Timestamp))
		}
		if err != nil {
			return nil, err
		}
		if t.Zone = a.Zone; a.Unit < precision && a.Kind != columnar.Null {
			a = truncated(a, t)
		}
		return declare(a, widestArrowType(t)), nil
	}
}

func fromUnixTime(args []*node) (*node, error) {
	n, err := toTimestamp(second, second)(args[:1])
	if err != nil || len(args) == 1 {
		return n, err
	}
	t := n.Type
	var known bool
	if t.Zone, known = zoneNamed(args[1].constant.text); !known {
		return nil, unknownZone(args[1].constant.text)
	}
	return retyped(t, n), nil
}

func toUnixTime(args []*node) (*node, error) {
	n, err := toTimestamp(second, second)(args)
	if err != nil {
		return nil, err
	}
	return retyped(intType, n), nil
}

// parsedAs builds to_date and to_time, which take any formats after their text.
func parsedAs(t columnar.Type) builder {
	return func(args []*node) (*node, error) {
		if len(args) > 1 {
			return parsedBy(args[0], args[1:], t)
		}
		return cast(args[0], target{Type: t})
	}
}

func toLocalTime(args []*node) (*node, error) { return wallClock(args[0]), nil }

var errNoSuchTime = badInput("make_date or make_time was given a date or a time that does not exist").suggest("guard it with CASE")

func makeDate(args []*node) (*node, error) {
	return mapRows(dateType, args, func(r *row) (int64, bool) {
		const maxYear = 262_142 // Lance's
		year, month, day := r.int(0), r.int(1), r.int(2)
		date := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
		exists := -maxYear <= year && year <= maxYear && int64(date.Month()) == month && int64(date.Day()) == day
		return date.Unix() / (columnar.Day / second), r.require(exists, errNoSuchTime)
	}), nil
}

func makeTime(args []*node) (*node, error) {
	return mapRows(columnar.Type{Kind: columnar.Time, Unit: second}, args, func(r *row) (int64, bool) {
		hour, minute, sec := r.int(0), r.int(1), r.int(2)
		return (hour*60+minute)*60 + sec, r.require(min(hour, minute, sec) >= 0 && hour < 24 && max(minute, sec) < 60, errNoSuchTime)
	}), nil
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
