package expr

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/query/columnar"
)

// target is what CAST converts to. A timestamp with no Unit keeps its argument's.
type target struct {
	columnar.Type
	low, high int64          // the range of an Int
	digits    int            // the precision of a Decimal
	lenient   bool           // a value that does not convert is null, and not an error
	declared  arrow.DataType // its Arrow type, if that is not the widest of its kind
	otherwise error          // the error for such a value, if it is not CAST's own
}

func signed(bits int) target {
	return target{Type: intType, low: -1 << (bits - 1), high: 1<<(bits-1) - 1, declared: signedTypes[bits]}
}

func unsigned(bits int) target {
	return target{Type: intType, high: 1<<bits - 1, declared: unsignedTypes[bits]}
}

func plain(kind columnar.Kind) target { return target{Type: columnar.Type{Kind: kind}} }

var (
	singleTarget  = target{Type: columnar.Type{Kind: columnar.Float, Precision: columnar.Float32}}
	decimalTarget = target{Type: columnar.Type{Kind: columnar.Decimal, Scale: 10}, digits: 38}
)

// sqlTypes has SQL's names and Arrow's, which arrow_cast takes.
var sqlTypes = map[string]target{
	"boolean": plain(columnar.Bool), "bool": plain(columnar.Bool),
	"tinyint": signed(8), "smallint": signed(16), "int": signed(32), "integer": signed(32), "bigint": signed(64),
	"int16": signed(16), "int32": signed(32), "int64": signed(64),
	"tinyint unsigned": unsigned(8), "smallint unsigned": unsigned(16), "int unsigned": unsigned(32), "integer unsigned": unsigned(32),
	"uint8": unsigned(8), "uint16": unsigned(16), "uint32": unsigned(32), "bigint unsigned": plain(columnar.Uint), "uint64": plain(columnar.Uint),
	"float": singleTarget, "real": singleTarget, "float32": singleTarget, "double": plain(columnar.Float), "float64": plain(columnar.Float),
	"decimal": decimalTarget, "numeric": decimalTarget,
	"string": plain(columnar.Text), "text": plain(columnar.Text), "varchar": plain(columnar.Text), "utf8": plain(columnar.Text), "largeutf8": plain(columnar.Text),
	"binary": plain(columnar.Binary), "bytea": plain(columnar.Binary),
	"date": {Type: dateType}, "date32": {Type: dateType}, "time": {Type: columnar.Type{Kind: columnar.Time, Unit: 1}},
	"timestamp": plain(columnar.Timestamp), "datetime": plain(columnar.Timestamp),
	"timestamptz": {Type: columnar.Type{Kind: columnar.Timestamp, Zone: time.UTC}},
}

// targetNamed applies the parameters of DECIMAL(8, 2) and TIMESTAMP(3).
func targetNamed(name string, parameters []*node) (target, error) {
	const maxPrecision = 76
	to, known := sqlTypes[name]
	if !known {
		return to, unsupported("the type %s", excerpt(name)).suggest("use boolean, int, bigint, float, double, decimal(p, s), string, binary, date, time or timestamp")
	}
	var numbers [2]int64
	for i, p := range parameters {
		if i >= len(numbers) || p.constant == nil || p.Kind != columnar.Int || p.isNull() || p.asInt() < 0 {
			return to, badInput("the parameters of %s must be one or two whole numbers", name).suggest("write them as in decimal(8, 2) or timestamp(3)")
		}
		numbers[i] = p.asInt()
	}
	switch first := numbers[0]; {
	case len(parameters) == 0:
	case to.Kind == columnar.Decimal && first <= maxPrecision && numbers[1] <= first:
		to.digits, to.Scale = int(first), int(numbers[1])
	case to.Kind == columnar.Timestamp && first <= 9 && first%3 == 0:
		to.Unit = powerOfTen(9 - int(first)).Int64()
	case to.Kind == columnar.Decimal, to.Kind == columnar.Timestamp:
		return to, badInput("the precision of this %s is out of range", name).suggest("a decimal has up to %d digits, and a timestamp 0, 3, 6 or 9", maxPrecision)
	}
	return to, nil
}

