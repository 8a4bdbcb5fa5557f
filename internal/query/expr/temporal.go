package expr

import (
	"cmp"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

const (
	microsecond = int64(time.Microsecond)
	second      = int64(time.Second)
)

var (
	dateType      = columnar.Type{Kind: columnar.Date, Unit: columnar.Day}
	timeType      = columnar.Type{Kind: columnar.Time, Unit: 1}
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
		nanoseconds += r.fraction(0)
	}
	return nanoseconds
}

// fraction reads the digits after a point as nanoseconds: that many, or for 0 up to nine.
func (r *reader) fraction(count int) int64 {
	before := len(r.rest)
	fraction := int64(r.digits(max(count, 1), cmp.Or(count, 9), int(second)))
	for range 9 - (before - len(r.rest)) {
		fraction *= 10
	}
	return fraction
}

// instant reads the rest as a zone, and gives the instant at which clocks there show that time.
func (r *reader) instant(wall int64) int64 {
	if r.accept(" "); r.rest != "" && (r.rest[0] == '+' || r.rest[0] == '-') {
		return wall - r.offset()
	}
	zone, known := zoneNamed(r.rest)
	if r.rest, r.ok = "", r.ok && known; !r.ok {
		return 0
	}
	return fromWallClock(wall, zone)
}

var (
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]{0,30}(/[A-Z][\w+-]{0,30}){0,2}$`)
	// zones has the zones that were found, by name. The zone database bounds it.
	zones sync.Map
)

// zoneNamed takes Z, an offset such as +05:30, or a name in the IANA database such as Europe/Berlin.
func zoneNamed(name string) (*time.Location, bool) {
	if strings.EqualFold(name, "z") || strings.EqualFold(name, "utc") {
		return time.UTC, true
	}
	if zone, known := zones.Load(name); known {
		return zone.(*time.Location), true
	}
	if !zoneName.MatchString(name) || name == "Local" {
		r := reader{rest: name, ok: true}
		east := r.offset()
		return time.FixedZone(name, int(east)), r.ok && r.rest == ""
	}
	zone, err := time.LoadLocation(name)
	if err == nil {
		zones.Store(strings.Clone(name), zone)
	}
	return zone, err == nil
}

func unknownZone(name string) *mistake {
	return badInput("%s is not a time zone", excerpt(name)).suggest("write it as in Europe/Berlin, UTC or +05:30")
}

// offset reads +05, +0530 or +05:30 as seconds east.
func (r *reader) offset() int64 {
	west := r.accept("-")
	r.ok = (west || r.accept("+")) && r.ok
	seconds := r.digits(2, 2, 23) * 3600
	if r.accept(":") || isDigit(r.rest, 0) {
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
			m.seconds = r.instant(m.seconds)
		}
	}
	return m, r.ok && r.rest == "" && date.Month() == month && date.Day() == day
}

// instant reads a timestamp, with or without a zone. Text without a time becomes the kind wanted.
func instant(text string, wanted columnar.Kind) (*node, error) {
	m, ok := parseMoment(text)
	if !ok {
		return nil, badInput("%s is not a date or a timestamp", excerpt(text)).
			suggest("write it as in '2024-02-29', '2024-02-29 12:00 Europe/Berlin' or '2024-02-29T12:00:00.5+01:00'")
	}
	t := timestampType
	if !m.hasTime && wanted == columnar.Date {
		t = dateType
	} else if m.hasZone {
		t.Zone = time.UTC
	}
	return temporalValue(t, nanosecondsOf(m.seconds, m.nanoseconds)), nil
}

func parseClock(text string) (nanoseconds int64, ok bool) {
	r := reader{rest: strings.TrimSpace(text), ok: true}
	clock := r.clock()
	return clock, r.ok && r.rest == ""
}

func timeOfDay(text string) (*node, error) {
	clock, ok := parseClock(text)
	if !ok {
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

var unitAbbreviations = map[string]string{
	"y": "year", "yr": "year", "qtr": "quarter", "mon": "month", "w": "week", "d": "day", "h": "hour", "hr": "hour", "m": "minute", "min": "minute",
	"s": "second", "sec": "second", "ms": "millisecond", "msec": "millisecond", "us": "microsecond", "usec": "microsecond", "ns": "nanosecond",
}

// unitName spells out a unit of time, in the singular.
func unitName(word string) string {
	word = strings.ToLower(word)
	singular := strings.TrimSuffix(word, "s")
	return cmp.Or(unitAbbreviations[word], unitAbbreviations[singular], singular)
}

func intervalUnit(word string) (span, bool) {
	unit, ok := spans[unitName(word)]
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
