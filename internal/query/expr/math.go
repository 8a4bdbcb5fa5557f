package expr

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

func absolute(args []*node) (*node, error) {
	switch a := args[0]; a.Kind {
	case columnar.Uint:
		return a, nil
	case columnar.Float:
		return map1(a.Type, a, func(_ *frame, x float64) (float64, bool) { return math.Abs(x), true }), nil
	case columnar.Decimal:
		return map1(a.Type, a, func(f *frame, x *big.Int) (*big.Int, bool) { return f.newDecimal().Abs(x), true }), nil
	default:
		return map1(a.Type, a, func(f *frame, x int64) (int64, bool) { return max(x, -x), f.require(x != math.MinInt64, errOverflow) }), nil
	}
}

// rounded builds round, trunc, floor and ceil. A second argument is the digits to keep.
func rounded(mode rounding) builder {
	return func(args []*node) (*node, error) {
		a, digits := args[0], append(args, integer(0))[1]
		if a.Kind == columnar.Float {
			round := a.Precision.Round
			return map2(a.Type, a, digits, func(_ *frame, x float64, digits int64) (float64, bool) {
				factor := round(math.Pow10(int(min(max(digits, -maxDigits/2), maxDigits/2))))
				if scaled := round(x * factor); !math.IsInf(scaled, 0) && !math.IsInf(factor, 0) {
					return round(mode.float(scaled) / factor), true
				}
				return x, true
			}), nil
		}
		if digits.constant == nil {
			return nil, unsupported("rounding %s to digits that are not a constant", describe(a)).suggest("CAST it to double")
		}
		scale, t := int(digits.asInt()), arrowTypeOf(a)
		if scale < -maxDigits/2 || scale > maxDigits/2 {
			return nil, badInput("cannot round to %d digits", scale).suggest("keep at most %d", maxDigits/2)
		}
		switch precision, _, _ := digitsOf(t); {
		case a.Kind != columnar.Decimal && mode != roundHalfAway:
			t = widestArrowType(floatType)
		case a.Kind == columnar.Decimal && mode == roundHalfAway:
			t = decimalType(precision, min(max(scale, 0), a.Scale))
		}
		if scale < a.Scale {
			a = rescaled(toDecimal(a), scale, mode)
		}
		return declare(a, t), nil
	}
}

// floatsOf converts numbers to float64, unless all are float32.
func floatsOf(args []*node) []*node {
	t := singleTarget.Type
	if slices.ContainsFunc(args, func(a *node) bool { return a.Type != singleTarget.Type }) {
		t = floatType
	}
	floats := make([]*node, len(args))
	for i, a := range args {
		floats[i] = convert(a, t)
	}
	return floats
}

func floatFunction(fn func(float64) float64) builder {
	return func(args []*node) (*node, error) {
		a := floatsOf(args)[0]
		return map1(a.Type, a, func(_ *frame, x float64) (float64, bool) { return a.Precision.Round(fn(x)), true }), nil
	}
}

func floatTest(fn func(float64) bool) builder {
	return func(args []*node) (*node, error) {
		return map1(boolType, convert(args[0], floatType), func(_ *frame, x float64) (uint8, bool) { return columnar.Bit(fn(x)), true }), nil
	}
}

func power(args []*node) (*node, error) {
	return map2(floatType, convert(args[0], floatType), convert(args[1], floatType),
		func(_ *frame, x, y float64) (float64, bool) { return math.Pow(x, y), true }), nil
}

func arcTangent(args []*node) (*node, error) {
	args = floatsOf(args)
	round := args[0].Precision.Round
	return map2(args[0].Type, args[0], args[1], func(_ *frame, y, x float64) (float64, bool) { return round(math.Atan2(y, x)), true }), nil
}

// log10 is exact for a power of ten, which Go's is not for 1000.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); math.Abs(whole) <= maxDigits && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

// logarithm takes an optional base before its number. As in Lance it divides two logarithms, so log(1000) is just under 3.
func logarithm(args []*node) (*node, error) {
	if len(args) == 1 {
		args = []*node{integer(10), args[0]}
	}
	a := floatsOf(args[1:])[0]
	round := a.Precision.Round
	return map2(a.Type, convert(args[0], a.Type), a, func(_ *frame, base, x float64) (float64, bool) {
		return round(round(math.Log(x)) / round(math.Log(base))), true
	}), nil
}

func signum(x float64) float64 {
	switch {
	case x == 0:
		return 0
	case math.IsNaN(x):
		return x
	default:
		return math.Copysign(1, x)
	}
}

func cotangent(x float64) float64 { return 1 / math.Tan(x) }
func degrees(x float64) float64   { return x * (180 / math.Pi) }
func radians(x float64) float64   { return x * (math.Pi / 180) }
func isZero(x float64) bool       { return x == 0 }

func pi([]*node) (*node, error) { return floatValue(floatType, math.Pi), nil }

// unlessNaN is nanvl.
func unlessNaN(args []*node) (*node, error) {
	args = floatsOf(args)
	return mapRows(args[0].Type, args, func(r *row) (float64, bool) {
		if x := r.float(0); !math.IsNaN(x) {
			return x, true
		}
		return r.float(1), !r.isNull(1)
	}, 1), nil
}

var errNegativeFactorial = badInput("a negative number has no factorial").suggest("guard it, as in n >= 0 AND factorial(n) > 100")

func factorial(args []*node) (*node, error) {
	return map1(intType, args[0], func(f *frame, n int64) (int64, bool) {
		product, ok := int64(1), f.require(n >= 0, errNegativeFactorial)
		for i := int64(2); ok && i <= n; i++ {
			product, ok = multiplyInts(f, product, i)
		}
		return product, ok
	}), nil
}

func gcd(f *frame, x, y int64) (int64, bool) {
	for y != 0 {
		x, y = y, x%y
	}
	return max(x, -x), f.require(x != math.MinInt64, errOverflow)
}

func lcm(f *frame, x, y int64) (int64, bool) {
	if x == 0 || y == 0 {
		return 0, true
	}
	divisor, _ := gcd(f, x, y)
	product, ok := multiplyInts(f, x/divisor, y)
	return max(product, -product), ok && f.require(product != math.MinInt64, errOverflow)
}

func integerFunction(fn func(*frame, int64, int64) (int64, bool)) builder {
	return func(args []*node) (*node, error) { return map2(intType, args[0], args[1], fn), nil }
}

// random is a hash of the row, of the table's version, and of the number of the call within its SQL. So a row keeps
// its number from a count to a page, and from one page to the next.
func (b *binder) random() (*node, error) {
	addresses, err := b.values(lance.RowAddress)
	if err != nil {
		return nil, err
	}
	b.randomCalls++
	fingerprint := b.table.Fingerprint()
	seed := columnar.Mix(binary.LittleEndian.Uint64(fingerprint[:]) + b.randomCalls)
	return map1(floatType, addresses, func(_ *frame, address int64) (float64, bool) {
		const fractionBits = 53
		return float64(columnar.Mix(columnar.Mix(uint64(address))^seed)>>(64-fractionBits)) / (1 << fractionBits), true
	}), nil
}
