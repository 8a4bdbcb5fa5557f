package expr

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// appendFloat writes 1.0, 0.25, 1e16, 1e-7, inf or NaN.
func appendFloat(dst []byte, x float64, p columnar.Precision) []byte {
	bits, largest := 32, 1e13
	if p == columnar.Float64 {
		bits, largest = 64, 1e16
	}
	start := len(dst)
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return append(dst, "NaN"...)
	case math.IsInf(x, 1):
		return append(dst, "inf"...)
	case math.IsInf(x, -1):
		return append(dst, "-inf"...)
	case size != 0 && (size < 1e-5 || size >= largest):
		dst = strconv.AppendFloat(dst, x, 'e', -1, bits)
		mark := start + bytes.IndexByte(dst[start:], 'e') + 1
		exponent, _ := strconv.Atoi(columnar.View(dst[mark:]))
		return strconv.AppendInt(dst[:mark], int64(exponent), 10)
	case x == math.Trunc(x):
		return append(strconv.AppendFloat(dst, x, 'f', -1, bits), ".0"...)
	default:
		return strconv.AppendFloat(dst, x, 'f', -1, bits)
	}
}

func appendDecimal(dst []byte, x *big.Int, scale int) []byte {
	firstDigit := len(dst) + int(columnar.Bit(x.Sign() < 0))
	if x.IsInt64() {
		dst = strconv.AppendInt(dst, x.Int64(), 10)
	} else {
		dst = x.Append(dst, 10)
	}
	if scale == 0 {
		return dst
	}
	for len(dst)-firstDigit <= scale {
		dst = slices.Insert(dst, firstDigit, '0')
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}

// appendTime writes RFC 3339, with the fewest of 0, 3, 6 or 9 fraction digits.
func appendTime(dst []byte, t *columnar.Type, value time.Time) []byte {
	if t.Kind == columnar.Date {
		return value.AppendFormat(dst, time.DateOnly)
	}
	if t.Kind == columnar.Timestamp {
		dst = append(value.AppendFormat(dst, time.DateOnly), 'T')
	}
	dst = trimFraction(value.AppendFormat(dst, "15:04:05.000000000"))
	if t.Zone != nil {
		dst = value.AppendFormat(dst, "Z07:00")
	}
	return dst
}

// appendDuration writes 1 days 2 hours 3 mins 4.500 secs, with the digits of its unit.
func appendDuration(dst []byte, x, unit int64) []byte {
	perSecond := second / unit
	seconds := x / perSecond
	dst = fmt.Appendf(dst, "%d days %d hours %d mins ", seconds/86400, seconds/3600%24, seconds/60%60)
	return append(appendDecimal(dst, big.NewInt(x%(60*perSecond)), int(log10(float64(perSecond)))), " secs"...)
}

// trimFraction cuts the nine digits that text ends in to the fewest of 0, 3, 6 or 9.
func trimFraction(text []byte) []byte {
	for range 3 {
		text = bytes.TrimSuffix(text, []byte("000"))
	}
	return bytes.TrimSuffix(text, []byte("."))
}