// converted reports ok, and unless the cast is lenient fails the evaluation without it.
func (to *target) converted(f *frame, ok bool) bool {
	if !ok && !to.lenient && f.err == nil {
		f.fail(to.otherwise)
		f.fail(badInput("CAST met a value that is not %s, or is out of its range", to.Type).suggest("TRY_CAST gives null for such values"))
	}
	return ok
}

// arrowType is the Arrow type of a value that was cast.
func (to *target) arrowType(result *node) arrow.DataType {
	switch {
	case to.declared != nil:
		return to.declared
	case to.Kind == columnar.Decimal:
		return decimalType(to.digits, to.Scale)
	case to.Kind == columnar.Timestamp && to.Unit == 0:
		return widestArrowType(columnar.Type{Kind: to.Kind, Unit: microsecond, Zone: result.Zone})
	default:
		return widestArrowType(result.Type)
	}
}

func cast(a *node, to target) (*node, error) {
	n, err := castValues(a, to)
	if err != nil {
		return nil, err
	}
	return declare(n, to.arrowType(n)), nil
}

func castValues(a *node, to target) (*node, error) {
	if a.Kind == columnar.Null || a.isNull() {
		return nullOf(columnar.Type{}), nil
	}
	if err := misreadOf(a); err != nil && !to.IsTemporal() {
		return nil, err
	}
	var n *node
	switch {
	case a.Kind == columnar.Text && a.constant != nil && (to.IsTemporal() || to.Kind == columnar.Decimal):
		parsed, err := parseAs(to.Type, strings.TrimSpace(a.constant.text))
		if err != nil && to.lenient {
			return nullOf(columnar.Type{}), nil
		} else if err != nil {
			return nil, firstError(misreadOf(a), err)
		}
		return castValues(parsed, to)
	case a.UUID && to.Kind == columnar.Text:
		n = toText(a)
	case a.IsString():
		n = castString(a, to)
	case to.Kind == columnar.Text:
		n = toText(asDeclaredFloat(a))
	case a.IsTemporal() && to.IsTemporal():
		n = castTemporal(a, to.Type)
	case a.IsTemporal():
		n = castNumber(retyped(intType, inArrowType(a, arrowTypeOf(a))), to)
	case a.Kind == columnar.Bool && to.Kind == columnar.Bool:
		n = a
	case a.Kind == columnar.Bool:
		n = castNumber(map1(intType, a, func(_ *frame, x uint8) (int64, bool) { return int64(x), true }), to)
	case a.IsNumber():
		n = castNumber(a, to)
	}
	if n == nil {
		return nil, unsupported("a cast from %s to %s", a.Type, to.Type)
	}
	return n, nil
}

func castTemporal(a *node, to columnar.Type) *node {
	switch {
	case a.IsInstant() && to.Kind == columnar.Timestamp:
		if to.Unit == 0 {
			to.Unit = min(a.Unit, second)
		}
		if a.constant != nil && to.Zone == nil { // a literal's offset is not thrown away
			to.Zone = a.Zone
		}
		if a.Kind == columnar.Date {
			a = inUnit(a, columnar.Type{Kind: columnar.Timestamp, Unit: min(a.Unit, second)})
		}
		return truncated(inZone(a, to.Zone), to)
	case a.IsInstant() && to.Kind == columnar.Date:
		return inUnit(wallClock(a), to)
	case a.Kind == columnar.Timestamp && to.Kind == columnar.Time:
		perDay := columnar.Day / a.Unit
		return inUnit(map1(columnar.Type{Kind: columnar.Time, Unit: a.Unit}, wallClock(a), func(_ *frame, x int64) (int64, bool) {
			return x - floorDivide(x, perDay)*perDay, true
		}), to)
	case a.Kind == to.Kind:
		return truncated(a, to)
	default:
		return nil
	}
}

