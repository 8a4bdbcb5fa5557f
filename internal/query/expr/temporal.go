package expr

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

const (
	microsecond = int64(time.Microsecond)
	second      = int64(time.Second)
)

var (
	dateType      = columnar.Type{Kind: columnar.Date, Unit: columnar.Day}
	timestampType = columnar.Type{Kind: columnar.Timestamp, Unit: microsecond}
)

// temporalValue has microseconds as its unit, for their range, unless it needs nanoseconds.
func temporalValue(t columnar.Type, nanoseconds *big.Rat) *node {
	if _, exact := stepsOf(t, nanoseconds); !exact {
		t.Unit = 1
	}
	return constantNode(t, constant{exact: nanoseconds})
}

func nanosecondsOf(seconds, nanoseconds int64) *big.Rat {
	total := big.NewInt(seconds)
	total.Mul(total, big.NewInt(second))
	return new(big.Rat).SetInt(total.Add(total, big.NewInt(nanoseconds)))
}

// moment is a parsed date or timestamp.
type moment struct {
	seconds, nanoseconds int64
	hasTime, hasZone     bool
}

// reader consumes text from the left, without allocating. One failure clears ok for good.
type reader struct {
	rest string
	ok   bool
}

func (r *reader) accept(anyOf string) bool {
	found := r.rest != "" && strings.IndexByte(anyOf, r.rest[0]) >= 0
	if found {
		r.rest = r.rest[1:]
	}
	return found
}

// digits reads a number of fewest to most digits that is at most limit.
func (r *reader) digits(fewest, most, limit int) int {
	length := min(skipDigits(r.rest, 0), most)
	if length < fewest {
		r.ok = false
		return 0
	}
	n, _ := strconv.Atoi(r.rest[:length])
	r.rest, r.ok = r.rest[length:], r.ok && n <= limit
	return n
}

// clock reads 12:30, 12:30:15 or 12:30:15.250 as nanoseconds.
func (r *reader) clock() int64 {
	seconds := r.digits(1, 2, 23) * 3600
	r.ok = r.accept(":") && r.ok
	seconds += r.digits(2, 2, 59) * 60
	if !r.accept(":") {
		return int64(seconds) * second
	}
	nanoseconds := int64(seconds+r.digits(2, 2, 59)) * second
	if r.accept(".") {
		before := len(r.rest)
		fraction := int64(r.digits(1, 9, int(second)))
		for range 9 - (before - len(r.rest)) {
			fraction *= 10
		}
		nanoseconds += fraction
	}
	return nanoseconds
}

// zone reads Z, UTC, +05, +0530 or +05:30 as seconds east.
func (r *reader) zone() int64 {
	r.accept(" ")
	if strings.EqualFold(r.rest, "z") || strings.EqualFold(r.rest, "utc") {
		r.rest = ""
		return 0
	}
	west := r.accept("-")
	r.ok = (west || r.accept("+")) && r.ok
	seconds := r.digits(2, 2, 23) * 3600
	if r.accept(":") || r.rest != "" {
		seconds += r.digits(2, 2, 59) * 60
	}
	if west {
		return -int64(seconds)
	}
	return int64(seconds)
}

func parseMoment(text string) (moment, bool) {
	const maxYear = 999_999_999
	r := reader{rest: strings.TrimSpace(text), ok: true}
	sign := 1
	if !r.accept("+") && r.accept("-") {
		sign = -1
	}
	year := sign * r.digits(4, 9, maxYear)
	r.ok = r.accept("-") && r.ok
	month := time.Month(r.digits(1, 2, 12))
	r.ok = r.accept("-") && r.ok
	day := r.digits(1, 2, 31)
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	m := moment{seconds: date.Unix(), hasTime: r.accept("Tt ")}
	if m.hasTime {
		clock := r.clock()
		m.seconds, m.nanoseconds = m.seconds+clock/second, clock%second
		if m.hasZone = r.rest != ""; m.hasZone {
			m.seconds -= r.zone()
		}
	}
	return m, r.ok && r.rest == "" && date.Month() == month && date.Day() == day
}

