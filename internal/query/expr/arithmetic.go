package expr

import (
	"math"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

const (
	// maxDecimalBits holds the product of two 256-bit decimals.
	maxDecimalBits = 512
	// A quotient of decimals has this many more digits than its dividend, as in Lance.
	quotientDigits = 4
)

var (
	errDivisionByZero = badInput("division by zero").suggest("guard it, as in n != 0 AND total / n > 1, or divide by nullif(n, 0)")
	errOverflow       = badInput("a result is out of range").suggest("convert first, as in CAST(n AS double)")
)

// arithmetic applies +, -, *, / or %. Integers are exact or fail; they never wrap around.
func arithmetic(op string, a, b *node) (*node, error) {
	switch {
	case a.Kind == columnar.Null || b.Kind == columnar.Null:
		return nullOf(columnar.Type{}), nil
	case a.IsTemporal() || b.IsTemporal():
		return temporalArithmetic(op, a, b)
	case !a.IsNumber() || !b.IsNumber():
		if a.IsNumber() {
			a = b
		}
		return nil, firstError(misreadOf(a), badInput("%s needs numbers, not %s", op, describe(a)).suggest("join text with ||, or convert it with CAST"))
	}
	operands, err := unifyValues([]*node{asDeclaredFloat(a), asDeclaredFloat(b)})
	if err != nil {
		return nil, err
	}
	switch x, y := operands[0], operands[1]; x.Kind {
	case columnar.Int:
		return map2(intType, x, y, intOperators[op]), nil
	case columnar.Float:
		fn, round := floatOperators[op], x.Precision.Round
		return map2(x.Type, x, y, func(_ *frame, x, y float64) (float64, bool) { return round(fn(x, y)), true }), nil
	default:
		if op == "*" || op == "/" { // these need no common scale
			x, y = ownScale(a), ownScale(b)
		}
		return decimalArithmetic(op, toDecimal(x), toDecimal(y), a.Kind != columnar.Decimal && b.Kind != columnar.Decimal)
	}
}

func misreadOf(a *node) error {
	if a.constant == nil {
		return nil
	}
	return a.constant.misread
}

// ownScale is an integer, a decimal or a literal as a decimal with the digits that it needs.
func ownScale(a *node) *node {
	return convert(a, commonNumber(columnar.Type{Kind: columnar.Decimal}, a))
}

var intOperators = map[string]func(*frame, int64, int64) (int64, bool){
	"+": addInts,
	"-": func(f *frame, x, y int64) (int64, bool) { return x - y, f.require((x-y < x) == (y > 0), errOverflow) },
	"*": multiplyInts,
	"/": func(f *frame, x, y int64) (int64, bool) {
		if !f.require(y != 0, errDivisionByZero) {
			return 0, false
		}
		return x / y, f.require(x != math.MinInt64 || y != -1, errOverflow)
	},
	"%": func(f *frame, x, y int64) (int64, bool) {
		if !f.require(y != 0, errDivisionByZero) {
			return 0, false
		}
		return x % y, true
	},
}

var floatOperators = map[string]func(x, y float64) float64{
	"+": func(x, y float64) float64 { return x + y },
	"-": func(x, y float64) float64 { return x - y },
	"*": func(x, y float64) float64 { return x * y },
	"/": func(x, y float64) float64 { return x / y },
	"%": math.Mod,
}

// require fails the evaluation unless ok.
func (f *frame) require(ok bool, otherwise error) bool {
	if !ok {
		f.fail(otherwise)
	}
	return ok
}

func addInts(f *frame, x, y int64) (int64, bool) {
	return x + y, f.require((x+y > x) == (y > 0), errOverflow)
}

func multiplyInts(f *frame, x, y int64) (int64, bool) {
	product := x * y
	small := x == int64(int32(x)) && y == int64(int32(y))
	return product, f.require(small || x == 0 || product/x == y && (x != -1 || y != math.MinInt64), errOverflow)
}

func floorDivide(x, y int64) int64 {
	if x%y < 0 {
		return x/y - 1
	}
	return x / y
}

// decimalArithmetic also serves uint64, for which whole asks for integer division.
func decimalArithmetic(op string, a, b *node, whole bool) (*node, error) {
	t := a.Type
	var fn func(f *frame, z, x, y *big.Int)
	switch op {
	case "+":
		fn = func(_ *frame, z, x, y *big.Int) { z.Add(x, y) }
	case "-":
		fn = func(_ *frame, z, x, y *big.Int) { z.Sub(x, y) }
	case "*":
		t.Scale += b.Scale
		fn = func(_ *frame, z, x, y *big.Int) { z.Mul(x, y) }
	case "%":
		fn = func(f *frame, z, x, y *big.Int) { f.remainder.QuoRem(x, y, z) }
	default:
		if !whole {
			t.Scale += quotientDigits
		}
		a = rescaled(a, t.Scale+b.Scale, roundDown)
		fn = func(f *frame, z, x, y *big.Int) { z.QuoRem(x, y, &f.remainder) }
	}
	if t.Scale > maxDigits {
		return nil, badInput("a decimal result has more than %d digits", maxDigits).suggest("%s", errOverflow.hint)
	}
	divides := op == "/" || op == "%"
	return map2(t, a, b, func(f *frame, x, y *big.Int) (*big.Int, bool) {
		if !f.require(!divides || y.Sign() != 0, errDivisionByZero) {
			return nil, false
		}
		z := f.newDecimal()
		fn(f, z, x, y)
		return z, f.require(z.BitLen() <= maxDecimalBits, errOverflow)
	}), nil
}

type rounding uint8

const (
	roundHalfAway rounding = iota
	roundToZero
	roundDown
	roundUp
)

func (r rounding) float(x float64) float64 {
	return [...]func(float64) float64{math.Round, math.Trunc, math.Floor, math.Ceil}[r](x)
}

// rescaled gives a decimal that many digits after the point.
func rescaled(a *node, scale int, mode rounding) *node {
	t := columnar.Type{Kind: columnar.Decimal, Scale: scale}
	if scale == a.Scale {
		return a
	}
	if scale > a.Scale {
		factor := powerOfTen(scale - a.Scale)
		return map1(t, a, func(f *frame, x *big.Int) (*big.Int, bool) { return f.newDecimal().Mul(x, factor), true })
	}
	divisor, steps := powerOfTen(a.Scale-scale), [...]*big.Int{big.NewInt(-1), nil, big.NewInt(1)}
	return map1(t, a, func(f *frame, x *big.Int) (*big.Int, bool) {
		z, rest := f.newDecimal().QuoRem(x, divisor, &f.remainder)
		sign := rest.Sign()
		if mode == roundDown && sign < 0 || mode == roundUp && sign > 0 || mode == roundHalfAway && rest.Lsh(rest, 1).CmpAbs(divisor) >= 0 {
			z.Add(z, steps[sign+1])
		}
		return z, true
	})
}

func negate(a *node) (*node, error) {
	if c := a.constant; c != nil && c.exact != nil && (a.IsNumber() || a.Kind == columnar.Duration) {
		negated := constant{exact: new(big.Rat).Neg(c.exact), float: -c.float, months: -c.months}
		if a.IsNumber() && a.Kind != columnar.Float && a.Scale == 0 {
			return wholeNumber(negated.exact), nil
		}
		return constantNode(a.Type, negated), nil
	}
	return arithmetic("*", a, integer(-1))
}

// shift applies << or >> to the bits of an integer's own width. As in Lance, the count is taken modulo that width.
func shift(op string) builder {
	return func(args []*node) (*node, error) {
		a, t := args[0], arithmeticType(op, args[0], args[1])
		if t == nil || !arrow.IsInteger(t.ID()) {
			t = arrowTypeOf(a)
		}
		count := asParameter(args[1], "integer")
		if !arrow.IsInteger(t.ID()) || count == nil {
			return nil, badInput("%s needs integers", op).suggest("convert with CAST")
		}
		to, bits, isSigned := targetOf(t), bitsOf(t), arrow.IsSignedInteger(t.ID())
		var bias int64
		if to.Kind == columnar.Uint {
			bias = columnar.UintBias
		}
		if a.Kind != to.Kind {
			a = castNumber(a, to)
		}
		return declare(map2(to.Type, a, count, func(_ *frame, x, by int64) (int64, bool) {
			// The value is moved to the top of the word, where the shift back drops or extends its sign.
			left, right := int64(64-bits), int64(64-bits)
			if by &= int64(bits - 1); op == "<<" {
				left += by
			} else {
				right += by
			}
			if x = (x ^ bias) << left; isSigned {
				return x >> right, true
			}
			return int64(uint64(x)>>right) ^ bias, true
		}), t), nil
	}
}