// truncated is inUnit as Arrow's casts have it, which round towards zero.
func truncated(a *node, to columnar.Type) *node {
	if a.constant != nil || a.Unit >= to.Unit {
		return inUnit(a, to)
	}
	return map1(to, a, func(_ *frame, x int64) (int64, bool) { return x / (to.Unit / a.Unit), true })
}

func castNumber(a *node, to target) *node {
	switch {
	case to.Kind == columnar.Float:
		return toFloat(a, to.Type)
	case to.Kind == columnar.Bool:
		return map1(boolType, toFloat(a, floatType), func(_ *frame, x float64) (uint8, bool) { return columnar.Bit(x != 0), true })
	case to.IsTemporal():
		count := signed(64)
		if count.lenient = to.lenient; to.Kind == columnar.Time {
			count.low, count.high = 0, columnar.Day/to.Unit-1
		} else if to.Unit == 0 {
			to.Unit = microsecond
		}
		return retyped(to.Type, castNumber(a, count))
	case !to.IsNumber():
		return nil
	case a.Kind == columnar.Int && to.Kind == columnar.Int:
		return map1(intType, a, func(f *frame, x int64) (int64, bool) { return x, to.converted(f, to.low <= x && x <= to.high) })
	}
	mode := roundToZero
	if to.Kind == columnar.Decimal {
		mode = roundHalfAway
	}
	if a.Kind == columnar.Float && (a.constant == nil || a.constant.exact == nil) {
		a = floatToDecimal(a, to, mode)
	}
	a = rescaled(ownScale(a), to.Scale, mode)
	switch to.Kind {
	case columnar.Decimal:
		limit := powerOfTen(to.digits)
		return map1(to.Type, a, func(f *frame, x *big.Int) (*big.Int, bool) { return x, to.converted(f, x.CmpAbs(limit) < 0) })
	case columnar.Uint:
		return map1(to.Type, a, func(f *frame, x *big.Int) (int64, bool) {
			return int64(x.Uint64()) ^ columnar.UintBias, to.converted(f, x.IsUint64())
		})
	default:
		return map1(intType, a, func(f *frame, x *big.Int) (int64, bool) {
			return x.Int64(), to.converted(f, x.IsInt64() && to.low <= x.Int64() && x.Int64() <= to.high)
		})
	}
}

func floatToDecimal(a *node, to target, mode rounding) *node {
	factor := math.Pow10(to.Scale)
	return map1(columnar.Type{Kind: columnar.Decimal, Scale: to.Scale}, a, func(f *frame, x float64) (*big.Int, bool) {
		x = mode.float(x * factor)
		if !to.converted(f, !math.IsNaN(x) && !math.IsInf(x, 0)) {
			return nil, false
		}
		_, exponent := math.Frexp(x)
		shift := max(exponent-53, 0)
		z := f.newDecimal().SetInt64(int64(math.Ldexp(x, -shift)))
		return z.Lsh(z, uint(shift)), true
	})
}

var truthWords = map[string]uint8{
	"true": 1, "t": 1, "yes": 1, "y": 1, "on": 1, "1": 1, "false": 0, "f": 0, "no": 0, "n": 0, "off": 0, "0": 0,
}

