package kernel

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"
)

// Small whole numbers sum exactly in any order, so every kernel must give the very same answer.
func TestKernelsAgreeAtEveryLengthAndAlignment(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]float32, 700)
	for i := range values {
		values[i] = float32(random.IntN(41) - 20)
	}
	for name, k := range map[string]Set[float32]{"chosen": Float32(), "portable": Portable[float32]()} {
		for length := range 300 {
			query, vector := values[length%7:][:length], values[350+length%5:][:length]
			var l2, product, square float32
			for i, q := range query {
				l2 += (q - vector[i]) * (q - vector[i])
				product += q * vector[i]
				square += vector[i] * vector[i]
			}
			gotProduct, gotSquare := k.DotAndSquare(query, vector)
			got := [4]float32{k.SquaredL2(query, vector), k.Dot(query, vector), gotProduct, gotSquare}
			if want := [4]float32{l2, product, product, square}; got != want {
				t.Fatalf("%s, length %d: got %v, want %v", name, length, got, want)
			}
		}
	}
}

func TestKernelsCarryNaNFromAnyPosition(t *testing.T) {
	k := Float32()
	for at := range 43 {
		query, vector := make([]float32, 43), make([]float32, 43)
		vector[at] = float32(math.NaN())
		product, square := k.DotAndSquare(query, vector)
		for _, got := range []float32{k.SquaredL2(query, vector), k.Dot(query, vector), product, square} {
			if !math.IsNaN(float64(got)) {
				t.Fatalf("NaN at %d gave %v", at, got)
			}
		}
	}
}

func everyHalf() []byte {
	var halves []byte
	for pattern := range 1<<16 + 3 {
		halves = binary.LittleEndian.AppendUint16(halves, uint16(pattern))
	}
	return halves
}

func TestWideningAgreesOnEveryValue(t *testing.T) {
	halves := everyHalf()
	for name, test := range map[string]struct {
		chosen, portable func([]float32, []byte)
		known            map[int]float32
	}{
		"float16":  {WidenFloat16, widenFloat16Portable, map[int]float32{1: 0x1p-24, 0x3c00: 1, 0x7bff: 65504, 0xc000: -2}},
		"bfloat16": {WidenBFloat16, widenBFloat16Portable, map[int]float32{0x3f80: 1, 0xc040: -3}},
	} {
		got, want := make([]float32, len(halves)/2), make([]float32, len(halves)/2)
		test.chosen(got, halves)
		test.portable(want, halves)
		for i := range got {
			bothNaN := math.IsNaN(float64(got[i])) && math.IsNaN(float64(want[i]))
			if math.Float32bits(got[i]) != math.Float32bits(want[i]) && !bothNaN {
				t.Fatalf("%s %#x: %v, but portably %v", name, i, got[i], want[i])
			}
		}
		for pattern, value := range test.known {
			if want[pattern] != value {
				t.Errorf("%s %#x is %v, want %v", name, pattern, want[pattern], value)
			}
		}
	}
}

func TestRoundToFloat16TiesToEven(t *testing.T) {
	values := make([]float32, 0x7c00) // the finite ones from zero up
	widenFloat16Portable(values, everyHalf())
	for i := range len(values) - 1 {
		low, high := float64(values[i]), float64(values[i+1])
		middle := (low + high) / 2
		for x, want := range map[float64]float64{
			low: low, math.Nextafter(middle, low): low, middle: float64(values[i+i%2]), -math.Nextafter(middle, high): -high,
		} {
			if got := RoundToFloat16(x); got != want {
				t.Fatalf("%v rounds to %v, want %v", x, got, want)
			}
		}
	}
	if got := RoundToFloat16(65520); !math.IsInf(got, 1) {
		t.Errorf("65520 rounds to %v", got)
	}
}

func BenchmarkSquaredL2(b *testing.B) {
	query, vector := make([]float32, 128), make([]float32, 128)
	for name, k := range map[string]Set[float32]{"chosen": Float32(), "portable": Portable[float32]()} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(4 * 128)
			for b.Loop() {
				k.SquaredL2(query, vector)
			}
		})
	}
}