// instant reads a timestamp, with or without a zone. Text without a time becomes the kind wanted.
func instant(text string, wanted columnar.Kind) (*node, error) {
	m, ok := parseMoment(text)
	if !ok {
		return nil, badInput("%s is not a date or a timestamp", excerpt(text)).
			suggest("write it as in '2024-02-29', '2024-02-29 12:00' or '2024-02-29T12:00:00.5+01:00'")
	}
	t := timestampType
	if !m.hasTime && wanted == columnar.Date {
		t = dateType
	} else if m.hasZone {
		t.Zone = time.UTC
	}
	return temporalValue(t, nanosecondsOf(m.seconds, m.nanoseconds)), nil
}

func timeOfDay(text string) (*node, error) {
	r := reader{rest: strings.TrimSpace(text), ok: true}
	clock := r.clock()
	if !r.ok || r.rest != "" {
		return nil, badInput("%s is not a time", excerpt(text)).suggest("write it as in '12:30' or '23:59:59.250'")
	}
	return temporalValue(columnar.Type{Kind: columnar.Time, Unit: microsecond}, big.NewRat(clock, 1)), nil
}

// span is a length of time: months, which vary, or nanoseconds.
type span struct{ months, nanoseconds int64 }

var spans = map[string]span{
	"year": {months: 12}, "quarter": {months: 3}, "month": {months: 1},
	"week": {0, 7 * columnar.Day}, "day": {0, columnar.Day}, "hour": {0, 3600 * second}, "minute": {0, 60 * second},
	"second": {0, second}, "millisecond": {0, second / 1000}, "microsecond": {0, microsecond}, "nanosecond": {0, 1},
}

func intervalUnit(word string) (span, bool) {
	unit, ok := spans[strings.TrimSuffix(word, "s")]
	return unit, ok
}

var intervalPart = regexp.MustCompile(`^\s*([-+]?\d{1,18}(?:\.\d{1,9})?)\s*([a-z]+)\s*`)

// interval reads text such as 1 day 12 hours.
func interval(text string) (*node, error) {
	const maxMonths = 12 * 100_000
	invalid := badInput("%s is not an interval", excerpt(text)).suggest("write it as in INTERVAL '1 day 12 hours'")
	months, nanoseconds := new(big.Rat), new(big.Rat)
	for rest, first := strings.ToLower(text), true; first || rest != ""; first = false {
		part := intervalPart.FindStringSubmatch(rest)
		if part == nil {
			return nil, invalid
		}
		unit, ok := intervalUnit(part[2])
		if !ok {
			return nil, invalid
		}
		count, _ := new(big.Rat).SetString(part[1])
		months.Add(months, new(big.Rat).Mul(count, big.NewRat(unit.months, 1)))
		nanoseconds.Add(nanoseconds, count.Mul(count, big.NewRat(unit.nanoseconds, 1)))
		rest = rest[len(part[0]):]
	}
	if !months.IsInt() || months.Num().CmpAbs(big.NewInt(maxMonths)) > 0 {
		return nil, invalid
	}
	n := temporalValue(columnar.Type{Kind: columnar.Duration, Unit: microsecond}, nanoseconds)
	n.constant.months = int(months.Num().Int64())
	return n, nil
}

// fromWallClock is the instant at which clocks in zone show that time. Both are seconds since 1970.
func fromWallClock(seconds int64, zone *time.Location) int64 {
	wall := time.Unix(seconds, 0).UTC()
	year, month, day := wall.Date()
	hour, minute, sec := wall.Clock()
	return time.Date(year, month, day, hour, minute, sec, 0, zone).Unix()
}

// timeAt is a value of a date, timestamp or time type, in its zone.
func timeAt(t *columnar.Type, x int64) time.Time {
	var value time.Time
	if t.Unit >= second {
		value = time.Unix(x*(t.Unit/second), 0)
	} else {
		value = time.Unix(x/(second/t.Unit), x%(second/t.Unit)*t.Unit)
	}
	if t.Zone == nil {
		return value.UTC()
	}
	return value.In(t.Zone)
}

// stepsAt undoes timeAt.
func stepsAt(f *frame, t *columnar.Type, seconds, nanoseconds int64) (int64, bool) {
	if t.Unit >= second {
		return floorDivide(seconds, t.Unit/second), true
	}
	whole, ok := multiplyInts(f, seconds, second/t.Unit)
	return whole + nanoseconds/t.Unit, ok
}
