package expr

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// parsedBy reads text as a date, a timestamp or a time, by the first of formats that fits it.
func parsedBy(a *node, formats []*node, t columnar.Type) (*node, error) {
	if a.Kind != columnar.Text {
		return nil, badInput("a format is for reading text, not %s", describe(a)).suggest("to write a time as text, use to_char")
	}
	compiled, weight := make([]timeFormat, len(formats)), 0
	for i, format := range formats {
		var err error
		if compiled[i], _, err = compileTimeFormat(format.constant.text); err != nil {
			return nil, err
		}
		weight += len(compiled[i]) / patternPerTerm
	}
	unfit := badInput("a value of %s does not fit the format %s", describe(a), excerpt(formats[0].constant.text)).
		suggest("give more formats after it, or guard it with regexp_like")
	n := mapRows(t, []*node{a}, func(r *row) (int64, bool) {
		for _, format := range compiled {
			if value, ok := format.parse(r.text(0), t.Kind); ok && t.Kind == columnar.Time {
				return (int64(value.Hour()*3600+value.Minute()*60+value.Second())*second + int64(value.Nanosecond())) / t.Unit, true
			} else if ok {
				return stepsAt(r.frame, &t, value.Unix(), int64(value.Nanosecond()))
			}
		}
		return 0, r.require(false, unfit)
	})
	n.weight += weight
	return n, nil
}

// timeFields is what a format has found in text: numbers by the letters of their specifiers, and a zone.
type timeFields struct {
	numbers ['z' + 1]int
	found   ['z' + 1]bool
	zone    *time.Location
}

func (f *timeFields) set(letter byte, n int) { f.numbers[letter], f.found[letter] = n, true }

// either gives the number of the first of some specifiers that was found.
func (f *timeFields) either(letters string) (int, bool) {
	for _, letter := range []byte(letters) {
		if f.found[letter] {
			return f.numbers[letter], true
		}
	}
	return 0, false
}

func (format timeFormat) parse(text string, kind columnar.Kind) (time.Time, bool) {
	r, fields := reader{rest: text, ok: true}, timeFields{zone: time.UTC}
	for i := 0; i < len(format) && r.ok; i++ {
		r.formatItem(format[i], &fields)
	}
	if !r.ok || r.rest != "" {
		return time.Time{}, false
	}
	value, ok := fields.resolve(kind != columnar.Time)
	// A date that does not exist was moved to one that does, which no longer agrees with the text.
	for _, letter := range []byte("YGCygqmdejwuVUWHkIlMS") {
		ok = ok && (!fields.found[letter] || timeNumbers[string(letter)].of(value) == fields.numbers[letter])
	}
	return value, ok
}

func (r *reader) formatItem(item formatItem, fields *timeFields) {
	switch specifier := item.specifier; {
	case specifier == "":
		r.literal(item.literal)
	case item.number != nil:
		r.rest = strings.TrimLeftFunc(r.rest, unicode.IsSpace)
		fields.set(specifier[0], r.timeNumber(item))
	case specifier == "b" || specifier == "B":
		fields.set('m', r.name(12, func(i int) string { return time.Month(i + 1).String() })+1)
	case specifier == "a" || specifier == "A":
		fields.set('w', r.name(7, func(i int) string { return time.Weekday(i).String() }))
	case specifier == "p" || specifier == "P":
		fields.set('p', r.name(2, func(i int) string { return [...]string{"AM", "PM"}[i] }))
	case strings.HasSuffix(specifier, "f"):
		if specifier[0] != '.' || r.accept(".") {
			most, _ := strconv.Atoi(specifier[:1])
			fields.set('f', int(r.fraction(most)))
		}
	case specifier == "Z":
		name, rest, _ := strings.Cut(r.rest, " ")
		r.rest = r.rest[len(r.rest)-len(rest)-min(len(rest), 1):]
		fields.zone, r.ok = zoneNamed(name)
	case r.accept("Zz"):
	default:
		r.rest = strings.TrimLeftFunc(r.rest, unicode.IsSpace)
		fields.zone = time.FixedZone("", int(r.offset()))
	}
}

// literal lets a blank stand for any number of them.
func (r *reader) literal(text string) {
	for _, c := range text {
		if unicode.IsSpace(c) {
			r.rest = strings.TrimLeftFunc(r.rest, unicode.IsSpace)
		} else if r.rest, r.ok = strings.CutPrefix(r.rest, string(c)); !r.ok {
			return
		}
	}
}

// timeNumber takes a count of seconds, or a year with a sign, at any length.
func (r *reader) timeNumber(item formatItem) int {
	const maxSecondsDigits, maxYearDigits = 13, 6
	sign, most := 1, item.number.width
	if item.specifier == "s" {
		most = maxSecondsDigits
	}
	if negative := strings.HasPrefix(r.rest, "-"); (most == 4 || item.specifier == "s") && r.accept("+-") {
		if most = max(most, maxYearDigits); negative {
			sign = -1
		}
	}
	return sign * r.digits(1, most, 1<<62)
}

// name reads one of count names, whole or as its first three letters, in any case.
func (r *reader) name(count int, nameOf func(int) string) int {
	for i := range count {
		name := nameOf(i)
		for _, form := range [...]string{name, name[:min(len(name), 3)]} {
			if len(r.rest) >= len(form) && strings.EqualFold(r.rest[:len(form)], form) {
				r.rest = r.rest[len(form):]
				return i
			}
		}
	}
	r.ok = false
	return 0
}

// resolve makes a time of the fields. A missing time of day is midnight.
func (f *timeFields) resolve(needsDate bool) (time.Time, bool) {
	if f.found['s'] {
		return time.Unix(int64(f.numbers['s']), int64(f.numbers['f'])).In(f.zone), true
	}
	hour, hasHour := f.either("Hk")
	if ofTwelve, found := f.either("Il"); found && !hasHour {
		if hour = ofTwelve%12 + 12*f.numbers['p']; !f.found['p'] {
			return time.Time{}, false
		}
	}
	date, ok := f.date()
	if !needsDate && !ok {
		date, ok = time.Unix(0, 0).UTC(), true
	}
	year, month, day := date.Date()
	return time.Date(year, month, day, hour, f.numbers['M'], f.numbers['S'], f.numbers['f'], f.zone), ok
}

// date takes a month and a day, a day of the year, or an ISO week and its day. Years of two digits run from 1970 to 2069.
func (f *timeFields) date() (time.Time, bool) {
	year, hasYear := f.either("YyG")
	switch {
	case f.found['Y'] || !f.found['y']:
	case f.found['C']:
		year += 100 * f.numbers['C']
	case year < 70:
		year += 2000
	default:
		year += 1900
	}
	month, day := time.January, f.numbers['j']
	weekday, hasWeekday := f.either("uw")
	if ofMonth, found := f.either("de"); found && f.found['m'] {
		month, day = time.Month(f.numbers['m']), ofMonth
	} else if f.found['G'] && f.found['V'] && hasWeekday { // week 1 is that of January 4
		year = f.numbers['G']
		day = 4 - isoWeekday(time.Date(year, month, 4, 0, 0, 0, 0, time.UTC)) + 7*(f.numbers['V']-1) + (weekday+6)%7 + 1
	} else if !f.found['j'] {
		return time.Time{}, false
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC), hasYear
}