func castString(a *node, to target) *node {
	switch to.Kind {
	case columnar.Binary:
		return map1(to.Type, a, func(f *frame, x string) (string, bool) {
			return x, to.converted(f, to.Width == 0 || len(x) == to.Width)
		})
	case columnar.Decimal:
		return castNumber(parseDecimals(a, to), to)
	case columnar.Time:
		return map1(to.Type, a, func(f *frame, x string) (int64, bool) {
			nanoseconds, ok := parseClock(x)
			return nanoseconds / to.Unit, to.converted(f, ok)
		})
	case columnar.Text:
		return map1(textType, a, func(f *frame, x string) (string, bool) { return x, to.converted(f, utf8.ValidString(x)) })
	case columnar.Bool:
		return map1(boolType, a, func(f *frame, x string) (uint8, bool) {
			truth, ok := truthWords[strings.ToLower(strings.TrimSpace(x))]
			return truth, to.converted(f, ok)
		})
	case columnar.Int:
		return map1(intType, a, func(f *frame, x string) (int64, bool) {
			n, err := strconv.ParseInt(strings.TrimSpace(x), 10, 64)
			return n, to.converted(f, err == nil && to.low <= n && n <= to.high)
		})
	case columnar.Uint:
		return map1(to.Type, a, func(f *frame, x string) (int64, bool) {
			n, err := strconv.ParseUint(strings.TrimSpace(x), 10, 64)
			return int64(n) ^ columnar.UintBias, to.converted(f, err == nil)
		})
	case columnar.Float:
		return map1(to.Type, a, func(f *frame, x string) (float64, bool) {
			n, err := strconv.ParseFloat(strings.TrimSpace(x), 64)
			return to.Precision.Round(n), to.converted(f, err == nil && !strings.ContainsAny(x, "xX_"))
		})
	case columnar.Date, columnar.Timestamp:
		if to.Unit == 0 {
			to.Unit = microsecond
		}
		return map1(to.Type, a, func(f *frame, x string) (int64, bool) {
			m, ok := parseMoment(x)
			if !to.converted(f, ok) {
				return 0, false
			}
			if to.Zone != nil && !m.hasZone {
				m.seconds = fromWallClock(m.seconds, to.Zone)
			}
			return stepsAt(f, &to.Type, m.seconds, m.nanoseconds)
		})
	default:
		return nil
	}
}

// parseDecimals reads text to one more digit than to has, which decides the rounding.
func parseDecimals(a *node, to target) *node {
	t := columnar.Type{Kind: columnar.Decimal, Scale: to.Scale + 1}
	return map1(t, a, func(f *frame, x string) (*big.Int, bool) {
		n, err := number(strings.TrimSpace(x))
		if !to.converted(f, err == nil && n.constant.exact != nil) {
			return nil, false
		}
		scaled := new(big.Rat).Quo(n.constant.exact, stepOf(t))
		return f.newDecimal().Quo(scaled.Num(), scaled.Denom()), true
	})
}

// toText writes a value as Lance's CAST does, or gives nil for a type that has no text.
func toText(a *node) *node {
	switch a.Kind {
	case columnar.Text:
		return a
	case columnar.Null:
		return nullOf(textType)
	case columnar.Binary:
		if !a.UUID {
			return nil
		}
		return written(a, func(dst []byte, x string) []byte { return cell.AppendUUID(dst, bytesOf(x)) })
	case columnar.Duration:
		return written(a, func(dst []byte, x int64) []byte { return appendDuration(dst, x, a.Unit) })
	case columnar.Bool:
		return map1(textType, a, func(_ *frame, x uint8) (string, bool) { return strconv.FormatBool(x != 0), true })
	case columnar.Int:
		return written(a, func(dst []byte, x int64) []byte { return strconv.AppendInt(dst, x, 10) })
	case columnar.Uint:
		return written(a, func(dst []byte, x int64) []byte { return strconv.AppendUint(dst, uint64(x^columnar.UintBias), 10) })
	case columnar.Float:
		return written(a, func(dst []byte, x float64) []byte { return appendFloat(dst, x, a.Precision) })
	case columnar.Decimal:
		a = rescaled(a, max(a.Scale, 0), roundDown)
		return written(a, func(dst []byte, x *big.Int) []byte { return appendDecimal(dst, x, a.Scale) })
	case columnar.Date, columnar.Timestamp, columnar.Time:
		return written(a, func(dst []byte, x int64) []byte { return appendTime(dst, &a.Type, timeAt(&a.Type, x)) })
	default:
		return nil
	}
}

func written[T element](a *node, write func([]byte, T) []byte) *node {
	return map1(textType, a, func(f *frame, x T) (string, bool) {
		if !f.hasRoom(0) {
			return "", false
		}
		return f.keep(write(f.bytes, x)), true
	})
}
