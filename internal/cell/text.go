package cell

import (
	"encoding/hex"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
)

// Text is the exact text of the non-null scalar values[i]: its JSON form without quotes or escapes, or a UUID's usual text.
// extension is its column's lance.Column.Extension. A string's text points into the array's memory.
func Text(values arrow.Array, i int, extension string) (string, error) {
	switch a := values.(type) {
	case *array.String:
		return a.Value(i), nil
	case *array.LargeString:
		return a.Value(i), nil
	case *array.FixedSizeBinary:
		if extension == ExtensionUUID && len(a.Value(i)) == 16 {
			return string(AppendUUID(nil, a.Value(i))), nil
		}
	}
	text, err := appendText(nil, values, i, extension)
	return string(text), err
}

// ExtensionUUID is Arrow's name for 16 bytes that are a UUID.
const ExtensionUUID = "arrow.uuid"

// AppendUUID writes 16 bytes as lower-case hexadecimal in groups of 8, 4, 4, 4 and 12 digits.
func AppendUUID(dst, id []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		dst, id = append(hex.AppendEncode(dst, id[:size]), '-'), id[size:]
	}
	return hex.AppendEncode(dst, id)
}

// Bytes returns the non-null values[i], and false if values is not ordinary binary.
func Bytes(values arrow.Array, i int) ([]byte, bool) {
	switch a := values.(type) {
	case *array.Binary:
		return a.Value(i), true
	case *array.LargeBinary:
		return a.Value(i), true
	case *array.FixedSizeBinary:
		return a.Value(i), true
	}
	return nil, false
}

const secondsPerDay = 86400

// appendText writes any scalar but a string.
func appendText(dst []byte, values arrow.Array, i int, extension string) ([]byte, error) {
	if n, ok := numberAt(values, i, extension); ok {
		return n.appendText(dst), nil
	}
	if data, ok := Bytes(values, i); ok {
		return AppendBase64(dst, data), nil
	}
	switch a := values.(type) {
	case *array.Boolean:
		return strconv.AppendBool(dst, a.Value(i)), nil
	case *array.Date32:
		return appendDate(dst, int64(a.Value(i))), nil
	case *array.Date64:
		days, _ := floorDivide(int64(a.Value(i)), secondsPerDay*1000)
		return appendDate(dst, days), nil
	case *array.Time32:
		return appendTime(dst, int64(a.Value(i)), a.DataType()), nil
	case *array.Time64:
		return appendTime(dst, int64(a.Value(i)), a.DataType()), nil
	case *array.Timestamp:
		return appendTimestamp(dst, int64(a.Value(i)), a.DataType()), nil
	case *array.Decimal32:
		return appendDecimal(dst, big.NewInt(int64(a.Value(i))), a.DataType()), nil
	case *array.Decimal64:
		return appendDecimal(dst, big.NewInt(int64(a.Value(i))), a.DataType()), nil
	case *array.Decimal128:
		return appendDecimal(dst, a.Value(i).BigInt(), a.DataType()), nil
	case *array.Decimal256:
		return appendDecimal(dst, a.Value(i).BigInt(), a.DataType()), nil
	case *array.Struct, array.ListLike:
		return dst, errcode.New(errcode.BadInput, "it is not a scalar; select value")
	}
	return dst, errcode.New(errcode.Unsupported, "the type %s has no text form", values.DataType())
}

func appendDecimal(dst []byte, unscaled *big.Int, t arrow.DataType) []byte {
	decimal, _ := t.(arrow.DecimalType)
	scale := int(decimal.GetScale())
	digits, negative := strings.CutPrefix(unscaled.String(), "-")
	if negative {
		dst = append(dst, '-')
	}
	if scale <= 0 {
		if dst = append(dst, digits...); digits == "0" {
			return dst
		}
		return append(dst, strings.Repeat("0", -scale)...)
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	point := len(digits) - scale
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
}

func floorDivide(n, by int64) (quotient, remainder int64) {
	quotient, remainder = n/by, n%by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}

func appendPadded(dst []byte, n int64, width int) []byte {
	var room [20]byte
	digits := strconv.AppendInt(room[:0], n, 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// appendDate writes a year outside 0 to 9999 as JavaScript does, with a sign and six digits or more.
func appendDate(dst []byte, days int64) []byte {
	// The calendar repeats every 400 years, which keeps any int64 within time.Time's range.
	const daysPerCycle = 146097
	cycles, days := floorDivide(days, daysPerCycle)
	yearInCycle, month, day := time.Unix(days*secondsPerDay, 0).UTC().Date()
	switch year := int64(yearInCycle) + 400*cycles; {
	case year < 0:
		dst = appendPadded(append(dst, '-'), -year, 6)
	case year > 9999:
		dst = appendPadded(append(dst, '+'), year, 6)
	default:
		dst = appendPadded(dst, year, 4)
	}
	dst = appendPadded(append(dst, '-'), int64(month), 2)
	return appendPadded(append(dst, '-'), int64(day), 2)
}

func unitOf(t arrow.DataType) (perSecond int64, digits int) {
	temporal, _ := t.(arrow.TemporalWithUnit)
	unit := temporal.TimeUnit()
	return int64(time.Second / unit.Multiplier()), 3 * int(unit-arrow.Second)
}

func appendTime(dst []byte, ticks int64, t arrow.DataType) []byte {
	perSecond, digits := unitOf(t)
	seconds, fraction := ticks/perSecond, ticks%perSecond
	if ticks < 0 { // not a time of day, but writers do not check
		dst, seconds, fraction = append(dst, '-'), -seconds, -fraction
	}
	dst = appendPadded(dst, seconds/3600, 2)
	dst = appendPadded(append(dst, ':'), seconds/60%60, 2)
	dst = appendPadded(append(dst, ':'), seconds%60, 2)
	if digits == 0 {
		return dst
	}
	return appendPadded(append(dst, '.'), fraction, digits)
}

func appendTimestamp(dst []byte, ticks int64, t arrow.DataType) []byte {
	perSecond, _ := unitOf(t)
	days, ticks := floorDivide(ticks, perSecond*secondsPerDay)
	dst = appendTime(append(appendDate(dst, days), 'T'), ticks, t)
	if timestamp, _ := t.(*arrow.TimestampType); timestamp.TimeZone != "" {
		dst = append(dst, 'Z')
	}
	return dst
}
