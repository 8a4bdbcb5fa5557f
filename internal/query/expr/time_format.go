package expr

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// timeFormat is a compiled format in the dialect of strftime that Lance has from the library chrono.
type timeFormat []formatItem

// formatItem is literal text, or else a specifier without its % sign.
type formatItem struct {
	literal, specifier string
	// number is set for a specifier that is one, and padding is then '0', ' ' or 0 for none.
	number  *timeNumber
	padding byte
}

// timeNumber is a specifier that is written as a number.
type timeNumber struct {
	of      func(time.Time) int
	width   int
	padding byte
}

func hourOfTwelve(t time.Time) int { return (t.Hour()+11)%12 + 1 }

var timeNumbers = map[string]*timeNumber{
	"Y": {time.Time.Year, 4, '0'}, "G": {isoYear, 4, '0'},
	"C": {func(t time.Time) int { return int(floorDivide(int64(t.Year()), 100)) }, 2, '0'},
	"y": {func(t time.Time) int { return (t.Year()%100 + 100) % 100 }, 2, '0'},
	"g": {func(t time.Time) int { return (isoYear(t)%100 + 100) % 100 }, 2, '0'},
	"q": {dateParts["quarter"], 1, 0}, "m": {dateParts["month"], 2, '0'},
	"d": {time.Time.Day, 2, '0'}, "e": {time.Time.Day, 2, ' '}, "j": {time.Time.YearDay, 3, '0'},
	"w": {dateParts["dow"], 1, 0}, "u": {isoWeekday, 1, 0}, "V": {dateParts["week"], 2, '0'},
	"U": {func(t time.Time) int { return (t.YearDay() + 6 - int(t.Weekday())) / 7 }, 2, '0'},
	"W": {func(t time.Time) int { return (t.YearDay() + 7 - isoWeekday(t)) / 7 }, 2, '0'},
	"H": {time.Time.Hour, 2, '0'}, "k": {time.Time.Hour, 2, ' '}, "I": {hourOfTwelve, 2, '0'}, "l": {hourOfTwelve, 2, ' '},
	"M": {time.Time.Minute, 2, '0'}, "S": {time.Time.Second, 2, '0'}, "f": {time.Time.Nanosecond, 9, '0'},
	"s": {func(t time.Time) int { return int(t.Unix()) }, 1, 0},
}

// timeLayouts has the specifiers that Go has a layout for.
var timeLayouts = map[string]string{
	"b": "Jan", "B": "January", "a": "Mon", "A": "Monday", "p": "PM", "P": "pm",
	"z": "-0700", ":z": "-07:00", "::z": "-07:00:00", ":::z": "-07", "#z": "-07:00", "Z": "-07:00",
	".3f": ".000", ".6f": ".000000", ".9f": ".000000000", ".f": ".000000000", "3f": ".000", "6f": ".000000", "9f": ".000000000",
}

var timeShorthands = map[string]string{
	"h": "%b", "D": "%m/%d/%y", "x": "%m/%d/%y", "F": "%Y-%m-%d", "v": "%e-%b-%Y", "R": "%H:%M", "T": "%H:%M:%S", "X": "%H:%M:%S",
	"r": "%I:%M:%S %p", "c": "%a %b %e %H:%M:%S %Y", "+": "%Y-%m-%dT%H:%M:%S%.f%:z", "t": "\t", "n": "\n",
}

var formatToken = regexp.MustCompile(`(?s)[^%]+|%([-_0]?)(\.?[369]?f|:{1,3}z|#z|.?)`)

func compileTimeFormat(text string) (format timeFormat, size int, err error) {
	if len(text) > maxPatternSize {
		return nil, 0, errLongPattern
	}
	for _, token := range formatToken.FindAllStringSubmatch(text, -1) {
		flag, specifier := token[1], token[2]
		switch number := timeNumbers[specifier]; {
		case token[0][0] != '%':
			format = append(format, formatItem{literal: token[0]})
		case number != nil:
			padding := map[string]byte{"": number.padding, "_": ' ', "0": '0'}[flag]
			format = append(format, formatItem{specifier: specifier, number: number, padding: padding})
		case flag == "" && specifier == "%":
			format = append(format, formatItem{literal: "%"})
		case flag == "" && timeLayouts[specifier] != "":
			format = append(format, formatItem{specifier: specifier})
		case flag == "" && timeShorthands[specifier] != "":
			items, _, _ := compileTimeFormat(timeShorthands[specifier])
			format = append(format, items...)
		default:
			return nil, 0, badInput("%s is not a specifier of a time format", excerpt(token[0])).suggest("write a format as in '%%Y-%%m-%%d %%H:%%M:%%S'")
		}
	}
	return format, len(format), nil
}

// has reports whether any specifier ends in one of some letters.
func (format timeFormat) has(letters string) bool {
	return slices.ContainsFunc(format, func(item formatItem) bool {
		return item.specifier != "" && strings.Contains(letters, item.specifier[len(item.specifier)-1:])
	})
}

func (format timeFormat) append(dst []byte, t time.Time) []byte {
	for _, item := range format {
		start := len(dst)
		if item.number != nil {
			dst = item.appendNumber(dst, item.number.of(t))
			continue
		}
		switch dst = t.AppendFormat(append(dst, item.literal...), timeLayouts[item.specifier]); item.specifier {
		case "3f", "6f", "9f":
			dst = slices.Delete(dst, start, start+1)
		case ".f":
			dst = trimFraction(dst)
		}
	}
	return dst
}

// appendNumber gives a year of more than four digits a sign.
func (item formatItem) appendNumber(dst []byte, n int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	} else if n > 9999 && item.number.width == 4 {
		dst = append(dst, '+')
	}
	start := len(dst)
	for dst = strconv.AppendInt(dst, int64(n), 10); item.padding != 0 && len(dst)-start < item.number.width; {
		dst = slices.Insert(dst, start, item.padding)
	}
	return dst
}

func toChar(args []*node) (*node, error) {
	a := args[0]
	get, weight, err := compiledArgument(args[1], func(text string) (timeFormat, int, error) {
		format, size, err := compileTimeFormat(text)
		if a.Zone == nil && format.has("zZ") || a.Kind == columnar.Time && format.has("YGCygqmdejwuVUWsbBaA") {
			err = badInput("the format %s asks for a zone or a date that %s lacks", excerpt(text), describe(a)).suggest("leave that specifier out")
		}
		return format, size, err
	})
	if err != nil {
		return nil, err
	}
	n := mapRows(textType, args, func(r *row) (string, bool) {
		const itemBytes = 12
		format, ok := get(r.frame, r.text(1))
		if !ok || !r.hasRoom(len(r.text(1))+itemBytes*len(format)) {
			return "", false
		}
		return r.keep(format.append(r.bytes, timeAt(&a.Type, r.int(0)))), true
	})
	n.weight += weight
	return n, nil
}
