package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// randomCodes gives small whole numbers, which sum exactly in any order.
func randomCodes() (numbers []float32, codes []byte, tables []Table) {
	random := rand.New(rand.NewPCG(3, 4))
	numbers, codes, tables = make([]float32, 300), make([]byte, 1<<16), make([]Table, 70)
	for i := range numbers {
		numbers[i] = float32(random.IntN(41) - 20)
	}
	for i := range codes {
		codes[i] = byte(random.Uint32())
	}
	for i := range len(tables) * 256 {
		tables[i/256][i%256] = float32(random.IntN(2001) - 1000)
	}
	return numbers, codes, tables
}

func TestByteKernelsAgreeAtEveryLengthAndAlignment(t *testing.T) {
	numbers, codes, _ := randomCodes()
	for length := range 200 {
		query, code := numbers[length%7:][:length], codes[length%5:][:length]
		var product, l2 float32
		for i, q := range query {
			product += q * float32(code[i])
			l2 += (q - float32(code[i])) * (q - float32(code[i]))
		}
		got := [4]float32{DotBytes(query, code), dotBytesPortable(query, code), SquaredL2Bytes(query, code), squaredL2BytesPortable(query, code)}
		if want := [4]float32{product, product, l2, l2}; got != want {
			t.Fatalf("length %d: got %v, want %v", length, got, want)
		}
	}
}

func TestTableKernelsAgreeAtEveryWidth(t *testing.T) {
	numbers, codes, tables := randomCodes()
	for width := range len(tables) {
		rows := width % 6
		sums := append(make([]float32, rows), -1) // The last must stay as it is.
		var weighed Table
		for i := range width {
			for row := range rows {
				sums[row] += tables[i][codes[row*width+i]]
			}
			for j := range weighed {
				weighed[j] += numbers[i] * tables[i][j]
			}
		}
		for i, sum := range []func([]float32, []byte, []Table){SumTables, sumTablesPortable} {
			got := slices.Repeat([]float32{-1}, rows+1)
			if sum(got[:rows], codes, tables[:width]); !slices.Equal(got, sums) {
				t.Fatalf("sum %d, width %d: got %v, want %v", i, width, got, sums)
			}
		}
		for i, weigh := range []func(*Table, []float32, []Table){WeighTables, weighTablesPortable} {
			got := tables[0]
			if weigh(&got, numbers[:width], tables); got != weighed {
				t.Fatalf("weighing %d, width %d: got %v, want %v", i, width, got, weighed)
			}
		}
	}
}

func BenchmarkSumTables(b *testing.B) {
	_, codes, tables := randomCodes()
	sums := make([]float32, len(codes)/32)
	for name, sum := range map[string]func([]float32, []byte, []Table){"chosen": SumTables, "portable": sumTablesPortable} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(codes)))
			for b.Loop() {
				sum(sums, codes, tables[:32])
			}
		})
	}
}
